"""Quaternion linear algebra on PyTorch tensors ``(..., m, n, 4)``, with gradients."""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "qsvd.torch needs PyTorch, which is not installed. Install qsvd with its extra: "
        'pip install "qsvd[torch]", or ".[torch]" in a clone.',
        name="torch",
    ) from None

from qsvd.torch.algebra import conj_transpose, from_real, from_svd, matmul
from qsvd.torch.convolution import convolve
from qsvd.torch.entrywise import conj, exp, log, modulus, multiply, normalize, reciprocal
from qsvd.torch.factorizations import QRResult, SVDResult, qr, svd, svdvals
from qsvd.torch.fourier import fft, fft2, fftn, ifft, ifft2, ifftn
from qsvd.torch.hermitian import EighResult, cholesky, eigh, eigvalsh
from qsvd.torch.norms import norm
from qsvd.torch.powers import power, sqrt
from qsvd.torch.rgb import from_rgb, to_rgb
from qsvd.torch.shrinkage import shrink
from qsvd.torch.solving import inv, pinv, solve, solve_triangular

__all__ = [
    "EighResult",
    "QRResult",
    "SVDResult",
    "cholesky",
    "conj",
    "conj_transpose",
    "convolve",
    "eigh",
    "eigvalsh",
    "exp",
    "fft",
    "fft2",
    "fftn",
    "from_real",
    "from_rgb",
    "from_svd",
    "ifft",
    "ifft2",
    "ifftn",
    "inv",
    "log",
    "matmul",
    "modulus",
    "multiply",
    "norm",
    "normalize",
    "pinv",
    "power",
    "qr",
    "reciprocal",
    "shrink",
    "solve",
    "solve_triangular",
    "sqrt",
    "svd",
    "svdvals",
    "to_rgb",
]
