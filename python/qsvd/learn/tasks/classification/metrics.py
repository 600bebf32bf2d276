"""Balanced accuracy, recall and the confusion matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from qsvd.learn.estimators.proportions import compute_wilson_interval
from qsvd.learn.pipeline.task import Metrics


@dataclass(frozen=True)
class ClassificationMetrics(Metrics):
    """Classification metrics, from 0 to 1. Per-class values are in sorted class order.

    Attributes
    ----------
    balanced_accuracy : float
        The mean of ``recall``, over the classes that were tested.
    interval : tuple of float
        The 95% confidence interval of the balanced accuracy.
    recall : ndarray of shape (n_classes,)
        NaN for a class with no tested image.
    confusion : ndarray of shape (n_classes, n_classes)
        Counts; rows are true classes, and columns predicted classes.
    classes : list
    """

    balanced_accuracy: float
    interval: tuple[float, float]
    recall: NDArray[np.float64]
    confusion: NDArray[np.int64]
    classes: list[Any]

    primary_name = "Balanced accuracy"
    perfect_score = 1
    is_fraction = True

    @classmethod
    def from_predictions(
        cls,
        y_true: NDArray[Any],
        y_pred: NDArray[Any],
        groups: NDArray[Any],
        classes: NDArray[Any] | None = None,
    ) -> Self:
        """Score the predictions. The sorted ``classes`` default to those of ``y_true``."""
        classes = np.unique(y_true) if classes is None else classes
        class_indices = np.searchsorted(classes, y_true)
        confusion = confusion_matrix(y_true, y_pred, labels=classes)
        class_sizes = confusion.sum(axis=1)
        is_tested = class_sizes > 0
        recall = confusion.diagonal() / np.where(is_tested, class_sizes, np.nan)
        # Each image's contribution to the deviation of the balanced accuracy from its mean.
        influences = (y_true == y_pred) - recall[class_indices]
        influences /= class_sizes[class_indices] * is_tested.sum()
        sample_size = is_tested.sum() ** 2 / (1 / class_sizes[is_tested]).sum()
        accuracy = float(recall[is_tested].mean())
        interval = compute_wilson_interval(accuracy, sample_size, influences, groups)
        return cls(accuracy, interval, recall, confusion, classes.tolist())

    @property
    def primary_metric(self) -> float:
        return self.balanced_accuracy

    def to_dict(self) -> dict[str, Any]:
        recall = [None if np.isnan(value) else value for value in self.recall.tolist()]
        return {
            "balanced_accuracy": self.balanced_accuracy,
            "interval": list(self.interval),
            "recall": dict(zip(map(str, self.classes), recall, strict=True)),
            "confusion_matrix": self.confusion.tolist(),
        }
