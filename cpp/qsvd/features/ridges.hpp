// Line, edge and spot detectors on one plane, pooled over square cells.
//
// The plane is smoothed by a 3 x 3 binomial filter, and reflected at its borders. For each of eight
// directions it is then averaged along a short line. Let `left` and `right` be the differences from
// that average to the averages two pixels to either side. A dark line makes both positive, a bright
// line makes both negative, and an edge gives them opposite signs.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "qsvd/features/derivatives.hpp"

namespace qsvd::features {

inline constexpr int direction_count = 8;

// The number of rows and of columns in a step of `length` pixels. `direction` 0 is horizontal.
inline std::array<Index, 2> get_direction_step(int direction, double length) {
  const double angle = direction * std::numbers::pi / direction_count;
  return {Index(std::lround(length * std::sin(angle))),
          Index(std::lround(length * std::cos(angle)))};
}

// Maps any index to the range 0 to size - 1, by repeated reflection. The first reflection skips the
// `gap` outermost entries, so that a thin line along the border keeps its width.
inline Index reflect_index(Index index, Index size, Index gap = 0) {
  const Index shifted = index < 0 ? index - gap : index < size ? index : index + gap;
  // The test avoids the slow division for nearly all indices.
  const Index mirrored = shifted < 0 ? -1 - shifted : shifted;
  const Index wrapped = mirrored < 2 * size ? mirrored : mirrored % (2 * size);
  return std::min(wrapped, 2 * size - 1 - wrapped);
}

// Writes `line` to `padded`, starting at index `margin`, and fills the rest by reflection.
template <class Line, class Padded>
void pad_by_reflection(const Line& line, Index margin, Padded&& padded, Index gap = 0) {
  const Index size = line.size();
  padded.segment(margin, size) = line;
  const auto fill = [&](Index first, Index end) {
    for (Index i = first; i < end; ++i)
      padded[i] = padded[margin + reflect_index(i - margin, size, gap)];
  };
  fill(0, margin);
  fill(margin + size, padded.size());
}

struct Maximum {
  float operator()(float a, float b) const { return a < b ? b : a; }
};

// Combines adjacent pairs of `values` until `count` remain, and returns their address. The steps
// alternate with `scratch`, because a loop in place would not be vectorised.
inline const float* pool_pairs(float* values, float* scratch, Index size, Index count,
                               const auto& combine) {
  for (size /= 2; size >= count; size /= 2) {
    for (Index i = 0; i < size; ++i) scratch[i] = combine(values[2 * i], values[2 * i + 1]);
    std::swap(values, scratch);
  }
  return values;
}

// One value per cell: the maxima of the three detectors, and the mean absolute second difference.
struct LineResponses {
  std::array<Plane, 3> peaks;  // Dark line, bright line, edge.
  Plane energy;
};

// One value per cell. `energy` is the mean absolute difference from a ring of eight pixels.
struct SpotResponses {
  std::array<Plane, 2> peaks;  // Darker than the whole ring, brighter than the whole ring.
  Plane energy, mean;
};

class RidgeDetector {
 public:
  // `offset` is the distance between the parallel lines, and `margin` adds half a line's length.
  static constexpr Index offset = 2, margin = offset + 6;

  // `cell_side` is a power of two. The grid of cells covers `plane`, and may extend beyond it.
  RidgeDetector(const PlaneView& plane, Index cell_side)
      : cell_side_(cell_side),
        grid_rows_(ceil_div(plane.rows(), cell_side)),
        grid_cols_(ceil_div(plane.cols(), cell_side)),
        width_(ceil_div(grid_cols_ * cell_side, segment_length) * segment_length),
        storage_((grid_rows_ * cell_side + 2 * margin) * (width_ + 2 * margin)),
        smoothed_(storage_.data(), grid_rows_ * cell_side + 2 * margin, width_ + 2 * margin),
        pooled_(5, width_) {
    const Index cols = smoothed_.cols(), gap = cell_side / 4;
    Row padded(cols + 2);
    for (Index row = 0; row < smoothed_.rows(); ++row) {
      const auto get_row = [&](Index step) {
        return plane.row(reflect_index(row - margin + step, plane.rows(), gap));
      };
      pad_by_reflection(get_row(-1) + 2 * get_row(0) + get_row(1), margin + 1, padded, gap);
      smoothed_.row(row) =
          0.0625f * (padded.head(cols) + 2 * padded.segment(1, cols) + padded.tail(cols));
    }
  }

  // The smoothed plane, with a border of at least `margin` around the grid of cells.
  const PlaneView& smoothed() const { return smoothed_; }

  // Each line has 2 * half_tap_count + 1 taps, two pixels apart. `half_tap_count` is 2 or 3.
  std::array<LineResponses, direction_count> detect_lines(int half_tap_count,
                                                          ExecutionContext context) {
    std::array<LineResponses, direction_count> responses;
    for (LineResponses& own : responses) allocate_grids(own.peaks, own.energy);
    const float gain = 1.f / float(2 * half_tap_count + 1);
    const Index band_cells = band_rows / cell_side_;
    Plane sums(band_rows + 2 * offset, width_ + 2 * offset);
    for (Index first = 0; first < grid_rows_; first += band_cells) {
      context.poll_cancellation();
      const Index cell_count = std::min(band_cells, grid_rows_ - first);
      for (int direction = 0; direction < direction_count; ++direction) {
        sum_along_line(first * cell_side_, cell_count * cell_side_, direction, half_tap_count,
                       sums);
        const auto [down, right] = get_direction_step(direction + direction_count / 2, offset);
        for (Index cell = 0; cell < cell_count; ++cell) {
          accumulate_lines(&sums(cell * cell_side_ + offset, offset), sums.cols(),
                           down * sums.cols() + right);
          LineResponses& own = responses[direction];
          for (int k = 0; k < 3; ++k) own.peaks[k].row(first + cell) = gain * pool_maxima(k);
          own.energy.row(first + cell) = 0.5f * gain * pool_means(3);
        }
      }
    }
    return responses;
  }

  SpotResponses detect_spots() {
    SpotResponses responses;
    allocate_grids(responses.peaks, responses.energy);
    responses.mean.resize(grid_rows_, grid_cols_);
    for (Index cell = 0; cell < grid_rows_; ++cell) {
      accumulate_spots(&smoothed_(cell * cell_side_ + margin, margin), smoothed_.cols());
      for (int k = 0; k < 2; ++k) responses.peaks[k].row(cell) = pool_maxima(k);
      responses.energy.row(cell) = pool_means(2) / 8;
      responses.mean.row(cell) = pool_means(3);
    }
    return responses;
  }

  // Returns each cell's mean absolute difference between adjacent pixels.
  Plane measure_roughness() {
    Plane roughness(grid_rows_, grid_cols_);
    const Index stride = smoothed_.cols();
    for (Index cell = 0; cell < grid_rows_; ++cell) {
      accumulate(&smoothed_(cell * cell_side_ + margin, margin), stride,
                 [stride](const float* center, Sums& sums) {
                   sums[0] += (load(center + 1) - load(center)).abs() +
                              (load(center + stride) - load(center)).abs();
                 });
      roughness.row(cell) = pool_means(0);
    }
    return roughness;
  }

 private:
  using Row = Eigen::Array<float, 1, Eigen::Dynamic>;
  using RowView = Eigen::Map<const Row>;
  using Sums = std::array<Segment, 4>;

  static constexpr Index band_rows = 32;  // The line sums of this many rows fit in the L2 cache.

  void allocate_grids(auto& peaks, Plane& energy) const {
    for (Plane& peak : peaks) peak.resize(grid_rows_, grid_cols_);
    energy.resize(grid_rows_, grid_cols_);
  }

  // Fills `sums` for `rows` rows from `top`, with a border of `offset` pixels on each side.
  void sum_along_line(Index top, Index rows, int direction, int half_tap_count, Plane& sums) const {
    std::array<Index, 3> steps;
    for (int tap = 0; tap < 3; ++tap) {
      const auto [down, right] = get_direction_step(direction, 2 * (tap + 1));
      steps[tap] = down * smoothed_.cols() + right;
    }
    for (Index row = 0; row < rows + 2 * offset; ++row) {
      const float* center = &smoothed_(top + row + margin - offset, margin - offset);
      const auto load_row = [&](Index step) { return RowView(center + step, sums.cols()); };
      const auto add_pair = [&](int tap) { return load_row(steps[tap]) + load_row(-steps[tap]); };
      sums.row(row) = load_row(0) + add_pair(0) + add_pair(1);
      if (half_tap_count > 2) sums.row(row) += add_pair(2);
    }
  }

  void accumulate_lines(const float* top_left, Index stride, Index step) {
    accumulate(top_left, stride, [step](const float* center, Sums& sums) {
      const Segment value = load(center), left = load(center - step) - value,
                    right = load(center + step) - value;
      sums[0] = sums[0].max(left.min(right));
      sums[1] = sums[1].max(-left.max(right));
      sums[2] = sums[2].max((left - right).abs());
      sums[3] += (left + right).abs();
    });
  }

  void accumulate_spots(const float* top_left, Index stride) {
    accumulate(top_left, stride, [stride](const float* center, Sums& sums) {
      const Segment value = load(center);
      Segment lowest = load(center + 3) - value, highest = lowest;
      for (const Index step : {Index{3}, 3 * stride, 2 * stride + 2, 2 * stride - 2}) {
        const Segment first = load(center + step) - value, second = load(center - step) - value;
        lowest = lowest.min(first.min(second));
        highest = highest.max(first.max(second));
        sums[2] += first.abs() + second.abs();
      }
      sums[0] = sums[0].max(lowest);
      sums[1] = sums[1].max(-highest);
      sums[3] += value;
    });
  }

  // Fills the first four rows of `pooled_`, by calling `update` on each segment of one row of
  // cells.
  void accumulate(const float* top_left, Index stride, const auto& update) {
    for (Index left = 0; left < width_; left += segment_length) {
      Sums sums;
      sums.fill(Segment::Zero());
      for (Index row = 0; row < cell_side_; ++row) update(top_left + row * stride + left, sums);
      for (int k = 0; k < 4; ++k) pooled_.row(k).segment<segment_length>(left) = sums[k];
    }
  }

  static Eigen::Map<const Segment> load(const float* first) {
    return Eigen::Map<const Segment>(first);
  }

  // Reduces row `row` of `pooled_` to one value per cell.
  RowView pool_columns(Index row, const auto& combine) {
    return {
        pool_pairs(&pooled_(row, 0), &pooled_(4, 0), grid_cols_ * cell_side_, grid_cols_, combine),
        grid_cols_};
  }

  RowView pool_maxima(Index row) { return pool_columns(row, Maximum()); }

  RowView pool_means(Index row) {
    pooled_.row(row) *= 1.f / float(cell_side_ * cell_side_);
    return pool_columns(row, std::plus());
  }

  Index cell_side_, grid_rows_, grid_cols_, width_;
  Buffer<float> storage_;
  PlaneView smoothed_;
  Plane pooled_;
};

}  // namespace qsvd::features
