// Loop partitions that depend on the thread count. Use them only where the range boundaries cannot
// affect rounding, such as over the rows or the columns of a matrix product.
#pragma once

#include <algorithm>

#include "qsvd/runtime/index.hpp"

namespace qsvd {

// `count` ranges of nearly equal length, whose boundaries are multiples of `alignment`. If there
// are several ranges, each has at least alignment / 2 items.
class Partition {
 public:
  // Makes one range per thread, or fewer ranges if needed to give each `min_size` items.
  static Partition split_per_thread(Index item_count, Index min_size, Index alignment,
                                    int thread_count) {
    if (thread_count == 1 || item_count < 2 * min_size) return {item_count, 1, alignment};
    return {item_count, std::min<Index>(thread_count, item_count / std::max<Index>(min_size, 1)),
            alignment};
  }

  // Makes ranges of at most about `max_size` items. The range count is rounded up to a multiple of
  // `thread_count`, provided that each range keeps at least max_size / 8 items.
  static Partition split_by_max_size(Index item_count, Index max_size, Index alignment,
                                     int thread_count) {
    const Index min_count = count_chunks(item_count, max_size);
    if (thread_count == 1) return {item_count, min_count, alignment};
    const Index balanced_count = ceil_div(min_count, thread_count) * thread_count;
    return {item_count, std::clamp(8 * item_count / max_size, min_count, balanced_count),
            alignment};
  }

  // Returns the number of chunks of at most `max_size` items: 1, or an even number, so that two
  // threads get equal work.
  static Index count_chunks(Index item_count, Index max_size) {
    return item_count <= max_size ? 1 : ceil_div(item_count, 2 * max_size) * 2;
  }

  Index count() const { return count_; }

  Index start(Index range) const {
    if (range == 0 || range == count_) return range == 0 ? 0 : item_count_;
    return (range * item_count_ / count_ + alignment_ / 2) / alignment_ * alignment_;
  }

  Index size(Index range) const { return start(range + 1) - start(range); }

  Index max_size() const {
    Index largest_size = 0;
    for (Index range = 0; range < count_; ++range)
      largest_size = std::max(largest_size, size(range));
    return largest_size;
  }

 private:
  Partition(Index item_count, Index count, Index alignment)
      : item_count_(item_count),
        count_(count == 1 ? 1 : std::clamp<Index>(item_count / alignment, 1, count)),
        alignment_(alignment) {}

  Index item_count_, count_, alignment_;
};

}  // namespace qsvd
