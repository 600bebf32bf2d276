// Distributes a batch over the threads and, if its matrices are small, over the SIMD lanes. A group
// is the set of matrices that one kernel call processes: one matrix, or one matrix per lane.
#pragma once

#include "qsvd/core/problem.hpp"
#include "qsvd/core/strided.hpp"
#include "qsvd/core/tuning_parameters.hpp"
#include "qsvd/householder/householder_sequence.hpp"

namespace qsvd {

inline bool should_use_lanes(Index count, Index rows, Index cols) {
  return rows * cols <=
         std::min(tuning.max_lane_entries, (count - 1) * tuning.lane_entries_per_matrix);
}

// Calls body(type tag of Scalar, first batch index, context) for each group of matrices that one
// kernel call processes. Groups run in parallel. If there are more threads than groups, each
// group's context receives a share of the threads.
template <class Scalar, class Body>
void for_each_group_of(Index count, double seconds_per_matrix, ExecutionContext context,
                       const Body& body) {
  constexpr Index size = matrices_per_group<Scalar>;
  const Index group_count = ceil_div(count, size);
  const ExecutionContext inner_context =
      context.limit_threads(context.thread_count() / group_count);
  // Each parallel task processes enough consecutive groups of matrices for about 20 microseconds of
  // work, so that threads rarely write to the same cache line.
  const Index groups_per_task =
      std::max<Index>(1, static_cast<Index>(20e-6 / (seconds_per_matrix * size)));
  parallel_for(context.limit_threads_by_cost(seconds_per_matrix * static_cast<double>(count)),
               ceil_div(group_count, groups_per_task), [&](Index task) {
                 for (Index group = task * groups_per_task;
                      group < std::min(group_count, (task + 1) * groups_per_task); ++group) {
                   body(std::type_identity<Scalar>{}, group * size, inner_context);
                 }
               });
}

inline double estimate_factorization_seconds(const StridedBatch& a) {
  return estimate_seconds(a.rows.size, a.cols.size, 2 * std::min(a.rows.size, a.cols.size) + 50);
}

template <class Real, class Body>
void for_each_group(const StridedBatch& a, double seconds_per_matrix, ExecutionContext context,
                    const Body& body) {
  if (should_use_lanes(a.count(), a.rows.size, a.cols.size))
    return for_each_group_of<Lanes<Real>>(a.count(), seconds_per_matrix, context, body);
  for_each_group_of<Real>(a.count(), seconds_per_matrix, context, body);
}

// Records the lowest batch index at which a kernel fails, regardless of thread scheduling.
class FirstFailure {
 public:
  // Records `failure_mask` for the group that starts at batch index `first`. Returns whether any
  // matrix of the group failed.
  template <class Mask>
  bool record(Mask failure_mask, Index first) {
    if (!any(failure_mask)) return false;
    if constexpr (!std::is_same_v<Mask, bool>) {
      const auto past_last_lane = Mask(RealOf<Mask>(Mask::width));
      first += static_cast<Index>(-reduce_max(-select(failure_mask, Mask::iota(), past_last_lane)));
    }
    for (Index current = first_index_;
         first < current && !first_index_.compare_exchange_weak(current, first);) {
    }
    return true;
  }

  bool has_failure_before(Index batch_index) const { return first_index_ < batch_index; }
  Index batch_index() const { return first_index_ == no_failure ? -1 : first_index_.load(); }

 private:
  static constexpr Index no_failure = std::numeric_limits<Index>::max();
  std::atomic<Index> first_index_{no_failure};
};

template <class Scalar>
SubmatrixTransfer<Scalar> make_group_writer(const MatrixGroup<Scalar>& group) {
  return [&group](MatrixView<Scalar> submatrix, Index row, Index col) {
    group.store(submatrix, row, col);
  };
}

// A factorisation problem that loads one group of the batch `a`, and stores the left factor in `u`.
template <class Scalar>
struct GroupProblem : FactorizationProblem<Scalar> {
  MatrixGroup<Scalar> input, left;

  GroupProblem(const StridedBatch& a, const StridedBatch& u, Index first, ExecutionContext context)
      : FactorizationProblem<Scalar>{a.rows.size, a.cols.size, {}, u.cols.size, {}},
        input(a, first, context),
        left(u, first, context) {
    this->load = [this](MatrixView<Scalar> submatrix, Index row, Index col) {
      input.load(submatrix, row, col);
    };
    this->store_left = make_group_writer(left);
  }
  GroupProblem(const GroupProblem&) = delete;
};

}  // namespace qsvd
