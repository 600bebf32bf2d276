// Features of the colour distribution over the unmasked pixels of one pyramid level.
#pragma once

#include "qsvd/features/constants.hpp"
#include "qsvd/features/feature_vector.hpp"
#include "qsvd/features/pyramid.hpp"

namespace qsvd::features {

// Computes the mean, standard deviation and percentiles of values in [-256, 256], in constant
// memory. Percentiles are interpolated within histogram bins of a quarter of a grey level.
class Distribution {
 public:
  void add(const Eigen::ArrayXf& values) {
    // Bins are centred on multiples of 1/4, which include integer grey levels and the means of four
    // such levels.
    const Eigen::ArrayXi bins =
        (values * bins_per_gray_level + (zero_bin + 0.5f)).cast<int>().max(0).min(last_bin);
    // Adjacent pixels often share a bin, so they use separate copies of the counts, whose
    // increments do not wait for each other.
    Eigen::Array4i* const counts = counts_.data();
    const int *bin = bins.data(), *const end = bin + bins.size();
    for (; end - bin >= copy_count; bin += copy_count) {
      for (int copy = 0; copy < copy_count; ++copy) ++counts[bin[copy]][copy];
    }
    for (; bin < end; ++bin) ++counts[*bin][0];
    if (size_ == 0) origin_ = values[0];
    size_ += static_cast<double>(values.size());
    sum_ += (values - origin_).sum();
    sum_of_squares_ += (values - origin_).square().sum();
  }

  void append(const FeatureWriter& out) const {
    const double mean = sum_ / size_;
    out.add("mean", origin_ + mean);
    out.with_frame_dependence().add(
        "sd", std::sqrt(std::max(sum_of_squares_ / size_ - mean * mean, 0.0)));
    int bin = 0;
    double cumulative_count = 0;
    for (const auto& [name, fraction] : percentiles) {
      while (cumulative_count + count_bin(bin) < fraction * size_)
        cumulative_count += count_bin(bin++);
      out.add(name,
              (bin - zero_bin - 0.5 + (fraction * size_ - cumulative_count) / count_bin(bin)) /
                  bins_per_gray_level);
    }
  }

 private:
  int count_bin(int bin) const { return counts_[bin].sum(); }

  static constexpr int copy_count = 4;
  static constexpr std::pair<const char*, double> percentiles[]{
      {"p2", 0.02},  {"p10", 0.1}, {"p25", 0.25}, {"p50", 0.5},
      {"p75", 0.75}, {"p90", 0.9}, {"p98", 0.98}};
  static constexpr int bins_per_gray_level = 4, zero_bin = 256 * bins_per_gray_level,
                       last_bin = 2 * zero_bin;
  std::vector<Eigen::Array4i> counts_{last_bin + 1, Eigen::Array4i::Zero()};
  float origin_ = 0;
  double size_ = 0, sum_ = 0, sum_of_squares_ = 0;
};

// A joint histogram of luma and the two opponent colours. Each pixel is distributed over the eight
// surrounding bins by trilinear weights, so the counts change smoothly with the lighting.
class ColorHistogram {
 public:
  void add(const Eigen::ArrayXf& luma, const Eigen::ArrayXf& red_green,
           const Eigen::ArrayXf& yellow_blue, const FeatureConstants& constants) {
    const Eigen::ArrayXf u = to_bin_coordinate(luma / 255, luma_bins);
    const Eigen::ArrayXf v = to_color_coordinate(red_green, constants),
                         w = to_color_coordinate(yellow_blue, constants);
    for (Index i = 0; i < u.size(); ++i) add_point(u[i], v[i], w[i], 1);
  }

  // Equals `add` with opponent colours of zero. Each luma bin's total weight is added at once.
  void add_gray(const Eigen::ArrayXf& luma, const FeatureConstants& constants) {
    const Eigen::ArrayXf u = to_bin_coordinate(luma / 255, luma_bins);
    const float gray = to_color_coordinate(Eigen::ArrayXf::Zero(1), constants)[0];
    for (int bin = 0; bin < luma_bins; ++bin)
      add_point(float(bin), gray, gray, (1 - (u - float(bin)).abs()).max(0.f).sum());
  }

  // Appends (fraction + pseudocount)^power - pseudocount^power for each bin, named by the bin's
  // three indices. A low power gives weight to rare colours, such as the colour of a small lesion.
  void append(const FeatureConstants& constants, const FeatureWriter& out) const {
    Eigen::ArrayXd counts = Eigen::ArrayXd::Zero(bin_count + (color_bins + 1) * color_bins + 1);
    for (int corner = 0; corner < 8; ++corner) {
      const int offset = (corner / 4 * color_bins + corner / 2 % 2) * color_bins + corner % 2;
      counts.segment(offset, bin_count) += corner_weights_.row(corner).transpose();
    }
    const double power = constants.at("palette_power"), pseudocount = constants.at("palette_trace");
    const double total = counts.sum(), empty_bin_value = std::pow(pseudocount, power);
    const auto compress = [&](double count) {
      return count > 0 ? std::pow(count / total + pseudocount, power) - empty_bin_value : 0;
    };
    for (int line = 0; line < luma_bins * color_bins; ++line) {
      const FeatureWriter prefixed = out / digits[line / color_bins] / digits[line % color_bins];
      for (int c = 0; c < color_bins; ++c)
        prefixed.add(digits[c], compress(counts[line * color_bins + c]));
    }
  }

 private:
  static constexpr int luma_bins = 4, color_bins = 9,
                       bin_count = luma_bins * color_bins * color_bins;

  static Eigen::ArrayXf to_bin_coordinate(const auto& fraction, float count) {
    return (fraction * (count - 1)).max(0.f).min(count - 1.0001f);
  }

  // The colour axes are compressed so that the bins are narrowest near grey, where most surface
  // colours lie.
  static Eigen::ArrayXf to_color_coordinate(const Eigen::ArrayXf& color,
                                            const FeatureConstants& constants) {
    const float gain = constants.at("palette_gain"), knee = constants.at("palette_knee");
    return to_bin_coordinate(0.5f + gain * color / (color.abs() + knee), color_bins);
  }

  QSVD_INLINE void add_point(float u, float v, float w, double weight) {
    const int a = static_cast<int>(u), b = static_cast<int>(v), c = static_cast<int>(w);
    const auto get_corner_weights = [](int bit, double offset_in_bin) {
      static const Eigen::Array<double, 8, 3> upper{{0, 0, 0}, {0, 0, 1}, {0, 1, 0}, {0, 1, 1},
                                                    {1, 0, 0}, {1, 0, 1}, {1, 1, 0}, {1, 1, 1}};
      return (upper.col(bit) + (offset_in_bin - 1)).abs();
    };
    corner_weights_.col((a * color_bins + b) * color_bins + c) +=
        weight * get_corner_weights(0, u - a) * get_corner_weights(1, v - b) *
        get_corner_weights(2, w - c);
  }

  // Column b holds the weights of the eight surrounding bins, summed over the pixels whose lowest
  // surrounding bin is b.
  Eigen::Array<double, 8, Eigen::Dynamic> corner_weights_ =
      Eigen::Array<double, 8, Eigen::Dynamic>::Zero(8, bin_count);
};

inline void append_color_features(const PyramidLevel& level, const FeatureConstants& constants,
                                  ExecutionContext context, const FeatureWriter& out) {
  constexpr Index chunk_size = 2048;
  std::vector<Distribution> distributions(level.is_color() ? 9 : 2);
  ColorHistogram histogram;
  for (Index first = 0; first < level.weight.size(); first += chunk_size) {
    context.poll_cancellation();
    const Index length = std::min(chunk_size, level.weight.size() - first);
    const float* weight = level.weight.data() + first;
    const Index valid_count = Index(Eigen::ArrayXf::Map(weight, length).sum());
    if (valid_count == 0) continue;
    std::array<Eigen::ArrayXf, 3> opponent;
    for (std::size_t c = 0; c < 3; ++c) {
      opponent[c].setZero(valid_count);
      if (c >= level.channels.size()) continue;
      const float* values = level.channels[c].data() + first;
      if (valid_count == length) std::copy_n(values, length, opponent[c].data());
      for (Index i = 0, output_index = 0; i < length && valid_count < length; ++i) {
        if (weight[i] > 0) opponent[c][output_index++] = values[i];
      }
    }
    const auto& [luma, red_green, yellow_blue] = opponent;
    if (!level.is_color()) {
      distributions[0].add(luma);
      histogram.add_gray(luma, constants);
      continue;
    }
    const auto rgb = convert_to_rgb(luma, red_green, yellow_blue);
    const Eigen::ArrayXf percent = 100 / (luma + constants.at("dark_luma"));
    for (int c = 0; c < 3; ++c) {
      distributions[c].add(rgb[c]);
      distributions[3 + c].add(opponent[c]);
    }
    distributions[6].add((red_green * percent).max(-255.f).min(255.f));
    distributions[7].add((yellow_blue * percent).max(-255.f).min(255.f));
    distributions[8].add((red_green.square() + yellow_blue.square()).sqrt());
    histogram.add(luma, red_green, yellow_blue, constants);
  }
  // In a grey image, the first four distributions are that of the luma, and the others are of
  // zeros.
  if (!level.is_color()) distributions[1].add(Eigen::ArrayXf::Zero(1));
  int index = 0;
  const auto append_next = [&](const FeatureWriter& writer) {
    distributions[level.is_color() ? index : index >= 4].append(writer);
    ++index;
  };
  const FeatureWriter color = out.with_gray_level_floor();
  for (const char* name : {"red", "green", "blue"}) append_next(color / name);
  for (const char* name : channel_names) append_next(color / name);
  for (const int c : {1, 2}) append_next(color / channel_names[c] / "percent");
  append_next(color / "chroma");
  histogram.append(constants, out.without_prefix() / "palette");
}

}  // namespace qsvd::features
