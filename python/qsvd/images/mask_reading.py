"""Reads a mask or an annotation, and aligns it with the Exif orientation of its image."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.annotations.rasterization import rasterize_annotation
from qsvd.images.annotations.reading import is_annotation_path, read_annotation
from qsvd.images.annotations.regions import Annotation
from qsvd.images.channels import split_channels
from qsvd.images.errors import ImageError
from qsvd.images.masks import binarize_layer, binarize_mask, compute_border_fraction
from qsvd.images.reading import (
    get_file_path,
    is_readable_source,
    read_mask_values,
    read_orientation,
)
from qsvd.images.samples import TRANSPOSING_ORIENTATIONS, apply_exif_orientation

# `_align_mask` treats a mask as invariant under its image's Exif orientation if the orientation
# changes at most _MAX_MISMATCH_FRACTION * min(True pixel count, False pixel count) pixels.
_MAX_MISMATCH_FRACTION = 0.02


def read_mask(
    source: Any, shape: tuple[int, ...], image_name: str, image_path: str, role: str = "mask"
) -> NDArray[np.bool_]:
    """Read ``source`` as a boolean mask for an image of ``shape`` (after its Exif orientation).

    ``image_path`` is the image's file, or empty for an in-memory image. ``image_name`` and ``role``
    identify the mask in error messages.
    """
    mask_path = get_file_path(source) if is_readable_source(source) else ""
    mask_name = (
        f"The {role} {mask_path} of {image_name}" if mask_path else f"The {role} of {image_name}"
    )
    pixels, alpha, is_unmasked = split_channels(
        read_mask_values(source) if is_readable_source(source) else source, mask_name
    )
    mask = (
        binarize_mask(pixels, mask_name)
        if alpha is None
        else binarize_layer(pixels, alpha, mask_name)
    )
    mask = mask if is_unmasked is None else mask & is_unmasked
    if os.path.isfile(mask_path) and os.path.isfile(image_path):  # noqa: PTH113
        mask = _align_mask(mask, mask_path, shape, image_path, mask_name)
    if mask.shape != shape:
        raise ImageError(
            f"{image_name} is {shape[1]} x {shape[0]}, but its {role} is {mask.shape[1]} x "
            f"{mask.shape[0]}. Give a mask of the same size."
        )
    return mask


def read_defect_mask(
    sources: Any, shape: tuple[int, ...], image_name: str, image_path: str
) -> NDArray[np.bool_]:
    """Read one defect mask, or the union of a list or tuple of masks. See `read_mask`.

    A mask may also be an `Annotation`, or the path of a COCO, LabelMe or YOLO file.
    """
    is_list = isinstance(sources, list | tuple) and all(
        is_readable_source(source)
        or isinstance(source, Annotation)
        or getattr(source, "ndim", 0) > 1
        for source in sources
    )
    union = np.zeros(shape, bool)
    for source in sources if is_list else [sources]:
        if is_annotation_path(source):
            source = read_annotation(Path(source), image_name, image_path)
        if isinstance(source, Annotation):
            union |= _make_annotation_mask(source, shape, image_name, image_path)
            continue
        mask = read_mask(source, shape, image_name, image_path, "defect mask")
        if compute_border_fraction(mask) > 0.9 and not mask.all():
            raise ImageError(
                f"The defect mask of {image_name} is ambiguous: its background is not black, so "
                "the background would count as a defect. Save the mask with white defects on "
                "black."
            )
        union |= mask
    return union


def _make_annotation_mask(
    annotation: Annotation, shape: tuple[int, ...], image_name: str, image_path: str
) -> NDArray[np.bool_]:
    """Rasterise ``annotation`` for an image of ``shape`` (after its Exif orientation)."""
    if not annotation.regions:
        return np.zeros(shape, bool)
    orientation = read_orientation(image_path) if os.path.isfile(image_path) else 1  # noqa: PTH113
    stored_shape = shape[::-1] if orientation in TRANSPOSING_ORIENTATIONS else shape
    mask_name = f"The annotation of {image_name} in {annotation.path}"

    def rasterize_before_orientation() -> NDArray[np.bool_]:
        stored_mask = rasterize_annotation(annotation, stored_shape)
        return apply_exif_orientation(stored_mask[..., np.newaxis], orientation)[..., 0]

    if annotation.shape is None or annotation.shape == shape:
        mask = rasterize_annotation(annotation, shape)
        is_oriented = annotation.is_oriented or (annotation.shape and stored_shape != shape)
        if orientation != 1 and not is_oriented:
            rotated = rasterize_before_orientation()
            _check_orientation_invariance(mask, rotated, orientation, mask_name)
    elif annotation.shape == stored_shape:
        mask = rasterize_before_orientation()
    else:
        raise ImageError(
            f"{mask_name} is for {annotation.shape[1]} x {annotation.shape[0]} pixels, but the "
            f"image is {shape[1]} x {shape[0]}. Use the image at the size that was annotated."
        )
    if not mask.any():
        raise ImageError(
            f"{mask_name} marks no pixel of the {shape[1]} x {shape[0]} image. Correct its "
            "coordinates, or remove its regions."
        )
    return mask


def _align_mask(
    mask: NDArray[np.bool_], mask_path: str, shape: tuple[int, ...], image_path: str, mask_name: str
) -> NDArray[np.bool_]:
    """Apply the image's Exif orientation to ``mask`` if the mask was drawn without it.

    Annotation tools differ in whether they apply the orientation. Raise ImageError if the shapes do
    not show which convention was used, and the two conventions give different masks.
    """
    orientation = read_orientation(image_path)
    if orientation == 1 or read_orientation(mask_path) != 1:
        return mask
    rotated = apply_exif_orientation(mask[..., np.newaxis], orientation)[..., 0]
    if orientation in TRANSPOSING_ORIENTATIONS and shape[0] != shape[1]:
        return rotated if rotated.shape == shape else mask
    if mask.shape == shape:
        _check_orientation_invariance(mask, rotated, orientation, mask_name)
    return mask


def _check_orientation_invariance(
    mask: NDArray[np.bool_], rotated: NDArray[np.bool_], orientation: int, mask_name: str
) -> None:
    """Raise ImageError unless ``mask`` nearly equals ``rotated``, its other interpretation."""
    smaller_area = min(np.count_nonzero(mask), np.count_nonzero(~mask))
    if np.count_nonzero(mask != rotated) > _MAX_MISMATCH_FRACTION * smaller_area:
        raise ImageError(
            f"{mask_name} is ambiguous: the image has the Exif orientation {orientation}, and the "
            "mask may have been drawn before or after that rotation. Save the image without the "
            "orientation tag, in the same orientation as the mask."
        )
