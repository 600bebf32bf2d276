"""Selects the source of a directory's labels: tables, class directories, annotations or none."""

import re
from contextlib import suppress
from pathlib import Path

from qsvd.datasets.annotation_labels import attach_annotations, fill_labels, label_by_annotations
from qsvd.datasets.annotation_pairing import AnnotationIndex, index_directory
from qsvd.datasets.class_directories import NoClassesError, label_by_directories
from qsvd.datasets.dataset import Dataset, Entry
from qsvd.datasets.formatting import format_count
from qsvd.datasets.listing import DirectoryListing
from qsvd.datasets.mask_files import DEFECT_MAP_PATTERN
from qsvd.datasets.mask_pairing import attach_defect_masks
from qsvd.datasets.splits import TRAIN, VALIDATION, parse_subset_name
from qsvd.images.annotations.regions import GOOD_LABEL
from qsvd.images.annotations.unsupported import make_format_error

_IMAGE_DIRECTORY = re.compile(r"(jpe?g|png)?images|imgs?", re.IGNORECASE)


def label_images(
    dataset: Dataset,
    table_entries: list[Entry],
    files: list[Path],
    masks: set[Path],
    listing: DirectoryListing,
    target: str,
) -> list[Entry]:
    """Return ``table_entries`` and entries for ``files``, all labelled, with their defect masks.

    The labels' source and the skipped files are recorded in ``dataset``.
    """
    root, is_anomaly = listing.root, target == "anomaly"
    good_files = _select_unclassified_files(files, masks, root) if is_anomaly else []
    files = sorted(set(files) - set(good_files))
    entries = [*table_entries, *(Entry(str(file), file) for file in good_files)]
    try:
        class_entries, notes = label_by_directories(files, root, True) if files else ([], [])
    except NoClassesError:
        if table_entries or target == "number" or not (index := _require_index(listing)).files:
            raise
        return label_by_annotations(dataset, index, files + good_files, root)
    if all(entry.label for entry in entries):
        index = _read_optional_index(dataset, listing) if target != "number" else AnnotationIndex()
        if not entries and _is_wrapper_directory(class_entries, index):
            return label_by_annotations(dataset, index, files, root)
    else:
        index = _require_index(listing)
        if index.files and not (table_entries or class_entries):
            return label_by_annotations(dataset, index, good_files, root)
    if class_entries:
        dataset.details.append("labels from the directory names")
    dataset.notes += notes
    entries += attach_defect_masks(class_entries, masks, root)
    if index.annotations and not all(entry.label for entry in entries):
        return fill_labels(dataset, index, entries)
    entries = label_remaining_as_good(dataset, entries, root)
    return attach_annotations(dataset, index, entries) if index.files else entries


def label_remaining_as_good(dataset: Dataset, entries: list[Entry], root: Path) -> list[Entry]:
    """Label the entries that have no label as good. Raise ValueError if they appear not to be."""
    if not (unlabeled := [entry for entry in entries if not entry.label]):
        return entries
    class_names: set[str] = set()
    with suppress(ValueError):  # The files may be outside ``root``, or in no class directories.
        class_entries, _ = label_by_directories([entry.file for entry in unlabeled], root, True)
        class_names = {entry.label.casefold() for entry in class_entries}
    if GOOD_LABEL in class_names and len(class_names) > 1:
        raise ValueError(
            f"{dataset.table or root} has no label column, but lists images in the directories "
            f"{GOOD_LABEL} and {min(class_names - {GOOD_LABEL})}. Add a label column."
        )
    if entry := next((entry for entry in unlabeled if entry.defect_masks), None):
        raise ValueError(f"{entry.location} has a defect_mask but no label. Add a label column.")
    dataset.details.append(f"{format_count(len(unlabeled), 'unlabelled image')} assumed good")
    return [entry._replace(label=entry.label or GOOD_LABEL) for entry in entries]


def _select_unclassified_files(files: list[Path], masks: set[Path], root: Path) -> list[Path]:
    """Return the images outside class directories that the target "anomaly" assumes to be good.

    Beside class directories or masks, only those of the training and validation subsets qualify.
    """
    subsets_by_file = {}
    for file in files:
        names = [n for n in file.relative_to(root).parts[:-1] if not _IMAGE_DIRECTORY.fullmatch(n)]
        if all(subsets := set(map(parse_subset_name, names))):
            subsets_by_file[file] = subsets
    if len(subsets_by_file) == len(files):
        # Masks suggest that some of the images are defective.
        return files if all(DEFECT_MAP_PATTERN.search(mask.name) for mask in masks) else []
    class_directories = {f.relative_to(root).parts[:-1] for f in files if f not in subsets_by_file}
    if not all(parse_subset_name(names[0]) for names in class_directories):
        return []
    classified_subsets = {parse_subset_name(names[0]) for names in class_directories}
    good_subsets = {TRAIN, VALIDATION} - classified_subsets
    return [file for file, subsets in subsets_by_file.items() if subsets & good_subsets]


def _require_index(listing: DirectoryListing) -> AnnotationIndex:
    """Read annotations that the labels depend on, so that an unreadable one is an error."""
    index = index_directory(listing)
    if index.unsupported_files and not index.files:
        raise make_format_error(index.unsupported_files[0]) from None
    return index


def _read_optional_index(dataset: Dataset, listing: DirectoryListing) -> AnnotationIndex:
    """Read annotations that the labels do not depend on. An error becomes a note."""
    try:
        return _require_index(listing)
    except ValueError as error:
        dataset.notes.append(f"Ignored the annotations: {error}")
        return AnnotationIndex()


def _is_wrapper_directory(entries: list[Entry], index: AnnotationIndex) -> bool:
    """Return whether the only class directory merely holds annotated images, as "train" may."""
    labels = {entry.label.casefold() for entry in entries}
    categories = {
        region.category.casefold() for item in index.annotations.values() for region in item.regions
    }
    return bool(index.annotations) and len(labels) == 1 and not labels & {GOOD_LABEL, *categories}
