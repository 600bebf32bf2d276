"""The SVD, the Hermitian eigendecomposition and QR."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from qsvd import linalg
from qsvd.linalg import dispatch
from qsvd.linalg.arrays import Array
from qsvd.torch.gradients.matrices import fold_hermitian_gradient
from qsvd.torch.gradients.svd import (
    compute_eigh_gradient,
    compute_svd_gradient,
    find_omitted_terms,
    require_determined_gradient,
)
from qsvd.torch.gradients.triangular import compute_cholesky_gradient, compute_qr_gradient
from qsvd.torch.operators.value_gradients import (
    compute_eigenvalues_gradient,
    compute_singular_values_gradient,
)
from qsvd.torch.primitives.hamilton import conjugate_transpose
from qsvd.torch.primitives.host import call_on_host
from qsvd.torch.primitives.operator import Operator, is_plain_tensor

_Factors = tuple[Tensor, Tensor, Tensor]

_DEGENERATE_SVD = (
    "The derivative depends on singular values and vectors, among them those of a repeated or zero "
    "value, where the factors do not determine it. To change the values and multiply back, use "
    "shrink. For a term in the values alone, use svdvals."
)
_DEGENERATE_EIGH = (
    "The derivative depends on eigenvalues and eigenvectors, among them those of a repeated value, "
    "where the factors do not determine it. For a term in the values alone, use eigvalsh. To "
    "whiten, use cholesky."
)


def allocate_svd(a: Tensor, vectors: str) -> _Factors:
    """Return uninitialised U, S and Vh. ``vectors`` is "none", "thin" or "full"."""
    *batch_shape, m, n, _ = a.shape
    k = torch.sym_min(m, n)
    left, right = {"none": (0, 0), "thin": (k, k), "full": (m, n)}[vectors]
    shapes = (m, left, 4), (k,), (right, n, 4)
    u, s, vh = (a.new_empty((*batch_shape, *shape)) for shape in shapes)
    return u, s, vh


def compute_svd(a: Tensor, vectors: str, method: Any, threads: int | None) -> _Factors:
    def factor_arrays(array: Array, threads: int) -> tuple[Array, Array, Array]:
        if vectors != "none":
            return linalg.svd(array, vectors == "full", method=method, threads=threads)
        s = linalg.svdvals(array, method=method, threads=threads)
        return np.empty_like(array[..., :0, :]), s, np.empty_like(array[..., :0, :, :])

    return cast(_Factors, call_on_host(factor_arrays, a, threads=threads))


class Svd(Operator):
    """The SVD operator. With ``strict``, the backward pass calls `require_determined_gradient`."""

    schema = (
        "svd(Tensor a, str vectors, str method, bool strict, int? threads) "
        "-> (Tensor, Tensor, Tensor)"
    )

    @staticmethod
    def compute(a: Tensor, vectors: str, method: str, _: bool, threads: int | None) -> _Factors:
        return compute_svd(a, vectors, method, threads)

    @staticmethod
    def allocate_outputs(a: Tensor, vectors: str, *_: Any) -> _Factors:
        return allocate_svd(a, vectors)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: _Factors) -> Sequence[Any]:
        return *output, *inputs

    @staticmethod
    def compute_gradients(_: Sequence[bool], *arguments: Any) -> Sequence[Tensor]:
        gu, gs, gvh, u, s, vh, a, vectors, method, strict, threads = arguments
        if not s.numel():
            return (torch.zeros_like(a),)
        if gu is None and gvh is None:
            thin_factors = u.narrow(-2, 0, s.shape[-1]), s, vh.narrow(-3, 0, s.shape[-1])
            return (compute_singular_values_gradient(a, thin_factors, gs, threads),)
        gv, change = None if gvh is None else conjugate_transpose(gvh), None
        omitted = find_omitted_terms(s, relative_accuracy=method == "jacobi")
        is_degenerate = (omitted.difference.sum(-1) > 1) | omitted.value
        if strict and gs is not None:
            vector_gradients = [x for x in (gu, gv) if x is not None]
            gs = require_determined_gradient(gs, vector_gradients, is_degenerate, _DEGENERATE_SVD)
        if strict and _needs_cluster_terms(is_degenerate):
            (u, s, vh), change = Svd.run(a, vectors, method, False, threads), a - a.detach()
        factors = u, s, conjugate_transpose(vh)
        return (compute_svd_gradient(factors, (gu, gs, gv), omitted, change, threads),)


def _needs_cluster_terms(is_degenerate: Tensor) -> bool:
    """Return whether a second derivative may need the costly `compute_cluster_terms`."""
    return torch.is_grad_enabled() and is_plain_tensor(is_degenerate) and bool(is_degenerate.any())


def allocate_eigh(a: Tensor, with_vectors: bool, *_: Any) -> tuple[Tensor, Tensor]:
    *batch_shape, n = a.shape[:-2]
    return a.new_empty(*batch_shape, n), a.new_empty(*batch_shape, n, n if with_vectors else 0, 4)


def compute_eigh(a: Tensor, with_vectors: bool, threads: int | None) -> Any:
    """Return the eigenvalues and eigenvectors, reading only the lower triangle of ``a``."""
    factor_arrays = partial(dispatch.eigh, upper=False, with_vectors=with_vectors)
    return call_on_host(factor_arrays, a, threads=threads)


class Eigh(Operator):
    schema = "eigh(Tensor a, bool strict, int? threads) -> (Tensor, Tensor)"

    @staticmethod
    def compute(a: Tensor, _: bool, threads: int | None) -> Any:
        return compute_eigh(a, True, threads)

    @staticmethod
    def allocate_outputs(a: Tensor, *_: Any) -> Any:
        return allocate_eigh(a, True)

    select_saved = staticmethod(Svd.select_saved)

    @staticmethod
    def compute_gradients(_: Sequence[bool], *arguments: Any) -> Sequence[Tensor]:
        gw, gv, w, v, a, strict, threads = arguments
        if not w.numel():
            return (torch.zeros_like(a),)
        if gv is None:
            return (compute_eigenvalues_gradient(a, w, v, gw, threads),)
        omitted, change = find_omitted_terms(w), None
        is_degenerate = omitted.difference.sum(-1) > 1
        if strict and gw is not None:
            gw = require_determined_gradient(gw, [gv], is_degenerate, _DEGENERATE_EIGH)
        if strict and _needs_cluster_terms(is_degenerate):
            (w, v), change = Eigh.run(a, False, threads), a - a.detach()
        gradient = compute_eigh_gradient((w, v), (gw, gv), omitted, change, threads)
        return (fold_hermitian_gradient(gradient),)


class Cholesky(Operator):
    schema = "cholesky(Tensor a, int? threads) -> Tensor"

    @staticmethod
    def compute(a: Tensor, threads: int | None) -> Any:
        return call_on_host(linalg.cholesky, a, threads=threads)

    @staticmethod
    def allocate_outputs(a: Tensor, threads: int | None) -> Tensor:
        return a.new_empty(a.shape)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Tensor) -> Sequence[Any]:
        return output, inputs[1]

    @staticmethod
    def compute_gradients(
        _: Sequence[bool], g: Tensor, factor: Tensor, threads: int | None
    ) -> Sequence[Tensor]:
        return (fold_hermitian_gradient(compute_cholesky_gradient(factor, g, threads)),)


class Qr(Operator):
    schema = "qr(Tensor a, str mode, int? threads) -> (Tensor, Tensor)"

    @staticmethod
    def compute(a: Tensor, mode: str, threads: int | None) -> Any:
        m, n = a.shape[-3:-1]
        factor_arrays = partial(dispatch.qr, q_columns=_count_q_columns(m, n, mode))
        return call_on_host(factor_arrays, a, threads=threads)

    @staticmethod
    def allocate_outputs(a: Tensor, mode: str, threads: int | None) -> Any:
        *batch_shape, m, n, _ = a.shape
        row_count = m if mode == "complete" else torch.sym_min(m, n)
        q = a.new_empty(*batch_shape, m, _count_q_columns(m, n, mode), 4)
        return q, a.new_empty(*batch_shape, row_count, n, 4)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Any) -> Sequence[Any]:
        a, mode, threads = inputs
        return a if mode == "r" else None, *output, threads

    @staticmethod
    def compute_gradients(_: Sequence[bool], *arguments: Any) -> Sequence[Tensor]:
        gq, gr, a, q, r, threads = arguments
        if a is not None:
            gq, (q, r) = None, Qr.run(a, "reduced", threads)
        return (compute_qr_gradient(q, r, gq, gr, threads),)


def _count_q_columns(m: int, n: int, mode: str) -> Any:
    return {"reduced": torch.sym_min(m, n), "complete": m, "r": 0}[mode]
