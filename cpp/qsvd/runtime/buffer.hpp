// Uninitialised memory, aligned to a cache line.
//
// Page faults can take 20% of a factorisation's time, because allocators return freed memory to the
// operating system between calls. So allocations from `min_pooled_bytes` up to
// `min_huge_page_bytes` are pooled for reuse, and larger allocations request huge pages.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace qsvd {
namespace buffer_detail {

inline constexpr std::size_t min_pooled_bytes = 64 << 10, min_huge_page_bytes = 4 << 20,
                             max_pool_bytes = 16 << 20;

struct Allocation {
  std::unique_ptr<std::byte[]> memory;
  std::size_t bytes = 0;
};

// A non-blocking pool of allocations. A thread that finds the pool locked bypasses the pool, as
// does a child process that was forked while the lock was held.
class BufferPool {
 public:
  // Returns the most recently recycled allocation of 1 to 1.5 times `bytes`, or an empty allocation
  // if there is none.
  Allocation acquire(std::size_t bytes) {
    Allocation allocation;
    if (busy_.test_and_set(std::memory_order_acquire)) return allocation;
    for (std::size_t slot = count_; slot-- > 0 && !allocation.memory;) {
      if (allocations_[slot].bytes >= bytes && allocations_[slot].bytes <= bytes + bytes / 2)
        allocation = remove(slot);
    }
    busy_.clear(std::memory_order_release);
    return allocation;
  }

  void recycle(Allocation allocation) {
    if (busy_.test_and_set(std::memory_order_acquire)) return;
    while (count_ == allocations_.size() || total_bytes_ + allocation.bytes > max_pool_bytes)
      remove(0);
    total_bytes_ += allocation.bytes;
    allocations_[count_++] = std::move(allocation);
    busy_.clear(std::memory_order_release);
  }

 private:
  Allocation remove(std::size_t slot) {
    Allocation removed = std::move(allocations_[slot]);
    std::move(allocations_.begin() + slot + 1, allocations_.begin() + count_--,
              allocations_.begin() + slot);
    total_bytes_ -= removed.bytes;
    return removed;
  }

  std::array<Allocation, 48> allocations_;
  std::size_t count_ = 0, total_bytes_ = 0;
  std::atomic_flag busy_;
};

// The pool is never destroyed, since threads may still recycle memory while the process exits.
inline BufferPool& buffer_pool = *new BufferPool;

inline bool is_poolable(std::size_t bytes) {
  return bytes >= min_pooled_bytes && bytes < min_huge_page_bytes;
}

inline std::byte* round_up(std::byte* address, std::size_t alignment) {
  return address + (alignment - reinterpret_cast<std::uintptr_t>(address) % alignment) % alignment;
}

struct Deleter {
  std::size_t bytes;

  void operator()(std::byte* memory) const {
    Allocation allocation{std::unique_ptr<std::byte[]>(memory), bytes};
    if (is_poolable(bytes)) buffer_pool.recycle(std::move(allocation));
  }
};

using Storage = std::unique_ptr<std::byte, Deleter>;

inline Storage allocate(std::size_t bytes) {
  if (is_poolable(bytes)) {
    Allocation pooled = buffer_pool.acquire(bytes);
    if (pooled.memory) return Storage(pooled.memory.release(), {pooled.bytes});
  }
  Storage storage(new std::byte[bytes], {bytes});
#if defined(__linux__)
  constexpr std::size_t page_bytes = 4096;
  if (bytes >= min_huge_page_bytes)
    madvise(round_up(storage.get(), page_bytes), bytes - page_bytes, MADV_HUGEPAGE);
#endif
  return storage;
}

}  // namespace buffer_detail

template <class Element>
class Buffer {
 public:
  Buffer() = default;

  // The pointer is aligned manually, because aligned `new` bypasses the allocator's fast path.
  explicit Buffer(std::ptrdiff_t count)
      : storage_(buffer_detail::allocate(static_cast<std::size_t>(count) * sizeof(Element) +
                                         cache_line_bytes)),
        data_(
            reinterpret_cast<Element*>(buffer_detail::round_up(storage_.get(), cache_line_bytes))) {
  }

  Element* data() const { return data_; }
  Element& operator[](std::ptrdiff_t index) const { return data_[index]; }

 private:
  static constexpr std::size_t cache_line_bytes = 64;

  buffer_detail::Storage storage_;
  Element* data_ = nullptr;
};

}  // namespace qsvd
