"""The `Dataset` class: image files with their labels, groups, split and masks."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from qsvd.datasets.formatting import format_count
from qsvd.images.annotations.regions import Annotation
from qsvd.images.sources import Masked

_MAX_CLASSES_SHOWN = 12


class Entry(NamedTuple):
    """One image and its metadata. An empty string means that the field is absent.

    ``location`` is the table row or the directory that gave the label, for error messages.
    """

    location: str
    file: Path
    label: str = ""
    group: str = ""
    fold: str = ""
    mask: Path | None = None
    defect_masks: tuple[Path | Annotation, ...] = ()


@dataclass
class Dataset:
    """Image files with their labels, groups, split and defect masks.

    Attributes
    ----------
    images : list of Path or Masked
    labels : list of str, or of float for the target "number"
        With ``labelled=False``, an image without a label has an empty string.
    groups, folds : list of str, or None
    held_out : list of bool, or None
        For a predefined split, whether each image is held out for evaluation.
    defect_masks : list, or None
        For each image a Path, None, a tuple of the Paths of several masks, or the regions from
        an annotation file, which are rasterised when they are used.
    table : Path or None
        The path of the label table, or of the first table if there are several.
    notes : list of str
        Warnings about skipped files and ignored columns, for `summary`.
    details : list of str
        Phrases for `summary` that give the source of the labels and of the split.
    unit : str
        The unit of numeric labels, such as "%", or an empty string.
    in_test_part : list of bool, or None
        Whether each image is in the test subset. Unlike ``held_out``, it is set even if `evaluate`
        ignores the predefined split, as it does if a class occurs only in the test subset.
    annotation_files : list of Path
        The COCO, LabelMe and YOLO files that were read, and the files of YOLO class names.
    """

    images: list[Path | Masked]
    labels: list[Any]
    groups: list[str] | None = None
    folds: list[str] | None = None
    held_out: list[bool] | None = None
    defect_masks: list[Any] | None = None
    table: Path | None = None
    notes: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list, compare=False)
    unit: str = ""
    in_test_part: list[bool] | None = None
    annotation_files: list[Path] = field(default_factory=list)

    def list_files(self) -> list[Path]:
        """Return the paths of the label table, the annotation files, the images and all masks."""
        files: list[object] = [self.table, *self.annotation_files]
        for masks in self.defect_masks or ():
            files += masks if isinstance(masks, tuple) else (masks,)
        for image in self.images:
            files += (image.image, image.mask) if isinstance(image, Masked) else (image,)
        return [file for file in files if isinstance(file, Path)]

    def training_part(self) -> "Dataset":
        """Return the data set without its held-out images and its test subset."""
        return self._select_part(is_test=False)

    def get_test_part(self) -> "Dataset":
        """Return the images that `training_part` omits, or all of them if there is no split."""
        return self._select_part(is_test=True)

    def _select_part(self, is_test: bool) -> "Dataset":
        test_flags = self.held_out or self.in_test_part
        if test_flags is None:
            return self
        columns: dict[str, Any] = {
            name: (column := getattr(self, name))
            and [value for value, flag in zip(column, test_flags, strict=True) if flag == is_test]
            for name in ("images", "labels", "groups", "folds", "defect_masks")
        }
        return replace(self, held_out=None, in_test_part=None, **columns)

    def summary(self) -> str:
        """Return a one-line description of the images, their labels and the skipped files."""
        description = format_count(len(self.images), "image")
        if self.labels and isinstance(self.labels[0], float):
            label_range = f"{min(self.labels):.9g} to {max(self.labels):.9g} {self.unit}"
            description += f" with labels from {label_range.rstrip()}"
        elif class_sizes := sorted(Counter(filter(None, self.labels)).items()):
            class_texts = [f"{label}: {size}" for label, size in class_sizes[:_MAX_CLASSES_SHOWN]]
            ellipsis = ", ..." if len(class_sizes) > len(class_texts) else ""
            description += f" in {format_count(len(class_sizes), 'class')}"
            description += f" ({', '.join(class_texts)}{ellipsis})"
        return " ".join([f"Found {'; '.join([description, *self.details])}.", *self.notes])
