// Bindings for the whole-image features of features/surface.hpp, for the features of
// overlapping tiles, for the maps of defect responses, and for statistics of sampled pixels.
#include <pybind11/stl.h>

#include <cstdint>
#include <optional>

#include "bindings/binding.hpp"
#include "qsvd/features/block_gradients.hpp"
#include "qsvd/features/compression.hpp"
#include "qsvd/features/defect_responses.hpp"
#include "qsvd/features/imaging.hpp"
#include "qsvd/features/surface.hpp"
#include "qsvd/features/tile_features.hpp"

namespace qsvd::bindings {
namespace {

using namespace features;

template <class T>
using Contiguous = py::array_t<T, py::array::c_style>;

template <class Sample>
ImageView<Sample> view_image(const Contiguous<Sample>& image, double white,
                             const std::optional<Contiguous<bool>>& mask) {
  return {image.data(),   mask ? mask->data() : nullptr,          image.shape(0),
          image.shape(1), image.ndim() == 2 ? 1 : image.shape(2), white};
}

template <class Sample>
py::array_t<double> extract_surface_features(const Contiguous<Sample>& image, double white,
                                             const std::optional<Contiguous<bool>>& mask,
                                             const std::vector<FamilySelection>& selections,
                                             int level_count, const FeatureConstants& constants) {
  const ImageView<Sample> pixels = view_image(image, white, mask);
  FeatureVector feature_vector;
  run_kernel(1, [&](ExecutionContext context) {
    compute_surface_features(pixels, selections, level_count, constants, context, feature_vector);
  });
  return py::array_t<double>(std::ssize(feature_vector.values), feature_vector.values.data());
}

// The result omits `border` cells on each side. Each of its rows ends with `spare_count` entries
// that the caller fills.
template <class Sample>
py::tuple extract_tile_features(const Contiguous<Sample>& image, double white,
                                const std::optional<Contiguous<bool>>& mask,
                                const std::vector<TileWindow>& windows, Index surround_side,
                                const FeatureConstants& constants, Index border,
                                Index spare_count) {
  const ImageView<Sample> pixels = view_image(image, white, mask);
  py::array_t<bool> is_valid({ceil_div(pixels.rows, tile_side) - 2 * border,
                              ceil_div(pixels.cols, tile_side) - 2 * border});
  const Index row_length = 2 * std::ssize(windows) * CellMoments::feature_count + spare_count;
  py::array_t<float> feature_matrix({is_valid.size(), row_length});
  const TileOutput output{{feature_matrix.mutable_data(), row_length, is_valid.size()},
                          is_valid.mutable_data(),
                          border};
  run_kernel(1, [&](ExecutionContext context) {
    compute_tile_features(pixels, windows, surround_side, constants, context, output);
  });
  return py::make_tuple(feature_matrix, is_valid);
}

template <class Sample>
py::tuple extract_defect_responses(const Contiguous<Sample>& image, double white,
                                   const std::optional<Contiguous<bool>>& mask,
                                   const FeatureConstants& constants) {
  const ImageView<Sample> pixels = view_image(image, white, mask);
  const Index rows = ceil_div(pixels.rows, tile_side), cols = ceil_div(pixels.cols, tile_side);
  py::array_t<float> planes({Index{DefectResponses::plane_count}, rows, cols}),
      coverage({rows, cols});
  float* const output = planes.mutable_data();
  const PlaneView coverage_view(coverage.mutable_data(), rows, cols);
  run_kernel(1, [&](ExecutionContext context) {
    compute_defect_responses(pixels, constants, context, output, coverage_view);
  });
  return py::make_tuple(planes, coverage);
}

template <class Sample>
std::array<BlockGradients, 2> extract_block_gradients(const Contiguous<Sample>& image,
                                                      double white) {
  return compute_block_gradients(view_image(image, white, std::nullopt));
}

template <class Sample>
ImagingStatistics extract_imaging_statistics(const Contiguous<Sample>& image, double white,
                                             const std::optional<Contiguous<bool>>& mask,
                                             const Distances& distances, double clipping_level,
                                             Index max_points) {
  return compute_imaging_statistics(view_image(image, white, mask), distances, clipping_level,
                                    max_points);
}

void compress_features(Contiguous<double> values) {
  const std::span span(values.mutable_data(), values.size());
  run_kernel(1, [&](ExecutionContext) { apply_asinh(span); });
}

template <class... Samples>
void define_image_functions(py::module_& module) {
  (module.def("surface_features", &extract_surface_features<Samples>), ...);
  (module.def("tile_features", &extract_tile_features<Samples>), ...);
  (module.def("defect_responses", &extract_defect_responses<Samples>), ...);
  (module.def("block_gradients", &extract_block_gradients<Samples>), ...);
  (module.def("imaging_statistics", &extract_imaging_statistics<Samples>), ...);
}

py::tuple describe_surface_features(const std::vector<FamilySelection>& selections,
                                    int level_count) {
  FeatureVector feature_vector;
  run_kernel(1, [&](ExecutionContext context) {
    feature_vector = describe_features(selections, level_count, context);
  });
  return py::make_tuple(feature_vector.names, feature_vector.noise_floors, feature_vector.divisors,
                        feature_vector.frame_dependent_divisors);
}

const Registration features_registration([](py::module_& module) {
  py::dict family_table;
  for (const FeatureFamily& family : families)
    family_table[family.name] = py::make_tuple(family.is_per_level, family.constants);
  module.attr("surface_families") = family_table;
  module.attr("surface_tile") = tile_side;
  module.attr("channel_names") = py::tuple(py::cast(channel_names));
  module.attr("channel_axes") = channel_axes;
  module.def("describe_surface_features", &describe_surface_features);
  module.attr("tile_feature_names") = py::tuple(py::cast(CellMoments::names));
  module.attr("defect_response_counts") =
      py::make_tuple(DefectResponses::orientation_count, DefectResponses::oriented_count,
                     DefectResponses::isotropic_count, DefectResponses::descriptor_count);
  module.def("apply_asinh", &compress_features, py::arg().noconvert());
  define_image_functions<std::uint8_t, std::uint16_t, float, double>(module);
});

}  // namespace
}  // namespace qsvd::bindings
