// Square roots and real powers of quaternions, with the interface of formulas.hpp. With q = w + v,
// r = |v| and the angle theta = atan2(r, w),
//
//   q^p = |q|^p (cos(p theta) + v sin(p theta) / r).
//
// As in the logarithm, the axis v / r of a negative real is i.
#pragma once

#include "qsvd/entrywise/formulas.hpp"

namespace qsvd::formulas {

// Returns w + length v / r, where v is the imaginary part of `q`. If `is_real`, v / r is i.
template <class Component>
QSVD_INLINE Quaternion<Component> with_imaginary_length(Component w, Component length,
                                                        const Quaternion<Component>& q, Component r,
                                                        auto is_real) {
  Quaternion<Component> result =
      with_scaled_imaginary(w, q, length / select(is_real, Component(RealOf<Component>(1)), r));
  result.x = select(is_real, length, result.x);
  return result;
}

// With t = sqrt((|q| + |w|) / 2), the root's real part and imaginary length are t and r / (2 t) if
// w >= 0, and the reverse if w < 0. Neither case has cancellation.
struct SquareRoot : Formula {
  static constexpr double seconds_per_entry = 2e-9;

  template <class Real>
  QSVD_INLINE static Block<Real> fast_path(const Quaternion<Lanes<Real>>& q) {
    using L = Lanes<Real>;
    const L is_real = is_zero(q.x, q.y, q.z), imaginary = squared_imaginary(q);
    const L square = add_mul(imaginary, q.w, q.w), r = sqrt(imaginary);
    const L is_safe = min_safe_value<Real> <= select(is_real, square, imaginary);
    const L t = sqrt((sqrt(square) + abs(q.w)) * Real(0.5)), quotient = r / (t + t);
    const L is_negative = q.w < Real(0);
    const Block<Real> root =
        with_imaginary_length(nan_unless(is_safe, select(is_negative, quotient, t)),
                              select(is_negative, t, quotient), q, r, is_real);
    return Block<Real>::where(is_zero(q.w, q.x, q.y, q.z), Block<Real>::zero(), root);
  }

  static Entry fallback(const Entry& q) {
    if (!is_finite(q)) return undefined_entry;
    const ScaledQuaternion s(q), v({0, q.x, q.y, q.z});
    const int half_exponent = s.exponent / 2;
    const double t =
        std::ldexp(sqrt(std::ldexp(s.length + abs(s.value.w), s.exponent - 2 * half_exponent - 1)),
                   half_exponent);
    if (q.w >= 0) return {t, q.x / (2 * t), q.y / (2 * t), q.z / (2 * t)};
    return with_imaginary_length(std::ldexp(v.length / (2 * t), v.exponent), t, v.value, v.length,
                                 v.length == 0);
  }
};

// q^p, where p is the real part of the second operand. An integer power is computed by repeated
// squaring, so it is exact whenever the products are. 0^0 is 1.
struct Power : Formula {
  static constexpr int operand_count = 2;
  static constexpr double seconds_per_entry = 5e-9;

  template <class Real>
  QSVD_INLINE static Block<Real> fast_path(const Quaternion<Lanes<Real>>& q,
                                           const Quaternion<Lanes<Real>>& exponent) {
    using L = Lanes<Real>;
    const L zero(Real(0)), is_supported = mask_and(abs(exponent.w) <= Real(max_fast_exponent),
                                                   sum_of_magnitudes(q) <= Limits<Real>::max());
    const L p = select(is_supported, exponent.w, zero);
    const L fraction = abs(p - elementary_detail::round_to_integer(p));
    const L is_integer = equal(fraction, zero);
    Block<Real> result = Block<Real>::zero();
    if (any(is_integer)) result = raise_to_integer(q, select(is_integer, p, zero));
    if (any(zero < fraction))
      result = Block<Real>::where(is_integer, result, raise_in_polar_form(q, p));
    result.w = nan_unless(is_supported, result.w);
    return result;
  }

  static Entry fallback(const Entry& q, const Entry& exponent) {
    const double p = exponent.w;
    if (!is_finite(q) || !is_finite(p)) return undefined_entry;
    if (max_abs_component(q) == 0) return p < 0 ? undefined_entry : Entry::real(p == 0);
    return (p == std::round(p) ? raise_to_integer(q, p) : raise_in_polar_form(q, p)).to_entry();
  }

 private:
  // Up to this |p|, the factor m^(p / 2) of `raise_modulus` is within the range of float32.
  static constexpr double max_fast_exponent = 256;

  // Represents value * 2^exponent. The exponent is an integer that may exceed the range of int.
  struct ExtendedEntry {
    Entry value;
    double exponent;

    ExtendedEntry rescale() const {
      const ScaledQuaternion s(value);
      return {s.value, exponent + s.exponent};
    }
    ExtendedEntry operator*(const ExtendedEntry& other) const {
      return ExtendedEntry{value * other.value, exponent + other.exponent}.rescale();
    }
    Entry to_entry() const {
      const int shift = static_cast<int>(std::fmin(std::fmax(exponent, -5000), 5000));
      return {std::ldexp(value.w, shift), std::ldexp(value.x, shift), std::ldexp(value.y, shift),
              std::ldexp(value.z, shift)};
    }
  };

  template <class Real>
  QSVD_INLINE static Block<Real> raise_to_integer(Quaternion<Lanes<Real>> q, Lanes<Real> n) {
    using L = Lanes<Real>;
    const L zero(Real(0));
    Block<Real> result = Block<Real>::one();
    for (L remaining = abs(n);; q = compute_square(q)) {
      const L half = elementary_detail::round_to_integer(remaining * Real(0.5) - Real(0.25));
      const L is_odd = half + half < remaining;
      if (any(is_odd)) result = Block<Real>::where(is_odd, result * q, result);
      remaining = half;
      if (!any(zero < remaining)) break;
    }
    return any(n < zero) ? Block<Real>::where(n < zero, Reciprocal::fast_path(result), result)
                         : result;
  }

  static ExtendedEntry raise_to_integer(const Entry& q, double n) {
    ExtendedEntry result{Entry::one(), 0}, factor = ExtendedEntry{q, 0}.rescale();
    for (double remaining = abs(n); remaining > 0; remaining = std::floor(remaining / 2)) {
      if (std::fmod(remaining, 2) == 1) result = result * factor;
      factor = ExtendedEntry{compute_square(factor.value), 2 * factor.exponent}.rescale();
    }
    return n < 0 ? ExtendedEntry{Reciprocal::fallback(result.value), -result.exponent} : result;
  }

  template <class Component>
  QSVD_INLINE static Quaternion<Component> compute_square(const Quaternion<Component>& q) {
    return with_scaled_imaginary(q.w * q.w - squared_imaginary(q), q, q.w + q.w);
  }

  // Returns square^(p / 2). The error of exp(p ln(square) / 2) grows with the logarithm, so this
  // function writes square = m 2^k with m near 1, and takes the integer part of p k / 2 exactly.
  template <class Real>
  QSVD_INLINE static Lanes<Real> raise_modulus(Lanes<Real> square, Lanes<Real> p) {
    using elementary_detail::round_to_integer;
    using L = Lanes<Real>;
    const L centered = square * (std::numbers::sqrt2_v<Real> / 2);
    const L half_k = get_exponent(centered) * Real(0.5);
    const L m = square * approximate_reciprocal(centered) * Real(0.25);
    // p_high has few significant bits, so its product with half_k is exact.
    const L p_high = round_to_integer(p * Real(256)) * Real(1.0 / 256), product = p_high * half_k;
    const L integer = round_to_integer(product);
    const L fraction = add_mul(product - integer, p - p_high, half_k);
    return ldexp(compute_exp(add_mul(fraction * std::numbers::ln2_v<Real>, p,
                                     compute_half_log(m, m - Real(1)))),
                 integer);
  }

  template <class Real>
  QSVD_INLINE static Block<Real> raise_in_polar_form(const Quaternion<Lanes<Real>>& q,
                                                     Lanes<Real> p) {
    using L = Lanes<Real>;
    const L is_real = is_zero(q.x, q.y, q.z), imaginary = squared_imaginary(q);
    const L square = add_mul(imaginary, q.w, q.w), r = sqrt(imaginary);
    const L is_safe = mask_and(min_safe_value<Real> <= select(is_real, square, imaginary),
                               square < Limits<Real>::max() / 4);
    const auto [cosine, sine] = compute_cos_sin(p * compute_polar_angle(q.w, r));
    const Block<Real> result = with_imaginary_length(cosine, sine, q, r, is_real) *
                               nan_unless(is_safe, raise_modulus(square, p));
    return Block<Real>::where(mask_and(is_zero(q.w, q.x, q.y, q.z), Real(0) < p),
                              Block<Real>::zero(), result);
  }

  // Computes the modulus as `raise_modulus` does, from |q| = m 2^k.
  static ExtendedEntry raise_in_polar_form(const Entry& q, double p) {
    const ScaledQuaternion s(q);
    const int shift = std::ilogb(s.length * std::numbers::sqrt2);
    const double k = s.exponent + shift, p_log_m = p * std::log2(std::ldexp(s.length, -shift));
    const double integer = std::round(p * k + p_log_m);
    const Entry direction =
        Exponential::fallback(with_scaled_imaginary(0.0, Logarithm::fallback(q), p));
    return {direction * std::exp2(std::fma(p, k, -integer) + p_log_m), integer};
  }
};

// `Power` with one exponent for all entries.
template <class Real>
struct ScalarPower : Formula {
  static constexpr double seconds_per_entry = Power::seconds_per_entry;
  Real exponent;

  QSVD_INLINE Block<Real> fast_path(const Block<Real>& q) const {
    return Power::fast_path(q, Block<Real>::real(exponent));
  }
  Entry fallback(const Entry& q) const { return Power::fallback(q, Entry::real(exponent)); }
};

}  // namespace qsvd::formulas
