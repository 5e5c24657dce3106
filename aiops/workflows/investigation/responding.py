"""A responder investigates by hand: runs probes, pins checks, and names the cause and the fix."""

from collections.abc import Sequence
from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.audit import trail
from aiops.core.errors import ConflictError, RefusedError, describe
from aiops.core.language import recorded, term
from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from aiops.jobs import queue
from aiops.workflows.investigation.diagnoses import store_diagnosis
from incidents import lifecycle, stages
from incidents.actions import lock_for, require_access
from incidents.alerts.confinement import Withheld, reach_of
from incidents.alerts.scope import scope_for
from incidents.catalog.models import Host, Service, Target
from incidents.catalog.reach import labels_of
from incidents.catalog.resource import Resource
from incidents.context import IncidentContext
from incidents.evidence.binding import fill_text
from incidents.evidence.checks import Check, record_check
from incidents.evidence.models import CheckResult, Evidence, Outcome
from incidents.evidence.observer import Observer, probe_named
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.confidence import confidence
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import WORKING, Event, Status
from learning import feedback
from remediation.planning.proposals import Proposal, every_step
from runbooks.matching import fix_version_id
from runbooks.schema import RunbookStep


def observer_for(incident_id: int, probe: str, args: JsonObject, actor: Actor) -> Observer:
    """Raises unless this person may run that probe."""
    require_access(incident_id, actor)
    probe_named(probe)
    incident = Incident.objects.get(pk=incident_id)
    reach = reach_of(actor.team_ids, incident)
    observer = Observer(incident_id, scope_for(incident), actor.name, reach=reach)
    observer.require_reach(probe, args)
    return observer


def run_probe(incident_id: int, probe: str, args: JsonObject, *, actor: Actor) -> Evidence:
    evidence = observer_for(incident_id, probe, args, actor).observe(probe, args)
    _audit(incident_id, "probe_run", actor, recorded("Ran %(evidence)s", evidence=evidence))
    return evidence


@transaction.atomic
def pin_check(
    incident_id: int,
    evidence_id: int,
    *,
    actor: Actor,
    value: bool | float | str,
    op: str = "==",
    field: str = "",
    name: str = "",
) -> CheckResult:
    """Say what about this evidence matters. Pinned checks back the cause that a person names."""
    require_access(incident_id, actor)
    incident = Incident.objects.get(pk=incident_id)
    evidence = (
        Withheld.of(actor, incident).evidence(incident.evidence.filter(pk=evidence_id)).first()
    )
    if evidence is None:
        raise RefusedError(
            _("Incident #%(incident_id)s has no evidence %(evidence_id)s.")
            % {"incident_id": incident_id, "evidence_id": evidence_id}
        )
    comparison = {"name": name, "field": field, "op": op, "value": value}
    try:
        check = Check.model_validate({"probe": evidence.probe, "args": evidence.args} | comparison)
    except ValidationError as error:
        raise RefusedError(describe(error)) from None
    result = record_check(check, evidence)
    result.pinned_by = actor.name
    result.save(update_fields=["pinned_by"])
    _audit(
        incident_id,
        "check_pinned",
        actor,
        recorded(
            "Pinned the check %(check)s, which %(outcome)s",
            check=check,
            outcome=term(Outcome(result.outcome)),
        ),
    )
    return result


@transaction.atomic
def unpin_check(incident_id: int, check_id: int, *, actor: Actor) -> None:
    require_access(incident_id, actor)
    if _pinned(incident_id).filter(pk=check_id).update(pinned_by=""):
        _audit(incident_id, "check_unpinned", actor, recorded("Unpinned a check"))


@transaction.atomic
def diagnose(
    incident_id: int,
    *,
    actor: Actor,
    summary: str,
    component: str = "",
    failure_mode: str = "",
    steps: Sequence[JsonObject] = (),
    verify: Sequence[JsonObject] = (),
) -> Diagnosis:
    """Name the cause. With `steps`, its fix is planned and approved as any other."""
    incident = lock_for(incident_id, actor)
    if incident.status not in (
        (Status.ESCALATED,) if steps else (Status.ESCALATED, Status.RESOLVED)
    ):
        raise ConflictError(
            _("Incident #%(incident_id)s is %(status)s; take it over first.")
            % {"incident_id": incident_id, "status": term(Status(incident.status))}
        )
    conclusion = finding_of(incident, actor, summary, component, failure_mode)
    if proposal := _proposal(steps, verify):
        _require_reach(incident, actor, conclusion.resource, Proposal.model_validate(proposal))
    return _declare(incident, replace(conclusion, proposal=proposal), actor)


def _require_reach(incident: Incident, actor: Actor, blamed: Resource, plan: Proposal) -> None:
    """Planning reads each step's target, and shows what it saw before anyone approves."""
    if (reach := reach_of(actor.team_ids, incident)) is None:
        return
    scope = replace(scope_for(incident), resource=blamed)
    steps = list(every_step(plan.steps))
    named = [fill_text(step.target, scope) for step in steps]
    targets = Target.objects.filter(name__in=named)
    reach.require(labels_of(it) for it in [blamed, *(target.resource for target in targets)])
    observer = Observer(incident.pk, scope, actor.name, reach=reach)
    for check in [*plan.verify, *(step.condition for step in steps if step.condition)]:
        observer.require_reach(check.probe, check.args)


def finding_of(
    incident: Incident, actor: Actor, summary: str, component: str, failure_mode: str
) -> Conclusion:
    """A person's cause, backed by the checks that are pinned."""
    if not summary.strip():
        raise RefusedError(_("Say what the cause is."))
    scope, checks = scope_for(incident), list(_pinned(incident.pk).select_related("evidence"))
    resource = _resource_named(component.strip(), scope.resource)
    computed = confidence(checks, str(resource), reviewed=True)
    return Conclusion(
        source=Diagnosis.Source.PERSON,
        summary=summary.strip(),
        confidence=computed.value,
        resource=resource,
        failure_mode=failure_mode.strip(),
        reasons=[recorded("Named by %(actor)s.", actor=actor.name), *computed.reasons],
        checks=checks,
        labels=scope.labels,
        reference=actor.name,
        author_user_id=actor.user_id,
    )


@transaction.atomic
def adopt_diagnosis(incident_id: int, diagnosis_id: int, *, actor: Actor) -> Diagnosis:
    """Stand behind a cause that the product found but did not act on, and plan its fix."""
    incident = lock_for(incident_id, actor)
    found = incident.diagnoses.filter(pk=diagnosis_id).first()
    if not (found and found.proposal):
        raise RefusedError(_("That diagnosis proposes no fix."))
    conclusion = Conclusion(
        source=Diagnosis.Source.PERSON,
        summary=found.summary,
        confidence=found.confidence,
        resource=found.resource,
        failure_mode=found.failure_mode,
        reasons=[
            recorded(
                "Adopted by %(actor)s, from %(reference)s.",
                actor=actor.name,
                reference=found.reference,
            )
        ],
        checks=list(found.decisive_checks.all()),
        labels=found.labels,
        proposal=found.proposal | {"trusted": False},
        fix_version_id=fix_version_id(found),
        reference=actor.name,
        author_user_id=actor.user_id,
    )
    return _declare(incident, conclusion, actor)


def _declare(incident: Incident, conclusion: Conclusion, actor: Actor) -> Diagnosis:
    diagnosis = store_diagnosis(incident, conclusion, confirmed=True)
    if conclusion.proposal:
        event = Event.HUMAN_DIAGNOSED
        lifecycle.transition(
            incident.pk, event, actor=actor, reason=conclusion.summary, diagnosis=diagnosis.pk
        )
    else:
        _audit(
            incident.pk,
            "cause_named",
            actor,
            recorded("Named the cause: %(summary)s", summary=conclusion.summary),
        )
        queue.enqueue(stages.ANNOUNCE, incident.pk)
        queue.enqueue(stages.LEARN, incident.pk)
    return diagnosis


def _proposal(steps: Sequence[JsonObject], verify: Sequence[JsonObject]) -> JsonObject | None:
    try:
        typed = [RunbookStep.model_validate(step) for step in steps]
        proposal = Proposal.model_validate({"steps": typed, "verify": verify})
    except ValidationError as error:
        raise RefusedError(describe(error)) from None
    return proposal.model_dump(mode="json") if steps else None


def _resource_named(component: str, alerting: Resource) -> Resource:
    if component in ("", str(alerting)):
        return alerting
    if component in (alerting.host, alerting.node) or Host.objects.filter(name=component).exists():
        return replace(alerting.beside(""), namespace="", node=component, host=component)
    return alerting.beside(component)


def _pinned(incident_id: int) -> QuerySet[CheckResult]:
    return CheckResult.objects.filter(evidence__incident=incident_id).exclude(pinned_by="")


def _audit(incident_id: int, event: str, actor: Actor, summary: str) -> None:
    trail.record(trail.Kind.INVESTIGATION, event, actor, summary, incident_id=incident_id)


@transaction.atomic
def correct_cause(
    incident_id: int,
    *,
    actor: Actor,
    summary: str,
    component: str = "",
    failure_mode: str = "",
    diagnosis_id: int | None = None,
) -> Diagnosis:
    """Rejects the cause that stands, and names and confirms another. Work on the old one stops."""
    incident = lock_for(incident_id, actor)
    wrong = feedback.shown_diagnosis(incident, diagnosis_id)
    finding = finding_of(incident, actor, summary, component, failure_mode)
    if (str(finding.resource), finding.failure_mode) != (wrong.component, wrong.failure_mode):
        # What was pinned to show the old cause is no evidence for the new one.
        CheckResult.objects.filter(diagnoses=wrong).update(pinned_by="")
        finding = finding_of(incident, actor, summary, component, failure_mode)
    feedback.record_verdict(wrong, actor, "", accepted=False)
    # The gates go on judging a fix that has been made, whatever it was made for.
    if incident.status in WORKING and incident.status != Status.VERIFYING:
        reason = recorded("The cause was corrected.")
        incident = lifecycle.transition(
            incident_id, Event.HUMAN_TOOK_OVER, actor=actor, reason=reason
        )
    right = store_diagnosis(incident, finding, confirmed=True)
    feedback.record_verdict(right, actor, "", accepted=True)
    told = recorded(
        "Cause corrected: %(new)s It was: %(old)s", new=right.summary, old=wrong.summary
    )
    feedback.audit_verdict(right, "cause_corrected", actor, told)
    return right


def read_correction(incident: Incident, text: str) -> tuple[str, str]:
    """The component and the summary of "payments: its ledger was slow", as typed on a card."""
    name, colon, rest = (part.strip() for part in text.replace("：", ":", 1).partition(":"))
    known = [
        *IncidentContext.model_validate(incident.context).services,
        *Service.objects.filter(name__iexact=name).values_list("name", flat=True),
        *Host.objects.filter(name__iexact=name).values_list("name", flat=True),
    ]
    component = next((each for each in known if each.casefold() == name.casefold()), "")
    return (component, rest) if component and colon else ("", text)
