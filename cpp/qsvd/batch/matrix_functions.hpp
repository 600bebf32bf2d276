// Matrix exponentials, logarithms, square roots and powers for batches in the caller's memory.
// Every matrix dimension must be nonzero.
#pragma once

#include <string>

#include "qsvd/batch/eigenvalues.hpp"
#include "qsvd/functions/exponential.hpp"
#include "qsvd/functions/principal_values.hpp"

namespace qsvd {

template <class Real>
void compute_exponential_batch(const StridedBatch& a, const StridedBatch& result,
                               ExecutionContext context) {
  for_each_matrix<Real>(a, 5, context, [&](Index index, ExecutionContext inner_context) {
    MatrixGroup<Real>(result, index, inner_context)
        .store(compute_exponential(load_group<Real>(a, index, inner_context), inner_context));
  });
}

// Raises `a` to the power whose binary digits are `digits`, of which the first is 1.
template <class Real>
void compute_power_batch(const StridedBatch& a, const std::string& digits,
                         const StridedBatch& result, ExecutionContext context) {
  const auto raise = [&]<class Scalar>(std::type_identity<Scalar>, Index first,
                                       ExecutionContext inner_context) {
    const Matrix<Scalar> base = load_group<Scalar>(a, first, inner_context);
    Matrix<Scalar> storage;
    MatrixView<Scalar> power = base;
    for (Index k = 1; k < std::ssize(digits); ++k) {
      if (a.cols.size > 64 || k % 64 == 0) inner_context.poll_cancellation();
      power = storage = multiply_in_parallel(power, power, inner_context);
      if (digits[k] == '1')
        power = storage = multiply_in_parallel<Scalar>(power, base, inner_context);
    }
    check_finite(power, inner_context);
    MatrixGroup<Scalar>(result, first, inner_context).store(power);
  };
  const double seconds = estimate_factorization_seconds(a) * double(digits.size()) / 2;
  if (should_use_lanes(a.count(), 2 * a.rows.size, 2 * a.cols.size))
    return for_each_group_of<Lanes<Real>>(a.count(), seconds, context, raise);
  for_each_group_of<Real>(a.count(), seconds, context, raise);
}

// Computes the principal logarithms or square roots. Returns the batch index of the first matrix
// that has none, or -1, and whether the cause is a negative eigenvalue rather than a zero one.
template <class Real>
std::pair<Index, bool> compute_principal_batch(const StridedBatch& a, bool is_logarithm,
                                               const StridedBatch& result,
                                               ExecutionContext context) {
  FirstFailure first_failure, first_negative;
  for_each_matrix<Real>(a, 25, context, [&](Index index, ExecutionContext inner_context) {
    if (first_failure.has_failure_before(index)) return;
    const auto principal = compute_principal_value<Real>(
        [&] { return load_group<Real>(a, index, inner_context); }, is_logarithm, inner_context);
    if (principal.obstruction == Obstruction::none)
      return MatrixGroup<Real>(result, index, inner_context).store(principal.value);
    first_failure.record(true, index);
    first_negative.record(principal.obstruction == Obstruction::negative_eigenvalue, index);
  });
  return {first_failure.batch_index(), first_negative.batch_index() == first_failure.batch_index()};
}

}  // namespace qsvd
