// The real singular vectors of a bidiagonal or eigenvectors of a tridiagonal matrix, and the Givens
// rotations that accumulate them.
#pragma once

#include <numeric>

#include "qsvd/core/column_kernels.hpp"
#include "qsvd/core/tuning_parameters.hpp"

namespace qsvd {

// A rotation of (f, g) with cosine * f + sine * g = length, and cosine * g - sine * f = 0.
template <class Scalar>
struct GivensRotation {
  Scalar cosine, sine, length;
};

// Returns the rotation that zeroes g, or the identity in the lanes where `is_enabled` is false.
template <class Scalar, class Mask>
QSVD_INLINE GivensRotation<Scalar> make_rotation(Scalar f, Scalar g, Mask is_enabled) {
  const Scalar min_square = Limits<Scalar>::min(), one(1);
  const Scalar square = add_mul(f * f, g, g);
  const auto is_rotated = mask_and(is_enabled, min_square < square);
  const Scalar length = sqrt(square);
  const Scalar divisor = select(is_rotated, length, one);
  return {select(is_rotated, f, one) / divisor, select(is_rotated, g, Scalar(0)) / divisor,
          select(is_rotated, length, f)};
}

// Wilkinson's shift: the eigenvalue of [[a, b], [b, c]] that is nearer to c.
template <class Scalar>
QSVD_INLINE Scalar compute_nearer_eigenvalue(Scalar a, Scalar b, Scalar c) {
  const Scalar half_gap = (a - c) * Scalar(0.5f);
  const Scalar root = max(sqrt(add_mul(half_gap * half_gap, b, b)), Scalar(Limits<Scalar>::min()));
  return c - b * (b / (half_gap + select(half_gap < Scalar(0), -root, root)));
}

// A square, column-major real matrix, initialised to the identity. Size 0 means that the vectors
// were not requested, and makes rotations no-ops.
template <class Scalar>
class RealMatrix {
 public:
  // Columns are padded, so that a full SIMD register can be loaded starting at any row.
  explicit RealMatrix(Index size)
      : size_(size),
        block_count_(ceil_div(size, rows_per_block<Scalar>)),
        stride_(size > 0 ? (block_count_ + is_single_matrix<Scalar>) | 1 : 0),
        storage_(stride_ * size) {
    std::fill_n(storage_.data(), stride_ * size, Simd(RealOf<Scalar>(0)));
    for (Index k = 0; k < size; ++k) (*this)(k, k) = Scalar(1);
  }

  Index size() const { return size_; }

  Scalar& operator()(Index row, Index col) const {
    return reinterpret_cast<Scalar*>(&storage_[col * stride_])[row];
  }

  // Rotates columns `col` and `col + 1`.
  QSVD_INLINE void rotate(Index col, Scalar cosine, Scalar sine) {
    Simd* const first = &storage_[col * stride_];
    rotate_arrays(first, first + stride_, block_count_, Simd(cosine), Simd(sine));
  }

  // Rotates columns `col` and `other`, which must be zero outside rows [first, end).
  void rotate_rows(Index first, Index end, Index col, Index other, Scalar cosine, Scalar sine) {
    rotate_arrays(&(*this)(first, col), &(*this)(first, other), end - first, cosine, sine);
  }

  void scale_column(Index col, Scalar factor) {
    for (Index block = 0; block < block_count_; ++block)
      storage_[col * stride_ + block] = storage_[col * stride_ + block] * factor;
  }

  void swap_columns(Index col, Index other) {
    Simd* const first = &storage_[col * stride_];
    std::swap_ranges(first, first + block_count_, &storage_[other * stride_]);
  }

  template <class Other>
  void assign(const RealMatrix<Other>& other) {
    for (Index col = 0; col < size_; ++col) {
      std::transform(&other(0, col), &other(size_, col), &(*this)(0, col),
                     [](Other entry) { return Scalar(entry); });
    }
  }

 private:
  using Simd = LanesOf<Scalar>;

  template <class Entry>
  QSVD_INLINE static void rotate_arrays(Entry* first, Entry* second, Index count, Entry cosine,
                                        Entry sine) {
    for (Index k = 0; k < count; ++k) {
      const Entry x = first[k], y = second[k];
      first[k] = add_mul(sine * y, cosine, x);
      second[k] = sub_mul(cosine * y, sine, x);
    }
  }

  Index size_, block_count_, stride_;
  Buffer<Simd> storage_;
};

// The singular vectors U and V of a real bidiagonal matrix B = U S V^T.
template <class Scalar>
struct RealVectors {
  RealMatrix<Scalar> u, v;

  RealVectors(Index left_size, Index right_size) : u(left_size), v(right_size) {}
};

// Sorts `values` by `compare`, and permutes the columns of `matrices` to match. The sort is stable.
template <class Scalar, class Compare>
void sort_with_columns(Scalar* values, Index size, Compare compare,
                       std::initializer_list<RealMatrix<Scalar>*> matrices) {
  if constexpr (is_single_matrix<Scalar>) {
    const Buffer<Index> order(size);
    std::iota(&order[0], &order[size], 0);
    std::sort(&order[0], &order[size], [&](Index i, Index j) {
      return values[i] == values[j] ? i < j : compare(values[i], values[j]);
    });
    // Applies each cycle of the permutation as a sequence of swaps.
    for (Index start = 0; start < size; ++start) {
      for (Index k = start, next; (next = std::exchange(order[k], k)) != start && next != k;
           k = next) {
        std::swap(values[k], values[next]);
        for (RealMatrix<Scalar>* matrix : matrices) matrix->swap_columns(k, next);
      }
    }
  } else {
    // Insertion sort, with a separate order in each lane. A rotation by 90 degrees swaps two
    // columns, up to sign.
    const Scalar zero(0), one(1);
    for (Index k = 1; k < size; ++k) {
      for (Index i = k; i > 0 && any(compare(values[i], values[i - 1])); --i) {
        const Scalar swap_mask = compare(values[i], values[i - 1]), saved = values[i];
        values[i] = select(swap_mask, values[i - 1], saved);
        values[i - 1] = select(swap_mask, saved, values[i - 1]);
        for (RealMatrix<Scalar>* matrix : matrices)
          matrix->rotate(i - 1, select(swap_mask, zero, one), select(swap_mask, one, zero));
      }
    }
  }
}

inline constexpr auto ascending = [](auto a, auto b) { return a < b; };
inline constexpr auto descending = [](auto a, auto b) { return b < a; };

}  // namespace qsvd
