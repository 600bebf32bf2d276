"""Linear systems, the inverse and the pseudoinverse."""

from collections.abc import Callable

import torch
from torch import Tensor

from qsvd import linalg
from qsvd.linalg.elimination import check_rhs_shape, parse_lower, parse_trans
from qsvd.torch.gradients.differences import SHRINK
from qsvd.torch.operators.inverses import Inv, Pinv, Solve
from qsvd.torch.operators.recombination import Recombine
from qsvd.torch.operators.values import Svdvals
from qsvd.torch.primitives.substitution import SolveTriangular
from qsvd.torch.tensors import (
    TensorLike,
    as_matrices,
    as_operands,
    as_square_matrices,
    as_tensor,
    broadcast_leading_axes,
    make_placeholder,
)


def _apply_solver(
    solver: Callable[[Tensor, Tensor], Tensor], a: TensorLike, b: TensorLike
) -> Tensor:
    """Convert ``a`` and ``b`` to matrices with equal batch shapes, and call ``solver``."""
    matrices, rhs = as_operands(a, b)
    check_rhs_shape(tuple(rhs.shape), as_square_matrices(matrices).shape[-2])
    if rhs.ndim == 2:
        return solver(*broadcast_leading_axes(matrices, rhs.unsqueeze(1), 3)).squeeze(-2)
    # For a single matrix `a`, merge the batch axes of `b` into its columns to factor `a` once.
    if matrices.ndim == 3 and rhs.ndim > 3:
        columns = rhs.movedim(-3, 0)
        return solver(matrices, columns.flatten(1, -2)).reshape(columns.shape).movedim(0, -3)
    return solver(*broadcast_leading_axes(matrices, rhs, 3))


def solve(a: TensorLike, b: TensorLike, *, threads: int | None = None) -> Tensor:
    """Return the x with ``a x = b``. A singular matrix raises `numpy.linalg.LinAlgError`.

    Parameters
    ----------
    a : tensor of shape (..., n, n, 4)
    b : tensor of shape (n, 4) or (..., n, k, 4)
        Batches broadcast.
    threads : int, optional
        The maximum number of threads, as in `svd`.

    Returns
    -------
    tensor of shape (..., n, 4) or (..., n, k, 4)

    Examples
    --------
    >>> import torch
    >>> solve(torch.tensor([[[0.0, 2, 0, 0]]]), torch.tensor([[0.0, 0, 0, 6]])) + 0  # 2i x = 6k
    tensor([[0., 0., 3., 0.]])
    """

    def solve_columns(matrices: Tensor, columns: Tensor) -> Tensor:
        # Under vmap, `requires_grad` is false, so the backward pass factors the matrices again.
        with_factors = torch.is_grad_enabled() and (matrices.requires_grad or columns.requires_grad)
        x: Tensor = Solve.run(matrices, columns, with_factors, threads)[0]
        return x

    return _apply_solver(solve_columns, a, b)


def solve_triangular(
    a: TensorLike,
    b: TensorLike,
    lower: bool = False,
    *,
    trans: int | str = 0,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    threads: int | None = None,
) -> Tensor:
    """Return the x with ``a x = b`` for a triangular ``a``, whose other entries are not read.

    Parameters
    ----------
    a : tensor of shape (..., n, n, 4)
    b : tensor of shape (n, 4) or (..., n, k, 4)
    lower, trans, unit_diagonal, overwrite_b, check_finite
        As in `qsvd.solve_triangular`.
    threads : int, optional
        The maximum number of threads, as in `svd`.

    Returns
    -------
    tensor of shape (..., n, 4) or (..., n, k, 4)

    Examples
    --------
    >>> import torch
    >>> solve_triangular(torch.tensor([[[2.0, 0, 0, 0]]]), torch.tensor([[0.0, 0, 0, 6]])) + 0
    tensor([[0., 0., 0., 3.]])
    """
    transpose, adjoint = parse_trans(trans)
    flags = parse_lower(lower) != transpose, adjoint, bool(unit_diagonal)

    def solve_columns(matrices: Tensor, columns: Tensor) -> Tensor:
        matrices = matrices.transpose(-3, -2) if transpose else matrices
        x: Tensor = SolveTriangular.run(matrices, columns, *flags, True, threads)
        return x

    return _apply_solver(solve_columns, a, b)


def inv(a: TensorLike, *, threads: int | None = None) -> Tensor:
    """Return the inverse of each matrix. A singular one raises `numpy.linalg.LinAlgError`.

    Parameters
    ----------
    a : tensor of shape (..., n, n, 4)
    threads : int, optional
        The maximum number of threads, as in `svd`.

    Returns
    -------
    tensor of shape (..., n, n, 4)

    Examples
    --------
    >>> import torch
    >>> inv(torch.tensor([[[0.0, 2, 0, 0]]])) + 0  # 1 / 2i
    tensor([[[ 0.0000, -0.5000,  0.0000,  0.0000]]])
    """
    inverse: Tensor = Inv.run(as_square_matrices(a), threads)
    return inverse


def pinv(
    a: TensorLike,
    rcond: TensorLike | None = None,
    hermitian: bool = False,
    *,
    rtol: TensorLike | None = None,
    threads: int | None = None,
) -> Tensor:
    """Return the Moore-Penrose pseudoinverse. The gradient assumes that the rank is constant.

    Parameters
    ----------
    a : tensor of shape (..., m, n, 4)
    rcond, rtol : float or tensor of shape (...), optional
        The relative cutoff: singular values up to this fraction of the largest are treated as zero.
        By default, the cutoff is a bound on the rounding error.
    hermitian : bool
        Accepted for compatibility with NumPy, and ignored.
    threads : int, optional
        The maximum number of threads, as in `svd`.

    Returns
    -------
    tensor of shape (..., n, m, 4)

    Examples
    --------
    >>> import torch
    >>> pinv(torch.tensor([[[2.0, 0, 0, 0]], [[0, 0, 0, 0]]]))[..., 0]
    tensor([[0.5000, 0.0000]])
    """
    matrices = truncated = as_matrices(a)
    if rcond is not None and rtol is not None:
        linalg.pinv(make_placeholder(matrices), 0, rtol=0)  # Raises the argument error.
    cutoff = rtol if rcond is None else rcond
    cutoffs = None
    if cutoff is not None:
        cutoff = cutoff if isinstance(cutoff, int | float) else as_tensor(cutoff).detach()
        cutoffs = torch.as_tensor(cutoff, dtype=matrices.dtype, device=matrices.device)
        cutoffs = cutoffs.expand(matrices.shape[:-3])
        s, u, vh = Svdvals.run(matrices.detach(), True, "householder", threads)
        is_dropped = s <= cutoffs.unsqueeze(-1).clamp(min=0) * s[..., :1]
        thresholds = torch.zeros_like(s).masked_fill(is_dropped, torch.inf)
        truncated = Recombine.run(matrices, thresholds, u, s, vh, None, SHRINK, threads)
    inverse: Tensor = Pinv.run(truncated, matrices.detach(), cutoffs, threads)[0]
    return inverse
