// The singular values of a real bidiagonal B by bisection, with one value per SIMD lane.
//
// With B's diagonal d and its superdiagonal e, let p_k be the characteristic polynomial of the
// leading k x k submatrix of B^T B, evaluated at x^2, and q_k the same polynomial with d_(k-1) set
// to zero. From p_0 = 1 and q_0 = 0, which makes e_(-1) immaterial,
//
//   q_(k+1) = x^2 p_k - e_(k-1)^2 q_k,     p_(k+1) = q_(k+1) - d_k^2 p_k.
//
// By Sturm's theorem, the number of singular values above x is the number of sign changes in
// p_0, ..., p_n. So value j, counted from 0, exceeds x if the number of sign changes exceeds j, and
// each count halves an interval that contains the value. A zero p_k may take either sign, since
// p_(k-1) and p_(k+1) then have opposite signs.
//
// The recurrence needs no division, and each of its roundings is a tiny relative change to one
// entry of B. Scaling p and q by one power of two changes no sign, and prevents overflow and
// underflow. The recurrence runs in float64 for either precision.
#pragma once

#include <vector>

#include "qsvd/bidiagonal/bidiagonal.hpp"
#include "qsvd/runtime/execution_context.hpp"

namespace qsvd {
namespace bisection_detail {

using Simd = Lanes<double>;

// The squares of diagonal entry k and superdiagonal entry k - 1.
struct BidiagonalRow {
  double diagonal, upper;

  QSVD_INLINE static Simd compute_argument(Simd x) { return x * x; }
  // Advances the Sturm recurrence by one row: updates q, and returns the next p.
  QSVD_INLINE Simd advance(Simd square, Simd p, Simd& q) const {
    q = sub_mul(square * p, upper, q);
    return sub_mul(q, diagonal, p);
  }
};

// Sets `counts_above` to the number of singular values above each of `points`, by counting sign
// changes in the Sturm sequence p. `sign_balance` is the number of steps that keep the sign of p
// minus the number that change it. Processing `count` SIMD registers at once hides the latency of
// the recurrence.
template <Index count, class Row>
QSVD_INLINE void count_values_above(const std::vector<Row>& rows, const Simd* points,
                                    Simd* counts_above) {
  const Simd one(1.0);
  Simd argument[count], q[count], p[count], sign_balance[count];
  QSVD_UNROLL for (Index r = 0; r < count; ++r) {
    argument[r] = Row::compute_argument(points[r]);
    q[r] = sign_balance[r] = 0.0;
    p[r] = one;
  }
  // Rescales the Sturm sequence terms p and q every eight rows to prevent underflow. That is often
  // enough, because callers reject matrices with a squared entry below 2^-110.
  for (Index first = 0, size = std::ssize(rows); first < size; first += 8) {
    for (Index row = first; row < std::min(size, first + 8); ++row) {
      const Row entries = rows[row];
      QSVD_UNROLL for (Index r = 0; r < count; ++r) {
        const Simd next = entries.advance(argument[r], p[r], q[r]);
        sign_balance[r] = sign_balance[r] + multiply_signs(next, p[r]);
        p[r] = next;
      }
    }
    QSVD_UNROLL for (Index r = 0; r < count; ++r) {
      const Simd factor = approximate_reciprocal(max(abs(q[r]), abs(p[r])));
      q[r] = q[r] * factor;
      p[r] = p[r] * factor;
    }
  }
  QSVD_UNROLL for (Index r = 0; r < count; ++r) counts_above[r] =
      (Simd(double(rows.size())) - sign_balance[r]) * 0.5;
}

// On entry, the singular values with indices first, first + 1, ... lie in [low, low + width]. On
// exit, `low` holds those values to within `resolution`.
template <Index count, class Row>
void bisect(const std::vector<Row>& rows, Index first, double width, double resolution, Simd* low) {
  Simd points[count], counts_above[count];
  while (width > resolution) {
    width /= 2;
    for (Index r = 0; r < count; ++r) points[r] = low[r] + width;
    count_values_above<count>(rows, points, counts_above);
    for (Index r = 0; r < count; ++r) {
      const Simd rank = Simd::iota() + double(first + r * Simd::width);
      low[r] = select(rank < counts_above[r], points[r], low[r]);
    }
  }
  for (Index r = 0; r < count; ++r) low[r] = low[r] + width / 2;
}

template <Index max_registers, class Row>
void dispatch_bisect(Index count, const std::vector<Row>& rows, Index first, double width,
                     double resolution, Simd* low) {
  if (count == max_registers) return bisect<max_registers>(rows, first, width, resolution, low);
  if constexpr (max_registers > 1)
    dispatch_bisect<max_registers - 1>(count, rows, first, width, resolution, low);
}

// Calls store(k, value) for each singular value, where k = 0 is the largest. All values must lie in
// [0, 1].
template <class Row, class Store>
void bisect_all(const std::vector<Row>& rows, double resolution, ExecutionContext context,
                const Store& store) {
  constexpr Index max_registers = vector_register_count / 5;
  const Index n = std::ssize(rows);
  const Index register_count = ceil_div(n, Simd::width),
              task_count = ceil_div(register_count, max_registers);
  parallel_for(context.limit_threads_by_cost(3e-9 * double(n * n)), task_count, [&](Index task) {
    const Index first = task * register_count / task_count * Simd::width;
    const Index count = (task + 1) * register_count / task_count - first / Simd::width;
    Simd values[max_registers];
    std::fill_n(values, max_registers, Simd(0.0));
    dispatch_bisect<max_registers>(count, rows, first, 1, resolution, values);
    for (Index k = first; k < std::min(n, first + count * Simd::width); ++k)
      store(k, reinterpret_cast<const double*>(values)[k - first]);
  });
}

}  // namespace bisection_detail

// Replaces the diagonal of `b` with the singular values, to an absolute error of epsilon times the
// largest value. Returns false, leaving `b` unchanged, if `b` splits into blocks or is nearly
// singular. Deflating methods are then faster, and preserve exact zeros and repeated values.
template <class Real>
bool bisect_values(Bidiagonal<Real>& b, ExecutionContext context) {
  using namespace bisection_detail;
  const Index n = b.size;
  // No singular value exceeds `bound`. Dividing B by the next power of two maps the values into
  // [0, 1].
  double bound = 0;
  for (Index k = 0; k < n; ++k)
    bound = max<double>(bound, b.diagonal[k] + max(b.upper[k], k > 0 ? b.upper[k - 1] : 0));
  std::vector<BidiagonalRow> rows(n);
  const double scale_factor = std::ldexp(1.0, std::ilogb(max(bound, Limits<double>::min())) + 1);
  for (Index k = 0; k < n; ++k) {
    const double diagonal = b.diagonal[k] / scale_factor,
                 upper = k > 0 ? b.upper[k - 1] / scale_factor : 1;
    if (min(diagonal, upper) < Limits<double>::epsilon()) return false;
    rows[k] = {diagonal * diagonal, upper * upper};
  }
  // B counts as nearly singular if a scaled singular value is below this threshold.
  const Simd singularity_threshold(0x1p-32);
  Simd counts_above;
  count_values_above<1>(rows, &singularity_threshold, &counts_above);
  if (reduce_max(counts_above) < double(n)) return false;

  // Even in float32, the resolution must distinguish `singularity_threshold` from zero.
  const double resolution =
      bound / scale_factor * min<double>(Limits<Real>::epsilon() / 2, 0x1p-33);
  bisect_all(rows, resolution, context,
             [&](Index k, double value) { b.diagonal[k] = Real(value * scale_factor); });
  return true;
}

}  // namespace qsvd
