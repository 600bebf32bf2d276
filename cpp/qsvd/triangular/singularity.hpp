// O(n^2) tests of whether LU or Cholesky factors could be the rounded factors of an exactly
// singular matrix. The results do not depend on the scaling of the rows and columns.
#pragma once

#include <cstdint>
#include <utility>

#include "qsvd/core/column_kernels.hpp"

namespace qsvd {
namespace singularity_detail {

// Returns the rounding error of an n x n factorisation, relative to |L| |U|. The estimate is about
// five times the largest error measured on singular matrices of 3 to 300 rows.
template <class Scalar>
RealOf<Scalar> estimate_rounding(Index n) {
  return 4 * sqrt(sqrt(RealOf<Scalar>(n))) * Limits<Scalar>::epsilon();
}

// A fixed pseudo-random sequence of quaternions whose moduli are within 25% of 1.
template <class Scalar>
class RandomPhases {
 public:
  Quaternion<Scalar> next() {
    state_ = state_ * 6364136223846793005u + 1442695040888963407u;
    const auto component = [&](int shift) {
      const int level = static_cast<std::int8_t>(state_ >> shift);
      return Scalar(RealOf<Scalar>(level + (level < 0 ? -192 : 193)) / 512);
    };
    return {component(32), component(40), component(48), component(56)};
  }

 private:
  std::uint64_t state_ = 1;
};

template <class Scalar, class Mask>
auto invert_mask(Mask mask) {
  return equal(select(mask, Scalar(1), Scalar(0)), Scalar(0));
}

// result = T W x, where T is the upper triangle of `factors` if `upper`, and otherwise the unit
// lower triangle, and W is a diagonal matrix of random phases.
template <class Scalar>
void multiply_triangle(MatrixView<Scalar> factors, bool upper, MatrixView<Scalar> x,
                       RandomPhases<Scalar>& phases, MatrixView<Scalar> scratch,
                       MatrixView<Scalar> result) {
  result.clear();
  for (Index k = 0; k < factors.cols; ++k) {
    const auto select_rows = [&](MatrixView<Scalar> column) {
      return upper ? column.top_rows(k + 1) : column.rows_from_block_of(k);
    };
    const MatrixView<Scalar> column = select_rows(scratch);
    copy_matrix(select_rows(factors.column(k)), column);
    if (upper) {
      column.zero_rows_after(k);
    } else {
      column.zero_rows_before(k % factors.block_rows);
      scratch.set(k, 0, Quaternion<Scalar>::one());
    }
    const Quaternion<Scalar> weight = phases.next() * x.get(k);
    add_columns<1>(column, &weight, select_rows(result));
  }
}

}  // namespace singularity_detail

// The computed L and U are the exact factors of A + E, where |E| is about rounding_error * |L| |U|.
// If A is singular, (L U)^-1 E has an eigenvalue near 1. This function runs the power method with
// random E of that size, and returns the mask of the matrices for which some component of the
// iterate keeps growing. solve(x) must overwrite the column x with (L U)^-1 x.
template <class Scalar, class Solve>
auto is_lu_singular(MatrixView<Scalar> factors, const Solve& solve) {
  using namespace singularity_detail;
  using Real = RealOf<Scalar>;
  const Index n = factors.cols;
  const Scalar zero(0), one(1), rounding_error(estimate_rounding<Scalar>(n));
  const Matrix<Scalar> vectors(n, 3);
  const MatrixView<Scalar> x = vectors.column(0), upper_product = vectors.column(1),
                           scratch = vectors.column(2);
  RandomPhases<Scalar> phases;

  Scalar min_pivot(Limits<Scalar>::max()), max_pivot = zero, norm = zero;
  for (Index k = 0; k < n; ++k) {
    min_pivot = min(min_pivot, max_abs_component(factors.get(k, k)));
    max_pivot = max(max_pivot, max_abs_component(factors.get(k, k)));
    x.set(k, 0, phases.next() * rounding_error);
  }
  solve(x);
  for (Index k = 0; k < n; ++k) norm = norm + max_abs_component(x.get(k));
  // A small normwise condition number rules out singularity. If `norm` overflowed, the matrix is
  // not flagged here, because the caller reports the overflow.
  const auto is_suspect =
      mask_and(one < norm * max_pivot * Scalar(Real(32 * n)), norm < Scalar(Limits<Scalar>::max()));
  if (!any(is_suspect)) return equal(min_pivot, zero);

  // is_candidate[k] is 1 while x[k] may be diverging, and becomes 0 once a power iteration step
  // shrinks x[k] by a factor of 32. NaN from an overflow counts as divergence.
  const Buffer<Scalar> is_candidate(n), initial_sizes(n), sizes(n);
  for (Index k = 0; k < n; ++k) {
    is_candidate[k] = select(is_suspect, one, zero);
    sizes[k] = max_abs_component(x.get(k));
  }
  for (int step = 0; step < 4; ++step) {
    multiply_triangle(factors, true, x, phases, scratch, upper_product);
    multiply_triangle(factors, false, upper_product, phases, scratch, x);
    for (Index k = 0; k < n; ++k) x.set(k, 0, phases.next() * x.get(k) * rounding_error);
    solve(x);
    Scalar candidate_count = zero;
    for (Index k = 0; k < n; ++k) {
      const Scalar previous = std::exchange(sizes[k], max_abs_component(x.get(k)));
      if (step == 0) initial_sizes[k] = sizes[k];
      is_candidate[k] = select(sizes[k] * Scalar(32) <= previous, zero, is_candidate[k]);
      candidate_count = candidate_count + is_candidate[k];
    }
    if (!any(zero < candidate_count)) return equal(min_pivot, zero);
  }
  for (Index k = 0; k < n; ++k) {
    const auto has_grown = invert_mask<Scalar>(sizes[k] <= initial_sizes[k]);
    min_pivot = select(mask_and(zero < is_candidate[k], has_grown), zero, min_pivot);
  }
  return equal(min_pivot, zero);
}

// Scales L L^H to a unit diagonal, and estimates its smallest eigenvalue by one step of inverse
// iteration. Returns the mask of the matrices whose estimate is below the rounding error.
// `diagonal` is the diagonal of L L^H.
template <class Scalar>
auto is_cholesky_singular(MatrixView<Scalar> l, const Scalar* diagonal) {
  using namespace singularity_detail;
  const Index n = l.cols;
  const Scalar zero(0), one(1), rounding_error(estimate_rounding<Scalar>(n) / 2);
  // Returns early if the determinant rules out singularity. After scaling to a unit diagonal, the
  // smallest eigenvalue is at least the determinant divided by Euler's number, which is below 3.
  Scalar determinant = one;
  for (Index k = 0; k < n && any(rounding_error < determinant); ++k)
    determinant = determinant * (l.get(k, k).w * l.get(k, k).w / diagonal[k]);
  if (!any(determinant <= Scalar(3) * rounding_error)) return one < zero;

  const Matrix<Scalar> vectors(n, 2);
  const MatrixView<Scalar> sums = vectors.column(0), z = vectors.column(1), x = sums;
  RandomPhases<Scalar> phases;
  sums.clear();
  for (Index k = 0; k < n; ++k) {
    const Quaternion<Scalar> entry =
        (phases.next() * sqrt(diagonal[k]) - sums.get(k)) * (one / l.get(k, k).w);
    z.set(k, 0, entry);
    add_columns<1>(l.column(k).rows_from_block_of(k), &entry, sums.rows_from_block_of(k));
  }
  const Scalar z_square = compute_squared_norm(z);
  if (!any(invert_mask<Scalar>(z_square * rounding_error * Scalar(1024) < one))) return one < zero;

  Scalar x_square = zero;
  x.clear();
  for (Index k = n; k-- > 0;) {
    Quaternion<Scalar> product;
    compute_inner_products<1>(l.column(k).rows_from_block_of(k), x.rows_from_block_of(k), &product);
    const Quaternion<Scalar> entry = (z.get(k) - product) * (one / l.get(k, k).w);
    x.set(k, 0, entry);
    x_square = x_square + squared_modulus(entry * sqrt(diagonal[k]));
  }
  // NaN from an overflow fails the comparison, so the matrix counts as singular.
  return invert_mask<Scalar>(x_square * rounding_error < z_square);
}

}  // namespace qsvd
