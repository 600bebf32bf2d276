"""An image's pixels, flattened into a feature vector."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from qsvd.images.picture import Picture
from qsvd.learn.features.planes import PlaneTransformer
from qsvd.learn.features.spec import FeatureSpec
from qsvd.learn.utils.checks import check_integer


class PixelFeatures(PlaneTransformer):
    """The luma of each pixel, in 0..1, which Bharati et al. use as a deliberately poor baseline.

    Pixel positions do not correspond between images of a random texture, so a model of these
    features overfits its training images and fails on new ones.

    Parameters
    ----------
    size : int
        The side, up to 1024, to which every image is first resampled with a box filter.
    stretch : bool
        Whether to stretch each image's contrast to the full range before measuring.
    n_jobs : int, optional
        The number of images measured in parallel. Defaults to the number of CPU cores.

    Examples
    --------
    >>> PixelFeatures(size=2).transform([np.uint8([[0, 255], [255, 0]])])
    array([[0., 1., 1., 0.]])
    """

    def __init__(self, size: int = 48, stretch: bool = False, n_jobs: int | None = None) -> None:
        self.size = size
        self.stretch = stretch
        self.n_jobs = n_jobs

    def check_settings(self) -> None:
        check_integer("size", self.size, 1, 1024)
        super().check_settings()

    def feature_names(self) -> list[str]:
        # Bypass get_feature_specs: creating size**2 FeatureSpec objects would slow `transform`.
        return [f"pixel_{row}_{column}" for row in range(self.size) for column in range(self.size)]

    def get_feature_specs(self) -> list[FeatureSpec]:
        template = "brightness at row {}, column {} of the resampled image"
        return [
            FeatureSpec(name, "pixel", template.format(*divmod(index, self.size)), None, 1 / 255)
            for index, name in enumerate(self.feature_names())
        ]

    def measure(self, picture: Picture) -> NDArray[Any]:
        (gray,) = self._extract_filled_planes(picture.crop_to_mask())
        resampled = Image.fromarray(gray).resize((self.size, self.size), Image.Resampling.BOX)
        return np.asarray(resampled).ravel()
