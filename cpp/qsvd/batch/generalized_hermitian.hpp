// The generalised eigenproblem A V = B V diag(values), for a Hermitian A and a positive definite B,
// for batches in the caller's memory. Every matrix dimension must be nonzero.
//
// With B = L L^H, the eigenvalues are those of C = L^-1 A L^-H. If Y holds the eigenvectors of C,
// then V = L^-H Y, and V^H B V = I.
#pragma once

#include "qsvd/batch/hermitian.hpp"

namespace qsvd {
namespace generalized_detail {

// A Cholesky factor L, stored as L = L_1 D with a unit lower triangular L_1 and a diagonal D.
template <class Scalar>
class CholeskyFactor {
 public:
  // Takes over the memory of `l`. L^H is stored too if `with_adjoint`.
  CholeskyFactor(Matrix<Scalar> l, bool with_adjoint, ExecutionContext context)
      : adjoint_(with_adjoint ? compute_adjoint<Scalar>(l) : Matrix<Scalar>()),
        unit_lower_(std::move(l)),
        inverses_(unit_lower_.rows, 1),
        context_(context) {
    invert_diagonal<Scalar>(unit_lower_, inverses_);
    for (Index k = 0; k < unit_lower_.cols; ++k)
      scale_matrix(unit_lower_.column(k).rows_from_block_of(k), inverses_.get(k).w);
  }

  // b = L^-1 b.
  void solve(MatrixView<Scalar> b) const {
    const Index chunk_size = ThreadTeam::compute_chunk_size(b.cols, tuning.chunk_size, 12);
    parallel_for(context_, ceil_div(b.cols, chunk_size), [&](Index chunk) {
      const Index start = chunk * chunk_size;
      const MatrixView<Scalar> columns = b.columns(start, std::min(chunk_size, b.cols - start));
      solve_unit_lower<Scalar>(unit_lower_, columns, context_);
      for (Index col = 0; col < columns.cols; ++col) {
        for (Index block = 0; block < columns.block_count(); ++block)
          columns[col][block] = columns[col][block] * inverses_.data[block].w;
      }
    });
  }

  // b = L^-H b.
  void solve_adjoint(MatrixView<Scalar> b) const {
    solve_upper<Scalar>(adjoint_, inverses_, b, context_);
  }

 private:
  Matrix<Scalar> adjoint_, unit_lower_, inverses_;
  ExecutionContext context_;
};

// Returns the blocks of C = L^-1 A L^-H on and below the diagonal, given those of A.
template <class Scalar>
Matrix<Scalar> reduce_to_standard_form(Matrix<Scalar> a, const CholeskyFactor<Scalar>& factor) {
  Matrix<Scalar> c = compute_adjoint<Scalar>(a);
  for (Index col = 0; col < a.cols; ++col) std::copy_n(c[col], col / a.block_rows, a[col]);
  c = {};
  factor.solve(a);
  c = compute_adjoint<Scalar>(a);
  factor.solve(c);
  for (Index col = 0; col < c.cols; ++col) complete_hermitian_column<Scalar>(c, col);
  return c;
}

// Divides `a` by a power of two so that its largest component is at least 1, and returns that
// divisor. Unlike scaling down, this cannot make the small entries of a graded matrix underflow.
template <class Scalar>
Scalar scale_up_to_one(MatrixView<Scalar> a, ExecutionContext context) {
  const Scalar power =
      reduce_max_rows<Scalar>(floor_power_of_two(LanesOf<Scalar>(compute_max_abs(a, context))));
  const Scalar one(1), scale_factor = min(max(power, Scalar(Limits<Scalar>::min())), one);
  rescale(a, one / scale_factor, context);
  return scale_factor;
}

// Multiplies each value by the product of `factors` and divides it by `divisor`. These are powers
// of two, whose exponents are added first, because a partial product may overflow or underflow.
template <class Scalar>
void undo_scalings(Scalar* values, Index count, std::initializer_list<Scalar> factors,
                   Scalar divisor) {
  for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane) {
    int exponent = -std::ilogb(get_lane(divisor, lane));
    for (const Scalar& factor : factors) exponent += std::ilogb(get_lane(factor, lane));
    for (Index k = 0; k < count; ++k)
      get_lane(values[k], lane) = std::ldexp(get_lane(values[k], lane), exponent);
  }
}

}  // namespace generalized_detail

// Writes the eigenvalues to `w`, and the eigenvectors to the row-major `v` unless `v` has no
// columns. Returns the batch index of the first matrix of `b` that is not positive definite, or -1.
template <class Real>
Index compute_generalized_eigh_batch(const StridedBatch& a, const StridedBatch& b,
                                     const StridedBatch& w, const StridedBatch& v,
                                     ExecutionContext context) {
  using namespace generalized_detail;
  const Index n = a.rows.size;
  const bool with_vectors = v.cols.size > 0;
  FirstFailure first_failure;
  const auto solve = [&]<class Scalar>(std::type_identity<Scalar>, Index first,
                                       ExecutionContext inner_context) {
    if (first_failure.has_failure_before(first)) return;
    Matrix<Scalar> l = load_hermitian<Scalar>(b, first, inner_context);
    const Scalar b_scale = scale_for_headroom<Scalar>(l, inner_context);
    if (first_failure.record(factor_cholesky<Scalar>(l, inner_context), first)) return;
    const CholeskyFactor<Scalar> factor(std::move(l), with_vectors, inner_context);

    Matrix<Scalar> c = load_hermitian<Scalar>(a, first, inner_context);
    const Scalar a_headroom = scale_for_headroom<Scalar>(c, inner_context),
                 a_scale = scale_up_to_one<Scalar>(c, inner_context);
    c = reduce_to_standard_form(std::move(c), factor);
    const Scalar c_scale = scale_to_safe_range<Scalar>(c, inner_context);

    // The columns of V are stored with norm 1, as the phase normalisation requires.
    const MatrixGroup<Scalar> vectors(v, first, inner_context);
    const Buffer<Scalar> norms(n);
    const auto store_vectors = [&](MatrixView<Scalar> y, Index, Index first_col) {
      factor.solve_adjoint(y);
      for (Index col = 0; col < y.cols; ++col) {
        const Scalar scale = scale_to_safe_range(y.column(col), inner_context),
                     norm = sqrt(compute_squared_norm(y.column(col)));
        scale_matrix(y.column(col), Scalar(1) / norm);
        norms[first_col + col] = norm * scale / sqrt(b_scale);
      }
      vectors.store(y, 0, first_col);
    };
    const Buffer<Scalar> values = compute_hermitian_eigen<Scalar>(
        std::move(c), v.cols.size, std::cref(store_vectors), inner_context);
    undo_scalings(values.data(), n, {a_headroom, a_scale, c_scale}, b_scale);
    const MatrixGroup<Scalar> values_output(w, first, inner_context);
    for (Index k = 0; k < n; ++k) values_output.store_real(k, 0, values[k]);

    const Index matrix_count = std::min(a.count() - first, matrices_per_group<Scalar>);
    for (Index lane = 0; with_vectors && lane < matrix_count; ++lane) {
      auto* const entries = reinterpret_cast<Quaternion<Real>*>(v.get_address(first + lane));
      normalize_column_phases(entries, n, n, inner_context);
      for (Index row = 0; row < n; ++row) {
        for (Index col = 0; col < n; ++col)
          entries[row * n + col] = entries[row * n + col] * get_lane(norms[col], lane);
      }
    }
  };
  for_each_group<Real>(a, estimate_factorization_seconds(a) * (with_vectors ? 2 : 1), context,
                       solve);
  return first_failure.batch_index();
}

}  // namespace qsvd
