"""The regressor of images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin, is_regressor

from qsvd.images.sources import ImageLike
from qsvd.learn.data.folds import Indices
from qsvd.learn.estimators.regression.intervals import ConformalIntervals
from qsvd.learn.estimators.statistics import FloatArray
from qsvd.learn.features.transformer import ImageTransformer
from qsvd.learn.pipeline.estimator import ImageEstimator
from qsvd.learn.pipeline.feature_sets import FeatureBatch, TrainingTable
from qsvd.learn.pipeline.model_fitting import Validation, get_held_out_predictions
from qsvd.learn.pipeline.task import TrainingSummary
from qsvd.learn.preprocessing.calibration import ColorCalibration
from qsvd.learn.tasks.regression.evaluation import NO_SKILL_WARNING
from qsvd.learn.tasks.regression.metrics import RegressionMetrics
from qsvd.learn.tasks.regression.task import RegressionTask

_MIN_RELIABLE_GROUPS = 20


class Estimate(NamedTuple):
    """One image's predicted value, the bounds of its 90% interval, and its novelty flag.

    A bound is infinite if the interval reaches the end of the training labels' range.
    """

    value: float
    low: float
    high: float
    unfamiliar: bool


@dataclass(frozen=True)
class RegressionRecord:
    """The image and group counts, and the mean absolute error in cross-validation (``score``).

    ``constant`` is the mean absolute error of always predicting the median label.
    """

    images: int
    groups: int
    score: float
    interval: Sequence[float]
    constant: float
    release: str


class NumberGrader(RegressorMixin, ImageEstimator[Estimate]):
    """Predicts a number from each image. ``make_grader(target="number")`` builds one.

    Parameters
    ----------
    features : ImageTransformer
    regressor : regressor or Pipeline
        Each step whose ``fit`` has a ``groups`` parameter receives the groups.
    degradations, calibration, foreground, scale, white, select
        As in `Grader`.

    Attributes
    ----------
    features_, regressor_, degradations_, white_
        As in `Grader`.
    training_ : RegressionRecord
        The numbers of ``images`` and ``groups``; the mean absolute error of the inner folds as
        ``score``, with its ``interval``; and the error of a ``constant`` prediction.

    Examples
    --------
    >>> from qsvd.learn import PLS, ColorFeatures
    >>> levels = np.arange(50, 150, 5)
    >>> images = [np.full((16, 16), level, np.uint8) for level in levels]
    >>> NumberGrader(ColorFeatures(), PLS()).fit(images, levels / 10).predict(images[10:11]).round()
    array([10.])
    """

    task = RegressionTask()
    model_parameter = "regressor"

    def __init__(
        self,
        features: ImageTransformer,
        regressor: Any,
        degradations: Sequence[str] = (),
        calibration: ColorCalibration | None = None,
        foreground: bool = False,
        scale: float = 1.0,
        white: int | None = None,
        select: int | None = None,
    ) -> None:
        super().__init__(features, degradations, calibration, foreground, scale, white, select)
        self.regressor = regressor

    def predict(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        """Return the predicted target value for each image in ``X``."""
        return np.array([estimate.value for estimate in self._predict_each(X)])

    def predict_interval(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        """Return the lower and upper bounds of each image's 90% interval; shape (n_images, 2)."""
        return np.reshape([(e.low, e.high) for e in self._predict_each(X)], (-1, 2))

    def predict_features(self, batch: FeatureBatch) -> list[Estimate]:
        values = np.ravel(self.model_.predict(batch.feature_matrix))
        intervals = self.intervals_.open_ends(self.intervals_.compute_intervals(values)).tolist()
        return self._flag_predictions(batch, [Estimate(a, b, c, False) for a, b, c in intervals])

    def format_prediction(self, prediction: Estimate) -> list[object]:
        numbers = prediction.value, prediction.low, prediction.high
        return [*(float(f"{number:.9g}") for number in numbers), str(prediction.unfamiliar).lower()]

    def describe_training(self) -> TrainingSummary:
        record, metrics, notes = self.training_, RegressionMetrics, []
        targets = self.task.describe_targets(self.intervals_.label_range_)
        score = (
            f"{metrics.format_score(record.score)} (95% interval "
            f"{metrics.format_interval(record.interval)}; the median baseline's is "
            f"{metrics.format_score(record.constant)})"
        )
        if record.interval[1] >= record.constant:
            notes.append(NO_SKILL_WARNING)
        if record.groups < _MIN_RELIABLE_GROUPS:
            notes.append(
                f"With only {record.groups} specimens the intervals are rough. Aim for 30 or more."
            )
        counts, properties = (record.images, record.groups), {"target": f"numbers, {targets}"}
        return TrainingSummary(
            targets, metrics.primary_name, score, *counts, record.release, properties, notes
        )

    def validate_state(self, batch: FeatureBatch) -> bool:
        (estimate,) = self.predict_features(batch)
        return bool(np.isfinite(estimate.value) and estimate.low <= estimate.high)

    def _check_params(self) -> None:
        if not (hasattr(self.regressor, "fit") and is_regressor(self.regressor)):
            raise ValueError(f"{self.regressor!r:.80} is no regressor. Give one, such as PLS().")

    def _score_novelty(
        self, batch: FeatureBatch, predictions: Sequence[Estimate]
    ) -> tuple[FloatArray, Indices]:
        scores, strata = self.novelty_.score(batch)
        values = np.ravel(self.model_.predict(batch.feature_matrix))
        scores = np.where(self.intervals_.is_out_of_range(values), scores.clip(2), scores)
        if self.reference_ is not None:
            reference = np.ravel(self.reference_.predict(batch.feature_matrix))
            widths = np.ptp(self.intervals_.compute_intervals(values), axis=1)
            scores = np.maximum(scores, np.abs(reference - values) / (0.6 * widths + 1e-300))
        return scores, strata

    def _fit_model(
        self,
        table: TrainingTable,
        floors: FloatArray | None,
        validation: Validation | None,
        should_record: bool,
    ) -> None:
        if not np.ptp(table.groups):
            raise ValueError(
                "The training images are all of one group, or duplicates, so none can be held out "
                "to calibrate the intervals. Training needs two groups, and evaluating three."
            )
        super()._fit_model(table, floors, validation, should_record)
        tested, y_pred = get_held_out_predictions(self.model_, table, floors)
        if not len(tested):
            raise ValueError(
                f"The regressor cannot be trained on a subset of the {table.is_original.sum()} "
                "images, as calibrating the intervals requires. Add images."
            )
        y_true, y_pred, groups = table.targets[tested], np.ravel(y_pred), table.groups[tested]
        self.intervals_ = ConformalIntervals().fit(y_true, y_pred, groups)
        values, _, _ = self.intervals_.compute_intervals(y_pred).T
        metrics = RegressionMetrics.from_predictions(y_true, values, groups)
        self.training_ = RegressionRecord(
            len(y_true),
            len(np.unique(groups)),
            metrics.mean_absolute_error,
            list(metrics.interval),
            float(np.abs(y_true - np.median(y_true)).mean()),
            version("qsvd"),
        )
