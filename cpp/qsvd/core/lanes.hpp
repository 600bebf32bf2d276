// One SIMD register of reals, wrapping an Eigen packet. The operations also accept plain reals, so
// an algorithm that uses `select` in place of branches works both on one matrix and on one matrix
// per lane.
//
// Eigen's public arrays have no fused multiply-add, lane masks or bitwise operations on reals, so
// this file, and no other, uses Eigen's internal namespace.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <concepts>
#include <limits>

#include "qsvd/runtime/index.hpp"

#if defined(_MSC_VER)
#define QSVD_INLINE __forceinline
#define QSVD_FLATTEN
#define QSVD_UNROLL
#else
#define QSVD_INLINE inline __attribute__((always_inline))
// Forces inlining of every call in a kernel. Compilers otherwise stop inlining in a large
// translation unit.
#define QSVD_FLATTEN __attribute__((flatten))
#define QSVD_UNROLL _Pragma("GCC unroll 16")
#endif

namespace qsvd {

#if defined(EIGEN_VECTORIZE_AVX512) || EIGEN_ARCH_ARM64
inline constexpr int vector_register_count = 32;
#else
inline constexpr int vector_register_count = 16;
#endif

QSVD_INLINE void prefetch(const char* address) { Eigen::internal::prefetch(address); }

// This declaration is used only in decltype. GCC warns about ignored attributes if a packet type is
// written as a template argument instead of being deduced.
template <int width, class Packet>
Eigen::internal::PacketBlock<Packet, width> deduce_packet_block(Packet);

template <class Real>
struct Lanes {
  using Packet = typename Eigen::internal::packet_traits<Real>::type;
  static constexpr Index width = Eigen::internal::packet_traits<Real>::size;
  Packet value;

  Lanes() = default;
  QSVD_INLINE Lanes(Real real) : value(Eigen::internal::pset1<Packet>(real)) {}
  // Disabled for width 1: without SIMD support, Packet is Real, and this constructor would
  // duplicate the previous one.
  QSVD_INLINE Lanes(Packet lanes)
    requires(width > 1)
      : value(lanes) {}
  QSVD_INLINE static Lanes load(const Real* reals) {
    return Eigen::internal::ploadu<Packet>(reals);
  }
  QSVD_INLINE void store(Real* reals) const { Eigen::internal::pstoreu(reals, value); }
  QSVD_INLINE static Lanes iota() { return Eigen::internal::plset<Packet>(Real(0)); }

  using L = Lanes;
  QSVD_INLINE friend L operator+(L a, L b) { return Eigen::internal::padd(a.value, b.value); }
  QSVD_INLINE friend L operator-(L a, L b) { return Eigen::internal::psub(a.value, b.value); }
  QSVD_INLINE friend L operator*(L a, L b) { return Eigen::internal::pmul(a.value, b.value); }
  QSVD_INLINE friend L operator/(L a, L b) { return Eigen::internal::pdiv(a.value, b.value); }
  QSVD_INLINE friend L operator-(L a) { return Eigen::internal::pnegate(a.value); }
  QSVD_INLINE friend L add_mul(L c, L a, L b) {
    return Eigen::internal::pmadd(a.value, b.value, c.value);
  }
  QSVD_INLINE friend L sub_mul(L c, L a, L b) {
    return Eigen::internal::pnmadd(a.value, b.value, c.value);
  }
  QSVD_INLINE friend L sqrt(L a) { return Eigen::internal::psqrt(a.value); }
  QSVD_INLINE friend L abs(L a) { return Eigen::internal::pabs(a.value); }
  QSVD_INLINE friend L max(L a, L b) { return Eigen::internal::pmax(a.value, b.value); }
  QSVD_INLINE friend L min(L a, L b) { return Eigen::internal::pmin(a.value, b.value); }
  QSVD_INLINE friend Real reduce_sum(L a) { return Eigen::internal::predux(a.value); }
  QSVD_INLINE friend Real reduce_max(L a) { return Eigen::internal::predux_max(a.value); }

  // Returns the sign of a * b, as 1 or -1, computed from the sign bits.
  QSVD_INLINE friend L multiply_signs(L a, L b) {
    return Eigen::internal::por(
        Eigen::internal::pand(Eigen::internal::pxor(a.value, b.value), L(Real(-0.0)).value),
        L(Real(1)).value);
  }
  // Returns the largest power of two not above |a|. The bit pattern of infinity is the exponent
  // mask.
  QSVD_INLINE friend L floor_power_of_two(L a) {
    return Eigen::internal::pand(a.value, L(std::numeric_limits<Real>::infinity()).value);
  }
  // Returns 2 / floor_power_of_two(a), by inverting the exponent bits.
  QSVD_INLINE friend L approximate_reciprocal(L a) {
    return Eigen::internal::pandnot(L(std::numeric_limits<Real>::infinity()).value, a.value);
  }
  // Returns the exponent e in a = m 2^e, with |m| in [1/2, 1).
  QSVD_INLINE friend L get_exponent(L a) {
    Packet exponent;
    Eigen::internal::pfrexp(a.value, exponent);
    return exponent;
  }
  QSVD_INLINE friend L ldexp(L a, L e) { return Eigen::internal::pldexp(a.value, e.value); }

  QSVD_INLINE friend void transpose(L (&tile)[width]) {
    decltype(deduce_packet_block<width>(tile[0].value)) block;
    for (Index row = 0; row < width; ++row) block.packet[row] = tile[row].value;
    Eigen::internal::ptranspose(block);
    for (Index row = 0; row < width; ++row) tile[row].value = block.packet[row];
  }

  // A comparison returns a mask, which is zero in the lanes where the comparison is false.
  QSVD_INLINE friend L operator<(L a, L b) { return Eigen::internal::pcmp_lt(a.value, b.value); }
  QSVD_INLINE friend L operator<=(L a, L b) { return Eigen::internal::pcmp_le(a.value, b.value); }
  QSVD_INLINE friend L equal(L a, L b) { return Eigen::internal::pcmp_eq(a.value, b.value); }
  QSVD_INLINE friend L mask_and(L a, L b) { return Eigen::internal::pand(a.value, b.value); }
  // Bitwise or. Applied to two reals, the result equals zero only in lanes where both are zero.
  QSVD_INLINE friend L mask_or(L a, L b) { return Eigen::internal::por(a.value, b.value); }
  QSVD_INLINE friend L select(L mask, L a, L b) {
    return Eigen::internal::pselect(mask.value, a.value, b.value);
  }
  QSVD_INLINE friend bool any(L mask) { return Eigen::internal::predux_any(mask.value); }
};

using std::abs;
using std::max;
using std::min;
using std::sqrt;

template <std::floating_point Real>
QSVD_INLINE Real add_mul(Real c, Real a, Real b) {
  return c + a * b;
}
template <std::floating_point Real>
QSVD_INLINE Real sub_mul(Real c, Real a, Real b) {
  return c - a * b;
}
template <std::floating_point Real>
QSVD_INLINE bool equal(Real a, Real b) {
  return a == b;
}
template <std::floating_point Real>
QSVD_INLINE Real select(bool mask, Real a, Real b) {
  return mask ? a : b;
}
QSVD_INLINE bool mask_and(bool a, bool b) { return a && b; }
QSVD_INLINE bool any(bool mask) { return mask; }

// Kernels are templates over a Scalar type. If Scalar is float or double, a kernel processes one
// matrix, and the SIMD lanes hold consecutive rows. If Scalar is Lanes, a kernel processes one
// matrix per lane.
template <class Scalar>
struct ScalarTraits {
  using Real = Scalar;
};
template <class Element>
struct ScalarTraits<Lanes<Element>> {
  using Real = Element;
};

template <class Scalar>
using RealOf = typename ScalarTraits<Scalar>::Real;
template <class Scalar>
using LanesOf = Lanes<RealOf<Scalar>>;
template <class Scalar>
using Limits = std::numeric_limits<RealOf<Scalar>>;
template <class Scalar>
inline constexpr bool is_single_matrix = std::floating_point<Scalar>;
template <class Scalar>
inline constexpr Index rows_per_block = is_single_matrix<Scalar> ? LanesOf<Scalar>::width : 1;
template <class Scalar>
inline constexpr Index matrices_per_group = is_single_matrix<Scalar> ? 1 : LanesOf<Scalar>::width;

// Returns the element of `value` that belongs to the matrix in `lane`.
template <class Scalar>
QSVD_INLINE RealOf<Scalar>& get_lane(Scalar& value, Index lane) {
  return reinterpret_cast<RealOf<Scalar>*>(&value)[lane];
}
template <class Scalar>
QSVD_INLINE RealOf<Scalar> get_lane(const Scalar& value, Index lane) {
  return reinterpret_cast<const RealOf<Scalar>*>(&value)[lane];
}

// Returns the sum of all lanes if they hold rows of a single matrix. Returns `lanes` unchanged if
// each lane belongs to a different matrix.
template <class Scalar>
QSVD_INLINE Scalar reduce_sum_rows(LanesOf<Scalar> lanes) {
  if constexpr (is_single_matrix<Scalar>)
    return reduce_sum(lanes);
  else
    return lanes;
}
template <class Scalar>
QSVD_INLINE Scalar reduce_max_rows(LanesOf<Scalar> lanes) {
  if constexpr (is_single_matrix<Scalar>)
    return reduce_max(lanes);
  else
    return lanes;
}

}  // namespace qsvd
