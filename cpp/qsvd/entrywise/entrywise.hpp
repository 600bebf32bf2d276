// result[i] = f(a[i]) or f(a[i], b[i]), for a formula f of formulas.hpp.
//
// The entries are processed in chunks that fit the L1 cache. A chunk with a constant stride is
// accessed directly, and any other chunk through a buffer. Every entry passes through the same
// instructions in both cases, so its result does not depend on its index, its neighbours or the
// thread count.
#pragma once

#include <tuple>

#include "qsvd/core/interleave.hpp"
#include "qsvd/entrywise/formulas.hpp"
#include "qsvd/entrywise/strided_entries.hpp"
#include "qsvd/runtime/execution_context.hpp"

namespace qsvd {

template <class Real, class Formula>
class Entrywise {
 public:
  static constexpr Index component_count = Formula::component_count;

  explicit Entrywise(const Formula& formula) : formula_(formula) {}

  // `result` must not alias an operand, because the fallback reads the operands after the fast path
  // has written its results.
  std::array<StridedEntries<Real>, Formula::operand_count> operands;
  StridedEntries<Real, component_count> result;

  // Computes all `count` entries. Returns the index of the first invalid result, or `count` if all
  // are valid.
  Index compute(Index count, ExecutionContext context) const {
    std::atomic<Index> first_invalid{count};
    parallel_for(context.limit_threads_by_cost(count * Formula::seconds_per_entry),
                 ceil_div(count, task_size), [&](Index index) {
                   const Index end = std::min(count, (index + 1) * task_size);
                   for (Index first = index * task_size, length; first < end; first += length) {
                     length = std::min(chunk_size, end - first);
                     if (length > width) length -= length % width;
                     const Index invalid_index = compute_chunk(first, length);
                     if (invalid_index == length) continue;
                     for (Index current = first_invalid; first + invalid_index < current;)
                       first_invalid.compare_exchange_weak(current, first + invalid_index);
                   }
                 });
    return first_invalid;
  }

 private:
  static constexpr Index width = Lanes<Real>::width, chunk_size = 256, task_size = 32 * chunk_size;

  struct StridedRange {
    const Real* first;
    Index stride;

    QSVD_INLINE Block<Real> load_block(Index entry) const {
      return load_interleaved(first + entry * stride, stride);
    }
  };
  using StridedRanges = std::array<StridedRange, Formula::operand_count>;

  static formulas::Entry load_as_double(const Real* q) { return {q[0], q[1], q[2], q[3]}; }

  // `length` must be a multiple of the SIMD width, or less than the width. Returns the offset of
  // the first invalid result in the chunk, or `length`.
  Index compute_chunk(Index first, Index length) const {
    alignas(64) Real buffers[Formula::operand_count + 1][4 * chunk_size];
    const bool has_full_register = length >= width;
    StridedRanges inputs;
    for (int operand = 0; operand < Formula::operand_count; ++operand) {
      const StridedEntries<Real>& entries = operands[operand];
      inputs[operand] = {has_full_register ? entries.get_direct_address(first, length) : nullptr,
                         entries.stride()};
      if (inputs[operand].first) continue;
      Real* const buffer = buffers[operand + 1];
      if (!has_full_register) std::fill_n(buffer, 4 * width, Real(1));
      entries.gather(first, length, buffer);
      inputs[operand] = {buffer, 4};
    }
    Real* const direct_output = has_full_register && result.stride() == component_count
                                    ? result.get_direct_address(first, length)
                                    : nullptr;
    Real* const out = direct_output ? direct_output : buffers[0];
    const Index invalid_index =
        run_fast_path(inputs, length, out) ? length : run_fallback(inputs, length, out);
    if (!direct_output) result.scatter(first, length, out);
    return invalid_index;
  }

  // Computes `length` results with the formula's `fast_path`. Returns whether every result is
  // finite.
  bool run_fast_path(const StridedRanges inputs, Index length, Real* out) const {
    // A local copy, so that the compiler knows that stores to `out` cannot alias the formula.
    const Formula formula = formula_;
    // Accumulates 0 * result, which is NaN only if a result is NaN or infinite.
    Block<Real> nan_probe = Block<Real>::zero();
    Index entry = 0;
    if constexpr (std::is_same_v<Formula, formulas::Conjugate>) {
      // Changing signs needs no transposition of contiguous entries.
      for (; inputs[0].stride == 4 && entry < length; entry += width)
        conjugate_interleaved(inputs[0].first + 4 * entry, out + 4 * entry, nan_probe);
    }
    for (; entry < length; entry += width) {
      if constexpr (Formula::operand_count == 2)
        store_result(formula.fast_path(inputs[0].load_block(entry), inputs[1].load_block(entry)),
                     out + component_count * entry, nan_probe);
      else
        store_result(formula.fast_path(inputs[0].load_block(entry)), out + component_count * entry,
                     nan_probe);
    }
    return reduce_sum((nan_probe.w + nan_probe.x) + (nan_probe.y + nan_probe.z)) == 0;
  }

  // Conjugates `width` contiguous entries, which fill four registers.
  QSVD_INLINE static void conjugate_interleaved(const Real* in, Real* out, Block<Real>& nan_probe) {
    static constexpr auto signs = [] {
      std::array<Real, 4 * width> values;
      for (Index k = 0; k < 4 * width; ++k) values[k] = k % 4 == 0 ? 1 : -1;
      return values;
    }();
    const auto flip_register = [&](Index index) {
      const Lanes<Real> result =
          Lanes<Real>::load(in + index * width) * Lanes<Real>::load(&signs[index * width]);
      result.store(out + index * width);
      return result;
    };
    nan_probe = add_scaled(
        nan_probe,
        Block<Real>{flip_register(0), flip_register(1), flip_register(2), flip_register(3)},
        Real(0));
  }

  QSVD_INLINE static void store_result(const Block<Real>& value, Real* out,
                                       Block<Real>& nan_probe) {
    store_interleaved(value, out);
    nan_probe = add_scaled(nan_probe, value, Real(0));
  }
  QSVD_INLINE static void store_result(Lanes<Real> value, Real* out, Block<Real>& nan_probe) {
    value.store(out);
    nan_probe.w = add_mul(nan_probe.w, value, Lanes<Real>(Real(0)));
  }

  // Recomputes the non-finite results of the fast path with the formula's `fallback`. Returns the
  // offset of the first invalid result, or `length`.
  Index run_fallback(const StridedRanges& inputs, Index length, Real* out) const {
    Index invalid_index = length;
    for (Index entry = 0; entry < length; ++entry, out += component_count) {
      const auto get_stored_result = [out] {
        if constexpr (component_count == 1)
          return double{*out};
        else
          return load_as_double(out);
      };
      if (formula_.is_valid_result(get_stored_result()) || formulas::is_finite(get_stored_result()))
        continue;
      const auto value = std::apply(
          [&](auto... input) {
            return formula_.fallback(load_as_double(input.first + entry * input.stride)...);
          },
          inputs);
      std::ranges::transform(std::bit_cast<std::array<double, component_count>>(value), out,
                             [](double component) { return static_cast<Real>(component); });
      if (!formula_.is_valid_result(get_stored_result()))
        invalid_index = std::min(invalid_index, entry);
    }
    return invalid_index;
  }

  Formula formula_;
};

}  // namespace qsvd
