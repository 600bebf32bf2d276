// A pyramid of log luma and chromaticity, in which masked pixels continue the unmasked surface.
//
// Differences within these planes do not depend on the exposure. Unlike the levels of pyramid.hpp,
// a level of odd size keeps its last row and column, so that a defect at the border is not lost.
#pragma once

#include "qsvd/features/pyramid.hpp"

namespace qsvd::features {

// Writes the mean of each 2 x 2 block of `plane` to `means`. An odd row or column is repeated.
inline void average_2x2_blocks(const PlaneView& plane, PlaneView& means) {
  const Index pair_count = plane.cols() / 2, last = plane.cols() - 1;
  for (Index row = 0; row < means.rows(); ++row) {
    const float* upper = &plane(2 * row, 0);
    const float* lower = &plane(std::min(2 * row + 1, plane.rows() - 1), 0);
    float* __restrict out = &means(row, 0);
    for (Index i = 0; i < pair_count; ++i) {
      out[i] = 0.25f * ((upper[2 * i] + upper[2 * i + 1]) + (lower[2 * i] + lower[2 * i + 1]));
    }
    if (last % 2 == 0) out[pair_count] = 0.5f * (upper[last] + lower[last]);
  }
}

// Replaces the channels of `level`, which are multiplied by its weights, by weighted means. A pixel
// of weight 0 gets the value of its block in `parent`, which is already filled.
inline void fill_masked_pixels(PyramidLevel& level, const PyramidLevel& parent) {
  for (std::size_t c = 0; c < level.channels.size(); ++c) {
    for (Index row = 0; row < level.rows(); ++row) {
      for (Index col = 0; col < level.cols(); ++col) {
        const float weight = level.weight(row, col);
        float& value = level.channels[c](row, col);
        value = weight > 0 ? value / weight : parent.channels[c](row / 2, col / 2);
      }
    }
  }
}

// Returns at least `count` levels. `weight` is the unmasked fraction of each pixel. `dark_luma` is
// added to the luma, in grey levels, which limits the noise of dark pixels.
template <class Sample>
std::vector<PyramidLevel> build_log_pyramid(const ImageView<Sample>& pixels, int count,
                                            float dark_luma, ExecutionContext context) {
  std::vector<PyramidLevel> levels;
  levels.push_back(make_full_size_level(pixels, context));
  std::vector<PlaneView>& channels = levels[0].channels;
  for (std::size_t c = 1; c < channels.size(); ++c) channels[c] /= channels[0] + dark_luma;
  channels[0] = (channels[0] + dark_luma).log();
  if (pixels.mask) {
    for (PlaneView& channel : channels) channel *= levels[0].weight;
  }
  // With a mask, continue down to a single pixel, whose value is the mean of the unmasked pixels.
  while (std::ssize(levels) < count || (pixels.mask && levels.back().weight.size() > 1)) {
    context.poll_cancellation();
    const PyramidLevel& fine = levels.back();
    PyramidLevel coarse(ceil_div(fine.rows(), 2), ceil_div(fine.cols(), 2),
                        std::ssize(fine.channels));
    average_2x2_blocks(fine.weight, coarse.weight);
    for (std::size_t c = 0; c < fine.channels.size(); ++c) {
      average_2x2_blocks(fine.channels[c], coarse.channels[c]);
    }
    levels.push_back(std::move(coarse));
  }
  for (Index index = std::ssize(levels) - 1; pixels.mask && index >= 0; --index) {
    fill_masked_pixels(levels[index], levels[std::min(index + 1, std::ssize(levels) - 1)]);
  }
  return levels;
}

}  // namespace qsvd::features
