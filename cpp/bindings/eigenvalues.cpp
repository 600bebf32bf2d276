// Bindings for the Hessenberg and Schur forms, right eigenvalues and matrix functions. Python
// validates shapes and allocates the results.
#include "bindings/matrices.hpp"
#include "qsvd/batch/matrix_functions.hpp"

namespace qsvd::bindings {
namespace {

void compute_hessenberg(const py::array& matrices, const py::array& forms, const py::array& bases,
                        int thread_count) {
  const StridedBatch a = view_batch(matrices), h = view_batch(forms), q = view_batch(bases);
  run_with_precision_of(a, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    reduce_hessenberg_batch<Real>(a, h, q, context);
  });
}

void compute_schur(const py::array& matrices, const py::array& forms, const py::array& bases,
                   int thread_count) {
  const StridedBatch a = view_batch(matrices), t = view_batch(forms), z = view_batch(bases);
  run_with_precision_of(a, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    factor_schur_batch<Real>(a, t, z, context);
  });
}

// `values` has shape (..., 2 n), with the real and imaginary parts interleaved.
void compute_eig(const py::array& matrices, const py::array& values, const py::array& vectors,
                 int thread_count) {
  const StridedBatch a = view_batch(matrices), w = view_column_batch(values),
                     v = view_batch(vectors);
  run_with_precision_of(a, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    compute_eig_batch<Real>(a, w, v, context);
  });
}

void compute_expm(const py::array& matrices, const py::array& result, int thread_count) {
  const StridedBatch a = view_batch(matrices), out = view_batch(result);
  run_with_precision_of(a, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    compute_exponential_batch<Real>(a, out, context);
  });
}

void compute_matrix_power(const py::array& matrices, const std::string& digits,
                          const py::array& result, int thread_count) {
  const StridedBatch a = view_batch(matrices), out = view_batch(result);
  run_with_precision_of(a, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    compute_power_batch<Real>(a, digits, out, context);
  });
}

std::pair<Index, bool> compute_logm_or_sqrtm(const py::array& matrices, bool is_logarithm,
                                             const py::array& result, int thread_count) {
  const StridedBatch a = view_batch(matrices), out = view_batch(result);
  std::pair<Index, bool> failure;
  run_with_precision_of(a, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    failure = compute_principal_batch<Real>(a, is_logarithm, out, context);
  });
  return failure;
}

const Registration eigenvalues_registration([](py::module_& module) {
  define_function<compute_hessenberg>(module, "hessenberg");
  define_function<compute_schur>(module, "schur");
  define_function<compute_eig>(module, "eig");
  define_function<compute_expm>(module, "expm");
  define_function<compute_matrix_power>(module, "matrix_power");
  define_function<compute_logm_or_sqrtm>(module, "principal_value");
});

}  // namespace
}  // namespace qsvd::bindings
