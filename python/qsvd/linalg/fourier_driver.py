"""Validates the arguments of a Fourier transform, and runs the kernel along each axis."""

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qsvd._native import kernels
from qsvd._native.memory import require_memory
from qsvd.linalg.arrays import Array, as_quaternions
from qsvd.linalg.fourier_basis import Basis, get_bases
from qsvd.linalg.kernel_calls import choose_thread_count
from qsvd.linalg.signals import (
    MIN_THREADED_ENTRIES,
    as_contiguous_components,
    normalize_axes,
    require_finite_entries,
    scale_signals,
    undo_signal_scaling,
)

# The forward transform of length n is divided by n to this power, and the inverse by the remainder.
_NORM_POWERS = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}
# The plan and the workspace of Bluestein's algorithm take about this many copies of one line.
_WORKSPACE_LINES = 8
_MAX_UNCHECKED_ENTRIES = 2**15  # A smaller call skips the time of the memory check.

_get_plan = lru_cache(maxsize=16)(kernels.make_fft_plan)


def check_norm(norm: str | None) -> None:
    if norm not in _NORM_POWERS:
        raise ValueError(f"norm is {norm!r}. Choose 'backward', 'ortho' or 'forward'.")


def convert_length(n: int | None) -> tuple[int] | None:
    """Validate the length ``n`` of a one-dimensional transform, and return it as ``s``."""
    if n is not None and operator.index(n) < 1:
        raise ValueError(f"n is {n}. Pass a length of 1 or more.")
    return None if n is None else (n,)


def resolve_axes(
    shape: tuple[int, ...], s: Any, axes: Sequence[int] | None
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the non-negative transformed axes, and the result's shape, by SciPy's rules.

    Neither shape includes the component axis.
    """
    requested: Any = (s,) if s is not None and isinstance(s, int | np.integer) else s
    if axes is None:
        axes = range(-len(requested if isinstance(requested, Sequence | np.ndarray) else shape), 0)
    axes = normalize_axes(axes, len(shape))
    if s is None:
        return axes, shape
    try:
        lengths = dict(zip(axes, map(operator.index, requested), strict=True))
        is_valid = all(length >= 1 or length == -1 for length in lengths.values())
    except (TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise ValueError(
            f"s is {s!r}. Pass one length for each of the {len(axes)} transformed axes: 1 or more, "
            "or -1 for the input's length."
        )
    return axes, tuple(
        length if lengths.get(axis, -1) == -1 else lengths[axis]
        for axis, length in enumerate(shape)
    )


def compute_transform(
    a: ArrayLike,
    s: Sequence[int] | None,
    axes: Sequence[int] | None,
    mu: ArrayLike | None,
    side: str,
    norm: str | None,
    threads: int | None,
    *,
    inverse: bool,
) -> Array:
    """Return `qsvd.fftn` or `qsvd.ifftn`."""
    array, wrap_result = as_quaternions(a)
    check_norm(norm)
    axes, shape = resolve_axes(array.shape[:-1], s, axes)
    bases = get_bases(mu, side, len(axes), inverse)
    entry_count = math.prod(shape)
    threads = choose_thread_count(threads, entry_count, MIN_THREADED_ENTRIES)
    if s is not None:
        array = array[tuple(map(slice, shape))]
    if entry_count > _MAX_UNCHECKED_ENTRIES:
        workspace_count = _WORKSPACE_LINES * max((shape[axis] for axis in axes), default=0)
        byte_count = (entry_count + workspace_count) * 4 * array.itemsize
        require_memory(byte_count, "Use float32, or split the batch.")
    if not array.size:
        return wrap_result(np.zeros((*shape, 4), array.dtype))
    if not axes:
        require_finite_entries(array, "a")
        return wrap_result(array.copy())
    power = 1 - _NORM_POWERS[norm] if inverse else _NORM_POWERS[norm]
    array = as_contiguous_components(array)
    result = _run_passes(array, shape, axes, bases, power, threads, check_underflow=True)
    if result is None:
        require_finite_entries(array, "a")
        array, exponent = scale_signals(array, axes)
        array = as_contiguous_components(array)
        result = _run_passes(array, shape, axes, bases, power, threads, check_underflow=False)
        assert result is not None  # The sums of scaled, finite entries cannot overflow.
        result = undo_signal_scaling(result, exponent)
    return wrap_result(result)


def _run_passes(
    a: Array,
    shape: tuple[int, ...],
    axes: tuple[int, ...],
    bases: tuple[Basis, ...],
    power: float,
    threads: int,
    *,
    check_underflow: bool,
) -> Array | None:
    """Transform ``a`` along one axis at a time. Return None if ``a`` needs scaling or has NaN.

    The first pass, and each pass that pads its axis, writes a new array. The others work in place.
    """
    source, target_shape = a, list(a.shape)
    for index in range(len(axes) - 1, -1, -1):
        axis, target = axes[index], source
        length = shape[axis]
        if source is a or source.shape[axis] != length:
            target_shape[axis] = length
            target = np.empty(target_shape, a.dtype)
        plan, check = _get_plan(length, a.itemsize), check_underflow and source is a
        if not kernels.transform_axis(
            source, target, axis, plan, bases[index], length**-power, check, threads
        ):
            return None
        source = target
    return source
