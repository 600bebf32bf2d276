"""Detection of numeric labels that are probably data-entry errors."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from qsvd.learn.estimators.statistics import FloatArray, IndexArray

_MAX_OUTLIERS_PER_SIDE, _MIN_INLIERS, _MAX_LISTED = 3, 3, 5
_MAX_DROPPED_FRACTION, _MAX_REPORTED_FRACTION = 0.1, 1 / 3
# An outlier's minimum distance from the nearest inlier, in multiples of the range of the inliers.
# _MIN_GAP applies to the labels, and _MIN_LOG_GAP to their logarithms.
_MIN_GAP, _MIN_LOG_GAP = 2.0, 0.5
_LOG_QUANTILE = 0.05


def find_label_outliers(
    labels: FloatArray, groups: IndexArray, max_fraction: float = _MAX_DROPPED_FRACTION
) -> NDArray[np.bool_]:
    """Return a mask of the labels that are far from all other labels, such as -999, or 35 for 3.5.

    The gap must be wide on both the linear and the logarithmic scale, so that a long tail is not
    flagged. A value that occurs in more than one group is never flagged.
    """
    values, group_counts = np.unique(np.unique([labels, groups], axis=1)[0], return_counts=True)
    trim_counts = product(range(_MAX_OUTLIERS_PER_SIDE + 1), repeat=2)
    for low_count, high_count in sorted(trim_counts, key=sum, reverse=True):
        inliers = values[low_count : max(len(values) - high_count, 0)]
        is_shared = np.delete(group_counts, slice(low_count, low_count + len(inliers))) > 1
        if len(inliers) < _MIN_INLIERS or is_shared.any():
            continue
        is_outlier = (labels < inliers[0]) | (labels > inliers[-1])
        has_low_gap = not low_count or _is_far_above(-values[low_count - 1], -inliers)
        has_high_gap = not high_count or _is_far_above(values[-high_count], inliers)
        if has_low_gap and has_high_gap and is_outlier.mean() <= max_fraction:
            return np.asarray(is_outlier)
    return np.zeros(len(labels), bool)


def describe_outliers(
    labels: FloatArray, groups: IndexArray, get_name: Callable[[int], str]
) -> list[str]:
    """Return warning messages that name the images whose labels are outliers."""
    is_dropped = find_label_outliers(labels, groups)
    is_outlier = find_label_outliers(labels, np.zeros_like(groups), _MAX_REPORTED_FRACTION)
    is_retained = is_outlier & ~is_dropped
    inliers, messages = labels[~(is_dropped | is_retained)], []
    for mask, prefix in (
        (is_dropped, "Not trained on, because"),
        (is_retained, "Trained on, because several specimens or many images have it, although"),
    ):
        if indices := np.flatnonzero(mask).tolist():
            names = [f"{get_name(index)} ({labels[index]:.9g})" for index in indices[:_MAX_LISTED]]
            listing = ", ".join(names) + (", ..." if len(indices) > _MAX_LISTED else "")
            messages.append(
                f"{prefix} the label is far from all the other labels ({inliers.min():.9g} to "
                f"{inliers.max():.9g}): {listing}. Check for a data-entry error."
            )
    return messages


def _is_far_above(value: float, inliers: FloatArray) -> bool:
    if value - inliers.max() <= _MIN_GAP * np.ptp(inliers):
        return False
    logs = np.log(inliers[inliers > 0])
    if not len(logs):
        return True
    # One label that is too small would otherwise widen the range, and hide one that is too large.
    log_range = logs.max() - np.quantile(logs, _LOG_QUANTILE)
    return bool(np.log(value) - logs.max() > _MIN_LOG_GAP * log_range)
