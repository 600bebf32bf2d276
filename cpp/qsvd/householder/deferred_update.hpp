// One factor, F or G, of the deferred update A - F G^H within a panel of a blocked reduction.
//
// Each step of the panel appends two columns to each factor. Until the update is applied, the
// product of the updated matrix with a vector x is A x - F (G^H x). `compute_products` computes
// G^H x, and `subtract` subtracts the product with F.
#pragma once

#include "qsvd/core/column_kernels.hpp"
#include "qsvd/runtime/thread_team.hpp"

namespace qsvd {

// A matrix that grows by appending columns, of which `cols` are in use. To save work, methods skip
// the SIMD blocks of rows that lie above their `row` argument.
template <class Real>
class DeferredFactor : public Matrix<Real> {
 public:
  DeferredFactor(Index row_count, Index capacity)
      : Matrix<Real>(row_count, capacity), products_(capacity) {
    this->cols = 0;
  }

  // Returns column cols + offset, which is not yet in use. Its contents are undefined.
  MatrixView<Real> get_unused_column(Index offset) const {
    return this->column(this->cols + offset);
  }

  void commit_column() { ++this->cols; }
  void append(MatrixView<Real> vector, Index row) {
    copy_matrix(vector.rows_from_block_of(row), this->column(this->cols++).rows_from_block_of(row));
  }

  // target -= sum over j of (column j) * weight(j), restricted to the rows of `target`.
  template <class Weight>
  void subtract(const Weight& weight, Index row, MatrixView<Real> target) const {
    add_all_columns(
        this->top_rows(target.rows).rows_from_block_of(row),
        [&](Index col) { return -weight(col); }, target.rows_from_block_of(row));
  }

  // Sets get_product(j) to vector^H * (column j), for each column j in use.
  void compute_products(Index row, MatrixView<Real> vector, ThreadTeam& team) const {
    const int thread_count =
        vector.rows - row < tuning.parallel_column_min_rows ? 1 : team.thread_count();
    const auto ranges =
        Partition::split_per_thread(this->cols, column_group_size, column_group_size, thread_count);
    team.for_each_range(ranges, [&](Index start, Index count) {
      for_each_column_group(start, start + count, [&](Index first, auto size) {
        compute_inner_products<size()>(vector.rows_from_block_of(row),
                                       this->columns_from(first).rows_from_block_of(row),
                                       &products_[first]);
      });
    });
  }

  const Quaternion<Real>& get_product(Index col) const { return products_[col]; }

 private:
  Buffer<Quaternion<Real>> products_;
};

}  // namespace qsvd
