"""Reads a data set from a directory, a label table or a COCO file."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from qsvd.datasets.annotation_labels import label_by_annotations
from qsvd.datasets.annotation_pairing import index_coco_file
from qsvd.datasets.class_directories import label_by_directories
from qsvd.datasets.dataset import Dataset, Entry
from qsvd.datasets.formatting import format_count, format_skipped_files
from qsvd.datasets.label_sources import label_images, label_remaining_as_good
from qsvd.datasets.label_tables import LabelTable, is_label_table, join_tables, read_label_table
from qsvd.datasets.labels import (
    canonicalize_label,
    check_label_spellings,
    reject_continuous_labels,
)
from qsvd.datasets.listing import DirectoryListing, is_hidden, is_image
from qsvd.datasets.numbers import read_numbers
from qsvd.datasets.roles import check_roles
from qsvd.datasets.splits import TRAIN, apply_split, parse_subset_name
from qsvd.datasets.tables import TABLE_SUFFIXES, MissingColumnError, read_table
from qsvd.images.annotations.coco import get_export_root
from qsvd.images.annotations.unsupported import identify_unsupported_format, make_format_error
from qsvd.images.sources import Masked

_TARGETS = ("class", "number", "anomaly")
_GROUP_HEADER_PATTERN = re.compile(
    "group|specimen|sample|subject|patient|animal|batch|^lot", re.IGNORECASE
)


def read_dataset(
    path: str | os.PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    labelled: bool = True,
    unlisted: bool = False,
    target: str = "class",
    include_test: bool = False,
) -> Dataset:
    """Read the images, labels, groups, folds and split of a directory or a label table.

    Parameters
    ----------
    path : str or path-like
        A directory of class directories, a directory of train, val and test subsets, or a
        directory that contains ``labels.csv``, ``labels.xlsx``, ``metadata.csv`` or
        ``_classes.csv``, or annotations as COCO JSON, LabelMe JSON or YOLO text. Alternatively,
        the path of a label table with any name, or of a COCO file.
    columns : dict of str to str, optional
        Maps a role ("file", "label", "group", "fold", "mask" or "defect_mask") to a column name.
    labelled : bool
        If false, images need no label, and ``path`` may be one image.
    unlisted : bool
        Whether to include, without labels, the images that the directory's table does not list.
    target : {"class", "number", "anomaly"}
        Whether the labels or directory names are classes or numbers. "anomaly" reads classes, but
        always keeps a predefined split, and labels the images "good" if nothing gives them labels.
    include_test : bool
        Whether to ignore a predefined split, so that ``training_part()`` keeps the test images.

    Returns
    -------
    Dataset
        Its ``summary()`` describes the images that were found and the files that were skipped.

    Examples
    --------
    >>> from pathlib import Path
    >>> for name in ("fresh", "stale"):
    ...     Path("photos", name).mkdir(parents=True)
    ...     Path("photos", name, "1.jpg").touch()
    >>> read_dataset("photos").labels
    ['fresh', 'stale']
    """
    source, columns = Path(path), columns or {}
    check_roles(columns)
    if target not in _TARGETS:
        raise ValueError(f"The target is {target!r}. Give class, number or anomaly.")
    if not source.exists():
        raise ValueError(f"{source} does not exist. Pass a directory of images, or a label table.")
    if source.is_dir():
        listing = DirectoryListing(source)
        try:
            tables = _read_directory_tables(listing, columns, labelled, True)
        except MissingColumnError:
            if target != "anomaly":
                raise
            tables = _read_directory_tables(listing, columns, labelled, False)
        dataset, entries = _read_directory(
            listing, tables, bool(columns), labelled, unlisted, target
        )
    elif source.suffix.lower() == ".json":
        listing, tables = DirectoryListing(get_export_root(source)), []
        dataset, entries = _read_coco_file(source, listing, bool(columns), target)
        # A file that covers only the test subset was selected explicitly, so use its images.
        include_test = include_test or len({entry.fold for entry in entries} - {""}) == 1
    elif identify_unsupported_format(source):
        raise make_format_error(source)
    elif not is_image(source):
        listing = DirectoryListing(source.parent)
        tables = [read_label_table(source, listing, columns, labelled, target != "anomaly")]
        dataset, entries = _build_dataset_from_tables(tables, labelled)
        if labelled and target == "anomaly":
            entries = label_remaining_as_good(dataset, entries, listing.root)
            _populate_dataset(dataset, entries)
        dataset.notes += format_skipped_files(
            _find_unlisted_images(dataset), "image", "that the table does not list"
        )
    elif labelled:
        raise ValueError(
            f"{source} is a single image. Pass a directory of classes, or a label table."
        )
    else:
        return Dataset([source], [""])
    if labelled and target == "number":
        locations = [f"{entry.location}: the label" for entry in entries]
        decimal_mark = tables[0].decimal_mark if tables else "."
        dataset.labels, dataset.unit = read_numbers(dataset.labels, locations, decimal_mark)
    elif labelled:
        _check_mask_coverage(entries)
        if dataset.table:
            reject_continuous_labels(entries)
        check_label_spellings(entries)
    if not (labelled and target == "number"):
        # Convert each NumericCell to a plain str.
        dataset.labels = list(map(str, dataset.labels))
    if labelled and dataset.defect_masks:
        dataset.details.append(
            format_count(sum(len(e.defect_masks) for e in entries), "defect mask")
        )
    if labelled:
        apply_split(dataset, entries, listing.root, target == "class", include_test)
    return dataset


def _read_coco_file(
    path: Path, listing: DirectoryListing, has_columns: bool, target: str
) -> tuple[Dataset, list[Entry]]:
    index = index_coco_file(path, listing)
    if has_columns or target == "number":
        option = "--column" if has_columns else "--target number"
        raise ValueError(f"{path} is a COCO file, so {option} does not apply. Pass a label table.")
    dataset = Dataset([], [])
    entries = label_by_annotations(dataset, index, [], listing.root)
    _populate_dataset(dataset, entries)
    dataset.notes += format_skipped_files(
        _find_unlisted_images(dataset), "image", "that the COCO file does not list"
    )
    return dataset, entries


def _read_directory(
    listing: DirectoryListing,
    tables: list[LabelTable],
    has_columns: bool,
    require_labels: bool,
    include_unlisted: bool,
    target: str,
) -> tuple[Dataset, list[Entry]]:
    root = listing.root
    if tables:
        dataset, entries = _build_dataset_from_tables(tables, require_labels)
        listed_paths = {os.path.normpath(file) for file in dataset.list_files()}
        remaining_files = [
            file for file in listing.images if os.path.normpath(file) not in listed_paths
        ]
    elif has_columns and require_labels:
        raise ValueError(
            f"{root} contains no labels.csv, so --column does not apply. Pass the label table "
            "instead of the directory."
        )
    elif not listing.images:
        raise ValueError(f"{root} contains no images. Pass a directory of JPEG, PNG or TIFF files.")
    else:
        dataset, entries, remaining_files = Dataset([], []), [], listing.images
    masks = [file for file in remaining_files if file in listing.masks]
    raw_files = [file for file in remaining_files if file in listing.raw_files]
    remaining_files = sorted(set(remaining_files) - {*masks, *raw_files})
    # A table applies only to the images under its own directory: for example, train/ may have a
    # labels.csv while test/ has class directories.
    unlisted_files = [
        f for f in remaining_files if any(f.is_relative_to(table.path.parent) for table in tables)
    ]
    uncovered_files = sorted(set(remaining_files) - set(unlisted_files))
    # Beside a table, images are used only from class directories inside a subset, or for the target
    # "anomaly" from a training subset of good images.
    min_depth = 1 if target == "anomaly" and _has_training_images(uncovered_files, root) else 2
    if tables and not any(len(f.relative_to(root).parts) > min_depth for f in uncovered_files):
        unlisted_files, uncovered_files = remaining_files, []
    if require_labels:
        entries = label_images(dataset, entries, uncovered_files, set(masks), listing, target)
    elif uncovered_files:
        directory_entries, notes = label_by_directories(uncovered_files, root, False)
        entries += directory_entries
        dataset.notes += notes
        if any(entry.label for entry in directory_entries):
            dataset.details.append("labels from the directory names")
    if include_unlisted:
        entries += [Entry(str(file), file) for file in unlisted_files]
    else:
        dataset.notes += format_skipped_files(
            unlisted_files, "image", "that the table does not list"
        )
    if not entries:
        raise ValueError(
            f"{root} contains only masks. Pass the directory that contains the images."
        )
    _populate_dataset(dataset, entries)
    dataset.notes += format_skipped_files(sorted({*masks} - {*dataset.list_files()}), "mask")
    dataset.notes += format_skipped_files(
        raw_files, "raw file", "with a readable image of the same name"
    )
    _note_other_files(dataset, listing, {table.path for table in tables}, require_labels)
    return dataset, entries


def _has_training_images(files: list[Path], root: Path) -> bool:
    return any(parse_subset_name(file.relative_to(root).parts[0]) == TRAIN for file in files)


def _read_directory_tables(
    listing: DirectoryListing,
    columns: Mapping[str, str],
    require_labels: bool,
    require_label_column: bool,
) -> list[LabelTable]:
    """Read the label tables in the root directory and in its train, val and test directories.

    A table named ``metadata`` that lacks a required column is ignored if it lists no image, or if
    its directory or a parent directory has a valid label table.
    """
    tables, failures = [], []
    for file in filter(is_label_table, listing.files):
        directories = file.relative_to(listing.root).parts[:-1]
        if len(directories) < 2 and all(map(parse_subset_name, directories)):
            try:
                tables.append(
                    read_label_table(file, listing, columns, require_labels, require_label_column)
                )
            except MissingColumnError as error:
                failures.append((file, error))
    for table in tables:
        if require_labels and {"probability", "unfamiliar"} <= set(table.unused_headers):
            raise ValueError(
                f"{table.path} contains a model's predictions, not verified labels. Move the file; "
                "or check its labels and then delete its columns probability and unfamiliar."
            )
    for file, failure in failures:
        is_redundant = any(file.is_relative_to(table.path.parent) for table in tables)
        if file.stem.lower() != "metadata" or (not is_redundant and _lists_images(file, listing)):
            raise failure
    return sorted(tables, key=lambda table: len(table.path.parts))


def _lists_images(file: Path, listing: DirectoryListing) -> bool:
    try:
        rows = read_table(file, len, "").rows[:100]
    except MissingColumnError:
        return False
    return any(listing.find_files(cell, file.parent) for row in rows for cell in row.cells if cell)


def _build_dataset_from_tables(
    tables: list[LabelTable], require_labels: bool
) -> tuple[Dataset, list[Entry]]:
    entries = join_tables(tables) if require_labels or len(tables) > 1 else [*tables[0].entries]
    dataset = Dataset([], [], table=tables[0].path)
    _populate_dataset(dataset, entries)
    dataset.details.append(f"the table {' and '.join(str(table.path) for table in tables)}")
    all_headers = [header for table in tables for header in table.unused_headers]
    if unused_headers := list(dict.fromkeys(all_headers)):
        noun = "columns" if len(unused_headers) > 1 else "column"
        dataset.details[-1] += f", ignoring its {noun} {', '.join(unused_headers)[:200]}"
    dataset.notes += [note for table in tables for note in table.notes]
    if require_labels and dataset.groups:
        dataset.details.append(format_count(len(set(dataset.groups)), "group"))
        if ungrouped_count := sum(not entry.group for entry in entries):
            dataset.notes.append(
                f"Each row without a group ({ungrouped_count:,}) counts as a separate specimen."
            )
    elif require_labels and (
        header := next(filter(_GROUP_HEADER_PATTERN.search, unused_headers), None)
    ):
        dataset.notes.append(
            f"If the column {header} identifies the specimen, add --column "
            f"group={shlex.quote(header)}."
        )
    return dataset, entries


def _populate_dataset(dataset: Dataset, entries: list[Entry]) -> None:
    dataset.images = [Masked(e.file, e.mask) if e.mask else e.file for e in entries]
    dataset.labels = [entry.label for entry in entries]
    if any(entry.group for entry in entries):
        # Merge variant spellings of a group name. Merging two groups by mistake is harmless,
        # whereas splitting one group across folds biases the score optimistically.
        group_by_key = {
            canonicalize_label(entry.group): entry.group.casefold() for entry in entries[::-1]
        }
        dataset.groups = [
            group_by_key[canonicalize_label(entry.group)] or f"Row {row_number}"
            for row_number, entry in enumerate(entries, 1)
        ]
    if any(entry.defect_masks for entry in entries):
        dataset.defect_masks = [
            masks if len(masks) > 1 else masks[0] if masks else None
            for masks in (entry.defect_masks for entry in entries)
        ]


def _check_mask_coverage(entries: list[Entry]) -> None:
    """Raise ValueError if masks are far more common in one class, which would leak the label."""
    class_sizes = Counter(entry.label for entry in entries)
    mask_counts = Counter(entry.label for entry in entries if entry.mask)
    fractions = {label: mask_counts[label] / size for label, size in class_sizes.items()}
    min_label, max_label = (select(fractions, key=fractions.__getitem__) for select in (min, max))
    if mask_counts[max_label] > 2 and fractions[max_label] > max(0.2, 4 * fractions[min_label]):
        raise ValueError(
            f"The mask column is filled for {mask_counts[max_label]} of the "
            f"{class_sizes[max_label]} images of {max_label!r}, but for {mask_counts[min_label]} "
            f"of the {class_sizes[min_label]} images of {min_label!r}, which would leak the label. "
            "If the masks mark defects, name the column defect_mask; otherwise give every image a "
            "mask."
        )


def _find_unlisted_images(dataset: Dataset) -> list[Path]:
    """Return the images that the table does not list, in the directories of the listed images."""
    listed_paths = set(dataset.list_files())
    parents = {file.parent for file in listed_paths - {dataset.table, *dataset.annotation_files}}
    directories = filter(os.path.isdir, parents)
    sibling_files = (
        file for directory in sorted(directories) for file in sorted(directory.iterdir())
    )
    return [
        file
        for file in sibling_files
        if is_image(file) and not is_hidden(file) and file not in listed_paths
    ]


def _note_other_files(
    dataset: Dataset, listing: DirectoryListing, table_paths: set[Path], require_labels: bool
) -> None:
    used_paths = {*table_paths, *dataset.list_files()}
    other_files = [file for file in listing.files if not is_image(file) and file not in used_paths]
    tables = [file for file in other_files if file.suffix.lower() in TABLE_SUFFIXES]
    if require_labels:
        dataset.notes += format_skipped_files(
            tables, "table", "that could be passed instead of the directory"
        )
        # Report directories without images, or a class in an unknown file format would be dropped
        # silently.
        other_top_names, image_top_names = [
            {f.relative_to(listing.root).parts[0] for f in files if f.parent != listing.root}
            for files in (other_files, listing.images)
        ]
        imageless_directories = [
            listing.root / name for name in sorted(other_top_names - image_top_names)
        ]
        dataset.notes += format_skipped_files(
            imageless_directories, "directory", "with files but no images"
        )
    if count := len(other_files) - (len(tables) if require_labels else 0):
        dataset.details.append(f"{format_count(count, 'other file')} skipped")
