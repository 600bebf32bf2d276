// The 16-multiplication product of two matrices in the caller's memory.
//
// The micro-kernel reads and writes the caller's layout, so an operand is copied only if it needs
// a conversion, or is reused often enough to repay contiguous storage. As in Goto's algorithm, a
// panel of B then stays in the L1 cache while a strip of A streams from the L2 cache.
#pragma once

#include "qsvd/core/errors.hpp"
#include "qsvd/core/hamilton_tile.hpp"
#include "qsvd/core/strided.hpp"

namespace qsvd {

struct IndexRange {
  Index start, size;
};

// Copies the `rows` x `cols` entries of `batch` that start at `source`, and conjugates them if the
// batch is conjugated.
template <class Real>
QSVD_FLATTEN void copy_entries(const StridedBatch& batch, const std::byte* source, Index rows,
                               Index cols, InterleavedView<Real> destination) {
  Index outer_stride = batch.rows.stride, inner_stride = batch.cols.stride;
  if (abs(outer_stride) < abs(inner_stride)) {
    std::swap(outer_stride, inner_stride);
    std::swap(rows, cols);
    std::swap(destination.row_stride, destination.col_stride);
  }
  const auto for_each_entry = [=](const auto& copy) {
    for (Index row = 0; row < rows; ++row) {
      for (Index col = 0; col < cols; ++col)
        copy(source + row * outer_stride + col * inner_stride, destination.from(row, col).data);
    }
  };
  if (batch.is_packed<Real>()) {
    using Entry = Eigen::Array<Real, 4, 1>;
    static constexpr Real sign_table[2][4]{{1, 1, 1, 1}, {1, -1, -1, -1}};
    const Entry signs = Entry::Map(sign_table[batch.conjugated]);
    return for_each_entry([&](const std::byte* entry, Real* output) {
      Entry::Map(output) = Entry::Map(reinterpret_cast<const Real*>(entry)) * signs;
    });
  }
  call_with_element_type(batch.element_type, [&]<class Source>(Source) {
    const EntryReader<Source, Real> reader(batch);
    for_each_entry([=](const std::byte* entry, Real* output) { reader.read(entry, output, 1); });
  });
}

template <class Real>
class HamiltonProduct {
 public:
  // The rows of `c` must be contiguous. If `swaps_factors`, each entry of `a` multiplies from the
  // right.
  HamiltonProduct(const StridedBatch& a, const StridedBatch& b, const StridedBatch& c,
                  bool swaps_factors = false)
      : a_(a), b_(b), c_(c), swaps_factors_(swaps_factors) {
    const Index rows = c.rows.size, cols = c.cols.size, depth = a.cols.size;
    const auto exceeds_l1_cache = [](Index bytes) { return abs(bytes) > 16 << 10; };
    const bool reads_b_in_place = has_contiguous_rows(b), is_wide = cols > 8 * panel_cols;
    // With few rows, reading B takes most of the time. The CPU prefetches only a few of its rows
    // at once, so the slices are shallow. Their depth affects rounding, so it ignores the layout.
    const bool streams_b =
        is_wide && rows <= 16 && exceeds_l1_cache(cols * depth * entry_bytes / 2);
    slice_depth_ = streams_b ? 16 : ceil_div(depth, ceil_div(depth, max_slice_depth));
    // With shallow slices, writing C takes most of the time, so the strips have few rows.
    const Index max_rows = std::min(strip_bytes / (entry_bytes * slice_depth_), 2 * slice_depth_);
    strip_rows_ = std::clamp<Index>(max_rows / 6 * 6, 12, 96);
    packs_a_ = !a.is_packed<Real>() ||
               (is_wide && exceeds_l1_cache((rows * a.rows.stride + depth * a.cols.stride) / 2));
    packs_b_ = !reads_b_in_place ||
               (rows > 3 && !streams_b && exceeds_l1_cache(slice_depth_ * b.rows.stride));
  }

  // Computes a submatrix of the product at `batch_index`. Throws NonFiniteError if an entry is not
  // finite. The rounding of an entry does not depend on `rows` and `cols`.
  QSVD_INLINE void compute(Index batch_index, IndexRange rows, IndexRange cols,
                           ExecutionContext context) const {
    const std::byte *a = a_.get_address(batch_index) + rows.start * a_.rows.stride,
                    *b = b_.get_address(batch_index) + cols.start * b_.cols.stride;
    const View c = view_in_place(c_, c_.get_address(batch_index)).from(rows.start, cols.start);
    const Index depth = a_.cols.size;
    multiply_segment(a, b, c, rows.size, std::min(depth, segment_depth), cols.size, context);
    if (depth > segment_depth) add_remaining_segments(a, b, c, rows.size, cols.size, context);
  }

 private:
  using View = InterleavedView<Real>;
  using Group = EntryGroup<Real>;
  using Simd = Lanes<Real>;

  static constexpr Index entry_bytes = 4 * sizeof(Real);
  static constexpr Index panel_cols = max_panel_groups<Real> * Group::entry_count;
  // A panel of B takes at most 24 kB, and a strip of A at most `strip_bytes`.
  static constexpr Index max_slice_depth =
      std::min<Index>(192, (24 << 10) / (panel_cols * entry_bytes));
  static constexpr Index segment_depth = 16 * max_slice_depth, strip_bytes = 288 << 10;

  static bool has_contiguous_rows(const StridedBatch& batch) {
    return batch.is_packed<Real>() && !batch.conjugated &&
           (batch.cols.stride == entry_bytes || batch.cols.size == 1);
  }

  static View view_in_place(const StridedBatch& batch, const std::byte* address) {
    constexpr Index real_bytes = sizeof(Real);
    return {reinterpret_cast<Real*>(const_cast<std::byte*>(address)),
            batch.rows.stride / real_bytes, batch.cols.stride / real_bytes};
  }

  // Summing each segment separately gives a smaller rounding error than a single running sum.
  void add_remaining_segments(const std::byte* a, const std::byte* b, View c, Index rows,
                              Index cols, ExecutionContext context) const {
    const Buffer<Real> sums(4 * rows * cols);
    for (Index first = segment_depth; first < a_.cols.size; first += segment_depth) {
      context.poll_cancellation();
      multiply_segment(a + first * a_.cols.stride, b + first * b_.rows.stride,
                       {sums.data(), 4 * cols, 4}, rows,
                       std::min(segment_depth, a_.cols.size - first), cols, context);
      for (Index row = 0; row < rows; ++row) {
        using Row = Eigen::Map<Eigen::Array<Real, Eigen::Dynamic, 1>>;
        Row output(c.from(row, 0).data, 4 * cols);
        output += Row(&sums[4 * row * cols], 4 * cols);
        if (!output.allFinite()) throw NonFiniteError();
      }
    }
  }

  void multiply_segment(const std::byte* a, const std::byte* b, View c, Index rows, Index depth,
                        Index cols, ExecutionContext context) const {
    // If there is only one strip, each packed panel of B is used once, and the next overwrites it.
    const bool reuses_b = rows > strip_rows_;
    Buffer<Real> left, right;
    if (packs_a_) left = Buffer<Real>(4 * slice_depth_ * strip_rows_);
    if (packs_b_) right = Buffer<Real>(4 * slice_depth_ * (panel_cols + (reuses_b ? cols : 0)));
    alignas(64) Real last_panel[4 * max_slice_depth * panel_cols];
    Simd nan_probe = Real(0);
    PanelProduct<Real> panel;
    panel.order = {a_.conjugated && !packs_a_, swaps_factors_};
    for (Index first = 0; first < depth; first += slice_depth_) {
      if (first > 0 && rows * cols * slice_depth_ > 1 << 18) context.poll_cancellation();
      panel.depth = std::min(slice_depth_, depth - first);
      panel.accumulates = first > 0;
      for (Index row = 0; row < rows; row += strip_rows_) {
        panel.rows = std::min(strip_rows_, rows - row);
        const std::byte* const strip = a + row * a_.rows.stride + first * a_.cols.stride;
        panel.a = packs_a_ ? View{left.data(), 4 * panel.depth, 4} : view_in_place(a_, strip);
        if (packs_a_) copy_entries(a_, strip, panel.rows, panel.depth, panel.a);
        for (Index col = 0; col < cols; col += panel.cols) {
          panel.cols = choose_panel_cols(cols - col);
          const Index group_count = ceil_div(panel.cols, Group::entry_count);
          const std::byte* const source = b + first * b_.rows.stride + col * b_.cols.stride;
          if (packs_b_ || panel.cols % Group::entry_count != 0) {
            panel.b = {packs_b_ ? &right[reuses_b ? 4 * slice_depth_ * col : 0] : last_panel,
                       group_count * Group::real_count, 4};
            if (row == 0) pack_panel(source, panel);
          } else {
            panel.b = view_in_place(b_, source);
          }
          panel.c = c.from(row, col);
          nan_probe = mask_or(nan_probe, dispatch_panel(panel, group_count));
        }
      }
    }
    if (reduce_sum(nan_probe) != 0) throw NonFiniteError();
  }

  // Avoids a final panel of one group, which needs more loads than multiplications.
  static Index choose_panel_cols(Index remaining) {
    return max_panel_groups<Real> == 3 && ceil_div(remaining, Group::entry_count) == 4
               ? 2 * Group::entry_count
               : std::min(remaining, panel_cols);
  }

  template <Index max_groups = max_panel_groups<Real>>
  QSVD_INLINE static Simd dispatch_panel(const PanelProduct<Real>& panel, Index group_count) {
    if constexpr (max_groups > 1) {
      if (group_count < max_groups) return dispatch_panel<max_groups - 1>(panel, group_count);
    }
    return multiply_panel<Real, max_groups>(panel);
  }

  // Copies the panel of B at `source` to `panel.b`, and pads its rows with zeros.
  void pack_panel(const std::byte* source, const PanelProduct<Real>& panel) const {
    if (panel.cols % Group::entry_count != 0) {
      for (Index row = 1; row <= panel.depth; ++row)
        Simd(Real(0)).store(panel.b.from(row, 0).data - Simd::width);
    }
    copy_entries(b_, source, panel.depth, panel.cols, panel.b);
  }

  const StridedBatch &a_, &b_, &c_;
  Index slice_depth_, strip_rows_;
  bool swaps_factors_, packs_a_, packs_b_;
};

}  // namespace qsvd
