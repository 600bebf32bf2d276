// The input of a factorisation: the matrix size, a callback that loads the matrix, and a callback
// that stores the left factor.
#pragma once

#include "qsvd/core/scaling.hpp"
#include "qsvd/core/transfer.hpp"

namespace qsvd {

template <class Scalar>
struct FactorizationProblem {
  Index rows, cols;
  SubmatrixTransfer<Scalar> load;
  Index left_cols;  // The column count of the left factor: 0, min(rows, cols) or rows.
  SubmatrixTransfer<Scalar> store_left;
  // If this problem factors the R of a taller matrix's QR factorisation, `parent` is the problem of
  // that taller matrix. Otherwise it is null.
  const FactorizationProblem* parent = nullptr;
  Scalar scale_factor = Scalar(1);  // The loaded matrix is scale_factor times the factored matrix.

  // Multiplies `value` by the scale factors of this problem and its parents, one at a time, because
  // the product of the factors may overflow or underflow when the result does not.
  template <class Value>
  Value undo_scaling(Value value) const {
    for (const FactorizationProblem* stage = this; stage; stage = stage->parent)
      value = value * stage->scale_factor;
    return value;
  }

  // Loads the matrix, scales its largest component to about 1, and sets `scale_factor`.
  Matrix<Scalar> load_scaled(ExecutionContext context) {
    Matrix<Scalar> a(rows, cols, context);
    load(a, 0, 0);
    scale_factor = scale_to_safe_range<Scalar>(a, context);
    return a;
  }
};

}  // namespace qsvd
