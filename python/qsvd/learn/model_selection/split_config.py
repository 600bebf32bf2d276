"""Builds `DatasetSplits` from the caller's folds, scikit-learn splitter or held-out test set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.fingerprint import Fingerprint, compute_fingerprint
from qsvd.images.sources import ScaledImage
from qsvd.learn.data.duplicates import find_duplicates
from qsvd.learn.data.folds import (
    Indices,
    Split,
    assign_folds,
    encode_values,
    make_fold_splits,
    merge_groups,
)
from qsvd.learn.data.image_mapping import map_images
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.model_selection.custom_splits import check_groups_are_whole, remove_leaks
from qsvd.learn.model_selection.splits import DatasetSplits, list_duplicate_sets
from qsvd.learn.pipeline.task import Task


@dataclass(frozen=True)
class SplitConfig:
    """Samples, and how to split them. Creating one raises `ValueError` if they cannot be split.

    Attributes
    ----------
    folds : int, ndarray or list of splits
        The number of folds to assign, each image's fold, or the training and test indices.
    is_holdout : bool
        Whether to make one 60/20/20 split.
    dataset_summary : str
        The text of `Dataset.summary`; empty if the caller passed a sequence of images.
    input_warnings : sequence of str
    """

    task: Task
    samples: SampleSet
    folds: int | NDArray[Any] | list[Split]
    is_holdout: bool = False
    dataset_summary: str = ""
    input_warnings: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._split(np.arange(len(self.samples)))  # Raise most errors before any image is read.

    def make_splits(self, fingerprints: Sequence[Fingerprint]) -> DatasetSplits:
        """Split the samples, keeping duplicates together."""
        return self._split(find_duplicates(fingerprints, self._classes))

    def read_splits(self, n_jobs: int | None = None, scale: float = 1) -> DatasetSplits:
        """Read the images at ``scale``, fingerprint them to find duplicates, and split them."""
        sources = [ScaledImage(source, scale) for source in self.samples.images]
        fingerprints = map_images(compute_fingerprint, sources, n_jobs, on_error="collect")
        return self.make_splits(list(fingerprints))

    @property
    def _classes(self) -> NDArray[Any]:
        return self.task.get_classes(self.samples.targets)

    def _split(self, duplicate_ids: Indices) -> DatasetSplits:
        samples = self.samples
        groups, folds, validation = merge_groups(samples.groups, duplicate_ids), None, None
        if isinstance(self.folds, list):
            splits = remove_leaks(self.folds, self._classes, samples.groups, duplicate_ids)
        else:
            if isinstance(self.folds, np.ndarray):
                # Move each duplicate image to the group and fold of its first copy. Do not merge
                # whole groups here, because the caller may have assigned them to different folds.
                check_groups_are_whole(samples.groups, [f"fold {k}" for k in self.folds.tolist()])
                first_indices = np.unique(duplicate_ids, return_index=True)[1]
                first_copies = first_indices[encode_values(duplicate_ids)]
                groups = merge_groups(samples.groups[first_copies], first_copies)
                folds = encode_values(self.folds[first_copies])
            else:
                self._check_classes_span(groups, "group, image or set of duplicates", "specimen")
                folds = assign_folds(self.task.get_strata(samples.targets), groups, self.folds)
            self._check_classes_span(folds, "fold", "fold")
            splits = make_fold_splits(folds)
        if self.is_holdout:
            train, validation, test = self._make_holdout_subsets(groups, folds)
            splits = [(train, test)]
        return DatasetSplits(
            self.task,
            replace(samples, groups=groups),
            splits,
            list_duplicate_sets(duplicate_ids),
            samples.has_groups or not np.isscalar(self.folds),
            validation,
            self.input_warnings,
        )

    def _make_holdout_subsets(self, groups: Indices, folds: Indices | None) -> list[Indices]:
        if folds is None or folds.max() != 4:
            folds = assign_folds(self.task.get_strata(self.samples.targets), groups, 5)
        masks = {"training": folds >= 2, "validation": folds == 1, "test": folds == 0}
        for name, mask in masks.items():
            if missing := np.setdiff1d(self._classes, self._classes[mask]).tolist():
                raise ValueError(
                    f"{self.task.describe_class(missing[0])} is too small for a 60/20/20 split: "
                    f"the {name} set would have none of its images. Add specimens until it has "
                    "five, or cross-validate."
                )
        return [np.flatnonzero(mask) for mask in masks.values()]

    def _check_classes_span(self, unit_ids: Indices, unit_name: str, missing_unit: str) -> None:
        """Require two or more distinct ``unit_ids`` (group or fold ids) in each class."""
        classes = self._classes
        for label in np.unique(classes).tolist():
            if not np.ptp(unit_ids[classes == label]):
                raise ValueError(
                    f"{self.task.describe_class(label)} is too small to split: it has only one "
                    f"{unit_name}, so it cannot be both trained on and tested. Add images in "
                    f"another {missing_unit}, or leave these images out."
                )
