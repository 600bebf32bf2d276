// Dieudonné's determinant for batches in the caller's memory: the product of the moduli of the LU
// pivots, which equals the product of the singular values. Every matrix dimension must be nonzero.
#pragma once

#include <numbers>

#include "qsvd/batch/elimination.hpp"

namespace qsvd {

// A product of non-negative reals, stored as mantissa * 2^exponent so that it cannot overflow.
class ScaledProduct {
 public:
  explicit ScaledProduct(Index exponent) : exponent_(exponent) {}

  // Multiplies the product by the modulus of `q`, and by the power of two `scale_factor`.
  void multiply(Quaternion<double> q, double scale_factor) {
    if (scale_factor != 1) exponent_ += std::ilogb(scale_factor);
    if (const double size = max_abs_component(q); !is_moderate(size)) {
      const int exponent = std::ilogb(max(size, Limits<double>::min()));
      q = q * std::ldexp(1.0, -exponent);
      exponent_ += exponent;
    }
    mantissa_ *= sqrt(squared_modulus(q));
    if (is_moderate(mantissa_)) return;
    int exponent;
    mantissa_ = std::frexp(mantissa_, &exponent);
    exponent_ += exponent;
  }

  double compute_value() const {
    return std::ldexp(mantissa_, static_cast<int>(std::clamp<Index>(exponent_, -4096, 4096)));
  }
  double compute_logarithm() const {
    return std::log(mantissa_) + static_cast<double>(exponent_) * std::numbers::ln2;
  }

 private:
  static bool is_moderate(double value) { return 0x1p-20 < value && value < 0x1p20; }

  double mantissa_ = 1;
  Index exponent_;
};

// Returns the determinant by an elimination that rescales the remaining rows and columns at each
// step, so that the pivots neither decay to zero nor grow to infinity. Eliminated rows become zero.
template <class Real>
ScaledProduct eliminate_with_rescaling(MatrixView<Real> a, ExecutionContext context) {
  using Simd = Lanes<Real>;
  const auto one = Quaternion<double>::one();
  const Buffer<Simd> factors(a.block_count());
  ScaledProduct product(0);
  for (; a.cols > 0; a = a.columns_from(1)) {
    if (a.rows > 64) context.poll_cancellation();
    std::fill_n(factors.data(), a.block_count(), Real(0));
    for (Index col = 0; col < a.cols; ++col) {
      for (Index block = 0; block < a.block_count(); ++block)
        factors[block] = max(factors[block], max_abs_component(a[col][block]));
    }
    for (Index row = 0; row < a.block_count() * a.block_rows; ++row) {
      Real& size = reinterpret_cast<Real*>(factors.data())[row];
      const int exponent =
          size == 0 ? 0 : std::ilogb(std::clamp<Real>(size, Limits<Real>::min(), 1));
      product.multiply(one, std::ldexp(1.0, exponent));
      size = std::ldexp(Real(1), -exponent);
    }
    for (Index col = 0; col < a.cols; ++col) {
      for (Index block = 0; block < a.block_count(); ++block)
        a[col][block] = a[col][block] * factors[block];
      product.multiply(one, scale_for_headroom(a.column(col), context));
    }
    Matrix<Real> column(a.rows, 1);
    copy_matrix<Real>(a.column(0), column);
    const Lu<Real> lu(std::move(column), context);
    const Quaternion<Real> pivot = lu.factors.get(0);
    product.multiply({pivot.w, pivot.x, pivot.y, pivot.z}, 1);
    if (max_abs_component(pivot) == 0) break;
    lu.factors.set(0, 0, Quaternion<Real>::one());
    lu.swap_rows(a, 0, 1);
    add_outer_products<Real>(lu.factors, [&](Index col) { return -a.get(0, col); }, a);
  }
  return product;
}

// Writes the determinant of each matrix in `a`, or its natural logarithm, to `result`.
template <class Real>
void compute_determinant_batch(const StridedBatch& a, bool logarithm, const StridedBatch& result,
                               ExecutionContext context) {
  for_each_group<Real>(
      a, estimate_factorization_seconds(a) / 4, context,
      [&]<class Scalar>(std::type_identity<Scalar>, Index first, ExecutionContext inner_context) {
        Matrix<Scalar> matrix = load_group<Scalar>(a, first, inner_context);
        // Scaling the rows prevents underflow in the multipliers. Each column is scaled separately,
        // so that the headroom for a large column does not make a small column underflow.
        const auto row_exponents = RowScaling<Scalar>(matrix, inner_context).scale_rows_up(matrix);
        const Buffer<Scalar> column_scales(matrix.cols);
        for (Index col = 0; col < matrix.cols; ++col)
          column_scales[col] = scale_for_headroom(matrix.column(col), inner_context);
        const Lu<Scalar> lu(std::move(matrix), inner_context);
        Scalar values;
        for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane) {
          ScaledProduct product(-row_exponents[lane]);
          for (Index k = 0; k < lu.step_count; ++k) {
            const Quaternion<Scalar> entry = lu.factors.get(k, k);
            const Quaternion<double> pivot{get_lane(entry.w, lane), get_lane(entry.x, lane),
                                           get_lane(entry.y, lane), get_lane(entry.z, lane)};
            const double size = abs(pivot.w) + abs(pivot.x) + abs(pivot.y) + abs(pivot.z);
            if (!(Limits<Real>::min() / Limits<Real>::epsilon() < size &&
                  size < Limits<Real>::max())) {
              const Index index = std::min(first + lane, a.count() - 1);
              product = eliminate_with_rescaling<Real>(load_group<Real>(a, index, inner_context),
                                                       inner_context);
              break;
            }
            product.multiply(pivot, get_lane(column_scales[k], lane));
          }
          get_lane(values, lane) =
              static_cast<Real>(logarithm ? product.compute_logarithm() : product.compute_value());
        }
        MatrixGroup<Scalar>(result, first, inner_context).store_real(0, 0, values);
      });
}

}  // namespace qsvd
