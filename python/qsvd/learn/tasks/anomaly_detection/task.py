"""The anomaly detection task."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsvd.learn.data.columns import check_column
from qsvd.learn.data.folds import Indices, Split, encode_values
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.estimators.statistics import compute_noise_scaling
from qsvd.learn.estimators.thresholds import ScoredImages
from qsvd.learn.pipeline.decision_threshold import find_good_index
from qsvd.learn.pipeline.task import Baseline, MetricTerms, Task
from qsvd.learn.tasks.anomaly_detection.evaluation import GOOD, AnomalyEvaluation
from qsvd.learn.tasks.anomaly_detection.metrics import AnomalyMetrics, compute_placements


@dataclass(frozen=True)
class AnomalyDetectionTask(Task):
    """Separates the class ``good`` from all the others, none of which is needed in training."""

    good: str | int = GOOD
    requires_good_images: bool = True

    target = "anomaly"
    target_noun = "classes"
    has_discrete_targets = True
    output_columns = ("label", "anomaly_score", "unfamiliar")
    evaluation_class = AnomalyEvaluation
    min_label_count = 1
    keeps_fold_estimators = True

    def parse_targets(self, y: ArrayLike | None, count: int) -> NDArray[Any]:
        """Return the labels as strings, with the good class renamed to "good"."""
        if y is None or not count:
            return np.full(count, GOOD, object)
        labels = check_column("labels", y, count)
        is_good = self._find_good_images(labels)
        names = labels.astype(str).astype(object)
        if (names[~is_good] == GOOD).any():
            raise ValueError(
                f"The good class is {self.good!r}, but another class is named {GOOD!r}. Rename "
                "that class, or omit --good."
            )
        return np.where(is_good, GOOD, names)

    def get_strata(self, targets: NDArray[Any]) -> Indices:
        return encode_values(targets)

    def get_stratum_names(self, targets: NDArray[Any]) -> list[Any]:
        return list(np.unique(targets).tolist())

    def get_classes(self, targets: NDArray[Any]) -> NDArray[Any]:
        return np.zeros(len(targets))

    def describe_class(self, label: object) -> str:
        return "The data set"

    def describe_targets(self, targets: NDArray[Any]) -> str:
        return f"({np.sum(targets == GOOD)} good, {np.sum(targets != GOOD)} defective)"

    def compute_metrics(
        self,
        samples: SampleSet,
        indices: Indices,
        y_pred: NDArray[Any],
        predictions: Sequence[Any] = (),
    ) -> AnomalyMetrics:
        """Score the anomaly scores of ``predictions``, or else a control's scores in ``y_pred``."""
        scores = np.array([p.anomaly_score for p in predictions] or y_pred, float)
        is_defective = samples.targets[indices] != GOOD
        return AnomalyMetrics.from_scores(
            ScoredImages(scores, is_defective, samples.groups[indices])
        )

    def compute_baseline(self, samples: SampleSet, splits: list[Split]) -> Baseline:
        json = {"classes": self.get_stratum_names(samples.targets)}
        return Baseline("Chance", "chance is 50.0%", ["50.0%", ""], 0.5, json)

    def fit_control(
        self, X: NDArray[Any], samples: SampleSet, floors: NDArray[Any] | None
    ) -> Callable[[NDArray[Any]], Any]:
        """Return a function that scores rows by their standardised distance from the good mean."""
        mean, scale = compute_noise_scaling(X[samples.targets == GOOD], floors)
        return lambda X_test: np.square((X_test - mean) / scale).sum(axis=1)

    def get_predicted_target(self, prediction: Any) -> Any:
        return prediction.label

    def make_scoring_task(self, estimator: Any) -> Task:
        return replace(self, requires_good_images=False)

    def decompose_metric(self, samples: SampleSet, predictions: Sequence[Any]) -> MetricTerms:
        scores = np.array([prediction.anomaly_score for prediction in predictions])
        images = ScoredImages(scores, samples.targets != GOOD, samples.groups)
        strata = images.is_defective.astype(np.intp)
        # An image that a model ranks at random has an expected placement of 0.5.
        return MetricTerms(compute_placements(images), strata, 1 / np.bincount(strata)[strata], 0.5)

    def _find_good_images(self, labels: NDArray[Any]) -> NDArray[np.bool_]:
        classes = np.unique(labels)
        if self.requires_good_images:
            return np.asarray(labels == classes[find_good_index(classes, self.good)])
        for name in (self.good, GOOD):  # `read_dataset` labels a plain directory "good".
            with suppress(ValueError):
                return np.asarray(labels == classes[find_good_index(classes, name)])
        return np.zeros(len(labels), bool)
