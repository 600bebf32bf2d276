"""Adds the regions that only the model of the good surface finds to the tile networks' map.

In each function, ``is_known`` is the networks' outline, which is empty unless the image is
rejected.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from qsvd.learn.estimators.statistics import Float32Array
from qsvd.learn.tasks.defect_detection.maps import OUTLINE_LEVEL, match_decision
from qsvd.learn.tasks.defect_detection.regions import Region

UNKNOWN_DEFECT = "unknown"
_CONSPICUOUS_RATIO, _MIN_OVERLAP = 2, 0.1
_NEAR_DISTANCE = 24  # In pixels. An anomaly this close to an outline may be a part of that defect.


def merge_maps(
    values: Float32Array, is_known: NDArray[np.bool_], anomalies: Float32Array, ratio: float
) -> Float32Array | None:
    """Add the outlines of the surface model's map ``anomalies``, which is overwritten.

    ``ratio`` is the anomaly score over its threshold. Return None if ``is_known`` explains all the
    anomalies.
    """
    if is_known.any():
        is_outlined = _find_unexplained(anomalies >= OUTLINE_LEVEL, is_known, ratio)
        if not is_outlined.any():
            return None
    else:
        is_outlined = match_decision(anomalies, True) >= OUTLINE_LEVEL
    # Such a region is only a suspicion, so rank it below the defects of the trained types.
    anomalies /= 8
    anomalies[is_outlined] += OUTLINE_LEVEL
    if is_known.any():
        return np.where(is_outlined, np.maximum(anomalies, values), values)
    return anomalies


def _find_unexplained(
    is_anomalous: NDArray[np.bool_], is_known: NDArray[np.bool_], ratio: float
) -> NDArray[np.bool_]:
    """Return the anomalous regions far from the outline, and any large conspicuous ones near it."""
    regions, count = ndimage.label(is_anomalous, np.ones((3, 3)))
    is_near = ndimage.maximum_filter(is_known, 2 * _NEAR_DISTANCE + 1)
    areas, known_areas, near_areas = (
        np.bincount(regions[is_anomalous & mask], minlength=count + 1)
        for mask in (True, is_known, is_near)
    )
    is_missed = (areas > is_known.sum()) & (known_areas < _MIN_OVERLAP * areas)
    is_unexplained = (near_areas == 0) | (is_missed & (ratio > _CONSPICUOUS_RATIO))
    return np.asarray(is_anomalous & is_unexplained[regions])


def label_merged_regions(
    label_known: Callable[[list[Region]], list[Any]],
    is_known: NDArray[np.bool_],
    regions: list[Region],
) -> list[Any]:
    """Return the type of each region of a merged map: from ``label_known``, or "unknown"."""
    return [
        label if is_known[*region.get_coordinates()].mean() >= _MIN_OVERLAP else UNKNOWN_DEFECT
        for region, label in zip(regions, label_known(regions), strict=True)
    ]
