// The eigenvalues and eigenvectors of a real tridiagonal T by implicitly shifted QR sweeps.
//
// T has diagonal d and off-diagonal e. A sweep is one QR step on T - shift I. The first rotation is
// computed from (d_0 - shift, e_0), and the others chase the resulting bulge down the band. With
// Wilkinson's shift, the last e converges to zero, which deflates one eigenvalue.
//
// Each SIMD lane has its own shift and its own unreduced block, as in bidiagonal/implicit_qr.hpp.
#pragma once

#include "qsvd/bidiagonal/real_vectors.hpp"
#include "qsvd/core/errors.hpp"

namespace qsvd {
namespace tridiagonal_qr_detail {

// One QR sweep over rows `start` to `last`. `start` differs between lanes, and is at least `first`.
template <class Scalar>
void run_sweep(Scalar* d, Scalar* e, Index first, Scalar start, Index last, Scalar shift,
               RealMatrix<Scalar>& vectors) {
  Scalar f = e[first - 1], g(0), diagonal = d[first], off_diagonal = e[first];
  for (Index i = first; i < last; ++i) {
    const Scalar row = RealOf<Scalar>(i);
    const auto is_block_start = equal(row, start);
    if (any(is_block_start)) {
      f = select(is_block_start, diagonal - shift, f);
      g = select(is_block_start, off_diagonal, g);
    }
    const auto [cosine, sine, length] = make_rotation(f, g, start <= row);
    e[i - 1] = select(is_block_start, Scalar(0), length);
    const Scalar t = add_mul(cosine * (off_diagonal + off_diagonal), sine, d[i + 1] - diagonal);
    d[i] = add_mul(diagonal, sine, t);
    diagonal = sub_mul(d[i + 1], sine, t);
    f = add_mul(-off_diagonal, cosine, t);
    g = sine * e[i + 1];
    off_diagonal = cosine * e[i + 1];
    vectors.rotate(i, cosine, sine);
  }
  e[last - 1] = f;
  d[last] = diagonal;
}

}  // namespace tridiagonal_qr_detail

// On entry, the diagonal `d` and the off-diagonal `e` are zero or come from a matrix whose largest
// entry is near 1. e[k] is entry (k, k + 1), and e[-1] and e[size - 1] must be zero. On exit, `d`
// holds the unsorted eigenvalues, and `vectors` the eigenvectors.
template <class Scalar>
void run_tridiagonal_qr(Scalar* d, Scalar* e, Index size, RealMatrix<Scalar>& vectors,
                        ExecutionContext context) {
  Scalar max_value(0);
  for (Index k = 0; k < size; ++k) max_value = max(max_value, max(abs(d[k]), abs(e[k])));
  const Scalar tolerance = max_value * Limits<Scalar>::epsilon();

  for (Index last = size - 1, sweep_count = 0; last > 0;) {
    // Searches upward for the first row of each lane's unreduced block.
    Scalar start = RealOf<Scalar>(last);
    Index first = last;
    for (; first > 0; --first) {
      const auto is_block_top = equal(start, Scalar(RealOf<Scalar>(first)));
      const auto is_coupled = mask_and(is_block_top, tolerance < abs(e[first - 1]));
      e[first - 1] =
          select(mask_and(is_block_top, abs(e[first - 1]) <= tolerance), Scalar(0), e[first - 1]);
      if (!any(is_coupled)) break;
      start = select(is_coupled, Scalar(RealOf<Scalar>(first - 1)), start);
    }
    if (first == last) {
      --last;
      sweep_count = 0;
      if (last % 256 == 255) context.poll_cancellation();
    } else {
      if (++sweep_count > 100 + 30 * size) throw ConvergenceError();
      const Scalar shift = compute_nearer_eigenvalue(d[last - 1], e[last - 1], d[last]);
      tridiagonal_qr_detail::run_sweep(d, e, first, start, last, shift, vectors);
    }
  }
}

}  // namespace qsvd
