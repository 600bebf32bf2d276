// Closed formulas for the right eigenvalues and eigenvectors of a 2 x 2 block M = [[a, b], [c, d]],
// in double precision.
//
// After the mean real part is subtracted, the eigenvalues are u + s i and -u + t i, and the
// characteristic polynomial of the complex adjoint is z^4 + p z^2 + q z + r. Its resolvent cubic
// has the roots 4 u^2, -(s - t)^2 and -(s + t)^2, which are ill-conditioned if the eigenvalues are
// close.
#pragma once

#include <optional>

#include "qsvd/schur/adjoint_schur.hpp"

namespace qsvd {

// Returns an eigenvector of the Hessenberg matrix H = h[first:end, first:end] that is zero below
// its second entry, if one has a residual within `tolerance` or within rounding.
//
// If the real polynomial with roots lambda and conj(lambda) maps e_0 to zero, as it does within a
// cluster of eigenvalues, then H e_0 - e_0 conj(lambda) is an eigenvector. The polynomial's
// coefficients are found by least squares.
template <class Real>
std::optional<PairVector> try_leading_eigenvector(MatrixView<Real> h, Index first, Index end,
                                                  double tolerance) {
  using Entry = Quaternion<double>;
  const auto get = [&](Index row, Index col) {
    const Entry entry = convert_precision<double>(h.get(first + row, first + col));
    return row == col ? entry - Entry::real(h.get(first, first).w) : entry;
  };
  const double size = max(max_abs_component(get(0, 0)), max_abs_component(get(1, 0)));
  // The Hessenberg reduction leaves errors that grow as the square root of the matrix size.
  tolerance = max(tolerance / size, 4 * sqrt(double(h.cols)) * Limits<Real>::epsilon());
  const Entry a = get(0, 0) * (1 / size), c = get(1, 0) * (1 / size);
  const double square = squared_modulus(a) + squared_modulus(c);
  double residual = end - first > 2 ? max_abs_component(get(2, 1) * c) / size : 0;
  if (residual > 2 * tolerance) return {};
  // The first two entries of H^2 e_0.
  const Entry top = a * a + get(0, 1) * c * (1 / size), below = c * a + get(1, 1) * c * (1 / size);
  const double real_part = ((conj(a) * top).w + (conj(c) * below).w) / (2 * square);
  const double imaginary_square = max(-top.w - real_part * real_part, 0.0);
  const Entry constant = Entry::real(real_part * real_part + imaginary_square);
  residual = residual * residual + squared_modulus(top - a * (2 * real_part) + constant) +
             squared_modulus(below - c * (2 * real_part));
  // The sign of the imaginary part avoids cancellation.
  const PairVector v{a + Entry{-real_part, std::copysign(sqrt(imaginary_square), a.x), 0, 0}, c};
  if (sqrt(residual / (squared_modulus(v[0]) + squared_modulus(c))) <= tolerance) return v;
  return {};
}

class TwoByTwo {
 public:
  using Entry = Quaternion<double>;

  // Reads rows and columns k and k + 1 of `h`, whose entry (k + 1, k) must be a normal number.
  template <class Real>
  TwoByTwo(MatrixView<Real> h, Index k)
      : a_(convert_precision<double>(h.get(k, k))),
        b_(convert_precision<double>(h.get(k, k + 1))),
        c_(convert_precision<double>(h.get(k + 1, k))),
        d_(convert_precision<double>(h.get(k + 1, k + 1))),
        mean_((a_.w + d_.w) / 2),
        epsilon_(Limits<Real>::epsilon()) {
    a_.w = (a_.w - d_.w) / 2;
    d_.w = -a_.w;
    scale_ = max(max(max_abs_component(a_), max_abs_component(b_)),
                 max(max_abs_component(c_), max_abs_component(d_)));
    for (Entry* entry : {&a_, &b_, &c_, &d_}) *entry = *entry * (1 / scale_);
  }

  // Returns the eigenvalue nearer to the class of d, if a closed formula gives it accurately.
  std::optional<Shift> try_separated_eigenvalue() const {
    const Entry bc = b_ * c_, aa = a_ * a_, dd = d_ * d_;
    // The real parts of the traces of M^2 and M^3, and the determinant of the adjoint.
    const double p = -(aa.w + dd.w + 2 * bc.w);
    const double cube_trace = (aa * a_).w + (dd * d_).w + 3 * ((a_ * bc).w + (d_ * (c_ * b_)).w);
    const double r = squared_modulus(a_) * squared_modulus(d_) + squared_modulus(bc) -
                     2 * (c_ * conj(a_) * b_ * conj(d_)).w;
    const double q = -2 * cube_trace / 3, linear = p * p - 4 * r;
    // The largest root of y^3 + 2 p y^2 + linear y - q^2, by the trigonometric formula.
    const double radius = sqrt(max(p * p + 12 * r, 0.0)) / 3;
    if (radius < min_separation) return {};
    const double cosine =
        (2 * p * p * p / 27 - 8 * p * r / 3 + q * q) / (2 * radius * radius * radius);
    double y = 2 * radius * std::cos(std::acos(std::clamp(cosine, -1.0, 1.0)) / 3) - 2 * p / 3;
    // The derivative at the root is the product of its distances from the other two roots.
    const double derivative = (3 * y + 4 * p) * y + linear;
    if (derivative < min_separation) return {};
    y = max(y - (((y + 2 * p) * y + linear) * y - q * q) / derivative, 0.0);
    // s^2 - t^2 = q / (2 u). Of 4 u^2 and (s^2 - t^2)^2, only the larger is accurate after a root.
    const double difference_square = (y + 2 * p) * y + linear;
    double u = sqrt(y) / 2, difference = sqrt(max(difference_square, 0.0));
    if (y > difference_square)
      difference = q / (2 * u);
    else
      u = q / (2 * difference);
    const double mean_square = p / 2 + u * u;
    return select_nearer(Shift(u, sqrt(max(mean_square + difference / 2, 0.0))),
                         Shift(-u, sqrt(max(mean_square - difference / 2, 0.0))));
  }

  // Returns the double eigenvalue if M^2 = -s^2 I to rounding, as for a real matrix whose
  // eigenvalues are complex.
  std::optional<Shift> try_repeated_eigenvalue() const {
    Entry top = a_ * a_ + b_ * c_;
    const double square = -std::exchange(top.w, 0);
    const double error = max(max_abs_component(top), max_abs_component(c_ * a_ + d_ * c_));
    if (square <= 0 || error > 2 * epsilon_ * max(max_abs_component(a_), max_abs_component(c_)))
      return {};
    return restore_scale({0, sqrt(square)});
  }

 private:
  static constexpr double min_separation = 1e-5;

  // Returns the squared distance between the classes of `value` and of d.
  double measure_distance(Shift value) const {
    const double imaginary_part = sqrt(d_.x * d_.x + d_.y * d_.y + d_.z * d_.z);
    const double dx = value.real() - d_.w, dy = abs(value.imag()) - imaginary_part;
    return dx * dx + dy * dy;
  }

  Shift restore_scale(Shift value) const {
    return {mean_ + value.real() * scale_, abs(value.imag()) * scale_};
  }

  Shift select_nearer(Shift first, Shift second) const {
    return restore_scale(measure_distance(first) <= measure_distance(second) ? first : second);
  }

  Entry a_, b_, c_, d_;  // The entries of (M - mean_ I) / scale_.
  double mean_, scale_, epsilon_;
};

}  // namespace qsvd
