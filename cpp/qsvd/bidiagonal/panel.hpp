// A panel of bidiagonalisation steps that read the trailing matrix once per step and do not write
// to it (LAPACK's labrd, with its two passes fused as by Howell, Demmel, Fulton, Hammarling and
// Marmol).
//
// Step k applies I - tau u u^H from the left, and then I - pi v v^H from the right. On the current
// matrix C, the result is
//
//   C - u y^H - x v^H,  with  y = tau C^H u  and  x = pi (C - u y^H) v.
//
// The stored matrix A is not updated. Instead u and x are appended to the columns of F, and y and v
// to the columns of G, so that C = A - F G^H. One matrix product applies all the updates at the end
// of the panel.
//
// y needs A^H u and x needs A v, and v depends on y. But v comes from r, the adjoint of row k of
// C - u y^H, as v = (r - h e) d. Here e is unit vector k + 1, h e is the image of r under the
// reflector, and d is the reflector's `divisor_inverse`. Entry j of r needs only column j of A. So
// one pass over the columns gives both A^H u and A r, and then A v = (A r - A e h) d.
#pragma once

#include <bit>

#include "qsvd/householder/deferred_update.hpp"
#include "qsvd/householder/householder_sequence.hpp"

namespace qsvd {

template <class Real>
class Panel {
 public:
  Panel(MatrixView<Real> a, Index width)
      : a_(a),
        f_(a.rows, 2 * width),
        g_(a.cols, 2 * width),
        partial_sums_(a.rows, max_partitions) {}

  Index count_useful_threads() const {
    return a_.cols > get_flush_chunk_size() ? count_partitions(0) : 1;
  }

  // Runs step k. Stores the left Householder vector u in column k of the matrix, and returns the
  // right Householder vector v.
  MatrixView<Real> step(Index k, Reflector<Real>& left, Reflector<Real>& right, ThreadTeam& team) {
    const MatrixView<Real> u = a_.column(k), y = g_.get_unused_column(0),
                           v = g_.get_unused_column(1);
    // u is the Householder vector of column k of A - F G^H.
    for_each_row_range(u, k, team, [&](Index row, MatrixView<Real> target) {
      f_.subtract([&](Index col) { return conj(g_.get(k, col)); }, row, target);
    });
    left = make_reflector(u, k);

    // Computes the terms of y and r that do not involve A. For y, the term is -tau G F^H u. After u
    // and this partial y are appended to F and G, the term for r is -G (row k of F)^H, since
    // u_k = 1. `v` stores r until the right reflector is computed.
    f_.compute_products(k, u, team);
    for_each_row_range(y, k + 1, team, [&](Index row, MatrixView<Real> target) {
      target.rows_from_block_of(row).clear();
      g_.subtract([&](Index col) { return conj(f_.get_product(col)) * left.tau; }, row, target);
    });
    f_.append(u, k);
    g_.commit_column();
    for_each_row_range(v, k + 1, team, [&](Index row, MatrixView<Real> target) {
      target.rows_from_block_of(row).clear();
      g_.subtract([&](Index col) { return conj(f_.get(k, col)); }, row, target);
    });

    const MatrixView<Real> x = f_.get_unused_column(0);
    run_fused_pass(k, left.tau, y, v, x, team);
    right = make_reflector(v, k + 1);

    // With pi = right.tau, x = pi ((A r - A e h) d - F G^H v), where F and G now include u and y.
    const Quaternion<Real> head = -right.head_entry();
    const Index partition_count = count_partitions(k + 1);
    g_.compute_products(k + 1, v, team);
    for_each_row_range(x, k, team, [&](Index row, MatrixView<Real> target) {
      const auto slice_rows = [&](MatrixView<Real> column) {
        return column.top_rows(target.rows).rows_from_block_of(row);
      };
      for (Index partition = 1; partition < partition_count; ++partition)
        add_matrix(slice_rows(partial_sums_.column(partition)), slice_rows(x));
      add_columns<1>(slice_rows(a_.column(k + 1)), &head, slice_rows(x));
      scale_matrix(slice_rows(x), broadcast(right.divisor_inverse * right.tau));
      f_.subtract([&](Index col) { return conj(g_.get_product(col)) * right.tau; }, row, target);
    });
    x.rows_from_block_of(k).zero_rows_before(k % x.block_rows + 1);
    f_.commit_column();
    g_.commit_column();
    return v;
  }

  // Applies the deferred update A -= F G^H, from row and column k on.
  void flush(Index k, ThreadTeam& team) {
    team.for_each_chunk(a_.cols - k, get_flush_chunk_size(), 12, [&](Index first, Index count) {
      const Index begin = k + first;
      add_product<Real>(f_.rows_from_block_of(k),
                        compute_adjoint<Real>(g_.top_rows(begin + count), begin), -1,
                        a_.columns(begin, count).rows_from_block_of(k));
    });
    f_.cols = g_.cols = 0;
  }

 private:
  static constexpr Index max_partitions = 16;

  static Index get_flush_chunk_size() { return 3 * tuning.chunk_size / 2; }

  // Splits the rows of `column` into ranges, starting at `first_row` rounded down to a multiple of
  // `block_rows`, and calls body(row, target) for each range in parallel. `row` is the start of the
  // range, and `target` is `column` truncated at the range's end.
  template <class Body>
  static void for_each_row_range(MatrixView<Real> column, Index first_row, ThreadTeam& team,
                                 const Body& body) {
    const Index top = first_row / column.block_rows * column.block_rows, rows = column.rows - top;
    const int thread_count = rows < tuning.parallel_column_min_rows ? 1 : team.thread_count();
    team.for_each_range(
        Partition::split_per_thread(rows, 0, 16, thread_count),
        [&](Index first, Index count) { body(top + first, column.top_rows(top + first + count)); });
  }

  // Returns the number of ranges (partitions) into which the columns from `first` on are split for
  // parallel processing. The count is a power of two and rarely changes between steps, so a column
  // tends to stay in the same thread's cache.
  Index count_partitions(Index first) const {
    const Index cols = a_.cols - first;
    if (cols <= tuning.chunk_size) return 1;
    const auto chunk_count = static_cast<std::size_t>(ceil_div(2 * cols, tuning.chunk_size));
    return std::min<Index>(max_partitions, std::bit_ceil(chunk_count));
  }

  Index get_partition_start(Index first, Index partition) const {
    const Index remaining =
        (a_.cols - first) * (count_partitions(first) - partition) / count_partitions(first);
    return partition == 0 ? first : a_.cols - remaining / 4 * 4;
  }

  // For each trailing column a_j, with t = tau a_j^H u: y_j += t, r_j += conj(A_kj) - t, and, while
  // a_j is still cached, x += a_j r_j. Partition 0 accumulates into x, and the other partitions
  // into the columns of `partial_sums_`.
  void run_fused_pass(Index k, Real tau, MatrixView<Real> y, MatrixView<Real> r, MatrixView<Real> x,
                      ThreadTeam& team) const {
    const Index partition_count = count_partitions(k + 1);
    const MatrixView<Real> u = a_.column(k).rows_from_block_of(k);
    // Alternate passes run in reverse, to start on the columns that the previous pass left in the
    // cache.
    const bool reversed = k % 2 == 1;
    team.for_each(
        partition_count,
        [&](Index partition) {
          const Index begin = get_partition_start(k + 1, partition),
                      end = get_partition_start(k + 1, partition + 1);
          const MatrixView<Real> sum =
              (partition == 0 ? x : partial_sums_.column(partition)).rows_from_block_of(k);
          sum.clear();
          for_each_column_group(begin, end, [&](Index index, auto count) {
            const Index first = reversed ? begin + end - index - count : index;
            const MatrixView<Real> group = a_.columns(first, count).rows_from_block_of(k);
            Quaternion<Real> entries[count()];
            compute_inner_products<count()>(u, group, entries);
            for (Index col = 0; col < count; ++col) {
              const Quaternion<Real> t = conj(entries[col]) * tau;
              entries[col] = r.get(first + col) + conj(a_.get(k, first + col)) - t;
              y.set(first + col, 0, y.get(first + col) + t);
              r.set(first + col, 0, entries[col]);
            }
            add_columns<count()>(group, entries, sum);
          });
        },
        reversed);
  }

  MatrixView<Real> a_;
  DeferredFactor<Real> f_, g_;
  Matrix<Real> partial_sums_;
};

}  // namespace qsvd
