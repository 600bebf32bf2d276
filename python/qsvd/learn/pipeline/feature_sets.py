"""Containers of extracted features."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsvd.learn.data.folds import merge_groups
from qsvd.learn.data.image_cache import ImageCache
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.pipeline.image_stats import IMAGE_STATS, ImageStats


class FeatureRecord(NamedTuple):
    """One image's features and `IMAGE_STATS`. ``extra`` is any other result that a task needs."""

    features: NDArray[Any]
    image_stats: tuple[Any, ...]
    extra: Any = None


class FeatureBatch(NamedTuple):
    """The `FeatureRecord` fields of several images, as the input of a prediction."""

    feature_matrix: NDArray[Any]
    image_stats: ImageStats
    extras: Sequence[Any] = ()

    @classmethod
    def from_records(cls, records: Sequence[FeatureRecord]) -> "FeatureBatch":
        """Stack one or more records."""
        features, image_stats, extras = zip(*records, strict=True)
        return cls(np.array(features), np.array(list(image_stats), IMAGE_STATS), extras)

    def take(self, indices: NDArray[Any]) -> "FeatureBatch":
        """Return the features and the statistics at these indices, without ``extras``."""
        return FeatureBatch(self.feature_matrix[indices], self.image_stats[indices])


class TrainingTable(NamedTuple):
    """The input of a model's ``fit``. ``is_original`` is false on the rows of augmented images."""

    feature_matrix: NDArray[Any]
    targets: NDArray[Any]
    groups: NDArray[np.intp]
    weights: NDArray[np.float64]
    is_original: NDArray[np.bool_]

    def take(self, indices: NDArray[Any]) -> "TrainingTable":
        """Return the rows at these indices."""
        return TrainingTable(*(column[indices] for column in self))


class FeatureSet(NamedTuple):
    """Training samples with their features.

    ``features`` has shape (n_samples, n_variants, n_features). Variant 0 is the original image, and
    each further variant is one augmentation of it. ``crops`` describes a small central crop of each
    image, and has an area of 0 for an image without one. ``cache`` is shared by all the fits of one
    estimator to subsets of the samples.
    """

    samples: SampleSet
    features: NDArray[Any]
    image_stats: ImageStats
    crops: FeatureBatch
    cache: ImageCache | None = None

    def take(self, indices: NDArray[Any]) -> "FeatureSet":
        """Return the subset at these indices."""
        return FeatureSet(
            self.samples.take(indices),
            self.features[indices],
            self.image_stats[indices],
            self.crops.take(indices),
            self.cache,
        )

    def replace_columns(self, **columns: Any) -> "FeatureSet":
        """Return a copy in which ``columns`` replace the same-named fields of ``samples``."""
        return self._replace(samples=replace(self.samples, **columns))

    def get_min_side(self) -> float:
        """Return the 5% quantile of ``image_stats["side"]``, or infinity if sides are about equal.

        Features that need a larger image are disabled, since they would leak the image's size.
        """
        sides = self.image_stats["side"]
        min_side = float(np.quantile(sides, 0.05, method="lower"))
        return min_side if sides.max() > 1.1 * min_side else np.inf

    def merge_identical_samples(self) -> "FeatureSet":
        """Return a copy in which the groups of samples with identical features are merged."""
        digests = [hash(row.tobytes()) for row in self.features[:, 0]]
        return self.replace_columns(groups=merge_groups(self.samples.groups, digests))

    def sort_by_content(self) -> "FeatureSet":
        """Return the samples in a pseudo-random order that does not depend on their present order.

        The groups are renumbered in that order.
        """
        keys = [
            (hashlib.sha256(row.tobytes()).digest(), str(target))
            for row, target in zip(self.features[:, 0], self.samples.targets, strict=True)
        ]
        result = self.take(np.array(sorted(range(len(keys)), key=keys.__getitem__)))
        return result.replace_columns(groups=merge_groups(result.samples.groups, range(len(keys))))

    def flatten_variants(self, variants: list[int]) -> TrainingTable:
        """Return a table with a row for each sample and variant. ``variants[0]`` must be 0."""
        has_all = len(variants) == self.features.shape[1]
        features, samples = self.features if has_all else self.features[:, variants], self.samples
        indices, positions = np.divmod(np.arange(len(features) * len(variants)), len(variants))
        return TrainingTable(
            features.reshape(len(indices), -1),
            samples.targets[indices],
            samples.groups[indices],
            samples.weights[indices],
            positions == 0,
        )
