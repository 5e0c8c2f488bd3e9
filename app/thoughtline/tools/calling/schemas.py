"""JSON schemas that every client can read: one type a property, and no references or unions."""

import typing
from typing import Any

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from thoughtline.core import json_values
from thoughtline.models import JsonObject


class Arguments(json_values.Model):
    """A tool's arguments. They are advertised in snake_case, and accepted in either casing."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def sent(self, name: str) -> Any:
        """The argument, or None where its default stands in for it."""
        return getattr(self, name) if name in self.model_fields_set else None


class CamelArguments(Arguments):
    model_config = ConfigDict(alias_generator=to_camel)


# Markers for use in `Annotated`. A field takes at most one.
UNLISTED = Field(json_schema_extra={"unlisted": True})
"""Accepted and documented, but left out of the tool list to save the model's context."""
SHOWN_REQUIRED = Field(json_schema_extra={"asked_for": True})
"""Listed as required, so that models send it, though a call without it is accepted."""

_ADVERTISED = ("type", "description", "enum")
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


def complete(model: type[Arguments]) -> JsonObject:
    """All that `model` accepts, with references followed and `null` left out of unions."""
    schema = model.model_json_schema()
    return _flatten(schema, schema.get("$defs", {}))


def _flatten(schema: JsonObject, definitions: JsonObject) -> JsonObject:
    flat = {key: value for key, value in schema.items() if key not in ("$defs", "title")}
    if "$ref" in flat:
        target = definitions[flat.pop("$ref").rpartition("/")[2]]
        return _flatten({**target, "description": None, **flat}, definitions)
    if "anyOf" in flat:
        return _flatten({**flat.pop("anyOf")[0], **flat}, definitions)
    if "const" in flat:
        flat["enum"] = [flat.pop("const")]
    if "items" in flat:
        flat["items"] = _flatten(flat["items"], definitions)
    if "properties" in flat:
        properties = flat["properties"].items()
        flat["properties"] = {name: _flatten(value, definitions) for name, value in properties}
    return flat


def advertised(schema: JsonObject) -> JsonObject:
    """The part of a complete schema that a model needs. Limits appear only in error messages."""
    # A property that takes any JSON value is advertised as text, which every client can send.
    shown: JsonObject = {"type": "string"} | {k: schema[k] for k in _ADVERTISED if schema.get(k)}
    if "items" in schema:
        shown["items"] = advertised(schema["items"])
    if "properties" in schema:
        listed = {name: p for name, p in schema["properties"].items() if not p.get("unlisted")}
        shown["properties"] = {name: advertised(p) for name, p in listed.items()}
        needed = schema.get("required", ())
        if required := [name for name, p in listed.items() if name in needed or "asked_for" in p]:
            shown["required"] = required
    return shown


def of_result(result: type) -> JsonObject:
    """The output schema for a `TypedDict`. Only its required keys are promised to clients.

    The keys of one inside it are promised only if that one is `final`.
    """
    required = getattr(result, "__required_keys__", ())
    hints = typing.get_type_hints(result) if required else {}
    properties = {name: _of_type(kind) for name, kind in hints.items() if name in required}
    promised = {"properties": properties, "required": list(properties)} if required else {}
    return {"type": "object", **promised}


def _of_type(kind: Any) -> JsonObject:
    if typing.get_origin(kind) is list:
        return {"type": "array", "items": _of_type(typing.get_args(kind)[0])}
    if getattr(kind, "__final__", False):
        return of_result(kind)
    return {"type": _JSON_TYPES.get(kind, "object")}
