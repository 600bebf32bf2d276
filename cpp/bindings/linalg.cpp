// Bindings for the SVD, bidiagonalisation, QR and shrinkage. Python validates shapes and allocates
// the results.
#include <map>
#include <string>

#include "bindings/matrices.hpp"
#include "qsvd/batch/factorizations.hpp"
#include "qsvd/batch/shrinkage.hpp"
#include "qsvd/tiles/grid.hpp"
#include "qsvd/tiles/tile_values.hpp"

namespace qsvd::bindings {
namespace {

void compute_svd(const py::array& matrices, bool use_jacobi, const py::array& left,
                 const py::array& values, const py::array& right, int thread_count) {
  const StridedBatch a = view_batch(matrices), u = view_batch(left), s = view_column_batch(values),
                     vh = view_batch(right);
  run_with_precision_of(s, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    compute_svd_batch<Real>(a, use_jacobi, u, s, vh, context);
  });
}

Index compute_tile_svd_values(const py::array& pixels, const py::array& values, int thread_count) {
  const StridedBatch a = view_batch(pixels), s = view_column_batch(values);
  Index gram_tile_count = 0;
  run_with_precision_of(s, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    gram_tile_count = compute_tile_values<Real>(a, s, context);
  });
  return gram_tile_count;
}

py::slice get_tiled_slice(Index length, Index side, Index max_length) {
  const auto [first, end] = compute_centered_span(length, side, max_length);
  return {first, end, 1};
}

void compute_bidiagonalization(const py::array& matrices, const py::array& left,
                               const py::array& bands, const py::array& right, int thread_count) {
  const StridedBatch a = view_batch(matrices), u = view_batch(left), b = view_batch(bands, false),
                     vh = view_batch(right);
  run_with_precision_of(u, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    bidiagonalize_batch<Real>(a, u, b, vh, context);
  });
}

// Pivots the columns unless `column_indices` is None.
void compute_qr(const py::array& matrices, const py::array& unitary, const py::array& triangle,
                const py::object& column_indices, int thread_count) {
  const bool pivoting = !column_indices.is_none();
  const StridedBatch a = view_batch(matrices), q = view_batch(unitary), r = view_batch(triangle),
                     p = pivoting ? view_column_batch(column_indices) : StridedBatch();
  run_with_precision_of(r, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    factor_qr_batch<Real>(a, q, r, pivoting ? &p : nullptr, context);
  });
}

void shrink_singular_values(const py::array& matrices, const py::array& thresholds,
                            const py::array& result, int thread_count) {
  const StridedBatch a = view_batch(matrices), out = view_batch(result);
  const StridedBatch tau = view_column_batch(thresholds);
  run_with_precision_of(out, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    shrink_batch<Real>(a, tau, out, context);
  });
}

// Computes the singular values of each A = U S V^H in `matrices`, and returns a function (weights,
// result) that writes A V diag(weights) V^H to `result`. The returned function holds a reference to
// `matrices`.
py::cpp_function start_map(const py::array& matrices, const py::array& values,
                           const py::array& scale_factor_array, int thread_count) {
  const StridedBatch a = view_batch(matrices), s = view_column_batch(values),
                     scale_factors = view_column_batch(scale_factor_array);
  Reweighting reweight;
  run_with_precision_of(s, thread_count, [&]<class Real>(Real, ExecutionContext context) {
    reweight = start_reweighting<Real>(a, s, scale_factors, context);
  });
  return [matrices, reweight, thread_count](const py::array& weights, const py::array& result) {
    const StridedBatch w = view_column_batch(weights), out = view_batch(result);
    run_kernel(thread_count, [&](ExecutionContext context) { reweight(w, out, context); });
  };
}

void normalize_phases(const py::array& left, const py::array& right) {
  const StridedBatch u = view_batch(left), vh = view_batch(right);
  run_with_precision_of(u, 1, [&]<class Real>(Real, ExecutionContext context) {
    normalize_batch_phases<Real>(u, vh, 0, u.count(), context);
  });
}

// Returns SciPy's LAPACK routine bdsqr. May be called from any thread, without the GIL.
template <class Real>
Bdsqr<Real>* import_bdsqr() {
  static std::atomic<Bdsqr<Real>*> routine{nullptr};
  if (routine == nullptr) {
    const py::gil_scoped_acquire acquire;
    const py::dict capsules =
        py::module_::import("scipy.linalg.cython_lapack").attr("__pyx_capi__");
    const py::capsule capsule = capsules[std::is_same_v<Real, float> ? "sbdsqr" : "dbdsqr"];
    routine = reinterpret_cast<Bdsqr<Real>*>(capsule.get_pointer());
  }
  return routine;
}

// Sets the tuning parameter `name` to `value`, and returns its previous value.
Index exchange_tuning_parameter(const std::string& name, Index value) {
#define QSVD_FIELD(field)            \
  {                                  \
    #field, &TuningParameters::field \
  }
  static const std::map<std::string, Index TuningParameters::*> fields{
      QSVD_FIELD(lane_entries_per_matrix),
      QSVD_FIELD(max_lane_entries),
      QSVD_FIELD(qr_first_percent_values),
      QSVD_FIELD(qr_first_percent_vectors),
      QSVD_FIELD(strip_entries),
      QSVD_FIELD(bidiagonal_block_crossover),
      QSVD_FIELD(reflector_block_crossover),
      QSVD_FIELD(panel_width),
      QSVD_FIELD(wide_panel_min_size),
      QSVD_FIELD(wide_reflector_panel_min_size),
      QSVD_FIELD(compact_reflectors_min_size),
      QSVD_FIELD(long_column_rows),
      QSVD_FIELD(chunk_size),
      QSVD_FIELD(parallel_column_min_rows),
      QSVD_FIELD(min_entries_per_thread),
      QSVD_FIELD(bisection_crossover),
      QSVD_FIELD(gram_min_tile_size),
      QSVD_FIELD(gram_max_tile_size),
      QSVD_FIELD(lapack_min_size),
      QSVD_FIELD(lapack_max_size),
      QSVD_FIELD(divide_and_conquer_crossover),
      QSVD_FIELD(jacobi_precondition_min_cols),
      QSVD_FIELD(jacobi_block_size),
      QSVD_FIELD(max_jacobi_sweeps),
      QSVD_FIELD(early_deflation_crossover),
      QSVD_FIELD(rows_per_bulge),
      QSVD_FIELD(max_conversion_percent),
      QSVD_FIELD(inverse_iteration_steps),
      QSVD_FIELD(tridiagonal_block_crossover),
      QSVD_FIELD(triangular_block_crossover),
      QSVD_FIELD(max_split_width),
      QSVD_FIELD(two_stage_crossover),
      QSVD_FIELD(gram_crossover_entries)};
#undef QSVD_FIELD
  return std::exchange(tuning.*fields.at(name), value);
}

const Registration linalg_registration([](py::module_& module) {
  py::register_local_exception<NonFiniteError>(module, "NotFinite", PyExc_ValueError);
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const ConvergenceError& error) {
      py::set_error(py::module_::import("numpy.linalg").attr("LinAlgError"), error.what());
    }
  });
  find_bdsqr<float> = &import_bdsqr<float>;
  find_bdsqr<double> = &import_bdsqr<double>;
  define_function<compute_svd>(module, "svd");
  define_function<compute_tile_svd_values>(module, "tile_values");
  define_function<get_tiled_slice>(module, "centred_tiles");
  define_function<compute_bidiagonalization>(module, "bidiagonalize");
  define_function<compute_qr>(module, "qr");
  define_function<shrink_singular_values>(module, "shrink");
  module.def("start_map", &start_map);
  define_function<normalize_phases>(module, "normalize_phases");

  define_function<exchange_tuning_parameter>(module, "exchange_tuning_parameter");
});

}  // namespace
}  // namespace qsvd::bindings
