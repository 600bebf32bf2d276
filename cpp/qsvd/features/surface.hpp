// The families (named groups) of whole-image features that the default model uses, computed on one
// shared image pyramid.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "qsvd/features/color.hpp"
#include "qsvd/features/filters.hpp"
#include "qsvd/features/patterns.hpp"
#include "qsvd/features/spectra.hpp"

namespace qsvd::features {

struct FeatureFamily {
  const char* name;
  void (*append)(const PyramidLevel&, const FeatureConstants&, ExecutionContext,
                 const FeatureWriter&);
  // If `is_per_level` is false, the family is computed once, at half size, where sensor noise and
  // demosaicing artefacts have averaged out.
  bool is_per_level;
  FeatureConstants constants;
};

inline const FeatureFamily families[] = {
    // "neighbourhood" is the approximate distance between the tiles of a neighbourhood, in
    // full-size pixels. See tile_statistics.hpp.
    {"spectrum", append_spectrum_features, true, {{"neighbourhood", 20.f}}},
    // An opponent colour c has histogram coordinate 1/2 + palette_gain * c / (|c| + palette_knee).
    // Colour percentages are relative to luma + dark_luma, which avoids division by zero for black.
    {"color",
     append_color_features,
     false,
     {{"palette_gain", 0.6f},
      {"palette_knee", 30.f},
      {"palette_power", 0.25f},
      {"palette_trace", 1e-5f},
      {"dark_luma", 16.f}}},
    // The filter and pattern families each divide "noise_floor" by their own "*_floor_divisor"
    // constant. The pattern threshold also adds "pattern_contrast" times the mean difference
    // between adjacent pixels.
    {"filters",
     append_filter_features,
     true,
     {{"filter_floor_divisor", 10.f}, {"neighbourhood", 20.f}}},
    {"patterns",
     append_pattern_features,
     true,
     {{"pattern_floor_divisor", 4.f}, {"pattern_contrast", 0.7f}}},
};

// An index into `families`, and the bitwise or of the downsampling factors at which to compute that
// family.
using FamilySelection = std::pair<int, int>;

// Appends the features of `family` at each pyramid level whose downsampling factor is set in the
// bit mask `divisors`. If the image is too small for a level, the coarsest level is used instead.
inline void append_family(const FeatureFamily& family, const std::vector<PyramidLevel>& levels,
                          int divisors, const FeatureConstants& constants, ExecutionContext context,
                          const FeatureWriter& out) {
  if (!family.is_per_level)
    return family.append(levels[levels.size() > 1], constants, context, out / family.name);
  if (!has_valid_tile(levels[0])) {
    throw std::invalid_argument(
        "no whole 8 x 8 tile lies inside the image's mask. Use a mask with a larger region.");
  }
  FeatureVector level_features;
  const PyramidLevel* last_level = nullptr;
  for (int index = 0; divisors >> index; ++index) {
    if ((divisors >> index & 1) == 0) continue;
    const PyramidLevel* level = &levels[std::min<Index>(index, std::ssize(levels) - 1)];
    if (std::exchange(last_level, level) != level) {
      level_features = {};
      level_features.has_names = out.has_names();
      family.append(*level, constants, context, FeatureWriter(level_features));
    }
    (out / family.name / (std::string("x").append(std::to_string(1 << index))))
        .add(level_features, 1 << index);
  }
}

template <class Sample>
void compute_surface_features(const ImageView<Sample>& pixels,
                              std::span<const FamilySelection> selections, int level_count,
                              const FeatureConstants& constants, ExecutionContext context,
                              FeatureVector& features) {
  const std::vector<PyramidLevel> levels = build_pyramid(pixels, level_count, context);
  for (const auto& [family, divisors] : selections)
    append_family(families[family], levels, divisors, constants, context, FeatureWriter(features));
}

// Returns the feature names and noise floors. They are the same for every image, so they are
// computed from one black tile.
inline FeatureVector describe_features(std::span<const FamilySelection> selections, int level_count,
                                       ExecutionContext context) {
  const float black[tile_side * tile_side]{};
  FeatureConstants constants{{"noise_floor", 1.f}, {"frame_statistics", 0.f}};
  for (const FeatureFamily& family : families)
    constants.insert(family.constants.begin(), family.constants.end());
  FeatureVector features;
  features.has_names = true;
  compute_surface_features(ImageView<float>{black, nullptr, tile_side, tile_side, 1, 1}, selections,
                           level_count, constants, context, features);
  return features;
}

}  // namespace qsvd::features
