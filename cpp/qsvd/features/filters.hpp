// Statistics of the first and second derivatives of one pyramid level, after 3 x 3 binomial
// smoothing.
//
// The absolute values, powers and products of the derivatives (derivatives.hpp) are summed over the
// level and over each tile. Each feature is a formula on the resulting means, as defined in the
// manual. `noise_floor` is added in every ratio and logarithm, which damps responses that are
// weaker than the camera's noise.
#pragma once

#include "qsvd/features/constants.hpp"
#include "qsvd/features/derivatives.hpp"
#include "qsvd/features/tile_statistics.hpp"

namespace qsvd::features {

// The sums over pixels from which a channel's features are computed. `next` is the following
// channel, in cyclic order.
struct Moments {
  enum {
    absolute = 0,
    squared = Responses::count,
    cubed = 2 * Responses::count,
    sign,
    gradient,
    eigenvalue_gap,
    gradient_xy,
    variance,
    next_channel_product,
    gradient_times_value,
    gradient_times_next,
    signed_curvature,
    count
  };
  using Partial = Eigen::Array<float, count, segment_length, Eigen::RowMajor>;
  using Means = Eigen::Array<double, count, 1>;

  // Fills `partial` with one channel's sums over each column of the segment at `left`.
  QSVD_FLATTEN static void sum_columns(const SmoothedBand& band, int channel, Index rows,
                                       Index left, float noise_floor, Partial& partial) {
    using R = Responses;
    const int next_channel = (channel + 1) % static_cast<int>(band.channels.size());
    const auto add_powers = [](const R& own, int k, Simd* sums) {
      sums[absolute + k] = sums[absolute + k] + abs(own.filter[k]);
      add_product(sums[squared + k], own.filter[k], own.filter[k]);
    };
    for (Index col = 0; col < segment_length; col += Simd::width) {
      sum_rows<absolute + R::x, absolute + R::y, squared + R::x, squared + R::y, gradient,
               gradient_xy, variance, gradient_times_value, gradient_times_next>(
          partial, col, rows, [&](Index row, Simd* sums) {
            const R own(band, channel, row, left + col), next(band, next_channel, row, left + col);
            add_powers(own, R::x, sums);
            add_powers(own, R::y, sums);
            sums[gradient] = sums[gradient] + own.gradient;
            add_product(sums[gradient_xy], own.filter[R::x], own.filter[R::y]);
            add_product(sums[variance], own.value, own.value);
            add_product(sums[gradient_times_value], own.gradient, own.value);
            add_product(sums[gradient_times_next], own.gradient, next.value);
          });
      sum_rows<absolute + R::xx, absolute + R::yy, absolute + R::xy, squared + R::xx,
               squared + R::yy, squared + R::xy, eigenvalue_gap>(
          partial, col, rows, [&](Index row, Simd* sums) {
            const R own(band, channel, row, left + col);
            add_powers(own, R::xx, sums);
            add_powers(own, R::yy, sums);
            add_powers(own, R::xy, sums);
            sums[eigenvalue_gap] = sums[eigenvalue_gap] + own.compute_eigenvalue_gap();
          });
      sum_rows<absolute + R::laplacian, squared + R::laplacian, cubed, sign, next_channel_product,
               signed_curvature>(partial, col, rows, [&](Index row, Simd* sums) {
        const R own(band, channel, row, left + col), next(band, next_channel, row, left + col);
        const Simd laplacian = own.filter[R::laplacian];
        add_powers(own, R::laplacian, sums);
        add_product(sums[cubed], laplacian * laplacian, laplacian);
        sums[sign] = sums[sign] + laplacian / (abs(laplacian) + noise_floor);
        add_product(sums[next_channel_product], laplacian, next.filter[R::laplacian]);
        add_product(sums[signed_curvature], laplacian, abs(laplacian));
      });
    }
    if (next_channel != channel) return;
    // In a greyscale image, the next channel is zero.
    partial.row(gradient_times_next).setZero();
    partial.row(next_channel_product).setZero();
  }

  static void append(const Means& current, const Means& next, double noise_floor,
                     const FeatureWriter& out) {
    using R = Responses;
    const auto floored_mean = [&](int k) { return current[k] + noise_floor; };
    const auto rms = [&](const Means& means, int k) { return std::sqrt(means[k]) + noise_floor; };
    // Marks the higher moments as dependent on the image size at all pyramid levels except full and
    // half size (divisors 1 and 2), because their estimates need many pixels. Coherence depends on
    // the image size at every level.
    const FeatureWriter fine_levels_out = out.with_frame_dependence(~(1 | 2));
    for (int k = 0; k < R::count; ++k) {
      (out / R::names[k]).add("size", std::log(floored_mean(absolute + k)));
      (fine_levels_out / R::names[k])
          .add("peak", std::log(rms(current, squared + k) / floored_mean(absolute + k)));
    }
    const double curvature = rms(current, squared + R::laplacian);
    const double x_energy = current[squared + R::x], y_energy = current[squared + R::y];
    fine_levels_out.add("skew", std::asinh(current[cubed] / std::pow(curvature, 3)));
    out.add("sign", current[sign]);
    out.add("saddle",
            std::log(floored_mean(eigenvalue_gap) / floored_mean(absolute + R::laplacian)));
    out.add("slope", std::log(floored_mean(gradient) / floored_mean(absolute + R::laplacian)));
    out.with_frame_dependence().add("coherence",
                                    std::hypot(x_energy - y_energy, 2 * current[gradient_xy]) /
                                        (x_energy + y_energy + noise_floor * noise_floor));
    out.add("with_next",
            current[next_channel_product] / (curvature * rms(next, squared + R::laplacian)));
    fine_levels_out.add("edges_by_value", current[gradient_times_value] /
                                              (floored_mean(gradient) * rms(current, variance)));
    fine_levels_out.add("edges_by_next", current[gradient_times_next] /
                                             (floored_mean(gradient) * rms(next, variance)));
  }
};

// Sums over each tile, which distinguish a local defect from a uniform texture.
struct TileMoments {
  enum {
    pixel_count,
    gradient_anisotropy,
    gradient_xy,
    gradient,
    curvature,
    signed_curvature,
    chroma,
    count
  };
  using Partial = Eigen::Array<float, count, segment_length, Eigen::RowMajor>;
  using Sums = Eigen::Array<float, count, 1>;

  // Fills all rows of `sums` but `pixel_count` from the column sums of the three channels.
  static void combine_channels(const std::array<Moments::Partial, 3>& channels, Partial& sums) {
    using R = Responses;
    const auto get_squares = [&](int c, int k) { return channels[c].row(Moments::squared + k); };
    const auto get_energy = [&](int c) { return get_squares(c, R::x) + get_squares(c, R::y); };
    sums.row(gradient_anisotropy) = get_squares(0, R::x) - get_squares(0, R::y);
    sums.row(gradient_xy) = 2 * channels[0].row(Moments::gradient_xy);
    sums.row(gradient) = get_energy(0);
    sums.row(curvature) = get_squares(0, R::laplacian);
    sums.row(signed_curvature) = channels[0].row(Moments::signed_curvature);
    sums.row(chroma) = get_energy(1) + get_energy(2);
  }

  // Appends statistics of the per-tile sums in `grid`, which has `grid_cols` tiles per row. Tiles
  // are compared in neighbourhoods of four, at the corners of a square of side `tile_spacing`
  // tiles.
  static void append(const std::vector<Sums>& grid, Index grid_cols, Index tile_spacing,
                     float noise_floor, const FeatureWriter& out) {
    float max_pixel_count = 0;
    for (const Sums& sums : grid) max_pixel_count = std::max(max_pixel_count, sums[pixel_count]);
    // Partial tiles at a border are noisy, so tiles with fewer than half of `max_pixel_count`
    // pixels are skipped.
    std::vector<Sums> tiles;
    std::vector<Neighborhood> neighborhoods;
    std::vector<Index> full_tile_indices(grid.size(), -1);
    for (Index index = 0; index < std::ssize(grid); ++index) {
      if (2 * grid[index][pixel_count] < max_pixel_count) continue;
      if (grid[index][pixel_count] == max_pixel_count) full_tile_indices[index] = std::ssize(tiles);
      tiles.push_back(grid[index]);
      if (index % grid_cols < tile_spacing || index / grid_cols < tile_spacing) continue;
      const Index above = index - tile_spacing * grid_cols;
      const Neighborhood neighborhood{
          full_tile_indices[above - tile_spacing], full_tile_indices[above],
          full_tile_indices[index - tile_spacing], full_tile_indices[index]};
      if (std::ranges::min(neighborhood) >= 0) neighborhoods.push_back(neighborhood);
    }
    const Eigen::Map<const Eigen::Array<float, count, Eigen::Dynamic>> sums(tiles[0].data(), count,
                                                                            std::ssize(tiles));
    const auto mean = [&](int k) -> Eigen::ArrayXf { return sums.row(k) / sums.row(pixel_count); };
    const float variance_floor = noise_floor * noise_floor;
    const Eigen::ArrayXf edges = mean(gradient) + variance_floor,
                         spots = mean(curvature) + variance_floor;
    const auto append_statistics = [&](const char* name, Eigen::ArrayXf values) {
      append_tile_statistics(std::move(values), neighborhoods, out / name);
    };
    append_statistics(
        "coherence",
        (mean(gradient_anisotropy).square() + mean(gradient_xy).square()).sqrt() / edges);
    append_statistics("edges", edges.log());
    append_statistics("spots", (spots / edges).log());
    append_statistics("sign", mean(signed_curvature) / spots);
    append_statistics("chroma", (mean(chroma) + variance_floor).log());
  }
};

inline void append_filter_features(const PyramidLevel& level, const FeatureConstants& constants,
                                   ExecutionContext context, const FeatureWriter& out) {
  const float noise_floor = constants.at("noise_floor") / constants.at("filter_floor_divisor");
  const Index tile_spacing = get_neighborhood_side(level, constants);
  const Index side = tile_spacing < tile_side ? tile_side / 2 : tile_side;
  SmoothedBand smoothed(level);
  const int channels = static_cast<int>(level.channels.size());
  std::array<Moments::Means, 3> totals;
  totals.fill(Moments::Means::Zero());
  std::array<Moments::Partial, 3> columns;
  columns.fill(Moments::Partial::Zero());
  std::vector<TileMoments::Sums> tiles;
  double pixel_count = 0;
  for (Index top = 0; top < level.rows() - 4; top += side) {
    context.poll_cancellation();
    const Index rows = std::min(side, level.rows() - 4 - top);
    smoothed.move_to(top, rows);
    std::array<Moments::Partial, 3> band;
    band.fill(Moments::Partial::Zero());
    for (Index left = 0; left < smoothed.weight.cols(); left += segment_length) {
      for (int c = 0; c < channels; ++c) {
        Moments::sum_columns(smoothed, c, rows, left, noise_floor, columns[c]);
        band[c] += columns[c];
      }
      TileMoments::Partial segment_sums;
      segment_sums.row(TileMoments::pixel_count) = smoothed.count_pixels(rows, left);
      TileMoments::combine_channels(columns, segment_sums);
      for (Index first = 0; first < segment_length; first += side) {
        if (side == tile_side)
          tiles.push_back(segment_sums.middleCols<tile_side>(first).rowwise().sum());
        else
          tiles.push_back(segment_sums.middleCols<tile_side / 2>(first).rowwise().sum());
        pixel_count += tiles.back()[TileMoments::pixel_count];
      }
    }
    for (int c = 0; c < channels; ++c) totals[c] += band[c].rowwise().sum().cast<double>();
  }
  for (int c = 0; c < 3; ++c) {
    Moments::append(totals[c] / pixel_count, totals[(c + 1) % 3] / pixel_count, noise_floor,
                    out / channel_names[c]);
  }
  TileMoments::append(tiles, smoothed.weight.cols() / side, tile_spacing / side, noise_floor,
                      out / "tile");
}

}  // namespace qsvd::features
