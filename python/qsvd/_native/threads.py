"""Converts the public ``threads`` argument to a thread count."""

import math
import operator
import os
import sys

from qsvd._native.limits import get_cpu_limit

_MAX_THREADS = 1024


def resolve_threads(threads: int | None) -> int:
    """Return ``threads``, or the number of available cores if ``threads`` is None.

    The core count is capped by the cgroup CPU quota and by ``OMP_NUM_THREADS``.
    """
    if threads is not None:
        if not hasattr(threads, "__index__"):
            raise TypeError(f"threads is {threads!r}, but must be an integer or None.")
        if operator.index(threads) < 1:
            raise ValueError(f"threads is {threads}. Pass 1 or more, or None to use all cores.")
        return min(threads, _MAX_THREADS)
    if sys.platform == "linux":
        core_count = math.ceil(min(len(os.sched_getaffinity(0)), get_cpu_limit()))
    else:
        core_count = os.cpu_count() or 1
    omp_limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(core_count, int(omp_limit) or core_count) if omp_limit.isdecimal() else core_count
