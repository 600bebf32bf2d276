"""Normalises the white level of 16-bit images, in which cameras often use only 10 to 14 bits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from qsvd.images.picture import Picture
from qsvd.images.samples import scale_to_full_range
from qsvd.images.sources import ImageLike, get_image_name, infer_bit_depth
from qsvd.learn.data.image_mapping import map_images
from qsvd.learn.utils.checks import check_integer

FULL_RANGE = 2**16 - 1
_WHITE_LEVELS = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_MAX_HOT_PIXEL_FRACTION = 1e-4  # The fraction of channel values that may exceed the white level.


class WhiteLevel(BaseEstimator):
    """Rescales 16-bit pixels so that ``white`` maps to 65535, and clips brighter values.

    If ``white`` is None, it is estimated from the training images. Other pixel types are unchanged.

    Attributes
    ----------
    white_ : int
        ``white`` if given; otherwise the largest estimated white level of any training image.
    min_white_ : int
        The smallest estimated white level of any training image, or 0 if unknown.
    """

    def __init__(self, white: int | None = None) -> None:
        self.white = white

    def fit_images(self, images: Sequence[ImageLike], n_jobs: int | None) -> None:
        """Estimate the white level from those ``images`` whose headers declare 16 bits.

        Unreadable images are skipped here, because feature extraction reports them later.
        """
        self._white_levels = np.zeros(len(images), np.intp)
        self._has_declared_depth = np.zeros(len(images), dtype=bool)
        if self.white is not None:
            check_integer("white", self.white, 1, FULL_RANGE)
        else:
            depths = np.array([*map(infer_bit_depth, images)])
            indices = np.flatnonzero(depths == 16).tolist()
            candidates = [images[index] for index in indices]
            results = map_images(_estimate_white_level, candidates, n_jobs, on_error="yield")
            self._white_levels[indices] = [r if isinstance(r, int) else 0 for r in results]
            # The reader already rescales files that declare 9 to 15 bits to the full 16-bit range.
            self._has_declared_depth = (depths > 8) & (depths < 16)
            self._white_levels[self._has_declared_depth] = FULL_RANGE
            _check_same_bit_depth(images, self._white_levels)
        self.white_, self.min_white_ = self._compute_white_limits(np.arange(len(images)))

    def is_fit_valid_for(self, indices: NDArray[np.intp]) -> bool:
        """Return whether the training images at ``indices`` alone give the same white levels."""
        return self._compute_white_limits(indices) == (self.white_, self.min_white_)

    def transform_image(self, picture: Picture) -> Picture:
        """Return ``picture`` with ``white_`` mapped to 65535, and `Picture.depth_misfit` set."""
        if picture.pixels.dtype != np.uint16:
            return picture
        if self.min_white_ and _estimate_white_level(picture) < self.min_white_:
            picture = replace(picture, depth_misfit=1.0)
        if self.white_ == FULL_RANGE:
            return picture
        table, unmasked = _build_lookup_table(self.white_), picture.unmasked
        clipped_fraction = int(np.count_nonzero(picture.pixels > self.white_)) / picture.pixels.size
        return replace(
            picture,
            pixels=table[picture.pixels],
            unmasked=None if unmasked is None else table[unmasked],
            depth_misfit=max(picture.depth_misfit, clipped_fraction),
        )

    def _compute_white_limits(self, indices: NDArray[np.intp]) -> tuple[int, int]:
        """Return ``(white_, min_white_)`` as fitted on the training images at ``indices``."""
        levels = [white for white in self._white_levels[indices].tolist() if white]
        min_white = 0 if self._has_declared_depth[indices].any() else min(levels, default=0)
        return int(self.white or max(levels, default=FULL_RANGE)), min_white


def _estimate_white_level(picture: Picture) -> int:
    """Return the smallest of `_WHITE_LEVELS` that at most a few hot pixels exceed.

    Return 0 if the pixels of ``picture`` are not uint16.
    """
    pixels = picture.pixels
    if pixels.dtype != np.uint16:
        return 0
    max_hot_count = max(3, _MAX_HOT_PIXEL_FRACTION * pixels.size)  # Allow at least 1 RGB pixel.
    return next(
        white for white in _WHITE_LEVELS if np.count_nonzero(pixels > white) <= max_hot_count
    )


def _check_same_bit_depth(images: Sequence[ImageLike], white_levels: NDArray[np.intp]) -> None:
    """Raise `ValueError` if the sorted ``white_levels`` have a gap of four bits or more.

    A gap of two bits is allowed, because a dark image from the same camera can cause one.
    """
    distinct_levels = sorted(set(white_levels[white_levels >= 1023].tolist()))
    for low, high in pairwise(distinct_levels):
        if high > 8 * low:
            i, j = (int(np.argmax(white_levels == white)) for white in (low, high))
            raise ValueError(
                f"The 16-bit images appear to differ in bit depth: {get_image_name(images[i], i)} "
                f"fits in {low.bit_length()} bits, and {get_image_name(images[j], j)} needs "
                f"{high.bit_length()}. Save all images at one bit depth; or if the first image is "
                f"merely dark, give --white {high}."
            )


@lru_cache(maxsize=4)
def _build_lookup_table(white: int) -> NDArray[np.uint16]:
    return scale_to_full_range(np.arange(FULL_RANGE + 1, dtype=np.uint16), white)
