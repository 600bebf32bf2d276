// Tall-skinny QR. A matrix with many more rows than columns is split into horizontal strips A_i
// that fit the cache, and each strip is factored as Q_i R_i. Then A = diag(Q_i) S, where S is the
// R_i stacked vertically.
//
// S has the same singular values and right factor as A, and the left factor of A is diag(Q_i) times
// the left factor of S. If S is still tall, it is reduced recursively.
#pragma once

#include "qsvd/core/problem.hpp"
#include "qsvd/qr/qr.hpp"

namespace qsvd {

// Calls `solve` on `problem`, or on an equivalent problem that QR has reduced to fewer rows. A
// matrix that forms a single strip is reduced only if 100 * rows / cols >= min_row_percent.
template <class Scalar>
void solve_with_qr_first(FactorizationProblem<Scalar>& problem, Index min_row_percent,
                         const std::function<void(FactorizationProblem<Scalar>&)>& solve,
                         ExecutionContext context) {
  const Index rows = problem.rows, cols = problem.cols;
  // Treats `cols` as at least 8 to bound `strip_rows` for very narrow matrices, because sums over
  // many rows accumulate rounding error.
  const Index strip_rows = std::max(8 * cols, tuning.strip_entries / std::max<Index>(cols, 8));
  const Index strip_count = problem.left_cols > cols ? 1 : std::max<Index>(1, rows / strip_rows);
  if (strip_count == 1 && (rows <= cols || rows * 100 / cols < min_row_percent))
    return solve(problem);

  const auto get_strip_start = [&](Index strip) { return strip * rows / strip_count; };
  const ExecutionContext outer_context =
      context.limit_threads_by_cost(estimate_seconds(rows, cols, cols + 20));
  const ExecutionContext inner_context =
      context.limit_threads(context.thread_count() / strip_count);
  std::vector<HouseholderSequence<Scalar>> factors(strip_count);
  const Buffer<Scalar> scale_factors(strip_count);
  const Matrix<Scalar> stacked_r(strip_count * cols, cols, context);
  parallel_for(outer_context, strip_count, [&](Index strip) {
    Matrix<Scalar> a(get_strip_start(strip + 1) - get_strip_start(strip), cols, context);
    problem.load(a, get_strip_start(strip), 0);
    scale_factors[strip] = scale_to_safe_range<Scalar>(a, context);
    Qr<Scalar> qr = factor_qr(std::move(a), inner_context);
    copy_rows<Scalar>(qr.r, 0, stacked_r, strip * cols, cols);
    if (problem.left_cols > 0) factors[strip] = std::move(qr.q);
  });

  problem.scale_factor = scale_factors[0];
  for (Index strip = 1; strip < strip_count; ++strip)
    problem.scale_factor = max(problem.scale_factor, scale_factors[strip]);
  for (Index row = 0; strip_count > 1 && row < stacked_r.rows; ++row) {
    const Scalar ratio = scale_factors[row / cols] / problem.scale_factor;
    for (Index col = row % cols; col < cols; ++col)
      stacked_r.set(row, col, stacked_r.get(row, col) * ratio);
  }

  // The reduced problem writes its left factor over its input, `stacked_r`. This is safe because
  // the input is read completely first.
  FactorizationProblem<Scalar> reduced_problem{stacked_r.rows,
                                               cols,
                                               make_reader<Scalar>(stacked_r),
                                               std::min(problem.left_cols, cols),
                                               make_writer<Scalar>(stacked_r),
                                               &problem};
  solve_with_qr_first(reduced_problem, min_row_percent, solve, context);
  if (problem.left_cols == 0) return;

  parallel_for(outer_context, strip_count, [&](Index strip) {
    factors[strip].back_transform(
        cols,
        [&](MatrixView<Scalar> submatrix, Index, Index col) {
          copy_rows(stacked_r.columns(col, submatrix.cols), strip * cols, submatrix, 0, cols);
        },
        problem.left_cols,
        [&](MatrixView<Scalar> submatrix, Index, Index col) {
          problem.store_left(submatrix, get_strip_start(strip), col);
        },
        inner_context);
    factors[strip] = {};
  });
}

}  // namespace qsvd
