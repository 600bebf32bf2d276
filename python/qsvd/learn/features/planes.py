"""The base class of transformers that measure texture on single-channel image planes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from qsvd.images.color import CHANNEL_NAMES, compute_luma, compute_opponent_colors
from qsvd.images.picture import Picture
from qsvd.learn.features.transformer import ImageTransformer
from qsvd.learn.utils.checks import check_boolean

_CHANNEL_SETS = {"luma": CHANNEL_NAMES[:1], "opponent": CHANNEL_NAMES}


class PlaneTransformer(ImageTransformer):
    """Base class of transformers that split an image into single-channel 2-D arrays (planes).

    A subclass must have the parameter ``stretch``, and may have the parameter ``channels``.
    """

    stretch: bool
    channels = "luma"
    # Contrast stretching maps the luma quantiles stretch_tail and 1 - stretch_tail to 0 and 1.
    stretch_tail = 0.01
    # The variance of 8-bit quantisation noise. It is added to each signal power before taking the
    # logarithm, to avoid log(0).
    quantization_variance = 1 / (12 * 255**2)

    def check_settings(self) -> None:
        check_boolean("stretch", self.stretch)
        if self.channels not in list(_CHANNEL_SETS):
            raise ValueError(f"channels is {self.channels!r}. Give 'luma' or 'opponent'.")

    def _get_channel_names(self) -> tuple[str, ...]:
        return _CHANNEL_SETS[self.channels]

    def _extract_planes(self, picture: Picture) -> list[NDArray[np.float32]]:
        """Return one plane, with values in 0..1, for each channel in `_get_channel_names`."""
        pixels, uses_color = picture.unit(np.float32), self.channels != "luma"
        gray = compute_luma(pixels)
        if self.stretch:
            samples = gray if picture.mask is None else gray[picture.mask]
            low, high = np.quantile(samples, [self.stretch_tail, 1 - self.stretch_tail]).tolist()
            if high > low:
                gray = np.clip((gray - low) / (high - low), 0, 1)
                pixels = np.clip((pixels - low) / (high - low), 0, 1) if uses_color else pixels
        return [gray, *compute_opponent_colors(pixels)] if uses_color else [gray]

    def _extract_filled_planes(self, picture: Picture) -> NDArray[Any]:
        """Stack the planes, filling each pixel outside the mask from the nearest pixel inside.

        The fill prevents filters from responding to the mask's boundary as if it were an edge.
        """
        planes = np.array(self._extract_planes(picture))
        if picture.mask is None:
            return planes
        rows, columns = ndimage.distance_transform_edt(
            ~picture.mask, return_distances=False, return_indices=True
        )
        return planes[:, rows, columns]
