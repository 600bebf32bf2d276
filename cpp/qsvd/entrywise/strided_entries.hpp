// The entries of a strided array as one flat sequence. With axis sizes n0, n1, ..., fastest axis
// first, entry i0 + n0 (i1 + n1 (...)) is at offset i0 stride0 + i1 stride1 + ... A broadcast axis
// has stride zero.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "qsvd/runtime/index.hpp"

namespace qsvd {

inline constexpr int max_axes = 64;  // NumPy's limit on the number of dimensions.

// An entry has `component_count` reals: 4 or 1. Strides are in reals.
template <class Real, Index component_count = 4>
class StridedEntries {
 public:
  void initialize(Real* data, Index component_stride) {
    data_ = data;
    component_stride_ = component_stride;
    has_contiguous_components_ = component_count == 1 || component_stride == 1;
    axes_[0] = {1, component_count};
    rank_ = 1;
  }

  // Appends a slower axis, or merges the new axis into the last axis if the two are contiguous.
  void add_axis(Index size, Index stride) {
    if (size == 1) return;
    Axis& last = axes_[rank_ - 1];
    if (last.size == 1)
      last = {size, stride};
    else if (stride == last.size * last.stride)
      last.size *= size;
    else
      axes_[rank_++] = {size, stride};
  }

  Index stride() const { return axes_[0].stride; }

  // Returns the address of entry `first` if the next `count` entries have contiguous components and
  // a constant stride, and otherwise null.
  Real* get_direct_address(Index first, Index count) const {
    if (!has_contiguous_components_) return nullptr;
    if (rank_ == 1) return data_ + first * stride();
    MultiIndex indices;
    const Index offset = compute_offset(first, indices);
    return indices[0] + count <= axes_[0].size ? data_ + offset : nullptr;
  }

  // Writes the addresses of `count` entries from `first`, and repeats the last to fill `addresses`.
  void get_addresses(Index first, Index count, auto& addresses) const {
    auto next = addresses.begin();
    for_each_row(first, count, [&](Real* row, Index length) {
      for (Index i = 0; i < length; ++i) *next++ = row + i * stride();
    });
    std::fill(next, addresses.end(), next[-1]);
  }

  void gather(Index first, Index count, Real* packed) const {
    transfer<true>(first, count, packed);
  }
  void scatter(Index first, Index count, Real* packed) const {
    transfer<false>(first, count, packed);
  }

  // Calls body(address, length) for each range of the entries along the fastest axis.
  template <class Body>
  void for_each_row(Index first, Index count, const Body& body) const {
    const auto [size, stride] = axes_[0];
    MultiIndex indices;
    Index row = compute_offset(first, indices);
    row -= indices[0] * stride;
    for (Index begin = indices[0]; count > 0; begin = 0) {
      const Index length = std::min(count, size - begin);
      body(data_ + row + begin * stride, length);
      count -= length;
      for (int axis = 1; axis < rank_; ++axis) {
        row += axes_[axis].stride;
        if (++indices[axis] < axes_[axis].size) break;
        row -= axes_[axis].size * axes_[axis].stride;
        indices[axis] = 0;
      }
    }
  }

 private:
  struct Axis {
    Index size, stride;
  };
  using MultiIndex = std::array<Index, max_axes>;

  Index compute_offset(Index entry, MultiIndex& indices) const {
    Index offset = 0;
    int axis = 0;
    do {
      indices[axis] = entry % axes_[axis].size;
      entry /= axes_[axis].size;
      offset += indices[axis] * axes_[axis].stride;
    } while (++axis < rank_);
    return offset;
  }

  // Copies `count` reals from `in_array` to `packed` if `is_gather`, and otherwise in the other
  // direction.
  template <bool is_gather, Index count>
  static void copy_reals(Real* in_array, Real* packed) {
    std::memcpy(is_gather ? packed : in_array, is_gather ? in_array : packed, count * sizeof(Real));
  }

  template <bool is_gather>
  void transfer(Index first, Index count, Real* packed) const {
    const Index stride = axes_[0].stride, component_stride = component_stride_;
    const auto copy_rows = [&](auto copy_row) {
      for_each_row(first, count, [&](Real* row, Index length) {
        copy_row(row, packed, length);
        packed += component_count * length;
      });
    };
    if (has_contiguous_components_) {
      copy_rows([=](Real* row, Real* out, Index length) {
        for (Index i = 0; i < length; ++i)
          copy_reals<is_gather, component_count>(row + i * stride, out + i * component_count);
      });
    } else {
      copy_rows([=](Real* row, Real* out, Index length) {
        for (Index i = 0; i < length; ++i) {
          for (Index component = 0; component < component_count; ++component) {
            copy_reals<is_gather, 1>(row + i * stride + component * component_stride,
                                     out + i * component_count + component);
          }
        }
      });
    }
  }

  Real* data_;
  Index component_stride_;
  bool has_contiguous_components_;
  int rank_;
  std::array<Axis, max_axes> axes_;
};

}  // namespace qsvd
