"""The training and test indices of each split of an evaluation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from qsvd.images.sources import ImageLike
from qsvd.learn.data.folds import Indices, Split
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.pipeline.task import Baseline, Metrics, Task

NO_GROUPS_WARNING = (
    "No groups were given, so each image counts as its own specimen. If several show the same "
    "specimen, the score is too optimistic: name the specimens in a group column of labels.csv."
)
_MAX_LISTED_DUPLICATES = 5


def list_duplicate_sets(duplicate_ids: Indices) -> list[list[int]]:
    """Return the indices of each set of two or more images that have the same id."""
    indices_by_id = defaultdict(list)
    for index, duplicate_id in enumerate(duplicate_ids):
        indices_by_id[duplicate_id].append(index)
    return [indices for indices in indices_by_id.values() if len(indices) > 1]


@dataclass(frozen=True, repr=False)
class DatasetSplits:
    """Samples, split so that no group or duplicate is both trained on and tested.

    Attributes
    ----------
    splits : list of (ndarray, ndarray)
        The training and test indices. No image is tested twice.
    duplicates : list of list of int
        The indices of each set of duplicate images. Each set is in one group.
    is_grouped : bool
        Whether the caller gave groups, folds or a split.
    validation : ndarray or None
        For a 60/20/20 split, the indices to tune on.
    input_warnings : sequence of str
    """

    task: Task
    samples: SampleSet
    splits: list[Split]
    duplicates: list[list[int]]
    is_grouped: bool
    validation: Indices | None = None
    input_warnings: Sequence[str] = ()

    has_training_set: ClassVar[bool] = True

    @property
    def images(self) -> list[ImageLike]:
        """All the images."""
        return self.samples.sources

    @property
    def labels(self) -> NDArray[Any]:
        """Each image's target."""
        return self.samples.targets

    @property
    def groups(self) -> Indices:
        """Each image's group index. Groups that share a duplicate image have been merged."""
        return self.samples.groups

    @cached_property
    def folds(self) -> Indices:
        """For each image, the index of the split whose test set contains it, or -1 if none."""
        folds = np.full(len(self.samples), -1)
        for fold, (_, test) in enumerate(self.splits):
            folds[test] = fold
        return folds

    @cached_property
    def test_indices(self) -> Indices:
        """The indices of the images that some split tests."""
        return np.flatnonzero(self.folds >= 0)

    @cached_property
    def baseline(self) -> Baseline:
        """The score of a prediction that ignores the images."""
        return self.task.compute_baseline(self.samples, self.splits)

    def __repr__(self) -> str:
        return f"<DatasetSplits of {len(self.samples)} images by {self.describe_method()}>"

    def score_predictions(self, indices: Indices, predictions: Sequence[Any]) -> Metrics:
        """Return the metrics of ``predictions``, which belong to the samples at ``indices``."""
        y_pred = np.array(list(map(self.task.get_predicted_target, predictions)), self.labels.dtype)
        return self.task.compute_metrics(self.samples, indices, y_pred, predictions)

    def describe_samples(self) -> str:
        """Return a phrase such as "40 images in 2 classes"."""
        return f"{len(self.samples)} images {self.task.describe_targets(self.labels)}"

    def describe_method(self) -> str:
        """Return a phrase such as "5-fold cross-validation"."""
        if self.validation is not None:
            return "a 60/20/20 split"
        if len(self.splits) > 1:
            return f"{len(self.splits)}-fold cross-validation"
        return "the given split: {} to train on, {} to test".format(*map(len, self.splits[0]))

    def describe_duplicates(self, indices: list[int]) -> str:
        """Return the comma-separated names of the duplicate images at ``indices``."""
        suffix = " (with different labels)" if len(set(self.labels[indices])) > 1 else ""
        return ", ".join(map(self.samples.get_name, indices)) + suffix

    def get_warnings(self) -> list[str]:
        """Return warnings about conditions that may make a score on these splits unreliable."""
        messages = [*self.input_warnings]
        if not self.is_grouped:
            messages.append(NO_GROUPS_WARNING)
        if self.duplicates:
            handling = "kept in one fold"
            if any(np.ptp(self.folds[indices]) for indices in self.duplicates):
                handling = "where one is tested the others are not trained on"
            messages.append(self._format_duplicates_warning(handling))
        return messages

    def _format_duplicates_warning(self, handling: str) -> str:
        conflicts_first = sorted(self.duplicates, key=lambda rows: len(set(self.labels[rows])) == 1)
        entries = [*map(self.describe_duplicates, conflicts_first[:_MAX_LISTED_DUPLICATES])]
        if omitted_count := len(self.duplicates) - len(entries):
            entries.append(f"and {omitted_count} more, which the JSON and the report list")
        return f"Duplicates (copies of one image), {handling}: {'; '.join(entries)}"
