// LU factorisations, linear systems and inverses for batches in the caller's memory. Every matrix
// dimension must be nonzero.
#pragma once

#include <numeric>

#include "qsvd/batch/groups.hpp"
#include "qsvd/triangular/lu.hpp"
#include "qsvd/triangular/row_scaling.hpp"

namespace qsvd {

template <class Scalar>
Matrix<Scalar> load_group(const StridedBatch& a, Index first, ExecutionContext context) {
  Matrix<Scalar> matrix(a.rows.size, a.cols.size, context);
  MatrixGroup<Scalar>(a, first, context).load(matrix);
  return matrix;
}

// Computes the LU factorisation of each matrix A in `a`. Row i of A is row permutation[i] of L U.
// `permutation` has one column of int64 indices per matrix.
template <class Real>
void factor_lu_batch(const StridedBatch& a, const StridedBatch& permutation, const StridedBatch& l,
                     const StridedBatch& u, ExecutionContext context) {
  for_each_group<Real>(
      a, estimate_factorization_seconds(a) / 4, context,
      [&]<class Scalar>(std::type_identity<Scalar>, Index first, ExecutionContext inner_context) {
        Matrix<Scalar> matrix = load_group<Scalar>(a, first, inner_context);
        const Scalar scale_factor = scale_for_headroom<Scalar>(matrix, inner_context);
        const Lu<Scalar> lu(std::move(matrix), inner_context);
        const MatrixView<Scalar> factors = lu.factors;
        check_finite(factors, inner_context);  // Element growth during elimination can overflow.
        const MatrixGroup<Scalar> lower(l, first, inner_context), upper(u, first, inner_context);
        constexpr Index strip_width = 32;
        const Matrix<Scalar> scratch(lu.step_count, std::min(strip_width, factors.cols));
        for (Index start = 0; start < factors.cols; start += strip_width) {
          const MatrixView<Scalar> submatrix =
              factors.columns(start, std::min(strip_width, factors.cols - start));
          const MatrixView<Scalar> triangle = scratch.columns(0, submatrix.cols);
          copy_matrix(submatrix.top_rows(lu.step_count), triangle);
          for (Index k = start; k < std::min(lu.step_count, start + strip_width); ++k) {
            triangle.column(k - start).zero_rows_after(k);
            factors.column(k).zero_rows_before(k);
            factors.set(k, k, Quaternion<Scalar>::one());
          }
          rescale(triangle, scale_factor, inner_context);
          upper.store(triangle, 0, start);
          if (start < lu.step_count)
            lower.store(submatrix.columns(0, std::min(strip_width, lu.step_count - start)), 0,
                        start);
          if (start > 0 && start % 256 == 0) inner_context.poll_cancellation();
        }
        const Index matrix_count = std::min(a.count() - first, matrices_per_group<Scalar>);
        for (Index lane = 0; lane < matrix_count; ++lane) {
          auto* const rows = reinterpret_cast<std::int64_t*>(permutation.get_address(first + lane));
          std::iota(rows, rows + factors.rows, 0);
          for (Index k = lu.step_count; k-- > 0;) std::swap(rows[k], rows[lu.get_pivot(k, lane)]);
        }
      });
}

// Writes the pivot rows of the group that starts at batch index `first`, as int64.
template <class Scalar>
void store_pivots(const Lu<Scalar>& lu, const StridedBatch& pivots, Index first) {
  const Index matrix_count = std::min(pivots.count() - first, matrices_per_group<Scalar>);
  for (Index lane = 0; lane < matrix_count; ++lane) {
    auto* const rows = reinterpret_cast<std::int64_t*>(pivots.get_address(first + lane));
    for (Index k = 0; k < lu.step_count; ++k) rows[k] = lu.get_pivot(k, lane);
  }
}

// The factorisation D A = P L U of an equilibrated matrix. `lu` and `pivots` are in the packed form
// of factor_packed_lu_batch. `row_scales` is a column whose entry i has D_ii in every component.
struct EquilibratedLuBatch {
  StridedBatch lu, pivots, row_scales;

  template <class Scalar>
  void store(const Lu<Scalar>& factorization, const RowScaling<Scalar>& row_scaling, Scalar scale,
             Index first, ExecutionContext context) const {
    MatrixGroup<Scalar>(lu, first, context).store(factorization.factors);
    store_pivots(factorization, pivots, first);
    const Matrix<Scalar> column(lu.rows.size, 1, context);
    column.clear();
    for (Index row = 0; row < column.rows; ++row) column.set(row, 0, {scale, scale, scale, scale});
    row_scaling.scale_rows(column);
    MatrixGroup<Scalar>(row_scales, first, context).store(column);
  }
};

// x = a^-1 b, or x = a^-1 if `b` is null. Also writes `factors`, unless it is null. Returns the
// batch index of the first singular matrix, or -1.
template <class Real>
Index solve_batch(const StridedBatch& a, const StridedBatch* b, const StridedBatch& x,
                  const EquilibratedLuBatch* factors, ExecutionContext context) {
  const Index n = a.rows.size, cols = x.cols.size;
  const double seconds = estimate_seconds(n + 8, n + 8, cols);
  FirstFailure first_failure;
  const auto solve = [&]<class Scalar>(std::type_identity<Scalar>, Index first,
                                       ExecutionContext inner_context) {
    if (first_failure.has_failure_before(first)) return;
    Matrix<Scalar> matrix = load_group<Scalar>(a, first, inner_context);
    const RowScaling<Scalar> row_scaling(matrix, inner_context);
    row_scaling.scale_rows(matrix);
    const Scalar scale_factor = scale_for_headroom<Scalar>(matrix, inner_context);
    const Lu<Scalar> lu(std::move(matrix), inner_context);
    if (first_failure.record(lu.is_singular(), first)) return;
    if (factors) factors->store(lu, row_scaling, Scalar(1) / scale_factor, first, inner_context);
    const MatrixGroup<Scalar> result(x, first, inner_context);
    const Index chunk_size = ThreadTeam::compute_chunk_size(cols, tuning.chunk_size, 12);
    const Matrix<Scalar> inverse(n, b ? 0 : n, inner_context);
    parallel_for(
        inner_context.limit_threads_by_cost(seconds), ceil_div(cols, chunk_size), [&](Index chunk) {
          const Index start = chunk * chunk_size, count = std::min(chunk_size, cols - start);
          if (!b) {
            const MatrixView<Scalar> submatrix = inverse.columns(start, count);
            submatrix.clear();
            for (Index col = 0; col < count; ++col)
              submatrix.set(start + col, col, Quaternion<Scalar>::real(Scalar(1) / scale_factor));
            lu.substitute(submatrix, start);
            check_finite(submatrix);  // The inverse may have overflowed.
            return;
          }
          const Matrix<Scalar> submatrix(n, count, inner_context);
          MatrixGroup<Scalar>(*b, first, inner_context).load(submatrix, 0, start);
          row_scaling.scale_rows(submatrix);
          substitute_with_headroom<Scalar>(submatrix, scale_factor, inner_context, [&] {
            lu.swap_rows(submatrix, 0, n);
            lu.substitute(submatrix);
          });
          result.store(submatrix, 0, start);
        });
    if (b) return;
    lu.swap_columns(inverse);
    if (row_scaling.scale_columns(inverse)) check_finite<Scalar>(inverse, inner_context);
    result.store(inverse);
  };
  for_each_group<Real>(a, estimate_factorization_seconds(a) / 4 + seconds, context, solve);
  return first_failure.batch_index();
}

}  // namespace qsvd
