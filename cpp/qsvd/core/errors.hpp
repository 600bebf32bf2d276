// The exceptions that a factorisation can throw, besides CancelledError and std::bad_alloc.
#pragma once

#include <stdexcept>

namespace qsvd {

struct NonFiniteError : std::runtime_error {
  NonFiniteError() : std::runtime_error("The matrix contains NaN or infinity.") {}
};

struct ConvergenceError : std::runtime_error {
  explicit ConvergenceError(const char* message = "SVD did not converge")
      : std::runtime_error(message) {}
};

}  // namespace qsvd
