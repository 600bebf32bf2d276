"""Co-occurrence matrices, features and maps."""

import operator
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsvd._native import kernels
from qsvd._native.memory import require_memory
from qsvd.texture.names import FEATURES, HARALICK_OFFSETS, select_features
from qsvd.texture.request import MAX_LEVELS, Request, make_request

MAX_WINDOW = 511
_DEFAULT_MAP_FEATURES = [name for name in FEATURES if name != "maximal_correlation"]


def glcm(
    image: ArrayLike,
    offsets: ArrayLike = HARALICK_OFFSETS,
    *,
    levels: int = 256,
    value_range: tuple[float, float] | None = None,
    mask: ArrayLike | None = None,
    symmetric: bool = True,
    threads: int | None = None,
) -> NDArray[np.int64]:
    """Count the pairs of grey levels at each offset.

    Parameters
    ----------
    image : array_like, shape (rows, columns)
        Integers or floats. The masked pixels of a NumPy masked array are excluded.
    offsets : array_like of int, shape (n, 2)
        The (row, column) displacements from the first pixel of a pair to the second. The row index
        increases downward.
    levels : int
        The number of grey levels, up to 256.
    value_range : (float, float), optional
        The range that is quantised into `levels` equal bins; the last bin includes the upper end.
        By default, integers are used as levels directly, and floats span 0 to 1.
    mask : array_like of bool, optional
        True on the pixels to use. Both pixels of a pair must be in the mask.
    symmetric : bool
        Whether each pair also counts in the opposite order.
    threads : int, optional
        The maximum number of threads; by default, the number of available cores. The result is
        identical for every thread count.

    Returns
    -------
    ndarray of int64, shape (n, levels, levels)
        ``[k, i, j]`` counts the pixels of level i that have level j at offset k.

    Raises
    ------
    ValueError
        If a pixel in the mask is out of range, or an offset leaves no pair.

    Examples
    --------
    >>> glcm([[0, 0, 1], [1, 1, 0]], [(0, 1)], levels=2)
    array([[[2, 2],
            [2, 2]]])
    """
    request = make_request(image, offsets, levels, value_range, mask, symmetric, threads)
    counts = np.zeros((len(request.offsets), request.levels, request.levels), dtype=np.int64)
    has_pairs = request.run_kernel(kernels.glcm_counts, counts)
    if not all(has_pairs):
        raise request.make_no_pair_error(has_pairs.index(False))
    return counts


def glcm_features(
    image: ArrayLike,
    offsets: ArrayLike = HARALICK_OFFSETS,
    features: str | Iterable[str] | None = None,
    *,
    levels: int = 256,
    value_range: tuple[float, float] | None = None,
    mask: ArrayLike | None = None,
    symmetric: bool = True,
    threads: int | None = None,
) -> dict[str, NDArray[np.float64]]:
    """Compute the features of an image's co-occurrence matrices.

    Parameters
    ----------
    image, offsets, levels, value_range, mask, symmetric, threads
        As for `glcm`.
    features : str or iterable of str, optional
        Names from `qsvd.texture.FEATURES`; by default all 26. Only the named features are computed.

    Returns
    -------
    dict of ndarray
        Maps each feature name, in the requested order, to its values at the offsets.

    Raises
    ------
    ValueError
        If a pixel in the mask is out of range, or an offset leaves no pair.

    Examples
    --------
    >>> glcm_features([[0, 0, 1], [1, 1, 0]], [(0, 1), (1, 0)], "contrast")
    {'contrast': array([0.5, 1. ])}
    """
    feature_indices = select_features(features)
    request = make_request(image, offsets, levels, value_range, mask, symmetric, threads)
    values = request.run_kernel(kernels.glcm_features, list(feature_indices.values()))
    is_empty = np.isnan(values[0]).tolist()
    if any(is_empty):
        raise request.make_no_pair_error(is_empty.index(True))
    return dict(zip(feature_indices, values, strict=True))


def glcm_map(
    image: ArrayLike,
    window: int = 7,
    offsets: ArrayLike = HARALICK_OFFSETS,
    features: str | Iterable[str] | None = None,
    *,
    levels: int = 256,
    value_range: tuple[float, float] | None = None,
    mask: ArrayLike | None = None,
    symmetric: bool = True,
    threads: int | None = None,
) -> dict[str, NDArray[np.float64]]:
    """Compute co-occurrence features for the window around every pixel.

    Both pixels of a pair lie inside the window, which is clipped at the image's border.

    Parameters
    ----------
    image, offsets, levels, value_range, mask, symmetric, threads
        As for `glcm`.
    window : int
        The side length of the window: odd, at most 511, and longer than every offset.
    features : str or iterable of str, optional
        Names from `qsvd.texture.FEATURES`; by default all but ``maximal_correlation``, which costs
        far more than the other 25 together.

    Returns
    -------
    dict of ndarray
        For each feature, an array of the image's shape that holds the mean over the offsets. The
        mean is NaN where, for some offset, the window contains no pixel pair inside the mask and
        the image.

    Raises
    ------
    ValueError
        If a pixel in the mask is out of range, or the mask has pixels but is so thin that the
        whole map would be NaN.

    Examples
    --------
    >>> glcm_map([[0, 0, 0, 2]], 3, [(0, 1)], "contrast")
    {'contrast': array([[0., 0., 2., 4.]])}
    """
    feature_indices = select_features(_DEFAULT_MAP_FEATURES if features is None else features)
    request = make_request(image, offsets, levels, value_range, mask, symmetric, threads)
    window = operator.index(window)
    if window % 2 == 0 or not 1 <= window <= MAX_WINDOW:
        raise ValueError(
            f"window is {window}, but must be an odd number from 1 to {MAX_WINDOW}, so that "
            "the window has a centre pixel."
        )
    for offset in request.offsets:
        if max(map(abs, offset)) >= window:
            raise ValueError(
                f"The offset {offset} leaves no pair of pixels in a {window} x {window} window. "
                "Use a shorter offset or a larger window."
            )
    require_memory(
        8 * len(feature_indices) * request.image.size, "Request fewer features, or crop the image."
    )
    maps = request.run_kernel(kernels.glcm_map, window, list(feature_indices.values()))
    if request.mask is not None and np.isnan(maps[0]).all() and request.mask.any():
        _reject_thin_mask(request)
    return dict(zip(feature_indices, maps.mT if request.should_transpose else maps, strict=True))


def _reject_thin_mask(request: Request) -> None:
    """Raise ValueError for a mask that makes the whole map NaN, and suggest a usable offset."""
    contrast = request.run_kernel(kernels.glcm_features, [FEATURES.index("contrast")])[0]
    usable_offsets = [
        offset for offset, value in zip(request.offsets, contrast, strict=True) if value >= 0
    ]
    raise ValueError(
        "The mask is so thin that no window has a pixel pair at every offset. Widen the mask, or "
        "pass offsets that run along the mask"
        + (f", such as offsets=[{usable_offsets[0]}]." if usable_offsets else ".")
    )


def matrix_features(
    matrices: ArrayLike, features: str | Iterable[str] | None = None
) -> dict[str, NDArray[np.float64]]:
    """Compute the features of given matrices, such as sums of `glcm` over offsets or slices.

    Parameters
    ----------
    matrices : array_like, shape (..., levels, levels)
        Counts or probabilities, with up to 256 levels.
    features : str or iterable of str, optional
        Names from `qsvd.texture.FEATURES`; by default all 26.

    Returns
    -------
    dict of ndarray
        For each feature, an array of shape ``(...)``.

    Examples
    --------
    >>> matrix_features([[[3, 1], [1, 3]]], "contrast")
    {'contrast': array([0.25])}
    """
    feature_indices = select_features(features)
    counts = np.asarray(matrices, dtype=np.float64)
    if counts.ndim < 2 or not 1 <= counts.shape[-1] == counts.shape[-2] <= MAX_LEVELS:
        raise ValueError(
            f"matrices has shape {counts.shape}. Pass (..., levels, levels), with 1 to "
            f"{MAX_LEVELS} levels."
        )
    stack = counts.reshape(-1, *counts.shape[-2:])
    max_entries = stack.max(axis=(1, 2))
    if not (np.all((max_entries > 1e-100) & (max_entries < 1e100)) and stack.min(initial=0) == 0):
        raise ValueError(
            "matrices must contain counts or probabilities: no negative entry or NaN, and in "
            "each matrix a largest entry between 1e-100 and 1e100."
        )
    values = kernels.glcm_matrix_features(stack, list(feature_indices.values()))
    return {
        name: row.reshape(counts.shape[:-2])
        for name, row in zip(feature_indices, values, strict=True)
    }
