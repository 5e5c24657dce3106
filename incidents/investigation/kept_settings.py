"""Keeps copies of the targets' settings, so that a look can say what has changed."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from django.db import IntegrityError
from django.db.models import F, Q
from pydantic import TypeAdapter, ValidationError

from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import current_guard, guarded
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.jobs.queue import JobKind, Queue
from incidents.catalog.models import Target
from incidents.investigation.look.differences import digest_of, keyed_digest, masked
from incidents.investigation.look.question import Copy, Settings, state_readers
from incidents.investigation.look.readings import Readings
from incidents.investigation.models import KeptSettings

logger = logging.getLogger(__name__)

KEEP = JobKind("keep_settings", Queue.INVESTIGATION, every=timedelta(seconds=30))
EVERY = timedelta(minutes=10)
MOST_AT_ONCE, MOST_COPIES = 64, 4

_COPIES = TypeAdapter(list[Copy])


def keep_due() -> None:
    readers = {
        key: it.read_settings for key, (_, it) in state_readers().items() if it.read_settings
    }
    readable = Q.create([Q(kind=kind, connection__kind=way) for kind, way in readers], Q.OR)
    now = clock.now()
    due = Target.objects.filter(readable).exclude(kept_settings__tried_at__gt=now - EVERY)
    due = due.order_by(F("kept_settings__tried_at").asc(nulls_first=True))
    if not (targets := list(due.select_related("connection", "kept_settings")[:MOST_AT_ONCE])):
        return
    with guarded(read_only=True), Readings(float("inf")) as readings:
        started = [readings.aside(readers[it.kind, it.connection.kind], it) for it in targets]
        for target, reading in zip(targets, started, strict=True):
            try:
                settings = reading.result()
            except (ConnectorError, RefusedError):
                # The connection's own check and the look both say why.
                settings = []
            except Exception as error:  # noqa: BLE001 - one broken reader must cost only its own
                logger.error("Reading %s failed: %s", target, current_guard().scrub(repr(error)))
                settings = []
            kept = getattr(target, "kept_settings", None) or KeptSettings(target=target)
            _keep(kept, settings, now)


def copies_of(targets: Sequence[str]) -> Mapping[str, list[Copy]]:
    """By the target's name, the oldest first."""
    kept = KeptSettings.objects.filter(target__name__in=targets)
    return {it.target.name: _copies(it) for it in kept.select_related("target__connection")}


def _origin(target: Target) -> str:
    """Once a target points at another server or program, their differences are no changes."""
    way = {name: it for name, it in target.connection.config.items() if name != "timeout"}
    return keyed_digest([target.kind, way, target.config.get("name")])


def _copies(kept: KeptSettings) -> list[Copy]:
    try:
        copies = _COPIES.validate_python(kept.copies)
    except ValidationError:
        # Those of another version cannot be compared, and the next reading replaces them.
        return []
    if copies and copies[-1].origin != _origin(kept.target):
        return []
    if copies and kept.seen_at:
        copies[-1] = replace(copies[-1], last_seen=kept.seen_at.timestamp())
    return copies


def _keep(kept: KeptSettings, settings: Sequence[Settings], now: datetime) -> None:
    copies, changed = _copies(kept), ["tried_at", "seen_at"]
    kept.tried_at = now
    if settings:
        kept.seen_at, digest = now, digest_of(settings)
        if not copies or copies[-1].digest != digest:
            parts = {it.name: masked(it) for it in settings if it.text is not None}
            copies.append(
                Copy(digest, now.timestamp(), now.timestamp(), parts, _origin(kept.target))
            )
            kept.copies = _COPIES.dump_python(copies[-MOST_COPIES:], mode="json")
            changed.append("copies")
    # Another worker may have read it meanwhile, and an admin may have deleted the target.
    with suppress(IntegrityError):
        KeptSettings.objects.bulk_create(
            [kept], update_conflicts=True, unique_fields=["target"], update_fields=changed
        )
