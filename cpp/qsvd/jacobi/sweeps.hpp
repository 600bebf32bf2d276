// One-sided Jacobi: rotates pairs of columns until all are orthogonal to working precision.
//
// For columns x and y, multiplying y from the right by a unit quaternion makes x^H y real. A real
// rotation by the smaller angle with tan(2 angle) = 2 |x^H y| / (|y|^2 - |x|^2) then makes x^H y
// zero. At convergence, the column norms are the singular values.
#pragma once

#include <span>

#include "qsvd/core/errors.hpp"
#include "qsvd/core/product.hpp"
#include "qsvd/core/tuning_parameters.hpp"
#include "qsvd/runtime/thread_team.hpp"

namespace qsvd {
namespace jacobi_detail {

// Columns with a norm below `min_norm` are not rotated, because their squares are close to
// underflow.
inline constexpr double min_norm = 0x1p-480;

// Replaces columns x and y by cosine * x - sine * y' and sine * x + cosine * y', where
// y' = y * phase has a real inner product with x.
template <class Scalar>
struct JacobiRotation {
  Index first, second;
  Quaternion<Scalar> phase;
  Scalar cosine, sine;

  // Rotates columns `first` and `second` of `a`, and returns their new squared norms.
  QSVD_INLINE std::pair<Scalar, Scalar> apply(MatrixView<Scalar> a) const {
    using Simd = LanesOf<Scalar>;
    Block<Scalar> phase_block = broadcast(phase);
    const Simd c = cosine, s = sine;
    Block<Scalar>* const xs = a[first];
    Block<Scalar>* const ys = a[second];
    Simd x_squared_norm(0.0), y_squared_norm(0.0);
    for (Index block = 0, block_count = a.block_count(); block < block_count; ++block) {
      Block<Scalar> x = xs[block], y = ys[block] * phase_block;
      x_squared_norm = x_squared_norm + squared_modulus(xs[block] = add_scaled(x * c, y, -s));
      y_squared_norm = y_squared_norm + squared_modulus(ys[block] = add_scaled(y * c, x, s));
    }
    return {reduce_sum_rows<Scalar>(x_squared_norm), reduce_sum_rows<Scalar>(y_squared_norm)};
  }

  // On entry, `phase` holds the inner product x^H y of the two columns. Returns whether any lane
  // needs a rotation; the other lanes get the identity. All quantities are relative to the two
  // norms, which may differ by hundreds of orders of magnitude.
  QSVD_INLINE bool compute_angle(const Scalar* norms, double tolerance) {
    const Scalar zero(0), one(1), norm_threshold(min_norm);
    const Scalar smaller = min(norms[first], norms[second]),
                 larger = max(norms[first], norms[second]);
    const Scalar reciprocal = one / select(smaller < norm_threshold, one, smaller * larger);
    const Quaternion<Scalar> normalized_product = phase * reciprocal;
    const Scalar square = squared_modulus(normalized_product);
    const auto needs_rotation =
        mask_and(norm_threshold <= smaller, Scalar(tolerance * tolerance) < square);
    if (!any(needs_rotation)) return false;

    const Scalar product_modulus = sqrt(select(needs_rotation, square, one)),
                 ratio = smaller / max(larger, norm_threshold);
    const Scalar gap = (one - ratio) * (one + ratio),
                 off_diagonal = (product_modulus + product_modulus) * ratio;
    const Scalar tangent = select(
        needs_rotation, off_diagonal / (gap + sqrt(gap * gap + off_diagonal * off_diagonal)), zero);
    cosine = one / sqrt(one + tangent * tangent);
    sine = cosine * select(norms[first] < norms[second], tangent, -tangent);
    phase = Quaternion<Scalar>::where(
        needs_rotation, conj(normalized_product) * (one / product_modulus), phase.one());
    return true;
  }
};

// Rotates `count` disjoint column pairs, interleaving their steps to hide latency. Returns the
// number of pairs that were rotated, and moves those pairs to the front of `pairs`.
template <class Scalar>
QSVD_FLATTEN Index orthogonalize_pairs(MatrixView<Scalar> a, MatrixView<Scalar> rotations,
                                       Scalar* norms, JacobiRotation<Scalar>* pairs, Index count,
                                       double tolerance) {
  for (JacobiRotation<Scalar>& pair : std::span(pairs, count))
    compute_inner_products<1>(a.column(pair.first), a.column(pair.second), &pair.phase);
  Index rotated_count = 0;
  for (JacobiRotation<Scalar>& pair : std::span(pairs, count)) {
    if (pair.compute_angle(norms, tolerance)) pairs[rotated_count++] = pair;
  }
  for (const JacobiRotation<Scalar>& pair : std::span(pairs, rotated_count)) {
    const auto [first, second] = pair.apply(a);
    norms[pair.first] = sqrt(first);
    norms[pair.second] = sqrt(second);
    if (rotations.rows > 0) pair.apply(rotations);
  }
  return rotated_count;
}

// Returns the blocks of a^H a on and below the diagonal.
template <class Scalar>
Matrix<Scalar> compute_column_gram(MatrixView<Scalar> a, ThreadTeam& team) {
  const Matrix<Scalar> rows = compute_adjoint(a);
  Matrix<Scalar> gram(a.cols, a.cols);
  gram.clear();
  team.for_each_chunk(a.cols, tuning.chunk_size, 48, [&](Index first, Index count) {
    add_product<Scalar>(rows.rows_from_block_of(first), a.columns(first, count), 1,
                        gram.columns(first, count).rows_from_block_of(first), 0);
  });
  return gram;
}

}  // namespace jacobi_detail

// Orthogonalises the columns of `a`, and returns their norms. The same rotations are applied to
// `rotations`, which may have no rows.
template <class Scalar>
Buffer<Scalar> run_jacobi_sweeps(MatrixView<Scalar> a, MatrixView<Scalar> rotations,
                                 ExecutionContext context) {
  Buffer<Scalar> norms(a.cols);
  for (Index col = 0; col < a.cols; ++col) norms[col] = sqrt(compute_squared_norm(a.column(col)));
  const double tolerance = (4 + sqrt(static_cast<double>(a.rows))) * Limits<double>::epsilon();
  constexpr Index max_block_size = 16;
  const Index block_size = std::min(max_block_size, tuning.jacobi_block_size),
              block_count = ceil_div(a.cols, block_size);

  // A pair is checked again only if one of its columns has been rotated since the last check.
  std::vector<Index> last_rotated_sweep(a.cols, -1);
  ThreadTeam::run_parallel(context.limit_threads(block_count / 4), [&](ThreadTeam& team) {
    for (Index sweep = 0; sweep < tuning.max_jacobi_sweeps; ++sweep) {
      // If the last sweep rotated many columns, one Gram matrix product is the fastest way to find
      // the pairs that are already orthogonal.
      const Index recently_rotated_count = std::ranges::count(last_rotated_sweep, sweep - 1);
      const bool use_gram =
          is_single_matrix<Scalar> && block_count > 2 && 3 * recently_rotated_count > a.cols;
      const Matrix<Scalar> gram =
          use_gram ? jacobi_detail::compute_column_gram(a, team) : Matrix<Scalar>();
      const auto is_known_orthogonal = [&](Index i, Index j) {
        if (std::max(last_rotated_sweep[i], last_rotated_sweep[j]) < sweep - 1) return true;
        const Scalar bound = norms[i] * norms[j] * tolerance;
        return use_gram && any(Scalar(0) < bound) &&
               any(squared_modulus(gram.get(j, i) * (Scalar(1) / bound)) < Scalar(1));
      };
      // Pairs (i, j) with equal i + j are disjoint, and processing the sums in ascending order is
      // equivalent to the row-cyclic ordering. This ordering is used for pairs of blocks, and for
      // the column pairs within two blocks.
      for (Index block_index_sum = 0; block_index_sum < 2 * block_count - 1; ++block_index_sum) {
        const Index first_block = std::max<Index>(0, block_index_sum - block_count + 1);
        team.for_each(block_index_sum / 2 - first_block + 1, [&](Index task) {
          const Index left = (first_block + task) * block_size,
                      right = block_index_sum * block_size - left;
          const Index rows = std::min(block_size, a.cols - left),
                      cols = std::min(block_size, a.cols - right);
          jacobi_detail::JacobiRotation<Scalar> pairs[max_block_size];
          for (Index column_index_sum = 0; column_index_sum < rows + cols - 1; ++column_index_sum) {
            Index count = 0;
            for (Index k = std::max<Index>(0, column_index_sum - cols + 1);
                 k < std::min(rows, column_index_sum + 1); ++k) {
              const Index i = left + k, j = right + column_index_sum - k;
              if (i >= j || is_known_orthogonal(i, j)) continue;
              pairs[count].first = i;
              pairs[count++].second = j;
            }
            count = orthogonalize_pairs(a, rotations, norms.data(), pairs, count, tolerance);
            for (const auto& pair : std::span(pairs, count))
              last_rotated_sweep[pair.first] = last_rotated_sweep[pair.second] = sweep;
          }
        });
      }
      if (std::find(last_rotated_sweep.begin(), last_rotated_sweep.end(), sweep) ==
          last_rotated_sweep.end())
        return;
    }
    throw ConvergenceError();
  });
  return norms;
}

}  // namespace qsvd
