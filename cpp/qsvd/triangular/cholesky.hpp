// A = L L^H for a Hermitian, positive definite A. L has a real, positive diagonal.
//
// Column k of L is column k of A minus the sum of L_j conj(l_kj) over the columns j < k, divided by
// the square root of the resulting diagonal entry. The columns are split recursively, as in lu.hpp,
// so that matrix products compute most of these sums.
#pragma once

#include "qsvd/runtime/thread_team.hpp"
#include "qsvd/triangular/singularity.hpp"
#include "qsvd/triangular/substitution.hpp"

namespace qsvd {
namespace cholesky_detail {

template <class Scalar>
struct Factorization {
  MatrixView<Scalar> a;
  Buffer<Scalar> diagonal;  // The original diagonal of the matrix.
  Scalar is_definite = Scalar(1);

  // Factors columns [first, end), which must already include the updates from all earlier columns.
  void factor_columns(Index first, Index end, ThreadTeam& team) {
    if (!is_single_matrix<Scalar> ||
        end - first <= std::max(a.block_rows, tuning.triangular_block_crossover))
      return eliminate(first, end);
    const Index size = choose_split_size<Scalar>(end - first), middle = first + size;
    factor_columns(first, middle, team);
    if (!any(Scalar(0) < is_definite)) return;
    const MatrixView<Scalar> left = a.columns(first, size);
    team.for_each_chunk(end - middle, tuning.chunk_size, 12, [&](Index offset, Index width) {
      const Index start = middle + offset;
      add_product<Scalar>(left.rows_from_block_of(start),
                          compute_adjoint(left.top_rows(start + width), start), -1,
                          a.columns(start, width).rows_from_block_of(start), start % a.block_rows);
    });
    factor_columns(middle, end, team);
  }

  void eliminate(Index first, Index end) {
    const Scalar zero(0), one(1);
    for (Index k = first; k < end; ++k) {
      const MatrixView<Scalar> column = a.column(k), lower = column.rows_from_block_of(k);
      add_all_columns(
          a.columns(first, k - first).rows_from_block_of(k),
          [&](Index col) { return -conj(a.get(k, first + col)); }, lower);
      const Scalar pivot = column.get(k).w;
      const auto is_positive = abs(diagonal[k]) * (2 * Limits<Scalar>::epsilon()) < pivot;
      is_definite = select(is_positive, is_definite, zero);
      const Scalar root = sqrt(select(is_positive, pivot, one));
      scale_matrix(lower, one / root);
      column.zero_rows_before(k);
      column.set(k, 0, Quaternion<Scalar>::real(root));
    }
  }
};

}  // namespace cholesky_detail

// On entry, `a` holds the lower triangle of A. On exit, `a` holds the Cholesky factor L. Returns
// the mask of the matrices that failed, because A is indefinite or singular to working precision.
template <class Scalar>
auto factor_cholesky(MatrixView<Scalar> a, ExecutionContext context) {
  cholesky_detail::Factorization<Scalar> factorization{a, Buffer<Scalar>(a.cols)};
  for (Index k = 0; k < a.cols; ++k) factorization.diagonal[k] = a.get(k, k).w;
  ThreadTeam::run_parallel(
      context.limit_threads(count_useful_threads(a.cols / 2)),
      [&](ThreadTeam& team) { factorization.factor_columns(0, a.cols, team); });
  const Scalar zero(0);
  if (any(zero < factorization.is_definite))
    factorization.is_definite = select(is_cholesky_singular(a, factorization.diagonal.data()), zero,
                                       factorization.is_definite);
  return equal(factorization.is_definite, zero);
}

}  // namespace qsvd
