// The 25 co-occurrence features of the IBSI standard, and the maximal correlation coefficient, each
// as a formula on the statistics of statistics.hpp.
#pragma once

#include <span>

#include "qsvd/glcm/statistics.hpp"

namespace qsvd::glcm {

using Values = StatisticBatch::Values;

inline Values compute_average(const StatisticBatch& statistics, int statistic) {
  return statistics[statistic] / statistics[pair_count];
}

// For each PairVariable, the Statistic that sums its first power. The sums of its higher powers are
// the next enumerators of Statistic.
inline constexpr Statistic linear_statistic[variable_count] = {first_power_1, second_power_1,
                                                               sum_power_1, difference_power_1};

inline Values compute_mean(const StatisticBatch& statistics, PairVariable variable) {
  return statistics.origins[variable] + compute_average(statistics, linear_statistic[variable]);
}

// Returns the central moment of `variable` of the given `order`. Re-centres the power sums on the
// integer nearest the mean, which is exact, and then on the mean. This avoids cancellation, and
// makes the central moments of a constant region exactly 0.
template <int order>
Values compute_central_moment(const StatisticBatch& statistics, PairVariable variable) {
  Values sums[order + 1] = {statistics[pair_count]};
  for (int power = 1; power <= order; ++power) {
    sums[power] = statistics[linear_statistic[variable] + power - 1];
  }
  const auto move_origin = [&](const Values& distance) {
    for (int pass = 1; pass <= order; ++pass) {
      for (int power = order; power >= pass; --power) sums[power] -= distance * sums[power - 1];
    }
  };
  const Values inverse_count = statistics[pair_count].inverse();
  move_origin((sums[1] * inverse_count).rint());
  move_origin(sums[1] * inverse_count);
  return sums[order] * inverse_count;
}

inline Values compute_variance(const StatisticBatch& statistics, PairVariable variable) {
  return compute_central_moment<2>(statistics, variable).max(0);
}

// Uses var(i + j) = var(i) + var(j) + 2 cov(i, j), for the grey levels i and j of a pair.
inline Values compute_covariance(const StatisticBatch& statistics, const Values& first_variance,
                                 const Values& second_variance) {
  return (compute_variance(statistics, level_sum) - first_variance - second_variance) / 2;
}

inline Values compute_correlation(const StatisticBatch& statistics) {
  const Values first_variance = compute_variance(statistics, first_level),
               second_variance = compute_variance(statistics, second_level);
  const Values deviation_product = (first_variance * second_variance).sqrt();
  const Values ratio =
      (compute_covariance(statistics, first_variance, second_variance) / deviation_product)
          .min(1)
          .max(-1);
  return (deviation_product > 0).select(ratio, 1);
}

inline Values compute_autocorrelation(const StatisticBatch& statistics) {
  return compute_covariance(statistics, compute_variance(statistics, first_level),
                            compute_variance(statistics, second_level)) +
         compute_mean(statistics, first_level) * compute_mean(statistics, second_level);
}

// Returns HX + HY - HXY: the two marginal entropies minus the joint entropy. Haralick's HXY1 and
// HXY2 both equal HX + HY, so both information measures of correlation are functions of this value.
inline Values compute_mutual_information(const StatisticBatch& statistics) {
  return (statistics[first_entropy] + statistics[second_entropy] - statistics[joint_entropy])
             .max(0) /
         statistics[pair_count];
}

inline Values compute_information_correlation_1(const StatisticBatch& statistics) {
  const Values max_entropy =
      statistics[first_entropy].max(statistics[second_entropy]) / statistics[pair_count];
  const Values ratio = (0 - compute_mutual_information(statistics)) / max_entropy;
  return (max_entropy > 0).select(ratio, 0);
}

inline Values compute_information_correlation_2(const StatisticBatch& statistics) {
  return (1 - (-2 * compute_mutual_information(statistics)).exp()).max(0).sqrt();
}

struct Feature {
  const char* name;
  StatisticMask required;
  Values (*formula)(const StatisticBatch&);
};

template <Statistic statistic>
constexpr Feature make_average_feature(const char* name) {
  return {name, make_mask(statistic),
          [](const StatisticBatch& statistics) { return compute_average(statistics, statistic); }};
}

template <PairVariable variable>
constexpr Feature make_mean_feature(const char* name) {
  return {name, make_mask(linear_statistic[variable]),
          [](const StatisticBatch& statistics) { return compute_mean(statistics, variable); }};
}

template <PairVariable variable>
constexpr Feature make_variance_feature(const char* name) {
  return {name, make_mask(linear_statistic[variable], linear_statistic[variable] + 1),
          [](const StatisticBatch& statistics) { return compute_variance(statistics, variable); }};
}

constexpr StatisticMask covariance_mask = make_mask(first_power_1, first_power_2, second_power_1,
                                                    second_power_2, sum_power_1, sum_power_2);
constexpr StatisticMask information_mask = make_mask(first_entropy, second_entropy, joint_entropy);

inline constexpr Feature features[] = {
    make_average_feature<max_cell>("joint_maximum"),
    make_mean_feature<first_level>("joint_average"),
    make_variance_feature<first_level>("joint_variance"),
    make_average_feature<joint_entropy>("joint_entropy"),
    make_mean_feature<level_difference>("difference_average"),
    make_variance_feature<level_difference>("difference_variance"),
    make_average_feature<difference_entropy>("difference_entropy"),
    make_mean_feature<level_sum>("sum_average"),
    make_variance_feature<level_sum>("sum_variance"),
    make_average_feature<sum_entropy>("sum_entropy"),
    {"angular_second_moment", make_mask(cell_squares),
     [](const StatisticBatch& statistics) -> Values {
       return statistics[cell_squares] / statistics[pair_count].square();
     }},
    make_average_feature<difference_power_2>("contrast"),
    make_mean_feature<level_difference>("dissimilarity"),
    make_average_feature<inverse_difference_1>("inverse_difference"),
    make_average_feature<normalized_inverse_difference_1>("normalised_inverse_difference"),
    make_average_feature<inverse_difference_2>("inverse_difference_moment"),
    make_average_feature<normalized_inverse_difference_2>("normalised_inverse_difference_moment"),
    make_average_feature<inverse_square>("inverse_variance"),
    {"correlation", covariance_mask, compute_correlation},
    {"autocorrelation", covariance_mask, compute_autocorrelation},
    make_variance_feature<level_sum>("cluster_tendency"),
    {"cluster_shade", make_mask(sum_power_1, sum_power_2, sum_power_3),
     [](const StatisticBatch& statistics) {
       return compute_central_moment<3>(statistics, level_sum);
     }},
    {"cluster_prominence", make_mask(sum_power_1, sum_power_2, sum_power_3, sum_power_4),
     [](const StatisticBatch& statistics) {
       return compute_central_moment<4>(statistics, level_sum);
     }},
    {"information_correlation_1", information_mask, compute_information_correlation_1},
    {"information_correlation_2", information_mask, compute_information_correlation_2},
    {"maximal_correlation", make_mask(second_singular_value),
     [](const StatisticBatch& statistics) { return statistics[second_singular_value]; }},
};

// Indices into `features`.
using FeatureSelection = std::span<const int>;

inline StatisticMask get_required_statistics(FeatureSelection selection) {
  StatisticMask required = make_mask(pair_count);
  for (const int feature : selection) required |= features[feature].required;
  return required;
}

// Returns the feature's value for each matrix, or NaN for a matrix without pairs.
inline Values evaluate_feature(int feature, const StatisticBatch& statistics) {
  return features[feature].formula(statistics) +
         statistics[pair_count] * 0 / statistics[pair_count];
}

}  // namespace qsvd::glcm
