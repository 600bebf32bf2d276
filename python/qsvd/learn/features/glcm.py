"""Grey-level co-occurrence matrix (GLCM) features of images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsvd.images.picture import Picture
from qsvd.learn.features.descriptions import CHANNEL_DESCRIPTIONS
from qsvd.learn.features.planes import PlaneTransformer
from qsvd.learn.features.spec import FeatureSpec
from qsvd.learn.utils.checks import check_boolean, check_integer
from qsvd.linalg.rgb import get_white_level
from qsvd.texture import glcm_features
from qsvd.texture.names import select_features
from qsvd.texture.request import MAX_LEVELS, check_offsets

# The offset and features that Bharati, Liu and MacGregor (2004) use to grade steel surfaces.
STEEL_OFFSETS = ((1, 1),)
STEEL_FEATURES = ("angular_second_moment", "contrast", "correlation", "joint_entropy")


class GLCMFeatures(PlaneTransformer):
    """Features of the grey-level co-occurrence matrix; by default those of Bharati et al.

    Parameters
    ----------
    offsets : sequence of (int, int)
        The (row, column) displacements between the pixels of a pair, as in `qsvd.glcm`.
    features : sequence of str, or None
        Names from `qsvd.texture.FEATURES`; None for all.
    levels : int
        The number of equal bins between black and white, up to 256.
    symmetric : bool
        Whether each pair also counts in the opposite order.
    average : bool
        Whether to return each feature's mean over the offsets, instead of one column per offset.
    channels : {"luma", "opponent"}
        Whether to measure luma only, or also the red-green and yellow-blue opponent channels.
    stretch : bool
        Whether to stretch each image's contrast to the full range before measuring.
    n_jobs : int, optional
        The number of images measured in parallel. Defaults to the number of CPU cores.

    Examples
    --------
    >>> stripes = np.tile(np.uint8([0, 10]), (8, 4))
    >>> GLCMFeatures(features=["contrast", "correlation"]).transform([stripes])
    array([[100.,  -1.]])
    """

    def __init__(
        self,
        offsets: ArrayLike = STEEL_OFFSETS,
        features: Sequence[str] | None = STEEL_FEATURES,
        levels: int = 256,
        symmetric: bool = True,
        average: bool = False,
        channels: str = "luma",
        stretch: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.offsets = offsets
        self.features = features
        self.levels = levels
        self.symmetric = symmetric
        self.average = average
        self.channels = channels
        self.stretch = stretch
        self.n_jobs = n_jobs

    def check_settings(self) -> None:
        check_offsets(self.offsets)
        select_features(self.features)
        check_integer("levels", self.levels, 2, MAX_LEVELS)
        check_boolean("symmetric", self.symmetric)
        check_boolean("average", self.average)
        super().check_settings()

    def get_feature_specs(self) -> list[FeatureSpec]:
        # For each offset: (suffix of the feature name, suffix of the feature description).
        suffixes = [
            (f"_{row}_{column}", f", at row offset {row} and column offset {column}")
            for row, column in check_offsets(self.offsets)
        ]
        return [
            FeatureSpec(
                f"glcm_{channel}_{feature}{name_suffix}",
                "glcm",
                f"{feature.replace('_', ' ')} of {CHANNEL_DESCRIPTIONS[channel]} between "
                f"neighbouring pixels{description_suffix}",
            )
            for channel in self._get_channel_names()
            for feature in select_features(self.features)
            for name_suffix, description_suffix in ([("", "")] if self.average else suffixes)
        ]

    def measure(self, picture: Picture) -> NDArray[Any]:
        if picture.pixels.ndim == 2 and self.channels == "luma" and not self.stretch:
            planes = [picture.pixels]  # glcm_features quantises any pixel type directly.
        else:
            planes = self._extract_planes(picture)
        values = np.array([self._measure_plane(plane, picture) for plane in planes])
        return np.ravel(values.mean(axis=2) if self.average else values)

    def _measure_plane(self, plane: NDArray[Any], picture: Picture) -> list[NDArray[Any]]:
        values_by_name = glcm_features(
            plane,
            self.offsets,
            self.features,
            levels=self.levels,
            value_range=(0, get_white_level(plane)),
            mask=picture.mask,
            symmetric=self.symmetric,
            threads=1,
        )
        return list(values_by_name.values())
