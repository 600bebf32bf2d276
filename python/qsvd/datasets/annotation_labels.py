"""Derives labels and defect masks from the annotations of a data set."""

import os
import re
from collections import Counter
from pathlib import Path

from qsvd.datasets.annotation_pairing import AnnotationIndex, normalize_path
from qsvd.datasets.dataset import Dataset, Entry
from qsvd.datasets.formatting import format_count, format_list, format_skipped_files
from qsvd.datasets.labels import normalize_text
from qsvd.datasets.splits import parse_subset_name
from qsvd.images.annotations.rasterization import compute_category_areas
from qsvd.images.annotations.regions import GOOD_LABEL, Annotation


def label_by_annotations(
    dataset: Dataset, index: AnnotationIndex, files: list[Path], root: Path
) -> list[Entry]:
    """Return entries for the annotated images, and for those of ``files`` that count as good.

    LabelMe and YOLO need no file for an image without regions, so such an image is good if its
    directory has annotated images. COCO lists every image, so an unlisted one is skipped.
    """
    for path, image_name in index.missing_images:
        if index.files[path] == "COCO" or not index.annotations:
            raise ValueError(
                f"{path} describes the image {image_name[:200]!r}, which is not under {root}. "
                "Export the annotations with their images, or copy the images there."
            )
    if not index.annotations:
        raise ValueError(f"{min(index.files)} lists no images. Export the annotations again.")
    annotated_directories = {
        image.parent for image, item in index.annotations.items() if not index.is_from_coco(item)
    }
    unannotated_files = sorted(set(map(normalize_path, files)) - set(index.annotations))
    good_files = [
        file
        for file in unannotated_files
        if file.parent in annotated_directories or file.parent.name.casefold() == GOOD_LABEL
    ]
    entries = [Entry(str(file), file) for file in sorted([*index.annotations, *good_files])]
    subsets = [_find_subset(entry.file, index, root) for entry in entries]
    if all(subsets):
        entries = [e._replace(fold=subset) for e, subset in zip(entries, subsets, strict=True)]
    dataset.notes += format_skipped_files(
        sorted(set(unannotated_files) - set(good_files)), "image", "that no annotation file covers"
    )
    return fill_labels(dataset, index, entries)


def fill_labels(dataset: Dataset, index: AnnotationIndex, entries: list[Entry]) -> list[Entry]:
    """Return ``entries`` with defect masks, and with each empty label taken from the annotation."""
    unlabeled = {e.file: index.get_annotation(e.file) for e in entries if not e.label}
    dataset.details.append(
        f"labels from the {_format_names(index)} annotations ({GOOD_LABEL} without a defect, "
        "otherwise the category with the largest area)"
    )
    if files := [file for file, annotation in unlabeled.items() if not annotation]:
        dataset.notes.append(
            f"Labelled {format_count(len(files), 'image')} without an annotation file as "
            f"{GOOD_LABEL} (such as {files[0]})."
        )
    if flagged := [item for item in unlabeled.values() if item and item.flags]:
        dataset.notes.append(
            f"Ignored the flags of {format_count(len(flagged), 'image')} (such as "
            f"{flagged[0].flags[0]!r} in {flagged[0].path}); if they are classes, add a labels.csv."
        )
    entries = [e if e.label else _label_entry(e, unlabeled[e.file]) for e in entries]
    return _attach_regions(dataset, index, entries)


def attach_annotations(
    dataset: Dataset, index: AnnotationIndex, entries: list[Entry]
) -> list[Entry]:
    """Return labelled ``entries`` with their annotations as defect masks.

    If most images of every class have regions, those outline the specimens, and are ignored.
    """
    class_sizes = Counter(entry.label for entry in entries)
    marked_counts = Counter(
        entry.label
        for entry in entries
        if (annotation := index.get_annotation(entry.file)) and annotation.regions
    )
    can_have_good_class = len(class_sizes) > 1 or GOOD_LABEL in class_sizes
    if can_have_good_class and all(2 * marked_counts[c] > n for c, n in class_sizes.items()):
        dataset.annotation_files = sorted({*index.files, *index.class_name_files})
        dataset.notes.append(
            f"Ignored the {_format_names(index)} annotations, because they mark most images of "
            "every class, and so do not appear to be defects."
        )
        return entries
    dataset.details.append(f"{_format_names(index)} annotations")
    return _attach_regions(dataset, index, entries)


def _attach_regions(dataset: Dataset, index: AnnotationIndex, entries: list[Entry]) -> list[Entry]:
    """Give each entry that has no defect mask its annotation, and record the files."""
    dataset.annotation_files = sorted({*index.files, *index.class_name_files})
    dataset.details += [f"class names from {path}" for path in sorted(index.class_name_files)]
    if index.missing_images:
        path, image_name = index.missing_images[0]
        dataset.notes.append(
            f"Skipped the annotations of {format_count(len(index.missing_images), 'missing image')}"
            f" (such as {image_name[:200]!r} in {path})."
        )
    annotations = (index.get_annotation(entry.file) for entry in entries)
    return [
        entry._replace(defect_masks=(annotation,))
        if annotation and annotation.regions and not entry.defect_masks
        else entry
        for entry, annotation in zip(entries, annotations, strict=True)
    ]


def _label_entry(entry: Entry, annotation: Annotation | None) -> Entry:
    if not (annotation and annotation.regions):
        return entry._replace(label=GOOD_LABEL)
    categories = sorted({region.category for region in annotation.regions})
    if len(categories) > 1:
        categories.sort(key=compute_category_areas(annotation).__getitem__, reverse=True)
    return entry._replace(location=str(annotation.path), label=normalize_text(categories[0]))


def _find_subset(image: Path, index: AnnotationIndex, root: Path) -> str:
    """Return the subset in the name of the image's COCO file or directories, or "".

    The name of a COCO file counts only if there are several annotation files.
    """
    annotation, names = index.get_annotation(image), []
    if annotation and index.is_from_coco(annotation) and len(index.files) > 1:
        names += re.split(r"[ ._-]", annotation.path.stem)
    if image.absolute().drive == root.absolute().drive:
        directories = Path(os.path.relpath(image.parent, root)).parts
        names += [re.sub(r"^obj_(\w+)_data$", r"\1", name) for name in directories]
    return next(filter(None, map(parse_subset_name, names)), "")


def _format_names(index: AnnotationIndex) -> str:
    return format_list(sorted(set(index.files.values())), "and")
