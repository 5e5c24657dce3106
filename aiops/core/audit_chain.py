"""Chains committed audit entries with a keyed hash, so that a later edit can be seen."""

import hmac
import json
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils.translation import gettext as _

from aiops.core.jobs import JobKind, Queue
from aiops.core.locks import lock_name
from aiops.core.models import AuditEntry, AuditSeal
from aiops.core.secrets import derive_key

SEAL = JobKind("audit.seal", Queue.TRIAGE, every=timedelta(seconds=5))
SEAL_STRAGGLERS = JobKind("audit.seal_stragglers", Queue.TRIAGE, every=timedelta(hours=1))

BATCH = 2000
# Ids are handed out before commit, so an entry can appear behind ones already sealed.
LOOK_BACK = 10_000


def seal(*, whole_log: bool = False) -> None:
    newest = AuditSeal.objects.aggregate(id=Max("entry_id"))["id"] or 0
    while _seal_batch(after_id=0 if whole_log else newest - LOOK_BACK) == BATCH:
        pass


def head() -> AuditSeal | None:
    """Kept elsewhere, its text proves later that the log's tail was not cut."""
    return AuditSeal.objects.order_by("position").last()


def problems(known_head: str = "") -> Iterator[str]:
    """What is wrong with the chain; nothing if it is whole."""
    key, previous, position, head_seen = derive_key("audit"), "", 0, not known_head
    seals = AuditSeal.objects.order_by("position").iterator(BATCH)
    while batch := list(islice(seals, BATCH)):
        entries = AuditEntry.objects.in_bulk([link.entry_id for link in batch])
        for link in batch:
            if link.position != position + 1:
                yield _("Links %(position)s to %(other_position)s of the chain were removed.") % {
                    "position": position + 1,
                    "other_position": link.position - 1,
                }
            elif link.entry_id not in entries:
                yield _("Audit entry %(entry_id)s was removed.") % {"entry_id": link.entry_id}
            elif link.digest != _digest(key, previous, entries[link.entry_id]):
                yield _("Audit entry %(entry_id)s was edited or moved.") % {
                    "entry_id": link.entry_id
                }
            previous, position = link.digest, link.position
            head_seen = head_seen or str(link) == known_head
    if not head_seen:
        yield _(
            "The chain does not contain the head %(known_head)s: its tail was cut or rewritten."
        ) % {"known_head": known_head}


@transaction.atomic
def _seal_batch(after_id: int) -> int:
    lock_name("audit.seal")
    last = head()
    position, digest = (last.position, last.digest) if last else (0, "")
    key, links = derive_key("audit"), []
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
