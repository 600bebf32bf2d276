// Detects the CPU's instruction set. CMake also runs this code, to skip the x86-64 levels that the
// build machine does not support.
#pragma once

#if defined(_M_X64)
#include <isa_availability.h>
extern "C" int __isa_available;
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

namespace qsvd {

// Returns the highest x86-64 level ("v4", "v3" or "baseline") that both the CPU and the operating
// system support.
inline const char* detect_cpu_level() {
#if defined(_M_X64)
  if (__isa_available >= __ISA_AVAILABLE_AVX512) return "v4";
  if (__isa_available >= __ISA_AVAILABLE_AVX2) return "v3";
#elif defined(__x86_64__)
  // Reads F16C, MOVBE and LZCNT from CPUID, since __builtin_cpu_supports lacks them before Clang
  // 19.
  const auto has_ecx_bits = [](unsigned leaf, unsigned bits) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(leaf, &eax, &ebx, &ecx, &edx) && (ecx & bits) == bits;
  };
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                  has_ecx_bits(1, bit_F16C | bit_MOVBE) && has_ecx_bits(0x80000001, bit_LZCNT);
  const bool v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
  if (v3) return v4 ? "v4" : "v3";
#endif
  return "baseline";
}

}  // namespace qsvd
