// B = U S V^T for a real bidiagonal B, by divide and conquer (Gu and Eisenstat, 1995).
//
// Removing the middle row splits B into two bidiagonal matrices, of which the upper has one more
// column than rows. In the bases of their singular vectors, B is a diagonal matrix plus the
// transformed middle row z, and secular.hpp factors such a matrix. Deflation comes first: a
// diagonal entry whose z is negligible is already a singular value of B, and if two entries nearly
// agree, a rotation zeroes the z of one. The computation is in float64 for either precision.
#pragma once

#include "qsvd/bidiagonal/bidiagonal.hpp"
#include "qsvd/bidiagonal/real_vectors.hpp"
#include "qsvd/bidiagonal/secular.hpp"
#include "qsvd/runtime/thread_team.hpp"

namespace qsvd {
namespace divide_detail {

using Simd = Lanes<double>;

// A range of rows of U or V, packed in strips for the matrix product that merges two subproblems.
class PackedRows {
 public:
  // Packs rows [first, end) of the columns columns[first_slot] to columns[end_slot - 1] of
  // `source_matrix`.
  PackedRows(const RealMatrix<double>& source_matrix, Index first, Index end, const Index* columns,
             Index first_slot, Index end_slot, double* storage, ThreadTeam& team)
      : first_(first),
        rows_(end - first),
        slot_(first_slot),
        depth_(end_slot - first_slot),
        strips_(storage) {
    const auto ranges =
        Partition::split_per_thread(depth_, tuning.chunk_size / 8, 1, team.thread_count());
    team.for_each_range(ranges, [&](Index start, Index count) {
      for (Index col = start; col < start + count; ++col) {
        const double* const source = &source_matrix(first, columns[first_slot + col]);
        for (Index row = 0; row < rows_; row += height) {
          QSVD_UNROLL for (Index k = 0; k < height; k += Simd::width) {
            const Simd entries = row + k < rows_ ? Simd::load(source + row + k) : 0.0;
            entries.store(strips_ + row * depth_ + col * height + k);
          }
        }
      }
    });
  }

  double* end() const { return strips_ + ceil_div(rows_, height) * height * depth_; }

  // Sets column targets[j] of `destination` to factors[j] times the product of the packed rows with
  // lane j of `weights`.
  void multiply(const Simd* weights, Simd factors, const RealMatrix<double>& destination,
                const Index* targets, Index count) const {
    for (Index row = 0; row < rows_; row += height) {
      Simd sums[Simd::width][register_count];
      QSVD_UNROLL for (auto& column : sums) { QSVD_UNROLL for (Simd& sum : column) sum = 0.0; }
      const Simd* strip = reinterpret_cast<const Simd*>(strips_ + row * depth_);
      const double* weight = reinterpret_cast<const double*>(weights + slot_);
      for (Index step = 0; step < depth_; ++step, strip += register_count, weight += Simd::width) {
        QSVD_UNROLL for (Index j = 0; j < Simd::width; ++j) {
          QSVD_UNROLL for (Index k = 0; k < register_count; ++k) sums[j][k] =
              add_mul(sums[j][k], strip[k], weight[j]);
        }
      }
      QSVD_UNROLL for (Index j = 0; j < Simd::width; ++j) {
        QSVD_UNROLL for (Index k = 0; k < register_count; ++k) {
          const Index top = row + k * Simd::width;
          if (j >= count || top >= rows_) continue;
          double* const target = &destination(first_ + top, targets[j]);
          const Simd entries = sums[j][k] * reinterpret_cast<const double*>(&factors)[j];
          select(Simd::iota() < double(rows_ - top), entries, Simd::load(target)).store(target);
        }
      }
    }
  }

  static constexpr Index register_count = Simd::width > 2 ? 3 : 4,
                         height = register_count * Simd::width;

 private:
  Index first_, rows_, slot_, depth_;
  double* strips_;
};

inline Index find_middle(Index first, Index end) { return (first + end) / 2; }

class Solver {
 public:
  // The solver writes the singular values, unsorted, to the diagonal of `b`, and the vectors to the
  // corresponding columns of `vectors`. `packed` is scratch memory of compute_packed_size()
  // elements for the largest subproblem.
  Solver(Bidiagonal<double>& b, RealVectors<double>& vectors, double epsilon, double* packed,
         ThreadTeam& team)
      : d_(b.diagonal.data()),
        e_(b.upper.data()),
        u_(vectors.u),
        v_(vectors.v),
        epsilon_(epsilon),
        team_(team),
        secular_(b.size),
        z_(b.size),
        indices_(5 * b.size),
        order_(indices_.data()),
        nondeflated_(order_ + b.size),
        columns_(nondeflated_ + b.size),
        slots_(columns_ + b.size),
        halves_(slots_ + b.size),
        packed_(packed) {}

  static Index compute_packed_size(Index rows, const RealVectors<double>& vectors) {
    return (ceil_div(rows, Simd::width) * Simd::width + 2 * PackedRows::height) * rows *
           (vectors.u.size() > 0 ? 2 : 1);
  }

  // Solves the subproblem of rows [first, end). If `has_extra_column`, the subproblem has one more
  // column than rows, and that column of V becomes a null vector. The subproblems `solved_depth`
  // recursion levels down are already solved; a negative depth means that none are.
  void solve(Index first, Index end, bool has_extra_column, Index solved_depth = -1) {
    if (first == end || solved_depth == 0) return;
    const Index middle = find_middle(first, end);
    solve(first, middle, true, solved_depth - 1);
    solve(middle + 1, end, has_extra_column, solved_depth - 1);
    const double scale_factor = form_middle_row(first, middle, end, has_extra_column);
    if (scale_factor == 0) return;
    deflate(first, middle, end, has_extra_column, scale_factor);
    if (secular_.size > 1) return merge(first, middle, end, has_extra_column, scale_factor);
    d_[middle] = abs(z_[middle]);
    if (z_[middle] < 0 && u_.size() > 0) u_(middle, middle) = -1;
  }

 private:
  // Bit flags that record whether a column of U and V may be nonzero in the upper or the lower half
  // of a subproblem's rows.
  static constexpr Index upper_half = 1, lower_half = 2, both_halves = 3;

  // Rotates columns `kept_col` and `zeroed_col` of V so that z[zeroed_col] becomes zero.
  GivensRotation<double> annihilate_z(Index kept_col, Index zeroed_col, double z_zeroed,
                                      Index first, Index end, double scale_factor) {
    const auto rotation = make_rotation(z_[kept_col] / scale_factor, z_zeroed / scale_factor, true);
    z_[kept_col] = rotation.length * scale_factor;
    v_.rotate_rows(first, end, kept_col, zeroed_col, rotation.cosine, rotation.sine);
    return rotation;
  }

  // Computes `z_`, the subproblem's middle row in the basis of the right singular vectors of its
  // two halves, and sets d_[middle] = 0. Returns the largest absolute entry of the subproblem, or
  // zero if all entries are subnormal.
  double form_middle_row(Index first, Index middle, Index end, bool has_extra_column) {
    const double alpha = std::exchange(d_[middle], 0), beta = e_[middle];
    double scale_factor = max(abs(alpha), abs(beta));
    for (Index j = first; j < end; ++j) {
      z_[j] = j <= middle ? alpha * v_(middle, j) : beta * v_(middle + 1, j);
      halves_[j] = j < middle ? upper_half : j > middle ? lower_half : both_halves;
      scale_factor = max(scale_factor, d_[j]);
    }
    if (scale_factor < Limits<double>::min()) return 0;
    if (has_extra_column)
      annihilate_z(middle, end, beta * v_(middle + 1, end), first, end + 1, scale_factor);
    return scale_factor;
  }

  // Stores in `nondeflated_` the columns that enter the secular equation, in ascending order of d.
  void deflate(Index first, Index middle, Index end, bool has_extra_column, double scale_factor) {
    const double tolerance = epsilon_ * scale_factor;
    Index count = 0;
    for (Index j = first; j < end; ++j) {
      if (j != middle && abs(z_[j]) > tolerance) order_[count++] = j;
    }
    std::sort(order_, order_ + count,
              [this](Index i, Index j) { return std::pair(d_[i], i) < std::pair(d_[j], j); });
    Index& size = secular_.size = 1;
    nondeflated_[0] = middle;
    for (Index index = 0; index < count; ++index) {
      const Index j = order_[index], previous = nondeflated_[size - 1];
      if (d_[j] - d_[previous] > tolerance) {
        nondeflated_[size++] = j;
        continue;
      }
      const auto rotation =
          annihilate_z(previous, j, z_[j], first, end + has_extra_column, scale_factor);
      if (previous != middle && u_.size() > 0)
        u_.rotate_rows(first, end, previous, j, rotation.cosine, rotation.sine);
      halves_[previous] |= halves_[j];
    }
  }

  void merge(Index first, Index middle, Index end, bool has_extra_column, double scale_factor) {
    const Index size = secular_.size, register_count = ceil_div(size, Simd::width);
    const double inverse_scale = std::ldexp(1.0, -std::ilogb(scale_factor));
    for (Index i = 0; i < size; ++i) {
      secular_.d[i] = d_[nondeflated_[i]] * inverse_scale;
      secular_.z[i] = z_[nondeflated_[i]] * inverse_scale;
    }
    constexpr double min_z = Limits<double>::epsilon() / 4;
    if (abs(secular_.z[0]) < min_z) secular_.z[0] = min_z;
    secular_.finalize();

    // Orders the singular vector columns by where they are nonzero: the upper half of the rows,
    // both halves, then the lower half. Each half then needs one contiguous range of columns.
    Index starts[4] = {};
    for (Index segment = 0; const Index half : {upper_half, both_halves, lower_half}) {
      Index slot = starts[segment];
      for (Index i = 0; i < size; ++i) {
        if (halves_[nondeflated_[i]] == half) columns_[slots_[i] = slot++] = nondeflated_[i];
      }
      starts[++segment] = slot;
    }
    const bool with_u = u_.size() > 0;
    const PackedRows v_upper(v_, first, middle + 1, columns_, 0, starts[2], packed_, team_);
    const PackedRows v_lower(v_, middle + 1, end + has_extra_column, columns_, starts[1], size,
                             v_upper.end(), team_);
    const PackedRows u_upper(u_, first, middle + 1, columns_, 0, with_u * starts[2], v_lower.end(),
                             team_);
    const PackedRows u_lower(u_, middle + 1, end, columns_, with_u * starts[1], with_u * size,
                             u_upper.end(), team_);

    const auto for_each_register_range = [&](const auto& body) {
      team_.for_each_chunk(register_count, ceil_div(tuning.chunk_size, 2 * Simd::width), 1,
                           [&](Index start, Index count) { body(start * Simd::width, count); });
    };
    for_each_register_range([&](Index j, Index count) {
      for (; count-- > 0; j += Simd::width) secular_.solve(j);
    });
    for_each_register_range([&](Index i, Index count) {
      for (; count-- > 0; i += Simd::width) secular_.recompute_z(i);
    });
    for_each_register_range([&](Index j, Index count) {
      const Buffer<Simd> weights(2 * size);
      for (; count-- > 0; j += Simd::width) {
        const auto [v_squared_norm, u_squared_norm] =
            secular_.compute_vectors(j, slots_, &weights[0], &weights[size]);
        for (const PackedRows* rows : {&v_upper, &v_lower})
          rows->multiply(&weights[0], Simd(1.0) / sqrt(v_squared_norm), v_, nondeflated_ + j,
                         size - j);
        if (!with_u) continue;
        for (const PackedRows* rows : {&u_upper, &u_lower})
          rows->multiply(&weights[size], Simd(1.0) / sqrt(u_squared_norm), u_, nondeflated_ + j,
                         size - j);
      }
    });
    for (Index j = 0; j < size; ++j)
      d_[nondeflated_[j]] = secular_.get_singular_value(j) / inverse_scale;
  }

  double *d_, *e_;
  RealMatrix<double>&u_, &v_;
  double epsilon_;
  ThreadTeam& team_;
  SecularEquation secular_;
  Buffer<double> z_;
  Buffer<Index> indices_;
  Index *order_, *nondeflated_, *columns_, *slots_, *halves_;
  double* packed_;
};

// Returns the row range [first, end) of subproblem `index`, out of the 2^depth at that recursion
// depth.
inline std::pair<Index, Index> find_subproblem(Index size, Index depth, Index index) {
  Index first = 0, end = size;
  for (Index bit = depth; bit-- > 0;) {
    const Index middle = find_middle(first, end);
    if (index >> bit & 1)
      first = middle + 1;
    else
      end = middle;
  }
  return {first, end};
}

}  // namespace divide_detail

// On entry, `vectors` holds identity matrices, and U may have size 0. On exit, the diagonal of `b`
// holds the singular values in descending order, to an absolute error of `epsilon` times the
// largest.
inline void run_divide_and_conquer(Bidiagonal<double>& b, RealVectors<double>& vectors,
                                   double epsilon, ExecutionContext context) {
  using namespace divide_detail;
  const ExecutionContext parallel_context = context.limit_threads(count_useful_threads(b.size));
  const Buffer<double> packed(Solver::compute_packed_size(b.size, vectors));
  const auto solve = [&](Index first, Index end, Index solved_depth, double* scratch,
                         ExecutionContext solver_context) {
    ThreadTeam::run_parallel(solver_context, [&](ThreadTeam& team) {
      Solver(b, vectors, epsilon, scratch, team).solve(first, end, end < b.size, solved_depth);
    });
  };
  // Each thread first solves whole subproblems, which have disjoint columns. All threads then
  // cooperate on the remaining merges.
  Index depth = 0;
  while ((1 << depth) < parallel_context.thread_count() && (8 << depth) <= b.size) ++depth;
  parallel_for(parallel_context, depth > 0 ? 1 << depth : 0, [&](Index index) {
    const auto [first, end] = find_subproblem(b.size, depth, index);
    solve(first, end, -1, &packed[index * Solver::compute_packed_size(b.size >> depth, vectors)],
          context.limit_threads(1));
  });
  solve(0, b.size, depth > 0 ? depth : -1, packed.data(), parallel_context);
  sort_with_columns(b.diagonal.data(), b.size, descending, {&vectors.u, &vectors.v});
}

}  // namespace qsvd
