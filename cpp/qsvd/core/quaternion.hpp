// Quaternions whose components are reals or SIMD vectors of reals.
#pragma once

#include "qsvd/core/lanes.hpp"

namespace qsvd {

template <class Component>
struct Quaternion {
  Component w, x, y, z;

  QSVD_INLINE static Quaternion real(Component value) {
    return {value, Component(0), Component(0), Component(0)};
  }
  QSVD_INLINE static Quaternion zero() { return real(Component(0)); }
  QSVD_INLINE static Quaternion one() { return real(Component(1)); }

  using Q = Quaternion;
  QSVD_INLINE friend Q operator+(const Q& a, const Q& b) {
    return {a.w + b.w, a.x + b.x, a.y + b.y, a.z + b.z};
  }
  QSVD_INLINE friend Q operator-(const Q& a, const Q& b) {
    return {a.w - b.w, a.x - b.x, a.y - b.y, a.z - b.z};
  }
  QSVD_INLINE friend Q operator-(const Q& a) { return {-a.w, -a.x, -a.y, -a.z}; }
  QSVD_INLINE friend Q operator*(const Q& a, Component b) {
    return {a.w * b, a.x * b, a.y * b, a.z * b};
  }
  QSVD_INLINE friend Q conj(const Q& a) { return {a.w, -a.x, -a.y, -a.z}; }

  QSVD_INLINE friend Component squared_modulus(const Q& a) {
    return add_mul(a.w * a.w, a.x, a.x) + add_mul(a.y * a.y, a.z, a.z);
  }

  // Returns the largest absolute component, which is at least half the modulus and cannot overflow.
  QSVD_INLINE friend Component max_abs_component(const Q& a) {
    return max(max(abs(a.w), abs(a.x)), max(abs(a.y), abs(a.z)));
  }

  // Returns c + a b for a real b.
  QSVD_INLINE friend Q add_scaled(const Q& c, const Q& a, Component b) {
    return {add_mul(c.w, a.w, b), add_mul(c.x, a.x, b), add_mul(c.y, a.y, b), add_mul(c.z, a.z, b)};
  }

  // Returns c + (a - a.w) b: the 12 multiplications of a b that involve the imaginary part of a.
  QSVD_INLINE friend Q add_imaginary_product(Q c, const Q& a, const Q& b) {
    c = {sub_mul(c.w, a.x, b.x), add_mul(c.x, a.x, b.w), sub_mul(c.y, a.x, b.z),
         add_mul(c.z, a.x, b.y)};
    c = {sub_mul(c.w, a.y, b.y), add_mul(c.x, a.y, b.z), add_mul(c.y, a.y, b.w),
         sub_mul(c.z, a.y, b.x)};
    return {sub_mul(c.w, a.z, b.z), sub_mul(c.x, a.z, b.y), add_mul(c.y, a.z, b.x),
            add_mul(c.z, a.z, b.w)};
  }

  QSVD_INLINE friend Q add_mul(const Q& c, const Q& a, const Q& b) {
    return add_imaginary_product(add_scaled(c, b, a.w), a, b);
  }
  QSVD_INLINE friend Q operator*(const Q& a, const Q& b) {
    return add_imaginary_product(b * a.w, a, b);
  }

  template <class Mask>
  QSVD_INLINE static Q where(Mask mask, const Q& a, const Q& b) {
    return {select(mask, a.w, b.w), select(mask, a.x, b.x), select(mask, a.y, b.y),
            select(mask, a.z, b.z)};
  }
};

// The storage unit of a matrix: a few consecutive rows of one column, or one entry of each of
// several matrices.
template <class Scalar>
using Block = Quaternion<LanesOf<Scalar>>;

template <class Scalar>
QSVD_INLINE Block<Scalar> broadcast(const Quaternion<Scalar>& a) {
  return {a.w, a.x, a.y, a.z};
}

template <class Scalar>
QSVD_INLINE Quaternion<Scalar> reduce_sum_rows(const Block<Scalar>& a) {
  return {reduce_sum_rows<Scalar>(a.w), reduce_sum_rows<Scalar>(a.x), reduce_sum_rows<Scalar>(a.y),
          reduce_sum_rows<Scalar>(a.z)};
}

}  // namespace qsvd
