"""Confidence intervals of proportions, for images that are correlated within their groups."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from qsvd.learn.data.folds import encode_values


class Rate(NamedTuple):
    """A fraction of the images, and its 95% confidence interval."""

    value: float
    interval: tuple[float, float]

    @classmethod
    def from_outcomes(cls, outcomes: NDArray[np.bool_], groups: NDArray[Any]) -> Self:
        """Estimate the rate of True from one or more ``outcomes``."""
        value, count = float(outcomes.mean()), len(outcomes)
        return cls(value, compute_wilson_interval(value, count, (outcomes - value) / count, groups))

    def __str__(self) -> str:
        return "{:.1%} (95% interval {:.1%} to {:.1%})".format(self.value, *self.interval)


def compute_wilson_interval(
    accuracy: float, sample_size: float, influences: NDArray[Any], groups: NDArray[Any]
) -> tuple[float, float]:
    """Return the 95% Wilson score interval of ``accuracy``, allowing for correlation in groups.

    ``sample_size`` is divided by the design effect: the variance estimated from each group's sum of
    ``influences``, relative to the variance for independent images.
    """
    group_sums = np.bincount(encode_values(groups), influences)
    group_count, z = len(group_sums), float(special.ndtri(0.975))
    if 1 < group_count < len(groups) and influences.any():
        # Student's t allows for the variance being estimated from few groups.
        t = float(special.stdtrit(group_count - 1, 0.975))
        variance = group_sums @ group_sums * group_count / (group_count - 1) * (t / z) ** 2
        sample_size /= max(1.0, variance / (influences @ influences))
    ratio = z**2 / sample_size
    center = (accuracy + ratio / 2) / (1 + ratio)
    radius = float(np.sqrt(ratio * accuracy * (1 - accuracy) + ratio**2 / 4)) / (1 + ratio)
    low, high = np.clip(center - radius, 0, accuracy), np.clip(center + radius, accuracy, 1)
    return float(low), float(high)
