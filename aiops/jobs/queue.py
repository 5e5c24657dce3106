"""Deferred work as rows, written in the transaction that causes it.

A job carries only a kind and a key. It says "look at this", so its handler reads the present
state, and must be safe to run twice, late, or when there is nothing left to do. Enqueuing is a
plain insert and takes no lock. Claiming folds all due rows of one kind and key into one run, and
only one run of a kind and key holds a lease at a time.
"""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from django.db import IntegrityError, connection
from django.db.models import Min, QuerySet

from aiops.core import clock, configuration, rows
from aiops.core.redaction import redact
from aiops.jobs.models import Job

LEASE = timedelta(seconds=30)
LONGEST_RETRY_WAIT = timedelta(minutes=5)


class Queue(StrEnum):
    TRIAGE = "triage"
    INVESTIGATION = "investigation"
    REMEDIATION = "remediation"
    NOTIFICATION = "notification"


@dataclass(frozen=True)
class JobKind:
    name: str
    queue: Queue
    # The scheduler runs an urgent job itself when no worker comes, so pages outlive the broker.
    urgent: bool = False
    # A periodic job has an empty key and is kept alive by the scheduler.
    every: timedelta | None = None
    # It mostly waits for an outside party, and gets a thread of its own. See `aiops.jobs.waiting`.
    waits: bool = False
    # It shares what other jobs have read of the configuration, and so is late to see a change made
    # while it runs. Not for one that changes a target, or the configuration itself.
    shares_reads: bool = False

    def job(self, key: object, due_at: datetime) -> Job:
        return Job(kind=self.name, key=str(key), queue=self.queue, due_at=due_at)


class LeaseLostError(Exception):
    """Another worker has taken this job over, so its result must not be written."""


class StoppingError(Exception):
    """This process is stopping, and leaves the rest of the job to another."""


# Set when this process is asked to stop.
stopping = threading.Event()
_running: ContextVar[Job | None] = ContextVar("running_job", default=None)


def enqueue(kind: JobKind, key: object = "", *, due_at: datetime | None = None) -> None:
    enqueue_all([kind.job(key, due_at or clock.now())])


def enqueue_first(kind: JobKind, key: object) -> None:
    """Ahead of all that is due in its queue, for what a person is waiting to see."""
    now = clock.now()
    first = Job.objects.filter(queue=kind.queue).aggregate(at=Min("due_at"))["at"] or now
    enqueue(kind, key, due_at=min(first, now) - timedelta(microseconds=1))


def enqueue_all(batch: Iterable[Job]) -> None:
    rows.insert(list(batch), ("kind", "key", "queue", "due_at"))


def cancel(kind: JobKind, key: object) -> None:
    """Drop the jobs that are not yet due, when there is nothing left for them to find."""
    rows.write(
        "DELETE FROM core_job WHERE id = ANY(ARRAY(SELECT id FROM core_job WHERE kind = %s "
        "AND key = %s AND due_at > %s AND lease_token IS NULL FOR UPDATE SKIP LOCKED))",
        [kind.name, str(key), clock.now()],
    )


# Ends a job, and keeps a periodic one alive.
_FINISHING = """
WITH done AS (
    DELETE FROM core_job WHERE id = %(id)s::bigint AND lease_token = %(lease)s::uuid RETURNING *
), again AS (
    INSERT INTO core_job (kind, key, queue, due_at)
    SELECT kind, '', queue, %(next)s::timestamptz FROM done
    WHERE %(next)s::timestamptz IS NOT NULL AND NOT EXISTS (
        SELECT FROM core_job WHERE kind = done.kind AND key = '' AND id <> done.id)
)
"""
_CLAIMED = "id", "kind", "key", "queue", "due_at", "lease_token", "attempts", "last_error"
# The function is in the migration "cheaper_jobs". It runs after the count, so it finds a job that
# waited for the finished one's lease. With no job, there is still a row for the time.
_CLAIM = f"""{_FINISHING}
SELECT clock_timestamp(), {configuration.STAMP}, {", ".join(_CLAIMED)}
FROM (SELECT %(queue)s::text AS source, count(*) FROM done) ended LEFT JOIN LATERAL
    core_claim_job(
        ended.source, string_to_array(%(kinds)s, ' '), %(due_by)s, %(now)s, %(lease_end)s) ON true
"""
Finished = tuple[Job, JobKind]


def claim(
    queue: Queue,
    kinds: Sequence[str],
    overdue: timedelta = timedelta(0),
    after: Finished | None = None,
) -> Job | None:
    """Lease the job that has been due longest, which may be one whose lease has run out.

    The same statement will `finish` the one that it comes `after`.
    """
    now = clock.now()
    # The driver is slow at writing a list.
    parameters = {"queue": queue.value, "kinds": " ".join(kinds), "now": now}
    parameters |= {"due_by": now - overdue, "lease_end": now + LEASE, **_ending(after)}
    while True:
        # Two workers can pick twins at once; the unique index lets one through.
        with suppress(IntegrityError), rows.preparing() as cursor:
            asked = time.monotonic()
            cursor.execute(_CLAIM, parameters)
            told, stamp, *values = cursor.fetchone()
            clock.note_reading(told, asked=asked)
            if values[0] is None:
                return None
            job = Job.from_db(connection.alias, _CLAIMED, values)
            job.stamp = stamp
            return job


def finish(job: Job, kind: JobKind) -> None:
    with rows.preparing() as cursor:
        cursor.execute(f"{_FINISHING} SELECT", _ending((job, kind)))


def _ending(finished: Finished | None) -> dict[str, Any]:
    """As text, since a statement is prepared anew for each mix of its parameters' types."""
    if finished is None:
        return dict.fromkeys(("id", "lease", "next"))
    job, kind = finished
    again = kind.every and (clock.now() + kind.every).isoformat()
    return {"id": str(job.pk), "lease": str(job.lease_token), "next": again}


_TAKE_ALONG = """
WITH due AS (
    SELECT key FROM core_job
    WHERE queue = %(queue)s AND due_at <= %(now)s AND kind = %(kind)s
      AND lease_token IS NULL AND attempts = 0
    ORDER BY due_at LIMIT %(most)s FOR UPDATE SKIP LOCKED
)
DELETE FROM core_job WHERE id = ANY(ARRAY(
    SELECT id FROM core_job
    WHERE key = ANY(%(key)s::varchar || ARRAY(TABLE due)) AND kind IN (%(kind)s, %(covered)s)
      AND lease_token IS NULL AND (kind = %(covered)s OR due_at <= %(now)s)
    FOR UPDATE SKIP LOCKED))
RETURNING key
"""


def take_along(kind: JobKind, key: object, most: int, covered: JobKind) -> set[str]:
    """Remove other due jobs of a kind, for this transaction to do too, and return their keys.

    All their subjects' jobs of the `covered` kind go as well, due or not. One that has failed is
    not taken, so that it cannot fail the others.
    """
    parameters = {"kind": kind.name, "queue": kind.queue.value, "covered": covered.name}
    with connection.cursor() as cursor:
        given: dict[str, Any] = {"key": str(key), "most": most, "now": clock.now()}
        cursor.execute(_TAKE_ALONG, parameters | given)
        return {taken for (taken,) in cursor.fetchall()} - {str(key)}


def renew(job: Job) -> bool:
    return bool(_leased(job).update(due_at=clock.now() + LEASE))


def retry_later(job: Job, error: str) -> None:
    wait = min(timedelta(seconds=2 ** min(job.attempts - 1, 16)), LONGEST_RETRY_WAIT)
    _leased(job).update(lease_token=None, due_at=clock.now() + wait, last_error=redact(error))


def hand_back(job: Job) -> None:
    _leased(job).update(lease_token=None, due_at=clock.now())


def give_way() -> None:
    """Call it before work that a stopping process should not begin."""
    if stopping.is_set():
        raise StoppingError


@contextmanager
def running(job: Job) -> Iterator[None]:
    token = _running.set(job)
    try:
        yield
    finally:
        _running.reset(token)


def running_job() -> Job | None:
    return _running.get()


def hold_lease() -> None:
    """Raise unless the running job still has its lease, and keep it until the transaction ends.

    Outside a job, as in a web request, there is no lease to lose.
    """
    if job := _running.get():
        condition, values = holding_lease()
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {condition}", values)
            if not cursor.fetchone()[0]:
                raise LeaseLostError(str(job))


def holding_lease() -> rows.Sql:
    """The same as a condition, for a statement that is made anyway."""
    if job := _running.get():
        ours = "SELECT FROM core_job WHERE id = %s AND lease_token = %s FOR KEY SHARE"
        return f"EXISTS ({ours})", [job.pk, job.lease_token]
    return "true", []


def _leased(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=job.pk, lease_token=job.lease_token)
