// A real upper bidiagonal matrix.
#pragma once

#include "qsvd/core/matrix.hpp"

namespace qsvd {

template <class Scalar>
struct Bidiagonal {
  Index size;
  Buffer<Scalar> diagonal, upper;

  explicit Bidiagonal(Index count) : size(count), diagonal(count), upper(count) {
    upper[count - 1] = Scalar(0);
  }
};

}  // namespace qsvd
