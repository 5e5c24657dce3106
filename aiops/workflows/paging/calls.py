"""Tells paging what the stages above it are waiting for."""

import logging
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Min

from aiops.core.durations import parse_duration
from aiops.core.outages import UNREACHABLE
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from aiops.workflows.paging import contents
from aiops.workflows.paging.cards import draw_card
from aiops.workflows.paging.contents import Content
from incidents import lifecycle, stages
from incidents.alerts import firing
from incidents.alerts.models import Alert
from incidents.models import Incident
from incidents.notify import announcing, holding, known_issues
from incidents.notify.announcing import Call
from incidents.notify.models import KnownIssue, Page
from incidents.notify.rounds import Round
from incidents.states import Event, Status

logger = logging.getLogger(__name__)

REVIEW = JobKind("paging.review", Queue.NOTIFICATION, urgent=True, every=timedelta(minutes=1))
# The most jobs that one takes along.
BATCH = 50
# Any other escalation is a hand-over, which only updates the page that has rung.
_RING_AGAIN = (Event.EXECUTION_FAILED, Event.VERIFY_FAILED, Event.TIMED_OUT)


def announce(incident_id: int, kind: JobKind = stages.ANNOUNCE) -> None:
    """With the other incidents whose job of this kind is due, as a batch costs little more."""
    taken: set[int] = set()
    try:
        _announce(incident_id, kind, BATCH, taken)
    except UNREACHABLE:
        raise
    except Exception:
        if not taken:
            raise
        # The others' jobs are back. The one that causes this fails when its own turn comes.
        logger.exception("A batch of announcements failed, so #%d is tried alone.", incident_id)
        _announce(incident_id, kind, 0, set())


@transaction.atomic
def _announce(incident_id: int, kind: JobKind, most: int, taken: set[int]) -> None:
    own = lifecycle.lock_one(incident_id)
    taken |= set(map(int, queue.take_along(kind, incident_id, most, stages.SHOW_PROGRESS)))
    # One that is busy must not keep the others waiting.
    locked = sorted([own, *lifecycle.lock_free(taken)], key=lambda incident: incident.pk)
    incidents = [it for it in locked if it.origin != Incident.Origin.IMPORT]
    round = Round(incidents, also=[*firing.QUERIES, *contents.QUERIES, holding.UNSEEN])
    for busy in taken - {incident.pk for incident in locked}:
        round.changes.add(kind.job(busy, round.now))
    about = contents.of_each(incidents, round.reading)
    announcing.announce(
        round,
        {pk: _calls(content) for pk, content in about.items()},
        firing.firing_in_each(list(about), round.reading, round.now),
        lambda pager: draw_card(about[pager.incident.pk], pager.lapses),
    )


def review() -> None:
    for incident_id in KnownIssue.objects.active().values_list("incident", flat=True):
        alerts = Alert.objects.filter(incident=incident_id, status=Alert.Status.FIRING, muted_by="")
        known_issues.review(incident_id, alerts.aggregate(since=Min("received_at"))["since"])
    announcing.review()


def _calls(content: Content) -> list[Call]:
    incident, calls = content.incident, []
    by_choice = incident.last_event in (Event.HUMAN_TOOK_OVER, Event.HUMAN_REOPENED)
    if incident.status == Status.ESCALATED and not by_choice:
        key, why = f"escalation {incident.version}", announcing.last_step(incident)
        # A snooze outlasts a search for the cause that ran out of time, but not a fix that did.
        put_off = incident.is_snoozed and not incident.needs_person
        again = incident.last_event in _RING_AGAIN and not put_off
        calls.append(Call(key, Page.Reason.ESCALATED, why, incident.status_since, again))
    if request := content.request:
        key, plan = f"approval {request.pk}", request.plan
        # The first of two approvals shows that it was seen.
        unseen = None if request.approvals.exists() else _half_way(plan.created_at, request.page_at)
        calls.append(
            Call(key, Page.Reason.APPROVAL, plan.summary, plan.created_at, unseen_at=unseen)
        )
    if question := content.question:
        key = f"question {question.pk}"
        calls.append(Call(key, Page.Reason.QUESTION, question.text, question.asked_at))
    for task in content.tasks:
        assert task.due_at, "set when the task begins to wait"
        key, asked_at = f"task {task.pk}", task.due_at - parse_duration(task.args["timeout"])
        unseen = _half_way(asked_at, task.due_at)
        calls.append(Call(key, Page.Reason.ESCALATED, task.change, asked_at, unseen_at=unseen))
    return calls


def _half_way(asked_at: datetime, due_at: datetime | None) -> datetime | None:
    """Whoever is rung then has as long again to decide."""
    return asked_at + (due_at - asked_at) / 2 if due_at else None
