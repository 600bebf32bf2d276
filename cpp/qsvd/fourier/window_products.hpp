// The direct method of convolution: result[i] = sum over t of weights[i, t] windows[i, t], or the
// same with the factors exchanged. i and t each run over any number of strided axes. Each SIMD lane
// computes one i.
#pragma once

#include <span>
#include <vector>

#include "qsvd/core/interleave.hpp"
#include "qsvd/entrywise/strided_entries.hpp"
#include "qsvd/runtime/execution_context.hpp"

namespace qsvd {

// An array of quaternions with contiguous components. Entry [i, t] is offsets[t] reals after entry
// i of `first_entries`.
template <class Real>
struct Windows {
  StridedEntries<Real> first_entries;
  std::vector<Index> offsets;
};

template <class Real>
class WindowProducts {
 public:
  Windows<Real> windows, weights;

  // Writes `count` contiguous quaternions to `result`.
  void compute(Index count, bool weights_on_left, Real* result, ExecutionContext context) const {
    constexpr Index min_products_per_task = 1 << 15;
    constexpr double seconds_per_product = 1e-9;
    const Index term_count = std::ssize(windows.offsets);
    const Index task_size = width * ceil_div(min_products_per_task, width * term_count);
    parallel_for(context.limit_threads_by_cost(seconds_per_product * count * term_count),
                 ceil_div(count, task_size), [&](Index task) {
                   compute_range(task * task_size, std::min(count, (task + 1) * task_size),
                                 weights_on_left, result);
                 });
  }

 private:
  static constexpr Index width = Lanes<Real>::width;
  using Addresses = std::span<Real* const, width>;

  // Locating an entry takes divisions, so the addresses are found for many vectors at once.
  void compute_range(Index first, Index end, bool weights_on_left, Real* result) const {
    constexpr Index chunk_size = 16 * width;
    std::array<Real*, chunk_size> window_addresses, weight_addresses;
    for (; first < end; first += chunk_size) {
      const Index count = std::min(chunk_size, end - first);
      windows.first_entries.get_addresses(first, count, window_addresses);
      weights.first_entries.get_addresses(first, count, weight_addresses);
      for (Index k = 0; k < count; k += width) {
        compute_vector(Addresses(&window_addresses[k], width),
                       Addresses(&weight_addresses[k], width), std::min(width, count - k),
                       weights_on_left, result + 4 * (first + k));
      }
    }
  }

  QSVD_FLATTEN void compute_vector(Addresses window_addresses, Addresses weight_addresses,
                                   Index count, bool weights_on_left, Real* result) const {
    // Partial sums of this many terms limit the growth of the rounding error.
    constexpr Index terms_per_partial_sum = 64;
    const bool has_common_weights =
        std::ranges::count(weight_addresses, weight_addresses[0]) == width;
    const Index term_count = std::ssize(windows.offsets);
    Block<Real> sum = Block<Real>::zero();
    for (Index begin = 0; begin < term_count; begin += terms_per_partial_sum) {
      Block<Real> partial_sum = Block<Real>::zero();
      for (Index t = begin; t < std::min(term_count, begin + terms_per_partial_sum); ++t) {
        const Real* const common = weight_addresses[0] + weights.offsets[t];
        const Block<Real> entry = load_lanes(window_addresses, windows.offsets[t]),
                          weight = has_common_weights
                                       ? Block<Real>{common[0], common[1], common[2], common[3]}
                                       : load_lanes(weight_addresses, weights.offsets[t]);
        partial_sum = partial_sum + (weights_on_left ? weight * entry : entry * weight);
      }
      sum = sum + partial_sum;
    }
    store_quaternions(sum, [=](Index lane) { return result + 4 * std::min(lane, count - 1); });
  }

  QSVD_INLINE static Block<Real> load_lanes(Addresses addresses, Index offset) {
    return load_quaternions<Real>([&](Index lane) { return addresses[lane] + offset; });
  }
};

}  // namespace qsvd
