"""Derives image labels from the names of class directories."""

import re
from collections import defaultdict
from pathlib import Path

from qsvd.datasets.dataset import Entry
from qsvd.datasets.formatting import format_skipped_files
from qsvd.datasets.labels import normalize_text
from qsvd.datasets.mask_files import is_mask_file
from qsvd.datasets.splits import TRAIN, has_several_subsets, parse_subset_name
from qsvd.datasets.tables import TABLE_SUFFIXES

_EXPORT_DIRECTORY_PATTERN = re.compile(
    r"(jpe?g|png)?images|imgs?|segmentation\w+|\w*visuali[sz]ations?|annotations?(_\w+)?|"
    r"leftimg8bit|obj_\w+_data|panoptic_\w+",
    re.IGNORECASE,
)


class NoClassesError(ValueError):
    """The directories are not classes. Callers catch this error to find labels elsewhere."""


def label_by_directories(
    files: list[Path], root: Path, require_labels: bool
) -> tuple[list[Entry], list[str]]:
    """Return an entry for each of ``files``, labelled by its class directory, and any notes.

    With ``require_labels``, images outside a class directory are skipped and reported in the notes.
    """
    directories = _strip_wrapper_directories([file.relative_to(root).parts[:-1] for file in files])
    top_names = {path[0] for path in directories if path}
    subset_names = {top_name for top_name in top_names if parse_subset_name(top_name)}
    has_subset_directories = any(len(path) > 1 and path[0] in subset_names for path in directories)
    if require_labels:
        _reject_ambiguous_layout(
            directories, subset_names, top_names - subset_names, has_subset_directories, root
        )
    entries, unlabeled_files = [], []
    for file, path in zip(files, directories, strict=True):
        # The class directory's path below the root: (class,), (subset, class), or () if absent.
        if not has_subset_directories:
            class_path = path[:1]
        elif len(path) > 1 and path[0] in subset_names:
            class_path = path[:2]
        else:
            class_path = ()
        if class_path or not require_labels:
            class_directory = file.parents[len(path) - len(class_path)]
            entries.append(
                Entry(str(class_directory), file, normalize_text("".join(class_path[-1:])))
            )
        else:
            unlabeled_files.append(file)
    if require_labels:
        _reject_annotation_export(entries, root)
    notes = format_skipped_files(unlabeled_files, "image", "outside any class directory")
    if require_labels and not has_subset_directories:
        notes += _note_shared_subdirectories(directories)
    return entries, notes


def _strip_wrapper_directories(directories: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Remove directory levels that all classes share, such as ``data`` in ``data/a``, ``data/b``.

    Each element of ``directories`` holds the components of one image's parent path.
    """
    paths = set(directories) - {()}
    depth = int(all(parse_subset_name(path[0]) for path in paths))
    nested_paths = [path for path in paths if path[depth:]]
    parents = {path[:depth] for path in nested_paths}
    has_single_child = len({path[: depth + 1] for path in nested_paths}) == len(parents)
    if not (has_single_child and any(path[depth + 1 :] for path in nested_paths)):
        return directories
    # Remove the level at ``depth`` only if it has a single name, or only subset names. Otherwise
    # its names are classes, as "good" and "bad" are in train/good/day1 and test/bad/day2.
    names = {path[depth] for path in nested_paths}
    if len(names) == 1 or all(map(parse_subset_name, names)):
        return _strip_wrapper_directories([p[:depth] + p[depth + 1 :] for p in directories])
    return directories


def _reject_ambiguous_layout(
    directories: list[tuple[str, ...]],
    subset_names: set[str],
    other_names: set[str],
    has_subset_directories: bool,
    root: Path,
) -> None:
    """Raise ValueError if the directories contain no classes, or mix them with train/val/test."""
    subsets = set(map(parse_subset_name, subset_names))
    if not (subset_names or other_names) or (
        not has_subset_directories
        and (TRAIN in subsets or not other_names)
        and has_several_subsets(subsets)
    ):
        table = min((f for f in root.iterdir() if f.suffix.lower() in TABLE_SUFFIXES), default=None)
        raise NoClassesError(
            f"{root} contains images but no classes. Move the images into one subdirectory per "
            "class, add a labels.csv with the columns file and label, or pass a label table "
            "instead of the directory" + (f", such as {table}." if table else ".")
        )
    if has_subset_directories and other_names and not has_several_subsets(subsets):
        raise ValueError(
            f"{root / min(subset_names)} is named as a subset of a split, but "
            f"{root / min(other_names)} is not. Move every class into train, val or test; or if "
            "both directories are classes, rename the first."
        )
    if has_subset_directories:
        return
    for top_name in sorted(other_names):
        paths = [path for path in directories if len(path) > 2 and path[0] == top_name]
        if has_several_subsets({parse_subset_name(path[1]) for path in paths}):
            raise ValueError(
                f"{root / top_name} is a data set with its own split, not a class. Pass that "
                "directory instead, or list its images in a label table."
            )


def _reject_annotation_export(entries: list[Entry], root: Path) -> None:
    """Raise ValueError if the directories are an annotation tool's export of images and masks."""
    files_by_label = defaultdict(list)
    for entry in entries:
        files_by_label[entry.label].append(entry.file)
    export_directories = [
        label for label in files_by_label if _EXPORT_DIRECTORY_PATTERN.fullmatch(label)
    ]
    # VOCdevkit has one export for each year, such as VOC2012/JPEGImages.
    export_directories += [
        f"{entry.label}/JPEGImages" for entry in entries if entry.file.parent.name == "JPEGImages"
    ]
    first_files: dict[frozenset[str], Path] = {}
    for label, files in files_by_label.items():
        # Two directories with the same file stems may contain images and their masks.
        file = files[0]
        other = first_files.setdefault(frozenset(f.stem for f in files), file)
        if file.suffix != other.suffix and is_mask_file(file) != is_mask_file(other):
            export_directories.append(label)
    if export_directories:
        raise NoClassesError(
            f"{root} has the directory {export_directories[0]}, so it appears to be an annotation "
            "tool's export, whose directories are not classes. Add a labels.csv with the columns "
            "file, label and optionally defect_mask, or annotations as COCO JSON, LabelMe JSON or "
            "YOLO text; or if that directory is a class, rename it."
        )


def _note_shared_subdirectories(directories: list[tuple[str, ...]]) -> list[str]:
    """Return a note if all class directories share subdirectories, which may be the classes.

    For example, in ``monday/fresh`` and ``tuesday/fresh`` the days would be taken as the classes.
    """
    children_by_parent = defaultdict(set)
    for top_name, child_name, *_ in (path for path in directories if path[1:]):
        children_by_parent[top_name].add(child_name)
    if len(children_by_parent) < 2:
        return []
    shared_names = sorted(set.intersection(*children_by_parent.values()))
    if len(shared_names) < 2 or any(map(parse_subset_name, shared_names)):
        return []
    return [
        f"The subdirectories {shared_names[0]} and {shared_names[1]} are labelled by their parent "
        "directory; if they are the classes, list the images in a labels.csv."
    ]
