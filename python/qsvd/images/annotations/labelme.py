"""Parses LabelMe JSON, which has one file for each image."""

from pathlib import Path
from typing import Any

from qsvd.images.annotations.files import translate_errors
from qsvd.images.annotations.regions import (
    Annotation,
    Region,
    parse_category,
    parse_points,
    parse_shape,
    select_defects,
)

_POINT_RADIUS = 5  # The radius in pixels of a point in the masks that LabelMe exports.


def is_labelme(document: Any) -> bool:
    """Return whether a parsed JSON file is in LabelMe's format."""
    return (
        isinstance(document, dict)
        and isinstance(document.get("shapes"), list)
        and not {"imagePath", "imageData", "imageHeight"}.isdisjoint(document)
    )


def parse_labelme(document: Any, path: Path) -> Annotation:
    """Return the annotation in a parsed LabelMe file."""
    with translate_errors(path, "LabelMe JSON"):
        return Annotation(
            path,
            select_defects(map(_parse_region, document["shapes"])),
            parse_shape(document.get("imageHeight"), document.get("imageWidth")),
            is_oriented=True,
            flags=tuple(name for name, is_set in (document.get("flags") or {}).items() if is_set),
        )


def _parse_region(record: Any) -> Region:
    category, points = parse_category(record["label"]), parse_points(record["points"])
    # The types "rotation", and "rectangle" with four points, come from X-AnyLabeling.
    match record.get("shape_type") or "polygon", points:
        case ("polygon", _) | ("rectangle" | "oriented_rectangle" | "rotation", [_, _, _, _]):
            return Region(category, "polygon", points)
        case "rectangle", [(x0, y0), (x1, y1)]:
            return Region(category, "polygon", ((x0, y0), (x1, y0), (x1, y1), (x0, y1)))
        case "circle", [_, _]:
            return Region(category, "circle", points)
        case "point" | "linestrip", [(x, y)]:
            return Region(category, "circle", ((x, y), (x + _POINT_RADIUS, y)))
        case "line" | "linestrip", [_, _, *_]:
            return Region(category, "line", points)
        case "mask", [top_left, _]:
            return Region(category, "bitmap", (top_left,), str(record["mask"]))
    raise ValueError(
        f"the shape_type {record['shape_type']!r} with {len(points)} points is not supported"
    )
