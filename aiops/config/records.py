"""Reads and writes one kind of record as an item of a configuration file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models

from aiops.config.values import ModelField, as_list, editable_fields, plain_values, stored_value
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject
from incidents.alerts import cron
from incidents.alerts.models import Source
from incidents.notify.models import Level

_REFERENCE = re.compile(r"\$\{(env|file):([^{}]+)\}")


class ItemError(Exception):
    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


@contextmanager
def under(*path: str | int) -> Iterator[None]:
    """Errors inside are about this part of the file."""
    try:
        yield
    except ItemError as error:
        raise ItemError(str(error), *path, *error.path) from None
    except ValueError as error:
        raise ItemError(str(error), *path) from None


def as_mapping(value: Any, known: list[str]) -> JsonObject:
    if not isinstance(value, dict | None):
        raise ItemError("expected keys and values here")
    for key in value or {}:
        if key not in known:
            close = get_close_matches(str(key).lower(), known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"use {', '.join(known)}"
            raise ItemError(f"not a known key; {hint}", str(key))
    return value or {}


@dataclass(frozen=True)
class Records:
    model: Any
    key: tuple[str, ...] = ("name",)
    # Keys of an item that are not fields of its model.
    extra_keys: ClassVar[tuple[str, ...]] = ()

    @property
    def keys(self) -> list[str]:
        secrets = ["secrets"] if hasattr(self.model, "set_secrets") else []
        return [*self.fields, *self.extra_keys, *secrets]

    @property
    def fields(self) -> dict[str, ModelField]:
        return editable_fields(self.model)

    def find(self, item: JsonObject) -> models.Model:
        """The stored record that the item speaks of, or a new one."""
        fields, identity = self.fields, {}
        for name in self.key:
            with under(name):
                if item.get(name) in (None, ""):
                    raise ValueError("required, but missing")
                identity[name] = stored_value(fields[name], item[name])
        return self.model.objects.filter(**identity).first() or self.model(**identity)

    def read(self, record: Any) -> JsonObject:
        return plain_values(record)

    def exported(self) -> Iterator[JsonObject]:
        return map(self.read, self.model.objects.order_by("pk"))

    def write(self, record: Any, item: JsonObject) -> None:
        """Set the keys that the item gives, and leave the others as they are."""
        many, zone = {}, _zone_of(record, item)
        for name, field in self.fields.items():
            if name in item:
                with under(name):
                    value = stored_value(field, item[name], zone)
                if field.many_to_many:
                    many[name] = value
                else:
                    setattr(record, name, value)
        if "secrets" in item:
            with under("secrets"):
                _set_secrets(record, item["secrets"])
        _clean(record)
        record.save()
        for name, related in many.items():
            getattr(record, name).set(related)

    def link(self, record: Any, item: JsonObject) -> None:
        """A second pass, for keys that refer to other items of the same section."""

    def delete(self, record: Any) -> None:
        record.delete()


class Routes(Records):
    extra_keys = ("levels",)
    _LEVEL_KEYS = [*Level.WHOM, "wait"]

    def read(self, record: Any) -> JsonObject:
        levels = [plain_values(level) for level in record.levels.all()]
        shown = [{key: level[key] for key in self._LEVEL_KEYS if level[key]} for level in levels]
        return super().read(record) | {"levels": shown}

    def write(self, record: Any, item: JsonObject) -> None:
        super().write(record, item)
        if "levels" in item:
            record.levels.all().delete()
        for index, given in enumerate(as_list(item.get("levels"))):
            with under("levels", index):
                level = as_mapping(given, self._LEVEL_KEYS)
                if not any(level.get(whom) for whom in Level.WHOM):
                    raise ItemError("a level needs at least one channel, user or schedule")
                Records(Level).write(Level(route=record, number=index + 1), level)
        if not record.levels.exists():
            raise ItemError("a route needs at least one level", "levels")


def _zone_of(record: Any, item: JsonObject) -> ZoneInfo | None:
    """An item's times are on the clock of its own time zone, if it was given one."""
    name = item.get("time_zone", record.pk and getattr(record, "time_zone", None))
    with under("time_zone"):
        return cron.zone(str(name).strip()) if name else None


def _clean(record: models.Model) -> None:
    try:
        record.full_clean()
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        path = [] if name == NON_FIELD_ERRORS else [name]
        raise ItemError(" ".join(messages), *path) from None


def _set_secrets(record: Any, given: Any) -> None:
    if not isinstance(given, dict | None):
        raise ValueError("expected keys and values here")
    values = _resolved(given or {})
    if isinstance(record, Source):
        # Or a misspelt key would leave signatures unchecked.
        as_mapping(values, ["signing_secret"])
    # Encrypting the same values again would look like a change.
    sealable = isinstance(record, Connection)
    if not (record.pk and (record.has_secrets(values) if sealable else record.secrets() == values)):
        record.set_secrets(values)


def _resolved(value: Any) -> Any:
    if isinstance(value, dict):
        resolved = {}
        for key, item in value.items():
            with under(str(key)):
                resolved[key] = _resolved(item)
        return resolved
    # YAML has already made 1.1 of 1.10, and None of nothing.
    if type(value) not in (str, int):
        raise ValueError("expected text here; put it in quotes")
    return _REFERENCE.sub(lambda found: _looked_up(*found.groups()), str(value))


def _looked_up(place: str, name: str) -> str:
    try:
        return os.environ[name] if place == "env" else Path(name).read_text("utf-8-sig").strip()
    except KeyError:
        raise ValueError(f"the environment variable {name} is not set") from None
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
