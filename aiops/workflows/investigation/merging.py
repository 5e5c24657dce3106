"""Makes two incidents one, with a cause that fits it."""

from django.db import transaction
from django.db.models import QuerySet

from aiops.core import clock
from aiops.core.compiled import compiled
from aiops.core.language import recorded
from aiops.core.roles import Actor
from aiops.workflows.investigation.diagnoses import store_diagnosis
from incidents import lifecycle
from incidents.alerts.models import IncidentTriage
from incidents.alerts.triage import regrouping
from incidents.alerts.triage.describing import Site, describe
from incidents.alerts.triage.store import lock_triage
from incidents.facts import corrections, store
from incidents.facts.rules import Field
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import FIXING, SEEKING, Event, Severity, Status
from learning.proof import is_overruled, verdict_on
from runbooks.matching import fix_version_id, matched_version

_PROGRESS = (*SEEKING, Status.ESCALATED, *FIXING)


@transaction.atomic
def merge_by_hand(incident_id: int, into_id: int, *, actor: Actor) -> Incident:
    """Returns the survivor. A fix of it that waits or runs goes on undisturbed."""
    survivor = regrouping.merge(incident_id, into_id, actor=actor)
    if survivor.status in FIXING:
        return survivor
    absorbed = Incident.objects.get(pk=incident_id)
    if Severity(absorbed.severity).rank > Severity(survivor.severity).rank:
        # Someone had lowered the survivor's, before it had these alerts.
        note = recorded("Merged from #%(absorbed)s.", absorbed=incident_id)
        corrections.correct(into_id, Field.SEVERITY, absorbed.severity, actor=actor, note=note)
        survivor.refresh_from_db()
    _take_better_cause(survivor, absorbed)

    reason = recorded("It has taken the alerts of #%(absorbed)s.", absorbed=incident_id)
    if survivor.status == Status.INVESTIGATING:
        return lifecycle.transition(into_id, Event.NEW_ALERT_MERGED, actor=actor, reason=reason)
    unexplained = survivor.diagnoses.exists() and not _confirmed_cause(survivor)
    if survivor.status == Status.ESCALATED and unexplained and not survivor.needs_person:
        # Its guess was made for other alerts than it has now.
        return lifecycle.transition(into_id, Event.HUMAN_RETRIED, actor=actor, reason=reason)
    return survivor


def merge_by_cause(incident_id: int, cause: str) -> bool:
    """Note what the look traced the incident to, and merge it with the others traced to that.

    `cause` is an opaque key, empty for none. Returns whether this incident was merged away.
    Call it outside any transaction: of two looks that end together, one must see the other's key.
    """
    if Incident.objects.open().filter(pk=incident_id).update(cause_key=cause) and not cause:
        return False
    if cause:
        if (ids := _with_cause(cause, incident_id)) == [incident_id]:
            return False
        if len(ids) > 1:
            _merge_alike(ids, cause)
    return Incident.objects.filter(pk=incident_id).exclude(merged_into=None).exists()


@compiled
def _with_cause(cause: str, incident_id: int) -> QuerySet[Incident, int]:
    """The open ones in that incident's environment."""
    there = Incident.objects.filter(pk=incident_id).values("environment")
    alike = Incident.objects.open().filter(cause_key=cause, environment__in=there)
    return alike.values_list("pk", flat=True)


@transaction.atomic
def _merge_alike(ids: list[int], cause: str) -> None:
    lock_triage()
    site = Site()
    alike = [it for it in lifecycle.lock(*ids) if it.cause_key == cause and _may_merge(it, site)]
    if not alike:
        return
    survivor = min(alike, key=_claim)
    absorbable = [it for it in alike if it != survivor and not _must_stay(it)]
    for absorbed in absorbable:
        reason = recorded("Both were traced to the same cause.")
        # The cause is known, so a fix that waits for it must not be made to start again.
        regrouping.absorb(survivor, absorbed, reason, is_news=False)
        _take_better_cause(survivor, absorbed)
        describe(survivor, site)


def _may_merge(incident: Incident, site: Site) -> bool:
    """Not against a person's word, and not with one whose alerts ended long ago."""
    triage = IncidentTriage.objects.filter(pk=incident.pk, kept_apart=False).first()
    if triage is None or store.current(incident.pk).state.facts[Field.COMPONENT].by_person:
        return False
    lately = clock.now() - site.settings.correlation_window
    return bool(triage.firing_count) or triage.alerts_changed_at > lately


def _must_stay(incident: Incident) -> bool:
    return incident.status in FIXING or incident.needs_person or bool(incident.held_by_id)


def _claim(incident: Incident) -> tuple[bool, int, int]:
    """The one that is furthest along sorts first, and of equals the older."""
    return not _must_stay(incident), -_PROGRESS.index(incident.status), incident.pk


def _take_better_cause(survivor: Incident, absorbed: Incident) -> None:
    """A person's cause outranks a computed one, which an investigation under way finds again."""
    theirs, ours = _confirmed_cause(absorbed), _confirmed_cause(survivor)
    if theirs is None or (ours and (_by_person(ours) or not _by_person(theirs))):
        return
    if survivor.status != Status.ESCALATED and not _by_person(theirs):
        return
    conclusion = Conclusion(
        source=Diagnosis.Source(theirs.source),
        summary=theirs.summary,
        confidence=theirs.confidence,
        resource=theirs.resource,
        failure_mode=theirs.failure_mode,
        reasons=[recorded("Merged from #%(absorbed)s.", absorbed=absorbed.pk), *theirs.reasons],
        labels=theirs.labels,
        proposal=theirs.proposal and theirs.proposal | {"trusted": False},
        reference=theirs.reference,
        runbook_version_id=version.pk if (version := matched_version(theirs)) else None,
        fix_version_id=fix_version_id(theirs),
        past_incident_id=theirs.past_incident_id,
        agent_run_id=theirs.agent_run_id,
        author_user_id=theirs.author_user_id,
    )
    store_diagnosis(survivor, conclusion, confirmed=True)
    describe(survivor, Site())


def _confirmed_cause(incident: Incident) -> Diagnosis | None:
    latest = incident.diagnoses.current()
    if latest is None or (accepted := verdict_on(latest)) is False or is_overruled(latest):
        return None
    return latest if latest.confirmed or accepted else None


def _by_person(diagnosis: Diagnosis) -> bool:
    return diagnosis.source == Diagnosis.Source.PERSON
