"""Shorthands for declaring the fields of a `Schema`.

Each function returns ``{key in the model file: (attribute name, value type)}``. Keys are stored
data, so renaming an attribute requires an explicit entry that keeps the old key.
"""

from qsvd.learn.schema.values import Number, Primitive, ValueType

_Fields = dict[str, tuple[str, ValueType]]
CONSTANT, COUNT = Number(float, 1e-12, 1e6), Number(int, 1, 4096)
ANY_FLOAT = Number(float, -1e300)


def declare_primitives(keys: str) -> _Fields:
    """Declare a `Primitive` attribute of the same name for each of the space-separated ``keys``."""
    return declare_constants(keys, Primitive())


def declare_constants(keys: str, value_type: ValueType = CONSTANT) -> _Fields:
    """Declare a ``value_type`` attribute of the same name for each of the space-separated keys."""
    return {key: (key, value_type) for key in keys.split()}


def declare_state(**fields: ValueType | tuple[str, ValueType]) -> _Fields:
    """Declare fitted attributes as ``key=(attribute, type)``, or as ``key=type``.

    In the second form, the attribute's name is the key with a trailing underscore.
    """
    return {key: f if isinstance(f, tuple) else (f"{key}_", f) for key, f in fields.items()}
