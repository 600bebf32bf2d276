// Defines Python functions through the METH_FASTCALL convention. pybind11's dispatcher supports
// keywords and overloads, which the kernels do not use, and takes longer than a small kernel.
#pragma once

#include <span>
#include <utility>

#include "bindings/binding.hpp"

namespace qsvd::bindings {

// As the type of a function's last parameter, receives all the remaining arguments.
using VariadicArguments = std::span<PyObject* const>;

// Converts an object that has __index__, in less time than pybind11's cast.
inline Index to_index(py::handle value) {
  const Index index = PyLong_CheckExact(value.ptr())
                          ? PyLong_AsSsize_t(value.ptr())
                          : PyNumber_AsSsize_t(value.ptr(), PyExc_OverflowError);
  if (index == -1 && PyErr_Occurred()) throw py::error_already_set();
  return index;
}

namespace fast_call_detail {

template <class Parameter>
Parameter convert_argument(VariadicArguments arguments, std::size_t index) {
  if constexpr (std::is_same_v<Parameter, VariadicArguments>) {
    return arguments.subspan(index);
  } else if constexpr (std::is_same_v<Parameter, py::handle>) {
    return arguments[index];
  } else if constexpr (std::is_same_v<Parameter, Index> || std::is_same_v<Parameter, int>) {
    return static_cast<Parameter>(to_index(arguments[index]));
  } else if constexpr (std::is_base_of_v<py::object, Parameter>) {
    if (!py::isinstance<Parameter>(arguments[index]))
      throw py::type_error("A kernel received an argument of the wrong type.");
    return py::reinterpret_borrow<Parameter>(arguments[index]);
  } else {
    return py::handle(arguments[index]).cast<Parameter>();
  }
}

template <class Result, class... Parameters>
py::object call_function(Result (*function)(Parameters...), VariadicArguments arguments) {
  constexpr bool is_variadic = (std::is_same_v<Parameters, VariadicArguments> || ...);
  constexpr std::size_t count = sizeof...(Parameters);
  if (is_variadic ? arguments.size() + 1 < count : arguments.size() != count)
    throw py::type_error("A kernel received the wrong number of arguments.");
  const auto call = [&]<std::size_t... index>(std::index_sequence<index...>) {
    return function(convert_argument<std::decay_t<Parameters>>(arguments, index)...);
  };
  constexpr std::make_index_sequence<count> indices;
  if constexpr (std::is_void_v<Result>) {
    call(indices);
    return py::none();
  } else if constexpr (std::is_base_of_v<py::object, Result>) {
    return call(indices);
  } else {
    return py::cast(call(indices));
  }
}

template <auto function>
PyObject* call_from_python(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
  try {
    return call_function(function, {arguments, static_cast<std::size_t>(count)}).release().ptr();
  } catch (const std::exception&) {
    py::detail::try_translate_exceptions();
    return nullptr;
  }
}

}  // namespace fast_call_detail

// Adds `function` to `module`, with positional parameters only. `name` must be a string literal.
template <auto function>
void define_function(py::module_& module, const char* name) {
  // The cast through void (*)() is the standard way to store a METH_FASTCALL function.
  const auto entry = reinterpret_cast<void (*)()>(&fast_call_detail::call_from_python<function>);
  static PyMethodDef definitions[]{
      {name, reinterpret_cast<PyCFunction>(entry), METH_FASTCALL, nullptr}, {}};
  if (PyModule_AddFunctions(module.ptr(), definitions) != 0) throw py::error_already_set();
}

}  // namespace qsvd::bindings
