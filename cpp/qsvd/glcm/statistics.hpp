// The statistics of a co-occurrence matrix from which all features are computed. Whole images and
// sliding windows accumulate these statistics differently, but share the feature formulas.
#pragma once

#include <Eigen/Core>
#include <array>
#include <cstdint>

namespace qsvd::glcm {

// The four functions of a pair of grey levels (i, j): i, j, i + j and |i - j|.
enum PairVariable { first_level, second_level, level_sum, level_difference, variable_count };

constexpr int compute_variable(int variable, int i, int j) {
  if (variable == level_sum) return i + j;
  if (variable == level_difference) return i < j ? j - i : i - j;
  return variable == first_level ? i : j;
}

enum Statistic {
  // Each statistic k in this group is the sum of terms[k] over all pixel pairs. A numeric suffix is
  // an exponent: first_power_2 sums the square of the first grey level.
  pair_count,
  first_power_1,
  first_power_2,
  second_power_1,
  second_power_2,
  sum_power_1,
  sum_power_2,
  sum_power_3,
  sum_power_4,
  difference_power_1,
  difference_power_2,
  inverse_difference_1,
  inverse_difference_2,
  normalized_inverse_difference_1,
  normalized_inverse_difference_2,
  inverse_square,
  // Entropies times the pair count N: sums of n log2(N / n) over the histogram counts n of each
  // PairVariable, and over the cells.
  first_entropy,
  second_entropy,
  sum_entropy,
  difference_entropy,
  joint_entropy,
  cell_squares,
  max_cell,
  second_singular_value,
  statistic_count
};

struct Term {
  PairVariable variable;
  double (*evaluate)(double value, double levels);  // `value` is relative to the variable's origin.
};

inline constexpr Term terms[first_entropy] = {
    {level_difference, [](double, double) { return 1.0; }},
    {first_level, [](double i, double) { return i; }},
    {first_level, [](double i, double) { return i * i; }},
    {second_level, [](double j, double) { return j; }},
    {second_level, [](double j, double) { return j * j; }},
    {level_sum, [](double s, double) { return s; }},
    {level_sum, [](double s, double) { return s * s; }},
    {level_sum, [](double s, double) { return s * s * s; }},
    {level_sum, [](double s, double) { return s * s * s * s; }},
    {level_difference, [](double d, double) { return d; }},
    {level_difference, [](double d, double) { return d * d; }},
    {level_difference, [](double d, double) { return 1 / (1 + d); }},
    {level_difference, [](double d, double) { return 1 / (1 + d * d); }},
    {level_difference, [](double d, double levels) { return levels / (levels + d); }},
    {level_difference, [](double d, double levels) { return 1 / (1 + d * d / (levels * levels)); }},
    {level_difference, [](double d, double) { return d > 0 ? 1 / (d * d) : 0.0; }},
};

// Returns whether the terms of `statistic` can be non-integer.
constexpr bool is_fraction(int statistic) { return statistic >= inverse_difference_1; }

// A bit mask with one bit per Statistic.
using StatisticMask = std::uint32_t;

template <class... Statistics>
constexpr StatisticMask make_mask(Statistics... statistics) {
  return ((StatisticMask{1} << statistics) | ...);
}

// The statistics of up to `width` matrices, stored as vectors so that the feature formulas
// vectorise.
struct StatisticBatch {
  static constexpr int width = 32;
  using Values = Eigen::Array<double, width, 1>;

  StatisticBatch() {
    values.fill(Values::Zero());
    origins.fill(Values::Zero());
  }

  Values& operator[](int statistic) { return values[statistic]; }
  const Values& operator[](int statistic) const { return values[statistic]; }

  std::array<Values, statistic_count> values;
  // The integer that is subtracted from each PairVariable before its powers are summed. It is 0 for
  // `level_difference`.
  std::array<Values, variable_count> origins;
};

}  // namespace qsvd::glcm
