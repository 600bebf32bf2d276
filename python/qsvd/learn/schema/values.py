"""The value types of a model file. Each type writes itself as JSON, and validates on reading."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


@dataclass
class ReadContext:
    """The state of deserialising one step (an estimator).

    ``arrays`` holds the model file's arrays. ``axis_lengths`` maps each axis name read so far, such
    as "classes", to its length, so that arrays that share an axis can be checked for consistency.
    """

    arrays: Mapping[str, NDArray[Any]]
    axis_lengths: dict[str, int] = field(default_factory=dict)

    def check_axis_length(self, axis: str, length: int) -> None:
        """Raise `ValueError` if the named ``axis`` had a different length earlier in the step."""
        if axis and (expected := self.axis_lengths.setdefault(axis, length)) != length:
            raise ValueError(f"the axis {axis!r} has inconsistent lengths, {expected} and {length}")


class ValueType(Protocol):
    def write(self, value: Any, arrays: Arrays) -> Any:
        """Return ``value`` as JSON data, adding any arrays that it contains to ``arrays``."""

    def read(self, node: Any, context: ReadContext) -> Any:
        """Return the value that the JSON ``node`` stores; raise if ``node`` has another type."""


def make_unsupported_type_error(value: object) -> ValueError:
    """Return the error to raise when no schema or value type can store ``value``."""
    return ValueError(
        f"A model file cannot hold a {type(value).__name__}. "
        "Use qsvd's own estimators with JSON-compatible parameters, or save with joblib.dump."
    )


class Primitive:
    """Null, a boolean, a number, a string, or nested lists of these. Lists are read as tuples."""

    def write(self, value: Any, arrays: Arrays) -> Any:
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        if isinstance(value, list | tuple | range):
            return [self.write(item, arrays) for item in value]
        if value is None or isinstance(value, int | float | str):
            return value
        raise make_unsupported_type_error(value)

    def read(self, node: Any, context: ReadContext) -> Any:
        if isinstance(node, dict):
            raise ValueError("expected a JSON scalar or list, but found an object")
        return tuple(self.read(item, context) for item in node) if isinstance(node, list) else node


@dataclass
class Number:
    """A number in ``min_value..max_value``. If ``axis`` is set, it must equal the axis length."""

    number_type: Callable[[Any], float] = float
    min_value: float = 0
    max_value: float = 1e300
    axis: str = ""

    def write(self, value: Any, arrays: Arrays) -> Any:
        return self.number_type(value)

    def read(self, node: Any, context: ReadContext) -> Any:
        if not (self.min_value <= node <= self.max_value and self.number_type(node) == node):
            expected = f"{self.number_type.__name__} in {self.min_value}..{self.max_value}"
            raise ValueError(f"expected {expected}, got {node}")
        context.check_axis_length(self.axis, node)
        return self.number_type(node)


class Array:
    """An array in the npz archive, whose ``dtype.kind`` is one of ``kinds``.

    Within a step, ``axes`` of the same name must have equal lengths. An axis named "" is unchecked.
    """

    def __init__(self, *axes: str, kinds: str = "f") -> None:
        self.axes, self.kinds = axes, kinds

    def write(self, value: Any, arrays: Arrays) -> Any:
        name = f"array{len(arrays)}"
        arrays[name] = np.asarray(value)
        if arrays[name].dtype.kind not in self.kinds:
            raise make_unsupported_type_error(arrays[name].flat[0])
        return {"array": name}

    def read(self, node: Any, context: ReadContext) -> Any:
        array = context.arrays[node["array"]]
        if array.dtype.kind not in self.kinds or array.ndim != len(self.axes):
            raise ValueError(
                f"expected a {len(self.axes)}-D array of dtype kind {self.kinds!r}, "
                f"got {array.dtype} of shape {array.shape}"
            )
        for axis, length in zip(self.axes, array.shape, strict=True):
            context.check_axis_length(axis, length)
        return array


class Labels(Array):
    """Class labels: an array, or a JSON list if their dtype is object, as pandas produces."""

    def __init__(self) -> None:
        super().__init__("classes", kinds="biufU")

    def write(self, value: Any, arrays: Arrays) -> Any:
        write = Primitive().write if value.dtype == object else super().write
        return write(value, arrays)

    def read(self, node: Any, context: ReadContext) -> Any:
        if not isinstance(node, list):
            return super().read(node, context)
        context.check_axis_length("classes", len(node))
        return np.array(Primitive().read(node, context), dtype=object)


@dataclass
class ListOf:
    """A list of ``item_type`` values. A named ``axis`` has its length checked, as in `Array`."""

    item_type: ValueType
    axis: str = ""

    def write(self, value: Any, arrays: Arrays) -> Any:
        return [self.item_type.write(item, arrays) for item in value]

    def read(self, node: Any, context: ReadContext) -> Any:
        context.check_axis_length(self.axis, len(node))
        return [self.item_type.read(item, context) for item in node]


@dataclass
class DictOf:
    """A dictionary from arbitrary strings to values of one type."""

    item_type: ValueType

    def write(self, value: Any, arrays: Arrays) -> Any:
        return {name: self.item_type.write(value[name], arrays) for name in sorted(value)}

    def read(self, node: Any, context: ReadContext) -> Any:
        return {name: self.item_type.read(item, context) for name, item in node.items()}


class OrderedFields:
    """A dictionary with any subset of the keys of ``field_types``, read in that key order."""

    def __init__(self, **field_types: ValueType) -> None:
        self.field_types = field_types

    def write(self, value: Any, arrays: Arrays) -> Any:
        return {name: self.field_types[name].write(item, arrays) for name, item in value.items()}

    def read(self, node: Any, context: ReadContext) -> Any:
        names = sorted(node, key=list(self.field_types).index)
        return {name: self.field_types[name].read(node[name], context) for name in names}


@dataclass
class Nullable:
    """Either None or a value of ``value_type``."""

    value_type: ValueType

    def write(self, value: Any, arrays: Arrays) -> Any:
        return None if value is None else self.value_type.write(value, arrays)

    def read(self, node: Any, context: ReadContext) -> Any:
        return None if node is None else self.value_type.read(node, context)
