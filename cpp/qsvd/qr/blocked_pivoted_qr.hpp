// A P = Q R with column pivoting, in panels (Quintana-Ortí, Sun and Bischof, 1998).
//
// Within a panel the trailing matrix is not updated. Its true value is A - V F^H, where V holds the
// panel's reflectors so far. Each step updates only the pivot column and one row of R, and
// subtracts that row from the squared column norms.
//
// Such a subtraction has an error of epsilon times the norm at the start of the panel, and can then
// select the wrong pivot (Drmač and Bujanović, 2008). So all norms are recomputed after each panel,
// and a panel ends early once that error is significant relative to the largest remaining norm.
#pragma once

#include "qsvd/qr/pivoted_qr.hpp"

namespace qsvd {
namespace blocked_pivoted_qr_detail {

template <class Real>
struct Panel {
  ColumnPivotedQr<Real>& qr;
  ThreadTeam& team;
  Index start;
  MatrixView<Real> f;      // Row j belongs to column j of A. Column i belongs to step start + i.
  MatrixView<Real> r_row;  // Scratch memory for the conjugate transpose of one row of R.

  // Runs up to f.cols steps, updates the trailing matrix, and returns the next step's index.
  Index factor() const {
    const Real min_reliable_square =
        qr.find_max_squared_norm(start) * std::cbrt(Limits<Real>::epsilon());
    f.rows_from_block_of(start).clear();
    Index k = start;
    do {
      eliminate_pivot_column(k);
      append_update_column(k);
      compute_row(k);
    } while (++k < start + f.cols && qr.find_max_squared_norm(k) > min_reliable_square);
    update_trailing_matrix(k);
    return k;
  }

  void eliminate_pivot_column(Index k) const {
    const MatrixView<Real> a = qr.factors.q.vectors;
    const Index pivot = qr.swap_pivot_column(k);
    add_all_columns(
        a.columns(start, k - start).rows_from_block_of(k),
        [&](Index i) { return -conj(f.get(pivot, i)); }, a.column(k).rows_from_block_of(k));
    for (Index i = 0; i < k - start; ++i) f.set(pivot, i, f.get(k, i));
    qr.factors.eliminate(k, k + 1);
  }

  // Sets the next column of F to tau (A - V F^H)^H v, where v is the vector of reflector k.
  void append_update_column(Index k) const {
    const MatrixView<Real> a = qr.factors.q.vectors.rows_from_block_of(k), v = a.column(k),
                           column = f.column(k - start);
    const auto ranges = Partition::split_by_max_size(a.cols - start, ceil_div(tuning.chunk_size, 4),
                                                     column_group_size, team.thread_count());
    // Alternating the direction starts each pass on the columns that are still cached.
    team.for_each(
        ranges.count(),
        [&](Index range) {
          const Index first = start + ranges.start(range);
          multiply_by_adjoint(a.columns(first, ranges.size(range)), v, column, first);
        },
        k % 2 == 1);
    // Rows [start, k) of `column` now hold V^H v.
    copy_matrix(column.top_rows(k + 1).rows_from_block_of(start), r_row.rows_from_block_of(start));
    subtract_f_columns(k, k - start, [&](Index i) { return r_row.get(start + i); }, column);
    scale_matrix(column.rows_from_block_of(k + 1), qr.factors.q.reflectors[k].tau);
  }

  // Computes row k of R, and subtracts it from the squared column norms.
  void compute_row(Index k) const {
    const MatrixView<Real> a = qr.factors.q.vectors;
    r_row.rows_from_block_of(k + 1).clear();
    subtract_f_columns(k, k + 1 - start, [&](Index i) { return conj(a.get(k, start + i)); }, r_row);
    for (Index col = k + 1; col < a.cols; ++col) {
      const Quaternion<Real> entry = a.get(k, col) + conj(r_row.get(col));
      qr.factors.r.set(k, col, entry);
      qr.squared_norms[col] -= squared_modulus(entry);
    }
  }

  void update_trailing_matrix(Index end) const {
    const MatrixView<Real> a = qr.factors.q.vectors;
    if (end == a.rows) return;
    team.for_each_chunk(a.cols - end, tuning.chunk_size, 12, [&](Index offset, Index count) {
      const Index first = end + offset;
      add_product<Real>(a.columns(start, end - start).rows_from_block_of(end),
                        compute_adjoint(f.columns(0, end - start).top_rows(first + count), first),
                        -1, a.columns(first, count).rows_from_block_of(end));
      for (Index col = first; col < first + count; ++col) qr.recompute_squared_norm(end, col);
    });
  }

  // target -= sum of (column i of F) weight(i) over i < count, in the rows after k.
  template <class Weight>
  void subtract_f_columns(Index k, Index count, const Weight& weight,
                          MatrixView<Real> target) const {
    add_all_columns(
        f.columns(0, count).rows_from_block_of(k + 1), [&](Index i) { return -weight(i); },
        target.rows_from_block_of(k + 1));
  }

  // Writes a^H v to the column `result`, from row `first_row` on.
  QSVD_FLATTEN static void multiply_by_adjoint(MatrixView<Real> a, MatrixView<Real> v,
                                               MatrixView<Real> result, Index first_row) {
    for_each_column_group(0, a.cols, [&](Index first, auto size) {
      Quaternion<Real> products[size()];
      compute_inner_products<size()>(v, a.columns_from(first), products);
      for (Index col = 0; col < size; ++col)
        result.set(first_row + first + col, 0, conj(products[col]));
    });
  }
};

}  // namespace blocked_pivoted_qr_detail

// Multiplying a matrix whose largest component is near 1 by this power of two maximises the range
// of column norms whose squares neither overflow nor underflow.
template <class Real>
inline constexpr Real pivoted_qr_scale = Real(sizeof(Real) == 4 ? 0x1p40 : 0x1p488);

// Factors `matrix`, of any shape. Its largest component must be near pivoted_qr_scale. A trailing
// submatrix whose squared column norms underflow is treated as zero, and gets no reflectors.
template <class Scalar>
ColumnPivotedQr<Scalar> factor_blocked_pivoted_qr(Matrix<Scalar> matrix, ExecutionContext context) {
  constexpr RealOf<Scalar> min_square = Limits<Scalar>::min() / Limits<Scalar>::epsilon();
  const Index rows = matrix.rows, cols = matrix.cols, step_count = std::min(rows, cols);
  ColumnPivotedQr<Scalar> qr(std::move(matrix), context);
  const ExecutionContext parallel_context =
      context.limit_threads_by_cost(estimate_seconds(rows, cols, step_count))
          .limit_threads(count_useful_threads(cols));
  ThreadTeam::run_parallel(parallel_context, [&](ThreadTeam& team) {
    Index k = 0;
    if constexpr (is_single_matrix<Scalar>) {
      const Index width = choose_panel_width(step_count, cols);
      Matrix<Scalar> storage;
      while (k + width <= step_count && step_count - k > tuning.reflector_block_crossover / 2 &&
             qr.find_max_squared_norm(k) >= min_square) {
        if (k == 0) storage = Matrix<Scalar>(cols, width + 1);
        k = blocked_pivoted_qr_detail::Panel<Scalar>{qr, team, k, storage.columns(0, width),
                                                     storage.column(width)}
                .factor();
        team.poll_cancellation();
      }
    }
    qr.eliminate_from(k, min_square, team);
  });
  return qr;
}

}  // namespace qsvd
