// Statistics of a per-tile quantity that do not depend on the image size.
//
// The maximum and the range of a sample grow with the sample size. So tiles are compared only
// within a neighbourhood: four tiles at the corners of a square of fixed size. Each neighbourhood's
// values are sorted, and each order statistic is averaged over the neighbourhoods. This gives four
// values whose expectation is independent of the image size. If no square fits in the image, all
// tiles form one neighbourhood.
//
// Percentile p of n sorted values is interpolated linearly at index p (n - 1) / 100.
#pragma once

#include <algorithm>
#include <cmath>

#include "qsvd/features/constants.hpp"
#include "qsvd/features/feature_vector.hpp"
#include "qsvd/features/pyramid.hpp"

namespace qsvd::features {

using Neighborhood = std::array<Index, 4>;  // The indices of four tiles.

// Returns the side of a neighbourhood, in pixels of `level`: an integer number of tiles plus half a
// tile. If "frame_statistics" is set, returns a side larger than the level, so that no
// neighbourhood fits.
inline Index get_neighborhood_side(const PyramidLevel& level, const FeatureConstants& constants) {
  if (constants.at("frame_statistics") > 0) return level.rows() + tile_side;
  const Index tile_count = Index(constants.at("neighbourhood")) / (level.divisor * tile_side);
  return tile_count * tile_side + tile_side / 2;
}

inline Eigen::ArrayXf compute_mean_order_statistics(
    const Eigen::ArrayXf& values, const std::vector<Neighborhood>& neighborhoods) {
  Eigen::Array4d sums = Eigen::Array4d::Zero();
  for (const auto& [a, b, c, d] : neighborhoods) {
    const Eigen::Array2f first_pair(values[a], values[b]), second_pair(values[c], values[d]);
    const Eigen::Array2f low = first_pair.min(second_pair), high = first_pair.max(second_pair);
    const Eigen::Array2f middle(low.maxCoeff(), high.minCoeff());
    sums += Eigen::Array4d(low.minCoeff(), middle.minCoeff(), middle.maxCoeff(), high.maxCoeff());
  }
  return (sums / static_cast<double>(neighborhoods.size())).cast<float>();
}

// Appends the mean, standard deviation, 10th and 90th percentiles and maximum of `values`, which
// must not be empty.
inline void append_tile_statistics(Eigen::ArrayXf values,
                                   const std::vector<Neighborhood>& neighborhoods,
                                   const FeatureWriter& out) {
  if (!neighborhoods.empty()) values = compute_mean_order_statistics(values, neighborhoods);
  const double mean = values.cast<double>().mean();
  out.add("mean", mean);
  out.add("sd", std::sqrt((values.cast<double>() - mean).square().mean()));
  float* const first = values.data();
  float* const last = first + values.size();
  float* unsorted = first;
  for (const auto& [name, fraction] : {std::pair("p10", 0.1), std::pair("p90", 0.9)}) {
    const double percentile_index = fraction * static_cast<double>(values.size() - 1);
    float* const below = first + static_cast<Index>(percentile_index);
    std::nth_element(unsorted, below, last);
    const Index above_count = last - below - 1;
    const float above = above_count ? values.tail(above_count).minCoeff() : *below;
    out.add(name, *below + (percentile_index - std::floor(percentile_index)) * (above - *below));
    unsorted = below;
  }
  out.add("max", values.maxCoeff());
}

}  // namespace qsvd::features
