// One Householder reflector H = I - tau u u^H. The scalar tau is real, so H is Hermitian as well as
// unitary.
//
// For x with first entry x_0 and the unit quaternion s = x_0 / |x_0|, H x = -s |x| e_0, with
// u = (x + s |x| e_0) (x_0 + s |x|)^-1 and tau = 1 + |x_0| / |x|. This choice of sign avoids
// cancellation.
#pragma once

#include "qsvd/core/column_kernels.hpp"

namespace qsvd {

// A reflector H such that H x equals phase * norm in the head row (the first row of x), and zero
// below.
template <class Scalar>
struct Reflector {
  Scalar tau, norm;
  Quaternion<Scalar> phase;
  Quaternion<Scalar> divisor_inverse;  // The reflector's vector is u = (x - H x) * divisor_inverse.

  Quaternion<Scalar> head_entry() const { return phase * norm; }
};

// On entry, `column` holds the vector x from row `head` down. On exit, `column` holds the
// Householder vector u, which is 1 in row `head` and 0 above. If |x| < min / epsilon^2, where min
// is the smallest normal number, x is treated as zero and the reflector is the identity.
template <class Scalar>
Reflector<Scalar> make_reflector(MatrixView<Scalar> column, Index head) {
  using Entry = Quaternion<Scalar>;
  using ScalarLimits = Limits<Scalar>;
  const Scalar zero(0), one(1);
  const Scalar min_square =
      ScalarLimits::min() / (ScalarLimits::epsilon() * ScalarLimits::epsilon());

  Entry head_value = column.get(head);
  column.zero_rows_before(head);
  const MatrixView<Scalar> x = column.rows_from_block_of(head);
  Scalar square = compute_squared_norm(x), rescale_factor = one;
  if (any(square < min_square)) {
    rescale_factor = select(square < min_square, one / sqrt(min_square), one);
    scale_matrix(x, rescale_factor);
    head_value = head_value * rescale_factor;
    square = compute_squared_norm(x);
  }
  const auto is_negligible = square < min_square;
  const Scalar norm = sqrt(select(is_negligible, one, square));

  const Scalar head_square = squared_modulus(head_value);
  const auto is_head_zero = head_square < Scalar(ScalarLimits::min());
  const Scalar safe_head_modulus = sqrt(select(is_head_zero, one, head_square));
  const Entry sign =
      Entry::where(is_head_zero, Entry::one(), head_value * (one / safe_head_modulus));
  const Scalar head_modulus = select(is_head_zero, zero, safe_head_modulus);

  const Entry inverse = conj(sign) * select(is_negligible, zero, one / (head_modulus + norm));
  scale_matrix(x, broadcast(inverse));
  if constexpr (is_single_matrix<Scalar>) {
    // Sets the entry in row `head` to 1 with a full-width SIMD store, because a scalar store would
    // stall store-to-load forwarding.
    const auto head_mask = equal(LanesOf<Scalar>::iota(), Scalar(head % x.block_rows));
    x.data[0] = Block<Scalar>::where(head_mask, Block<Scalar>::one(), x.data[0]);
  } else {
    x.data[0] = Entry::one();
  }
  return {select(is_negligible, zero, one + head_modulus / norm),
          select(is_negligible, zero, norm / rescale_factor), -sign, inverse * rescale_factor};
}

// a = H a, with H = I - tau u u^H.
template <class Scalar>
QSVD_FLATTEN void reflect_columns(MatrixView<Scalar> u, Scalar tau, MatrixView<Scalar> a) {
  for_each_column_group(0, a.cols, [&](Index head_value, auto size) {
    Quaternion<Scalar> weights[size()];
    compute_inner_products<size()>(u, a.columns_from(head_value), weights);
    for (auto& weight : weights) weight = weight * -tau;
    add_outer_product<size()>(u, weights, a.columns_from(head_value));
  });
}

// a = a H, with H = I - tau v v^H. The columns of `a` correspond to the rows of `v` from `head` on.
template <class Scalar>
void reflect_rows(MatrixView<Scalar> v, Index head, Scalar tau, MatrixView<Scalar> a,
                  MatrixView<Scalar> scratch) {
  scratch.clear();
  add_all_columns(a, [&](Index col) { return v.get(head + col); }, scratch);
  scale_matrix(scratch, -tau);
  add_outer_products(scratch, [&](Index col) { return conj(v.get(head + col)); }, a);
}

}  // namespace qsvd
