// C += factor A B for quaternion matrices, as real matrix products over packed, cache-sized blocks.
//
// The linear forms of linear_forms.hpp expand the product into eight real matrix products. As in
// Goto's algorithm, a block of A is packed for an outer cache, and a few columns of B at a time for
// the L1 cache.
#pragma once

#include "qsvd/core/column_kernels.hpp"
#include "qsvd/core/linear_forms.hpp"

namespace qsvd {
namespace product_detail {

// The accumulators of one tile, tile_blocks x tile_cols registers, nearly fill the register file.
inline constexpr Index tile_blocks = vector_register_count / 8;
inline constexpr Index tile_cols = 6;
// A tile of two blocks reads A slowly enough for the L3 cache to supply it. The packed block of A
// can then be larger, so that B is packed, and C updated, less often.
inline constexpr bool reads_from_l3_cache = tile_blocks == 2;
inline constexpr Index depth_step = reads_from_l3_cache ? 128 : 64;
inline constexpr Index packed_left_bytes = reads_from_l3_cache ? 2 << 20 : 256 << 10;
inline constexpr Index max_strip_count = 128;

template <class Real>
struct PackedRight {
  alignas(64) Real form[form_count][tile_cols][depth_step];
};

template <class Simd>
QSVD_INLINE void prefetch_blocks(const Quaternion<Simd>* first, Index count) {
  for (std::size_t byte = 0; byte < count * sizeof *first; byte += 64)
    prefetch(reinterpret_cast<const char*>(first) + byte);
}

// Writes form k to destination[k * stride]. With a loop, GCC also stores the forms on the stack.
template <class Simd>
QSVD_INLINE void store_forms(LinearForms<Simd> forms, Simd* destination, Index stride) {
  [&]<Index... k>(std::integer_sequence<Index, k...>) {
    ((destination[k * stride].value = forms.form[k].value), ...);
  }(std::make_integer_sequence<Index, form_count>());
}

// A few rows of A, in the layout [form][column][block], without the zero columns at either end.
template <class Real>
struct PackedStrip {
  const Lanes<Real>* forms;
  Index block_count, first_col, depth;
};

// Packs the first `block_count` blocks of rows of `a`. Leaving out zero columns halves the work on
// a triangular matrix.
template <class Real>
PackedStrip<Real> pack_left(MatrixView<Real> a, Index block_count, Lanes<Real>* packed) {
  const auto is_zero_column = [&](Index col) {
    Lanes<Real> sum = Real(0);
    for (Index block = 0; block < block_count; ++block) {
      const Block<Real>& q = a[col][block];
      sum = sum + ((abs(q.w) + abs(q.x)) + (abs(q.y) + abs(q.z)));
    }
    return reduce_sum(sum) == 0;
  };
  Index first = 0, end = a.cols;
  while (first < end && is_zero_column(first)) ++first;
  while (first < end && is_zero_column(end - 1)) --end;
  const Index depth = end - first;
  for (Index col = 0; col < depth; ++col) {
    for (Index block = 0; block < block_count; ++block) {
      const Block<Real>* const source = &a[first + col][block];
      // The CPU does not prefetch along a row, so this requests the same block of the next strip.
      if (block + block_count < a.block_count()) prefetch_blocks(source + block_count, 1);
      store_forms(compute_left_forms(*source), packed + col * block_count + block,
                  depth * block_count);
    }
  }
  return {packed, block_count, first, depth};
}

template <class Real>
void pack_right(MatrixView<Real> b, PackedRight<Real>& packed) {
  for (Index col = 0; col < tile_cols; ++col) {
    for (Index block = 0; block < b.block_count(); ++block) {
      store_forms(compute_right_forms(b[std::min(col, b.cols - 1)][block]),
                  reinterpret_cast<Lanes<Real>*>(packed.form[0][col]) + block,
                  tile_cols * depth_step / Lanes<Real>::width);
    }
  }
}

// Prefetches the next matrix to be packed, one column per call, while tiles are being computed.
template <class Real>
struct Prefetcher {
  MatrixView<Real> source{};
  Index col = 0;

  QSVD_INLINE void advance() {
    if (col < source.cols) prefetch_blocks(source[col++], source.block_count());
  }
};

template <Index block_count, Index cols, class Real>
void add_tile(const PackedStrip<Real> left, const PackedRight<Real>& right, Real factor,
              MatrixView<Real> c, Prefetcher<Real>& prefetcher) {
  LinearForms<Lanes<Real>> tile[cols][block_count];
  for (Index form = 0; form < form_count; ++form) {
    prefetcher.advance();
    if (form < c.cols) prefetch_blocks(c[form], block_count);
    Lanes<Real> sums[cols][block_count];
    QSVD_UNROLL for (Index col = 0; col < cols; ++col) {
      QSVD_UNROLL for (Index block = 0; block < block_count; ++block) sums[col][block] = Real(0);
    }
    const Lanes<Real>* strip = left.forms + form * left.depth * left.block_count;
    const auto& weights = right.form[form];
    Index step = left.first_col;
    do {
      QSVD_UNROLL for (Index col = 0; col < cols; ++col) {
        const Lanes<Real> weight = weights[col][step];
        QSVD_UNROLL for (Index block = 0; block < block_count; ++block) {
          sums[col][block] = add_mul(sums[col][block], strip[block], weight);
        }
      }
      strip += left.block_count;
    } while (++step < left.first_col + left.depth);
    QSVD_UNROLL for (Index col = 0; col < cols; ++col) {
      QSVD_UNROLL for (Index block = 0; block < block_count; ++block) {
        tile[col][block].form[form] = sums[col][block];
      }
    }
  }
  for (Index col = 0; col < c.cols; ++col) {
    QSVD_UNROLL for (Index block = 0; block < block_count; ++block) {
      c[col][block] = add_combined_forms(c[col][block], tile[col][block], Lanes<Real>(factor));
    }
  }
}

template <Index max_blocks = tile_blocks, class Real>
QSVD_INLINE void dispatch_tile(Index block_count, const PackedStrip<Real>& left,
                               const PackedRight<Real>& right, Real factor, MatrixView<Real> c,
                               Prefetcher<Real>& prefetcher) {
  // A narrower kernel avoids wasted work on the last 4 columns of a 16-column panel (6 + 6 + 4).
  if (block_count == tile_blocks && c.cols <= 4)
    return add_tile<tile_blocks, 4>(left, right, factor, c, prefetcher);
  if (block_count == max_blocks)
    return add_tile<max_blocks, tile_cols>(left, right, factor, c, prefetcher);
  if constexpr (max_blocks > 1)
    dispatch_tile<max_blocks - 1>(block_count, left, right, factor, c, prefetcher);
}

// Returns the height of the next strip, in blocks. Avoids a final strip of one block, which has too
// few accumulators to hide the multiply-add latency.
constexpr Index choose_strip_blocks(Index remaining) {
  return remaining == tile_blocks + 1 && tile_blocks > 2 ? tile_blocks - 1
                                                         : std::min(remaining, tile_blocks);
}

// c += factor a b, where `a` fits the packing buffer. `next` is the left operand of the next call,
// and is prefetched.
template <class Real>
void add_packed_product(MatrixView<Real> a, MatrixView<Real> b, Real factor, MatrixView<Real> c,
                        Index diagonal_offset, MatrixView<Real> next) {
  thread_local const Buffer<Lanes<Real>> storage(packed_left_bytes / sizeof(Lanes<Real>));
  PackedStrip<Real> strips[max_strip_count];
  Index strip_count = 0;
  for (Index block = 0, count; block < a.block_count(); block += count) {
    count = choose_strip_blocks(a.block_count() - block);
    strips[strip_count++] = pack_left(a.rows_from_block_of(block * a.block_rows), count,
                                      &storage[block * a.cols * form_count]);
  }
  PackedRight<Real> right;
  Prefetcher<Real> prefetcher{next};
  for (Index first = 0; first < b.cols; first += tile_cols) {
    const Index cols = std::min(tile_cols, b.cols - first);
    pack_right(b.columns(first, cols), right);
    // If `b` is larger than `a`, packing `b` is the memory bottleneck, so prefetch `b` instead.
    if (b.cols > a.rows)
      prefetcher = {b.columns(first + cols, std::min(tile_cols, b.cols - first - cols))};
    for (Index index = 0, block = 0; index < strip_count; block += strips[index++].block_count) {
      PackedStrip<Real> strip = strips[index];
      const Index skipped_blocks =
          std::max<Index>(0, (first + diagonal_offset) / c.block_rows - block);
      if (skipped_blocks >= strip.block_count || strip.depth == 0) continue;
      strip.forms += skipped_blocks;
      dispatch_tile(
          strip.block_count - skipped_blocks, strip, right, factor,
          c.columns(first, cols).rows_from_block_of((block + skipped_blocks) * c.block_rows),
          prefetcher);
    }
  }
}

}  // namespace product_detail

inline constexpr Index no_diagonal_offset = std::numeric_limits<Index>::min() / 2;

// c += factor a b, one column at a time, without packing.
template <class Scalar>
void add_product_by_columns(MatrixView<Scalar> a, MatrixView<Scalar> b, RealOf<Scalar> factor,
                            MatrixView<Scalar> c, Index diagonal_offset = no_diagonal_offset) {
  for (Index col = 0; col < b.cols; ++col) {
    const Index top = std::clamp<Index>(col + diagonal_offset, 0, c.rows);
    add_all_columns(
        a.rows_from_block_of(top), [&](Index row) { return b.get(row, col) * factor; },
        c.column(col).rows_from_block_of(top));
  }
}

// c += factor a b. A caller that needs only the lower triangle passes `diagonal_offset`: entries
// c(i, j) with i < j + diagonal_offset may then be left unchanged. With one matrix per SIMD lane,
// or operands too small for packing, the 16-multiplication Hamilton product is used. NaN or
// infinity in `b` may not reach `c` if it multiplies a zero of `a`.
template <class Scalar>
void add_product(MatrixView<Scalar> a, MatrixView<Scalar> b, RealOf<Scalar> factor,
                 MatrixView<Scalar> c, Index diagonal_offset = no_diagonal_offset) {
  using namespace product_detail;
  if constexpr (is_single_matrix<Scalar>) {
    if (b.cols < 3 || a.cols < 4) return add_product_by_columns(a, b, factor, c, diagonal_offset);
    for (Index first = 0; first < a.cols; first += depth_step) {
      const Index depth = std::min(depth_step, a.cols - first);
      const Index strip_bytes = tile_blocks * depth * form_count * sizeof(Lanes<Scalar>);
      const Index height =
          std::min(packed_left_bytes / strip_bytes, max_strip_count) * tile_blocks * a.block_rows;
      MatrixView<Scalar> right = b.rows_from_block_of(first);
      right.rows = depth;
      const auto get_submatrix = [&](Index row, Index col) {
        MatrixView<Scalar> submatrix =
            a.columns(col, std::min(depth_step, a.cols - col)).rows_from_block_of(row);
        submatrix.rows = std::min(submatrix.rows, height);
        return submatrix;
      };
      for (Index row = 0; row < a.rows; row += height) {
        const MatrixView<Scalar> next = row + height < a.rows ? get_submatrix(row + height, first)
                                                              : get_submatrix(0, first + depth);
        add_packed_product(get_submatrix(row, first), right, factor, c.rows_from_block_of(row),
                           diagonal_offset - row, next);
      }
    }
  } else {
    add_product_by_columns(a, b, factor, c, diagonal_offset);
  }
}

template <class Scalar>
Matrix<Scalar> multiply_matrices(MatrixView<Scalar> a, MatrixView<Scalar> b) {
  Matrix<Scalar> result(a.rows, b.cols);
  result.clear();
  add_product(a, b, RealOf<Scalar>(1), result);
  return result;
}

}  // namespace qsvd
