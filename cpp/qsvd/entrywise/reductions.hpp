// Reductions over the entries of an array: the range of magnitudes, and norms along an axis.
#pragma once

#include "qsvd/core/sum_of_squares.hpp"
#include "qsvd/runtime/execution_context.hpp"

namespace qsvd {

// The smallest nonzero and the largest absolute value of a set of reals.
template <class Real>
class MagnitudeRange {
 public:
  // Adds `count` reals that are `stride` apart.
  void add(const Real* x, Index count, Index stride) {
    Index index = 0;
    if (stride == 1) {
      // A local copy, which cannot alias `x`, stays in registers.
      MagnitudeRange even = *this, odd = *this;
      for (; index + 2 * L::width <= count; index += 2 * L::width) {
        even.add_lanes(L::load(x + index));
        odd.add_lanes(L::load(x + index + L::width));
      }
      smallest_ = min(even.smallest_, odd.smallest_);
      largest_ = max(even.largest_, odd.largest_);
      nan_probe_ = even.nan_probe_ + odd.nan_probe_;
    }
    for (; index < count; ++index) add_lanes(x[index * stride]);
  }

  // Infinity if every value is zero.
  Real get_smallest_nonzero() const { return -reduce_max(-smallest_); }
  // Infinity if any value is NaN or infinite.
  Real get_largest() const { return reduce_sum(nan_probe_) == 0 ? reduce_max(largest_) : infinity; }

 private:
  using L = Lanes<Real>;
  static constexpr Real infinity = Limits<Real>::infinity();

  QSVD_INLINE void add_lanes(L values) {
    const L magnitudes = abs(values), zero(Real(0));
    smallest_ = min(smallest_, select(zero < magnitudes, magnitudes, L(infinity)));
    largest_ = max(largest_, magnitudes);
    nan_probe_ = add_mul(nan_probe_, values, zero);
  }

  L smallest_ = infinity, largest_ = Real(0), nan_probe_ = Real(0);
};

enum class NormType { one, two, squared_two };

// The norms of contiguous quaternions of shape (outer_count, length, inner_count),
// along the middle axis. The sums are in float64, without scaling.
template <class Real>
struct AxisNorms {
  Index outer_count, length, inner_count;
  NormType type;
  ExecutionContext context;

  void compute(const Real* x, Real* norms) const {
    // A strip is a range of adjacent lines: along the inner axis, or the outer one if there is
    // none.
    constexpr Index max_strip_width = 1024;
    const bool has_inner_axis = inner_count > 1;
    const Index line_count = has_inner_axis ? inner_count : outer_count;
    double sums[max_strip_width];
    Index unpolled_reals = 0;
    for (Index outer = 0; outer < (has_inner_axis ? outer_count : 1); ++outer) {
      for (Index first = 0; first < line_count; first += max_strip_width) {
        const Index count = std::min(max_strip_width, line_count - first);
        if (has_inner_axis)
          sum_columns(x + 4 * (outer * length * inner_count + first), count, sums);
        else
          sum_rows(x + 4 * first * length, count, sums);
        for (Index k = 0; k < count; ++k)
          *norms++ = static_cast<Real>(type == NormType::two ? sqrt(sums[k]) : sums[k]);
        if ((unpolled_reals += 4 * length * count) < reals_per_poll) continue;
        unpolled_reals = 0;
        context.poll_cancellation();
      }
    }
  }

 private:
  static constexpr Index reals_per_poll = 1 << 22;

  // Adds the modulus of each of `count` entries, or its square, to `sums`.
  template <bool take_roots>
  static void add_terms(const Real* x, Index count, double* __restrict sums) {
    for (Index k = 0; k < count; ++k, x += 4) {
      const double q[]{x[0], x[1], x[2], x[3]};
      const double square = (q[0] * q[0] + q[1] * q[1]) + (q[2] * q[2] + q[3] * q[3]);
      sums[k] += take_roots ? sqrt(square) : square;
    }
  }

  void sum_columns(const Real* x, Index count, double* sums) const {
    std::fill_n(sums, count, 0.0);
    for (Index row = 0; row < length; ++row, x += 4 * inner_count) {
      (type == NormType::one ? add_terms<true> : add_terms<false>)(x, count, sums);
      if (row % 1024 == 1023) context.poll_cancellation();
    }
  }

  void sum_rows(const Real* x, Index count, double* sums) const {
    // Up to this length, compute_sum_of_squares spends most of its time on its remainder loop.
    constexpr Index max_short_length = 64;
    if (type != NormType::one && length <= max_short_length) return sum_short_rows(x, count, sums);
    const auto poll = [this] { context.poll_cancellation(); };
    for (Index row = 0; row < count; ++row, x += 4 * length) {
      sums[row] = type == NormType::one ? sum_moduli(x, length)
                                        : compute_sum_of_squares(x, 4 * length, poll);
      if (length > 1 << 14) poll();
    }
  }

  // Sums the squares of four rows at a time, which hides the latency of the additions.
  void sum_short_rows(const Real* x, Index count, double* sums) const {
    // Hardware prefetchers do not follow interleaved accesses to short rows.
    constexpr Index prefetch_distance = 4096, step_bytes = 16 * sizeof(Real);
    std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(x + 4 * length) + prefetch_distance;
    for (Index first = 0; first < count; first += 4) {
      const auto get_row = [&](Index k) { return std::min(first + k, count - 1); };
      Eigen::Array4d row_sums[4];
      QSVD_UNROLL for (Index k = 0; k < 4; ++k) row_sums[k].setZero();
      for (Index col = 0; col < length; ++col) {
        for (Index offset = 0; offset < step_bytes; offset += 64, ahead += 64)
          prefetch(reinterpret_cast<const char*>(ahead));
        QSVD_UNROLL for (Index k = 0; k < 4; ++k) {
          const Real* const q = x + 4 * (get_row(k) * length + col);
          row_sums[k] += Eigen::Array<Real, 4, 1>::Map(q).template cast<double>().square();
        }
      }
      QSVD_UNROLL for (Index k = 0; k < 4; ++k) sums[get_row(k)] = row_sums[k].sum();
    }
  }

  // Pairwise summation, which bounds the rounding error.
  double sum_moduli(const Real* x, Index count) const {
    constexpr Index group_size = 16, max_count = 16 * group_size;
    if (count > max_count) {
      if (4 * count > reals_per_poll) context.poll_cancellation();
      const Index half = count / (2 * group_size) * group_size;
      return sum_moduli(x, half) + sum_moduli(x + 4 * half, count - half);
    }
    Eigen::Array<double, group_size, 1> sums = decltype(sums)::Zero();
    for (Index first = 0; first < count; first += group_size)
      add_terms<true>(x + 4 * first, std::min(group_size, count - first), sums.data());
    return sums.sum();
  }
};

}  // namespace qsvd
