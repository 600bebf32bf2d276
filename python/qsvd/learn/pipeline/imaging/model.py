"""The distribution of the imaging statistics in each class of the training images."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from qsvd.learn.data.folds import Indices, make_inner_splits
from qsvd.learn.estimators.statistics import FloatArray, compute_squared_distances
from qsvd.learn.pipeline.area_correction import AreaCorrection
from qsvd.learn.pipeline.image_stats import ImageStats
from qsvd.learn.pipeline.imaging.changes import CHANGES
from qsvd.learn.pipeline.imaging.stats import BLUE, CLIPPED, DEVIATION, GREEN, IMAGING_COUNT, RED
from qsvd.learn.utils.sampling import get_batch_slices

# The least standard deviation of each result of `ImagingModel.transform`.
_FLOORS = np.array([0.03, 0.01, 0.01, 0.04, 0.04, 0.04, 0.04, 0.04, 0.08, 0.05])
_COLORS = slice(1, 3)
_SHRINKAGE, _PRIOR_COUNT = 0.02, 4
# These changes are added to the covariance as one standard deviation, so that they raise no flag.
# A grader that was trained with the named augmentation tolerates the larger size.
_TOLERANCES = {
    ("brightness", "lamp"): (0.97, 0.89),
    ("contrast", "contrast"): (0.97, 0.94),
    ("blur", "blur"): (0.4, 0.7),
    ("noise", "noise"): (1, 2),
}
_FALSE_POSITIVE_RATE, _THRESHOLD_MARGIN, _MIN_THRESHOLD = 0.01, 1.1, 20.0
_DEGREES_OF_FREEDOM, _OTHER_CLASS_PENALTY = 6, 2.0
_DARK_FRACTION, _MAX_ADDED_CLIPPING, _MIN_OVEREXPOSURE = 0.15, 0.2, 1.1


class ImagingModel(BaseEstimator):
    """A mean for each class and a common covariance, of logarithms of the imaging statistics.

    Attributes
    ----------
    class_stats_ : ndarray of shape (n_classes, n_stats)
        Each class's median statistics, from which the effect of each of `CHANGES` is predicted.
    whitening_, tolerant_whitening_ : ndarray of shape (n_stats, n_stats)
        Whiten by the covariance; and by that plus the changes that the grader tolerates.
    thresholds_ : ndarray of shape (n_classes,)
        The squared distance from its class, under ``tolerant_whitening_``, that flags an image.
    dispersion_ : float
        The `measure_dispersion` of the held-out images' residuals, under ``whitening_``.
    frame_sides_ : ndarray of shape (3, 2)
        The height and width of the smallest, the median and the largest training image.
    """

    mean_offset, amplitude_offset = 0.02, 0.002  # Added before the logarithms are taken.
    other_class_factor = 1.25

    def fit(
        self,
        stats: ImageStats,
        crop_stats: ImageStats,
        classes: Indices,
        groups: Indices,
        augmentations: list[str],
    ) -> Self:
        """Fit to the training images and their `FeatureSet.crops`. ``classes`` counts from 0."""
        points, class_range = self.transform(stats["imaging"]), range(classes.max() + 1)
        self.class_stats_ = np.array(
            [np.median(stats["imaging"][classes == k], 0) for k in class_range]
        )
        frames = stats["frame"][np.argsort(stats["frame"].prod(axis=1), kind="stable")]
        self.frame_sides_ = frames[[0, len(frames) // 2, -1]]
        tolerance, rows = self._compute_tolerance(augmentations), np.arange(len(points))
        residuals, distances = np.full(points.shape, np.nan), np.full(len(points), np.nan)
        crop_points, crop_distances = self.transform(crop_stats["imaging"]), distances.copy()
        for train, test in make_inner_splits(classes, groups, 4) or [(rows, rows)]:
            self._fit_gaussians(points[train], classes[train], tolerance)
            residuals[test] = (points[test] - self.means_[classes[test]]) @ self.whitening_
            distances[test] = self._compute_distances(points[test], classes[test])
            crop_distances[test] = self._compute_distances(crop_points[test], classes[test])
        self._fit_gaussians(points, classes, tolerance)
        is_tested = ~np.isnan(distances)
        distances, tested = distances[is_tested] + 1, classes[is_tested]
        prior = np.full(_PRIOR_COUNT, np.median(distances))
        medians = np.array([np.median([*distances[tested == k], *prior]) for k in class_range])
        ratio = np.quantile(distances / medians[tested], 1 - _FALSE_POSITIVE_RATE, method="higher")
        self.thresholds_ = (_THRESHOLD_MARGIN * ratio * medians).clip(_MIN_THRESHOLD)
        crop_scores = (crop_distances / self.thresholds_[classes])[crop_stats["area"] > 0]
        correction = AreaCorrection(float(np.median(stats["area"])), noise_area=0.0)
        self.area_correction_ = correction.calibrate(crop_scores[~np.isnan(crop_scores)])
        self.dispersion_ = measure_dispersion(residuals[is_tested])
        return self

    def transform(self, imaging: FloatArray) -> FloatArray:
        """Return logarithms of the brightness, the colour ratios and the relative amplitudes."""
        means = np.log(imaging[..., :DEVIATION] + self.mean_offset)
        amplitudes = np.log(imaging[..., DEVIATION:CLIPPED] + self.amplitude_offset)
        brightness, clipped = means[..., GREEN, None], np.sqrt(imaging[..., CLIPPED:].clip(0))
        parts = brightness, means[..., [RED, BLUE]] - brightness, amplitudes - brightness, clipped
        return np.concatenate(parts, axis=-1)

    def score(self, stats: ImageStats, classes: Indices) -> FloatArray:
        """Return each image's squared distance from its predicted class, over the threshold.

        If another class is much closer, the prediction is in doubt rather than the imaging, so the
        score is at most ``other_class_factor`` times that class's.
        """
        points = self.transform(stats["imaging"]) @ self.tolerant_whitening_
        ratios = compute_squared_distances(points, self.means_ @ self.tolerant_whitening_)
        ratios /= self.thresholds_ * self.area_correction_.compute_factors(stats["area"])[:, None]
        own_ratios = ratios[range(len(ratios)), classes]
        return np.asarray(np.minimum(own_ratios, self.other_class_factor * ratios.min(axis=1)))

    def has_familiar_color(self, stats: ImageStats) -> NDArray[np.bool_]:
        """Return whether each image's colour ratios, which its size cannot change, fit a class."""
        covariance = np.linalg.inv(self.whitening_ @ self.whitening_.T)[_COLORS, _COLORS]
        residuals = (self.transform(stats["imaging"])[:, None] - self.means_)[..., _COLORS]
        distances = (residuals @ np.linalg.inv(covariance) * residuals).sum(axis=2)
        return np.asarray(distances.min(axis=1) < _MIN_THRESHOLD)

    @cached_property
    def effects(self) -> FloatArray:
        """The shift of each class by no change and then each of `CHANGES`, along axis 0."""
        changed = [[change.apply(row) for row in self.class_stats_] for change in CHANGES]
        points = self.transform(np.array([self.class_stats_, *changed]))
        return np.asarray(points - points[0])

    def compute_costs(
        self, stats: ImageStats, predicted_classes: Indices, effects: FloatArray
    ) -> tuple[FloatArray, NDArray[np.intp]]:
        """Return each image's negative log likelihood under each of `effects`, and its best class.

        A change of imaging may cause a wrong prediction, so other classes are only penalised.
        """
        centers = ((self.means_ + effects) @ self.whitening_).reshape(-1, IMAGING_COUNT)
        points, results = self.transform(stats["imaging"]) @ self.whitening_, []
        is_other = predicted_classes[:, None, None] != np.arange(len(self.means_))
        for rows in get_batch_slices(len(points), 64):
            distances = compute_squared_distances(points[rows], centers)
            costs = np.log1p(distances.reshape(-1, *effects.shape[:2]) / _DEGREES_OF_FREEDOM)
            costs *= (_DEGREES_OF_FREEDOM + IMAGING_COUNT) / 2
            costs += _OTHER_CLASS_PENALTY * is_other[rows]
            results.append((costs.min(axis=2), costs.argmin(axis=2)))
        costs, classes = map(np.concatenate, zip(*results, strict=True))
        return costs, classes

    def compute_exposures(
        self, stats: ImageStats, classes: Indices
    ) -> tuple[FloatArray, NDArray[np.bool_]]:
        """Return each image's brightness over its class's, and whether it is black or clipped.

        The predicted `effects` do not hold for such an image.
        """
        imaging, trained = stats["imaging"], self.class_stats_
        factors = imaging[:, GREEN] / trained[classes, GREEN].clip(1e-3)
        is_dark = imaging[:, GREEN] < _DARK_FRACTION * trained[:, GREEN].min()
        is_clipped = imaging[:, CLIPPED] > trained[:, CLIPPED].max() + _MAX_ADDED_CLIPPING
        return factors, is_dark | (is_clipped & (factors > _MIN_OVEREXPOSURE))

    def compute_size_factors(self, stats: ImageStats) -> tuple[FloatArray, NDArray[np.bool_]]:
        """Return each image's size over the median one's, and whether training had no such size."""
        sides = np.sqrt(stats["frame"].prod(axis=1))
        smallest, median, largest = np.sqrt(self.frame_sides_.prod(axis=1))
        margin = 1.1 * (largest / smallest) ** 0.25
        return sides / median, (sides < smallest / margin) | (sides > largest * margin)

    def _compute_tolerance(self, augmentations: list[str]) -> FloatArray:
        covariance, original = np.zeros((IMAGING_COUNT,) * 2), self.transform(self.class_stats_)
        for (cause, augmentation), sizes in _TOLERANCES.items():
            size = sizes[augmentation in augmentations]
            change = min((c for c in CHANGES if c.cause == cause), key=lambda c: abs(c.size - size))
            effects = (
                self.transform(np.array(list(map(change.apply, self.class_stats_)))) - original
            )
            covariance += effects.T @ effects / len(effects)
        return covariance

    def _fit_gaussians(self, points: FloatArray, classes: Indices, tolerance: FloatArray) -> None:
        self.means_ = np.array([points[classes == k].mean(0) for k in range(classes.max() + 1)])
        residuals = points - self.means_[classes]
        freedom = max(len(points) - len(self.means_), 1)
        covariance = residuals.T @ residuals / freedom
        covariance += np.diag(_FLOORS**2 + (_SHRINKAGE + 2 / freedom) * np.diag(covariance))
        self.whitening_, self.tolerant_whitening_ = (
            np.linalg.inv(np.linalg.cholesky(matrix)).T.copy()
            for matrix in (covariance, covariance + tolerance)
        )

    def _compute_distances(self, points: FloatArray, classes: Indices) -> FloatArray:
        residuals = (points - self.means_[classes]) @ self.tolerant_whitening_
        return np.asarray(np.square(residuals).sum(axis=1))


def measure_dispersion(residuals: FloatArray) -> float:
    """Return the median squared distance of the rows of ``residuals`` from their median."""
    return float(np.median(np.square(residuals - np.median(residuals, axis=0)).sum(axis=1)))
