// A few eigenvectors of a real tridiagonal T by inverse iteration, which repeatedly solves
// (T - lambda I) y = x with an L D L^T factorisation. Each SIMD lane has one eigenvalue lambda.
#pragma once

#include <random>

#include "qsvd/hermitian/tridiagonalize.hpp"

namespace qsvd {

// Writes one eigenvector of `t` to `x` for each of `eigenvalues`, whose absolute error is `delta`.
// Each shift is 4 * delta below its eigenvalue, so that the vectors of a cluster stay linearly
// independent.
inline void run_inverse_iteration(const Tridiagonalization<double>& t, const double* eigenvalues,
                                  double delta, MatrixView<double> x) {
  using Simd = Lanes<double>;
  const Index n = x.rows;
  const Buffer<Simd> reciprocals(n), vectors(n);
  auto* const lanes = reinterpret_cast<double*>(vectors.data());
  std::minstd_rand generator;
  for (Index first = 0; first < x.cols; first += Simd::width) {
    const Index count = std::min(Simd::width, x.cols - first);
    Simd shift(-4 * delta);
    for (Index lane = 0; lane < count; ++lane)
      reinterpret_cast<double*>(&shift)[lane] = eigenvalues[first + lane] - 4 * delta;
    for (Index k = 0; k < n; ++k) {
      Simd pivot = Simd(t.diagonal[k]) - shift;
      if (k > 0) pivot = sub_mul(pivot, reciprocals[k - 1], t.off_diagonal[k] * t.off_diagonal[k]);
      reciprocals[k] = Simd(1.0) / select(equal(pivot, 0.0), delta * 0x1p-20, pivot);
    }
    for (Index k = 0; k < n * Simd::width; ++k)
      lanes[k] = double(generator()) / generator.max() - 0.5;
    for (Index iteration = 0; iteration < tuning.inverse_iteration_steps; ++iteration) {
      for (Index k = 1; k < n; ++k)
        vectors[k] = sub_mul(vectors[k], reciprocals[k - 1] * t.off_diagonal[k], vectors[k - 1]);
      Simd next(0.0), max_value(0.0);
      for (Index k = n; k-- > 0;) {
        next = vectors[k] =
            sub_mul(vectors[k], next, k + 1 < n ? t.off_diagonal[k + 1] : 0.0) * reciprocals[k];
        max_value = max(max_value, abs(next));
      }
      for (Index k = 0; k < n; ++k) vectors[k] = vectors[k] / max_value;
    }
    for (Index lane = 0; lane < count; ++lane) {
      for (Index k = 0; k < n; ++k)
        x.set(k, first + lane, Quaternion<double>::real(lanes[k * Simd::width + lane]));
    }
  }
}

}  // namespace qsvd
