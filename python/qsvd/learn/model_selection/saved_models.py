"""Scores trained estimators on one set of labelled images, without training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qsvd.datasets import Dataset
from qsvd.images.fingerprint import compute_fingerprint
from qsvd.images.sources import ScaledImage
from qsvd.learn.data.duplicates import find_duplicates
from qsvd.learn.data.folds import merge_groups
from qsvd.learn.data.image_mapping import collect_errors, map_images
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.model_selection.controls import Controls
from qsvd.learn.model_selection.results import BaseEvaluation
from qsvd.learn.model_selection.splits import DatasetSplits, list_duplicate_sets
from qsvd.learn.pipeline.estimator import ImageEstimator

_TRAINING_OVERLAP_WARNING = (
    "A model does not record its training images. If it was trained on any of these images, or on "
    "other images of the same specimens, its score is optimistically biased."
)
_NO_GROUPS_WARNING = (
    "No groups were given, so each image counts as its own specimen. If several show the same "
    "specimen, the intervals are too narrow: name the specimens in a group column of labels.csv."
)


@dataclass(frozen=True, repr=False)
class ScoringSplits(DatasetSplits):
    """One split that tests every sample, for an estimator that is already trained."""

    has_training_set = False

    def describe_method(self) -> str:
        return "a trained model"

    def get_warnings(self) -> list[str]:
        messages = [_TRAINING_OVERLAP_WARNING]
        if not self.is_grouped:
            messages.append(_NO_GROUPS_WARNING)
        if self.duplicates:
            messages.append(self._format_duplicates_warning("treated as one specimen"))
        return messages


def score_estimators(
    estimators: Sequence[ImageEstimator[Any]], dataset: Dataset, summary: str = ""
) -> list[BaseEvaluation]:
    """Score each fitted estimator on the test subset of ``dataset``, or else on all its images."""
    dataset = dataset.get_test_part()
    if not (count := len(dataset.images)):
        raise ValueError("There are 0 images to score. Give one or more labelled images.")
    tasks = [estimator.task.make_scoring_task(estimator) for estimator in estimators]
    sample_sets = [SampleSet.from_dataset(task.parse_targets, dataset) for task in tasks]
    first, samples = estimators[0], sample_sets[0]
    sources = [ScaledImage(source, first.scale) for source in samples.images]
    fingerprints = list(map_images(compute_fingerprint, sources, first.features_.n_jobs, "collect"))
    duplicate_ids = find_duplicates(fingerprints, tasks[0].get_classes(samples.targets))
    groups = merge_groups(samples.groups, duplicate_ids)
    splits, duplicates = [(np.arange(0), np.arange(count))], list_duplicate_sets(duplicate_ids)
    plans = [
        ScoringSplits(task, replace(own, groups=groups), splits, duplicates, samples.has_groups)
        for task, own in zip(tasks, sample_sets, strict=True)
    ]
    return [_score_estimator(*pair, summary) for pair in zip(estimators, plans, strict=True)]


def _score_estimator(
    estimator: ImageEstimator[Any], plan: ScoringSplits, summary: str
) -> BaseEvaluation:
    predictions = list(collect_errors(estimator.grade(plan.images)))
    result: BaseEvaluation = plan.task.evaluation_class(
        **vars(plan.score_predictions(plan.test_indices, predictions)),
        plan=plan,
        grades=dict(enumerate(predictions)),
        parts={},
        selected={},
        by_length={},
        degradations={},
        grader=estimator,
        graders=[estimator] if plan.task.keeps_fold_estimators else [],
        extractor=estimator.extractor_,
        rows=np.empty((len(predictions), 0)),
        control_results=Controls(),
        found=summary,
    )
    return result
