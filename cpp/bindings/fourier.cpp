// Bindings for the Fourier transform and the direct convolution. Python validates shapes and
// allocates the results.
#include <pybind11/stl.h>

#include "bindings/fast_call.hpp"
#include "qsvd/fourier/lines.hpp"
#include "qsvd/fourier/window_products.hpp"

namespace qsvd::bindings {
namespace {

// Views the entries of `array` along the axes for which is_included(axis) is true, in C order.
// Returns the number of entries.
template <class Real, class Predicate>
Index view_axes(const py::array& array, const Predicate& is_included,
                StridedEntries<Real>& entries) {
  entries.initialize(static_cast<Real*>(const_cast<void*>(array.data())), 1);
  Index count = 1;
  for (Index axis = array.ndim() - 2; axis >= 0; --axis) {
    if (!is_included(axis)) continue;
    entries.add_axis(array.shape()[axis], array.strides()[axis] / Index(sizeof(Real)));
    count *= array.shape()[axis];
  }
  return count;
}

py::capsule make_fft_plan(Index length, Index real_size) {
  return call_with_precision(real_size, [&]<class Real>(Real) {
    using Plan = fft::Plan<Real>;
    std::unique_ptr<Plan> plan;
    run_kernel(1,
               [&](ExecutionContext context) { plan = std::make_unique<Plan>(length, context); });
    return py::capsule(plan.release(), [](void* pointer) { delete static_cast<Plan*>(pointer); });
  });
}

// Runs fft::LineTransform along `axis`. The arrays must be non-empty, with contiguous components,
// and differ in shape only along `axis`. `plan` must have the length and precision of `output`.
bool transform_axis(const py::array& input, const py::array& output, Index axis,
                    const py::capsule& plan, const std::array<double, 9>& basis, double scale,
                    bool check_underflow, int thread_count) {
  return call_with_precision(output.itemsize(), [&]<class Real>(Real) {
    fft::LineTransform<Real> kernel(*plan.get_pointer<fft::Plan<Real>>(), basis, scale);
    const auto view_lines = [axis](const py::array& array, fft::Lines<Real>& lines) {
      lines.length = array.shape(axis);
      lines.stride = array.strides(axis) / Index(sizeof(Real));
      return view_axes(array, [axis](Index other) { return other != axis; }, lines.first_entries);
    };
    view_lines(input, kernel.input);
    const Index line_count = view_lines(output, kernel.output);
    bool is_valid = false;
    run_kernel(thread_count, [&](ExecutionContext context) {
      is_valid = kernel.compute(line_count, check_underflow, context);
    });
    return is_valid;
  });
}

// Views `array` as one window for each entry of `result`. A window has the sizes of `weights` along
// `axes`. It moves along each axis of `result`, except along `axes` if `is_fixed`.
template <class Real>
void view_windows(const py::array& array, bool is_fixed, const py::array& weights,
                  const std::vector<Index>& axes, const py::array& result, Windows<Real>& windows) {
  const auto get_stride = [&](Index axis) { return array.strides(axis) / Index(sizeof(Real)); };
  windows.first_entries.initialize(static_cast<Real*>(const_cast<void*>(array.data())), 1);
  for (Index axis = result.ndim() - 2; axis >= 0; --axis) {
    const bool is_constant = array.shape(axis) == 1 || (is_fixed && std::ranges::count(axes, axis));
    windows.first_entries.add_axis(result.shape(axis), is_constant ? 0 : get_stride(axis));
  }
  windows.offsets = {0};
  for (const Index axis : axes) {
    for (const Index offset : std::exchange(windows.offsets, {})) {
      for (Index k = 0; k < weights.shape(axis); ++k)
        windows.offsets.push_back(offset + k * get_stride(axis));
    }
  }
}

// Runs WindowProducts: correlates `signal` with `weights` along `axes`, and broadcasts the other
// axes. The arrays must be non-empty, with contiguous components and equal ranks. `signal` must
// contain every window, and `result` must be contiguous.
void sum_window_products(const py::array& signal, const py::array& weights,
                         const std::vector<Index>& axes, bool weights_on_left, py::array result,
                         int thread_count) {
  call_with_precision(result.itemsize(), [&]<class Real>(Real) {
    WindowProducts<Real> kernel;
    view_windows(signal, false, weights, axes, result, kernel.windows);
    view_windows(weights, true, weights, axes, result, kernel.weights);
    const Index count = result.size() / 4;
    Real* const data = static_cast<Real*>(result.mutable_data());
    run_kernel(thread_count, [&](ExecutionContext context) {
      kernel.compute(count, weights_on_left, data, context);
    });
  });
}

const Registration fourier_registration([](py::module_& module) {
  define_function<make_fft_plan>(module, "make_fft_plan");
  define_function<fft::find_fast_length>(module, "find_fast_length");
  define_function<transform_axis>(module, "transform_axis");
  define_function<sum_window_products>(module, "sum_window_products");
});

}  // namespace
}  // namespace qsvd::bindings
