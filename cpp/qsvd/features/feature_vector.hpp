// The feature vector of an image. Each feature is named where it is computed, which keeps names and
// values consistent.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace qsvd::features {

struct FeatureVector {
  // Feature names are the same for every image, so they are built only if `has_names` is set.
  bool has_names = false;
  std::vector<double> values;
  std::vector<std::string> names;
  // Filled only if `has_names`. For each feature, `noise_floors` is the smallest significant
  // difference, `divisors` is the downsampling factor of its pyramid level, and
  // `frame_dependent_divisors` is the bitwise or of the downsampling factors at which the feature
  // depends on the image size.
  std::vector<double> noise_floors;
  std::vector<int> divisors, frame_dependent_divisors;
};

// Appends features to a FeatureVector. operator/ extends the name prefix:
// (out / "luma").add("mean", x) adds the feature "luma_mean".
class FeatureWriter {
 public:
  explicit FeatureWriter(FeatureVector& features) : features_(&features) {}

  FeatureWriter operator/(std::string_view name_part) const {
    FeatureWriter writer = *this;
    if (features_->has_names) writer.prefix_ = prefix_ + std::string(name_part) + "_";
    return writer;
  }

  FeatureWriter without_prefix() const { return FeatureWriter(*features_); }

  FeatureWriter with_gray_level_floor() const {
    FeatureWriter writer = *this;
    writer.noise_floor_ = 1;
    return writer;
  }

  FeatureWriter with_frame_dependence(int divisors = ~0) const {
    FeatureWriter writer = *this;
    writer.frame_dependent_divisors_ = divisors;
    return writer;
  }

  void add(std::string_view name_part, double value) const {
    features_->values.push_back(value);
    if (!features_->has_names) return;
    features_->names.push_back(prefix_ + std::string(name_part));
    features_->noise_floors.push_back(noise_floor_);
    features_->frame_dependent_divisors.push_back(frame_dependent_divisors_);
    features_->divisors.push_back(1);
  }

  void add(const FeatureVector& level_features, int divisor) const {
    features_->values.insert(features_->values.end(), level_features.values.begin(),
                             level_features.values.end());
    features_->noise_floors.insert(features_->noise_floors.end(),
                                   level_features.noise_floors.begin(),
                                   level_features.noise_floors.end());
    std::ranges::copy(level_features.frame_dependent_divisors,
                      std::back_inserter(features_->frame_dependent_divisors));
    features_->divisors.insert(features_->divisors.end(), level_features.names.size(), divisor);
    for (const std::string& name : level_features.names) features_->names.push_back(prefix_ + name);
  }

  bool has_names() const { return features_->has_names; }

 private:
  FeatureVector* features_;
  std::string prefix_;
  // The default noise floor, which suits logarithms, ratios and fractions.
  double noise_floor_ = 0.02;
  int frame_dependent_divisors_ = 0;
};

inline constexpr std::string_view digits[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8"};

}  // namespace qsvd::features
