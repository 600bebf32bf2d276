// QR factorisation with row sorting and column pivoting. With the rows of A sorted by norm and the
// columns pivoted, the backward error is small relative to each row and each column of A (Cox and
// Higham, 1998).
#pragma once

#include "qsvd/core/permutation.hpp"
#include "qsvd/qr/qr.hpp"

namespace qsvd {

// The state of a factorisation A P = Q R in which each step eliminates the remaining column of
// largest norm.
template <class Scalar>
struct ColumnPivotedQr {
  Qr<Scalar> factors;
  Permutation<Scalar> cols;
  Buffer<Scalar> squared_norms;  // Of the columns of the trailing submatrix.

  ColumnPivotedQr(Matrix<Scalar> matrix, ExecutionContext context)
      : factors(std::move(matrix), context), cols(factors.r.cols), squared_norms(factors.r.cols) {
    const MatrixView<Scalar> a = factors.q.vectors;
    for (Index col = 0; col < a.cols; ++col) {
      squared_norms[col] = compute_squared_norm(a.column(col));
      if (a.rows > 256) context.poll_cancellation();
    }
  }

  Scalar find_max_squared_norm(Index first_col) const {
    const Scalar* const values = &squared_norms[first_col];
    const Index count = factors.r.cols - first_col;
    if constexpr (is_single_matrix<Scalar>)
      return Eigen::Array<Scalar, Eigen::Dynamic, 1>::Map(values, count).maxCoeff();
    else
      return std::accumulate(values, values + count, *values,
                             [](Scalar a, Scalar b) { return max(a, b); });
  }

  // Swaps the first remaining column of largest norm into column k, together with its norm. Returns
  // the column's previous index, which is meaningful only for a single matrix.
  Index swap_pivot_column(Index k) const {
    const MatrixView<Scalar> a = factors.q.vectors.rows_from_block_of(k), r = factors.r;
    const Scalar max_square = find_max_squared_norm(k), zero(0);
    Scalar is_pending(1);
    Index col = k;
    for (; col < a.cols; ++col) {
      const auto mask = mask_and(equal(squared_norms[col], max_square), zero < is_pending);
      if (!any(mask)) continue;
      swap_where(mask, a[k], a[col], a.block_count());
      swap_where(mask, r[k], r[col], r.top_rows(k).block_count());
      squared_norms[col] = select(mask, squared_norms[k], squared_norms[col]);
      const Scalar is_swapped = select(mask, Scalar(1), zero);
      for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane) {
        if (get_lane(is_swapped, lane) != 0) std::swap(cols[lane][k], cols[lane][col]);
      }
      is_pending = is_pending - is_swapped;
      if (!any(zero < is_pending)) break;
    }
    squared_norms[k] = max_square;
    return col;
  }

  // Recomputes the squared norm of column `col` from row `first_row` down.
  QSVD_INLINE void recompute_squared_norm(Index first_row, Index col) const {
    const MatrixView<Scalar> trailing = factors.q.vectors.column(col).rows_from_block_of(first_row);
    if (trailing.rows > 0) trailing.zero_rows_before(first_row % trailing.block_rows);
    squared_norms[col] = compute_squared_norm(trailing);
  }

  // Applies reflector k to the columns in [first, end), and moves their row k to R. The column
  // norms are recomputed while the columns are cached, since updating them by subtraction is
  // inaccurate for small norms.
  void apply_reflector(Index k, Index first, Index end) const {
    const MatrixView<Scalar> a = factors.q.vectors;
    for_each_column_group(first, end, [&](Index start, Index size) {
      reflect_columns(factors.q.get_panel(k, 1), factors.q.reflectors[k].tau,
                      factors.q.get_active_rows(a.columns(start, size), k));
      for (Index col = start; col < start + size; ++col) {
        factors.r.set(k, col, a.get(k, col));
        recompute_squared_norm(k + 1, col);
      }
    });
  }

  // Runs the steps from k on, one reflector at a time. The trailing submatrix is treated as zero
  // once all its squared column norms are below `min_square`. For a single matrix, the reflector
  // count of Q is then the numerical rank.
  void eliminate_from(Index k, RealOf<Scalar> min_square, ThreadTeam& team) {
    const MatrixView<Scalar> a = factors.q.vectors;
    for (; k < factors.r.rows; ++k) {
      swap_pivot_column(k);
      const auto is_negligible = squared_norms[k] < Scalar(min_square);
      if (any(is_negligible)) {
        if (is_single_matrix<Scalar>) break;
        scale_matrix(a.columns_from(k).rows_from_block_of(k),
                     select(is_negligible, Scalar(0), Scalar(1)));
      }
      factors.eliminate(k, k + 1);
      team.for_each_chunk(a.cols - k - 1, tuning.chunk_size, column_group_size,
                          [&](Index first, Index count) {
                            apply_reflector(k, k + 1 + first, k + 1 + first + count);
                          });
      if (a.rows > 256) team.poll_cancellation();
    }
    factors.q.count = k;
  }
};

// For a single matrix, the row count of R is the numerical rank.
template <class Scalar>
struct PivotedQr : ColumnPivotedQr<Scalar> {
  Permutation<Scalar> rows;
};

// Computes the QR factorisation of the tall `matrix`, with sorted rows and pivoted columns. The
// trailing submatrix is treated as zero once all its squared column norms are below `min_square`.
template <class Scalar>
PivotedQr<Scalar> factor_pivoted_qr(Matrix<Scalar> matrix, double min_square,
                                    ExecutionContext context) {
  const MatrixView<Scalar> a = matrix;
  const Buffer<LanesOf<Scalar>> row_squared_norms(a.block_count());
  std::fill_n(row_squared_norms.data(), a.block_count(), 0.0);
  for (Index col = 0; col < a.cols; ++col) {
    for (Index block = 0; block < a.block_count(); ++block)
      row_squared_norms[block] = row_squared_norms[block] + squared_modulus(a[col][block]);
    if (a.rows > 256) context.poll_cancellation();
  }
  PivotedQr<Scalar> result{{std::move(matrix), context},
                           {reinterpret_cast<const Scalar*>(row_squared_norms.data()), a.rows}};
  result.rows.permute_rows(a, false, context);
  ThreadTeam::run_parallel(context.limit_threads(ceil_div(a.cols, tuning.chunk_size)),
                           [&](ThreadTeam& team) { result.eliminate_from(0, min_square, team); });
  result.factors.r.rows = result.factors.q.count;
  return result;
}

}  // namespace qsvd
