"""Tries connections, on request and periodically, and keeps the result on each."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.connectors import breaker, sealing
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.kinds import connection_kind
from aiops.connectors.models import Connection
from aiops.connectors.web_threads import take_place
from aiops.core import clock
from aiops.core.redaction import redact
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue

CHECK_ALL = JobKind("check_connections", Queue.INVESTIGATION, every=timedelta(minutes=15))
CHECK_READ = JobKind("check_read_connection", Queue.INVESTIGATION)
CHECK_WRITE = JobKind("check_write_connection", Queue.REMEDIATION)
_SPACING = timedelta(seconds=2)


@dataclass(frozen=True)
class Health:
    # None if this process cannot try it.
    ok: bool | None
    message: str


def try_connection(connection: Connection) -> Health:
    sealed = connection.access == Connection.Access.WRITE and connection.encrypted_secrets
    if sealed and not sealing.can_unseal():
        return Health(
            None, _("Its credentials are sealed; only the remediation worker can try it.")
        )
    take_place()
    began = clock.now()
    with guarded(read_only=False) as guard, breaker.insisting():
        try:
            ok, message = True, connection_kind(connection.kind).test(connection)
        except ConnectorError as error:
            ok, message = False, str(error)
        except Exception as error:  # noqa: BLE001 - whatever a client raises is the finding
            ok, message = False, repr(error)
    message = redact(guard.scrub(message))[:2000]
    # When it began, so that an earlier check is not taken for one that was asked for meanwhile.
    connection.checked_at, connection.last_error = began, "" if ok else message
    Connection.objects.filter(pk=connection.pk).update(
        checked_at=began, last_error=connection.last_error, last_answer=message if ok else ""
    )
    return Health(ok, message)


def enqueue_checks() -> None:
    """A job each, spread out, so that dead servers do not hold up the work on incidents."""
    now = clock.now()
    queue.enqueue_all(
        _job_kind(connection).job(connection.pk, now + place * _SPACING)
        for place, connection in enumerate(Connection.objects.all(), 1)
    )


def check(connection_id: int) -> None:
    if connection := Connection.objects.filter(pk=connection_id).first():
        health = try_connection(connection)
        if health.ok is None and connection.is_being_tested:
            # This is the worker that should have the key, and a person waits for a verdict.
            unchecked = Connection.objects.filter(pk=connection_id)
            unchecked.update(checked_at=clock.now(), last_error=health.message)


@transaction.atomic
def request_check(connection: Connection, *, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    Connection.objects.filter(pk=connection.pk).update(check_asked_at=clock.now())
    queue.enqueue_first(_job_kind(connection), connection.pk)


def _job_kind(connection: Connection) -> JobKind:
    return CHECK_WRITE if connection.access == Connection.Access.WRITE else CHECK_READ
