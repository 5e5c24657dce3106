"""Makes the stored configuration what a file says: all of it or, on any error, none of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db import models, transaction
from django.db.models import ProtectedError
from pydantic import ValidationError

from aiops.audit import trail
from aiops.config.changes import ConfigChange
from aiops.config.records import ItemError, Records, as_mapping, under
from aiops.config.sections import LISTS, SETTINGS
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from aiops.core.yamlfile import Document
from incidents.alerts.ingest.sources import rotate_token
from incidents.alerts.models import Source
from incidents.catalog import first_copies
from runbooks import versions
from runbooks.schema import Definition

# The records to delete, each with its section and its place there.
Doomed = list[tuple[str, int, models.Model]]


@dataclass(frozen=True)
class Applied:
    changes: list[ConfigChange]
    # By the name of each new source. They are not stored, and cannot be shown again.
    tokens: dict[str, str]
    # What the file says and was not done, with the reason.
    skipped: list[str]


@transaction.atomic
def apply_document(document: Document, *, actor: Actor, dry_run: bool = False) -> Applied:
    actor.require(Role.ADMIN)
    lock_name("configuration")
    skipped: list[str] = []
    try:
        changes = list(_apply(document, actor, skipped))
    except ItemError as error:
        raise document.error(error.path, str(error)) from None
    new_sources = [] if dry_run else Source.objects.filter(token_digest="")
    tokens = {source.name: rotate_token(source, actor=actor) for source in new_sources}
    transaction.set_rollback(dry_run)
    return Applied(changes, tokens, skipped)


@transaction.atomic
def apply_item(section: str, item: JsonObject, *, actor: Actor) -> list[ConfigChange]:
    """One item of a list, as if a file held nothing else."""
    actor.require(Role.ADMIN)
    lock_name("configuration")
    doomed: Doomed = []
    try:
        return [*_apply_lists({section: [item]}, actor, doomed), *_delete(doomed, actor)]
    except ItemError as error:
        steps = (str(step + 1) if isinstance(step, int) else step for step in error.path[2:])
        raise RefusedError(f"{' '.join(steps)}: {error}".removeprefix(": ")) from None


def _apply(document: Document, actor: Actor, skipped: list[str]) -> Iterator[ConfigChange]:
    data = as_mapping(document.data, [*LISTS, "runbooks", "settings"])
    doomed: Doomed = []
    yield from _apply_lists(data, actor, doomed)
    yield from _apply_runbooks(document, actor, skipped)
    yield from _apply_settings(data.get("settings"), actor)
    yield from _delete(doomed, actor)


def _apply_lists(data: JsonObject, actor: Actor, doomed: Doomed) -> Iterator[ConfigChange]:
    if data.get("targets"):
        first_copies.request()
    for section, records in LISTS.items():
        written: dict[models.Model, tuple[int, JsonObject, JsonObject | None, str]] = {}
        for index, given in _items(data, section):
            with under(section, index):
                item = as_mapping(given, [*records.keys, "delete"])
                record = records.find(item)
                if record.pk and record in written:
                    raise ItemError(f"{record} is listed twice")
                if _is_deleted(item):
                    doomed += [(section, index, record)] if record.pk else []
                    continue
                before, old_secrets = records.read(record) if record.pk else None, _secrets(record)
                records.write(record, item)
                written[record] = index, item, before, old_secrets
        for record, (index, item, before, old_secrets) in written.items():
            with under(section, index):
                records.link(record, item)
            after = records.read(record)
            if _secrets(record) != old_secrets:
                after["secrets"] = recorded("new, not shown")
            yield from _changed(record, actor, before, after)


def _delete(doomed: Doomed, actor: Actor) -> Iterator[ConfigChange]:
    """This comes last and in reverse, when nothing in the file refers to the record any more."""
    for section, index, record in reversed(doomed):
        yield from _changed(record, actor, LISTS[section].read(record), None)
        try:
            LISTS[section].delete(record)
        except ProtectedError as error:
            user = next(iter(error.protected_objects))
            message = f"{record} is still used by the {user._meta.verbose_name} {user}"
            raise ItemError(message, section, index) from None


def _apply_runbooks(document: Document, actor: Actor, skipped: list[str]) -> Iterator[ConfigChange]:
    for index, item in _items(document.data, "runbooks"):
        name = str(item.get("name")) if isinstance(item, dict) else ""
        active = versions.active_version(name)
        before, after = active.body if active else None, None
        try:
            if name and _is_deleted(item):
                versions.retire(name, actor=actor)
            else:
                definition = Definition.model_validate(item)
                after = versions.publish(definition, actor=actor).definition.compact()
        except ValidationError as error:
            raise document.errors(error, ["runbooks", index]) from None
        except versions.OutdatedFileError as error:
            skipped.append(str(error))
            continue
        if before != after:
            yield ConfigChange(f"runbook {name}", before, after)


def _apply_settings(given: Any, actor: Actor) -> Iterator[ConfigChange]:
    with under("settings"):
        for name, values in as_mapping(given, list(SETTINGS)).items():
            records, record = Records(SETTINGS[name]), SETTINGS[name].load()
            before = records.read(record)
            with under(name):
                records.write(record, as_mapping(values, records.keys))
            yield from _changed(record, actor, before, records.read(record), f"{name} settings")


def _items(data: JsonObject, section: str) -> list[tuple[int, Any]]:
    if not isinstance(items := data.get(section) or [], list):
        raise ItemError("expected a list here, each item beginning with a dash", section)
    return [(index, item) for index, item in enumerate(items) if item is not None]


def _is_deleted(item: JsonObject) -> bool:
    if not isinstance(delete := item.get("delete", False), bool):
        raise ItemError("write true or false", "delete")
    return delete


def _secrets(record: models.Model) -> str:
    return getattr(record, "encrypted_secrets", "")


def _changed(
    record: models.Model,
    actor: Actor,
    before: JsonObject | None,
    after: JsonObject | None,
    subject: str = "",
) -> Iterator[ConfigChange]:
    if before != after:
        trail.record_change(record, actor, before, after)
        yield ConfigChange(subject or f"{record._meta.verbose_name} {record}", before, after)
