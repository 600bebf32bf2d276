// Selects the SVD algorithm for the real bidiagonal matrix that bidiagonalisation produces.
#pragma once

#include "qsvd/bidiagonal/bisection.hpp"
#include "qsvd/bidiagonal/divide_and_conquer.hpp"
#include "qsvd/bidiagonal/implicit_qr.hpp"
#include "qsvd/bidiagonal/lapack.hpp"

namespace qsvd {

// Runs divide and conquer in float64, and converts the vectors to the precision Real.
template <class Real>
void compute_divide_and_conquer_svd(Bidiagonal<double>& b, RealVectors<Real>& vectors,
                                    ExecutionContext context) {
  if constexpr (std::is_same_v<Real, double>) {
    run_divide_and_conquer(b, vectors, Limits<double>::epsilon(), context);
  } else {
    RealVectors<double> in_float64(vectors.u.size(), b.size);
    run_divide_and_conquer(b, in_float64, Limits<Real>::epsilon() / 4, context);
    vectors.u.assign(in_float64.u);
    vectors.v.assign(in_float64.v);
  }
}

// On exit, the diagonal of `b` holds the singular values in descending order. `with_u` requires
// `with_v`.
template <class Scalar>
RealVectors<Scalar> compute_real_svd(Bidiagonal<Scalar>& b, bool with_u, bool with_v,
                                     ExecutionContext context) {
  const Index n = b.size;
  RealVectors<Scalar> vectors(with_u ? n : 0, with_v ? n : 0);
  if constexpr (is_single_matrix<Scalar>) {
    if (with_v && n > tuning.divide_and_conquer_crossover) {
      Bidiagonal<double> in_float64(n);
      std::copy_n(b.diagonal.data(), n, in_float64.diagonal.data());
      std::copy_n(b.upper.data(), n, in_float64.upper.data());
      compute_divide_and_conquer_svd(in_float64, vectors, context);
      for (Index k = 0; k < n; ++k) b.diagonal[k] = Scalar(in_float64.diagonal[k]);
      return vectors;
    }
    if (!with_v && n > tuning.bisection_crossover && bisect_values(b, context)) return vectors;
    if (!with_v && n >= tuning.lapack_min_size && n <= tuning.lapack_max_size) {
      compute_lapack_values(b);
      return vectors;
    }
  }
  run_implicit_qr(b, vectors, context);
  return vectors;
}

}  // namespace qsvd
