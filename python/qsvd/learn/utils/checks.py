"""Validation of parameters. A wrong type, like a wrong value, raises `ValueError`."""

from numbers import Integral, Real

import numpy as np


def check_integer(name: str, value: object, minimum: int, maximum: int) -> None:
    """Require an integer from ``minimum`` to ``maximum``, inclusive."""
    if not (isinstance(value, Integral) and _is_in_range(value, minimum, maximum)):
        raise ValueError(f"{name} is {value!r}. Give a whole number from {minimum} to {maximum}.")


def check_number(name: str, value: object, minimum: float, maximum: float) -> None:
    """Require a real number from ``minimum`` to ``maximum``, inclusive."""
    if not (isinstance(value, Real) and _is_in_range(value, minimum, maximum)):
        raise ValueError(f"{name} is {value!r}. Give a number from {minimum:g} to {maximum:g}.")


def check_boolean(name: str, value: object) -> None:
    """Require True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} is {value!r}. Give True or False.")


def _is_in_range(value: Real, minimum: float, maximum: float) -> bool:
    return not isinstance(value, bool) and value <= maximum and not value < minimum
