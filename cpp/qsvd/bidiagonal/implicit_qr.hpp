// The SVD of a real bidiagonal B by implicitly shifted QR sweeps (Golub and Kahan).
//
// B has diagonal d and superdiagonal e. A sweep is one QR step on B^T B - shift^2 I, without
// forming that matrix. The first column rotation is computed from (d_0^2 - shift^2, d_0 e_0).
// Alternating row and column rotations then chase the resulting bulge down the band. The last e
// converges to zero, which deflates one singular value. The shift alternates between the smaller
// singular value of the trailing 2 x 2 block of B and Wilkinson's shift.
//
// Each SIMD lane has its own shift and its own unreduced block, and gets identity rotations outside
// that block, so the matrices do not affect each other. The absolute error of each value is epsilon
// times the largest value.
#pragma once

#include "qsvd/bidiagonal/bidiagonal.hpp"
#include "qsvd/bidiagonal/real_vectors.hpp"
#include "qsvd/core/errors.hpp"

namespace qsvd {
namespace implicit_qr_detail {

// Returns the smaller singular value of [[a, b], [0, c]].
template <class Scalar>
QSVD_INLINE Scalar compute_smaller_singular_value(Scalar a, Scalar b, Scalar c) {
  const Scalar twice_larger =
      sqrt(add_mul(b * b, a + c, a + c)) + sqrt(add_mul(b * b, a - c, a - c));
  return abs((a + a) * c) / max(twice_larger, Scalar(Limits<Scalar>::min()));
}

// Returns Wilkinson's shift: the square root of the eigenvalue of the trailing 2 x 2 block of B^T B
// that is nearer to the last diagonal entry.
template <class Scalar>
Scalar compute_wilkinson_shift(Scalar previous_upper, Scalar a, Scalar b, Scalar c) {
  return sqrt(abs(compute_nearer_eigenvalue(add_mul(a * a, previous_upper, previous_upper), a * b,
                                            add_mul(c * c, b, b))));
}

// Alternates between two shifts, because each can stagnate. The smaller singular value of the
// trailing 2 x 2 block stagnates when it lies midway between two singular values of B. Wilkinson's
// shift stagnates when a diagonal entry is tiny.
template <class Scalar>
QSVD_INLINE Scalar choose_shift(const Scalar* d, const Scalar* e, Index last, Index sweep_count) {
  if (sweep_count % 6 < 3) return compute_smaller_singular_value(d[last - 1], e[last - 1], d[last]);
  return compute_wilkinson_shift(last > 1 ? e[last - 2] : Scalar(0), d[last - 1], e[last - 1],
                                 d[last]);
}

// One QR sweep over rows `start` to `last`. `start` differs between lanes, and is at least `first`.
template <class Scalar>
void run_sweep(Scalar* d, Scalar* e, Index first, Scalar start, Index last, Scalar shift,
               RealVectors<Scalar>& vectors) {
  Scalar f = first > 0 ? e[first - 1] : Scalar(0), g(0);
  Scalar diagonal = d[first], upper = e[first];
  for (Index i = first; i < last; ++i) {
    const Scalar row = RealOf<Scalar>(i);
    const auto is_block_start = equal(row, start), is_in_block = start <= row;
    if (any(is_block_start)) {
      f = select(
          is_block_start,
          (diagonal - shift) * (Scalar(1) + shift / select(is_block_start, diagonal, Scalar(1))),
          f);
      g = select(is_block_start, upper, g);
    }
    const GivensRotation<Scalar> right = make_rotation(f, g, is_in_block);
    if (i > 0) e[i - 1] = select(is_block_start, Scalar(0), right.length);
    const Scalar above = sub_mul(right.cosine * upper, right.sine, diagonal);
    const Scalar below = right.cosine * d[i + 1];
    const GivensRotation<Scalar> left = make_rotation(
        add_mul(right.cosine * diagonal, right.sine, upper), right.sine * d[i + 1], is_in_block);
    d[i] = left.length;
    f = add_mul(left.cosine * above, left.sine, below);
    g = left.sine * e[i + 1];
    diagonal = sub_mul(left.cosine * below, left.sine, above);
    upper = left.cosine * e[i + 1];
    vectors.v.rotate(i, right.cosine, right.sine);
    vectors.u.rotate(i, left.cosine, left.sine);
  }
  e[last - 1] = f;
  d[last] = diagonal;
}

}  // namespace implicit_qr_detail

// On entry, `b` is zero or comes from a matrix whose largest entry is near 1. On exit, the diagonal
// of `b` holds the singular values in descending order, and `vectors` the requested singular
// vectors.
template <class Scalar>
void run_implicit_qr(Bidiagonal<Scalar>& b, RealVectors<Scalar>& vectors,
                     ExecutionContext context) {
  using namespace implicit_qr_detail;
  Scalar* const d = b.diagonal.data();
  Scalar* const e = b.upper.data();
  Scalar max_value(0);
  for (Index k = 0; k < b.size; ++k) max_value = max(max_value, max(abs(d[k]), abs(e[k])));
  const Scalar rounding_error = max_value * Limits<Scalar>::epsilon(),
               min_diagonal = rounding_error * Scalar(0.125f);

  for (Index last = b.size - 1, sweep_count = 0; last > 0;) {
    // A rounded shift cannot separate singular values that differ by a few rounding errors. So the
    // deflation tolerance grows with the sweep count, up to 16 rounding errors.
    const Scalar tolerance =
        rounding_error * RealOf<Scalar>(std::clamp<Index>(sweep_count - 2, 1, 16));
    // Searches upward for the first row of each lane's unreduced block. A zero diagonal entry would
    // stop the sweep, so it is raised to `min_diagonal`, and a zero-shift sweep moves it to the
    // last row.
    Scalar start = RealOf<Scalar>(last), shift = choose_shift(d, e, last, sweep_count);
    Index first = last;
    for (; first > 0; --first) {
      const auto is_block_top = equal(start, Scalar(RealOf<Scalar>(first)));
      const Scalar off_diagonal = abs(e[first - 1]);
      e[first - 1] =
          select(mask_and(is_block_top, off_diagonal <= tolerance), Scalar(0), e[first - 1]);
      const auto is_coupled = mask_and(is_block_top, tolerance < off_diagonal);
      if (!any(is_coupled)) break;
      start = select(is_coupled, Scalar(RealOf<Scalar>(first - 1)), start);
      const auto is_singular = mask_and(is_coupled, abs(d[first - 1]) <= min_diagonal);
      d[first - 1] = select(is_singular, min_diagonal, d[first - 1]);
      shift = select(is_singular, Scalar(0), shift);
    }
    if (first == last) {
      --last;
      sweep_count = 0;
      if (last % 256 == 255) context.poll_cancellation();
    } else {
      if (++sweep_count > 100 + 30 * b.size) throw ConvergenceError();
      run_sweep(d, e, first, start, last, shift, vectors);
    }
  }
  for (Index k = 0; k < b.size; ++k) {
    vectors.v.scale_column(k, select(d[k] < Scalar(0), Scalar(-1), Scalar(1)));
    d[k] = abs(d[k]);
  }
  sort_with_columns(d, b.size, descending, {&vectors.u, &vectors.v});
}

}  // namespace qsvd
