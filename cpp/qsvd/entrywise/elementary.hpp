// The exponential, logarithm, sine, cosine and arctangent of SIMD vectors. Each function reduces
// its argument to a small t, and sums a Taylor series in t:
//
//   exp x    = 2^k exp t,             t = x - k ln 2,              |t| <= ln(2) / 2
//   exp(i x) = i^k (cos t + i sin t), t = x - k pi / 2,            |t| <= pi / 4
//   ln x     = k ln 2 + 2 atanh t,    t = (x - 2^k) / (x + 2^k),   |t| <= 3 - 2 sqrt 2
//   atan x   = k pi / 4 + atan t,     t = (x - k) / (1 + k x),     |t| <= sqrt 2 - 1
//
// Each lane's result is independent of the other lanes. Eigen's versions are not used, because its
// sine chooses the argument reduction from the largest lane, and some of its targets lack these
// functions in float64.
#pragma once

#include <array>
#include <bit>
#include <numbers>
#include <utility>

#include "qsvd/core/lanes.hpp"

namespace qsvd {
namespace elementary_detail {

template <class Real, class Value>
constexpr Value select_by_precision(Value in_float, Value in_double) {
  return sizeof(Real) == sizeof(float) ? in_float : in_double;
}

// Returns the Taylor coefficient 1 / n!, where n = first + stride * term.
template <int first, int stride>
constexpr double compute_inverse_factorial(int term) {
  double factorial = 1;
  for (int factor = 2; factor <= first + stride * term; ++factor) factorial *= factor;
  return 1 / factorial;
}

// Returns the coefficient 1 / (2 * term + 3) of the atan and atanh series.
constexpr double compute_inverse_odd(int term) { return 1.0 / (2 * term + 3); }

template <int exponent, class Real>
QSVD_INLINE Lanes<Real> raise_to_power(Lanes<Real> x) {
  if constexpr (exponent == 1)
    return x;
  else
    return raise_to_power<exponent / 2>(x * x);
}

// Returns the sum of coefficient(first + n) x^n for n below `term_count`, by Estrin's scheme.
template <double (*coefficient)(int), int term_count, int first = 0, class Real>
QSVD_INLINE Lanes<Real> evaluate_series(Lanes<Real> x) {
  if constexpr (term_count == 1) {
    constexpr Real value = Real(coefficient(first));
    return value;
  } else {
    constexpr int half = int(std::bit_floor(unsigned(term_count - 1)));
    return add_mul(evaluate_series<coefficient, half, first>(x), raise_to_power<half>(x),
                   evaluate_series<coefficient, term_count - half, first + half>(x));
  }
}

// Adding 1.5 / epsilon leaves no fraction bits in the sum, which rounds x to the nearest integer.
template <class Real>
QSVD_INLINE Lanes<Real> round_to_integer(Lanes<Real> x) {
  const Lanes<Real> shift(Real(1.5) / Limits<Real>::epsilon());
  return (x + shift) - shift;
}

// Returns x - k c, where c is the sum of `constant_terms` (Cody-Waite reduction). All terms but the
// last have few significant bits, so their products with k are exact.
template <class Real, std::size_t count>
QSVD_INLINE Lanes<Real> reduce_argument(Lanes<Real> x, Lanes<Real> k,
                                        std::array<double, count> constant_terms) {
  QSVD_UNROLL
  for (const double constant_term : constant_terms)
    x = sub_mul(x, k, Lanes<Real>(Real(constant_term)));
  return x;
}

}  // namespace elementary_detail

// If |x| exceeds `max_exp_argument`, exp(x) overflows or underflows to zero.
template <class Real>
inline constexpr Real max_exp_argument = Real(Limits<Real>::max_exponent);

// Returns exp(x), for |x| up to `max_exp_argument`.
template <class Real>
QSVD_INLINE Lanes<Real> compute_exp(Lanes<Real> x) {
  using namespace elementary_detail;
  const Lanes<Real> k = round_to_integer(x * std::numbers::log2e_v<Real>);
  const Lanes<Real> t = reduce_argument(x, k, std::array{0x1.62ep-1, 0x1.0bfbe8e7bcd5ep-15});
  const Lanes<Real> remainder =
      evaluate_series<compute_inverse_factorial<2, 1>, select_by_precision<Real>(6, 12)>(t);
  return ldexp(add_mul(t, t * t, remainder) + Real(1), k);
}

// The largest |x| for which the argument reduction x - k pi / 2 is accurate: the products of k with
// the leading Cody-Waite terms of pi / 2 are exact.
template <class Real>
inline constexpr Real max_angle = elementary_detail::select_by_precision<Real>(6000, 1'500'000);

// Returns cos(x) and sin(x), for |x| up to `max_angle`.
template <class Real>
QSVD_INLINE std::pair<Lanes<Real>, Lanes<Real>> compute_cos_sin(Lanes<Real> x) {
  using namespace elementary_detail;
  using L = Lanes<Real>;
  constexpr auto half_pi_terms = select_by_precision<Real>(
      std::array{0x1.922p+0, -0x1.2aep-18, -0x1.de973ep-31},
      std::array{0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69});
  constexpr int term_count = select_by_precision<Real>(4, 8);
  const L k = round_to_integer(x * (2 * std::numbers::inv_pi_v<Real>));
  const L t = reduce_argument(x, k, half_pi_terms), u = -(t * t);
  const L cosine = add_mul(L(Real(1)), u,
                           evaluate_series<compute_inverse_factorial<2, 2>, term_count>(u)),
          sine = add_mul(t, t * u, evaluate_series<compute_inverse_factorial<3, 2>, term_count>(u));
  // Multiplies cosine + i sine by i^k. With n = k modulo 4, in [-2, 2],
  // i^k = (1 - |n|) + n (2 - |n|) i.
  const L n = sub_mul(k, round_to_integer(k * Real(0.25)), L(Real(4)));
  const L re = Real(1) - abs(n), im = add_mul(n, n, re);
  return {sub_mul(re * cosine, im, sine), add_mul(re * sine, im, cosine)};
}

// Returns ln(x) / 2, for a normal x below a quarter of the largest finite value. Near x = 1 the
// result is computed from `x_minus_one`, which the caller may know more accurately than x.
template <class Real>
QSVD_INLINE Lanes<Real> compute_half_log(Lanes<Real> x, Lanes<Real> x_minus_one) {
  using namespace elementary_detail;
  using L = Lanes<Real>;
  const L centered = x * (std::numbers::sqrt2_v<Real> / 2), k = get_exponent(centered);
  const L power_of_two = floor_power_of_two(centered + centered);
  const L t = select(equal(k, L(Real(0))), x_minus_one, x - power_of_two) / (x + power_of_two),
          u = t * t;
  const L atanh =
      add_mul(t, t * u, evaluate_series<compute_inverse_odd, select_by_precision<Real>(4, 9)>(u));
  return add_mul(atanh, k, L(std::numbers::ln2_v<Real> / 2));
}

// Returns atan2(y, x), in [0, pi], for y >= 0, unless x and y are both zero.
template <class Real>
QSVD_INLINE Lanes<Real> compute_polar_angle(Lanes<Real> x, Lanes<Real> y) {
  using namespace elementary_detail;
  using L = Lanes<Real>;
  constexpr Real pi = std::numbers::pi_v<Real>, tangent = Real(std::numbers::sqrt2 - 1);
  const L low = min(abs(x), y), high = max(abs(x), y);
  const L k = select(high * tangent < low, L(Real(1)), L(Real(0)));
  const L t = sub_mul(low, k, high) / add_mul(high, k, low), u = -(t * t);
  const L atan =
      add_mul(t, t * u, evaluate_series<compute_inverse_odd, select_by_precision<Real>(8, 19)>(u));
  const L in_octant = add_mul(atan, k, L(pi / 4));
  const L in_quadrant = select(abs(x) < y, pi / 2 - in_octant, in_octant);
  return select(x < Real(0), pi - in_quadrant, in_quadrant);
}

}  // namespace qsvd
