// Quantises pixels of any type and stride to grey levels, one block at a time, so that the whole
// image is never copied.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "qsvd/runtime/execution_context.hpp"

namespace qsvd::glcm {

// A grey level from 0 to levels - 1. The value `levels` marks a pixel that is masked out or outside
// the image.
using GrayLevel = std::uint16_t;

struct Offset {
  Index row, column;
};

struct Rectangle {
  Index top, left, rows, columns;

  Index bottom() const { return top + rows; }
  Index right() const { return left + columns; }
  bool empty() const { return rows <= 0 || columns <= 0; }
  bool operator==(const Rectangle&) const = default;

  Rectangle translate(Index row_offset, Index column_offset) const {
    return {top + row_offset, left + column_offset, rows, columns};
  }
  Rectangle expand(Offset margin) const {
    return {top - margin.row, left - margin.column, rows + 2 * margin.row,
            columns + 2 * margin.column};
  }
  Rectangle intersect(const Rectangle& other) const {
    const Index row = std::max(top, other.top), column = std::max(left, other.left);
    return {row, column, std::min(bottom(), other.bottom()) - row,
            std::min(right(), other.right()) - column};
  }
};

// Splits an image into nearly equal tiles of at most max_rows x max_columns pixels.
class Tiling {
 public:
  Tiling(const Rectangle& image, Index max_rows, Index max_columns)
      : image_(image),
        grid_rows_(ceil_div(image.rows, max_rows)),
        grid_columns_(ceil_div(image.columns, max_columns)) {}

  Index size() const { return grid_rows_ * grid_columns_; }

  Rectangle operator[](Index index) const {
    const Index rows = ceil_div(image_.rows, grid_rows_),
                columns = ceil_div(image_.columns, grid_columns_);
    return image_.intersect(
        {index / grid_columns_ * rows, index % grid_columns_ * columns, rows, columns});
  }

 private:
  Rectangle image_;
  Index grid_rows_, grid_columns_;
};

// A two-dimensional array with strides in bytes.
struct Plane {
  const char* data = nullptr;
  Index row_stride = 0, column_stride = 0;

  const char* get_address(Index row, Index column) const {
    return data + row * row_stride + column * column_stride;
  }
};

// Calls visit(index, value) for each value of a row. Contiguous rows use a compile-time stride, so
// that the loop vectorises.
template <class Value, class Visit>
void for_each_in_row(const char* start, Index stride, Index count, const Visit& visit) {
  const auto loop = [&](auto step) {
    for (Index index = 0; index < count; ++index) {
      Value value;
      std::memcpy(&value, start + index * step, sizeof value);
      visit(index, value);
    }
  };
  if (stride == Index{sizeof(Value)}) return loop(std::integral_constant<Index, sizeof(Value)>{});
  loop(stride);
}

struct Binning {
  int levels;
  // If `has_range` is false, integer pixels are used as grey levels without binning.
  bool has_range;
  double low, high;
};

// The grey level that `read_levels` writes for a pixel value outside the valid range.
constexpr GrayLevel out_of_range = 0xFFFF;

struct OutOfRangeError : std::domain_error {
  OutOfRangeError() : std::domain_error("a pixel value is outside the range of the grey levels") {}
};

template <class Pixel>
void read_levels(const char* start, Index stride, Index count, Binning binning,
                 GrayLevel* __restrict out) {
  if constexpr (std::is_integral_v<Pixel>) {
    if (!binning.has_range) {
      // The unsigned conversion makes negative pixels large, so one comparison checks both bounds.
      using Unsigned =
          std::conditional_t<sizeof(Pixel) == 1, GrayLevel, std::make_unsigned_t<Pixel>>;
      const auto levels = static_cast<Unsigned>(binning.levels);
      return for_each_in_row<Pixel>(start, stride, count, [=](Index index, Pixel pixel) {
        out[index] =
            static_cast<Unsigned>(pixel) < levels ? static_cast<GrayLevel>(pixel) : out_of_range;
      });
    }
  }
  // Dividing last avoids a rounding error that could put an integer pixel value on a bin edge into
  // the wrong bin.
  const double levels = binning.levels, width = binning.high - binning.low;
  for_each_in_row<Pixel>(start, stride, count, [=](Index index, Pixel pixel) {
    const auto value = static_cast<double>(pixel);
    const double bin = std::min((value - binning.low) * levels / width, levels - 1);
    const bool inside = (value >= binning.low) & (value <= binning.high);
    out[index] = static_cast<GrayLevel>(static_cast<int>(inside ? bin : out_of_range));
  });
}

struct Image {
  Rectangle bounds;
  Plane pixels;
  Plane mask;  // If mask.data is null, all pixels are included.
  Binning binning;
  void (*read_levels)(const char*, Index, Index, Binning, GrayLevel*);

  int levels() const { return binning.levels; }
};

// The grey levels of one rectangle, which may extend beyond the image.
class LevelBlock {
 public:
  // Throws OutOfRangeError if an unmasked pixel is outside the valid range.
  void load(const Image& image, const Rectangle& area) {
    area_ = area;
    const auto masked_level = static_cast<GrayLevel>(image.levels());
    const Rectangle inside = area.intersect(image.bounds);
    levels_.resize(area.rows * area.columns);
    if (inside != area) std::fill(levels_.begin(), levels_.end(), masked_level);
    for (Index row = inside.top; row < inside.bottom(); ++row) {
      GrayLevel* out = levels_.data() + get_offset(row, inside.left);
      image.read_levels(image.pixels.get_address(row, inside.left), image.pixels.column_stride,
                        inside.columns, image.binning, out);
      if (!image.mask.data) continue;
      for_each_in_row<char>(image.mask.get_address(row, inside.left), image.mask.column_stride,
                            inside.columns, [=](Index index, char is_unmasked) {
                              const GrayLevel level = out[index];
                              out[index] = is_unmasked ? level : masked_level;
                            });
    }
    GrayLevel max_level = 0;
    for (const GrayLevel level : levels_) max_level = std::max(max_level, level);
    if (max_level == out_of_range) throw OutOfRangeError();
  }

  bool contains(const Rectangle& region) const { return region.intersect(area_) == region; }
  Index stride() const { return area_.columns; }
  const GrayLevel* get_address(Index row, Index column) const {
    return levels_.data() + get_offset(row, column);
  }

 private:
  Index get_offset(Index row, Index column) const {
    return (row - area_.top) * area_.columns + column - area_.left;
  }

  Rectangle area_{};
  std::vector<GrayLevel> levels_;
};

}  // namespace qsvd::glcm
