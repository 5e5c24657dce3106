"""The PLAN stage: from a confirmed cause to an execution, a request for approval or a hand-over."""

from collections.abc import Callable

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.connectors.errors import ConnectorError
from aiops.core import rows
from aiops.core.compiled import compiled
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.roles import SYSTEM
from incidents import lifecycle
from incidents.models import Incident
from incidents.states import Event, Status
from remediation import approvals
from remediation.execution import executions
from remediation.models import Decision, Plan
from remediation.planning.builder import Draft, draft_plan
from remediation.policy.decisions import permits, record_decision
from remediation.verification import verifier


@compiled
def _versions_planned(incident_id: int) -> QuerySet[Plan, int]:
    return Plan.objects.filter(incident=incident_id).values_list("incident_version", flat=True)


def plan_fix(
    incident_id: int, on_planned: Callable[[Plan], None], on_judged: verifier.Judged
) -> None:
    """`on_planned` gets the plan once it is stored, before the policy does."""
    incident = rows.get(Incident, incident_id)
    planned_at = set(_versions_planned(incident_id))
    if planned_at:
        approvals.withdraw_overtaken(incident_id)
    if incident.status != Status.RCA_READY or incident.version in planned_at:
        return
    if planned_at:
        # A verification that was taken over may still hold its targets.
        verifier.verify(incident_id, on_judged)
    try:
        diagnosis = incident.diagnoses.current()
        if diagnosis is None or not diagnosis.confirmed:
            raise RefusedError(_("No cause is confirmed, so there is nothing to plan for."))
        draft = draft_plan(incident, diagnosis)
    except (RefusedError, ConnectorError) as error:
        lifecycle.try_transition(
            incident_id, Event.AUTONOMY_HANDOFF, reason=str(error), version=incident.version
        )
    else:
        _submit(draft, on_planned)


@transaction.atomic
def _submit(draft: Draft, on_planned: Callable[[Plan], None]) -> None:
    incident = lifecycle.lock_under_lease(draft.plan.incident_id)
    if incident.version != draft.plan.incident_version:
        return
    plan = draft.save()
    on_planned(plan)
    trail.record(
        trail.Kind.DECISION,
        "planned",
        SYSTEM,
        recorded("Planned: %(plan)s", plan=plan),
        incident_id=incident.pk,
        subject=plan,
    )
    decision = record_decision(plan, Decision.Stage.PLANNING)
    if permits(decision, unattended=True):
        executions.authorise(plan, incident, Event.AUTONOMY_AUTO, SYSTEM)
    elif permits(decision, unattended=False):
        approvals.open_request(plan)
    else:
        lifecycle.transition(
            incident.pk, Event.AUTONOMY_HANDOFF, reason=str(decision), version=incident.version
        )
