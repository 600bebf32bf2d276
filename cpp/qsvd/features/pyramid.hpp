// An image pyramid: planes of luma and opponent colours, at full size and downsampled by powers of
// two.
//
// Values are grey levels from 0 to 255, for any bit depth. The weight plane is 1 on unmasked pixels
// and 0 elsewhere, where the other planes are 0 too.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "qsvd/core/lanes.hpp"
#include "qsvd/features/opponent.hpp"
#include "qsvd/runtime/buffer.hpp"
#include "qsvd/runtime/execution_context.hpp"
#include "qsvd/tiles/grid.hpp"

namespace qsvd::features {

using Plane = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using PlaneView = Eigen::Map<Plane>;
using Simd = Lanes<float>;

inline constexpr int tile_side = 8;

struct PyramidLevel {
  PyramidLevel(Index height, Index width, Index count)
      : storage((1 + count) * height * width), weight(storage.data(), height, width) {
    for (Index c = 1; c <= count; ++c) {
      channels.emplace_back(storage.data() + c * height * width, height, width);
    }
  }
  PyramidLevel(PyramidLevel&&) = default;

  Buffer<float> storage;  // The memory of the weight plane and all channel planes.
  PlaneView weight;
  // Luma and the two opponent colours of opponent.hpp, or only luma for a greyscale image.
  std::vector<PlaneView> channels;
  Index divisor = 1;      // The downsampling factor relative to the full-size image.
  bool is_masked = true;  // If false, all weights are 1, so loops may omit them.

  Index rows() const { return weight.rows(); }
  Index cols() const { return weight.cols(); }
  bool is_color() const { return channels.size() == 3; }
};

// A row-major image with `channels` (1 or 3) interleaved samples per pixel. `mask` may be null.
template <class Sample>
struct ImageView {
  const Sample* samples;
  const bool* mask;
  Index rows, cols, channels;
  double white;
};

template <class Sample>
bool has_color(const ImageView<Sample>& pixels) {
  if (pixels.channels == 1) return false;
  for (Index row = 0; row < pixels.rows; ++row) {
    const Sample* rgb = pixels.samples + 3 * row * pixels.cols;
    std::uint8_t differs = 0;
    for (Index i = 0; i < pixels.cols; ++i) {
      differs |= (rgb[3 * i] != rgb[3 * i + 1]) | (rgb[3 * i + 1] != rgb[3 * i + 2]);
    }
    if (differs) return true;
  }
  return false;
}

// Writes one row of the channels of `level`, from `step` interleaved grey levels per pixel. One
// compiled copy serves all sample types, so that they round alike.
EIGEN_DONT_INLINE inline void write_channels(const float* __restrict samples, Index step, Index row,
                                             PyramidLevel& level) {
  const Index cols = level.cols();
  float* __restrict luma = &level.channels[0](row, 0);
  if (step == 1) {
    std::copy_n(samples, cols, luma);
  } else if (!level.is_color()) {
    for (Index i = 0; i < cols; ++i) luma[i] = samples[3 * i];
  } else {
    float* __restrict red_green = &level.channels[1](row, 0);
    float* __restrict yellow_blue = &level.channels[2](row, 0);
    for (Index i = 0; i < cols; ++i) {
      const float green = samples[3 * i + 1], red = samples[3 * i] - green,
                  blue = samples[3 * i + 2] - green;
      luma[i] = green + get_axis_weight(0, 0) * red + get_axis_weight(0, 2) * blue;
      red_green[i] = channel_scales[1] * (get_axis_weight(1, 0) * red);
      yellow_blue[i] =
          channel_scales[2] * (get_axis_weight(2, 0) * red + get_axis_weight(2, 2) * blue);
    }
  }
}

template <class Sample>
PyramidLevel make_full_size_level(const ImageView<Sample>& pixels, ExecutionContext context) {
  // 8-bit samples have a gain of 1, so they do not need the slower conversion through float64.
  const auto gain = std::conditional_t<sizeof(Sample) == 1, float, double>(255 / pixels.white);
  PyramidLevel level(pixels.rows, pixels.cols, has_color(pixels) ? 3 : 1);
  level.is_masked = pixels.mask != nullptr;
  level.weight.setOnes();
  if (pixels.mask) std::copy_n(pixels.mask, level.weight.size(), level.weight.data());
  const Index length = pixels.cols * pixels.channels;
  const Buffer<float> line(length);
  for (Index row = 0; row < pixels.rows; ++row) {
    if (row % 256 == 255) context.poll_cancellation();
    std::transform(pixels.samples + row * length, pixels.samples + (row + 1) * length, line.data(),
                   [gain](Sample sample) { return float(sample * gain); });
    write_channels(line.data(), pixels.channels, row, level);
  }
  return level;
}

// Inverts the opponent colour transform of make_full_size_level.
inline std::array<Eigen::ArrayXf, 3> convert_to_rgb(const Eigen::ArrayXf& luma,
                                                    const Eigen::ArrayXf& red_green,
                                                    const Eigen::ArrayXf& yellow_blue) {
  const auto red = red_green * (1 / (channel_scales[1] * get_axis_weight(1, 0)));
  const auto blue = (get_axis_weight(2, 0) * red - yellow_blue * (1 / channel_scales[2])) *
                    (-1 / get_axis_weight(2, 2));
  const auto green = luma - get_axis_weight(0, 0) * red - get_axis_weight(0, 2) * blue;
  return {green + red, green, green + blue};
}

// Writes the sums of the 2 x 2 blocks of `plane` to row `row` of `sums`.
inline void sum_2x2_blocks(const PlaneView& plane, Index row, PlaneView& sums) {
  const Index cols = sums.cols();
  const float* upper = plane.data() + 2 * row * plane.cols();
  const float* lower = upper + plane.cols();
  float* __restrict out = sums.data() + row * cols;
  for (Index i = 0; i < cols; ++i) {
    out[i] = (upper[2 * i] + upper[2 * i + 1]) + (lower[2 * i] + lower[2 * i + 1]);
  }
}

// Each output pixel is the mean of the unmasked pixels of a 2 x 2 block, and is unmasked if at
// least three of those four pixels are.
inline PyramidLevel downsample(const PyramidLevel& level) {
  PyramidLevel downsampled(level.rows() / 2, level.cols() / 2, std::ssize(level.channels));
  downsampled.divisor = 2 * level.divisor;
  downsampled.is_masked = level.is_masked;
  downsampled.weight.setOnes();
  Eigen::Array<float, 1, Eigen::Dynamic> factor;
  factor.setConstant(downsampled.cols(), 0.25f);
  for (Index row = 0; row < downsampled.rows(); ++row) {
    if (level.is_masked) {
      sum_2x2_blocks(level.weight, row, downsampled.weight);
      auto weight = downsampled.weight.row(row);
      const auto valid_mask = (weight - 2).max(0.f).min(1.f);
      factor = valid_mask / weight.max(1.f);
      weight = valid_mask;
    }
    for (std::size_t c = 0; c < level.channels.size(); ++c) {
      sum_2x2_blocks(level.channels[c], row, downsampled.channels[c]);
      downsampled.channels[c].row(row) *= factor;
    }
  }
  return downsampled;
}

inline bool is_valid_tile(const PyramidLevel& level, Index top, Index left) {
  return !level.is_masked || level.weight.block<tile_side, tile_side>(top, left).minCoeff() > 0;
}

// Calls visit(top, left) for each fully unmasked tile of a centred grid, until `visit` returns
// false.
template <class Visit>
void for_each_tile(const PyramidLevel& level, const Visit& visit) {
  const TiledSpan row_span = compute_centered_span(level.rows(), tile_side, level.rows()),
                  col_span = compute_centered_span(level.cols(), tile_side, level.cols());
  for (Index top = row_span.first; top < row_span.end; top += tile_side) {
    for (Index left = col_span.first; left < col_span.end; left += tile_side) {
      if (is_valid_tile(level, top, left) && !visit(top, left)) return;
    }
  }
}

inline bool has_valid_tile(const PyramidLevel& level) {
  bool has_found_tile = false;
  for_each_tile(level, [&](Index, Index) { return !(has_found_tile = true); });
  return has_found_tile;
}

// Returns up to `count` levels, starting at full size. Stops before the first level that has no
// fully unmasked tile.
template <class Sample>
std::vector<PyramidLevel> build_pyramid(const ImageView<Sample>& pixels, int count,
                                        ExecutionContext context) {
  std::vector<PyramidLevel> levels;
  levels.push_back(make_full_size_level(pixels, context));
  while (std::ssize(levels) < count) {
    context.poll_cancellation();
    PyramidLevel downsampled = downsample(levels.back());
    if (!has_valid_tile(downsampled)) break;
    levels.push_back(std::move(downsampled));
  }
  return levels;
}

}  // namespace qsvd::features
