"""The errors of predicted numbers, and the coverage of their intervals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from sklearn.metrics import cohen_kappa_score, r2_score

from qsvd.learn.data.folds import encode_values
from qsvd.learn.pipeline.task import Metrics

# Maps each attribute name, which is also its JSON key, to (title, format spec). Metrics in the unit
# of the labels have an empty spec, and are formatted by `format_score`.
_METRICS = {
    "mean_absolute_error": ("Mean absolute error", ""),
    "root_mean_square_error": ("Root mean square error", ""),
    "r2": ("R²", "z.3f"),
    "bias": ("Bias", ""),
    "rpd": ("RPD", "z.3f"),
    "rank_correlation": ("Rank correlation", "z.3f"),
    "within_one_grade": ("Within one grade", ".1%"),
    "weighted_kappa": ("Weighted kappa", "z.3f"),
    "coverage": ("Coverage of the 90% intervals", ".1%"),
    "interval_width": ("Mean width of the intervals", ""),
}
_MAX_GRADE_RANGE = 100
_HALF_NORMAL_VARIATION = 0.75  # The coefficient of variation of |x| for a normal x.


@dataclass(frozen=True)
class RegressionMetrics(Metrics):
    """Regression metrics. Errors are in the unit of the labels, and undefined metrics are NaN.

    Attributes
    ----------
    interval : tuple of float
        The 95% confidence interval of the mean absolute error.
    bias : float
        The mean of predicted minus true values.
    rpd : float
        The labels' standard deviation divided by the root mean square error.
    rank_correlation : float
        Spearman's coefficient.
    within_one_grade, weighted_kappa : float or None
        For integer labels with a range of at most 100, from the rounded predictions. The weights
        are quadratic.
    coverage, interval_width : float or None
        The fraction of the labels inside their prediction intervals, and the mean finite width.
    """

    mean_absolute_error: float
    interval: tuple[float, float]
    root_mean_square_error: float
    r2: float
    bias: float
    rpd: float
    rank_correlation: float
    within_one_grade: float | None
    weighted_kappa: float | None
    coverage: float | None
    interval_width: float | None

    primary_name = "Mean absolute error"
    perfect_score = 0

    @classmethod
    def from_predictions(
        cls,
        y_true: NDArray[Any],
        y_pred: NDArray[Any],
        groups: NDArray[Any],
        bounds: NDArray[Any] | None = None,
    ) -> Self:
        """Score the predictions. ``bounds`` is (lower, upper) of the prediction intervals."""
        errors, rounded = y_pred - y_true, np.floor(y_pred + 0.5)
        rmse, varies = float(np.mean(errors**2)) ** 0.5, np.ptp(y_true) > 0
        both_vary = varies and np.ptp(y_pred) > 0
        are_grades = (y_true == y_true.round()).all() and np.ptp(y_true) <= _MAX_GRADE_RANGE
        coverage = width = None
        if bounds is not None:
            low, high = bounds
            coverage = float(np.mean((low <= y_true) & (y_true <= high)))
            widths = (high - low)[np.isfinite(high - low)]
            width = float(widths.mean()) if len(widths) else None
        return cls(
            float(np.abs(errors).mean()),
            _compute_clustered_interval(np.abs(errors), groups),
            rmse,
            float(r2_score(y_true, y_pred)) if varies else np.nan,
            float(errors.mean()),
            float(y_true.std(ddof=1)) / rmse if rmse and len(y_true) > 1 else np.nan,
            float(stats.spearmanr(y_true, y_pred).statistic) if both_vary else np.nan,
            float(np.mean(np.abs(rounded - y_true) <= 1)) if are_grades else None,
            _compute_weighted_kappa(y_true, rounded) if are_grades else None,
            coverage,
            width,
        )

    @property
    def primary_metric(self) -> float:
        return self.mean_absolute_error

    def format_metrics(self) -> dict[str, str]:
        """Map each metric's title to its formatted value, omitting the metrics that are None."""
        return {
            title: format(value, spec) if spec and not np.isnan(value) else self.format_score(value)
            for name, (title, spec) in _METRICS.items()
            if (value := getattr(self, name)) is not None
        }

    def to_dict(self) -> dict[str, Any]:
        values = {name: value for name in _METRICS if (value := getattr(self, name)) is not None}
        interval = [None if np.isnan(end) else end for end in self.interval]
        metrics = {name: None if np.isnan(value) else value for name, value in values.items()}
        return metrics | {"interval": interval}


def _compute_weighted_kappa(y_true: NDArray[Any], y_pred: NDArray[Any]) -> float:
    """Return Cohen's kappa with quadratic weights, or NaN if only one grade occurs."""
    # List every integer in the range as `grades`, even if it does not occur, because scikit-learn
    # weights a disagreement by the distance between list indices, not between values.
    offsets = np.clip([y_true, y_pred] - y_true.min(), -500, 500).astype(int)
    grades = np.arange(offsets.min(), offsets.max() + 1)
    if len(grades) == 1:
        return np.nan
    return float(cohen_kappa_score(*offsets, labels=grades, weights="quadratic"))


def _compute_clustered_interval(errors: NDArray[Any], groups: NDArray[Any]) -> tuple[float, float]:
    """Return the 95% confidence interval of the mean of ``errors``, with each group as one sample.

    It is a Student's t interval on the logarithmic scale, so its bounds are never negative.
    """
    group_indices, mean = encode_values(groups), float(errors.mean())
    sums = np.bincount(group_indices, errors - mean) if group_indices.any() else errors - mean
    count = len(sums)
    if count < 2:
        return np.nan, np.nan
    if not mean:
        return 0, 0
    # A small sample can have zero variance by chance, so add one pseudo-sample that has the
    # variance of half-normal errors.
    sum_of_squares = sums @ sums + (_HALF_NORMAL_VARIATION * mean * len(errors) / count) ** 2
    standard_error = np.sqrt(sum_of_squares * count / (count - 1)) / len(errors)
    factor = float(np.exp(special.stdtrit(count - 1, 0.975) * standard_error / mean))
    return mean / factor, mean * factor
