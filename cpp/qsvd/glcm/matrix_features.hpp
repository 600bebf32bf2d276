// The features of whole co-occurrence matrices, from one pass over the cells and four marginal
// histograms.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "qsvd/glcm/features.hpp"
#include "qsvd/glcm/matrix.hpp"
#include "qsvd/glcm/maximal_correlation.hpp"

namespace qsvd::glcm {

using CacheLine = Eigen::Array<double, TableLayout::cells_per_line, 1>;

// Computes n log2 n, with a lookup table for the small integer counts that most cells hold.
class NLogNTable {
 public:
  NLogNTable() {
    for (int count = 1; count < size; ++count) table_[count] = count * std::log2(count);
  }

  double operator()(double count) const {
    if (count >= 0 && count < size && count == static_cast<int>(count)) {
      return table_[static_cast<int>(count)];
    }
    return count * std::log2(count);
  }

  template <class Count>
  void add_line(const Count* counts, CacheLine& sums) const {
    CacheLine n_log_n_sum;
    if constexpr (std::is_integral_v<Count>) {
      Count combined_bits = 0;
      for (int k = 0; k < TableLayout::cells_per_line; ++k) combined_bits |= counts[k];
      if (combined_bits < size) {
        for (int k = 0; k < TableLayout::cells_per_line; ++k) n_log_n_sum[k] = table_[counts[k]];
        sums += n_log_n_sum;
        return;
      }
    }
    for (int k = 0; k < TableLayout::cells_per_line; ++k)
      n_log_n_sum[k] = (*this)(static_cast<double>(counts[k]));
    sums += n_log_n_sum;
  }

 private:
  // The table size must be a power of two, for the bitwise range check in `add_line`.
  static constexpr int size = 4096;
  std::array<double, size> table_{};
};

inline const NLogNTable n_log_n;

// A callable that receives the co-occurrence matrices in index order, and fills
// out[feature][matrix].
class MatrixFeatures {
 public:
  MatrixFeatures(FeatureSelection selection, Index matrix_count, double* out)
      : selection_(selection),
        required_(get_required_statistics(selection)),
        matrix_count_(matrix_count),
        out_(out) {}

  template <class Count>
  void operator()(Index index, const CooccurrenceMatrix<Count>& matrix) {
    lane_ = index % StatisticBatch::width;
    const CellSums cells = scan_cells(matrix);
    for (const PairVariable variable : {level_difference, level_sum, first_level, second_level}) {
      if (is_required(variable)) add_marginal(variable, matrix.layout);
    }
    set_entropy(joint_entropy, cells.n_log_n_sum, cells.max_count);
    get_statistic(cell_squares) = cells.squares;
    get_statistic(max_cell) = cells.max_count;
    if (required_ & make_mask(second_singular_value)) {
      get_statistic(second_singular_value) = maximal_correlation_(
          matrix.layout.levels, [&](const auto& visit) { matrix.for_each_cell(visit); });
    }
    if (lane_ + 1 < StatisticBatch::width && index + 1 < matrix_count_) return;
    double* row = out_ + index - lane_;
    for (const int feature : selection_) {
      const Values values = evaluate_feature(feature, statistics_);
      std::copy_n(values.data(), lane_ + 1, row);
      row += matrix_count_;
    }
  }

 private:
  double& get_statistic(int statistic) { return statistics_[statistic][lane_]; }

  // Stores N log2 N - n_log_n_sum, which is the entropy times the pair count N. The result is
  // exactly 0 if one bin holds all the pairs.
  void set_entropy(int statistic, double n_log_n_sum, double max_count) {
    get_statistic(statistic) =
        max_count == get_statistic(pair_count)
            ? 0
            : std::max(n_log_n(get_statistic(pair_count)) - n_log_n_sum, 0.0);
  }

  // Returns the mask of the statistics that are computed from the histogram of `variable`.
  static constexpr StatisticMask get_variable_mask(int variable) {
    StatisticMask variable_mask = make_mask(int{first_entropy} + variable);
    for (int statistic = 0; statistic < first_entropy; ++statistic) {
      if (terms[statistic].variable == variable) variable_mask |= make_mask(statistic);
    }
    return variable_mask;
  }

  bool is_required(PairVariable variable) const { return required_ & get_variable_mask(variable); }

  struct CellSums {
    double n_log_n_sum, squares, max_count;
  };

  // Fills the four histograms in one pass over the table. The difference histogram is first indexed
  // by j - i + levels, so that a cache line of cells adds to contiguous bins in every histogram.
  template <class Count>
  CellSums scan_cells(const CooccurrenceMatrix<Count>& matrix) {
    const int levels = matrix.layout.levels;
    for (auto& histogram : histograms_)
      histogram.assign(2 * levels + TableLayout::cells_per_line, 0);
    double *first_histogram = histograms_[first_level].data(),
           *second_histogram = histograms_[second_level].data(),
           *sums = histograms_[level_sum].data(),
           *differences = histograms_[level_difference].data() + levels;
    const bool needs_levels = is_required(first_level) || is_required(second_level),
               needs_sums = is_required(level_sum);
    const bool needs_cells = required_ & make_mask(joint_entropy, cell_squares, max_cell);
    const bool needs_entropy = required_ & make_mask(joint_entropy);
    CacheLine n_log_n_sum = CacheLine::Zero(), squares = CacheLine::Zero(),
              max_count = CacheLine::Zero();
    for (int first = 0; first < levels; ++first) {
      CacheLine row = CacheLine::Zero();
      for (int start = matrix.get_first_line_start(first); start < levels;
           start += TableLayout::cells_per_line) {
        if (matrix.is_empty_line(first, start)) continue;
        const Count* cells = matrix.get_address(first, start);
        CacheLine counts;
        for (int k = 0; k < TableLayout::cells_per_line; ++k)
          counts[k] = static_cast<double>(cells[k]);
        row += counts;
        CacheLine::Map(differences + (start - first)) += counts;
        if (needs_levels) CacheLine::Map(second_histogram + start) += counts;
        if (needs_sums) CacheLine::Map(sums + first + start) += counts;
        if (!needs_cells) continue;
        squares += counts.square();
        max_count = max_count.max(counts);
        if (needs_entropy) n_log_n.add_line(cells, n_log_n_sum);
      }
      first_histogram[first] = row.sum();
    }
    CellSums result{n_log_n_sum.sum(), squares.sum(), max_count.maxCoeff()};
    for (int distance = 1; distance < levels; ++distance)
      differences[distance] += differences[-distance];
    std::copy_n(differences, levels, differences - levels);
    if (!matrix.layout.symmetric) return result;

    // Converts the sums over the stored triangle to sums over the symmetric matrix (the table plus
    // its transpose), where off-diagonal cells occur twice and diagonal counts are doubled.
    result = {2 * (result.n_log_n_sum + differences[0]), 2 * result.squares, result.max_count};
    for (int level = 0; level < levels; ++level) {
      const auto count = static_cast<double>(*matrix.get_address(level, level));
      result.squares += 2 * count * count;
      result.max_count = std::max(result.max_count, 2 * count);
      first_histogram[level] = second_histogram[level] += first_histogram[level];
    }
    return result;
  }

  void add_marginal(PairVariable variable, const TableLayout& layout) {
    const double* histogram = histograms_[variable].data();
    const double multiplicity = layout.symmetric && variable >= level_sum ? 2 : 1;
    const int size = variable == level_sum ? 2 * layout.levels : layout.levels;
    marginal_.resize(size);
    std::size_t nonzero_count = 0;
    for (int value = 0; value < size; ++value) {
      marginal_[nonzero_count] = {static_cast<double>(value), multiplicity * histogram[value]};
      nonzero_count += histogram[value] != 0;
    }
    const std::span bins(marginal_.data(), nonzero_count);

    double sum = 0, moment = 0, max_count = 0;
    for (const auto& [value, count] : bins) {
      sum += count;
      moment += count * value;
      max_count = std::max(max_count, count);
    }
    const double origin = variable == level_difference ? 0 : std::round(moment / sum);
    statistics_.origins[variable][lane_] = origin;
    const StatisticMask variable_mask = required_ & get_variable_mask(variable);
    for (int statistic = 0; statistic < first_entropy; ++statistic) {
      if (!(variable_mask & make_mask(statistic))) continue;
      double result = 0;
      for (const auto& [value, count] : bins)
        result += count * terms[statistic].evaluate(value - origin, layout.levels);
      get_statistic(statistic) = result;
    }
    if (const int statistic = int{first_entropy} + variable; variable_mask & make_mask(statistic)) {
      double n_log_n_sum = 0;
      for (const Bin& bin : bins) n_log_n_sum += n_log_n(bin.count);
      set_entropy(statistic, n_log_n_sum, max_count);
    }
  }

  struct Bin {
    double value, count;
  };

  FeatureSelection selection_;
  StatisticMask required_;
  Index matrix_count_;
  double* out_;
  StatisticBatch statistics_;
  Index lane_ = 0;
  std::vector<double> histograms_[variable_count];
  std::vector<Bin> marginal_;  // The nonzero bins of the current histogram.
  MaximalCorrelation maximal_correlation_;
};

}  // namespace qsvd::glcm
