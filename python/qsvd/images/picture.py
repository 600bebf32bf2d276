"""The `Picture` class: the validated pixels of a decoded image, and its mask."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from qsvd.images.color import compute_luma, scale_to_unit_range
from qsvd.images.errors import ImageError
from qsvd.images.resampling import resample_mask, resample_pixels
from qsvd.linalg.rgb import get_white_level


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded image and its mask, as passed to `ImageTransformer.measure`.

    Parameters
    ----------
    pixels : ndarray of shape (h, w) or (h, w, 3)
        uint8, uint16, or floats in 0..1. Must not be modified in place.
    mask : ndarray of bool, shape (h, w), or None
        True on the pixels to use, or None to use all pixels. Pixels outside the mask are 0.
    name : str
        The file path, or the index in the input sequence, for error messages.
    unmasked : ndarray or None
        The pixels before ``mask`` was applied. Values outside the mask are not validated.
    depth_misfit : float
        The fraction of 16-bit samples above the grader's white level, or 1 if the image's estimated
        bit depth is too low compared with the training images.
    resampled_from : (int, int) or None
        The original height and width, if the image has been resampled.
    has_explicit_mask : bool
        Whether the image was passed as `Masked`, even with a mask that selects every pixel.

    Examples
    --------
    >>> Picture(np.uint8([[0, 51]]), None, "example").luma()
    array([[0. , 0.2]])
    """

    pixels: NDArray[Any]
    mask: NDArray[np.bool_] | None
    name: str
    unmasked: NDArray[Any] | None = None
    depth_misfit: float = 0.0
    resampled_from: tuple[int, int] | None = None
    has_explicit_mask: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def original_shape(self) -> tuple[int, int]:
        """The height and width of the image before any resampling."""
        return self.resampled_from or self.shape

    @property
    def white(self) -> int:
        """The white level of `pixels`: 255 for uint8, 65535 for uint16, and 1 for floats."""
        return get_white_level(self.pixels)

    def unit(self, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """Return the pixels scaled to 0..1."""
        return scale_to_unit_range(self.pixels, dtype)

    def luma(self, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """Return the greyscale image in 0..1, of shape (h, w)."""
        return compute_luma(self.unit(dtype))

    def with_pixels(self, pixels: NDArray[Any]) -> "Picture":
        """Return a copy with new ``pixels`` of the same height and width, under the same mask."""
        return replace(self, pixels=zero_outside_mask(pixels, self.mask))

    def with_mask(self, mask: NDArray[np.bool_]) -> "Picture":
        """Return a copy with a new ``mask``, which must be a subset of the current mask."""
        unmasked = self.pixels if self.unmasked is None else self.unmasked
        return replace(
            self, pixels=zero_outside_mask(self.pixels, mask), mask=mask, unmasked=unmasked
        )

    def without_mask(self) -> "Picture":
        """Return the image with no mask, and with the masked-out pixels restored."""
        pixels = self.pixels if self.unmasked is None else self.unmasked
        if self.unmasked is not None and pixels.dtype.kind == "f":
            pixels = np.nan_to_num(pixels).clip(0, 1)
        return Picture(pixels, None, self.name)

    def resample(self, scale: float, reduction: int = 1) -> "Picture":
        """Return the image resized by the factor ``scale``.

        ``reduction`` is the factor by which the decoder has already downsampled the pixels.
        """
        if scale == 1:
            return self
        pixels = resample_pixels(self.without_mask().pixels, scale, reduction)
        resized = replace(
            self, pixels=pixels, mask=None, unmasked=None, resampled_from=self.original_shape
        )
        if self.mask is None:
            return resized
        mask = resample_mask(self.mask, scale)
        if not mask.any():
            raise ImageError(
                f"{self.name} has no pixel entirely inside its mask at scale={scale:g}. Use a "
                "larger scale or a larger mask."
            )
        return resized.with_mask(mask)

    def crop_to_mask(self) -> "Picture":
        """Return the image cropped to the bounding box of its mask."""
        if self.mask is None:
            return self
        rows, cols = (np.flatnonzero(self.mask.any(axis=axis)) for axis in (1, 0))
        box = np.s_[rows[0] : rows[-1] + 1, cols[0] : cols[-1] + 1]
        mask = self.mask[box]
        return replace(
            self, pixels=self.pixels[box], mask=None if mask.all() else mask, unmasked=None
        )

    def require_min_size(
        self, min_side: int, requirement: str, remedy: str = "Use a larger image."
    ) -> None:
        """Raise ImageError if the height or the width is less than ``min_side`` pixels.

        ``requirement`` completes the phrase "smaller than ..." in the error message.
        """
        height, width = self.shape
        if min(height, width) < min_side:
            raise ImageError(
                f"{self.name} is {width} x {height}, smaller than {requirement}. {remedy}"
            )


def zero_outside_mask(pixels: NDArray[Any], mask: NDArray[np.bool_] | None) -> NDArray[Any]:
    """Return ``pixels`` with 0 wherever ``mask`` is False. A mask of None selects every pixel."""
    if mask is None:
        return pixels
    return np.where(mask if pixels.ndim == 2 else mask[..., None], pixels, pixels.dtype.type(0))
