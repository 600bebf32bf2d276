"""The compiled kernels for this CPU, and the thread count that is passed to the kernels."""

from qsvd._native.selection import LEVEL, SUPPORTED_LEVELS, kernels
from qsvd._native.threads import resolve_threads

__all__ = ["LEVEL", "SUPPORTED_LEVELS", "kernels", "resolve_threads"]
