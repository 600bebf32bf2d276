// Maps of defect-like responses, and a descriptor of the surface, for each cell of 8 x 8 pixels.
//
// A response is the logarithm of a detector's peak (ridges.hpp) over the energy of the surrounding
// cells. Each map is then shifted towards the image's own upper level, so that a rough product and
// a smooth one give similar maps. The manual's page on anomaly detection has the formulas.
#pragma once

#include <map>

#include "qsvd/features/constants.hpp"
#include "qsvd/features/curves.hpp"
#include "qsvd/features/log_pyramid.hpp"

namespace qsvd::features {

// Weighted means over windows of cells, which are clipped at the borders of the grid.
class CellWindows {
 public:
  // A masked cell keeps a tiny weight, so that every window has a mean.
  explicit CellWindows(const PlaneView& weight) : weight_(weight.max(1e-6f)) {}

  Plane average(const Plane& values, Index side) {
    auto [entry, is_new] = inverse_weights_.try_emplace(side);
    if (is_new) entry->second = sum_windows(weight_, side).inverse();
    return sum_windows(values * weight_, side) * entry->second;
  }

  // Returns the mean of all cells, plus `deviation_count` standard deviations.
  float compute_level(const Plane& values, float deviation_count) const {
    const float mean = (values * weight_).sum() / total_weight_;
    return mean +
           deviation_count * std::sqrt(((values - mean).square() * weight_).sum() / total_weight_);
  }

 private:
  static Plane sum_windows(const Plane& values, Index side) {
    const Index rows = values.rows(), cols = values.cols(), radius = side / 2;
    Plane padded = Plane::Zero(rows + 2 * radius, cols + 2 * radius);
    padded.block(radius, radius, rows, cols) = values;
    // In row-major storage, a shift by a row or by a column is a shift of the flattened array.
    const auto sum_shifts = [&](const float* data, Index size, Index step) {
      const auto load = [&](Index k) {
        return Eigen::Map<const Eigen::ArrayXf>(data + k * step, size);
      };
      Eigen::ArrayXf total = load(0);
      for (Index k = 1; k < side; k += 2) total += load(k) + load(k + 1);
      return total;
    };
    const auto vertical = sum_shifts(padded.data(), rows * padded.cols(), padded.cols());
    const auto both = sum_shifts(vertical.data(), vertical.size() - 2 * radius, 1);
    return Eigen::Map<const Plane, 0, Eigen::OuterStride<>>(both.data(), rows, cols,
                                                            Eigen::OuterStride<>(padded.cols()));
  }

  Plane weight_;
  float total_weight_ = weight_.sum();
  std::map<Index, Plane> inverse_weights_;
};

// Returns the mean of `values` over five cells in a line, with reflection at the borders.
inline Plane average_along_line(const Plane& values, int direction) {
  constexpr Index radius = 2;
  const Index rows = values.rows(), cols = values.cols();
  Plane padded(rows + 2 * radius, cols + 2 * radius);
  for (Index row = 0; row < padded.rows(); ++row) {
    pad_by_reflection(values.row(reflect_index(row - radius, rows)), radius, padded.row(row));
  }
  const auto [down, right] = get_direction_step(direction, radius);
  // The outermost cells are `radius` away along the steeper axis, so a diagonal line is longer.
  const Index stretch = radius / std::max(std::abs(down), std::abs(right));
  const Index far_down = down * stretch, far_right = right * stretch;
  const auto load = [&](Index dy, Index dx) {
    return padded.block(radius + dy, radius + dx, rows, cols);
  };
  return 0.2f * (values + load(far_down, far_right) + load(-far_down, -far_right) +
                 load(far_down / 2, far_right / 2) + load(-far_down / 2, -far_right / 2));
}

// Writes three stacks of planes, each of the grid's size, to one row-major array: the oriented
// responses, with `orientation_count` consecutive planes for each; the isotropic responses; and the
// descriptor. The first two responses are the dark and the bright curves at full size.
class DefectResponses {
 public:
  static constexpr int level_count = 5, fine_level_count = 3, curve_level_count = 2,
                       orientation_count = 4;
  static constexpr int oriented_count =
                           3 * level_count + 3 * fine_level_count + 2 * curve_level_count,
                       isotropic_count = 3 * level_count + 2 * fine_level_count + 12,
                       descriptor_count = 4 * 4 + 3 * 3 + 2 * 2 + 3,
                       plane_count =
                           orientation_count * oriented_count + isotropic_count + descriptor_count;

  DefectResponses(const FeatureConstants& constants, float* output, Index rows, Index cols)
      : peak_floor_(constants.at("peak_floor")),
        surround_floor_(constants.at("surround_floor")),
        energy_floor_(constants.at("energy_floor")),
        adaptation_(constants.at("adaptation")),
        deviation_count_(constants.at("deviation_count")),
        color_gain_(constants.at("color_gain")),
        curve_decay_(constants.at("curve_decay")),
        curve_penalty_(constants.at("curve_penalty")),
        curve_gain_(constants.at("curve_gain")),
        dark_luma_(constants.at("dark_luma")),
        rows_(rows),
        cols_(cols),
        oriented_(output),
        isotropic_(oriented_ + orientation_count * oriented_count * rows * cols),
        descriptor_(isotropic_ + isotropic_count * rows * cols) {}

  // The levels from `cell_level` down have one pixel per cell, or one pixel for several cells.
  static constexpr int cell_level = 3;

  void append_level(const std::vector<PyramidLevel>& pyramid, int level, ExecutionContext context) {
    CellWindows windows(pyramid[std::max(level, cell_level)].weight);
    const Index surround = level == cell_level ? 15 : 11;
    // Cameras and JPEG record colour at half of the resolution, so level 0 uses the luma alone.
    std::vector<SpotResponses> spots(level == 0 ? 1 : 3);
    for (std::size_t c = 0; c < spots.size(); ++c) {
      if (c >= pyramid[level].channels.size()) {
        const Plane zeros = 0 * spots[0].energy;
        spots[c] = {{zeros, zeros}, zeros, zeros};
        continue;
      }
      RidgeDetector detector(pyramid[level].channels[c], std::max(tile_side >> level, 1));
      spots[c] = detector.detect_spots();
      if (c > 0) continue;
      const auto lines = detector.detect_lines(level == 0 ? 2 : 3, context);
      const Directions gains = compute_gains(lines, surround, windows);
      if (level < curve_level_count)
        append_curves(detector, tile_side >> level, gains, windows, context);
      append_lines(lines, gains, level, windows);
      if (level == 0) append_flatness(detector.measure_roughness(), spots[0].mean, windows);
      if (level < fine_level_count) append_texture(lines, windows);
      if (level <= cell_level) describe_lines(lines, level, windows);
    }
    append_spots(spots, surround, windows);
    if (level == 1) append_colors(spots, windows);
    for (Index c = 1; c < std::ssize(spots) && level < fine_level_count; ++c)
      describe(spots[c].energy, windows);
  }

 private:
  using Lines = std::array<LineResponses, direction_count>;
  using Directions = std::array<Plane, direction_count>;

  // Writes `values`, repeating each entry in a 2 x 2 block if its level is coarser than the cells.
  void write(float*& destination, const Plane& values, float shift = 0) const {
    PlaneView plane(destination, rows_, cols_);
    destination += plane.size();
    if (values.size() == plane.size()) {
      plane = values - shift;
      return;
    }
    for (Index row = 0; row < rows_; ++row) {
      for (Index col = 0; col < cols_; ++col) plane(row, col) = values(row / 2, col / 2) - shift;
    }
  }

  void write_adapted(float*& destination, const Plane& values, const CellWindows& windows) const {
    write(destination, values, adaptation_ * windows.compute_level(values, deviation_count_));
  }

  // Writes the larger of each two adjacent directions as one orientation.
  void write_oriented(const Directions& maps, const CellWindows& windows) {
    for (int k = 0; k < direction_count; k += 2) {
      write_adapted(oriented_, maps[k].max(maps[k + 1]), windows);
    }
  }

  void describe(const Plane& amplitude, CellWindows& windows) {
    write(descriptor_, (windows.average(amplitude, 3) + energy_floor_).log());
  }

  // Returns the reciprocal of the surrounding energy in each direction.
  Directions compute_gains(const Lines& lines, Index surround, CellWindows& windows) const {
    Directions gains;
    for (int k = 0; k < direction_count; ++k) {
      gains[k] = (windows.average(lines[k].energy, surround) + surround_floor_).inverse();
    }
    return gains;
  }

  void append_curves(const RidgeDetector& detector, Index cell_side, const Directions& gains,
                     const CellWindows& windows, ExecutionContext context) {
    const auto curves = trace_curves(detector.smoothed(), rows_, cols_, cell_side, curve_decay_,
                                     curve_penalty_, context);
    for (const int sign : {0, 1}) {
      Directions maps;
      for (int k = 0; k < direction_count; ++k) {
        maps[k] = ((curve_gain_ * curves[k][sign] + peak_floor_) * gains[k]).log();
      }
      write_oriented(maps, windows);
    }
  }

  void append_lines(const Lines& lines, const Directions& gains, int level,
                    const CellWindows& windows) {
    Directions maps;
    for (int detector = 0; detector < 3; ++detector) {
      for (int k = 0; k < direction_count; ++k) {
        maps[k] = ((lines[k].peaks[detector] + peak_floor_) * gains[k]).log();
      }
      write_oriented(maps, windows);
    }
    if (level >= fine_level_count) return;
    // `maps` now holds the edge responses, which are also averaged along their direction.
    for (int k = 0; k < direction_count; ++k) maps[k] = average_along_line(maps[k], k);
    write_oriented(maps, windows);
  }

  // Appends the rise and the fall of the log energy against the surround: on average over the
  // orientations, and for each orientation relative to that average.
  void append_texture(const Lines& lines, CellWindows& windows) {
    std::array<Plane, orientation_count> contrasts;
    for (int k = 0; k < orientation_count; ++k) {
      const Plane log_energy = (lines[2 * k].energy + energy_floor_).log();
      contrasts[k] = windows.average(log_energy, 3) - windows.average(log_energy, 15);
    }
    const Plane mean = 0.25f * (contrasts[0] + contrasts[1] + contrasts[2] + contrasts[3]);
    for (const float sign : {1.f, -1.f}) {
      write_adapted(isotropic_, sign * mean, windows);
      for (const Plane& own : contrasts) write_adapted(oriented_, sign * (own - mean), windows);
    }
  }

  // Appends how much smoother a single cell is than its surround, as under paint or oil. A cell
  // that is clipped to black or white is flat whatever it shows, so it gets 0.
  void append_flatness(const Plane& roughness, const Plane& log_luma, CellWindows& windows) {
    const Plane log_roughness = (roughness + energy_floor_).log();
    const auto is_clipped =
        log_luma < std::log(dark_luma_ + 2) || log_luma > std::log(dark_luma_ + 252);
    const Plane flatness = windows.average(log_roughness, 11) - log_roughness;
    write_adapted(isotropic_, is_clipped.select(0, flatness), windows);
  }

  void describe_lines(const Lines& lines, int level, CellWindows& windows) {
    for (int k = 0; k < direction_count; k += 2) {
      describe(lines[k].energy + lines[k + 1].energy, windows);
    }
    for (int detector = 0; detector < 3 && level > 0; ++detector) {
      Plane peak = lines[0].peaks[detector];
      for (const LineResponses& own : lines) peak = peak.max(own.peaks[detector]);
      describe(peak, windows);
    }
  }

  void append_spots(const std::vector<SpotResponses>& spots, Index surround, CellWindows& windows) {
    const auto normalize = [&](const Plane& peak, int c) -> Plane {
      return (peak + peak_floor_) / (windows.average(spots[c].energy, surround) + surround_floor_);
    };
    const auto normalize_color = [&](int c) {
      return normalize(spots[c].peaks[0].max(spots[c].peaks[1]), c);
    };
    for (const Plane& peak : spots[0].peaks) {
      write_adapted(isotropic_, normalize(peak, 0).log(), windows);
    }
    if (spots.size() == 1) return;
    write_adapted(isotropic_, normalize_color(1).max(normalize_color(2)).log(), windows);
  }

  // Appends the rise and the fall of each channel's mean, in one cell and in 3 x 3 cells.
  void append_colors(const std::vector<SpotResponses>& spots, CellWindows& windows) {
    for (int c = 0; c < 3; ++c) {
      write(descriptor_, 2 * spots[c].mean);
      const Plane value = (c == 0 ? 1 : color_gain_) * spots[c].mean;
      const float shift = adaptation_ * windows.compute_level(value, 0);
      for (const Plane& map : {value, windows.average(value, 3)}) {
        write(isotropic_, map, shift);
        write(isotropic_, -map, -shift);
      }
    }
  }

  float peak_floor_, surround_floor_, energy_floor_, adaptation_, deviation_count_, color_gain_,
      curve_decay_, curve_penalty_, curve_gain_, dark_luma_;
  Index rows_, cols_;
  float *oriented_, *isotropic_, *descriptor_;
};

// Fills `output` as `DefectResponses` describes, and `coverage` with each cell's unmasked fraction.
template <class Sample>
void compute_defect_responses(const ImageView<Sample>& pixels, const FeatureConstants& constants,
                              ExecutionContext context, float* output, PlaneView coverage) {
  const auto pyramid =
      build_log_pyramid(pixels, DefectResponses::level_count, constants.at("dark_luma"), context);
  coverage = pyramid[DefectResponses::cell_level].weight;
  DefectResponses responses(constants, output, coverage.rows(), coverage.cols());
  for (int level = 0; level < DefectResponses::level_count; ++level) {
    responses.append_level(pyramid, level, context);
  }
}

}  // namespace qsvd::features
