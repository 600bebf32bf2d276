"""The features of Valous et al.: quaternion singular values, averaged over tiles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.errors import ImageError
from qsvd.images.picture import Picture
from qsvd.images.tiles import cut_tiles
from qsvd.learn.features.spec import FeatureSpec
from qsvd.learn.features.transformer import ImageTransformer
from qsvd.learn.utils.checks import check_integer
from qsvd.linalg.dispatch import compute_tile_values
from qsvd.linalg.rgb import as_rgb_view


class SpectrumFeatures(ImageTransformer):
    """The mean singular values of the tiles of an image's centre, named F1 to F<tile>.

    Parameters
    ----------
    tile : int
        The side of a tile in pixels, which is also the number of singular values.
    crop : int
        The side of the central square that is tiled. A smaller image uses the tiles that fit. With
        a mask, the square is centred on the mask's bounding box, and only tiles entirely inside
        the mask are used.
    variation : bool
        Whether to add CV1 to CV<tile>: each value's coefficient of variation over the tiles, in
        percent.
    n_jobs : int, optional
        The number of images measured in parallel. Defaults to the number of CPU cores.

    Examples
    --------
    >>> SpectrumFeatures(tile=2).transform([np.full((4, 4, 3), [1.0, 0, 0])]).round(6)
    array([[2., 0.]])
    """

    # A singular value below this fraction of the largest is rounding error, so its coefficient of
    # variation is set to 0.
    rank_tolerance = 1e-9

    def __init__(
        self, tile: int = 256, crop: int = 1024, variation: bool = False, n_jobs: int | None = None
    ) -> None:
        self.tile = tile
        self.crop = crop
        self.variation = variation
        self.n_jobs = n_jobs

    def check_settings(self) -> None:
        check_integer("tile", self.tile, 1, 8192)
        check_integer("crop", self.crop, self.tile, 100_000)

    def measure(self, picture: Picture) -> NDArray[Any]:
        tile = self.tile
        max_tile = 1 << min(picture.shape).bit_length() - 1
        advice = f"Use --tile {max_tile} or less."
        picture.require_min_size(tile, f"one {tile} x {tile} tile", advice)
        picture = picture.crop_to_mask()
        pixels, white = as_rgb_view(picture.pixels)
        tiles = cut_tiles(pixels, tile, self.crop)
        is_inside = np.ones(tiles.shape[:2], dtype=bool)
        if picture.mask is not None:
            is_inside &= cut_tiles(picture.mask, tile, self.crop).all(axis=(2, 3))
        if not is_inside.any():
            raise ImageError(
                f"{picture.name} has no complete {tile} x {tile} tile inside its mask. "
                "Use a smaller --tile."
            )
        spectra = compute_tile_values(tiles, 1)[0][is_inside] / white
        mean: NDArray[Any] = spectra.mean(axis=0)
        if not self.variation:
            return mean
        std = spectra.std(axis=0, ddof=min(len(spectra) - 1, 1))
        is_nonzero = mean > self.rank_tolerance * mean[0]
        return np.concatenate([mean, 100 * std * is_nonzero / np.where(is_nonzero, mean, 1)])

    def get_feature_specs(self) -> list[FeatureSpec]:
        templates = {"F": "singular value {0} of the tiles, counted from the largest"}
        if self.variation:
            templates["CV"] = "variation of texture pattern {0} from tile to tile (CV{0})"
        specs = [
            FeatureSpec(f"{prefix}{rank}", "tile_spectrum", template.format(rank))
            for prefix, template in templates.items()
            for rank in range(1, self.tile + 1)
        ]
        specs[0] = specs[0]._replace(description="overall brightness (singular value F1)")
        return specs
