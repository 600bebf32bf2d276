// Counts the co-occurring pixel pairs of a whole image. Threads process separate tiles, and each
// tile is quantised to grey levels once per group of offsets.
#pragma once

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <span>
#include <vector>

#include "qsvd/glcm/matrix.hpp"

namespace qsvd::glcm {

// Increments table[code] for each code (table index) in `codes`. Repeated increments of one
// counter form a dependency chain, which is avoided in two ways. If one index dominates a group of
// 64, its matches are counted in one addition, and replaced in `codes` by indices of dummy counters
// from `dummy_start` on. Also, consecutive increments go to four copies of the table, `copy_stride`
// elements apart (0 for a large table, which has one copy).
template <class Count, class Code>
void count_codes(Code* codes, Index size, Count* table, Index copy_stride, Code dummy_start) {
  constexpr Code segment_length = 64;
  Count* const copies[] = {table, table + copy_stride, table + 2 * copy_stride,
                           table + 3 * copy_stride};
  Index k = 0;
  for (; k + segment_length <= size; k += segment_length) {
    Code* segment = codes + k;
    if (const Code dominant_code = segment[0]; (dominant_code == segment[segment_length / 2]) &
                                               (dominant_code == segment[segment_length - 1])) {
      Code match_count = 0;
      for (Code step = 0; step < segment_length; ++step) {
        match_count += segment[step] == dominant_code;
        segment[step] = segment[step] == dominant_code
                            ? static_cast<Code>(dummy_start + step % TableLayout::cells_per_line)
                            : segment[step];
      }
      table[dominant_code] += match_count;
      if (match_count == segment_length) continue;
    }
    // One load fetches several codes, since loads limit the rate of the increments.
    constexpr int codes_per_word = sizeof(std::uint64_t) / sizeof(Code);
    for (Index step = 0; step < segment_length; step += 8) {
      std::uint64_t words[8 / codes_per_word];
      std::memcpy(words, segment + step, sizeof words);
      for (int i = 0; i < 8; ++i) {
        const int shift = i % codes_per_word * std::numeric_limits<Code>::digits;
        ++copies[i % 4][static_cast<Code>(words[i / codes_per_word] >> shift)];
      }
    }
  }
  for (; k < size; ++k) ++table[codes[k]];
}

// One thread's count tables, one per offset in the current group of offsets.
template <class Count>
class PairCounter {
 public:
  static constexpr Index tile_columns = 2048, tile_pixels = 1 << 16;

  PairCounter(const Image& image, const TableLayout& layout)
      : image_(image), layout_(layout), copy_stride_(layout.levels <= 64 ? layout.size() : 0) {}

  void start(std::span<const Offset> offsets) {
    // The tile is loaded with a margin of up to `max_margin` pixels. For a longer offset, the
    // second pixels of the pairs are loaded into a separate LevelBlock.
    constexpr Index max_margin = 16;
    offsets_ = offsets;
    tables_.assign(offsets.size() * (layout_.size() + 3 * copy_stride_), 0);
    margin_ = {0, 0};
    for (const Offset& offset : offsets) {
      margin_.row = std::clamp(std::abs(offset.row), margin_.row, max_margin);
      margin_.column = std::clamp(std::abs(offset.column), margin_.column, max_margin);
    }
  }

  // Counts the pairs whose first pixel is in `tile`.
  void count_tile(const Rectangle& tile) {
    tile_block_.load(image_, tile.expand(margin_).intersect(image_.bounds));
    for (std::size_t index = 0; index < offsets_.size(); ++index) {
      const auto [row_offset, column_offset] = offsets_[index];
      const Rectangle first_pixels =
          tile.intersect(image_.bounds.translate(-row_offset, -column_offset));
      if (first_pixels.empty()) continue;
      const Rectangle second_pixels = first_pixels.translate(row_offset, column_offset);
      if (!tile_block_.contains(second_pixels)) distant_block_.load(image_, second_pixels);
      const LevelBlock& second_block =
          tile_block_.contains(second_pixels) ? tile_block_ : distant_block_;
      const auto count = layout_.size() <= 1 << 16 ? &PairCounter::count_rows<std::uint16_t>
                                                   : &PairCounter::count_rows<std::uint32_t>;
      (this->*count)(first_pixels, second_block, index);
    }
  }

  void merge(const PairCounter& other) {
    for (std::size_t k = 0; k < tables_.size(); ++k) tables_[k] += other.tables_[k];
  }

  // Returns the co-occurrence matrix of offset `index`, after summing the table's copies and
  // discarding the pairs that include a masked pixel.
  CooccurrenceMatrix<Count> finish(std::size_t index) {
    Count* counts = get_table(index);
    for (Index k = 0, step = copy_stride_; k < step; ++k) {
      counts[k] += counts[k + step] + counts[k + 2 * step] + counts[k + 3 * step];
    }
    for (Index row = 0; row < layout_.levels; ++row)
      counts[layout_.get_row_start(row) + layout_.levels] = 0;
    return {layout_, counts};
  }

 private:
  // Counts the pairs of offset `index`. A narrower `Code` halves the time of the encoding.
  template <class Code>
  void count_rows(const Rectangle& first_pixels, const LevelBlock& second_block,
                  std::size_t index) {
    const Offset offset = offsets_[index];
    // The last cache line belongs to the row of the masked pixels.
    const auto dummy_start = static_cast<Code>(layout_.size() - TableLayout::cells_per_line);
    alignas(64) Code codes[2 * tile_columns];
    Index buffered_count = 0;
    for (Index row = first_pixels.top; row < first_pixels.bottom(); ++row) {
      layout_.encode(tile_block_.get_address(row, first_pixels.left),
                     second_block.get_address(row + offset.row, first_pixels.left + offset.column),
                     first_pixels.columns, codes + buffered_count);
      buffered_count += first_pixels.columns;
      if (buffered_count < tile_columns / 2 && row + 1 < first_pixels.bottom()) continue;
      count_codes(codes, buffered_count, get_table(index), copy_stride_, dummy_start);
      buffered_count = 0;
    }
  }

  Count* get_table(std::size_t index) {
    return tables_.data() + index * (layout_.size() + 3 * copy_stride_);
  }

  const Image& image_;
  TableLayout layout_;
  Index copy_stride_;
  std::span<const Offset> offsets_;
  Offset margin_{};
  LevelBlock tile_block_, distant_block_;
  std::vector<Count> tables_;
};

template <class Count, class Callback>
void count_pairs_as(ExecutionContext context, const Image& image, std::span<const Offset> offsets,
                    bool symmetric, const Callback& callback) {
  using Counter = PairCounter<Count>;
  const TableLayout layout(image.levels(), symmetric);
  const Index columns = std::clamp<Index>(image.bounds.columns, 1, Counter::tile_columns);
  const Tiling tiles(image.bounds, Counter::tile_pixels / columns, columns);
  const double pixel_count = static_cast<double>(image.bounds.rows) * image.bounds.columns;
  // Reusing a quantised tile for several offsets needs one table per offset, which is faster only
  // if the tables are small relative to the image.
  const bool reuse_levels = pixel_count > layout.size() / 4 && layout.levels <= 256;
  const std::size_t group_size = std::min<std::size_t>(offsets.size(), reuse_levels ? 4 : 1);
  // Limits the threads to sqrt(pixel_count / table size), which minimises the total time: counting
  // is parallel, but the per-thread tables are summed serially.
  const Index max_useful_threads = static_cast<Index>(std::sqrt(pixel_count / layout.size()));
  const ExecutionContext parallel_context =
      context.limit_threads_by_cost((pixel_count - layout.size()) * group_size * 0.2e-9)
          .limit_threads(std::min<Index>(tiles.size(), max_useful_threads));
  std::vector<Counter> counters(parallel_context.thread_count(), Counter(image, layout));
  for (std::size_t first_index = 0; first_index < offsets.size(); first_index += group_size) {
    const auto group_offsets =
        offsets.subspan(first_index, std::min(group_size, offsets.size() - first_index));
    std::atomic<Index> next_tile{0};
    parallel_context.run_on_threads([&](int thread_index) {
      counters[thread_index].start(group_offsets);
      for (Index tile; (tile = next_tile++) < tiles.size();) {
        context.poll_cancellation();
        counters[thread_index].count_tile(tiles[tile]);
      }
    });
    for (int thread_index = 1; thread_index < parallel_context.thread_count(); ++thread_index)
      counters[0].merge(counters[thread_index]);
    for (std::size_t index = 0; index < group_offsets.size(); ++index) {
      callback(static_cast<Index>(first_index + index), counters[0].finish(index));
    }
  }
}

// Calls callback(index, matrix) for each offset in order. `matrix` is valid only during that call.
template <class Callback>
void count_pairs(ExecutionContext context, const Image& image, std::span<const Offset> offsets,
                 bool symmetric, const Callback& callback) {
  if (image.bounds.rows * image.bounds.columns <= std::numeric_limits<std::uint32_t>::max()) {
    count_pairs_as<std::uint32_t>(context, image, offsets, symmetric, callback);
  } else {
    count_pairs_as<std::uint64_t>(context, image, offsets, symmetric, callback);
  }
}

}  // namespace qsvd::glcm
