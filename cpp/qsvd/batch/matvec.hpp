// Matrix-vector products that read the matrix directly from the caller's memory, along whichever
// axis is contiguous. Each entry is used once, so a copy would not help.
#pragma once

#include "qsvd/batch/groups.hpp"
#include "qsvd/batch/hamilton_product.hpp"

namespace qsvd {
namespace matvec_detail {

// Products of the contiguous rows of a matrix with a contiguous vector, of at least one EntryGroup.
template <class Real>
class RowProducts {
 public:
  RowProducts(Index row_stride, const Real* x, Index depth, WeightOrder order)
      : row_stride_(row_stride), depth_(depth), x_(x), order_(order) {
    // The last group overlaps the one before, so the weights of the repeated entries are zero.
    const Index count = depth % Group::entry_count;
    Group::copy_leading_entries(x + 4 * (depth - count), count,
                                last_weights_ + 4 * (Group::entry_count - count));
  }

  // Writes the products of the `rows` rows at `a` to `y`. Throws NonFiniteError if one is not
  // finite.
  void compute(const Real* a, Index rows, Real* y, ExecutionContext context) const {
    const Index tiled_rows = rows / tile_rows * tile_rows;
    compute_tiles<tile_rows>(a, tiled_rows, y, context);
    compute_tiles<1>(a + tiled_rows * row_stride_, rows - tiled_rows, y + 4 * tiled_rows, context);
    using Reals = Eigen::Array<Real, Eigen::Dynamic, 1>;
    if ((Reals::Map(y, 4 * rows) * Real(0)).sum() != 0) throw NonFiniteError();
  }

 private:
  using Group = EntryGroup<Real>;
  using Entry = Eigen::Array<Real, 4, 1>;

  static constexpr Index tile_rows =
      std::clamp<Index>(3 * vector_register_count / 16 / Group::vector_count, 1, 4);
  // To limit rounding error, a long sum has three levels: slices, segments and the whole row.
  static constexpr Index slice_depth = 128 * Group::entry_count, segment_depth = 64 * slice_depth;

  template <Index count>
  QSVD_FLATTEN void compute_tiles(const Real* a, Index rows, Real* y,
                                  ExecutionContext context) const {
    const SumCombiner<Real> combiner(order_);
    for (Index row = 0; row < rows; row += count, a += count * row_stride_, y += 4 * count) {
      for (Index first = 0; first < depth_; first += segment_depth) {
        if (first > 0) context.poll_cancellation();
        const Index end = std::min(depth_, first + segment_depth);
        Group totals[count];
        QSVD_UNROLL for (Index k = 0; k < count; ++k) totals[k] = Group::repeat({}, 1);
        for (Index start = first; start < end; start += slice_depth)
          add_slice(a, start, std::min(end, start + slice_depth), combiner, totals);
        QSVD_UNROLL for (Index k = 0; k < count; ++k) {
          Entry sum = first == 0 ? Entry::Zero() : Entry(Entry::Map(y + 4 * k));
          QSVD_UNROLL for (Index entry = 0; entry < Group::entry_count; ++entry) sum +=
              Entry::Map(reinterpret_cast<const Real*>(&totals[k]) + 4 * entry);
          Entry::Map(y + 4 * k) = sum;
        }
      }
    }
  }

  template <Index count>
  QSVD_INLINE void add_slice(const Real* a, Index first, Index end,
                             const SumCombiner<Real>& combiner, Group (&totals)[count]) const {
    Group sums[count][4];
    QSVD_UNROLL for (Index k = 0; k < 4 * count; ++k) sums[k / 4][k % 4] = Group::repeat({}, 1);
    const auto add_step = [&](const Real* entries, const Real* weights) {
      Group rows[count];
      QSVD_UNROLL for (Index k = 0; k < count; ++k) rows[k] =
          Group::load(entries + k * row_stride_);
      const auto add_component = [&]<int component>(std::integral_constant<int, component>) {
        const Lanes<Real> weight = load_repeated_component<component>(weights);
        QSVD_UNROLL for (Index k = 0; k < count; ++k) sums[k][component] =
            add_scaled(sums[k][component], rows[k], weight);
      };
      [&]<int... component>(std::integer_sequence<int, component...>) {
        (add_component(std::integral_constant<int, component>{}), ...);
      }(std::make_integer_sequence<int, 4>());
    };
    Index col = first;
    for (; col + Group::entry_count <= end; col += Group::entry_count)
      add_step(a + 4 * col, x_ + 4 * col);
    if (Group::entry_count > 1 && col < end)
      add_step(a + 4 * (end - Group::entry_count), last_weights_);
    QSVD_UNROLL for (Index k = 0; k < count; ++k) totals[k] =
        add_scaled(totals[k], combiner.combine(sums[k]), Real(1));
  }

  Index row_stride_, depth_;
  const Real* x_;
  WeightOrder order_;
  Real last_weights_[Group::real_count]{};
};

}  // namespace matvec_detail

// c = a b, where `c` is one contiguous column or row.
template <class Real>
class VectorProduct {
 public:
  VectorProduct(const StridedBatch& a, const StridedBatch& b, const StridedBatch& c)
      : is_on_right_(c.cols.size == 1),
        matrix_(is_on_right_ ? a : b),
        x_(is_on_right_ ? b : a),
        y_(c) {
    // Transposes a column product, so that it becomes y = x matrix with swapped factors.
    if (is_on_right_) {
      for (StridedBatch* batch : {&matrix_, &x_, &y_}) std::swap(batch->rows, batch->cols);
    }
    // conj(m) x is the conjugate of conj(x) m.
    conjugates_result_ = std::exchange(matrix_.conjugated, false);
    x_.conjugated ^= conjugates_result_;
    is_on_right_ ^= conjugates_result_;
  }

  void compute(ExecutionContext context) const {
    const Index depth = matrix_.rows.size, length = matrix_.cols.size;
    const double seconds = estimate_seconds(length + 4, depth + 4, 2);
    const bool copies_x = !x_.is_packed<Real>() || x_.cols.stride != entry_bytes;
    const bool uses_row_products =
        matrix_.is_packed<Real>() && matrix_.rows.stride == entry_bytes &&
        depth >= EntryGroup<Real>::entry_count && !(copies_x && depth > max_copied_entries);
    const HamiltonProduct<Real> panel_product(x_, matrix_, y_, is_on_right_);
    const Index chunk_size = ThreadTeam::compute_chunk_size(length, 3 * tuning.chunk_size, 12);
    for_each_group_of<Real>(
        y_.count(), seconds, context, [&](auto, Index index, ExecutionContext inner_context) {
          const auto* x = reinterpret_cast<const Real*>(x_.get_address(index));
          Buffer<Real> copy;
          if (uses_row_products && copies_x) {
            copy = Buffer<Real>(4 * depth);
            copy_entries<Real>(x_, x_.get_address(index), 1, depth, {copy.data(), 0, 4});
            x = copy.data();
          }
          const auto compute_chunk = [&](Index chunk) {
            const Index first = chunk * chunk_size, count = std::min(chunk_size, length - first);
            auto* const y = reinterpret_cast<Quaternion<Real>*>(y_.get_address(index)) + first;
            if (uses_row_products) {
              const Index stride = matrix_.cols.stride / Index(sizeof(Real));
              matvec_detail::RowProducts<Real>(stride, x, depth,
                                               {x_.conjugated && !copies_x, is_on_right_})
                  .compute(
                      reinterpret_cast<const Real*>(matrix_.get_address(index)) + first * stride,
                      count, &y->w, inner_context);
            } else {
              panel_product.compute(index, {0, 1}, {first, count}, inner_context);
            }
            for (Index k = 0; conjugates_result_ && k < count; ++k) y[k] = conj(y[k]);
          };
          if (length <= chunk_size) return compute_chunk(0);
          parallel_for(inner_context.limit_threads_by_cost(seconds), ceil_div(length, chunk_size),
                       compute_chunk);
        });
  }

 private:
  static constexpr Index entry_bytes = 4 * sizeof(Real), max_copied_entries = 1 << 20;

  bool is_on_right_, conjugates_result_;
  StridedBatch matrix_, x_, y_;
};

}  // namespace qsvd
