// The QR algorithm, which reduces a Hessenberg matrix to the standard Schur form.
//
// A real polynomial cannot separate two eigenvalues of one class, such as a conjugate pair of a
// real matrix, so such eigenvalues are deflated directly, by an eigenvector. Larger matrices use
// aggressive early deflation (Braman, Byers and Mathias, 2002; arXiv 2511.02232 for quaternions).
// The Schur form of a trailing window turns the subdiagonal entry beside the window into a column,
// the spike. Eigenvalues with a negligible spike entry have converged, and the others are the next
// shifts.
#pragma once

#include "qsvd/schur/bulge_chase.hpp"
#include "qsvd/schur/hessenberg.hpp"
#include "qsvd/schur/triangular_form.hpp"

namespace qsvd {

template <class Real>
class QrIteration {
 public:
  // Overwrites `h` with T, and `z` with its product with the Schur vectors. If `z` has no rows,
  // only the diagonal of T is computed. Unreduced blocks of `h` must have entries of about 1 or
  // less.
  static void run(MatrixView<Real> h, MatrixView<Real> z, ExecutionContext context) {
    ThreadTeam::run_parallel(context.limit_threads(count_useful_threads(h.cols)),
                             [&](ThreadTeam& team) { QrIteration(h, z, context, team).iterate(); });
    standardize_diagonal(h, z);
  }

 private:
  using Entry = Quaternion<Real>;

  static constexpr Real epsilon = Limits<Real>::epsilon();
  // make_reflector treats smaller columns as zero.
  static constexpr Real min_tolerance = 4 * Limits<Real>::min() / (epsilon * epsilon);
  static constexpr Index exceptional_shift_period = 6, max_stalled_iterations = 600;

  QrIteration(MatrixView<Real> h, MatrixView<Real> z, ExecutionContext context, ThreadTeam& team)
      : block_{h, z, 0, h.cols}, context_(context.limit_threads(1)), team_(team) {}

  void iterate() {
    const bool use_early_deflation = block_.h.cols > tuning.early_deflation_crossover;
    for (std::pair<Index, Index> previous_range; block_.end > 1;) {
      find_block_start();
      deflate_leading_cluster();
      const std::pair range{block_.first, block_.end};
      if (range == std::exchange(previous_range, range)) {
        record_stall();
      } else {
        stalled_count_ = 0;
        tolerance_ = min_tolerance;
      }
      const Index size = block_.end - block_.first;
      if (size == 1)
        --block_.end;
      else if (size == 2)
        split_pair();
      else if (use_early_deflation)
        iterate_with_early_deflation(size);
      else
        run_sweep(choose_shift());
    }
  }

  void deflate_leading_cluster() {
    while (block_.end - block_.first > 1) {
      const auto vector = try_leading_eigenvector(block_.h, block_.first, block_.end, tolerance_);
      if (!vector) return;
      chase_.deflate_first_row(block_, *vector, team_);
      find_block_start();
    }
  }

  Real get_size(Index row, Index col) const { return max_abs_component(block_.h.get(row, col)); }

  // Counts an iteration without convergence. Within a cluster of eigenvalues, the shift polynomial
  // is rounding noise and cannot reduce the subdiagonal, so `tolerance_` grows with the count.
  void record_stall() {
    if (stalled_count_ > exceptional_shift_period) context_.poll_cancellation();
    if (++stalled_count_ > max_stalled_iterations)
      throw ConvergenceError(eigenvalue_convergence_message);
    if (stalled_count_ % exceptional_shift_period != 0) return;
    Real band_norm = 0;
    for (Index k = block_.first + 1; k < block_.end; ++k)
      band_norm = std::hypot(band_norm, get_size(k, k) + get_size(k, k - 1) + get_size(k - 1, k));
    tolerance_ += epsilon * band_norm;
  }

  // Sets block_.first below the last negligible subdiagonal entry, and zeroes that entry.
  void find_block_start() {
    Index k = block_.end - 1;
    for (; k > 0; --k) {
      if (get_size(k, k - 1) <=
          max(tolerance_, epsilon * (get_size(k, k) + get_size(k - 1, k - 1))))
        break;
    }
    if (k > 0) block_.h.set(k, k - 1, Entry::zero());
    block_.first = k;
  }

  bool needs_exceptional_shift() const {
    return stalled_count_ % exceptional_shift_period == exceptional_shift_period - 1;
  }

  // Returns a shift near diagonal entry k, in a direction that changes with each iteration. It
  // breaks the symmetry of spectra such as that of a cyclic permutation.
  Shift make_exceptional_shift(Index k) const {
    return standardize(block_.h.get(k, k)) +
           std::polar(0.75 * get_size(k, k - 1), 0.7 + 2.4 * double(stalled_count_ + k));
  }

  // Returns the eigenvalue of a trailing window that is nearest to the last diagonal entry. Within
  // a cluster, two rows approximate an eigenvalue too poorly, so the window grows during a stall.
  Shift choose_shift() const {
    if (needs_exceptional_shift()) return make_exceptional_shift(block_.end - 1);
    if (stalled_count_ < exceptional_shift_period) {
      const TwoByTwo pair(block_.h, block_.end - 2);
      if (const auto shift = pair.try_separated_eigenvalue()) return *shift;
      if (const auto shift = pair.try_repeated_eigenvalue()) return *shift;
    }
    const Index first = std::max(block_.first, block_.end - std::max<Index>(2, stalled_count_ / 2));
    return AdjointSchur(block_.h, first, block_.end)
        .find_nearest_eigenvalue(standardize(block_.h.get(block_.end - 1, block_.end - 1)));
  }

  void run_sweep(Shift shift) { chase_.run_sweeps(block_, {&shift, 1}, team_); }

  void split_pair() {
    const TwoByTwo pair(block_.h, block_.first);
    if (const auto shift = stalled_count_ < 3 ? pair.try_separated_eigenvalue() : std::nullopt)
      return run_sweep(*shift);
    const PairVector vector = AdjointSchur(block_.h, block_.first, block_.end).get_eigenvector();
    chase_.deflate_first_row(block_, vector, team_);
  }

  void iterate_with_early_deflation(Index size) {
    context_.poll_cancellation();
    const Index n = block_.h.cols;
    const Index window_size = size <= tuning.early_deflation_crossover
                                  ? size
                                  : std::min(size - 1, Index(1.5 * sqrt(double(n))));
    std::vector<Shift> shifts = deflate_window(window_size);
    // If 30% of the window has converged, another window is cheaper than a sweep.
    if (10 * std::ssize(shifts) < 7 * window_size || block_.end - block_.first < 3) return;
    if (needs_exceptional_shift()) {
      shifts.resize(std::min(std::ssize(shifts), block_.end - block_.first - 1));
      for (Index k = 0; k < std::ssize(shifts); ++k)
        shifts[k] = make_exceptional_shift(block_.end - 1 - k);
    }
    chase_.run_sweeps(block_, shifts, team_);
  }

  // Deflates the converged eigenvalues of the last `size` rows of the block, and returns the
  // others.
  std::vector<Shift> deflate_window(Index size) {
    const Index start = block_.end - size;
    const Entry coupling = start > block_.first ? block_.h.get(start, start - 1) : Entry::zero();
    const Matrix<Real> t = copy_diagonal_block(block_.h, start, block_.end),
                       v = make_identity<Real>(size);
    run(t, v, context_);
    const auto get_spike = [&](Index k) { return conj(v.get(0, k)) * coupling; };
    std::vector<Shift> shifts;
    Index remaining = size;
    while (std::ssize(shifts) < remaining) {
      const std::complex<Real> eigenvalue = get_eigenvalue<Real>(t, remaining - 1);
      const Real reference =
          max(max_abs_component(eigenvalue), epsilon * max_abs_component(coupling));
      if (max_abs_component(get_spike(remaining - 1)) <= max(tolerance_, epsilon * reference)) {
        --remaining;
        continue;
      }
      for (Index k = remaining - 1; k-- > std::ssize(shifts);) swap_eigenvalues<Real>(t, v, k);
      shifts.push_back(eigenvalue);
    }
    if (remaining == size) return shifts;

    Entry new_coupling = Entry::zero();
    if (remaining > 0) {
      // Reduces [[0, 0], [spike, T]] to Hessenberg form, which leaves the deflated rows unchanged.
      const Matrix<Real> bordered(size + 1, size + 1), scratch(size, 1);
      bordered.clear();
      copy_rows<Real>(t, 0, bordered.columns_from(1), 1, size);
      for (Index k = 0; k < remaining; ++k) bordered.set(k + 1, 0, get_spike(k));
      const HouseholderSequence<Real> q = reduce_to_hessenberg<Real>(bordered, context_);
      for (Index k = 0; k < std::min(q.count, remaining); ++k) {
        reflect_rows<Real>(q.vectors.column(k), k + 1, q.reflectors[k].tau,
                           v.columns(k, remaining - k), scratch);
      }
      copy_rows<Real>(bordered.columns_from(1), 1, t, 0, size);
      new_coupling = bordered.get(1, 0);
    }
    if (start > block_.first) block_.h.set(start, start - 1, new_coupling);
    copy_rows<Real>(t, 0, block_.h.columns_from(start), start, size);
    transform_outside_window(start, v);
    block_.end = start + remaining;
    return shifts;
  }

  // Applies the similarity `v` of the window at `start` to the rest of H, and to Z.
  void transform_outside_window(Index start, MatrixView<Real> v) {
    const Matrix<Real> v_adjoint = compute_adjoint(v);
    block_.for_each_outer_strip(
        start, block_.end, 96, team_,
        [&](MatrixView<Real> rows) {
          rows = rows.columns(start, v.cols);
          copy_rows<Real>(multiply_matrices(rows, v), 0, rows, 0, rows.rows);
        },
        [&](MatrixView<Real> columns) {
          const Matrix<Real> rows(v.rows, columns.cols);
          copy_rows<Real>(columns, start, rows, 0, v.rows);
          copy_rows<Real>(multiply_matrices<Real>(v_adjoint, rows), 0, columns, start, v.rows);
        });
  }

  ActiveBlock<Real> block_;
  BulgeChase<Real> chase_;
  Index stalled_count_ = 0;  // The number of iterations since the active block last shrank.
  Real tolerance_ =
      min_tolerance;  // Entries up to this size are negligible, whatever is beside them.
  ExecutionContext context_;
  ThreadTeam& team_;
};

}  // namespace qsvd
