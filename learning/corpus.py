"""Indexes resolved incidents for tier 2."""

from dataclasses import asdict

from django.db import transaction

from aiops.core import audit
from aiops.core.locks import lock_name
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from incidents import lifecycle
from incidents.alerts.scope import leading_alerts
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Event, Status
from learning.models import Collection, CorpusEntry, Feedback
from learning.retrieval import bm25
from learning.symptoms import MAX_ALERTS, alert_names, symptom_text
from remediation.outcomes import latest_outcome


@transaction.atomic
def index_incident(incident_id: int) -> None:
    """Bring the incident's entry up to date. A change makes a new version."""
    incident = lifecycle.lock_one(incident_id)
    last = incident.corpus_entries.order_by("version").last()
    if incident.status != Status.RESOLVED or incident.merged_into_id or (last and last.retired):
        return
    alerts = leading_alerts(incident, MAX_ALERTS)
    text, diagnosis = symptom_text(incident, alerts), incident.diagnoses.order_by("pk").last()
    proven, proposal = _proof(incident, diagnosis)
    if last and last.indexed:
        if (last.indexed.text, last.diagnosis, last.proven) == (text, diagnosis, proven):
            return
        bm25.remove_texts([last.indexed.pk])
    (indexed,) = bm25.add_texts(Collection.PROVEN if proven else Collection.RESOLVED, [text])
    CorpusEntry.objects.create(
        incident=incident,
        version=last.version + 1 if last else 1,
        diagnosis=diagnosis,
        alert_names=alert_names(incident, alerts),
        proposal=proposal,
        proven=proven,
        wrong_matches=last.wrong_matches if last else 0,
        indexed=indexed,
        **asdict(alerts[0].resource if alerts else incident.resource),
    )


@transaction.atomic
def retire_entry(entry: CorpusEntry, *, actor: Actor) -> None:
    """The incident is never offered as a match again."""
    actor.require(Role.ADMIN)
    lock_name("retrieval")
    versions = CorpusEntry.objects.filter(incident=entry.incident_id)
    bm25.remove_texts(list(versions.exclude(indexed=None).values_list("indexed", flat=True)))
    versions.update(retired=True)
    audit.record_change(entry, actor, {"retired": False}, {"retired": True})


def _proof(incident: Incident, diagnosis: Diagnosis | None) -> tuple[bool, JsonObject | None]:
    """Whether gates verified the fix and a person confirmed the cause, and if so the fix."""
    outcome = latest_outcome(incident.pk)
    if not (
        diagnosis
        and outcome
        and outcome.verified
        and incident.last_event == Event.VERIFY_PASSED
        and Feedback.objects.filter(diagnosis=diagnosis, accepted=True).exists()
    ):
        return False, None
    ran = outcome.proposal if outcome.diagnosis == diagnosis else None
    return True, ran.model_dump(mode="json") if ran and ran.steps else None
