// B = U^-1 B for one upper triangular U that stays in the caller's memory.
//
// With few columns in B, substitution is memory bound, and a copy of U would take longer than the
// arithmetic. The triangle is split recursively, as in substitution.hpp. Diagonal blocks are loaded
// one at a time. An off-diagonal block is read directly by the matrix-vector kernel if B is narrow,
// and is otherwise loaded in tiles that fit the cache.
#pragma once

#include "qsvd/batch/matvec.hpp"
#include "qsvd/triangular/substitution.hpp"

namespace qsvd {

// Fills the square `triangle` with the upper triangle of the diagonal block of `input` that starts
// at row `offset`, with zeros below. If `unit_diagonal`, the diagonal is set to ones.
template <class Scalar>
void load_upper_triangle(const MatrixGroup<Scalar>& input, Index offset, bool unit_diagonal,
                         MatrixView<Scalar> triangle) {
  constexpr Index strip_width = 8;
  for (Index start = 0; start < triangle.cols; start += strip_width) {
    const Index end = std::min(triangle.cols, start + strip_width);
    input.load(triangle.columns(start, end - start).top_rows(end), offset, offset + start);
    for (Index k = start; k < end; ++k) {
      triangle.column(k).zero_rows_after(k);
      if (unit_diagonal) triangle.set(k, k, Quaternion<Scalar>::one());
    }
  }
}

template <class Real>
class StreamingSubstitution {
 public:
  StreamingSubstitution(const StridedBatch& u, Index batch_index, bool unit_diagonal,
                        MatrixView<Real> b, ExecutionContext context)
      : u_(u),
        address_(u.get_address(batch_index)),
        input_(u, batch_index, context),
        unit_diagonal_(unit_diagonal),
        is_narrow_(b.cols <= max_narrow_cols && u.is_packed<Real>()),
        tile_size_(choose_tile_size(is_narrow_)),
        b_(b),
        tile_(tile_size_, tile_size_ + 1),
        vector_(is_narrow_ ? b.block_count() * b.block_rows : 0),
        context_(context) {}

  // Overwrites B with the solution. Returns false, with B undefined, if U has a zero on its
  // diagonal or needs scaling, or if B or the solution is not finite.
  bool try_solve() const {
    bool is_solved = false;
    try {
      substitute_with_headroom<Real>(b_, 1, context_, [&] { is_solved = solve_rows(0, b_.rows); });
    } catch (const NonFiniteError&) {
      return false;
    }
    return is_solved;
  }

  // Returns whether this class is faster than a copy of the whole n x n triangle.
  static bool is_faster(Index n, Index cols) {
    return n > 2 * choose_tile_size(cols <= max_narrow_cols);
  }

 private:
  static constexpr Index max_narrow_cols = 2;

  // Returns the side of the diagonal blocks and of the tiles, which is a multiple of the SIMD
  // width.
  static Index choose_tile_size(bool is_narrow) {
    constexpr Index width = Lanes<Real>::width;
    return ceil_div(tuning.max_split_width / (is_narrow ? 4 : 1), width) * width;
  }

  MatrixView<Real> get_rows(Index first, Index end) const {
    return b_.top_rows(end).rows_from_block_of(first);
  }

  // Solves rows [first, end), which must already include the updates from all later rows.
  bool solve_rows(Index first, Index end) const {
    if (end - first <= tile_size_) return solve_diagonal_block(first, end);
    const Index middle = first + ceil_div(end - first, 2 * tile_size_) * tile_size_;
    if (!solve_rows(middle, end)) return false;
    if (is_narrow_)
      subtract_columns(first, middle, end);
    else
      subtract_tiles(first, middle, end);
    return solve_rows(first, middle);
  }

  bool solve_diagonal_block(Index first, Index end) const {
    const MatrixView<Real> tile = tile_.top_rows(end - first),
                           triangle = tile.columns(0, end - first),
                           inverses = tile.column(tile_size_);
    load_upper_triangle(input_, first, unit_diagonal_, triangle);
    if (scale_for_headroom(triangle, context_) != 1 || invert_diagonal(triangle, inverses))
      return false;
    solve_upper(triangle, inverses, get_rows(first, end), context_);
    return true;
  }

  // B[first:middle] -= U[first:middle, middle:end] B[middle:end], by matrix products.
  void subtract_tiles(Index first, Index middle, Index end) const {
    for (Index row = first; row < middle; row += tile_size_) {
      if (end - first > 256) context_.poll_cancellation();
      for (Index col = middle; col < end; col += tile_size_) {
        const MatrixView<Real> tile = tile_.columns(0, std::min(tile_size_, end - col));
        input_.load(tile, row, col);
        add_product<Real>(tile, get_rows(col, col + tile.cols), -1,
                          get_rows(row, row + tile_size_));
      }
    }
  }

  // The same update as subtract_tiles, by one matrix-vector product for each column of B.
  void subtract_columns(Index first, Index middle, Index end) const {
    constexpr Index entry_bytes = sizeof(Quaternion<Real>), width = Lanes<Real>::width;
    const auto view = [&](void* data, StridedBatch::Axis rows, StridedBatch::Axis cols) {
      return StridedBatch{
          static_cast<std::byte*>(data), u_.element_type, {}, rows, cols, u_.components};
    };
    const auto view_rows = [&](Index start, Index stop) {
      return view(&vector_[start], {stop - start, entry_bytes}, {1, entry_bytes});
    };
    StridedBatch block = view(address_ + first * u_.rows.stride + middle * u_.cols.stride,
                              {middle - first, u_.rows.stride}, {end - middle, u_.cols.stride});
    block.conjugated = u_.conjugated;
    const VectorProduct<Real> product(block, view_rows(middle, end), view_rows(first, middle));
    for (Index col = 0; col < b_.cols; ++col) {
      for (Index row = middle; row < end; row += width)
        store_interleaved(b_[col][row / width], &vector_[row].w);
      product.compute(context_.limit_threads(1));
      for (Index row = first; row < middle; row += width)
        b_[col][row / width] = b_[col][row / width] - load_interleaved(&vector_[row].w, 4);
    }
  }

  const StridedBatch& u_;
  std::byte* address_;
  MatrixGroup<Real> input_;
  bool unit_diagonal_, is_narrow_;
  Index tile_size_;
  MatrixView<Real> b_;
  Matrix<Real> tile_;                // The last column holds the reciprocals of a block's diagonal.
  Buffer<Quaternion<Real>> vector_;  // One column of B, or its update, as w, x, y, z.
  ExecutionContext context_;
};

}  // namespace qsvd
