// The extension module's entry point, with its CPU detection and build information.
#include <Eigen/Version>

#include "bindings/binding.hpp"
#include "qsvd/runtime/cpu_level.hpp"

PYBIND11_MODULE(QSVD_MODULE, module) {
  module.def("cpu_level", &qsvd::detect_cpu_level);
  module.attr("eigen_version") = EIGEN_VERSION_STRING;
#if defined(__VERSION__)
  module.attr("compiler") = __VERSION__;
#else
  module.attr("compiler") = "MSVC " PYBIND11_TOSTRING(_MSC_FULL_VER);
#endif
  for (const auto define : qsvd::bindings::Registration::get_all()) define(module);
}
