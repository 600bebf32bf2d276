"""Converts annotated regions to masks, and measures their areas."""

import base64
import io
import math
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from qsvd.images.annotations.files import translate_errors
from qsvd.images.annotations.regions import Annotation, Region
from qsvd.images.annotations.run_lengths import decode_run_lengths, parse_run_lengths
from qsvd.images.errors import ImageError
from qsvd.images.samples import MAX_PIXELS

_LINE_WIDTH = 10  # The width in pixels of a line in the masks that LabelMe exports.
_FORMAT_NAME = "annotation data"


def rasterize_annotation(annotation: Annotation, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return the union of the regions. A polygon includes the pixels on its outline."""
    from PIL import Image, ImageDraw

    height, width = shape
    x_scale, y_scale = (width, height) if annotation.is_normalized else (1, 1)
    canvas = Image.new("1", (width, height))
    draw = ImageDraw.Draw(canvas)
    with translate_errors(annotation.path, _FORMAT_NAME):
        for region in annotation.regions:
            points = [(x * x_scale, y * y_scale) for x, y in region.points]
            if region.type == "polygon":
                # Pillow needs two points, which the repetition gives to a single vertex.
                draw.polygon([*points, points[0]], fill=1, outline=1)
            elif region.type == "line":
                draw.line(points, fill=1, width=_LINE_WIDTH)
            elif region.type == "circle":
                draw.circle(points[0], math.dist(*points), fill=1, outline=1)
            elif region.type == "box":
                (left, right), (top, bottom) = (
                    _get_pixel_range(*edges) for edges in zip(*points, strict=True)
                )
                draw.rectangle((left, top, right, bottom), fill=1)
            elif region.type == "bitmap":
                left, top = map(int, points[0])
                draw.bitmap((left, top), Image.fromarray(_decode_bitmap(region)), fill=1)
            elif points[0] == (width, height):
                runs = decode_run_lengths(region.data, height, width)
                draw.bitmap((0, 0), Image.fromarray(runs), fill=1)
            else:
                raise ValueError(
                    f"the run lengths are for {points[0][0]:g} x {points[0][1]:g} pixels, but the "
                    f"image is {width} x {height}"
                )
    return np.asarray(canvas.convert("L")) > 0


def compute_category_areas(annotation: Annotation) -> dict[str, float]:
    """Return the sum of the regions' areas for each category, in the coordinates' unit."""
    areas: defaultdict[str, float] = defaultdict(float)
    with translate_errors(annotation.path, _FORMAT_NAME):
        for region in annotation.regions:
            areas[region.category] += _compute_area(region)
    return areas


def _compute_area(region: Region) -> float:
    x, y = np.transpose(region.points)
    if region.type == "polygon":  # The shoelace formula.
        return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)
    if region.type == "line":
        return float(_LINE_WIDTH * np.hypot(np.diff(x), np.diff(y)).sum())
    if region.type == "circle":
        return math.pi * math.dist(*region.points) ** 2
    if region.type == "box":
        return float(np.ptp(x) * np.ptp(y))
    if region.type == "bitmap":
        return float(_decode_bitmap(region).sum())
    return sum(parse_run_lengths(region.data, int(x[0] * y[0]))[1::2])


def _get_pixel_range(edge: float, other_edge: float) -> tuple[int, int]:
    """Return the first and last pixel whose centres lie between two edges, or else the nearest."""
    first, last = (math.floor(value + 0.5) for value in sorted((edge, other_edge)))
    middle = math.floor((edge + other_edge) / 2)
    return (first, last - 1) if first < last else (middle, middle)


def _decode_bitmap(region: Region) -> NDArray[np.bool_]:
    from PIL import Image

    from qsvd.images.reading import read_mask_values

    try:
        with Image.open(io.BytesIO(base64.b64decode(str(region.data))), formats=["PNG"]) as image:
            values = read_mask_values(image)
    except (OSError, ImageError, Image.DecompressionBombError):
        raise ValueError(f"a mask is not a PNG file of at most {MAX_PIXELS:,} pixels") from None
    return np.asarray(np.atleast_3d(values)[..., :3].any(axis=2))
