"""The one way to open an incident or to change its state."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _
from django_fsm import can_proceed

from aiops.audit import trail
from aiops.core import clock, rows
from aiops.core.bulk import Changes
from aiops.core.errors import ConflictError
from aiops.core.language import labelled, recorded, term
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor
from aiops.jobs import queue
from aiops.jobs.models import Job
from incidents import stages
from incidents.models import Incident, LifecycleSettings
from incidents.states import WORKING, Event, Severity, Status

# While the cause is sought, one deadline runs however often news restarts the search.
_DIAGNOSING = {Status.DETECTED, Status.TRIAGING, Status.INVESTIGATING, Status.RCA_READY}
_INTERRUPTIONS = (Event.HUMAN_TOOK_OVER, Event.TIMED_OUT)
# After these, no request for approval is left waiting.
_DECIDED = {Event.AUTONOMY_AUTO, Event.AUTONOMY_APPROVAL, Event.AUTONOMY_DENIED}
_HANDED_BACK = {Event.HUMAN_RETRIED, Event.HUMAN_DIAGNOSED, Event.HUMAN_FIXED}
# Steps that call for nobody.
_PROGRESS = {
    Event.PREPROCESS_START,
    Event.RCA_CONFIRMED,
    Event.AUTONOMY_AUTO,
    Event.AUTONOMY_APPROVAL,
    Event.EXECUTION_DONE,
}
_CHANGED_FIELDS = (
    "status",
    "status_since",
    "status_reason",
    "last_event",
    "version",
    "deadline_at",
    "relapses",
    "needs_person",
    "held_by",
    "snoozed_until",
    "acknowledged_at",
    "acknowledged_by",
    "paged_since_acknowledged",
    "cause_key",
    "tier",
    "resolved_at",
)


class IllegalTransitionError(ConflictError):
    def __init__(self, incident: Incident, event: Event) -> None:
        super().__init__(
            _("Incident #%(incident)s is %(status)s, so this cannot be done now.")
            % {"incident": incident.pk, "status": term(Status(incident.status))}
        )
        self.event = event


class OvertakenError(IllegalTransitionError):
    def __init__(self, incident: Incident) -> None:
        ConflictError.__init__(
            self,
            _("Incident #%(incident)s has moved on: %(status)s.")
            % {"incident": incident.pk, "status": term(Status(incident.status))},
        )


def lock(*incident_ids: int) -> list[Incident]:
    """Lock in id order, so that two callers cannot deadlock. Lock incidents before their parts."""
    in_order = "WHERE id = ANY(%s::bigint[]) ORDER BY id FOR NO KEY UPDATE"
    return rows.select(Incident, in_order, [list(incident_ids)]) if incident_ids else []


def lock_free(incident_ids: Collection[int]) -> list[Incident]:
    """Those that nobody else has locked, without waiting."""
    free = "WHERE id = ANY(%s::bigint[]) FOR NO KEY UPDATE SKIP LOCKED"
    return rows.select(Incident, free, [list(incident_ids)]) if incident_ids else []


def lock_one(incident_id: int) -> Incident:
    return rows.locked(Incident, incident_id)


def lock_under_lease(incident_id: int) -> Incident:
    """`lock_one` and `queue.hold_lease`, in one statement."""
    try:
        return rows.locked(Incident, incident_id, provided=queue.holding_lease())
    except Incident.DoesNotExist:
        queue.hold_lease()
        raise


def legal_events(incident: Incident) -> list[Event]:
    return [event for event in Event if can_proceed(getattr(incident, event))]


@transaction.atomic(savepoint=False)
def open_incident(
    title: str, *, actor: Actor = SYSTEM, reason: str = "", **fields: Any
) -> Incident:
    incident, writes = Incident(title=title, status_reason=reason, **fields), Changes()
    open_all([incident], actor, writes)
    writes.save()
    return incident


def open_all(
    new: Sequence[Incident], actor: Actor, writes: Changes, triage_after: timedelta = timedelta(0)
) -> None:
    """Stores the incidents. Save `writes` in the same transaction, for their history and jobs."""
    now = clock.now()
    deadline = now + LifecycleSettings.load().diagnosis_deadline
    for incident in new:
        incident.created_at, incident.status_since, incident.deadline_at = now, now, deadline
        writes.add(incident)
    writes.save()
    for incident in new:
        summary = incident.status_reason or recorded("Incident opened")
        record_opening(incident, actor, summary, writes)
        writes.add(stages.ANNOUNCE.job(incident.pk, now))
        writes.add(stages.TRIAGE.job(incident.pk, now + triage_after))
        writes.add(stages.DEADLINE.job(incident.pk, deadline))


def record_opening(
    incident: Incident, actor: Actor, summary: str, into: Changes | None = None
) -> None:
    """The first entry of an incident's history, which says the state that it began in."""
    trail.record(
        trail.Kind.INTAKE,
        "incident_opened",
        actor,
        summary,
        incident_id=incident.pk,
        after=incident.status,
        at=incident.status_since,
        into=into,
    )


@transaction.atomic
def transition(
    incident_id: int,
    event: Event,
    *,
    actor: Actor = SYSTEM,
    reason: str = "",
    version: int | None = None,
    **context: Any,
) -> Incident:
    """Apply `event`, or raise if the incident's present state does not allow it.

    Pass the `version` that slow work began with, so that its result cannot move an incident
    which has left that state and come back since.
    """
    incident = lock_under_lease(incident_id)
    return move(incident, event, actor=actor, reason=reason, version=version, **context)


@rows.together()
def move(
    incident: Incident,
    event: Event,
    *,
    actor: Actor = SYSTEM,
    reason: str = "",
    version: int | None = None,
    **context: Any,
) -> Incident:
    """`transition`, for an incident that came from `lock_under_lease` and is still as stored."""
    step = getattr(incident, event)
    if not can_proceed(step):
        raise IllegalTransitionError(incident, event)
    if version is not None and version != incident.version:
        raise OvertakenError(incident)

    now, before, old_deadline = clock.now(), incident.status, incident.deadline_at
    step()
    incident.version += 1
    incident.last_event, incident.status_since, incident.status_reason = event, now, redact(reason)
    incident.resolved_at = now if incident.status == Status.RESOLVED else None
    incident.deadline_at = _deadline(incident, before, now)
    _settle_whose_turn(incident, before, event, actor)
    if incident.status == Status.RESOLVED:
        # If it comes back, the cause may be another.
        incident.cause_key, incident.paged_since_acknowledged = "", False
        incident.snoozed_until = None
    rows.update(incident, _CHANGED_FIELDS)
    trail.record(
        trail.Kind.TRANSITION,
        event,
        actor,
        labelled(event.label, reason),
        incident_id=incident.pk,
        before=before,
        after=incident.status,
        context=context,
        at=now,
    )
    _enqueue_follow_ups(incident, before, old_deadline)
    return incident


def try_transition(incident_id: int, event: Event, **options: Any) -> Incident | None:
    """As `transition`, for callers to whom losing a race is no error."""
    try:
        return transition(incident_id, event, **options)
    except IllegalTransitionError:
        return None


@transaction.atomic(savepoint=False)
def extend_deadline(incident_id: int, until: datetime) -> None:
    """For a wait that ends by itself, such as an approval request or a soak."""
    if Incident.objects.filter(pk=incident_id, deadline_at__lt=until).update(deadline_at=until):
        with rows.together():
            queue.cancel(stages.DEADLINE, incident_id)
            queue.enqueue(stages.DEADLINE, incident_id, due_at=until)


@transaction.atomic
def enforce_deadline(incident_id: int) -> None:
    time_out_if_late(lock_under_lease(incident_id))


def time_out_if_late(incident: Incident) -> None:
    """Takes what `move` takes."""
    if incident.deadline_at and incident.deadline_at <= clock.now():
        reason = recorded(
            "The deadline passed in the state %(status)s.", status=term(Status(incident.status))
        )
        move(incident, Event.TIMED_OUT, reason=reason)


def _deadline(incident: Incident, before: Status, now: datetime) -> datetime | None:
    if incident.status not in WORKING:
        return None
    if incident.status in _DIAGNOSING and before in _DIAGNOSING and incident.deadline_at:
        return incident.deadline_at
    limits = LifecycleSettings.load()
    return now + {
        Status.REMEDIATING: limits.remediation_deadline,
        Status.VERIFYING: limits.verification_deadline,
    }.get(incident.status, limits.diagnosis_deadline)


def _settle_whose_turn(incident: Incident, before: Status, event: Event, actor: Actor) -> None:
    if event in (Event.HUMAN_TOOK_OVER, Event.HUMAN_REOPENED):
        incident.held_by_id, incident.needs_person = actor.user_id, True
        incident.acknowledged_at, incident.acknowledged_by = incident.status_since, actor.name
        incident.paged_since_acknowledged, incident.snoozed_until = False, None
    elif event in _HANDED_BACK or incident.status == Status.RESOLVED:
        incident.held_by, incident.needs_person = None, False
    elif incident.status == Status.ESCALATED and before in (Status.REMEDIATING, Status.VERIFYING):
        incident.needs_person = True
    if before == Status.RESOLVED and event != Event.HUMAN_REOPENED:
        incident.relapses += 1
        incident.acknowledged_at, incident.acknowledged_by = None, ""


def _enqueue_follow_ups(incident: Incident, before: Status, old_deadline: datetime | None) -> None:
    kinds = {stages.JOB_OF_STATE.get(incident.status)}
    if before == Status.RCA_READY and incident.last_event not in _DECIDED:
        kinds.add(stages.PLAN)
    if before == Status.RESOLVED:
        # The fix did not hold, so a draft that was made of it must be withdrawn.
        kinds.add(stages.LEARN)
    if before in (Status.REMEDIATING, Status.VERIFYING) and incident.last_event in _INTERRUPTIONS:
        # A plan that waits for a person must let go of its targets now.
        kinds |= {stages.EXECUTE, stages.VERIFY}
    if old_deadline and incident.deadline_at != old_deadline:
        queue.cancel(stages.DEADLINE, incident.pk)
    follow_ups = [kind.job(incident.pk, incident.status_since) for kind in kinds if kind]
    follow_ups.append(_announcement(incident))
    if incident.deadline_at and incident.deadline_at != old_deadline:
        follow_ups.append(stages.DEADLINE.job(incident.pk, incident.deadline_at))
    queue.enqueue_all(follow_ups)


def _announcement(incident: Incident) -> Job:
    # Only a critical incident has paged before its group wait is over.
    paged = incident.last_event == Event.PREPROCESS_DONE and incident.severity == Severity.CRITICAL
    if paged or incident.last_event in _PROGRESS:
        return stages.SHOW_PROGRESS.job(incident.pk, incident.status_since + stages.PROGRESS_DELAY)
    return stages.ANNOUNCE.job(incident.pk, incident.status_since)
