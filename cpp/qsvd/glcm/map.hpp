// Co-occurrence features of the window around every pixel, averaged over the offsets.
//
// Threads process separate tiles, whose size does not depend on the thread count. Each tile is
// processed one offset and one row at a time: first the row's statistics, and then the feature
// formulas.
#pragma once

#include <optional>
#include <vector>

#include "qsvd/glcm/features.hpp"
#include "qsvd/glcm/maximal_correlation.hpp"
#include "qsvd/glcm/window_histograms.hpp"
#include "qsvd/glcm/window_sums.hpp"

namespace qsvd::glcm {

// The read-only parameters and lookup tables that all threads of one feature map share.
struct MapSetup {
  MapSetup(const Image& source, Index window, std::span<const Offset> offset_list, bool symmetric,
           FeatureSelection selected)
      : image(source),
        offsets(offset_list),
        selection(selected),
        required(get_required_statistics(selected)),
        layout(source.levels(), symmetric) {
    // The radius is clipped to the image size, but the window must still span every offset.
    radius = {std::min(window / 2, image.bounds.rows - 1),
              std::min(window / 2, image.bounds.columns - 1)};
    for (const Offset& offset : offsets) {
      radius.row = std::max(radius.row, (std::abs(offset.row) + 1) / 2);
      radius.column = std::max(radius.column, (std::abs(offset.column) + 1) / 2);
    }
    max_pairs = 2 * (2 * radius.row + 1) * (2 * radius.column + 1);

    std::vector<int> sums;
    for (int statistic = 0; statistic < first_entropy; ++statistic) {
      if (required & make_mask(statistic)) sums.push_back(statistic);
    }
    for (std::size_t first_index = 0; first_index < sums.size(); first_index += TermTable::width) {
      const std::size_t count = std::min<std::size_t>(TermTable::width, sums.size() - first_index);
      term_tables.emplace_back(std::span(sums).subspan(first_index, count), layout.levels,
                               symmetric, max_pairs);
    }
    if (required & (information_mask | make_mask(sum_entropy, difference_entropy, cell_squares))) {
      increments.emplace(max_pairs);
    }
  }

  const Image& image;
  std::span<const Offset> offsets;
  FeatureSelection selection;
  StatisticMask required;
  TableLayout layout;
  Offset radius{};  // The distance from a window's centre to its edge.
  Index max_pairs;  // The largest total count of a window's co-occurrence matrix.
  std::vector<TermTable> term_tables;
  std::optional<IncrementTable> increments;
};

// Computes the feature maps of tiles. Each thread has one instance, with its own histograms.
class TileMapper {
 public:
  static constexpr Index tile_columns = 256;

  TileMapper(ExecutionContext context, const MapSetup& setup, double* out)
      : context_(context), setup_(setup), out_(out), groups_(tile_columns / StatisticBatch::width) {
    const int levels = setup.layout.levels;
    const bool symmetric = setup.layout.symmetric;
    for (const TermTable& table : setup.term_tables) sums_.emplace_back(table);
    for (int variable = 0; variable < variable_count; ++variable) {
      for (StatisticBatch& statistics : groups_)
        statistics.origins[variable] = TermTable::get_origin(variable, levels);
      const int statistic = int{first_entropy} + variable;
      if (!is_required(statistic) || (symmetric && variable == second_level)) continue;
      auto& bins = marginal_bins_[variable];
      bins.assign(
          2 * levels,
          setup.increments->starts[symmetric && statistic != first_entropy ? doubled : single]);
      bins.push_back(setup.increments->starts[ignored]);
      marginals_[variable] = EntropyHistogram{statistic, &*setup.increments, bins.data()};
    }
    if (is_required(joint_entropy) || is_required(cell_squares)) {
      cell_bins_ = make_empty_cell_bins(
          [&](BinType bin_type) { return setup.increments->starts[bin_type]; });
      cells_ = EntropyHistogram{joint_entropy, &*setup.increments, cell_bins_.data()};
    }
    if (is_required(max_cell)) {
      maximum_bins_ = make_empty_cell_bins(MaximumHistogram::make_empty_bin);
      reach_counts_.resize(setup.max_pairs + 1);
      maximum_ = MaximumHistogram{maximum_bins_.data(), reach_counts_.data()};
    }
  }

  // Move-only: the histograms point into this object's vectors, so a copy would share their memory.
  TileMapper(TileMapper&&) = default;

  void map_tile(const Rectangle& tile) {
    block_.load(setup_.image, tile.expand(setup_.radius));
    for (std::size_t offset = 0; offset < setup_.offsets.size(); ++offset) {
      const WindowPairs grid(block_, tile, setup_.radius, setup_.offsets[offset]);
      if (cells_ || maximum_) cell_grid_.fill(grid, setup_.layout);
      fill_marginal_grid<first_level>(grid);
      fill_marginal_grid<second_level>(grid);
      fill_marginal_grid<level_sum>(grid);
      fill_marginal_grid<level_difference>(grid);
      for (Index row = 0; row < tile.rows; ++row) {
        if (row % 16 == 0) context_.poll_cancellation();
        fill_statistics(grid, row);
        add_features(tile.top + row, tile.left, tile.columns, offset);
      }
    }
  }

 private:
  bool is_required(int statistic) const { return setup_.required & make_mask(statistic); }

  template <class GetState>
  std::vector<std::uint32_t> make_empty_cell_bins(const GetState& get_state) const {
    const TableLayout& layout = setup_.layout;
    std::vector<std::uint32_t> bins(layout.size(), get_state(ignored));
    for (Index level = 0; level < layout.levels; ++level) {
      std::uint32_t* row = bins.data() + layout.get_row_start(level);
      std::fill(row + (layout.symmetric ? level : 0), row + layout.levels,
                get_state(layout.symmetric ? mirrored : single));
      if (layout.symmetric) row[level] = get_state(doubled);
    }
    return bins;
  }

  template <PairVariable variable>
  void fill_marginal_grid(const WindowPairs& grid) {
    if (!marginals_[variable]) return;
    marginal_grids_[variable].fill<variable>(grid, setup_.layout.levels, setup_.layout.symmetric);
  }

  void fill_statistics(const WindowPairs& grid, Index row) {
    const RowStatistics out{groups_};
    for (WindowSums& sums : sums_) sums.fill_row(grid, row, out);
    if (cells_) slide_row(*cells_, grid, cell_grid_, row, out);
    if (maximum_) slide_row(*maximum_, grid, cell_grid_, row, out);
    for (int variable = 0; variable < variable_count; ++variable) {
      auto& histogram = marginals_[variable];
      if (histogram) slide_row(*histogram, grid, marginal_grids_[variable], row, out);
    }
    if (is_required(second_entropy) && setup_.layout.symmetric) {
      for (StatisticBatch& statistics : groups_)
        statistics[second_entropy] = statistics[first_entropy];
    }
    if (!is_required(second_singular_value)) return;
    for (Index window = 0; window < grid.window_count; ++window) {
      if (window % 8 == 0) context_.poll_cancellation();
      out(second_singular_value, window) =
          compute_maximal_correlation(grid, row * grid.stride + window);
    }
  }

  double compute_maximal_correlation(const WindowPairs& grid, Index corner) {
    const int levels = setup_.layout.levels;
    return maximal_correlation_(levels, [&](const auto& visit) {
      for (Index y = 0; y < grid.window_rows; ++y) {
        for (Index x = 0; x < grid.window_columns; ++x) {
          const Index index = corner + y * grid.stride + x;
          const int i = grid.first[index], j = grid.second[index];
          if (std::max(i, j) == levels) continue;
          visit(i, j, 1.0);
          if (setup_.layout.symmetric) visit(j, i, 1.0);
        }
      }
    });
  }

  void add_features(Index row, Index left, Index columns, std::size_t offset) {
    const Rectangle& bounds = setup_.image.bounds;
    const auto offsets = static_cast<double>(setup_.offsets.size());
    double* output_row = out_ + row * bounds.columns + left;
    for (const int feature : setup_.selection) {
      for (Index start = 0; start < columns; start += StatisticBatch::width) {
        const Values values = evaluate_feature(feature, groups_[start / StatisticBatch::width]);
        const Index count = std::min<Index>(StatisticBatch::width, columns - start);
        double* means = output_row + start;
        if (offset == 0) {
          std::copy_n(values.data(), count, means);
        } else if (offset + 1 < setup_.offsets.size()) {
          for (Index k = 0; k < count; ++k) means[k] += values[k];
        } else {
          for (Index k = 0; k < count; ++k) means[k] = (means[k] + values[k]) / offsets;
        }
      }
      output_row += bounds.rows * bounds.columns;
    }
  }

  ExecutionContext context_;
  const MapSetup& setup_;
  double* out_;
  LevelBlock block_;
  std::vector<StatisticBatch> groups_;
  std::vector<WindowSums> sums_;
  BinGrid cell_grid_, marginal_grids_[variable_count];
  std::vector<std::uint32_t> cell_bins_, maximum_bins_, reach_counts_,
      marginal_bins_[variable_count];
  std::optional<EntropyHistogram> cells_, marginals_[variable_count];
  std::optional<MaximumHistogram> maximum_;
  MaximalCorrelation maximal_correlation_;
};

// Fills out[feature][row][column]. `window` must be odd, and larger than every offset.
inline void map_features(ExecutionContext context, const Image& image, Index window,
                         std::span<const Offset> offsets, bool symmetric,
                         FeatureSelection selection, double* out) {
  if (image.bounds.empty()) return;
  const MapSetup setup(image, window, offsets, symmetric, selection);
  const Tiling tiles(image.bounds, std::clamp<Index>(window, 16, 64), TileMapper::tile_columns);
  const double window_count = static_cast<double>(image.bounds.rows) * image.bounds.columns *
                              static_cast<double>(offsets.size());
  const double seconds_per_window =
      setup.required & make_mask(second_singular_value) ? 1e-6 : window * 1.5e-9;
  parallel_for_with_state(
      context.limit_threads_by_cost(window_count * seconds_per_window), tiles.size(), [&] {
        return [&, mapper = TileMapper(context, setup, out)](Index tile) mutable {
          mapper.map_tile(tiles[tile]);
        };
      });
}

}  // namespace qsvd::glcm
