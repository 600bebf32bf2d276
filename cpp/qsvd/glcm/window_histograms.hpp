// The window statistics that are nonlinear in the counts: entropies, the sum of squares and the
// maximum cell.
//
// For counts n that sum to N, N times the entropy is N log2 N - S, where S is the sum of n log2 n.
// A cell that changes from n to n' adds n' log2 n' - n log2 n to S, and n'^2 - n^2 to the sum of
// squares. Adding a pair increments one cell. In a symmetric matrix it increments two cells, or one
// diagonal cell by 2. These increments are tabulated in fixed point, so that removing a pair
// exactly undoes adding it, and no rounding error accumulates.
//
// As in Huang's median filter, the window scans the tile in serpentine order: right, down, left,
// down. Each step changes only the pairs along two window edges, so the cost per pixel is
// proportional to the window's side, not its area.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "qsvd/glcm/matrix.hpp"
#include "qsvd/glcm/window_pairs.hpp"

namespace qsvd::glcm {

// The index of a pixel pair's bin in a histogram.
using PairCode = std::uint32_t;

// How the pairs of a histogram bin are counted in the co-occurrence matrix. A symmetric matrix also
// counts (i, j) as (j, i), and one bin represents both cells.
enum BinType {
  ignored,   // The pair is not counted, because one of its pixels is masked out.
  single,    // The pair is counted once.
  mirrored,  // The pair is counted once in each of two cells.
  doubled,   // The pair is counted twice in one cell.
  bin_type_count
};

// increments[starts[bin_type] + m] is the change in the sum of n log2 n (in multiples of
// `fixed_point_unit`) and in the sum of n^2, when a pair is added to a bin of that type that holds
// m pairs.
struct IncrementTable {
  using Increment = Eigen::Array<std::int64_t, 2, 1>;

  explicit IncrementTable(Index max_pairs) : n_log_n(max_pairs + 1) {
    const double max_n_log_n = static_cast<double>(max_pairs) * std::log2(max_pairs + 1.0);
    fixed_point_unit = std::ldexp(1.0, std::ilogb(max_n_log_n) - 61);
    for (Index n = 1; n <= max_pairs; ++n) {
      n_log_n[n] =
          static_cast<std::int64_t>(static_cast<double>(n) * std::log2(n) / fixed_point_unit);
    }
    const auto compute_increment = [&](Index from, Index to) {
      return Increment(n_log_n[to] - n_log_n[from], to * to - from * from);
    };
    increments.reserve(3 * max_pairs);
    increments.assign(max_pairs, Increment::Zero());
    for (const BinType bin_type : {single, mirrored, doubled}) {
      starts[bin_type] = static_cast<std::uint32_t>(increments.size());
      for (Index n = 0; n < (bin_type == single ? max_pairs : max_pairs / 2); ++n) {
        increments.push_back(bin_type == doubled ? compute_increment(2 * n, 2 * n + 2)
                                                 : compute_increment(n, n + 1));
        if (bin_type == mirrored) increments.back() *= 2;
      }
    }
  }

  std::vector<std::int64_t> n_log_n;
  double fixed_point_unit;
  std::vector<Increment> increments;
  std::uint32_t starts[bin_type_count] = {};
};

// A histogram that maintains its sums of n log2 n and n^2 over the counts n. A bin with m pairs
// stores starts[bin_type] + m, its index into `increments`, so updates need no branch.
struct EntropyHistogram {
  void add(PairCode bin) { sums += increments[bins[bin]++]; }
  void remove(PairCode bin) { sums -= increments[--bins[bin]]; }

  void write(RowStatistics out, Index window) const {
    const std::int64_t total_n_log_n = table->n_log_n[static_cast<Index>(out(pair_count, window))];
    out(statistic, window) = table->fixed_point_unit * static_cast<double>(total_n_log_n - sums[0]);
    if (statistic == joint_entropy) out(cell_squares, window) = static_cast<double>(sums[1]);
  }

  int statistic;  // The entropy Statistic that this histogram computes.
  const IncrementTable* table;
  std::uint32_t* bins;
  const IncrementTable::Increment* increments = table->increments.data();
  IncrementTable::Increment sums = IncrementTable::Increment::Zero();
};

// Tracks the maximum cell count. A bin stores 4 * n + step, where n is the cell's count and step
// (0, 1 or 2) is the increment per pair. reach_counts[n] is the number of bins that reached count n
// and have not fallen below n. The maximum is the largest n with reach_counts[n] > 0, found by
// searching down from the previous maximum.
struct MaximumHistogram {
  static std::uint32_t make_empty_bin(BinType bin_type) {
    return bin_type == doubled ? 2 : bin_type != ignored;
  }

  void add(PairCode bin) {
    const std::uint32_t count = (bins[bin] += bins[bin] % 4 * 4) / 4;
    ++reach_counts[count];
    max_count = std::max(max_count, count);
  }
  void remove(PairCode bin) {
    const std::uint32_t state = bins[bin];
    bins[bin] = state - state % 4 * 4;
    --reach_counts[state / 4];
  }

  void write(RowStatistics out, Index window) {
    while (max_count > 0 && reach_counts[max_count] == 0) --max_count;
    out(max_cell, window) = max_count;
  }

  std::uint32_t *bins, *reach_counts;
  std::uint32_t max_count = 0;
};

// The histogram bin of each pixel pair of a tile, for the joint matrix or for one marginal. For the
// `first_level` marginal of a symmetric matrix, each pair has two adjacent entries, one per grey
// level.
struct BinGrid {
  void fill(const WindowPairs& grid, const TableLayout& layout) {
    fill_rows(grid, 1, [&](const GrayLevel* first, const GrayLevel* second, PairCode* out) {
      layout.encode(first, second, grid.columns, out);
    });
  }

  template <PairVariable variable>
  void fill(const WindowPairs& grid, int levels, bool symmetric) {
    const bool has_both_orders = symmetric && variable == first_level;
    const Index count = grid.columns;
    fill_rows(grid, has_both_orders ? 2 : 1,
              [=](const GrayLevel* first, const GrayLevel* second, PairCode* out) {
                const auto bin = [=](int i, int j) {
                  return std::max(i, j) == levels ? 2 * levels : compute_variable(variable, i, j);
                };
                if (!has_both_orders) {
                  for (Index k = 0; k < count; ++k) out[k] = bin(first[k], second[k]);
                  return;
                }
                for (Index k = 0; k < count; ++k) {
                  out[2 * k] = bin(first[k], second[k]);
                  out[2 * k + 1] = bin(second[k], first[k]);
                }
              });
  }

  template <class FillRow>
  void fill_rows(const WindowPairs& grid, Index entries, const FillRow& fill_row) {
    entries_per_pair = entries;
    stride = (ceil_div(grid.columns * entries_per_pair, TableLayout::cells_per_line) | 1) *
             TableLayout::cells_per_line;
    bins.resize(grid.rows * stride);
    for (Index row = 0; row < grid.rows; ++row) {
      fill_row(grid.first + row * grid.stride, grid.second + row * grid.stride,
               bins.data() + row * stride);
    }
  }

  std::vector<PairCode> bins;
  Index entries_per_pair = 1, stride = 0;
};

// Slides the histogram along one row of windows: rightward on even rows, and leftward on odd rows.
// Must be called on the tile's rows in order. After the last row, the histogram is empty again.
template <class Histogram>
void slide_row(Histogram& saved_histogram, const WindowPairs& grid, const BinGrid& bins, Index row,
               RowStatistics out) {
  // Works on a local copy of the histogram, which the compiler can keep in registers.
  Histogram histogram = saved_histogram;
  const Index stride = bins.stride, entries_per_pair = bins.entries_per_pair;
  const Index height = grid.window_rows, width = grid.window_columns * entries_per_pair;
  const bool rightward = row % 2 == 0;
  Index window = rightward ? 0 : grid.window_count - 1;
  const PairCode* corner = bins.bins.data() + row * stride + window * entries_per_pair;

  // Removes the pairs on the window's trailing edge, and adds the pairs just beyond its leading
  // edge.
  const auto replace_edge = [&](const PairCode* leaving, const PairCode* entering, Index count,
                                Index step) {
    for (Index k = 0; k < count * step; k += step) histogram.remove(leaving[k]);
    for (Index k = 0; k < count * step; k += step) histogram.add(entering[k]);
  };
  const auto for_each_in_window = [&](const auto& change) {
    for (Index y = 0; y < height; ++y) {
      for (Index x = 0; x < width; ++x) change(corner[y * stride + x]);
    }
  };

  if (row == 0) {
    for_each_in_window([&](PairCode bin) { histogram.add(bin); });
  } else {
    replace_edge(corner - stride, corner + (height - 1) * stride, width, 1);
  }
  histogram.write(out, window);
  const Index direction = rightward ? 1 : -1;
  const Index trailing_edge = rightward ? 0 : width - 1, leading_edge = rightward ? width : -1;
  for (Index step = 1; step < grid.window_count; ++step) {
    for (Index entry = 0; entry < entries_per_pair; ++entry, corner += direction) {
      replace_edge(corner + trailing_edge, corner + leading_edge, height, stride);
    }
    histogram.write(out, window += direction);
  }
  if (row + height == grid.rows) for_each_in_window([&](PairCode bin) { histogram.remove(bin); });
  saved_histogram = histogram;
}

}  // namespace qsvd::glcm
