"""Tells paging what the stages above it are waiting for."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Min

from aiops.core.durations import parse_duration
from aiops.jobs.queue import JobKind, Queue
from aiops.workflows.paging.cards import draw_card
from incidents import lifecycle
from incidents.alerts.firing import firing_in
from incidents.alerts.models import Alert
from incidents.investigation.conversation import waiting_question
from incidents.models import Incident
from incidents.notify import announcing, known_issues
from incidents.notify.announcing import Call
from incidents.notify.models import KnownIssue, Page
from incidents.states import Event, Status
from remediation.approvals import pending_request
from remediation.execution.tasks import waiting_tasks

REVIEW = JobKind("paging.review", Queue.NOTIFICATION, urgent=True, every=timedelta(minutes=1))
# Any other escalation is a hand-over, which only updates the page that has rung.
_RING_AGAIN = (Event.EXECUTION_FAILED, Event.VERIFY_FAILED, Event.TIMED_OUT)


@transaction.atomic
def announce(incident_id: int) -> None:
    incident = lifecycle.lock_one(incident_id)
    if incident.origin != Incident.Origin.IMPORT:
        calls, firing = _calls(incident), firing_in(incident_id)
        announcing.announce(incident, calls, firing, lambda: draw_card(incident))


def review() -> None:
    for incident_id in KnownIssue.objects.active().values_list("incident", flat=True):
        firing = Alert.objects.filter(incident=incident_id, status=Alert.Status.FIRING, muted_by="")
        known_issues.review(incident_id, firing.aggregate(since=Min("received_at"))["since"])
    announcing.review()


def _calls(incident: Incident) -> list[Call]:
    calls = []
    by_choice = incident.last_event in (Event.HUMAN_TOOK_OVER, Event.HUMAN_REOPENED)
    if incident.status == Status.ESCALATED and not by_choice:
        key, why = f"escalation {incident.version}", announcing.last_step(incident)
        # A snooze outlasts a search for the cause that ran out of time, but not a fix that did.
        put_off = incident.is_snoozed and not incident.needs_person
        again = incident.last_event in _RING_AGAIN and not put_off
        calls.append(Call(key, Page.Reason.ESCALATED, why, incident.status_since, again))
    if request := pending_request(incident.pk):
        key, plan = f"approval {request.pk}", request.plan
        # The first of two approvals shows that it was seen.
        unseen = None if request.approvals.exists() else _half_way(plan.created_at, request.page_at)
        calls.append(
            Call(key, Page.Reason.APPROVAL, plan.summary, plan.created_at, unseen_at=unseen)
        )
    if question := waiting_question(incident.pk):
        key = f"question {question.pk}"
        calls.append(Call(key, Page.Reason.QUESTION, question.text, question.asked_at))
    for task in waiting_tasks(incident.pk):
        assert task.due_at, "set when the task begins to wait"
        key, asked_at = f"task {task.pk}", task.due_at - parse_duration(task.args["timeout"])
        unseen = _half_way(asked_at, task.due_at)
        calls.append(Call(key, Page.Reason.ESCALATED, task.change, asked_at, unseen_at=unseen))
    return calls


def _half_way(asked_at: datetime, due_at: datetime | None) -> datetime | None:
    """Whoever is rung then has as long again to decide."""
    return asked_at + (due_at - asked_at) / 2 if due_at else None
