"""Stratified splits for cross-validation, which keep each group in one fold."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Indices: TypeAlias = NDArray[np.intp]
Split: TypeAlias = tuple[Indices, Indices]  # The training indices and the test indices.

_MIN_STRATUM_SIZE = 12


def assign_folds(y: ArrayLike, groups: ArrayLike | None, count: int, seed: int = 0) -> Indices:
    """Assign each sample to one of ``count`` folds, balancing the classes and keeping groups whole.

    Unlike `StratifiedGroupKFold`, this accepts a class with fewer samples than folds, and gives the
    same folds in every scikit-learn release.
    """
    class_indices = encode_values(y)
    group_indices = np.arange(len(class_indices)) if groups is None else encode_values(groups)
    # Entry (g, c) is the fraction of class c that lies in group g.
    fractions = np.zeros((group_indices.max() + 1, class_indices.max() + 1))
    np.add.at(fractions, (group_indices, class_indices), 1)
    fractions /= fractions.sum(axis=0)
    order = np.random.RandomState(seed).permutation(len(fractions))
    order = order[np.argsort(-fractions[order].max(axis=1), kind="stable")]
    fold_fractions = np.zeros((count, fractions.shape[1]))
    group_folds = np.empty(len(fractions), dtype=np.intp)
    for group in order:
        # Assign the group to the fold that so far holds the smallest fraction of the group's
        # classes (``overlaps``). Break ties by choosing the smallest fold.
        overlaps = (fold_fractions @ fractions[group]).round(12)
        group_folds[group] = np.lexsort((fold_fractions.sum(axis=1).round(12), overlaps))[0]
        fold_fractions[group_folds[group]] += fractions[group]
    return group_folds[group_indices]


def encode_values(values: ArrayLike) -> Indices:
    """Return the index of each value among the sorted distinct values."""
    return np.unique(np.asarray(values), return_inverse=True)[1]


def compute_quantile_strata(values: NDArray[Any]) -> Indices:
    """Return each value's quantile bin, of up to five bins, for stratifying continuous targets."""
    count = int(np.clip(len(values) // _MIN_STRATUM_SIZE, 1, 5))
    edges = np.quantile(values, np.arange(1, count) / count, method="lower")
    return encode_values(np.searchsorted(edges, values))


def make_regression_splits(
    values: NDArray[Any], groups: ArrayLike | None, count: int = 5
) -> list[Split]:
    """Return splits stratified by quantile; an empty list if there is only one group."""
    folds = assign_folds(compute_quantile_strata(values), groups, count)
    return make_fold_splits(folds) if folds.any() else []


def make_fold_splits(folds: NDArray[Any]) -> list[Split]:
    """Return the training and test indices of each fold."""
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)
    ]


def make_inner_splits(
    y: ArrayLike, groups: ArrayLike | None = None, count: int = 5, seed: int = 0
) -> list[Split]:
    """Return splits for tuning a classifier inside ``fit``.

    Every training set contains every class, so a class with a single group is never tested. The
    list is empty if no sample can be tested.
    """
    labels = np.asarray(y)
    group_ids = np.arange(len(labels)) if groups is None else np.asarray(groups)
    splits = []
    for train, test in make_fold_splits(assign_folds(labels, group_ids, count, seed)):
        required = test[~np.isin(labels[test], labels[train])]
        is_moved = np.isin(group_ids[test], group_ids[required])
        if not is_moved.all():
            splits.append((np.union1d(train, test[is_moved]), test[~is_moved]))
    return splits


def make_splittable_groups(y: NDArray[Any], groups: Indices, image_indices: Indices) -> Indices:
    """Return ``groups``, changed so that a class with only one group can be cross-validated.

    Each image of such a class becomes a separate group, with the id ``-1 - image_index``.
    """
    single_group_classes = [label for label in np.unique(y) if not np.ptp(groups[y == label])]
    return np.where(np.isin(y, single_group_classes), -1 - image_indices, groups)


def merge_groups(groups: ArrayLike | None, duplicate_ids: ArrayLike) -> Indices:
    """Return integer group ids, merging the groups whose images share a duplicate id."""
    first_duplicates = _find_first_occurrences(duplicate_ids)
    first_members = first_duplicates if groups is None else _find_first_occurrences(groups)
    count = len(first_duplicates)
    ends = np.concatenate([first_duplicates, first_members])
    return label_components(count, np.tile(np.arange(count), 2), ends)


def label_components(node_count: int, starts: Indices, ends: Indices) -> Indices:
    """Return each node's connected component, in the graph with edges (starts[k], ends[k])."""
    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(node_count, node_count))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)


def _find_first_occurrences(values: ArrayLike) -> Indices:
    _, first_indices, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.asarray(first_indices[inverse])
