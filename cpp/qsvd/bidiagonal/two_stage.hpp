// Reduces a tall A to a band matrix, and then to a bidiagonal with the same singular values
// (Grosser and Lang, 1999).
//
// The first stage needs no matrix-vector product with the trailing matrix C. Each step factors a
// panel of columns by QR, and the rows to the right of the panel by LQ. With their block reflectors
// I - U T U^H and I - V S V^H, C becomes C - U Y - X V^H, where Y = T^H U^H C and
// X = (C - U Y) V S. That update is deferred to the next step, which forms its own U^H C from each
// tile while the tile is cached.
#pragma once

#include "qsvd/bidiagonal/band.hpp"
#include "qsvd/qr/qr.hpp"

namespace qsvd {
namespace two_stage_detail {

// The deferred update of the trailing matrix C: C -= tall * wide, with tall = [U, X] and wide = [Y;
// V^H].
template <class Real>
struct Update {
  Matrix<Real> tall, wide;

  // Applies the update to `tile`, which starts at (row, col) of the trailing matrix.
  void apply(MatrixView<Real> tile, Index row, Index col) const {
    if (tall.cols == 0) return;
    add_product<Real>(tall.rows_from_block_of(row).top_rows(tile.rows),
                      wide.columns(col, tile.cols), -1, tile);
  }
};

// Completes step k, and returns its deferred update. `left` is the QR factorisation of the panel at
// (k, k), and `c` is the trailing matrix to the right of that panel.
template <class Real>
Update<Real> finish_step(const Qr<Real>& left, MatrixView<Real> c, const Update<Real>& deferred,
                         const Band<Real>& band, Index k, ThreadTeam& team,
                         ExecutionContext context) {
  constexpr Index width = Band<Real>::width, tile_rows = 64;
  const MatrixView<Real> u = left.q.vectors, below = c.rows_from_block_of(width);
  const BlockReflector<Real> left_reflector(u, left.q.reflectors.data(), true);
  Update<Real> update{Matrix<Real>(below.rows, 2 * width), Matrix<Real>(2 * width, c.cols)};
  const MatrixView<Real> tall = update.tall, wide = update.wide, y = wide.top_rows(width);
  team.for_each_chunk(c.cols, tuning.chunk_size, 12, [&](Index first, Index count) {
    const MatrixView<Real> submatrix = c.columns(first, count), weights = y.columns(first, count);
    const Matrix<Real> products(width, count);
    products.clear();
    wide.columns(first, count).clear();
    for (Index row = 0; row < c.rows; row += tile_rows) {
      const MatrixView<Real> tile =
          submatrix.rows_from_block_of(row).top_rows(std::min(tile_rows, c.rows - row));
      deferred.apply(tile, row, width + first);
      add_product<Real>(left_reflector.vectors_adjoint().columns(row, tile.rows), tile, 1,
                        products);
    }
    add_product<Real>(left_reflector.triangular_factor(), products, 1, weights);
    add_product<Real>(u.top_rows(width), weights, -1, submatrix.top_rows(width));
  });

  const Qr<Real> right = factor_qr(compute_adjoint(c.top_rows(width)), context.limit_threads(1));
  band.template copy_patch<true>(compute_adjoint<Real>(right.r), k, k + width);
  const MatrixView<Real> v = right.q.vectors.columns(0, right.q.count);
  const BlockReflector<Real> right_reflector(v, right.q.reflectors.data(), false);
  const Matrix<Real> vs = multiply_matrices<Real>(v, right_reflector.triangular_factor()),
                     yvs = multiply_matrices<Real>(y, vs);
  copy_matrix<Real>(right_reflector.vectors_adjoint(), wide.rows_from_block_of(width));
  team.for_each_chunk(below.rows, 2 * tuning.chunk_size, 32, [&](Index first, Index count) {
    const MatrixView<Real> submatrix = tall.rows_from_block_of(first).top_rows(count);
    submatrix.columns_from(width).clear();
    copy_matrix<Real>(u.rows_from_block_of(width + first).top_rows(count), submatrix);
    const MatrixView<Real> x = submatrix.columns(width, v.cols);
    add_product<Real>(below.rows_from_block_of(first).top_rows(count), vs, 1, x);
    add_product<Real>(submatrix.columns(0, width), yvs, -1, x);
  });
  return update;
}

}  // namespace two_stage_detail

// Returns a bidiagonal matrix with the singular values of `a`. Overwrites `a`.
template <class Real>
Bidiagonal<Real> bidiagonalize_by_band(MatrixView<Real> a, ExecutionContext context) {
  constexpr Index width = Band<Real>::width;
  const Index n = a.cols;
  const Band<Real> band(n);
  Real first_diagonal = 0;
  ThreadTeam::run_parallel(context.limit_threads(count_useful_threads(n)), [&](ThreadTeam& team) {
    two_stage_detail::Update<Real> deferred;
    for (Index k = 0; k < n; k += width) {
      const MatrixView<Real> trailing = a.columns_from(k).rows_from_block_of(k);
      Matrix<Real> panel(trailing.rows, std::min(width, n - k));
      const auto ranges =
          Partition::split_per_thread(panel.rows, tuning.chunk_size / 2, 32, team.thread_count());
      team.for_each_range(ranges, [&](Index row, Index count) {
        const MatrixView<Real> submatrix = panel.rows_from_block_of(row).top_rows(count);
        copy_matrix<Real>(trailing.columns(0, panel.cols).rows_from_block_of(row).top_rows(count),
                          submatrix);
        deferred.apply(submatrix, row, 0);
      });
      const Qr<Real> left = factor_qr(std::move(panel), context.limit_threads(1));
      if (k == 0) first_diagonal = left.q.reflectors[0].norm;
      band.template copy_patch<true>(left.r, k, k);
      if (k + width < n)
        deferred =
            finish_step(left, trailing.columns_from(width), deferred, band, k, team, context);
      team.poll_cancellation();
    }
  });
  return band.reduce_to_bidiagonal(first_diagonal, context);
}

}  // namespace qsvd
