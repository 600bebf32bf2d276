// The inverse hyperbolic sine, which compresses the outliers of standardised features.
#pragma once

#include <algorithm>
#include <span>

#include "qsvd/entrywise/elementary.hpp"

namespace qsvd::features {

// Returns asinh x = sign(x) ln(|x| + sqrt(1 + x^2)), with |x| limited to 1e300.
QSVD_INLINE Lanes<double> compute_asinh(Lanes<double> x) {
  using L = Lanes<double>;
  // Beyond 1e100 the root rounds to |x|, and the square could overflow.
  const L magnitude = min(abs(x), L(1e300)), limited = min(magnitude, L(1e100));
  const L square = limited * limited, root = sqrt(square + 1.0);
  const L excess = magnitude + max(square / (root + 1.0), magnitude - 1.0);
  return 2.0 * multiply_signs(x, L(1.0)) * compute_half_log(excess + 1.0, excess);
}

// Replaces each of the finite `values` by its asinh. A result does not depend on the value's index.
inline void apply_asinh(std::span<double> values) {
  using L = Lanes<double>;
  const Index tail_size = std::ssize(values) % L::width;
  double* const tail = values.data() + values.size() - tail_size;
  for (double* first = values.data(); first < tail; first += L::width)
    compute_asinh(L::load(first)).store(first);
  double padded[L::width]{};
  std::copy_n(tail, tail_size, padded);
  if (tail_size > 0) {
    apply_asinh(padded);
    std::copy_n(padded, tail_size, tail);
  }
}

}  // namespace qsvd::features
