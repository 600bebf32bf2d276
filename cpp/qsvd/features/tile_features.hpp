// Features of overlapping tiles, which distinguish a local defect from the surrounding surface.
//
// One pass over each pyramid level computes the cell sums of cells.hpp. A tile is a square window
// of cells, and its features are formulas on the window's means. Each cell is the centre of tiles
// of several sizes. A feature's contrast is its value minus its mean over the surrounding cells.
#pragma once

#include <span>
#include <stdexcept>
#include <utility>

#include "qsvd/features/cells.hpp"

namespace qsvd::features {

// A pyramid level, from 0 to 3, and the tile's side in cells, which must be odd.
using TileWindow = std::pair<int, int>;

// An array with one column per 8 x 8 pixel cell, in row-major order.
using TileColumns = Eigen::Map<Eigen::ArrayXXf>;

// The results for all but the `border` outermost cells on each side. A column starts with the
// features of every TileWindow, then their contrasts (differences from the surrounding mean).
struct TileOutput {
  TileColumns columns;
  bool* is_valid;
  Index border;
};

// Sums `grid` over the side x side windows centred on the cells of one row. Windows are clipped at
// the borders.
template <class Grid>
class WindowSums {
 public:
  using Columns = Eigen::Array<float, Grid::RowsAtCompileTime, Eigen::Dynamic>;

  WindowSums(const Grid& grid, Index grid_cols, Index side)
      : grid_(grid),
        radius_(side / 2),
        band_(grid.rows(), grid_cols),
        sums_(grid.rows(), grid_cols) {}

  const Columns& sum_row(Index row) {
    const Index grid_cols = band_.cols(), grid_rows = grid_.cols() / grid_cols;
    const Index top = std::max<Index>(row - radius_, 0),
                bottom = std::min(row + radius_ + 1, grid_rows);
    for (Index col = 0; col < grid_cols; ++col) {
      sum_columns(grid_, top * grid_cols + col, bottom - top, grid_cols, band_.col(col));
    }
    for (Index col = 0; col < grid_cols; ++col) {
      const Index left = std::max<Index>(col - radius_, 0);
      sum_columns(band_, left, std::min(col + radius_ + 1, grid_cols) - left, 1, sums_.col(col));
    }
    return sums_;
  }

 private:
  // Sums `count` columns of `source` that are `step` columns apart, in chunks that fit in
  // registers.
  template <int chunk_size = 16, class Source>
  static void sum_columns(const Source& source, Index first, Index count, Index step,
                          typename Columns::ColXpr destination, Index index = 0) {
    using Chunk = Eigen::Array<float, chunk_size, 1>;
    for (; index + chunk_size <= destination.size(); index += chunk_size) {
      Chunk sum = Chunk::Zero();
      for (Index k = 0; k < count; ++k) {
        sum += Eigen::Map<const Chunk>(source.col(first + k * step).data() + index);
      }
      Eigen::Map<Chunk>(destination.data() + index) = sum;
    }
    if constexpr (chunk_size > 1)
      sum_columns<chunk_size / 4>(source, first, count, step, destination, index);
  }

  const Grid& grid_;
  Index radius_;
  Columns band_, sums_;
};

// Computes the features of one window size, one row of cells at a time. A tile without unmasked
// pixels, as at the edge of a mask, uses the means over the whole pyramid level.
class WindowFeatures {
 public:
  using M = CellMoments;

  WindowFeatures(const M::Grid& cells, Index grid_cols, Index side,
                 const FeatureConstants& constants)
      : windows_(cells, grid_cols, side),
        means_(M::count, grid_cols),
        noise_floor_(constants.at("noise_floor") / constants.at("filter_floor_divisor")),
        dark_luma_(constants.at("dark_luma")) {
    Eigen::Array<double, M::count, 1> total = Eigen::Array<double, M::count, 1>::Zero();
    for (Index index = 0; index < cells.cols(); index += grid_cols) {
      Means row_sum = Means::Zero();
      for (Index col = 0; col < grid_cols; ++col) row_sum += cells.col(index + col);
      total += row_sum.cast<double>();
    }
    level_means_ = (total / std::max(total[M::pixel_count], 1.0)).cast<float>();
  }

  auto compute_row(Index row) {
    const M::Grid& sums = windows_.sum_row(row);
    for (Index col = 0; col < means_.cols(); ++col) {
      const float pixel_count = sums(M::pixel_count, col);
      means_.col(col) = pixel_count > 0 ? Means(sums.col(col) / pixel_count) : level_means_;
    }
    M::convert_to_features(means_, noise_floor_, dark_luma_);
    return means_.topRows<M::feature_count>();
  }

 private:
  using Means = Eigen::Array<float, M::count, 1>;

  WindowSums<M::Grid> windows_;
  Eigen::Array<float, M::count, Eigen::Dynamic, Eigen::RowMajor> means_;
  Means level_means_;
  float noise_floor_, dark_luma_;
};

// Writes zeros for the cells where `is_valid` is 0. For the other cells, writes the features and
// their contrasts: each value minus its mean over a window of side `surround_side` cells.
inline void write_tiles(TileColumns& features,
                        const Eigen::Array<float, 1, Eigen::Dynamic>& is_valid, Index grid_cols,
                        Index surround_side, ExecutionContext context, TileOutput& output) {
  const Index count = features.rows(), border = output.border;
  for (Index index = 0; index < is_valid.size(); ++index) {
    if (is_valid[index] == 0) features.col(index).setZero();
  }
  WindowSums windows(features, grid_cols, surround_side);
  WindowSums neighbor_counts(is_valid, grid_cols, surround_side);
  for (Index row = border, cell = 0; row < is_valid.size() / grid_cols - border; ++row) {
    context.poll_cancellation();
    const auto& sums = windows.sum_row(row);
    const auto& counts = neighbor_counts.sum_row(row);
    for (Index col = border; col < grid_cols - border; ++col, ++cell) {
      const Index index = row * grid_cols + col;
      output.is_valid[cell] = is_valid[index] > 0;
      output.columns.col(cell).head(count) = features.col(index);
      auto contrasts = output.columns.col(cell).segment(count, count);
      if (output.is_valid[cell])
        contrasts = features.col(index) - sums.col(col) / counts[col];
      else
        contrasts.setZero();
    }
  }
}

// Fills `output`. A cell is valid if it has at least half the maximum pixel count,
// since partial cells at a border are noisy. If the image is too small for a window's level, the
// coarsest level is used.
template <class Sample>
void compute_tile_features(const ImageView<Sample>& pixels, std::span<const TileWindow> windows,
                           Index surround_side, const FeatureConstants& constants,
                           ExecutionContext context, TileOutput output) {
  const Index grid_rows = ceil_div(pixels.rows, tile_side),
              grid_cols = ceil_div(pixels.cols, tile_side);
  std::vector<CellMoments::Grid> grids;
  for (const PyramidLevel& level :
       build_pyramid(pixels, 1 + std::ranges::max(windows).first, context)) {
    grids.push_back(sum_cells(level, grid_rows, grid_cols, constants, context));
  }
  std::vector<WindowFeatures> extractors;
  for (const auto& [level, side] : windows) {
    extractors.emplace_back(grids[std::min<Index>(level, std::ssize(grids) - 1)], grid_cols, side,
                            constants);
  }
  const Index feature_count = std::ssize(windows) * CellMoments::feature_count;
  const Buffer<float> storage(feature_count * grid_rows * grid_cols);
  TileColumns tiles(storage.data(), feature_count, grid_rows * grid_cols);
  for (Index row = 0; row < grid_rows; ++row) {
    context.poll_cancellation();
    for (Index index = 0; index < std::ssize(extractors); ++index) {
      tiles.middleRows<CellMoments::feature_count>(index * CellMoments::feature_count)
          .middleCols(row * grid_cols, grid_cols) = extractors[index].compute_row(row);
    }
  }
  const auto counts = grids[0].row(CellMoments::pixel_count);
  if (counts.maxCoeff() == 0)
    throw std::invalid_argument("the mask is too thin to contain a tile. Give a wider mask.");
  const auto is_valid = 2 * counts >= counts.maxCoeff();
  write_tiles(tiles, is_valid.cast<float>(), grid_cols, surround_side, context, output);
}

}  // namespace qsvd::features
