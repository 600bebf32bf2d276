// Views NumPy arrays as batches of matrices.
#pragma once

#include "bindings/fast_call.hpp"
#include "qsvd/core/strided.hpp"

namespace qsvd::bindings {

inline StridedBatch::Axis get_axis(const py::array& array, Index index) {
  return {array.shape(index), array.strides(index)};
}

// Returns a batch with the data pointer and element type of `array`, and with all strides zero.
inline StridedBatch view_data(const py::array& array) {
  StridedBatch result;
  result.data = static_cast<std::byte*>(const_cast<void*>(array.data()));
  switch (array.itemsize()) {
    case 8:
      result.element_type = ElementType::float64;
      break;
    case 4:
      result.element_type = ElementType::float32;
      break;
    case 2:
      result.element_type = ElementType::uint16;
      break;
    default:
      result.element_type = ElementType::uint8;
  }
  return result;
}

// Views an array of shape (..., rows, cols, components), or (..., rows, cols) if `has_components`
// is false.
inline StridedBatch view_batch(const py::array& array, bool has_components = true) {
  StridedBatch result = view_data(array);
  const auto axis = [&](Index index) { return get_axis(array, index); };
  const Index batch_axes = array.ndim() - (has_components ? 3 : 2);
  for (Index index = 0; index < batch_axes; ++index) result.batch.push_back(axis(index));
  result.rows = axis(batch_axes);
  result.cols = axis(batch_axes + 1);
  if (has_components) result.components = axis(batch_axes + 2);
  return result;
}

// Views a real array of shape (..., rows) as a batch of column vectors.
inline StridedBatch view_column_batch(const py::array& array) {
  StridedBatch result = view_data(array);
  for (Index index = 0; index + 1 < array.ndim(); ++index)
    result.batch.push_back(get_axis(array, index));
  if (array.ndim() > 0) result.rows = get_axis(array, array.ndim() - 1);
  return result;
}

// Calls kernel(Real{}, context) without the GIL, where Real is the precision of `result`.
template <class Kernel>
void run_with_precision_of(const StridedBatch& result, int thread_count, const Kernel& kernel) {
  run_kernel(thread_count, [&](ExecutionContext context) {
    if (result.element_type == ElementType::float32) return kernel(float{}, context);
    kernel(double{}, context);
  });
}

}  // namespace qsvd::bindings
