// The maximal correlation coefficient: the second singular value of Q_ij = p_ij / sqrt(px_i py_j),
// where p is the normalised co-occurrence matrix, and px and py are its marginals.
//
// The first singular value is 1, with the vectors sqrt(px) and sqrt(py). Subtracting that rank-one
// term from Q leaves a matrix B whose largest singular value is the coefficient. The Lanczos method
// on B B^T finds that value in a few dozen matrix-vector products.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "qsvd/glcm/levels.hpp"

namespace qsvd::glcm {

// The tridiagonal matrix T of the Lanczos method. Its eigenvalues lie in [0, 1].
struct LanczosMatrix {
  std::vector<double> diagonal, off_diagonal;  // off_diagonal[k] is entry (k, k + 1).

  // Multisection search: x exceeds every eigenvalue if all pivots of x I - T are positive. Each
  // iteration tests 16 values of x, and keeps the subinterval in which the test result changes.
  double compute_largest_eigenvalue() const {
    using Trials = Eigen::Array<double, 16, 1>;
    double low = *std::max_element(diagonal.begin(), diagonal.end());
    double width = 2 * *std::max_element(off_diagonal.begin(), off_diagonal.end());
    while (width > 1e-15 * low + 1e-40) {
      width /= 17;
      const Trials trials = low + width * Trials::LinSpaced(1, 16);
      Trials pivots = trials - diagonal[0];
      for (std::size_t k = 1; k < diagonal.size(); ++k) {
        // Clamping the divisor at 1e-200 makes all pivots after a non-positive pivot negative.
        pivots =
            trials - diagonal[k] - off_diagonal[k - 1] * off_diagonal[k - 1] / pivots.max(1e-200);
      }
      low += width * static_cast<double>((pivots <= 0).count());
    }
    return low;
  }

  // Returns a bound on the distance from `eigenvalue` to an eigenvalue of B B^T: the last entry of
  // the unit eigenvector times the next off-diagonal entry. The recurrence starts from the last
  // row, which is the stable direction.
  double compute_error_bound(double eigenvalue) const {
    double below = 0, entry = 1, squares = 1;
    for (std::size_t k = diagonal.size() - 1; k > 0; --k) {
      const double above =
          ((eigenvalue - diagonal[k]) * entry - off_diagonal[k] * below) / off_diagonal[k - 1];
      below = entry;
      entry = above;
      squares += entry * entry;
    }
    return off_diagonal.back() / std::sqrt(squares);
  }
};

class MaximalCorrelation {
 public:
  // Returns the maximal correlation coefficient of a `levels` x `levels` co-occurrence matrix.
  // for_each(visit) must call visit(i, j, count) for its cells. Repeated cells are summed.
  template <class ForEach>
  double operator()(int levels, const ForEach& for_each) {
    // Union-find on the bipartite graph whose nodes are the rows and columns, and whose edges are
    // the nonzero cells.
    node_indices_.assign(2 * levels, -1);
    parent_.clear();
    Index rows = 0, columns = 0, component_count = 0;
    matrix_indices_.clear();
    const auto find_or_add_node = [&](int index, Index& index_count) {
      if (node_indices_[index] < 0) {
        node_indices_[index] = static_cast<int>(parent_.size());
        parent_.push_back(node_indices_[index]);
        matrix_indices_.push_back(index_count++);
        ++component_count;
      }
      return find_root(node_indices_[index]);
    };
    for_each([&](int i, int j, double) {
      const int row = find_or_add_node(i, rows), column = find_or_add_node(levels + j, columns);
      component_count -= row != column;
      parent_[column] = row;
    });
    // Each connected component contributes a singular value of 1.
    if (component_count > 1) return 1;
    if (rows < 2 || columns < 2) return 0;

    // Zero rows pad the matrix to a multiple of the SIMD width, and do not change the singular
    // values.
    matrix_.setZero(ceil_div(rows, 8) * 8, columns);
    for_each([&](int i, int j, double count) {
      matrix_(matrix_indices_[node_indices_[i]], matrix_indices_[node_indices_[levels + j]]) +=
          count;
    });
    const Eigen::VectorXd row_roots = matrix_.rowwise().sum().cwiseSqrt();
    const Eigen::VectorXd row_scales =
        (row_roots.array() > 0).select(row_roots.array().inverse(), 0);
    const double total = matrix_.sum();
    for (auto column : matrix_.colwise()) {
      const double column_root = std::sqrt(column.sum());
      column =
          column.cwiseProduct(row_scales) * (1 / column_root) - column_root / total * row_roots;
    }
    return std::min(std::sqrt(compute_largest_gram_eigenvalue()), 1.0);
  }

 private:
  int find_root(int node) {
    while (parent_[node] != node) node = parent_[node] = parent_[parent_[node]];
    return node;
  }

  double compute_largest_gram_eigenvalue() {
    const Index size = matrix_.rows();
    basis_.resize(size, size);
    lanczos_.diagonal.clear();
    lanczos_.off_diagonal.clear();
    // A pseudo-random start vector has a component along every eigenvector.
    std::minstd_rand generator;
    Eigen::VectorXd next(size), products(size);
    for (double& entry : next) entry = static_cast<double>(generator()) / 0x1p30 - 1;
    for (Index step_count = 1;; ++step_count) {
      const auto current_basis = basis_.leftCols(step_count);
      basis_.col(step_count - 1) = next.normalized();
      // Computes next = B (B^T q) for the latest basis vector q, reading each column of B once.
      double squares = 0;
      next.setZero();
      for (const auto column : matrix_.colwise()) {
        const double weight = column.dot(basis_.col(step_count - 1));
        next += weight * column;
        squares += weight * weight;
      }
      for (int pass = 0; pass < 2; ++pass) {
        products.head(step_count).noalias() = current_basis.transpose() * next;
        next.noalias() -= current_basis * products.head(step_count);
      }
      lanczos_.diagonal.push_back(squares);
      lanczos_.off_diagonal.push_back(next.norm());
      const bool is_exhausted = step_count == size || !(next.norm() > 1e-14 * lanczos_.diagonal[0]);
      if (!is_exhausted && (step_count % 8 != 0 || step_count < 16)) continue;
      const double eigenvalue = lanczos_.compute_largest_eigenvalue();
      if (is_exhausted || lanczos_.compute_error_bound(eigenvalue) <= 1e-10 * eigenvalue)
        return eigenvalue;
    }
  }

  // The graph node of each row and column level, and each node's parent in the union-find forest.
  std::vector<int> node_indices_, parent_;
  std::vector<Index> matrix_indices_;  // Each node's row or column index in `matrix_`.
  Eigen::MatrixXd matrix_, basis_;
  LanczosMatrix lanczos_;
};

}  // namespace qsvd::glcm
