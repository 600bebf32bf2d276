"""Quaternion SVD, co-occurrence texture, and surface grading from photographs."""

from importlib import import_module as _import_module
from types import ModuleType as _Module

from qsvd._config import show_config
from qsvd.images.reading import read_image
from qsvd.images.specimen.foreground import foreground
from qsvd.images.tiles import tile_spectra
from qsvd.linalg import (
    bidiagonalize,
    cholesky,
    cond,
    conj,
    conj_transpose,
    eigh,
    eigvalsh,
    exp,
    eye,
    fft2,
    from_complex_adjoint,
    from_real,
    from_rgb,
    from_svd,
    ifft2,
    inv,
    log,
    lstsq,
    lu,
    map_values,
    matmul,
    matrix_rank,
    modulus,
    multiply,
    norm,
    null_space,
    pinv,
    polar,
    qr,
    reciprocal,
    shrink,
    solve,
    solve_triangular,
    svd,
    svdvals,
    to_complex_adjoint,
    to_rgb,
    truncated_svd,
)
from qsvd.texture import HARALICK_OFFSETS, glcm, glcm_features, glcm_map

__all__ = [
    "HARALICK_OFFSETS",
    "bidiagonalize",
    "cholesky",
    "cond",
    "conj",
    "conj_transpose",
    "eigh",
    "eigvalsh",
    "exp",
    "eye",
    "fft2",
    "foreground",
    "from_complex_adjoint",
    "from_real",
    "from_rgb",
    "from_svd",
    "glcm",
    "glcm_features",
    "glcm_map",
    "ifft2",
    "inv",
    "log",
    "lstsq",
    "lu",
    "map_values",
    "matmul",
    "matrix_rank",
    "modulus",
    "multiply",
    "norm",
    "null_space",
    "pinv",
    "polar",
    "qr",
    "read_image",
    "reciprocal",
    "show_config",
    "shrink",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tile_spectra",
    "to_complex_adjoint",
    "to_rgb",
    "truncated_svd",
]


def __getattr__(name: str) -> _Module:
    """Import the large subpackages lazily, to keep ``import qsvd`` fast."""
    if name in ("compat", "learn", "torch"):
        return _import_module(f"qsvd.{name}")
    raise AttributeError(f"module 'qsvd' has no attribute {name!r}")
