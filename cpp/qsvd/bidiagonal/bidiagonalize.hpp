// A = (Q L) B (P R)^H for a tall A, with B real, non-negative and upper bidiagonal.
//
// Q and P are products of Householder reflectors, which reduce A to a quaternion bidiagonal matrix.
// L and R are diagonal matrices of unit quaternions that make the bidiagonal real, so the entries
// of B are its moduli. Step k zeroes column k below the diagonal from the left, and then row k
// beyond the superdiagonal from the right.
#pragma once

#include "qsvd/bidiagonal/bidiagonal.hpp"
#include "qsvd/bidiagonal/panel.hpp"

namespace qsvd {

// Returns the product of two unit quaternions, renormalised by one Newton step so that the modulus
// stays 1 over a long sequence of products.
template <class Scalar>
Quaternion<Scalar> multiply_phases(const Quaternion<Scalar>& next,
                                   const Quaternion<Scalar>& previous) {
  const Quaternion<Scalar> phase = next * previous;
  return phase * sub_mul(Scalar(1.5f), Scalar(0.5f), squared_modulus(phase));
}

// A unitary factor of the bidiagonalisation: a product of reflectors times a diagonal matrix of
// unit quaternions.
template <class Scalar>
struct BidiagonalFactor {
  HouseholderSequence<Scalar> householder_sequence;
  Matrix<Scalar> phases;  // The diagonal of unit quaternions, stored as one column.

  // Computes the first `cols` columns of F diag(M, I), and passes them to `store`. F is this
  // unitary factor, and M is the real `size` x `size` matrix with entries entry(row, col).
  template <class Entries>
  void back_transform(Index size, const Entries& entry, Index cols,
                      const SubmatrixTransfer<Scalar>& store, ExecutionContext context) const {
    const auto fill = [&](MatrixView<Scalar> submatrix, Index, Index first) {
      constexpr Index step = rows_per_block<Scalar>;
      for (Index col = 0; col < submatrix.cols; ++col) {
        Index row = 0;
        for (; row + step <= size; row += step) {
          LanesOf<Scalar> reals;
          for (Index k = 0; k < step; ++k)
            reinterpret_cast<Scalar*>(&reals)[k] = entry(row + k, first + col);
          submatrix[col][row / step] = phases.data[row / step] * reals;
        }
        for (; row < size; ++row)
          submatrix.set(row, col, phases.get(row) * entry(row, first + col));
      }
    };
    householder_sequence.back_transform(size, std::cref(fill), cols, store, context);
  }
};

template <class Scalar>
struct Bidiagonalization {
  Bidiagonal<Scalar> b;
  BidiagonalFactor<Scalar> left, right;

  // Computes `left.phases` and `right.phases`, the diagonals of L and R, by a recurrence along the
  // bidiagonal.
  void compute_phases() {
    left.phases = Matrix<Scalar>(b.size, 1);
    right.phases = Matrix<Scalar>(b.size, 1);
    auto phase = Quaternion<Scalar>::one();
    for (Index k = 0; k < b.size; ++k) {
      if (k > 0) phase = multiply_phases(right.householder_sequence.reflectors[k - 1].phase, phase);
      right.phases.set(k, 0, phase);
      phase = multiply_phases(left.householder_sequence.reflectors[k].phase, phase);
      left.phases.set(k, 0, phase);
    }
  }
};

// Reduces `matrix` to real bidiagonal form. The right Householder reflectors and the phases (the
// unit quaternions that make the bidiagonal real) are stored only if `with_vectors` is true.
template <class Scalar>
Bidiagonalization<Scalar> bidiagonalize(Matrix<Scalar> matrix, bool with_vectors,
                                        ExecutionContext context) {
  const MatrixView<Scalar> a = matrix;
  const Index n = a.cols;
  HouseholderSequence<Scalar> left(std::move(matrix), n);
  HouseholderSequence<Scalar> right(Matrix<Scalar>(n, with_vectors ? n - 1 : 1, context), n - 1, 1);

  Index k = 0;
  if constexpr (is_single_matrix<Scalar>) {
    const Index width = tuning.panel_width > 0           ? tuning.panel_width
                        : n < tuning.wide_panel_min_size ? 8
                                                         : 16;
    const auto panel_fits = [&] {
      return n - k > std::max(width, tuning.bidiagonal_block_crossover);
    };
    if (panel_fits()) {
      Panel<Scalar> panel(a, width);
      ThreadTeam::run_parallel(
          context.limit_threads(panel.count_useful_threads()), [&](ThreadTeam& team) {
            while (panel_fits()) {
              for (const Index end = k + width; k < end; ++k) {
                const MatrixView<Scalar> v =
                    panel.step(k, left.reflectors[k], right.reflectors[k], team);
                if (with_vectors) copy_matrix(v, right.vectors.column(k));
              }
              panel.flush(k, team);
              team.poll_cancellation();
            }
          });
    }
  }

  const Matrix<Scalar> scratch(a.rows, 1);
  for (; k < n; ++k) {
    left.reflectors[k] = make_reflector(a.column(k), k);
    if (k + 1 == n) break;
    const MatrixView<Scalar> trailing = a.columns_from(k + 1),
                             v = right.vectors.column(with_vectors ? k : 0);
    reflect_columns(left.get_panel(k, 1), left.reflectors[k].tau, trailing.rows_from_block_of(k));
    for (Index col = k + 1; col < n; ++col) v.set(col, 0, conj(a.get(k, col)));
    right.reflectors[k] = make_reflector(v, k + 1);
    reflect_rows(v, k + 1, right.reflectors[k].tau, trailing.rows_from_block_of(k + 1),
                 scratch.rows_from_block_of(k + 1));
  }

  Bidiagonalization<Scalar> result{
      Bidiagonal<Scalar>(n), {std::move(left), {}}, {std::move(right), {}}};
  for (k = 0; k < n; ++k) {
    result.b.diagonal[k] = result.left.householder_sequence.reflectors[k].norm;
    if (k + 1 < n) result.b.upper[k] = result.right.householder_sequence.reflectors[k].norm;
  }
  if (with_vectors) result.compute_phases();
  return result;
}

}  // namespace qsvd
