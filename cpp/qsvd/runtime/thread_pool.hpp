// The worker threads of one call from Python. The threads start on first use, run every parallel
// region of the call, and are joined when the call ends, so `fork` is safe.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "qsvd/runtime/spin.hpp"

namespace qsvd {

class ThreadPool {
 public:
  using Task = std::function<void(int)>;

  explicit ThreadPool(int max_workers) : max_workers_(max_workers) {}

  // Stops the workers and joins them in order. Each worker's `thread` is assigned by its parent
  // worker, which precedes it in `workers_` and so is joined first. This avoids a data race.
  ~ThreadPool() {
    for (const auto& worker : workers_) worker->set_state(State::stopped);
    for (const auto& worker : workers_) {
      if (worker->thread.joinable()) worker->thread.join();
    }
  }

  // Calls task(thread_index) once for each index below `thread_count`. The calling thread runs
  // index 0, and then every index that no worker has started. So a parallel region never waits for
  // a thread to start, and nested regions never exceed `max_workers_`. While waiting for the
  // workers, the caller calls `poll_cancellation` periodically. Neither callback may throw.
  void run(int thread_count, const Task& task, const std::function<void()>& poll_cancellation) {
    const std::vector<Worker*> workers = assign_workers(thread_count - 1, task);
    task(0);
    for (int thread_index = static_cast<int>(workers.size()) + 1; thread_index < thread_count;
         ++thread_index)
      task(thread_index);
    for (Worker* worker : workers) {
      if (worker->change_state(State::assigned, State::idle)) task(worker->thread_index);
    }
    for (Worker* worker : workers)
      worker->wait_until([&] { return worker->state == State::idle; }, poll_cancellation);
    const std::lock_guard lock(mutex_);
    for (Worker* worker : workers) worker->task = nullptr;
  }

 private:
  enum class State { idle, assigned, running, stopped };

  struct Worker {
    std::atomic<State> state{State::idle};
    // `task` is null unless a parallel region has reserved this worker.
    const Task* task = nullptr;
    int thread_index = 0;
    std::vector<Worker*> children;  // The workers whose threads this worker starts.
    std::thread thread;
    std::mutex mutex;
    std::condition_variable state_changed;

    bool change_state(State from, State to) { return state.compare_exchange_strong(from, to); }

    void set_state(State value) {
      {
        const std::lock_guard lock(mutex);
        state = value;
      }
      state_changed.notify_all();
    }

    // Waits until `condition` is true. Spins for 2 ms, which covers short serial steps between
    // parallel regions, and then blocks on the condition variable.
    template <class Condition>
    void wait_until(const Condition& condition, const std::function<void()>& poll_cancellation) {
      using Clock = std::chrono::steady_clock;
      const auto deadline = Clock::now() + std::chrono::milliseconds(2);
      spin_until([&] { return condition() || Clock::now() > deadline; });
      while (!condition()) {
        poll_cancellation();
        std::unique_lock lock(mutex);
        state_changed.wait_for(lock, std::chrono::milliseconds(25), condition);
      }
    }

    // If thread creation fails, ThreadPool::run executes this worker's tasks on the calling thread.
    void start() noexcept {
      try {
        thread = std::thread([this] { run_worker_loop(); });
      } catch (const std::exception&) {
      }
    }

    void run_worker_loop() {
      for (Worker* child : children) {
        if (state != State::stopped) child->start();
      }
      while (state != State::stopped) {
        wait_until([this] { return state != State::idle; }, [] {});
        if (!change_state(State::assigned, State::running)) continue;
        (*task)(thread_index);
        set_state(State::idle);
      }
    }
  };

  // Reserves up to `count` workers, with thread indices from 1. To reduce start-up latency, new
  // threads form a tree in which each thread starts up to `fan_out` others.
  std::vector<Worker*> assign_workers(std::size_t count, const Task& task) {
    constexpr std::size_t fan_out = 3;
    std::vector<Worker*> assigned;
    std::vector<std::unique_ptr<Worker>> new_workers;
    const std::lock_guard lock(mutex_);
    for (const auto& worker : workers_) {
      if (!worker->task && assigned.size() < count) assigned.push_back(worker.get());
    }
    while (assigned.size() < count && workers_.size() + new_workers.size() < max_workers_) {
      const std::size_t index = new_workers.size();
      assigned.push_back(new_workers.emplace_back(std::make_unique<Worker>()).get());
      if (index >= fan_out) new_workers[index / fan_out - 1]->children.push_back(assigned.back());
    }
    // `reserve` is the last step that can throw, so std::bad_alloc leaves the pool unchanged.
    workers_.reserve(workers_.size() + new_workers.size());
    for (int thread_index = 1; Worker* worker : assigned) {
      worker->task = &task;
      worker->thread_index = thread_index++;
      worker->set_state(State::assigned);
    }
    for (std::size_t index = 0; index < new_workers.size(); ++index) {
      if (index < fan_out) new_workers[index]->start();
      workers_.push_back(std::move(new_workers[index]));
    }
    return assigned;
  }

  std::size_t max_workers_;
  std::mutex mutex_;  // Guards `workers_` and each worker's `task` pointer.
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace qsvd
