"""Image sources (paths, arrays and lazy wrappers), and queries on them that decode no pixels."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsvd.images.errors import ImageError
from qsvd.images.picture import Picture
from qsvd.images.reading import (
    ReadableSource,
    get_file_path,
    has_alpha,
    is_readable_source,
    read_bit_depth,
)
from qsvd.linalg.rgb import is_uint8_or_uint16

PathOrArray: TypeAlias = "ReadableSource | NDArray[Any]"


@dataclass(frozen=True, eq=False)
class Masked:
    """An image with a mask that selects the region to measure.

    Parameters
    ----------
    image : path, Pillow image or ndarray
    mask : path, Pillow image or ndarray
        Of the same height and width as ``image``; 0 or black on the pixels to exclude. A soft edge
        is thresholded at half of the mask's maximum.

    Examples
    --------
    >>> from qsvd.learn import ColorFeatures
    >>> image = np.uint8([[10, 10, 200, 200]] * 4)
    >>> float(ColorFeatures().transform([Masked(image, image < 100)])[0, 0])  # the mean red
    10.0
    """

    image: PathOrArray
    mask: PathOrArray


@dataclass(frozen=True, eq=False)
class TransformedImage:
    """An image source to which `load_picture` applies ``transform`` after decoding."""

    image: "ImageLike"
    transform: Callable[[Picture], Picture]


@dataclass(frozen=True, eq=False)
class ScaledImage:
    """An image source that `load_picture` resizes by the factor ``scale``."""

    image: "ImageLike"
    scale: float


ImageLike: TypeAlias = "PathOrArray | Masked | TransformedImage | ScaledImage | Picture"


def as_image_list(images: Iterable[ImageLike]) -> list[ImageLike]:
    """Convert a sequence or a one-column table to a list. Raise ValueError for a single image."""
    if hasattr(images, "columns") or _is_table_of_objects(images):
        table = np.asarray(images, dtype=object)
        if table.shape[1] != 1:
            raise ValueError(
                f"images is a table with {table.shape[1]} columns. Pass only the column of images."
            )
        return list(table[:, 0])
    is_single_image = is_readable_source(images) or isinstance(images, Masked)
    if isinstance(images, np.ndarray) and images.dtype.kind in "biuf" and len(images):
        is_single_image = images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4)
    if is_single_image:
        raise ValueError("Expected a sequence of images, but got a single image. Pass [image].")
    return list(images)


def _is_table_of_objects(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind in "OU"


def list_image_files(image_source: ImageLike) -> list[str | os.PathLike[str]]:
    """Return the paths of the image and mask files that loading ``image_source`` would read."""
    if isinstance(image_source, Masked):
        return list_image_files(image_source.image) + list_image_files(image_source.mask)
    if isinstance(image_source, TransformedImage | ScaledImage):
        return list_image_files(image_source.image)
    return [image_source] if isinstance(image_source, str | os.PathLike) else []


def get_image_path(image_source: ImageLike) -> str:
    """Return the path of the image file, or an empty string for an in-memory image."""
    if isinstance(image_source, Masked | TransformedImage | ScaledImage):
        return get_image_path(image_source.image)
    return get_file_path(image_source) if is_readable_source(image_source) else ""


def get_image_name(image_source: ImageLike, index: int = 0) -> str:
    """Return the image's name for messages: its path, or "Image <index>" if it has no path."""
    if isinstance(image_source, Masked | TransformedImage | ScaledImage):
        return get_image_name(image_source.image, index)
    if isinstance(image_source, Picture):
        return image_source.name
    return (is_readable_source(image_source) and get_file_path(image_source)) or f"Image {index}"


def infer_bit_depth(image_source: ImageLike) -> int:
    """Return the bits per sample of an image, without decoding its pixels.

    The result is 16 if the header does not give the depth, and 0 for an unreadable file or an array
    that is neither uint8 nor uint16.
    """
    if isinstance(image_source, Masked | TransformedImage | ScaledImage):
        return infer_bit_depth(image_source.image)
    if isinstance(image_source, str | os.PathLike):
        try:
            return read_bit_depth(image_source)
        except ImageError:
            return 0
    if is_readable_source(image_source):
        return 16
    pixels = image_source.pixels if isinstance(image_source, Picture) else np.asarray(image_source)
    return 8 * pixels.itemsize if is_uint8_or_uint16(pixels.dtype) else 0


def may_have_mask(image_source: ImageLike) -> bool:
    """Return whether ``image_source`` may have a mask, without decoding its pixels.

    An alpha channel acts as a mask, so the result is False only for a file whose header declares no
    transparency.
    """
    if isinstance(image_source, TransformedImage | ScaledImage):
        return may_have_mask(image_source.image)
    try:
        return not isinstance(image_source, str | os.PathLike) or has_alpha(image_source)
    except ImageError:
        return True
