"""Deferred work as rows, written in the transaction that causes it.

A job carries only a kind and a key. It says "look at this", so its handler reads the present
state, and must be safe to run twice, late, or when there is nothing left to do. Enqueuing is a
plain insert and takes no lock. Claiming folds all due rows of one kind and key into one run, and
only one run of a kind and key holds a lease at a time.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.db import IntegrityError, connection, transaction
from django.db.models import QuerySet

from aiops.core import clock, rows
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


def enqueue_all(batch: Iterable[Job]) -> None:
    rows.insert(list(batch), ("kind", "key", "queue", "due_at"))


# The table is empty one moment and full the next, so its statistics are always wrong. The claim
# leaves the planner nothing to get wrong: it has no join, and must walk the index in order.
_FOLLOW_INDEXES = "SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"
_CLAIM = """
WITH chosen AS (
    SELECT id, kind, key FROM core_job job
    WHERE queue = %(queue)s AND due_at <= %(due_by)s AND kind = ANY(%(kinds)s)
      AND (lease_token IS NOT NULL OR (
          SELECT id FROM core_job running
          WHERE running.kind = job.kind AND running.key = job.key
            AND running.lease_token IS NOT NULL) IS NULL)
    ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED
), folded AS (
    DELETE FROM core_job WHERE id = ANY(ARRAY(
        SELECT id FROM core_job
        WHERE kind = (SELECT kind FROM chosen) AND key = (SELECT key FROM chosen)
          AND id <> (SELECT id FROM chosen) AND lease_token IS NULL AND due_at <= %(now)s
        FOR UPDATE SKIP LOCKED))
)
UPDATE core_job
SET lease_token = gen_random_uuid(), due_at = %(lease_end)s, attempts = attempts + 1
WHERE id = (SELECT id FROM chosen) RETURNING *
"""


def claim(queue: Queue, kinds: Sequence[str], overdue: timedelta = timedelta(0)) -> Job | None:
    """Lease the job that has been due longest, which may be one whose lease has run out."""
    now = clock.now()
    parameters = {
        "queue": queue.value,
        "kinds": list(kinds),
        "now": now,
        "due_by": now - overdue,
        "lease_end": now + LEASE,
    }
    while True:
        # Two workers can pick twins at once; the unique index lets one through.
        with suppress(IntegrityError), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(_FOLLOW_INDEXES)
            return next(iter(Job.objects.raw(_CLAIM, parameters)), None)


def renew(job: Job) -> bool:
    return bool(_leased(job).update(due_at=clock.now() + LEASE))


@transaction.atomic
def finish(job: Job, kind: JobKind) -> None:
    deleted, _ = _leased(job).delete()
    if deleted and kind.every and not Job.objects.filter(kind=job.kind, key="").exists():
        enqueue(kind, due_at=clock.now() + kind.every)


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
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM core_job WHERE id = %s AND lease_token = %s FOR KEY SHARE",
                [job.pk, job.lease_token],
            )
            if not cursor.fetchone():
                raise LeaseLostError(str(job))


def _leased(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=job.pk, lease_token=job.lease_token)
