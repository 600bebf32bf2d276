"""Grey-level co-occurrence matrices, their features, and per-pixel feature maps."""

from qsvd.texture.cooccurrence import glcm, glcm_features, glcm_map, matrix_features
from qsvd.texture.names import FEATURES, HARALICK_FEATURES, HARALICK_OFFSETS

__all__ = [
    "FEATURES",
    "HARALICK_FEATURES",
    "HARALICK_OFFSETS",
    "glcm",
    "glcm_features",
    "glcm_map",
    "matrix_features",
]
