// The SVD, bidiagonalisation and QR factorisation for batches in the caller's memory. Every matrix
// dimension must be nonzero.
#pragma once

#include "qsvd/batch/groups.hpp"
#include "qsvd/jacobi/jacobi_svd.hpp"
#include "qsvd/qr/blocked_pivoted_qr.hpp"
#include "qsvd/svd/phase.hpp"

namespace qsvd {

// Views of the SVD's input and outputs in which `a` has at least as many rows as columns. A wide
// matrix is replaced by its conjugate transpose, which swaps the roles of U and V.
struct TallForm {
  StridedBatch a, u, v;

  TallForm(const StridedBatch& matrix, const StridedBatch& left, const StridedBatch& vh)
      : a(matrix), u(left), v(vh) {
    v.conjugate_transpose();
    if (a.rows.size >= a.cols.size) return;
    a.conjugate_transpose();
    std::swap(u, v);
  }
};

// Normalises the phases of the singular vectors at batch indices [first, end). `u` and `vh` must be
// row-major.
template <class Real>
void normalize_batch_phases(const StridedBatch& u, const StridedBatch& vh, Index first, Index end,
                            ExecutionContext context) {
  const Buffer<Quaternion<Real>> phases(vh.rows.size);
  for (Index batch_index = first; batch_index < end; ++batch_index) {
    normalize_svd_phases(reinterpret_cast<Quaternion<Real>*>(u.get_address(batch_index)),
                         u.rows.size, u.cols.size,
                         reinterpret_cast<Quaternion<Real>*>(vh.get_address(batch_index)),
                         vh.rows.size, vh.cols.size, phases.data(), context);
  }
}

// The shapes of `u` and `vh` select which singular vectors are computed: none, thin or full.
template <class Real>
void compute_svd_batch(const StridedBatch& a, bool use_jacobi, const StridedBatch& u,
                       const StridedBatch& s, const StridedBatch& vh, ExecutionContext context) {
  const TallForm tall(a, u, vh);
  const bool with_vectors = u.cols.size > 0;
  const auto make_group_kernel = [&](const auto& method) {
    return [&, method]<class Scalar>(std::type_identity<Scalar>, Index first,
                                     ExecutionContext inner_context) {
      GroupProblem<Scalar> problem(tall.a, tall.u, first, inner_context);
      const MatrixGroup<Scalar> right(tall.v, first, inner_context),
          values_output(s, first, inner_context);
      const Buffer<Scalar> values(problem.cols);
      method(problem, values.data(),
             with_vectors ? make_group_writer(right) : SubmatrixTransfer<Scalar>(), inner_context);
      for (Index k = 0; k < problem.cols; ++k) values_output.store_real(k, 0, values[k]);
      if (with_vectors)
        normalize_batch_phases<Real>(
            u, vh, first, std::min(a.count(), first + matrices_per_group<Scalar>), inner_context);
    };
  };
  const double seconds = estimate_factorization_seconds(a) * (with_vectors ? 2 : 1);
  if constexpr (std::is_same_v<Real, double>) {
    const auto method = []<class Scalar>(FactorizationProblem<Scalar>& problem, auto... arguments) {
      compute_jacobi_svd(problem, arguments...);
    };
    if (use_jacobi)
      return for_each_group<double>(a, 3 * seconds, context, make_group_kernel(method));
  }
  for_each_group<Real>(
      a, seconds, context,
      make_group_kernel([]<class Scalar>(FactorizationProblem<Scalar>& problem, auto... arguments) {
        compute_householder_svd(problem, arguments...);
      }));
}

// Computes the thin factorisation a = u B vh, where B is bidiagonal. Column 0 of `bands` receives
// the diagonal of B. Column 1 receives the superdiagonal, or the subdiagonal for a wide matrix.
template <class Real>
void bidiagonalize_batch(const StridedBatch& a, const StridedBatch& u, const StridedBatch& bands,
                         const StridedBatch& vh, ExecutionContext context) {
  const TallForm tall(a, u, vh);
  for_each_group<Real>(
      a, 2 * estimate_factorization_seconds(a), context,
      [&]<class Scalar>(std::type_identity<Scalar>, Index first, ExecutionContext inner_context) {
        GroupProblem<Scalar> original(tall.a, tall.u, first, inner_context);
        const MatrixGroup<Scalar> right(tall.v, first, inner_context),
            bands_output(bands, first, inner_context);
        const Index n = original.cols;
        const auto identity = [](Index row, Index col) {
          return Scalar(RealOf<Scalar>(row == col));
        };
        const auto solve = [&](FactorizationProblem<Scalar>& problem) {
          const auto reduced =
              bidiagonalize(problem.load_scaled(inner_context), true, inner_context);
          for (Index k = 0; k < n; ++k) {
            bands_output.store_real(k, 0, problem.undo_scaling(reduced.b.diagonal[k]));
            bands_output.store_real(k, 1, problem.undo_scaling(reduced.b.upper[k]));
          }
          reduced.left.back_transform(n, identity, n, problem.store_left, inner_context);
          reduced.right.back_transform(n, identity, n, make_group_writer(right), inner_context);
        };
        solve_with_qr_first<Scalar>(original, tuning.qr_first_percent_vectors, std::cref(solve),
                                    inner_context);
      });
}

// Returns the factors of A P = Q R for the group of `matrix`, whose largest component must be near
// 1. Writes P to `column_indices`, which has one column of int64 indices per matrix.
template <class Scalar>
Qr<Scalar> factor_qr_with_pivoting(Matrix<Scalar> matrix, const StridedBatch& column_indices,
                                   Index first, ExecutionContext context) {
  const Scalar scale = pivoted_qr_scale<RealOf<Scalar>>, inverse_scale = Scalar(1) / scale;
  rescale<Scalar>(matrix, scale, context);
  ColumnPivotedQr<Scalar> qr = factor_blocked_pivoted_qr(std::move(matrix), context);
  rescale<Scalar>(qr.factors.r, inverse_scale, context);
  for (Index k = 0; k < qr.factors.q.count; ++k)
    qr.factors.q.reflectors[k].norm = qr.factors.q.reflectors[k].norm * inverse_scale;
  const Index matrix_count = std::min(column_indices.count() - first, matrices_per_group<Scalar>);
  for (Index lane = 0; lane < matrix_count; ++lane) {
    std::copy_n(qr.cols[lane], qr.factors.r.cols,
                reinterpret_cast<std::int64_t*>(column_indices.get_address(first + lane)));
  }
  return std::move(qr.factors);
}

// Factors a = Q R, or a P = Q R unless `column_indices` is null. Computes the first min(rows, cols)
// rows of R, with a real, non-negative diagonal, and as many columns of Q as `q` has.
template <class Real>
void factor_qr_batch(const StridedBatch& a, const StridedBatch& q, const StridedBatch& r,
                     const StridedBatch* column_indices, ExecutionContext context) {
  // Pivoting is slower per row, so a tall matrix is first reduced without it. The reduction
  // preserves the column norms at every step, and hence the pivots.
  const Index qr_first_percent =
      !column_indices ? std::numeric_limits<Index>::max() : 2 * tuning.qr_first_percent_vectors;
  for_each_group<Real>(
      a, estimate_factorization_seconds(a), context,
      [&]<class Scalar>(std::type_identity<Scalar>, Index first, ExecutionContext inner_context) {
        GroupProblem<Scalar> original(a, q, first, inner_context);
        const auto solve = [&](FactorizationProblem<Scalar>& problem) {
          Matrix<Scalar> matrix = problem.load_scaled(inner_context);
          const Qr<Scalar> qr = column_indices
                                    ? factor_qr_with_pivoting(std::move(matrix), *column_indices,
                                                              first, inner_context)
                                    : factor_qr(std::move(matrix), inner_context);
          const Reflector<Scalar>* const reflectors = qr.q.reflectors.data();
          for (Index col = 0; col < qr.r.cols; ++col) {
            for (Index row = 0; row < std::min(col + 1, qr.q.count); ++row) {
              const auto entry = row == col ? Quaternion<Scalar>::real(reflectors[row].norm)
                                            : conj(reflectors[row].phase) * qr.r.get(row, col);
              qr.r.set(row, col, problem.undo_scaling(entry));
            }
          }
          MatrixGroup<Scalar>(r, first, inner_context).store(qr.r);
          if (problem.left_cols > 0)
            qr.form_q(problem.left_cols, problem.store_left, inner_context);
        };
        solve_with_qr_first<Scalar>(original, qr_first_percent, std::cref(solve), inner_context);
      });
}

}  // namespace qsvd
