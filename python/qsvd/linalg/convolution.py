"""Linear convolution of quaternion arrays, by direct sums or by Fourier transforms."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qsvd._native import kernels
from qsvd._native.memory import require_memory
from qsvd.linalg.arrays import Array, as_quaternions, choose_wrapper, is_all_finite
from qsvd.linalg.entrywise import multiply
from qsvd.linalg.fourier import fftn, ifftn
from qsvd.linalg.kernel_calls import choose_thread_count
from qsvd.linalg.signals import (
    MIN_THREADED_ENTRIES,
    as_contiguous_components,
    normalize_axes,
    require_finite_entries,
    scale_signals,
    undo_signal_scaling,
)

_CHOICES = {
    "side": ("left", "right"),
    "mode": ("full", "same", "valid"),
    "method": ("auto", "direct", "fft"),
}
# The time of the FFT method, in units of one product of the direct method: for each call, and for
# each entry of the padded result.
_FFT_COST_PER_CALL, _FFT_COST_PER_ENTRY = 100_000, 48
_MEMORY_REMEDY = "Use float32, or split the batch."


class ConvolutionLayout(NamedTuple):
    """The part of the full convolution that is returned. No shape includes the component axis."""

    axes: tuple[int, ...]  # The convolved axes, non-negative
    shape: tuple[int, ...]  # The shape of the result
    starts: tuple[int, ...]  # The index in the full convolution of the result's first entry
    periods: tuple[int, ...]  # The least FFT lengths that keep wrap-around out of the result

    def get_slices(self) -> tuple[slice, ...]:
        pairs = zip(self.starts, self.shape, strict=True)
        return tuple(slice(start, start + length) for start, length in pairs)


def convolve(
    a: ArrayLike,
    kernel: ArrayLike,
    *,
    side: str = "left",
    mode: str = "full",
    axes: int | Sequence[int] | None = None,
    method: str = "auto",
    threads: int | None = None,
) -> Array:
    """Return the convolution, whose entry t is the sum over s of ``kernel[s] a[t - s]``.

    Parameters
    ----------
    a, kernel : arrays of shape (..., 4)
        Entries outside the arrays are zero.
    side : {"left", "right"}
        Whether the kernel's entries multiply those of ``a`` from the left or from the right.
    mode : {"full", "same", "valid"}
        As in `scipy.signal.convolve`: every overlap, the central part with the size of ``a``, or
        only the complete overlaps.
    axes : int or sequence of ints, optional
        The convolved axes. The other axes broadcast. The component axis is not counted. By default
        every axis of ``kernel`` is convolved, and the leading axes of ``a`` are a batch.
    method : {"auto", "direct", "fft"}
        "auto" chooses the faster method for the sizes. The error of "fft" is relative to the
        largest entries, and the error of "direct" to the terms of each sum.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., 4)

    Examples
    --------
    >>> convolve([[1, 0, 0, 0], [0, 0, 1, 0]], [[0, 1, 0, 0], [2, 0, 0, 0]])  # (i, 2) * (1, j)
    array([[0., 1., 0., 0.],
           [2., 0., 0., 1.],
           [0., 0., 2., 0.]])
    """
    (signal, wrap_signal), (weights, wrap_weights) = as_quaternions(a), as_quaternions(kernel)
    wrap_result = choose_wrapper(wrap_signal, wrap_weights)
    check_choices(side=side, mode=mode, method=method)
    layout = resolve_layout(signal.shape[:-1], weights.shape[:-1], mode, axes)
    dtype, entry_count = np.result_type(signal, weights), math.prod(layout.shape)
    thread_count = choose_thread_count(
        threads, entry_count * weights.size // 4, MIN_THREADED_ENTRIES
    )
    require_memory(4 * dtype.itemsize * entry_count, _MEMORY_REMEDY)
    require_finite_entries(signal, "a")
    require_finite_entries(weights, "kernel")
    if not (signal.size and weights.size):
        return wrap_result(np.zeros((*layout.shape, 4), dtype))
    left, right = (
        _prepend_axes(x.astype(dtype, copy=False), len(layout.shape))
        for x in ((weights, signal) if side == "left" else (signal, weights))
    )
    use_fft = _is_fft_faster(left, right, layout) if method == "auto" else method == "fft"
    if not use_fft:
        # Scaling could underflow small entries, so direct sums use it only after an overflow.
        result = _convolve_directly(left, right, layout, thread_count)
        if is_all_finite(result):
            return wrap_result(result)
    left, left_exponent = scale_signals(left, layout.axes)
    right, right_exponent = scale_signals(right, layout.axes)
    result = (_convolve_by_fft if use_fft else _convolve_directly)(
        left, right, layout, thread_count
    )
    return wrap_result(undo_signal_scaling(result, left_exponent + right_exponent))


def check_choices(**options: str) -> None:
    for name, value in options.items():
        if value not in _CHOICES[name]:
            raise ValueError(f"{name} is {value!r}. Choose one of {_CHOICES[name]}.")


def resolve_layout(
    a_shape: tuple[int, ...],
    kernel_shape: tuple[int, ...],
    mode: str,
    axes: int | Sequence[int] | None,
) -> ConvolutionLayout:
    """Validate the shapes, which exclude the component axis, and return the result's layout."""

    def make_error(problem: str) -> ValueError:
        return ValueError(
            f"a has shape {(*a_shape, 4)} and kernel has shape {(*kernel_shape, 4)}, {problem}"
        )

    if axes is None and len(kernel_shape) > len(a_shape):
        raise make_error("which has more axes. For a batch of kernels, pass axes.")
    rank = max(len(a_shape), len(kernel_shape))
    axes = normalize_axes(range(-len(kernel_shape), 0) if axes is None else axes, rank)
    padded_shapes = [(1,) * (rank - len(shape)) + shape for shape in (a_shape, kernel_shape)]
    lengths = list(zip(*padded_shapes, strict=True))
    if mode == "valid":
        pairs = [lengths[axis] for axis in axes]
        if any(n > k for n, k in pairs) and any(k > n for n, k in pairs):
            raise make_error(
                "but for mode='valid', one must be at least as large as the other along every "
                "convolved axis."
            )
    shape, starts, periods = [], [], []
    for axis, (n, k) in enumerate(lengths):
        if axis in axes:
            full_length = n + k - 1 if n and k else 0
            valid_length = min(abs(n - k) + 1, full_length)
            length = {"full": full_length, "same": n, "valid": valid_length}[mode]
        elif n == k or n == 1 or k == 1:
            full_length = length = k if n == 1 else n
        else:
            raise make_error(f"which do not broadcast along axis {axis}, a batch axis.")
        shape.append(length)
        starts.append(max(full_length - length, 0) // 2)
        periods.append(full_length - starts[-1])
    return ConvolutionLayout(axes, tuple(shape), tuple(starts), tuple(periods))


def _prepend_axes(a: Array, rank: int) -> Array:
    return a.reshape((1,) * (rank + 1 - a.ndim) + a.shape)


def _count_terms(a: Array, axes: tuple[int, ...]) -> int:
    return math.prod(a.shape[axis] for axis in axes)


def _get_fft_shape(layout: ConvolutionLayout) -> list[int]:
    return [
        kernels.find_fast_length(period) if axis in layout.axes else period
        for axis, period in enumerate(layout.periods)
    ]


def _is_fft_faster(left: Array, right: Array, layout: ConvolutionLayout) -> bool:
    term_count = min(_count_terms(left, layout.axes), _count_terms(right, layout.axes))
    budget = term_count * math.prod(layout.shape) - _FFT_COST_PER_CALL
    return budget > 0 and _FFT_COST_PER_ENTRY * math.prod(_get_fft_shape(layout)) < budget


def _convolve_directly(left: Array, right: Array, layout: ConvolutionLayout, threads: int) -> Array:
    """Slide the smaller factor over a zero-padded copy of the larger one."""
    axes = layout.axes
    weights_on_left = _count_terms(left, axes) <= _count_terms(right, axes)
    weights, signal = (left, right) if weights_on_left else (right, left)
    padded_shape, interior = list(signal.shape), [slice(None)] * signal.ndim
    for axis in axes:
        margin = weights.shape[axis] - 1
        padded_shape[axis] += 2 * margin
        interior[axis] = slice(margin, margin + signal.shape[axis])
    entry_count = math.prod(padded_shape) // 4 + math.prod(layout.shape)
    require_memory(4 * signal.itemsize * entry_count, _MEMORY_REMEDY)
    if tuple(padded_shape) == signal.shape:
        padded = as_contiguous_components(signal)
    else:
        padded = np.zeros(padded_shape, signal.dtype)
        padded[tuple(interior)] = signal
    padded = padded[tuple(slice(start, None) for start in layout.starts)]
    weights = np.flip(as_contiguous_components(weights), axes)
    result = np.empty((*layout.shape, 4), signal.dtype)
    kernels.sum_window_products(padded, weights, axes, weights_on_left, result, threads)
    return result


def _convolve_by_fft(left: Array, right: Array, layout: ConvolutionLayout, threads: int) -> Array:
    """Apply the convolution theorem for the left transform with the axis i.

    Write the spectrum of ``left`` as P + Q, with P in the span of 1 and i, and Q in the span of j
    and k. P commutes with exp(i t), and Q changes the sign of t. So if R is the spectrum of
    ``right``, the spectrum of the convolution is ``P[u] R[u] + Q[u] R[-u]``.
    """
    axes, mu, shape = layout.axes, (0, 1, 0, 0), _get_fft_shape(layout)
    require_memory(6 * 4 * left.itemsize * math.prod(shape), _MEMORY_REMEDY)
    lengths = [shape[axis] for axis in axes]
    p, r = (fftn(x, lengths, axes, mu=mu, threads=threads) for x in (left, right))
    q = p.copy()
    p[..., 2] = p[..., 3] = q[..., 0] = q[..., 1] = 0
    spectrum = multiply(p, r, threads=threads)
    for axis in axes:
        r = r.take(-np.arange(shape[axis]), axis)
    spectrum += multiply(q, r, threads=threads)
    result = ifftn(spectrum, axes=axes, mu=mu, threads=threads)
    return np.ascontiguousarray(result[layout.get_slices()])
