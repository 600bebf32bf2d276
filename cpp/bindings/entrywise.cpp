// Bindings for the entrywise functions. For a thousand entries, inspecting the arrays in Python
// would take longer than the computation, so these bindings check common array types, broadcast,
// and allocate the result in C++.
#include "qsvd/entrywise/entrywise.hpp"

#include <pybind11/stl.h>

#include <numeric>
#include <optional>
#include <string_view>

#include "bindings/ndarrays.hpp"
#include "qsvd/entrywise/powers.hpp"

namespace qsvd::bindings {
namespace {

// An array whose entries are quaternions, or real results. Strides are in bytes.
struct Operand {
  py::array array;
  int rank;  // The number of dimensions, excluding the component axis.
  Index real_size, component_stride;

  // `axis` counts backwards from the last axis (axis 0), since broadcasting aligns trailing axes.
  Index size(int axis) const { return axis < rank ? array.shape()[rank - 1 - axis] : 1; }
  Index stride(int axis) const { return size(axis) == 1 ? 0 : array.strides()[rank - 1 - axis]; }
  bool has_quaternion_dtype() const { return rank == array.ndim(); }
};

Operand view_with_component_axis(const py::array& array) {
  const int rank = static_cast<int>(array.ndim()) - 1;
  return {array, rank, array.itemsize(), array.strides()[rank]};
}

Operand view_without_component_axis(const py::array& array, Index real_size) {
  return {array, static_cast<int>(array.ndim()), real_size, real_size};
}

// Accepts an aligned, native-endian float ndarray of shape (..., 4), or a numpy-quaternion array or
// scalar. Returns nothing for any other value.
std::optional<Operand> try_view_operand(py::handle value) {
  if (is_plain_quaternion_array(value))
    return view_with_component_axis(py::reinterpret_borrow<py::array>(value));
  const std::string_view type = Py_TYPE(value.ptr())->tp_name;
  if (type != "numpy.ndarray" && type != "quaternion.quaternion") return {};
  const py::array array = py::reinterpret_borrow<py::object>(value);
  if (!is_native_and_aligned(array) || array.dtype().char_() != 'q' || array.itemsize() != 32)
    return {};
  return view_without_component_axis(array, sizeof(double));
}

// The shape of a result, and the order in which its axes are traversed, fastest first.
struct Traversal {
  int rank = 0;
  std::array<Index, max_axes> sizes;
  std::array<int, max_axes> order;

  // Broadcasts the result shape with `operand`. Returns false if the shapes are incompatible.
  bool broadcast_with(const Operand& operand) {
    for (; rank < operand.rank; ++rank) {
      sizes[rank] = 1;
      order[rank] = rank;
    }
    for (int axis = 0; axis < operand.rank; ++axis) {
      if (sizes[axis] == 1) sizes[axis] = operand.size(axis);
      if (operand.size(axis) != 1 && operand.size(axis) != sizes[axis]) return false;
    }
    return true;
  }

  // Sorts the axes by the strides of `operand`. Returns false, changing nothing, if `operand` is
  // broadcast (has stride 0) along any axis.
  bool adopt_memory_order(const Operand& operand) {
    Index previous_stride = 0;
    bool sorted = true;
    for (int axis = 0; axis < rank; ++axis) {
      if (sizes[axis] == 1) continue;
      const Index stride = abs(operand.stride(axis));
      if (stride == 0) return false;
      sorted = sorted && std::exchange(previous_stride, stride) <= stride;
    }
    if (!sorted) {
      std::stable_sort(order.begin(), order.begin() + rank, [&](int a, int b) {
        return abs(operand.stride(a)) < abs(operand.stride(b));
      });
    }
    return true;
  }

  template <class Number = Index>
  Number count() const {
    return std::accumulate(sizes.begin(), sizes.begin() + rank, Number(1),
                           std::multiplies<Number>());
  }

  // Allocates an array whose memory order is the traversal order, with a last axis of size 4 if
  // `has_component_axis`.
  py::array allocate(const py::dtype& dtype, bool has_component_axis) const {
    Shape shape;
    for (int axis = rank; axis-- > 0;) shape.append(sizes[axis]);
    if (has_component_axis) shape.append(4);
    Py_intptr_t strides[max_axes + 1];
    strides[rank] = dtype.itemsize();
    Index next_stride = strides[rank] * (has_component_axis ? 4 : 1);
    for (int order_index = 0; order_index < rank; ++order_index) {
      const int axis = order[order_index];
      strides[rank - 1 - axis] = std::exchange(next_stride, next_stride * sizes[axis]);
    }
    return shape.allocate(dtype, strides);
  }

  template <class Real, Index component_count>
  void view_entries(const Operand& operand, StridedEntries<Real, component_count>& entries) const {
    constexpr Index real = sizeof(Real);
    entries.initialize(static_cast<Real*>(const_cast<void*>(operand.array.data())),
                       operand.component_stride / real);
    for (int order_index = 0; order_index < rank; ++order_index)
      entries.add_axis(sizes[order[order_index]], operand.stride(order[order_index]) / real);
  }

  py::tuple unravel_index(Index entry) const {
    py::tuple index(rank);
    for (int order_index = 0; order_index < rank; entry /= sizes[order[order_index++]])
      index[rank - 1 - order[order_index]] = entry % sizes[order[order_index]];
    return index;
  }
};

// Fills `result`. Returns the index tuple of the first invalid result, or None.
template <class Real, class Formula>
py::object fill_result(const Formula& formula,
                       const std::array<Operand, Formula::operand_count>& operands,
                       const Operand& result, const Traversal& traversal, int thread_count) {
  Entrywise<Real, Formula> kernel(formula);
  for (int operand = 0; operand < Formula::operand_count; ++operand)
    traversal.view_entries(operands[operand], kernel.operands[operand]);
  traversal.view_entries(result, kernel.result);
  const Index count = traversal.count();
  Index first_invalid = count;
  const auto compute = [&](ExecutionContext context) {
    first_invalid = kernel.compute(count, context);
  };
  run_kernel(thread_count, compute, is_brief_pass(4 * count));
  if (first_invalid == count) return py::none();
  return traversal.unravel_index(first_invalid);
}

// check_resources(thread_count, bytes) is a Python callable that validates the requested thread
// count and the allocation size, and returns the thread count to use. The call is skipped for small
// arrays, which use one thread.
int choose_thread_count(py::handle check_resources, py::handle thread_count, double entries,
                        Index entry_size) {
  constexpr double small_entry_count = 1 << 15;
  const bool is_valid = thread_count.is_none() ||
                        (PyLong_CheckExact(thread_count.ptr()) && thread_count > py::int_(0));
  return is_valid && entries < small_entry_count
             ? 1
             : check_resources(thread_count, entries * entry_size).cast<int>();
}

// Returns the result, or the index tuple of its first invalid entry. Returns None if
// Python must first convert or validate `values`. The formula is make_formula(Real{}).
template <class MakeFormula, class... Values>
py::object apply_formula(const MakeFormula& make_formula, py::handle check_resources,
                         py::handle thread_count, Values... values) {
  using Formula = decltype(make_formula(double{}));
  std::array candidates{try_view_operand(values)...};
  Traversal traversal;
  for (const auto& operand : candidates) {
    if (!operand || operand->real_size != candidates[0]->real_size ||
        !traversal.broadcast_with(*operand))
      return py::none();
  }
  const auto operands =
      std::apply([](auto&... operand) { return std::array{std::move(*operand)...}; }, candidates);
  if (!traversal.adopt_memory_order(operands.front()))
    traversal.adopt_memory_order(operands.back());

  const Operand& prototype = operands[0].has_quaternion_dtype() ? operands[0] : operands.back();
  const Index real_size = prototype.real_size;
  const int worker_count =
      choose_thread_count(check_resources, thread_count, traversal.count<double>(),
                          Formula::component_count * real_size);
  const bool has_component_axis =
      Formula::component_count == 4 && !prototype.has_quaternion_dtype();
  const bool same_dtype = Formula::component_count == 4 || real_size == sizeof(float);
  const py::array array = traversal.allocate(
      same_dtype ? prototype.array.dtype() : py::dtype::of<double>(), has_component_axis);
  const Operand result = has_component_axis ? view_with_component_axis(array)
                                            : view_without_component_axis(array, real_size);
  const py::object invalid_index = call_with_precision(real_size, [&]<class Real>(Real real) {
    return fill_result<Real>(make_formula(real), operands, result, traversal, worker_count);
  });
  return invalid_index.is_none() ? unwrap_scalar(array) : invalid_index;
}

template <class Formula, class... Values>
py::object apply_stateless_formula(py::handle check_resources, py::handle thread_count,
                                   Values... values) {
  return apply_formula([](auto) { return Formula{}; }, check_resources, thread_count, values...);
}

// `exponent` is a Python float, or quaternions whose real parts are the exponents.
py::object compute_power(py::handle check_resources, py::handle thread_count, py::handle base,
                         py::handle exponent) {
  if (!PyFloat_Check(exponent.ptr()))
    return apply_stateless_formula<formulas::Power>(check_resources, thread_count, base, exponent);
  const auto make_formula = [value = exponent.cast<double>()]<class Real>(Real) {
    return formulas::ScalarPower<Real>{{}, static_cast<Real>(value)};
  };
  return apply_formula(make_formula, check_resources, thread_count, base);
}

// `output` must have the shape and precision of `input`.
void conj_into(const py::array& input, const py::array& output) {
  const Operand source = view_with_component_axis(input), result = view_with_component_axis(output);
  Traversal traversal;
  traversal.broadcast_with(result);
  call_with_precision(result.real_size, [&]<class Real>(Real) {
    fill_result<Real>(formulas::Conjugate{}, {source}, result, traversal, 1);
  });
}

const Registration entrywise_registration([](py::module_& module) {
  define_function<apply_stateless_formula<formulas::Product, py::handle, py::handle>>(module,
                                                                                      "multiply");
  define_function<apply_stateless_formula<formulas::Conjugate, py::handle>>(module, "conj");
  define_function<apply_stateless_formula<formulas::Modulus, py::handle>>(module, "modulus");
  define_function<apply_stateless_formula<formulas::Reciprocal, py::handle>>(module, "reciprocal");
  define_function<apply_stateless_formula<formulas::Normalization, py::handle>>(module,
                                                                                "normalize");
  define_function<apply_stateless_formula<formulas::Exponential, py::handle>>(module, "exp");
  define_function<apply_stateless_formula<formulas::Logarithm, py::handle>>(module, "log");
  define_function<apply_stateless_formula<formulas::SquareRoot, py::handle>>(module, "sqrt");
  define_function<compute_power>(module, "power");
  define_function<conj_into>(module, "conj_into");
});

}  // namespace
}  // namespace qsvd::bindings
