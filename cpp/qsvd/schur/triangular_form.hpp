// Operations on an upper triangular T with a complex diagonal: the standard Schur form.
//
// For complex a and b, the Sylvester equation a x + x b = c splits into two complex divisions. With
// x = x1 + x2 j and c = c1 + c2 j, it is (a + b) x1 = c1 and (a + conj(b)) x2 = c2.
#pragma once

#include <complex>

#include "qsvd/schur/dense.hpp"

namespace qsvd {

template <class Real>
std::complex<Real> get_eigenvalue(MatrixView<Real> t, Index k) {
  return {t.get(k, k).w, t.get(k, k).x};
}

template <class Real>
void set_eigenvalue(MatrixView<Real> t, Index k, std::complex<Real> value) {
  t.set(k, k, {value.real(), value.imag(), 0, 0});
}

// Returns the larger absolute part, which is within a factor of sqrt(2) of the modulus.
template <class Real>
Real max_abs_component(std::complex<Real> value) {
  return max(abs(value.real()), abs(value.imag()));
}

// Returns numerator / divisor. A divisor smaller than `min_divisor`, a normal number, is replaced
// by `min_divisor`.
template <class Real>
std::complex<Real> divide_clamped(std::complex<Real> numerator, std::complex<Real> divisor,
                                  Real min_divisor) {
  const Real size = max_abs_component(divisor);
  if (size < min_divisor) return numerator / min_divisor;
  const Real factor = 1 / size, c = divisor.real() * factor, d = divisor.imag() * factor;
  const Real a = numerator.real(), b = numerator.imag(), inverse = factor / (c * c + d * d);
  return {(a * c + b * d) * inverse, (b * c - a * d) * inverse};
}

// Returns the x with a x + x b = c, where divide(numerator, divisor) divides complex numbers.
template <class Real, class Divide>
Quaternion<Real> solve_sylvester(std::complex<Real> a, std::complex<Real> b,
                                 const Quaternion<Real>& c, const Divide& divide) {
  const std::complex<Real> x1 = divide(std::complex<Real>(c.w, c.x), a + b),
                           x2 = divide(std::complex<Real>(c.y, c.z), a + std::conj(b));
  return {x1.real(), x1.imag(), x2.real(), x2.imag()};
}

inline constexpr Index max_substitution_columns = 8;

// Back substitution with the first `row_count` rows of `t`, on at most max_substitution_columns
// columns. solve(row, col) returns the solution's entry, given the updated right-hand side in `x`.
template <class Real, class Solve>
void substitute_backward(MatrixView<Real> t, Index row_count, MatrixView<Real> x,
                         const Solve& solve) {
  Quaternion<Real> solved[max_substitution_columns];
  for (Index row = row_count; row-- > 0;) {
    for (Index col = 0; col < x.cols; ++col) solved[col] = solve(row, col);
    add_outer_products(
        t.column(row).top_rows(row), [&](Index col) { return -solved[col]; }, x.top_rows(row));
    for (Index col = 0; col < x.cols; ++col) x.set(row, col, solved[col]);
  }
}

// Makes the diagonal of the upper triangular `t` complex, with non-negative imaginary parts, by a
// diagonal unitary similarity that is accumulated in `z`. If `z` has no rows, only the diagonal of
// `t` is updated.
template <class Real>
void standardize_diagonal(MatrixView<Real> t, MatrixView<Real> z) {
  using Entry = Quaternion<Real>;
  const Matrix<Real> phases(z.rows, 1);
  if (z.rows > 0) phases.clear();
  for (Index k = 0; k < t.cols; ++k) {
    Entry v = t.get(k, k), phase = Entry::one();
    const Real real_part = std::exchange(v.w, Real(0));
    Real imaginary_part = v.x;
    if (v.x < 0 || v.y != 0 || v.z != 0) {
      const Real size = max_abs_component(v);
      v = {0, v.x / size, v.y / size, v.z / size};
      const Real length = sqrt(squared_modulus(v));
      // conj(phase) v phase = length i. The second formula avoids cancellation.
      phase = v.x >= 0 ? Entry{length + v.x, 0, -v.z, v.y} : Entry{-v.z, v.y, length - v.x, 0};
      phase = phase * (1 / sqrt(squared_modulus(phase)));
      imaginary_part = length * size;
    }
    if (z.rows > 0) {
      phases.set(k, 0, conj(phase));
      for (Index block = 0; block < t.top_rows(k).block_count(); ++block)
        t[k][block] = phases.data[block] * t[k][block] * broadcast(phase);
      scale_matrix(z.column(k), broadcast(phase));
    }
    t.set(k, k, {real_part, imaginary_part, 0, 0});
  }
}

// Exchanges eigenvalues k and k + 1 of `t` by a unitary similarity that is accumulated in `z`.
//
// The eigenvector of the second eigenvalue is (x, 1), and the similarity is
// [[x, 1], [1, -conj(x)]] / sqrt(1 + |x|^2), which keeps the diagonal complex.
template <class Real>
QSVD_FLATTEN void swap_eigenvalues(MatrixView<Real> t, MatrixView<Real> z, Index k) {
  using Entry = Quaternion<Real>;
  const std::complex<Real> upper = get_eigenvalue(t, k), lower = get_eigenvalue(t, k + 1);
  const Entry coupling = t.get(k, k + 1);
  const Real min_divisor =
      max(Limits<Real>::epsilon() * max_abs_component(coupling), Limits<Real>::min());
  const Entry x = solve_sylvester(upper, -lower, -coupling, [&](auto numerator, auto divisor) {
    return divide_clamped(numerator, divisor, min_divisor);
  });
  const Real sine = 1 / sqrt(1 + squared_modulus(x));
  const Entry cosine = x * sine;
  const Block<Real> first_weight = broadcast(cosine), second_weight = broadcast(-conj(cosine));
  for (const MatrixView<Real> a : {t.top_rows(k + 2), z}) {
    for (Index block = 0; block < a.block_count(); ++block) {
      Block<Real> left = a[k][block], right = a[k + 1][block];
      a[k][block] = add_mul(right * Lanes<Real>(sine), left, first_weight);
      a[k + 1][block] = add_mul(left * Lanes<Real>(sine), right, second_weight);
    }
  }
  for (Index col = k + 1; col < t.cols; ++col) {
    const Entry top = t.get(k, col), bottom = t.get(k + 1, col);
    t.set(k, col, add_mul(bottom * sine, conj(cosine), top));
    t.set(k + 1, col, add_mul(top * sine, -cosine, bottom));
  }
  t.set(k + 1, k, Entry::zero());
  set_eigenvalue(t, k, lower);
  set_eigenvalue(t, k + 1, upper);
}

}  // namespace qsvd
