"""Detects the value range of a colour chart, and rejects charts with erroneous patches."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.color import scale_to_unit_range
from qsvd.linalg.rgb import get_white_level, is_uint8_or_uint16

_WHITE_LEVELS = [get_white_level(np.empty(0, dtype)) for dtype in (np.float64, np.uint8, np.uint16)]
_HEADROOM = 1.5  # Values up to this multiple of a white level still count as within its range.
# A patch is an outlier if its studentised and its leave-one-out residual both exceed these limits.
_MAX_STUDENTIZED_RESIDUAL, _MAX_HELD_OUT_RESIDUAL = 10, 20 / 255
_MAX_RMS_ERROR = 30  # In 8-bit grey levels.


class PatchError(ValueError):
    """The chart patch at zero-based ``index`` is invalid.

    The error message is "Row <index + 1> of the chart <reason>".
    """

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(index, reason)
        self.index, self.reason = index, reason

    def __str__(self) -> str:
        return f"Row {self.index + 1} of the chart {self.reason}"


def normalize_chart_colors(
    values: Any, name: str, max_outlier_fraction: float = 0.2
) -> NDArray[np.float64]:
    """Scale ``values`` to 0..1, dividing by the smallest white level that fits every row.

    Raise `PatchError` if a white level fits all but at most ``max_outlier_fraction`` of the rows.
    """
    colors = np.asarray(values)
    if colors.shape[1:] != (3,) or colors.dtype.kind not in "iuf" or not colors.size:
        raise ValueError(f"The chart's {name} colours must be numbers of shape (n_patches, 3).")
    if is_uint8_or_uint16(colors.dtype):
        return scale_to_unit_range(colors)
    for white in _WHITE_LEVELS:
        is_outside = ~((colors >= 0) & (colors <= _HEADROOM * white)).all(axis=1)
        if not is_outside.any():
            return np.asarray(colors / white, dtype=np.float64)
        if is_outside.mean() <= max_outlier_fraction:
            row = int(is_outside.argmax())
            raise PatchError(
                row,
                f"has the {name} colour {', '.join(f'{v:g}' for v in colors[row])}, but the other "
                f"rows lie in 0..{white}. Correct the row, or remove it if it is not a patch.",
            )
    raise ValueError(
        f"The chart's {name} colours range from {colors.min():g} to {colors.max():g}. "
        "Give them in 0..1, 0..255 or 0..65535."
    )


def check_chart_fit(terms: NDArray[Any], residuals: NDArray[Any], reference: NDArray[Any]) -> float:
    """Return the RMS of ``residuals`` in grey levels; raise if they indicate an invalid chart."""
    _check_swapped_patches(terms, residuals, reference)
    _check_outlier_patches(terms, residuals, reference)
    rms_error = 255 * float(np.sqrt(np.mean(residuals**2)))
    if rms_error > _MAX_RMS_ERROR:
        raise ValueError(
            f"The calibration's error on the chart is {rms_error:.0f} grey levels (rms), above the "
            f"limit of {_MAX_RMS_ERROR}. Check that each row's measured and reference colours "
            "belong to the same patch, and that the chart was not rotated."
        )
    return rms_error


def _check_swapped_patches(
    terms: NDArray[Any], residuals: NDArray[Any], reference: NDArray[Any]
) -> None:
    """Raise `PatchError` if swapping two patches would reduce the RMS error to under a third.

    Let M be the projection onto the orthogonal complement of ``terms``, r the ``residuals``, and
    d = reference[i] - reference[j]. Swapping i and j changes the residual sum of squares (RSS) by
    2 d (r_i - r_j) + |d|^2 (M_ii + M_jj - 2 M_ij).
    """
    rss = np.square(residuals).sum()
    if not terms.shape[1] + 4 <= len(terms) <= 1000 or rss < residuals.size * (3 / 255) ** 2:
        return
    basis = np.linalg.qr(terms).Q
    differences = reference[:, None] - reference
    changes = 2 * (differences * (residuals[:, None] - residuals)).sum(axis=2)
    changes += (differences**2).sum(axis=2) * (2 - np.square(basis[:, None] - basis).sum(axis=2))
    if rss + changes.min() < rss / 9:
        i, j = sorted(divmod(int(changes.argmin()), len(terms)))
        raise PatchError(i, f"appears to be swapped with the patch {j - i} below. Swap them back.")


def _check_outlier_patches(
    terms: NDArray[Any], residuals: NDArray[Any], reference: NDArray[Any]
) -> None:
    """Raise `PatchError` if a patch's externally studentised residual marks it as an outlier.

    ``reference`` values near 0 or 1 are exempt, because they may be clipped to the sRGB gamut.
    """
    degrees_of_freedom = len(terms) - terms.shape[1] - 1
    if degrees_of_freedom < 3:
        return
    leverages = np.square(np.linalg.qr(terms).Q).sum(axis=1, keepdims=True)
    complements = np.maximum(1 - leverages, 1e-9)
    squares = residuals**2 / complements
    held_out_rss = (residuals**2).sum() - squares.sum(axis=1, keepdims=True)
    studentized = np.sqrt(squares / np.maximum(held_out_rss / (3 * degrees_of_freedom), 255.0**-2))
    held_out_residuals = np.abs(residuals) / complements
    is_unclipped = (reference > 0.05) & (reference < 0.99)
    studentized *= (held_out_residuals > _MAX_HELD_OUT_RESIDUAL) & is_unclipped
    if studentized.max() > _MAX_STUDENTIZED_RESIDUAL:
        row = int(studentized.max(axis=1).argmax())
        raise PatchError(
            row,
            f"is {255 * held_out_residuals[row].max():.0f} grey levels from the value that the "
            "other patches predict. Look for a typing error or glare; correct or remove the row.",
        )
