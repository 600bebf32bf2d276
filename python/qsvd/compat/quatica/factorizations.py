"""QuatIca's SVD and QR functions.

As in QuatIca, the SVDs return V and not its conjugate transpose, and the randomised SVDs use
NumPy's global random state.
"""

import numpy as np
from numpy.typing import ArrayLike

from qsvd.compat.quatica.replacements import replaces
from qsvd.linalg import conj_transpose, qr, svd
from qsvd.linalg.arrays import Array, as_matrices
from qsvd.linalg.truncated import compute_sketched_svd

Factors = tuple[Array, Array, Array]

# These functions never fall back to QuatIca: qsvd rejects infinite entries, on which QuatIca's
# LAPACK SVD can loop indefinitely.
_replaces_without_fallback = replaces("decomp.qsvd", falls_back=False)


@_replaces_without_fallback
def qr_qua(X_quat: ArrayLike) -> tuple[Array, Array]:
    """Return the reduced Q and R.

    Parameters
    ----------
    X_quat : quaternion array of shape (m, n)

    Returns
    -------
    Q, R
        With min(m, n) columns and rows.

    Examples
    --------
    >>> a = np.diag([4.0, 3.0])[..., None] * [0, 1, 0, 0]  # diag(4 i, 3 i)
    >>> qr_qua(a)[1][..., 0].diagonal()
    array([4., 3.])
    """
    q, r = qr(X_quat)
    return q, r


@_replaces_without_fallback
def classical_qsvd(X_quat: ArrayLike, R: int) -> Factors:
    """Return the leading ``R`` singular triplets of the exact SVD.

    Parameters
    ----------
    X_quat : quaternion array of shape (m, n)
    R : int
        The number of singular triplets.

    Returns
    -------
    U, s, V
        Of shapes (m, R), (R,) and (n, R).

    Examples
    --------
    >>> a = np.diag([4.0, 3.0])[..., None] * [0, 1, 0, 0]  # diag(4 i, 3 i)
    >>> classical_qsvd(a, 1)[1]
    array([4.])
    """
    array, wrap_result = as_matrices(X_quat)
    u, s, vh = svd(array, full_matrices=R is None or not 0 <= R <= min(array.shape[-3:-1]))
    return wrap_result(u[..., :R, :]), s[..., :R], wrap_result(conj_transpose(vh[..., :R, :, :]))


@_replaces_without_fallback
def classical_qsvd_full(X_quat: ArrayLike) -> Factors:
    """Return the square U, the singular values, and the square V.

    Parameters
    ----------
    X_quat : quaternion array of shape (m, n)

    Returns
    -------
    U, s, V
        Of shapes (m, m), (min(m, n),) and (n, n).

    Examples
    --------
    >>> a = np.diag([4.0, 3.0])[..., None] * [0, 1, 0, 0]  # diag(4 i, 3 i)
    >>> classical_qsvd_full(a)[1]
    array([4., 3.])
    """
    u, s, vh = svd(X_quat)
    return u, s, conj_transpose(vh)


@_replaces_without_fallback
def rand_qsvd(X_quat: ArrayLike, R: int, oversample: int = 10, n_iter: int = 2) -> Factors:
    """Return rank ``R`` factors from a Gaussian sketch and ``n_iter`` power iterations.

    Parameters
    ----------
    X_quat : quaternion array of shape (m, n)
    R : int
        The number of singular triplets.
    oversample : int
        The number of sketch columns in addition to ``R``.
    n_iter : int

    Returns
    -------
    U, s, V
        Of shapes (m, R), (R,) and (n, R).

    Examples
    --------
    >>> a = np.diag([4.0, 3.0])[..., None] * [0, 1, 0, 0]  # diag(4 i, 3 i)
    >>> rand_qsvd(a, 1)[1].round(6)
    array([4.])
    """
    return _compute_randomized_svd(X_quat, R, oversample, 2 * n_iter + 2, clip_sketch=False)


@_replaces_without_fallback
def pass_eff_qsvd(X_quat: ArrayLike, R: int, oversample: int = 10, n_passes: int = 2) -> Factors:
    """Return rank ``R`` factors from ``n_passes`` passes over the matrix.

    Parameters
    ----------
    X_quat : quaternion array of shape (m, n)
    R : int
        The number of singular triplets.
    oversample : int
        The number of sketch columns in addition to ``R``.
    n_passes : int
        The number of multiplications by the matrix or its conjugate transpose; 2 or more.

    Returns
    -------
    U, s, V
        Of shapes (m, R), (R,) and (n, R).

    Examples
    --------
    >>> a = np.diag([4.0, 3.0])[..., None] * [0, 1, 0, 0]  # diag(4 i, 3 i)
    >>> pass_eff_qsvd(a, 1)[1].round(6)
    array([4.])
    """
    return _compute_randomized_svd(X_quat, R, oversample, n_passes, clip_sketch=True)


def _compute_randomized_svd(
    matrix: ArrayLike, rank: int, oversample: int, pass_count: int, *, clip_sketch: bool
) -> Factors:
    array, wrap_result = as_matrices(matrix)
    m, n = array.shape[-3:-1]
    if not 1 <= rank <= min(m, n):
        raise ValueError(f"R is {rank}, but a {m} x {n} matrix needs R from 1 to {min(m, n)}.")
    if oversample < 0 or pass_count < 2:
        raise ValueError("oversample and n_iter must be 0 or more, and n_passes 2 or more.")
    # Draw the same random numbers as QuatIca, so that patching does not change a seeded program's
    # random sequence.
    sketch_width = min(n, rank + oversample) if clip_sketch else rank + oversample
    sketch = np.zeros((n, sketch_width, 4), array.dtype)
    sketch[..., 0] = np.random.randn(n, sketch_width)  # noqa: NPY002
    u, s, vh = compute_sketched_svd(array, rank, sketch, pass_count, None)
    return wrap_result(u), s, wrap_result(conj_transpose(vh))
