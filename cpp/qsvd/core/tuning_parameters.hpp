// Block sizes, and the matrix sizes at which one algorithm replaces another. Tests lower these
// values, so that small matrices reach every code path. No choice of algorithm depends on the
// thread count.
#pragma once

#include "qsvd/runtime/index.hpp"

namespace qsvd {

struct TuningParameters {
  // A batch is processed with one matrix per SIMD lane if rows * cols is at most max_lane_entries,
  // and at most lane_entries_per_matrix * (batch size - 1).
  Index max_lane_entries = 2400;
  Index lane_entries_per_matrix = 100;
  // The SVD starts with a QR factorisation if 100 * rows / cols is at least
  // qr_first_percent_values, or at least qr_first_percent_vectors if left singular vectors are
  // requested.
  Index qr_first_percent_values = 180;
  Index qr_first_percent_vectors = 270;
  // Tall-skinny QR splits a matrix into horizontal strips of about this many entries.
  Index strip_entries = 16384;
  // Bidiagonalisation, the application of reflectors and tridiagonalisation use their blocked
  // algorithms while more than this many columns remain.
  Index bidiagonal_block_crossover = 72;
  Index reflector_block_crossover = 64;
  Index tridiagonal_block_crossover = 48;
  // LU and Cholesky recursively split a matrix of more than triangular_block_crossover columns. The
  // left part has at most max_split_width columns.
  Index triangular_block_crossover = 24;
  Index max_split_width = 64;
  // With more than this many columns, an SVD without vectors reduces to a band matrix first.
  Index two_stage_crossover = 620;
  // The number of columns in a panel of a blocked algorithm, or 0 to choose from the matrix size.
  Index panel_width = 0;
  // The automatic panel width is doubled for matrices of at least these sizes: wide_panel_min_size
  // for bidiagonal and tridiagonal reductions, and wide_reflector_panel_min_size for block
  // reflectors.
  Index wide_panel_min_size = 700;
  Index wide_reflector_panel_min_size = 320;
  // From this many columns on, the SVD frees the memory of the zeros above its Householder vectors.
  Index compact_reflectors_min_size = 700;
  // A column with more than this many rows is assumed not to fit in the L1 cache.
  Index long_column_rows = 256;
  // The number of columns in one chunk of a parallel loop.
  Index chunk_size = 192;
  // A panel uses several threads on a single column if the column has at least this many rows.
  Index parallel_column_min_rows = 640;
  // Parallel copying and scaling give each thread at least this many matrix entries.
  Index min_entries_per_thread = 65536;
  // Above this matrix size, singular values or eigenvalues without vectors are computed by
  // bisection.
  Index bisection_crossover = 6;
  // If bisection is not applicable, LAPACK computes the singular values for sizes in this range.
  // LAPACK cannot be interrupted, so larger sizes would delay Ctrl-C.
  Index lapack_min_size = 20;
  Index lapack_max_size = 4000;
  // Above this size, the vectors of a real bidiagonal or tridiagonal matrix are computed by divide
  // and conquer.
  Index divide_and_conquer_crossover = 12;
  // `compute_right_svd` tries the Gram matrix A^H A if A has more than this many entries.
  Index gram_crossover_entries = 600;
  // The singular values of 8-bit tiles with a side in this range come from the Gram matrix.
  Index gram_min_tile_size = 96;
  Index gram_max_tile_size = 512;
  // The number of inverse iteration steps for the smallest eigenpairs of a tile's Gram matrix.
  Index inverse_iteration_steps = 4;
  // The Jacobi SVD preconditions a range of columns of similar norm by a Householder SVD, if the
  // range has at least this many columns.
  Index jacobi_precondition_min_cols = 12;
  Index jacobi_block_size = 16;
  Index max_jacobi_sweeps = 60;
  // The QR algorithm uses aggressive early deflation on matrices of more than this many rows.
  Index early_deflation_crossover = 48;
  // The QR algorithm chases one more bulge at a time for each rows_per_bulge rows.
  Index rows_per_bulge = 64;
  // A product in the caller's memory uses eight multiplications only if converting the operands is
  // estimated to take less than this percentage of the time of 16 multiplications.
  Index max_conversion_percent = 36;
};

inline TuningParameters tuning;

// Returns the largest thread count that speeds up a factorisation of `cols` columns.
inline Index count_useful_threads(Index cols) {
  return cols <= tuning.chunk_size ? 1 : 4 * cols / tuning.chunk_size - 2;
}

}  // namespace qsvd
