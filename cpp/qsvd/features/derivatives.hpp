// The first and second central differences of a pyramid level, after 3 x 3 binomial smoothing. They
// are computed for one band of rows at a time.
#pragma once

#include "qsvd/features/pyramid.hpp"

namespace qsvd::features {

// The number of adjacent pixels of one row that are processed together: the width of two tiles.
inline constexpr int segment_length = 2 * tile_side;
using Segment = Eigen::Array<float, 1, segment_length>;

// A band of rows of the smoothed, mean-centred channels. `weight` is 1 for the pixels whose whole
// 5 x 5 support is unmasked, and weight(r, c) corresponds to channels[k](r + 1, c + 1). Rows are
// zero-padded to a multiple of `segment_length`.
class SmoothedBand {
 public:
  explicit SmoothedBand(const PyramidLevel& level) : level_(level) {
    const Index padded = ceil_div(level.cols() - 4, segment_length) * segment_length;
    weight.setZero(tile_side, padded);
    if (!level.is_masked) weight.leftCols(level.cols() - 4).setOnes();
    const double pixel_count =
        level.is_masked ? sum_plane(level.weight) : double(level.weight.size());
    for (const PlaneView& plane : level.channels) {
      channels.push_back(Plane::Zero(tile_side + 2, padded + 2));
      means_.push_back(static_cast<float>(sum_plane(plane) / pixel_count));
    }
  }

  // Computes the band of `rows` rows whose 5 x 5 supports start at row `top` of the level.
  void move_to(Index top, Index rows) {
    const Index cols = level_.cols() - 2;
    for (Index row = 0; row < rows && level_.is_masked; ++row) {
      const auto get_row = [&](Index step) { return level_.weight.row(top + row + step); };
      const auto get_segment = [&](Index step) { return line_.segment(step, cols - 2); };
      line_ = get_row(0) * get_row(1) * get_row(2) * get_row(3) * get_row(4);
      weight.row(row).head(cols - 2) =
          get_segment(0) * get_segment(1) * get_segment(2) * get_segment(3) * get_segment(4);
    }
    for (std::size_t c = 0; c < channels.size(); ++c) {
      for (Index row = 0; row < rows + 2; ++row) {
        const auto get_row = [&](Index step) { return level_.channels[c].row(top + row + step); };
        line_ = get_row(0) + 2 * get_row(1) + get_row(2);
        channels[c].row(row).head(cols) =
            (line_.head(cols) + 2 * line_.segment(1, cols) + line_.tail(cols)) * 0.0625f -
            means_[c];
      }
    }
  }

  // Returns the sum of `weight` over `rows` rows, for each column of the segment at `left`.
  Segment count_pixels(Index rows, Index left) const {
    Segment counts = Segment::Zero();
    for (Index row = 0; row < rows; ++row) counts += weight.row(row).segment<segment_length>(left);
    return counts;
  }

  float mean(std::size_t channel) const { return means_[channel]; }

  Plane weight;
  std::vector<Plane> channels;

 private:
  // Sums each row in float32 and the row sums in float64, since converting each pixel would prevent
  // vectorisation.
  static double sum_plane(const PlaneView& plane) {
    double sum = 0;
    for (const auto& row : plane.rowwise()) sum += row.sum();
    return sum;
  }

  const PyramidLevel& level_;
  std::vector<float> means_;
  Eigen::Array<float, 1, Eigen::Dynamic> line_;
};

// The filter responses of one channel on one SIMD vector of pixels. Responses are zero where
// SmoothedBand's `weight` is zero. A caller pays only for the members that it reads.
struct Responses {
  static constexpr int x = 0, y = 1, xx = 2, yy = 3, xy = 4, laplacian = 5, count = 6;
  static constexpr const char* names[count]{"dx", "dy", "dxx", "dyy", "dxy", "laplacian"};
  Simd filter[count], value, gradient;

  QSVD_INLINE Responses(const SmoothedBand& band, int channel, Index row, Index col) {
    const Plane& plane = band.channels[channel];
    const Simd weight = Simd::load(&band.weight(row, col));
    const float *above = &plane(row, col + 1), *center = above + plane.cols(),
                *below = center + plane.cols();
    const Simd left = Simd::load(center - 1), right = Simd::load(center + 1),
               up = Simd::load(above), down = Simd::load(below);
    value = weight * Simd::load(center);
    filter[x] = 0.5f * weight * (right - left);
    filter[y] = 0.5f * weight * (down - up);
    filter[xx] = weight * (right + left) - 2.f * value;
    filter[yy] = weight * (down + up) - 2.f * value;
    filter[xy] = 0.25f * weight *
                 ((Simd::load(below + 1) - Simd::load(below - 1)) -
                  (Simd::load(above + 1) - Simd::load(above - 1)));
    filter[laplacian] = filter[xx] + filter[yy];
    gradient = sqrt(filter[x] * filter[x] + filter[y] * filter[y]);
  }

  // Returns the difference between the two eigenvalues of the Hessian.
  QSVD_INLINE Simd compute_eigenvalue_gap() const {
    const Simd difference = filter[xx] - filter[yy];
    return sqrt(difference * difference + 4.f * filter[xy] * filter[xy]);
  }
};

QSVD_INLINE void add_product(Simd& sum, Simd a, Simd b) { sum = add_mul(sum, a, b); }

// For each k in `moments`, writes to column_sums(k, col) onwards the sum of sums[k] over the
// calls of add(row, sums) for `rows` rows. The moments must be few enough to stay in registers.
template <int... moments, class Sums, class Add>
QSVD_INLINE void sum_rows(Sums& column_sums, Index col, Index rows, const Add& add) {
  Simd sums[Sums::RowsAtCompileTime];
  ((sums[moments] = 0.f), ...);
  for (Index row = 0; row < rows; ++row) add(row, sums);
  (sums[moments].store(&column_sums(moments, col)), ...);
}

}  // namespace qsvd::features
