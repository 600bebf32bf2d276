// Column-major quaternion matrices. A column is a sequence of blocks, padded with zeros. A block is
// four SIMD registers, which hold the w, x, y and z components of the block's entries.
#pragma once

#include <algorithm>

#include "qsvd/core/quaternion.hpp"
#include "qsvd/core/tuning_parameters.hpp"
#include "qsvd/runtime/buffer.hpp"
#include "qsvd/runtime/execution_context.hpp"

namespace qsvd {

template <class Scalar>
struct MatrixView {
  static constexpr Index block_rows = rows_per_block<Scalar>;
  using Entry = Quaternion<Scalar>;

  Block<Scalar>* data = nullptr;
  Index rows = 0, cols = 0;
  Index stride = 0;  // The distance between columns, in blocks.

  Index block_count() const { return ceil_div(rows, block_rows); }
  Block<Scalar>* operator[](Index col) const { return data + col * stride; }

  MatrixView columns(Index first, Index count) const {
    return {(*this)[first], rows, count, stride};
  }
  MatrixView columns_from(Index first) const { return columns(first, cols - first); }
  MatrixView column(Index col) const { return columns(col, 1); }

  // Returns a view of the rows from `row` on, with `row` rounded down to a multiple of
  // `block_rows`, the number of rows in one SIMD block.
  MatrixView rows_from_block_of(Index row) const {
    const Index skipped_blocks = row / block_rows;
    return {data + skipped_blocks, rows - skipped_blocks * block_rows, cols, stride};
  }

  MatrixView top_rows(Index count) const { return {data, count, cols, stride}; }

  QSVD_INLINE Entry get(Index row, Index col = 0) const {
    const Scalar* w = get_address(row, col);
    return {w[0], w[block_rows], w[2 * block_rows], w[3 * block_rows]};
  }

  QSVD_INLINE void set(Index row, Index col, const Entry& entry) const {
    Scalar* w = get_address(row, col);
    w[0] = entry.w;
    w[block_rows] = entry.x;
    w[2 * block_rows] = entry.y;
    w[3 * block_rows] = entry.z;
  }

  void clear() const {
    for (Index col = 0; col < cols; ++col)
      std::fill_n((*this)[col], block_count(), Block<Scalar>::zero());
  }

  // Zeroes the rows before `row` in the first column. `row` must be a valid row index.
  QSVD_INLINE void zero_rows_before(Index row) const {
    const Index block = row / block_rows;
    std::fill_n(data, block, Block<Scalar>::zero());
    if constexpr (is_single_matrix<Scalar>) {
      const auto zero_mask = LanesOf<Scalar>::iota() < Scalar(row % block_rows);
      data[block] = Block<Scalar>::where(zero_mask, Block<Scalar>::zero(), data[block]);
    }
  }

  // Zeroes the rows after `row` in the first column.
  QSVD_INLINE void zero_rows_after(Index row) const {
    const Index block = row / block_rows;
    std::fill(data + block + 1, data + block_count(), Block<Scalar>::zero());
    if constexpr (is_single_matrix<Scalar>) {
      const auto keep_mask = LanesOf<Scalar>::iota() <= Scalar(row % block_rows);
      data[block] = Block<Scalar>::where(keep_mask, data[block], Block<Scalar>::zero());
    }
  }

  // Returns the address of the w component of entry (row, col). The x, y and z components follow at
  // a stride of `block_rows`.
  QSVD_INLINE Scalar* get_address(Index row, Index col) const {
    const auto unsigned_row = static_cast<std::size_t>(row);
    return reinterpret_cast<Scalar*>((*this)[col] + unsigned_row / block_rows) +
           unsigned_row % block_rows;
  }
};

inline constexpr Index entries_between_polls = 1 << 20;

// Calls body(first, count) for consecutive ranges of lines (rows or columns) of `line_length`
// entries each, and polls for cancellation between ranges.
template <class Body>
QSVD_INLINE void for_each_line_range(Index line_count, Index line_length, ExecutionContext context,
                                     const Body& body) {
  if (line_count * line_length <= entries_between_polls) return body(0, line_count);
  const Index count = ceil_div(entries_between_polls, line_length);
  for (Index first = 0; first < line_count; first += count) {
    context.poll_cancellation();
    body(first, std::min(count, line_count - first));
  }
}

namespace matrix_detail {

inline void distribute_line_ranges(Index line_count, Index line_length, ExecutionContext context,
                                   const std::function<void(Index, Index)>& body) {
  const Index min_lines = ceil_div(tuning.min_entries_per_thread, line_length);
  parallel_for_ranges(
      context, Partition::split_per_thread(line_count, min_lines, 1, context.thread_count()),
      [&](Index start, Index size) {
        for_each_line_range(size, line_length, context,
                            [&](Index first, Index count) { body(start + first, count); });
      });
}

}  // namespace matrix_detail

// Calls body(first, count) for ranges of lines (rows or columns) on the threads of `context`.
// Intended for memory-bound passes in which the lines are independent.
template <class Body>
QSVD_INLINE void parallel_for_line_ranges(Index line_count, Index line_length,
                                          ExecutionContext context, const Body& body) {
  if (line_count * line_length < 2 * tuning.min_entries_per_thread) return body(0, line_count);
  matrix_detail::distribute_line_ranges(line_count, line_length, context, std::cref(body));
}

// A matrix that owns its memory. Only the padding rows are initialised, to zero.
template <class Scalar>
class Matrix : public MatrixView<Scalar> {
 public:
  Matrix() = default;

  Matrix(Index row_count, Index col_count) {
    allocate(row_count, col_count);
    clear_padding(*this);
  }

  // For matrices that may be very large. The first write to new memory causes slow page faults, so
  // this constructor zeroes large matrices in parallel while polling for cancellation.
  Matrix(Index row_count, Index col_count, ExecutionContext context) {
    allocate(row_count, col_count);
    if (row_count * col_count <= entries_between_polls) {
      clear_padding(*this);
      return;
    }
    parallel_for_line_ranges(col_count, row_count, context, [&](Index first, Index count) {
      this->columns(first, count).clear();
    });
  }

 private:
  void allocate(Index row_count, Index col_count) {
    this->rows = row_count;
    this->cols = col_count;
    const Index count = this->block_count();
    // Pads the column stride so that it is not a multiple of 8 blocks. Otherwise the entries of a
    // row would map to the same few cache sets.
    this->stride = count % 8 == 0 ? count + 1 : count;
    storage_ = Buffer<Block<Scalar>>(this->stride * col_count);
    this->data = storage_.data();
  }

  static void clear_padding(MatrixView<Scalar> a) {
    if (a.rows % a.block_rows != 0) a.rows_from_block_of(a.rows).clear();
  }

  Buffer<Block<Scalar>> storage_;
};

// Copies whole blocks. `source` must not have more rows than `destination`.
template <class Scalar>
void copy_matrix(MatrixView<Scalar> source, MatrixView<Scalar> destination) {
  for (Index col = 0; col < source.cols; ++col)
    std::copy_n(source[col], source.block_count(), destination[col]);
}

template <class Scalar>
void add_matrix(MatrixView<Scalar> source, MatrixView<Scalar> destination) {
  for (Index col = 0; col < source.cols; ++col) {
    for (Index block = 0; block < source.block_count(); ++block)
      destination[col][block] = destination[col][block] + source[col][block];
  }
}

template <class Scalar>
void copy_rows(MatrixView<Scalar> source, Index source_row, MatrixView<Scalar> destination,
               Index destination_row, Index count) {
  constexpr Index size = rows_per_block<Scalar>;
  const Index block_count =
      source_row % size == 0 && destination_row % size == 0 ? count / size : 0;
  for (Index col = 0; col < source.cols; ++col) {
    std::copy_n(source[col] + source_row / size, block_count,
                destination[col] + destination_row / size);
    for (Index row = block_count * size; row < count; ++row)
      destination.set(destination_row + row, col, source.get(source_row + row, col));
  }
}

// Writes the conjugate transpose of the rows of `a` from `first_row` on to `destination`, in whole
// blocks that are padded with zeros.
template <class Scalar>
void copy_adjoint(MatrixView<Scalar> a, MatrixView<Scalar> destination, Index first_row = 0) {
  if constexpr (is_single_matrix<Scalar>) {
    constexpr Index width = Lanes<Scalar>::width;
    for (Index first = 0; first < a.cols; first += width) {
      for (Index top = first_row / width * width; top < a.rows; top += width) {
        for (Index component = 0; component < 4; ++component) {
          const auto get_component = [component](Block<Scalar>* block) {
            return reinterpret_cast<Lanes<Scalar>*>(block) + component;
          };
          Lanes<Scalar> tile[width];
          QSVD_UNROLL for (Index k = 0; k < width; ++k) tile[k] =
              first + k < a.cols ? *get_component(a[first + k] + top / width) : Scalar(0);
          transpose(tile);
          const Lanes<Scalar> sign = Scalar(component == 0 ? 1 : -1);
          QSVD_UNROLL for (Index k = 0; k < width; ++k) {
            if (top + k >= first_row && top + k < a.rows)
              *get_component(destination[top + k - first_row] + first / width) = tile[k] * sign;
          }
        }
      }
    }
  } else {
    for (Index col = 0; col < a.cols; ++col) {
      for (Index row = first_row; row < a.rows; ++row)
        destination[row - first_row][col] = conj(a[col][row]);
    }
  }
}

// Returns the conjugate transpose of the rows of `a` from `first_row` on.
template <class Scalar>
Matrix<Scalar> compute_adjoint(MatrixView<Scalar> a, Index first_row = 0) {
  Matrix<Scalar> result(a.cols, a.rows - first_row);
  copy_adjoint<Scalar>(a, result, first_row);
  return result;
}

// Multiplies `a` in place by `factor`: a real, or a quaternion applied from the right.
template <class Scalar, class Factor>
QSVD_INLINE void scale_matrix(MatrixView<Scalar> a, const Factor factor) {
  const Index block_count = a.block_count();
  for (Index col = 0; col < a.cols; ++col) {
    for (Index block = 0; block < block_count; ++block) a[col][block] = a[col][block] * factor;
  }
}

}  // namespace qsvd
