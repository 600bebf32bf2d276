"""Hermitian matrices: eigenvalues, eigenvectors and the Cholesky factor.

Only one triangle is read, so the gradient is zero in the other triangle.
"""

from typing import NamedTuple

from torch import Tensor

from qsvd.linalg.hermitian import is_upper, parse_triangle_flag
from qsvd.torch.operators.factorizations import Cholesky, Eigh
from qsvd.torch.operators.values import Eigvalsh, prepare_input
from qsvd.torch.primitives.hamilton import conjugate_transpose
from qsvd.torch.tensors import TensorLike, as_square_matrices


class EighResult(NamedTuple):
    """The factors that `eigh` returns.

    Attributes
    ----------
    eigenvalues, eigenvectors : tensors
        As in `qsvd.eigh`.

    Examples
    --------
    >>> import torch, qsvd
    >>> qsvd.torch.eigh(torch.zeros(3, 3, 4)).eigenvectors.shape
    torch.Size([3, 3, 4])
    """

    eigenvalues: Tensor
    eigenvectors: Tensor


def _as_lower_triangle(a: TensorLike, upper: bool) -> Tensor:
    matrices = as_square_matrices(a)
    return conjugate_transpose(matrices) if upper else matrices


def eigh(a: TensorLike, UPLO: str = "L", *, threads: int | None = None) -> EighResult:
    """Factor Hermitian matrices as ``V diag(w) V^H``, with the phases of `qsvd.eigh`.

    The eigenvectors of a repeated eigenvalue have no derivative, so the gradient omits the terms
    that would be infinite. The backward pass raises ValueError if the loss depends on both the
    eigenvalues and the eigenvectors, and involves a repeated eigenvalue.

    Parameters
    ----------
    a : tensor of shape (..., n, n, 4)
    UPLO : {"L", "U"}
        The triangle that is read. The imaginary parts of the diagonal are ignored.
    threads : int, optional
        The maximum number of threads, as in `svd`.

    Returns
    -------
    eigenvalues, eigenvectors
        The eigenvalues are ascending, and the eigenvectors are columns.

    Examples
    --------
    >>> import torch
    >>> eigh(torch.tensor([[[3.0, 0, 0, 0]]])).eigenvalues
    tensor([3.])
    """
    matrices, _ = prepare_input(_as_lower_triangle(a, is_upper(UPLO)))
    return EighResult(*Eigh.run(matrices, True, threads))


def eigvalsh(a: TensorLike, UPLO: str = "L", *, threads: int | None = None) -> Tensor:
    """Return the eigenvalues of Hermitian matrices.

    At repeated eigenvalues, the gradient is a subgradient.

    Parameters
    ----------
    a : tensor of shape (..., n, n, 4)
    UPLO, threads
        As in `eigh`.

    Returns
    -------
    tensor of shape (..., n)
        Real and ascending.

    Examples
    --------
    >>> import torch
    >>> eigvalsh(torch.tensor([[[2.0, 0, 0, 0], [0, 0, 1, 0]], [[0, 0, -1, 0], [2, 0, 0, 0]]]))
    tensor([1., 3.])
    """
    values: Tensor = Eigvalsh.run(*prepare_input(_as_lower_triangle(a, is_upper(UPLO))), threads)[0]
    return values


def cholesky(a: TensorLike, *, upper: bool = False, threads: int | None = None) -> Tensor:
    """Factor Hermitian, positive definite matrices as ``L L^H``.

    Parameters
    ----------
    a : tensor of shape (..., n, n, 4)
        Only the lower triangle is read. The imaginary parts of the diagonal are ignored.
    upper : bool
        If true, read the upper triangle and return ``L^H``.
    threads : int, optional
        The maximum number of threads, as in `svd`.

    Returns
    -------
    tensor of shape (..., n, n, 4)

    Examples
    --------
    >>> import torch
    >>> cholesky(torch.tensor([[[4.0, 0, 0, 0]]]))
    tensor([[[2., 0., 0., 0.]]])
    """
    upper = parse_triangle_flag(upper, "upper")
    factor: Tensor = Cholesky.run(_as_lower_triangle(a, upper), threads)
    return conjugate_transpose(factor) if upper else factor
