"""The axis ``mu`` of a Fourier transform, and the basis in which the transform is complex.

Let ``nu`` be a pure unit quaternion orthogonal to the axis ``mu``. Every quaternion can be written
as ``p + q nu``, and also as ``p + nu q``, where p and q lie in the plane spanned by 1 and mu. This
plane is isomorphic to the complex numbers. An exponential in mu that multiplies ``p + q nu`` from
the left, or ``p + nu q`` from the right, therefore multiplies p and q separately, which gives two
complex Fourier transforms. The inverse transform uses the axis ``-mu``.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qsvd.linalg.arrays import as_quaternions

_Vector = tuple[float, float, float]
Basis = tuple[float, ...]  # A row-major 3 x 3 matrix, whose rows are the basis vectors

_GRAY_AXIS = (1 / math.sqrt(3),) * 3
_DEFAULT_TWO_SIDED_MU = (0, 1, 0, 0), (0, 0, 1, 0)
_MU_TOLERANCE = 1e-3  # Accepts a unit axis mu that is rounded to three decimals.


def get_bases(mu: ArrayLike | None, side: str, axis_count: int, inverse: bool) -> tuple[Basis, ...]:
    """Validate ``mu`` and ``side``, and return the basis for each transformed array axis."""
    if side != "both":
        return (_make_basis(get_axis(mu), side, inverse),) * axis_count
    left, right = map(get_axis, split_two_sided_mu(mu, axis_count))
    return _make_basis(left, "left", inverse), _make_basis(right, "right", inverse)


def split_two_sided_mu(mu: Any, axis_count: int) -> tuple[Any, Any]:
    """Return the left and the right quaternion of ``mu``, for ``side="both"``."""
    if axis_count != 2:
        raise ValueError(
            f"side is 'both', which needs exactly two transformed axes, not {axis_count}. "
            "Pass two axes to fft2 or fftn, or choose 'left' or 'right'."
        )
    try:
        left, right = _DEFAULT_TWO_SIDED_MU if mu is None else mu
    except (TypeError, ValueError):
        raise ValueError(
            f"mu is {mu!r}, but side='both' needs two quaternions. Pass (left_mu, right_mu)."
        ) from None
    return left, right


def get_axis(mu: ArrayLike | None) -> _Vector:
    """Check that ``mu`` is a pure unit quaternion, and return its imaginary part (x, y, z)."""
    if mu is None:
        return _GRAY_AXIS
    try:
        w, x, y, z = map(float, as_quaternions(mu)[0].tolist())
    except (TypeError, ValueError):
        description = f"is {mu!r}" if not hasattr(mu, "shape") else f"has shape {np.shape(mu)}"
        raise ValueError(
            f"mu {description}, but must be one quaternion with real components. Pass (0, x, y, z)."
        ) from None
    if not math.hypot(w, math.hypot(x, y, z) - 1) <= _MU_TOLERANCE:
        raise ValueError(
            f"mu is ({w:g}, {x:g}, {y:g}, {z:g}), but must be pure and of modulus 1. "
            "Pass (0, x, y, z), normalised to unit length."
        )
    return x, y, z


@lru_cache(maxsize=64)
def _make_basis(axis: _Vector, side: str, inverse: bool) -> Basis:
    """Return the orthogonal map from (x, y, z) to the basis (mu, nu, xi).

    xi is ``mu nu`` if ``side`` is "left", and ``nu mu`` if ``side`` is "right".
    """
    if side not in ("left", "right"):
        raise ValueError(f"side is {side!r}. Choose 'left' or 'right', or 'both' for two axes.")
    mu = np.divide(axis, math.hypot(*axis) * (-1 if inverse else 1))
    nu = np.cross(mu, np.eye(3)[np.argmin(np.abs(mu))])
    nu /= math.hypot(*nu)
    rows = np.array([mu, nu, np.cross(mu, nu) if side == "left" else np.cross(nu, mu)])
    return tuple(rows.ravel().tolist())
