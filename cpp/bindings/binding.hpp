// Utilities for all bindings: function registration, and running a kernel without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <vector>

#include "qsvd/runtime/execution_context.hpp"

namespace qsvd::bindings {

namespace py = pybind11;

// Each source file adds its functions to the extension module by defining one static Registration.
struct Registration {
  using Define = void (*)(py::module_&);

  explicit Registration(Define define) { get_all().push_back(define); }

  static std::vector<Define>& get_all() {
    static std::vector<Define> definitions;
    return definitions;
  }
};

// At interpreter exit, Python before 3.14 terminates a daemon thread that requests the GIL by
// unwinding its stack, which aborts a C++ program. The guard's destructor blocks such a thread
// forever instead.
template <class Acquire>
void acquire_gil(const Acquire& acquire) {
  struct UnwindGuard {
    volatile bool is_unwinding = true;
    ~UnwindGuard() {
      while (is_unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  acquire();
  guard.is_unwinding = false;
}

// Calls kernel(context) with the GIL released. After Ctrl-C, raises Python's KeyboardInterrupt.
// If `is_brief`, the kernel takes microseconds and keeps the GIL, which saves the time to release
// it.
template <class Kernel>
void run_kernel(int thread_count, const Kernel& kernel, bool is_brief = false) {
  const auto check_signals = [] {
    PyGILState_STATE state;
    acquire_gil([&] { state = PyGILState_Ensure(); });
    const bool interrupted = PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return interrupted;
  };
  std::exception_ptr exception;
  bool cancelled = false;
  PyThreadState* const state = is_brief ? nullptr : PyEval_SaveThread();
  try {
    CallState call(check_signals, thread_count);
    kernel(ExecutionContext(call, thread_count));
  } catch (const CancelledError&) {
    cancelled = true;
  } catch (...) {
    exception = std::current_exception();
  }
  if (state) acquire_gil([&] { PyEval_RestoreThread(state); });
  if (cancelled) throw py::error_already_set();
  if (exception) std::rethrow_exception(exception);
}

// Returns body(Real{}), where Real has `real_size` bytes.
template <class Body>
auto call_with_precision(Index real_size, const Body& body) {
  return real_size == sizeof(float) ? body(float{}) : body(double{});
}

}  // namespace qsvd::bindings
