// A co-occurrence matrix, stored as a table of counts. A photograph fills only a band near the
// diagonal, so the table is read one cache line at a time, and empty lines are skipped.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "qsvd/glcm/levels.hpp"

namespace qsvd::glcm {

// The table has an extra row and column for masked pixels, so that counting needs no branch. A
// symmetric table uses only its upper triangle, which halves its cache footprint. Its later rows
// overlap in their unused columns, so that 16 bits can index a table of 256 levels.
struct TableLayout {
  static constexpr int cells_per_line = 16;  // The number of 32-bit counts in a cache line.
  static constexpr GrayLevel overlap = 2 * cells_per_line,
                             first_overlapping_row = 4 * cells_per_line;

  // Pads each row to an odd number of cache lines, so that the frequently updated diagonal cells
  // map to different cache sets.
  TableLayout(int level_count, bool is_symmetric)
      : levels(level_count),
        symmetric(is_symmetric),
        stride(static_cast<std::uint32_t>(ceil_div(levels + 1, cells_per_line) | 1) *
               cells_per_line) {}

  Index size() const { return get_row_start(levels) + stride; }

  // Returns the index of column 0 of `row`.
  Index get_row_start(Index row) const {
    return row * stride -
           (symmetric ? overlap * std::max<Index>(row - first_overlapping_row, 0) : 0);
  }

  // Writes the table index, or code, of each pair of grey levels. `Code` must hold `size() - 1`.
  template <class Code>
  void encode(const GrayLevel* first, const GrayLevel* second, Index count,
              Code* __restrict codes) const {
    const auto narrow_stride = static_cast<GrayLevel>(stride);
    if (symmetric) {
      for (Index k = 0; k < count; ++k) {
        // i ^ j ^ lower equals max(i, j). XOR is faster here, because with std::max GCC computes
        // the table index for both (i, j) and (j, i), and then blends the results.
        const GrayLevel i = first[k], j = second[k], lower = std::min(i, j);
        const GrayLevel upper = i ^ j ^ lower,
                        overlapping_rows = lower - std::min(lower, first_overlapping_row);
        codes[k] = static_cast<Code>(Code{lower} * narrow_stride -
                                     Code{overlapping_rows} * overlap + upper);
      }
    } else {
      for (Index k = 0; k < count; ++k)
        codes[k] = static_cast<Code>(Code{first[k]} * narrow_stride + second[k]);
    }
  }

  int levels;
  bool symmetric;
  std::uint32_t stride;
};

template <class Count>
struct CooccurrenceMatrix {
  static constexpr int cells_per_line = TableLayout::cells_per_line;

  // With a symmetric layout, the matrix is the table plus its transpose.
  TableLayout layout;
  const Count* table;  // The padding columns after the last grey level are zero.

  const Count* get_address(int first, int second) const {
    return table + layout.get_row_start(first) + second;
  }

  bool is_empty_line(int first, int start) const {
    std::uint64_t words[cells_per_line * sizeof(Count) / 8], combined_bits = 0;
    std::memcpy(words, get_address(first, start), sizeof words);
    for (const std::uint64_t word : words) combined_bits |= word;
    return !combined_bits;
  }

  int get_first_line_start(int first) const {
    return layout.symmetric ? first / cells_per_line * cells_per_line : 0;
  }

  // Calls visit(first, start) for each cache line with a nonzero count. `first` is the row, and
  // `start` is the line's first column.
  template <class Visit>
  void for_each_line(const Visit& visit) const {
    for (int first = 0; first < layout.levels; ++first) {
      for (int start = get_first_line_start(first); start < layout.levels;
           start += cells_per_line) {
        if (!is_empty_line(first, start)) visit(first, start);
      }
    }
  }

  // Calls visit(first, second, count) for the nonzero cells. A diagonal cell of a symmetric matrix
  // is visited twice, with half its count each time.
  template <class Visit>
  void for_each_cell(const Visit& visit) const {
    for_each_line([&](int first, int start) {
      for (int second = start; second < start + cells_per_line; ++second) {
        const auto count = static_cast<double>(*get_address(first, second));
        if (count == 0) continue;
        visit(first, second, count);
        if (layout.symmetric) visit(second, first, count);
      }
    });
  }

  // Writes the matrix to the zero-initialised `out`, whose strides are in elements, and returns
  // whether any count is nonzero. Copies square blocks, which stay cached while they are
  // transposed.
  template <class Out>
  bool write(Out* out, Index row_stride, Index column_stride) const {
    bool has_pairs = false;
    for (int top = 0; top < layout.levels; top += cells_per_line) {
      const int rows = std::min(cells_per_line, layout.levels - top);
      for (int left = get_first_line_start(top); left < layout.levels; left += cells_per_line) {
        int row = 0;
        while (row < rows && is_empty_line(top + row, left)) ++row;
        if (row == rows) continue;
        has_pairs = true;
        const int columns = std::min(cells_per_line, layout.levels - left);
        const Count* block = get_address(top, left);
        const Index stride = layout.get_row_start(top + 1) - layout.get_row_start(top);
        const auto copy_block = [&](int to_row, int to_column, int height, int width,
                                    const auto& entry) {
          for (int i = 0; i < height; ++i) {
            Out* __restrict destination =
                out + (to_row + i) * row_stride + to_column * column_stride;
            if (column_stride == 1 && width == cells_per_line) {
              for (int j = 0; j < cells_per_line; ++j) destination[j] = entry(i, j);
            } else {
              for (int j = 0; j < width; ++j) destination[j * column_stride] = entry(i, j);
            }
          }
        };
        const auto get_count = [=](int i, int j) {
          return static_cast<Out>(block[i * stride + j]);
        };
        if (layout.symmetric && left == top) {
          copy_block(top, top, rows, rows,
                     [=](int i, int j) { return get_count(i, j) + get_count(j, i); });
          continue;
        }
        copy_block(top, left, rows, columns, get_count);
        if (layout.symmetric)
          copy_block(left, top, columns, rows, [=](int i, int j) { return get_count(j, i); });
      }
    }
    return has_pairs;
  }
};

}  // namespace qsvd::glcm
