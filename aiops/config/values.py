"""A model's editable fields as plain YAML values, and back."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Any

from dateutil import parser as dates
from django.core.exceptions import ValidationError
from django.db import models

from aiops.core.durations import format_duration, parse_duration
from aiops.core.types import JsonObject
from incidents.alerts.matchers import join_matchers
from incidents.catalog.models import Service

ModelField = models.Field[Any, Any]


def editable_fields(model: type[models.Model]) -> dict[str, ModelField]:
    fields = [*model._meta.concrete_fields, *model._meta.many_to_many]
    return {field.name: field for field in fields if field.editable and not field.primary_key}


def plain_values(record: models.Model) -> JsonObject:
    return {name: _plain(getattr(record, name)) for name in editable_fields(type(record))}


def stored_value(field: ModelField, value: Any, zone: tzinfo | None = None) -> Any:
    """Raises ValueError with the cause. `zone` is that of a time which names none."""
    if field.many_to_many:
        return [_allowed(field, find_named(field.related_model, name)) for name in as_list(value)]
    if value is None:
        return None if field.null else field.get_default()
    if isinstance(field, models.JSONField):
        return value
    if field.name.endswith("matchers"):
        value = join_matchers(value)
    if isinstance(value, dict | list):
        raise ValueError("expected a single value")
    if field.is_relation:
        return find_named(field.related_model, value)
    if field.choices:
        return _choice(field, value)
    if isinstance(field, models.DateTimeField):
        return _moment(str(value), zone)
    return _scalar(field, value)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def find_named(model: Any, name: Any) -> Any:
    found = called(model, str(name).strip())
    if model is Service:
        # Whatever refers to a service by its name alone means all of that name.
        found = found[:1]
    if len(found) != 1:
        raise ValueError(f"there is no {model._meta.verbose_name} called {name!r}")
    return found[0]


def called(model: Any, name: str) -> list[Any]:
    """Exactly so, which an index answers, or else in any case."""
    rows, key = model._default_manager, _name_field(model)
    return list(rows.filter(**{key: name}) or rows.filter(**{f"{key}__iexact": name}))


def _allowed(field: Any, record: models.Model) -> models.Model:
    """Validating a record does not look at its many-to-many fields."""
    choices = field.related_model._default_manager.complex_filter(field.get_limit_choices_to())
    if not choices.filter(pk=record.pk).exists():
        raise ValueError(f"{record} is of a kind that cannot be used here")
    return record


def _name_field(model: Any) -> str:
    return getattr(model, "USERNAME_FIELD", "name")


def _plain(value: Any) -> Any:
    match value:
        case models.Manager():
            return sorted(_plain(record) for record in value.all())
        case models.Model():
            return getattr(value, _name_field(value))
        case timedelta():
            return format_duration(value)
        case datetime() | time():
            return value.isoformat()
        case models.Choices():
            return value.value
    return value


def _choice(field: ModelField, value: Any) -> Any:
    choices = {str(choice).lower(): choice for choice, _ in field.flatchoices}
    if field.blank and value == "":
        return value
    if (text := str(value).strip().lower()) not in choices:
        raise ValueError(f"{value!r} is not one of {', '.join(choices)}")
    return choices[text]


def _scalar(field: ModelField, value: Any) -> Any:
    match field:
        case models.DurationField():
            return parse_duration(value)
        case models.BooleanField() if isinstance(value, str):
            value = {"yes": True, "on": True, "no": False, "off": False}.get(value.lower(), value)
        case models.IntegerField() if isinstance(value, float) and not value.is_integer():
            raise ValueError(f"{value} is not a whole number")
    try:
        return field.to_python(value.strip() if isinstance(value, str) else value)
    except ValidationError as error:
        raise ValueError(" ".join(error.messages)) from None


def _moment(text: str, zone: tzinfo | None) -> datetime:
    example = "write it as 2030-01-31T22:00+08:00"
    readings = {
        dates.parse(text, dayfirst=day_first and not text[:4].isdigit())
        for day_first in (False, True)
    }
    if len(readings) > 1:
        raise ValueError(f"in {text!r} the day and the month could be swapped; {example}")
    moment = readings.pop()
    if (moment := moment.replace(tzinfo=moment.tzinfo or zone)).tzinfo is None:
        raise ValueError(f"{text!r} has no time zone; {example}")
    return moment.astimezone(UTC)
