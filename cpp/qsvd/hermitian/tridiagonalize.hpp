// M = (Q D) T (Q D)^H for a Hermitian M, where T is real and tridiagonal, with a non-negative
// off-diagonal.
//
// Q is a product of Householder reflectors, and D is a diagonal matrix of unit quaternions. Step k
// zeroes column k - 1 below row k, by H M H = M - u w^H - w u^H, with y = tau M u and
// w = y - (tau / 2) (u^H y) u. Within a panel the updated matrix is M - F G^H, as in
// bidiagonal/panel.hpp. Each step appends w and u to F, and u and w to G.
//
// Given an extra first column t (the border), the reduction is of t t^H + M. The first reflector
// maps t to a multiple of e_0, and |t|^2 is added to T_00 at the end. So the rounding errors scale
// with M, however large t is.
#pragma once

#include "qsvd/bidiagonal/bidiagonalize.hpp"
#include "qsvd/hermitian/hermitian_product.hpp"

namespace qsvd {

template <class Scalar>
struct Tridiagonalization {
  Index size;
  // off_diagonal[k] is entry (k - 1, k). Elements 0 and `size` lie outside the matrix.
  Buffer<Scalar> diagonal, off_diagonal;
  BidiagonalFactor<Scalar> factor;
};

namespace tridiagonal_detail {

// Applies the deferred update M -= F G^H, from row and column k on.
template <class Scalar>
void flush(MatrixView<Scalar> m, Index k, const DeferredFactor<Scalar>& f, MatrixView<Scalar> g,
           ThreadTeam& team) {
  if constexpr (is_single_matrix<Scalar>) {
    if (f.cols > 2) {
      const Matrix<Scalar> right = compute_adjoint(g, k);
      const TrianglePartition partitions(k, m.cols);
      return team.for_each(partitions.count, [&](Index partition) {
        const Index begin = partitions.start(partition),
                    count = partitions.start(partition + 1) - begin;
        add_product<Scalar>(f.rows_from_block_of(begin), right.columns(begin - k, count), -1,
                            m.columns(begin, count).rows_from_block_of(begin),
                            begin % m.block_rows);
      });
    }
  }
  for (Index col = k; col < m.cols; ++col)
    f.subtract([&](Index j) { return conj(g.get(col, j)); }, col, m.column(col));
}

}  // namespace tridiagonal_detail

// Reduces a Hermitian matrix to real tridiagonal form. An n x n `matrix` is that matrix, M. An n x
// (n + 1) `matrix` is [t, M] with a column t, and represents t t^H + M. Only the blocks of M on and
// below the diagonal are read.
template <class Scalar>
Tridiagonalization<Scalar> tridiagonalize(Matrix<Scalar> matrix, ExecutionContext context) {
  using Entry = Quaternion<Scalar>;
  const Index n = matrix.rows, border_cols = matrix.cols - n, first = 1 - border_cols;
  const MatrixView<Scalar> a = matrix, m = a.columns_from(border_cols);
  const auto get_panel_width = [](Index remaining) {
    if (!is_single_matrix<Scalar> || remaining <= tuning.tridiagonal_block_crossover)
      return Index(1);
    return tuning.panel_width > 0                   ? tuning.panel_width
           : remaining < tuning.wide_panel_min_size ? 8
                                                    : 16;
  };
  Tridiagonalization<Scalar> t{n,
                               Buffer<Scalar>(n),
                               Buffer<Scalar>(n + 1),
                               {{std::move(matrix), n - first, first}, Matrix<Scalar>(n, 1)}};
  t.off_diagonal[0] = t.off_diagonal[n] = Scalar(0);
  t.factor.phases.set(0, 0, Entry::one());
  const HermitianProduct<Scalar> hermitian_product(m);
  DeferredFactor<Scalar> f(n, 2 * get_panel_width(n)), g(n, 2 * get_panel_width(n));

  ThreadTeam::run_parallel(
      context.limit_threads(TrianglePartition(0, n).count), [&](ThreadTeam& team) {
        for (Index k = first; k <= n; ++k) {
          const MatrixView<Scalar> u = a.column(k - first);
          if (k > 0) {
            f.subtract([&](Index col) { return conj(g.get(k - 1, col)); }, k - 1, u);
            t.diagonal[k - 1] = u.get(k - 1).w;
          }
          if (k == n) break;
          const Reflector<Scalar> reflector = t.factor.householder_sequence.reflectors[k - first] =
              make_reflector(u, k);
          t.off_diagonal[k] = reflector.norm;
          t.factor.phases.set(
              k, 0,
              multiply_phases(reflector.phase, t.factor.phases.get(std::max<Index>(k - 1, 0))));
          // The last reflector has length 1 and only changes a sign, so the trailing update is
          // skipped.
          if (k + 1 == n) continue;

          const MatrixView<Scalar> w = f.get_unused_column(0);
          w.clear();
          hermitian_product.accumulate(k, u, w, team);
          g.compute_products(k, u, team);
          f.subtract([&](Index col) { return conj(g.get_product(col)); }, k, w);
          w.zero_rows_before(k);
          scale_matrix(w.rows_from_block_of(k), reflector.tau);
          Entry weight;
          compute_inner_products<1>(u.rows_from_block_of(k), w.rows_from_block_of(k), &weight);
          weight = Entry::real(reflector.tau * weight.w * RealOf<Scalar>(-0.5));
          add_columns<1>(u.rows_from_block_of(k), &weight, w.rows_from_block_of(k));
          f.commit_column();
          f.append(u, k);
          g.append(u, k);
          g.append(w, k);

          if (f.cols >= 2 * get_panel_width(n - k)) {
            tridiagonal_detail::flush<Scalar>(m, k, f, g, team);
            if (f.cols > 2) team.poll_cancellation();
            f.cols = g.cols = 0;
          }
        }
      });
  t.diagonal[0] = add_mul(t.diagonal[0], t.off_diagonal[0], t.off_diagonal[0]);
  return t;
}

}  // namespace qsvd
