// Discrete Fourier transforms of a few complex SIMD vectors, in place:
//
//   a[k] <- sum over j of a[j] exp(-2 pi i j k / radix).
#pragma once

#include <complex>
#include <numbers>

#include "qsvd/core/lanes.hpp"

namespace qsvd::fft {

template <class Real>
struct ComplexLanes {
  Lanes<Real> re, im;

  using C = ComplexLanes;
  QSVD_INLINE friend C operator+(C a, C b) { return {a.re + b.re, a.im + b.im}; }
  QSVD_INLINE friend C operator-(C a, C b) { return {a.re - b.re, a.im - b.im}; }
  QSVD_INLINE friend C operator*(C a, C b) {
    return {sub_mul(a.re * b.re, a.im, b.im), add_mul(a.re * b.im, a.im, b.re)};
  }
  // Returns c + a b for a real b.
  QSVD_INLINE friend C add_scaled(C c, C a, Lanes<Real> b) {
    return {add_mul(c.re, a.re, b), add_mul(c.im, a.im, b)};
  }
  // Return a + i b and a - i b.
  QSVD_INLINE friend C add_rotated(C a, C b) { return {a.re - b.im, a.im + b.re}; }
  QSVD_INLINE friend C sub_rotated(C a, C b) { return {a.re + b.im, a.im - b.re}; }
};

inline constexpr int max_radix = 127;

template <class Complex>
QSVD_INLINE void apply_butterfly(Complex& a0, Complex& a1) {
  const Complex sum = a0 + a1;
  a1 = a0 - a1;
  a0 = sum;
}

template <class Complex>
QSVD_INLINE void apply_butterfly(Complex& a0, Complex& a1, Complex& a2, Complex& a3) {
  const Complex even_sum = a0 + a2, even_difference = a0 - a2;
  const Complex odd_sum = a1 + a3, odd_difference = a1 - a3;
  a0 = even_sum + odd_sum;
  a1 = sub_rotated(even_difference, odd_difference);
  a2 = even_sum - odd_sum;
  a3 = add_rotated(even_difference, odd_difference);
}

template <int radix, class Real>
QSVD_INLINE void apply_even_butterfly(ComplexLanes<Real>* a) {
  if constexpr (radix == 2) {
    apply_butterfly(a[0], a[1]);
  } else if constexpr (radix == 4) {
    apply_butterfly(a[0], a[1], a[2], a[3]);
  } else {
    static_assert(radix == 8);
    // Transforms the even and the odd inputs, and combines them with the eighth roots of unity.
    constexpr Real root_half = std::numbers::sqrt2_v<Real> / 2;
    ComplexLanes<Real> even[]{a[0], a[2], a[4], a[6]}, odd[]{a[1], a[3], a[5], a[7]};
    apply_butterfly(even[0], even[1], even[2], even[3]);
    apply_butterfly(odd[0], odd[1], odd[2], odd[3]);
    odd[1] = sub_rotated(odd[1], odd[1]);
    odd[3] = add_rotated(odd[3], odd[3]);
    a[0] = even[0] + odd[0];
    a[1] = add_scaled(even[1], odd[1], root_half);
    a[2] = sub_rotated(even[2], odd[2]);
    a[3] = add_scaled(even[3], odd[3], -root_half);
    a[4] = even[0] - odd[0];
    a[5] = add_scaled(even[1], odd[1], -root_half);
    a[6] = add_rotated(even[2], odd[2]);
    a[7] = add_scaled(even[3], odd[3], root_half);
  }
}

// Inputs j and radix - j have conjugate coefficients, so their sum is multiplied by the cosine and
// their difference by the sine. roots[(k - 1) (radix - 1) / 2 + j - 1] must hold
// exp(-2 pi i j k / radix), for j and k from 1 to (radix - 1) / 2.
template <int capacity, class Real>
QSVD_INLINE void apply_odd_butterfly(ComplexLanes<Real>* a, int radix,
                                     const std::complex<Real>* roots) {
  using Complex = ComplexLanes<Real>;
  const int half = radix / 2;
  const Complex first = a[0];
  Complex sums[capacity / 2], differences[capacity / 2];
  for (int j = 0; j < half; ++j) {
    sums[j] = a[j + 1] + a[radix - 1 - j];
    differences[j] = a[j + 1] - a[radix - 1 - j];
    a[0] = a[0] + sums[j];
  }
  for (int k = 1; k <= half; ++k, roots += half) {
    Complex cosine_sum = first, sine_sum{Real(0), Real(0)};
    for (int j = 0; j < half; ++j) {
      cosine_sum = add_scaled(cosine_sum, sums[j], roots[j].real());
      sine_sum = add_scaled(sine_sum, differences[j], roots[j].imag());
    }
    a[k] = add_rotated(cosine_sum, sine_sum);
    a[radix - k] = sub_rotated(cosine_sum, sine_sum);
  }
}

}  // namespace qsvd::fft
