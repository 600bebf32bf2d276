// The grid of tiles on an image: as many adjacent tiles as fit, centred with equal margins.
#pragma once

#include <algorithm>

#include "qsvd/runtime/index.hpp"

namespace qsvd {

// The pixel range [first, end) along one axis.
struct TiledSpan {
  Index first, end;
};

// Returns the centred range that whole tiles of `side` pixels cover on an axis of `length` pixels.
// The range has at most `max_length` pixels.
constexpr TiledSpan compute_centered_span(Index length, Index side, Index max_length) {
  const Index covered = std::min(length, max_length) / side * side, margin = (length - covered) / 2;
  return {margin, margin + covered};
}

}  // namespace qsvd
