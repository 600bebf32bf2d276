"""Square-root and logarithmic transforms that reduce the skewness of regression targets."""

from enum import IntEnum

import numpy as np

from qsvd.learn.estimators.statistics import FloatArray

_MAX_SKEWNESS, _MIN_RATIO_FOR_LOG, _MAX_EXPONENT = 0.5, 100, 250


class TargetTransform(IntEnum):
    """The type of target transform.

    LOWER_SQRT is ``sqrt(origin - y)``, for negative skewness. UPPER_SQRT is ``sqrt(y - origin)``,
    for positive skewness.
    """

    LOWER_SQRT, IDENTITY, UPPER_SQRT, LOG = -1, 0, 1, 2


def fit_target_transform(y: FloatArray) -> tuple[TargetTransform, float]:
    """Return the transform that suits the skewness of ``y``, and the origin that it subtracts.

    The logarithm is used if ``y`` is positive and spans two orders of magnitude, and ``log(y)`` is
    less than half as skewed as ``sqrt(y)``.
    """
    skewness = _compute_skewness(y)
    if abs(skewness) <= _MAX_SKEWNESS:
        return TargetTransform.IDENTITY, float(y.mean())
    sign = int(np.sign(skewness))
    minimum = (sign * y).min()
    spans_decades = sign * y.max() > _MIN_RATIO_FOR_LOG * minimum > 0
    if spans_decades and abs(_compute_skewness(np.log(y))) < _compute_skewness(np.sqrt(y)) / 2:
        return TargetTransform.LOG, float(np.log(y).mean())
    # The origin is y.min() - margin for positive skewness, and y.max() + margin for negative.
    # margin is capped so that subtracting it from a non-negative minimum gives at least 0.
    margin = min(y.std() / 4, minimum if minimum >= 0 else np.inf)
    return TargetTransform(sign), float(sign * (minimum - margin))


def transform_target(y: FloatArray, transform: int, origin: float) -> FloatArray:
    """Apply the ``transform`` and ``origin`` that `fit_target_transform` returned for ``y``."""
    if transform == TargetTransform.LOG:
        return np.log(y) - origin
    return np.sqrt(transform * (y - origin)) if transform else y - origin


def inverse_transform_target(values: FloatArray, transform: int, origin: float) -> FloatArray:
    """Invert `transform_target`."""
    if transform == TargetTransform.LOG:
        return np.asarray(np.exp((origin + values).clip(max=_MAX_EXPONENT)))
    return origin + (transform * values.clip(0) ** 2 if transform else values)


def _compute_skewness(values: FloatArray) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))
