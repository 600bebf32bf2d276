"""The base class of estimators of images: feature extraction, a model, and a novelty test."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from qsvd.images.degradations import DEGRADATIONS
from qsvd.images.errors import ImageError
from qsvd.images.fingerprint import Fingerprint, compute_fingerprint
from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike
from qsvd.learn.data.duplicates import find_duplicates
from qsvd.learn.data.folds import Indices, merge_groups
from qsvd.learn.data.image_cache import ImageCache
from qsvd.learn.data.image_mapping import OnError, map_images
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.estimators.statistics import FloatArray
from qsvd.learn.features.transformer import ImageTransformer
from qsvd.learn.pipeline.extraction import Extractor, Preprocessor
from qsvd.learn.pipeline.feature_sets import FeatureBatch, FeatureRecord, FeatureSet, TrainingTable
from qsvd.learn.pipeline.forward_selection import MAX_SELECTED_FEATURES, ForwardSelectionModel
from qsvd.learn.pipeline.imaging.diagnosis import Diagnosis, Observation, diagnose_observation
from qsvd.learn.pipeline.imaging.drift import Drift, check_drift_count, detect_batch_drift
from qsvd.learn.pipeline.imaging.model import ImagingModel
from qsvd.learn.pipeline.model_fitting import Validation, fit_clone, get_selected_names
from qsvd.learn.pipeline.novelty import NoveltyDetector
from qsvd.learn.pipeline.provenance import Provenance
from qsvd.learn.pipeline.task import Task, TrainingSummary
from qsvd.learn.preprocessing.calibration import ColorCalibration
from qsvd.learn.preprocessing.specimen import Foreground
from qsvd.learn.preprocessing.training_mask import TrainingMask
from qsvd.learn.preprocessing.white_level import WhiteLevel
from qsvd.learn.utils.blas import limit_blas_threads
from qsvd.learn.utils.checks import check_boolean, check_integer, check_number

Prediction = TypeVar("Prediction")
Extract = Callable[[Picture], FeatureRecord]


class ImageEstimator(TransformerMixin, BaseEstimator, Generic[Prediction]):
    """Reads, preprocesses and measures images for any task.

    A subclass sets ``task`` and ``model_parameter``, stores its model in the attribute that
    ``model_parameter`` names, and defines `predict_features`. Each prediction is a named tuple with
    a field ``unfamiliar``, which is the result of the novelty test.
    """

    model_parameter: ClassVar[str]  # Such as "classifier". The fitted model is "classifier_".
    batch_size: ClassVar[int] = 256  # The number of images that are predicted at once.
    extractor_: Extractor
    novelty_: NoveltyDetector
    # With ``select``, the same model fitted to all the features. A few features are easily misled
    # by a change of imaging, so an image on which the two models disagree is flagged.
    reference_: Any
    provenance_: Provenance | None

    def __init__(
        self,
        features: ImageTransformer,
        degradations: Sequence[str] = (),
        calibration: ColorCalibration | None = None,
        foreground: bool = False,
        scale: float = 1.0,
        white: int | None = None,
        select: int | None = None,
    ) -> None:
        self.features = features
        self.degradations = degradations
        self.calibration = calibration
        self.foreground = foreground
        self.scale = scale
        self.white = white
        self.select = select

    def fit(
        self,
        X: Iterable[ImageLike],
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train on labelled images.

        Parameters
        ----------
        X : sequence of images
            Arrays, paths, Pillow or `Masked` images; or a table with one column of them.
        y : array of shape (n_images,)
        groups : array of shape (n_images,), optional
            The specimen that each image shows. Each blank entry is a separate specimen.
        sample_weight : array of shape (n_images,), optional
            The relative weight of each image. An image with weight 0 is not trained on.

        Returns
        -------
        self
        """
        parse = self.task.parse_targets
        return self.fit_samples(SampleSet.from_arguments(parse, X, y, groups, sample_weight))

    @limit_blas_threads()
    def fit_samples(self, samples: SampleSet) -> Self:
        """Train as `fit` does, on ``samples``, whose targets and groups are already validated."""
        extractor, weighted = self.make_extractor(), samples.take(samples.weights > 0)
        self.check_targets(weighted.targets)
        extractor.fit(weighted.images, weighted.targets)
        feature_set, fingerprints = extractor.extract_training_set(
            samples, self.degradations, _compute_fingerprint
        )
        duplicate_ids = find_duplicates(fingerprints, self.task.get_classes(samples.targets))
        groups = merge_groups(samples.groups, duplicate_ids)
        feature_set = feature_set.replace_columns(groups=groups)
        if len(weighted) < len(samples):
            feature_set = feature_set.take(samples.weights > 0)
        for message in self.task.get_target_warnings(feature_set.samples):
            warnings.warn(message, stacklevel=4)
        return self.fit_features(extractor, feature_set, should_record=True)

    def make_extractor(self) -> Extractor:
        """Validate the parameters, and return an unfitted extractor."""
        if not isinstance(self.degradations, list | tuple) or not all(
            name in list(DEGRADATIONS) for name in self.degradations
        ):
            raise ValueError(
                f"degradations is {self.degradations!r}. Use a subset of {list(DEGRADATIONS)}."
            )
        if not isinstance(self.features, ImageTransformer):
            raise ValueError(
                f"features is {self.features!r:.60}. Give an ImageTransformer, and put any steps "
                f"that transform its output in a pipeline with the {self.model_parameter}."
            )
        self._check_params()
        if self.select is not None:
            check_integer("select", self.select, 1, MAX_SELECTED_FEATURES)
        check_boolean("foreground", self.foreground)
        check_number("scale", self.scale, 0.01, 4)
        steps: dict[str, Preprocessor] = {"mask": TrainingMask(), "white": WhiteLevel(self.white)}
        if self.foreground:
            steps["foreground"] = Foreground()
        calibration: Any = self.calibration
        if calibration is not None:
            is_frozen = isinstance(calibration, FrozenEstimator)
            steps["calibration"] = clone(calibration.estimator if is_frozen else calibration)
        return Extractor(steps, clone(self.features), float(self.scale))

    def check_targets(self, targets: NDArray[Any]) -> None:
        """Raise `ValueError` if the training targets do not suit the parameters."""

    @limit_blas_threads()
    def fit_features(
        self,
        extractor: Extractor,
        feature_set: FeatureSet,
        validation: Validation | None = None,
        should_record: bool = False,
    ) -> Self:
        """Train on features from a fitted ``extractor``, tuning on ``validation`` if given.

        With ``should_record``, ``training_`` is computed even if that needs extra cross-validation.
        """
        if np.median(feature_set.image_stats["depth_mismatch"]) > 0.5:
            raise ValueError(
                f"Most of the images' pixels are above white={extractor.white}. Give the camera's "
                "white level, or omit the parameter."
            )
        feature_set = self._prepare_samples(feature_set)
        floors = extractor.get_noise_floors(feature_set.get_min_side())
        variants = self._select_variants(feature_set, floors)
        self.degradations_ = [self.degradations[variant - 1] for variant in variants[1:]]
        table = feature_set.flatten_variants(variants)
        self._fit_model(table, floors, validation, should_record)
        self.reference_ = None if self.select is None else fit_clone(self.model, table, floors)
        del table  # It may hold a copy of the features; free it before fitting NoveltyDetector.
        self.extractor_, self.provenance_ = extractor, Provenance.from_samples(feature_set.samples)
        strata = self.task.get_strata(feature_set.samples.targets)
        self.novelty_ = NoveltyDetector().fit(
            feature_set.replace_columns(targets=strata).flatten_variants(variants),
            extractor.get_novelty_floors(),
            feature_set.image_stats,
            feature_set.crops,
            self.degradations_ if self.select is None else [],  # Few features tolerate less.
        )
        return self

    def predict_features(self, batch: FeatureBatch) -> list[Prediction]:
        """Return the prediction for each image of a batch."""
        raise NotImplementedError

    def predict_samples(
        self, samples: SampleSet, batch: FeatureBatch, cache: ImageCache | None
    ) -> list[Prediction]:
        """Return the predictions for ``batch``, which holds the features of ``samples``.

        A subclass that needs ``batch.extras`` overrides this to compute them from ``samples``.
        ``cache`` is that of the training set, if it shares its sources with ``samples``.
        """
        return self.predict_features(batch)

    def predict_by_feature_count(
        self, extractor: Extractor, feature_set: FeatureSet, X: NDArray[Any]
    ) -> dict[int, NDArray[Any]]:
        """Refit with feature counts other than ``select``; return {count: predictions for ``X``}.

        Call this after `fit_features`. The result is empty if ``select`` is None.
        """
        if self.select is None:
            return {}
        feature_set = self._prepare_samples(feature_set)
        floors = extractor.get_noise_floors(feature_set.get_min_side())
        table = feature_set.flatten_variants(self._get_trained_variants())
        return dict(self.model_.predict_by_feature_count(table, floors, X))

    @property
    def task(self) -> Task:
        """The type of prediction."""
        raise NotImplementedError

    @property
    def model(self) -> Any:
        """The unfitted classifier or regressor."""
        return getattr(self, self.model_parameter)

    @property
    def model_(self) -> Any:
        """The fitted model. With ``select``, it is a `ForwardSelectionModel`."""
        return getattr(self, f"{self.model_parameter}_")

    @property
    def features_(self) -> ImageTransformer:
        """The fitted transformer."""
        return self.extractor_.features

    @property
    def calibration_(self) -> Any:
        """The fitted colour calibration, or None."""
        return self.extractor_.preprocessors.get("calibration")

    @property
    def white_(self) -> int:
        """The pixel value of white in 16-bit images."""
        return self.extractor_.white

    def transform(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        """Return the images' features, of shape (n_images, n_features)."""
        check_is_fitted(self)
        batches = self._iterate_batches(X, self.extractor_.extract_record)
        matrices = [FeatureBatch.from_records(records).feature_matrix for records in batches]
        return np.concatenate([np.empty((0, self.extractor_.n_features)), *matrices])

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the names of the columns of `transform`."""
        check_is_fitted(self)
        return self.features_.get_feature_names_out()

    def selected_features(self) -> list[str] | None:
        """Return the names of the selected features, or None if there is no feature selection."""
        check_is_fitted(self)
        if isinstance(self.model_, ForwardSelectionModel):
            return self._get_forward_selected_names()
        return get_selected_names(self.model_, list(self.features_.feature_names()))

    def is_unfamiliar(self, X: Iterable[ImageLike]) -> NDArray[np.bool_]:
        """Return whether each image is unlike the training images, so that it may be misgraded."""
        return np.array([prediction.unfamiliar for prediction in self._predict_each(X)], bool)

    def grade(self, X: Iterable[ImageLike]) -> Iterator[Prediction | ImageError]:
        """Yield each image's prediction, or for an unusable image the error that names it."""
        return self._predict_each(X, on_error="yield")

    def diagnose_images(self, X: Iterable[ImageLike]) -> list[Diagnosis]:
        """Return each image's ``novelty_score``, and the ``novelty_cause`` if it is unfamiliar."""
        return list(map(self.diagnose_observation, self.observe_images(X, "raise")))

    def detect_drift(self, X: Iterable[ImageLike]) -> Drift:
        """Test whether the imaging of five or more images differs from that in training.

        Returns
        -------
        Drift
            ``has_drifted``, and the ``cause`` with its ``size`` and ``description``.
        """
        imaging = self.get_imaging_model()
        observations = [result._replace(extra=None) for result in self.observe_images(X, "raise")]
        check_drift_count(len(observations))
        return detect_batch_drift(imaging, observations)

    def get_imaging_model(self) -> ImagingModel:
        """Return the model that drift is judged by; raise `ValueError` if the grader has none."""
        check_is_fitted(self)
        if self.novelty_.imaging_ is None:
            raise ValueError(
                "This model has no record of its training images' imaging, because an earlier "
                "release saved it. Train it again to detect drift and to name its cause."
            )
        return self.novelty_.imaging_

    def observe_images(
        self, X: Iterable[ImageLike], on_error: OnError = "yield", **options: Any
    ) -> Iterator[Any]:
        """Yield each image's `Observation`, or its error. ``options`` go to `_extract_record`."""
        extract = partial(self._extract_record, **options)
        return self._map_batches(self._observe_batch, X, extract, on_error)

    def diagnose_observation(self, observation: Observation) -> Diagnosis:
        """Return the diagnosis of a result of `observe_images`."""
        return diagnose_observation(self.novelty_.imaging_, observation)

    def get_output_columns(self) -> list[str]:
        """Return the columns that ``qsvd predict`` writes after "file"."""
        return list(self.task.output_columns)

    def format_prediction(self, prediction: Prediction) -> list[object]:
        """Return the value of ``prediction`` for each column of `get_output_columns`."""
        raise NotImplementedError

    def describe_training(self) -> TrainingSummary:
        """Return what ``qsvd train`` and ``qsvd info`` print about this task's training."""
        raise NotImplementedError

    def validate_state(self, batch: FeatureBatch) -> bool:
        """Return whether a loaded model is consistent, by predicting the one-row ``batch``."""
        return len(self.predict_features(batch)) == 1

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "novelty_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = ImageTransformer().__sklearn_tags__().input_tags
        return tags

    def _check_params(self) -> None:
        """Raise `ValueError` if a parameter of the subclass is invalid."""

    def _prepare_samples(self, feature_set: FeatureSet) -> FeatureSet:
        return self.task.select_usable_samples(feature_set).merge_identical_samples()

    def _select_variants(self, feature_set: FeatureSet, floors: FloatArray | None) -> list[int]:
        """Return the indices of the image variants (0 is the original) to train on.

        Augmentations that lower the held-out score are omitted. That happens if the target depends
        on the property that the augmentation changes, such as brightness.
        """
        variants = list(range(feature_set.features.shape[1]))
        if variants == [0]:
            return variants
        is_harmful = self.task.make_augmentation_test(feature_set, floors)
        if not is_harmful(variants):
            return variants
        return [0, *(variant for variant in variants[1:] if not is_harmful([0, variant]))]

    def _score_novelty(
        self, batch: FeatureBatch, predictions: Sequence[Any]
    ) -> tuple[FloatArray, Indices]:
        """Return the novelty scores of a batch, and the strata of its ``predictions``."""
        return self.novelty_.score(batch)

    def _flag_predictions(self, batch: FeatureBatch, predictions: Sequence[Any]) -> list[Any]:
        """Return ``predictions`` with their field ``unfamiliar`` set."""
        pairs = zip(predictions, self._score_novelty(batch, predictions)[0].tolist(), strict=True)
        return [prediction._replace(unfamiliar=score > 1) for prediction, score in pairs]

    def _observe_batch(self, batch: FeatureBatch) -> Iterator[Observation]:
        predictions = self.predict_features(batch)
        scores, classes = (x.tolist() for x in self._score_novelty(batch, predictions))
        return map(Observation, predictions, batch.extras, scores, batch.image_stats, classes)

    def _get_forward_selected_names(self) -> list[str]:
        names = list(self.features_.feature_names())
        return [names[column] for column in self.model_.columns_]

    def _get_trained_variants(self) -> list[int]:
        return [0, *(1 + self.degradations.index(name) for name in self.degradations_)]

    def _fit_model(
        self,
        table: TrainingTable,
        floors: FloatArray | None,
        validation: Validation | None,
        should_record: bool,
    ) -> None:
        model = ForwardSelectionModel(self.model, self.select) if self.select else self.model
        setattr(self, f"{self.model_parameter}_", fit_clone(model, table, floors, validation))

    def _extract_record(self, image: Picture) -> FeatureRecord:
        """Return the `FeatureRecord` of the preprocessed ``image``, for `predict_features`."""
        return self.extractor_.extract_record(image)

    def _iterate_batches(
        self, X: Iterable[ImageLike], extract: Extract | None = None, on_error: OnError = "raise"
    ) -> Iterator[list[Any]]:
        """Yield lists of `FeatureRecord`, with errors among them if ``on_error`` is "yield"."""
        check_is_fitted(self)
        sources, n_jobs = self.extractor_.preprocess_lazily(X), self.features_.n_jobs
        results = map_images(extract or self._extract_record, sources, n_jobs, on_error)
        while batch := list(islice(results, self.batch_size)):
            yield batch

    def _predict_each(self, X: Iterable[ImageLike], on_error: OnError = "raise") -> Iterator[Any]:
        """Yield each image's prediction, or its error."""
        return self._map_batches(self.predict_features, X, None, on_error)

    def _map_batches(
        self,
        function: Callable[[FeatureBatch], Iterable[Any]],
        X: Iterable[ImageLike],
        extract: Extract | None,
        on_error: OnError,
    ) -> Iterator[Any]:
        """Yield each image's result of ``function``, which is applied to batches, or its error."""
        for results in self._iterate_batches(X, extract, on_error):
            records = [result for result in results if not isinstance(result, ImageError)]
            with limit_blas_threads():
                outputs = iter(function(FeatureBatch.from_records(records)) if records else ())
            for result in results:
                yield result if isinstance(result, ImageError) else next(outputs)


def _compute_fingerprint(image: Picture, _: Picture) -> Fingerprint:
    return compute_fingerprint(image)
