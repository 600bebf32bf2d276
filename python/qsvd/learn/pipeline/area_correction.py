"""Corrects distances for the sampling noise of regions that are smaller than those in training."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qsvd.learn.estimators.statistics import FloatArray

CROP_SIDE = 64  # Of the central crops of the training images, which calibrate the correction.
_CROP_QUANTILE, _MIN_CROP_COUNT = 0.95, 10
_MAX_CROP_FACTOR, _MAX_FACTOR = 6.0, 3.0


@dataclass(frozen=True)
class AreaCorrection:
    """The expected distance is proportional to ``1 + noise_area / area``, with areas in pixels.

    A distance is divided by that, relative to ``median_area``, but by at most ``max_factor``.
    """

    median_area: float
    noise_area: float = 30_000.0
    max_factor: float = _MAX_FACTOR

    def compute_factors(self, areas: FloatArray) -> FloatArray:
        """Return the divisor of each region's distance, which is at least 1."""
        noise, median_noise = (1 + self.noise_area / x for x in (areas, self.median_area))
        return np.asarray(np.clip(noise / median_noise, 1, self.max_factor))

    def calibrate(self, crop_scores: FloatArray) -> Self:
        """Return the correction that brings 95% of ``crop_scores``, of held-out crops, below 1."""
        if len(crop_scores) < _MIN_CROP_COUNT:
            return self
        area_ratio = max(self.median_area / CROP_SIDE**2, 2)
        quantile = np.quantile(crop_scores, _CROP_QUANTILE)
        factor = float(np.clip(quantile, 1, min(_MAX_CROP_FACTOR, 0.9 * area_ratio)))
        noise_area = CROP_SIDE**2 * (factor - 1) / (1 - factor / area_ratio)
        return type(self)(self.median_area, noise_area, max(factor, _MAX_FACTOR))
