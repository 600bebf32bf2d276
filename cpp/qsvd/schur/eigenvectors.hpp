// Right eigenvectors from the Schur form: T x = x lambda by back substitution, and then v = P D Z
// x.
//
// At a repeated eigenvalue of a diagonalisable matrix, the substitution divides rounding noise by
// rounding noise. Such an entry of x is set to zero, so that the vectors stay independent.
#pragma once

#include "qsvd/schur/schur_form.hpp"

namespace qsvd {
namespace eigenvector_detail {

// Returns the upper triangular matrix of eigenvectors of `t`, which is in the safe range. The
// eigenvalues have errors of about epsilon times `active_norm`.
template <class Real>
Matrix<Real> solve_triangular_vectors(MatrixView<Real> t, Real active_norm,
                                      ExecutionContext context) {
  using Entry = Quaternion<Real>;
  using Complex = std::complex<Real>;
  constexpr Index width = max_substitution_columns;
  constexpr Real tolerance = 2 * Limits<Real>::epsilon(), max_size = 1 << 10;
  const Index n = t.cols;
  const Real noise = tolerance * compute_frobenius_norm(t);
  Matrix<Real> x(n, n, context);
  const auto solve_columns = [&](Index group) {
    const Index first = group * width;
    const MatrixView<Real> columns = x.columns(first, std::min(width, n - first));
    columns.clear();
    Real sizes[width];  // The largest solved component of each column.
    std::fill_n(sizes, width, Real(1));
    substitute_backward(t, first + columns.cols, columns, [&](Index row, Index col) {
      if (row >= first + col) return Entry::real(row == first + col);
      const Complex eigenvalue = get_eigenvalue(t, first + col);
      const Real min_divisor = max(tolerance * max(active_norm, max_abs_component(eigenvalue)),
                                   sqrt(Limits<Real>::min()));
      Entry entry = solve_sylvester(get_eigenvalue(t, row), -eigenvalue, columns.get(row, col),
                                    [&](Complex numerator, Complex divisor) {
                                      if (max_abs_component(divisor) <= min_divisor &&
                                          max_abs_component(numerator) <= noise * sizes[col])
                                        return Complex(0);
                                      return divide_clamped(numerator, divisor, min_divisor);
                                    });
      sizes[col] = max(sizes[col], max_abs_component(entry));
      if (sizes[col] > max_size) {
        const Real factor = 1 / std::exchange(sizes[col], Real(1));
        scale_matrix(columns.column(col), factor);
        entry = entry * factor;
      }
      return entry;
    });
  };
  parallel_for(context.limit_threads_by_cost(estimate_seconds(n, n, n) / 3), ceil_div(n, width),
               solve_columns);
  return x;
}

// Multiplies row i of the column `v` by 2^exponents[i], and by a common factor that avoids
// overflow.
template <class Real>
void undo_balancing(MatrixView<Real> v, const std::vector<int>& exponents) {
  int max_exponent = std::numeric_limits<int>::min() / 2;
  for (Index row = 0; row < v.rows; ++row) {
    if (const Real size = max_abs_component(v.get(row)); size > 0)
      max_exponent = std::max(max_exponent, std::ilogb(size) + exponents[row]);
  }
  for (Index row = 0; row < v.rows; ++row)
    v.set(row, 0, multiply_by_power_of_two(v.get(row), exponents[row] - max_exponent));
}

// Scales the column `v` to unit norm. Only a complex factor commutes with the eigenvalue. It makes
// the first complex part, w + x i or y + z i, of modulus above 0.1 / sqrt(n) real and positive.
template <class Real>
void normalize_eigenvector(MatrixView<Real> v) {
  const Real square = compute_squared_norm(v), min_square = square * Real(0.01) / Real(v.rows);
  for (Index row = 0; row < v.rows; ++row) {
    for (const Index part : {0, 2}) {
      Real* const real = v.get_address(row, 0) + part * v.block_rows;
      Real* const imaginary = real + v.block_rows;
      const Real part_square = *real * *real + *imaginary * *imaginary;
      if (part_square <= min_square) continue;
      const Quaternion<Real> phase{*real, part == 0 ? -*imaginary : *imaginary, 0, 0};
      scale_matrix(v, broadcast(phase * (1 / sqrt(part_square * square))));
      *imaginary = 0;
      return;
    }
  }
}

}  // namespace eigenvector_detail

// Returns the unit eigenvectors as columns. Overwrites schur.t with a multiple of itself.
template <class Real>
Matrix<Real> compute_eigenvectors(const SchurForm<Real>& schur, ExecutionContext context) {
  using namespace eigenvector_detail;
  const Real factor = scale_to_safe_range<Real>(schur.t, context);
  Matrix<Real> v = multiply_in_parallel<Real>(
      schur.z, solve_triangular_vectors<Real>(schur.t, schur.active_norm / factor, context),
      context, true);
  for (Index col = 0; schur.is_scaled() && col < v.cols; ++col)
    undo_balancing(v.column(col), schur.balancing.exponents);
  schur.balancing.restore_row_order(v, context);
  for (Index col = 0; col < v.cols; ++col) normalize_eigenvector(v.column(col));
  return v;
}

// Returns whether each column of A V - V diag(eigenvalues) is within rounding of the norm of A.
// Overwrites `a` with a multiple of itself.
template <class Real>
bool has_small_residuals(MatrixView<Real> a, MatrixView<Real> v,
                         const std::complex<Real>* eigenvalues, ExecutionContext context) {
  const Real factor = scale_to_safe_range(a, context);
  const Real tolerance =
      4 * sqrt(Real(a.cols)) * Limits<Real>::epsilon() * compute_frobenius_norm(a);
  const Matrix<Real> residuals = multiply_in_parallel(a, v, context);
  for (Index col = 0; col < a.cols; ++col) {
    const std::complex<Real> value = -eigenvalues[col] / factor;
    const Quaternion<Real> weight{value.real(), value.imag(), 0, 0};
    add_columns<1>(v.column(col), &weight, residuals.column(col));
    if (!(sqrt(compute_squared_norm(residuals.column(col))) <= tolerance)) return false;
  }
  return true;
}

}  // namespace qsvd
