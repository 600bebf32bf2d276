// A = U S V^H for a tall A (Golub and Kahan; for quaternions, Sangwine and Le Bihan, 2006).
//
// bidiagonalize.hpp computes A = (Q L) B (P R)^H with a real bidiagonal B, whose real SVD is
// X S Y^T. Then U = Q L X and V = P R Y. If A has many more rows than columns, it is first reduced
// to the R of its QR factorisation.
#pragma once

#include "qsvd/bidiagonal/bidiagonalize.hpp"
#include "qsvd/bidiagonal/real_svd.hpp"
#include "qsvd/bidiagonal/two_stage.hpp"
#include "qsvd/qr/tall_skinny.hpp"

namespace qsvd {

// Writes the singular values to `values` in descending order. Passes V to `store_right`, unless
// that callback is empty.
template <class Scalar>
void compute_householder_svd(FactorizationProblem<Scalar>& original, Scalar* values,
                             const SubmatrixTransfer<Scalar>& store_right,
                             ExecutionContext context) {
  const Index n = original.cols;
  const bool with_vectors = static_cast<bool>(store_right);
  const auto solve = [&](FactorizationProblem<Scalar>& problem) {
    if constexpr (is_single_matrix<Scalar>) {
      if (!with_vectors && n > tuning.two_stage_crossover) {
        Bidiagonal<Scalar> b = bidiagonalize_by_band<Scalar>(problem.load_scaled(context), context);
        compute_real_svd(b, false, false, context);
        for (Index k = 0; k < n; ++k) values[k] = problem.undo_scaling(b.diagonal[k]);
        return;
      }
    }
    auto [b, left, right] = bidiagonalize(problem.load_scaled(context), with_vectors, context);
    const RealVectors<Scalar> vectors =
        compute_real_svd(b, problem.left_cols > 0, with_vectors, context);
    for (Index k = 0; k < n; ++k) values[k] = problem.undo_scaling(b.diagonal[k]);
    if constexpr (is_single_matrix<Scalar>) {
      if (with_vectors && n >= tuning.compact_reflectors_min_size)
        right.householder_sequence.compact_vectors();
    }
    if (problem.left_cols > 0)
      left.back_transform(n, vectors.u, problem.left_cols, problem.store_left, context);
    left = {};
    if (with_vectors) right.back_transform(n, vectors.v, n, store_right, context);
  };
  const Index min_row_percent =
      original.left_cols > 0 ? tuning.qr_first_percent_vectors : tuning.qr_first_percent_values;
  solve_with_qr_first<Scalar>(original, min_row_percent, std::cref(solve), context);
}

}  // namespace qsvd
