// A = V diag(values) V^H for a Hermitian A (Bunse-Gerstner, Byers and Mehrmann, 1989).
//
// tridiagonalize.hpp computes A = (Q D) T (Q D)^H with a real tridiagonal T = X diag(values) X^T,
// so V = Q D X.
#pragma once

#include "qsvd/bidiagonal/real_svd.hpp"
#include "qsvd/hermitian/tridiagonal_qr.hpp"
#include "qsvd/hermitian/tridiagonalize.hpp"

namespace qsvd {

// Computes the bidiagonal `b` with B^T B = T + shift I, whose right singular vectors are the
// eigenvectors of the tridiagonal T. Returns false if T + shift I is not positive definite.
template <class Real>
bool factor_shifted_cholesky(const Tridiagonalization<Real>& t, double shift,
                             Bidiagonal<double>& b) {
  double previous_upper = 0;
  for (Index k = 0; k < b.size; ++k) {
    const double pivot = t.diagonal[k] - previous_upper * previous_upper + shift;
    if (!(pivot > 0)) return false;
    b.diagonal[k] = sqrt(pivot);
    if (k + 1 < b.size) previous_upper = b.upper[k] = t.off_diagonal[k + 1] / b.diagonal[k];
  }
  return true;
}

namespace eigen_detail {

// One row of the Sturm recurrence of a tridiagonal matrix:
// p_(k+1) = (x - d_k) p_k - e_(k-1)^2 p_(k-1). Bisection searches [0, 1] and the scaled eigenvalues
// lie in [-1/2, 1/2], so x is the search point minus 1/2. Adding 1/2 to d_k instead would round
// d_k.
struct TridiagonalRow {
  using Simd = Lanes<double>;
  double diagonal, squared_off_diagonal;

  QSVD_INLINE static Simd compute_argument(Simd x) { return x - 0.5; }
  QSVD_INLINE Simd advance(Simd x, Simd p, Simd& previous_p) const {
    return sub_mul((x - diagonal) * p, squared_off_diagonal, std::exchange(previous_p, p));
  }
};

template <class Real>
double compute_gershgorin_bound(const Tridiagonalization<Real>& t) {
  double bound = 0x1p-500;
  for (Index k = 0; k < t.size; ++k)
    bound = max<double>(bound, abs(t.diagonal[k]) + t.off_diagonal[k] + t.off_diagonal[k + 1]);
  return bound;
}

// Replaces the diagonal of `t` with the eigenvalues, in ascending order. Returns false if `t`
// splits into blocks, because QR iteration is then fast and preserves exact eigenvalues.
template <class Real>
bool bisect_eigenvalues(Tridiagonalization<Real>& t, ExecutionContext context) {
  const Index n = t.size;
  const double scale_factor = std::ldexp(1.0, std::ilogb(compute_gershgorin_bound(t)) + 2);
  std::vector<TridiagonalRow> rows(n);
  for (Index k = 0; k < n; ++k) {
    const double off_diagonal = k > 0 ? t.off_diagonal[k] / scale_factor : 1;
    if (off_diagonal < Limits<double>::epsilon()) return false;
    rows[k] = {t.diagonal[k] / scale_factor, off_diagonal * off_diagonal};
  }
  const double resolution = max<double>(Limits<Real>::epsilon() / 16, 0x1p-53);
  bisection_detail::bisect_all(rows, resolution, context, [&](Index k, double value) {
    t.diagonal[n - 1 - k] = Real((value - 0.5) * scale_factor);
  });
  return true;
}

// Computes the eigenvectors of the tridiagonal T from the Cholesky factor of T + shift I, with
// nearly the smallest shift that makes the sum positive definite. The eigenvalues are the Rayleigh
// quotients with T, which avoids the rounding error of the shift.
template <class Real>
RealMatrix<Real> compute_divide_and_conquer_eigen(Tridiagonalization<Real>& t,
                                                  ExecutionContext context) {
  const Index n = t.size;
  const double bound = compute_gershgorin_bound(t);
  Bidiagonal<double> b(n);
  for (double shift = bound * 0x1.1p-48; !factor_shifted_cholesky(t, shift, b);)
    shift *= shift < bound * 0x1p-4 ? 16 : 2;
  RealVectors<Real> vectors(0, n);
  compute_divide_and_conquer_svd(b, vectors, context);
  using Column = Eigen::Map<const Eigen::Array<Real, Eigen::Dynamic, 1>>;
  const Column diagonal(t.diagonal.data(), n), off_diagonal(&t.off_diagonal[1], n - 1);
  for (Index k = 0; k < n; ++k) {
    const Column x(&vectors.v(0, k), n);
    b.diagonal[k] =
        ((diagonal * x * x).sum() + 2 * (off_diagonal * x.head(n - 1) * x.tail(n - 1)).sum()) /
        x.square().sum();
  }
  for (Index k = 0; k < n; ++k) t.diagonal[k] = Real(b.diagonal[k]);
  return std::move(vectors.v);
}

}  // namespace eigen_detail

// Replaces the diagonal of `t` by its eigenvalues in ascending order, and returns the eigenvectors
// if `with_vectors`. `t` must come from a matrix whose largest component is near 1.
template <class Scalar>
RealMatrix<Scalar> compute_tridiagonal_eigen(Tridiagonalization<Scalar>& t, bool with_vectors,
                                             ExecutionContext context) {
  const Index n = t.size;
  if constexpr (is_single_matrix<Scalar>) {
    if (!with_vectors && n > tuning.bisection_crossover &&
        eigen_detail::bisect_eigenvalues(t, context))
      return RealMatrix<Scalar>(0);
    if (with_vectors && n > tuning.divide_and_conquer_crossover) {
      RealMatrix<Scalar> vectors = eigen_detail::compute_divide_and_conquer_eigen(t, context);
      sort_with_columns(t.diagonal.data(), n, ascending, {&vectors});
      return vectors;
    }
  }
  RealMatrix<Scalar> vectors(with_vectors ? n : 0);
  run_tridiagonal_qr(t.diagonal.data(), &t.off_diagonal[1], n, vectors, context);
  sort_with_columns(t.diagonal.data(), n, ascending, {&vectors});
  return vectors;
}

// Returns the eigenvalues of `a` in ascending order, and passes the eigenvectors of the largest
// `vector_count` to `store_vectors`. Only the blocks of `a` on and below the diagonal are read. The
// largest component of `a` must be near 1.
template <class Scalar>
Buffer<Scalar> compute_hermitian_eigen(Matrix<Scalar> a, Index vector_count,
                                       const SubmatrixTransfer<Scalar>& store_vectors,
                                       ExecutionContext context) {
  Tridiagonalization<Scalar> t = tridiagonalize(std::move(a), context);
  RealMatrix<Scalar> vectors = compute_tridiagonal_eigen(t, vector_count > 0, context);
  if (vector_count > 0) {
    for (Index k = 0; vector_count < t.size && k < vector_count; ++k)
      vectors.swap_columns(k, t.size - vector_count + k);
    t.factor.back_transform(t.size, vectors, vector_count, store_vectors, context);
  }
  return std::move(t.diagonal);
}

}  // namespace qsvd
