// The window statistics that are sums over pairs, at a cost per pixel that is independent of the
// window size.
//
// Column sums are updated as the window moves down, and a running sum of the column sums is updated
// as it moves along a row. Eight statistics are processed as one vector. The sums are integers,
// with fractions in fixed point, so that removing a pair exactly undoes adding it.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "qsvd/glcm/window_pairs.hpp"

namespace qsvd::glcm {

// A lookup table of the terms of up to eight statistics, for each value of each PairVariable.
struct TermTable {
  static constexpr int width = 8;
  using Vector = Eigen::Array<std::int64_t, width, 1>;

  // Returns the offset that is subtracted from `variable` before its powers are summed. Centring
  // the grey level sum i + j keeps the sum of its fourth powers small enough for a double.
  static int get_origin(int variable, int levels) { return variable == level_sum ? levels - 1 : 0; }

  TermTable(std::span<const int> selected, int level_count, bool symmetric, Index max_pairs)
      : statistics(selected.begin(), selected.end()), levels(level_count) {
    const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(max_pairs)));
    for (int variable = 0; variable < variable_count; ++variable) {
      by_value[variable].assign(variable == level_sum ? 2 * levels : levels, Vector::Zero());
    }
    for (std::size_t lane = 0; lane < statistics.size(); ++lane) {
      const auto [variable, term] = terms[statistics[lane]];
      const double scale = is_fraction(statistics[lane]) ? std::ldexp(1.0, 62 - bits) : 1;
      fixed_point_units[lane] = 1 / scale;
      // `mirror` is the variable that gives the same value on the transposed pair (j, i). The first
      // and second grey levels swap, while the sum and the absolute difference are unchanged.
      const int mirror = variable == first_level    ? second_level
                         : variable == second_level ? first_level
                                                    : variable;
      for (std::size_t value = 0; value < by_value[variable].size(); ++value) {
        const double from_origin = static_cast<double>(value) - get_origin(variable, levels);
        const auto fixed_point_term = static_cast<std::int64_t>(scale * term(from_origin, levels));
        by_value[variable][value][lane] += fixed_point_term;
        if (symmetric) by_value[mirror][value][lane] += fixed_point_term;
      }
    }
  }

  std::vector<int> statistics;
  int levels;
  double fixed_point_units[width] = {};
  std::vector<Vector> by_value[variable_count];
};

class WindowSums {
 public:
  explicit WindowSums(const TermTable& table) : table_(table) {}

  // Computes the sums of every window in `row`. Must be called on the tile's rows in order.
  void fill_row(const WindowPairs& grid, Index row, RowStatistics out) {
    if (row == 0) {
      columns_.assign(grid.columns, Vector::Zero());
      for (Index above = 0; above + 1 < grid.window_rows; ++above) update<1>(grid, above);
    } else {
      update<-1>(grid, row - 1);
    }
    update<1>(grid, row + grid.window_rows - 1);

    Vector sum = Vector::Zero();
    const Vector* columns = columns_.data();
    for (Index column = 0; column + 1 < grid.window_columns; ++column) sum += columns[column];
    for (Index start = 0; start < grid.window_count; start += StatisticBatch::width) {
      const Index count = std::min<Index>(StatisticBatch::width, grid.window_count - start);
      Vector sums[StatisticBatch::width];
      for (Index k = 0; k < count; ++k) {
        sums[k] = sum + columns[start + k + grid.window_columns - 1];
        sum = sums[k] - columns[start + k];
      }
      for (std::size_t lane = 0; lane < table_.statistics.size(); ++lane) {
        double* values = &out(table_.statistics[lane], start);
        const double fixed_point_unit = table_.fixed_point_units[lane];
        for (Index k = 0; k < count; ++k)
          values[k] = fixed_point_unit * static_cast<double>(sums[k][lane]);
      }
    }
  }

 private:
  using Vector = TermTable::Vector;

  template <int sign>
  void update(const WindowPairs& grid, Index row) {
    const GrayLevel *first = grid.first + row * grid.stride,
                    *second = grid.second + row * grid.stride;
    const Vector *by_first = table_.by_value[first_level].data(),
                 *by_second = table_.by_value[second_level].data(),
                 *by_sum = table_.by_value[level_sum].data(),
                 *by_difference = table_.by_value[level_difference].data();
    Vector* columns = columns_.data();
    const int masked_level = table_.levels;
    for (Index column = 0, end = grid.columns; column < end; ++column) {
      const int i = first[column], j = second[column];
      if (std::max(i, j) == masked_level) continue;
      const Vector term =
          by_first[i] + by_second[j] + by_sum[i + j] + by_difference[std::abs(i - j)];
      if constexpr (sign > 0) {
        columns[column] += term;
      } else {
        columns[column] -= term;
      }
    }
  }

  const TermTable& table_;
  std::vector<Vector> columns_;
};

}  // namespace qsvd::glcm
