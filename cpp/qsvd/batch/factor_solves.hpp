// LU factors in LAPACK's packed form, and linear systems with given LU or Cholesky factors, for
// batches in the caller's memory. Every matrix dimension must be nonzero.
#pragma once

#include <stdexcept>

#include "qsvd/batch/elimination.hpp"
#include "qsvd/batch/triangular.hpp"

namespace qsvd {

// Writes L below the diagonal of `factors`, and U on and above it. Step k swaps rows k and
// pivots[k], which is an int64. Returns the batch index of the first square matrix that is singular
// to within rounding, or -1.
template <class Real>
Index factor_packed_lu_batch(const StridedBatch& a, const StridedBatch& factors,
                             const StridedBatch& pivots, ExecutionContext context) {
  FirstFailure first_singular;
  for_each_group<Real>(
      a, estimate_factorization_seconds(a) / 4, context,
      [&]<class Scalar>(std::type_identity<Scalar>, Index first, ExecutionContext inner_context) {
        Matrix<Scalar> matrix = load_group<Scalar>(a, first, inner_context);
        const Scalar scale_factor = scale_for_headroom<Scalar>(matrix, inner_context);
        const Lu<Scalar> lu(std::move(matrix), inner_context);
        const MatrixView<Scalar> packed = lu.factors;
        if (packed.rows == packed.cols) first_singular.record(lu.is_singular(), first);
        if (any(Scalar(0) < abs(scale_factor - Scalar(1)))) {
          for (Index col = 0; col < packed.cols; ++col) {
            for (Index row = 0; row < std::min(col + 1, packed.rows); ++row)
              packed.set(row, col, packed.get(row, col) * scale_factor);
          }
        }
        check_finite(packed, inner_context);  // Element growth during elimination can overflow.
        MatrixGroup<Scalar>(factors, first, inner_context).store(packed);
        store_pivots(lu, pivots, first);
      });
  return first_singular.batch_index();
}

// Swaps rows k and pivots[k] of the row-major `x`, for ascending k, or descending k if `inverse`.
template <class Real>
void apply_row_swaps(const StridedBatch& pivots, bool inverse, const StridedBatch& x,
                     ExecutionContext context) {
  const Index n = x.rows.size, cols = x.cols.size;
  for_each_line_range(x.count(), n * cols, context, [&](Index first, Index count) {
    for (Index batch_index = first; batch_index < first + count; ++batch_index) {
      auto* const entries = reinterpret_cast<Quaternion<Real>*>(x.get_address(batch_index));
      const std::byte* const rows = pivots.get_address(batch_index);
      for (Index step = 0; step < n; ++step) {
        const Index k = inverse ? n - 1 - step : step;
        const auto pivot = *reinterpret_cast<const std::int64_t*>(rows + k * pivots.rows.stride);
        if (pivot < 0 || pivot >= n)
          throw std::invalid_argument("piv has an index out of range. Pass lu_factor's result.");
        if (pivot != k)
          std::swap_ranges(entries + k * cols, entries + (k + 1) * cols, entries + pivot * cols);
      }
    }
  });
}

// Overwrites the row-major `x` with A^-1 x, or with A^-H x if `adjoint`, where A = P L U. Returns
// the batch index of the first U with a zero on its diagonal, or -1.
template <class Real>
Index solve_lu_batch(StridedBatch factors, const StridedBatch& pivots, bool adjoint,
                     const StridedBatch& x, ExecutionContext context) {
  // A^H = U^H L^H P^T, so the unit diagonal then belongs to the upper triangle.
  if (adjoint)
    factors.conjugate_transpose();
  else
    apply_row_swaps<Real>(pivots, false, x, context);
  Index singular_index = solve_lower_batch<Real>(factors, !adjoint, x, x, context);
  if (singular_index < 0) singular_index = solve_upper_batch<Real>(factors, adjoint, x, x, context);
  if (adjoint) apply_row_swaps<Real>(pivots, true, x, context);
  return singular_index;
}

// x = (L L^H)^-1 b, where L is the lower triangle of `l`. Returns the batch index of the first L
// with a zero on its diagonal, or -1.
template <class Real>
Index solve_cholesky_batch(StridedBatch l, const StridedBatch& b, const StridedBatch& x,
                           ExecutionContext context) {
  const Index singular_index = solve_lower_batch<Real>(l, false, b, x, context);
  if (singular_index >= 0) return singular_index;
  l.conjugate_transpose();
  return solve_upper_batch<Real>(l, false, x, x, context);
}

}  // namespace qsvd
