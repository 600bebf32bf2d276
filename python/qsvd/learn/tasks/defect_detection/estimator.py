"""The classifier that detects small defects, and maps them."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import clone

from qsvd.images.loading import load_picture
from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike
from qsvd.learn.data.folds import Indices
from qsvd.learn.data.sample_set import DefectMasks, SampleSet
from qsvd.learn.estimators.statistics import Float32Array, FloatArray
from qsvd.learn.estimators.thresholds import ScoredImages, compute_false_positive_threshold
from qsvd.learn.estimators.tiles.network import (
    combine_defect_logits,
    compute_defect_probabilities,
    score_tiles,
)
from qsvd.learn.estimators.tiles.stacking import DefectStackingModel
from qsvd.learn.features.tiles.cells import CELL_SIZE
from qsvd.learn.features.tiles.features import TileFeatures
from qsvd.learn.features.tiles.responses import Responses
from qsvd.learn.features.transformer import ImageTransformer
from qsvd.learn.pipeline.cached_samples import CachedSamples
from qsvd.learn.pipeline.decision_threshold import find_good_index
from qsvd.learn.pipeline.extraction import Extractor
from qsvd.learn.pipeline.feature_sets import FeatureBatch, FeatureRecord, FeatureSet
from qsvd.learn.pipeline.model_fitting import Validation
from qsvd.learn.pipeline.task import TrainingSummary
from qsvd.learn.preprocessing.calibration import ColorCalibration
from qsvd.learn.tasks.classification.estimator import Grade, Grader, TrainingRecord
from qsvd.learn.tasks.classification.task import ClassificationTask
from qsvd.learn.tasks.defect_detection.cell_features import CellFeatures, compute_cell_features
from qsvd.learn.tasks.defect_detection.contrast_refinement import refine_by_contrast
from qsvd.learn.tasks.defect_detection.cross_fitting import OutOfFoldOutputs, cross_fit, fill_grid
from qsvd.learn.tasks.defect_detection.detector import Detector, Inspection
from qsvd.learn.tasks.defect_detection.evaluation import DefectEvaluation, get_detector_warnings
from qsvd.learn.tasks.defect_detection.map_refiner import MapRefiner, PixelSamples
from qsvd.learn.tasks.defect_detection.maps import OUTLINE_LEVEL, CellMap, match_decision
from qsvd.learn.tasks.defect_detection.regions import Region
from qsvd.learn.tasks.defect_detection.surface_model import SurfaceModel
from qsvd.learn.tasks.defect_detection.surface_training import fit_surface_model
from qsvd.learn.tasks.defect_detection.tile_dataset import TileDataset
from qsvd.learn.tasks.defect_detection.unknown_defects import (
    label_merged_regions,
    merge_maps,
)
from qsvd.learn.utils.blas import limit_blas_threads

_MAP_QUANTILE = 0.95
# The anomaly threshold has this false positive rate. With n good images it is also at least
# 1 + _ANOMALY_PRIOR / n above their median score, since a few images cannot establish that rate.
_ANOMALY_RATE, _ANOMALY_PRIOR, _MAX_SURFACE_IMAGES = 0.03, 25, 100
_MAX_BORDER_OFFSET = 2.0
# The networks learn curved cracks from examples, so the surface model favours straight scratches.
_SURFACE_CONSTANTS = {"curve_decay": 0.96, "curve_penalty": 2.0, "curve_weight": 2.0}


class DefectDetectionTask(ClassificationTask):
    """Classification into one good class and classes of defects, with a map of the defects."""

    evaluation_class = DefectEvaluation
    keeps_fold_estimators = True


class _TileOutputs(NamedTuple):
    pooled_scores: FloatArray
    anomaly_ratio: float  # The anomaly score over its threshold.
    cell_map: CellMap | None = None
    anomaly_map: CellMap | None = None  # Only if anomaly_ratio is above 1.
    type_probabilities: Float32Array | None = None  # Shape (n_defects, grid_height, grid_width).


class LocalGrader(Detector[Grade], Grader):
    """Classifies by an image's highest-scoring tiles and by the whole image, and maps the defects.

    Training needs only image labels. Defect masks for some or all of the images improve it. An
    image that is labelled good is flagged as unfamiliar if it has a region unlike the good surface.

    Parameters
    ----------
    features, classifier, degradations
        As in `Grader`. ``features`` and ``classifier`` apply to the whole image. `transform` uses
        only ``features``.
    calibration, foreground, scale, white
        As in `Grader`.
    select : None
        Feature selection is not supported, since the networks use all the tile features.
    tiles : TileFeatures, optional
    good : str or int
        The class without defects.
    catch, false_positive_rate
        As in `Grader`.

    Attributes
    ----------
    good_ : int
        The index of the good class in ``classes_``.
    tiles_ : TileFeatures
    networks_ : list of TileNetwork
        One from each inner fold. Their outputs are ``classes_`` without the good class.
    blend_
        The model that stacks the tile scores and the whole image's probabilities.
    threshold_, false_alarms_ : float or None
        As in `Grader`.
    surface_model_ : SurfaceModel or None
        Finds defects of other types, where its score reaches ``anomaly_threshold_``. It is None in
        a model file of format 4 or 5.
    refiner_ : MapRefiner or None
        Outlines the defects to the pixel, if the grader was trained with defect masks.
    peaks_on_masks_ : float or None
        The fraction of the held-out images with defect masks whose highest-scoring tile is at the
        defect. It is not saved in a model file.
    map_level_ : float
        In 95% of the held-out good images, every tile's logit is below this.

    Examples
    --------
    >>> from qsvd.learn import KernelDiscriminant, SurfaceFeatures
    >>> images = np.random.default_rng(0).uniform(0.4, 0.6, (13, 48, 48))
    >>> for index, image in enumerate(images[6:]):
    ...     image[4 * index + 8 : 4 * index + 12, 26:30] = 0
    >>> grader = LocalGrader(SurfaceFeatures(), KernelDiscriminant())
    >>> grader = grader.fit(images[:12], ["good"] * 6 + ["pitted"] * 6)
    >>> grader.predict(images[12:]).tolist(), grader.defect_map(images[12]).shape
    (['pitted'], (48, 48))
    """

    task = DefectDetectionTask()
    # Without a refiner, the map is sigmoid((tile logit - map_level_) / map_temperature).
    map_temperature = 2.0
    good_: int
    surface_model_: SurfaceModel | None
    refiner_: MapRefiner | None
    peaks_on_masks_: float | None = None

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
        tiles: TileFeatures | None = None,
        good: str | int = "good",
        catch: float | None = None,
        false_positive_rate: float | None = None,
    ) -> None:
        preprocessing = calibration, foreground, scale, white
        rates = catch, false_positive_rate
        Grader.__init__(
            self, features, classifier, degradations, *preprocessing, select, good, *rates
        )
        self.tiles = tiles

    def fit(
        self,
        X: Iterable[ImageLike],
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        defect_masks: "DefectMasks | None" = None,
    ) -> Self:
        """Train on labelled images.

        Parameters
        ----------
        X, y, groups, sample_weight
            As in `Grader.fit`.
        defect_masks : sequence of paths, arrays or None, optional
            For each image, a mask of its size that is 0 or black except at the defects. A list of
            masks stands for their union, and an empty mask counts as none. A good image whose mask
            marks any pixel is an error.

        Returns
        -------
        self
        """
        arguments = X, y, groups, sample_weight, defect_masks
        return self.fit_samples(SampleSet.from_arguments(self.task.parse_targets, *arguments))

    @limit_blas_threads()
    def fit_features(
        self,
        extractor: Extractor,
        feature_set: FeatureSet,
        validation: Validation | None = None,
        should_record: bool = False,
    ) -> Self:
        feature_set = self._prepare_samples(feature_set.sort_by_content())
        super().fit_features(extractor, feature_set, validation)
        samples, order = feature_set.samples, self._get_good_first_order()
        classes = order.argsort()[np.searchsorted(self.classes_, samples.targets)]
        self.tiles_ = TileFeatures() if self.tiles is None else clone(self.tiles)
        self.surface_model_ = model = SurfaceModel()
        model.constants = {**model.constants, **_SURFACE_CONSTANTS}
        compute_features = partial(_compute_training_features, self.tiles_, model)
        images = CachedSamples.from_feature_set(extractor, feature_set)
        dataset = TileDataset(images, classes, compute_features, self.degradations_)
        variants = self._get_trained_variants()
        self.networks_, outputs = cross_fit(dataset, feature_set, self.classifier, variants)
        del dataset, images  # Frees the cache, unless other fits share it.
        self._fit_surface_model(model, feature_set, np.flatnonzero(classes == 0))
        self._fit_maps(outputs, classes[outputs.indices] == 0)
        self._fit_decision(outputs, feature_set, classes[outputs.indices])
        return self

    def describe_training(self) -> TrainingSummary:
        summary, feature_count = super().describe_training(), len(self.tiles_.feature_names())
        summary.notes.extend(get_detector_warnings([self]))
        summary.properties["tiles"] = f"{feature_count} features from {self.tiles_!r}"
        summary.properties["other defects"] = (
            "flagged as unfamiliar" if self.surface_model_ else "not detected; train it again"
        )
        return summary

    def validate_state(self, batch: FeatureBatch) -> bool:
        self.tiles_.check_settings()
        outputs = self._score_cells(load_picture(np.zeros((16, 16))), with_map=True)
        is_valid = super().validate_state(batch._replace(extras=[outputs]))
        return is_valid and self.good_ == find_good_index(self.classes_, self.good)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "blend_")

    def _check_params(self) -> None:
        super()._check_params()
        if not isinstance(self.tiles, TileFeatures | None):
            raise ValueError(f"tiles is {self.tiles!r:.60}. Give a TileFeatures, or None.")
        (self.tiles or TileFeatures()).check_settings()

    def _find_good_index(self, classes: NDArray[Any]) -> int:
        return find_good_index(classes, self.good)

    def _score_novelty(
        self, batch: FeatureBatch, predictions: Sequence[Grade]
    ) -> tuple[FloatArray, Indices]:
        scores, classes = super()._score_novelty(batch, predictions)
        is_good = np.array([grade.label for grade in predictions]) == self.classes_[self.good_]
        ratios = [outputs.anomaly_ratio for outputs in batch.extras]
        return np.maximum(scores, is_good * ratios), classes

    def _score_held_out_images(self, *_: Any) -> None:
        """Return None, since `_fit_decision` sets the threshold, from the stacked model."""

    def _fit_surface_model(
        self, model: SurfaceModel, feature_set: FeatureSet, indices: Indices
    ) -> None:
        samples, indices = feature_set.samples, indices[:_MAX_SURFACE_IMAGES]
        scores, is_outlier = fit_surface_model(
            model,
            CachedSamples.from_feature_set(self.extractor_, feature_set),
            indices,
            samples.groups[indices],
            feature_set.image_stats[indices],
            _MAX_BORDER_OFFSET,
        )
        self.anomaly_threshold_ = max(
            compute_false_positive_threshold(_ANOMALY_RATE, scores[~is_outlier]),
            float(np.median(scores)) + 1 + _ANOMALY_PRIOR / len(scores),
        )

    def _fit_maps(self, outputs: OutOfFoldOutputs, is_good: NDArray[np.bool_]) -> None:
        self.map_level_ = float(np.quantile(outputs.peak_logits[is_good], _MAP_QUANTILE))
        hits = outputs.peak_hits[~np.isnan(outputs.peak_hits)]
        self.peaks_on_masks_ = float(hits.mean()) if len(hits) else None
        columns = list(map(np.concatenate, zip(*outputs.pixel_samples, strict=True)))
        self.refiner_ = MapRefiner().fit(PixelSamples(*columns)) if columns else None

    def _fit_decision(
        self, outputs: OutOfFoldOutputs, feature_set: FeatureSet, classes: Indices
    ) -> None:
        """Fit the stacking model and the threshold. ``classes`` is 0 for a tested good image."""
        tested, order = feature_set.take(outputs.indices), self._get_good_first_order()
        self.blend_ = DefectStackingModel().fit(
            outputs.pooled_scores, outputs.probabilities[:, order], classes, tested.samples.weights
        )
        probabilities = self._stack_outputs(outputs.pooled_scores, outputs.probabilities)
        is_unbiased = outputs.is_group_held_out
        columns = 1 - probabilities[:, self.good_], classes > 0, tested.samples.groups
        self._fit_threshold(ScoredImages(*(x[is_unbiased | (classes == 0)] for x in columns)))
        labels = self._choose_labels(probabilities, tested.image_stats)
        self.training_ = TrainingRecord.from_predictions(
            feature_set.flatten_variants([0]), outputs.indices[is_unbiased], labels[is_unbiased]
        )

    def _extract_classifier_inputs(self, image: Picture) -> FeatureRecord:
        outputs = self._score_cells(image, with_anomalies=False)
        return self.extractor_.extract_record(image)._replace(extra=outputs)

    def _score_sample(self, images: CachedSamples, index: int, image: Picture) -> _TileOutputs:
        assert self.surface_model_ is not None
        measure = partial(self.surface_model_.measure, image)
        responses = images.get_or_compute("responses", index, measure)
        compute = partial(compute_cell_features, self.tiles_, image, responses)
        return self._score_features(
            image, images.get_or_compute("cells", index, compute), responses
        )

    def _score_cells(
        self, image: Picture, with_map: bool = False, with_anomalies: bool = True
    ) -> _TileOutputs:
        responses = self.surface_model_.measure(image) if self.surface_model_ else None
        cells = compute_cell_features(self.tiles_, image, responses)
        return self._score_features(image, cells, responses if with_anomalies else None, with_map)

    def _score_features(
        self,
        image: Picture,
        cells: CellFeatures,
        responses: Responses | None,
        with_map: bool = False,
    ) -> _TileOutputs:
        """Apply the networks to ``cells``, and the surface model to any ``responses``."""
        model, scale = self.surface_model_, self.extractor_.scale
        anomaly_map, anomaly_ratio = None, 0.0
        if model and responses:
            scores = model.score_cells(responses)
            anomaly_ratio = float(scores.max()) / self.anomaly_threshold_
            if with_map and anomaly_ratio > 1:
                anomaly_map = model.build_map(scores, self.anomaly_threshold_, image, scale)
        logits = score_tiles(self.networks_, cells.matrix, cells.is_valid)
        pooled_scores = self.blend_.pool_logits(logits)
        if not with_map:
            return _TileOutputs(pooled_scores, anomaly_ratio)
        logits = logits.mean(axis=0)
        probabilities = np.zeros((len(logits), *cells.is_valid.shape), np.float32)
        probabilities[:, cells.is_valid] = compute_defect_probabilities(logits)
        cell_map = self._build_map(combine_defect_logits(logits), cells, image)
        return _TileOutputs(pooled_scores, anomaly_ratio, cell_map, anomaly_map, probabilities)

    def _build_map(self, logits: Float32Array, cells: CellFeatures, image: Picture) -> CellMap:
        scale, refiner = self.extractor_.scale, self.refiner_
        if refiner is not None:
            values = refiner.outside_gain * expit(logits)
            refinement = refiner.refine(cells, fill_grid(logits, cells.is_valid), image)
            cell_map = CellMap.from_values(values, cells.is_valid, image, scale)
            return cell_map._replace(refinement=refinement)
        values = expit((logits - self.map_level_) / self.map_temperature)
        cell_map = CellMap.from_values(values, cells.is_valid, image, scale)
        return refine_by_contrast(cell_map, image) if self.surface_model_ else cell_map

    def make_inspection(self, prediction: Grade, outputs: Any) -> Inspection:
        is_rejected = prediction.label != self.classes_[self.good_]
        values = outputs.cell_map.to_pixels()
        label_regions = partial(self._label_regions, prediction.label, outputs.type_probabilities)
        if outputs.anomaly_map is not None:
            anomalies = outputs.anomaly_map.to_pixels()
            is_known = is_rejected & (values >= OUTLINE_LEVEL)
            merged = merge_maps(values, is_known, anomalies, outputs.anomaly_ratio)
            if merged is not None:
                labeller = partial(label_merged_regions, label_regions, is_known)
                return Inspection(prediction, merged, labeller)
        if self.surface_model_:  # A model from a file of format 4 or 5 keeps its maps unchanged.
            match_decision(values, is_rejected)
        return Inspection(prediction, values, label_regions if is_rejected else None)

    def _label_regions(
        self, image_label: Any, probabilities: Float32Array, regions: list[Region]
    ) -> list[Any]:
        """Return the most probable type of each region; for a single region, ``image_label``."""
        if len(regions) == 1:
            return [image_label]
        types, labels = self.classes_[self._get_good_first_order()[1:]].tolist(), []
        for region in regions:
            cells = (region.get_coordinates() * self.extractor_.scale / CELL_SIZE).astype(np.intp)
            indices = np.ravel_multi_index(tuple(cells), probabilities.shape[1:], mode="clip")
            labels.append(types[probabilities.reshape(len(types), -1)[:, indices].sum(1).argmax()])
        return labels

    def _compute_probabilities(self, batch: FeatureBatch) -> FloatArray:
        pooled_scores = np.array([outputs.pooled_scores for outputs in batch.extras])
        return self._stack_outputs(pooled_scores, super()._compute_probabilities(batch))

    def _stack_outputs(self, pooled_scores: FloatArray, probabilities: FloatArray) -> FloatArray:
        """Combine the tile scores and whole-image ``probabilities`` into final class probabilities.

        The columns of ``probabilities`` and of the result are in the order of ``classes_``.
        """
        order = self._get_good_first_order()
        return self.blend_.predict_proba(pooled_scores, probabilities[:, order])[:, order.argsort()]

    def _get_good_first_order(self) -> Indices:
        """Return the indices of ``classes_`` with the good class first, as ``blend_`` expects."""
        return np.argsort(np.arange(len(self.classes_)) != self.good_, kind="stable")


def _compute_training_features(
    tile_features: TileFeatures, surface_model: SurfaceModel, image: Picture
) -> CellFeatures:
    return compute_cell_features(tile_features, image, surface_model.measure(image))
