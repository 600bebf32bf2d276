// Bindings that copy an array, while selecting its components, scaling its rows or columns, or
// adding its conjugate transpose. NumPy is slow at these, because its innermost loop has at most
// four iterations. Each array must be aligned and native-endian, with float32 or float64
// components.
#include "bindings/copies.hpp"

#include "bindings/matrices.hpp"
#include "bindings/ndarrays.hpp"

namespace qsvd::bindings {
namespace {

// Returns the array of shape (..., count) whose component c is component c + first of `array`, or
// zero if there is no such component. `count` is 3 or 4. Unless `has_component_axis`, the
// components are the real part and, for a complex array, the imaginary part.
py::array select_components(const py::array& array, bool has_component_axis, Index first,
                            Index count) {
  const Index rank = array.ndim() - has_component_axis;
  const Index reals_per_item = array.dtype().kind() == 'c' ? 2 : 1,
              real_size = array.itemsize() / reals_per_item;
  const Index source_count = has_component_axis ? array.shape(rank) : reals_per_item,
              component_stride = has_component_axis ? array.strides(rank) / real_size : 1;
  Shape shape(array, rank);
  shape.append(count);
  require_memory(shape.count_elements() * real_size, "Use float32, or a smaller array.");
  py::array result = shape.allocate(get_real_dtype(real_size));
  if (result.size() == 0) return result;
  call_with_precision(real_size, [&]<class Real>(Real) {
    StridedEntries<Real, 1> entries;
    entries.initialize(static_cast<Real*>(const_cast<void*>(array.data())), 1);
    for (Index axis = rank; axis-- > 0;)
      entries.add_axis(array.shape()[axis], array.strides()[axis] / Index(sizeof(Real)));
    Real* next_output = static_cast<Real*>(result.mutable_data());
    const auto copy_row = [&](const Real* row, Index length) {
      const Real zero = 0, *sources[4];
      Index strides[4];
      for (Index c = 0; c < 4; ++c) {
        const bool exists = 0 <= c + first && c + first < source_count;
        sources[c] = exists ? row + (c + first) * component_stride : &zero;
        strides[c] = exists ? entries.stride() : 0;
      }
      Real* output = std::exchange(next_output, next_output + count * length);
      for (Index i = 0; i < length; ++i, output += count) {
        QSVD_UNROLL for (Index c = 0; c < 3; ++c) output[c] = sources[c][i * strides[c]];
        if (count == 4) output[3] = sources[3][i * strides[3]];
      }
    };
    run_pass(result.size() / count,
             [&](Index start, Index length) { entries.for_each_row(start, length, copy_row); });
  });
  return result;
}

// Reads the quaternion at `address`, whose components are `step` bytes apart.
template <class Real>
QSVD_INLINE Eigen::Array<Real, 4, 1> read_entry(const std::byte* address, Index step) {
  using Entry = Eigen::Array<Real, 4, 1>;
  const auto read = [=](Index c) { return *reinterpret_cast<const Real*>(address + c * step); };
  if (step == sizeof(Real)) return Entry::Map(reinterpret_cast<const Real*>(address));
  return Entry(read(0), read(1), read(2), read(3));
}

// Returns the first `col_count` columns of `matrices`, with each entry replaced by scale(entry,
// row, column, get_factor). get_factor(k) is element k of the matrix's vector in `factors`.
template <class Scale>
py::array scale_entries(const py::array& matrices, Index col_count, const StridedBatch& factors,
                        const Scale& scale) {
  const StridedBatch a = view_batch(matrices);
  Shape shape(matrices, matrices.ndim() - 2);
  shape.append(col_count);
  shape.append(4);
  py::array result = shape.allocate(matrices.dtype());
  call_with_precision(matrices.itemsize(), [&]<class Real>(Real) {
    using Entry = Eigen::Array<Real, 4, 1>;
    const auto read = [](const std::byte* address) {
      return *reinterpret_cast<const Real*>(address);
    };
    const auto scale_batch = [&, data = result.mutable_data()](ExecutionContext) {
      Real* output = static_cast<Real*>(data);
      const Index step = a.components.stride, col_stride = a.cols.stride,
                  factor_stride = factors.rows.stride;
      for (Index index = 0; index < a.count(); ++index) {
        const std::byte *row = a.get_address(index), *const values = factors.get_address(index);
        for (Index i = 0; i < a.rows.size; ++i, row += a.rows.stride) {
          for (Index j = 0; j < col_count; ++j, output += 4) {
            const Entry entry = read_entry<Real>(row + j * col_stride, step);
            Entry::Map(output) =
                scale(entry, i, j, [=](Index k) { return read(values + k * factor_stride); });
          }
        }
      }
    };
    run_kernel(1, scale_batch, is_brief_pass(result.size()));
  });
  return result;
}

// Returns whether the vectors `factors` have the precision and the batch shape of `matrices`.
bool has_matching_batch(const py::array& matrices, const py::array& factors) {
  return factors.itemsize() == matrices.itemsize() && factors.ndim() + 2 == matrices.ndim() &&
         std::equal(factors.shape(), factors.shape() + factors.ndim() - 1, matrices.shape());
}

// Returns diag(divisors)^-1 A for each matrix A. Returns None unless has_matching_batch.
py::object try_divide_rows(const py::array& matrices, const py::array& divisors) {
  if (!has_matching_batch(matrices, divisors)) return py::none();
  return scale_entries(matrices, matrices.shape(matrices.ndim() - 2), view_column_batch(divisors),
                       [](const auto& entry, Index i, Index, auto get_factor) {
                         return (entry / get_factor(i)).eval();
                       });
}

// Returns W * A + (V * A)^H for each square matrix A, where * is the entrywise product. The real
// matrices W (`direct`) and V (`adjoint`) are each given by three weights: for the entries below,
// on and above the diagonal. An entry of weight 0 is not read, so it may be NaN.
py::array add_weighted_adjoint(const py::array& matrices, const py::tuple& direct,
                               const py::tuple& adjoint) {
  const StridedBatch a = view_batch(matrices);
  const Shape shape(matrices, matrices.ndim());
  require_memory(shape.count_elements() * matrices.itemsize());
  py::array result = shape.allocate(matrices.dtype());
  call_with_precision(matrices.itemsize(), [&]<class Real>(Real) {
    using Entry = Eigen::Array<Real, 4, 1>;
    Real weights[3], adjoint_weights[3];
    for (std::size_t region = 0; region < 3; ++region) {
      weights[region] = static_cast<Real>(direct[region].cast<double>());
      adjoint_weights[2 - region] = static_cast<Real>(adjoint[region].cast<double>());
    }
    const auto add_batch = [&, data = result.mutable_data()](ExecutionContext) {
      Real* output = static_cast<Real*>(data);
      const Index n = a.rows.size, step = a.components.stride, row_stride = a.rows.stride,
                  col_stride = a.cols.stride;
      for (Index index = 0, count = a.count(); index < count; ++index) {
        const std::byte* const matrix = a.get_address(index);
        for (Index i = 0; i < n; ++i) {
          const auto add_columns = [&](int region, Index begin, Index end) {
            const Real weight = weights[region];
            const Real adjoint_weight = adjoint_weights[region];
            const Entry signed_weights = Entry(1, -1, -1, -1) * adjoint_weight;
            for (Index j = begin; j < end; ++j, output += 4) {
              Entry sum = Entry::Zero();
              if (weight != 0)
                sum = read_entry<Real>(matrix + i * row_stride + j * col_stride, step) * weight;
              if (adjoint_weight != 0)
                sum += read_entry<Real>(matrix + j * row_stride + i * col_stride, step) *
                       signed_weights;
              Entry::Map(output) = sum;
            }
          };
          add_columns(0, 0, i);
          add_columns(1, i, i + 1);
          add_columns(2, i + 1, n);
        }
      }
    };
    run_kernel(1, add_batch, is_brief_pass(result.size()));
  });
  return result;
}

const Registration copies_registration([](py::module_& module) {
  define_function<select_components>(module, "select_components");
  define_function<try_weight_columns>(module, "try_weight_columns");
  define_function<try_divide_rows>(module, "try_divide_rows");
  define_function<add_weighted_adjoint>(module, "add_weighted_adjoint");
});

}  // namespace

py::object try_weight_columns(const py::array& matrices, const py::array& weights) {
  if (!has_matching_batch(matrices, weights)) return py::none();
  const StridedBatch w = view_column_batch(weights);
  Index col_count = 0;
  call_with_precision(weights.itemsize(), [&]<class Real>(Real) {
    for (Index index = 0, count = weights.size() / std::max<Index>(w.rows.size, 1);
         index < count && col_count < w.rows.size; ++index) {
      for (Index k = col_count; k < w.rows.size; ++k) {
        if (*reinterpret_cast<const Real*>(w.get_address(index) + k * w.rows.stride) != 0)
          col_count = k + 1;
      }
    }
  });
  return scale_entries(matrices, col_count, w,
                       [](const auto& entry, Index, Index j, auto get_factor) {
                         return (entry * get_factor(j)).eval();
                       });
}

}  // namespace qsvd::bindings
