// Inspects and allocates NumPy arrays, without temporary Python objects or vectors.
#pragma once

#include <bit>

#include "bindings/fast_call.hpp"
#include "qsvd/entrywise/strided_entries.hpp"

namespace qsvd::bindings {

inline bool is_native_and_aligned(const py::array& array) {
  constexpr char foreign_order = std::endian::native == std::endian::little ? '>' : '<';
  return array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_ &&
         array.dtype().byteorder() != foreign_order;
}

// Returns whether `value` is an aligned, native-endian float32 or float64 ndarray, and not of a
// subclass. The kernels read such an array without conversion.
inline bool is_plain_real_array(py::handle value) {
  if (Py_TYPE(value.ptr()) != py::detail::npy_api::get().PyArray_Type_) return false;
  const auto array = py::reinterpret_borrow<py::array>(value);
  const char code = array.dtype().char_();
  return (code == 'd' || code == 'f') && is_native_and_aligned(array);
}

// Returns whether `value` is a plain real array of shape (..., 4).
inline bool is_plain_quaternion_array(py::handle value) {
  if (!is_plain_real_array(value)) return false;
  const auto array = py::reinterpret_borrow<py::array>(value);
  return array.ndim() > 0 && array.shape()[array.ndim() - 1] == 4;
}

inline py::dtype get_real_dtype(Index real_size) {
  return real_size == sizeof(float) ? py::dtype::of<float>() : py::dtype::of<double>();
}

// Returns the scalar of a zero-dimensional array, and any other array unchanged.
inline py::object unwrap_scalar(const py::array& array) {
  if (array.ndim() > 0) return array;
  return array[py::tuple()];
}

// The shape of an array that is to be allocated.
class Shape {
 public:
  Shape() {}
  // The first `rank` axes of `array`.
  Shape(const py::array& array, Index rank) { append_axes(array, 0, rank); }

  void append(Index size) {
    if (rank_ == max_axes) throw py::value_error("The result would have more than 64 axes.");
    sizes_[rank_++] = size;
  }
  void append_axes(const py::array& array, Index first, Index end) {
    for (; first < end; ++first) append(array.shape()[first]);
  }

  // In float64, because the count for a broadcast array can overflow an integer.
  double count_elements() const {
    double count = 1;
    for (int axis = 0; axis < rank_; ++axis) count *= static_cast<double>(sizes_[axis]);
    return count;
  }

  // Returns an uninitialised array, which is C-contiguous unless `strides` is given.
  py::array allocate(py::dtype dtype, const Py_intptr_t* strides = nullptr) const {
    const auto& numpy = py::detail::npy_api::get();
    PyObject* const array = numpy.PyArray_NewFromDescr_(
        numpy.PyArray_Type_, dtype.release().ptr(), rank_, sizes_, strides, nullptr, 0, nullptr);
    if (!array) throw py::error_already_set();
    return py::reinterpret_steal<py::array>(array);
  }

 private:
  Py_intptr_t sizes_[max_axes];
  int rank_ = 0;
};

// Calls Python's require_memory, except for a size so small that the call would dominate.
template <class... Remedy>
void require_memory(double byte_count, Remedy... remedy) {
  if (byte_count < 1 << 22) return;
  py::module_::import("qsvd._native.memory")
      .attr("require_memory")(py::int_(py::float_(byte_count)), remedy...);
}

// Returns whether one pass over `real_count` reals is brief, in the sense of run_kernel.
inline bool is_brief_pass(Index real_count) { return real_count < 1 << 14; }

// Calls body(first, length) for consecutive ranges of `count` items, on one thread, and polls for
// cancellation between the ranges.
template <class Body>
void run_pass(Index count, const Body& body) {
  constexpr Index items_per_poll = 1 << 20;
  const auto process_ranges = [&](ExecutionContext context) {
    for (Index first = 0; first < count; first += items_per_poll) {
      if (first > 0) context.poll_cancellation();
      body(first, std::min(items_per_poll, count - first));
    }
  };
  run_kernel(1, process_ranges, is_brief_pass(count));
}

}  // namespace qsvd::bindings
