// The gradient of red minus blue by position within JPEG's chroma blocks, which reveals their grid.
#pragma once

#include <algorithm>
#include <cmath>

#include "qsvd/features/pyramid.hpp"

namespace qsvd::features {

inline constexpr int jpeg_block_side = 16;

// Entry k is the mean of log(1 + |difference|), in grey levels, between the lines k and k + 1
// modulo `jpeg_block_side`.
using BlockGradients = std::array<float, jpeg_block_side>;

// Returns the gradients between rows, and then between columns, from a sample of lines through the
// centre of a colour image.
template <class Sample>
std::array<BlockGradients, 2> compute_block_gradients(const ImageView<Sample>& pixels) {
  constexpr Index max_blocks = 32, sampled_lines = 32;
  const Index sides[] = {pixels.rows, pixels.cols}, strides[] = {3 * pixels.cols, 3};
  const auto gain = float(255 / pixels.white);
  std::array<BlockGradients, 2> gradients;
  for (const int axis : {0, 1}) {
    const Index block_count = std::min((sides[axis] - 1) / jpeg_block_side, max_blocks),
                length = block_count * jpeg_block_side,
                start = (sides[axis] - 1 - length) / (2 * jpeg_block_side) * jpeg_block_side,
                step = sides[1 - axis] / sampled_lines | 1;
    Eigen::ArrayXf chroma(length + 1), sums = Eigen::ArrayXf::Zero(length);
    for (Index line = 0; line < sides[1 - axis]; line += step) {
      const Sample* rgb = pixels.samples + line * strides[1 - axis] + start * strides[axis];
      for (Index i = 0; i <= length; ++i)
        chroma[i] = float(rgb[i * strides[axis]]) - float(rgb[i * strides[axis] + 2]);
      sums += (1 + gain * (chroma.tail(length) - chroma.head(length)).abs()).log();
    }
    const auto count = float(block_count * ceil_div(sides[1 - axis], step));
    gradients[axis].fill(0);
    for (Index i = 0; i < length; ++i) gradients[axis][i % jpeg_block_side] += sums[i] / count;
  }
  return gradients;
}

}  // namespace qsvd::features
