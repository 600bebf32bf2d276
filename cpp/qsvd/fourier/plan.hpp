// The complex FFT of any length n. A length with large prime factors uses Bluestein's algorithm:
// with the chirp c[j] = exp(-pi i j^2 / n), the identity 2 j k = j^2 + k^2 - (k - j)^2 gives
//
//   X[k] = c[k] sum over j of (x[j] c[j]) conj(c[k - j]),
//
// a convolution, which is computed by FFTs of a length of at least 2 n - 1 with small factors.
#pragma once

#include "qsvd/fourier/stockham.hpp"

namespace qsvd::fft {

// Returns the time of Stockham's FFT in arbitrary units, or infinity if `length` is unsupported.
inline double estimate_cost(Index length) {
  double cost_per_element = 0;
  for (const Index radix : choose_radices(length)) {
    if (radix > max_radix) return Limits<double>::infinity();
    if (radix % 2 == 0)
      cost_per_element += 1.7 + radix / 6.0;
    else
      cost_per_element += radix <= 7 ? 1 + 0.4 * radix : 2 + 0.5 * radix;
  }
  return cost_per_element * length;
}

// Returns the length of at least `min_length` with the lowest estimated cost.
inline Index find_fast_length(Index min_length) {
  Index best = static_cast<Index>(std::bit_ceil(std::size_t(min_length)));
  for (const Index odd_part : {3, 5, 7, 9, 15, 21, 25, 35, 45, 75}) {
    const Index length =
        odd_part * static_cast<Index>(std::bit_ceil(std::size_t(ceil_div(min_length, odd_part))));
    if (estimate_cost(length) < estimate_cost(best)) best = length;
  }
  return best;
}

template <class Real>
class Plan {
 public:
  Plan(Index length, ExecutionContext context)
      : length_(length), stockham_(choose_stockham_length(length)) {
    if (uses_bluestein()) prepare_bluestein(context);
  }

  Index length() const { return length_; }
  // The number of elements per sequence that `transform` needs in `data` and in `scratch`.
  Index buffer_length() const { return stockham_.length(); }

  // Transforms `sequence_count` interleaved sequences: 1, or the SIMD width. May exchange the views
  // `data` and `scratch`.
  void transform(Planes<Real>& data, Planes<Real>& scratch, Index sequence_count,
                 ExecutionContext context) const {
    if (!uses_bluestein()) return stockham_.transform(data, scratch, sequence_count, context);
    multiply_by_table(data, chirp_, sequence_count);
    data.fill_with_zeros(length_ * sequence_count, buffer_length() * sequence_count);
    stockham_.transform(data, scratch, sequence_count, context);
    multiply_by_table(data, filter_, sequence_count);
    // Exchanging the real and imaginary parts before and after an FFT gives the inverse FFT.
    std::swap(data.re, data.im);
    stockham_.transform(data, scratch, sequence_count, context);
    std::swap(data.re, data.im);
    multiply_by_table(data, chirp_, sequence_count);
  }

 private:
  static constexpr Index width = Lanes<Real>::width;

  static Index choose_stockham_length(Index length) {
    const Index padded_length = find_fast_length(2 * length - 1);
    // Bluestein's algorithm takes two FFTs and three multiplications by tables.
    return estimate_cost(length) <= 2.4 * estimate_cost(padded_length) ? length : padded_length;
  }

  bool uses_bluestein() const { return buffer_length() != length_; }

  void prepare_bluestein(ExecutionContext context) {
    const RootsOfUnity roots(2 * length_);
    const Index padded_length = buffer_length();
    chirp_ = Table<Real>(length_);
    filter_ = Table<Real>(padded_length);
    for (Index j = 0, square = 0; j < length_; square = (square + 2 * j++ + 1) % (2 * length_)) {
      const std::complex<Real> chirp = roots.get<Real>(square);
      chirp_.set(j, chirp);
      for (const Index index : {j, (padded_length - j) % padded_length})
        filter_.set(index, std::conj(chirp) / Real(padded_length));
    }
    Table<Real> other(padded_length);
    Planes<Real> data = filter_.view(), scratch = other.view();
    stockham_.transform(data, scratch, 1, context);
    if (data.re == other.view().re) filter_ = std::move(other);
  }

  static void multiply_by_table(const Planes<Real> data, const Table<Real>& table,
                                Index sequence_count) {
    const Planes<Real> factors = table.view();
    const Index length = table.size();
    if (sequence_count == 1) {
      for (Index j = 0; j < length; j += width) data.store(j, data.load(j) * factors.load(j));
    } else {
      for (Index j = 0; j < length; ++j)
        data.store(j * width, data.load(j * width) * factors.broadcast(j));
    }
  }

  Index length_;
  StockhamPlan<Real> stockham_;
  Table<Real> chirp_, filter_;  // The filter is the spectrum of conj(c), divided by its length.
};

}  // namespace qsvd::fft
