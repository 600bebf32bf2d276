// A unitary matrix Q = H_0 H_1 ..., stored as its Householder reflectors H_k = I - tau_k v_k v_k^H.
//
// A product of consecutive reflectors is I - V T V^H, the compact WY form (Schreiber and Van Loan,
// 1989). The columns of V are the v_k. T is upper triangular, with T_kk = tau_k, and with
// -tau_k T V^H v_k above the diagonal in column k.
#pragma once

#include <optional>

#include "qsvd/core/product.hpp"
#include "qsvd/core/transfer.hpp"
#include "qsvd/core/tuning_parameters.hpp"
#include "qsvd/householder/reflector.hpp"
#include "qsvd/runtime/thread_team.hpp"

namespace qsvd {

// Returns the approximate single-threaded time of rows * cols * depth quaternion multiply-adds.
inline double estimate_seconds(Index rows, Index cols, Index depth) {
  return 2e-10 * static_cast<double>(rows) * static_cast<double>(cols) * static_cast<double>(depth);
}

// A product of reflectors in the form I - V T V^H, which is applied by matrix products.
template <class Scalar>
class BlockReflector {
 public:
  // If `reversed` is true, builds the adjoint: the same reflectors in the opposite order.
  BlockReflector(MatrixView<Scalar> vectors, const Reflector<Scalar>* reflectors, bool reversed)
      : vectors_(vectors),
        vectors_adjoint_(compute_adjoint(vectors)),
        triangular_factor_(vectors.cols, vectors.cols) {
    const Matrix<Scalar> products(vectors.cols, vectors.cols);  // The lower triangle of V^H V.
    products.clear();
    add_product<Scalar>(vectors_adjoint_, vectors, 1, products, 1);
    triangular_factor_.clear();
    for (Index col = 0; col < vectors.cols; ++col) {
      const Scalar tau = reflectors[col].tau;
      MatrixView<Scalar> leading_triangle = triangular_factor_.columns(0, col);
      leading_triangle.rows = col;
      add_all_columns(
          leading_triangle, [&](Index row) { return conj(products.get(col, row)) * -tau; },
          triangular_factor_.column(col));
      triangular_factor_.set(col, col, Quaternion<Scalar>::real(tau));
    }
    if (reversed) triangular_factor_ = compute_adjoint<Scalar>(triangular_factor_);
  }

  MatrixView<Scalar> triangular_factor() const { return triangular_factor_; }
  MatrixView<Scalar> vectors_adjoint() const { return vectors_adjoint_; }

  // Replaces V^H by T V^H. This saves work if the block is then applied to more columns than it has
  // rows. Only `apply` may be called afterwards.
  void absorb_triangular_factor() {
    vectors_adjoint_ = multiply_matrices<Scalar>(triangular_factor_, vectors_adjoint_);
    triangular_factor_ = {};
  }

  void apply(MatrixView<Scalar> a) const {
    Matrix<Scalar> weights = multiply_matrices<Scalar>(vectors_adjoint_, a);
    if (triangular_factor_.cols > 0)
      weights = multiply_matrices<Scalar>(triangular_factor_, weights);
    add_product<Scalar>(vectors_, weights, -1, a);
  }

 private:
  MatrixView<Scalar> vectors_;
  Matrix<Scalar> vectors_adjoint_, triangular_factor_;
};

// Returns whether a rows x cols matrix is wide enough for block reflectors to be faster than single
// reflectors. The threshold on `cols` is halved if a column exceeds the L1 cache.
inline bool should_use_blocking(Index rows, Index cols) {
  return cols * (rows > tuning.long_column_rows ? 2 : 1) > tuning.reflector_block_crossover;
}

// Returns the number of reflectors per block when `count` reflectors are applied to `cols` columns.
inline Index choose_panel_width(Index count, Index cols) {
  if (tuning.panel_width > 0) return tuning.panel_width;
  return std::min(count, cols) < tuning.wide_reflector_panel_min_size ? 16 : 32;
}

template <class Scalar>
struct HouseholderSequence {
  // Column k is the vector of reflector k, whose leading 1 is in row k + offset.
  Matrix<Scalar> vectors;
  Buffer<Reflector<Scalar>> reflectors;
  Index count = 0, offset = 0;
  std::vector<Matrix<Scalar>> compact_panels;  // These replace `vectors` after `compact_vectors`.

  HouseholderSequence() = default;
  HouseholderSequence(Matrix<Scalar> storage, Index reflector_count, Index head_offset = 0)
      : vectors(std::move(storage)),
        reflectors(reflector_count),
        count(reflector_count),
        offset(head_offset) {}

  // Returns the rows of `a` that reflector k can change.
  MatrixView<Scalar> get_active_rows(MatrixView<Scalar> a, Index k) const {
    return a.rows_from_block_of(k + offset);
  }
  // Returns the active rows of the Householder vectors k to k + width - 1.
  MatrixView<Scalar> get_panel(Index k, Index width) const {
    if (compact_panels.empty()) return get_active_rows(vectors.columns(k, width), k);
    const Index panel_width = compact_panels[0].cols, col = k % panel_width;
    const Index skipped_rows = (k - col + offset) / vectors.block_rows * vectors.block_rows;
    return compact_panels[k / panel_width]
        .columns(col, width)
        .rows_from_block_of(k + offset - skipped_rows);
  }

  // Moves the vectors to panels that omit the zeros above them, which halves the memory of a square
  // matrix. Only `back_transform` may be called afterwards.
  void compact_vectors() {
    // This is a multiple of every width that `back_transform` can choose.
    const Index max_size = std::numeric_limits<Index>::max();
    const Index width = choose_panel_width(max_size, max_size);
    std::vector<Matrix<Scalar>> panels;
    for (Index k = 0; k < count; k += width) {
      const MatrixView<Scalar> panel = get_panel(k, std::min(width, count - k));
      copy_matrix<Scalar>(panel, panels.emplace_back(panel.rows, panel.cols));
    }
    compact_panels = std::move(panels);
    vectors = Matrix<Scalar>(vectors.rows, 0);
  }

  // Passes the first `cols` columns of Q diag(M, I) to `store`, in chunks. M has `m_cols` columns,
  // which `fill` writes into a zeroed matrix. If `is_m_diagonal`, reflector k skips the columns
  // before k, which it would not change.
  void back_transform(Index m_cols, const SubmatrixTransfer<Scalar>& fill, Index cols,
                      const SubmatrixTransfer<Scalar>& store, ExecutionContext context,
                      bool is_m_diagonal = false) const {
    const Index rows = vectors.rows;
    const bool use_blocking =
        is_single_matrix<Scalar> && should_use_blocking(rows, std::min(count, cols));
    // The crossover to wide blocks is lower if add_product can skip part of their zero triangles.
    const Index size_factor = product_detail::tile_blocks * rows_per_block<Scalar> <= 16 ? 3 : 1;
    const Index width = choose_panel_width(size_factor * count, size_factor * cols);
    const ExecutionContext parallel_context =
        context.limit_threads_by_cost(estimate_seconds(rows, cols, count));
    std::vector<std::optional<BlockReflector<Scalar>>> block_reflectors(
        use_blocking ? ceil_div(count, width) : 0);
    if constexpr (is_single_matrix<Scalar>) {
      parallel_for(parallel_context, std::ssize(block_reflectors), [&](Index block) {
        const Index k = block * width;
        block_reflectors[block].emplace(get_panel(k, std::min(width, count - k)), &reflectors[k],
                                        false);
        if (rows - k < (is_m_diagonal ? cols - k : cols))
          block_reflectors[block]->absorb_triangular_factor();
      });
    }
    const auto chunks =
        Partition::split_by_max_size(cols, tuning.chunk_size, 12, parallel_context.thread_count());
    parallel_for_ranges(parallel_context, chunks, [&](Index first, Index size) {
      // Every chunk allocates the same size, so that the buffer pool can reuse the memory.
      const Matrix<Scalar> storage(rows, chunks.max_size(), context);
      const MatrixView<Scalar> submatrix = storage.columns(0, size);
      submatrix.clear();
      if (first < m_cols)
        fill(submatrix.columns(0, std::min(submatrix.cols, m_cols - first)), 0, first);
      for (Index col = std::max(first, m_cols); col < first + submatrix.cols; ++col) {
        submatrix.set(col, col - first, Quaternion<Scalar>::one());
      }
      const auto get_affected_submatrix = [&](Index k) {
        return get_active_rows(
            submatrix.columns_from(is_m_diagonal ? std::clamp<Index>(k - first, 0, submatrix.cols)
                                                 : 0),
            k);
      };
      for (Index block = std::ssize(block_reflectors); block-- > 0;) {
        context.poll_cancellation();
        if (get_affected_submatrix(block * width).cols > 0)
          block_reflectors[block]->apply(get_affected_submatrix(block * width));
      }
      for (Index k = use_blocking ? 0 : count; k-- > 0;) {
        if (rows > 4096) context.poll_cancellation();
        reflect_columns(get_panel(k, 1), reflectors[k].tau, get_affected_submatrix(k));
      }
      store(submatrix, 0, first);
    });
  }
};

}  // namespace qsvd
