// Quaternion arithmetic on SIMD registers that hold entries as w, x, y, z.
//
// With s = w + x i + y j + z k, a sum of products s q equals W + i X + j Y + k Z, where W is the
// sum of w q, and so on. An inner loop therefore multiplies whole entries q by real components of
// s, and neither operand needs a change of layout. The error of each component is a few epsilon
// times the magnitude of the products summed in that component.
#pragma once

#include "qsvd/core/interleave.hpp"

namespace qsvd {

// The fewest registers that hold a whole number of consecutive quaternions.
template <class Real>
struct EntryGroup {
  static constexpr Index width = Lanes<Real>::width;
  static constexpr Index vector_count = std::max<Index>(1, 4 / width),
                         entry_count = std::max<Index>(1, width / 4), real_count = 4 * entry_count;
  Lanes<Real> vectors[vector_count];

  // Returns a group whose entries all equal entry * factor.
  QSVD_INLINE static EntryGroup repeat(const Real (&entry)[4], Real factor) {
    Real reals[real_count];
    QSVD_UNROLL for (Index k = 0; k < real_count; ++k) reals[k] = entry[k % 4];
    EntryGroup group;
    QSVD_UNROLL for (Index v = 0; v < vector_count; ++v) group.vectors[v] =
        Lanes<Real>::load(reals + v * width) * factor;
    return group;
  }

  // Copies `count` entries, which must be fewer than `entry_count`.
  QSVD_INLINE static void copy_leading_entries(const Real* source, Index count, Real* destination) {
    QSVD_UNROLL for (Index k = 0; k < entry_count - 1; ++k) {
      if (k < count) std::memcpy(destination + 4 * k, source + 4 * k, 4 * sizeof(Real));
    }
  }

  QSVD_INLINE static EntryGroup load(const Real* reals) {
    EntryGroup group;
    QSVD_UNROLL for (Index v = 0; v < vector_count; ++v) group.vectors[v] =
        Lanes<Real>::load(reals + v * width);
    return group;
  }

  // Returns c + q * weights, lane by lane.
  QSVD_INLINE friend EntryGroup add_scaled(EntryGroup c, const EntryGroup& q, Lanes<Real> weights) {
    QSVD_UNROLL for (Index v = 0; v < vector_count; ++v) c.vectors[v] =
        add_mul(c.vectors[v], q.vectors[v], weights);
    return c;
  }
};

// How the entries s, whose components are the real weights, multiply the entries q.
struct WeightOrder {
  bool is_conjugated, is_on_right;
};

// Converts the sums W, X, Y and Z to the sum of quaternion products.
template <class Real>
class SumCombiner {
 public:
  using Group = EntryGroup<Real>;

  QSVD_INLINE explicit SumCombiner(WeightOrder order) {
    const Real sign = order.is_conjugated ? -1 : 1;
    const auto& signs = sign_table[order.is_on_right];
    x_signs_ = Group::repeat(signs[0], sign);
    y_signs_ = Group::repeat(signs[1], sign);
    z_signs_ = Group::repeat(signs[2], 1);
  }

  // Returns (W + i X) + j (Y - i Z), or (W + X i) + (Y + Z i) j for weights on the right.
  QSVD_INLINE Group combine(const Group (&sums)[4]) const {
    return add_unit_product<2>(add_unit_product<1>(sums[0], sums[1], x_signs_),
                               add_unit_product<1>(sums[2], sums[3], z_signs_), y_signs_);
  }

 private:
  static constexpr Real sign_table[2][3][4]{{{-1, 1, -1, 1}, {-1, 1, 1, -1}, {1, -1, 1, -1}},
                                            {{-1, 1, 1, -1}, {-1, -1, 1, 1}, {-1, 1, 1, -1}}};

  // Adds to `c` the product of `q` with unit 1 (i) or 2 (j). Such a product moves component k to
  // index k ^ unit, and multiplies it by the component of `signs` at that index.
  template <int unit>
  QSVD_INLINE static Group add_unit_product(Group c, const Group& q, const Group& signs) {
    QSVD_UNROLL for (Index v = 0; v < Group::vector_count; ++v) {
      const Lanes<Real> source = q.vectors[v ^ unit / Group::width];
      c.vectors[v] =
          add_mul(c.vectors[v], swap_lanes<unit % Group::width>(source), signs.vectors[v]);
    }
    return c;
  }

  Group x_signs_, y_signs_, z_signs_;
};

}  // namespace qsvd
