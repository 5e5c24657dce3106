"""Turns a proposal into a plan: typed actions on registered targets, with undo and gates."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from itertools import combinations
from operator import attrgetter

import re2
from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.core import clock, rows
from aiops.core.durations import format_duration
from aiops.core.errors import RefusedError, describe
from aiops.core.language import clauses, recorded
from aiops.core.redaction import redact
from aiops.core.roles import Role
from aiops.core.types import JsonObject
from incidents.alerts.models import Alert
from incidents.alerts.scope import scope_for
from incidents.catalog.target_identity import overlap, read_identity
from incidents.evidence.binding import bind, fill_text
from incidents.evidence.checks import Check
from incidents.evidence.probes.base import Scope
from incidents.facts.store import facts_version
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from remediation.actions.base import Risk
from remediation.actions.calls import calling, digest, load_action, registration, take_snapshot
from remediation.models import Plan, PolicySettings, Step
from remediation.planning.flow import Place, lay_out
from remediation.planning.previews import Earlier, preview_after
from remediation.planning.proposals import FlowStep, Proposal
from remediation.planning.replicas import on_each_replica

# The failure modes that look cured right after any restart, in a runbook's words or a person's.
_COMES_BACK = re2.compile(
    r"(?i:crash|leak|out.?of.?memory|lack of memory|memory exhaust|liveness|(^|[^a-z])oom)"
    r"|OOM|Oom|崩溃|泄漏|内存不足|内存溢出"
)


@dataclass(frozen=True)
class Draft:
    """A plan that is not stored yet, because reading its targets must not happen under a lock."""

    plan: Plan
    steps: list[Step]

    def save(self) -> Plan:
        for step in self.steps:
            step.plan = self.plan
        with rows.together():
            rows.insert([self.plan])
            rows.insert(self.steps)
        return self.plan


@dataclass(frozen=True)
class _Planned:
    step: Step
    role: Role = Role.APPROVER
    blast_radius: int = 0
    checks: Sequence[Check] = ()
    after_crash: bool = False
    made: Earlier | None = None


def draft_plan(incident: Incident, diagnosis: Diagnosis) -> Draft:
    """Raises RefusedError or ConnectorError, with the reason, if no plan can be made."""
    proposal, version = read_proposal(diagnosis), facts_version(incident.pk)
    if not proposal.steps:
        raise RefusedError(_("No fix is proposed for this cause."))
    scope = scope_of(incident, diagnosis)
    laid = lay_out(proposal)
    planned: list[_Planned] = []
    for step, place in laid:
        planned.append(_plan_step(step, place, scope, planned))
    steps = [each.step for each in planned]
    _refuse_races(steps, [place for _step, place in laid])
    touched = [step.target for step in steps if step.target and not step.rollback]
    verify = on_each_replica(proposal.verify, scope.resource, touched)
    plan = Plan(
        incident=incident,
        diagnosis=diagnosis,
        created_at=clock.now(),
        incident_version=incident.version,
        facts_version=version,
        proposal=proposal.model_dump(mode="json"),
        summary=" ".join(sentence(step.change) for step in steps),
        risk=max((step.risk for step in steps), key=Risk.values.index),
        required_role=max((Role.APPROVER, *(p.role for p in planned)), key=Role.values.index),
        blast_radius=sum(each.blast_radius for each in planned),
        checks=stored_checks([*(c for each in planned for c in each.checks), *verify]),
        soak=soak_for(diagnosis, proposal, after_crash=any(each.after_crash for each in planned)),
    )
    return Draft(plan, steps)


def read_proposal(diagnosis: Diagnosis | None) -> Proposal:
    try:
        return Proposal.model_validate((diagnosis and diagnosis.proposal) or {})
    except ValidationError as error:
        raise RefusedError(
            _("The proposed fix is not valid: %(error)s.") % {"error": describe(error)}
        ) from None


def scope_of(
    incident: Incident,
    diagnosis: Diagnosis | None,
    not_before: datetime | None = None,
    alert: Alert | None = None,
) -> Scope:
    """Where the blame lies, which need not be where the leading alert is."""
    scope = replace(scope_for(incident, alert), not_before=not_before)
    if diagnosis is None:
        return scope
    resource = diagnosis.resource if diagnosis.resource.named_parts() else scope.resource
    return replace(scope, resource=resource, labels=diagnosis.labels or scope.labels)


def soak_for(
    diagnosis: Diagnosis | None, proposal: Proposal, *, after_crash: bool = False
) -> timedelta:
    comes_back = after_crash or (diagnosis and _COMES_BACK.search(diagnosis.failure_mode))
    return max(proposal.soak, PolicySettings.load().crash_soak if comes_back else timedelta(0))


def stored_checks(checks: Sequence[Check]) -> list[JsonObject]:
    dumped = (check.model_dump(mode="json") for check in checks)
    return list({digest(check): check for check in dumped}.values())


def plan_digest(plan: Plan, steps: Iterable[Step]) -> str:
    """What an approval is given for. Pass the steps as they are stored."""
    what = ("kind", "action", "args", "target_id", "registration", "approved", "checks")
    bound = map(attrgetter(*what, "rollback", "needs", "condition", "if_holds"), steps)
    return digest([list(bound), plan.checks, plan.soak, plan.risk, plan.required_role])


def sentence(text: str) -> str:
    return text if text.endswith((*".!?", *"。！？")) or not text else clauses(text, "")


def _refuse_races(steps: list[Step], places: list[Place]) -> None:
    for (one, here), (other, there) in combinations(zip(steps, places, strict=True), 2):
        if overlap(one.identity, other.identity) and here.runs_beside(there):
            raise RefusedError(
                recorded("Two parallel steps would both change %(target)s.", target=one.target_name)
            )


def _plan_step(proposed: FlowStep, place: Place, scope: Scope, before: list[_Planned]) -> _Planned:
    if proposed.action:
        planned = _plan_action(proposed, place, scope, before)
    else:
        planned = _plan_wait(proposed, scope)
    step = planned.step
    step.position, step.change = len(before) + 1, place.introduce(step.change)
    step.rollback, step.needs, step.depth = place.rollback, list(place.needs), place.depth
    step.condition, step.if_holds = place.condition, place.if_holds
    if place.rollback:
        return replace(planned, checks=(), after_crash=False)
    if place.condition:
        step.checks = stored_checks(planned.checks)
        return replace(planned, checks=())
    return planned


def _plan_wait(proposed: FlowStep, scope: Scope) -> _Planned:
    if check := proposed.condition:
        kind, args = Step.Kind.CONDITION, check.model_dump(mode="json")
        # A name alone would not tell the approver what decides.
        given = " ".join(f"{key}={value}" for key, value in bind(check.args, scope).items())
        test = " ".join(map(str, [check.probe, given, check.compared_field, check.op, check.value]))
        what = f"{check.name} ({test})" if check.name else test
        change = recorded("Check: %(what)s", what=" ".join(fill_text(what, scope).split()))
    else:
        task, time = redact(fill_text(proposed.human, scope)), format_duration(proposed.timeout)
        kind, args = Step.Kind.HUMAN, {"task": task, "timeout": time}
        change = recorded("A person has %(time)s to do this: %(task)s", time=time, task=task)
    return _Planned(Step(kind=kind, args=args, risk=Risk.LOW, approved={}, change=redact(change)))


def _plan_action(
    proposed: FlowStep, place: Place, scope: Scope, before: list[_Planned]
) -> _Planned:
    args = bind(proposed.args, scope)
    action = load_action(proposed.action, args)
    name = bind({"target": proposed.target}, scope)["target"]
    with calling():
        target = action.find(name, scope)
    if defaults := action.defaults(scope):
        args |= defaults
        action = load_action(proposed.action, args)
    target.writer()
    snapshot = take_snapshot(action, target)
    elsewhere = [
        each.made.snapshot
        for each in before
        if each.made and each.step.action == proposed.action and each.step.target != target
    ]
    if needed := action.following(elsewhere, snapshot):
        args |= needed
        action = load_action(proposed.action, args)
    earlier = [
        each.made
        for each in before
        if each.made and (each.step.action, each.step.target) == (proposed.action, target)
    ]
    with calling() as safe:
        preview = preview_after(earlier, action, target, snapshot, place)
        step = Step(
            action=proposed.action,
            args=args,
            target=target,
            target_name=target.name,
            registration=registration(target),
            identity=read_identity(target),
            component=target.component or target.name,
            risk=action.risk(target),
            approved=asdict(snapshot),
            change=safe(preview.change),
            undo=safe(preview.undo),
            holds=action.on_failure == "hold",
            items=[safe(item) for item in preview.items],
            warnings=[safe(warning) for warning in preview.warnings],
        )
        checks = action.health_checks(target)
        role, made = action.required_role(target), Earlier(action, snapshot, place)
        return _Planned(step, role, preview.blast_radius, checks, preview.after_crash, made)
