"""Removes old data, a class and a batch at a time.

Ids grow with time, so a pass walks each table from its first id to its first young rows and needs
no index of its own. An open incident loses nothing, nor does one whose cause a person confirmed:
those are the golden set, and what tier 2 trusts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import models, transaction
from django.db.models import Exists, OuterRef, ProtectedError, Q, QuerySet

from aiops.accounts.models import Submission
from aiops.audit import chain, receipts
from aiops.audit.models import AuditEntry
from aiops.core import clock
from aiops.core.language import recorded
from aiops.jobs import queue
from aiops.jobs.models import Job
from aiops.jobs.queue import JobKind, Queue
from aiops.operations.models import RetentionSettings, shortest
from incidents import integrity
from incidents.alerts.models import Alert, CorrelationKey
from incidents.catalog.models import Change
from incidents.evidence.models import Evidence
from incidents.followups.models import FollowUp
from incidents.investigation.models import ChatQuestion, Exchange, Look
from incidents.models import Incident
from incidents.notify.models import KnownIssue
from incidents.states import Status
from learning.models import Feedback
from learning.retrieval import bm25

START = JobKind("retention.start", Queue.INVESTIGATION, every=timedelta(days=1))
# Keyed by the class and the last id that the pass has seen, as "alerts:5000".
BATCH = JobKind("retention.batch", Queue.INVESTIGATION)

Rows = QuerySet[Any]


@dataclass(frozen=True)
class DataClass:
    model: type[models.Model]
    time_field: str
    # Takes a batch of old rows and the cut-off, and removes what is not needed.
    remove: Callable[[Rows, datetime], object]
    batch_size: int = 1000
    # The setting that gives its period, if that is not its own name.
    kept_like: str = ""


def start() -> None:
    Session.objects.filter(expire_date__lt=clock.now()).delete()
    longest_session = timedelta(seconds=settings.SESSION_COOKIE_AGE)
    Submission.objects.filter(at__lt=clock.now() - longest_session).delete()
    for name in CLASSES:
        queue.enqueue(BATCH, f"{name}:0")


@transaction.atomic
def run_batch(key: str) -> None:
    name, _, after = key.partition(":")
    data = CLASSES[name]
    setting = data.kept_like or name
    if (period := getattr(RetentionSettings.load(), setting)) is None:
        return
    cutoff, rows = clock.now() - max(period, shortest(setting)), data.model._default_manager
    ahead = rows.filter(pk__gt=int(after)).order_by("pk").values_list("pk", data.time_field)
    if old := [pk for pk, at in ahead[: data.batch_size] if at < cutoff]:
        data.remove(rows.filter(pk__in=old), cutoff)
        queue.enqueue(BATCH, f"{name}:{old[-1]}")


def _done_with(cutoff: datetime) -> QuerySet[Incident]:
    confirmed = Feedback.objects.filter(diagnosis__incident=OuterRef("pk"), accepted=True)
    known = KnownIssue.objects.filter(incident=OuterRef("pk"), ended_at=None)
    return Incident.objects.filter(
        ~Exists(confirmed), ~Exists(known), status=Status.RESOLVED, resolved_at__lt=cutoff
    )


def _unneeded(rows: Rows, cutoff: datetime) -> Rows:
    # An Exists under OR would be planned as a scan of all incidents.
    incidents = set(rows.values_list("incident", flat=True))
    done = list(_done_with(cutoff).filter(pk__in=incidents).values_list("pk", flat=True))
    return rows.filter(Q(incident=None) | Q(incident__in=done))


def _remove_alerts(alerts: Rows, cutoff: datetime) -> None:
    """The last of each symptom stays with its incident, which is shown and indexed by them."""
    ended = _unneeded(alerts, cutoff).filter(last_seen_at__lt=cutoff)
    ended = ended.exclude(status=Alert.Status.FIRING)
    alike = Alert.objects.filter(
        incident=OuterRef("incident"), status=OuterRef("status"), symptom=OuterRef("symptom")
    )
    spare = ended.exclude(incident=None).filter(Exists(alike.filter(pk__gt=OuterRef("pk"))))
    spare.delete()
    ended.filter(incident=None).delete()


def _empty_evidence(evidence: Rows, cutoff: datetime) -> None:
    note = {"lines": [recorded("Removed by retention.")], "removed": True}
    whole = _unneeded(evidence, cutoff).exclude(data__has_key="removed")
    whole.update(shape=Evidence.Shape.LOG, data=note)


def _remove_looks(looks: Rows, cutoff: datetime) -> None:
    _unneeded(looks, cutoff).delete()


def _empty_exchanges(exchanges: Rows, cutoff: datetime) -> None:
    note = {"removed": recorded("Removed by retention.")}
    whole = _unneeded(exchanges, cutoff).exclude(request__has_key="removed")
    whole.update(request=note, response=note)


def _remove_incidents(incidents: Rows, cutoff: datetime) -> None:
    """The audit log has the last word, so that editing an incident cannot make it go."""
    lately = AuditEntry.objects.filter(incident_id=OuterRef("pk"), at__gte=cutoff)
    firing = Alert.objects.filter(incident=OuterRef("pk"), status=Alert.Status.FIRING)
    done = integrity.with_audited_state(_done_with(cutoff).filter(pk__in=incidents))
    to_do = FollowUp.objects.filter(incident=OuterRef("pk"), done_at=None)
    done = done.filter(~Exists(lately), ~Exists(firing), ~Exists(to_do), audited=Status.RESOLVED)
    locked = done.order_by("pk").select_for_update(skip_locked=True).values_list("pk", flat=True)
    gone = [pk for pk in locked if _remove_incident(pk)]
    if gone:
        summary = recorded("Incidents removed by retention: %(count)s", count=len(gone))
        receipts.issue(receipts.INCIDENTS_REMOVED, summary, gone)


def _remove_incident(incident_id: int) -> bool:
    """False while something needs it: a reserved target, or an incident that it absorbed."""
    incident = Incident.objects.get(pk=incident_id)
    try:
        with transaction.atomic():
            texts = incident.corpus_entries.exclude(indexed=None).values_list("indexed", flat=True)
            bm25.remove_texts(list(texts))
            incident.alerts.all().delete()
            incident.exchanges.all().delete()
            CorrelationKey.objects.filter(incident_id=incident_id).delete()
            Job.objects.filter(kind__regex=Job.OF_INCIDENTS, key=incident_id).delete()
            incident.delete()
    except ProtectedError:
        return False
    return True


def _remove_audit_entries(entries: Rows, _: datetime) -> None:
    """Only an incident that retention has removed gives up its entries."""
    incidents = set(entries.exclude(incident_id=None).values_list("incident_id", flat=True))
    incidents -= set(Incident.objects.filter(pk__in=incidents).values_list("pk", flat=True))
    gone = incidents & integrity.removed_incidents() if incidents else set()
    spare = entries.filter(Q(incident_id=None) | Q(incident_id__in=gone))
    chain.remove(spare.exclude(event__in=receipts.EVENTS))


CLASSES = {
    "alerts": DataClass(Alert, "received_at", _remove_alerts),
    "evidence": DataClass(Evidence, "at", _empty_evidence),
    "looks": DataClass(Look, "at", _remove_looks, batch_size=100, kept_like="evidence"),
    "chat_questions": DataClass(
        ChatQuestion, "asked_at", lambda asked, _: asked.delete(), kept_like="evidence"
    ),
    "model_exchanges": DataClass(Exchange, "at", _empty_exchanges),
    "changes": DataClass(Change, "at", lambda changes, _: changes.delete()),
    "incidents": DataClass(Incident, "created_at", _remove_incidents, batch_size=50),
    "audit": DataClass(AuditEntry, "at", _remove_audit_entries, batch_size=5000),
}
