"""Predicts how changes of the lighting and of the camera alter an image's imaging statistics."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from qsvd.learn.pipeline.imaging.stats import (
    BLUE,
    CLIPPED,
    CLIPPING_LEVEL,
    COLOR_NOISE,
    DEVIATION,
    DIFFERENCES,
    DISTANCES,
    GREEN,
    RED,
)

Stats = NDArray[np.float64]
_AMPLITUDES = slice(DEVIATION, COLOR_NOISE + 1)
# The mean absolute second difference of white noise with a standard deviation of 1.
_NOISE_GAIN = np.sqrt(6 * 2 / np.pi)
# A surface is modelled as a sum of white noises, each smoothed by a Gaussian of this variance.
_COMPONENT_VARIANCES = np.array([0.08, 0.25, 0.7, 2, 6, 20, 80])


class Change(NamedTuple):
    """One change of imaging. ``size`` is a factor, or else a number of pixels or grey levels.

    For a colour cast it is the largest relative change of a channel. ``is_minor`` marks a
    change that is too small to report as drift.
    """

    cause: str
    size: float
    description: str
    is_minor: bool
    apply: Callable[[Stats], Stats]


def _apply_gains(gains: tuple[float, float, float], stats: Stats) -> Stats:
    result = stats.copy()
    result[:DEVIATION] = (stats[:DEVIATION] * gains).clip(max=1)
    result[_AMPLITUDES] *= gains[GREEN]
    imbalance = np.mean(np.abs(np.subtract(gains, gains[GREEN]))[[RED, BLUE]])
    result[COLOR_NOISE] = np.hypot(result[COLOR_NOISE], imbalance * stats[DIFFERENCES][0])
    return _update_clipping(stats, result, gains[GREEN] * stats[GREEN])


def _change_contrast(factor: float, stats: Stats) -> Stats:
    result = stats.copy()
    result[_AMPLITUDES] *= factor
    return _update_clipping(stats, result, stats[GREEN])


def _update_clipping(before: Stats, after: Stats, green: float) -> Stats:
    """Update ``after`` for a Gaussian surface with the mean ``green``, whose top is cut off."""
    old, new = (
        special.ndtr((x[:DEVIATION].max() - CLIPPING_LEVEL) / (x[DEVIATION] + 1e-3))
        for x in (before, after)
    )
    after[CLIPPED] = (
        before[CLIPPED] + new - old if new > old else before[CLIPPED] * new / (old or 1)
    )
    after[_AMPLITUDES] *= special.ndtr((1 - green) / (after[DEVIATION] + 1e-3)) / special.ndtr(
        (1 - before[GREEN]) / (before[DEVIATION] + 1e-3)
    )
    return after


def _add_noise(deviation: float, is_colored: bool, stats: Stats) -> Stats:
    added = deviation * np.array([1, *[_NOISE_GAIN] * 4, is_colored * _NOISE_GAIN * np.sqrt(2)])
    result = stats.copy()
    result[_AMPLITUDES] = np.hypot(stats[_AMPLITUDES], added)
    return result


def _compute_powers(variances: Stats) -> Stats:
    """Return the variance, and the squared second differences, of each component as a column."""
    correlations = np.exp(-np.square(DISTANCES)[:, None] / (4 * variances))
    differences = (6 - 8 * correlations + 2 * correlations**4) * 2 / np.pi
    return np.vstack([np.ones(len(variances)), differences])


def _blur(deviation: float, stats: Stats) -> Stats:
    measured = stats[DEVIATION:COLOR_NOISE] ** 2 + 1e-9
    before, variances = _compute_powers(_COMPONENT_VARIANCES), _COMPONENT_VARIANCES + deviation**2
    weights = optimize.nnls(before / measured[:, None], np.ones(len(measured)))[0] + 1e-15
    after = _compute_powers(variances) * _COMPONENT_VARIANCES / variances
    gains, result = np.sqrt(after @ weights / (before @ weights)), stats.copy()
    result[_AMPLITUDES] *= [*gains, gains[1]]
    # Rounding to 8 bits adds noise after the blur.
    floors = np.minimum(stats[DIFFERENCES], _NOISE_GAIN / np.sqrt(12) / 255)
    result[DIFFERENCES] = np.hypot(
        result[DIFFERENCES], floors * np.sqrt(1 - gains[1:].clip(max=1) ** 2)
    )
    return result


def _list_changes() -> list[Change]:
    changes = []
    for factor in np.exp(0.03 * np.r_[-60:-24:3, -24:0, 1:16, 16:36:2]).tolist():
        for cause, apply, minor in (
            ("brightness", partial(_apply_gains, (factor,) * 3), 0.1),
            ("contrast", partial(_change_contrast, factor), 0.12),
        ):
            is_minor = abs(np.log(factor)) < minor
            changes.append(Change(cause, factor, f"{cause} x {factor:.2f}", is_minor, apply))
    directions = [(1, 0, -1), (0, 1, 0), (1, 0, 0), (0, 0, 1)]
    for direction, sign, step in product(
        directions, (1, -1), [*range(1, 11), 12, 15, 20, 25, 32, 40]
    ):
        red, green, blue = (1 + sign * step / 100 * weight for weight in direction)
        pairs = zip(("red", "green", "blue"), (red, green, blue), strict=True)
        text = ", ".join(f"{name} x {gain:.2f}" for name, gain in pairs if gain != 1)
        apply = partial(_apply_gains, (red, green, blue))
        changes.append(Change("color", step / 100, f"color: {text}", step < 3, apply))
    for pixels in [*np.arange(0.3, 2, 0.1).tolist(), 2, 2.5, 3, 4, 6]:
        text = f"blur of {pixels:.1f} pixels"
        changes.append(Change("blur", pixels, text, pixels < 0.55, partial(_blur, pixels)))
    for level, is_colored in product([*range(1, 13), 14, 16, 20, 25, 32, 40], (False, True)):
        apply = partial(_add_noise, level / 255, is_colored)
        changes.append(Change("noise", level, f"noise of {level} grey levels", level < 2, apply))
    return changes


CHANGES = _list_changes()
