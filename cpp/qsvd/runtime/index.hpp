// The signed integer type of all sizes and indices.
#pragma once

#include <cstddef>

namespace qsvd {

using Index = std::ptrdiff_t;

constexpr Index ceil_div(Index count, Index size) { return (count + size - 1) / size; }

}  // namespace qsvd
