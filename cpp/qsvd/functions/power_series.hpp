// Truncated power series of a square matrix, by the scheme of Paterson and Stockmeyer (1973):
// Horner's rule in X^4, whose coefficients are combinations of I, X, X^2 and X^3.
#pragma once

#include <array>

#include "qsvd/schur/dense.hpp"

namespace qsvd {

template <class Real>
class PowerSeries {
 public:
  // The degree is a multiple of `step`, up to `max_degree`.
  static constexpr int step = 4, max_degree = sizeof(Real) == 4 ? 12 : 20;

  PowerSeries(Matrix<Real> x, bool is_upper, ExecutionContext context)
      : is_upper_(is_upper), context_(context) {
    powers_[0] = std::move(x);
    for (int k = 1; k < step; ++k)
      powers_[k] = multiply_in_parallel<Real>(powers_[k - 1], powers_[0], context, is_upper);
  }

  // Returns a number r with |X^k| <= r^k for all k >= 6. For a nonnormal X it can be far below the
  // norm (Al-Mohy and Higham, 2009). It is infinite if a power has overflowed.
  double estimate_radius() const {
    return max(std::cbrt(compute_one_norm(powers_[2])), sqrt(sqrt(compute_one_norm(powers_[3]))));
  }

  // Replaces X by X / 2^exponent.
  void divide_by_power_of_two(int exponent) {
    for (int k = 0; k < step && exponent > 0; ++k)
      scale_matrix<Real>(powers_[k], std::ldexp(Real(1), -exponent * (k + 1)));
  }

  // Returns the sum of coefficient(k) X^k for k from 1 to `degree`.
  template <class Coefficient>
  Matrix<Real> evaluate(int degree, const Coefficient& coefficient) const {
    const Index n = powers_[0].cols;
    Matrix<Real> sum(n, n, context_);
    sum.clear();
    for (int base = degree - step; base >= 0; base -= step) {
      const bool is_leading = base == degree - step;
      if (!is_leading)
        sum = multiply_in_parallel<Real>(sum, powers_[step - 1], context_, is_upper_);
      for (int k = is_leading ? step : step - 1; k > 0; --k) {
        const Lanes<Real> weight = Real(coefficient(base + k));
        for (Index col = 0; col < n; ++col) {
          for (Index block = 0; block < sum.block_count(); ++block)
            sum[col][block] = add_scaled(sum[col][block], powers_[k - 1][col][block], weight);
        }
      }
      if (base > 0) add_to_diagonal<Real>(sum, Real(coefficient(base)));
    }
    return sum;
  }

  // Returns the lowest degree at which the first omitted term is negligible beside the linear term,
  // or more than `max_degree` if there is none.
  template <class Coefficient>
  static int choose_degree(double radius, const Coefficient& coefficient) {
    const double fourth_power = radius * radius * radius * radius;
    int degree = 2 * step;
    for (double power = fourth_power * fourth_power; degree <= max_degree; degree += step) {
      if (abs(coefficient(degree + 1)) * power <= Limits<Real>::epsilon() / 2) break;
      power *= fourth_power;
    }
    return degree;
  }

 private:
  // Returns the largest column sum of moduli, or a bound within a factor of 2 if squares overflow.
  static double compute_one_norm(MatrixView<Real> a) {
    double norm = 0;
    for (Index col = 0; col < a.cols; ++col) {
      Lanes<Real> sum(Real(0));
      for (Index block = 0; block < a.block_count(); ++block) {
        const Block<Real>& q = a[col][block];
        sum = sum + min(abs(q.w) + abs(q.x) + abs(q.y) + abs(q.z), sqrt(squared_modulus(q)));
      }
      const double column_sum = reduce_sum(sum);
      if (std::isnan(column_sum)) return std::numeric_limits<double>::infinity();
      norm = max(norm, column_sum);
    }
    return norm;
  }

  std::array<Matrix<Real>, step> powers_;  // X, X^2, X^3 and X^4.
  bool is_upper_;
  ExecutionContext context_;
};

}  // namespace qsvd
