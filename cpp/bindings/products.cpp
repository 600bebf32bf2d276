// Bindings for the matrix product.
#include "bindings/copies.hpp"
#include "bindings/matrices.hpp"
#include "bindings/ndarrays.hpp"
#include "qsvd/batch/matmul.hpp"

namespace qsvd::bindings {
namespace {

// Views `array` as matrices. A vector or a scalar has no batch, and its missing axes get size 1.
StridedBatch view_operand(const py::array& array, bool has_rows, bool has_cols) {
  if (has_rows && has_cols) return view_batch(array);
  StridedBatch result = view_data(array);
  const StridedBatch::Axis absent{1, 0};
  result.rows = has_rows ? get_axis(array, 0) : absent;
  result.cols = has_cols ? get_axis(array, has_rows) : absent;
  result.components = get_axis(array, array.ndim() - 1);
  return result;
}

// Python validates the shapes and allocates `result`.
void compute_matmul(const py::array& left, bool adjoint_left, const py::array& right,
                    bool adjoint_right, const py::array& result, bool use_eight_products,
                    bool lower_only, int thread_count) {
  StridedBatch a = view_batch(left), b = view_batch(right);
  if (adjoint_left) a.conjugate_transpose();
  if (adjoint_right) b.conjugate_transpose();
  const StridedBatch c = view_batch(result);
  run_with_precision_of(c, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    multiply_matrix_batch<Real>(a, b, c, use_eight_products, context, lower_only);
  });
}

// Returns whether the product of `a` with `cols` columns, for the whole batch, is too brief for
// threading.
bool is_small_product(const StridedBatch& a, Index cols) {
  return double(a.count()) * estimate_seconds(a.rows.size + 2, cols + 2, a.cols.size) <= 1e-4;
}

// A fast path that skips Python's validation. Returns the product of two ndarrays of the same float
// type and batch shape, each of matrices or one vector, if the product is finite and small.
// Otherwise returns None. `adjoint_left` conjugate-transposes `left`, which must then be matrices.
py::object try_small_product(py::handle left, bool adjoint_left, py::handle right,
                             bool use_eight_products) {
  if (!is_plain_quaternion_array(left) || !is_plain_quaternion_array(right)) return py::none();
  const auto x = py::reinterpret_borrow<py::array>(left),
             y = py::reinterpret_borrow<py::array>(right);
  const Index batch_rank = std::max<Index>(x.ndim() - 3, 0);
  if (x.itemsize() != y.itemsize() || std::min(x.ndim(), y.ndim()) < 2 || x.size() == 0 ||
      y.size() == 0 || batch_rank != std::max<Index>(y.ndim() - 3, 0) ||
      !std::equal(x.shape(), x.shape() + batch_rank, y.shape()))
    return py::none();
  const bool has_rows = x.ndim() > 2, has_cols = y.ndim() > 2;
  StridedBatch a = view_operand(x, has_rows, true);
  if (adjoint_left) a.conjugate_transpose();
  const StridedBatch b = view_operand(y, true, has_cols);
  if (a.cols.size != b.rows.size || !is_small_product(a, b.cols.size)) return py::none();
  Shape shape(x, batch_rank);
  if (has_rows) shape.append(a.rows.size);
  if (has_cols) shape.append(b.cols.size);
  shape.append(4);
  py::array result = shape.allocate(x.dtype());
  const StridedBatch c = view_operand(result, has_rows, has_cols);
  try {
    run_with_precision_of(c, 1, [&]<class Real>(Real, ExecutionContext context) {
      multiply_matrix_batch<Real>(a, b, c, use_eight_products, context);
    });
  } catch (const NonFiniteError&) {
    return py::none();
  }
  return result;
}

// As try_small_product, for U diag(s) Vh with thin factors.
py::object try_small_recombination(py::handle left, py::handle values, py::handle right) {
  if (!is_plain_quaternion_array(left) || !is_plain_real_array(values) ||
      !is_plain_quaternion_array(right))
    return py::none();
  const auto u = py::reinterpret_borrow<py::array>(left),
             s = py::reinterpret_borrow<py::array>(values),
             vh = py::reinterpret_borrow<py::array>(right);
  const Index rank = u.ndim();
  if (rank < 3 || s.ndim() != rank - 2 || vh.ndim() != rank || u.size() == 0) return py::none();
  const Index count = s.shape(rank - 3);
  if (u.shape(rank - 2) != count || vh.shape(rank - 3) != count ||
      !is_small_product(view_batch(u), vh.shape(rank - 2)))
    return py::none();
  return try_small_product(try_weight_columns(u, s), false, vh, false);
}

const Registration products_registration([](py::module_& module) {
  define_function<compute_matmul>(module, "matmul");
  define_function<try_small_product>(module, "small_product");
  define_function<try_small_recombination>(module, "small_recombination");
});

}  // namespace
}  // namespace qsvd::bindings
