// P^T A = L U by Gaussian elimination with partial pivoting on the modulus.
//
// Quaternions do not commute: the multipliers are l_ik = a_ik u_kk^-1, and the update is
// a_ij -= l_ik u_kj. The columns are split recursively (Toledo, 1997). The left part is factored;
// the right part is updated by the row swaps, a triangular solve and a matrix product; and its
// trailing rows are then factored.
#pragma once

#include "qsvd/core/permutation.hpp"
#include "qsvd/runtime/thread_team.hpp"
#include "qsvd/triangular/singularity.hpp"
#include "qsvd/triangular/substitution.hpp"

namespace qsvd {

template <class Scalar>
class Lu {
 public:
  // A row index: an integer for a single matrix, or one real per SIMD lane.
  using RowIndex = std::conditional_t<is_single_matrix<Scalar>, Index, Scalar>;

  Matrix<Scalar> factors;   // L below the diagonal, and U on and above the diagonal.
  Buffer<RowIndex> pivots;  // Elimination step k swaps rows k and pivots[k].
  Index step_count;

  Lu(Matrix<Scalar> a, ExecutionContext context)
      : factors(std::move(a)),
        pivots(std::min(factors.rows, factors.cols)),
        step_count(std::min(factors.rows, factors.cols)),
        inverses_(factors.rows, 2),
        context_(context) {
    if constexpr (is_single_matrix<Scalar>) {
      const ExecutionContext parallel_context =
          context.limit_threads(count_useful_threads(factors.cols / 2));
      ThreadTeam::run_parallel(parallel_context,
                               [&](ThreadTeam& team) { factor_columns(0, factors.cols, team); });
    } else {
      eliminate(0, factors.cols);
    }
  }

  // Returns the mask of the square matrices that are within rounding error of a singular matrix.
  auto is_singular() const {
    return is_lu_singular<Scalar>(factors, [&](MatrixView<Scalar> x) { substitute(x); });
  }

  Index get_pivot(Index k, Index lane) const {
    if constexpr (is_single_matrix<Scalar>)
      return pivots[k];
    else
      return static_cast<Index>(get_lane(pivots[k], lane));
  }

  // Applies the row swaps of elimination steps [first, end) to `b`.
  void swap_rows(MatrixView<Scalar> b, Index first, Index end) const {
    if constexpr (is_single_matrix<Scalar>) {
      for_each_column_group<4>(0, b.cols, [&](Index start, auto size) {
        for (Index k = first; k < end; ++k) {
          const Index other_row = pivots[k];
          for (Index col = start; col < start + size; ++col) {
            const Entry entry = b.get(k, col);
            b.set(k, col, b.get(other_row, col));
            b.set(other_row, col, entry);
          }
        }
      });
    } else {
      for (Index k = first; k < end; ++k) swap_lines(k, b.data, 1, b.stride, b.cols);
    }
  }

  // b = b P^T, where P is the row permutation of the LU factorisation.
  void swap_columns(MatrixView<Scalar> b) const {
    for (Index k = step_count; k-- > 0;) {
      if constexpr (is_single_matrix<Scalar>) {
        if (pivots[k] != k) std::swap_ranges(b[k], b[k] + b.block_count(), b[pivots[k]]);
      } else {
        swap_lines(k, b.data, b.stride, 1, b.rows);
      }
    }
  }

  // b = U^-1 L^-1 b for a square matrix. Column j of `b` must be zero above row
  // j + diagonal_offset.
  void substitute(MatrixView<Scalar> b, Index diagonal_offset = no_diagonal_offset) const {
    solve_unit_lower<Scalar>(factors, b, context_, diagonal_offset);
    solve_upper<Scalar>(factors, inverses_.column(0), b, context_);
  }

 private:
  using Entry = Quaternion<Scalar>;
  using Simd = LanesOf<Scalar>;
  using Real = RealOf<Scalar>;

  // In each lane, swaps line (row or column) k with line pivots[k]. Lines start `line_stride`
  // blocks apart, and have `length` entries that are `entry_stride` blocks apart.
  void swap_lines(Index k, Block<Scalar>* data, Index line_stride, Index entry_stride,
                  Index length) const {
    for (Index other_row = k + 1; other_row < factors.rows; ++other_row) {
      const auto mask = equal(pivots[k], Scalar(Real(other_row)));
      if (any(mask))
        swap_where(mask, data + k * line_stride, data + other_row * line_stride, length,
                   entry_stride);
    }
  }

  // Recursively factors columns [first, end), from row `first` down. Row swaps are applied only to
  // these columns.
  void factor_columns(Index first, Index end, ThreadTeam& team) {
    const MatrixView<Scalar> a = factors;
    const Index count = std::min(end, step_count) - first;
    const bool is_unblocked = end - first == a.cols && a.cols <= tuning.triangular_block_crossover;
    if (count <= a.block_rows || is_unblocked) return eliminate(first, end);
    const Index size = choose_split_size<Scalar>(count), middle = first + size;
    factor_columns(first, middle, team);
    const MatrixView<Scalar> left = a.columns(first, size).rows_from_block_of(first);
    team.for_each_chunk(end - middle, tuning.chunk_size, 12, [&](Index start, Index width) {
      const MatrixView<Scalar> submatrix = a.columns(middle + start, width),
                               top = submatrix.rows_from_block_of(first);
      swap_rows(submatrix, first, middle);
      solve_unit_lower(left.top_rows(size), top, context_);
      add_product<Scalar>(left.rows_from_block_of(size), top, -1,
                          submatrix.rows_from_block_of(middle));
    });
    factor_columns(middle, end, team);
    swap_rows(a.columns(first, size), middle, first + count);
  }

  // Factors columns [first, end) one column at a time, without blocking.
  void eliminate(Index first, Index end) {
    const MatrixView<Scalar> a = factors;
    for (Index k = first; k < std::min(end, step_count); ++k) {
      if (a.rows > 4096) context_.poll_cancellation();
      // The pivot search scales column k, from the diagonal down, so that squares cannot overflow
      // or underflow.
      const MatrixView<Scalar> column = a.column(k).rows_from_block_of(k);
      const MatrixView<Scalar> x = inverses_.column(1).rows_from_block_of(k);
      const Index head = k % a.block_rows;
      copy_matrix(column, x);
      x.zero_rows_before(head);
      const Scalar inverse_scale =
          reduce_max_rows<Scalar>(approximate_reciprocal(Simd(compute_clamped_max_abs(x))));
      pivots[k] = find_pivot_row(x, inverse_scale, k);
      swap_rows(a.columns(first, end - first), k, k + 1);

      const Entry scaled = a.get(k, k) * inverse_scale;
      const Scalar square = squared_modulus(scaled);
      const Scalar divisor = select(Scalar(0) < square, square, Scalar(1));
      const Entry inverse = conj(scaled) * (Scalar(1) / divisor);
      inverses_.set(k, 0, inverse * inverse_scale);
      // An entry equal to the pivot gets a multiplier of exactly 1, so that equal rows cancel
      // exactly.
      const Block<Scalar> unit_multiplier = broadcast(Entry::real(square / divisor));
      for (Index block = 0; block < x.block_count(); ++block) {
        const Block<Scalar> entry = column.data[block] * Simd(inverse_scale);
        x.data[block] =
            Block<Scalar>::where(equal(max_abs_component(entry - broadcast(scaled)), Real(0)),
                                 unit_multiplier, entry * broadcast(inverse));
      }
      const auto below_mask =
          is_single_matrix<Scalar> ? Simd(Real(head)) < Simd::iota() : Simd(Real(0));
      const Block<Scalar> first_block = Block<Scalar>::where(below_mask, x.data[0], column.data[0]);
      x.data[0] = Block<Scalar>::where(below_mask, x.data[0], Block<Scalar>::zero());
      copy_matrix(x, column);
      column.data[0] = first_block;
      if (k + 1 == a.rows) break;
      const MatrixView<Scalar> trailing = a.columns(k + 1, end - k - 1);
      add_outer_products(
          inverses_.column(1).rows_from_block_of(k + 1),
          [&](Index col) { return -trailing.get(k, col); }, trailing.rows_from_block_of(k + 1));
    }
  }

  // Returns the largest absolute component of `x`, clamped so that the result and its reciprocal
  // are normal numbers.
  static Scalar compute_clamped_max_abs(MatrixView<Scalar> x) {
    Simd max_value(Limits<Scalar>::min());
    for (Index block = 0; block < x.block_count(); ++block)
      max_value = max(max_value, max_abs_component(x.data[block]));
    return min(reduce_max_rows<Scalar>(max_value), Scalar(Limits<Scalar>::max() / 4));
  }

  // Returns the row of the first entry of `x` with the largest modulus, or k if `x` is zero. `x`
  // starts at the block of row k.
  static RowIndex find_pivot_row(MatrixView<Scalar> x, Scalar inverse_scale, Index k) {
    Simd max_square(Real(0)), max_block(Real(0));
    for (Index block = 0; block < x.block_count(); ++block) {
      const Simd square = squared_modulus(x.data[block] * Simd(inverse_scale));
      max_block = select(max_square < square, Simd(Real(block)), max_block);
      max_square = max(max_square, square);
    }
    if constexpr (is_single_matrix<Scalar>) {
      const Real max_value = reduce_max(max_square);
      if (!(max_value > 0)) return k;
      const auto* const squares = reinterpret_cast<const Real*>(&max_square);
      const auto* const block_indices = reinterpret_cast<const Real*>(&max_block);
      Index row = x.rows - 1;
      for (Index lane = 0; lane < x.block_rows; ++lane) {
        const Index candidate = static_cast<Index>(block_indices[lane]) * x.block_rows + lane;
        row = std::min(row, squares[lane] == max_value ? candidate : row);
      }
      return k - k % x.block_rows + row;
    } else {
      return max_block + Real(k);
    }
  }

  // Column 0 holds the inverses of the pivots, and column 1 is scratch memory.
  Matrix<Scalar> inverses_;
  ExecutionContext context_;
};

}  // namespace qsvd
