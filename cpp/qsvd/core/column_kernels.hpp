// Matrix-vector kernels. Each kernel processes a few columns at a time, so that a block of the
// vector is loaded once for all of those columns. A vector is a one-column view with the same rows
// as the matrix.
#pragma once

#include <type_traits>

#include "qsvd/core/matrix.hpp"

namespace qsvd {

inline constexpr Index column_group_size = vector_register_count / 8;

// Calls body(first, size) for groups of the columns in [first, end), where `size` is a compile-time
// constant. The remainder after the full groups is split into smaller powers of two.
template <Index size = column_group_size, bool allow_repeats = true, class Body>
QSVD_INLINE void for_each_column_group(Index first, Index end, const Body& body) {
  while (first + size <= end) {
    body(first, std::integral_constant<Index, size>{});
    first += size;
    if constexpr (!allow_repeats) break;
  }
  if constexpr (size > 1) for_each_column_group<size / 2, false>(first, end, body);
}

// Sets products[j] = u^H a_j for the first `size` columns a_j of `a`.
template <Index size, class Scalar>
QSVD_INLINE void compute_inner_products(MatrixView<Scalar> u, MatrixView<Scalar> a,
                                        Quaternion<Scalar>* products) {
  Block<Scalar> sums[size];
  QSVD_UNROLL for (Index col = 0; col < size; ++col) sums[col] = Block<Scalar>::zero();
  for (Index block = 0, block_count = a.block_count(); block < block_count; ++block) {
    const Block<Scalar> left = conj(u.data[block]);
    QSVD_UNROLL for (Index col = 0; col < size; ++col) sums[col] =
        add_mul(sums[col], left, a[col][block]);
  }
  QSVD_UNROLL for (Index col = 0; col < size; ++col) products[col] =
      reduce_sum_rows<Scalar>(sums[col]);
}

// w += sum of a_j weights[j], over the first `size` columns a_j of `a`. Quaternions do not commute:
// the weight multiplies from the right.
template <Index size, class Scalar>
QSVD_INLINE void add_columns(MatrixView<Scalar> a, const Quaternion<Scalar>* weights,
                             MatrixView<Scalar> w) {
  Block<Scalar> factors[size];
  QSVD_UNROLL for (Index col = 0; col < size; ++col) factors[col] = broadcast(weights[col]);
  for (Index block = 0, block_count = a.block_count(); block < block_count; ++block) {
    // Two accumulators halve the dependency chain of multiply-adds.
    Block<Scalar> sum = add_mul(w.data[block], a[0][block], factors[0]);
    if constexpr (size > 1) {
      Block<Scalar> odd_sum = a[1][block] * factors[1];
      QSVD_UNROLL for (Index col = 2; col < size; col += 2) {
        sum = add_mul(sum, a[col][block], factors[col]);
        odd_sum = add_mul(odd_sum, a[col + 1][block], factors[col + 1]);
      }
      sum = sum + odd_sum;
    }
    w.data[block] = sum;
  }
}

// a_j += u weights[j], for the first `size` columns a_j of `a`.
template <Index size, class Scalar>
QSVD_INLINE void add_outer_product(MatrixView<Scalar> u, const Quaternion<Scalar>* weights,
                                   MatrixView<Scalar> a) {
  Block<Scalar> factors[size];
  QSVD_UNROLL for (Index col = 0; col < size; ++col) factors[col] = broadcast(weights[col]);
  for (Index block = 0, block_count = a.block_count(); block < block_count; ++block) {
    // GCC copies a const block through the stack in halves, which stalls store-to-load forwarding.
    Block<Scalar> left = u.data[block];
    QSVD_UNROLL for (Index col = 0; col < size; ++col) a[col][block] =
        add_mul(a[col][block], left, factors[col]);
  }
}

// w += sum of a_j weight(j), over all columns a_j of `a`.
template <class Scalar, class Weight>
QSVD_FLATTEN void add_all_columns(MatrixView<Scalar> a, const Weight& weight,
                                  MatrixView<Scalar> w) {
  for_each_column_group(0, a.cols, [&](Index first, auto size) {
    Quaternion<Scalar> weights[size()];
    for (Index col = 0; col < size; ++col) weights[col] = weight(first + col);
    add_columns<size()>(a.columns_from(first), weights, w);
  });
}

// a_j += u weight(j), for all columns a_j of `a`.
template <class Scalar, class Weight>
QSVD_FLATTEN void add_outer_products(MatrixView<Scalar> u, const Weight& weight,
                                     MatrixView<Scalar> a) {
  for_each_column_group(0, a.cols, [&](Index first, auto size) {
    Quaternion<Scalar> weights[size()];
    for (Index col = 0; col < size; ++col) weights[col] = weight(first + col);
    add_outer_product<size()>(u, weights, a.columns_from(first));
  });
}

template <class Scalar>
QSVD_INLINE Scalar compute_squared_norm(MatrixView<Scalar> u) {
  LanesOf<Scalar> sum(RealOf<Scalar>(0));
  for (Index block = 0, block_count = u.block_count(); block < block_count; ++block)
    sum = sum + squared_modulus(u.data[block]);
  return reduce_sum_rows<Scalar>(sum);
}

}  // namespace qsvd
