// Implicit QR sweeps on a Hessenberg matrix (Bunse-Gerstner, Byers and Mehrmann, 1989).
//
// A quaternion shift does not commute with H, so a sweep applies the real polynomial whose roots
// are the shift and its conjugate. That creates a bulge, which reflectors of three rows chase down
// the diagonal. Several bulges follow each other, three rows apart. They advance through a small
// window of the diagonal, and the recorded reflectors are then applied to the rest of the matrix in
// strips that stay in the cache. Strips to the right of the window are transposed, so that every
// strip has its long side in the SIMD lanes.
#pragma once

#include <span>
#include <vector>

#include "qsvd/householder/reflector.hpp"
#include "qsvd/runtime/thread_team.hpp"
#include "qsvd/schur/two_by_two.hpp"

namespace qsvd {

// I - tau u u^H with u = (1, tail[0], tail[1]), acting on `size` (2 or 3) lines from `index` on.
template <class Real>
struct SmallReflector {
  using Entry = Quaternion<Real>;

  Index index, size;
  Real tau;
  Entry tail[2];

  // Returns the reflector that zeroes x[1] and x[2], and sets x[0] to the remaining entry.
  static SmallReflector eliminate(Index index, Index size, Entry (&x)[3]) {
    constexpr Index block_count = ceil_div(3, rows_per_block<Real>);
    Block<Real> storage[block_count];
    const MatrixView<Real> column{storage, 3, 1, block_count};
    column.clear();
    for (Index row = 0; row < 3; ++row) column.set(row, 0, x[row]);
    const Reflector<Real> reflector = make_reflector(column, 0);
    x[0] = reflector.head_entry();
    return {index, size, reflector.tau, {column.get(1), column.get(2)}};
  }

  // a = a H, where column 0 of `a` has the index `first_col`.
  QSVD_FLATTEN void apply_right(MatrixView<Real> a, Index first_col = 0) const {
    Block<Real>* const column = a[index - first_col];
    const Index stride = a.stride;
    apply<Lanes<Real>>(
        0, a.block_count(), [=](Index block, Index k) { return column[k * stride + block]; },
        [=](Index block, Index k, const Block<Real>& value) {
          column[k * stride + block] = value;
        });
  }

  // a = H a, in columns [first, end).
  QSVD_FLATTEN void apply_left(MatrixView<Real> a, Index first, Index end) const {
    const Index row = index;
    apply<Real>(
        first, end, [=](Index col, Index k) { return conj(a.get(row + k, col)); },
        [=](Index col, Index k, const Entry& value) { a.set(row + k, col, conj(value)); });
  }

 private:
  // Multiplies each row vector (load(i, 0), load(i, 1), ...) by H, for i in [first, end).
  template <class Component, class Load, class Store>
  QSVD_INLINE void apply(Index first, Index end, const Load& load, const Store& store) const {
    using Value = Quaternion<Component>;
    const auto widen = [](const Entry& q) { return Value{q.w, q.x, q.y, q.z}; };
    const Value u[]{widen(tail[0]), widen(tail[1])},
        weights[]{widen(conj(tail[0]) * -tau), widen(conj(tail[1]) * -tau)};
    const Component head_weight = -tau;
    const auto run = [&](auto tail_size) {
      for (Index i = first; i < end; ++i) {
        Value sum = load(i, 0);
        for (Index k = 0; k < tail_size(); ++k) sum = add_mul(sum, load(i, k + 1), u[k]);
        store(i, 0, add_scaled(load(i, 0), sum, head_weight));
        for (Index k = 0; k < tail_size(); ++k)
          store(i, k + 1, add_mul(load(i, k + 1), sum, weights[k]));
      }
    };
    if (size == 3) return run(std::integral_constant<Index, 2>{});
    run(std::integral_constant<Index, 1>{});
  }
};

// A Hessenberg matrix and its Schur vectors, with the unreduced block [first, end) being iterated.
template <class Real>
struct ActiveBlock {
  MatrixView<Real> h;
  MatrixView<Real> z;  // If `z` has no rows, `h` is updated only within the block.
  Index first, end;

  Index get_first_updated_row() const { return z.rows > 0 ? 0 : first - first % h.block_rows; }
  Index get_updated_column_end() const { return z.rows > 0 ? h.cols : end; }

  // Calls update_rows(strip) for strips of the rows of `h` before `row_end` and of all rows of `z`,
  // and update_columns(strip) for strips of the columns of `h` from `first_col` on.
  template <class UpdateRows, class UpdateColumns>
  void for_each_outer_strip(Index row_end, Index first_col, Index strip_size, ThreadTeam& team,
                            const UpdateRows& update_rows,
                            const UpdateColumns& update_columns) const {
    const MatrixView<Real> above = h.top_rows(row_end).rows_from_block_of(get_first_updated_row());
    const Index col_count = get_updated_column_end() - first_col;
    const Index z_count = ceil_div(z.rows, strip_size),
                row_strip_count = z_count + ceil_div(above.rows, strip_size);
    const Index count = row_strip_count + ceil_div(col_count, strip_size);
    if (count == 0) return;
    team.for_each(count, [&](Index strip) {
      if (strip >= row_strip_count) {
        const Index offset = (strip - row_strip_count) * strip_size;
        return update_columns(
            h.columns(first_col + offset, std::min(strip_size, col_count - offset)));
      }
      const MatrixView<Real> rows = strip < z_count
                                        ? z.rows_from_block_of(strip * strip_size)
                                        : above.rows_from_block_of((strip - z_count) * strip_size);
      update_rows(rows.top_rows(std::min(strip_size, rows.rows)));
    });
  }
};

template <class Real>
class BulgeChase {
 public:
  using Entry = Quaternion<Real>;

  // Runs one sweep for each of `shifts`.
  void run_sweeps(const ActiveBlock<Real>& block, std::span<const Shift> shifts, ThreadTeam& team) {
    const Index max_bulges = std::clamp<Index>(block.h.cols / tuning.rows_per_bulge, 1, 8);
    for (Index done = 0; done < std::ssize(shifts); done += max_bulges)
      chase(block, shifts.subspan(done, std::min(max_bulges, std::ssize(shifts) - done)), team);
  }

  // Splits off the first row of the block, given an eigenvector that is zero below its second
  // entry.
  void deflate_first_row(const ActiveBlock<Real>& block, const PairVector& vector,
                         ThreadTeam& team) {
    Entry x[]{convert_precision<Real>(vector[0]), convert_precision<Real>(vector[1]),
              Entry::zero()};
    const Window window = make_window(block, block.first, block.first + 2);
    apply_in_window(block, window, SmallReflector<Real>::eliminate(block.first, 2, x));
    flush(block, window, team);
    block.h.column(block.first).zero_rows_after(block.first);
  }

 private:
  // Rows from `first_row` on and columns before `col_end` are updated at once.
  struct Window {
    Index first_row, col_end;
  };

  static Window make_window(const ActiveBlock<Real>& block, Index first, Index end) {
    const Index col_end = block.get_updated_column_end();
    // A few columns are not worth transposing.
    return {first - first % block.h.block_rows, col_end - end < 3 ? col_end : end};
  }

  void chase(const ActiveBlock<Real>& block, std::span<const Shift> shifts, ThreadTeam& team) {
    const Index lag = 3 * (std::ssize(shifts) - 1), step_count = std::max<Index>(lag, 8);
    const Index last = block.end - 2;
    // In each round, the leading bulge takes the steps at indices [start, start + step_count).
    for (Index start = block.first; start - lag <= last; start += step_count) {
      const Window window = make_window(block, std::max(block.first, start - lag),
                                        std::min(block.end, start + step_count + 2));
      for (Index bulge = 0; bulge < std::ssize(shifts); ++bulge) {
        const Index begin = start - 3 * bulge, end = std::min(last + 1, begin + step_count);
        for (Index k = std::max(block.first, begin); k < end; ++k)
          apply_in_window(block, window, make_step_reflector(block, k, shifts[bulge]));
      }
      flush(block, window, team);
    }
  }

  // Returns the reflector that creates the bulge, or that removes it from column k - 1.
  static SmallReflector<Real> make_step_reflector(const ActiveBlock<Real>& block, Index k,
                                                  Shift shift) {
    const MatrixView<Real> h = block.h;
    const Index size = std::min<Index>(3, block.end - k);
    Entry x[]{Entry::zero(), Entry::zero(), Entry::zero()};
    if (k == block.first) {
      compute_first_column(h, k, size, shift, x);
      return SmallReflector<Real>::eliminate(k, size, x);
    }
    for (Index row = 0; row < size; ++row) x[row] = h.get(k + row, k - 1);
    const auto reflector = SmallReflector<Real>::eliminate(k, size, x);
    for (Index row = 0; row < size; ++row) h.set(k + row, k - 1, row == 0 ? x[0] : Entry::zero());
    return reflector;
  }

  // Sets `x` to a multiple of the first column of (H - Re(shift))^2 + Im(shift)^2.
  static void compute_first_column(MatrixView<Real> h, Index k, Index size, Shift shift,
                                   Entry (&x)[3]) {
    using Wide = Quaternion<double>;
    const auto get = [&](Index row, Index col) {
      const Wide entry = convert_precision<double>(h.get(k + row, k + col));
      return row == col ? entry - Wide::real(shift.real()) : entry;
    };
    const double factor = 1 / (max_abs_component(get(0, 0)) + max_abs_component(get(1, 0)) +
                               abs(shift.imag()) + Limits<double>::min());
    const Wide top = get(0, 0) * factor, below = get(1, 0) * factor;
    x[0] = convert_precision<Real>(get(0, 0) * top + get(0, 1) * below +
                                   Wide::real(shift.imag() * (shift.imag() * factor)));
    x[1] = convert_precision<Real>(get(1, 0) * top + get(1, 1) * below);
    if (size == 3) x[2] = convert_precision<Real>(get(2, 1) * below);
  }

  void apply_in_window(const ActiveBlock<Real>& block, Window window,
                       const SmallReflector<Real>& reflector) {
    reflector.apply_left(block.h, reflector.index, window.col_end);
    reflector.apply_right(block.h.top_rows(std::min(block.end, reflector.index + 4))
                              .rows_from_block_of(window.first_row));
    pending_.push_back(reflector);
  }

  // Applies the pending reflectors outside the window.
  void flush(const ActiveBlock<Real>& block, Window window, ThreadTeam& team) {
    constexpr Index strip_size = 64, block_rows = rows_per_block<Real>;
    const Index row_end = std::min(block.h.rows, ceil_div(window.col_end, block_rows) * block_rows);
    block.for_each_outer_strip(
        window.first_row, window.col_end, strip_size, team,
        [&](MatrixView<Real> rows) {
          for (const auto& reflector : pending_) reflector.apply_right(rows);
        },
        [&](MatrixView<Real> columns) {
          columns = columns.top_rows(row_end).rows_from_block_of(window.first_row);
          const Matrix<Real> adjoint = compute_adjoint(columns);
          for (const auto& reflector : pending_) reflector.apply_right(adjoint, window.first_row);
          copy_adjoint<Real>(adjoint, columns);
        });
    pending_.clear();
  }

  std::vector<SmallReflector<Real>> pending_;
};

}  // namespace qsvd
