// Bindings for the range of magnitudes, norms, and bounds on rounding errors. Each array must be an
// aligned, native-endian float32 or float64 array.
#include "qsvd/entrywise/reductions.hpp"

#include "bindings/ndarrays.hpp"

namespace qsvd::bindings {
namespace {

// Returns the smallest nonzero and the largest absolute value, as MagnitudeRange defines them.
std::pair<double, double> compute_magnitude_range(const py::array& array) {
  return call_with_precision(array.itemsize(), [&]<class Real>(Real) {
    // The order of the values is arbitrary, so they are read in memory order, and a broadcast axis
    // is read once.
    std::pair<Index, Index> axes[max_axes];  // The stride in reals, and the size.
    Index rank = 0, count = array.size() > 0;
    const Real* first = static_cast<const Real*>(array.data());
    for (Index axis = array.ndim(); count > 0 && axis-- > 0;) {
      const Index size = array.shape()[axis], stride = array.strides()[axis] / Index(sizeof(Real));
      if (stride == 0) continue;
      if (stride < 0) first += (size - 1) * stride;
      Index slot = rank++;
      for (; slot > 0 && axes[slot - 1].first > abs(stride); --slot) axes[slot] = axes[slot - 1];
      axes[slot] = {abs(stride), size};
      count *= size;
    }
    StridedEntries<Real, 1> values;
    values.initialize(const_cast<Real*>(first), 1);
    for (Index axis = 0; axis < rank; ++axis) values.add_axis(axes[axis].second, axes[axis].first);
    MagnitudeRange<Real> range;
    run_pass(count, [&](Index start, Index length) {
      values.for_each_row(start, length, [&](const Real* row, Index row_length) {
        range.add(row, row_length, values.stride());
      });
    });
    return std::pair<double, double>(range.get_smallest_nonzero(), range.get_largest());
  });
}

// Returns the norms of the C-contiguous quaternions `array`, over the axes from `first_axis` to
// before `end_axis`, which must not be empty.
py::array compute_norms(const py::array& array, Index first_axis, Index end_axis, NormType type) {
  const auto count_entries = [&](Index first, Index end) {
    Index count = 1;
    for (; first < end; ++first) count *= array.shape(first);
    return count;
  };
  Shape shape(array, first_axis);
  shape.append_axes(array, end_axis, array.ndim() - 1);
  py::array norms = shape.allocate(array.dtype());
  if (norms.size() == 0) return norms;
  const Index outer_count = count_entries(0, first_axis),
              length = count_entries(first_axis, end_axis),
              inner_count = count_entries(end_axis, array.ndim() - 1);
  call_with_precision(array.itemsize(), [&]<class Real>(Real) {
    const Real* const input = static_cast<const Real*>(array.data());
    Real* const output = static_cast<Real*>(norms.mutable_data());
    const auto compute = [&](ExecutionContext context) {
      AxisNorms<Real>{outer_count, length, inner_count, type, context}.compute(input, output);
    };
    run_kernel(1, compute, is_brief_pass(array.size()));
  });
  return norms;
}

// Returns the 1-norms or 2-norms, as compute_norms does. Returns None if `array` is empty, not
// contiguous or not finite, or if a square may have overflowed or underflowed.
py::object try_compute_norms(const py::array& array, Index first_axis, Index end_axis,
                             bool is_one_norm) {
  if (array.size() == 0 || !(array.flags() & py::array::c_style)) return py::none();
  const py::array norms =
      compute_norms(array, first_axis, end_axis, is_one_norm ? NormType::one : NormType::two);
  // A norm between 1 / limit and limit is representable, and is free of overflow and underflow.
  const double limit = array.itemsize() == sizeof(float) ? 0x1p120 : 0x1p450;
  bool has_small_norm = false, has_large_norm = false;
  call_with_precision(array.itemsize(), [&]<class Real>(Real) {
    for (const double norm : std::span(static_cast<const Real*>(norms.data()), norms.size())) {
      has_small_norm |= norm <= 1 / limit;
      has_large_norm |= !(norm < limit);
    }
  });
  // If no component is both small and nonzero, a small norm is exactly zero.
  if (has_large_norm || (has_small_norm && compute_magnitude_range(array).first <= 1 / limit))
    return py::none();
  return unwrap_scalar(norms);
}

// Returns the squared 2-norm of each column. `matrices` must be C-contiguous, and have rows.
py::array sum_squared_columns(const py::array& matrices) {
  return compute_norms(matrices, matrices.ndim() - 3, matrices.ndim() - 2, NormType::squared_two);
}

// Returns norm_factor * |s| + first_factor * s[0] for each vector s along the last axis of
// `values`. The result has shape (..., 1), or () for one vector, which NumPy broadcasts faster.
py::array compute_error_bounds(const py::array& values, double norm_factor, double first_factor) {
  if (!(values.flags() & py::array::c_style))
    return compute_error_bounds(values.attr("copy")(), norm_factor, first_factor);
  const Index length = values.shape(values.ndim() - 1);
  Shape shape(values, values.ndim() - 1);
  if (values.ndim() > 1) shape.append(1);
  py::array bounds = shape.allocate(values.dtype());
  call_with_precision(values.itemsize(), [&]<class Real>(Real) {
    const Real* s = static_cast<const Real*>(values.data());
    for (Real& bound : std::span(static_cast<Real*>(bounds.mutable_data()), bounds.size())) {
      double sum = 0;
      for (Index k = 0; k < length; ++k) sum += double{s[k]} * s[k];
      bound = static_cast<Real>(norm_factor * sqrt(sum) + (length > 0 ? first_factor * s[0] : 0));
      s += length;
    }
  });
  return bounds;
}

const Registration reductions_registration([](py::module_& module) {
  define_function<compute_magnitude_range>(module, "compute_magnitude_range");
  define_function<try_compute_norms>(module, "try_compute_norms");
  define_function<sum_squared_columns>(module, "sum_squared_columns");
  define_function<compute_error_bounds>(module, "compute_error_bounds");
});

}  // namespace
}  // namespace qsvd::bindings
