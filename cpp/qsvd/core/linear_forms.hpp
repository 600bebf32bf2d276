// The quaternion product a b in eight real multiplications (Howell and Lafon, 1975).
//
// If all signs in the multiplication table were positive, the product would be a convolution over
// Z2 x Z2, which a Hadamard transform reduces to four multiplications. Four more multiplications
// correct the signs. The formula is bilinear, so in a sum of products the output transform is
// applied only once. The error is a few epsilon times |a| |b|.
#pragma once

#include "qsvd/core/quaternion.hpp"

namespace qsvd {

inline constexpr Index form_count = 8;

template <class Component>
struct LinearForms {
  Component form[form_count];
};

template <class Component>
QSVD_INLINE Quaternion<Component> apply_hadamard(const Quaternion<Component>& a) {
  const Component p = a.w + a.x, q = a.w - a.x, r = a.y + a.z, s = a.y - a.z;
  return {p + r, q + s, p - r, q - s};
}

// Returns the eight linear forms of the left factor `a`. Form k of the left factor is multiplied by
// form k of the right factor.
template <class Component>
QSVD_INLINE LinearForms<Component> compute_left_forms(const Quaternion<Component>& a) {
  const Quaternion<Component> h = apply_hadamard(a);
  return {{h.w, h.x, h.y, h.z, a.w, a.z, a.x, a.y}};
}

template <class Component>
QSVD_INLINE LinearForms<Component> compute_right_forms(const Quaternion<Component>& b) {
  const Quaternion<Component> h = apply_hadamard(b);
  return {{h.w, h.x, h.y, h.z, b.w, b.y, b.z, b.x}};
}

template <class Component>
QSVD_INLINE void add_form_products(LinearForms<Component>& sums, const LinearForms<Component>& left,
                                   const LinearForms<Component>& right) {
  QSVD_UNROLL for (Index form = 0; form < form_count; ++form) sums.form[form] =
      add_mul(sums.form[form], left.form[form], right.form[form]);
}

// Returns c + factor * q, where the quaternion q is recovered from `sums`, the eight accumulated
// products of linear forms.
template <class Component>
QSVD_INLINE Quaternion<Component> add_combined_forms(const Quaternion<Component>& c,
                                                     const LinearForms<Component>& sums,
                                                     Component factor) {
  const Component* p = sums.form;
  const Quaternion<Component> h = apply_hadamard(Quaternion<Component>{p[0], p[1], p[2], p[3]});
  const Component quarter_factor = factor * Component(0.25f), double_factor = factor + factor;
  return {add_mul(sub_mul(c.w, h.w, quarter_factor), p[4], double_factor),
          sub_mul(add_mul(c.x, h.x, quarter_factor), p[5], double_factor),
          sub_mul(add_mul(c.y, h.y, quarter_factor), p[6], double_factor),
          sub_mul(add_mul(c.z, h.z, quarter_factor), p[7], double_factor)};
}

}  // namespace qsvd
