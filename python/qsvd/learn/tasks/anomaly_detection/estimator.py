"""The detector that is trained on good images alone."""

import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from qsvd.images.loading import load_picture
from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike
from qsvd.learn.data.folds import Indices
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.estimators.statistics import FloatArray
from qsvd.learn.estimators.thresholds import ScoredImages
from qsvd.learn.features.tiles.descriptor_means import DescriptorMeans, compute_descriptor_means
from qsvd.learn.features.tiles.responses import Responses
from qsvd.learn.features.transformer import ImageTransformer
from qsvd.learn.pipeline.cached_samples import CachedSamples
from qsvd.learn.pipeline.decision_threshold import DecisionThresholdMixin, check_counts, check_rates
from qsvd.learn.pipeline.extraction import Extractor
from qsvd.learn.pipeline.feature_sets import FeatureBatch, FeatureRecord, FeatureSet
from qsvd.learn.pipeline.image_stats import compute_image_stats
from qsvd.learn.pipeline.model_fitting import Validation
from qsvd.learn.pipeline.task import TrainingSummary
from qsvd.learn.preprocessing.calibration import ColorCalibration
from qsvd.learn.preprocessing.specimen import Foreground
from qsvd.learn.tasks.anomaly_detection.evaluation import DEFECT, GOOD, describe_outliers
from qsvd.learn.tasks.anomaly_detection.metrics import AnomalyMetrics
from qsvd.learn.tasks.anomaly_detection.task import AnomalyDetectionTask
from qsvd.learn.tasks.classification.estimator import TrainingRecord
from qsvd.learn.tasks.defect_detection.detector import Detector, Inspection
from qsvd.learn.tasks.defect_detection.maps import CellMap, match_decision
from qsvd.learn.tasks.defect_detection.surface_model import SurfaceModel
from qsvd.learn.tasks.defect_detection.surface_training import fit_surface_model
from qsvd.learn.utils.blas import limit_blas_threads

_DEFAULT_FALSE_POSITIVE_RATE, _MIN_GOOD_IMAGES, _MAX_SUSPECTS = 0.05, 4, 10
_MAX_SIZE_FACTOR = 1.5


class AnomalyGrade(NamedTuple):
    """One image's label ("good" or "defect"), its anomaly score, and its novelty flag."""

    label: str
    anomaly_score: float
    unfamiliar: bool


class _CellOutputs(NamedTuple):
    score: float
    cell_map: CellMap | None = None


class AnomalyGrader(DecisionThresholdMixin, Detector[AnomalyGrade]):
    """Labels an image "defect" if a region of it is unlike the good images, and maps the defects.

    Parameters
    ----------
    features : ImageTransformer
        The features of the whole image, for the unfamiliar flag and for `transform`.
    detector : SurfaceModel
    calibration, foreground, scale, white
        As in `Grader`.
    select : None
        Feature selection is not supported.
    good : str or int
        The class without defects, if labels are given.
    false_positive_rate : float, optional
        The accepted fraction of rejected good images; by default 0.05. A rate r requires
        ``1 / r - 1`` good images.
    catch : float, optional
        The required recall, in place of ``false_positive_rate``. It needs defective images.

    Attributes
    ----------
    classes_ : ndarray
        "defect" and "good".
    detector_ : SurfaceModel
    threshold_, false_alarms_ : float
        The anomaly score from which an image is rejected, and the fraction of the held-out good
        images that reach it.
    outliers_ : list of int
        The indices of the good images that training excluded, because they seem to have defects.
        They are not saved in a model file.
    training_ : TrainingRecord
        ``counts`` of the defective and the good images. ``score`` is the AUROC, or None.

    Examples
    --------
    >>> from qsvd.learn import SurfaceFeatures, SurfaceModel
    >>> images = np.random.default_rng(0).uniform(0.4, 0.6, (21, 48, 48))
    >>> images[20, 20:24, 26:36] = 0
    >>> grader = AnomalyGrader(SurfaceFeatures(), SurfaceModel()).fit(images[:20])
    >>> grader.predict(images[20:]).tolist(), grader.find_defects(images[20])[0].bounding_box
    (['defect'], BoundingBox(x=26, y=20, width=10, height=4))
    """

    model_parameter = "detector"
    score_name, neutral_score = "the anomaly score", np.inf
    threshold_: float
    _suspect_names: tuple[str, ...] = ()

    def __init__(
        self,
        features: ImageTransformer,
        detector: SurfaceModel,
        calibration: ColorCalibration | None = None,
        foreground: bool = False,
        scale: float = 1.0,
        white: int | None = None,
        select: int | None = None,
        good: str | int = GOOD,
        false_positive_rate: float | None = None,
        catch: float | None = None,
    ) -> None:
        super().__init__(features, (), calibration, foreground, scale, white, select)
        self.detector = detector
        self.good = good
        self.false_positive_rate = false_positive_rate
        self.catch = catch

    @property
    def task(self) -> AnomalyDetectionTask:
        return AnomalyDetectionTask(self.good)

    def fit(
        self,
        X: Iterable[ImageLike],
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train on the good images. A warning names any that seem to have defects.

        Parameters
        ----------
        X, groups
            As in `Grader.fit`.
        y : array of shape (n_images,), optional
            By default every image is good. An image of another class is not trained on; it is only
            scored, to estimate the recall and to allow ``catch``.
        sample_weight : array of shape (n_images,), optional
            An image with weight 0 is omitted. The other weights must be equal.

        Returns
        -------
        self
        """
        parse = self.task.parse_targets
        return self.fit_samples(SampleSet.from_arguments(parse, X, y, groups, sample_weight))

    def make_extractor(self) -> Extractor:
        extractor = super().make_extractor()
        if isinstance(step := extractor.preprocessors.get("foreground"), Foreground):
            step.is_convex = True  # The outline itself would exclude a chip or an open crack.
        return extractor

    def check_targets(self, targets: NDArray[Any]) -> None:
        check_counts(self.catch, self._get_false_positive_rate(), targets != GOOD)
        if (count := np.sum(targets == GOOD)) < _MIN_GOOD_IMAGES:
            raise ValueError(
                f"There are {count} good images to train on. Give at least {_MIN_GOOD_IMAGES}."
            )

    @limit_blas_threads()
    def fit_features(
        self,
        extractor: Extractor,
        feature_set: FeatureSet,
        validation: Validation | None = None,
        should_record: bool = False,
    ) -> Self:
        feature_set = self._prepare_samples(feature_set.sort_by_content())
        samples, self.detector_ = feature_set.samples, clone(self.detector)
        if np.ptp(samples.weights):
            raise ValueError("The recipe anomaly takes no sample_weight other than 0 and 1.")
        is_good = samples.targets == GOOD
        good = np.flatnonzero(is_good)
        scores, is_outlier = np.empty(len(samples)), np.zeros(len(samples), bool)
        images = CachedSamples.from_feature_set(extractor, feature_set)
        scores[good], is_outlier[good] = fit_surface_model(
            self.detector_, images, good, samples.groups[good], feature_set.image_stats[good]
        )
        super().fit_features(extractor, feature_set.take(is_good & ~is_outlier))
        outputs = images.map_images(partial(self._score_sample, images), np.flatnonzero(~is_good))
        scores[~is_good] = [output.score for output in outputs]
        # An outlier may be good after all, so it still counts towards the false positive rate. Its
        # score is lowered, so that the threshold is never above the other good images' maximum.
        scores[is_outlier] = scores[is_good & ~is_outlier].max()
        self._fit_threshold(ScoredImages(scores, ~is_good, samples.groups))
        is_used = ~is_outlier
        self._record_training(
            ScoredImages(scores[is_used], ~is_good[is_used], samples.groups[is_used])
        )
        self.outliers_ = sorted(samples.source_indices[is_outlier].tolist())
        suspects = np.flatnonzero(is_good & ~is_outlier & (scores >= self.threshold_))
        suspects = suspects[np.argsort(-scores[suspects])][:_MAX_SUSPECTS]
        self._suspect_names = tuple(map(samples.get_name, suspects.tolist()))
        if should_record and self.outliers_:
            names = sorted(map(samples.get_name, np.flatnonzero(is_outlier).tolist()))
            warnings.warn(describe_outliers(names), stacklevel=5)
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """The two labels, in sorted order."""
        return np.array([DEFECT, GOOD])

    def predict(self, X: Iterable[ImageLike]) -> NDArray[Any]:
        """Return "good" or "defect" for each image."""
        return np.array([grade.label for grade in self._predict_each(X)], self.classes_.dtype)

    def decision_function(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        """Return the threshold minus each image's anomaly score, which is negative for a defect."""
        scores = np.array([grade.anomaly_score for grade in self._predict_each(X)], float)
        return np.asarray(np.nextafter(self.threshold_, -np.inf) - scores)

    def predict_features(self, batch: FeatureBatch) -> list[AnomalyGrade]:
        scores = np.array([outputs.score for outputs in batch.extras])
        is_blank = self.novelty_.is_blank(batch.image_stats)
        scores[is_blank] = scores[is_blank].clip(self.threshold_)
        labels = np.where(scores >= self.threshold_, DEFECT, GOOD)
        pairs = zip(labels.tolist(), scores.tolist(), strict=True)
        return self._flag_predictions(batch, [AnomalyGrade(*pair, False) for pair in pairs])

    def format_prediction(self, prediction: AnomalyGrade) -> list[object]:
        score = round(prediction.anomaly_score, 4)  # As text, a negative one would be escaped.
        return [prediction.label, score, str(prediction.unfamiliar).lower()]

    def describe_training(self) -> TrainingSummary:
        record, threshold = self.training_, self.describe_threshold()
        score = "none, as no defective images were given"
        if record.score is not None and record.interval:
            interval = AnomalyMetrics.format_interval(record.interval)
            score = (
                f"{record.score:.1%} (95% interval {interval}; {record.counts[0]} defective images)"
            )
        notes = [f"Threshold: {threshold}."]
        if names := ", ".join(self._suspect_names):
            notes.append(f"Check that these rejected training images are good: {names}.")
        counts = record.counts[1], record.groups
        return TrainingSummary(
            "of good parts",
            AnomalyMetrics.primary_name,
            score,
            *counts,
            record.release,
            {"threshold": threshold},
            notes,
        )

    def validate_state(self, batch: FeatureBatch) -> bool:
        outputs = self._score_cells(load_picture(np.zeros((16, 16))), with_map=True)
        (grade,) = self.predict_features(batch._replace(extras=[outputs]))
        return len(self.training_.counts) == 2 and bool(np.isfinite(grade.anomaly_score))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "training_")

    def _check_params(self) -> None:
        super()._check_params()
        check_rates(self.catch, self.false_positive_rate)
        if not isinstance(self.detector, SurfaceModel):
            raise ValueError(f"detector is {self.detector!r:.60}. Give a SurfaceModel.")

    def _get_false_positive_rate(self) -> float | None:
        if self.catch is None and self.false_positive_rate is None:
            return _DEFAULT_FALSE_POSITIVE_RATE
        return self.false_positive_rate

    def _score_novelty(
        self, batch: FeatureBatch, predictions: Sequence[AnomalyGrade]
    ) -> tuple[FloatArray, Indices]:
        scores, classes = super()._score_novelty(batch, predictions)
        if (imaging := self.novelty_.imaging_) is not None:
            # The model compares positions in the frame, and a larger frame has higher scores.
            factors, has_other_size = imaging.compute_size_factors(batch.image_stats)
            ratios = np.maximum(factors, 1 / factors) / _MAX_SIZE_FACTOR
            scores = np.maximum(scores, has_other_size * ratios)
        return scores, classes

    def _fit_model(self, *_: Any) -> None:
        """Do nothing, since `fit_features` fits the detector to the images themselves."""

    def _record_training(self, held_out: ScoredImages) -> None:
        metrics, counts = AnomalyMetrics.from_scores(held_out), np.bincount(~held_out.is_defective)
        score, interval = (metrics.auroc, list(metrics.interval)) if counts[0] else (None, None)
        group_count = len(np.unique(held_out.groups[~held_out.is_defective]))
        self.training_ = TrainingRecord(
            counts.tolist(), group_count, score, interval, version("qsvd")
        )

    def _extract_record(self, image: Picture, with_map: bool = False) -> FeatureRecord:
        if not isinstance(self.features_, DescriptorMeans):
            return super()._extract_record(image, with_map)
        responses = self.detector_.measure(image)  # One kernel call serves both uses.
        return FeatureRecord(
            compute_descriptor_means(responses),
            compute_image_stats(image),
            self._score_responses(responses, image, with_map),
        )

    def _score_cells(self, image: Picture, with_map: bool = False) -> _CellOutputs:
        return self._score_responses(self.detector_.measure(image), image, with_map)

    def _score_responses(
        self, responses: Responses, image: Picture, with_map: bool
    ) -> _CellOutputs:
        scores = self.detector_.score_cells(responses)
        if not with_map:
            return _CellOutputs(float(scores.max()))
        cell_map = self.detector_.build_map(scores, self.threshold_, image, self.extractor_.scale)
        return _CellOutputs(float(scores.max()), cell_map)

    def make_inspection(self, prediction: AnomalyGrade, outputs: Any) -> Inspection:
        is_rejected = prediction.label == DEFECT
        values = match_decision(outputs.cell_map.to_pixels(), is_rejected)
        return Inspection(prediction, values, _label_regions if is_rejected else None)


def _label_regions(regions: list[Any]) -> list[str]:
    return [DEFECT] * len(regions)
