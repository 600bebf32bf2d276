// Conversion between quaternions stored in memory as w, x, y, z, and one SIMD register per
// component.
//
// Four quaternions form a 4 x 4 real matrix, whose transpose has one component per row. A register
// of more than four lanes holds one row of each of several such matrices: register r loads
// quaternions r, r + 4, r + 8, ..., so that after the transpose quaternion l is in lane l. The
// compiler selects the instructions for each shuffle. Without __builtin_shufflevector, the values
// are moved one by one.
#pragma once

#include <cstring>
#include <utility>

#include "qsvd/core/quaternion.hpp"

#if defined(__has_builtin)
#if __has_builtin(__builtin_shufflevector)
#define QSVD_SHUFFLES
#endif
#endif

namespace qsvd {
namespace interleave_detail {

// Lane i of the result is lane source(i) of the concatenation of `a` and `b`.
template <auto source, class Real>
QSVD_INLINE Lanes<Real> shuffle(Lanes<Real> a, Lanes<Real> b) {
  return [&]<int... lane>(std::integer_sequence<int, lane...>) -> Lanes<Real> {
#if defined(QSVD_SHUFFLES)
    return __builtin_shufflevector(a.value, b.value, source(lane, sizeof...(lane))...);
#else
    const Lanes<Real> inputs[]{a, b};
    const Real selected[]{reinterpret_cast<const Real*>(inputs)[source(lane, sizeof...(lane))]...};
    return Lanes<Real>::load(selected);
#endif
  }(std::make_integer_sequence<int, Lanes<Real>::width>());
}

// The shuffle pattern that transposes 2 x 2 matrices whose rows are in two registers, and whose
// entries are segments of `segment_length` lanes.
template <int segment_length, int row>
constexpr int get_transpose_source_lane(int lane, int width) {
  return lane / segment_length % 2 * (width - segment_length) + lane + row * segment_length;
}
template <int segment_length, class Real>
QSVD_INLINE void transpose_2x2(Lanes<Real>& a, Lanes<Real>& b) {
  const Lanes<Real> first = shuffle<get_transpose_source_lane<segment_length, 0>>(a, b);
  b = shuffle<get_transpose_source_lane<segment_length, 1>>(a, b);
  a = first;
}

template <class Real>
QSVD_INLINE void transpose_4x4(Lanes<Real> (&p)[4]) {
  transpose_2x2<1>(p[0], p[1]);
  transpose_2x2<1>(p[2], p[3]);
  transpose_2x2<2>(p[0], p[2]);
  transpose_2x2<2>(p[1], p[3]);
}

// Loads the quaternions at indices first, first + 4, ... into one vector of `count` reals.
template <int count, class Real, class Address>
QSVD_INLINE auto load_concatenated(const Address& address, Index first) {
#if defined(QSVD_SHUFFLES)
  if constexpr (count == 4) {
    typedef Real Vector4 __attribute__((vector_size(4 * sizeof(Real))));
    Vector4 components;
    std::memcpy(&components, address(first), sizeof components);
    return components;
  } else {
    const auto low = load_concatenated<count / 2, Real>(address, first),
               high = load_concatenated<count / 2, Real>(address, first + count / 2);
    return [&]<int... lane>(std::integer_sequence<int, lane...>) {
      return __builtin_shufflevector(low, high, lane...);
    }(std::make_integer_sequence<int, count>());
  }
#else
  Real components[count];
  for (int k = 0; k < count; k += 4)
    std::memcpy(components + k, address(first + k), 4 * sizeof(Real));
  return Lanes<Real>::load(components).value;
#endif
}

template <int half>
constexpr int get_zip_source_lane(int lane, int width) {
  return lane % 2 * width + half * width / 2 + lane / 2;
}

template <int mask>
constexpr int get_swap_source_lane(int lane, int) {
  return lane ^ mask;
}

template <int component>
constexpr int get_component_source_lane(int lane, int) {
  return lane / 4 * 4 + component;
}

}  // namespace interleave_detail

// Loads consecutive quaternions, as many as fill a register but at least one, and repeats one
// component of each in all of its lanes.
template <int component, class Real>
QSVD_INLINE Lanes<Real> load_repeated_component(const Real* entries) {
  if constexpr (Lanes<Real>::width <= 4) {
    return entries[component];
  } else {
    const Lanes<Real> a = Lanes<Real>::load(entries);
    return interleave_detail::shuffle<interleave_detail::get_component_source_lane<component>>(a,
                                                                                               a);
  }
}

// Exchanges each lane l with lane l ^ mask.
template <int mask, class Real>
QSVD_INLINE Lanes<Real> swap_lanes(Lanes<Real> a) {
  if constexpr (mask == 0)
    return a;
  else
    return interleave_detail::shuffle<interleave_detail::get_swap_source_lane<mask>>(a, a);
}

// Loads the quaternion at address(l) into lane l, for every lane.
template <class Real, class Address>
QSVD_INLINE Block<Real> load_quaternions(const Address& address) {
  constexpr Index width = Lanes<Real>::width;
  Lanes<Real> p[4];
  if constexpr (width > 4) {
    QSVD_UNROLL
    for (Index row = 0; row < 4; ++row)
      p[row] = interleave_detail::load_concatenated<width, Real>(address, row);
    interleave_detail::transpose_4x4(p);
  } else {
    QSVD_UNROLL
    for (Index component = 0; component < 4; component += width) {
      Lanes<Real> tile[width];
      for (Index row = 0; row < width; ++row)
        tile[row] = Lanes<Real>::load(address(row) + component);
      transpose(tile);
      for (Index row = 0; row < width; ++row) p[component + row] = tile[row];
    }
  }
  return {p[0], p[1], p[2], p[3]};
}

// Stores lane l at address(l). If several lanes have the same address, the lowest lane is written
// last.
template <class Real, class Address>
QSVD_INLINE void store_quaternions(const Quaternion<Lanes<Real>>& q, const Address& address) {
  constexpr Index width = Lanes<Real>::width;
  Lanes<Real> p[4] = {q.w, q.x, q.y, q.z};
  if constexpr (width > 4) {
    interleave_detail::transpose_4x4(p);
    QSVD_UNROLL
    for (Index lane = width - 1; lane >= 0; --lane) {
      const Real* const components = reinterpret_cast<const Real*>(&p[lane % 4]) + lane / 4 * 4;
      std::memcpy(address(lane), components, 4 * sizeof(Real));
    }
  } else {
    QSVD_UNROLL
    for (Index component = 0; component < 4; component += width) {
      Lanes<Real> tile[width];
      for (Index row = 0; row < width; ++row) tile[row] = p[component + row];
      transpose(tile);
      for (Index row = width - 1; row >= 0; --row) tile[row].store(address(row) + component);
    }
  }
}

// Loads one quaternion per lane. Consecutive quaternions start `step` reals apart.
template <class Real>
QSVD_INLINE Block<Real> load_interleaved(const Real* first, Index step) {
  return load_quaternions<Real>([=](Index lane) { return first + lane * step; });
}

// Stores the lanes of `q` as contiguous quaternions, using full-register stores.
template <class Real>
QSVD_INLINE void store_interleaved(const Quaternion<Lanes<Real>>& q, Real* first) {
  using namespace interleave_detail;
  constexpr Index width = Lanes<Real>::width;
  if constexpr (width > 4) {
    const Lanes<Real> even[]{shuffle<get_zip_source_lane<0>>(q.w, q.y),
                             shuffle<get_zip_source_lane<1>>(q.w, q.y)},
        odd[]{shuffle<get_zip_source_lane<0>>(q.x, q.z), shuffle<get_zip_source_lane<1>>(q.x, q.z)};
    QSVD_UNROLL
    for (Index half = 0; half < 2; ++half) {
      shuffle<get_zip_source_lane<0>>(even[half], odd[half]).store(first + 2 * half * width);
      shuffle<get_zip_source_lane<1>>(even[half], odd[half]).store(first + (2 * half + 1) * width);
    }
  } else {
    store_quaternions(q, [=](Index lane) { return first + 4 * lane; });
  }
}

}  // namespace qsvd
