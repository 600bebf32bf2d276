"""Limits BLAS to one thread, since its busy-waiting threads are slow on a busy machine."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # A child must not inherit the lock while it is held.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Set the BLAS thread count to 1 within the ``with`` block or the decorated function.

    A library's thread count may be process-wide. Libraries whose count is already 1 are skipped,
    so that overlapping blocks in several threads cannot restore 1 as the original count.
    """
    with _lock:
        libraries = _find_blas_libraries()
        paths = [lib.filepath for lib in libraries.lib_controllers if lib.num_threads != 1]
        limiter = libraries.select(filepath=paths).limit(limits=1)
    with limiter:
        yield


@cache
def _find_blas_libraries() -> Any:
    """Find the loaded BLAS libraries once. NumPy and SciPy load theirs before the first call."""
    return ThreadpoolController().select(user_api="blas")
