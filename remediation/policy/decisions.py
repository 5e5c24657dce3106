"""Puts a stored plan before the policy and the guards, and keeps the answer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from aiops.accounts.access import actor_for
from aiops.audit import trail
from aiops.core import clock
from aiops.core.errors import ForbiddenError
from aiops.core.language import recorded
from aiops.core.roles import SYSTEM, Actor, Role
from incidents.actions import require_access
from incidents.alerts.models import Alert, AlertStatus
from incidents.alerts.scope import load_source
from incidents.catalog.models import Target, Team
from incidents.catalog.services import load_services
from incidents.evidence.models import Outcome
from incidents.facts import store as facts
from incidents.facts.models import FactSnapshot
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from remediation.actions.base import Risk
from remediation.models import Approval, Decision, Mode, Plan, PolicySettings, Step
from remediation.planning.builder import plan_digest
from remediation.planning.proposals import Proposal
from remediation.policy.autonomy import Case, Limit, case_limits, decide
from remediation.policy.guards import Reach, guard_limits, read_conditions

# What a decision reads along a plan, and never changes. A caller may load it with the plan.
JUDGED_BY = "diagnosis", "runbook_plan__version__runbook"


class _Alerting(NamedTuple):
    """What some of an incident's alerts have in common."""

    source: int
    environment: str
    about_monitoring: bool
    status: str
    quiet: str


def evaluate(plan: Plan, stage: Decision.Stage) -> Decision:
    """The decision as things stand, not yet stored."""
    targets = targets_of(plan)
    proposal = Proposal.model_validate(plan.proposal)
    kinds = Alert.objects.filter(incident=plan.incident_id).order_by().distinct()
    alerts = [_Alerting(*row) for row in kinds.values_list(*_Alerting._fields)]
    known, sources = facts.current(plan.incident_id), map(load_source, {a.source for a in alerts})
    reach = Reach(
        targets=targets,
        actions=plan.steps.filter(kind=Step.Kind.ACTION, rollback=False).count(),
        plan_id=plan.pk,
        blast_radius=plan.blast_radius,
        cooldown=proposal.cooldown,
        # A person's report speaks for no environment.
        sources=sorted((it for it in sources if it.kind != Incident.Origin.MANUAL), key=str),
        environments=sorted({plan.incident.environment, *(it.environment for it in alerts)} - {""}),
    )
    case = _case(plan, proposal, targets, alerts, known)
    decision = judge(case, reach, plan.made_from, lapses(plan, known))
    decision.plan, decision.stage = plan, stage
    return decision


def judge(case: Case, reach: Reach, version: Any, obstacles: Iterable[str] = ()) -> Decision:
    """The one decision, for a real plan and for "What would happen if".

    `version` is the `runbooks.models.RunbookVersion` whose fix it is, or None.
    """
    settings, now, runbook = PolicySettings.load(), clock.now(), version and version.runbook
    case = replace(
        case,
        runbook=runbook.name if runbook else "",
        trusted=case.trusted and bool(runbook) and not runbook.flag_reason,
        allow_listed=bool(runbook) and runbook.is_allowed_on(reach.targets),
    )
    mode, reasons = decide(
        [
            *case_limits(case, settings),
            *guard_limits(reach, read_conditions(reach, settings, now), settings, now),
            *(Limit(Mode.MANUAL, reason) for reason in obstacles),
        ]
    )
    return Decision(at=now, mode=mode, shadow=settings.shadow_mode, reasons=reasons)


def record_decision(plan: Plan, stage: Decision.Stage) -> Decision:
    decision = evaluate(plan, stage)
    decision.save()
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


def lapses(plan: Plan, known: FactSnapshot | None = None) -> Iterator[str]:
    """How the plan, the facts or the approvers differ from what was agreed to."""
    if (known or facts.current(plan.incident_id)).plan_version != plan.facts_version:
        yield recorded("A fact was corrected after the plan was made.")
    if request := getattr(plan, "request", None):
        if request.plan_digest != plan_digest(plan):
            yield recorded("The plan is not the one that approval was asked for.")
        for approval in request.approvals.exclude(user=None):
            if not _still_entitled(plan, approval):
                yield recorded("%(approval)s may no longer approve this.", approval=approval.name)


def targets_of(plan: Plan) -> list[Target]:
    targets = Target.objects.filter(pk__in=plan.steps.values("target"))
    return list(targets.select_related("connection", "write_connection"))


def _still_entitled(plan: Plan, approval: Approval) -> bool:
    user = User.objects.filter(pk=approval.user_id or 0, is_active=True).first()
    if user is None:
        return False
    try:
        require_approver(plan, actor_for(user))
    except ForbiddenError:
        return False
    return True


def _case(
    plan: Plan,
    proposal: Proposal,
    targets: Sequence[Target],
    alerts: list[_Alerting],
    known: FactSnapshot,
) -> Case:
    diagnosis = plan.diagnosis or Diagnosis.objects.get(plans=plan)
    firing = [it for it in alerts if it.status == AlertStatus.FIRING]
    return Case(
        confidence=diagnosis.confidence,
        risk=Risk(plan.risk),
        source=Diagnosis.Source(diagnosis.source),
        trusted=proposal.trusted,
        unchecked=[target.name for target in targets if not _checked(target, diagnosis)],
        fact_blockers=facts.blockers(known),
        required_role=Role(plan.required_role),
        about_monitoring=any(it.about_monitoring for it in alerts),
        only_quiet_alerts=bool(firing) and all(it.quiet for it in firing),
        replanned=diagnosis.plans.filter(pk__lt=plan.pk).exists(),
    )


def _checked(target: Target, diagnosis: Diagnosis) -> bool:
    """A check read this very target, or its service where it has no sibling to be mistaken for."""
    holding = diagnosis.decisive_checks.filter(outcome=Outcome.HOLDS)
    if holding.filter(evidence__target=target.name).exists():
        return True
    siblings = Target.objects.filter(kind=target.kind).exclude(pk=target.pk)
    return (
        bool(target.component)
        and holding.filter(evidence__component=target.component).exists()
        and all(sibling.component != target.component for sibling in siblings)
    )
