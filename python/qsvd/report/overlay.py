"""Draws a defect map over its image."""

from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ImageChops, ImageFilter

from qsvd.images.degradations import round_to_uint8
from qsvd.images.picture import Picture

_MAP_COLOR, _CONTOUR_COLOR = (255, 40, 0), (255, 230, 0)
# The tint's alpha for each 8-bit defect map value: 0 for values up to 40, and at most 100 of 255,
# so that the defect stays visible.
_OPACITIES = np.interp(range(256), [40, 255], [0, 100]).round().tolist()


def convert_to_rgb_image(image: Picture) -> PIL.Image.Image:
    """Return the pixels as an 8-bit RGB Pillow image."""
    is_8_bit = image.pixels.dtype == np.uint8
    pixels = image.pixels if is_8_bit else round_to_uint8(image.unit(np.float32) * 255)
    return PIL.Image.fromarray(pixels).convert("RGB")


def convert_map_to_image(defect_map: NDArray[Any]) -> PIL.Image.Image:
    """Return a map with values in 0..1 as an 8-bit grey Pillow image."""
    return PIL.Image.fromarray(round_to_uint8(defect_map * 255))


def draw_map(canvas: PIL.Image.Image, map_image: PIL.Image.Image) -> None:
    """Tint ``canvas`` red where the map is high, and draw its 0.5 contour. The map is resized."""
    map_image = map_image.resize(canvas.size, PIL.Image.Resampling.BILINEAR)
    canvas.paste(_MAP_COLOR, mask=map_image.point(_OPACITIES))
    draw_outline(canvas, map_image.point([0] * 128 + [255] * 128), _CONTOUR_COLOR)


def draw_outline(
    canvas: PIL.Image.Image, region: PIL.Image.Image, color: tuple[int, int, int]
) -> None:
    """Draw a line just outside the white pixels of ``region``, which has the canvas's size."""
    dilated = region.filter(ImageFilter.BoxBlur(min(1 + max(canvas.size) // 700, 6)))
    canvas.paste(color, mask=ImageChops.subtract(dilated.point([0] + [255] * 255), region))
