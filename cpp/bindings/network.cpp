// Bindings for the tile networks. Their parameters are flattened as `network::Parameters` states.
#include "bindings/binding.hpp"
#include "qsvd/network/gradient.hpp"

namespace qsvd::network {
namespace {

using namespace bindings;

using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;
using Indices = py::array_t<Index, py::array::c_style>;

void check_parameter_count(Index count, Index feature_count, Index output_count) {
  if (count != count_parameters(feature_count, output_count))
    throw py::value_error("a tile network's parameter count does not match its inputs and outputs");
}

// Returns logits[network][output][tile], where each row of `parameters` is one network.
Floats compute_tile_logits(const Floats& parameters, Index output_count, const Floats& features) {
  constexpr Index chunk_size = 48;  // All networks read this many tiles while they are cached.
  const Index network_count = parameters.shape(0), parameter_count = parameters.shape(1),
              tile_count = features.shape(0), feature_count = features.shape(1);
  check_parameter_count(parameter_count, feature_count, output_count);
  Floats logits({network_count, output_count, tile_count});
  float* const output = logits.mutable_data();
  const float *const networks = parameters.data(), *const tiles = features.data();
  run_kernel(1, [&](ExecutionContext context) {
    HiddenRow hidden[chunk_size];
    for (Index first = 0; first < tile_count; first += chunk_size) {
      context.poll_cancellation();
      const Index count = std::min(chunk_size, tile_count - first),
                  next = std::min(first + chunk_size, tile_count - count);
      for (Index index = 0; index < network_count; ++index) {
        apply_layers({networks + index * parameter_count, feature_count, output_count},
                     tiles + first * feature_count, count, hidden,
                     output + index * output_count * tile_count + first, tile_count,
                     tiles + next * feature_count);
      }
    }
  });
  return logits;
}

// Adds to `gradient` that of the loss of the bags at the indices `batch`. noise[k] is added to the
// features of bag batch[k].
void add_tile_gradient(const Floats& parameters, Index output_count, const Floats& features,
                       const Floats& tile_weights,
                       const py::array_t<std::int8_t, py::array::c_style>& tile_labels,
                       const Indices& class_indices, const Indices& batch, const Floats& noise,
                       Floats gradient) {
  const Index tile_count = features.shape(1), feature_count = features.shape(2);
  check_parameter_count(parameters.size(), feature_count, output_count);
  check_parameter_count(gradient.size(), feature_count, output_count);
  std::vector<Bag> bags;
  for (Index k = 0; k < batch.size(); ++k) {
    const Index index = batch.at(k);
    bags.push_back({features.data(index), noise.data(k), tile_weights.data(index),
                    tile_labels.data(index), class_indices.at(index)});
  }
  const Parameters<const float> network(parameters.data(), feature_count, output_count);
  const Parameters<float> sums(gradient.mutable_data(), feature_count, output_count);
  run_kernel(1, [&](ExecutionContext) { add_loss_gradient(network, bags, tile_count, sums); });
}

const Registration network_registration([](py::module_& module) {
  module.attr("tile_hidden_count") = hidden_count;
  module.def("tile_logits", &compute_tile_logits);
  module.def("add_tile_gradient", &add_tile_gradient);
});

}  // namespace
}  // namespace qsvd::network
