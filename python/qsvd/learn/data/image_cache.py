"""A cache of limited size for decoded images, and for arrays that are computed from them."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from qsvd.images.picture import Picture

Value = TypeVar("Value")


class ImageCache:
    """Stores values until they total ``max_bytes``. Several threads may use it at once.

    Nothing is evicted, since repeated passes over the images would evict each entry before its
    next use. Callers must not modify a value in place.
    """

    def __init__(self, max_bytes: int = 2**28) -> None:
        self._free_bytes = max_bytes
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable) -> Any:
        """Return the value of ``key``, or None if it is not stored."""
        return self._values.get(key)

    def get_or_compute(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the value of ``key``, or else ``compute()``, which is stored if it fits."""
        value: Value
        if key in self._values:
            value = self._values[key]
            return value
        value = compute()
        if (byte_count := _count_bytes(value)) <= self._free_bytes:
            self._free_bytes -= byte_count
            self._values[key] = value
        return value


def _count_bytes(value: object) -> int:
    """Return the memory that an array, an image or a tuple of arrays keeps allocated."""
    if isinstance(value, Picture):
        value = value.pixels, value.mask, value.unmasked
    owners = {}
    for array in value if isinstance(value, tuple) else [value]:
        if isinstance(array, np.ndarray):
            owner = array.base if isinstance(array.base, np.ndarray) else array
            owners[id(owner)] = owner.nbytes
    return sum(owners.values())
