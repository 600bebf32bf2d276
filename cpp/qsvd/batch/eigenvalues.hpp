// Hessenberg forms, Schur forms and right eigenvalues for batches in the caller's memory. The
// number of iterations differs between matrices, so each kernel call processes one matrix. Every
// matrix dimension must be nonzero.
#pragma once

#include "qsvd/batch/elimination.hpp"
#include "qsvd/schur/eigenvectors.hpp"

namespace qsvd {

// Calls body(batch index, context) for each matrix of `a`. `cost` is the time for one matrix,
// relative to that of its singular values.
template <class Real, class Body>
void for_each_matrix(const StridedBatch& a, double cost, ExecutionContext context,
                     const Body& body) {
  for_each_group_of<Real>(
      a.count(), cost * estimate_factorization_seconds(a) + 1e-6, context,
      [&](auto, Index index, ExecutionContext inner_context) { body(index, inner_context); });
}

// Multiplies `source` by `factor`, and stores it at `index`. Throws NonFiniteError on overflow.
template <class Real>
void store_rescaled(MatrixView<Real> source, Real factor, const StridedBatch& destination,
                    Index index, ExecutionContext context) {
  if (rescale(source, factor, context)) check_finite(source, context);
  MatrixGroup<Real>(destination, index, context).store(source);
}

// Factors a = Q H Q^H. Q is computed unless `q` has no columns.
template <class Real>
void reduce_hessenberg_batch(const StridedBatch& a, const StridedBatch& h, const StridedBatch& q,
                             ExecutionContext context) {
  for_each_matrix<Real>(a, 1, context, [&](Index index, ExecutionContext inner_context) {
    const Matrix<Real> matrix = load_group<Real>(a, index, inner_context);
    const Real factor = scale_to_safe_range<Real>(matrix, inner_context);
    const HouseholderSequence<Real> reflectors = reduce_to_hessenberg<Real>(matrix, inner_context);
    store_rescaled<Real>(matrix, factor, h, index, inner_context);
    if (q.cols.size > 0)
      MatrixGroup<Real>(q, index, inner_context).store(form_unitary(reflectors, inner_context));
  });
}

// Factors a = Z T Z^H.
template <class Real>
void factor_schur_batch(const StridedBatch& a, const StridedBatch& t, const StridedBatch& z,
                        ExecutionContext context) {
  for_each_matrix<Real>(a, 20, context, [&](Index index, ExecutionContext inner_context) {
    const SchurForm<Real> schur(load_group<Real>(a, index, inner_context), true, false,
                                inner_context);
    store_rescaled<Real>(schur.t, schur.scale_factor, t, index, inner_context);
    schur.balancing.restore_row_order(schur.z, inner_context);
    MatrixGroup<Real>(z, index, inner_context).store(schur.z);
  });
}

// Writes the eigenvalues of `a` to `w`, whose rows are contiguous complex numbers, and the
// eigenvectors to `v` unless `v` has no columns.
template <class Real>
void compute_eig_batch(const StridedBatch& a, const StridedBatch& w, const StridedBatch& v,
                       ExecutionContext context) {
  const bool with_vectors = v.cols.size > 0;
  for_each_matrix<Real>(a, 20, context, [&](Index index, ExecutionContext inner_context) {
    auto* const eigenvalues = reinterpret_cast<std::complex<Real>*>(w.get_address(index));
    const auto load = [&] { return load_group<Real>(a, index, inner_context); };
    // Scaling usually improves the eigenvalues, but can enlarge the residuals of the vectors.
    for (const bool allow_scaling : {true, false}) {
      const SchurForm<Real> schur(load(), with_vectors, allow_scaling, inner_context);
      for (Index k = 0; k < a.cols.size; ++k) {
        eigenvalues[k] = get_eigenvalue<Real>(schur.t, k) * schur.scale_factor;
        if (!std::isfinite(max_abs_component(eigenvalues[k]))) throw NonFiniteError();
      }
      if (!with_vectors) return;
      const Matrix<Real> vectors = compute_eigenvectors(schur, inner_context);
      if (!schur.is_scaled() ||
          has_small_residuals<Real>(load(), vectors, eigenvalues, inner_context))
        return MatrixGroup<Real>(v, index, inner_context).store(vectors);
    }
  });
}

}  // namespace qsvd
