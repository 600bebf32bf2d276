// A = U S V^H for a tall A, with high relative accuracy in every singular value if A is a
// well-conditioned matrix with arbitrarily scaled rows or columns. The computation is in float64.
//
// Two QR factorisations (Drmac and Veselic, 2008) give A = Q1 X Q2^H, up to permutations, where X
// is square and only its rows are badly scaled. Multiplying X from the right by a unitary W then
// has an error of epsilon relative to each row. One-sided Jacobi finds the W that makes the columns
// of X W orthogonal. The second QR factorisation only accelerates convergence, and is skipped if a
// Householder SVD can precondition all columns at once.
#pragma once

#include <utility>

#include "qsvd/jacobi/sweeps.hpp"
#include "qsvd/qr/pivoted_qr.hpp"
#include "qsvd/svd/householder_svd.hpp"

namespace qsvd {
namespace jacobi_detail {

// The largest entry of A is scaled to `target_scale`, so that entries 240 orders of magnitude
// smaller can be squared without underflow.
inline constexpr double target_scale = 0x1p400;

// Multiplies columns [first, end) of `x` by their right singular vectors from a Householder SVD, in
// the lanes where `is_enabled` is true. Stores those vectors in `w`, unless `w` has no rows.
template <class Scalar, class Mask>
void precondition_columns(MatrixView<Scalar> x, MatrixView<Scalar> w, Index first, Index end,
                          Mask is_enabled, ExecutionContext context) {
  const MatrixView<Scalar> selected = x.columns(first, end - first);
  const Matrix<Scalar> vectors(selected.cols, selected.cols),
      original(selected.rows, selected.cols);
  const Buffer<Scalar> values(selected.cols);
  FactorizationProblem<Scalar> problem{
      selected.rows, selected.cols, make_reader<Scalar>(selected), 0, {}};
  compute_householder_svd(problem, values.data(), make_writer<Scalar>(vectors), context);
  if constexpr (!is_single_matrix<Scalar>) {
    for (Index col = 0; col < selected.cols; ++col) {
      for (Index row = 0; row < selected.cols; ++row) {
        vectors[col][row] = Block<Scalar>::where(is_enabled, vectors[col][row],
                                                 Block<Scalar>::real(double(row == col)));
      }
    }
  }
  copy_matrix<Scalar>(selected, original);
  selected.clear();
  const Index chunk_size = ThreadTeam::compute_chunk_size(selected.cols, tuning.chunk_size, 12);
  parallel_for(context, ceil_div(selected.cols, chunk_size), [&](Index chunk) {
    const Index col = chunk * chunk_size, count = std::min(chunk_size, selected.cols - col);
    add_product<Scalar>(original, vectors.columns(col, count), 1, selected.columns(col, count));
  });
  if (w.rows > 0) copy_rows<Scalar>(vectors, 0, w.columns_from(first), first, selected.cols);
}

template <class Scalar>
auto have_similar_scale(MatrixView<Scalar> x, Index first, Index last) {
  return squared_modulus(x.get(first, first)) * 1e-16 < squared_modulus(x.get(last, last));
}

// Makes each range of similarly scaled columns of `x` nearly orthogonal by a Householder SVD, which
// reduces the Jacobi sweeps from about ten to about two. Matrices in `all_columns_mask` are treated
// as one range. With one matrix per SIMD lane, the other matrices are skipped. `w` receives the
// transformation, and must be the identity on entry, or have no rows.
template <class Scalar, class Mask>
void precondition_with_householder(MatrixView<Scalar> x, MatrixView<Scalar> w,
                                   Mask all_columns_mask, ExecutionContext context) {
  if (any(all_columns_mask))
    return precondition_columns(x, w, 0, x.cols, all_columns_mask, context);
  if constexpr (is_single_matrix<Scalar>) {
    for (Index first = 0, end; first < x.cols; first = end) {
      for (end = first + 1; end < x.cols && have_similar_scale(x, first, end);) ++end;
      if (end - first >= tuning.jacobi_precondition_min_cols)
        precondition_columns(x, w, first, end, true, context);
    }
  }
}

// Factors R = X Q2^H, replaces `r` by X, and returns Q2. In the lanes of `skip_mask`, Q2 is the
// identity.
template <class Scalar, class Mask>
HouseholderSequence<Scalar> precondition_with_lq(Matrix<Scalar>& r, Mask skip_mask,
                                                 ExecutionContext context) {
  const Scalar apply_factor = select(skip_mask, Scalar(0), Scalar(1));
  if (!any(Scalar(0) < apply_factor)) return {Matrix<Scalar>(r.cols, 0), 0};
  Matrix<Scalar> rows = compute_adjoint<Scalar>(r);
  rescale<Scalar>(rows, apply_factor, context);
  if (is_single_matrix<Scalar>) r = {};
  Qr<Scalar> qr = factor_qr(std::move(rows), context);
  Matrix<Scalar> x = compute_adjoint<Scalar>(qr.r);
  if constexpr (!is_single_matrix<Scalar>) copy_where<Scalar>(skip_mask, r, x);
  r = std::move(x);
  return std::move(qr.q);
}

// Divides the orthogonal columns of `x` by `norms`. If a norm is below `min_norm`, a QR
// factorisation completes the orthonormal basis instead.
template <class Scalar>
void normalize_columns(MatrixView<Scalar> x, const Scalar* norms, ExecutionContext context) {
  if (x.cols == 0) return;
  const auto is_rank_deficient = norms[x.cols - 1] < Scalar(min_norm);
  Matrix<Scalar> completed(any(is_rank_deficient) ? x.rows : 0, x.cols);
  if (any(is_rank_deficient)) {
    Matrix<Scalar> columns(x.rows, x.cols);
    copy_matrix<Scalar>(x, columns);
    factor_qr(std::move(columns), context).form_q(x.cols, make_writer<Scalar>(completed), context);
  }
  for (Index k = 0; k < x.cols; ++k)
    scale_matrix(x.column(k), Scalar(1) / max(norms[k], Scalar(min_norm)));
  if (any(is_rank_deficient)) copy_where<Scalar>(is_rank_deficient, completed, x);
}

template <class Scalar>
SubmatrixTransfer<Scalar> make_unpermuting_writer(const Permutation<Scalar>& permutation,
                                                  const SubmatrixTransfer<Scalar>& store,
                                                  ExecutionContext context) {
  return [&, context](MatrixView<Scalar> submatrix, Index row, Index col) {
    permutation.permute_rows(submatrix, true, context);
    store(submatrix, row, col);
  };
}

}  // namespace jacobi_detail

// Writes the singular values to `values` in descending order. Passes V to `store_right`, unless
// that callback is empty.
template <class Scalar>
void compute_jacobi_svd(FactorizationProblem<Scalar>& problem, Scalar* values,
                        const SubmatrixTransfer<Scalar>& store_right, ExecutionContext context) {
  using namespace jacobi_detail;
  Matrix<Scalar> a = problem.load_scaled(context);
  scale_matrix<Scalar>(a, Scalar(target_scale));
  PivotedQr<Scalar> pivoted_qr =
      factor_pivoted_qr(std::move(a), 1 / (target_scale * target_scale), context);
  const Index rank = pivoted_qr.factors.r.rows;
  Matrix<Scalar> x = std::move(pivoted_qr.factors.r);
  const Index min_cols = tuning.jacobi_precondition_min_cols / (is_single_matrix<Scalar> ? 1 : 2);
  const auto all_columns_mask = rank == x.cols && rank >= min_cols
                                    ? have_similar_scale<Scalar>(x, 0, rank - 1)
                                    : Scalar(0) < Scalar(0);
  HouseholderSequence<Scalar> second_q = precondition_with_lq(x, all_columns_mask, context);

  Matrix<Scalar> w(store_right ? rank : 0, rank);
  w.clear();
  for (Index k = 0; k < w.rows; ++k) w.set(k, k, Quaternion<Scalar>::one());
  precondition_with_householder<Scalar>(x, w, all_columns_mask, context);
  const Buffer<Scalar> norms = run_jacobi_sweeps<Scalar>(x, w, context);

  const Permutation<Scalar> permutation(norms.data(), rank);
  std::fill_n(values, problem.cols, Scalar(0));
  for (Index k = 0; k < rank; ++k) {
    for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane)
      get_lane(values[k], lane) = get_lane(norms[permutation[lane][k]], lane);
  }
  if (store_right) {
    x = permutation.permute_columns(x);
    normalize_columns<Scalar>(x, values, context);
  }
  for (Index k = 0; k < rank; ++k) values[k] = problem.undo_scaling(values[k] * (1 / target_scale));
  if (!store_right) return;
  w = permutation.permute_columns(w);
  second_q.back_transform(rank, make_reader<Scalar>(w), problem.cols,
                          make_unpermuting_writer(pivoted_qr.cols, store_right, context), context);
  second_q = {};
  w = {};
  pivoted_qr.factors.q.back_transform(
      rank, make_reader<Scalar>(x), problem.left_cols,
      make_unpermuting_writer(pivoted_qr.rows, problem.store_left, context), context);
}

}  // namespace qsvd
