// Permutations and swaps that may differ between the matrices in the SIMD lanes.
#pragma once

#include <numeric>

#include "qsvd/core/matrix.hpp"

namespace qsvd {

// permutation[lane][k] is the original index of the element that is now at index k.
template <class Scalar>
class Permutation {
 public:
  explicit Permutation(Index size) : size_(size), indices_(size * matrices_per_group<Scalar>) {
    for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane)
      std::iota((*this)[lane], (*this)[lane] + size, Index{0});
  }

  // The permutation that sorts `keys` in descending order. The sort is stable.
  Permutation(const Scalar* keys, Index size) : Permutation(size) {
    for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane) {
      std::sort((*this)[lane], (*this)[lane] + size, [&](Index i, Index j) {
        const auto a = get_lane(keys[i], lane), b = get_lane(keys[j], lane);
        return a == b ? i < j : a > b;
      });
    }
  }

  Index* operator[](Index lane) const { return &indices_[lane * size_]; }

  void permute_rows(MatrixView<Scalar> a, bool inverse, ExecutionContext context) const {
    const Matrix<Scalar> saved(a.rows, 1);
    for (Index col = 0; col < a.cols; ++col) {
      if (a.rows > 256) context.poll_cancellation();
      copy_matrix<Scalar>(a.column(col), saved);
      for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane) {
        for (Index row = 0; row < a.rows; ++row) {
          const Index other_row = (*this)[lane][row];
          copy_entry(saved, inverse ? row : other_row, a.column(col), inverse ? other_row : row,
                     lane);
        }
      }
    }
  }

  Matrix<Scalar> permute_columns(MatrixView<Scalar> a) const {
    Matrix<Scalar> result(a.rows, a.cols);
    for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane) {
      for (Index col = 0; col < a.cols; ++col) {
        const MatrixView<Scalar> source = a.column((*this)[lane][col]),
                                 destination = result.column(col);
        if constexpr (is_single_matrix<Scalar>) {
          copy_matrix(source, destination);
        } else {
          for (Index row = 0; row < a.rows; ++row) copy_entry(source, row, destination, row, lane);
        }
      }
    }
    return result;
  }

 private:
  QSVD_INLINE static void copy_entry(MatrixView<Scalar> source, Index source_row,
                                     MatrixView<Scalar> destination, Index destination_row,
                                     Index lane) {
    for (Index component = 0; component < 4; ++component) {
      get_lane(destination.get_address(destination_row, 0)[component * destination.block_rows],
               lane) =
          get_lane(source.get_address(source_row, 0)[component * source.block_rows], lane);
    }
  }

  Index size_;
  Buffer<Index> indices_;
};

// Copies `source` to `destination` for the matrices whose lane is set in `mask`.
template <class Scalar, class Mask>
void copy_where(Mask mask, MatrixView<Scalar> source, MatrixView<Scalar> destination) {
  if constexpr (is_single_matrix<Scalar>) {
    if (mask) copy_matrix(source, destination);
  } else {
    for (Index col = 0; col < source.cols; ++col) {
      for (Index row = 0; row < source.rows; ++row)
        destination[col][row] = Block<Scalar>::where(mask, source[col][row], destination[col][row]);
    }
  }
}

// Swaps `count` blocks of `first` and `second`, `step` blocks apart, in the lanes set in `mask`.
template <class Mask, class Component>
QSVD_INLINE void swap_where(Mask mask, Quaternion<Component>* first, Quaternion<Component>* second,
                            Index count, Index step = 1) {
  for (Index offset = 0; offset < count * step; offset += step) {
    Quaternion<Component> saved = first[offset];
    if constexpr (std::is_same_v<Mask, bool>) {
      first[offset] = std::exchange(second[offset], saved);
    } else {
      first[offset] = Quaternion<Component>::where(mask, second[offset], saved);
      second[offset] = Quaternion<Component>::where(mask, saved, second[offset]);
    }
  }
}

}  // namespace qsvd
