"""The classification task."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets

from qsvd.datasets.formatting import format_count
from qsvd.learn.data.columns import check_column
from qsvd.learn.data.folds import (
    Indices,
    Split,
    encode_values,
    make_inner_splits,
    make_splittable_groups,
)
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.estimators.discriminant import KernelDiscriminant
from qsvd.learn.estimators.statistics import balance_weights, compute_augmentation_weights
from qsvd.learn.estimators.whitening import Whitening
from qsvd.learn.pipeline.decision_threshold import find_good_index
from qsvd.learn.pipeline.feature_sets import FeatureSet
from qsvd.learn.pipeline.task import Baseline, MetricTerms, Task
from qsvd.learn.tasks.classification.evaluation import Evaluation
from qsvd.learn.tasks.classification.metrics import ClassificationMetrics
from qsvd.learn.utils.sampling import sample_stratified

# make_augmentation_test evaluates a nearest-centroid classifier with the ridge penalty _TEST_RIDGE,
# on at most _MAX_TEST_IMAGES images.
_TEST_RIDGE, _MAX_TEST_IMAGES = 1.0, 400


class ClassificationTask(Task):
    """Predicts one of two or more classes, which count equally whatever their sizes."""

    target = "class"
    target_noun = "classes"
    has_discrete_targets = True
    output_columns = ("label", "probability", "unfamiliar")
    evaluation_class: ClassVar[Any] = Evaluation
    model_classes: NDArray[Any] | None = None  # Those of the trained model that is being scored.

    def parse_targets(self, y: ArrayLike | None, count: int) -> NDArray[Any]:
        labels = check_column("labels", y, count)
        if self.model_classes is not None:
            return _match_classes(labels, self.model_classes)
        if len(classes := np.unique(labels).tolist()) < 2:
            raise ValueError(
                f"The labels are only {classes}. Give images of two or more classes, or train the "
                "recipe anomaly on good images alone."
            )
        if labels.dtype.kind == "f" and (labels != labels.round()).any():
            raise ValueError(
                'Unknown label type: continuous. For numbers, use make_grader(target="number").'
            )
        if labels.dtype.kind != "U":
            check_classification_targets(labels)
        return labels

    def get_strata(self, targets: NDArray[Any]) -> Indices:
        return encode_values(targets)

    def get_stratum_names(self, targets: NDArray[Any]) -> list[Any]:
        return list(np.unique(targets).tolist())

    def describe_targets(self, targets: NDArray[Any]) -> str:
        return f"in {format_count(len(np.unique(targets)), 'class')}"

    def make_augmentation_test(
        self, feature_set: FeatureSet, floors: NDArray[Any] | None
    ) -> Callable[[list[int]], bool]:
        """Return a test of whether training on given variants (augmented images) is harmful.

        Variants are harmful if they lower the accuracy by over 7 percentage points, and the
        decrease is significant in a one-sided McNemar's test at about the 5% level.
        """
        classes = encode_values(feature_set.samples.targets)
        indices = np.arange(len(classes))
        groups = make_splittable_groups(classes, feature_set.samples.groups, indices)
        subset = feature_set.replace_columns(targets=classes, groups=groups).take(
            sample_stratified(indices, classes, _MAX_TEST_IMAGES)
        )
        samples = subset.samples
        splits = make_inner_splits(samples.targets, samples.groups, 3)

        def find_correct(variants: list[int]) -> NDArray[np.bool_]:
            table, is_correct = subset.flatten_variants(variants), np.zeros(len(samples), bool)
            weights = compute_augmentation_weights(table.is_original)
            for train, test in splits:
                rows = np.flatnonzero(np.isin(table.groups, samples.groups[train]))
                model = Whitening().fit(table.feature_matrix, table.targets, weights, floors, rows)
                standardized = model.standardize(subset.features[test, 0])
                nearest = model.compute_class_distances(standardized, _TEST_RIDGE).argmin(axis=1)
                is_correct[test] = nearest == samples.targets[test]
            return is_correct

        was_correct = find_correct([0])

        def is_harmful(variants: list[int]) -> bool:
            is_correct = find_correct(variants)
            lost, gained = (was_correct & ~is_correct).sum(), (is_correct & ~was_correct).sum()
            return bool(lost - gained > max(1.65 * np.sqrt(lost + gained), 0.07 * len(samples)))

        return is_harmful

    def compute_metrics(
        self,
        samples: SampleSet,
        indices: Indices,
        y_pred: NDArray[Any],
        predictions: Sequence[Any] = (),
    ) -> ClassificationMetrics:
        y_true, classes = samples.targets[indices], self._list_classes(samples)
        return ClassificationMetrics.from_predictions(
            y_true, y_pred.astype(y_true.dtype), samples.groups[indices], classes
        )

    def compute_baseline(self, samples: SampleSet, splits: list[Split]) -> Baseline:
        classes = self._list_classes(samples).tolist()
        tested_classes = np.unique(samples.targets[np.concatenate([test for _, test in splits])])
        chance, json = f"{1 / len(classes):.1%}", {"classes": classes}
        return Baseline(
            "Chance", f"chance is {chance}", [chance, ""], 1 / len(tested_classes), json
        )

    def fit_control(
        self, X: NDArray[Any], samples: SampleSet, floors: NDArray[Any] | None
    ) -> Callable[[NDArray[Any]], Any]:
        if np.ptp(X, axis=0).any():
            model = KernelDiscriminant().fit(X, samples.targets, samples.groups, floors=floors)
            return model.predict
        first_class = np.unique(samples.targets)[0]
        return lambda X_test: first_class

    def get_predicted_target(self, prediction: Any) -> Any:
        return prediction.label

    def make_scoring_task(self, estimator: Any) -> Task:
        task = copy(self)
        task.model_classes = estimator.classes_
        return task

    def decompose_metric(self, samples: SampleSet, predictions: Sequence[Any]) -> MetricTerms:
        is_correct = samples.targets == [prediction.label for prediction in predictions]
        strata = self.get_strata(samples.targets)
        return MetricTerms(is_correct.astype(float), strata, balance_weights(strata), 1)

    def is_output_header(self, columns: Sequence[str]) -> bool:
        count = len(self.output_columns)
        has_classes = len(columns) > count and all(name[:2] == "p_" for name in columns[count:])
        return has_classes and super().is_output_header(columns[:count])

    def _list_classes(self, samples: SampleSet) -> NDArray[Any]:
        return np.unique(samples.targets) if self.model_classes is None else self.model_classes


def _match_classes(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[Any]:
    """Return the entry of ``classes`` that each label names, such as 1 for "1"."""
    class_indices = []
    for label in np.unique(labels).tolist():
        try:
            class_indices.append(find_good_index(classes, label))
        except ValueError:
            raise ValueError(
                f"The data set has the class {label!r}, which the model lacks: it has "
                f"{', '.join(map(repr, classes.tolist()))}. Rename that class, or remove its "
                "images."
            ) from None
    return np.asarray(classes[class_indices][encode_values(labels)])
