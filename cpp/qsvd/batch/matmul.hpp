// Matrix products for batches in the caller's memory. Every matrix dimension must be nonzero.
#pragma once

#include <numeric>

#include "qsvd/batch/hamilton_product.hpp"
#include "qsvd/batch/matvec.hpp"
#include "qsvd/core/product.hpp"

namespace qsvd {

// Splits the output of a matrix product into tiles. Nearly square tiles minimise operand packing.
struct OutputTiling {
  Partition row_ranges, col_ranges;

  QSVD_INLINE OutputTiling(Index rows, Index cols, int thread_count)
      : row_ranges(Partition::split_by_max_size(
            rows, 2 * tuning.chunk_size, 32,
            thread_count < 4 ? 1 : static_cast<int>(sqrt(double(thread_count))))),
        col_ranges(Partition::split_by_max_size(
            cols, 2 * tuning.chunk_size, 12,
            thread_count == 1
                ? 1
                : thread_count / std::gcd(thread_count, static_cast<int>(row_ranges.count())))) {}
};

// Computes a submatrix of the product of one group of matrices by add_product, from slices of the
// operands that are converted to the block layout.
template <class Scalar>
void multiply_in_block_layout(const StridedBatch& a, const StridedBatch& b, const StridedBatch& c,
                              Index batch_index, IndexRange rows, IndexRange cols, bool lower_only,
                              ExecutionContext context) {
  const MatrixGroup<Scalar> left(a, batch_index, context), right(b, batch_index, context);
  const Index depth = a.cols.size, slice_depth = product_detail::depth_step, segment_depth = 4096;
  const auto compute_segment_product = [&](Index begin) {
    Matrix<Scalar> submatrix(rows.size, cols.size);
    submatrix.clear();
    for (Index start = begin; start < std::min(depth, begin + segment_depth);
         start += slice_depth) {
      if (start > 0) context.poll_cancellation();
      const Matrix<Scalar> x(rows.size, std::min(slice_depth, depth - start)), y(x.cols, cols.size);
      left.load(x, rows.start, start);
      right.load(y, start, cols.start);
      check_finite<Scalar>(y);
      add_product<Scalar>(x, y, 1, submatrix,
                          lower_only ? cols.start - rows.start : no_diagonal_offset);
    }
    return submatrix;
  };
  // Summing each segment separately gives a smaller rounding error than a single running sum.
  const Matrix<Scalar> sum = compute_segment_product(0);
  for (Index begin = segment_depth; begin < depth; begin += segment_depth)
    add_matrix<Scalar>(compute_segment_product(begin), sum);
  check_finite<Scalar>(sum);  // NaN or infinity in `a` propagates to the product.
  MatrixGroup<Scalar>(c, batch_index, context).store(sum, rows.start, cols.start);
}

// Returns whether halving the multiplications repays the conversion of the operands and the result,
// whose cost per quaternion product is inversely proportional to each dimension.
inline bool should_use_eight_products(Index rows, Index depth, Index cols) {
  return 3. / double(rows) + 3. / double(depth) + 5. / double(cols) <
         tuning.max_conversion_percent / 100.;
}

// c = a b, where all three have the same batch shape, and `c` is C-contiguous. If `lower_only`,
// entries of `c` above the diagonal may be zero instead of their true value.
template <class Real>
void multiply_matrix_batch(const StridedBatch& a, const StridedBatch& b, const StridedBatch& c,
                           bool allows_eight_products, ExecutionContext context,
                           bool lower_only = false) {
  constexpr Index width = Lanes<Real>::width;
  const Index rows = c.rows.size, cols = c.cols.size, depth = a.cols.size,
              product_count = rows * depth * cols;
  const double seconds = estimate_seconds(rows + 4, cols + 4, depth) / 2;
  // Very short rows cannot fill a register that holds several entries.
  if constexpr (width > 4) {
    if (product_count <= width * width &&
        should_use_lanes(c.count(), std::max(rows, depth), 4 * std::max(cols, depth))) {
      return for_each_group_of<Lanes<Real>>(
          c.count(), seconds, context, [&](auto, Index first, ExecutionContext inner_context) {
            multiply_in_block_layout<Lanes<Real>>(a, b, c, first, {0, rows}, {0, cols}, false,
                                                  inner_context);
          });
    }
  }
  if (std::min(rows, cols) == 1 && product_count > 16)
    return VectorProduct<Real>(a, b, c).compute(context);
  const bool uses_eight_products =
      allows_eight_products && should_use_eight_products(rows, depth, cols);
  const HamiltonProduct<Real> product(a, b, c);
  for_each_group_of<Real>(
      c.count(), seconds, context, [&](auto, Index index, ExecutionContext inner_context) {
        if (product_count <= 4096 && !uses_eight_products)
          return product.compute(index, {0, rows}, {0, cols}, inner_context);
        const ExecutionContext parallel_context = inner_context.limit_threads_by_cost(seconds);
        const OutputTiling tiling(rows, cols, parallel_context.thread_count());
        const Partition &row_ranges = tiling.row_ranges, &col_ranges = tiling.col_ranges;
        parallel_for(parallel_context, row_ranges.count() * col_ranges.count(), [&](Index tile) {
          const Index i = tile % row_ranges.count(), j = tile / row_ranges.count();
          const IndexRange tile_rows{row_ranges.start(i), row_ranges.size(i)},
              tile_cols{col_ranges.start(j), col_ranges.size(j)};
          if (!uses_eight_products)
            return product.compute(index, tile_rows, tile_cols, inner_context);
          multiply_in_block_layout<Real>(a, b, c, index, tile_rows, tile_cols, lower_only,
                                         inner_context);
        });
      });
}

}  // namespace qsvd
