// Threads that busy-wait between the steps of one factorisation, since a step takes only
// microseconds.
#pragma once

#include "qsvd/runtime/execution_context.hpp"

namespace qsvd {

class ThreadTeam {
 public:
  // Calls leader(team) on the calling thread. The other threads of `context` wait for the tasks
  // that `leader` submits to the team.
  template <class Leader>
  static void run_parallel(ExecutionContext context, const Leader& leader) {
    ThreadTeam team(context);
    context.run_on_threads([&](int thread_index) {
      if (thread_index > 0) return team.run_worker_loop(thread_index);
      const StopGuard stop_guard{team};
      leader(team);
    });
  }

  // Calls body(index) in parallel for each index below `count`. A thread starts on the same range
  // of indices in every call, so its data is likely to be cached.
  template <class Body>
  void for_each(Index count, const Body& body, bool reversed = false) {
    if (count == 1) return body(0);
    if (context_.thread_count() == 1) {
      for (Index step = 0; step < count; ++step) {
        context_.poll_cancellation();
        body(reversed ? count - 1 - step : step);
      }
      return;
    }
    run_tasks(count, std::cref(body), reversed);
  }

  // Calls body(first, count) in parallel for chunks of at most about `max_size` items. The chunk
  // boundaries depend on the thread count.
  template <class Body>
  void for_each_chunk(Index item_count, Index max_size, Index alignment, const Body& body) {
    if (item_count > 0)
      for_each_range(Partition::split_by_max_size(item_count, max_size, alignment, thread_count()),
                     body);
  }

  // Calls body(first, count) in parallel for each range of `ranges`.
  template <class Body>
  void for_each_range(const Partition& ranges, const Body& body) {
    for_each(ranges.count(), [&](Index range) { body(ranges.start(range), ranges.size(range)); });
  }

  // Returns a chunk size of at most about `max_size` items that does not depend on the thread
  // count.
  static Index compute_chunk_size(Index item_count, Index max_size, Index alignment) {
    if (item_count <= max_size) return std::max<Index>(item_count, 1);
    return ceil_div(item_count, Partition::count_chunks(item_count, max_size) * alignment) *
           alignment;
  }

  int thread_count() const { return context_.thread_count(); }
  void poll_cancellation() const { context_.poll_cancellation(); }

 private:
  struct StopGuard {
    ThreadTeam& team;
    ~StopGuard() { team.stop_requested_.store(true, std::memory_order_relaxed); }
  };

  explicit ThreadTeam(ExecutionContext context)
      : context_(context), queues_(context.thread_count() > 1 ? context.thread_count() : 0) {}

  void run_tasks(Index count, std::function<void(Index)> task, bool reversed) {
    task_ = std::move(task);
    pending_count_.store(count, std::memory_order_relaxed);
    queues_.fill(count, reversed);
    process_queues(0);
    spin_until([this] { return pending_count_.load(std::memory_order_acquire) == 0; });
    if (exception_) std::rethrow_exception(exception_);
  }

  // Runs queued tasks until a stop is requested. While idle, the thread reads only its own queue
  // and `stop_requested_`, which causes no cache-coherence traffic.
  void run_worker_loop(int thread_index) {
    const auto is_stop_requested = [this] {
      return stop_requested_.load(std::memory_order_relaxed);
    };
    while (!is_stop_requested()) {
      spin_until([&] { return queues_.has_work(thread_index) || is_stop_requested(); });
      process_queues(thread_index);
    }
  }

  void process_queues(int thread_index) {
    Index finished_count = 0;
    queues_.drain(thread_index, [&](Index index) {
      run_task(index);
      ++finished_count;
    });
    if (finished_count > 0) pending_count_.fetch_sub(finished_count, std::memory_order_release);
  }

  // Runs task `index`, and stores any exception. The submitting thread rethrows the exception only
  // after all tasks have finished, because they may reference its stack.
  void run_task(Index index) {
    try {
      context_.poll_cancellation();
      task_(index);
    } catch (...) {
      if (!failed_.exchange(true)) exception_ = std::current_exception();
    }
  }

  ExecutionContext context_;
  IndexQueues queues_;
  std::function<void(Index)> task_;
  std::exception_ptr exception_;
  std::atomic<bool> failed_{false};
  alignas(64) std::atomic<Index> pending_count_{0};
  alignas(64) std::atomic<bool> stop_requested_{false};
};

}  // namespace qsvd
