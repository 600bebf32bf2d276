// The pixel pairs of one offset, for all windows in one tile of a feature map.
#pragma once

#include <cstdlib>
#include <span>

#include "qsvd/glcm/levels.hpp"
#include "qsvd/glcm/statistics.hpp"

namespace qsvd::glcm {

// A pair is indexed by the top left corner of the bounding box of its two pixels. The pairs that
// lie wholly in the window of tile pixel (y, x) then form a rectangle with top left corner (y, x).
struct WindowPairs {
  // `block` must hold the grey levels of `tile`, expanded by `radius` on every side.
  WindowPairs(const LevelBlock& block, const Rectangle& tile, Offset radius, Offset offset)
      : stride(block.stride()),
        first(block.get_address(tile.top - radius.row + std::max<Index>(-offset.row, 0),
                                tile.left - radius.column + std::max<Index>(-offset.column, 0))),
        second(first + (offset.row * stride + offset.column)),
        window_rows(2 * radius.row + 1 - std::abs(offset.row)),
        window_columns(2 * radius.column + 1 - std::abs(offset.column)),
        window_count(tile.columns),
        rows(tile.rows + window_rows - 1),
        columns(tile.columns + window_columns - 1) {}

  Index stride;
  const GrayLevel *first, *second;
  Index window_rows, window_columns;
  Index window_count;  // The number of windows in one row of the tile.
  Index rows, columns;
};

// The statistics of one row of windows, indexed by statistic and window.
struct RowStatistics {
  std::span<StatisticBatch> groups;

  double& operator()(int statistic, Index window) const {
    const auto index = static_cast<std::size_t>(window);
    return groups[index / StatisticBatch::width][statistic][index % StatisticBatch::width];
  }
};

}  // namespace qsvd::glcm
