// Functions of quaternions, one entry at a time. With q = w + v and r = |v|,
//
//   1 / q = conj(q) / |q|^2
//   exp q = exp(w) (cos r + v sin(r) / r)
//   log q = ln |q| + v atan2(r, w) / r
//
// Each formula has two implementations. `fast_path` works on SIMD lanes, and returns NaN or
// infinity if a square or an angle is out of range. `fallback` then recomputes that entry in
// float64, with scaling by powers of two. `is_valid_result` decides whether the final result is
// returned or reported as an error.
#pragma once

#include <algorithm>

#include "qsvd/core/quaternion.hpp"
#include "qsvd/entrywise/elementary.hpp"

namespace qsvd::formulas {

using Entry = Quaternion<double>;

inline constexpr Entry undefined_entry{Limits<double>::quiet_NaN(), 0, 0, 0};

// A sum of at least `min_safe_value` has lost no accuracy to the underflow of its terms.
template <class Real>
inline constexpr Real min_safe_value = Limits<Real>::min() / Limits<Real>::epsilon();

template <class Real>
QSVD_INLINE Lanes<Real> nan_unless(Lanes<Real> mask, Lanes<Real> value) {
  return select(mask, value, Lanes<Real>(Limits<Real>::quiet_NaN()));
}

template <class Real>
QSVD_INLINE Lanes<Real> is_zero(Lanes<Real> a, auto... others) {
  ((a = mask_or(a, others)), ...);
  return equal(a, Lanes<Real>(Real(0)));
}

template <class Component>
QSVD_INLINE Component squared_imaginary(const Quaternion<Component>& q) {
  return add_mul(add_mul(q.x * q.x, q.y, q.y), q.z, q.z);
}

// Returns |q|^2 - 1, without cancellation near q = 1.
template <class Component>
QSVD_INLINE Component squared_modulus_minus_one(const Quaternion<Component>& q) {
  const Component one(RealOf<Component>(1));
  return add_mul(squared_imaginary(q), q.w - one, q.w + one);
}

template <class Component>
QSVD_INLINE Component sum_of_magnitudes(const Quaternion<Component>& q) {
  return (abs(q.w) + abs(q.x)) + (abs(q.y) + abs(q.z));
}

// Returns the quaternion with real part `w` and `scale` times the imaginary part of `q`.
template <class Component>
QSVD_INLINE Quaternion<Component> with_scaled_imaginary(Component w, const Quaternion<Component>& q,
                                                        Component scale) {
  return {w, q.x * scale, q.y * scale, q.z * scale};
}

inline bool is_finite(double a) { return std::isfinite(a); }
inline bool is_finite(const Entry& q) {
  return is_finite(q.w) && is_finite(q.x) && is_finite(q.y) && is_finite(q.z);
}

// Represents q as value * 2^exponent, so that squaring `value` cannot overflow or underflow.
// `length` is the modulus of `value`.
struct ScaledQuaternion {
  explicit ScaledQuaternion(const Entry& q)
      : exponent(std::clamp(std::ilogb(std::max({abs(q.w), abs(q.x), abs(q.y), abs(q.z)})), -1022,
                            1022)),
        value(q * std::ldexp(1.0, -exponent)),
        length(sqrt(squared_modulus(value))) {}

  double modulus() const { return std::ldexp(length, exponent); }

  int exponent;
  Entry value;
  double length;
};

// Below this angle, sin(angle) and tan(angle) both round to the angle.
inline constexpr double small_angle = 0x1p-30;

struct Formula {
  static constexpr int operand_count = 1;
  static constexpr Index component_count = 4;  // The number of reals in one result.
  // The approximate time per entry, used to choose the thread count.
  static constexpr double seconds_per_entry = 1e-9;
  static bool is_valid_result(const auto& result) { return is_finite(result); }
};

struct Product : Formula {
  static constexpr int operand_count = 2;

  QSVD_INLINE static auto fast_path(const auto& a, const auto& b) { return a * b; }
  // Computes (a / 4) b and multiplies by 4, to prevent intermediate overflow: no partial sum of a b
  // exceeds |a b|, which is at most twice the largest component of the product.
  static Entry fallback(const Entry& a, const Entry& b) { return a * 0.25 * b * 4.0; }
};

struct Conjugate : Formula {
  QSVD_INLINE static auto fast_path(const auto& q) { return conj(q); }
  static Entry fallback(const Entry& q) { return conj(q); }
};

struct Modulus : Formula {
  static constexpr Index component_count = 1;

  template <class Real>
  QSVD_INLINE static Lanes<Real> fast_path(const Quaternion<Lanes<Real>>& q) {
    const Lanes<Real> square = squared_modulus(q);
    return nan_unless(mask_or(min_safe_value<Real> <= square, is_zero(q.w, q.x, q.y, q.z)),
                      sqrt(square));
  }
  static double fallback(const Entry& q) { return ScaledQuaternion(q).modulus(); }
};

struct Reciprocal : Formula {
  template <class Real>
  QSVD_INLINE static Block<Real> fast_path(const Quaternion<Lanes<Real>>& q) {
    const Lanes<Real> square = squared_modulus(q), inverse = Real(1) / square;
    return conj(q) * nan_unless(min_safe_value<Real> <= min(square, inverse), inverse);
  }
  static Entry fallback(const Entry& q) {
    const ScaledQuaternion s(q);
    return conj(s.value) * (1 / squared_modulus(s.value)) * std::ldexp(1.0, -s.exponent);
  }
};

// q / |q|. Division, unlike multiplication by 1 / |q|, maps a real to exactly 1 or -1.
struct Normalization : Formula {
  template <class Real>
  QSVD_INLINE static Block<Real> fast_path(const Quaternion<Lanes<Real>>& q) {
    const Lanes<Real> square = squared_modulus(q);
    return divide(
        q, nan_unless(mask_and(min_safe_value<Real> <= square, square <= Limits<Real>::max()),
                      sqrt(square)));
  }
  static Entry fallback(const Entry& q) {
    const ScaledQuaternion s(q);
    return divide(s.value, s.length);
  }

 private:
  template <class Component>
  QSVD_INLINE static Quaternion<Component> divide(const Quaternion<Component>& q,
                                                  Component divisor) {
    return {q.w / divisor, q.x / divisor, q.y / divisor, q.z / divisor};
  }
};

// The exponential. A real part of minus infinity gives zero, so that exp(log(0)) = 0.
struct Exponential : Formula {
  static constexpr double seconds_per_entry = 2e-9;

  template <class Real>
  QSVD_INLINE static Block<Real> fast_path(const Quaternion<Lanes<Real>>& q) {
    using L = Lanes<Real>;
    constexpr Real epsilon = Limits<Real>::epsilon(), angle = max_angle<Real>;
    const L square = squared_imaginary(q), limit = max_exp_argument<Real>;
    // Clamping r at epsilon avoids 0 / 0, and sin(r) / r already rounds to 1 there.
    const L r = sqrt(max(square, L(epsilon * epsilon)));
    const auto [cosine, sine] = compute_cos_sin(r);
    const L modulus = compute_exp(min(max(q.w, -limit), limit));
    return with_scaled_imaginary(cosine, q, sine / r) *
           nan_unless(mask_and(square <= angle * angle, q.w <= limit), modulus);
  }

  static Entry fallback(const Entry& q) {
    const ScaledQuaternion v({0, q.x, q.y, q.z});
    // If the angle |v| overflows, its rounding error far exceeds 2 pi, so clamping it to the
    // largest finite double loses no accuracy.
    const double r = min(v.modulus(), Limits<double>::max());
    const Entry direction =
        r < small_angle ? with_scaled_imaginary(1.0, q, 1.0)
                        : with_scaled_imaginary(std::cos(r), v.value, std::sin(r) / v.length);
    // exp(w) can overflow when the result's components do not, so multiply by exp(w / 2) twice.
    const double root = std::exp(q.w / 2);
    return direction * root * root;
  }
};

// The logarithm. A negative real gives the imaginary part pi i, and zero gives a real part of minus
// infinity.
struct Logarithm : Formula {
  static constexpr double seconds_per_entry = 2e-9;

  template <class Real>
  QSVD_INLINE static Block<Real> fast_path(const Quaternion<Lanes<Real>>& q) {
    using L = Lanes<Real>;
    const L zero(Real(0)), is_real = is_zero(q.x, q.y, q.z), imaginary = squared_imaginary(q);
    const L square = add_mul(imaginary, q.w, q.w);
    // For a real q, angle / r multiplies only zeros, so r is set to 1 to avoid division by zero.
    const L r_squared = select(is_real, L(Real(1)), imaginary), r = sqrt(r_squared);
    const L is_safe =
        mask_and(min_safe_value<Real> <= min(r_squared, square), square < Limits<Real>::max() / 4);
    const L w = select(is_zero(q.w, q.x, q.y, q.z), L(-Limits<Real>::infinity()),
                       nan_unless(is_safe, compute_half_log(square, squared_modulus_minus_one(q))));
    Block<Real> result = with_scaled_imaginary(w, q, compute_polar_angle(q.w, r) / r);
    result.x = select(mask_and(is_real, q.w < zero), L(std::numbers::pi_v<Real>), result.x);
    return result;
  }

  static Entry fallback(const Entry& q) {
    if (!is_finite(q)) return undefined_entry;
    const ScaledQuaternion s(q), v({0, q.x, q.y, q.z});
    const double square_minus_one = squared_modulus_minus_one(q);
    const double w = abs(square_minus_one) < 0.75
                         ? std::log1p(square_minus_one) / 2
                         : std::log(s.length) + s.exponent * std::numbers::ln2;
    const double angle = std::atan2(std::ldexp(v.length, v.exponent - s.exponent), s.value.w);
    if (angle < small_angle) return {w, q.x / q.w, q.y / q.w, q.z / q.w};
    if (v.length == 0) return {w, angle, 0, 0};
    return with_scaled_imaginary(w, v.value, angle / v.length);
  }

  static bool is_valid_result(const Entry& result) { return !std::isnan(result.w); }
};

}  // namespace qsvd::formulas
