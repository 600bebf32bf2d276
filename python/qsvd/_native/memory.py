"""Checks memory before large allocations, which could trigger the out-of-memory killer."""

import os
import sys
from pathlib import Path

from qsvd._native.limits import get_memory_limit

_MIN_CHECKED_BYTES = 2**25


def require_memory(
    byte_count: int,
    remedy: str = "Request thin factors or values only, use float32, or split the batch.",
) -> None:
    """Raise MemoryError if ``byte_count`` more bytes would exceed physical or cgroup memory."""
    # Windows does not overcommit memory, so an oversized allocation raises MemoryError by itself.
    if byte_count < _MIN_CHECKED_BYTES or sys.platform == "win32":
        return
    page_size = os.sysconf("SC_PAGE_SIZE")
    limit = min(page_size * os.sysconf("SC_PHYS_PAGES"), get_memory_limit())
    used_bytes = page_size * _count_private_pages()
    if byte_count + used_bytes > limit:
        raise MemoryError(
            f"The call needs about {byte_count / 2**30:,.1f} GiB. The process is limited to "
            f"{limit / 2**30:,.1f} GiB, and already uses {used_bytes / 2**30:,.1f} GiB. {remedy}"
        )


def _count_private_pages() -> int:
    """Return the resident page count, excluding file-backed pages, which the OS can reclaim."""
    statm = Path("/proc/self/statm")
    if not statm.exists():
        return 0
    _, resident, shared, *_ = map(int, statm.read_text().split())
    return resident - shared
