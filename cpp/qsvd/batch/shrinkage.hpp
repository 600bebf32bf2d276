// U f(S) V^H, where A = U S V^H, for batches in the caller's memory. Every matrix dimension must be
// nonzero.
#pragma once

#include "qsvd/batch/groups.hpp"
#include "qsvd/svd/right_svd.hpp"

namespace qsvd {
namespace shrinkage_detail {

// Returns `a`, or its conjugate transpose if `a` has fewer rows than columns.
inline StridedBatch make_tall(StridedBatch a) {
  if (a.rows.size < a.cols.size) a.conjugate_transpose();
  return a;
}

// A factorisation problem that does not compute U (`left_cols` is 0). Its `store_left` callback,
// which normally stores U, is reused to write U f(S) V^H to `result`.
template <class Scalar>
struct ShrinkageProblem : GroupProblem<Scalar> {
  ShrinkageProblem(const StridedBatch& a, const StridedBatch& result, Index first,
                   ExecutionContext context)
      : GroupProblem<Scalar>(a, result, first, context) {
    this->left_cols = 0;
  }
};

}  // namespace shrinkage_detail

// Computes U max(S - tau, 0) V^H. `tau` has one column of float64 thresholds per matrix.
template <class Real>
void shrink_batch(const StridedBatch& matrices, const StridedBatch& tau, const StridedBatch& out,
                  ExecutionContext context) {
  using namespace shrinkage_detail;
  const StridedBatch a = make_tall(matrices), result = make_tall(out);
  const Index n = a.cols.size;
  for_each_group<Real>(
      a, estimate_factorization_seconds(a), context,
      [&]<class Scalar>(std::type_identity<Scalar>, Index first, ExecutionContext inner_context) {
        ShrinkageProblem<Scalar> problem(a, result, first, inner_context);
        const MatrixGroup<Scalar> thresholds(tau, first, inner_context);
        double min_threshold = Limits<double>::infinity();
        for (Index k = 0; k < n; ++k)
          min_threshold = min(min_threshold, thresholds.read_real(0, k));
        RightSvd<Scalar> svd = compute_right_svd<Scalar>(problem, min_threshold, inner_context);
        for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane) {
          for (Index k = 0; k < n; ++k) {
            const double threshold =
                thresholds.read_real(lane, k) / get_lane(svd.scale_factor, lane);
            Real& value = get_lane(svd.values[k], lane);
            value = value > threshold ? Real((value - threshold) / value) : 0;
          }
        }
        store_weighted<Scalar>(problem, svd, svd.values.data(), problem.store_left, inner_context);
      });
}

// A callback (weights, output, context) that writes A V diag(weights) V^H. `weights` has one
// float64 column per matrix.
using Reweighting = std::function<void(const StridedBatch&, const StridedBatch&, ExecutionContext)>;

// Computes the SVD of each matrix. Writes the matrix's scale factor to `scale_factors`, and its
// singular values divided by that factor to `s`. The returned callback reads `matrices` again, so
// their memory must outlive the callback.
template <class Real>
Reweighting start_reweighting(const StridedBatch& matrices, const StridedBatch& s,
                              const StridedBatch& scale_factors, ExecutionContext context) {
  using namespace shrinkage_detail;
  const StridedBatch a = make_tall(matrices);
  const Index n = a.cols.size;
  const auto factor_batch = [&]<class Scalar>(std::type_identity<Scalar>) -> Reweighting {
    constexpr Index size = matrices_per_group<Scalar>;
    const auto saved_svds =
        std::make_shared<std::vector<std::optional<RightSvd<Scalar>>>>(ceil_div(a.count(), size));
    for_each_group_of<Scalar>(a.count(), estimate_factorization_seconds(a), context,
                              [&](auto, Index first, ExecutionContext inner_context) {
                                ShrinkageProblem<Scalar> problem(a, a, first, inner_context);
                                const auto& svd = (*saved_svds)[first / size].emplace(
                                    compute_right_svd<Scalar>(problem, 0, inner_context));
                                const MatrixGroup<Scalar> values_output(s, first, inner_context);
                                for (Index k = 0; k < n; ++k)
                                  values_output.store_real(k, 0, svd.values[k]);
                                MatrixGroup<Scalar>(scale_factors, first, inner_context)
                                    .store_real(0, 0, svd.scale_factor);
                              });
    return [a, n, saved_svds](const StridedBatch& weights, const StridedBatch& out,
                              ExecutionContext later_context) {
      const StridedBatch result = make_tall(out);
      const double seconds = estimate_factorization_seconds(a) / 4;
      for_each_group_of<Scalar>(
          a.count(), seconds, later_context,
          [&](auto, Index first, ExecutionContext inner_context) {
            const ShrinkageProblem<Scalar> problem(a, result, first, inner_context);
            const MatrixGroup<Scalar> weights_input(weights, first, inner_context);
            const Buffer<Scalar> factors(n);
            for (Index lane = 0; lane < size; ++lane) {
              for (Index k = 0; k < n; ++k)
                get_lane(factors[k], lane) = Real(weights_input.read_real(lane, k));
            }
            store_weighted<Scalar>(problem, *(*saved_svds)[first / size], factors.data(),
                                   problem.store_left, inner_context);
          });
    };
  };
  return should_use_lanes(a.count(), a.rows.size, n)
             ? factor_batch(std::type_identity<Lanes<Real>>{})
             : factor_batch(std::type_identity<Real>{});
}

}  // namespace qsvd
