// exp(A) by scaling and squaring of the Taylor series.
//
// Adding I to the series of a strongly scaled matrix would round away its slow modes. So the
// iterate is kept as C + E, where the diagonal matrix C holds a 1 for each diagonal entry that is
// still near 1, and otherwise 0. Its square is C + (C E + E C + E^2).
#pragma once

#include <vector>

#include "qsvd/functions/power_series.hpp"

namespace qsvd {

// Throws NonFiniteError if `a` is not finite, or if the result overflows.
template <class Real>
Matrix<Real> compute_exponential(Matrix<Real> a, ExecutionContext context) {
  using Series = PowerSeries<Real>;
  static constexpr auto inverse_factorials = [] {
    std::array<double, Series::max_degree + 2> values{1};
    for (std::size_t k = 1; k < values.size(); ++k) values[k] = values[k - 1] / double(k);
    return values;
  }();
  const auto coefficient = [](int k) { return inverse_factorials[k]; };
  const Index n = a.cols;

  // Scales the matrix so that its fourth power cannot overflow.
  const int size_exponent =
      std::ilogb(max(compute_max_abs<Real>(a, context), Real(1))) + std::ilogb(double(n)) + 3;
  int squaring_count = std::max(0, size_exponent - (Limits<Real>::max_exponent / 4 - 2));
  rescale<Real>(a, std::ldexp(Real(1), -squaring_count), context);
  Series series(std::move(a), false, context);
  int exponent = 0, degree;
  for (double radius = series.estimate_radius();
       (degree = Series::choose_degree(radius, coefficient)) > Series::max_degree; radius /= 2)
    ++exponent;
  series.divide_by_power_of_two(exponent);
  squaring_count += exponent;

  Matrix<Real> e = series.evaluate(degree, coefficient);
  const Buffer<Lanes<Real>> constant_blocks(e.block_count());
  std::fill_n(constant_blocks.data(), e.block_count(), Real(1));
  Real* const constants = reinterpret_cast<Real*>(constant_blocks.data());
  for (;; --squaring_count) {
    for (Index k = 0; k < n; ++k) {
      if (squaring_count == 0 || max_abs_component(e.get(k, k)) > Real(0.25))
        *e.get_address(k, k) += std::exchange(constants[k], Real(0));
    }
    check_finite<Real>(e, context);
    if (squaring_count == 0) return e;
    Matrix<Real> square = multiply_in_parallel<Real>(e, e, context);
    for (Index col = 0; col < n; ++col) {
      for (Index block = 0; block < e.block_count(); ++block) {
        square[col][block] =
            add_scaled(square[col][block], e[col][block], constant_blocks[block] + constants[col]);
      }
    }
    e = std::move(square);
  }
}

}  // namespace qsvd
