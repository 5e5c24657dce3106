"""Chains committed audit entries with a keyed hash, so that a later edit can be seen."""

import hmac
import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from typing import Any

import pgtrigger
from django.db import connection, transaction
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils.translation import gettext as _

from aiops.audit import receipts
from aiops.audit.keyring import AuditKeys, audit_keys
from aiops.audit.models import AuditEntry, AuditSeal
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.jobs.queue import JobKind, Queue

SEAL = JobKind("audit.seal", Queue.TRIAGE, every=timedelta(seconds=5))
SEAL_STRAGGLERS = JobKind("audit.seal_stragglers", Queue.TRIAGE, every=timedelta(hours=1))

BATCH = 2000
# Ids are handed out before commit, so an entry can appear behind ones already sealed.
LOOK_BACK = 10_000
_REMOVAL_LOCK = "audit.removal"


def seal(*, whole_log: bool = False) -> None:
    newest = AuditSeal.objects.aggregate(id=Max("entry_id"))["id"] or 0
    while _seal_batch(after_id=0 if whole_log else newest - LOOK_BACK) == BATCH:
        pass


def head() -> AuditSeal | None:
    """Kept elsewhere, its text proves later that the log's tail was not cut."""
    return AuditSeal.objects.order_by("position").last()


def problems(known_head: str = "") -> Iterator[str]:
    """What is wrong with the chain; nothing if it is whole."""
    with _nothing_removed():
        keys, previous, position = audit_keys(), "", 0
        gaps, fixed = _gaps(keys), _fixed_points(keys, known_head)
        for link, entry in _links():
            if entry is None and gaps.get(link.position) == (position + 1, previous, link.digest):
                yield from _covered(fixed, position, link.position, known_head)
            elif link.position != position + 1:
                gap = {"first": position + 1, "last": link.position - 1}
                yield _("Links %(first)s to %(last)s of the chain were removed.") % gap
            elif entry is None:
                yield _("Audit entry %(id)s was removed.") % {"id": link.entry_id}
            elif not _holds(keys, previous, link, entry):
                yield _("Audit entry %(id)s was edited or moved.") % {"id": link.entry_id}
            previous, position = link.digest, link.position
            fixed.discard(str(link))
    for point in fixed:
        cut = _("The chain does not contain the head %(head)s: its tail was cut or rewritten.")
        yield cut % {"head": point}


@transaction.atomic
def remove(entries: QuerySet[AuditEntry]) -> None:
    """For retention. An entry that is unsealed or was edited stays, for `problems` to find.

    Of each run of links the last one stays, since the next is chained to it. A receipt names the
    run's ends, which is what lets `problems` step over it.
    """
    lock_name(_REMOVAL_LOCK)
    keys, by_id = audit_keys(), entries.in_bulk()
    links = list(AuditSeal.objects.filter(entry_id__in=by_id).order_by("position"))
    before = AuditSeal.objects.filter(position__in=[link.position - 1 for link in links])
    digests = {0: ""} | dict(before.values_list("position", "digest"))
    runs: list[list[Any]] = []
    gone = []
    for link in links:
        previous = digests.get(link.position - 1)
        if previous is None or not _holds(keys, previous, link, by_id[link.entry_id]):
            continue
        if not runs or runs[-1][2] != link.position - 1:
            runs.append([link.position, previous])
        runs[-1][2:] = link.position, link.digest
        gone.append(link.entry_id)
    if gone:
        spare = AuditSeal.objects.filter(entry_id__in=gone)
        with pgtrigger.ignore("core.AuditEntry:append_only", "core.AuditSeal:append_only"):
            spare.exclude(position__in=[run[2] for run in runs]).delete()
            AuditEntry.objects.filter(pk__in=gone).delete()
        summary = recorded("Audit entries removed by retention: %(count)s", count=len(gone))
        receipts.issue(receipts.AUDIT_REMOVED, summary, runs)


def _links() -> Iterator[tuple[AuditSeal, AuditEntry | None]]:
    seals = AuditSeal.objects.order_by("position").iterator(BATCH)
    while batch := list(islice(seals, BATCH)):
        entries = AuditEntry.objects.in_bulk([link.entry_id for link in batch])
        yield from ((link, entries.get(link.entry_id)) for link in batch)


def _holds(keys: AuditKeys, previous: str, link: AuditSeal, entry: AuditEntry) -> bool:
    key = keys.at(link.position)
    return not key or link.digest == _digest(key, previous, entry)


def _gaps(keys: AuditKeys) -> dict[int, tuple[int, str, str]]:
    """By the last position of each removed run: its first, and the digests at both ends."""
    return {
        last: (first, digest_before, last_digest)
        for position, runs in receipts.genuine(receipts.AUDIT_REMOVED, keys)
        for first, digest_before, last, last_digest in runs
        # A retired key may have leaked, and must not excuse what was sealed after it.
        if position is None or last < position
    }


def _fixed_points(keys: AuditKeys, known_head: str) -> set[str]:
    """Links that the chain must have: the given head, and the last of each retired key."""
    points = {f"{old.position}:{old.digest}" for old in keys.retired if old.position}
    return points | {known_head} - {""}


def _covered(fixed: set[str], after: int, last: int, known_head: str) -> Iterator[str]:
    """Strike off the fixed points that retention has removed."""
    for point in list(fixed):
        position = point.partition(":")[0]
        if position.isdecimal() and after < int(position) < last:
            fixed.remove(point)
            if point == known_head:
                yield _("Retention has removed the link of this head. Give a newer one.")


@contextmanager
def _nothing_removed() -> Iterator[None]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock_shared(hashtextextended(%s, 0))", [_REMOVAL_LOCK])
        try:
            yield
        finally:
            cursor.execute(
                "SELECT pg_advisory_unlock_shared(hashtextextended(%s, 0))", [_REMOVAL_LOCK]
            )


@transaction.atomic
def _seal_batch(after_id: int) -> int:
    lock_name(receipts.KEY_LOCK)
    last = head()
    position, digest = (last.position, last.digest) if last else (0, "")
    key, links = audit_keys().current, []
    for entry in _unsealed(after_id)[:BATCH]:
        position, digest = position + 1, _digest(key, digest, entry)
        links.append(AuditSeal(position=position, entry_id=entry.pk, digest=digest))
    AuditSeal.objects.bulk_create(links)
    return len(links)


def _unsealed(after_id: int) -> QuerySet[AuditEntry]:
    sealed = AuditSeal.objects.filter(entry_id=OuterRef("pk"), entry_id__gt=after_id)
    return AuditEntry.objects.filter(~Exists(sealed), pk__gt=after_id).order_by("pk")


def _digest(key: bytes, previous: str, entry: AuditEntry) -> str:
    content = [
        previous,
        entry.pk,
        entry.at.isoformat(),
        entry.kind,
        entry.event,
        entry.actor,
        entry.incident_id,
        entry.object_type,
        entry.object_id,
        entry.summary,
        entry.before,
        entry.after,
        entry.context,
    ]
    return hmac.new(key, json.dumps(content, sort_keys=True).encode(), "sha256").hexdigest()
