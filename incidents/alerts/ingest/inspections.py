"""Runs inspections when they are due, and turns their results into alerts."""

from datetime import datetime, timedelta

from django.db import transaction

from aiops.core import clock
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.alerts.envelope import Envelope
from incidents.alerts.ingest.sources import built_in_source
from incidents.alerts.models import Alert, Inspection
from incidents.alerts.senders.labels import digest
from incidents.alerts.triage.batch import Batch
from incidents.evidence.checks import Check, run_check
from incidents.evidence.models import CheckResult, Evidence, Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.probes.base import Scope
from incidents.models import Incident
from incidents.states import Severity

FIND_DUE = JobKind("inspections.find_due", Queue.TRIAGE, every=timedelta(seconds=20))
# Keyed by inspection.
INSPECT = JobKind("inspections.run", Queue.INVESTIGATION)
LOOKS_BACK = timedelta(minutes=15)


def enqueue_due() -> None:
    now = clock.now()
    enabled = Inspection.objects.filter(enabled=True)
    queue.enqueue_all(INSPECT.job(found.pk, now) for found in enabled if _is_due(found, now))


def inspect(inspection_id: int) -> None:
    now = clock.now()
    inspection = Inspection.objects.filter(pk=inspection_id, enabled=True).first()
    if inspection is None or not _is_due(inspection, now):
        return
    scope = Scope(inspection.resource, now, since=now - LOOKS_BACK)
    observer = Observer(None, scope, asked_by=f"inspection {inspection.name}")
    result = run_check(Check.model_validate(inspection.definition), observer)
    _record(inspection, result, now)


def inspection_behind(alert: Alert) -> Inspection | None:
    """The source decides: any sender could put the label on an alert."""
    if alert.source.built_in and alert.source.kind == Incident.Origin.INSPECTION:
        return Inspection.objects.filter(name=alert.labels["inspection"]).first()
    return None


def _is_due(inspection: Inspection, now: datetime) -> bool:
    """A new one runs at once. Runs that were missed are made up by one."""
    return inspection.last_run_at is None or inspection.next_time(inspection.last_run_at) <= now


@transaction.atomic
def _record(inspection: Inspection, result: CheckResult, now: datetime) -> None:
    source = built_in_source(Incident.Origin.INSPECTION, inspection.environment)
    # Unknown is no pass: it ends no failure, and raises an alert of its own.
    envelopes = [_alert(inspection, result, Outcome.UNKNOWN, now)]
    if result.outcome != Outcome.UNKNOWN:
        envelopes.append(_alert(inspection, result, Outcome.FAILS, now))
    changed = Batch().take_in([(source.pk, now, envelopes)])
    Inspection.objects.filter(pk=inspection.pk).update(
        last_run_at=now,
        last_outcome=result.outcome,
        last_explanation=result.explanation,
        last_reading=result.evidence_id,
    )
    incident_id = next((episode.incident_id for episode in changed if episode.unplaced), None)
    Evidence.objects.filter(pk=result.evidence_id).update(incident_id=incident_id)
    # Of the readings that belong to no incident, only the latest is kept.
    Evidence.objects.filter(incident=None, pk=inspection.last_reading_id or 0).delete()


def _alert(inspection: Inspection, result: CheckResult, about: Outcome, now: datetime) -> Envelope:
    unknown = about == Outcome.UNKNOWN
    name = f"{inspection.name} cannot be checked" if unknown else inspection.name
    severity = Severity(inspection.severity)
    return Envelope(
        fingerprint=digest(str(inspection.pk), about),
        firing=result.outcome == about,
        name=name,
        severity=Severity.WARNING if unknown and severity == Severity.CRITICAL else severity,
        # So the alert of an inspection that was removed expires.
        lease_until=inspection.next_time(inspection.next_time(now)) + LOOKS_BACK,
        labels={"inspection": inspection.name} | inspection.resource.named_parts(),
        annotations={"description": result.explanation},
        resource=inspection.resource,
        about_monitoring=unknown,
    )
