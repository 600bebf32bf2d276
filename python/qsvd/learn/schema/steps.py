"""Serialises estimators, here called steps. A schema maps model file keys to attribute names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from qsvd.learn.schema.values import Arrays, ReadContext, ValueType, make_unsupported_type_error

# Maps each key in the model file to the attribute's name and value type.
Fields = Mapping[str, tuple[str, ValueType]]
SECTIONS = ("settings", "constants", "state")


@dataclass(frozen=True)
class Schema:
    """The stored fields of ``cls``: constructor parameters, formula constants and fitted state."""

    cls: type
    settings: Fields = field(default_factory=dict)
    constants: Fields = field(default_factory=dict)
    state: Fields = field(default_factory=dict)

    def build(self, settings: dict[str, Any], attributes: dict[str, Any]) -> Any:
        """Return ``cls(**settings)``, with ``attributes`` assigned to the instance."""
        step = self.cls(**settings)
        vars(step).update(attributes)
        return step


@dataclass
class Step:
    """An object stored as ``{"kind": key in schemas}`` plus its schema's non-empty `SECTIONS`."""

    schemas: Mapping[str, Schema]

    def write(self, value: Any, arrays: Arrays) -> Any:
        kind = {schema.cls: key for key, schema in self.schemas.items()}.get(type(value))
        if kind is None:
            raise make_unsupported_type_error(value)
        node: dict[str, Any] = {"kind": kind}
        for section in SECTIONS:
            for key, (attribute, value_type) in getattr(self.schemas[kind], section).items():
                section_node = node.setdefault(section, {})
                section_node[key] = value_type.write(getattr(value, attribute), arrays)
        return node

    def read(self, node: Any, context: ReadContext) -> Any:
        kind = node["kind"]
        if kind not in self.schemas:
            raise ValueError(f"the step kind {kind!r:.40} is unknown or not allowed here")
        schema, step_context = self.schemas[kind], ReadContext(context.arrays)
        sections = []
        for section in SECTIONS:
            fields, section_node = getattr(schema, section), node.get(section, {})
            if mismatched_keys := section_node.keys() ^ fields.keys():
                raise ValueError(
                    f"the {section} section of {kind} has missing or unexpected keys: "
                    f"{sorted(mismatched_keys)}"
                )
            sections.append(
                {
                    attribute: value_type.read(section_node[key], step_context)
                    for key, (attribute, value_type) in fields.items()
                }
            )
        settings, constants, state = sections
        return schema.build(settings, constants | state)


@dataclass
class NamedStep:
    """A scikit-learn pipeline step, stored as ``[name, step]``, with null for "passthrough"."""

    step: Step

    def write(self, value: Any, arrays: Arrays) -> Any:
        name, step = value
        return [name, None if step in (None, "passthrough") else self.step.write(step, arrays)]

    def read(self, node: Any, context: ReadContext) -> Any:
        name, step = node
        return str(name), "passthrough" if step is None else self.step.read(step, context)
