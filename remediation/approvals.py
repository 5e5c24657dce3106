"""Requests for approval. Approving, denying and timing out compete in one compare-and-set."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock, rows
from aiops.core.compiled import BY_ID, compiled_first
from aiops.core.errors import ConflictError, ForbiddenError
from aiops.core.language import in_language, labelled, recorded, term
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor, Role
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents import lifecycle, stages
from incidents.actions import lock_for
from incidents.alerts.firing import firing_in
from incidents.notify.announcing import page_next_level
from incidents.notify.by_hand import acknowledge_locked
from incidents.states import Event, Status
from remediation.actions.base import Risk
from remediation.execution import executions
from remediation.models import Approval, ApprovalRequest, Decision, Plan, PolicySettings
from remediation.planning.builder import plan_digest
from remediation.policy.decisions import JUDGED_BY, evaluate, permits, require_approver

# Keyed by the incident. It needs no write credentials, so the scheduler can stand in for it.
TIME_OUT = JobKind("approval.time_out", Queue.TRIAGE, urgent=True)
# The incident's own deadline comes this much later, so that the request ends by its own rules.
_DEADLINE_MARGIN = timedelta(minutes=1)

State = ApprovalRequest.State


@compiled_first
def pending_request(incident_id: int) -> QuerySet[ApprovalRequest]:
    """None from the moment that the incident moves on, before any job has withdrawn it."""
    current = _pending(incident_id).filter(plan__incident_version=F("plan__incident__version"))
    return current.select_related("plan").order_by(BY_ID)


def open_request(plan: Plan) -> None:
    settings, now = PolicySettings.load(), clock.now()
    two = plan.risk == Risk.HIGH and settings.two_people_for_high_risk
    page_at = now + settings.approval_timeout
    request = ApprovalRequest.objects.create(
        plan=plan,
        plan_digest=plan_digest(plan, plan.steps.all()),
        people_needed=2 if two else 1,
        page_at=page_at,
        expires_at=page_at + settings.approval_timeout,
    )
    lifecycle.extend_deadline(plan.incident_id, request.expires_at + _DEADLINE_MARGIN)
    if two:
        summary = recorded("Waiting for approval by two people")
    else:
        summary = recorded(
            "Waiting for approval by someone with the %(role)s role",
            role=term(Role(plan.required_role)),
        )
    with rows.together():
        queue.enqueue(TIME_OUT, plan.incident_id, due_at=page_at)
        _note(request, "approval_requested", SYSTEM, summary)


@transaction.atomic
def approve(request_id: int, *, actor: Actor) -> ApprovalRequest:
    """Where two people are needed, the request is still pending after the first."""
    request = _lock_pending(request_id, actor, Role.APPROVER)
    plan, now = request.plan, clock.now()
    require_approver(plan, actor)
    if now >= request.expires_at:
        raise ConflictError(_("This request has expired."))
    if request.people_needed > 1 and actor.user_id is None:
        raise ForbiddenError(
            _("This needs two people, and %(actor)s belongs to nobody.") % {"actor": actor.name}
        )
    given = list(request.approvals.all())
    if any(approval.user_id == actor.user_id for approval in given):
        raise ConflictError(_("You have approved this already; it needs a second person."))
    decision = evaluate(plan, Decision.Stage.ACTING)
    if not permits(decision, unattended=False):
        raise ConflictError(_("This fix cannot run now. %(decision)s") % {"decision": decision})

    acknowledge_locked(plan.incident, actor)
    names = [*(approval.name for approval in given), actor.name]
    with rows.together():
        rows.insert([Approval(request=request, at=now, name=actor.name, user_id=actor.user_id)])
        if len(names) < request.people_needed:
            summary = recorded("Approved; a second person must approve too")
            _note(request, "approval_given", actor, summary)
        else:
            _close(request, State.APPROVED, actor, decided_by=" and ".join(names))
            executions.authorise(plan, plan.incident, Event.AUTONOMY_APPROVAL, actor)
    return request


@transaction.atomic
def deny(request_id: int, *, actor: Actor, reason: str = "") -> ApprovalRequest:
    """Saying no is as safe as taking over, so any responder may."""
    request = _lock_pending(request_id, actor, Role.RESPONDER)
    acknowledge_locked(request.plan.incident, actor)
    _refuse(request, State.DENIED, actor, reason.strip())
    return request


@transaction.atomic
def time_out(incident_id: int) -> None:
    lifecycle.lock_one(incident_id)
    request, now = pending_request(incident_id), clock.now()
    if request is None:
        return
    if request.page_at and request.page_at <= now:
        # However late this runs, the next level gets its full time to answer.
        request.expires_at, request.page_at = now + (request.expires_at - request.page_at), None
        request.save(update_fields=["page_at", "expires_at"])
        lifecycle.extend_deadline(incident_id, request.expires_at + _DEADLINE_MARGIN)
        queue.enqueue(TIME_OUT, incident_id, due_at=request.expires_at)
        if firing_in(incident_id).calm:
            return
        page_next_level(incident_id, recorded("Nobody has answered the request for approval."))
        _note(
            request,
            "approval_overdue",
            SYSTEM,
            recorded("No answer yet, so the next level is paged"),
        )
    elif request.expires_at <= now:
        _refuse(request, State.EXPIRED, SYSTEM, recorded("Nobody approved it in time."))


@transaction.atomic
def withdraw_overtaken(incident_id: int) -> None:
    incident = lifecycle.lock_one(incident_id)
    for request in _pending(incident_id).exclude(plan__incident_version=incident.version):
        _close(request, State.VOID, SYSTEM, recorded("The incident has moved on."))


def _pending(incident_id: int) -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(plan__incident=incident_id, state=State.PENDING)


@compiled_first
def _plan_asking(request_id: int) -> QuerySet[Plan]:
    return Plan.objects.filter(request=request_id).select_related(*JUDGED_BY)


def _lock_pending(request_id: int, actor: Actor, role: Role) -> ApprovalRequest:
    actor.require(role)
    plan = _plan_asking(request_id)
    if plan is None:
        raise ForbiddenError(
            _("Approval request %(request_id)s does not exist.") % {"request_id": request_id}
        )
    incident = lock_for(plan.incident_id, actor, role)
    request = ApprovalRequest.objects.get(pk=request_id)
    # A plan never changes.
    request.plan, plan.incident = plan, incident
    if request.state != State.PENDING:
        state = request.get_state_display().lower()
        raise ConflictError(
            _("This request is closed: %(state)s (%(decided_by)s).")
            % {"state": state, "decided_by": request.decided_by}
        )
    if plan.incident_version != incident.version:
        raise ConflictError(
            _("This request is withdrawn: the incident is now %(status)s.")
            % {"status": term(Status(incident.status))}
        )
    return request


def _refuse(request: ApprovalRequest, state: State, actor: Actor, reason: str) -> None:
    _close(request, state, actor, reason)
    lifecycle.transition(
        request.plan.incident_id,
        Event.AUTONOMY_DENIED,
        actor=actor,
        reason=reason,
        version=request.plan.incident_version,
    )


def _close(
    request: ApprovalRequest, state: State, actor: Actor, reason: str = "", decided_by: str = ""
) -> None:
    changes = {
        "state": state,
        "decided_at": clock.now(),
        "decided_by": decided_by or actor.name,
        "reason": redact(reason),
    }
    if not ApprovalRequest.objects.filter(pk=request.pk, state=State.PENDING).update(**changes):
        raise ConflictError(_("Someone else has answered this request."))
    vars(request).update(changes)
    with in_language():
        summary = labelled(_("Request %(state)s") % {"state": state.label.lower()}, reason)
    with rows.together():
        # A void one may have a successor, whose time is still running.
        if state is not State.VOID:
            queue.cancel(TIME_OUT, request.plan.incident_id)
        _note(request, f"approval_{state}", actor, summary)


@rows.together()
def _note(request: ApprovalRequest, event: str, actor: Actor, summary: str) -> None:
    incident_id = request.plan.incident_id
    trail.record(
        trail.Kind.APPROVAL,
        event,
        actor,
        summary,
        incident_id=incident_id,
        subject=request,
        context={"plan_digest": request.plan_digest, "facts": request.plan.facts_version},
    )
    queue.enqueue(stages.ANNOUNCE, incident_id)
