// Statistics that a change of lighting or of the camera affects, from a lattice of sample points.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "qsvd/features/pyramid.hpp"

namespace qsvd::features {

using Distances = std::array<Index, 4>;  // Of the second differences, in ascending order.

// The means of red, green and blue; green's standard deviation; green's mean absolute second
// difference at each distance; the same for red minus green and blue minus green, at the first
// distance; and the fraction of clipped points. All but the last are relative to the white level.
using ImagingStatistics = std::array<double, 10>;

// Returns the indices of about `max_points` pixels that are at least `margin` from the border.
// Points with a masked pixel at any of `offsets` are omitted, unless that would leave none.
inline std::vector<Index> sample_points(Index rows, Index cols, const bool* mask, Index margin,
                                        std::span<const Index> offsets, Index max_points) {
  const auto area = double((rows - 2 * margin) * (cols - 2 * margin));
  // The step is odd, unlike JPEG's block size.
  const Index step = (Index(std::sqrt(area / double(max_points))) + 1) | 1;
  std::vector<Index> points;
  for (Index row = margin; row < rows - margin; row += step) {
    for (Index col = margin; col < cols - margin; col += step) {
      const Index point = row * cols + col;
      const auto is_unmasked = [&](Index k) { return mask[point + k] && mask[point - k]; };
      if (!mask || (mask[point] && std::ranges::all_of(offsets, is_unmasked)))
        points.push_back(point);
    }
  }
  return points.empty() && mask ? sample_points(rows, cols, nullptr, margin, offsets, max_points)
                                : points;
}

// A point is clipped if a channel is above `clipping_level` times the white level.
template <class Sample>
ImagingStatistics compute_imaging_statistics(const ImageView<Sample>& pixels,
                                             const Distances& distances, double clipping_level,
                                             Index max_points) {
  enum { green = 1, deviation = 3, differences, color_noise = differences + 4, clipped };
  const Index margin = std::min(distances.back(), (std::min(pixels.rows, pixels.cols) - 1) / 4);
  std::array<Index, 8> offsets;  // Horizontal and vertical, for each distance.
  for (int k = 0; k < 8; ++k)
    offsets[k] = std::min(distances[k / 2], margin) * (k % 2 ? pixels.cols : 1);
  const std::vector<Index> points =
      sample_points(pixels.rows, pixels.cols, pixels.mask, margin, offsets, max_points);
  const auto get_value = [&](Index point, int channel) {
    return double(pixels.samples[point * pixels.channels + (pixels.channels > 1 ? channel : 0)]);
  };
  const auto count = double(points.size());
  ImagingStatistics sums{};
  for (const Index point : points) {
    const auto get_difference = [&](int k, int channel) {
      return get_value(point + offsets[k], channel) + get_value(point - offsets[k], channel) -
             2 * get_value(point, channel);
    };
    for (int c = 0; c < 3; ++c) sums[c] += get_value(point, c);
    for (int k = 0; k < 8; ++k) sums[differences + k / 2] += std::abs(get_difference(k, green)) / 2;
    for (const int k : {0, 1}) {
      for (const int c : {0, 2})
        sums[color_noise] += std::abs(get_difference(k, c) - get_difference(k, green)) / 4;
    }
    const double peak = std::max({get_value(point, 0), get_value(point, 1), get_value(point, 2)});
    sums[clipped] += peak > clipping_level * pixels.white;
  }
  for (double& sum : sums) sum /= count;
  for (const Index point : points)
    sums[deviation] += std::pow(get_value(point, green) - sums[green], 2);
  sums[deviation] = std::sqrt(sums[deviation] / count);
  for (int k = 0; k < clipped; ++k) sums[k] /= pixels.white;
  return sums;
}

}  // namespace qsvd::features
