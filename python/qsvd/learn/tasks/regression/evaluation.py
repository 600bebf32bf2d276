"""The result of evaluating a regressor, and its sections of the report."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import stats

from qsvd.learn.data.folds import Split
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.model_selection.results import BaseEvaluation, RankedLabel
from qsvd.learn.model_selection.sections import (
    Figure,
    Gallery,
    Plot,
    Section,
    Table,
    draw_intervals,
)
from qsvd.learn.tasks.regression.metrics import RegressionMetrics
from qsvd.learn.utils.sampling import sample_stratified

NO_SKILL_WARNING = "The error is not clearly below that of the median baseline."
_MIN_COVERAGE = 0.85
# The low-coverage warning names bias as the cause if abs(bias) / mean_absolute_error exceeds this.
_DOMINANT_BIAS = 0.75
_MAX_SHOWN_ERRORS, _MAX_PLOTTED_POINTS = 12, 1500


def score_median_baseline(samples: SampleSet, splits: list[Split]) -> RegressionMetrics:
    """Score a baseline that predicts the median of each split's training targets.

    Its prediction interval is from the 5% to the 95% quantile of those targets. A split without
    a training set uses its test targets.
    """
    quantiles = np.zeros((len(samples), 3))
    for train, test in splits:
        quantiles[test] = np.quantile(
            samples.targets[train if len(train) else test], [0.5, 0.05, 0.95]
        )
    tested = np.sort(np.concatenate([test for _, test in splits]))
    medians, *bounds = quantiles[tested].T
    metrics = RegressionMetrics.from_predictions(
        samples.targets[tested], medians, samples.groups[tested], np.array(bounds)
    )
    # The prediction is constant within each fold, so its rank correlation is meaningless.
    return replace(metrics, rank_correlation=np.nan)


@dataclass(frozen=True, repr=False)
class NumberEvaluation(BaseEvaluation, RegressionMetrics):
    """The result of `evaluate` for a regressor. A metric that is undefined is NaN.

    Attributes
    ----------
    mean_absolute_error, root_mean_square_error, r2, bias, rpd, rank_correlation : float
    interval : tuple of float
        The 95% confidence interval of the mean absolute error.
    coverage, interval_width : float
        The fraction of the labels inside their 90% intervals, and those intervals' mean width.
    within_one_grade, weighted_kappa : float or None
        For integer labels.
    constant : metrics
        The same metrics for a constant prediction: the median of the training labels.
    grades : dict of int to Estimate
    controls : dict of str to float
        The mean absolute error of each control.
    plan, parts, selected, by_length, degradations, grader, graders
        As in `Evaluation`.
    label_ranking, rows, extractor, control_results, found
        As in `Evaluation`.

    Examples
    --------
    >>> from qsvd.learn import evaluate, make_grader
    >>> contrasts = np.linspace(0.2, 1, 20)
    >>> images = np.random.default_rng(0).random((20, 32, 32)) * contrasts[:, None, None]
    >>> result = evaluate(make_grader("wavelet", target="number"), list(images), contrasts)
    >>> result.mean_absolute_error < result.constant.mean_absolute_error / 2
    True
    """

    suspect_description = "outside the 90% interval"

    @cached_property
    def constant(self) -> RegressionMetrics:
        """The metrics of a baseline that always predicts the median training label."""
        return score_median_baseline(self.plan.samples, self.plan.splits)

    def get_error_indices(self) -> list[int]:
        """Return the indices of the tested images, the largest absolute error first."""
        labels = self.plan.labels
        return sorted(self.grades, key=lambda index: -abs(self.grades[index].value - labels[index]))

    def format_secondary_metrics(self) -> list[str]:
        text = f"Labels inside their 90% intervals: {self.coverage:.1%}"
        if fraction := np.mean([np.isinf(e.high - e.low) for e in self.grades.values()]):
            text += f" ({fraction:.0%} are open, since they reach the end of the training labels)"
        return [text]

    def build_tables(self) -> list[Table]:
        results = {f"{name} set": scores for name, scores in self.parts.items()}
        results = results or {"recipe" if self.plan.has_training_set else "model": self}
        results["median baseline"] = self.constant
        columns = [metrics.format_metrics() for metrics in results.values()]
        rows = [[title, *(c.get(title, "-") for c in columns)] for title in self.format_metrics()]
        return [Table("", ["", *results], rows)]

    def build_metric_sections(self) -> list[Section]:
        strata = np.zeros(len(self.rows), np.intp)
        indices = sample_stratified(self.plan.test_indices, strata, _MAX_PLOTTED_POINTS)
        estimates = [(e.value, e.low, e.high) for e in map(self.grades.__getitem__, indices)]
        draw = partial(draw_intervals, y_true=self.plan.labels[indices], estimates=estimates)
        subset = "training" if self.plan.has_training_set else "tested"
        introduction = (
            "Each point is a tested image, and its line is the 90% interval. "
            "Equal labels are jittered horizontally. The baseline predicts the median of the "
            f"{subset} labels. Bias is predicted minus true, and RPD is the labels' standard "
            "deviation divided by the root mean square error."
        )
        plots = [Plot("Predicted against true values", draw)]
        return [Section("Predicted against true", introduction, plots, self.build_tables())]

    def build_error_sections(self) -> list[Section]:
        suspects = self._build_suspect_gallery(_MAX_SHOWN_ERRORS)
        shown_indices = {figure.image_index for figure in suspects.figures}
        largest = self.get_error_indices()[:_MAX_SHOWN_ERRORS]
        figures = [self.make_figure(index) for index in largest if index not in shown_indices]
        others = Gallery(f"The rest of the {len(largest)} largest absolute errors:", figures)
        introduction = (
            "One correct label in ten is outside its interval, but a label that is far outside it "
            "is probably wrong."
        )
        return [Section("Largest errors", introduction, galleries=[suspects, others])]

    def _score_labels(self) -> list[RankedLabel]:
        # An interval can end at its estimate, so the divisor needs a lower bound.
        entries, min_extent = [], 0.1 * self.mean_absolute_error or 1
        typical_extent = 2 * self.mean_absolute_error
        for index, estimate in self.grades.items():
            residual = float(self.plan.labels[index] - estimate.value)
            bounds = [estimate.low, estimate.high][:: -1 if residual > 0 else 1]
            extent, opposite = (abs(bound - estimate.value) for bound in bounds)
            if bounds[0] in (0, np.inf, -np.inf):  # An open bound says nothing about the error.
                extent = min(extent, max(opposite if np.isfinite(opposite) else 0, typical_extent))
            score = abs(residual) / max(extent, min_extent)
            entries.append(RankedLabel(index, score, score > 1))
        return entries

    def _describe_prediction(self, index: int) -> str:
        return self.format_interval((self.grades[index].low, self.grades[index].high))

    def make_figure(self, index: int) -> Figure:
        label, prediction = self.plan.labels[index], self.format_score(self.grades[index].value)
        return super().make_figure(index)._replace(label=f"{label:g}", prediction=prediction)

    def _get_task_warnings(self) -> list[str]:
        messages, count, coverage = [], len(self.grades), self.coverage or 0
        if self.interval[1] >= self.constant.mean_absolute_error > 0:
            messages.append(NO_SKILL_WARNING)
        if coverage < _MIN_COVERAGE and stats.binom.cdf(round(coverage * count), count, 0.9) < 0.05:
            advice = "Name the specimens as groups"
            if abs(self.bias) > self.mean_absolute_error * _DOMINANT_BIAS:
                advice = (
                    f"Most of the error is a bias of {self.format_score(self.bias)}: check that "
                    "both sets were labelled and imaged alike"
                )
            elif self.plan.is_grouped or not self.plan.has_training_set:
                advice = "Train on more specimens"
            messages.append(
                f"The 90% intervals hold only {coverage:.0%} of the labels, so the tested images "
                "differ from the training images more than the training groups do from each "
                f"other. {advice}."
            )
        return messages

    def _serialize_prediction(self, prediction: Any) -> dict[str, Any]:
        numbers = {"predicted": prediction.value, "low": prediction.low, "high": prediction.high}
        return {name: value if np.isfinite(value) else None for name, value in numbers.items()}
