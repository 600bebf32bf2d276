"""The features of the "default" recipe, computed by C++ kernels on a shared image pyramid."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsvd._native import kernels
from qsvd.images.picture import Picture
from qsvd.learn.data.image_mapping import LazyImages
from qsvd.learn.features.descriptions import (
    PALETTE_BINS,
    describe_color_features,
    describe_texture_features,
)
from qsvd.learn.features.jpeg_grid import align_to_jpeg_grid
from qsvd.learn.features.spec import FeatureSpec
from qsvd.learn.features.transformer import ImageTransformer
from qsvd.learn.utils.checks import check_boolean, check_integer, check_number

FAMILIES = tuple(kernels.surface_families)
DEFAULT_FAMILIES = ("spectrum", "color", "filters", "patterns")
DEFAULT_LEVELS, DEFAULT_NOISE_FLOOR = 4, 2.0
_MULTISCALE_FAMILIES = {
    family for family, (is_multiscale, _) in kernels.surface_families.items() if is_multiscale
}
_FAMILY_CONSTANTS = {family: values for family, (_, values) in kernels.surface_families.items()}
_TILE_SIZE = kernels.surface_tile
_MIN_LEVEL_SIDE = 20  # A pyramid level with a shorter side has too few tiles for stable statistics.


class SurfaceFeatures(ImageTransformer):
    """Tile singular values, colour, derivative filters and local patterns, at several scales.

    Parameters
    ----------
    families : sequence of {"spectrum", "color", "filters", "patterns"}
        The feature families to compute. The manual's page on the default recipe defines them.
    levels : int
        The number of pyramid levels: full size, half size, and so on. Feature names contain the
        downsampling factor, as in ``filters_x4_luma_dx_size``. If an image is too small for a
        level, that level repeats the feature values of the coarsest level that fits the image.
    noise_floor : float
        The amplitude, in 8-bit grey levels, below which detail has little effect on the features.
    n_jobs : int, optional
        The number of images measured in parallel. Defaults to the number of CPU cores.
    frame_statistics : bool
        Whether to compute tile statistics over the whole image instead of local neighbourhoods,
        and add global colour deviations and gradient coherences. The features then depend on the
        image size, so use this only if all images have the same size.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((32, 32, 3))
    >>> SurfaceFeatures().transform([image]).shape
    (1, 960)
    """

    constants: Mapping[str, float] = {
        name: value for values in _FAMILY_CONSTANTS.values() for name, value in values.items()
    }
    # The z-score above which `align_to_jpeg_grid` detects a JPEG block grid.
    block_significance = 5.0
    supports_block_sampling = True
    # The (feature family, pyramid level) pairs to compute, as keys such as "filters_x2" (see
    # `_format_subset_key`). None computes all of them.
    selected_subsets_: Sequence[str] | None = None

    def __init__(
        self,
        families: Sequence[str] = DEFAULT_FAMILIES,
        levels: int = DEFAULT_LEVELS,
        noise_floor: float = DEFAULT_NOISE_FLOOR,
        n_jobs: int | None = None,
        frame_statistics: bool = False,
    ) -> None:
        self.families = families
        self.levels = levels
        self.noise_floor = noise_floor
        self.n_jobs = n_jobs
        self.frame_statistics = frame_statistics

    def check_settings(self) -> None:
        check_integer("levels", self.levels, 1, 12)
        check_number("noise_floor", self.noise_floor, 0.001, 255)
        check_boolean("frame_statistics", self.frame_statistics)
        families = self.families if isinstance(self.families, list | tuple) else ()
        if not families or len(families) != sum(family in families for family in FAMILIES):
            raise ValueError(
                f"families is {self.families!r}. Give a list of distinct names from {FAMILIES}."
            )
        if missing := {n for f in families for n in _FAMILY_CONSTANTS[f]} - self.constants.keys():
            raise ValueError(
                f"constants lacks {sorted(missing)}, needed by families. Create a new transformer."
            )

    def measure(self, picture: Picture) -> NDArray[Any]:
        if _MULTISCALE_FAMILIES.intersection(self.families):
            picture.require_min_size(_TILE_SIZE, f"one {_TILE_SIZE} x {_TILE_SIZE} tile")
        picture = picture.crop_to_mask()
        if not self.frame_statistics:
            picture = align_to_jpeg_grid(picture, self.block_significance)
        layout = self._get_layout(self.selected_subsets_)
        params = {"noise_floor": self.noise_floor, "frame_statistics": int(self.frame_statistics)}
        values = kernels.surface_features(
            np.ascontiguousarray(picture.pixels),
            picture.white,
            None if picture.mask is None else np.ascontiguousarray(picture.mask),
            layout.kernel_requests,
            self.levels,
            {**self.constants, **params},
        )
        return values[layout.keep_mask]

    def get_feature_specs(self) -> Sequence[FeatureSpec]:
        return self._get_layout(self.selected_subsets_).specs

    def describe(self, name: str) -> str:
        # Search all features, not only selected_subsets_, because a report also lists features
        # that were selected in a cross-validation fold but not by the final model.
        return next((s.description for s in self._get_layout(None).specs if s.name == name), name)

    def to_display_units(self, feature_matrix: NDArray[Any]) -> NDArray[Any]:
        """Invert the power transforms of the histogram features, and convert them to percent."""
        specs, converted = self.get_feature_specs(), feature_matrix.copy()
        is_palette = np.array([spec.name in PALETTE_BINS for spec in specs])
        is_pattern = np.array([spec.family == "patterns" for spec in specs])
        power, offset = self.constants["palette_power"], self.constants["palette_trace"]
        fractions = (feature_matrix[:, is_palette] + offset**power) ** (1 / power) - offset
        converted[:, is_palette] = 100 * fractions.clip(0)
        converted[:, is_pattern] = 100 * feature_matrix[:, is_pattern] ** 2
        return converted

    def get_min_image_sides(self) -> NDArray[np.intp]:
        return np.array([_MIN_LEVEL_SIDE << (spec.level or 0) for spec in self.get_feature_specs()])

    def learn(self, pictures: LazyImages, y: ArrayLike | None) -> None:
        self.selected_subsets_ = None

    def _get_layout(self, subsets: Sequence[str] | None) -> "_Layout":
        return _build_layout(
            tuple(self.families),
            int(self.levels),
            bool(self.frame_statistics),
            None if subsets is None else tuple(subsets),
            (self.constants["palette_gain"], self.constants["palette_knee"]),
        )


class SpectrumPyramid(SurfaceFeatures):
    """Quaternion spectra of mean-removed 8 x 8 tiles at several scales, for luma and for chroma.

    A tile's eight singular values are merged into six bins. The logarithm of each bin gives five
    features: its mean, standard deviation, 10th and 90th percentiles and maximum over neighbouring
    tiles.

    Parameters
    ----------
    levels, noise_floor, n_jobs, frame_statistics
        As in `SurfaceFeatures`.

    Examples
    --------
    >>> SpectrumPyramid(levels=1).get_feature_names_out()[:2].tolist()
    ['spectrum_x1_luma_1_mean', 'spectrum_x1_luma_1_sd']
    """

    families = ("spectrum",)

    def __init__(
        self,
        levels: int = DEFAULT_LEVELS,
        noise_floor: float = DEFAULT_NOISE_FLOOR,
        n_jobs: int | None = None,
        frame_statistics: bool = False,
    ) -> None:
        self.levels = levels
        self.noise_floor = noise_floor
        self.n_jobs = n_jobs
        self.frame_statistics = frame_statistics


class ColorFeatures(SurfaceFeatures):
    """The colour distribution of the image, measured at half size.

    The mean and seven percentiles of nine colour quantities, in 8-bit grey levels, and a
    smooth 4 x 9 x 9 histogram of luma and the two opponent colours.

    Parameters
    ----------
    n_jobs, frame_statistics
        As in `SurfaceFeatures`.

    Examples
    --------
    >>> colors = ColorFeatures()
    >>> values = colors.transform([np.full((8, 8, 3), [200, 90, 40], np.uint8)])[0]
    >>> colors.get_feature_names_out()[0], round(values[0])
    ('color_red_mean', 200)
    """

    families = ("color",)
    levels = 2
    noise_floor = DEFAULT_NOISE_FLOOR

    def __init__(self, n_jobs: int | None = None, frame_statistics: bool = False) -> None:
        self.n_jobs = n_jobs
        self.frame_statistics = frame_statistics


class _Layout(NamedTuple):
    """The arguments of `kernels.surface_features`, and the meaning of its output."""

    kernel_requests: list[tuple[int, int]]  # (index in FAMILIES, bit mask of the pyramid levels)
    keep_mask: NDArray[np.bool_]  # True on the kernel outputs that the transformer returns.
    specs: tuple[FeatureSpec, ...]


def _format_subset_key(family: str, level: int | None) -> str:
    """Return the model file's key for one level of a family, such as "filters_x2" or "color"."""
    return family if level is None else f"{family}_x{2**level}"


@lru_cache(maxsize=64)
def _build_layout(
    families: tuple[str, ...],
    level_count: int,
    frame_statistics: bool,
    subsets: tuple[str, ...] | None,
    palette_constants: tuple[float, float],
) -> _Layout:
    descriptions = describe_color_features(*palette_constants)
    for level in range(level_count):
        descriptions |= describe_texture_features(level)
    requests, keep_mask, specs = [], [], []
    for family in families:
        level_mask = sum(
            2**level
            for level in range(level_count)
            if subsets is None or {family, _format_subset_key(family, level)}.intersection(subsets)
        )
        if not level_mask:
            continue
        requests.append((FAMILIES.index(family), level_mask))
        metadata = kernels.describe_surface_features(requests[-1:], level_count)
        for name, floor, divisor, size_dependent_levels in zip(*metadata, strict=True):
            keep_mask.append(frame_statistics or not divisor & size_dependent_levels)
            spec_level = divisor.bit_length() - 1 if family in _MULTISCALE_FAMILIES else None
            if keep_mask[-1]:
                description = descriptions.get(name, name)
                specs.append(FeatureSpec(name, family, description, spec_level, floor))
    return _Layout(requests, np.array(keep_mask, dtype=bool), tuple(specs))
