"""QuatIca's products and Frobenius norm."""

from contextvars import ContextVar
from typing import Any

import numpy as np

from qsvd.compat.quatica.operands import require_dense
from qsvd.compat.quatica.replacements import Function, replaces
from qsvd.linalg import matmul, multiply, norm
from qsvd.linalg.arrays import Array, as_quaternions

Component = Array | float

# `_stack_components` rejects matrices with more entries than this, so that QuatIca multiplies them:
# copying their four components into one array would take longer than QuatIca's product.
_MAX_STACKED_ENTRIES = 4096

_use_fast_products = ContextVar("fast", default=False)


def enable_fast_products(function: Function) -> Function:
    """Wrap ``function`` so that its calls of `quat_matmat` use ``qsvd.matmul(fast=True)``.

    The fast formula is not the default, because it leaves rounding error in components that
    Hamilton's formula makes exactly zero, as on the diagonal of A^H A. QuatIca's checks then reject
    such a matrix as not Hermitian.
    """

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        token = _use_fast_products.set(True)
        try:
            return function(*args, **kwargs)
        finally:
            _use_fast_products.reset(token)

    return wrapper


@replaces("utils")
def quat_matmat(
    A: Any,
    B: Any,
    *,
    A_comp: Array | None = None,
    B_comp: Array | None = None,
    ensure_contiguous: bool = False,
) -> Any:
    """Return the matrix product. Vectors and batches act as in `numpy.matmul`.

    Parameters
    ----------
    A, B : quaternion arrays of shape (..., m, k) and (..., k, n)
        Sparse matrices and real arrays are passed on to QuatIca's implementation.
    A_comp, B_comp : real arrays of shape (..., 4), optional
        The components of A and B. If given, they are read instead of A and B.
    ensure_contiguous : bool
        Accepted for compatibility with QuatIca, and ignored.

    Returns
    -------
    quaternion array of shape (..., m, n)

    Examples
    --------
    >>> from quaternion import x, y
    >>> quat_matmat(np.array([x]), np.array([y]))  # i j = k
    quaternion(0, 0, 0, 1)
    """
    require_dense(A)
    require_dense(B)
    left = A if A_comp is None else as_quaternions(A)[1](as_quaternions(A_comp)[0])
    product = matmul(left, B if B_comp is None else B_comp, fast=_use_fast_products.get())
    return product if product.ndim else product[()]


@replaces("utils")
def quat_frobenius_norm(A: Any) -> Any:
    """Return the Frobenius norm: the square root of the sum of the squared moduli.

    Parameters
    ----------
    A : quaternion array of any shape
        Sparse matrices and real arrays are passed on to QuatIca's implementation.

    Returns
    -------
    float

    Examples
    --------
    >>> from quaternion import x, y
    >>> float(quat_frobenius_norm(np.array([3 * x, 4 * y])))
    5.0
    """
    require_dense(A)
    return norm(A if A.ndim == 2 else A.reshape(1, -1))


@replaces("utils")
def timesQsparse(
    B0: Component,
    B1: Component,
    B2: Component,
    B3: Component,
    C0: Component,
    C1: Component,
    C2: Component,
    C3: Component,
) -> tuple[Array, ...]:
    """Return the components of B C, for two small matrices or for a matrix and a scalar.

    QuatIca's Q-GMRES solver spends most of its time in this function, on products of vectors.
    """
    b, c = _stack_components(B0, B1, B2, B3), _stack_components(C0, C1, C2, C3)
    if b.ndim == c.ndim == 1:
        raise TypeError("Both factors are scalars, but one must be a matrix. Use qsvd.multiply.")
    product = matmul(b, c) if b.ndim == c.ndim else multiply(b, c)
    return tuple(np.ascontiguousarray(product.transpose(2, 0, 1)))


def _stack_components(*components: Component) -> Array:
    """Stack four ``components`` into a quaternion ``(4,)`` or a matrix ``(m, n, 4)``."""
    is_dense = {*map(type, components)} <= {np.ndarray, np.float64, float}
    if is_dense and np.size(components[0]) <= _MAX_STACKED_ENTRIES:
        planes = np.array(components)
        if planes.dtype == np.float64 and planes.ndim in (1, 3):
            return planes if planes.ndim == 1 else planes.transpose(1, 2, 0)
    raise TypeError("Each factor must be four floats or four small float64 matrices.")
