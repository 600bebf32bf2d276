// Singular values of an 8-bit tile A from its exact Gram matrix, with about half the arithmetic of
// an SVD.
//
// An eigenvalue of the Gram matrix A^H A has an error of up to delta = epsilon * trace, so a
// singular value s has an error of delta / s, which is too large for the smallest values. Their
// right singular vectors V are found by inverse iteration, and those values are recomputed from
// A V. Every value then has an absolute error below `tolerance` times the largest value.
#pragma once

#include "qsvd/hermitian/eigen.hpp"
#include "qsvd/hermitian/inverse_iteration.hpp"
#include "qsvd/svd/householder_svd.hpp"
#include "qsvd/tiles/pixel_gram.hpp"

namespace qsvd {
namespace tile_detail {

inline constexpr double tolerance = 1e-11;

// Counts the rows of `tile` that equal the previous row, and likewise the columns, and returns the
// larger count. Each repeat lowers the rank by one, so this cheaply detects constant regions.
inline Index count_repeated_lines(const PixelTile& tile) {
  const Index n = tile.size();
  const auto count_repeats = [&](const auto& pixel) {
    Index count = 0;
    for (Index line = 1; line < n; ++line) {
      Index match_length = 0;
      while (match_length < 3 * n && pixel(line, match_length / 3, match_length % 3) ==
                                         pixel(line - 1, match_length / 3, match_length % 3))
        ++match_length;
      count += match_length == 3 * n;
    }
    return count;
  };
  return std::max(count_repeats(tile), count_repeats([&](Index col, Index row, Index channel) {
                    return tile(row, col, channel);
                  }));
}

// Writes the singular values of A V to `values`, where V is an orthonormal basis of the
// eigenvectors of A^H A for the `count` given `eigenvalues`. Returns false if the computed
// eigenvectors are nearly linearly dependent.
inline bool refine_small_values(const FactorizationProblem<double>& a,
                                const Tridiagonalization<double>& t, const double* eigenvalues,
                                Index count, double delta, double* values,
                                ExecutionContext context) {
  const Index n = a.cols;
  Matrix<double> vectors(n, count);
  run_inverse_iteration(t, eigenvalues, delta, vectors);
  const Matrix<double> basis(n, count), projected(n, count);
  const Qr<double> qr = factor_qr(std::move(vectors), context);
  for (Index col = 0; col < count; ++col) {
    if (qr.q.reflectors[col].norm < 1e-3) return false;
  }
  qr.q.back_transform(0, {}, count, make_writer<double>(basis), context);
  // `vectors` is real, so its reflectors and its orthonormal basis are real too.
  const auto entry = [&](Index row, Index col) { return basis.get(row, col).w; };
  t.factor.back_transform(n, entry, count, make_writer<double>(basis), context);
  projected.clear();
  for (Index first = 0; first < n; first += 16) {
    const Matrix<double> slice(n, std::min<Index>(16, n - first));
    a.load(slice, 0, first);
    for (Index col = 0; col < count; ++col) {
      add_all_columns<double>(
          slice, [&](Index row) { return basis.get(first + row, col); }, projected.column(col));
    }
  }
  FactorizationProblem<double> projected_problem{n, count, make_reader<double>(projected), 0, {}};
  compute_householder_svd<double>(projected_problem, values, {}, context);
  return true;
}

}  // namespace tile_detail

// Writes the singular values of `tile` to `values`, using the eigenvalues of its Gram matrix.
// Returns false, leaving `values` undefined, if the rank is so low that the Householder SVD is
// faster, or if a recomputed small singular value disagrees with its eigenvalue.
inline bool compute_values_from_gram(const PixelTile& tile, const FactorizationProblem<double>& a,
                                     double* values, ExecutionContext context) {
  using namespace tile_detail;
  const Index n = tile.size();
  if (count_repeated_lines(tile) > n / 6) return false;
  Matrix<double> bordered = compute_bordered_gram(tile);
  double trace = 0;
  for (Index k = 0; k < n; ++k) trace += bordered.get(k, k + 1).w;
  const double delta = Limits<double>::epsilon() * trace;
  const Tridiagonalization<double> t = tridiagonalize(std::move(bordered), context);

  Bidiagonal<double> b(n);
  if (!factor_shifted_cholesky(t, delta, b)) return false;
  compute_real_svd(b, false, false, context);
  std::vector<double> eigenvalues(n);
  Index accurate_count = 0;
  for (Index k = 0; k < n; ++k) {
    eigenvalues[k] = b.diagonal[k] * b.diagonal[k] - delta;
    const double root = sqrt(max(eigenvalues[k], 0.0));
    values[k] = root / sqrt(double(n));
    if (delta < tolerance * b.diagonal[0] * root) accurate_count = k + 1;
  }
  if (accurate_count == n) return true;
  // Lowers `accurate_count` until a gap of 1000 * delta separates the accepted eigenvalues from the
  // smaller ones to be recomputed, because inverse iteration needs that gap.
  while (accurate_count > 0 &&
         eigenvalues[accurate_count - 1] - eigenvalues[accurate_count] < 1000 * delta)
    --accurate_count;
  if (accurate_count < n / 2 + 1) return false;

  if (!refine_small_values(a, t, &eigenvalues[accurate_count], n - accurate_count, delta,
                           values + accurate_count, context))
    return false;
  for (Index k = accurate_count; k < n; ++k) {
    if (!(abs(double(n) * values[k] * values[k] - eigenvalues[k]) <= delta)) return false;
    values[k] = min(values[k], values[k - 1]);
  }
  return true;
}

}  // namespace qsvd
