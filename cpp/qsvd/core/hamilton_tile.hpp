// The micro-kernel of the 16-multiplication matrix product, on entries stored as w, x, y, z. The
// components of A are the weights of entry_groups.hpp.
#pragma once

#include "qsvd/core/entry_groups.hpp"

namespace qsvd {

// A matrix of contiguous quaternions. Strides are in reals.
template <class Real>
struct InterleavedView {
  Real* data;
  Index row_stride, col_stride;

  QSVD_INLINE InterleavedView from(Index row, Index col) const {
    return {data + row * row_stride + col * col_stride, row_stride, col_stride};
  }
};

// The operands of c (+)= a b for a few columns of `c`. The rows of `b` and `c` are contiguous, and
// those of `b` are readable up to the end of their last EntryGroup.
template <class Real>
struct PanelProduct {
  InterleavedView<Real> a, b, c;
  Index rows, depth, cols;
  WeightOrder order;
  bool accumulates;
};

// Three groups of columns take 12 accumulators for each row.
template <class Real>
inline constexpr Index max_panel_groups = std::max<Index>(1, 3 / EntryGroup<Real>::vector_count);

// Computes a panel of `group_count` groups of columns. Returns zero in every lane if all results
// are finite, and otherwise NaN in some lane.
template <class Real, Index group_count>
QSVD_FLATTEN Lanes<Real> multiply_panel(const PanelProduct<Real>& panel) {
  using Group = EntryGroup<Real>;
  using Simd = Lanes<Real>;
  constexpr Index vector_count = group_count * Group::vector_count, width = Simd::width;
  constexpr Index tile_rows =
      std::clamp<Index>(3 * vector_register_count / 16 / vector_count, 1, 3);
  const Index a_step = panel.a.col_stride, b_step = panel.b.row_stride, rows = panel.rows;
  const SumCombiner<Real> combiner(panel.order);
  const bool is_full = panel.cols == group_count * Group::entry_count;
  Simd nan_if_nonfinite = Real(0);
  for (Index first = 0; first < rows; first += tile_rows) {
    // Rows beyond the end of the panel repeat the last row.
    const Real* left[tile_rows];
    Group sums[tile_rows][group_count][4];
    QSVD_UNROLL for (Index row = 0; row < tile_rows; ++row) {
      const Index index = std::min(first + row, rows - 1);
      left[row] = panel.a.from(index, 0).data;
      const auto* output = reinterpret_cast<const char*>(panel.c.from(index, 0).data);
      QSVD_UNROLL for (Index byte = 0; byte < vector_count * Index(sizeof(Simd)) + 32; byte += 64)
          prefetch(output + byte);
    }
    const Real* right = panel.b.data;
    const auto add_step = [&](Index offset, auto is_first) {
      Simd weights[vector_count];
      QSVD_UNROLL for (Index v = 0; v < vector_count; ++v) weights[v] =
          Simd::load(right + v * width);
      QSVD_UNROLL for (Index k = 0; k < 4 * tile_rows; ++k) {
        const Simd component = left[k / 4][offset + k % 4];
        QSVD_UNROLL for (Index v = 0; v < vector_count; ++v) {
          Simd& sum = sums[k / 4][v / Group::vector_count][k % 4].vectors[v % Group::vector_count];
          if constexpr (is_first)
            sum = component * weights[v];
          else
            sum = add_mul(sum, component, weights[v]);
        }
      }
      right += b_step;
    };
    add_step(0, std::true_type{});
    for (Index step = panel.depth - 1, offset = a_step; step > 0; --step, offset += a_step)
      add_step(offset, std::false_type{});
    QSVD_UNROLL for (Index row = 0; row < tile_rows; ++row) {
      if (row > 0 && first + row >= rows) break;
      Real* const output = panel.c.from(first + row, 0).data;
      QSVD_UNROLL for (Index group = 0; group < group_count; ++group) {
        Group result = combiner.combine(sums[row][group]);
        Real* const address = output + group * Group::real_count;
        QSVD_UNROLL for (Index v = 0; v < Group::vector_count; ++v) {
          Simd value = result.vectors[v];
          if (Group::entry_count == 1 || group + 1 < group_count || is_full) {
            if (panel.accumulates) value = value + Simd::load(address + v * width);
            value.store(address + v * width);
          } else {
            const Index count = panel.cols - group * Group::entry_count;
            Real reals[width]{};
            if (panel.accumulates) {
              Group::copy_leading_entries(address, count, reals);
              value = value + Simd::load(reals);
            }
            value.store(reals);
            Group::copy_leading_entries(reals, count, address);
          }
          nan_if_nonfinite = mask_or(nan_if_nonfinite, value - value);
        }
      }
    }
  }
  return nan_if_nonfinite;
}

}  // namespace qsvd
