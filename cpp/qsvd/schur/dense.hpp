// Whole-matrix operations that the Schur form and the matrix functions share.
#pragma once

#include "qsvd/core/scaling.hpp"
#include "qsvd/householder/householder_sequence.hpp"

namespace qsvd {

template <class Real>
Matrix<Real> make_identity(Index n) {
  Matrix<Real> identity(n, n);
  identity.clear();
  for (Index k = 0; k < n; ++k) identity.set(k, k, Quaternion<Real>::one());
  return identity;
}

template <class Real>
Matrix<Real> clone_matrix(MatrixView<Real> a, ExecutionContext context) {
  Matrix<Real> result(a.rows, a.cols, context);
  copy_matrix<Real>(a, result);
  return result;
}

// Returns the square submatrix of `a` with rows and columns [first, end).
template <class Real>
Matrix<Real> copy_diagonal_block(MatrixView<Real> a, Index first, Index end) {
  Matrix<Real> result(end - first, end - first);
  copy_rows<Real>(a.columns(first, end - first), first, result, 0, end - first);
  return result;
}

template <class Real>
void add_to_diagonal(MatrixView<Real> a, Real value) {
  for (Index k = 0; k < a.cols; ++k) *a.get_address(k, k) += value;
}

// Returns the Frobenius norm of a matrix in the safe range.
template <class Real>
Real compute_frobenius_norm(MatrixView<Real> a) {
  Real square = 0;
  for (Index col = 0; col < a.cols; ++col) square += compute_squared_norm(a.column(col));
  return sqrt(square);
}

// Returns a b, computed in chunks of columns that do not depend on the thread count. If
// `is_b_upper`, the zeros below the diagonal of `b` are skipped.
template <class Scalar>
Matrix<Scalar> multiply_in_parallel(MatrixView<Scalar> a, MatrixView<Scalar> b,
                                    ExecutionContext context, bool is_b_upper = false) {
  Matrix<Scalar> result(a.rows, b.cols, context);
  const Index size = ThreadTeam::compute_chunk_size(b.cols, tuning.chunk_size / 2, 12);
  parallel_for(context.limit_threads_by_cost(estimate_seconds(a.rows, b.cols, a.cols)),
               ceil_div(b.cols, size), [&](Index chunk) {
                 const Index first = chunk * size, count = std::min(size, b.cols - first);
                 const Index depth = is_b_upper ? first + count : a.cols;
                 result.columns(first, count).clear();
                 add_product<Scalar>(a.columns(0, depth), b.columns(first, count).top_rows(depth),
                                     1, result.columns(first, count));
               });
  return result;
}

template <class Real>
Quaternion<Real> multiply_by_power_of_two(const Quaternion<Real>& a, int exponent) {
  return {std::ldexp(a.w, exponent), std::ldexp(a.x, exponent), std::ldexp(a.y, exponent),
          std::ldexp(a.z, exponent)};
}

}  // namespace qsvd
