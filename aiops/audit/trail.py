"""Writes the audit trail. Call it in the transaction that makes the change."""

import logging
from datetime import datetime, timedelta
from typing import Any

from django.db import models, transaction
from django.utils.translation import gettext_noop

from aiops.audit.models import AuditEntry
from aiops.core import clock, rows
from aiops.core.bulk import Changes
from aiops.core.durations import format_duration
from aiops.core.language import recorded
from aiops.core.models import SiteSettings
from aiops.core.redaction import redact, redact_json
from aiops.core.roles import Actor
from aiops.core.types import JsonObject

logger = logging.getLogger(__name__)

Kind = AuditEntry.Kind
_WRITTEN = tuple(
    field.name for field in AuditEntry._meta.fields if field.editable and not field.primary_key
)
_CHANGES = {
    "created": gettext_noop("Created %(kind)s %(name)s"),
    "changed": gettext_noop("Changed %(kind)s %(name)s"),
    "deleted": gettext_noop("Deleted %(kind)s %(name)s"),
}


def record(
    kind: Kind,
    event: str,
    actor: Actor,
    summary: str = "",
    *,
    incident_id: int | None = None,
    subject: models.Model | None = None,
    before: Any = None,
    after: Any = None,
    context: JsonObject | None = None,
    at: datetime | None = None,
    into: Changes | None = None,
) -> AuditEntry:
    """`summary` is the sentence that the incident's timeline shows. `into` writes it later."""
    entry = AuditEntry(
        at=at or clock.now(),
        kind=kind,
        event=event,
        actor=actor.name,
        incident_id=incident_id,
        object_type=subject._meta.label_lower if subject else "",
        object_id=str(subject.pk) if subject else "",
        summary=redact(summary),
        before=redact_json(before),
        after=redact_json(after),
        context=redact_json(context or {}),
    )
    if into:
        into.add(entry)
    else:
        rows.insert([entry], _WRITTEN)
    if logger.isEnabledFor(logging.INFO):
        fields = {"incident": incident_id, "event": event, "actor": actor.name}
        transaction.on_commit(lambda: logger.info("%s", entry.summary, extra=fields))
    return entry


def snapshot(record: models.Model) -> JsonObject:
    """What a person can edit, as they read it. Secrets are in fields that are not editable."""
    values = {
        field.name: _readable(getattr(record, field.name))
        for field in record._meta.concrete_fields
        if field.editable and not field.primary_key and field.name != "password"
    }
    for relation in record._meta.many_to_many:
        values[relation.name] = sorted(map(str, getattr(record, relation.name).all()))
    return values


def record_change(
    subject: models.Model,
    actor: Actor,
    before: JsonObject | None,
    after: JsonObject | None,
    context: JsonObject | None = None,
) -> None:
    """Audit a configuration change between two `snapshot`s; None stands for "does not exist"."""
    event = "created" if before is None else "deleted" if after is None else "changed"
    # Settings have one row, whose name is that of their kind.
    name = "" if isinstance(subject, SiteSettings) else subject
    summary = recorded(_CHANGES[event], kind=subject._meta.verbose_name, name=name).rstrip()
    record(
        Kind.CONFIGURATION,
        event,
        actor,
        summary,
        subject=subject,
        before=before,
        after=after,
        context=context,
    )


def _readable(value: Any) -> Any:
    if isinstance(value, timedelta):
        return format_duration(value)
    # A name still says something once its row is gone.
    return str(value) if isinstance(value, models.Model) else value
