// Stockham's mixed-radix FFT, on separate arrays of real and imaginary parts.
//
// The data are s interleaved sequences of length n: element j of sequence q is at index q + s j.
// With n = radix * m and w = exp(-2 pi i / n), one pass computes
//
//   y[q + s (k + radix p)] = w^(p k) sum over j of x[q + s (p + m j)] w^(m j k),
//
// which leaves s * radix interleaved sequences of length m. After the last pass the spectra are in
// natural order. The SIMD lanes run over q, except if s is 1, where they run over p.
#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "qsvd/fourier/butterflies.hpp"
#include "qsvd/runtime/execution_context.hpp"

namespace qsvd::fft {

// A view of complex numbers. Each array must have room for one SIMD vector after its last element.
template <class Real>
struct Planes {
  Real *re, *im;

  QSVD_INLINE ComplexLanes<Real> load(Index index) const {
    return {Lanes<Real>::load(re + index), Lanes<Real>::load(im + index)};
  }
  QSVD_INLINE ComplexLanes<Real> broadcast(Index index) const { return {re[index], im[index]}; }
  QSVD_INLINE void store(Index index, ComplexLanes<Real> value) const {
    value.re.store(re + index);
    value.im.store(im + index);
  }
  void fill_with_zeros(Index first, Index end) const {
    for (; first < end; first += Lanes<Real>::width) store(first, {Real(0), Real(0)});
  }
};

// Complex constants, stored like `Planes`.
template <class Real>
class Table {
 public:
  explicit Table(Index size = 0)
      : size_(size), plane_size_(size + Lanes<Real>::width), values_(2 * plane_size_) {}

  Index size() const { return size_; }
  // Only the owner of a non-const table may store through the view.
  Planes<Real> view() const {
    Real* const re = const_cast<Real*>(values_.data());
    return {re, re + plane_size_};
  }
  void set(Index index, std::complex<Real> value) {
    values_[index] = value.real();
    values_[plane_size_ + index] = value.imag();
  }

 private:
  Index size_, plane_size_;
  std::vector<Real> values_;
};

// exp(-2 pi i k / n), as the product of entries of two tables of about sqrt(n) entries each.
class RootsOfUnity {
 public:
  explicit RootsOfUnity(Index n) : shift_(static_cast<int>(std::bit_width(std::size_t(n))) / 2) {
    for (Index k = 0; k < Index(1) << shift_; ++k) fine_.push_back(compute_root(k, n));
    for (Index k = 0; k < n; k += Index(1) << shift_) coarse_.push_back(compute_root(k, n));
  }

  template <class Real>
  std::complex<Real> get(Index k) const {
    const Root a = coarse_[k >> shift_], b = fine_[k & ((Index(1) << shift_) - 1)];
    return {Real(a.real() * b.real() - a.imag() * b.imag()),
            Real(a.real() * b.imag() + a.imag() * b.real())};
  }

 private:
  using Root = std::complex<long double>;

  // Reduces the angle to at most pi / 4 in integers, since long double may be no wider than double.
  static Root compute_root(Index k, Index n) {
    const Index quadrant = (4 * k + n / 2) / n;
    const long double angle = std::numbers::pi_v<long double> / 2 * (quadrant * n - 4 * k) / n;
    Root root(std::cos(angle), std::sin(angle));
    for (Index turn = 0; turn < quadrant; ++turn) root = {root.imag(), -root.real()};
    return root;
  }

  int shift_;
  std::vector<Root> coarse_, fine_;
};

// Returns the radices of the passes for length n, or for a prime factor above `max_radix`, a last
// entry that exceeds `max_radix`. Even radices come first, so that later passes fill whole vectors.
inline std::vector<Index> choose_radices(Index n) {
  std::vector<Index> radices;
  // A factor of 16 is split as 4 * 4, which is faster than 8 * 2.
  for (const Index radix : {8, 4, 2}) {
    for (; n % radix == 0 && (radix < 8 || n % 32 != 16); n /= radix) radices.push_back(radix);
  }
  for (Index radix = 3; radix <= std::min<Index>(n, max_radix); radix += 2) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  if (n > 1) radices.push_back(n);
  return radices;
}

template <class Real>
class StockhamPlan {
 public:
  // No prime factor of `length` may exceed `max_radix`.
  explicit StockhamPlan(Index length) : length_(length) {
    const RootsOfUnity roots(length);
    Index step = 1;
    for (const Index radix : choose_radices(length)) {
      Pass& pass = passes_.emplace_back();
      pass.radix = static_cast<int>(radix);
      pass.count = length / (step * radix);
      // The padding keeps the rows of a power-of-two length out of each other's cache sets.
      pass.twiddle_stride = pass.count + 16;
      pass.twiddles = Table<Real>(pass.twiddle_stride * (radix - 1));
      for (Index k = 1; k < radix; ++k) {
        for (Index p = 0; p < pass.count; ++p)
          pass.twiddles.set((k - 1) * pass.twiddle_stride + p, roots.get<Real>(step * p * k));
      }
      for (Index k = 1; radix % 2 == 1 && k <= radix / 2; ++k) {
        for (Index j = 1; j <= radix / 2; ++j)
          pass.roots.push_back(roots.get<Real>(j * k % radix * (length / radix)));
      }
      step *= radix;
    }
  }

  Index length() const { return length_; }

  // Transforms `sequence_count` interleaved sequences. May exchange the views `data` and `scratch`.
  void transform(Planes<Real>& data, Planes<Real>& scratch, Index sequence_count,
                 ExecutionContext context) const {
    constexpr Index min_polled_length = 1 << 16;
    for (const Pass& pass : passes_) {
      if (length_ >= min_polled_length) context.poll_cancellation();
      select_pass_function(pass.radix)(pass, data, scratch, sequence_count);
      std::swap(data, scratch);
      sequence_count *= pass.radix;
    }
  }

 private:
  static constexpr Index width = Lanes<Real>::width;

  struct Pass {
    int radix;
    Index count;  // m in the formula above.
    Index twiddle_stride;
    Table<Real> twiddles;                   // w^(p k) is at (k - 1) twiddle_stride + p.
    std::vector<std::complex<Real>> roots;  // The table of `apply_odd_butterfly`.
  };

  static auto select_pass_function(int radix) {
    if (radix % 2 == 0) return radix == 8 ? run_pass<8> : radix == 4 ? run_pass<4> : run_pass<2>;
    if (radix > 7) return run_pass<max_radix>;
    return radix == 3 ? run_pass<3> : radix == 5 ? run_pass<5> : run_pass<7>;
  }

  // `capacity` is the radix, or `max_radix` for an odd radix that is known only at run time.
  template <int capacity>
  static void run_pass(const Pass& pass, Planes<Real> x, Planes<Real> y, Index s) {
    if (s == 1)
      run_pass_along_sequence<capacity>(pass, x, y);
    else
      run_pass_across_sequences<capacity>(pass, x, y, s);
  }

  // Writes the DFT of the `radix` vectors x[first + step j] to `a`.
  template <int capacity>
  QSVD_INLINE static void load_and_transform(Planes<Real> x, Index first, Index step, int radix,
                                             const std::complex<Real>* roots,
                                             ComplexLanes<Real>* a) {
    for (int j = 0; j < radix; ++j) a[j] = x.load(first + step * j);
    if constexpr (capacity % 2 == 0)
      apply_even_butterfly<capacity>(a);
    else
      apply_odd_butterfly<capacity>(a, radix, roots);
  }

  template <int capacity>
  QSVD_FLATTEN static void run_pass_across_sequences(const Pass& pass, const Planes<Real> x,
                                                     const Planes<Real> y, const Index s) {
    const int radix = capacity == max_radix ? pass.radix : capacity;
    const Index m = pass.count, twiddle_stride = pass.twiddle_stride,
                last_q = (s - 1) / width * width;
    const Planes<Real> twiddles = pass.twiddles.view();
    const std::complex<Real>* const roots = pass.roots.data();
    const auto run_butterflies = [&](Index p, auto has_twiddles) {
      // If s is not a multiple of the width, the vector at `last_q` overruns the following outputs.
      // So that vector is stored first, and the correct values then overwrite the excess lanes.
      for (Index q = last_q, next_q = 0; next_q <= last_q; q = next_q, next_q += width) {
        ComplexLanes<Real> a[capacity];
        load_and_transform<capacity>(x, q + s * p, s * m, radix, roots, a);
        for (int k = 0; k < radix; ++k) {
          if (has_twiddles && k > 0) a[k] = a[k] * twiddles.broadcast((k - 1) * twiddle_stride + p);
          y.store(q + s * (k + radix * p), a[k]);
        }
      }
    };
    run_butterflies(0, std::false_type{});
    for (Index p = 1; p < m; ++p) run_butterflies(p, std::true_type{});
  }

  // The outputs for one p are contiguous, so tiles of `width` values of k and p are transposed.
  template <int capacity>
  QSVD_FLATTEN static void run_pass_along_sequence(const Pass& pass, const Planes<Real> x,
                                                   const Planes<Real> y) {
    const int radix = capacity == max_radix ? pass.radix : capacity;
    const Index m = pass.count, twiddle_stride = pass.twiddle_stride;
    const Planes<Real> twiddles = pass.twiddles.view();
    const std::complex<Real>* const roots = pass.roots.data();
    for (Index p = 0; p < m; p += width) {
      ComplexLanes<Real> a[capacity];
      load_and_transform<capacity>(x, p, m, radix, roots, a);
      for (int k = 1; k < radix; ++k) a[k] = a[k] * twiddles.load((k - 1) * twiddle_stride + p);
      // As above, the partial tile is stored first.
      for (Index k = (radix - 1) / width * width; k >= 0; k -= width) {
        Lanes<Real> re[width], im[width];
        for (Index row = 0; row < width; ++row) {
          re[row] = a[std::min<Index>(k + row, radix - 1)].re;
          im[row] = a[std::min<Index>(k + row, radix - 1)].im;
        }
        transpose(re);
        transpose(im);
        for (Index row = 0; row < width; ++row) {
          if (p + row < m) y.store(k + radix * (p + row), {re[row], im[row]});
        }
      }
    }
  }

  Index length_;
  std::vector<Pass> passes_;
};

}  // namespace qsvd::fft
