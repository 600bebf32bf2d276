// Work stealing over the indices of a loop. Each thread first processes its own contiguous range of
// indices, for cache and page locality, and then steals unclaimed indices from the other ranges.
#pragma once

#include <atomic>
#include <vector>

#include "qsvd/runtime/index.hpp"

namespace qsvd {

class IndexQueues {
 public:
  explicit IndexQueues(int thread_count) : queues_(thread_count) {}

  // Enqueues the indices 0 to count - 1. All previously enqueued indices must have been processed.
  // Other threads may call `drain` concurrently.
  void fill(Index count, bool reversed) {
    count_ = count;
    reversed_ = reversed;
    for (Index thread_index = std::ssize(queues_); thread_index-- > 0;) {
      const Index size = get_range_start(thread_index + 1) - get_range_start(thread_index);
      if (size > 0) queues_[thread_index].unclaimed.store(size, std::memory_order_release);
    }
  }

  bool has_work(int thread_index) const {
    return queues_[thread_index].unclaimed.load(std::memory_order_relaxed) > 0;
  }

  bool is_empty() const {
    for (int thread_index = 0; thread_index < std::ssize(queues_); ++thread_index) {
      if (has_work(thread_index)) return false;
    }
    return true;
  }

  // Calls body(index) for each index that thread `thread_index` can claim.
  template <class Body>
  void drain(int thread_index, const Body& body) {
    const Index thread_count = std::ssize(queues_);
    for (Index step = 0; step < thread_count; ++step) {
      const Index owner =
          thread_index + step - (thread_index + step < thread_count ? 0 : thread_count);
      std::atomic<Index>& unclaimed = queues_[owner].unclaimed;
      for (Index ticket; (ticket = unclaimed.load(std::memory_order_relaxed)) > 0;) {
        if (unclaimed.compare_exchange_weak(ticket, ticket - 1, std::memory_order_acquire))
          body(reversed_ ? get_range_start(owner) + ticket - 1
                         : get_range_start(owner + 1) - ticket);
      }
    }
  }

 private:
  struct Queue {
    std::atomic<Index> unclaimed{0};
    char padding[120];  // Padding prevents false sharing between the queues.
  };

  // Returns the first index of a thread's range. Rounding up assigns index 0 to thread 0, the
  // calling thread, which is always running.
  Index get_range_start(Index thread_index) const {
    return ceil_div(count_ * thread_index, std::ssize(queues_));
  }

  std::vector<Queue> queues_;
  Index count_ = 0;
  bool reversed_ = false;
};

}  // namespace qsvd
