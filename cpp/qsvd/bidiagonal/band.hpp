// An upper band matrix, and its reduction to bidiagonal form by bulge chasing (Lang, 1996).
//
// Sweep s annihilates row s beyond the superdiagonal with a reflector from the right. This fills in
// the next diagonal block, whose first column is annihilated from the left. That step fills in the
// block to the right, whose first row is annihilated from the right, and so on down the band. The
// next sweep removes the rest of each bulge. Only the moduli of the bidiagonal's entries are kept.
//
// Step j of sweep s works on the `width` rows that start at row s + 1 + j * width. It depends on
// step j - 1 of sweep s and on step j + 1 of sweep s - 1. With the skewed index t = s + j, the
// dependencies are (s, t - 1) and (s - 1, t). So the (s, t) plane is split into square tiles, and
// the tiles of one anti-diagonal run in parallel. The order of operations on each entry does not
// depend on the thread count.
#pragma once

#include "qsvd/bidiagonal/bidiagonal.hpp"
#include "qsvd/householder/reflector.hpp"
#include "qsvd/runtime/thread_team.hpp"

namespace qsvd {

template <class Real>
class Band {
 public:
  // The number of superdiagonals of the band, which is a multiple of every SIMD width.
  static constexpr Index width = 16;

  // Allocates a zero band matrix of order `size`, with 2 * `width` extra columns so that bulge
  // chasing needs no special case at the end of the matrix.
  explicit Band(Index size) : size_(size), components_((size + 2 * width) * 4 * height) {
    std::fill_n(components_.data(), (size + 2 * width) * 4 * height, Real(0));
  }

  // Copies `patch`, which has at most `width` rows, to the band at (row, col) if `into_band`, and
  // otherwise from the band.
  template <bool into_band>
  void copy_patch(MatrixView<Real> patch, Index row, Index col) const {
    for (Index j = 0; j < patch.cols; ++j) {
      Real* const column = &components_[(col + j) * (4 * height - 1) + row + 2 * width];
      for (Index block = 0; block < patch.block_count(); ++block) {
        QSVD_UNROLL for (Index component = 0; component < 4; ++component) {
          Real* const address = column + component * height + block * patch.block_rows;
          Lanes<Real>& lanes = reinterpret_cast<Lanes<Real>*>(patch[j] + block)[component];
          if constexpr (into_band)
            lanes.store(address);
          else
            lanes = Lanes<Real>::load(address);
        }
      }
    }
  }

  Bidiagonal<Real> reduce_to_bidiagonal(Real first_diagonal, ExecutionContext context) const {
    ChaseState state{Bidiagonal<Real>(size_), Matrix<Real>(width, size_), Buffer<Real>(size_)};
    state.b.diagonal[0] = first_diagonal;
    const Index tile_rows = ceil_div(size_ - 1, tile_side);
    // The longest anti-diagonal has about `max_tiles` tiles.
    const Index max_tiles = count_steps(0) / (2 * tile_side);
    ThreadTeam::run_parallel(context.limit_threads(max_tiles), [&](ThreadTeam& team) {
      // An anti-diagonal consists of the tiles (i, antidiagonal - i). Tiles with a column index
      // below i are empty, so i <= antidiagonal / 2.
      for (Index antidiagonal = 0, first = 0; first < tile_rows; ++antidiagonal) {
        const Index end = std::min(tile_rows, antidiagonal / 2 + 1);
        team.for_each(end - first,
                      [&](Index k) { chase_tile(first + k, antidiagonal - first - k, state); });
        while (first < end && is_last_tile(first, antidiagonal - first)) ++first;
      }
    });
    return std::move(state.b);
  }

 private:
  static constexpr Index tile_side = 4;

  struct ChaseState {
    Bidiagonal<Real> b;
    // Column s of `vectors`, and taus[s], define the Householder reflector that the next step of
    // bulge-chasing sweep s applies from the right.
    Matrix<Real> vectors;
    Buffer<Real> taus;
  };

  Index count_steps(Index sweep) const { return ceil_div(size_ - 1 - sweep, width); }

  // Returns whether every sweep in `tile_row` ends in or before `tile_col`.
  bool is_last_tile(Index tile_row, Index tile_col) const {
    const Index last_sweep = std::min((tile_row + 1) * tile_side, size_ - 1) - 1;
    return last_sweep + count_steps(last_sweep) <= (tile_col + 1) * tile_side;
  }

  QSVD_FLATTEN void chase_tile(Index tile_row, Index tile_col, ChaseState& state) const {
    Block<Real> storage[(2 * width + 2) * width / rows_per_block<Real>];
    const MatrixView<Real> workspace{storage, width, 2 * width + 2, width / rows_per_block<Real>};
    const MatrixView<Real> window = workspace.columns(0, 2 * width),
                           u = workspace.column(2 * width),
                           scratch = workspace.column(2 * width + 1);
    const MatrixView<Real> diagonal = window.columns(0, width),
                           right_block = window.columns_from(width);
    const Index end_sweep = std::min((tile_row + 1) * tile_side, size_ - 1);
    for (Index sweep = tile_row * tile_side; sweep < end_sweep; ++sweep) {
      const MatrixView<Real> v = state.vectors.column(sweep);
      Real& tau = state.taus[sweep];
      const auto annihilate_first_row = [&] {
        for (Index col = 0; col < width; ++col) v.set(col, 0, conj(right_block.get(0, col)));
        const Reflector<Real> right = make_reflector(v, 0);
        tau = right.tau;
        return right.norm;
      };
      const Index first_step = tile_col * tile_side - sweep;
      const Index end_step = std::min(first_step + tile_side, count_steps(sweep));
      for (Index step = std::max<Index>(first_step, 0); step < end_step; ++step) {
        const Index start = sweep + 1 + step * width;
        if (step == 0) {
          copy_patch<false>(right_block.top_rows(1), sweep, start);
          state.b.upper[sweep] = annihilate_first_row();
        }
        copy_patch<false>(window, start, start);
        reflect_rows(v, 0, tau, diagonal, scratch);
        copy_matrix(diagonal.column(0), u);
        const Reflector<Real> left = make_reflector(u, 0);
        if (step == 0) state.b.diagonal[start] = left.norm;
        window.column(0).clear();
        window.set(0, 0, left.head_entry());
        reflect_columns(u, left.tau, window.columns_from(1));
        annihilate_first_row();
        reflect_rows(v, 0, tau, right_block, scratch);
        copy_patch<true>(window, start, start);
      }
    }
  }

  // Each component of column j stores rows j - 2 * width to j + width - 1, which leaves room for
  // the bulges.
  static constexpr Index height = 3 * width;

  Index size_;
  Buffer<Real> components_;
};

}  // namespace qsvd
