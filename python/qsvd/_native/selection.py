"""Selects the extension module for the best supported instruction set, or for ``QSVD_ISA``."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from qsvd._native import _baseline

_LEVELS = ("baseline", "v3", "v4")

SUPPORTED_LEVELS = tuple(
    level
    for level in _LEVELS[: _LEVELS.index(_baseline.cpu_level()) + 1]
    if find_spec(f"qsvd._native._{level}")
)
LEVEL = os.environ.get("QSVD_ISA") or SUPPORTED_LEVELS[-1]
if LEVEL not in SUPPORTED_LEVELS:
    raise ImportError(
        f"QSVD_ISA is {LEVEL!r}, but this CPU and build support {', '.join(SUPPORTED_LEVELS)}. "
        "Set QSVD_ISA to a supported level, or unset the variable."
    )

if TYPE_CHECKING:  # The modules of all instruction sets share one type stub.
    from qsvd._native import _baseline as kernels
else:
    kernels = import_module(f"qsvd._native._{LEVEL}")

__all__ = ["LEVEL", "SUPPORTED_LEVELS", "kernels"]
