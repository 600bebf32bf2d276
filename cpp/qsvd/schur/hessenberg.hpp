// A = Q H Q^H, where H is zero below its first subdiagonal.
//
// Reflector k zeroes column k below row k + 1, and is applied from both sides. Within a panel, the
// product of A with the reflectors is kept as A - Y V^H, where V holds the Householder vectors, and
// only the next column is updated (Dongarra, Sorensen and Hammarling, 1989).
#pragma once

#include "qsvd/householder/deferred_update.hpp"
#include "qsvd/schur/dense.hpp"

namespace qsvd {
namespace hessenberg_detail {

// Computes reflector k of `q` from column k of `a`, and writes the reduced column.
template <class Real>
void reduce_column(MatrixView<Real> a, Index k, const HouseholderSequence<Real>& q) {
  copy_matrix(a.column(k), q.vectors.column(k));
  q.reflectors[k] = make_reflector(q.vectors.column(k), k + 1);
  a.column(k).zero_rows_after(k + 1);
  a.set(k + 1, k, q.reflectors[k].head_entry());
}

// Reduces columns [first, end), and updates the columns after them by matrix products.
template <class Real>
void reduce_panel(MatrixView<Real> a, Index first, Index end, const HouseholderSequence<Real>& q,
                  ThreadTeam& team) {
  const Index n = a.rows, width = end - first;
  DeferredFactor<Real> y(n, width), v(n, width);
  const auto row_ranges = Partition::split_per_thread(
      n, tuning.chunk_size / 2, 16, n - first > tuning.chunk_size ? team.thread_count() : 1);
  for (Index k = first; k < end; ++k) {
    y.subtract([&](Index col) { return conj(q.vectors.get(k, first + col)); }, 0, a.column(k));
    for (Index j = first; j < k; ++j)
      reflect_columns(q.get_panel(j, 1), q.reflectors[j].tau, q.get_active_rows(a.column(k), j));
    reduce_column(a, k, q);

    const MatrixView<Real> u = q.vectors.column(k), product = y.get_unused_column(0);
    product.clear();
    team.for_each_range(row_ranges, [&](Index row, Index count) {
      add_all_columns(
          a.columns_from(k + 1).rows_from_block_of(row).top_rows(count),
          [&](Index col) { return u.get(k + 1 + col); }, product.rows_from_block_of(row));
    });
    v.compute_products(k + 1, u, team);
    y.subtract([&](Index col) { return conj(v.get_product(col)); }, 0, product);
    scale_matrix(product, q.reflectors[k].tau);
    y.commit_column();
    v.append(u, k + 1);
  }
  const BlockReflector<Real> block(q.get_panel(first, width), &q.reflectors[first], true);
  const Matrix<Real> right = compute_adjoint(q.vectors.columns(first, width), end);
  team.for_each_chunk(n - end, tuning.chunk_size, 12, [&](Index offset, Index count) {
    const MatrixView<Real> columns = a.columns(end + offset, count);
    add_product<Real>(y, right.columns(offset, count), -1, columns);
    block.apply(q.get_active_rows(columns, first));
  });
}

}  // namespace hessenberg_detail

// Overwrites the square matrix `a` with H, and returns Q.
template <class Real>
HouseholderSequence<Real> reduce_to_hessenberg(MatrixView<Real> a, ExecutionContext context) {
  using namespace hessenberg_detail;
  const Index n = a.rows, count = std::max<Index>(n - 2, 0), width = choose_panel_width(n, n);
  HouseholderSequence<Real> q(Matrix<Real>(n, count + 1, context), count, 1);
  Index k = 0;
  ThreadTeam::run_parallel(context.limit_threads(count_useful_threads(n)), [&](ThreadTeam& team) {
    for (; k + width <= count && n - k > tuning.tridiagonal_block_crossover; k += width) {
      reduce_panel(a, k, k + width, q, team);
      team.poll_cancellation();
    }
  });
  for (; k < count; ++k) {
    reduce_column(a, k, q);
    const MatrixView<Real> trailing = a.columns_from(k + 1), scratch = q.vectors.column(count);
    reflect_rows(q.vectors.column(k), k + 1, q.reflectors[k].tau, trailing, scratch);
    reflect_columns(q.get_panel(k, 1), q.reflectors[k].tau, q.get_active_rows(trailing, k));
  }
  return q;
}

// Returns the square matrix that `q` represents.
template <class Real>
Matrix<Real> form_unitary(const HouseholderSequence<Real>& q, ExecutionContext context) {
  const Index n = q.vectors.rows;
  Matrix<Real> result(n, n, context);
  q.back_transform(0, {}, n, make_writer<Real>(result), context, true);
  return result;
}

}  // namespace qsvd
