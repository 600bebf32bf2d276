// Triangular systems for batches in the caller's memory. Every matrix dimension must be nonzero.
#pragma once

#include "qsvd/batch/streaming_substitution.hpp"

namespace qsvd {

// x = U^-1 b, where U is the upper triangle of `a`. `b` and `x` may be the same array. Returns the
// batch index of the first singular matrix, or -1.
template <class Real>
Index solve_upper_batch(const StridedBatch& a, bool unit_diagonal, const StridedBatch& b,
                        const StridedBatch& x, ExecutionContext context) {
  const Index n = a.rows.size, cols = x.cols.size;
  const Index chunk_size = ThreadTeam::compute_chunk_size(cols, tuning.chunk_size, 12);
  const double seconds = estimate_seconds(n + 8, n + 8, cols + 8) / 2;
  FirstFailure first_failure;
  const auto solve = [&]<class Scalar>(std::type_identity<Scalar>, Index first,
                                       ExecutionContext inner_context) {
    const MatrixGroup<Scalar> input(b, first, inner_context), output(x, first, inner_context);
    parallel_for(
        inner_context.limit_threads_by_cost(seconds), ceil_div(cols, chunk_size), [&](Index chunk) {
          if (first_failure.has_failure_before(first + 1)) return;
          const Index start = chunk * chunk_size;
          const Matrix<Scalar> columns(n, std::min(chunk_size, cols - start), inner_context);
          input.load(columns, 0, start);
          if constexpr (is_single_matrix<Scalar>) {
            using Streaming = StreamingSubstitution<Scalar>;
            if (Streaming::is_faster(n, columns.cols)) {
              if (Streaming(a, first, unit_diagonal, columns, inner_context).try_solve())
                return output.store(columns, 0, start);
              input.load(columns, 0, start);
            }
          }
          // A copy of the whole triangle can be scaled away from overflow and underflow.
          const Matrix<Scalar> storage(n, n + 1, inner_context);
          const MatrixView<Scalar> triangle = storage.columns(0, n), inverses = storage.column(n);
          load_upper_triangle(MatrixGroup<Scalar>(a, first, inner_context), 0, unit_diagonal,
                              triangle);
          const Scalar scale_factor = scale_for_headroom(triangle, inner_context);
          if (first_failure.record(invert_diagonal(triangle, inverses), first)) return;
          substitute_with_headroom<Scalar>(columns, scale_factor, inner_context, [&] {
            solve_upper<Scalar>(triangle, inverses, columns, inner_context);
          });
          output.store(columns, 0, start);
        });
  };
  for_each_group<Real>(a, seconds, context, solve);
  return first_failure.batch_index();
}

// As solve_upper_batch, for the lower triangle of `a`.
template <class Real>
Index solve_lower_batch(StridedBatch a, bool unit_diagonal, StridedBatch b, StridedBatch x,
                        ExecutionContext context) {
  // Reversing the rows and the columns makes a lower triangle upper.
  const auto reverse_axis = [](StridedBatch& matrices, StridedBatch::Axis& axis) {
    matrices.data += (axis.size - 1) * axis.stride;
    axis.stride = -axis.stride;
  };
  for (StridedBatch* matrices : {&a, &b, &x}) reverse_axis(*matrices, matrices->rows);
  reverse_axis(a, a.cols);
  return solve_upper_batch<Real>(a, unit_diagonal, b, x, context);
}

}  // namespace qsvd
