// The quaternion Fourier transform of every line of an array along one axis.
//
// In a suitable basis of the imaginary parts, the transform is two complex FFTs: of w + i x and of
// y + i z (see python/qsvd/linalg/fourier_basis.py). A group of lines is loaded into four planes in
// that basis, transformed, and stored in the original basis. A group is one line per SIMD lane, or
// a single line if the lines are few or long. Each line passes through the same instructions in
// both cases, so its result does not depend on the strides, the other lines or the thread count.
//
// Strided lines are loaded and stored in bundles of several groups, so that each visit to a row of
// the array uses several whole cache lines.
#pragma once

#include <span>

#include "qsvd/core/interleave.hpp"
#include "qsvd/entrywise/formulas.hpp"
#include "qsvd/entrywise/strided_entries.hpp"
#include "qsvd/fourier/plan.hpp"
#include "qsvd/runtime/buffer.hpp"

namespace qsvd::fft {

// Lines of quaternions with contiguous components. The stride is in reals.
template <class Real>
struct Lines {
  StridedEntries<Real> first_entries;
  Index length, stride;
};

template <class Real>
class LineTransform {
 public:
  // The rows of `basis` are the basis vectors. The spectra are multiplied by `scale`.
  LineTransform(const Plan<Real>& plan, const std::array<double, 9>& basis, double scale)
      : plan_(plan), scale_(Real(scale)) {
    for (int index = 0; index < 9; ++index) {
      to_basis_[index] = Real(basis[index]);
      from_basis_[index % 3 * 3 + index / 3] = Real(basis[index] * scale);
    }
  }

  // The input lines are padded with zeros to the plan's length. They may be the output lines.
  Lines<Real> input, output;

  // Returns false if a result is not finite or, with `check_underflow`, if a nonzero line may be
  // small enough to lose precision.
  bool compute(Index line_count, bool check_underflow, ExecutionContext context) const {
    constexpr Index min_entries_per_task = 8192;
    constexpr double seconds_per_entry = 4e-9;
    const Index group_size = choose_group_size(line_count);
    const Index group_count = choose_group_count(group_size, line_count);
    const Index bundle_size = group_size * group_count;
    const Index task_size =
        bundle_size * ceil_div(min_entries_per_task, bundle_size * output.length);
    // Prefetching pays for short lines, in an array that exceeds the L2 cache.
    const bool should_prefetch = has_contiguous_lines() && output.length * group_size <= 512 &&
                                 4 * sizeof(Real) * line_count * output.length > 512 << 10;
    std::atomic<bool> is_valid{true};
    parallel_for_with_state(
        context.limit_threads_by_cost(seconds_per_entry * line_count * output.length),
        ceil_div(line_count, task_size), [&] {
          return [&, workspace = Workspace(group_size * plan_.buffer_length(), group_count)](
                     Index task) mutable {
            const Index end = std::min(line_count, (task + 1) * task_size);
            for (Index first = task * task_size; first < end; first += bundle_size) {
              const Index count = std::min(bundle_size, end - first);
              const Bundle bundle{first, count, group_size, ceil_div(count, group_size),
                                  should_prefetch};
              if (!transform_bundle(bundle, workspace, check_underflow, context)) is_valid = false;
            }
          };
        });
    return is_valid;
  }

 private:
  using L = Lanes<Real>;
  using Matrix3 = std::array<Real, 9>;  // In row-major order.
  static constexpr Index width = L::width, max_group_count = 8;

  // `line_count` lines from `first_line`. The last line is repeated to fill the last group.
  struct Bundle {
    Index first_line, line_count, group_size, group_count;
    bool should_prefetch;
  };

  // Two complex planes for each group of a bundle, and one for the FFT's scratch.
  class Workspace {
   public:
    Workspace(Index element_count, Index group_count) {
      // Padding to an odd number of cache lines maps the planes to different cache sets.
      constexpr Index cache_line = 64 / sizeof(Real);
      const Index size = ((ceil_div(element_count + width, cache_line) + 10) | 1) * cache_line;
      buffer_ = Buffer<Real>((4 * group_count + 2) * size);
      const auto get_planes = [&](Index index) {
        return Planes<Real>{&buffer_[2 * index * size], &buffer_[(2 * index + 1) * size]};
      };
      for (Index group = 0; group < group_count; ++group) {
        wx[group] = get_planes(2 * group);
        yz[group] = get_planes(2 * group + 1);
      }
      scratch = get_planes(2 * group_count);
    }

    std::array<Planes<Real>, max_group_count> wx{}, yz{};
    Planes<Real> scratch;

   private:
    Buffer<Real> buffer_;
  };

  // Prefetches consecutive entries, so that memory is read during the arithmetic. Hardware
  // prefetchers do not follow the interleaved accesses to short lines.
  class Prefetcher {
   public:
    // Starts at line `line + skipped_count`, supposing that the lines from `line` on are adjacent.
    void start(const Lines<Real>& lines, Index line, Index skipped_count) {
      address_ = reinterpret_cast<std::uintptr_t>(lines.first_entries.get_direct_address(line, 1)) +
                 skipped_count * lines.length * entry_bytes;
    }

    void advance(Index entry_count) {
      for (Index offset = 0; offset < entry_count * entry_bytes; offset += 64)
        prefetch(reinterpret_cast<const char*>(address_ + offset));
      address_ += entry_count * entry_bytes;
    }

   private:
    static constexpr Index entry_bytes = 4 * sizeof(Real);
    std::uintptr_t address_ = 0;
  };

  bool has_contiguous_lines() const { return input.stride == 4 && output.stride == 4; }

  Index count_group_bytes() const { return 4 * width * plan_.buffer_length() * sizeof(Real); }

  Index choose_group_size(Index line_count) const {
    // Many strided lines share cache lines, so they gain from a group up to a greater length.
    const Index max_bytes = has_contiguous_lines() || line_count < 2 * width ? 160 << 10 : 16 << 20;
    return 2 * line_count > width && count_group_bytes() <= max_bytes ? width : 1;
  }

  Index choose_group_count(Index group_size, Index line_count) const {
    if (group_size == 1) return 1;
    const Index max_bytes = has_contiguous_lines() ? 8 << 10 : 1 << 20;
    return std::clamp<Index>(max_bytes / count_group_bytes(), 1,
                             std::min(max_group_count, ceil_div(line_count, width)));
  }

  bool transform_bundle(const Bundle& bundle, Workspace& workspace, bool check_underflow,
                        ExecutionContext context) const {
    if (!load_bundle(bundle, workspace) && check_underflow) return false;
    const Index end = output.length * bundle.group_size;
    Prefetcher next_input, next_output;
    if (bundle.should_prefetch) {
      next_input.start(input, bundle.first_line, bundle.line_count);
      next_output.start(output, bundle.first_line, 0);
    }
    for (Index group = 0; group < bundle.group_count; ++group) {
      for (Planes<Real>* planes : {&workspace.wx[group], &workspace.yz[group]}) {
        if (bundle.should_prefetch) {
          next_input.advance(end / 2);
          next_output.advance(end / 2);
        }
        planes->fill_with_zeros(input.length * bundle.group_size, end);
        plan_.transform(*planes, workspace.scratch, bundle.group_size, context);
        planes->fill_with_zeros(end, end + 1);  // The last vector's excess lanes must be finite.
      }
    }
    return store_bundle(bundle, workspace);
  }

  // Calls body(group, index, address) for each vector of each group's planes. address(lane) is the
  // quaternion for the plane's element index + lane. Excess lanes repeat the last quaternion.
  template <class Body>
  QSVD_INLINE static void for_each_vector(const Lines<Real>& lines, const Bundle& bundle,
                                          const Body& body) {
    const Index length = lines.length, stride = lines.stride, group_count = bundle.group_count;
    std::array<Real*, max_group_count * width> addresses;
    std::span used_addresses(addresses.data(), group_count * width);
    lines.first_entries.get_addresses(bundle.first_line, bundle.line_count, used_addresses);
    if (bundle.group_size == 1) {
      Real* const line = addresses[0];
      for (Index index = 0; index < length; index += width)
        body(0, index,
             [&](Index lane) { return line + std::min(index + lane, length - 1) * stride; });
      return;
    }
    for (Index row = 0; row < length; ++row) {
      for (Index group = 0; group < group_count; ++group)
        body(group, row * width,
             [&](Index lane) { return addresses[group * width + lane] + row * stride; });
    }
  }

  QSVD_INLINE static Block<Real> change_basis(L w, const Block<Real>& q, const Matrix3& matrix) {
    const auto multiply_row = [&](int first) {
      return add_mul(add_mul(q.x * matrix[first], q.y, L(matrix[first + 1])), q.z,
                     L(matrix[first + 2]));
    };
    return {w, multiply_row(0), multiply_row(3), multiply_row(6)};
  }

  // Returns false if the entries of some lane are not all zero, but are all close to underflow.
  QSVD_FLATTEN bool load_bundle(const Bundle& bundle, const Workspace& workspace) const {
    const Matrix3 matrix = to_basis_;
    L largest[max_group_count];
    std::fill_n(largest, max_group_count, L(Real(0)));
    for_each_vector(input, bundle, [&](Index group, Index index, const auto& address) {
      const Block<Real> entries = load_quaternions<Real>(address);
      largest[group] = max(largest[group], max_abs_component(entries));
      const Block<Real> q = change_basis(entries.w, entries, matrix);
      workspace.wx[group].store(index, {q.w, q.x});
      workspace.yz[group].store(index, {q.y, q.z});
    });
    for (Index group = 0; group < bundle.group_count; ++group) {
      if (any(mask_and(Real(0) < largest[group], largest[group] < formulas::min_safe_value<Real>)))
        return false;
    }
    return true;
  }

  // Returns whether every stored value is finite.
  QSVD_FLATTEN bool store_bundle(const Bundle& bundle, const Workspace& workspace) const {
    const Matrix3 matrix = from_basis_;
    const L scale = scale_, zero(Real(0));
    // Accumulates 0 * result, which is NaN only if a result is NaN or infinite.
    L nan_probe = zero;
    for_each_vector(output, bundle, [&](Index group, Index index, const auto& address) {
      const auto [w, x] = workspace.wx[group].load(index);
      const auto [y, z] = workspace.yz[group].load(index);
      const Block<Real> q = change_basis(w * scale, {w, x, y, z}, matrix);
      nan_probe =
          nan_probe + add_mul(add_mul(add_mul(q.w * zero, q.x, zero), q.y, zero), q.z, zero);
      store_quaternions(q, address);
    });
    return reduce_sum(nan_probe) == 0;
  }

  const Plan<Real>& plan_;
  Matrix3 to_basis_, from_basis_;
  Real scale_;
};

}  // namespace qsvd::fft
