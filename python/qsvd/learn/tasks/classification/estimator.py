"""The classifier of images."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike
from qsvd.learn.data.folds import Indices
from qsvd.learn.estimators.base import FeatureClassifier
from qsvd.learn.estimators.statistics import FloatArray
from qsvd.learn.estimators.thresholds import ScoredImages
from qsvd.learn.features.transformer import ImageTransformer
from qsvd.learn.pipeline.decision_threshold import (
    DecisionThresholdMixin,
    check_counts,
    check_rates,
    find_good_index,
)
from qsvd.learn.pipeline.estimator import ImageEstimator
from qsvd.learn.pipeline.feature_sets import FeatureBatch, FeatureRecord, TrainingTable
from qsvd.learn.pipeline.forward_selection import ForwardSelectionModel
from qsvd.learn.pipeline.image_stats import ImageStats
from qsvd.learn.pipeline.model_fitting import (
    Validation,
    get_held_out_predictions,
    get_held_out_probabilities,
    get_steps,
)
from qsvd.learn.pipeline.task import TrainingSummary
from qsvd.learn.preprocessing.calibration import ColorCalibration
from qsvd.learn.tasks.classification.metrics import ClassificationMetrics
from qsvd.learn.tasks.classification.task import ClassificationTask
from qsvd.learn.utils.blas import limit_blas_threads

# With ``select``, an image is flagged if the model of all the features finds another class this
# many times as probable.
_MAX_REFERENCE_RATIO = 2


class Grade(NamedTuple):
    """One image's predicted class, the probability of each class, and its novelty flag."""

    label: Any
    probabilities: NDArray[np.float64]
    unfamiliar: bool


@dataclass(frozen=True)
class TrainingRecord:
    """The size of each class, the number of groups, and the inner folds' balanced accuracy.

    ``score`` is None if a class has only one group, or if the classifier is not one of qsvd's.
    """

    counts: Sequence[int]
    groups: int
    score: float | None
    interval: Sequence[float] | None
    release: str

    @classmethod
    def from_predictions(cls, table: TrainingTable, tested: Indices, y_pred: NDArray[Any]) -> Self:
        """Summarise ``table``; ``y_pred`` holds out-of-fold predictions for its rows ``tested``."""
        classes, counts = np.unique(table.targets[table.is_original], return_counts=True)
        y_true, score, interval = table.targets[tested], None, None
        if np.isin(classes, y_true).all():
            metrics = ClassificationMetrics.from_predictions(y_true, y_pred, table.groups[tested])
            score, interval = metrics.balanced_accuracy, list(metrics.interval)
        return cls(counts.tolist(), len(np.unique(table.groups)), score, interval, version("qsvd"))


class Grader(DecisionThresholdMixin, ClassifierMixin, ImageEstimator[Grade]):
    """Classifies arrays, paths, Pillow or `Masked` images. `make_grader` builds one from a recipe.

    Parameters
    ----------
    features : ImageTransformer
        Computes each image's features.
    classifier : classifier or Pipeline
        Classifies the features, and has ``predict_proba``. Each step whose ``fit`` has a ``groups``
        parameter receives the groups, for its own cross-validation.
    degradations : sequence of {"blur", "noise", "jpeg", "lamp", "warm", "cool", "contrast"}
        The augmentations: each adds a mildly degraded copy of every training image.
    calibration : ColorCalibration, optional
        Applied to every image before its features are computed.
    foreground : bool
        Whether to measure only the specimen that `qsvd.foreground` finds.
    scale : float
        From 0.01 to 4: the factor by which each image is resampled first.
    white : int, optional
        The pixel value of white in 16-bit images. By default, the maximum of the smallest depth out
        of 8, 10, 12, 14 and 16 bits that holds all the training images.
    select : int, optional
        Use only this many features, which are selected in training. `selected_features` names them.
        The other features serve only the unfamiliar flag.
    good : str or int, optional
        The class without defects; by default the class named "good", if there is one. A black or
        white frame never gets this class. The number 0 and the text "0" name the same class.
    catch, false_positive_rate : float, optional
        The required recall of defects, or the accepted fraction of rejected good images; give at
        most one. An image whose probability of any defect reaches ``threshold_`` then gets its most
        probable defect class, and any other image gets the class ``good``. By default the label is
        the most probable class. `set_threshold` changes these after training.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    features_, classifier_
        The fitted transformer and classifier.
    degradations_ : list of str
        The augmentations that were trained on: those that did not lower the held-out accuracy.
    white_ : int
    good_ : int or None
        The index of the good class in ``classes_``.
    threshold_, false_alarms_ : float or None
        The threshold, if there is one, and the fraction of held-out good images that reach it.
    training_ : TrainingRecord or None
        ``counts`` of each class's images, the number of ``groups``, and the balanced accuracy of
        the inner folds as ``score``, with its ``interval``. None for a model file that lacks it.

    Examples
    --------
    >>> from qsvd.learn import PLSDA, ColorFeatures
    >>> noise = np.random.default_rng(0).random((12, 16, 16))
    >>> images, labels = [*noise[:6] / 3, *noise[6:]], ["dull"] * 6 + ["bright"] * 6
    >>> Grader(ColorFeatures(), PLSDA()).fit(images, labels).predict(images[:1]).tolist()
    ['dull']
    """

    task = ClassificationTask()
    model_parameter = "classifier"
    score_name, neutral_score = "the probability of any defect", 0.5
    training_: TrainingRecord | None
    good_: int | None

    def __init__(
        self,
        features: ImageTransformer,
        classifier: Any,
        degradations: Sequence[str] = (),
        calibration: ColorCalibration | None = None,
        foreground: bool = False,
        scale: float = 1.0,
        white: int | None = None,
        select: int | None = None,
        good: str | int | None = None,
        catch: float | None = None,
        false_positive_rate: float | None = None,
    ) -> None:
        super().__init__(features, degradations, calibration, foreground, scale, white, select)
        self.classifier = classifier
        self.good = good
        self.catch = catch
        self.false_positive_rate = false_positive_rate

    def check_targets(self, targets: NDArray[Any]) -> None:
        classes = np.unique(targets)
        if (good_index := self._find_good_index(classes)) is not None:
            check_counts(self.catch, self.false_positive_rate, targets != classes[good_index])

    @limit_blas_threads()
    def predict_proba(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        """Return each image's probability of each class in ``classes_``."""
        batches = self._iterate_classifier_inputs(X)
        probabilities = list(map(self._compute_probabilities, batches))
        return np.concatenate([np.empty((0, len(self.classes_))), *probabilities])

    @limit_blas_threads()
    def predict(self, X: Iterable[ImageLike]) -> NDArray[Any]:
        """Return each image's predicted class.

        This is the most probable class, unless the grader has a threshold or the image is blank.
        """
        batches = self._iterate_classifier_inputs(X)
        labels = [
            self._choose_labels(self._compute_probabilities(b), b.image_stats) for b in batches
        ]
        return np.concatenate([self.classes_[:0], *labels])

    def predict_features(self, batch: FeatureBatch) -> list[Grade]:
        probabilities = self._compute_probabilities(batch)
        labels = self._choose_labels(probabilities, batch.image_stats)
        grades = [Grade(*pair, False) for pair in zip(labels.tolist(), probabilities, strict=True)]
        return self._flag_predictions(batch, grades)

    def get_output_columns(self) -> list[str]:
        return [*super().get_output_columns(), *(f"p_{label}" for label in self.classes_)]

    def format_prediction(self, prediction: Grade) -> list[object]:
        cells = [f"{probability:.6f}" for probability in prediction.probabilities]
        probability = cells[self.classes_.tolist().index(prediction.label)]
        return [prediction.label, probability, str(prediction.unfamiliar).lower(), *cells]

    def describe_training(self) -> TrainingSummary:
        record, metrics = self.training_, ClassificationMetrics
        names = list(map(str, self.classes_))
        targets = f"in the classes {', '.join(names)}"
        properties = {"classes": ", ".join(names)}
        if self.good_ is not None:
            properties |= {"good class": names[self.good_], "threshold": self.describe_threshold()}
        notes = [] if self.threshold_ is None else [f"Threshold: {properties['threshold']}."]
        if record is None:
            return TrainingSummary(targets, "", "", 0, 0, "", properties, notes)
        score = "none, as some class has too few distinct specimens to hold one out"
        if record.score is not None and record.interval:
            interval, chance = metrics.format_interval(record.interval), 1 / len(names)
            score = f"{record.score:.1%} (95% interval {interval}; chance is {chance:.1%})"
        properties["classes"] = ", ".join(map("{} ({})".format, names, record.counts))
        counts = sum(record.counts), record.groups
        return TrainingSummary(
            targets, metrics.primary_name, score, *counts, record.release, properties, notes
        )

    def validate_state(self, batch: FeatureBatch) -> bool:
        (grade,), record = self.predict_features(batch), self.training_
        if self.good_ not in (None, *range(len(self.classes_))):
            return False
        if record and len(record.interval or ()) != (0 if record.score is None else 2):
            return False
        per_class = self.classes_, grade.probabilities, self.novelty_.median_distances_
        lengths = set(map(len, per_class)) | ({len(record.counts)} if record else set())
        return len(lengths) == 1 and bool(np.isfinite(grade.probabilities).all())

    def _check_params(self) -> None:
        if not hasattr(self.classifier, "predict_proba"):
            raise ValueError(
                f"{self.classifier!r:.80} gives no probabilities. Use a classifier that has "
                "predict_proba, or wrap it in CalibratedClassifierCV."
            )
        check_rates(self.catch, self.false_positive_rate)

    def _find_good_index(self, classes: NDArray[Any]) -> int | None:
        """Return the index of the good class, or None if no class is or needs to be named so."""
        try:
            return find_good_index(classes, "good" if self.good is None else self.good)
        except ValueError:
            if self.good is None and self.catch is None and self.false_positive_rate is None:
                return None
            raise

    def _fit_model(
        self,
        table: TrainingTable,
        floors: FloatArray | None,
        validation: Validation | None,
        should_record: bool,
    ) -> None:
        super()._fit_model(table, floors, validation, should_record)
        self.classes_, self.training_ = np.unique(table.targets), None
        self.good_ = self._find_good_index(self.classes_)
        self._fit_threshold(self._score_held_out_images(table, floors, should_record))
        if should_record:
            tested, y_pred = np.empty(0, np.intp), table.targets[:0]
            if isinstance(get_steps(self.model_)[-1], FeatureClassifier | ForwardSelectionModel):
                tested, y_pred = get_held_out_predictions(self.model_, table, floors)
            self.training_ = TrainingRecord.from_predictions(table, tested, y_pred)

    def _score_held_out_images(
        self, table: TrainingTable, floors: FloatArray | None, should_record: bool
    ) -> ScoredImages | None:
        """Return the out-of-fold probabilities of a defect, if a threshold may be needed."""
        has_threshold = self.catch is not None or self.false_positive_rate is not None
        if self.good_ is None or not (should_record or has_threshold):
            return None
        tested, probabilities = get_held_out_probabilities(self.model_, table, floors)
        is_defective = table.targets[tested] != self.classes_[self.good_]
        check_counts(self.catch, self.false_positive_rate, is_defective)
        scores = 1 - probabilities[:, self.good_] if len(tested) else np.empty(0)
        return ScoredImages(scores, is_defective, table.groups[tested])

    def _score_novelty(
        self, batch: FeatureBatch, predictions: Sequence[Grade]
    ) -> tuple[FloatArray, Indices]:
        classes = np.argmax([grade.probabilities for grade in predictions], axis=1)
        scores, _ = self.novelty_.score(batch, classes)
        if self.reference_ is not None:
            reference = self.reference_.predict_proba(batch.feature_matrix)
            log_ratios = np.log(
                reference.max(axis=1) / (reference[range(len(classes)), classes] + 1e-9)
            )
            scores = np.maximum(scores, log_ratios / np.log(_MAX_REFERENCE_RATIO))
        return scores, classes

    def _iterate_classifier_inputs(self, X: Iterable[ImageLike]) -> Iterator[FeatureBatch]:
        batches = self._iterate_batches(X, self._extract_classifier_inputs)
        return map(FeatureBatch.from_records, batches)

    def _extract_classifier_inputs(self, image: Picture) -> FeatureRecord:
        """As `_extract_record`, but a subclass may omit what only the novelty test needs."""
        return self._extract_record(image)

    def _compute_probabilities(self, batch: FeatureBatch) -> FloatArray:
        return np.asarray(self.model_.predict_proba(batch.feature_matrix))

    def _choose_labels(self, probabilities: FloatArray, stats: ImageStats) -> NDArray[Any]:
        scores = probabilities.copy()
        if self.good_ is not None:
            if self.threshold_ is not None:
                is_defective = 1 - probabilities[:, self.good_] >= self.threshold_
                scores[:, self.good_] = np.where(is_defective, -np.inf, np.inf)
            scores[self.novelty_.is_blank(stats), self.good_] = -np.inf
        return np.asarray(self.classes_[scores.argmax(axis=1)])
