"""Tells paging what the stages above it are waiting for."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Min

from aiops.core.jobs import JobKind, Queue
from aiops.pipeline.cards import draw_card
from aiops.pipeline.registry import Handler
from incidents import lifecycle, stages
from incidents.alerts.models import Alert
from incidents.investigation.conversation import waiting_question
from incidents.models import Incident
from incidents.notify import announcing, delivery, heartbeat, known_issues, outbox
from incidents.notify.announcing import Call
from incidents.notify.models import KnownIssue, Page
from incidents.states import Event, Status
from remediation.approvals import pending_request
from remediation.tasks import waiting_tasks

REVIEW = JobKind("paging.review", Queue.NOTIFICATION, urgent=True, every=timedelta(minutes=1))


@transaction.atomic
def announce(incident_id: int) -> None:
    incident = lifecycle.lock_one(incident_id)
    if incident.origin != Incident.Origin.IMPORT:
        announcing.announce(incident, _calls(incident), lambda: draw_card(incident))


def review() -> None:
    for incident_id in KnownIssue.objects.active().values_list("incident", flat=True):
        firing = Alert.objects.filter(incident=incident_id, status=Alert.Status.FIRING, muted_by="")
        known_issues.review(incident_id, firing.aggregate(since=Min("received_at"))["since"])
    announcing.retry_unrouted()


def _calls(incident: Incident) -> list[Call]:
    calls = []
    by_choice = incident.last_event in (Event.HUMAN_TOOK_OVER, Event.HUMAN_REOPENED)
    if incident.status == Status.ESCALATED and not by_choice:
        key, why = f"escalation {incident.version}", announcing.last_step(incident)
        calls.append(Call(key, Page.Reason.ESCALATED, why, incident.status_since))
    if request := pending_request(incident.pk):
        key, plan = f"approval {request.pk}", request.plan
        calls.append(Call(key, Page.Reason.APPROVAL, plan.summary, plan.created_at))
    if question := waiting_question(incident.pk):
        key = f"question {question.pk}"
        calls.append(Call(key, Page.Reason.QUESTION, question.text, question.asked_at))
    for task in waiting_tasks(incident.pk):
        asked_at = task.plan.execution.created_at
        calls.append(Call(f"task {task.pk}", Page.Reason.ESCALATED, task.change, asked_at))
    return calls


HANDLERS: dict[JobKind, Handler] = {
    stages.ANNOUNCE: lambda key: announce(int(key)),
    outbox.DELIVER: lambda key: delivery.deliver_next(int(key)),
    heartbeat.BEAT: lambda _: heartbeat.beat(),
    REVIEW: lambda _: review(),
}
