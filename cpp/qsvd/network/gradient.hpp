// The gradient of a tile network's multiple-instance loss, on a batch of bags of tiles.
//
// Class 0 has the logit 0, and class d > 0 has output d - 1. The loss is the sum of two terms:
// - the mean over the bags of the cross-entropy of the logits log(sum_t w_t exp(z_t)), where z_t
//   are a tile's logits and w_t is its weight;
// - half of the sum of the mean cross-entropies of the clean and of the defective tiles. In the
//   second mean each bag has the same weight, so that small and large defects contribute equally.
//
// Each bag is propagated forward and backward in turn, while its features are in the cache.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "qsvd/network/layers.hpp"

namespace qsvd::network {

enum TileLabel : std::int8_t { unknown_tile = -1, clean_tile = 0, defective_tile = 1 };

struct Bag {
  const float *features, *noise;  // One row for each tile. The network's input is their sum.
  const float* tile_weights;
  const std::int8_t* tile_labels;
  Index class_index;
};

// Replaces each row of `logits` by its softmax, with an implicit logit of 0 for class 0.
inline void apply_softmax(Eigen::ArrayXXf& logits) {
  Eigen::ArrayXf maximum = Eigen::ArrayXf::Zero(logits.rows());
  for (Index output = 0; output < logits.cols(); ++output)
    maximum = maximum.max(logits.col(output));
  Eigen::ArrayXf total = (-maximum).exp();
  for (Index output = 0; output < logits.cols(); ++output) {
    logits.col(output) = (logits.col(output) - maximum).exp();
    total += logits.col(output);
  }
  for (Index output = 0; output < logits.cols(); ++output) logits.col(output) /= total;
}

// The derivative of a batch's loss with respect to the logits of one of its bags.
class BatchLoss {
 public:
  BatchLoss(std::span<const Bag> bags, Index tile_count)
      : tile_count_(tile_count), bag_weight_(1.f / float(bags.size())) {
    Index clean_count = 0, marked_bag_count = 0;
    for (const Bag& bag : bags) {
      clean_count += count_tiles(bag, clean_tile);
      marked_bag_count += count_tiles(bag, defective_tile) > 0;
    }
    // Without a defective tile, the tile-level term is omitted.
    if (marked_bag_count == 0) return;
    clean_weight_ = 0.5f / float(std::max<Index>(clean_count, 1));
    marked_bag_weight_ = 0.5f / float(marked_bag_count);
  }

  // `logits` and `gradient` have one row for each tile. Overwrites `logits`.
  void differentiate(const Bag& bag, Eigen::ArrayXXf& logits, Eigen::ArrayXXf& gradient) const {
    Eigen::ArrayXXf bag_logits(1, logits.cols());
    for (Index output = 0; output < logits.cols(); ++output) {
      const float maximum = logits.col(output).maxCoeff();
      auto odds = gradient.col(output);
      odds = (logits.col(output) - maximum).exp();
      odds *= Eigen::ArrayXf::Map(bag.tile_weights, tile_count_);
      const float total = odds.sum();
      odds /= total;
      bag_logits(0, output) = maximum + std::log(total);
    }
    apply_softmax(bag_logits);
    apply_softmax(logits);
    const float defective_weight =
        marked_bag_weight_ / float(std::max<Index>(count_tiles(bag, defective_tile), 1));
    for (Index output = 0; output < logits.cols(); ++output) {
      const float target = bag.class_index == output + 1;
      const float bag_error = bag_weight_ * (bag_logits(0, output) - target);
      for (Index tile = 0; tile < tile_count_; ++tile) {
        const float is_clean = bag.tile_labels[tile] == clean_tile,
                    is_defective = bag.tile_labels[tile] == defective_tile,
                    probability = logits(tile, output);
        const float value = bag_error * gradient(tile, output) +
                            is_clean * clean_weight_ * probability +
                            is_defective * defective_weight * (probability - target);
        // Flush tiny gradients to zero, because arithmetic on subnormal numbers is slow.
        gradient(tile, output) = std::abs(value) < 1e-12f ? 0 : value;
      }
    }
  }

 private:
  Index count_tiles(const Bag& bag, TileLabel label) const {
    return std::count(bag.tile_labels, bag.tile_labels + tile_count_, label);
  }

  Index tile_count_;
  float bag_weight_, clean_weight_ = 0, marked_bag_weight_ = 0;
};

// Adds the gradient of the loss of `bags`, each of `tile_count` tiles, to `gradient`.
inline void add_loss_gradient(const Parameters<const float>& network, std::span<const Bag> bags,
                              Index tile_count, const Parameters<float>& gradient) {
  const Index feature_count = network.feature_count, output_count = network.output_count;
  const BatchLoss loss(bags, tile_count);
  Eigen::ArrayXf inputs(tile_count * feature_count);
  Eigen::ArrayXXf logits(tile_count, output_count), logit_gradient(tile_count, output_count);
  std::vector<HiddenRow> hidden(tile_count);
  for (std::size_t index = 0; index < bags.size(); ++index) {
    const Bag &bag = bags[index], &next_bag = bags[std::min(index + 1, bags.size() - 1)];
    inputs = Eigen::ArrayXf::Map(bag.features, inputs.size()) +
             Eigen::ArrayXf::Map(bag.noise, inputs.size());
    apply_layers(network, inputs.data(), tile_count, hidden.data(), logits.data(), tile_count,
                 next_bag.features);
    loss.differentiate(bag, logits, logit_gradient);
    add_product({logit_gradient.data(), tile_count, 1}, output_count, hidden[0].data(), tile_count,
                gradient.output_weights, logit_gradient.data());
    for (Index output = 0; output < output_count; ++output)
      gradient.output_biases[output] += logit_gradient.col(output).sum();
    // Replace each tile's activations by the gradient with respect to their inputs.
    for (Index tile = 0; tile < tile_count; ++tile) {
      HiddenRow sum = HiddenRow::Zero();
      for (Index output = 0; output < output_count; ++output) {
        sum += logit_gradient(tile, output) *
               HiddenRow::Map(network.output_weights + output * hidden_count);
      }
      hidden[tile] = (hidden[tile] > 0).select(sum, 0);
      HiddenRow::Map(gradient.hidden_biases) += hidden[tile];
    }
    add_product({inputs.data(), 1, feature_count}, feature_count, hidden[0].data(), tile_count,
                gradient.hidden_weights, next_bag.noise);
  }
}

}  // namespace qsvd::network
