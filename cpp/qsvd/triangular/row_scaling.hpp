// Row equilibration of a linear system.
#pragma once

#include <array>

#include "qsvd/core/matrix.hpp"

namespace qsvd {

// Powers of two that scale each row's largest component into [2, 4), because partial pivoting is
// inaccurate on rows of very different sizes. The factors are all 1 if the rows are within a factor
// of 16. They are also 1 if all of some column would be below 1/2 after scaling: the imbalance may
// then come from the columns, whose scales do not affect the choice of pivots. Rows whose ratios
// could underflow are always scaled.
template <class Scalar>
class RowScaling {
 public:
  RowScaling(MatrixView<Scalar> a, ExecutionContext context) : factors_(a.block_count()) {
    using Real = RealOf<Scalar>;
    const Simd zero(Real(0)), one(Real(1)), min_size(Limits<Scalar>::min()),
        max_size(Limits<Scalar>::max() / 4);
    std::fill_n(factors_.data(), a.block_count(), zero);
    for_each_line_range(a.cols, a.rows, context, [&](Index first, Index count) {
      for (Index col = first; col < first + count; ++col) {
        for (Index block = 0; block < a.block_count(); ++block)
          factors_[block] = max(factors_[block], max_abs_component(a[col][block]));
      }
    });
    Simd max_row_size = zero, min_row_size = max_size;
    for (Index block = 0; block < a.block_count(); ++block) {
      max_row_size = max(max_row_size, factors_[block]);
      min_row_size = min(min_row_size, select(zero < factors_[block], factors_[block], max_size));
    }
    min_row_size = Simd(-reduce_max_rows<Scalar>(-min_row_size));
    max_row_size = Simd(reduce_max_rows<Scalar>(max_row_size));
    const Simd has_uneven_rows = min_row_size < max_row_size * Real(0.0625);
    is_needed_ = any(has_uneven_rows);
    if (!is_needed_) return;

    for (Index block = 0; block < a.block_count(); ++block)
      factors_[block] = approximate_reciprocal(min(max(factors_[block], min_size), max_size));
    const Simd has_even_columns = Simd(Real(0.5)) < compute_min_scaled_column_size(a);
    const Simd could_underflow = min_row_size < max_row_size * sqrt(sqrt(Limits<Scalar>::min()));
    for (Index block = 0; block < a.block_count(); ++block) {
      const Simd factor = factors_[block];
      factors_[block] = select(could_underflow, factor,
                               select(has_uneven_rows, select(has_even_columns, factor, one), one));
    }
  }

  void scale_rows(MatrixView<Scalar> b) const {
    for (Index col = 0; is_needed_ && col < b.cols; ++col) {
      for (Index block = 0; block < b.block_count(); ++block)
        b[col][block] = b[col][block] * factors_[block];
    }
  }

  // Multiplies column j of `b` by the factor of row j. Returns false if no scaling is needed.
  bool scale_columns(MatrixView<Scalar> b) const {
    for (Index col = 0; is_needed_ && col < b.cols; ++col)
      scale_matrix(b.column(col), reinterpret_cast<const Scalar*>(factors_.data())[col]);
    return is_needed_;
  }

  // Multiplies the rows of `a` by their factors divided by the smallest factor, so that no entry
  // decreases and underflows. Returns the sum of the base-2 exponents applied, for each matrix.
  std::array<Index, matrices_per_group<Scalar>> scale_rows_up(MatrixView<Scalar> a) const {
    std::array<Index, matrices_per_group<Scalar>> exponent_sums{};
    if (!is_needed_) return exponent_sums;
    const auto* const factors = reinterpret_cast<const Scalar*>(factors_.data());
    Scalar min_factor = factors[0];
    for (Index row = 1; row < a.rows; ++row) min_factor = min(min_factor, factors[row]);
    // A quotient of two factors may overflow, so it is applied in two steps.
    const Simd divisor(min_factor), max_step(1 / Limits<Scalar>::min());
    for (Index block = 0; block < a.block_count(); ++block) {
      const Simd step = min(factors_[block] / divisor, max_step),
                 remainder = factors_[block] / step / divisor;
      for (Index col = 0; col < a.cols; ++col) a[col][block] = a[col][block] * step * remainder;
    }
    for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane) {
      for (Index row = 0; row < a.rows; ++row) {
        exponent_sums[lane] +=
            std::ilogb(get_lane(factors[row], lane)) - std::ilogb(get_lane(min_factor, lane));
      }
    }
    return exponent_sums;
  }

 private:
  using Simd = LanesOf<Scalar>;

  // Returns the minimum over the columns of the largest component, after scaling the rows.
  Simd compute_min_scaled_column_size(MatrixView<Scalar> a) const {
    Simd min_size(Limits<Scalar>::max());
    for (Index col = 0; col < a.cols; ++col) {
      Simd size(RealOf<Scalar>(0));
      for (Index block = 0; block < a.block_count(); ++block)
        size = max(size, max_abs_component(a[col][block]) * factors_[block]);
      min_size = min(min_size, Simd(reduce_max_rows<Scalar>(size)));
    }
    return min_size;
  }

  Buffer<Simd> factors_;
  bool is_needed_;
};

}  // namespace qsvd
