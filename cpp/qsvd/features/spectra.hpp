// Singular values of mean-centred tiles, with one tile per SIMD lane. A luma tile is a real matrix.
// A chroma tile holds the two opponent colours as two quaternion components.
#pragma once

#include <span>

#include "qsvd/features/constants.hpp"
#include "qsvd/features/pyramid.hpp"
#include "qsvd/features/tile_statistics.hpp"
#include "qsvd/svd/householder_svd.hpp"

namespace qsvd::features {

using Corner = std::array<Index, 2>;

// Bin b holds the singular values with indices from bin_edges[b] to bin_edges[b + 1] - 1.
inline constexpr std::array<int, 7> bin_edges{0, 1, 2, 3, 4, 6, 8};

// Fills one quaternion `component` of `tiles` with the mean-centred tiles of `plane` at `corners`,
// one per lane. Unused lanes repeat the last tile.
inline void load_tiles(const PlaneView& plane, std::span<const Corner> corners,
                       Simd Quaternion<Simd>::* component, MatrixView<Simd> tiles) {
  Eigen::Array<float, Simd::width, tile_side * tile_side> entries;
  for (Index lane = 0; lane < Simd::width; ++lane) {
    const auto [top, left] = corners[std::min(lane, std::ssize(corners) - 1)];
    for (Index row = 0; row < tile_side; ++row) {
      const float* pixels = plane.data() + (top + row) * plane.cols() + left;
      for (Index col = 0; col < tile_side; ++col)
        entries(lane, row * tile_side + col) = pixels[col];
    }
  }
  const auto entry = [&](Index k) { return Simd::load(&entries(0, k)); };
  Simd sum(0.f);
  for (Index k = 0; k < entries.cols(); ++k) sum = sum + entry(k);
  const Simd mean = sum * Simd(1.f / (tile_side * tile_side));
  for (Index k = 0; k < entries.cols(); ++k) {
    tiles[k % tile_side][k / tile_side].*component = entry(k) - mean;
  }
}

// Returns the sums of squared singular values, with one row per tile and one column per bin.
inline Eigen::ArrayXXf compute_binned_energies(std::span<const PlaneView> planes,
                                               std::span<const Corner> corners,
                                               ExecutionContext context) {
  const Index count = std::ssize(corners), bin_count = std::ssize(bin_edges) - 1;
  Eigen::ArrayXXf energies = Eigen::ArrayXXf::Zero(count + Simd::width, bin_count);
  for (Index first = 0; first < count && !planes.empty(); first += Simd::width) {
    if (first % 1024 == 0) context.poll_cancellation();
    const auto load = [&](MatrixView<Simd> tiles, Index, Index) {
      tiles.clear();
      load_tiles(planes[0], corners.subspan(first), &Quaternion<Simd>::x, tiles);
      if (planes.size() > 1) {
        load_tiles(planes[1], corners.subspan(first), &Quaternion<Simd>::y, tiles);
      }
    };
    FactorizationProblem<Simd> problem{tile_side, tile_side, std::cref(load), 0, {}};
    std::array<Simd, tile_side> values;
    compute_householder_svd<Simd>(problem, values.data(), {}, context);
    for (Index bin = 0; bin < bin_count; ++bin) {
      Simd sum(0.f);
      for (int k = bin_edges[bin]; k < bin_edges[bin + 1]; ++k) sum = sum + values[k] * values[k];
      sum.store(&energies(first, bin));
    }
  }
  return energies.topRows(count);
}

// Returns the 1-based ranks of the singular values in `bin`, such as "3" or "5to6".
inline std::string get_bin_name(Index bin) {
  const int first = bin_edges[bin] + 1, last = bin_edges[bin + 1];
  return (first < last ? std::to_string(first) + "to" : "") + std::to_string(last);
}

struct TileSample {
  std::vector<Corner> corners;
  std::vector<Neighborhood> neighborhoods;
};

// Returns evenly spaced coordinates in [0, last], with an odd stride: four per `period` pixels, or
// as many as fit. They are the top or left edges of the sampled neighbourhoods (groups of four
// tiles).
inline std::vector<Index> compute_lattice_starts(Index last, Index period) {
  const Index count = std::min(4 * (1 + last / period), 1 + last / 3);
  Index stride = (last / std::max<Index>(count, 1)) | 1;
  if ((count - 1) * stride > last) stride -= 2;
  std::vector<Index> starts;
  for (Index k = 0; k < count && last >= 0; ++k)
    starts.push_back((last - (count - 1) * stride) / 2 + k * stride);
  return starts;
}

// Returns the neighbourhoods on a regular lattice whose four tiles are fully unmasked.
inline TileSample sample_lattice(const PyramidLevel& level, Index side, Index period) {
  TileSample sample;
  const std::vector<Index> lefts = compute_lattice_starts(level.cols() - side - tile_side, period);
  for (const Index top : compute_lattice_starts(level.rows() - side - tile_side, period)) {
    for (const Index left : lefts) {
      const std::array<Corner, 4> tile_corners{
          {{top, left}, {top, left + side}, {top + side, left}, {top + side, left + side}}};
      const auto is_valid = [&](Corner corner) {
        return is_valid_tile(level, corner[0], corner[1]);
      };
      if (!std::ranges::all_of(tile_corners, is_valid)) continue;
      const Index first = std::ssize(sample.corners);
      sample.corners.insert(sample.corners.end(), tile_corners.begin(), tile_corners.end());
      sample.neighborhoods.push_back({first, first + 1, first + 2, first + 3});
    }
  }
  return sample;
}

// Samples neighbourhoods (four tiles at the corners of a square) on a lattice, which is made denser
// if the mask leaves too few. Tiles aligned with the 8 x 8 JPEG blocks have atypical singular
// values, so all alignments are sampled equally: the stride is odd and the square's side is 4
// modulo 8, so any 4 x 4 lattice points give one tile at each of the 64 offsets.
inline TileSample sample_tiles(const PyramidLevel& level, const FeatureConstants& constants) {
  constexpr std::size_t min_neighborhoods = 16;
  const Index side = get_neighborhood_side(level, constants);
  TileSample sample;
  for (Index period = 256; period >= 16 && sample.neighborhoods.size() < min_neighborhoods;
       period /= 2)
    sample = sample_lattice(level, side, period);
  if (sample.corners.empty()) {
    for_each_tile(level, [&](Index top, Index left) {
      sample.corners.push_back({top, left});
      return true;
    });
  }
  return sample;
}

// Appends the tile statistics of log(noise_floor + sqrt(energy)), for each bin of singular values.
// A bin's energy is the sum of its squared singular values.
inline void append_spectrum_features(const PyramidLevel& level, const FeatureConstants& constants,
                                     ExecutionContext context, const FeatureWriter& out) {
  const TileSample sample = sample_tiles(level, constants);
  const auto append = [&](const FeatureWriter& prefixed, std::span<const PlaneView> planes) {
    const Eigen::ArrayXXf logs = (compute_binned_energies(planes, sample.corners, context).sqrt() +
                                  constants.at("noise_floor"))
                                     .log();
    for (Index bin = 0; bin < logs.cols(); ++bin)
      append_tile_statistics(logs.col(bin), sample.neighborhoods, prefixed / get_bin_name(bin));
  };
  append(out / "luma", std::span(level.channels).first(1));
  // At full size, JPEG's chroma blocks are 16 pixels wide, and the lattice does not sample all
  // their offsets equally. So the full-size chroma is skipped, unless "frame_statistics" is set.
  const bool skip_chroma = level.divisor == 1 && constants.at("frame_statistics") == 0;
  append(out.with_frame_dependence(1) / "chroma",
         std::span(level.channels).subspan(1, skip_chroma ? 0 : std::dynamic_extent));
}

}  // namespace qsvd::features
