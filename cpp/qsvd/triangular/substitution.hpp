// B = L^-1 B for a unit lower triangular L, and B = U^-1 B for an upper triangular U.
//
// The triangle is split recursively at a block boundary. One half is solved, a matrix product
// subtracts its contribution from the other half of B, and the other half is then solved. A
// small triangle is solved in SIMD registers.
#pragma once

#include "qsvd/core/product.hpp"
#include "qsvd/core/scaling.hpp"
#include "qsvd/core/tuning_parameters.hpp"

namespace qsvd {

// Returns the size of the first part when `size` rows or columns are split in two. `size` must
// exceed one block.
template <class Scalar>
Index choose_split_size(Index size) {
  constexpr Index block_rows = rows_per_block<Scalar>;
  return ceil_div(std::min(size / 2, tuning.max_split_width), block_rows) * block_rows;
}

namespace substitution_detail {

// Returns row `row` of `block`, broadcast to every lane.
template <class Real>
QSVD_INLINE Block<Real> broadcast_row(const Quaternion<Lanes<Real>>& block, Index row) {
  const Real* const w = reinterpret_cast<const Real*>(&block) + row;
  constexpr Index width = Lanes<Real>::width;
  return {w[0], w[width], w[2 * width], w[3 * width]};
}

// Solves a triangular system of one block. Step j subtracts x_j times the off-diagonal part of
// column j from `b`. If `upper`, x_j = inverses_j b_j and j descends; otherwise x_j = b_j and j
// ascends.
template <bool upper, class Real>
void solve_block(MatrixView<Real> triangle, const Block<Real>* inverses, MatrixView<Real> b) {
  const Index size = triangle.cols;
  Block<Real> columns[Lanes<Real>::width];
  for (Index j = 0; j < size; ++j) {
    const auto rows = Lanes<Real>::iota();
    columns[j] = Block<Real>::where(upper ? rows < Real(j) : Lanes<Real>(Real(j)) < rows,
                                    -triangle[j][0], Block<Real>::zero());
  }
  // Processing eight columns at once hides the latency of the dependent steps.
  for (Index first = 0; first < b.cols; first += 8) {
    const Index end = std::min(b.cols, first + 8);
    for (Index step = 0; step + 1 < size; ++step) {
      const Index j = upper ? size - 1 - step : step;
      Block<Real> column = columns[j], inverse = upper ? broadcast_row(*inverses, j) : column;
      for (Index col = first; col < end; ++col) {
        const Block<Real> solved_row = broadcast_row(b[col][0], j);
        b[col][0] = add_mul(b[col][0], column, upper ? inverse * solved_row : solved_row);
      }
    }
    for (Index col = first; upper && col < end; ++col) b[col][0] = *inverses * b[col][0];
  }
}

// The largest triangle for solve_columns_in_lanes. Above this size, matrix products are faster.
inline constexpr Index max_lane_triangle_size = 32;

// Returns whether `cols` columns fill enough lanes. The threshold is at most 6, the minimum width
// of a parallel chunk, so that the choice does not depend on the thread count.
template <class Real>
bool should_solve_in_lanes(Index size, Index cols) {
  return size <= std::min(max_lane_triangle_size, tuning.max_split_width / 2) &&
         cols >= std::clamp<Index>(Lanes<Real>::width - 1, 3, 6);
}

// Transposes a square tile of entries, given as one block per column.
template <class Real>
QSVD_INLINE void transpose_blocks(Block<Real>* blocks) {
  constexpr Index width = Lanes<Real>::width;
  QSVD_UNROLL for (Index component = 0; component < 4; ++component) {
    Lanes<Real> tile[width];
    QSVD_UNROLL for (Index k = 0; k < width; ++k) tile[k] =
        reinterpret_cast<Lanes<Real>*>(blocks + k)[component];
    transpose(tile);
    QSVD_UNROLL for (Index k = 0; k < width;
                     ++k) reinterpret_cast<Lanes<Real>*>(blocks + k)[component] = tile[k];
  }
}

// Solves a small triangular system with one column of `b` in each SIMD lane, so that no lane
// multiplies a zero of the triangle. The arguments are those of solve_block.
template <bool upper, class Real>
QSVD_FLATTEN void solve_columns_in_lanes(MatrixView<Real> triangle, MatrixView<Real> inverses,
                                         MatrixView<Real> b) {
  constexpr Index width = Lanes<Real>::width;
  const Index size = triangle.cols, block_count = ceil_div(size, width);
  const auto get_row = [size](Index step) { return upper ? size - 1 - step : step; };
  for (Index first = 0; first < b.cols; first += width) {
    const Index count = std::min(width, b.cols - first);
    Block<Real> x[max_lane_triangle_size], negated[max_lane_triangle_size];
    for (Index block = 0; block < block_count; ++block) {
      for (Index k = 0; k < width; ++k)
        x[block * width + k] = b[first + std::min(k, count - 1)][block];
      transpose_blocks<Real>(x + block * width);
    }
    // Two rows at a time give enough independent sums to hide the multiply-add latency.
    for_each_column_group<2>(0, size, [&](Index step, auto group_size) {
      constexpr Index row_count = group_size();
      Block<Real> sums[row_count];
      const auto subtract_solved_row = [&](Index k, Index solved_step) {
        const Index col = get_row(solved_step);
        sums[k] = add_mul(sums[k], broadcast(triangle.get(get_row(step + k), col)), negated[col]);
      };
      QSVD_UNROLL for (Index k = 0; k < row_count; ++k) sums[k] = x[get_row(step + k)];
      for (Index solved_step = 0; solved_step < step; ++solved_step) {
        QSVD_UNROLL for (Index k = 0; k < row_count; ++k) subtract_solved_row(k, solved_step);
      }
      QSVD_UNROLL for (Index k = 0; k < row_count; ++k) {
        const Index row = get_row(step + k);
        if (k > 0) subtract_solved_row(k, step);
        if constexpr (upper) sums[k] = broadcast(inverses.get(row)) * sums[k];
        x[row] = sums[k];
        negated[row] = -sums[k];
      }
    });
    for (Index block = 0; block < block_count; ++block) {
      transpose_blocks<Real>(x + block * width);
      for (Index k = 0; k < count; ++k) b[first + k][block] = x[block * width + k];
    }
  }
}

}  // namespace substitution_detail

// b = L^-1 b, where L is the unit lower triangle of the square matrix `l`. Column j of `b` must be
// zero above row j + diagonal_offset.
template <class Scalar>
void solve_unit_lower(MatrixView<Scalar> l, MatrixView<Scalar> b, ExecutionContext context,
                      Index diagonal_offset = no_diagonal_offset) {
  const auto get_nonzero_columns = [&](Index rows) {
    return b.columns(0, std::clamp<Index>(rows - diagonal_offset, 0, b.cols));
  };
  const Index n = l.cols;
  if constexpr (is_single_matrix<Scalar>) {
    if (substitution_detail::should_solve_in_lanes<Scalar>(n, b.cols))
      return substitution_detail::solve_columns_in_lanes<false>(l, {}, get_nonzero_columns(n));
    if (n <= l.block_rows)
      return substitution_detail::solve_block<false, Scalar>(l, nullptr, get_nonzero_columns(n));
    if (n > 256) context.poll_cancellation();
    const Index size = choose_split_size<Scalar>(n);
    const MatrixView<Scalar> left = l.columns(0, size), submatrix = get_nonzero_columns(size);
    if (submatrix.cols > 0) {
      solve_unit_lower(left.top_rows(size), submatrix, context, diagonal_offset);
      add_product<Scalar>(left.rows_from_block_of(size), submatrix, -1,
                          submatrix.rows_from_block_of(size));
    }
    solve_unit_lower(l.columns_from(size).rows_from_block_of(size), b.rows_from_block_of(size),
                     context, diagonal_offset - size);
  } else {
    for (Index k = 0; k + 1 < n; ++k) {
      const MatrixView<Scalar> submatrix = get_nonzero_columns(k + 1);
      add_outer_products(
          l.column(k).rows_from_block_of(k + 1), [&](Index col) { return -submatrix.get(k, col); },
          submatrix.rows_from_block_of(k + 1));
    }
  }
}

// Fills the column `inverses` with the reciprocals of the diagonal of `a`. Returns the mask of the
// matrices that have a zero diagonal entry.
template <class Scalar>
auto invert_diagonal(MatrixView<Scalar> a, MatrixView<Scalar> inverses) {
  const Scalar zero(0), one(1), min_size(Limits<Scalar>::min()),
      max_size(Limits<Scalar>::max() / 4);
  Scalar min_square = one;
  inverses.clear();
  for (Index k = 0; k < a.cols; ++k) {
    const Scalar size = min(max(max_abs_component(a.get(k, k)), min_size), max_size);
    const Scalar scaling = reduce_max_rows<Scalar>(approximate_reciprocal(LanesOf<Scalar>(size)));
    const Quaternion<Scalar> scaled = a.get(k, k) * scaling;
    const Scalar square = squared_modulus(scaled);
    min_square = min(min_square, square);
    inverses.set(k, 0, conj(scaled) * (one / select(zero < square, square, one)) * scaling);
  }
  return equal(min_square, zero);
}

// b = U^-1 b. Only the entries of the square matrix `u` above the diagonal are read. The column
// `inverses` holds the reciprocals of the diagonal of U.
template <class Scalar>
void solve_upper(MatrixView<Scalar> u, MatrixView<Scalar> inverses, MatrixView<Scalar> b,
                 ExecutionContext context) {
  const Index n = u.cols;
  if constexpr (is_single_matrix<Scalar>) {
    if (substitution_detail::should_solve_in_lanes<Scalar>(n, b.cols))
      return substitution_detail::solve_columns_in_lanes<true>(u, inverses, b);
    if (n <= u.block_rows) return substitution_detail::solve_block<true>(u, inverses.data, b);
    if (n > 256) context.poll_cancellation();
    const Index top = u.block_count() * u.block_rows - choose_split_size<Scalar>(n);
    const MatrixView<Scalar> right = u.columns_from(top), bottom = b.rows_from_block_of(top);
    solve_upper(right.rows_from_block_of(top), inverses.rows_from_block_of(top), bottom, context);
    add_product<Scalar>(right.top_rows(top), bottom, -1, b.top_rows(top));
    solve_upper(u.columns(0, top).top_rows(top), inverses, b.top_rows(top), context);
  } else {
    for (Index k = n; k-- > 0;) {
      add_outer_products(
          u.column(k).top_rows(k),
          [&](Index col) { return -(b[col][k] = inverses.get(k) * b[col][k]); }, b.top_rows(k));
    }
  }
}

// Scales each column of `b` away from overflow and underflow, calls substitute(), and undoes the
// scaling. substitute() must overwrite `b` with the solution for the matrix divided by
// `matrix_scale_factor`. Throws NonFiniteError if `b` or the solution is not finite.
template <class Scalar, class Substitute>
void substitute_with_headroom(MatrixView<Scalar> b, Scalar matrix_scale_factor,
                              ExecutionContext context, const Substitute& substitute) {
  const Buffer<Scalar> scale_factors(b.cols);
  for (Index col = 0; col < b.cols; ++col)
    scale_factors[col] = scale_for_headroom(b.column(col), context);
  substitute();
  for (Index col = 0; col < b.cols; ++col)
    rescale(b.column(col), scale_factors[col] / matrix_scale_factor, context);
  check_finite(b);  // The solution may have overflowed.
}

}  // namespace qsvd
