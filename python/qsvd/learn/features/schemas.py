"""The model file schemas of the feature transformers."""

from qsvd.learn.features.fourier import FourierFeatures
from qsvd.learn.features.glcm import GLCMFeatures
from qsvd.learn.features.mia import MIAFeatures
from qsvd.learn.features.pixel import PixelFeatures
from qsvd.learn.features.score_mask import ScoreMask
from qsvd.learn.features.spectrum import SpectrumFeatures
from qsvd.learn.features.surface import ColorFeatures, SpectrumPyramid, SurfaceFeatures
from qsvd.learn.features.tiles.descriptor_means import DescriptorMeans
from qsvd.learn.features.tiles.features import TileFeatures
from qsvd.learn.features.wavelet import WaveletFeatures
from qsvd.learn.schema.fields import (
    CONSTANT,
    COUNT,
    declare_constants,
    declare_primitives,
    declare_state,
)
from qsvd.learn.schema.steps import Schema, Step
from qsvd.learn.schema.values import Array, DictOf, ListOf, Nullable, Number, Primitive

_FAMILY_CONSTANTS = {"families": ("constants", DictOf(CONSTANT))}
_SURFACE_CONSTANTS = _FAMILY_CONSTANTS | declare_constants("block_significance")
_SURFACE_STATE = declare_state(parts=("selected_subsets_", Nullable(ListOf(Primitive()))))
_STRETCH_CONSTANTS = declare_constants("stretch_tail")
_SPECTRAL_CONSTANTS = _STRETCH_CONSTANTS | {
    "rounding_power": ("quantization_variance", CONSTANT),
    "border_power": ("border_power", COUNT),
}
SCORE_MASKS = {"polygon": Schema(ScoreMask, declare_primitives("name vertices components outside"))}

TRANSFORMERS = {
    "surface": Schema(
        SurfaceFeatures,
        declare_primitives("families levels noise_floor frame_statistics"),
        _SURFACE_CONSTANTS,
        _SURFACE_STATE,
    ),
    "spectrum_pyramid": Schema(
        SpectrumPyramid,
        declare_primitives("levels noise_floor frame_statistics"),
        _SURFACE_CONSTANTS,
        _SURFACE_STATE,
    ),
    "color": Schema(
        ColorFeatures, declare_primitives("frame_statistics"), _SURFACE_CONSTANTS, _SURFACE_STATE
    ),
    "tile_spectrum": Schema(
        SpectrumFeatures,
        declare_primitives("tile crop variation"),
        {"least_value": ("rank_tolerance", CONSTANT)},
    ),
    "cooccurrence": Schema(
        GLCMFeatures,
        declare_primitives("offsets features levels symmetric average channels stretch"),
        _STRETCH_CONSTANTS,
    ),
    "cell_means": Schema(DescriptorMeans, constants={"numbers": ("constants", DictOf(CONSTANT))}),
    "pixels": Schema(PixelFeatures, declare_primitives("size stretch"), _STRETCH_CONSTANTS),
    "score_histogram": Schema(
        MIAFeatures,
        declare_primitives("bins loadings stretch")
        | {"masks": ("masks", Nullable(ListOf(Step(SCORE_MASKS))))},
        _STRETCH_CONSTANTS,
        declare_state(
            filters=("loadings_", Array("scores", "side", "side")),
            explained=Array("scores"),
            edges=Array("", ""),
        ),
    ),
    "power_spectrum": Schema(
        FourierFeatures,
        declare_primitives("rings wedges channels stretch"),
        {
            **_SPECTRAL_CONSTANTS,
            "lowest": ("min_frequency", CONSTANT),
            "highest": ("max_frequency", CONSTANT),
            "longest_segment": ("max_segment_length", COUNT),
            "shortest_transform": ("min_fft_length", COUNT),
            "border_side": ("border_side", COUNT),
        },
    ),
    "wavelet_energy": Schema(
        WaveletFeatures,
        declare_primitives("wavelet levels packet channels stretch"),
        _SPECTRAL_CONSTANTS,
    ),
}

TILE_FEATURES = {
    "tile_windows": Schema(
        TileFeatures,
        declare_primitives("noise_floor"),
        {
            "numbers": ("constants", DictOf(CONSTANT)),
            **declare_constants("window_levels window_sides", ListOf(Number(int), "windows")),
            "surround": ("surround_side", COUNT),
        },
    )
}
