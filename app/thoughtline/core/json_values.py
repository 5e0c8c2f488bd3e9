"""Makes a JSON value safe to store, and puts validation errors into words."""

from typing import Any

import pydantic
from pydantic_core import CoreSchema, ErrorDetails

from thoughtline.core import text
from thoughtline.errors import LimitExceeded
from thoughtline.limits import MAX_JSON_DEPTH

TOO_DEEP = f"JSON may be nested {MAX_JSON_DEPTH} levels deep"
_REPLACED = "NUL characters or lone surrogates cannot be stored, and were replaced with U+FFFD."


class Model(pydantic.BaseModel):
    """The base of a model for outside data. Each list or dict stops at its first bad item.

    Pydantic would otherwise build an error for every one, at a thousand times the input's size.
    """

    model_config = pydantic.ConfigDict(defer_build=True)

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: type[pydantic.BaseModel], handler: pydantic.GetCoreSchemaHandler
    ) -> CoreSchema:
        schema = handler(source)
        _fail_fast(schema)
        return schema


def _fail_fast(schema: Any) -> None:
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "dict"):
            schema["fail_fast"] = True
        for key, inner in schema.items():
            if key != "default":
                _fail_fast(inner)
    elif isinstance(schema, list):
        for inner in schema:
            _fail_fast(inner)


def storable(value: Any, warnings: list[str], depth: int = 0) -> Any:
    """`text.storable` for every string and key. `depth` is how deep `value` itself is nested."""
    if depth > MAX_JSON_DEPTH:
        raise LimitExceeded(f"{TOO_DEEP}. Flatten the value.")
    if isinstance(value, str):
        stored = text.storable(value)
        if stored != value and _REPLACED not in warnings:
            warnings.append(_REPLACED)
        return stored
    if isinstance(value, list):
        return [storable(item, warnings, depth + 1) for item in value]
    if isinstance(value, dict):
        return {storable(k, warnings): storable(v, warnings, depth + 1) for k, v in value.items()}
    return value


def cause(error: ErrorDetails) -> str:
    """A Pydantic error as the words that follow the field's name, such as "is required"."""
    match error["type"]:
        case "missing":
            return "is required"
        case "extra_forbidden":
            return "is not a known key"
        case "model_type" | "dict_type":
            return "should be an object"
        case "value_error":
            return error["msg"].removeprefix("Value error, ")
    _, should, rest = error["msg"].partition("should")
    return should + rest if should else error["msg"]
