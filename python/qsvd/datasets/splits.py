"""Reads a predefined train/validation/test split from directory names or a table column."""

import os
import re
from pathlib import Path

from qsvd.datasets.dataset import Dataset, Entry
from qsvd.datasets.formatting import format_count
from qsvd.datasets.labels import normalize_text

TRAIN, VALIDATION, TEST = "train", "validation", "test"
_SUBSET_WORDS = {
    TRAIN: "train(?:ing)?",
    VALIDATION: "val(?:id(?:ation)?)?|dev",
    TEST: "test(?:ing)?",
}
_QUALIFIER_WORDS = "seg|set|data|dataset|images|split|public|private|mixed|20[0-9]{2}"
_SUBSET_PATTERNS = {
    subset: re.compile(
        rf"(?:(?:{_QUALIFIER_WORDS})[ _-])?(?:{words})(?:[ _-]?(?:{_QUALIFIER_WORDS})){{0,2}}", re.I
    )
    for subset, words in _SUBSET_WORDS.items()
}


def parse_subset_name(name: str) -> str | None:
    """Return TRAIN, VALIDATION or TEST for a name such as "valid" or "Training Set", or None."""
    return next(
        (subset for subset, pattern in _SUBSET_PATTERNS.items() if pattern.fullmatch(name)), None
    )


def has_several_subsets(subsets: set[str | None]) -> bool:
    """Return whether ``subsets`` contains at least two of TRAIN, VALIDATION and TEST."""
    return len(subsets - {None}) > 1


def apply_split(
    dataset: Dataset, entries: list[Entry], root: Path, is_classification: bool, include_test: bool
) -> None:
    """Set ``dataset.folds`` or ``dataset.held_out`` from the fold column or directory names.

    If ``is_classification``, the split is used only if every held-out class also has training
    images. With ``include_test``, no image is held out.
    """
    subsets = _infer_subsets(entries, root)
    if any(entry.fold for entry in entries):
        for entry in entries:
            if not entry.fold:
                raise ValueError(
                    f"{entry.location} has no fold. Give every row a fold, or remove the fold "
                    "column."
                )
        if all(fold_subsets := [parse_subset_name(entry.fold) for entry in entries]):
            subsets = fold_subsets
        else:
            dataset.folds = [entry.fold for entry in entries]
            dataset.details.append(format_count(len(set(dataset.folds)), "predefined fold"))
    if include_test:
        return
    if TEST in subsets:
        dataset.in_test_part = [subset == TEST for subset in subsets]
    if dataset.folds or not has_several_subsets(set(subsets)):
        return
    held_out_subset = TEST if TEST in subsets else VALIDATION
    held_out = [subset == held_out_subset for subset in subsets]
    labels_and_flags = list(zip((entry.label for entry in entries), held_out, strict=True))
    training_labels = {label for label, is_held_out in labels_and_flags if not is_held_out}
    held_out_labels = {label for label, is_held_out in labels_and_flags if is_held_out}
    if not is_classification:
        training_labels = held_out_labels
    if len(training_labels) > 1 and not held_out_labels & training_labels:
        raise ValueError(
            f"The {held_out_subset} subset of {root} has {', '.join(sorted(held_out_labels)[:3])}, "
            f"but none of the classes {', '.join(sorted(training_labels)[:3])}. Use the same class "
            "names in every subset; or if this subset has no labels, pass only the training "
            "subset."
        )
    if unseen_labels := sorted(held_out_labels - training_labels):
        ellipsis = ", ..." if len(unseen_labels) > 5 else ""
        dataset.notes.append(
            f"Only the {held_out_subset} subset has {', '.join(unseen_labels[:5])}{ellipsis}, so "
            "the split is ignored, and `evaluate` uses all the images."
        )
    else:
        dataset.held_out = held_out
        dataset.details.append(
            f"a predefined split, whose {held_out_subset} subset of {sum(held_out):,} is held out"
        )


def _infer_subsets(entries: list[Entry], root: Path) -> list[str | None]:
    """Return each entry's subset from its directory names, ignoring a name equal to its label."""
    directories = {entry.file.parent for entry in entries}
    # Use relpath, because a table may list absolute paths or paths that start with "..".
    names = {
        directory: Path(os.path.relpath(directory, root)).parts
        for directory in directories
        if directory.absolute().drive == root.absolute().drive
    }
    candidates = (
        [n for n in names.get(entry.file.parent, ()) if normalize_text(n) != entry.label]
        for entry in entries
    )
    return [next(filter(None, map(parse_subset_name, candidate)), None) for candidate in candidates]
