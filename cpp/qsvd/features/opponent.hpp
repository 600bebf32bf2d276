// Luma and the two opponent colour channels. The Python package reads these definitions through the
// bindings.
#pragma once

#include <array>

namespace qsvd::features {

inline constexpr std::array<const char*, 3> channel_names{"luma", "redgreen", "yellowblue"};

// The weights of red, green and blue in each channel. The luma weights are from ITU-R BT.601.
inline constexpr std::array<std::array<double, 3>, 3> channel_axes{
    {{0.299, 0.587, 0.114}, {1, -1, 0}, {1, 1, -2}}};

// The pyramid divides each opponent colour by the Euclidean norm of its row of `channel_axes`.
inline constexpr std::array<float, 3> channel_scales{1, 0.70710678f, 0.40824829f};

// Returns the weight in `channel` of R - G (`color` = 0) or of B - G (`color` = 2). Using these
// differences makes a grey pixel's luma exactly G, and its opponent colours exactly 0.
constexpr float get_axis_weight(int channel, int color) {
  return float(channel_axes[channel][color]);
}

}  // namespace qsvd::features
