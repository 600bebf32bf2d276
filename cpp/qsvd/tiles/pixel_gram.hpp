// The exact Gram matrix of a square tile of 8-bit pixels, each the quaternion R i + G j + B k.
//
// With 128 subtracted from each channel, sums over 256 rows stay below 2^24, and so are exact in
// float32, which has twice as many SIMD lanes as float64. All later values are integers below 2^53,
// which are exact in float64.
#pragma once

#include "qsvd/core/column_kernels.hpp"
#include "qsvd/core/strided.hpp"

namespace qsvd {

struct PixelTile {
  const StridedBatch& layout;
  const std::byte* origin;

  Index size() const { return layout.rows.size; }

  int operator()(Index row, Index col, Index channel) const {
    return int(origin[row * layout.rows.stride + col * layout.cols.stride +
                      channel * layout.components.stride]);
  }
};

namespace gram_detail {

using Simd = Lanes<float>;
inline constexpr Index exact_rows = 256;
inline constexpr Index group_size = std::min(column_group_size, Simd::width);

// The R, G and B values of one tile row, with one column per SIMD lane.
struct Colors {
  Simd channel[3];
};

// Returns the channel differences G - R, B - G and R - B.
inline Colors compute_differences(const Colors& a) {
  return {{a.channel[1] - a.channel[0], a.channel[2] - a.channel[1], a.channel[0] - a.channel[2]}};
}

// result[j] = sum over the rows of conj(left) * right[lane + j], which for pure quaternions is the
// dot product minus the cross product. Identities such as
// (R + G)(G' - R') = (R G' - G R') + G G' - R R' reduce the cost to six multiplications.
inline void multiply_strips(const Colors* left, const Colors* right,
                            const Colors* right_differences, Index lane, Index rows,
                            Block<float>* result) {
  Simd direct_sums[group_size][3], cross_sums[group_size][3];
  QSVD_UNROLL for (Index col = 0; col < group_size; ++col) {
    QSVD_UNROLL for (Index c = 0; c < 3; ++c) direct_sums[col][c] = cross_sums[col][c] = 0.0f;
  }
  for (Index row = 0; row < rows; ++row) {
    QSVD_UNROLL for (Index c = 0; c < 3; ++c) {
      const Simd left_channel = left[row].channel[c],
                 left_pair_sum = left_channel + left[row].channel[(c + 1) % 3];
      const float* const values = reinterpret_cast<const float*>(&right[row].channel[c]) + lane;
      const float* const differences =
          reinterpret_cast<const float*>(&right_differences[row].channel[c]) + lane;
      QSVD_UNROLL for (Index col = 0; col < group_size; ++col) {
        direct_sums[col][c] = add_mul(direct_sums[col][c], left_channel, values[col]);
        cross_sums[col][c] = add_mul(cross_sums[col][c], left_pair_sum, differences[col]);
      }
    }
  }
  QSVD_UNROLL for (Index col = 0; col < group_size; ++col) {
    const Simd r = direct_sums[col][0], g = direct_sums[col][1], b = direct_sums[col][2];
    result[col] = {r + g + b, b - g - cross_sums[col][1], r - b - cross_sums[col][2],
                   g - r - cross_sums[col][0]};
  }
}

// Adds the float32 block `source` to the float64 `column`, starting at `row`.
inline void add_widened(const Block<float>& source, MatrixView<double> column, Index row) {
  constexpr Index width = Lanes<double>::width;
  const auto* const components = reinterpret_cast<const float*>(&source);
  for (Index half = 0; half < Simd::width && row + half < column.rows; half += width) {
    Block<double> widened;
    for (Index component = 0; component < 4; ++component) {
      std::copy_n(components + component * Simd::width + half, width,
                  reinterpret_cast<double*>(&widened) + component * width);
    }
    Block<double>& destination = column.data[(row + half) / width];
    destination = destination + widened;
  }
}

}  // namespace gram_detail

// Returns the n x (n + 1) matrix [t, M], with n A^H A = t t^H + M for the tile A. Here t is the
// conjugate transpose of the column sums, and M is n times the Gram matrix of the mean-centred
// columns. Only the blocks of M on and below the diagonal are valid.
inline Matrix<double> compute_bordered_gram(const PixelTile& tile) {
  using namespace gram_detail;
  const Index n = tile.size(), strip_count = ceil_div(n, Simd::width);
  Matrix<double> bordered(n, n + 1);
  bordered.clear();
  const MatrixView<double> border = bordered.column(0), gram = bordered.columns_from(1);
  const Buffer<Colors> colors(strip_count * std::min(n, exact_rows)), differences(exact_rows);

  for (Index top = 0; top < n; top += exact_rows) {
    const Index rows = std::min(exact_rows, n - top);
    for (Index strip = strip_count; strip-- > 0;) {
      const Index first = strip * Simd::width, count = std::min(Simd::width, n - first);
      Colors* const packed = &colors[strip * rows];
      if (count < Simd::width) std::fill_n(packed, rows, Colors{{0.0f, 0.0f, 0.0f}});
      const PixelTile pixels = tile;
      for (Index row = 0; row < rows; ++row) {
        for (Index channel = 0; channel < 3; ++channel) {
          auto* const lanes = reinterpret_cast<float*>(&packed[row].channel[channel]);
          for (Index lane = 0; lane < count; ++lane)
            lanes[lane] = float(pixels(top + row, first + lane, channel) - 128);
        }
      }
      Block<float> sum = Block<float>::zero();
      for (Index row = 0; row < rows; ++row) {
        sum = sum - Block<float>{0.0f, packed[row].channel[0], packed[row].channel[1],
                                 packed[row].channel[2]};
      }
      add_widened(sum, border, first);
      std::transform(packed, packed + rows, differences.data(), compute_differences);
      for (Index lower_strip = strip; lower_strip < strip_count; ++lower_strip) {
        for (Index lane = 0; lane < count; lane += group_size) {
          Block<float> sums[group_size];
          multiply_strips(&colors[lower_strip * rows], packed, differences.data(), lane, rows,
                          sums);
          for (Index j = lane; j < std::min(count, lane + group_size); ++j)
            add_widened(sums[j - lane], gram.column(first + j), lower_strip * Simd::width);
        }
      }
    }
  }

  for (Index col = 0; col < n; ++col) {
    const Quaternion<double> weight = -conj(border.get(col));
    const MatrixView<double> lower = gram.column(col).rows_from_block_of(col);
    scale_matrix(lower, double(n));
    add_outer_product<1>(border.rows_from_block_of(col), &weight, lower);
  }
  const double offset = 128.0 * double(n);
  for (Index row = 0; row < n; ++row)
    border.set(row, 0, border.get(row) - Quaternion<double>{0, offset, offset, offset});
  return bordered;
}

}  // namespace qsvd
