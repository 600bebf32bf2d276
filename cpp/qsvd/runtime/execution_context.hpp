// The threads and the cancellation (Ctrl-C) state of one call from Python. Threads exist only
// during the call, so `fork` is safe.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <thread>
#include <utility>

#include "qsvd/runtime/index_queues.hpp"
#include "qsvd/runtime/partition.hpp"
#include "qsvd/runtime/thread_pool.hpp"

namespace qsvd {

// Thrown to unwind a kernel after Ctrl-C, or after another thread of the same call has failed.
struct CancelledError {};

class Cancellation {
 public:
  // `is_interrupted` is called at most once per `poll_interval`, and only on the constructing
  // thread.
  explicit Cancellation(bool (*is_interrupted)()) : is_interrupted_(is_interrupted) {}

  void request() { requested_.store(true, std::memory_order_relaxed); }

  bool is_requested() {
    if (requested_.load(std::memory_order_relaxed)) return true;
    if (std::this_thread::get_id() != owner_) return false;
    const Clock::time_point now = Clock::now();
    if (next_check_ && now < *next_check_) return false;
    // The first poll starts the interval, so that a call without polls never reads the clock.
    if (!std::exchange(next_check_, now + poll_interval) || !is_interrupted_()) return false;
    request();
    return true;
  }

  static constexpr std::chrono::milliseconds poll_interval{50};

 private:
  using Clock = std::chrono::steady_clock;
  bool (*is_interrupted_)();
  std::thread::id owner_ = std::this_thread::get_id();
  std::optional<Clock::time_point> next_check_;
  std::atomic<bool> requested_{false};
};

// The cancellation flag and the thread pool that all execution contexts of one call share.
struct CallState {
  Cancellation cancellation;
  ThreadPool pool;

  CallState(bool (*is_interrupted)(), int thread_count)
      : cancellation(is_interrupted), pool(thread_count - 1) {}
};

// A handle to the call's state, with a thread limit. Kernels pass the handle by value.
class ExecutionContext {
 public:
  ExecutionContext(CallState& call, int thread_count) : call_(&call), thread_count_(thread_count) {}

  int thread_count() const { return thread_count_; }

  // Returns a copy of this context that uses at most `thread_count` threads.
  ExecutionContext limit_threads(Index thread_count) const {
    return {*call_, static_cast<int>(std::clamp<Index>(thread_count, 1, thread_count_))};
  }

  // Returns a copy of this context whose threads each get at least `min_seconds_per_thread` of
  // work. `seconds` is the estimated single-threaded run time.
  ExecutionContext limit_threads_by_cost(double seconds) const {
    constexpr double min_seconds_per_thread = 100e-6;
    return limit_threads(
        static_cast<Index>(std::min<double>(seconds / min_seconds_per_thread, thread_count_)));
  }

  // Throws CancelledError if the call has been cancelled. Reads the clock, so avoid calling this
  // function in inner loops.
  void poll_cancellation() const {
    if (call_->cancellation.is_requested()) throw CancelledError{};
  }

  // Calls body(thread_index) once for each index below thread_count(). Index 0 runs on the calling
  // thread. The other indices may run only after index 0 returns, so `body` must not wait for
  // another index to start.
  template <class Body>
  void run_on_threads(const Body& body) const {
    if (thread_count_ == 1) return body(0);
    run_on_pool(std::cref(body));
  }

 private:
  void run_on_pool(const ThreadPool::Task& body) const {
    Cancellation& cancellation = call_->cancellation;
    std::exception_ptr exception;
    std::atomic_flag failed;
    const auto run_and_catch = [&](int thread_index) {
      try {
        body(thread_index);
      } catch (const CancelledError&) {
      } catch (...) {
        if (!failed.test_and_set()) exception = std::current_exception();
        cancellation.request();
      }
    };
    call_->pool.run(thread_count_, std::cref(run_and_catch), [&] { cancellation.is_requested(); });
    if (exception) std::rethrow_exception(exception);
    poll_cancellation();
  }

  CallState* call_;
  int thread_count_;
};

// A parallel loop over the indices 0 to count - 1. Each thread calls make_worker() once, so that
// the worker can own scratch memory, and then calls worker(index) for each index that it claims.
template <class MakeWorker>
void parallel_for_with_state(ExecutionContext context, Index count, const MakeWorker& make_worker) {
  if (count <= 0) return;
  const ExecutionContext parallel_context = context.limit_threads(count);
  const auto process_index = [&](auto& worker, Index index) {
    if (index > 0) context.poll_cancellation();
    worker(index);
  };
  if (parallel_context.thread_count() == 1) {
    auto worker = make_worker();
    for (Index index = 0; index < count; ++index) process_index(worker, index);
    return;
  }
  IndexQueues queues(parallel_context.thread_count());
  queues.fill(count, false);
  parallel_context.run_on_threads([&](int thread_index) {
    if (queues.is_empty()) return;
    auto worker = make_worker();
    queues.drain(thread_index, [&](Index index) { process_index(worker, index); });
  });
}

template <class Body>
void parallel_for(ExecutionContext context, Index count, const Body& body) {
  parallel_for_with_state(context, count, [&] { return std::cref(body); });
}

// Calls body(first, count) in parallel for each range of `ranges`.
template <class Body>
void parallel_for_ranges(ExecutionContext context, const Partition& ranges, const Body& body) {
  parallel_for(context, ranges.count(),
               [&](Index range) { body(ranges.start(range), ranges.size(range)); });
}

}  // namespace qsvd
