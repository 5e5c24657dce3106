"""The agent's stored state machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock
from aiops.core.errors import ConflictError
from aiops.core.redaction import redact
from aiops.core.roles import Actor
from aiops.jobs import queue
from incidents import lifecycle
from incidents.investigation.models import AgentRun, Hypothesis, InvestigationSettings
from incidents.models import Incident

AGENT = Actor("agent")
State = AgentRun.State
Outcome = AgentRun.Outcome

# Besides these, a run can be stopped in any active state.
MOVES = {
    State.IDLE: {State.THINKING},
    State.WAITING_USER: {State.THINKING},
    State.ERROR: {State.THINKING},
    State.THINKING: {State.TOOL_CALLING, State.WAITING_USER, State.RESPONDING},
    State.TOOL_CALLING: {State.THINKING},
    State.RESPONDING: {State.IDLE},
}
# Left for the escalation, so that it carries the suspects and not just "ran out of time".
_TIME_TO_ESCALATE = timedelta(seconds=20)


class RunOvertakenError(ConflictError):
    """The run was cancelled, or it or its incident has moved on."""


@contextmanager
def changing(run: AgentRun) -> Iterator[Incident]:
    """One transaction, in which `run` is still as this worker last saw it. Saves it at the end."""
    with transaction.atomic():
        incident = lifecycle.lock_one(run.incident_id)
        queue.hold_lease()
        current = AgentRun.objects.filter(pk=run.pk, step=run.step).exists()
        if not current or run.incident_version not in (None, incident.version):
            raise RunOvertakenError(f"{run} has moved on.")
        yield incident
        run.save()


def move(run: AgentRun, state: State) -> None:
    if state not in MOVES[State(run.state)]:
        raise ConflictError(
            _("%(run)s cannot go from %(state)s to %(wanted)s.")
            % {"run": run, "state": run.state, "wanted": state}
        )
    run.state, run.step = state, run.step + 1


def begin(run: AgentRun, incident: Incident) -> None:
    """A message to a run at rest gives it fresh budgets."""
    move(run, State.THINKING)
    run.rounds = run.tokens = 0
    run.outcome = run.reason = ""
    run.reply, run.objections = {}, []
    run.deadline_at = within_deadline(
        run, incident, clock.now() + InvestigationSettings.load().max_time
    )


def within_deadline(run: AgentRun, incident: Incident, wanted: datetime) -> datetime:
    if run.incident_version is None or incident.deadline_at is None:
        return wanted
    return min(wanted, incident.deadline_at - _TIME_TO_ESCALATE)


def stop(run: AgentRun, outcome: Outcome, reason: str, actor: Actor = AGENT) -> None:
    run.state, run.step = State.ERROR if outcome == Outcome.FAILED else State.IDLE, run.step + 1
    close(run, outcome, reason, actor)
    run.questions.filter(from_agent=True, closed_at=None).update(closed_at=clock.now())


def close(run: AgentRun, outcome: Outcome, reason: str, actor: Actor = AGENT) -> None:
    run.outcome, run.reason = outcome, redact(reason)
    run.hypotheses.filter(status=Hypothesis.Status.INVESTIGATING).update(
        status=Hypothesis.Status.INSUFFICIENT_EVIDENCE
    )
    note(run, f"agent_{outcome}", reason, actor)


def note(run: AgentRun, event: str, summary: str, actor: Actor = AGENT) -> None:
    trail.record(
        trail.Kind.INVESTIGATION, event, actor, summary, incident_id=run.incident_id, subject=run
    )
