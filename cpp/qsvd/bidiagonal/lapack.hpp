// The singular values of a real bidiagonal by LAPACK's bdsqr (the dqds algorithm). The bindings
// supply the routine's address.
#pragma once

#include <bit>
#include <cstdint>

#include "qsvd/bidiagonal/bidiagonal.hpp"
#include "qsvd/core/errors.hpp"

namespace qsvd {

// On a little-endian machine, a small 64-bit integer can also be read as a 32-bit integer, so one
// signature works for both the LP64 and the ILP64 builds of LAPACK.
static_assert(std::endian::native == std::endian::little);
using LapackInt = std::int64_t;

template <class Real>
using Bdsqr = void(const char*, LapackInt*, LapackInt*, LapackInt*, LapackInt*, Real*, Real*, Real*,
                   LapackInt*, Real*, LapackInt*, Real*, LapackInt*, Real*, LapackInt*);

// Returns LAPACK's bdsqr. The lookup imports SciPy, which is slow, so it is deferred to first use.
template <class Real>
inline Bdsqr<Real>* (*find_bdsqr)() = nullptr;

// Replaces the diagonal of `b` with the singular values.
template <class Real>
void compute_lapack_values(Bidiagonal<Real>& b) {
  LapackInt n = b.size, zero = 0, one = 1, status = 0;
  const Buffer<Real> work(4 * n);
  Real* const unused = work.data();
  find_bdsqr<Real>()("U", &n, &zero, &zero, &zero, b.diagonal.data(), b.upper.data(), unused, &one,
                     unused, &one, unused, &one, work.data(), &status);
  if (status != 0) throw ConvergenceError();
}

}  // namespace qsvd
