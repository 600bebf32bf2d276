"""Prediction intervals from out-of-fold errors, by normalised conformal prediction."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.base import BaseEstimator

from qsvd.learn.data.folds import encode_values
from qsvd.learn.estimators.statistics import FloatArray, IndexArray

_COVERAGE = 0.9
_TAIL_PROBABILITY = (1 - _COVERAGE) / 2
_KNOT_QUANTILES = np.linspace(0.05, 0.95, 7)
# Each local error estimate is shrunk towards the global mean error, which has the weight of this
# many samples.
_PRIOR_STRENGTH = 3
_MIN_LIMIT_GROUPS, _MIN_LIMIT_FRACTION = 3, 0.03


class ConformalIntervals(BaseEstimator):
    """90% prediction intervals whose width depends on the errors at nearby predicted values.

    Attributes
    ----------
    knots_, lower_offsets_, upper_offsets_ : ndarray
        ``knots_`` are quantiles of the predictions. The offsets are the distances from each knot to
        the lower and upper bound of its interval, and are interpolated linearly between knots.
    label_range_ : ndarray of shape (2,)
        The minimum and maximum training label. If the minimum is 0 or more, so are all outputs.
    scale_limits_ : ndarray of shape (2,)
        The lower and upper limit to which outputs are clipped. Each is the minimum or maximum
        label if at least 3 groups, and 3% of all groups, have exactly that label, as on a bounded
        measurement scale. Otherwise it is infinite.
    prediction_range_ : ndarray of shape (2,)
        ``scale_limits_``, widened to include all out-of-fold predictions. A prediction outside this
        range is an extrapolation, and is not clipped to ``scale_limits_``.
    """

    margin = 0.2  # The tolerance of is_out_of_range, as a fraction of the range of the labels.
    has_open_ends = True  # False in a model file of format 6 or earlier.

    def fit(self, y_true: FloatArray, y_pred: FloatArray, groups: IndexArray) -> Self:
        """Calibrate the intervals on the out-of-fold predictions ``y_pred``."""
        self.label_range_, unbounded = np.array([y_true.min(), y_true.max()]), [-np.inf, np.inf]
        group_count = len(np.unique(groups))
        end_counts = np.array([len(np.unique(groups[y_true == end])) for end in self.label_range_])
        is_limit = end_counts >= max(_MIN_LIMIT_GROUPS, _MIN_LIMIT_FRACTION * group_count)
        self.scale_limits_ = np.where(is_limit, self.label_range_, unbounded)
        observed = np.append(self._clip_negative(y_pred), self.label_range_)
        self.prediction_range_ = np.where(is_limit, [observed.min(), observed.max()], unbounded)
        y_pred = self._clip_negative(y_pred).clip(*self.scale_limits_)
        errors = y_true - y_pred
        sample_size = estimate_effective_sample_size(errors, groups)
        self.knots_ = np.unique(np.quantile(y_pred, _KNOT_QUANTILES))
        absolute_errors = np.abs(errors) + 1e-9 * np.ptp(y_true)
        error_scales = _smooth_errors(self.knots_, y_pred, absolute_errors, sample_size)
        normalized_errors = errors / np.interp(y_pred, self.knots_, error_scales)
        lower, upper = _compute_error_bounds(normalized_errors, sample_size, group_count)
        self.lower_offsets_, self.upper_offsets_ = lower * error_scales, upper * error_scales
        return self

    def compute_intervals(self, y_pred: FloatArray) -> FloatArray:
        """Return three columns: the clipped prediction, its lower bound and its upper bound."""
        y_pred = self._clip_negative(y_pred)
        is_unclipped = self._is_extrapolated(y_pred)[:, None]
        limits = np.where(is_unclipped, [-np.inf, np.inf], self.scale_limits_).T
        values = y_pred.clip(*limits)
        lower = values - np.interp(values, self.knots_, self.lower_offsets_)
        upper = values + np.interp(values, self.knots_, self.upper_offsets_)
        return self._clip_negative(np.array([values, lower, upper]).clip(*limits).T)

    def open_ends(self, intervals: FloatArray) -> FloatArray:
        """Remove each bound from `compute_intervals` that reaches an end of ``label_range_``.

        Predictions level off there, so the true value may be far beyond. ``scale_limits_`` and
        the limit of 0 on a scale without negative labels still apply.
        """
        bounds, (lowest, highest) = intervals[:, 1:], self.label_range_
        is_open = np.transpose([bounds[:, 0] <= lowest, bounds[:, 1] >= highest])
        is_open &= (bounds != self.scale_limits_) & self.has_open_ends
        bounds = np.where(is_open, self._clip_negative(np.array([-np.inf, np.inf])), bounds)
        return np.column_stack([intervals[:, 0], bounds])

    def is_out_of_range(self, y_pred: FloatArray) -> NDArray[np.bool_]:
        """Return whether each prediction is clearly outside the range of the training labels."""
        excess = np.abs(y_pred - y_pred.clip(*self.label_range_))
        exceeds_margin = excess > self.margin * np.ptp(self.label_range_)
        return np.asarray(exceeds_margin | self._is_extrapolated(self._clip_negative(y_pred)))

    def _is_extrapolated(self, y_pred: FloatArray) -> NDArray[np.bool_]:
        return np.asarray(y_pred != y_pred.clip(*self.prediction_range_))

    def _clip_negative(self, values: FloatArray) -> FloatArray:
        return values.clip(0) if self.label_range_[0] >= 0 else values


def estimate_effective_sample_size(errors: FloatArray, groups: NDArray[Any]) -> float:
    """Return ``len(errors)`` divided by Kish's design effect for correlation within ``groups``."""
    group_indices = encode_values(groups)
    totals, sizes = np.bincount(group_indices, errors), np.bincount(group_indices)
    design_effect = totals @ totals / (errors @ errors or 1)
    return len(errors) / float(np.clip(design_effect, 1, sizes @ sizes / len(errors)))


def _smooth_errors(
    knots: FloatArray, y_pred: FloatArray, errors: FloatArray, sample_size: float
) -> FloatArray:
    """Return a local mean of ``errors`` around each of the predicted values ``knots``.

    Each sample's weight is a Gaussian function of the difference in rank between its ``y_pred`` and
    the knot.
    """
    ordered, count = np.sort(y_pred), len(y_pred)
    ranks, knot_ranks = (
        (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * count)
        for values in (y_pred, knots)
    )
    weights = np.exp(-0.5 * ((ranks - knot_ranks[:, None]) / (0.35 * sample_size**-0.2)) ** 2)
    weights = weights * sample_size / count + _PRIOR_STRENGTH / count
    return np.asarray(weights @ errors / weights.sum(axis=1))


def _compute_error_bounds(errors: FloatArray, sample_size: float, group_count: int) -> FloatArray:
    """Return (lower, upper) such that 5% of new errors are below -lower, and 5% are above upper.

    A new error exceeds the kth largest of n independent errors with probability k / (n + 1). If n
    is too small for k >= 1, the bounds are at least those of a Student's t prediction interval.
    """
    rank = _TAIL_PROBABILITY * (sample_size + 1)
    quantile = max(rank - 0.5, 0) / sample_size
    low, high = np.quantile(errors, [quantile, 1 - quantile], method="hazen")
    # The ratio of the t quantile to the normal quantile widens the bounds if group_count is small.
    t_quantile = special.stdtrit(group_count - 1, 1 - _TAIL_PROBABILITY)
    bounds = np.array([-low, high]) * t_quantile / special.ndtri(1 - _TAIL_PROBABILITY)
    t_bound = t_quantile * np.sqrt(np.mean(errors**2) * (1 + 1 / sample_size))
    return np.asarray(bounds.clip(t_bound if rank < 1 else 0))
