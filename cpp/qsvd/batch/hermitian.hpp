// Eigendecompositions and Cholesky factorisations for batches in the caller's memory. Only the
// lower triangle and the real part of the diagonal are read. Every matrix dimension must be
// nonzero.
#pragma once

#include "qsvd/batch/groups.hpp"
#include "qsvd/hermitian/eigen.hpp"
#include "qsvd/svd/phase.hpp"
#include "qsvd/triangular/cholesky.hpp"

namespace qsvd {

// Makes the diagonal block of column `col` Hermitian, from the lower triangle of `a`, and zeroes
// the blocks above it.
template <class Scalar>
QSVD_INLINE void complete_hermitian_column(MatrixView<Scalar> a, Index col) {
  const Index block = col / a.block_rows;
  std::fill_n(a[col], block, Block<Scalar>::zero());
  for (Index row = block * a.block_rows; row < col; ++row) a.set(row, col, conj(a.get(col, row)));
  a.set(col, col, Quaternion<Scalar>::real(a.get(col, col).w));
}

// Loads the blocks of a Hermitian matrix on and below the diagonal, and zeroes the blocks above.
template <class Scalar>
Matrix<Scalar> load_hermitian(const StridedBatch& batch, Index batch_index,
                              ExecutionContext context) {
  const Index n = batch.rows.size;
  const MatrixGroup<Scalar> group(batch, batch_index, context);
  Matrix<Scalar> a(n, n, context);
  constexpr Index strip_width =
      is_single_matrix<Scalar> ? std::max<Index>(8, rows_per_block<Scalar>) : 2;
  for (Index first = 0; first < n; first += strip_width) {
    const Index end = std::min(n, first + strip_width);
    if (n > 1024) context.poll_cancellation();
    group.load(a.columns(first, end - first).rows_from_block_of(first), first, first);
    for (Index col = first; col < end; ++col) complete_hermitian_column<Scalar>(a, col);
  }
  return a;
}

// Writes the eigenvalues of `a` to `w`, and the eigenvectors of the largest eigenvalues to the
// columns of the row-major `v`.
template <class Real>
void compute_eigh_batch(const StridedBatch& a, const StridedBatch& w, const StridedBatch& v,
                        ExecutionContext context) {
  const Index n = a.rows.size;
  const bool with_vectors = v.cols.size > 0;
  for_each_group<Real>(
      a, estimate_factorization_seconds(a) / (with_vectors ? 1 : 2), context,
      [&]<class Scalar>(std::type_identity<Scalar>, Index first, ExecutionContext inner_context) {
        Matrix<Scalar> matrix = load_hermitian<Scalar>(a, first, inner_context);
        const Scalar scale_factor = scale_to_safe_range<Scalar>(matrix, inner_context);
        const MatrixGroup<Scalar> vectors(v, first, inner_context),
            values_output(w, first, inner_context);
        const Buffer<Scalar> values = compute_hermitian_eigen(
            std::move(matrix), v.cols.size, make_group_writer(vectors), inner_context);
        for (Index k = 0; k < n; ++k) values_output.store_real(k, 0, values[k] * scale_factor);
        if (!with_vectors) return;
        const Index end = std::min(a.count(), first + matrices_per_group<Scalar>);
        for (Index batch_index = first; batch_index < end; ++batch_index) {
          normalize_column_phases(reinterpret_cast<Quaternion<Real>*>(v.get_address(batch_index)),
                                  n, v.cols.size, inner_context);
        }
      });
}

// Returns the batch index of the first matrix that is not positive definite, or -1.
template <class Real>
Index factor_cholesky_batch(const StridedBatch& a, const StridedBatch& l,
                            ExecutionContext context) {
  FirstFailure first_failure;
  for_each_group<Real>(
      a, estimate_factorization_seconds(a) / 8, context,
      [&]<class Scalar>(std::type_identity<Scalar>, Index first, ExecutionContext inner_context) {
        if (first_failure.has_failure_before(first)) return;
        const Matrix<Scalar> matrix = load_hermitian<Scalar>(a, first, inner_context);
        const Scalar scale_factor = scale_for_headroom<Scalar>(matrix, inner_context);
        if (first_failure.record(factor_cholesky<Scalar>(matrix, inner_context), first)) return;
        rescale<Scalar>(matrix, sqrt(scale_factor), inner_context);
        MatrixGroup<Scalar>(l, first, inner_context).store(matrix);
      });
  return first_failure.batch_index();
}

}  // namespace qsvd
