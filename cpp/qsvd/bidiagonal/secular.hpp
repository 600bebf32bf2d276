// The SVD of M = diag(d) + e_0 z^T, where 0 = d_0 < d_1 < ... and no z_i is zero.
//
// The squared singular values of M are the roots of the secular function
// f(x) = 1 + sum z_i^2 / (d_i^2 - x), one above each pole d_i^2. A root is stored as its offset
// from the nearer pole, so that its distance to every pole has full relative accuracy. The singular
// vectors for a root x are v_i = z_i / (d_i^2 - x) and u_i = d_i v_i, but u_0 = -1. The vectors are
// orthogonal because z is first replaced by the vector for which the computed roots are exact (Gu
// and Eisenstat, 1995). Each SIMD lane holds one root.
#pragma once

#include "qsvd/core/errors.hpp"
#include "qsvd/core/lanes.hpp"
#include "qsvd/runtime/buffer.hpp"

namespace qsvd {

class SecularEquation {
 public:
  using Simd = Lanes<double>;

  Index size = 0;
  Buffer<double> d, z;

  explicit SecularEquation(Index capacity)
      : d(capacity + 2 * Simd::width),
        z(capacity + Simd::width),
        origins_(capacity + Simd::width),
        offsets_(capacity + Simd::width) {}

  // Pads the arrays d and z with dummy poles of zero weight. Must be called after both are filled.
  void finalize() {
    double square = 0;
    for (Index i = 0; i < size; ++i) square += z[i] * z[i];
    last_gap_ = 2 * square;
    std::fill_n(&d[size], Simd::width, d[size - 1]);
    std::fill_n(&z[size], Simd::width, 0.0);
  }

  // Computes one root per lane, starting at root `first`. Each iteration interpolates f and f' by a
  // constant plus the two adjacent poles (Li's "middle way"), and bisects if the result is outside
  // the bracket.
  void solve(Index first) const {
    const Simd zero(0.0), lower = Simd::load(&d[first]), upper = Simd::load(&d[first + 1]);
    const Simd is_interior = Simd::iota() < double(size - 1 - first);
    const Simd gap = select(is_interior, (upper - lower) * (upper + lower), last_gap_);
    Simd x = gap * 0.5;
    Sums sums = evaluate(lower, x);
    const Simd is_nearer_upper = mask_and(is_interior, sums.value() < zero),
               origin = select(is_nearer_upper, upper, lower);
    const Simd left = select(is_nearer_upper, -gap, zero),
               right = select(is_nearer_upper, zero, gap);
    x = select(is_nearer_upper, -x, x);
    Simd low = left, high = right, is_active = equal(zero, zero);
    for (Index iteration = 0;; ++iteration) {
      const Simd f = sums.value();
      low = select(f < zero, x, low);
      high = select(f < zero, high, x);
      const Simd to_left = left - x, to_right = right - x;
      const Simd p = to_left * sums.left_slope, q = to_right * sums.right_slope;
      const Simd constant = f - p - q, s = to_left * p, t = to_right * q;
      // `next` is the root of constant + s / (left - x) + t / (right - x).
      const Simd a = add_mul(s + t, constant, left + right), b = s * right + t * left;
      const Simd skew = add_mul(t - s, constant, gap);
      const Simd root = sqrt(add_mul(skew * skew, s * 4.0, t));
      const Simd next =
          select(a <= zero, a - root, b + b) / select(a <= zero, constant + constant, a + root);
      const Simd is_in_bracket = mask_and(low <= next, next <= high),
                 error_scale = 1.0 + sums.right - sums.left;
      is_active = mask_and(is_active, error_scale * (2 * Limits<double>::epsilon()) < abs(f));
      const Simd step = select(mask_and(is_in_bracket, mask_and(left < next, next < right)), next,
                               (low + high) * 0.5);
      // Convergence is quadratic, so a step below `step_tolerance` is accepted without evaluating f
      // again.
      const Simd step_tolerance =
          abs(x) * select(is_in_bracket, 0x1p-29, 2 * Limits<double>::epsilon());
      const Simd is_moving = step_tolerance < abs(step - x);
      x = select(is_active, step, x);
      is_active = mask_and(is_active, is_moving);
      if (!any(is_active)) break;
      if (iteration > 2000) throw ConvergenceError();
      sums = evaluate(origin, x);
    }
    origin.store(&origins_[first]);
    x.store(&offsets_[first]);
  }

  double get_singular_value(Index j) const { return sqrt(origins_[j] * origins_[j] + offsets_[j]); }

  // Replaces one register of z, from index `first`, using Loewner's formula z_i^2 = prod_j
  // (x_j - d_i^2) / (d_j^2 - d_i^2), where the denominator for j = i is 1. Numerators and
  // denominators are paired so that no factor exceeds 1.
  void recompute_z(Index first) const {
    const Simd pole = Simd::load(&d[first]), index = Simd::iota() + double(first);
    Simd product = compute_pole_distance(pole, origins_[size - 1], offsets_[size - 1]);
    for (Index j = 0; j + 1 < size; ++j) {
      const Simd other = select(Simd(double(j)) < index, d[j], d[j + 1]);
      product = product * (compute_pole_distance(pole, origins_[j], offsets_[j]) /
                           compute_pole_distance(pole, other, 0.0));
    }
    const Simd old_z = Simd::load(&z[first]);
    (sqrt(abs(product)) * multiply_signs(old_z, 1.0)).store(&z[first]);
  }

  // Computes the unnormalised singular vectors of the roots from `first` on, one per lane. Entry i
  // is written to v[slots[i]] and u[slots[i]]. Returns the squared norms of v and u.
  std::pair<Simd, Simd> compute_vectors(Index first, const Index* slots, Simd* v, Simd* u) const {
    const Simd origin = Simd::load(&origins_[first]), offset = Simd::load(&offsets_[first]);
    Simd v_squared_norm(0.0), u_squared_norm(1.0);
    for (Index i = 0; i < size; ++i) {
      const Simd entry = Simd(z[i]) / compute_pole_distance(d[i], origin, offset),
                 scaled = entry * d[i];
      v[slots[i]] = entry;
      u[slots[i]] = scaled;
      v_squared_norm = add_mul(v_squared_norm, entry, entry);
      u_squared_norm = add_mul(u_squared_norm, scaled, scaled);
    }
    u[slots[0]] = -1.0;
    return {v_squared_norm, u_squared_norm};
  }

 private:
  // The sums of the secular function's terms for the poles left and right of x, and their
  // derivatives.
  struct Sums {
    Simd left{0.0}, right{0.0}, left_slope{0.0}, right_slope{0.0};
    Simd value() const { return 1.0 + left + right; }
  };

  // Returns pole^2 - (origin^2 + offset).
  QSVD_INLINE static Simd compute_pole_distance(Simd pole, Simd origin, Simd offset) {
    return add_mul(-offset, pole - origin, pole + origin);
  }

  QSVD_INLINE Sums evaluate(Simd origin, Simd offset) const {
    Sums sums;
    for (Index i = 0; i < size; ++i) {
      const Simd reciprocal = Simd(1.0) / compute_pole_distance(d[i], origin, offset);
      const Simd term = reciprocal * (z[i] * z[i]);
      const Simd negative = min(term, 0.0), positive = term - negative;
      sums.left = sums.left + negative;
      sums.right = sums.right + positive;
      sums.left_slope = add_mul(sums.left_slope, negative, reciprocal);
      sums.right_slope = add_mul(sums.right_slope, positive, reciprocal);
    }
    return sums;
  }

  Buffer<double> origins_, offsets_;
  double last_gap_ = 0;
};

}  // namespace qsvd
