"""The regression task."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsvd.datasets.numbers import read_numbers
from qsvd.learn.data.columns import check_column
from qsvd.learn.data.folds import Indices, Split, compute_quantile_strata
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.estimators.regression.kernel import KernelRegression
from qsvd.learn.estimators.regression.label_outliers import describe_outliers, find_label_outliers
from qsvd.learn.pipeline.feature_sets import FeatureSet
from qsvd.learn.pipeline.task import Baseline, MetricTerms, Task
from qsvd.learn.tasks.regression.evaluation import NumberEvaluation, score_median_baseline
from qsvd.learn.tasks.regression.metrics import RegressionMetrics
from qsvd.learn.utils.sampling import sample_stratified

_MAX_MAGNITUDE = 1e100
_MAX_TEST_IMAGES = 150  # The most images that make_augmentation_test uses.


class RegressionTask(Task):
    """Predicts a number, with a 90% prediction interval."""

    target = "number"
    target_noun = "values"
    has_discrete_targets = False
    output_columns = ("value", "low", "high", "unfamiliar")
    evaluation_class = NumberEvaluation
    allows_constant_targets = False

    def parse_targets(self, y: ArrayLike | None, count: int) -> NDArray[np.float64]:
        """Validate the labels ``y`` and return them as floats. `read_numbers` parses strings."""
        labels = check_column("labels", y, count)
        if labels.dtype.kind not in "biuf":
            locations = [f"The label at position {index}" for index in range(count)]
            labels = np.array(read_numbers(list(map(str, labels)), locations)[0])
        values = labels.astype(np.float64)
        if (is_too_large := np.abs(values) > _MAX_MAGNITUDE).any():
            index = is_too_large.argmax()
            raise ValueError(
                f"The label at position {index} is {values[index]}. Give one within ±1e100."
            )
        if not count or not (np.ptp(values) or self.allows_constant_targets):
            raise ValueError(f"The labels are only {values[:1].tolist()}. Give two or more values.")
        return values

    def get_strata(self, targets: NDArray[Any]) -> Indices:
        return compute_quantile_strata(targets)

    def get_stratum_names(self, targets: NDArray[Any]) -> list[Any]:
        strata = self.get_strata(targets)
        bins = [targets[strata == stratum] for stratum in range(strata.max() + 1)]
        return [" to ".join(dict.fromkeys([f"{x.min():g}", f"{x.max():g}"])) for x in bins]

    def describe_targets(self, targets: NDArray[Any]) -> str:
        return f"with labels from {targets.min():.9g} to {targets.max():.9g}"

    def get_target_warnings(self, samples: SampleSet) -> list[str]:
        return describe_outliers(samples.targets, samples.groups, samples.get_name)

    def select_usable_samples(self, feature_set: FeatureSet) -> FeatureSet:
        """Drop the samples whose labels seem to be data-entry errors."""
        is_outlier = find_label_outliers(feature_set.samples.targets, feature_set.samples.groups)
        return feature_set.take(~is_outlier) if is_outlier.any() else feature_set

    def make_augmentation_test(
        self, feature_set: FeatureSet, floors: NDArray[Any] | None
    ) -> Callable[[list[int]], bool]:
        """Return a test of whether training on given variants (augmented images) is harmful.

        Variants are harmful if they raise the mean absolute error by over 15%, and the increase is
        significant in a one-sided paired test at about the 5% level.
        """
        strata = self.get_strata(feature_set.samples.targets)
        indices = sample_stratified(np.arange(len(strata)), strata, _MAX_TEST_IMAGES)
        subset = feature_set.take(indices)

        def compute_errors(variants: list[int]) -> NDArray[np.float64]:
            matrix, targets, groups, _, is_original = subset.flatten_variants(variants)
            model = KernelRegression().fit(matrix, targets, groups, is_original, floors)
            tested, y_pred = model.held_out_
            return np.asarray(np.abs(y_pred - targets[tested])[np.argsort(tested)])

        original_errors = compute_errors([0])

        def is_harmful(variants: list[int]) -> bool:
            increases = compute_errors(variants) - original_errors
            margin = max(1.65 * np.linalg.norm(increases), 0.15 * original_errors.sum())
            return bool(increases.sum() > margin)

        return is_harmful

    def compute_metrics(
        self,
        samples: SampleSet,
        indices: Indices,
        y_pred: NDArray[Any],
        predictions: Sequence[Any] = (),
    ) -> RegressionMetrics:
        bounds = np.transpose([(p.low, p.high) for p in predictions]) if predictions else None
        y_true, groups = samples.targets[indices], samples.groups[indices]
        return RegressionMetrics.from_predictions(y_true, np.ravel(y_pred), groups, bounds)

    def compute_baseline(self, samples: SampleSet, splits: list[Split]) -> Baseline:
        metrics = score_median_baseline(samples, splits)
        cells, json = metrics.format_primary(), {"constant": metrics.to_dict()}
        description = f"the median baseline's is {cells[0]}"
        return Baseline("The median baseline", description, cells, metrics.primary_metric, json)

    def fit_control(
        self, X: NDArray[Any], samples: SampleSet, floors: NDArray[Any] | None
    ) -> Callable[[NDArray[Any]], Any]:
        if np.ptp(X, axis=0).any():
            model = KernelRegression().fit(X, samples.targets, samples.groups, floors=floors)
            return model.predict
        return lambda X_test: np.median(samples.targets)

    def get_predicted_target(self, prediction: Any) -> Any:
        return prediction.value

    def make_scoring_task(self, estimator: Any) -> Task:
        task = copy(self)
        task.allows_constant_targets = True
        return task

    def decompose_metric(self, samples: SampleSet, predictions: Sequence[Any]) -> MetricTerms:
        errors = np.abs(samples.targets - [prediction.value for prediction in predictions])
        count = len(errors)
        return MetricTerms(errors, np.zeros(count, np.intp), np.full(count, 1 / count))
