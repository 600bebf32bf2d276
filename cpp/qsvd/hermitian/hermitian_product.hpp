// y += M u for a Hermitian M of which only the blocks on and below the diagonal are stored.
//
// Each block below the diagonal also represents its conjugate transpose, so it is loaded once for
// both products.
#pragma once

#include <bit>

#include "qsvd/core/linear_forms.hpp"
#include "qsvd/core/matrix.hpp"
#include "qsvd/core/tuning_parameters.hpp"
#include "qsvd/runtime/thread_team.hpp"

namespace qsvd {

// Partitions the columns of a lower triangle, from `first` on, into `count` ranges of nearly equal
// area.
struct TrianglePartition {
  Index first, size, count;

  TrianglePartition(Index first_col, Index n) : first(first_col), size(n - first_col) {
    const auto chunk_count = static_cast<std::size_t>(ceil_div(size, 2 * tuning.chunk_size));
    count = std::min<Index>(16, std::bit_ceil(chunk_count));
  }

  Index start(Index partition) const {
    if (partition == 0 || partition == count) return partition == 0 ? first : first + size;
    return first + size -
           static_cast<Index>(double(size) * sqrt(1 - double(partition) / double(count)));
  }
};

template <class Scalar>
class HermitianProduct {
 public:
  explicit HermitianProduct(MatrixView<Scalar> m)
      : m_(m), scratch_(m.block_count() * (1 + TrianglePartition(0, m.cols).count)) {}

  // y += M u, restricted to the rows and columns from k on. `u` must be zero above row k.
  void accumulate(Index k, MatrixView<Scalar> u, MatrixView<Scalar> y, ThreadTeam& team) const {
    const Index block_count = m_.block_count();
    for (Index block = k / m_.block_rows; block < block_count; ++block)
      scratch_[block] = compute_left_forms(conj(u.data[block]));
    const TrianglePartition partitions(k, m_.cols);
    // Alternate passes run in reverse, to start on the columns that the previous pass left in the
    // cache.
    const bool reversed = k % 2 == 1;
    team.for_each(
        partitions.count,
        [&](Index partition) {
          accumulate_columns(partitions.start(partition), partitions.start(partition + 1), reversed,
                             u, y, get_partial_sums(partition));
        },
        reversed);
    for (Index partition = 0; partition < partitions.count; ++partition) {
      for (Index block = partitions.start(partition) / m_.block_rows; block < block_count; ++block)
        y.data[block] =
            add_combined_forms(y.data[block], get_partial_sums(partition)[block], Simd(1));
    }
  }

 private:
  using Simd = LanesOf<Scalar>;

  LinearForms<Simd>* get_partial_sums(Index partition) const {
    return &scratch_[(1 + partition) * m_.block_count()];
  }

  // Processes columns [begin, end) of M. Writes the product of the stored lower part with `u` to
  // `sums`, and adds the product of the implied upper part with `u` to `y`.
  void accumulate_columns(Index begin, Index end, bool reversed, MatrixView<Scalar> u,
                          MatrixView<Scalar> y, LinearForms<Simd>* sums) const {
    const MatrixView<Scalar> m = m_;
    const Index block_count = m.block_count();
    const LinearForms<Simd>* const conjugates = scratch_.data();
    const LinearForms<Simd> zero = compute_left_forms(Block<Scalar>::zero());
    for (Index block = begin / m.block_rows; block < block_count; ++block) sums[block] = zero;
    for (Index index = begin; index < end; ++index) {
      const Index col = reversed ? begin + end - 1 - index : index;
      const Index diagonal_block = col / m.block_rows;
      const Block<Scalar>* const column = m[col];
      LinearForms<Simd> weight = compute_right_forms(broadcast(u.get(col)));
      add_form_products(sums[diagonal_block], compute_left_forms(column[diagonal_block]), weight);
      if (diagonal_block + 1 == block_count) continue;
      LinearForms<Simd> inner_product_forms = zero;
      for (Index block = diagonal_block + 1; block < block_count; ++block) {
        Block<Scalar> entry = column[block];
        add_form_products(inner_product_forms, conjugates[block], compute_right_forms(entry));
        add_form_products(sums[block], compute_left_forms(entry), weight);
      }
      const Block<Scalar> total =
          add_combined_forms(Block<Scalar>::zero(), inner_product_forms, Simd(1));
      y.set(col, 0, y.get(col) + conj(reduce_sum_rows<Scalar>(total)));
    }
  }

  MatrixView<Scalar> m_;
  // compute_left_forms(conj(u)) for each block of the input vector u (see core/linear_forms.hpp),
  // followed by the partial sums of M u for each range of columns.
  Buffer<LinearForms<Simd>> scratch_;
};

}  // namespace qsvd
