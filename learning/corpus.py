"""Indexes resolved incidents for tier 2."""

from dataclasses import asdict

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core.errors import ConflictError
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.actions import lock_for
from incidents.alerts.scope import leading_alerts
from incidents.states import Status
from learning.findings import lasting_words, telling_look
from learning.models import Collection, CorpusEntry
from learning.proof import proof_of
from learning.retrieval import bm25
from learning.symptoms import MAX_ALERTS, alert_names, symptom_text


@transaction.atomic
def index_incident(incident_id: int) -> None:
    """Bring the incident's entry up to date. A change makes a new version."""
    incident = lifecycle.lock_one(incident_id)
    last = incident.corpus_entries.order_by("version").last()
    if incident.status != Status.RESOLVED or incident.merged_into_id or (last and last.retired):
        return
    alerts = leading_alerts(incident, MAX_ALERTS)
    text, diagnosis = symptom_text(incident, alerts), incident.diagnoses.current()
    proof = proof_of(incident)
    proven, proposal = bool(proof), proof and proof.proposal
    if last and last.indexed:
        stored = last.indexed.text, last.diagnosis, last.proven, last.proposal
        if stored == (text, diagnosis, proven, proposal):
            return
        bm25.remove_texts([last.indexed.pk])
    (indexed,) = bm25.add_texts(Collection.PROVEN if proven else Collection.RESOLVED, [text])
    CorpusEntry.objects.create(
        incident=incident,
        version=last.version + 1 if last else 1,
        diagnosis=diagnosis,
        cause=lasting_words(diagnosis) if diagnosis else "",
        look=telling_look(diagnosis) if diagnosis else None,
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
    trail.record_change(entry, actor, {"retired": False}, {"retired": True})
    queue.enqueue(stages.LEARN, entry.incident_id)


def live_entry(incident_id: int) -> CorpusEntry | None:
    return CorpusEntry.objects.filter(incident=incident_id).exclude(indexed=None).first()


@transaction.atomic
def retire_incident(incident_id: int, *, actor: Actor, reason: str = "") -> None:
    lock_for(incident_id, actor, Role.ADMIN)
    if (entry := live_entry(incident_id)) is None:
        raise ConflictError(_("This incident is not remembered, so there is nothing to retire."))
    retire_entry(entry, actor=actor)
    summary = recorded("It is no longer offered as a match. %(reason)s", reason=reason).strip()
    trail.record(trail.Kind.RESPONSE, "entry_retired", actor, summary, incident_id=incident_id)
