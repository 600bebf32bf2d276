"""QuatIca's Schur factorisations. Its five iterations all become `qsvd.schur`."""

from typing import Any

from qsvd.compat.quatica.operands import as_matrix
from qsvd.compat.quatica.replacements import replaces
from qsvd.linalg import schur
from qsvd.linalg.arrays import Array

_SchurOutput = tuple[Array, Array] | tuple[Array, Array, dict[str, Any]]


@replaces("decomp.schur")
def quaternion_schur(
    A: Array,
    max_iter: int = 5000,
    tol: float = 1e-12,
    shift: str = "wilkinson",
    verbose: bool = False,
    return_diagnostics: bool = False,
) -> _SchurOutput:
    """Factor a square matrix as ``Q T Q^H``, with a unitary Q and an upper triangular T.

    Parameters
    ----------
    A : quaternion array of shape (n, n)
    max_iter, tol, shift, verbose
        Accepted for compatibility with QuatIca, and ignored: the iteration always runs until it
        has converged to rounding.
    return_diagnostics : bool
        Whether to return a third item, a dict that reports convergence as one iteration.

    Returns
    -------
    Q, T
        The diagonal of T holds the eigenvalues, as in `qsvd.schur`.

    Examples
    --------
    >>> from quaternion import y
    >>> quaternion_schur(np.array([[y]]))[1][0, 0]
    quaternion(0, 1, 0, 0)
    """
    return _factor_schur(A, return_diagnostics)


@replaces("decomp.schur")
def quaternion_schur_pure(
    A: Array,
    max_iter: int = 500,
    tol: float = 1e-10,
    verbose: bool = False,
    return_diagnostics: bool = False,
    shift_mode: str = "none",
) -> _SchurOutput:
    """Call `quaternion_schur` instead of QuatIca's explicit QR iteration.

    Parameters
    ----------
    A, return_diagnostics
        As in `quaternion_schur`.
    max_iter, tol, verbose, shift_mode
        Accepted for compatibility with QuatIca, and ignored.

    Returns
    -------
    Q, T
        As in `quaternion_schur`.

    Examples
    --------
    >>> from quaternion import y
    >>> quaternion_schur_pure(np.array([[y]]))[1][0, 0]
    quaternion(0, 1, 0, 0)
    """
    return _factor_schur(A, return_diagnostics)


@replaces("decomp.schur")
def quaternion_schur_pure_implicit(
    A: Array,
    max_iter: int = 500,
    tol: float = 1e-10,
    verbose: bool = False,
    return_diagnostics: bool = False,
    shift_mode: str = "rayleigh",
) -> _SchurOutput:
    """Call `quaternion_schur` instead of QuatIca's implicit QR iteration.

    Parameters
    ----------
    A, return_diagnostics
        As in `quaternion_schur`.
    max_iter, tol, verbose, shift_mode
        Accepted for compatibility with QuatIca, and ignored.

    Returns
    -------
    Q, T
        As in `quaternion_schur`.

    Examples
    --------
    >>> from quaternion import y
    >>> quaternion_schur_pure_implicit(np.array([[y]]))[1][0, 0]
    quaternion(0, 1, 0, 0)
    """
    return _factor_schur(A, return_diagnostics)


@replaces("decomp.schur")
def quaternion_schur_unified(
    A: Array,
    variant: str = "rayleigh",
    max_iter: int = 1000,
    tol: float = 1e-10,
    aed_factor: float | None = None,
    precompute_shifts: bool = True,
    power_shift_steps: int = 5,
    aed_window: int | None = None,
    verbose: bool = False,
    return_diagnostics: bool = False,
) -> _SchurOutput:
    """Call `quaternion_schur` instead of QuatIca's choice of iterations.

    Parameters
    ----------
    A, return_diagnostics
        As in `quaternion_schur`.
    variant, max_iter, tol, aed_factor, precompute_shifts, power_shift_steps, aed_window, verbose
        Accepted for compatibility with QuatIca, and ignored.

    Returns
    -------
    Q, T
        As in `quaternion_schur`.

    Examples
    --------
    >>> from quaternion import y
    >>> quaternion_schur_unified(np.array([[y]]))[1][0, 0]
    quaternion(0, 1, 0, 0)
    """
    return _factor_schur(A, return_diagnostics)


@replaces("decomp.schur")
def quaternion_schur_experimental(
    A: Array,
    variant: str = "aed_windowed",
    max_iter: int = 1000,
    tol: float = 1e-10,
    window: int = 12,
    verbose: bool = False,
    return_diagnostics: bool = False,
) -> _SchurOutput:
    """Call `quaternion_schur` instead of QuatIca's windowed iterations.

    Parameters
    ----------
    A, return_diagnostics
        As in `quaternion_schur`.
    variant, max_iter, tol, window, verbose
        Accepted for compatibility with QuatIca, and ignored.

    Returns
    -------
    Q, T
        As in `quaternion_schur`.

    Examples
    --------
    >>> from quaternion import y
    >>> quaternion_schur_experimental(np.array([[y]]))[1][0, 0]
    quaternion(0, 1, 0, 0)
    """
    return _factor_schur(A, return_diagnostics)


def _factor_schur(matrix: Array, return_diagnostics: bool) -> _SchurOutput:
    as_matrix(matrix, square=True)
    t, q = schur(matrix)
    if not return_diagnostics:
        return q, t
    # The keys of all of QuatIca's variants, with the values of a converged iteration.
    iteration = {
        **dict.fromkeys(("iter", "lo", "hi", "stagnation_count"), 0),
        **dict.fromkeys(("max_subdiag", "subdiag_max"), 0.0),
        **dict.fromkeys(("shift_mode", "sigma", "variant")),
        "m_active": 1,
        "sigma_list": [],
        "subdiag_vector": [],
        "deflated_indices": list(range(1, len(t))),
    }
    return q, t, {"iterations": [iteration], "converged": True, "iterations_run": 1}
