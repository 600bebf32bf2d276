"""Validates the data and the split that `evaluate` is given. No image is read."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qsvd.datasets import Dataset, read_dataset
from qsvd.datasets.formatting import format_count
from qsvd.images.sources import as_image_list
from qsvd.learn.data.columns import check_column, check_groups
from qsvd.learn.data.sample_set import SampleSet, check_defect_masks
from qsvd.learn.model_selection.custom_splits import parse_folds
from qsvd.learn.model_selection.split_config import SplitConfig
from qsvd.learn.pipeline.task import Task
from qsvd.learn.utils.checks import check_integer


def make_dataset(
    task: Task, X: Any, y: Any = None, groups: Any = None, defect_masks: Any = None
) -> tuple[Dataset, str]:
    """Return ``X`` as a `Dataset`, and its summary, which is "" if ``X`` is a sequence of images.

    ``y``, ``groups`` and ``defect_masks`` replace the dataset's own columns, unless they are None.
    """
    source = read_dataset(X, target=task.target) if isinstance(X, str | os.PathLike) else X
    if not isinstance(source, Dataset):
        images: Any = as_image_list(source)
        return Dataset(images, y, groups, defect_masks=defect_masks), ""
    columns = {"labels": y, "groups": groups, "defect_masks": defect_masks}
    overrides: Any = {name: list(column) for name, column in columns.items() if column is not None}
    return replace(source, **overrides), source.summary()


def configure_split(
    task: Task,
    dataset: Dataset,
    summary: str = "",
    folds: Any = None,
    holdout: bool = False,
    held_out: ArrayLike | None = None,
) -> SplitConfig:
    """Return a `SplitConfig` from ``folds`` or ``held_out``.

    If both are None, use the split that ``dataset`` defines, or else five folds.
    """
    if held_out is not None and (holdout or folds is not None):
        raise ValueError("held_out defines a split. Give it without folds and holdout.")
    if folds is None and held_out is None:
        folds, held_out = dataset.folds, None if holdout else dataset.held_out
    samples = SampleSet.from_dataset(task.parse_targets, dataset)
    if held_out is not None:
        is_test = check_column("held_out", held_out, len(samples))
        if set(is_test.tolist()) - {False, True}:
            raise ValueError("held_out must be True or False for each image.")
        folds = [(np.flatnonzero(is_test == 0), np.flatnonzero(is_test))]
    elif folds is None or np.isscalar(folds):
        check_integer("folds", folds := 5 if folds is None else folds, 2, 1000)
    else:
        folds = parse_folds(folds, samples)
    return SplitConfig(task, samples, folds, holdout, summary)


def configure_test_set(task: Task, dataset: Dataset, summary: str, test: Any) -> SplitConfig:
    """Return a `SplitConfig` that trains on ``dataset.training_part()`` and tests on ``test``."""
    arguments = test if isinstance(test, tuple | list) else (test,)
    if not 0 < len(arguments) <= 3:
        raise ValueError("Give test as a directory, a table, a Dataset, or (images, labels).")
    test_set, test_summary = make_dataset(task, *arguments)
    subsets = {"training": dataset.training_part(), "test": test_set}
    if dataset.unit and test_set.unit and dataset.unit != test_set.unit:
        raise ValueError(
            f"The training set's labels are in {dataset.unit}, and the test set's in "
            f"{test_set.unit}. Give both in one unit."
        )
    labels, group_names, images, groups, masks = [], [], [], [], []
    for number, (role, subset) in enumerate(subsets.items()):
        count = len(subset.images)
        labels.append(check_column(f"{role} labels", subset.labels, count))
        names = check_groups(subset.groups, count)
        group_names.append([] if names is None else names.astype(str).tolist())
        images += subset.images
        # Prefix each group name with its dataset's number. The training and test sets may use the
        # same name (such as "1") for different specimens, which must remain separate groups.
        groups += [f"{number} {name}" for name in group_names[-1] or range(count)]
        masks += check_defect_masks(subset.defect_masks, count)
    known_classes, test_classes = (np.unique(task.get_classes(y)).tolist() for y in labels)
    if new_classes := sorted(set(test_classes) - set(known_classes), key=str):
        raise ValueError(
            f"The test set has the class {new_classes[0]!r}, which the training set lacks: it has "
            f"{', '.join(map(repr, known_classes))}. Rename that class, or remove its images."
        )
    summaries = zip(subsets, (summary, test_summary), strict=True)
    config = configure_split(
        task,
        make_dataset(task, images, np.append(*labels), groups, masks)[0],
        " ".join(f"The {role} set: {text}" for role, text in summaries if text),
        held_out=np.arange(len(images)) >= len(labels[0]),
    )
    return replace(config, input_warnings=_describe_shared_groups(*group_names))


def _describe_shared_groups(training_groups: list[str], test_groups: list[str]) -> list[str]:
    names = set(training_groups) & set(test_groups)
    if not (shared := sorted(name for name in names if not name.startswith("(blank"))):
        return []
    return [
        f"Both sets have {format_count(len(shared), 'group')} of the same name, such as "
        f"{shared[0]!r}. If those are the same specimens, the score says nothing about new ones."
    ]
