"""The report's thumbnails, with the outline of the measured region or with a defect map."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
from scipy import ndimage

from qsvd.images.picture import Picture
from qsvd.learn.data.image_mapping import map_images
from qsvd.learn.model_selection.results import BaseEvaluation
from qsvd.learn.model_selection.sections import Gallery, Overlay
from qsvd.report.encoding import encode_image
from qsvd.report.overlay import convert_map_to_image, convert_to_rgb_image, draw_map, draw_outline

_LARGE_SIDE, _SMALL_SIDE = 720, 400  # In pixels.
_CROP_MARGIN = 0.04  # As a fraction of the specimen's longer side.
_MAGENTA, _GREEN = (255, 0, 255), (0, 220, 90)


class Thumbnail(NamedTuple):
    """An image's index, its path and file name, and the ``data:`` URL of its thumbnail."""

    image_index: int
    path: str
    name: str
    url: str


def render_thumbnails(
    result: BaseEvaluation, indices: Sequence[int], side: int = _SMALL_SIDE, crop: bool = False
) -> list[Thumbnail]:
    """Return thumbnails of at most ``side`` pixels. With ``crop``, they show only the specimen."""
    sources = [result.plan.images[index] for index in indices]
    images = map_images(
        partial(_make_thumbnail, side, crop), result.grader.extractor_.preprocess_lazily(sources)
    )
    return [_encode_thumbnail(result, *pair) for pair in zip(indices, images, strict=True)]


def render_gallery(result: BaseEvaluation, gallery: Gallery) -> list[Thumbnail]:
    """Return the thumbnail of each figure in a gallery."""
    indices, make_overlay = [figure.image_index for figure in gallery.figures], gallery.make_overlay
    if make_overlay is None:
        side = _LARGE_SIDE if gallery.is_large else _SMALL_SIDE
        return render_thumbnails(result, indices, side, crop=True)
    return [_encode_thumbnail(result, i, _draw_overlay(make_overlay(i))) for i in indices]


def _encode_thumbnail(result: BaseEvaluation, index: int, image: PIL.Image.Image) -> Thumbnail:
    path = result.plan.samples.get_name(index)
    return Thumbnail(index, path, Path(path).name, encode_image(image))


def _draw_overlay(overlay: Overlay) -> PIL.Image.Image:
    canvas = _make_thumbnail(_LARGE_SIDE, False, overlay.image)
    draw_map(canvas, convert_map_to_image(overlay.defect_map))
    if overlay.defect_mask is not None:
        # Downsample the mask with a box filter, so that defects thinner than one thumbnail pixel
        # still have nonzero `coverage`.
        mask = PIL.Image.fromarray(np.float32(overlay.defect_mask))
        coverage = np.asarray(mask.resize(canvas.size, PIL.Image.Resampling.BOX))
        region = convert_map_to_image(ndimage.maximum_filter(coverage > 0, 5) * 1.0)
        draw_outline(canvas, region, _GREEN)
    return canvas


def _make_thumbnail(side: int, crop: bool, image: Picture) -> PIL.Image.Image:
    pixels, mask = image.without_mask().pixels, image.mask
    if mask is not None and crop:
        (box,) = ndimage.find_objects(mask.view(np.uint8))
        margin = round(_CROP_MARGIN * max(span.stop - span.start for span in box))
        box = tuple(slice(max(0, span.start - margin), span.stop + margin) for span in box)
        pixels, mask = pixels[box], mask[box]
    scale = min(1, side / max(pixels.shape[:2]))
    canvas = convert_to_rgb_image(Picture(pixels, None, image.name).resample(scale))
    if mask is not None:
        draw_outline(canvas, PIL.Image.fromarray(mask).resize(canvas.size).convert("L"), _MAGENTA)
    return canvas
