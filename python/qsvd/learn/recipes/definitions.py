"""Each recipe is a function that builds a grader. All its parameters have defaults."""

from collections.abc import Callable, Sequence

from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler

from qsvd.images.degradations import DEGRADATIONS
from qsvd.learn.estimators.discriminant import KernelDiscriminant
from qsvd.learn.estimators.network import ValidatedNetwork
from qsvd.learn.estimators.plsda import PLSDA
from qsvd.learn.estimators.selectors import CorrelationFilter, MahalanobisSelector
from qsvd.learn.features.fourier import FourierFeatures
from qsvd.learn.features.glcm import STEEL_FEATURES, STEEL_OFFSETS, GLCMFeatures
from qsvd.learn.features.mia import MIAFeatures
from qsvd.learn.features.pixel import PixelFeatures
from qsvd.learn.features.score_mask import ScoreMask
from qsvd.learn.features.spectrum import SpectrumFeatures
from qsvd.learn.features.surface import (
    DEFAULT_FAMILIES,
    DEFAULT_LEVELS,
    DEFAULT_NOISE_FLOOR,
    SurfaceFeatures,
)
from qsvd.learn.features.tiles.descriptor_means import DescriptorMeans
from qsvd.learn.features.tiles.features import TileFeatures
from qsvd.learn.features.wavelet import WaveletFeatures
from qsvd.learn.tasks.anomaly_detection.estimator import AnomalyGrader
from qsvd.learn.tasks.classification.estimator import Grader
from qsvd.learn.tasks.defect_detection.estimator import LocalGrader
from qsvd.learn.tasks.defect_detection.surface_model import SurfaceModel


def _build_default(
    families: Sequence[str] = DEFAULT_FAMILIES,
    levels: int = DEFAULT_LEVELS,
    noise_floor: float = DEFAULT_NOISE_FLOOR,
    degradations: Sequence[str] = tuple(DEGRADATIONS),
    frame_statistics: bool = False,
) -> Grader:
    features = SurfaceFeatures(families, levels, noise_floor, frame_statistics=frame_statistics)
    return Grader(features, KernelDiscriminant(), degradations)


def _build_valous(
    tile: int = 256,
    crop: int = 1024,
    per_pair: int = 5,
    threshold: float = 0.6,
    hidden: int | str = 6,
) -> Grader:
    steps = [
        ("scale", MinMaxScaler()),
        ("select", MahalanobisSelector(per_pair)),
        ("decorrelate", CorrelationFilter(threshold)),
        ("network", ValidatedNetwork(hidden)),
    ]
    return Grader(SpectrumFeatures(tile, crop), Pipeline(steps))


def _build_local(
    levels: int = DEFAULT_LEVELS,
    noise_floor: float = DEFAULT_NOISE_FLOOR,
    degradations: Sequence[str] = (),
) -> LocalGrader:
    features = SurfaceFeatures(levels=levels, noise_floor=noise_floor)
    tiles = TileFeatures(noise_floor)
    return LocalGrader(features, KernelDiscriminant(), degradations, tiles=tiles)


def _build_anomaly() -> AnomalyGrader:
    return AnomalyGrader(DescriptorMeans(), SurfaceModel())


def _build_glcm(
    offsets: ArrayLike = STEEL_OFFSETS,
    features: Sequence[str] | None = STEEL_FEATURES,
    levels: int = 256,
    stretch: bool = False,
    components: int | None = None,
) -> Grader:
    return Grader(GLCMFeatures(offsets, features, levels, stretch=stretch), PLSDA(components))


def _build_pixels(size: int = 48, stretch: bool = False, components: int | None = None) -> Grader:
    return Grader(PixelFeatures(size, stretch), PLSDA(components))


def _build_mia(
    masks: Sequence[ScoreMask] | None = None,
    bins: int = 8,
    loadings: ArrayLike | None = None,
    stretch: bool = False,
    components: int | None = None,
) -> Grader:
    return Grader(MIAFeatures(masks, bins, loadings, stretch), PLSDA(components))


def _build_fourier(
    rings: int = 8,
    wedges: int = 8,
    channels: str = "luma",
    stretch: bool = False,
    components: int | None = None,
) -> Grader:
    return Grader(FourierFeatures(rings, wedges, channels, stretch), PLSDA(components))


def _build_wavelet(
    wavelet: str = "db2",
    levels: int = 4,
    packet: bool = False,
    channels: str = "luma",
    stretch: bool = False,
    components: int | None = None,
) -> Grader:
    return Grader(WaveletFeatures(wavelet, levels, packet, channels, stretch), PLSDA(components))


RECIPES: dict[str, Callable[..., Grader | AnomalyGrader]] = {
    "default": _build_default,
    # The method of Valous, Mendoza, Sun and Allen, Meat Science 84 (2010).
    "valous": _build_valous,
    "local": _build_local,
    "anomaly": _build_anomaly,
    # The methods of Bharati, Liu and MacGregor, Chemometr. Intell. Lab. Syst. 72 (2004).
    "glcm": _build_glcm,
    "pixels": _build_pixels,
    "mia": _build_mia,
    "fourier": _build_fourier,
    "wavelet": _build_wavelet,
}
CLASSIFICATION_ONLY_RECIPES = {"local", "anomaly"}
