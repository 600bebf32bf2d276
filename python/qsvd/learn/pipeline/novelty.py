"""Novelty detection, which sets the flag "unfamiliar" on an image unlike the training images."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from qsvd.learn.data.folds import Indices, encode_values, make_inner_splits, make_splittable_groups
from qsvd.learn.estimators.statistics import FloatArray, compute_augmentation_weights
from qsvd.learn.estimators.whitening import Whitening
from qsvd.learn.pipeline.area_correction import AreaCorrection
from qsvd.learn.pipeline.feature_sets import FeatureBatch, TrainingTable
from qsvd.learn.pipeline.image_stats import ImageStats
from qsvd.learn.pipeline.imaging.model import ImagingModel
from qsvd.learn.utils.sampling import split_batches

_FALSE_POSITIVE_RATE = 0.02
_THRESHOLD_MARGIN = 1.1  # Scales the distance threshold up; small training sets underestimate it.
# Each class's median distance includes this many pseudo-samples equal to the overall median.
_PRIOR_COUNT = 4
# An image is blank if its "detail" statistic is below _BLANK_FRACTION of the training minimum.
# So is one whose distance from black, or from white, is below _EXPOSURE_FRACTION of the training
# minimum, since the sensor's noise can exceed the detail of a smooth surface.
_BLANK_FRACTION, _EXPOSURE_FRACTION = 1 / 3, 1 / 4
_MISMATCH_BOUNDS = 0.01, 0.9  # The range of the threshold on the "depth_mismatch" statistic.


class NoveltyDetector(BaseEstimator):
    """Compares the Mahalanobis distance from the nearest class with that class's median distance.

    The medians and the threshold come from held-out groups, since a training image lies closer to
    its class than a new one does. Distances of small regions are corrected for their noisier
    features. Blank images have a separate test, since with a small training set the distance
    threshold can be too high to reject them. ``imaging_`` tests the brightness, colour and
    sharpness directly, which the features may ignore.
    """

    ridge = 0.3
    offset = 1.0  # Added to each distance, so that ratios stay finite if a class has no variance.
    imaging_: ImagingModel | None  # None in a model file of format 6 or earlier.

    def fit(
        self,
        table: TrainingTable,
        floors: FloatArray | None,
        image_stats: ImageStats,
        crops: FeatureBatch,
        augmentations: list[str],
    ) -> Self:
        """Fit to ``table``, whose targets are classes. ``threshold_`` ignores augmented images."""
        matrix, is_original = table.feature_matrix, table.is_original
        classes, image_indices = encode_values(table.targets), np.cumsum(is_original) - 1
        weights, all_rows = compute_augmentation_weights(is_original), np.arange(len(matrix))
        groups = make_splittable_groups(classes, table.groups, image_indices)
        self.area_correction_ = AreaCorrection(float(np.median(image_stats["area"])))
        self.min_detail_ = _BLANK_FRACTION * float(image_stats["detail"].min())
        self.min_brightness_ = _EXPOSURE_FRACTION * float(image_stats["brightness"].min())
        self.max_brightness_ = 1 - _EXPOSURE_FRACTION * float(1 - image_stats["brightness"].max())
        max_mismatch = 2 * image_stats["depth_mismatch"].max()
        self.max_depth_mismatch_ = float(np.clip(max_mismatch, *_MISMATCH_BOUNDS))
        self.imaging_ = ImagingModel().fit(
            image_stats, crops.image_stats, classes[is_original], groups[is_original], augmentations
        )
        results, crop_results = [], []
        for train, test in make_inner_splits(classes, groups, 4) or [(all_rows, all_rows)]:
            self.whitening_ = Whitening().fit(matrix, classes, weights, floors, train)
            for rows in split_batches(test[is_original[test]]):
                indices = image_indices[rows]
                results.append((*self._find_nearest_class(matrix[rows]), indices))
                crop_results.append(self._find_nearest_class(crops.feature_matrix[indices]))
        self.whitening_ = Whitening().fit(matrix, classes, weights, floors, all_rows)
        distances, nearest, indices = map(np.concatenate, zip(*results, strict=True))
        areas, class_count = image_stats["area"][indices], classes.max() + 1
        self._fit_threshold(distances, nearest, areas, class_count)
        crop_scores = self._compute_scores(*map(np.concatenate, zip(*crop_results, strict=True)))
        has_crop = crops.image_stats["area"][indices] > 0
        self.area_correction_ = self.area_correction_.calibrate(crop_scores[has_crop])
        self._fit_threshold(distances, nearest, areas, class_count)
        return self

    def score(
        self, batch: FeatureBatch, predicted_classes: Indices | None = None
    ) -> tuple[FloatArray, Indices]:
        """Return each image's novelty score, which is above 1 if it is unfamiliar, and its class.

        The class is the nearest one, unless ``predicted_classes`` is given.
        """
        stats = batch.image_stats
        distances, nearest = self._find_nearest_class(batch.feature_matrix)
        classes = nearest if predicted_classes is None else predicted_classes
        factors = self.area_correction_.compute_factors(stats["area"])
        scores = self._compute_scores(distances / factors, nearest)
        if self.imaging_ is not None:
            scores = np.maximum(scores, self.imaging_.score(stats, classes))
        is_invalid = self.is_blank(stats) | (stats["depth_mismatch"] > self.max_depth_mismatch_)
        return np.where(is_invalid, scores.clip(2), scores), classes

    def is_blank(self, stats: ImageStats) -> NDArray[np.bool_]:
        """Return whether each image is black, white or without detail, unlike any in training."""
        brightness = stats["brightness"]
        is_exposed = (self.min_brightness_ <= brightness) & (brightness <= self.max_brightness_)
        return np.asarray((stats["detail"] < self.min_detail_) | ~is_exposed)

    def _find_nearest_class(self, matrix: NDArray[Any]) -> tuple[FloatArray, Indices]:
        """Return each row's distance from its nearest class, and that class's index."""
        standardized = self.whitening_.standardize(matrix)
        distances = self.whitening_.compute_class_distances(standardized, self.ridge)
        return distances.min(axis=1) + self.offset, distances.argmin(axis=1)

    def _compute_scores(self, distances: FloatArray, nearest: Indices) -> FloatArray:
        return np.asarray(distances / (self.threshold_ * self.median_distances_[nearest]))

    def _fit_threshold(
        self, distances: FloatArray, nearest: Indices, areas: FloatArray, class_count: int
    ) -> None:
        distances = distances / self.area_correction_.compute_factors(areas)
        prior = np.full(_PRIOR_COUNT, np.median(distances))
        self.median_distances_ = np.array(
            [np.median([*distances[nearest == k], *prior]) for k in range(class_count)]
        )
        ratios = distances / self.median_distances_[nearest]
        quantile = np.quantile(ratios, 1 - _FALSE_POSITIVE_RATE, method="higher")
        self.threshold_ = _THRESHOLD_MARGIN * float(quantile)
