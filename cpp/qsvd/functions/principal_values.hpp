// The principal square root and logarithm, from the Schur form.
//
// The root R of T solves r_ii r_ij + r_ij r_jj = t_ij - sum of r_ik r_kj over i < k < j (Bjorck and
// Hammarling, 1983). The logarithm takes roots until T is near I, and sums the series of log(I + X)
// (Kenney and Laub, 1989). Neither exists if an eigenvalue is real and negative, since a negative
// real number has a sphere of quaternion roots. A zero eigenvalue has a root if it is semisimple.
#pragma once

#include "qsvd/functions/power_series.hpp"
#include "qsvd/schur/schur_form.hpp"
#include "qsvd/triangular/singularity.hpp"

namespace qsvd {

// Why a matrix has no principal value.
enum class Obstruction { none, negative_eigenvalue, zero_eigenvalue };

namespace principal_detail {

// The relative error of the Schur form that the tests for obstructions allow for.
template <class Real>
inline constexpr Real tolerance = 8 * Limits<Real>::epsilon();

// Tests whether a perturbation of size `error` can give the triangular `t` an eigenvalue on the
// closed negative real axis. At each point r near an eigenvalue, one solve with a random right-hand
// side estimates the norm of (T - r I)^-1. Overwrites `t` with a multiple of itself.
template <class Real>
Obstruction find_perturbed_obstruction(MatrixView<Real> t, Real error, ExecutionContext context) {
  using Complex = std::complex<Real>;
  const Index n = t.cols;
  if (n == 0) return Obstruction::none;
  error = max(error / scale_to_safe_range(t, context), Limits<Real>::min());
  std::vector<Real> points{0};
  for (Index k = 0; k < n; ++k) {
    const Complex eigenvalue = get_eigenvalue(t, k);
    if (eigenvalue.imag() < -eigenvalue.real() / 4) points.push_back(eigenvalue.real());
  }
  const Matrix<Real> x(n, 1);
  for (const Real point : points) {
    if (n > 64) context.poll_cancellation();
    singularity_detail::RandomPhases<Real> phases;
    for (Index row = 0; row < n; ++row) x.set(row, 0, phases.next() * error);
    bool has_small_divisor = false;
    substitute_backward<Real>(t, n, x, [&](Index row, Index) {
      return solve_sylvester(get_eigenvalue(t, row), Complex(-point), x.get(row),
                             [&](Complex numerator, Complex divisor) {
                               has_small_divisor |= max_abs_component(divisor) <= error;
                               return divide_clamped(numerator, divisor, error);
                             });
    });
    if (has_small_divisor || !(compute_squared_norm<Real>(x) < 1))
      return point == 0 ? Obstruction::zero_eigenvalue : Obstruction::negative_eigenvalue;
  }
  return Obstruction::none;
}

// Moves the eigenvalues of rows [first, end) that satisfy `is_selected` to the end of that range,
// and returns the index of the first of them.
template <class Real, class IsSelected>
Index move_to_end(const SchurForm<Real>& schur, Index first, Index end, ExecutionContext context,
                  const IsSelected& is_selected) {
  for (Index k = end; k-- > first;) {
    if (!is_selected(k)) continue;
    if (schur.t.cols > 64) context.poll_cancellation();
    --end;
    for (Index index = k; index < end; ++index) swap_eigenvalues<Real>(schur.t, schur.z, index);
  }
  return end;
}

// Moves the zero eigenvalues, those flagged in `is_zero`, into one block. Returns false unless that
// block is negligible, which means that they are semisimple. Otherwise zeroes its off-diagonal.
template <class Real>
bool clear_null_block(const SchurForm<Real>& schur, const std::vector<bool>& is_zero,
                      ExecutionContext context) {
  const MatrixView<Real> t = schur.t;
  const Index n = t.cols;
  if (std::ranges::count(is_zero, true) < 2) return true;
  const Index first = move_to_end(schur, 0, n, context, [&](Index k) { return is_zero[k]; });
  const Real max_entry = 4 * Real(n) * tolerance<Real> * compute_max_abs(t);
  for (Index col = first; col < n; ++col) {
    for (Index row = first; row < col; ++row) {
      if (max_abs_component(t.get(row, col)) > max_entry) return false;
      t.set(row, col, Quaternion<Real>::zero());
    }
  }
  return true;
}

// Tests the spectrum. If `allows_zero`, also prepares semisimple zero eigenvalues for a square
// root.
template <class Real>
Obstruction find_obstruction(const SchurForm<Real>& schur, bool allows_zero,
                             ExecutionContext context) {
  const MatrixView<Real> t = schur.t;
  const Index first = schur.balancing.first, end = schur.balancing.end;
  const Real error = tolerance<Real> * schur.active_norm;
  const Real max_zero = sqrt(Real(end - first)) * 2 * error;
  const Index nonzero_end = move_to_end(schur, first, end, context, [&](Index k) {
    return allows_zero && max_abs_component(get_eigenvalue(t, k)) <= max_zero;
  });
  const Obstruction obstruction =
      find_perturbed_obstruction<Real>(copy_diagonal_block(t, first, nonzero_end), error, context);
  if (obstruction != Obstruction::none) return obstruction;
  std::vector<bool> is_zero(t.cols);
  for (Index k = 0; k < t.cols; ++k) {
    const std::complex<Real> eigenvalue = get_eigenvalue(t, k);
    const bool is_small = k >= nonzero_end && k < end;
    // A small eigenvalue keeps its positive real part, unless that is within rounding of zero.
    if (is_small && eigenvalue.real() <= error / 4) set_eigenvalue<Real>(t, k, 0);
    is_zero[k] = is_small || eigenvalue == Real(0);
    if (is_zero[k] && !allows_zero) return Obstruction::zero_eigenvalue;
    if (!is_small && eigenvalue.imag() < -eigenvalue.real() * Limits<Real>::epsilon())
      return Obstruction::negative_eigenvalue;
  }
  return clear_null_block(schur, is_zero, context) ? Obstruction::none
                                                   : Obstruction::zero_eigenvalue;
}

// Overwrites the triangular `t` with its principal square root.
template <class Real>
void take_square_root(MatrixView<Real> t, ExecutionContext context) {
  for (Index col = 0; col < t.cols; ++col) {
    if (t.cols > 64) context.poll_cancellation();
    const std::complex<Real> root = std::sqrt(get_eigenvalue(t, col));
    set_eigenvalue(t, col, root);
    substitute_backward(t, col, t.column(col), [&](Index row, Index) {
      return solve_sylvester(get_eigenvalue(t, row), root, t.get(row, col),
                             [](auto numerator, auto divisor) {
                               return divide_clamped(numerator, divisor, Limits<Real>::min());
                             });
    });
  }
}

// Returns log(scale_factor T). Overwrites `t` with one of its roots.
template <class Real>
Matrix<Real> compute_triangular_logarithm(MatrixView<Real> t, Real scale_factor,
                                          ExecutionContext context) {
  using Series = PowerSeries<Real>;
  const auto coefficient = [](int k) { return (k % 2 ? 1.0 : -1.0) / k; };
  const auto is_too_large = [&](double radius) {
    return Series::choose_degree(radius, coefficient) > Series::max_degree;
  };
  std::vector<std::complex<Real>> logarithms(t.cols);
  double radius = 0;  // An estimate of the radius of X = T - I. Each root halves it.
  for (Index k = 0; k < t.cols; ++k) {
    logarithms[k] = std::log(get_eigenvalue(t, k));
    radius = max(radius, 1.25 * std::abs(logarithms[k]));
  }
  for (int root_count = 0;;) {
    for (; is_too_large(radius); radius /= 2, ++root_count) take_square_root(t, context);
    check_finite(t, context);
    Matrix<Real> x = clone_matrix(t, context);
    add_to_diagonal<Real>(x, -1);
    const Series series(std::move(x), true, context);
    // The limit bounds the number of further roots, also if a power has overflowed.
    radius = min(series.estimate_radius(), 4.0);
    if (is_too_large(radius)) continue;
    Matrix<Real> result = series.evaluate(Series::choose_degree(radius, coefficient), coefficient);
    scale_matrix<Real>(result, std::ldexp(Real(1), root_count));
    // T - I cancels on the diagonal, so the diagonal is taken from the eigenvalues.
    for (Index k = 0; k < t.cols; ++k)
      set_eigenvalue<Real>(result, k, logarithms[k] + std::log(scale_factor));
    return result;
  }
}

template <class Real>
struct PrincipalValue {
  Obstruction obstruction = Obstruction::none;
  Matrix<Real> value;
  // Whether undoing the balancing can amplify the errors by more than it has reduced them.
  bool is_amplified = false;
};

// Undoes the scaling of `balancing` in `value`, and returns PrincipalValue::is_amplified.
template <class Real>
bool undo_scaling(const Balancing<Real>& balancing, MatrixView<Real> value) {
  const double scaled_size =
      compute_max_abs<Real>(copy_diagonal_block(value, balancing.first, balancing.end));
  balancing.scale_entries(value, -1);
  const auto [low, high] = std::minmax_element(balancing.exponents.begin() + balancing.first,
                                               balancing.exponents.begin() + balancing.end);
  return std::ldexp(scaled_size / compute_max_abs(value), *high - *low) >
         4 * balancing.norm_reduction;
}

template <class Real>
PrincipalValue<Real> evaluate(SchurForm<Real> schur, bool is_logarithm, bool allows_zero,
                              ExecutionContext context) {
  PrincipalValue<Real> result;
  result.obstruction = find_obstruction(schur, allows_zero, context);
  if (result.obstruction != Obstruction::none) return result;
  if (is_logarithm) {
    schur.t = compute_triangular_logarithm<Real>(schur.t, schur.scale_factor, context);
  } else {
    take_square_root<Real>(schur.t, context);
    rescale<Real>(schur.t, sqrt(schur.scale_factor), context);
  }
  result.value =
      multiply_in_parallel<Real>(multiply_in_parallel<Real>(schur.z, schur.t, context, true),
                                 compute_adjoint<Real>(schur.z), context);
  result.is_amplified = schur.is_scaled() && undo_scaling<Real>(schur.balancing, result.value);
  schur.balancing.restore_order(result.value, context);
  check_finite<Real>(result.value, context);
  return result;
}

}  // namespace principal_detail

// Returns the principal logarithm or square root of the matrix that load() returns, or the
// obstruction. Throws NonFiniteError if the result overflows.
template <class Real, class Load>
auto compute_principal_value(const Load& load, bool is_logarithm, ExecutionContext context) {
  using namespace principal_detail;
  auto balanced =
      evaluate<Real>({load(), true, true, context}, is_logarithm, !is_logarithm, context);
  if (!balanced.is_amplified) return balanced;
  // Without scaling, eigenvalues can seem to be zero only because the norm is larger.
  auto unscaled = evaluate<Real>({load(), true, false, context}, is_logarithm, false, context);
  return std::move(unscaled.obstruction == Obstruction::none ? unscaled : balanced);
}

}  // namespace qsvd
