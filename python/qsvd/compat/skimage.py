"""Drop-in replacements for scikit-image's ``graycomatrix`` and ``graycoprops``."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsvd._native import kernels, resolve_threads
from qsvd.texture.names import select_features
from qsvd.texture.request import Request, check_pixels

__all__ = ["graycomatrix", "graycoprops"]

# The C++ co-occurrence kernel clears and reads the whole levels x levels matrix. With more grey
# levels than this, counting the pixel pairs in NumPy is faster.
_MAX_KERNEL_LEVELS = 1024

_PROPERTY_FEATURES = {
    "contrast": "contrast",
    "dissimilarity": "dissimilarity",
    "homogeneity": "inverse_difference_moment",
    "ASM": "angular_second_moment",
    "energy": "angular_second_moment",
    "correlation": "correlation",
    "mean": "joint_average",
    "variance": "joint_variance",
    "std": "joint_variance",
    "entropy": "joint_entropy",
}


def graycomatrix(
    image: ArrayLike,
    distances: ArrayLike,
    angles: ArrayLike,
    levels: int | None = None,
    symmetric: bool = False,
    normed: bool = False,
) -> NDArray[Any]:
    """Count pairs of grey levels, as `skimage.feature.graycomatrix` does.

    Parameters
    ----------
    image : array_like of int, shape (rows, columns)
        Values from 0 to ``levels - 1``.
    distances, angles : array_like of float
        A pair's second pixel is ``distance * sin(angle)`` rows down and ``distance * cos(angle)``
        columns to the right, each rounded to whole pixels, halves away from zero.
    levels : int, optional
        The number of grey levels. Required unless the image is 8-bit, where the default is 256.
    symmetric : bool
        Whether each pair also counts in the opposite order.
    normed : bool
        Whether to divide each matrix by its sum. An empty matrix stays 0.

    Returns
    -------
    ndarray, shape (levels, levels, len(distances), len(angles))
        uint32, or float64 if `normed`.

    Examples
    --------
    >>> graycomatrix(np.uint8([[0, 0, 1]]), [1], [0], levels=2)[..., 0, 0]
    array([[1, 1],
           [0, 0]], dtype=uint32)
    """
    pixels = _check_shape("image", image, 2)
    lengths = _check_shape("distances", distances, 1).astype(np.float64).tolist()
    directions = _check_shape("angles", angles, 1).astype(np.float64).tolist()
    if pixels.dtype.kind == "f":
        raise ValueError(
            "Float images are not supported by graycomatrix. Convert the image to unsigned "
            "integers, or use qsvd.glcm, which bins floats."
        )
    if levels is None and pixels.dtype not in (np.uint8, np.int8):
        raise ValueError(
            f"The levels argument is required for {pixels.dtype} images. Pass one more than the "
            "largest value."
        )
    pixels = check_pixels(pixels)
    if pixels.dtype.kind == "i" and pixels.min() < 0:
        raise ValueError("Negative-valued images are not supported. Subtract the minimum.")
    levels = 256 if levels is None else operator.index(levels)
    used_level_count = int(pixels.max()) + 1
    if used_level_count > levels:
        raise ValueError(
            f"The maximum grayscale value in the image, {used_level_count - 1}, should be smaller "
            f"than the number of levels, {levels}."
        )

    max_offset = max(pixels.shape)
    offsets = tuple(
        (
            _round_offset(length * math.sin(angle), max_offset),
            _round_offset(length * math.cos(angle), max_offset),
        )
        for length in lengths
        for angle in directions
    )
    counts = np.zeros((levels, levels, len(offsets)), dtype=np.uint32)
    request = Request(
        pixels, None, offsets, used_level_count, None, bool(symmetric), resolve_threads(None)
    )
    if used_level_count <= _MAX_KERNEL_LEVELS:
        request.run_kernel(kernels.glcm_counts, counts.transpose(2, 0, 1))
    else:
        _count_sparse_pairs(request, counts)
    shape = (levels, levels, len(lengths), len(directions))
    if not normed:
        return counts.reshape(shape)
    rows, columns = pixels.shape
    pair_counts = [
        max(rows - abs(row_offset), 0) * max(columns - abs(column_offset), 0)
        for row_offset, column_offset in offsets
    ]
    # Normalise each co-occurrence matrix by its sum. Tiling ``sums`` to the length of a row of the
    # reshaped ``counts`` is several times faster than broadcasting over a short last axis.
    sums = np.tile(np.maximum(pair_counts, 1.0) * (2 if symmetric else 1), levels)
    return np.asarray(counts.reshape(levels, -1) / sums).reshape(shape)


def graycoprops(P: ArrayLike, prop: str = "contrast") -> NDArray[np.float64]:
    """Compute one property of each matrix, as `skimage.feature.graycoprops` does.

    Parameters
    ----------
    P : array_like, shape (levels, levels, n_distances, n_angles)
        Counts or probabilities.
    prop : str
        ``contrast``, ``dissimilarity``, ``homogeneity``, ``ASM``, ``energy``, ``correlation``,
        ``mean``, ``variance``, ``std``, or ``entropy`` (in nats).

    Returns
    -------
    ndarray of float64, shape (n_distances, n_angles)
        An empty matrix has a correlation of 1, and 0 for every other property.

    Examples
    --------
    >>> graycoprops(np.ones((2, 2, 1, 1)), "contrast")
    array([[0.5]])
    """
    counts = _check_shape("P", P, 4)
    levels = len(counts)
    if counts.shape[1] != levels:
        raise ValueError(f"P has shape {counts.shape}: num_level and num_level2 must be equal.")
    if prop not in _PROPERTY_FEATURES:
        raise ValueError(
            f"{prop} is an invalid property. Choose from {', '.join(_PROPERTY_FEATURES)}."
        )
    if counts.dtype != np.uint32:
        counts = counts.astype(np.float64, copy=False)
    stack = np.require(counts, requirements="A").reshape(levels, levels, -1).transpose(2, 0, 1)
    feature_indices = list(select_features(_PROPERTY_FEATURES[prop]).values())
    values = kernels.glcm_matrix_features(stack, feature_indices)[0]
    for index in np.flatnonzero(np.isnan(values)):
        if not stack[index].any():
            values[index] = prop == "correlation"
    if prop in ("energy", "std"):
        values = np.sqrt(values)
    elif prop == "entropy":
        values *= math.log(2)
    return np.reshape(values, counts.shape[2:])


def _check_shape(name: str, value: ArrayLike, dimensions: int) -> NDArray[Any]:
    array = np.asarray(value)
    if array.size == 0:
        raise ValueError(f"The parameter `{name}` cannot be an empty array.")
    if array.ndim != dimensions:
        raise ValueError(
            f"The parameter `{name}` must be a {dimensions}-dimensional array, and has shape "
            f"{array.shape}."
        )
    return array


def _count_sparse_pairs(request: Request, counts: NDArray[np.uint32]) -> None:
    """Add the pixel pairs to ``counts`` in NumPy, accessing only the cells that occur."""
    rows, columns = request.image.shape
    cells, one = counts.reshape(-1), np.uint32(1)
    for index, (row_offset, column_offset) in enumerate(request.offsets):
        first, second = (
            request.image[max(y, 0) : max(rows + y, 0), max(x, 0) : max(columns + x, 0)].astype(
                np.intp
            )
            for y, x in [(-row_offset, -column_offset), (row_offset, column_offset)]
        )
        orders = [(first, second), (second, first)] if request.symmetric else [(first, second)]
        for i, j in orders:
            np.add.at(cells, ((i * len(counts) + j) * counts.shape[2] + index).ravel(), one)


def _round_offset(offset: float, max_offset: int) -> int:
    """Round ``offset``, with halves away from zero, and clip its magnitude to ``max_offset``."""
    if not math.isfinite(offset):
        raise ValueError("A distance or an angle is NaN or infinite. Pass finite numbers.")
    return int(math.copysign(min(abs(offset) + 0.5, max_offset), offset))
