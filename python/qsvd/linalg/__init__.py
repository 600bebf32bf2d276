"""Quaternion linear algebra on arrays of shape ``(..., m, n, 4)``."""

from qsvd.linalg.algebra import (
    conj_transpose,
    eye,
    from_complex,
    from_complex_adjoint,
    from_real,
    matmul,
    to_complex_adjoint,
)
from qsvd.linalg.convolution import convolve
from qsvd.linalg.determinants import SlogdetResult, det, slogdet
from qsvd.linalg.eigenvalues import (
    EigResult,
    HessenbergResult,
    SchurResult,
    eig,
    eigvals,
    hessenberg,
    schur,
)
from qsvd.linalg.elimination import inv, lu, solve, solve_triangular
from qsvd.linalg.entrywise import (
    conj,
    exp,
    log,
    modulus,
    multiply,
    normalize,
    power,
    reciprocal,
    sqrt,
)
from qsvd.linalg.factor_solves import cho_factor, cho_solve, lu_factor, lu_solve
from qsvd.linalg.factorizations import (
    BidiagonalResult,
    PivotedQRResult,
    QRResult,
    SVDResult,
    bidiagonalize,
    qr,
    svd,
    svdvals,
)
from qsvd.linalg.fourier import fft, fft2, fftn, ifft, ifft2, ifftn
from qsvd.linalg.hermitian import EighResult, cholesky, eigh, eigvalsh
from qsvd.linalg.matrix_functions import expm, logm, matrix_power, sqrtm
from qsvd.linalg.norms import cond, norm
from qsvd.linalg.recombining import from_svd, map_values, shrink
from qsvd.linalg.rgb import from_rgb, to_rgb
from qsvd.linalg.solving import lstsq, matrix_rank, null_space, pinv, polar
from qsvd.linalg.truncated import truncated_svd

__all__ = [
    "BidiagonalResult",
    "EigResult",
    "EighResult",
    "HessenbergResult",
    "PivotedQRResult",
    "QRResult",
    "SVDResult",
    "SchurResult",
    "SlogdetResult",
    "bidiagonalize",
    "cho_factor",
    "cho_solve",
    "cholesky",
    "cond",
    "conj",
    "conj_transpose",
    "convolve",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "exp",
    "expm",
    "eye",
    "fft",
    "fft2",
    "fftn",
    "from_complex",
    "from_complex_adjoint",
    "from_real",
    "from_rgb",
    "from_svd",
    "hessenberg",
    "ifft",
    "ifft2",
    "ifftn",
    "inv",
    "log",
    "logm",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_solve",
    "map_values",
    "matmul",
    "matrix_power",
    "matrix_rank",
    "modulus",
    "multiply",
    "norm",
    "normalize",
    "null_space",
    "pinv",
    "polar",
    "power",
    "qr",
    "reciprocal",
    "schur",
    "shrink",
    "slogdet",
    "solve",
    "solve_triangular",
    "sqrt",
    "sqrtm",
    "svd",
    "svdvals",
    "to_complex_adjoint",
    "to_rgb",
    "truncated_svd",
]
