"""Validates the folds and splits that the caller, or a scikit-learn splitter, has chosen."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from qsvd.learn.data.columns import check_column
from qsvd.learn.data.folds import Indices, Split
from qsvd.learn.data.sample_set import SampleSet


def parse_folds(folds: Any, samples: SampleSet) -> NDArray[Any] | list[Split]:
    """Return each sample's fold, or a list of splits if fold numbers cannot represent ``folds``.

    That is the case if a sample is never tested, or if a split neither trains on it nor tests it.
    """
    count = len(samples)
    folds = list(folds) if isinstance(folds, Iterator) else folds
    has_pairs = isinstance(folds, Sequence) and folds and isinstance(folds[0], tuple)
    if not (has_pairs or hasattr(folds, "split")):
        return check_column("folds", folds, count)
    indices, groups = np.arange(count), samples.groups if samples.has_groups else None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        pairs = check_cv(folds).split(indices[:, None], samples.targets, groups)
        splits = [(np.unique(indices[train]), np.unique(indices[test])) for train, test in pairs]
    test_counts = np.bincount(np.concatenate([test for _, test in splits]), minlength=count)
    if test_counts.max() > 1 or any(np.intersect1d(*split).size for split in splits):
        raise ValueError(
            "folds tests an image twice, or trains on an image that it tests. Give a splitter such "
            "as StratifiedGroupKFold; for repeated splits, pass the grader to cross_val_score."
        )
    if not test_counts.all() or any(len(train) + len(test) < count for train, test in splits):
        return splits
    fold_indices = np.empty(count, dtype=np.intp)
    for fold, (_, test) in enumerate(splits):
        fold_indices[test] = fold
    return fold_indices


def remove_leaks(
    splits: list[Split], classes: NDArray[Any], groups: NDArray[Any], duplicate_ids: Indices
) -> list[Split]:
    """Return ``splits`` with the duplicates of test images removed from each training set.

    Raise `ValueError` if a group has images in both the training and the test set of a split.
    """
    result = []
    for train, test in splits:
        if not len(test):
            raise ValueError("No image is held out. Mark some test images, or cross-validate.")
        subset_names = ["the training subset"] * len(train) + ["the held-out subset"] * len(test)
        check_groups_are_whole(groups[np.append(train, test)], subset_names)
        remaining = train[~np.isin(duplicate_ids[train], duplicate_ids[test])]
        if not len(remaining):
            raise ValueError(
                "Every image is held out, or is a copy of one that is. Add training images."
            )
        if missing := np.setdiff1d(classes, classes[remaining]).tolist():
            raise ValueError(
                f"Every image of the class {missing[0]!r} is held out, or is a copy of one that "
                "is. Add training images, or have folds assigned with --folds 5."
            )
        result.append((remaining, test))
    return result


def check_groups_are_whole(groups: NDArray[Any], subset_names: list[str]) -> None:
    """Raise `ValueError` if the images of one group are in different subsets.

    ``subset_names[i]`` names the subset, such as "fold 2", that contains image i.
    """
    first_subsets: dict[Any, str] = {}
    for group, subset in zip(groups.tolist(), subset_names, strict=True):
        if first_subsets.setdefault(group, subset) != subset:
            raise ValueError(
                f"The group {group!r} is in {first_subsets[group]} and in {subset}, which would "
                "inflate the score. Put it in only one, or have folds assigned with --folds 5."
            )
