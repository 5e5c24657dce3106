"""What a responder says to the agent: an answer, a follow-up question, or "stop"."""

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from aiops.core import clock
from aiops.core.compiled import BY_ID, compiled_first
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.roles import Actor
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents import lifecycle, stages
from incidents.actions import lock_for
from incidents.investigation import runs
from incidents.investigation.models import AgentRun, InvestigationSettings, Question
from incidents.investigation.replies import queue_replies
from incidents.models import Incident

# Both are keyed by the incident's id.
END_WAITS = JobKind("agent.end_waits", Queue.INVESTIGATION)
FOLLOW_UP = JobKind("agent.follow_up", Queue.INVESTIGATION)
LONGEST_TEXT = 2000
MOST_OPEN_QUESTIONS = 3


@compiled_first
def waiting_question(incident_id: int) -> QuerySet[Question]:
    """The agent's question that a responder can answer now."""
    unanswered = Question.objects.filter(incident=incident_id, from_agent=True, closed_at=None)
    return unanswered.filter(run__incident_version=F("incident__version")).order_by(BY_ID)


@transaction.atomic
def answer_question(incident_id: int, question_id: int, text: str, *, actor: Actor) -> Question:
    incident = lock_for(incident_id, actor)
    question = waiting_question(incident_id)
    if question is None or question.pk != question_id:
        raise ConflictError(_("The agent is no longer waiting for that answer."))
    question.answer, question.answered_by = _checked(text, _("answer")), actor.name
    question.confined_to = _teams_of(actor)
    _resume(question, incident)
    runs.note(
        question.run,
        "agent_answered_by_person",
        recorded("Answered: %(answer)s", answer=question.answer),
        actor,
    )
    return question


@transaction.atomic
def end_waits(incident_id: int) -> None:
    """Stop the runs that the incident has left behind, and give up on an overdue answer."""
    incident = lifecycle.lock_one(incident_id)
    for run in incident.agent_runs.filter(outcome="", incident_version__lt=incident.version):
        runs.stop(
            run,
            AgentRun.Outcome.CANCELLED,
            recorded("The agent stopped: the incident has moved on."),
        )
        run.save()
    question = waiting_question(incident_id)
    if question and question.run.deadline_at and question.run.deadline_at <= clock.now():
        _resume(question, incident)
        runs.note(
            question.run, "agent_unanswered", recorded("Nobody answered, so the agent goes on.")
        )


def _resume(question: Question, incident: Incident) -> None:
    """Close the agent's question. The time that it waited is given back to the run."""
    run, question.closed_at = question.run, clock.now()
    question.save()
    runs.move(run, AgentRun.State.THINKING)
    used = question.asked_at - run.created_at
    left = InvestigationSettings.load().max_time - used
    run.deadline_at = runs.within_deadline(run, incident, question.closed_at + left)
    run.save()
    queue.enqueue(stages.ANNOUNCE, incident.pk)
    queue.enqueue(stages.INVESTIGATE, incident.pk)


@transaction.atomic
def ask_follow_up(
    incident_id: int, text: str, *, actor: Actor, readers: frozenset[int] | None = None
) -> Question:
    """The answer arrives later, in the question's row. It never changes the incident.

    `readers` are the teams of the others who will see it, if those are confined.
    """
    incident = lock_for(incident_id, actor)
    text = checked_question(text)
    now = clock.now()
    run, _created = AgentRun.objects.get_or_create(
        incident=incident, incident_version=None, defaults={"created_at": now}
    )
    if run.questions.filter(closed_at=None).count() >= MOST_OPEN_QUESTIONS:
        raise ConflictError(
            _("%(most_open_questions)s questions are waiting already.")
            % {"most_open_questions": MOST_OPEN_QUESTIONS}
        )
    runs.note(run, "follow_up_asked", recorded("Asked the agent: %(text)s", text=text), actor)
    queue.enqueue(FOLLOW_UP, incident_id)
    return Question.objects.create(
        incident=incident,
        run=run,
        from_agent=False,
        asked_by=actor.name,
        asked_at=now,
        text=text,
        confined_to=_teams_of(actor, readers),
    )


@transaction.atomic
def cancel(incident_id: int, *, actor: Actor) -> None:
    """Stop the agent. A cancelled investigation escalates with what it has found."""
    incident = lock_for(incident_id, actor)
    active = [run for run in incident.agent_runs.all() if run.active]
    dropped = incident.questions.filter(closed_at=None).update(closed_at=clock.now())
    if not active and not dropped:
        raise ConflictError(_("The agent is not working on this incident."))
    queue_replies(incident_id)
    for run in active:
        runs.stop(
            run,
            AgentRun.Outcome.CANCELLED,
            recorded("%(actor)s stopped the agent.", actor=actor.name),
            actor,
        )
        run.save()
        if run.incident_version is not None:
            queue.enqueue(stages.INVESTIGATE, incident_id)


def checked_question(text: str) -> str:
    return _checked(text, _("question"))


def _teams_of(actor: Actor, readers: frozenset[int] | None = None) -> list[int] | None:
    limits = [teams for teams in (actor.team_ids, readers) if teams is not None]
    return sorted(frozenset.intersection(*limits)) if limits else None


def _checked(text: str, what: str) -> str:
    text = text.strip()
    if not text:
        raise RefusedError(_("The %(what)s is empty.") % {"what": what})
    if len(text) > LONGEST_TEXT:
        raise RefusedError(
            _("The %(what)s is longer than %(longest)s characters.")
            % {"what": what, "longest": LONGEST_TEXT}
        )
    return redact(text)
