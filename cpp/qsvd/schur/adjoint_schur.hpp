// The Schur form of the complex adjoint of a few rows and columns, by QR steps with single shifts.
//
// Complex shifts resolve clusters that real polynomials cannot, so this slower method takes over
// where the closed formulas fail. Eigen's solver depends on most of its dense modules, of which
// only the core is vendored.
#pragma once

#include <array>
#include <complex>
#include <vector>

#include "qsvd/core/errors.hpp"
#include "qsvd/core/matrix.hpp"

namespace qsvd {

inline constexpr const char* eigenvalue_convergence_message = "Eigenvalues did not converge";

// An eigenvalue is a class of similar quaternions. A Shift is the member that is complex, with a
// non-negative imaginary part.
using Shift = std::complex<double>;
using PairVector = std::array<Quaternion<double>, 2>;

template <class Target, class Source>
QSVD_INLINE Quaternion<Target> convert_precision(const Quaternion<Source>& q) {
  return {Target(q.w), Target(q.x), Target(q.y), Target(q.z)};
}

template <class Real>
Shift standardize(const Quaternion<Real>& q) {
  return {q.w, std::hypot(double(q.x), double(q.y), double(q.z))};
}

class AdjointSchur {
 public:
  // Factors rows and columns [first, end) of `h`, whose subdiagonal must hold a normal number.
  template <class Real>
  AdjointSchur(MatrixView<Real> h, Index first, Index end)
      : size_(2 * (end - first)), entries_(2 * size_ * size_), offset_(h.get(first, first).w) {
    for (Index row = 0; row < size_; row += 2) {
      for (Index col = 0; col < size_; col += 2) {
        auto q = convert_precision<double>(h.get(first + row / 2, first + col / 2));
        q.w -= row == col ? offset_ : 0;
        scale_ = max(scale_, max_abs_component(q));
        at(row + 1, col + 1) = std::conj(at(row, col) = {q.w, q.x});
        at(row + 1, col) = -std::conj(at(row, col + 1) = {q.y, q.z});
      }
    }
    for (Complex& entry : entries_) entry /= scale_;
    for (Index k = 0; k < size_; ++k) at(size_ + k, k) = 1;
    iterate();
  }

  Shift find_nearest_eigenvalue(Shift target) {
    Shift nearest = std::numeric_limits<double>::infinity();
    for (Index k = 0; k < size_; ++k) {
      const Shift value(offset_ + at(k, k).real() * scale_, abs(at(k, k).imag()) * scale_);
      if (std::abs(value - target) < std::abs(nearest - target)) nearest = value;
    }
    return nearest;
  }

  // Returns the first two entries of the first Schur vector, which is an eigenvector.
  PairVector get_eigenvector() {
    const auto get_entry = [&](Index row) {
      const Complex p = at(size_ + row, 0), q = -std::conj(at(size_ + row + 1, 0));
      return Quaternion<double>{p.real(), p.imag(), q.real(), q.imag()};
    };
    return {get_entry(0), get_entry(2)};
  }

 private:
  using Complex = std::complex<double>;

  // The first size_ rows hold the matrix, and the others its Schur vectors.
  Complex& at(Index row, Index col) { return entries_[row * size_ + col]; }

  void iterate() {
    for (Index col = 0; col < size_ - 2; ++col) {
      for (Index row = size_ - 2; row > col; --row) eliminate(row, col);
    }
    for (Index last = size_ - 1, iteration = 1; last > 0; ++iteration) {
      if (iteration > 1000) throw ConvergenceError(eigenvalue_convergence_message);
      // The subdiagonal between equal eigenvalues is rounding noise, which no shift reduces.
      const double tolerance = Limits<double>::epsilon() * double(1 + iteration / 8);
      Index first = last;
      while (first > 0 && std::norm(at(first, first - 1)) > tolerance * tolerance) --first;
      if (first > 0) at(first, first - 1) = 0;
      if (first == last) {
        --last;
        iteration = 0;
        continue;
      }
      Complex shift = compute_wilkinson_shift(last);
      if (iteration % 12 == 0) shift += std::polar(std::abs(at(last, last - 1)), double(iteration));
      rotate(first, at(first, first) - shift, at(first + 1, first));
      for (Index k = first + 1; k < last; ++k) eliminate(k, k - 1);
    }
  }

  Complex compute_wilkinson_shift(Index k) {
    const Complex half_gap = (at(k - 1, k - 1) - at(k, k)) / 2.0;
    const Complex root = std::sqrt(half_gap * half_gap + at(k - 1, k) * at(k, k - 1));
    return at(k, k) + half_gap - (std::real(std::conj(half_gap) * root) < 0 ? -root : root);
  }

  // Applies to lines k and k + 1 the similarity whose first column is parallel to (x, y).
  void rotate(Index k, Complex x, Complex y) {
    if (std::norm(y) < 1e-200) return;
    const double norm = sqrt(std::norm(x) + std::norm(y));
    const Complex c = x / norm, s = y / norm;
    const auto mix = [](Complex& a, Complex& b, Complex cosine, Complex sine) {
      a = a * cosine + std::exchange(b, b * std::conj(cosine) - a * std::conj(sine)) * sine;
    };
    for (Index col = 0; col < size_; ++col)
      mix(at(k, col), at(k + 1, col), std::conj(c), std::conj(s));
    for (Index row = 0; row < 2 * size_; ++row) mix(at(row, k), at(row, k + 1), c, s);
  }

  // Zeroes entry (row + 1, col).
  void eliminate(Index row, Index col) {
    rotate(row, at(row, col), at(row + 1, col));
    at(row + 1, col) = 0;
  }

  Index size_;
  std::vector<Complex> entries_;
  double offset_, scale_ = 0;  // `entries_` holds (matrix - offset_ I) / scale_.
};

}  // namespace qsvd
