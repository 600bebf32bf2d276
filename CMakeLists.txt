cmake_minimum_required(VERSION 3.20)
project(qsvd LANGUAGES CXX)

option(QSVD_WERROR "Treat compiler warnings in qsvd's C++ as errors" OFF)
set(QSVD_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined")

set(QSVD_LEVELS host CACHE STRING
  "Instruction sets to build: host (baseline and this CPU's best), all, or a list that includes baseline")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(NOT QSVD_LEVELS MATCHES "^(host|all)$")
  set(levels ${QSVD_LEVELS})
elseif(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" OR CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  set(levels baseline)
else()
  set(levels baseline v3 v4)
  if(QSVD_LEVELS STREQUAL "host" AND NOT CMAKE_CROSSCOMPILING)
    set(probe ${CMAKE_BINARY_DIR}/print_cpu_level.cpp)
    file(WRITE ${probe} [[
      #include <cstdio>
      #include "qsvd/runtime/cpu_level.hpp"
      int main() { return std::fputs(qsvd::detect_cpu_level(), stdout) < 0; }
    ]])
    try_run(probe_status probe_compiled ${CMAKE_BINARY_DIR} ${probe}
      CMAKE_FLAGS -DINCLUDE_DIRECTORIES=${CMAKE_SOURCE_DIR}/cpp RUN_OUTPUT_VARIABLE host_level)
    if(host_level STREQUAL "baseline")
      set(levels baseline)
    elseif(host_level MATCHES "^v[34]$")
      set(levels baseline ${host_level})
      if(NOT MSVC)
        # The baseline module runs only if the installation is moved to an older CPU, so it
        # uses -O1 to save build time. GCC then reports uninitialised variables inside Eigen.
        set(flags_baseline -O1 $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
      endif()
    endif()
  endif()
endif()
message(STATUS "qsvd instruction sets: ${levels}")

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
# Each module is compiled as three unity translation units. pybind11 and the shared templates are
# then instantiated three times instead of once per source, which saves about 40% of build time.
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP images)
set_source_files_properties(
  cpp/bindings/linalg.cpp cpp/bindings/products.cpp cpp/bindings/square_matrices.cpp
  PROPERTIES UNITY_GROUP matrices)
set_source_files_properties(cpp/bindings/eigenvalues.cpp PROPERTIES UNITY_GROUP eigenvalues)

if(MSVC)
  set(flags /W3 /bigobj $<$<BOOL:${QSVD_WERROR}>:/WX>)
  set(flags_v3 /arch:AVX2)
  set(flags_v4 /arch:AVX512)
else()
  set(flags -Wall -Wextra -Wpedantic -Wshadow -fno-math-errno -fno-strict-aliasing $<$<BOOL:${QSVD_WERROR}>:-Werror>)
  set(flags_v3 -march=x86-64-v3)
  set(flags_v4 -march=x86-64-v4 -mprefer-vector-width=512)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC before 13 reports uninitialised variables in its own AVX-512 headers, so these warnings
    # are disabled for the v4 module only.
    list(APPEND flags_v4 -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
endif()

# Builds one extension module per instruction set. In a single binary, the linker would merge the
# variants of Eigen's inline functions, and an older CPU could execute an illegal instruction.
foreach(level IN LISTS levels)
  set(module _${level})
  pybind11_add_module(${module} NO_EXTRAS ${sources})
  target_include_directories(${module} PRIVATE cpp)
  target_include_directories(${module} SYSTEM PRIVATE cpp/third_party/eigen)
  target_compile_definitions(${module} PRIVATE QSVD_MODULE=${module} EIGEN_DONT_PARALLELIZE EIGEN_FAST_MATH=0)
  target_compile_options(${module} PRIVATE ${flags} ${flags_${level}})
  set_target_properties(${module} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_link_libraries(${module} PRIVATE Threads::Threads)
  if(QSVD_SANITIZE)
    target_compile_options(${module} PRIVATE -fsanitize=${QSVD_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
    target_link_options(${module} PRIVATE -fsanitize=${QSVD_SANITIZE})
  endif()
  install(TARGETS ${module} LIBRARY DESTINATION qsvd/_native)
endforeach()
