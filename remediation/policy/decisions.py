"""Puts a stored plan before the policy and the guards, and keeps the answer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.accounts.access import actor_for
from aiops.audit import trail
from aiops.core import clock, rows
from aiops.core.bulk import Query, Reading, Rows, Values
from aiops.core.compiled import compiled
from aiops.core.errors import ForbiddenError
from aiops.core.language import recorded
from aiops.core.roles import SYSTEM, Actor, Role
from aiops.core.types import JsonObject
from incidents.actions import require_access
from incidents.alerts.models import AlertStatus, Source
from incidents.catalog.models import Target, Team
from incidents.catalog.services import load_services
from incidents.evidence.models import Outcome
from incidents.facts import store as facts
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from remediation.actions.base import Risk
from remediation.models import Approval, ApprovalRequest, Decision, Mode, Plan, PolicySettings, Step
from remediation.planning.builder import plan_digest
from remediation.planning.proposals import Proposal
from remediation.policy import guards, history
from remediation.policy.autonomy import Case, Limit, case_limits, decide
from remediation.policy.guards import Reach

# What a decision reads along a plan, and never changes. A caller may load it with the plan.
JUDGED_BY = "diagnosis", "runbook_plan__version__runbook"

# As a range, which the planner takes for narrow. For `=` it would go by the storm that fills the
# table, and so plan all of the reading anew each time.
_ALERTS = Values("""
    SELECT DISTINCT source_id, environment, about_monitoring, status, quiet
    FROM alerts_alert
    WHERE incident_id BETWEEN (SELECT %(incident)s::bigint) AND (SELECT %(incident)s::bigint)
""")
# A person's report speaks for no environment.
_SOURCES = Rows.where(
    Source,
    f"kind <> '{Incident.Origin.MANUAL}' "
    f"AND id = ANY(ARRAY(SELECT source_id FROM ({_ALERTS.sql}) alerts))",
)
_HOLDING = Values(f"""
    SELECT evidence.target, evidence.component FROM investigation_diagnosis_decisive_checks
    JOIN evidence_checkresult result ON result.id = checkresult_id
    JOIN evidence_evidence evidence ON evidence.id = evidence_id
    WHERE diagnosis_id = %(diagnosis)s AND outcome = '{Outcome.HOLDS}'
""")
_EARLIER = Values(
    "SELECT id FROM remediation_plan WHERE diagnosis_id = %(diagnosis)s AND id < %(plan)s"
)
_REQUEST = Rows.where(ApprovalRequest, "plan_id = %(plan)s")
_APPROVALS = Rows.where(
    Approval,
    "request_id = (SELECT id FROM remediation_approvalrequest WHERE plan_id = %(plan)s) "
    "AND user_id IS NOT NULL ORDER BY id",
)
_AGREED = facts.LATEST_SNAPSHOTS, _REQUEST, _APPROVALS


class Policy:
    """The one decision, for a real plan and for "What would happen if", from one reading.

    `version` is the `runbooks.models.RunbookVersion` whose fix it is, or None.
    """

    def __init__(self, version: Any, cooldown: timedelta, plan: Plan | None = None) -> None:
        self._settings, self._now, self._cooldown = PolicySettings.load(), clock.now(), cooldown
        self._runbook = runbook = version and version.runbook
        queries: list[Query] = [*guards.QUERIES, *(runbook.standing_queries() if runbook else ())]
        given = history.parameters(self._settings, self._now, plan.pk if plan else 0, cooldown)
        if plan:
            queries += [_ALERTS, _SOURCES, _HOLDING, _EARLIER, *_AGREED]
            given |= {"incident": plan.incident_id, "incidents": [plan.incident_id]}
            given["diagnosis"] = plan.diagnosis_id
        self.reading = Reading(queries, now=self._now, runbook=runbook and runbook.pk, **given)
        self.past = history.History(self.reading)

    def judge(self, case: Case, reach: Reach, obstacles: Iterable[str] = ()) -> Decision:
        settings, now, runbook, reading = self._settings, self._now, self._runbook, self.reading
        case = replace(
            case,
            runbook=runbook.name if runbook else "",
            trusted=case.trusted and bool(runbook) and not runbook.is_flagged_in(reading),
            allow_listed=bool(runbook) and runbook.is_allowed_on(reach.targets, reading),
        )
        site = guards.conditions_for(reach.targets, reading, self.past, settings, self._cooldown)
        mode, reasons = decide(
            [
                *case_limits(case, settings),
                *guards.guard_limits(reach, site, settings, now),
                *(Limit(Mode.MANUAL, reason) for reason in obstacles),
            ]
        )
        return Decision(at=now, mode=mode, shadow=settings.shadow_mode, reasons=reasons)


def evaluate(plan: Plan, stage: Decision.Stage) -> Decision:
    """The decision as things stand, not yet stored."""
    proposal = Proposal.model_validate(plan.proposal)
    policy = Policy(plan.made_from, proposal.cooldown, plan)
    reading, steps, targets = policy.reading, policy.past.steps, policy.past.own_targets()
    environments = {it["environment"] for it in reading.values(_ALERTS)}
    reach = Reach(
        targets=targets,
        actions=sum(step.kind == Step.Kind.ACTION and not step.rollback for step in steps),
        blast_radius=plan.blast_radius,
        sources=sorted(reading.rows(_SOURCES), key=str),
        environments=sorted({plan.incident.environment, *environments} - {""}),
    )
    decision = policy.judge(_case(plan, proposal, targets, reading), reach, _lapses(plan, reading))
    decision.plan, decision.stage = plan, stage
    return decision


def record_decision(plan: Plan, stage: Decision.Stage) -> Decision:
    decision = evaluate(plan, stage)
    rows.insert([decision])
    trail.record(
        trail.Kind.DECISION,
        "policy_decided",
        SYSTEM,
        recorded("%(label)s: %(text)s", label=stage.label, text=decision),
        incident_id=plan.incident_id,
        subject=decision,
        context={"mode": decision.mode, "shadow": decision.shadow, "plan": plan.pk},
    )
    return decision


def permits(decision: Decision, *, unattended: bool) -> bool:
    needed = Mode.AUTO if unattended else Mode.APPROVAL
    return not decision.shadow and Mode(decision.mode).strictness <= needed.strictness


def require_approver(plan: Plan, actor: Actor) -> None:
    """The role guard. Seeing an incident gives no say over another team's services."""
    actor.require(Role(plan.required_role))
    if actor.team_ids is not None:
        require_access(plan.incident_id, actor)
        for step in plan.steps.select_related("target"):
            place = (step.target or plan.incident).resource.place
            # Where the target's place leaves several services open, each one's owner has a say.
            owners = load_services([step.component]).possible_team_ids(step.component, place)
            if team := Team.objects.filter(pk__in=owners - actor.team_ids).first():
                raise ForbiddenError(
                    _("%(theirs)s belongs to %(team)s, and %(actor)s does not.")
                    % {"theirs": step.component, "team": team, "actor": actor.name}
                )


def lapses(plan: Plan) -> Iterator[str]:
    """How the plan, the facts or the approvers differ from what was agreed to."""
    queries = *_AGREED, history.STEPS
    return _lapses(plan, Reading(queries, plan=plan.pk, incidents=[plan.incident_id]))


def _lapses(plan: Plan, reading: Reading) -> Iterator[str]:
    if facts.current_in(reading, plan.incident_id).plan_version != plan.facts_version:
        yield recorded("A fact was corrected after the plan was made.")
    for request in reading.rows(_REQUEST):
        if request.plan_digest != plan_digest(plan, reading.rows(history.STEPS)):
            yield recorded("The plan is not the one that approval was asked for.")
    for approval in reading.rows(_APPROVALS):
        if not _still_entitled(plan, approval):
            yield recorded("%(approval)s may no longer approve this.", approval=approval.name)


def targets_of(plan: Plan) -> list[Target]:
    return _targets(plan.pk)


@compiled
def _targets(plan_id: int) -> QuerySet[Target]:
    targets = Target.objects.filter(pk__in=Step.objects.filter(plan=plan_id).values("target"))
    return targets.select_related("connection", "write_connection")


def _still_entitled(plan: Plan, approval: Approval) -> bool:
    user = User.objects.filter(pk=approval.user_id or 0, is_active=True).first()
    if user is None:
        return False
    try:
        require_approver(plan, actor_for(user))
    except ForbiddenError:
        return False
    return True


def _case(plan: Plan, proposal: Proposal, targets: Sequence[Target], reading: Reading) -> Case:
    diagnosis = plan.diagnosis or Diagnosis.objects.get(plans=plan)
    alerts, holding = reading.values(_ALERTS), reading.values(_HOLDING)
    firing = [it for it in alerts if it["status"] == AlertStatus.FIRING]
    return Case(
        confidence=diagnosis.confidence,
        risk=Risk(plan.risk),
        source=Diagnosis.Source(diagnosis.source),
        trusted=proposal.trusted,
        unchecked=[target.name for target in targets if not _checked(target, holding)],
        fact_blockers=facts.blockers(facts.current_in(reading, plan.incident_id)),
        required_role=Role(plan.required_role),
        about_monitoring=any(it["about_monitoring"] for it in alerts),
        only_quiet_alerts=bool(firing) and all(it["quiet"] for it in firing),
        replanned=bool(reading.values(_EARLIER)),
    )


def _checked(target: Target, holding: list[JsonObject]) -> bool:
    """A check read this very target, or its service where it has no sibling to be mistaken for."""
    if any(check["target"] == target.name for check in holding):
        return True
    siblings = Target.objects.filter(kind=target.kind).exclude(pk=target.pk)
    return (
        bool(target.component)
        and any(check["component"] == target.component for check in holding)
        and all(sibling.component != target.component for sibling in siblings)
    )
