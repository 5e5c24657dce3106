"""The steps that are no action: a task for a person, and a condition. Both wait as a due time."""

from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Max
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.connectors import breaker
from aiops.core import clock
from aiops.core.durations import parse_duration
from aiops.core.errors import ConflictError, ForbiddenError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.actions import lock_for
from incidents.evidence.checks import Check, run_check
from incidents.evidence.models import CheckResult, Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.replay import CONDITIONS
from incidents.models import LifecycleSettings
from incidents.notify.by_hand import acknowledge
from remediation.models import Step
from remediation.planning.builder import scope_of

# Just after an action, a metric has no new sample yet.
CONDITION_PATIENCE, CONDITION_RETRY = timedelta(minutes=2), timedelta(seconds=5)

State = Step.State


def waiting_tasks(incident_id: int) -> list[Step]:
    """Empty from the moment that the incident moves on, before any job has withdrawn them."""
    current = Step.objects.filter(
        plan__incident=incident_id,
        state=State.WAITING,
        plan__execution__incident_version=F("plan__incident__version"),
    )
    return list(current.select_related("plan"))


@transaction.atomic
def complete_task(step_id: int, *, actor: Actor, done: bool = True, note: str = "") -> Step:
    """The plan goes on. With `done` false the step has failed, and the plan is undone."""
    found = Step.objects.filter(pk=step_id, kind=Step.Kind.HUMAN).select_related("plan").first()
    if found is None:
        raise ForbiddenError(_("Task %s does not exist.") % step_id)
    incident_id = lock_for(found.plan.incident_id, actor).pk
    if actor.user_id is None:
        raise ForbiddenError(_("A task needs a person, and %s belongs to nobody.") % actor.name)
    step = next((each for each in waiting_tasks(incident_id) if each.pk == step_id), None)
    if step is None:
        raise ConflictError(_("This task is not waiting for anybody."))
    if step.due_at and clock.now() >= step.due_at:
        raise ConflictError(_("The time for this task has run out."))
    if done:
        result = recorded("Done by %(name)s.", name=actor.name)
    else:
        result = recorded("%(name)s could not do it.", name=actor.name)
    acknowledge(incident_id, actor=actor)
    step.answered_by = actor.name
    finish(step, State.DONE if done else State.FAILED, f"{result} {note}".strip(), actor)
    queue.enqueue(stages.EXECUTE, incident_id)
    return step


def ask_person(step: Step) -> None:
    """This and the other writers below are called under the incident's lock and the lease."""
    incident_id = step.plan.incident_id
    step.state, step.due_at = State.WAITING, clock.now() + parse_duration(step.args["timeout"])
    step.save(update_fields=["state", "due_at"])
    # The steps after it need their time too.
    rest = LifecycleSettings.load().remediation_deadline
    lifecycle.extend_deadline(incident_id, step.due_at + rest)
    queue.enqueue(stages.EXECUTE, incident_id, due_at=step.due_at)
    _note(step, step.change, SYSTEM)


def time_out(steps: Iterable[Step]) -> None:
    """Fail the tasks whose time is up, unless a person has answered meanwhile."""
    late = Step.objects.filter(
        pk__in=[step.pk for step in steps], state=State.WAITING, due_at__lte=clock.now()
    )
    for step in late:
        reason = recorded("Nobody did it within %(time)s.", time=step.args["timeout"])
        finish(step, State.FAILED, reason)


@breaker.insisting()
def read_condition(step: Step) -> CheckResult:
    """It reads a live system, so no lock may be held. What was measured before a step is stale."""
    plan = step.plan
    acted = plan.steps.exclude(kind=Step.Kind.CONDITION)
    acted = acted.filter(state__in=[State.DONE, State.UNDONE])
    since = acted.filter(position__lt=step.position).aggregate(at=Max("finished_at"))["at"]
    scope = scope_of(plan.incident, plan.diagnosis, not_before=since)
    return run_check(Check.model_validate(step.args), Observer(plan.incident_id, scope, CONDITIONS))


def answer_condition(step: Step, result: CheckResult) -> bool:
    """False while it is unknown and will be tried again. Unknown never chooses a branch."""
    now, why = clock.now(), result.explanation
    if result.outcome != Outcome.UNKNOWN:
        holds = result.outcome == Outcome.HOLDS
        step.after = {"holds": holds, "evidence": result.evidence_id}
        if holds:
            finish(step, State.DONE, recorded("It holds: %(why)s", why=why))
        else:
            finish(step, State.DONE, recorded("It does not hold: %(why)s", why=why))
        return True
    unknown = recorded("It could not be judged: %(why)s", why=why)
    if step.due_at and now >= step.due_at:
        finish(step, State.FAILED, unknown)
        return True
    step.due_at, step.result = step.due_at or now + CONDITION_PATIENCE, unknown
    step.save(update_fields=["due_at", "result"])
    queue.enqueue(stages.EXECUTE, step.plan.incident_id, due_at=now + CONDITION_RETRY)
    return False


def finish(step: Step, state: State, result: str, actor: Actor = SYSTEM) -> None:
    """End a step that has made no call."""
    step.state, step.result, step.finished_at = state, redact(result), clock.now()
    step.save(update_fields=["state", "result", "finished_at", "after", "answered_by"])
    _note(step, step.result, actor)


def _note(step: Step, text: str, actor: Actor) -> None:
    summary = recorded(
        "%(step)s: %(state)s. %(text)s", step=step, state=State(step.state).label, text=text
    )
    incident_id, event = step.plan.incident_id, f"step_{step.state}"
    trail.record(
        trail.Kind.ACTION, event, actor, summary.strip(), incident_id=incident_id, subject=step
    )
    queue.enqueue(stages.ANNOUNCE, incident_id)
