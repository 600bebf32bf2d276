"""Helpers for functions that work along chosen axes of an array ``(..., 4)``.

As in `qsvd.norm`, the axis numbers do not count the component axis.
"""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from qsvd.linalg.arrays import OVERFLOW_MESSAGE, Array, is_all_finite
from qsvd.linalg.entrywise import describe_non_finite_entry
from qsvd.linalg.scaling import (
    ZERO_EXPONENT,
    is_in_safe_range,
    scale_by_exponent,
    scale_to_safe_range,
)

_SEQUENCE_TYPES = (tuple, list, range, np.ndarray)
MIN_THREADED_ENTRIES = 2**15  # With fewer entries, a thread costs more time than it saves.


def normalize_axes(axes: Any, rank: int) -> tuple[int, ...]:
    """Return NumPy's `normalize_axis_tuple`, in less time and in code that TorchDynamo traces."""
    items = axes if isinstance(axes, _SEQUENCE_TYPES) else (axes,)
    result: tuple[int, ...] = ()
    for axis in items:
        if not -rank <= axis < rank or axis % rank in result:
            normalize_axis_tuple(items, rank)  # Raises NumPy's error.
        result += (operator.index(axis) % rank,)
    return result


def as_contiguous_components(a: Array) -> Array:
    """Return ``a``, or a copy if the components of an entry are not adjacent in memory."""
    return a if a.strides[-1] == a.itemsize else np.ascontiguousarray(a)


def require_finite_entries(a: Array, name: str) -> None:
    """Raise ValueError, naming the first entry of the argument ``name`` that is not finite."""
    if not is_all_finite(a):
        *index, _ = map(int, np.unravel_index(np.argmin(np.isfinite(a)), a.shape))
        raise ValueError(describe_non_finite_entry(name, tuple(index)))


def scale_signals(a: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """Call `scale_to_safe_range` for each signal along the non-negative ``axes``."""
    return (a, ZERO_EXPONENT) if is_in_safe_range(a) else scale_to_safe_range(a, (*axes, -1))


def undo_signal_scaling(a: Array, exponent: Array) -> Array:
    """Return ``a * 2 ** exponent``. Raise ValueError on overflow."""
    result = scale_by_exponent(a, exponent)
    if result is not a and not np.isfinite(result).all():
        raise ValueError(OVERFLOW_MESSAGE)
    return result
