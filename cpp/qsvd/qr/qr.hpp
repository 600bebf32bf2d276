// A = Q R by Householder reflectors. The diagonal entries of R are quaternions.
//
// Reflector H_k zeroes column k below the diagonal, so R = ... H_1 H_0 A and Q = H_0 H_1 ... The
// reflectors are applied one by one within a panel, and as one block reflector to the columns after
// the panel.
#pragma once

#include "qsvd/householder/householder_sequence.hpp"

namespace qsvd {

template <class Scalar>
struct Qr {
  HouseholderSequence<Scalar> q;
  Matrix<Scalar> r;  // R has min(rows, cols) rows and `cols` columns.

  Qr(Matrix<Scalar> a, ExecutionContext context) : r(std::min(a.rows, a.cols), a.cols, context) {
    q = HouseholderSequence<Scalar>(std::move(a), r.rows);
    r.clear();
  }

  // Passes the first `cols` columns of Q to `store`. Each column is multiplied by the unit
  // quaternion that makes the corresponding diagonal entry of R real.
  void form_q(Index cols, const SubmatrixTransfer<Scalar>& store, ExecutionContext context) const {
    const auto fill_phases = [&](MatrixView<Scalar> submatrix, Index, Index first) {
      for (Index col = 0; col < submatrix.cols; ++col)
        submatrix.set(first + col, col, q.reflectors[first + col].phase);
    };
    q.back_transform(q.count, std::cref(fill_phases), cols, store, context, true);
  }

  // Replaces column k by its Householder vector, and applies the reflector to columns k + 1 to
  // end - 1.
  void eliminate(Index k, Index end) {
    q.reflectors[k] = make_reflector(q.vectors.column(k), k);
    r.set(k, k, q.reflectors[k].head_entry());
    reflect_columns(q.get_panel(k, 1), q.reflectors[k].tau,
                    q.get_active_rows(q.vectors.columns(k + 1, end - k - 1), k));
  }
};

template <class Scalar>
Qr<Scalar> factor_qr(Matrix<Scalar> matrix, ExecutionContext context) {
  const MatrixView<Scalar> a = matrix;
  Qr<Scalar> qr(std::move(matrix), context);
  const Index step_count = qr.r.rows, width = choose_panel_width(step_count, a.cols);
  const auto eliminate = [&](Index k, Index end) {
    if (a.rows > 4096) context.poll_cancellation();
    copy_rows<Scalar>(a.column(k), 0, qr.r.column(k), 0, k);
    qr.eliminate(k, end);
  };
  Index k = 0;
  if constexpr (is_single_matrix<Scalar>) {
    const ExecutionContext parallel_context =
        context.limit_threads_by_cost(estimate_seconds(a.rows, a.cols, step_count))
            .limit_threads(count_useful_threads(a.cols));
    ThreadTeam::run_parallel(parallel_context, [&](ThreadTeam& team) {
      while (k + width <= step_count && should_use_blocking(a.rows, a.cols - k)) {
        const Index start = k, end = k + width;
        for (; k < end; ++k) eliminate(k, end);
        const BlockReflector<Scalar> block(qr.q.get_panel(start, width), &qr.q.reflectors[start],
                                           true);
        team.for_each_chunk(a.cols - end, tuning.chunk_size, 12, [&](Index first, Index count) {
          block.apply(qr.q.get_active_rows(a.columns(end + first, count), start));
        });
        team.poll_cancellation();
      }
    });
  }
  for (; k < step_count; ++k) eliminate(k, a.cols);
  copy_matrix(a.columns_from(step_count), qr.r.columns_from(step_count));
  return qr;
}

}  // namespace qsvd
