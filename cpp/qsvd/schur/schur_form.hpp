// A = scale_factor P D Z T Z^H D^-1 P^T, where P and D come from balancing, Z is unitary, and T is
// upper triangular with a complex diagonal.
#pragma once

#include "qsvd/schur/balancing.hpp"
#include "qsvd/schur/qr_iteration.hpp"

namespace qsvd {

template <class Real>
struct SchurForm {
  Matrix<Real> t;
  Real scale_factor;
  Balancing<Real> balancing;
  Matrix<Real> z;
  // The Frobenius norm of the active block. Eigenvalues outside that block are exact.
  Real active_norm = 0;

  // Without `with_vectors`, `z` is empty and only the diagonal of `t` is valid.
  SchurForm(Matrix<Real> a, bool with_vectors, bool allow_scaling, ExecutionContext context)
      : t(std::move(a)),
        scale_factor(scale_for_headroom<Real>(t, context)),
        balancing(t, allow_scaling, context) {
    // Only the active block is squared, so it is scaled alone, and other entries cannot underflow.
    Real block_factor = 1;
    update_active_block([&](MatrixView<Real> block) {
      block_factor = scale_to_safe_range(block, context);
      active_norm = compute_frobenius_norm(block) * block_factor;
    });
    {
      const HouseholderSequence<Real> q = reduce_to_hessenberg<Real>(t, context);
      if (with_vectors) z = form_unitary(q, context);
    }
    QrIteration<Real>::run(t, z, context);
    update_active_block([&](MatrixView<Real> block) { rescale(block, block_factor, context); });
  }

  bool is_scaled() const { return !balancing.exponents.empty(); }

 private:
  template <class Update>
  void update_active_block(const Update& update) {
    const Index first = balancing.first, size = balancing.end - first;
    if (size == t.cols) return update(t);
    const Matrix<Real> block = copy_diagonal_block<Real>(t, first, balancing.end);
    update(block);
    copy_rows<Real>(block, 0, t.columns_from(first), first, size);
  }
};

}  // namespace qsvd
