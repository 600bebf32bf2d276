// The function of copies.cpp that other bindings call.
#pragma once

#include "bindings/binding.hpp"

namespace qsvd::bindings {

// Returns A[:, :k] diag(weights[:k]) for each matrix A, where the weights from k on are zero in
// every matrix. Returns None unless `weights` has the precision and the batch shape of `matrices`.
py::object try_weight_columns(const py::array& matrices, const py::array& weights);

}  // namespace qsvd::bindings
