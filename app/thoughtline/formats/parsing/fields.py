"""Field types that the readers of several formats share."""

import math
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, cast

import pydantic
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from thoughtline import models
from thoughtline.core import json_values
from thoughtline.core.log import outcomes
from thoughtline.limits import MAX_NUMBER

# Both databases and every client can hold these, with room for any time zone.
_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = datetime(9000, 1, 1, tzinfo=UTC)


def _in_utc(time: datetime) -> datetime:
    zoned = time if time.tzinfo else time.replace(tzinfo=UTC)
    if not _EARLIEST - timedelta(days=1) <= zoned < _LATEST:
        raise ValueError("should be a time between the years 1970 and 9000")
    return zoned.astimezone(UTC)


def whole_number(value: Any) -> int | None:
    """None unless `value` can number a thought. Some servers stored whatever they were sent."""
    if isinstance(value, str) and value.strip().isdecimal() and len(value) < 20:
        value = int(value)
    if type(value) not in (int, float) or not 1 <= value <= MAX_NUMBER:
        return None
    return math.floor(value) if value == math.floor(value) else None


def _as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


Time = Annotated[datetime, AfterValidator(_in_utc)]
"""A time with no zone is taken as UTC."""
Text = Annotated[str, BeforeValidator(_as_text)]
Count = Annotated[int, Field(ge=0, le=2 * MAX_NUMBER)]
"""A caller can send the highest number, and the server then counts on from there."""
LooseNumber = Annotated[int | None, BeforeValidator(whole_number)]


class Record(json_values.Model):
    """Unknown keys are ignored, and a null counts as absent."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None}
        return given


class CamelRecord(Record):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Source(Record):
    uri: str
    locator: str = ""
    excerpt: str = ""
    provenance: Literal["caller_supplied_unverified"] = "caller_supplied_unverified"

    def stored(self) -> models.Source:
        return cast(models.Source, self.model_dump())


def completion(given: Any) -> outcomes.Completion:
    """Checks the types and not the limits, so that a long outcome is not lost."""
    return outcomes.Completion.model_construct(**_Unlimited.model_validate(given).model_dump())


_UNLIMITED_FIELDS: models.JsonObject = {
    name: (str if field.annotation is str else list[str], field.default)
    for name, field in outcomes.Completion.model_fields.items()
}
_Unlimited = pydantic.create_model("Completion", __base__=Record, **_UNLIMITED_FIELDS)
Completion = Annotated[outcomes.Completion, BeforeValidator(completion)]
