// Busy waiting, for delays shorter than the time that a thread needs to sleep and wake up.
#pragma once

#include <thread>

#if defined(_M_X64)
#include <intrin.h>
#endif

namespace qsvd {

// Pauses for tens of nanoseconds, which frees the core's execution units for its SMT sibling.
inline void pause_processor() {
#if defined(_M_X64)
  _mm_pause();
#elif defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Spins for a few microseconds at most. Returns whether `condition` became true.
template <class Condition>
bool spin_briefly(const Condition& condition) {
  for (int spin = 0; spin < 256; ++spin) {
    if (condition()) return true;
    pause_processor();
  }
  return false;
}

// Spins until `condition` is true. Yields between spins, since the thread that makes `condition`
// true may need this core.
template <class Condition>
void spin_until(const Condition& condition) {
  while (!spin_briefly(condition)) std::this_thread::yield();
}

}  // namespace qsvd
