// Sums of the filter responses of derivatives.hpp over cells, from which tile_features.hpp builds
// tiles.
//
// At every pyramid level, a cell covers the same 8 x 8 pixels of the full-size image, counted from
// the top left corner.
#pragma once

#include <algorithm>
#include <array>

#include "qsvd/features/constants.hpp"
#include "qsvd/features/derivatives.hpp"

namespace qsvd::features {

// Sums over the pixels of a cell.
//
// With Hessian eigenvalues high >= low, a dark spot has low > 0, and a dark line has high > 0 and
// low near 0. Both sides of a step edge also have curvature, so each response is reduced by the
// gradient norm, which is zero at the centre of a spot or a line. Bright spots and lines have the
// opposite signs. The Laplacian of an opponent colour is positive where that colour is weaker than
// in the surrounding pixels.
struct CellMoments {
  enum {
    value = 0,
    dx = 3,
    dy,
    spot,
    line = spot + 2,
    less_color = line + 2,
    more_color = less_color + 2,
    gradient = more_color + 2,
    gradient_xy,
    pixel_count,
    count
  };
  // One column of moments per cell, with the cells in row-major order.
  using Grid = Eigen::Array<float, count, Eigen::Dynamic>;
  using Partial = Eigen::Array<float, count, segment_length, Eigen::RowMajor>;

  // Feature k is computed from moment k, for the moments before `pixel_count`.
  static constexpr int feature_count = pixel_count;
  static constexpr std::array<const char*, feature_count> names{
      "luma",      "redgreen",    "yellowblue", "dx",          "dy",
      "dark_spot", "bright_spot", "dark_line",  "bright_line", "green",
      "blue",      "red",         "yellow",     "gradient",    "coherence"};

  // Writes the sums over each column of the segment at `left` to `partial`, except for the colour
  // moments of a greyscale image. To suppress step edges, spot_slope times the gradient norm is
  // subtracted from the spot response.
  QSVD_FLATTEN static void sum_columns(const SmoothedBand& band, Index rows, Index left,
                                       float spot_slope, Partial& partial) {
    using R = Responses;
    const auto add_positive = [](Simd& sum, Simd x) { add_product(sum, max(x, 0.f), max(x, 0.f)); };
    for (Index col = 0; col < segment_length; col += Simd::width) {
      sum_rows<value, dx, dy, spot, spot + 1, line, line + 1, gradient, gradient_xy>(
          partial, col, rows, [&](Index row, Simd* sums) {
            const R luma(band, 0, row, left + col);
            const Simd gap = luma.compute_eigenvalue_gap(),
                       high = 0.5f * (luma.filter[R::laplacian] + gap), low = high - gap;
            sums[value] = sums[value] + luma.value;
            add_product(sums[dx], luma.filter[R::x], luma.filter[R::x]);
            add_product(sums[dy], luma.filter[R::y], luma.filter[R::y]);
            add_positive(sums[spot], low - spot_slope * luma.gradient);
            add_positive(sums[spot + 1], -high - spot_slope * luma.gradient);
            add_positive(sums[line], high - abs(low) - luma.gradient);
            add_positive(sums[line + 1], -low - abs(high) - luma.gradient);
            sums[gradient] = sums[gradient] + luma.gradient;
            add_product(sums[gradient_xy], 2.f * luma.filter[R::x], luma.filter[R::y]);
          });
      if (band.channels.size() == 1) continue;
      sum_rows<value + 1, value + 2, less_color, less_color + 1, more_color, more_color + 1>(
          partial, col, rows, [&](Index row, Simd* sums) {
            QSVD_UNROLL for (int c = 0; c < 2; ++c) {
              const R color(band, 1 + c, row, left + col);
              sums[value + 1 + c] = sums[value + 1 + c] + color.value;
              add_positive(sums[less_color + c], color.filter[R::laplacian]);
              add_positive(sums[more_color + c], -color.filter[R::laplacian]);
            }
          });
    }
    partial.row(pixel_count) = band.count_pixels(rows, left);
  }

  // Converts the mean moments of one row of tiles to features, in place.
  static void convert_to_features(
      Eigen::Array<float, count, Eigen::Dynamic, Eigen::RowMajor>& means, float noise_floor,
      float dark_luma) {
    const auto row = [&](int k) { return means.row(k); };
    const float variance_floor = noise_floor * noise_floor;
    row(gradient_xy) = ((row(dx) - row(dy)).square() + row(gradient_xy).square()).sqrt() /
                       (row(dx) + row(dy) + variance_floor);
    for (int k = dx; k < gradient; ++k) row(k) = 0.5f * (row(k) + variance_floor).log();
    row(gradient) = (row(gradient) + noise_floor).log();
    row(value) += dark_luma;
    for (const int c : {1, 2}) row(value + c) /= row(value);
    row(value) = row(value).log();
  }
};

// Sums the filter responses of `level` over each of the grid_rows x grid_cols cells.
inline CellMoments::Grid sum_cells(const PyramidLevel& level, Index grid_rows, Index grid_cols,
                                   const FeatureConstants& constants, ExecutionContext context) {
  // The number of pixels at each border whose 5 x 5 support extends outside the level.
  constexpr Index margin = 2;
  const Index side = tile_side / level.divisor;
  const float spot_slope = constants.at("spot_slope");
  CellMoments::Grid cells = CellMoments::Grid::Zero(CellMoments::count, grid_rows * grid_cols);
  SmoothedBand smoothed(level);
  for (Index cell_row = 0; cell_row < grid_rows; ++cell_row) {
    context.poll_cancellation();
    const Index top = std::max(cell_row * side, margin);
    const Index rows = std::min((cell_row + 1) * side, level.rows() - margin) - top;
    if (rows <= 0) continue;
    smoothed.move_to(top - margin, rows);
    for (Index left = 0; left < smoothed.weight.cols(); left += segment_length) {
      CellMoments::Partial segment_sums = CellMoments::Partial::Zero();
      CellMoments::sum_columns(smoothed, rows, left, spot_slope, segment_sums);
      for (std::size_t c = 0; c < level.channels.size(); ++c) {
        segment_sums.row(CellMoments::value + c) +=
            smoothed.mean(c) * segment_sums.row(CellMoments::pixel_count);
      }
      const Eigen::Array<float, CellMoments::count, segment_length> columns = segment_sums;
      const Index first = left + margin;
      for (Index i = 0; i < std::min<Index>(segment_length, level.cols() - margin - first); ++i) {
        cells.col(cell_row * grid_cols + (first + i) * level.divisor / tile_side) += columns.col(i);
      }
    }
  }
  return cells;
}

}  // namespace qsvd::features
