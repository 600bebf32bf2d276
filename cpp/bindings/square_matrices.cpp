// Bindings for eigendecompositions, LU and Cholesky factorisations, linear systems and
// determinants. Python validates shapes and allocates the results.
#include "bindings/matrices.hpp"
#include "qsvd/batch/determinant.hpp"
#include "qsvd/batch/factor_solves.hpp"
#include "qsvd/batch/generalized_hermitian.hpp"

namespace qsvd::bindings {
namespace {

// Returns `matrices`, conjugate-transposed if `upper`, so that the upper triangle is read as a
// lower triangle.
StridedBatch view_triangle(const py::array& matrices, bool upper) {
  StridedBatch a = view_batch(matrices);
  if (upper) a.conjugate_transpose();
  return a;
}

void compute_eigh(const py::array& matrices, bool upper, const py::array& values,
                  const py::array& vectors, int thread_count) {
  const StridedBatch a = view_triangle(matrices, upper), w = view_column_batch(values),
                     v = view_batch(vectors);
  run_with_precision_of(w, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    compute_eigh_batch<Real>(a, w, v, context);
  });
}

Index compute_generalized_eigh(const py::array& left, const py::array& right, bool upper,
                               const py::array& values, const py::array& vectors,
                               int thread_count) {
  const StridedBatch a = view_triangle(left, upper), b = view_triangle(right, upper),
                     w = view_column_batch(values), v = view_batch(vectors);
  Index failed_index = -1;
  run_with_precision_of(w, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    failed_index = compute_generalized_eigh_batch<Real>(a, b, w, v, context);
  });
  return failed_index;
}

Index compute_cholesky(const py::array& matrices, bool upper, const py::array& factors,
                       int thread_count) {
  const StridedBatch a = view_triangle(matrices, upper), l = view_triangle(factors, upper);
  Index failed_index = -1;
  run_with_precision_of(l, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    failed_index = factor_cholesky_batch<Real>(a, l, context);
  });
  return failed_index;
}

void compute_lu(const py::array& matrices, const py::array& rows, const py::array& lower,
                const py::array& upper, int thread_count) {
  const StridedBatch a = view_batch(matrices), permutation = view_column_batch(rows),
                     l = view_batch(lower), u = view_batch(upper);
  run_with_precision_of(l, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    factor_lu_batch<Real>(a, permutation, l, u, context);
  });
}

// `factor_arrays` is empty, or has the three arrays of an EquilibratedLuBatch.
Index solve_or_invert(const py::array& matrices, const py::object& right_hand_sides,
                      const py::array& solutions, int thread_count,
                      VariadicArguments factor_arrays) {
  const bool is_inverse = right_hand_sides.is_none();
  const StridedBatch a = view_batch(matrices), x = view_batch(solutions),
                     b = is_inverse ? StridedBatch() : view_batch(right_hand_sides);
  const auto get_array = [&](int index) {
    return py::handle(factor_arrays[index]).cast<py::array>();
  };
  const bool stores_factors = factor_arrays.size() == 3;
  EquilibratedLuBatch factors{};
  if (stores_factors)
    factors = {view_batch(get_array(0)), view_column_batch(get_array(1)), view_batch(get_array(2))};
  Index failed_index = -1;
  run_with_precision_of(x, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    failed_index = solve_batch<Real>(a, is_inverse ? nullptr : &b, x,
                                     stores_factors ? &factors : nullptr, context);
  });
  return failed_index;
}

// `lower` selects the triangle of `matrices`. If `adjoint`, solves with its conjugate transpose.
Index solve_triangular(const py::array& matrices, const py::array& right_hand_sides,
                       const py::array& solutions, int thread_count, bool lower, bool adjoint,
                       bool unit_diagonal) {
  const StridedBatch a = view_triangle(matrices, adjoint), b = view_batch(right_hand_sides),
                     x = view_batch(solutions);
  Index singular_index = -1;
  run_with_precision_of(x, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    singular_index = lower != adjoint ? solve_lower_batch<Real>(a, unit_diagonal, b, x, context)
                                      : solve_upper_batch<Real>(a, unit_diagonal, b, x, context);
  });
  return singular_index;
}

Index compute_packed_lu(const py::array& matrices, const py::array& factors,
                        const py::array& pivot_rows, int thread_count) {
  const StridedBatch a = view_batch(matrices), lu = view_batch(factors),
                     pivots = view_column_batch(pivot_rows);
  Index singular_index = -1;
  run_with_precision_of(lu, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    singular_index = factor_packed_lu_batch<Real>(a, lu, pivots, context);
  });
  return singular_index;
}

// The batch axes of `pivot_rows` broadcast to those of `solutions`.
Index solve_with_lu(const py::array& factors, const py::array& right_hand_sides,
                    const py::array& solutions, int thread_count, const py::array& pivot_rows,
                    bool adjoint) {
  if (py::detail::npy_api::get().PyArray_CopyInto_(solutions.ptr(), right_hand_sides.ptr()) != 0)
    throw py::error_already_set();
  const StridedBatch lu = view_batch(factors), x = view_batch(solutions);
  StridedBatch pivots = view_column_batch(pivot_rows);
  pivots.batch.insert(pivots.batch.begin(), x.batch.size() - pivots.batch.size(), {1, 0});
  for (std::size_t axis = 0; axis < x.batch.size(); ++axis) {
    if (pivots.batch[axis].size == 1) pivots.batch[axis] = {x.batch[axis].size, 0};
  }
  Index singular_index = -1;
  run_with_precision_of(x, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    singular_index = solve_lu_batch<Real>(lu, pivots, adjoint, x, context);
  });
  return singular_index;
}

void undo_row_swaps(const py::array& pivot_rows, const py::array& matrices) {
  const StridedBatch pivots = view_column_batch(pivot_rows), a = view_batch(matrices);
  run_with_precision_of(a, 1, [&]<class Real>(Real, ExecutionContext context) {
    apply_row_swaps<Real>(pivots, true, a, context);
  });
}

Index solve_with_cholesky(const py::array& factors, const py::array& right_hand_sides,
                          const py::array& solutions, int thread_count, bool upper) {
  const StridedBatch l = view_triangle(factors, upper), b = view_batch(right_hand_sides),
                     x = view_batch(solutions);
  Index singular_index = -1;
  run_with_precision_of(x, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    singular_index = solve_cholesky_batch<Real>(l, b, x, context);
  });
  return singular_index;
}

void compute_determinant(const py::array& matrices, bool logarithm, const py::array& values,
                         int thread_count) {
  const StridedBatch a = view_batch(matrices), result = view_column_batch(values);
  run_with_precision_of(result, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    compute_determinant_batch<Real>(a, logarithm, result, context);
  });
}

const Registration square_registration([](py::module_& module) {
  define_function<compute_eigh>(module, "eigh");
  define_function<compute_generalized_eigh>(module, "generalized_eigh");
  define_function<compute_cholesky>(module, "cholesky");
  define_function<compute_lu>(module, "lu");
  define_function<solve_or_invert>(module, "solve");
  define_function<solve_triangular>(module, "solve_triangular");
  define_function<compute_packed_lu>(module, "lu_factor");
  define_function<solve_with_lu>(module, "lu_solve");
  define_function<undo_row_swaps>(module, "undo_row_swaps");
  define_function<solve_with_cholesky>(module, "cho_solve");
  define_function<compute_determinant>(module, "det");
});

}  // namespace
}  // namespace qsvd::bindings
