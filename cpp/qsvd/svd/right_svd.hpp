// The singular values of a tall A, and its leading right singular vectors on demand.
//
// These suffice for U f(S) V^H, which equals A V diag(f(S) / S) V^H. There are two methods. The
// first is the Householder SVD without U. The second is the eigendecomposition of the Gram matrix
// A^H A, which takes about half the time, or a quarter for a very tall A. Its error of
// epsilon |A|^2 perturbs a singular value s by epsilon |A|^2 / (2 s), so it is used only if the
// relevant singular values are large enough.
#pragma once

#include <optional>

#include "qsvd/hermitian/eigen.hpp"
#include "qsvd/qr/tall_skinny.hpp"

namespace qsvd {

template <class Scalar>
struct RightSvd {
  Buffer<Scalar> values;  // The singular values of A / scale_factor, in descending order.
  Scalar scale_factor;
  BidiagonalFactor<Scalar> factor;
  RealMatrix<Scalar> real_vectors;

  Matrix<Scalar> compute_leading_vectors(Index count, ExecutionContext context) const {
    Matrix<Scalar> v(real_vectors.size(), count, context);
    factor.back_transform(v.rows, real_vectors, count, make_writer<Scalar>(v), context);
    return v;
  }
};

// Returns the row count of a strip of `cols` columns that fits the L2 cache.
inline Index choose_strip_height(Index cols) {
  return ceil_div(tuning.strip_entries, 64 * cols) * 32;
}

namespace right_svd_detail {

template <class Scalar>
RightSvd<Scalar> compute_by_householder(FactorizationProblem<Scalar>& original,
                                        ExecutionContext context) {
  std::optional<RightSvd<Scalar>> result;
  const auto solve = [&](FactorizationProblem<Scalar>& problem) {
    auto [b, left, right] = bidiagonalize(problem.load_scaled(context), true, context);
    left = {};
    RealVectors<Scalar> vectors = compute_real_svd(b, false, true, context);
    const Scalar scale_factor = std::exchange(original.scale_factor, Scalar(1));
    for (Index k = 0; k < b.size; ++k) b.diagonal[k] = problem.undo_scaling(b.diagonal[k]);
    result = {std::move(b.diagonal), scale_factor, std::move(right), std::move(vectors.v)};
  };
  solve_with_qr_first<Scalar>(original, tuning.qr_first_percent_values, std::cref(solve), context);
  return std::move(*result);
}

// Returns the blocks of A^H A on and below the diagonal. To limit rounding error, the sum has three
// levels: over `height` rows, over `segment_rows` rows, and over all rows.
template <class Real>
Matrix<Real> compute_gram_matrix(const FactorizationProblem<Real>& a, ExecutionContext context) {
  const Index n = a.cols, height = std::clamp<Index>(choose_strip_height(n), 64, 256);
  const Index segment_rows = height * ceil_div(std::max(8 * n, 32 * height), height);
  std::vector<Matrix<Real>> sums(ceil_div(a.rows, segment_rows));
  for (Matrix<Real>& sum : sums) (sum = Matrix<Real>(n, n, context)).clear();
  const TrianglePartition partitions(0, n);
  const ExecutionContext parallel_context =
      context.limit_threads_by_cost(estimate_seconds(a.rows, n, n / 2 + 8));
  parallel_for(parallel_context, std::ssize(sums) * partitions.count, [&](Index task) {
    const Index first = task / partitions.count * segment_rows,
                end = std::min(a.rows, first + segment_rows);
    const Index begin = partitions.start(task % partitions.count),
                skipped_cols = begin % rows_per_block<Real>;
    const Index count = partitions.start(task % partitions.count + 1) - begin;
    const MatrixView<Real> sum =
        sums[task / partitions.count].columns(begin, count).rows_from_block_of(begin);
    const Matrix<Real> storage(std::min(height, end - first), sum.rows);
    const Matrix<Real> strip_sum(sum.rows, count);
    for (Index row = first; row < end; row += height) {
      const MatrixView<Real> strip = storage.top_rows(std::min(height, end - row));
      a.load(strip, row, begin - skipped_cols);
      strip_sum.clear();
      add_product<Real>(compute_adjoint(strip), strip.columns(skipped_cols, count), 1, strip_sum,
                        skipped_cols);
      add_matrix<Real>(strip_sum, sum);
      context.poll_cancellation();
    }
  });
  for (std::size_t step = 1; step < sums.size(); step *= 2) {
    for (std::size_t k = 0; k + step < sums.size(); k += 2 * step)
      add_matrix<Real>(sums[k + step], sums[k]);
  }
  return std::move(sums[0]);
}

template <class Real>
double compute_frobenius_norm(const FactorizationProblem<Real>& a, ExecutionContext context) {
  const Matrix<Real> storage(std::min(a.rows, choose_strip_height(a.cols)), a.cols);
  double square = 0;
  for (Index row = 0; row < a.rows; row += storage.rows) {
    const MatrixView<Real> strip = storage.top_rows(std::min(storage.rows, a.rows - row));
    a.load(strip, row, 0);
    for (Index col = 0; col < a.cols; ++col) square += compute_squared_norm(strip.column(col));
    context.poll_cancellation();
  }
  return sqrt(square);
}

// Computes the RightSvd of `a` from its Gram matrix. Returns std::nullopt if the error could exceed
// the Householder SVD's relative error bound, rows * epsilon. In that bound, `rows` is capped at
// 4096, or at 32 in float32, to preserve enough digits.
template <class Real>
std::optional<RightSvd<Real>> compute_by_gram(const FactorizationProblem<Real>& a, double cutoff,
                                              ExecutionContext context) {
  const Index n = a.cols;
  const double max_norm_ratio = std::min<double>(double(a.rows), sizeof(Real) == 4 ? 32 : 4096);
  // Rejects the Gram method early if rows < 4 * cols, where small singular values are likely and
  // would be inaccurate. The exception is a `cutoff` (the size below which accuracy is not needed)
  // of at least the Frobenius norm divided by `max_norm_ratio`.
  if (a.rows < 4 * n &&
      !(cutoff > 0 && compute_frobenius_norm(a, context) <= max_norm_ratio * cutoff))
    return {};
  Matrix<Real> gram = compute_gram_matrix(a, context);
  double trace = 0;
  for (Index k = 0; k < n; ++k) trace += gram.get(k, k).w;
  const double min_trace = sqrt(Limits<Real>::min());
  if (!(min_trace < trace && trace < 1 / min_trace)) return {};
  const Real scale_factor = scale_to_safe_range<Real>(gram, context);
  Tridiagonalization<Real> t = tridiagonalize(std::move(gram), context);
  RealMatrix<Real> vectors = compute_tridiagonal_eigen(t, true, context);
  for (Index k = 0; k < n; ++k) t.diagonal[k] = sqrt(max(t.diagonal[k], Real(0)) * scale_factor);
  if (sqrt(trace) > max_norm_ratio * max<double>(cutoff, t.diagonal[0])) return {};
  sort_with_columns(t.diagonal.data(), n, descending, {&vectors});
  return RightSvd<Real>{std::move(t.diagonal), 1, std::move(t.factor), std::move(vectors)};
}

}  // namespace right_svd_detail

// Computes the singular values and right singular vectors of `a`. Singular values below `cutoff`
// may be inaccurate, but stay below `cutoff`.
template <class Scalar>
RightSvd<Scalar> compute_right_svd(FactorizationProblem<Scalar>& a, double cutoff,
                                   ExecutionContext context) {
  if constexpr (is_single_matrix<Scalar>) {
    if (a.rows * a.cols > tuning.gram_crossover_entries) {
      if (auto result = right_svd_detail::compute_by_gram(a, cutoff, context))
        return std::move(*result);
    }
  }
  return right_svd_detail::compute_by_householder(a, context);
}

// Passes A V diag(weights) V^H to `store`, one strip of rows at a time.
template <class Scalar>
void store_weighted(const FactorizationProblem<Scalar>& a, const RightSvd<Scalar>& svd,
                    const Scalar* weights, const SubmatrixTransfer<Scalar>& store,
                    ExecutionContext context) {
  const Index n = a.cols;
  Index rank = n;
  while (rank > 0 && !any(Scalar(0) < abs(weights[rank - 1]))) --rank;
  // Rounding `rank` up to whole column groups makes each lane's summation order independent of the
  // ranks in the other lanes.
  if (!is_single_matrix<Scalar>)
    rank = std::min(n, ceil_div(rank, column_group_size) * column_group_size);
  Matrix<Scalar> v = svd.compute_leading_vectors(rank, context);
  const Matrix<Scalar> vh = compute_adjoint<Scalar>(v);
  for (Index k = 0; k < rank; ++k) scale_matrix(v.column(k), weights[k]);
  // Forms V diag(weights) V^H first if that is cheaper, as it is for many rows and a high rank.
  // That product does not poll for Ctrl-C, so it is used only for n <= 512.
  const bool form_projector_first =
      is_single_matrix<Scalar> && n <= 512 && 2 * a.rows * rank > (a.rows + rank + 8 * n) * n;
  if (form_projector_first) v = multiply_matrices<Scalar>(v, vh);

  const Scalar safe_limit = sqrt(sqrt(Limits<Scalar>::min())), one(1);
  const Scalar scale_factor =
      select(mask_and(safe_limit < svd.scale_factor, svd.scale_factor < one / safe_limit), one,
             svd.scale_factor);
  const Index height = ThreadTeam::compute_chunk_size(a.rows, choose_strip_height(n), 32);
  const ExecutionContext parallel_context =
      context.limit_threads_by_cost(estimate_seconds(a.rows, n, 2 * rank + 8));
  parallel_for(parallel_context, ceil_div(a.rows, height), [&](Index chunk) {
    const Index row = chunk * height;
    Matrix<Scalar> strip(std::min(height, a.rows - row), n);
    a.load(strip, row, 0);
    rescale<Scalar>(strip, one / scale_factor, context);
    Matrix<Scalar> product = multiply_matrices<Scalar>(strip, v);
    if (form_projector_first) {
      std::swap(strip, product);
    } else {
      strip.clear();
      add_product<Scalar>(product, vh, 1, strip);
    }
    // Undoing the scaling may have overflowed.
    if (rescale<Scalar>(strip, scale_factor, context)) check_finite<Scalar>(strip);
    store(strip, row, 0);
  });
}

}  // namespace qsvd
