// Scales a matrix into the safe range, in which squares of entries neither overflow nor underflow.
#pragma once

#include <mutex>

#include "qsvd/core/errors.hpp"
#include "qsvd/core/matrix.hpp"

namespace qsvd {

// Returns the largest absolute component of each matrix. Throws NonFiniteError on NaN or infinity.
template <class Scalar>
Scalar compute_max_abs(MatrixView<Scalar> a) {
  using Simd = LanesOf<Scalar>;
  const Simd zero(RealOf<Scalar>(0));
  Simd max_value = zero;
  // Accumulates 0 * entry, which is NaN only if an entry is NaN or infinite.
  Block<Scalar> nan_probe = Block<Scalar>::zero();
  for (Index col = 0; col < a.cols; ++col) {
    for (Index block = 0; block < a.block_count(); ++block) {
      const Block<Scalar>& entry = a[col][block];
      max_value = max(max_value, max_abs_component(entry));
      nan_probe = add_scaled(nan_probe, entry, zero);
    }
  }
  if (reduce_sum(squared_modulus(nan_probe)) != 0) throw NonFiniteError();
  return reduce_max_rows<Scalar>(max_value);
}

// A parallel, cancellable overload of compute_max_abs, for matrices that may be very large.
template <class Scalar>
Scalar compute_max_abs(MatrixView<Scalar> a, ExecutionContext context) {
  if (a.rows * a.cols < tuning.min_entries_per_thread) return compute_max_abs(a);
  Scalar max_value(0);
  std::mutex mutex;
  parallel_for_line_ranges(a.cols, a.rows, context, [&](Index first, Index count) {
    const Scalar range_max = compute_max_abs(a.columns(first, count));
    const std::lock_guard lock(mutex);
    max_value = max(max_value, range_max);
  });
  return max_value;
}

// Multiplies `a` by `factor`. Returns false, without touching `a`, if `factor` is 1 in every lane.
template <class Scalar>
bool rescale(MatrixView<Scalar> a, Scalar factor, ExecutionContext context) {
  if (!any(Scalar(0) < abs(factor - Scalar(1)))) return false;
  parallel_for_line_ranges(a.cols, a.rows, context, [&](Index first, Index count) {
    scale_matrix(a.columns(first, count), factor);
  });
  return true;
}

// Throws NonFiniteError if `a` contains NaN or infinity. Passing an ExecutionContext as `context`
// makes the check of a large matrix parallel and cancellable.
template <class Scalar, class... Context>
QSVD_INLINE void check_finite(MatrixView<Scalar> a, Context... context) {
  compute_max_abs(a, context...);
}

// Divides each matrix by the power of two that brings its largest component near 1, and returns
// that divisor. The division is exact.
template <class Scalar>
Scalar scale_to_safe_range(MatrixView<Scalar> a, ExecutionContext context) {
  using Simd = LanesOf<Scalar>;
  using ScalarLimits = Limits<Scalar>;
  const Simd power = floor_power_of_two(Simd(compute_max_abs(a, context)));
  const Scalar scale_factor = reduce_max_rows<Scalar>(
      min(max(power, Simd(ScalarLimits::min())), Simd(1 / ScalarLimits::min())));
  rescale(a, Scalar(1) / scale_factor, context);
  return scale_factor;
}

// Scaling for algorithms that do not square entries. Divides `a` by an even power of two, and
// returns that divisor, which is 1 unless the largest component is near overflow or underflow. Near
// overflow the divisor is only 2^20, so that small entries do not underflow.
template <class Scalar>
Scalar scale_for_headroom(MatrixView<Scalar> a, ExecutionContext context) {
  using Real = RealOf<Scalar>;
  const Real headroom = 0x1p20f, underflow_threshold = sqrt(Limits<Scalar>::min());
  const Scalar max_value = compute_max_abs(a, context), one(1);
  const Scalar small_scale_factor =
      select(mask_and(Scalar(0) < max_value, max_value < underflow_threshold),
             Scalar(2 * headroom * underflow_threshold), one);
  const Scalar scale_factor = select(Scalar(Limits<Scalar>::max() / headroom) < max_value,
                                     Scalar(headroom), small_scale_factor);
  rescale(a, one / scale_factor, context);
  return scale_factor;
}

}  // namespace qsvd
