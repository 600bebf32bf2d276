"""The annotated regions of one image, independent of the file format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from qsvd.images.samples import MAX_PIXELS

GOOD_LABEL = "good"
MAX_COORDINATE = 1_000_000
MAX_POINT_COUNT = 100_000

# The names with underscores are LabelMe's conventions for regions that are not objects.
_NON_DEFECT_CATEGORIES = (GOOD_LABEL, "_background_", "__ignore__")

Point = tuple[float, float]


class Region(NamedTuple):
    """One annotated region. ``points`` are (x, y), from the top left corner of the image.

    ==========  ====================================  ==========================================
    ``type``    ``points``                            ``data``
    ==========  ====================================  ==========================================
    polygon     the vertices
    line        the vertices
    box         two opposite corners, on pixel edges
    circle      the centre, and a point on the edge
    bitmap      the top left pixel                    a base64-encoded image file
    runs        one point: the (width, height)        COCO's run lengths, compressed or not
    ==========  ====================================  ==========================================
    """

    category: str
    type: Literal["polygon", "line", "box", "circle", "bitmap", "runs"]
    points: tuple[Point, ...]
    data: str | tuple[int, ...] = ""


@dataclass(frozen=True)
class Annotation:
    """The defects that the file ``path`` marks in one image. `read_defect_mask` accepts it.

    Attributes
    ----------
    shape : (int, int) or None
        The height and width of the annotated image, if the file records them.
    is_normalized : bool
        Whether the coordinates are fractions of the width and height, instead of pixels.
    is_oriented : bool
        Whether the annotation tool is known to apply the image's Exif orientation.
    flags : tuple of str
        The flags that are set on the whole image.
    """

    path: Path
    regions: tuple[Region, ...] = field(repr=False)
    shape: tuple[int, int] | None = None
    is_normalized: bool = False
    is_oriented: bool = False
    flags: tuple[str, ...] = ()


def select_defects(regions: Iterable[Region]) -> tuple[Region, ...]:
    """Return ``regions`` without those whose category denotes a defect-free surface."""
    return tuple(r for r in regions if r.category.casefold() not in _NON_DEFECT_CATEGORIES)


def parse_category(name: object) -> str:
    """Return a category's name as text. Raise ValueError if it is blank."""
    if not isinstance(name, str | int | float):
        raise ValueError(f"a category's name is a {type(name).__name__}, not text")
    if not str(name).strip():
        raise ValueError("a category's name is blank")
    return str(name).strip()


def parse_points(pairs: Iterable[Any]) -> tuple[Point, ...]:
    """Convert (x, y) ``pairs`` to floats. Raise ValueError if they exceed the limits."""
    points = tuple((float(x), float(y)) for x, y in pairs)
    if not 0 < len(points) <= MAX_POINT_COUNT:
        raise ValueError(f"a region has {len(points):,} points, not 1 to {MAX_POINT_COUNT:,}")
    for x, y in points:
        if not (abs(x) <= MAX_COORDINATE and abs(y) <= MAX_COORDINATE):
            raise ValueError(f"the point ({x:g}, {y:g}) is not within {MAX_COORDINATE:,} pixels")
    return points


def parse_coordinates(values: list[Any]) -> tuple[Point, ...]:
    """Like `parse_points`, for the flat list x1, y1, x2, y2, ..."""
    if len(values) % 2:
        raise ValueError(f"a polygon has an odd number of coordinates, {len(values)}")
    return parse_points(zip(values[::2], values[1::2], strict=True))


def parse_shape(height: Any, width: Any) -> tuple[int, int] | None:
    """Return an image's recorded height and width, or None if either is null or 0."""
    if not (height and width):
        return None
    shape = int(height), int(width)
    if min(shape) < 1 or shape[0] * shape[1] > MAX_PIXELS:
        raise ValueError(f"the size {width} x {height} is not 1 to {MAX_PIXELS:,} pixels")
    return shape
