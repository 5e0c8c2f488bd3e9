"""Coerces the loosely formed arguments that models send into the ones that a tool declares."""

import contextlib
import re
from dataclasses import dataclass
from typing import Any

import pydantic_core

from thoughtline import json_size
from thoughtline.core import json_values, text
from thoughtline.models import JsonObject

ZERO_UUID = "00000000-0000-0000-0000-000000000000"
MAX_UNKNOWN_NAMED = 5

_BOOLEANS = {"true": True, "false": False}
_WHOLE_NUMBER = re.compile(r"\s*([+-]?[0-9]{1,30})(?:\.0*)?\s*")
_CLOSING_TAG = re.compile(r"</[\w:]{1,40}>")
_ARGUMENT_TAG = re.compile(r"<(?:(?:\w{1,20}:)?parameter\s+name=[\"']?)?(\w{1,40})[\"']?>")


@dataclass(slots=True)
class _Call:
    warnings: list[str]
    decoded_values: int = 0
    """Counts the values of JSON that came as text, which the limit on a request has not seen."""


def clean(arguments: JsonObject, schema: JsonObject, warnings: list[str]) -> JsonObject:
    """A value that cannot be converted is left unchanged, so that validation reports it."""
    cleaned = _object(arguments, schema, _Call(warnings), depth=0)
    _warn_of_inlined(cleaned, schema["properties"], warnings)
    return cleaned


def _object(given: JsonObject, schema: JsonObject, call: _Call, depth: int) -> JsonObject:
    properties, warnings = schema["properties"], call.warnings
    required = schema.get("required", ())
    cleaned: JsonObject = {}
    unknown = []
    for sent, value in given.items():
        name = sent if sent in properties else declared_name(sent, properties)
        if name is None:
            unknown.append(sent)
        elif value is not None:
            declared = properties[name]
            value = _value(value, declared, call, depth + 1)
            if name not in required and _is_placeholder(value, declared, depth):
                continue
            if cleaned.get(name, value) != value:
                warnings.append(f"{name} came twice, in two spellings. This spelling was used.")
            if sent == name or name not in cleaned:
                cleaned[name] = value
    if depth and unknown:
        # In a nested object, unknown keys hold content. They are kept so that validation fails.
        return cleaned | {text.storable(key): given[key] for key in unknown[:MAX_UNKNOWN_NAMED]}
    warnings.extend(_unknown_warning(name, properties) for name in unknown[:MAX_UNKNOWN_NAMED])
    if len(unknown) > MAX_UNKNOWN_NAMED:
        warnings.append(f"{len(unknown) - MAX_UNKNOWN_NAMED} more unknown arguments were ignored.")
    return cleaned


def declared_name(sent: str, properties: JsonObject) -> str | None:
    wanted = _normalized(sent)
    return next((name for name in properties if _normalized(name) == wanted), None)


def _normalized(name: str) -> str:
    return name.replace("_", "").lower()


def _unknown_warning(name: str, properties: JsonObject) -> str:
    near = text.nearest(name, properties, most=1)
    advice = f"Did you mean {near[0]}?" if near else f"Known: {', '.join(properties) or 'none'}."
    return f"Unknown argument {text.quoted(text.storable(name))} was ignored. {advice}"


def _is_placeholder(value: Any, declared: JsonObject, depth: int) -> bool:
    """Models fill optional arguments that they do not mean with an empty value of any type."""
    if "type" not in declared:
        # Inside an object, a property that takes any JSON value can really be empty text.
        return value == "" and not depth
    if type(value) in (int, float) and value == 0:
        return bool(declared.get("minimum", 1) > 0)
    return value in ("", ZERO_UUID, [])


def _value(value: Any, declared: JsonObject, call: _Call, depth: int) -> Any:
    match declared.get("type"), value:
        case "string", str():
            stored = json_values.storable(value, call.warnings, depth)
            return _enum_member(stored, declared["enum"]) if "enum" in declared else stored
        case "string", int() if value and not isinstance(value, bool):
            return str(value)
        case "integer", str() if number := _WHOLE_NUMBER.fullmatch(value):
            return int(number[1])
        case "boolean", str():
            return _BOOLEANS.get(value.strip().lower(), value)
        case "boolean", 0 if "asked_for" in declared:
            return False
        case "array" | "object", str() if isinstance(decoded := _decoded(value, call), list | dict):
            return _value(decoded, declared, call, depth)
        case "array", str() if value not in ("", ZERO_UUID):
            if declared["items"].get("type") == "string":
                return _value([value], declared, call, depth)
        case "array", list():
            return [_value(item, declared["items"], call, depth + 1) for item in value]
        case "object", dict() if "properties" in declared:
            return _object(value, declared, call, depth)
    return json_values.storable(value, call.warnings, depth)


def _decoded(encoded: str, call: _Call) -> Any:
    data, before = text.storable(encoded).encode(), call.decoded_values
    for size in json_size.so_far(data):
        call.decoded_values = before + size.values
        json_size.check_request(call.decoded_values)
    with contextlib.suppress(ValueError):
        return pydantic_core.from_json(data, allow_inf_nan=False)
    return None


def _enum_member(value: str, allowed: list[str]) -> str:
    wanted = re.sub(r"[\s_-]", "", value[:100]).lower()
    return next((name for name in allowed if re.sub(r"[\s_]", "", name).lower() == wanted), value)


def _warn_of_inlined(arguments: JsonObject, properties: JsonObject, warnings: list[str]) -> None:
    """After a long text, a model may write its next arguments into that text as XML tags."""
    for name, value in arguments.items():
        if isinstance(value, str) and "</" in value and _CLOSING_TAG.search(value):
            names = {_normalized(each): each for each in properties}
            tagged = (names.get(_normalized(tag[1])) for tag in _ARGUMENT_TAG.finditer(value))
            if lost := sorted({tag for tag in tagged if tag and tag not in arguments}):
                warnings.append(
                    f"{name} seems to hold later arguments as markup. The text was kept as it "
                    f"came, and defaults were used for {', '.join(lost)}."
                )
