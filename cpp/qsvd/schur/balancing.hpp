// B = D^-1 P^T A P D, with a permutation P and a diagonal D of powers of two (Parlett and Reinsch,
// 1969).
//
// P moves the eigenvalues that need no iteration to the ends of the diagonal, which leaves the
// active block between them. D equalises the norm of each row and column of that block. The norms
// include the diagonal, so that D stays moderate (James, Langou and Lowery, 2014).
#pragma once

#include <vector>

#include "qsvd/core/permutation.hpp"
#include "qsvd/schur/dense.hpp"

namespace qsvd {

template <class Real>
class Balancing {
 public:
  Permutation<Real> order;
  Index first = 0, end;        // The rows and columns of the active block.
  std::vector<int> exponents;  // The base-2 logarithms of the diagonal of D. Empty if D = I.
  double norm_reduction = 1;   // The ratio of the active block's norms before and after scaling.

  // Overwrites `a` with B. `a` must have passed scale_for_headroom.
  Balancing(Matrix<Real>& a, bool allow_scaling, ExecutionContext context)
      : order(a.cols), end(a.cols) {
    isolate_eigenvalues(a, context);
    if (first > 0 || end < a.cols) {
      a = order.permute_columns(a);
      order.permute_rows(a, false, context);
    }
    if (allow_scaling && end - first > 1) choose_exponents(a, context);
    scale_entries(a, 1);
  }

  // a = D^-1 a D if `direction` is 1, and a = D a D^-1 if it is -1.
  void scale_entries(MatrixView<Real> a, int direction) const {
    for (Index col = 0; col < std::ssize(exponents); ++col) {
      for (Index row = 0; row < a.rows; ++row) {
        const int exponent = direction * (exponents[col] - exponents[row]);
        a.set(row, col, multiply_by_power_of_two(a.get(row, col), exponent));
      }
    }
  }

  // a = P a.
  void restore_row_order(MatrixView<Real> a, ExecutionContext context) const {
    if (first > 0 || end < a.rows) order.permute_rows(a, true, context);
  }

  // a = P a P^T.
  void restore_order(Matrix<Real>& a, ExecutionContext context) const {
    for (int side = 0; side < 2 && (first > 0 || end < a.rows); ++side) {
      restore_row_order(a, context);
      a = compute_adjoint<Real>(a);
    }
  }

 private:
  // Scaling can enlarge the errors of the vectors, so it must reduce the norm by this factor.
  static constexpr double min_norm_reduction = 4;

  void isolate_eigenvalues(MatrixView<Real> a, ExecutionContext context) {
    const Index n = a.cols;
    const auto is_coupled = [&](Index row, Index col) {
      return row != col && max_abs_component(a.get(row, col)) != 0;
    };
    // The numbers of nonzero off-diagonal entries within the active block, by original index.
    std::vector<Index> counts(2 * n);
    Index *const row_counts = counts.data(), *const col_counts = row_counts + n;
    for (Index col = 0; col < n; ++col) {
      if (n > 1024) context.poll_cancellation();
      for (Index row = 0; row < n; ++row) {
        const bool is_nonzero = is_coupled(row, col);
        row_counts[row] += is_nonzero;
        col_counts[col] += is_nonzero;
      }
    }
    Index* const indices = order[0];
    for (Index k = end - 1; k >= first; --k) {
      const Index index = indices[k];
      if (row_counts[index] > 0 && col_counts[index] > 0) continue;
      // Searching from the end keeps an upper triangular matrix in its order.
      std::swap(indices[k], indices[row_counts[index] == 0 ? --end : first++]);
      for (Index other = 0; other < n; ++other) {
        row_counts[other] -= is_coupled(other, index);
        col_counts[other] -= is_coupled(index, other);
      }
      k = end;
    }
  }

  void choose_exponents(MatrixView<Real> a, ExecutionContext context) {
    const Index size = end - first;
    Eigen::ArrayXXd sizes(size, size);
    for (Index col = 0; col < size; ++col) {
      for (Index row = 0; row < size; ++row)
        sizes(row, col) = max_abs_component(a.get(first + row, first + col));
    }
    const double initial_norm = sizes.colwise().sum().maxCoeff();
    exponents.assign(a.cols, 0);
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      if (size > 64) context.poll_cancellation();
      for (Index k = 0; k < size; ++k) {
        const double col_norm = sizes.col(k).sum(), row_norm = sizes.row(k).sum();
        if (col_norm == 0 || row_norm == 0) continue;
        const int exponent = std::clamp((std::ilogb(row_norm) - std::ilogb(col_norm)) / 2, -64, 64);
        if (exponent == 0) continue;
        const double factor = std::ldexp(1.0, exponent);
        if (col_norm * factor + row_norm / factor >= 0.95 * (col_norm + row_norm)) continue;
        const double diagonal = sizes(k, k);
        sizes.col(k) *= factor;
        sizes.row(k) /= factor;
        sizes(k, k) = diagonal;
        exponents[first + k] += exponent;
        has_changed = true;
      }
    }
    norm_reduction = initial_norm / sizes.colwise().sum().maxCoeff();
    if (norm_reduction < min_norm_reduction || would_overflow(a)) exponents.clear();
  }

  // The entries beside the active block are scaled too, but do not affect `exponents`.
  bool would_overflow(MatrixView<Real> a) const {
    for (Index col = 0; col < a.cols; ++col) {
      for (Index row = 0; row < col; ++row) {
        if (std::ldexp(max_abs_component(a.get(row, col)), exponents[col] - exponents[row]) >
            Limits<Real>::max() * Real(0x1p-18))
          return true;
      }
    }
    return false;
  }
};

}  // namespace qsvd
