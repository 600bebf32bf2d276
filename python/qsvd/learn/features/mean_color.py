"""The mean colour of an image: the baseline against which texture features are compared."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.picture import Picture
from qsvd.learn.features.transformer import ImageTransformer


class MeanColor(ImageTransformer):
    """The mean red, green and blue, in 0..1."""

    def measure(self, picture: Picture) -> NDArray[Any]:
        height, width = picture.shape
        pixel_count = height * width if picture.mask is None else picture.mask.sum()
        sums = picture.pixels.sum(axis=0, dtype=np.float64).sum(axis=0)
        return np.broadcast_to(sums / (pixel_count * picture.white), 3)

    def feature_names(self) -> list[str]:
        return ["red", "green", "blue"]
