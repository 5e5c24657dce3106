"""Turns a body into typed values that PostgreSQL can store, or refuses it and says why."""

import json
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter
from pydantic.alias_generators import to_camel, to_pascal

from aiops.core.errors import RefusedError, refusing_invalid
from aiops.core.language import recorded
from incidents.catalog.environments import environment_label

MOST_ALERTS = 20_000
MOST_LABELS = 500
# For all the labels and annotations of one alert together.
MOST_CHARACTERS = 1_000_000
# Parsed, a body of tiny values takes forty times its size.
MOST_VALUES = 1_000_000

# Later times, such as the year 9999 that stands for "never", overflow in date arithmetic.
NEVER = datetime(9000, 1, 1, tzinfo=UTC)

_SUSPECT_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
# Group 1 is what stays: an escaped backslash, or both halves of a surrogate pair.
_ESCAPE = re.compile(
    r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\u0000|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)

_ONLY_TEXT = frozenset([str])

T = TypeVar("T")


def read(shape: TypeAdapter[T], body: bytes | str) -> T:
    with refusing_invalid():
        return shape.validate_json(_storable(body))


def _storable(body: bytes | str) -> str:
    """The JSON parser stops at 200 levels of nesting."""
    text = body.decode("utf-8-sig", errors="replace") if isinstance(body, bytes) else body
    if len(text) > MOST_VALUES and sum(map(text.count, ",[{")) > MOST_VALUES:
        cause = recorded("The body has over %(most)s values.", most=f"{MOST_VALUES:,}")
        raise RefusedError(cause)
    if _SUSPECT_ESCAPE.search(text):
        text = _ESCAPE.sub(lambda found: found[1] or "\ufffd", text)
    return text


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _texts(values: Any) -> Any:
    if isinstance(values, dict):
        if len(values) > MOST_LABELS:
            raise ValueError(recorded("there are over %(most)s", most=MOST_LABELS))
        if _ONLY_TEXT.issuperset(map(type, values.values())):
            return values
        return {name: as_text(it) for name, it in values.items()}
    return {} if values is None or values == [] else values


def _in_utc(time: datetime | None) -> datetime | None:
    # Senders write "no time" as the year 1 or as epoch 0.
    if time is None or time.year <= 1970:
        return None
    if time.year >= NEVER.year:
        return NEVER
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def one_or_many(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def validate(shape: TypeAdapter[T], value: Any) -> T:
    with refusing_invalid():
        return shape.validate_python(value)


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_lower)
# Its members are validated one by one, so that a bad one costs no other.
Batch = Annotated[list[Any], Field(max_length=MOST_ALERTS)]
Text = Annotated[str, BeforeValidator(as_text)]
Required = Annotated[str, Field(min_length=1)]
Texts = Annotated[dict[str, str], BeforeValidator(_texts)]
# ISO 8601, or seconds or milliseconds since 1970. A time with no zone is in UTC.
Time = Annotated[datetime | None, BeforeValidator(lambda v: v or None), AfterValidator(_in_utc)]

# Senders written in Go give null for an empty list.
Many = Annotated[list[T], BeforeValidator(lambda value: value or [])]

ANY_JSON: TypeAdapter[Any] = TypeAdapter(Any)
BATCH: TypeAdapter[list[Any]] = TypeAdapter(Batch)
TEXTS: TypeAdapter[dict[str, str]] = TypeAdapter(Texts)


class Body(BaseModel):
    """Senders add fields from one version to the next, so unknown ones are passed over."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @classmethod
    def from_json(cls, body: bytes | str) -> Self:
        with refusing_invalid():
            return cls.model_validate_json(_storable(body))


class PascalBody(Body):
    model_config = ConfigDict(alias_generator=to_pascal)


class CamelBody(Body):
    model_config = ConfigDict(alias_generator=to_camel)


def environment_field(fields: Any) -> dict[str, str]:
    """As a label, the one of a free-form object's fields that names the environment."""
    pairs = fields.items() if isinstance(fields, dict) else ()
    texts = {name: value for name, value in pairs if isinstance(value, str)}
    name = environment_label(texts)
    return {name: texts[name]} if name else {}
