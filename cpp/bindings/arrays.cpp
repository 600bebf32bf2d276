// Bindings for the steps that all functions share: classifying an input and allocating results. In
// Python, these steps take longer than the factorisation of a small matrix.
#include "bindings/ndarrays.hpp"

namespace qsvd::bindings {
namespace {

// Returns 0 if `value` needs conversion. Otherwise returns 1 for the shape (..., 4), 2 for
// (..., m, n, 4), and 3 for (..., n, n, 4).
int classify_array(py::handle value) {
  if (!is_plain_quaternion_array(value)) return 0;
  const auto array = py::reinterpret_borrow<py::array>(value);
  const Index rank = array.ndim();
  return rank < 3 ? 1 : array.shape()[rank - 3] != array.shape()[rank - 2] ? 2 : 3;
}

double count_matrix_reals(const py::array& a) {
  return 4.0 * static_cast<double>(a.shape(a.ndim() - 3)) * a.shape(a.ndim() - 2);
}

// Returns, for each tuple in `shapes`, an uninitialised array with the batch axes of `a`. The
// memory check includes the kernel's workspace, of `workspace_copies` times one matrix.
py::tuple allocate_results(const py::array& a, const py::object& dtype_like,
                           double workspace_copies, VariadicArguments shapes) {
  const py::dtype dtype = py::dtype::from_args(dtype_like);
  const auto make_shape = [&](py::handle trailing_sizes) {
    Shape shape(a, a.ndim() - 3);
    for (const py::handle size : trailing_sizes.cast<py::tuple>()) shape.append(to_index(size));
    return shape;
  };
  double real_count = workspace_copies * count_matrix_reals(a);
  for (PyObject* sizes : shapes) real_count += make_shape(sizes).count_elements();
  require_memory(real_count * dtype.itemsize());
  py::tuple results(shapes.size());
  for (std::size_t index = 0; index < shapes.size(); ++index)
    PyTuple_SET_ITEM(results.ptr(), index,
                     make_shape(shapes[index]).allocate(dtype).release().ptr());
  return results;
}

// Returns an uninitialised array with the shape of `b` and the higher of the two precisions, or
// None if the batch shapes differ. The memory check includes a workspace of two copies of one
// matrix.
py::object allocate_solution(const py::array& a, const py::array& b) {
  if (a.ndim() != b.ndim() || !std::equal(a.shape(), a.shape() + a.ndim() - 3, b.shape()))
    return py::none();
  const Shape shape(b, b.ndim());
  const py::dtype dtype = a.itemsize() > b.itemsize() ? a.dtype() : b.dtype();
  require_memory((shape.count_elements() + 2 * count_matrix_reals(a)) * dtype.itemsize());
  return shape.allocate(dtype);
}

const Registration arrays_registration([](py::module_& module) {
  define_function<classify_array>(module, "classify_array");
  define_function<allocate_results>(module, "allocate_results");
  define_function<allocate_solution>(module, "allocate_solution");
});

}  // namespace
}  // namespace qsvd::bindings
