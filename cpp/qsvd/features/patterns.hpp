// Local ternary patterns of luma, which record the neighbours (of eight) that are brighter than a
// pixel by more than a threshold, and those that are darker. Patterns that differ only by a
// rotation are counted together.
#pragma once

#include <bit>
#include <cstdint>

#include "qsvd/features/constants.hpp"
#include "qsvd/features/feature_vector.hpp"
#include "qsvd/features/pyramid.hpp"

namespace qsvd::features {

// Returns the number of set bits, 0 to 8, if they form one contiguous arc (a uniform pattern), and
// otherwise 9.
inline int classify_pattern(std::uint8_t neighbor_bits) {
  const auto transitions = static_cast<std::uint8_t>(neighbor_bits ^ std::rotl(neighbor_bits, 1));
  return std::popcount(transitions) <= 2 ? std::popcount(neighbor_bits) : 9;
}

// Returns the mean absolute luma difference between horizontally or vertically adjacent unmasked
// pixels.
inline float compute_mean_difference(const PyramidLevel& level) {
  const Index cols = level.cols();
  double total = 0, pair_count = 0;
  const auto add = [&](Index first, Index step, Index count) {
    const auto load = [&](const PlaneView& plane, Index shift) {
      return Eigen::ArrayXf::Map(plane.data() + first + shift, count);
    };
    const auto differences = (load(level.channels[0], step) - load(level.channels[0], 0)).abs();
    const auto weights = load(level.weight, step) * load(level.weight, 0);
    total += level.is_masked ? (differences * weights).sum() : differences.sum();
    pair_count += level.is_masked ? weights.sum() : float(count);
  };
  for (Index row = 0; row < level.rows(); ++row) {
    add(row * cols, 1, cols - 1);
    if (row > 0) add((row - 1) * cols, cols, cols);
  }
  return static_cast<float>(total / pair_count);
}

// A pattern code has one bit for each of a pixel's eight neighbours. This out-of-range value marks
// a pixel that is masked out or has a masked-out neighbour.
inline constexpr int invalid_code = 256;

inline std::array<Index, 8> get_neighbor_offsets(Index cols) {
  return {1, cols + 1, cols, cols - 1, -1, -cols - 1, -cols, 1 - cols};
}

// For each interior pixel of one row, writes 8-bit masks of the neighbours that are `brighter` and
// `darker` by more than `threshold`. The loop is branch-free, so that it vectorises.
inline void compute_pattern_codes(const float* luma, Index cols, float threshold,
                                  int* __restrict brighter, int* __restrict darker) {
  const std::array<Index, 8> neighbor_offsets = get_neighbor_offsets(cols);
  for (Index i = 0; i < cols - 2; ++i) {
    int above = 0, below = 0;
    QSVD_UNROLL
    for (int k = 0; k < 8; ++k) {
      const float difference = luma[i + neighbor_offsets[k]] - luma[i];
      above = 2 * above + (difference > threshold);
      below = 2 * below + (difference < -threshold);
    }
    brighter[i] = above;
    darker[i] = below;
  }
}

// Sets the codes of one row's interior pixels to `invalid_code` where the mask requires it.
inline void mask_pattern_codes(const float* weight, Index cols, int* __restrict brighter,
                               int* __restrict darker) {
  const std::array<Index, 8> neighbor_offsets = get_neighbor_offsets(cols);
  for (Index i = 0; i < cols - 2; ++i) {
    float joint_weight = weight[i];
    QSVD_UNROLL
    for (int k = 0; k < 8; ++k) joint_weight *= weight[i + neighbor_offsets[k]];
    const int min_code = invalid_code * (1 - static_cast<int>(joint_weight));
    brighter[i] = std::max(brighter[i], min_code);
    darker[i] = std::max(darker[i], min_code);
  }
}

// Appends the square root of each pattern class's frequency, for brighter and then for darker
// neighbours. The threshold is a noise floor plus a fraction of the mean difference between
// adjacent pixels, so it adapts to the contrast.
inline void append_pattern_features(const PyramidLevel& level, const FeatureConstants& constants,
                                    ExecutionContext context, const FeatureWriter& out) {
  const float noise_floor = constants.at("noise_floor") / constants.at("pattern_floor_divisor");
  const float threshold =
      noise_floor + constants.at("pattern_contrast") * compute_mean_difference(level);
  const Index cols = level.cols(), inner_cols = cols - 2;
  // Adjacent pixels often have the same code, so they use separate copies of the counts, whose
  // increments do not wait for each other. The padding of the rows has `invalid_code`.
  constexpr int copy_count = 4;
  Index counts[2][copy_count][invalid_code + 1]{};
  std::vector<int> brighter(inner_cols + copy_count, invalid_code), darker = brighter;
  for (Index row = 1; row + 1 < level.rows(); ++row) {
    if (row % 256 == 0) context.poll_cancellation();
    compute_pattern_codes(&level.channels[0](row, 1), cols, threshold, brighter.data(),
                          darker.data());
    if (level.is_masked)
      mask_pattern_codes(&level.weight(row, 1), cols, brighter.data(), darker.data());
    const int *const above = brighter.data(), *const below = darker.data();
    for (Index i = 0; i < inner_cols; i += copy_count) {
      for (int copy = 0; copy < copy_count; ++copy) {
        ++counts[0][copy][above[i + copy]];
        ++counts[1][copy][below[i + copy]];
      }
    }
  }
  for (const int polarity : {0, 1}) {
    Eigen::Array<double, 10, 1> class_counts = Eigen::Array<double, 10, 1>::Zero();
    for (int code = 0; code < invalid_code; ++code) {
      Index count = 0;
      for (const auto& copy : counts[polarity]) count += copy[code];
      class_counts[classify_pattern(static_cast<std::uint8_t>(code))] += static_cast<double>(count);
    }
    const double total = class_counts.sum();
    const FeatureWriter prefixed = out / (polarity == 0 ? "brighter" : "darker");
    for (int pattern_class = 0; pattern_class < 10; ++pattern_class)
      prefixed.add(pattern_class < 9 ? digits[pattern_class] : "mixed",
                   std::sqrt(class_counts[pattern_class] / total));
  }
}

}  // namespace qsvd::features
