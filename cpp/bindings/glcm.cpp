// Bindings for co-occurrence matrices, features and feature maps. qsvd.texture validates the
// arguments.
#include <pybind11/stl.h>

#include <optional>
#include <utility>

#include "bindings/binding.hpp"
#include "qsvd/glcm/counting.hpp"
#include "qsvd/glcm/map.hpp"
#include "qsvd/glcm/matrix_features.hpp"

namespace qsvd::glcm {
namespace {

using namespace bindings;

// The arguments from qsvd.texture: pixels, mask, offsets, level count, value range, symmetric flag
// and thread count.
using Request =
    std::tuple<py::array, std::optional<py::array>, std::vector<std::pair<Index, Index>>, int,
               std::optional<std::pair<double, double>>, bool, int>;

Plane view_plane(const py::array& array) {
  return {static_cast<const char*>(array.data()), array.strides(0), array.strides(1)};
}

template <class... Pixels>
auto select_reader(const py::dtype& type) {
  decltype(Image::read_levels) reader = nullptr;
  ((type.normalized_num() == py::dtype::num_of<Pixels>() && (reader = read_levels<Pixels>)), ...);
  if (!reader)
    throw py::type_error("the image's dtype must be an integer type, float32 or float64");
  return reader;
}

// A view of the arrays in a Request. The Request must outlive the view.
struct RequestView {
  explicit RequestView(const Request& request) {
    const auto& [pixels, mask, offset_pairs, levels, range, is_symmetric, requested_threads] =
        request;
    const auto [low, high] = range.value_or(std::pair(0.0, 1.0));
    image = {
        {0, 0, pixels.shape(0), pixels.shape(1)},
        view_plane(pixels),
        mask ? view_plane(*mask) : Plane{},
        {levels, range.has_value(), low, high},
        select_reader<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::int8_t,
                      std::int16_t, std::int32_t, std::int64_t, float, double>(pixels.dtype())};
    for (const auto& [row, column] : offset_pairs) offsets.push_back({row, column});
    symmetric = is_symmetric;
    thread_count = requested_threads;
  }

  Index offset_count() const { return static_cast<Index>(offsets.size()); }

  Image image;
  std::vector<Offset> offsets;
  bool symmetric;
  int thread_count;
};

// Writes the count of each grey level pair (i, j) to the zero-initialised out[offset][i][j].
// Returns, for each offset, whether any pair was counted.
template <class Count>
std::vector<bool> count_into(const Request& request, py::array_t<Count, 0> out) {
  const RequestView arguments(request);
  Count* counts = out.mutable_data();
  const auto stride = [&](int axis) { return out.strides(axis) / Index{sizeof(Count)}; };
  const Index strides[] = {stride(0), stride(1), stride(2)};
  std::vector<bool> has_pairs;
  const auto write = [&](Index offset, const auto& matrix) {
    has_pairs.push_back(matrix.write(counts + offset * strides[0], strides[1], strides[2]));
  };
  run_kernel(arguments.thread_count, [&](ExecutionContext context) {
    count_pairs(context, arguments.image, arguments.offsets, arguments.symmetric, write);
  });
  return has_pairs;
}

py::array_t<double> compute_image_features(const Request& request,
                                           const std::vector<int>& selection) {
  const RequestView arguments(request);
  py::array_t<double> out({static_cast<Index>(selection.size()), arguments.offset_count()});
  MatrixFeatures accumulator(selection, arguments.offset_count(), out.mutable_data());
  run_kernel(arguments.thread_count, [&](ExecutionContext context) {
    count_pairs(context, arguments.image, arguments.offsets, arguments.symmetric,
                std::ref(accumulator));
  });
  return out;
}

template <class Count>
py::array_t<double> compute_matrix_features(const py::array_t<Count, 0>& matrices,
                                            const std::vector<int>& selection) {
  const auto counts = matrices.template unchecked<3>();
  const auto levels = static_cast<int>(counts.shape(1));
  py::array_t<double> out({static_cast<Index>(selection.size()), Index{counts.shape(0)}});
  MatrixFeatures accumulator(selection, counts.shape(0), out.mutable_data());
  run_kernel(1, [&](ExecutionContext context) {
    const TableLayout layout(levels, false);
    std::vector<Count> table(layout.size());
    for (Index index = 0; index < counts.shape(0); ++index) {
      for (Index i = 0; i < levels; ++i) {
        if (i % 256 == 0) context.poll_cancellation();
        Count* row = table.data() + layout.get_row_start(i);
        for (Index j = 0; j < levels; ++j) row[j] = counts(index, i, j);
      }
      accumulator(index, CooccurrenceMatrix<Count>{layout, table.data()});
    }
  });
  return out;
}

py::array_t<double> compute_feature_maps(const Request& request, Index window,
                                         const std::vector<int>& selection) {
  const RequestView arguments(request);
  const Rectangle& bounds = arguments.image.bounds;
  py::array_t<double> out({static_cast<Index>(selection.size()), bounds.rows, bounds.columns});
  double* maps = out.mutable_data();
  run_kernel(arguments.thread_count, [&](ExecutionContext context) {
    map_features(context, arguments.image, window, arguments.offsets, arguments.symmetric,
                 selection, maps);
  });
  return out;
}

const Registration glcm_registration([](py::module_& module) {
  py::list names;
  for (const Feature& feature : features) names.append(feature.name);
  module.attr("glcm_feature_names") = py::tuple(names);
  py::register_local_exception<OutOfRangeError>(module, "PixelOutOfRange", PyExc_ValueError);
  module.def("glcm_counts", &count_into<std::int64_t>, py::arg(), py::arg().noconvert());
  module.def("glcm_counts", &count_into<std::uint32_t>, py::arg(), py::arg().noconvert());
  module.def("glcm_features", &compute_image_features);
  module.def("glcm_matrix_features", &compute_matrix_features<double>);
  module.def("glcm_matrix_features", &compute_matrix_features<std::uint32_t>);
  module.def("glcm_map", &compute_feature_maps);
});

}  // namespace
}  // namespace qsvd::glcm
