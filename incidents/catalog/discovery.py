"""Keeps the catalogue up to date with what connections show, beside what people declared."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.redaction import redact
from aiops.core.registry import integrations
from aiops.jobs import queue
from aiops.jobs.models import Job
from aiops.jobs.queue import JobKind, Queue
from incidents.catalog.sightings import store_survey
from incidents.catalog.surveys import Survey

logger = logging.getLogger(__name__)

DISCOVER_ALL = JobKind("discover_all", Queue.INVESTIGATION, every=timedelta(minutes=2))
DISCOVER = JobKind("discover", Queue.INVESTIGATION)
_FAILED = "Discovery failed: "
# A server that took longer than this over a survey is then left alone for so many times as long.
_SLOW_SECONDS, _REST = 10, 30


def enqueue_all() -> None:
    now = clock.now()
    readers = Connection.objects.filter(kind__in=_surveyors(), access=Connection.Access.READ)
    resting = set(Job.objects.filter(kind=DISCOVER.name).values_list("key", flat=True))
    queue.enqueue_all(DISCOVER.job(it.pk, now) for it in readers if str(it.pk) not in resting)


def discover(connection_id: int) -> None:
    """If the connection fails, what it showed before is kept: an outage is when that is needed."""
    if connection := Connection.objects.filter(pk=connection_id).first():
        try:
            discover_now(connection)
        except ConnectorError as error:
            logger.warning("Discovery through %s failed: %s", connection, error)


def discover_now(connection: Connection) -> Survey:
    """Raises ConnectorError, which the connection then shows too."""
    row, began = Connection.objects.filter(pk=connection.pk), time.monotonic()
    with guarded(read_only=True) as guard:
        try:
            survey = _survey(connection)
        except ConnectorError as error:
            cause = redact(guard.scrub(str(error)))
            row.update(last_error=_FAILED + cause, checked_at=clock.now())
            raise ConnectorError(cause) from None
    if (took := time.monotonic() - began) > _SLOW_SECONDS:
        queue.enqueue(DISCOVER, connection.pk, due_at=clock.now() + timedelta(seconds=took * _REST))
    row.filter(last_error__startswith=_FAILED).update(last_error="")
    if survey:
        store_survey(connection, survey)
    return survey or Survey()


def _surveyors() -> dict[str, list[Callable[[Connection], Survey | None]]]:
    """By kind of connection."""
    found: dict[str, list[Any]] = {}
    for integration in integrations().values():
        for kind, surveyor in integration.surveys.items():
            found.setdefault(kind, []).append(surveyor)
    return found


def _survey(connection: Connection) -> Survey | None:
    parts = [part for look in _surveyors().get(connection.kind, []) if (part := look(connection))]
    for part in parts[1:]:
        parts[0].add(part)
    return parts[0] if parts else None
