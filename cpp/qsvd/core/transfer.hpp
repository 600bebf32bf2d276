// Callbacks that load or store a matrix one submatrix at a time.
#pragma once

#include <functional>

#include "qsvd/core/matrix.hpp"

namespace qsvd {

// A callback that fills or consumes a submatrix. Arguments: the submatrix, its first row and its
// first column.
template <class Scalar>
using SubmatrixTransfer = std::function<void(MatrixView<Scalar>, Index, Index)>;

// Returns a callback that copies from `a`. Submatrix rows beyond the last row of `a` are unchanged.
template <class Scalar>
SubmatrixTransfer<Scalar> make_reader(MatrixView<Scalar> a) {
  return [a](MatrixView<Scalar> submatrix, Index row, Index col) {
    copy_rows(a.columns(col, submatrix.cols), row, submatrix, 0,
              std::min(submatrix.rows, a.rows - row));
  };
}

template <class Scalar>
SubmatrixTransfer<Scalar> make_writer(MatrixView<Scalar> a) {
  return [a](MatrixView<Scalar> submatrix, Index row, Index col) {
    copy_rows(submatrix, 0, a.columns_from(col), row, submatrix.rows);
  };
}

}  // namespace qsvd
