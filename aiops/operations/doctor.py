"""Tries every part of an installation, and says what to mend."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from kombu.exceptions import OperationalError

from aiops import environment
from aiops.accounts import access_hold
from aiops.connectors import llm
from aiops.connectors.errors import ConnectorError
from aiops.connectors.health import try_connection
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.redaction import redact
from aiops.jobs.models import Job
from aiops.jobs.worker import app
from aiops.operations.preparing import require_ready
from incidents.alerts.models import Delivery, Source
from incidents.notify.coverage import all_flags
from incidents.notify.status import failing_channels, nobody_would_be_paged

OVERDUE = timedelta(minutes=1)


class Grade(StrEnum):
    OK = "ok"
    # It works, but less well than it could.
    NOTE = "note"
    FAIL = "FAIL"


@dataclass(frozen=True)
class Remark:
    grade: Grade
    subject: str
    text: str


def check_up() -> Iterator[Remark]:
    try:
        require_ready()
    except RefusedError as error:
        yield Remark(Grade.FAIL, "database", str(error))
        return
    yield Remark(Grade.OK, "database", "It is reachable and migrated.")
    for part in (_access, _broker, _jobs, _connections, _models, _sources, _paging):
        yield from part()


def _access() -> Iterator[Remark]:
    try:
        access_hold.require_released()
    except RefusedError as error:
        yield Remark(Grade.FAIL, "access", str(error))


def _broker() -> Iterator[Remark]:
    if not environment.has_broker():
        yield Remark(Grade.NOTE, "broker", "It was not tried, since REDIS_URL is not set here.")
        return
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except OperationalError as error:
        yield Remark(Grade.FAIL, "broker", redact(f"{error} Start it, or correct REDIS_URL."))
    else:
        yield Remark(Grade.OK, "broker", "It answers.")


def _jobs() -> Iterator[Remark]:
    late = Job.objects.filter(due_at__lt=clock.now() - OVERDUE).values_list("queue", flat=True)
    for queue in late.distinct():
        advice = f"Is `aiops worker {queue}` running, and `aiops scheduler`?"
        yield Remark(Grade.FAIL, f"queue {queue}", f"Jobs are over a minute late. {advice}")
    for job in Job.objects.exclude(last_error="").order_by("kind").distinct("kind"):
        yield Remark(Grade.NOTE, f"job {job}", f"It is being retried after: {job.last_error}")


def _connections() -> Iterator[Remark]:
    for configured in Connection.objects.all():
        health = try_connection(configured)
        grade = {True: Grade.OK, False: Grade.FAIL, None: Grade.NOTE}[health.ok]
        yield Remark(grade, f"connection {configured}", health.message)
    if not Connection.objects.filter(kind="prometheus").exists():
        yield Remark(Grade.NOTE, "Prometheus", "Add a connection, so that fixes can be verified.")


def _models() -> Iterator[Remark]:
    """With a request as large as real ones, which a connection's regular check is not."""
    tiers: dict[llm.Tier, str] = {"main": "model", "cheap": "cheap model"}
    for use, subject in tiers.items():
        try:
            if to := llm.endpoint(use):
                yield Remark(Grade.OK, subject, llm.try_endpoint(to, full_size=True))
            elif use == "main":
                yield Remark(Grade.NOTE, subject, "None is set, so unknown faults go to a person.")
        except ConnectorError as error:
            yield Remark(Grade.FAIL, subject, redact(str(error)))


def _sources() -> Iterator[Remark]:
    if not (sources := Source.objects.filter(enabled=True)):
        yield Remark(Grade.NOTE, "sources", "Add one with `aiops source add NAME --kind KIND`.")
    for source in sources:
        subject, last = f"source {source}", source.deliveries.order_by("pk").last()
        if last is None:
            yield Remark(Grade.NOTE, subject, f"Nothing has come to {source.webhook_path} yet.")
        elif last.outcome in (Delivery.Outcome.REFUSED, Delivery.Outcome.SET_ASIDE):
            yield Remark(Grade.FAIL, subject, f"Its last delivery was not taken: {last.note}")
        elif source.field_mapping and last.note:
            yield Remark(Grade.NOTE, subject, f"Of its last delivery: {last.note}")
        else:
            yield Remark(Grade.OK, subject, f"Last heard at {last.received_at:%F %T} UTC.")


def _paging() -> Iterator[Remark]:
    if warning := nobody_would_be_paged():
        yield Remark(Grade.NOTE, "paging", f"{warning} Add a channel, and a route with no team.")
    for flag in all_flags(clock.now()):
        when = f" From {flag.starts_at:%F %H:%M} UTC." if flag.starts_at else ""
        yield Remark(Grade.NOTE, f"on call: {flag.where}", flag.text + when)
    for channel in failing_channels():
        yield Remark(Grade.FAIL, f"channel {channel}", channel.last_error)
