// The layers of a tile network: logits = max(x W + b, 0) V + c, for each row x of tile features.
#pragma once

#include <algorithm>

#include "qsvd/core/lanes.hpp"

namespace qsvd::network {

inline constexpr Index hidden_count = 16;

// One value for each hidden unit.
using HiddenRow = Eigen::Array<float, 1, hidden_count>;

// Views of a network's parameters, or of their gradients, in one contiguous array.
template <class Value>
struct Parameters {
  Parameters(Value* values, Index features, Index outputs)
      : feature_count(features),
        output_count(outputs),
        hidden_weights(values),
        hidden_biases(hidden_weights + features * hidden_count),
        output_weights(hidden_biases + hidden_count),
        output_biases(output_weights + outputs * hidden_count) {}

  Index feature_count, output_count;
  Value* hidden_weights;  // W, with one row for each feature.
  Value* hidden_biases;   // b
  Value* output_weights;  // The transpose of V, with one row for each output.
  Value* output_biases;   // c
};

inline Index count_parameters(Index feature_count, Index output_count) {
  return (feature_count + 1 + output_count) * hidden_count + output_count;
}

struct StridedMatrix {
  const float* data;
  Index row_stride, column_stride;
};

inline constexpr Index lanes_per_row = hidden_count / Lanes<float>::width;
// The sums of this many rows stay in registers. More than 8 rows would exhaust the address
// registers.
inline constexpr Index block_rows = std::clamp<Index>(12 / lanes_per_row, 1, 8);

template <Index rows>
void add_block_product(StridedMatrix a, const float* b, Index depth, float* c, const float* next) {
  using L = Lanes<float>;
  L sums[rows * lanes_per_row];
  QSVD_UNROLL for (Index i = 0; i < rows * lanes_per_row; ++i) sums[i] = L::load(c + i * L::width);
  for (Index k = 0; k < depth; ++k, a.data += a.column_stride, b += hidden_count) {
    prefetch(reinterpret_cast<const char*>(next + k * rows));
    QSVD_UNROLL for (Index row = 0; row < rows; ++row) {
      const L factor(a.data[row * a.row_stride]);
      QSVD_UNROLL for (Index lane = 0; lane < lanes_per_row; ++lane) {
        L& sum = sums[row * lanes_per_row + lane];
        sum = add_mul(sum, factor, L::load(b + lane * L::width));
      }
    }
  }
  QSVD_UNROLL for (Index i = 0; i < rows * lanes_per_row; ++i) sums[i].store(c + i * L::width);
}

// Computes c += a b, where `a` is `rows` x `depth`, and `b` and `c` are row-major with
// `hidden_count` columns. With so few columns, packing `a` as BLAS does would double the time.
// `next` is an array of the size of `a`, which is prefetched while the multipliers are busy.
inline void add_product(StridedMatrix a, Index rows, const float* b, Index depth, float* c,
                        const float* next) {
  for (Index row = 0; row < rows;) {
    const StridedMatrix block{a.data + row * a.row_stride, a.row_stride, a.column_stride};
    const bool is_full = row + block_rows <= rows;
    (is_full ? add_block_product<block_rows>
             : add_block_product<1>)(block, b, depth, c + row * hidden_count, next + row * depth);
    row += is_full ? block_rows : 1;
  }
}

// Applies the network to `tile_count` rows of `features`. Writes each tile's activations to
// `hidden`, and its logits to logits[output * logit_stride + tile]. See `add_product` for `next`.
inline void apply_layers(const Parameters<const float>& network, const float* features,
                         Index tile_count, HiddenRow* hidden, float* logits, Index logit_stride,
                         const float* next) {
  std::fill_n(hidden, tile_count, HiddenRow::Map(network.hidden_biases));
  add_product({features, network.feature_count, 1}, tile_count, network.hidden_weights,
              network.feature_count, hidden->data(), next);
  for (Index tile = 0; tile < tile_count; ++tile) hidden[tile] = hidden[tile].max(0);
  for (Index output = 0; output < network.output_count; ++output) {
    const HiddenRow weights = HiddenRow::Map(network.output_weights + output * hidden_count);
    for (Index tile = 0; tile < tile_count; ++tile) {
      logits[output * logit_stride + tile] =
          (hidden[tile] * weights).sum() + network.output_biases[output];
    }
  }
}

}  // namespace qsvd::network
