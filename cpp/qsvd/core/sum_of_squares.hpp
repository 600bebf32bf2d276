// Returns the sum of squares of `count` contiguous reals, in float64. Long arrays use pairwise
// summation, which bounds the rounding error.
#pragma once

#include "qsvd/core/lanes.hpp"

namespace qsvd {

template <class Real, class Poll>
double compute_sum_of_squares(const Real* x, Index count, const Poll& poll_cancellation) {
  if (count > 8192) {
    if (count > 1 << 22) poll_cancellation();
    const Index half = count / 128 * 64;
    return compute_sum_of_squares(x, half, poll_cancellation) +
           compute_sum_of_squares(x + half, count - half, poll_cancellation);
  }
  // Independent accumulators, which compilers keep in several SIMD registers.
  constexpr Index accumulator_count = 8 * Lanes<double>::width;
  Eigen::Array<double, accumulator_count, 1> sums =
      Eigen::Array<double, accumulator_count, 1>::Zero();
  Index k = 0;
  for (; k + accumulator_count <= count; k += accumulator_count)
    sums += Eigen::Array<Real, accumulator_count, 1>::Map(x + k).template cast<double>().square();
  return sums.sum() + Eigen::Array<Real, Eigen::Dynamic, 1>::Map(x + k, count - k)
                          .template cast<double>()
                          .square()
                          .sum();
}

}  // namespace qsvd
