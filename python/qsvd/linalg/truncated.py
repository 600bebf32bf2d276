"""The leading singular triplets, by subspace iteration."""

import math
import operator
from collections.abc import Iterator
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qsvd._native import kernels
from qsvd.linalg import dispatch
from qsvd.linalg.algebra import conj_transpose
from qsvd.linalg.arrays import Array, as_matrices
from qsvd.linalg.factorizations import SVDResult
from qsvd.linalg.kernel_calls import ResultOverflowError
from qsvd.linalg.rank import estimate_entry_error
from qsvd.linalg.scaling import scale_by_exponent, scale_to_safe_range

_TOLERANCE = 1e-3
_FIRST_CHECK_PASS = 4  # The number of passes before the first convergence test
_GRAM_MIN_ENTRIES = 2400  # For a smaller matrix, the thin SVD is faster than the Gram matrix.
_GRAM_COST_RATIO = 0.5  # The time through the Gram matrix, over that of the thin SVD


class _Pass(NamedTuple):
    """One multiplication in the subspace iteration.

    ``product`` is the matrix (its conjugate transpose if ``number`` is even) times ``basis``.
    ``basis`` and ``r_factor`` are the QR factors of the previous pass's ``product``.
    """

    number: int
    basis: Array
    r_factor: Array
    product: Array

    def extract_triplets(self, k: int, threads: int | None) -> SVDResult:
        return _extract_triplets(self.basis, self.product, k, threads, adjoint=self.number % 2 == 0)


def truncated_svd(
    a: ArrayLike,
    k: int,
    *,
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    iterations: int | None = None,
    threads: int | None = None,
) -> SVDResult:
    """Return the leading ``k`` singular triplets, with singular values accurate to 0.1%.

    Randomised subspace iteration runs until the residuals confirm the 0.1% tolerance. The exact SVD
    is used instead where it is faster, as for small matrices and flat spectra. As in `svd`, each
    singular value may also have an error of max(m, n) epsilon times the norm of ``a``.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    k : int
        The number of singular triplets, from 1 to min(m, n).
    random_state : int or NumPy generator, optional
        Seeds the starting subspace. None selects a fixed seed, so results are reproducible.
    iterations : int, optional
        A fixed number of multiplications by ``a a^H``, instead of the convergence test.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    U, S, Vh
        Of shapes (..., m, k, 4), (..., k) and (..., k, n, 4), with the phases of `svd`.

    Examples
    --------
    >>> a = np.diag([4.0, 3.0])[..., None] * [0, 1, 0, 0]  # diag(4 i, 3 i)
    >>> truncated_svd(a, 1).S
    array([4.])
    """
    array, wrap_result = as_matrices(a)
    m, n = array.shape[-3:-1]
    if not hasattr(k, "__index__"):
        raise TypeError(f"k is {k!r}, but must be an integer.")
    if not 1 <= operator.index(k) <= min(m, n):
        raise ValueError(f"k is {k}, but a {m} x {n} matrix needs k from 1 to {min(m, n)}.")
    if iterations is not None and operator.index(iterations) < 0:
        raise ValueError(f"iterations is {iterations}. Pass 0 or more, or None.")
    u, s, vh = _compute_leading_triplets(array, k, random_state, iterations, threads)
    if array.dtype == np.float32 and iterations is None:
        # Repeat in float64 if a singular value is above float32's rounding error, but too small to
        # be computed to _TOLERANCE.
        rounding = np.finfo(s.dtype).eps * s[..., :1]
        needs_float64 = ((s > 4 * rounding) & (_TOLERANCE * s < rounding)).any(axis=-1)
        if needs_float64.any():
            float64_matrices = array[needs_float64].astype(np.float64)
            u[needs_float64], s[needs_float64], vh[needs_float64] = _compute_leading_triplets(
                float64_matrices, k, random_state, None, threads
            )
    return SVDResult(wrap_result(u), s, wrap_result(vh))


def _compute_leading_triplets(
    unscaled: Array, k: int, random_state: Any, iterations: int | None, threads: int | None
) -> SVDResult:
    *batch_shape, m, n, _ = unscaled.shape
    sketch_width = 8 * -(-(3 * k // 2 + 8) // 8)
    max_passes = _estimate_break_even_passes(m, n, sketch_width)
    pass_count = 2 * _FIRST_CHECK_PASS if iterations is None else 2 * iterations + 2
    if sketch_width >= min(m, n) or pass_count > max_passes or not unscaled.size:
        return _truncate_exact_svd(unscaled, k, threads)
    array, exponent = scale_to_safe_range(unscaled)
    generator = np.random.default_rng(0 if random_state is None else random_state)
    sketch = (generator.standard_normal((n, sketch_width, 4)) / n).astype(array.dtype)
    if iterations is not None:
        u, s, vh = compute_sketched_svd(array, k, sketch, pass_count, threads)
    else:
        if _can_use_gram_matrix(m, n, k):
            max_passes *= _GRAM_COST_RATIO
        # Iterate on each matrix separately, so that its pass count is independent of the others.
        results = [
            _iterate_to_convergence(array[i], k, sketch, max_passes, threads)
            for i in np.ndindex(*batch_shape)
        ]
        u, s, vh = (
            np.reshape(factors, (*batch_shape, *factors[0].shape))
            for factors in zip(*results, strict=True)
        )
    return SVDResult(u, scale_by_exponent(s, exponent[..., 0, 0]), vh)


def compute_sketched_svd(
    a: Array, k: int, sketch: Array, pass_count: int, threads: int | None
) -> SVDResult:
    """Return ``k`` singular triplets after ``pass_count`` >= 2 passes, starting from ``sketch``."""
    last_pass = next(islice(_iterate_passes(a, sketch, threads), pass_count - 2, None))
    return last_pass.extract_triplets(k, threads)


def _estimate_break_even_passes(m: int, n: int, sketch_width: int) -> float:
    """Return the number of passes that take as long as the exact SVD of an m x n matrix.

    Costs are in quaternion multiply-adds. The constant 500,000 is the Python overhead of a pass.
    """
    short_side, long_side = sorted((m, n))
    pass_cost = (sketch_width + 16) * m * n + 3 * (m + n) * sketch_width**2 + 500_000
    return (3 * long_side + 3.5 * short_side + 150) * short_side**2 / pass_cost


def _can_use_gram_matrix(m: int, n: int, k: int) -> bool:
    return m * n >= _GRAM_MIN_ENTRIES and k <= min(m, n) // 8


def _truncate_exact_svd(a: Array, k: int, threads: int | None) -> SVDResult:
    """Return ``k`` triplets without iteration: from the Gram matrix, if faster and accurate."""
    m, n = a.shape[-3:-1]
    if not a.size or not _can_use_gram_matrix(m, n, k):
        return _truncate_thin_svd(a, k, threads)
    is_wide = m < n
    try:
        gram = dispatch.matmul(
            a, a, threads, adjoint=not is_wide, adjoint_b=is_wide, lower_only=True
        )
    except ResultOverflowError:
        return _truncate_thin_svd(a, k, threads)
    values, basis = dispatch.eigh(gram, False, threads, with_vectors=True, max_vectors=k)
    product = dispatch.matmul(a, basis, threads, adjoint=is_wide)
    result = _extract_triplets(basis, product, k, threads, adjoint=is_wide)
    # The Gram matrix has an error of epsilon times its largest eigenvalue, unless it underflows.
    limits = np.finfo(a.dtype)
    min_value = np.maximum(4 * np.sqrt(limits.eps) * values[..., -1], np.sqrt(limits.tiny))
    if (is_inaccurate := values[..., -k] <= min_value).any():
        replacements = _truncate_thin_svd(a[is_inaccurate], k, threads)
        for factor, replacement in zip(result, replacements, strict=True):
            factor[is_inaccurate] = replacement
    return result


def _truncate_thin_svd(a: Array, k: int, threads: int | None) -> SVDResult:
    u, s, vh = dispatch.svd(a, "thin", threads)
    return SVDResult(u[..., :k, :].copy(), s[..., :k].copy(), vh[..., :k, :, :].copy())


def _iterate_passes(a: Array, sketch: Array, threads: int | None) -> Iterator[_Pass]:
    """Multiply alternately by ``a`` and ``a^H``, and yield every pass after the first."""
    product = dispatch.matmul(a, sketch, threads)
    for number in count(2):
        basis, r_factor = dispatch.qr(product, min(product.shape[-3:-1]), threads)
        product = dispatch.matmul(a, basis, threads, adjoint=number % 2 == 0)
        yield _Pass(number, basis, r_factor, product)


def _extract_triplets(
    basis: Array, product: Array, k: int, threads: int | None, *, adjoint: bool
) -> SVDResult:
    """Return the Ritz triplets, given ``product = a basis``, or ``a^H basis`` if ``adjoint``."""
    outer, s, inner = dispatch.svd(product, "thin", threads)
    outer = outer[..., :k, :]
    inner = dispatch.matmul(basis, conj_transpose(inner[..., :k, :, :]), threads)
    u, v = (inner, outer) if adjoint else (outer, inner)
    u, vh = np.ascontiguousarray(u), conj_transpose(v)
    if u.size:
        kernels.normalize_phases(u, vh)
    return SVDResult(u, s[..., :k].copy(), vh)


def _iterate_to_convergence(
    a: Array, k: int, sketch: Array, max_passes: float, threads: int | None
) -> SVDResult:
    """Iterate on one matrix until convergence, unless the exact SVD is estimated to be faster."""
    passes = _iterate_passes(a, sketch, threads)
    previous, next_check = next(passes), float(_FIRST_CHECK_PASS)
    for current in passes:
        if current.number >= next_check:
            remaining_passes = _estimate_remaining_passes(previous, current, k, threads)
            if remaining_passes <= 0:
                return current.extract_triplets(k, threads)
            # Do not switch to the exact SVD in early passes: their Ritz values have not separated
            # yet, so `remaining_passes` is an overestimate.
            is_estimate_reliable = current.number >= max_passes / 8
            is_exact_svd_faster = is_estimate_reliable and remaining_passes > max_passes
            if is_exact_svd_faster or current.number > max_passes:
                break
            next_check = current.number + min(remaining_passes, current.number / 2)
        previous = current
    return _truncate_exact_svd(a, k, threads)


def _estimate_remaining_passes(
    previous: _Pass, current: _Pass, k: int, threads: int | None
) -> float:
    """Estimate the remaining passes from the residuals of the Ritz triplets of ``previous``.

    Let ``current.r_factor = X S Y^H``. The Ritz triplets are S with the vectors
    ``previous.basis Y`` and ``current.basis X``. One residual of each triplet is zero, and the
    other is ``r = |current.product x - s previous.basis y|``. Here x and y are the columns of
    X and Y for the Ritz value s, which has converged if any of these conditions holds:

    - s exceeds the smallest Ritz value by a gap g, and r is much less than g. The error is then
      about r^2 / (2 g), and any larger singular value, which converges faster, has been found.
    - r is below ``_TOLERANCE * s / sqrt(max(m, n))``. A larger singular value in the same cluster
      would have a weight of about 1 / sqrt(max(m, n)) or more in the vector, giving a larger r.
    - r is at the level of rounding error, and either r is well within the tolerance or s is also at
      that level.

    Ritz values after the k-th must also converge, unless ``s + r`` is below the k-th Ritz value.
    """
    x, s, yh = dispatch.svd(current.r_factor, "thin", threads)
    residuals = dispatch.matmul(current.product, x, threads)
    residuals -= dispatch.matmul(previous.basis, conj_transpose(yh) * s[:, None], threads)
    residual_norms = np.sqrt(np.einsum("ijk,ijk->j", residuals, residuals, dtype=np.float64))
    values = s.astype(np.float64)
    gaps = values - values[-1]
    gap_bounds = np.minimum(gaps / 4, np.sqrt(_TOLERANCE * values * gaps))
    cluster_bounds = _TOLERANCE * values / math.sqrt(max(len(current.basis), len(current.product)))
    entry_error = estimate_entry_error(s, s.dtype)
    rounding = np.where(
        values <= entry_error, entry_error, np.minimum(entry_error, _TOLERANCE / 4 * values)
    )
    max_residuals = np.maximum(np.maximum(gap_bounds, cluster_bounds), rounding)
    max_residuals[k:] = np.maximum(
        max_residuals[k:], (1 + _TOLERANCE / 4) * values[k - 1] - values[k:]
    )
    unconverged = np.flatnonzero(residual_norms > max_residuals)
    # Each pass divides a residual by about the ratio of its Ritz value to the smallest Ritz value.
    leading = np.minimum(unconverged, k - 1)
    ratios = 1 - gaps[leading] / (values[leading] + residual_norms[unconverged])
    reductions = max_residuals[unconverged] / residual_norms[unconverged]
    pass_counts = np.log(reductions) / np.log(np.clip(ratios, 0.1, 1 - 1e-9))
    return float(pass_counts.max(initial=0))
