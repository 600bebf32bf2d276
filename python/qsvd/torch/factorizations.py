"""The SVD, the singular values, and QR."""

from typing import Literal, NamedTuple, overload

from torch import Tensor

from qsvd import linalg
from qsvd.linalg.factorizations import Method
from qsvd.torch.operators.factorizations import Qr, Svd
from qsvd.torch.operators.values import Svdvals, prepare_input
from qsvd.torch.tensors import TensorLike, as_matrices, make_placeholder


class SVDResult(NamedTuple):
    """The factors that `svd` returns.

    Attributes
    ----------
    U, S, Vh : tensors
        As in `qsvd.svd`.

    Examples
    --------
    >>> import torch, qsvd
    >>> qsvd.torch.svd(torch.ones(3, 2, 4)).U.shape
    torch.Size([3, 3, 4])
    """

    U: Tensor
    S: Tensor
    Vh: Tensor


class QRResult(NamedTuple):
    """The factors that `qr` returns.

    Attributes
    ----------
    Q, R : tensors
        As in `qsvd.qr`.

    Examples
    --------
    >>> import torch, qsvd
    >>> qsvd.torch.qr(torch.ones(3, 2, 4)).R.shape
    torch.Size([2, 2, 4])
    """

    Q: Tensor
    R: Tensor


@overload
def svd(
    a: TensorLike,
    full_matrices: bool = ...,
    compute_uv: Literal[True] = ...,
    hermitian: bool = ...,
    *,
    method: Method = ...,
    threads: int | None = ...,
) -> SVDResult: ...
@overload
def svd(
    a: TensorLike,
    full_matrices: bool = ...,
    compute_uv: bool = ...,
    hermitian: bool = ...,
    *,
    method: Method = ...,
    threads: int | None = ...,
) -> SVDResult | Tensor: ...
def svd(
    a: TensorLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    method: Method = "householder",
    threads: int | None = None,
) -> SVDResult | Tensor:
    """Factor quaternion matrices as ``U diag(S) Vh``, with the phases of `qsvd.svd`.

    The singular vectors of a repeated or zero singular value have no derivative, so the gradient
    omits the terms that would be infinite. The backward pass rejects a loss that depends on both S
    and the vectors, and involves a repeated or zero singular value. To modify S and reconstruct the
    matrix, use `shrink`, whose gradient is exact in these cases.

    Parameters
    ----------
    a : tensor of shape (..., m, n, 4)
    full_matrices : bool
        Whether U and Vh are square. The vectors after the first min(m, n) are an arbitrary basis,
        so the backward pass rejects a loss that depends on more than their span.
    compute_uv, hermitian, method
        As in `qsvd.svd`.
    threads : int, optional
        The maximum number of threads; by default, ``torch.get_num_threads()``.

    Returns
    -------
    U, S, Vh
        Only S if ``compute_uv`` is false.

    Examples
    --------
    >>> import torch
    >>> a = torch.tensor([[[0.0, 3, 0, 0], [0, 0, 4, 0]]], requires_grad=True)
    >>> u, s, vh = svd(a, full_matrices=False)
    >>> vh[0, 0, 0].backward()  # 3 / sqrt(3 ** 2 + 4 ** 2)
    >>> round(a.grad[0, 0, 1].item(), 3)
    0.128
    """
    if not compute_uv:
        return svdvals(a, method=method, threads=threads)
    matrices, _ = prepare_input(as_matrices(a))
    vectors = "full" if full_matrices else "thin"
    return SVDResult(*Svd.run(matrices, vectors, method, True, threads))


def svdvals(a: TensorLike, *, method: Method = "householder", threads: int | None = None) -> Tensor:
    """Return the singular values.

    At repeated or zero singular values, the gradient is a subgradient.

    Parameters
    ----------
    a : tensor of shape (..., m, n, 4)
    method, threads
        As in `svd`.

    Returns
    -------
    tensor of shape (..., min(m, n))
        In descending order.

    Examples
    --------
    >>> import torch
    >>> a = torch.tensor([[[1.0, 1, 1, 1]]], requires_grad=True)
    >>> svdvals(a).sum().backward()
    >>> a.grad
    tensor([[[0.5000, 0.5000, 0.5000, 0.5000]]])
    """
    values: Tensor = Svdvals.run(*prepare_input(as_matrices(a)), method, threads)[0]
    return values


@overload
def qr(
    a: TensorLike, mode: Literal["reduced", "complete"] = ..., *, threads: int | None = ...
) -> QRResult: ...
@overload
def qr(a: TensorLike, mode: Literal["r"], *, threads: int | None = ...) -> Tensor: ...
def qr(a: TensorLike, mode: str = "reduced", *, threads: int | None = None) -> QRResult | Tensor:
    """Factor ``a`` as ``Q R``, where the upper triangular R has a real, non-negative diagonal.

    The backward pass raises ValueError if the first min(m, n) columns are linearly dependent, to
    within rounding.

    Parameters
    ----------
    a : tensor of shape (..., m, n, 4)
    mode : {"reduced", "complete", "r"}
        As in `qsvd.qr`. A loss may depend only on the span of the columns that "complete" adds.
    threads : int, optional
        The maximum number of threads, as in `svd`.

    Returns
    -------
    Q, R
        For the mode "r", only R.

    Examples
    --------
    >>> import torch
    >>> qr(torch.tensor([[[0.0, 3, 0, 0]], [[0, 0, 4, 0]]])).R
    tensor([[[5., 0., 0., 0.]]])
    """
    matrices = as_matrices(a)
    if mode not in ("reduced", "complete", "r"):
        # Raises the error for an invalid mode.
        linalg.qr(make_placeholder(matrices), mode)  # type: ignore[call-overload]
    factors = QRResult(*Qr.run(matrices, mode, threads))
    return factors.R if mode == "r" else factors
