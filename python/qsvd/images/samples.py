"""The decoders' common result type, size limit, range scaling and Exif orientation."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsvd.images.errors import ImageError
from qsvd.linalg.rgb import get_white_level

MAX_PIXELS = 160_000_000
TOO_LARGE_MESSAGE = f"exceeds the limit of {MAX_PIXELS:,} pixels. Crop or downsample the image."
CAMERA_RAW_MESSAGE = (
    "is a camera raw file, which contains only sensor data and a thumbnail. Convert it to TIFF, "
    "with the same settings for every image."
)
TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)  # The Exif orientations that swap height and width.

ColorSpace = Literal["gray", "rgb", "cmyk", "lab"]
CHANNEL_COUNTS: dict[ColorSpace, int] = {"gray": 1, "rgb": 3, "cmyk": 4, "lab": 3}


class DecodedImage(NamedTuple):
    """Decoded pixels in the file's colour space, with the Exif orientation applied.

    Attributes
    ----------
    values : ndarray of shape (h, w, channels)
        The channels of ``color_space``, then an optional alpha channel (not premultiplied). Values
        span the range of their dtype, except that CIELAB's a and b are signed, as in TIFF.
    profile : bytes or None
        The ICC profile equivalent to the file's colour metadata, or None for sRGB.
    reduction : int
        The factor by which the decoder has downsampled the image.
    full_shape : (int, int) or None
        The height and width before downsampling, or None if ``reduction`` is 1.
    """

    values: NDArray[Any]
    color_space: ColorSpace
    profile: bytes | None
    reduction: int = 1
    full_shape: tuple[int, int] | None = None


def check_pixel_count(height: int, width: int) -> None:
    """Raise ImageError if ``height * width`` exceeds MAX_PIXELS."""
    if height * width > MAX_PIXELS:
        raise ImageError(TOO_LARGE_MESSAGE)


def scale_to_full_range(values: NDArray[Any], white: int) -> NDArray[Any]:
    """Rescale unsigned ``values`` so that ``white`` maps to the maximum of their dtype."""
    if values.dtype.kind != "u" or white == (dtype_max := get_white_level(values)):
        return values

    def rescale_levels(levels: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.rint(np.minimum(levels / white, 1) * dtype_max), values.dtype)

    return (
        rescale_levels(values)
        if values.itemsize > 2
        else rescale_levels(np.arange(dtype_max + 1))[values]
    )


def apply_exif_orientation(values: NDArray[Any], orientation: object) -> NDArray[Any]:
    """Rotate and flip ``values`` by an Exif ``orientation``. Values outside 2..8 have no effect."""
    if orientation not in range(2, 9):
        return values
    # For speed, view each pixel as one opaque element, and copy in strips of 256 columns that fit
    # in the CPU cache.
    pixels = np.ascontiguousarray(values).view(f"V{values.itemsize * values.shape[2]}")
    pixels = pixels.swapaxes(0, 1) if orientation in TRANSPOSING_ORIENTATIONS else pixels
    flip_rows, flip_columns = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    pixels = pixels[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
    oriented = np.empty(pixels.shape, pixels.dtype)
    for left in range(0, oriented.shape[1], 256):
        oriented[:, left : left + 256] = pixels[:, left : left + 256]
    return oriented.view(values.dtype)
