"""Parses COCO JSON, and matches the images that it lists to files."""

import cmath
import math
import os
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from qsvd.images.annotations.files import translate_errors
from qsvd.images.annotations.regions import (
    Annotation,
    Region,
    parse_category,
    parse_coordinates,
    parse_points,
    parse_shape,
    select_defects,
)

_FORMAT_NAME = "COCO JSON"


def is_coco(document: Any) -> bool:
    """Return whether a parsed JSON file is COCO's format for object instances."""
    return (
        isinstance(document, dict)
        and all(isinstance(document.get(k), list) for k in ("images", "annotations", "categories"))
        and not any(isinstance(a, dict) and "segments_info" in a for a in document["annotations"])
    )


def parse_coco(document: Any, path: Path) -> dict[str, Annotation]:
    """Return the annotation of each listed image, by its ``file_name`` with forward slashes."""
    with translate_errors(path, _FORMAT_NAME):
        categories, images = (_index_by_id(document, key) for key in ("categories", "images"))
        names = {key: image["file_name"].replace("\\", "/") for key, image in images.items()}
        annotations = {
            names[key]: Annotation(path, (), parse_shape(image.get("height"), image.get("width")))
            for key, image in images.items()
        }
    regions: dict[str, list[Region]] = {name: [] for name in annotations}
    for index, record in enumerate(document["annotations"]):
        with translate_errors(f"{path}, annotations[{index}]", _FORMAT_NAME):
            for key, records in (("image_id", images), ("category_id", categories)):
                if str(record[key]) not in records:
                    raise ValueError(f"the {key} {record[key]} is not defined")
            category = parse_category(categories[str(record["category_id"])]["name"])
            regions[names[str(record["image_id"])]] += _parse_regions(record, category)
    return {
        name: replace(annotation, regions=select_defects(regions[name]))
        for name, annotation in annotations.items()
    }


def locate_image(path: Path, file_name: str) -> Path | None:
    """Return the file for a ``file_name`` of the COCO file ``path``, if it is in a usual location.

    For example, the images of annotations/instances_val.json are in images/val, val or images.
    """
    subset = path.stem.removeprefix("instances_")
    directories = [path.parent, path.parent / "images" / subset, path.parent / subset]
    directories.append(path.parent / "images")
    if (root := get_export_root(path)) != path.parent:
        directories += [root / "images" / subset, root / subset, root / "images", root]
    return next(filter(os.path.isfile, (d / file_name for d in directories)), None)


def get_export_root(path: Path) -> Path:
    """Return the directory that contains the COCO file ``path`` and, normally, its images."""
    if path.absolute().parent.name.casefold() in ("annotations", "annotation"):
        return Path(os.path.normpath(path.parent / os.pardir))
    return path.parent


def split_path(path: str | Path) -> list[str]:
    """Return the case-folded components of ``path``, from the file name to the root."""
    text = unicodedata.normalize("NFC", str(path)).casefold().replace("\\", "/")
    return list(PurePosixPath(text).parts[::-1]) or [""]


def select_closest_paths(path: str | Path, candidates: Iterable[str]) -> list[str]:
    """Return the ``candidates`` that have the most trailing components in common with ``path``."""
    components, counts = split_path(path), {}
    for candidate in candidates:
        pairs = list(zip(components, split_path(candidate), strict=False))
        counts[candidate] = next((i for i, (a, b) in enumerate(pairs) if a != b), len(pairs))
    max_count = max(counts.values(), default=0)
    return [candidate for candidate, count in counts.items() if count == max_count > 0]


def _index_by_id(document: Any, key: str) -> dict[str, Any]:
    records: dict[str, Any] = {}
    for record in document[key]:
        if records.setdefault(str(record["id"]), record) != record:
            raise ValueError(f"two {key} have the id {record['id']}")
    return records


def _parse_regions(record: Any, category: str) -> list[Region]:
    """Return the regions of a record's segmentation, or else of its bounding box."""
    segmentation = record.get("segmentation") or []
    if isinstance(segmentation, dict):
        counts, (height, width) = segmentation["counts"], segmentation["size"]
        data = counts if isinstance(counts, str) else tuple(map(int, counts))
        return [Region(category, "runs", parse_points([(width, height)]), data)]
    if not isinstance(segmentation, list):
        raise ValueError(f"the segmentation is {segmentation!r:.40}")
    is_flat = segmentation and not isinstance(segmentation[0], list)
    if polygons := list(filter(None, [segmentation] if is_flat else segmentation)):
        return [Region(category, "polygon", parse_coordinates(values)) for values in polygons]
    left, top, width, height = map(float, record["bbox"])
    if min(width, height) < 0:
        raise ValueError(f"the bbox has the size {width:g} x {height:g}")
    # CVAT stores a rotated box as the unrotated one, with a clockwise angle about its centre.
    attributes = record.get("attributes")
    if isinstance(attributes, dict) and (degrees := float(attributes.get("rotation") or 0)):
        center = complex(left + width / 2, top + height / 2)
        corners = [
            center + complex(x * width, y * height) * cmath.rect(0.5, math.radians(degrees))
            for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))
        ]
        return [Region(category, "polygon", parse_points((z.real, z.imag) for z in corners))]
    return [Region(category, "box", parse_points([(left, top), (left + width, top + height)]))]
