"""Parses YOLO text files, which have one line for each region, and finds their class names."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from qsvd.images.annotations.files import read_prefix, read_text, translate_errors
from qsvd.images.annotations.regions import (
    Annotation,
    Region,
    parse_category,
    parse_coordinates,
    select_defects,
)
from qsvd.images.errors import ImageError

_FORMAT_NAME = "YOLO text"
_FIRST_LINE = re.compile(r"\s*[0-9]+(\.0*)?([ \t]+[-+]?\.?[0-9][0-9.eE+-]*){4}")
_NAME_LIST = re.compile(r"_?classes\.txt|.+\.names|_darknet\.labels", re.IGNORECASE)
_NAMES_KEY = re.compile(r"^names *:", re.MULTILINE)
_MAX_YAML_BYTES = 2**20
# Tools write slightly more than 1, or less than 0, for a region that crosses the image's edge.
_MAX_OVERSHOOT = 0.25


class ClassNames(NamedTuple):
    """The name for each class index, and the file that defines them."""

    path: Path
    names: dict[int, str]


def is_yolo(path: Path) -> bool:
    """Return whether a text file starts with a class index and at least four numbers."""
    return bool(_FIRST_LINE.match(read_prefix(path)))


def read_yolo(path: Path, class_names: ClassNames | None) -> Annotation:
    """Read a file of boxes or polygons. Without ``class_names``, class 0 is named "class 0"."""
    regions = []
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if fields := line.split():
            with translate_errors(f"{path}, line {line_number}", _FORMAT_NAME):
                regions.append(_parse_region(fields, class_names))
    return Annotation(path, select_defects(regions), is_normalized=True)


def find_class_names(directory: Path) -> ClassNames | None:
    """Read the class names for the text files in ``directory``, from it or the nearest ancestor.

    The search ends two levels above a directory named "labels", or else above ``directory``.
    """
    ancestor_names = [name.casefold() for name in Path(os.path.abspath(directory)).parts[::-1]]  # noqa: PTH100
    max_depth = 2 + (ancestor_names.index("labels") if "labels" in ancestor_names else 0)
    for depth in range(max_depth + 1):
        ancestor = Path(os.path.normpath(directory.joinpath(*[os.pardir] * depth)))
        files = sorted(file for file in ancestor.glob("*") if not file.name.startswith("."))
        if candidates := list(filter(None, map(_read_class_names, files))):
            first, *others = candidates
            if other := next((other for other in others if other.names != first.names), None):
                raise ImageError(
                    f"{first.path} and {other.path} give different YOLO class names. Remove the "
                    "outdated file."
                )
            return first
    return None


def _read_class_names(path: Path) -> ClassNames | None:
    """Return the names in a list of classes or a data.yaml, and None for any other file."""
    if _NAME_LIST.fullmatch(path.name):
        lines = enumerate(read_text(path).splitlines())
        return ClassNames(path, {index: line.strip() for index, line in lines if line.strip()})
    if path.suffix.lower() not in (".yaml", ".yml") or not _NAMES_KEY.search(read_prefix(path)):
        return None
    import yaml

    with translate_errors(path, "YAML"):
        try:
            # BaseLoader keeps every scalar as text, so that a class named "no" is not False.
            document = yaml.load(read_text(path, _MAX_YAML_BYTES), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from None
        if "kpt_shape" in document:
            raise ImageError(
                f"{path} describes YOLO pose keypoints, which qsvd does not read. Export boxes or "
                "polygons instead."
            )
        names = document["names"]
        if isinstance(names, str):
            raise ValueError(f"names is {names!r:.40}, not a list")
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return ClassNames(path, {int(index): parse_category(name) for index, name in pairs})


def _parse_region(fields: list[str], class_names: ClassNames | None) -> Region:
    index, *values = map(float, fields)
    if index < 0 or not index.is_integer():
        raise ValueError(f"the class index is {fields[0]}")
    if class_names and int(index) not in class_names.names:
        raise ValueError(f"the class index {int(index)} is not in {class_names.path}")
    category = class_names.names[int(index)] if class_names else f"class {int(index)}"
    if len(values) < 4 or len(values) % 2:
        raise ValueError(
            f"it has {len(values)} coordinates, but a box has 4, and a polygon has 2 for each "
            "vertex, without a confidence"
        )
    for value in values:
        if not -_MAX_OVERSHOOT <= value <= 1 + _MAX_OVERSHOOT:
            raise ValueError(f"the coordinate {value:g} is not a fraction of the image's size")
    if len(values) > 4:
        return Region(category, "polygon", parse_coordinates(values))
    x, y, width, height = values
    corners = (x - width / 2, y - height / 2), (x + width / 2, y + height / 2)
    return Region(category, "box", corners)
