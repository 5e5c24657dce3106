"""The intent log. An intent is committed before its call, and no call is ever made again."""

from dataclasses import asdict, dataclass

from django.db import transaction
from django.utils.translation import gettext_noop

from aiops.audit import trail
from aiops.connectors.errors import ConnectorError, TooSlowError
from aiops.core import clock, rows
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.outages import despite_outage
from aiops.core.roles import SYSTEM
from aiops.core.types import JsonObject
from aiops.jobs import queue
from incidents import lifecycle, stages
from remediation.actions.base import (
    Action,
    Attempt,
    Effect,
    FailedError,
    NotAppliedError,
    Result,
    Snapshot,
)
from remediation.actions.calls import as_stored, calling, load_action
from remediation.execution.drift import expected_snapshot, registered_target
from remediation.models import Step

# How long a result waits in its worker for the database to come back.
REPORT_SECONDS = 600

State = Step.State

_UNDO_SEEN = {
    Effect.APPLIED: gettext_noop("The target shows the undo as applied."),
    Effect.NOT_APPLIED: gettext_noop("The target shows the undo as not applied."),
    Effect.UNKNOWN: gettext_noop("The target shows the undo as unknown."),
}


@dataclass(frozen=True)
class Direction:
    """The states that a step goes through, on its way forward or back."""

    ready: State
    intended: State
    succeeded: State
    failed: State
    unknown: State


FORWARD = Direction(State.PLANNED, State.STARTED, State.DONE, State.FAILED, State.UNKNOWN)
BACK = Direction(State.DONE, State.UNDOING, State.UNDONE, State.UNDO_FAILED, State.UNDO_UNKNOWN)


def intend(step: Step, way: Direction, before: Snapshot | None = None) -> None:
    """Call it under the incident's lock and the lease, and commit before `carry_out`."""
    queue.give_way()
    changes: JsonObject = {"state": way.intended}
    if before:
        changes |= {"before": asdict(before), "started_at": clock.now()}
    if not Step.objects.filter(pk=step.pk, state=way.ready).update(**changes):
        raise queue.LeaseLostError(f"{step} was taken by another worker.")
    vars(step).update(changes)
    _note(step, f"step_{step.state}", step.change if way is FORWARD else step.undo)


def carry_out(step: Step, way: Direction) -> None:
    try:
        action, attempt = _load(step)
    except RefusedError as error:
        _report(step, way, way.failed, Result(str(error)))
        return
    try:
        with calling(writes=True) as safe:
            got = action.apply(attempt) if way is FORWARD else action.undo(attempt, _result(step))
            state, result = way.succeeded, Result(safe(got.summary), as_stored(got.after))
    except NotAppliedError as error:
        state, result = way.failed, Result(str(error))
    except FailedError as error:
        state, result = way.failed, Result(str(error), error.after)
    except (ConnectorError, RefusedError) as error:
        effect, seen = _look(step, way)
        if effect is Effect.NOT_APPLIED and isinstance(error, TooSlowError):
            # The target has the request, and may yet carry it out.
            effect = Effect.UNKNOWN
        state = {Effect.APPLIED: way.succeeded, Effect.NOT_APPLIED: way.failed}.get(
            effect, way.unknown
        )
        result = Result(f"{error} {seen.summary}", {} if state is way.failed else seen.after)
    despite_outage(lambda: _report(step, way, state, result), REPORT_SECONDS)


def recover(step: Step, way: Direction) -> None:
    """Settle an intent whose worker was lost.

    Only an effect that is there proves anything: a worker that was frozen and not dead can still
    make its call, so "no effect yet" must lead neither to a second call nor to an undo.
    """
    effect, seen = _look(step, way)
    state = way.succeeded if effect is Effect.APPLIED else way.unknown
    with transaction.atomic():
        lifecycle.lock_under_lease(step.plan.incident_id)
        if Step.objects.filter(pk=step.pk, state=way.intended).exists():
            _write(
                step,
                way,
                state,
                Result(
                    recorded("Its worker was lost. %(summary)s", summary=seen.summary), seen.after
                ),
            )


@transaction.atomic
def _report(step: Step, way: Direction, state: State, result: Result) -> None:
    """Needs no lease: what happened is worth knowing, however late it is told."""
    lifecycle.lock_one((plan := step.plan).incident_id)
    step.refresh_from_db()
    step.plan = plan
    if step.state == way.intended:
        _write(step, way, state, result)
    elif step.state == way.unknown:
        _write(step, way, state, result, late=True)
    else:
        _note(
            step,
            "step_late_result",
            recorded("Its first worker reports late: %(summary)s", summary=result.summary),
        )


@rows.together()
def _write(step: Step, way: Direction, state: State, result: Result, late: bool = False) -> None:
    step.state = state
    summary = (
        recorded("Reported late: %(summary)s", summary=result.summary) if late else result.summary
    )
    if way is FORWARD:
        step.result = summary
    else:
        step.undo_result = summary
    if way is FORWARD or state is way.succeeded:
        step.after, step.finished_at = result.after, clock.now()
    rows.update(step, ("state", "result", "undo_result", "after", "finished_at"))
    _note(step, "step_late_result" if late else f"step_{state}", summary)


def _look(step: Step, way: Direction) -> tuple[Effect, Result]:
    try:
        action, attempt = _load(step)
        with calling() as safe:
            if way is FORWARD:
                effect, seen = action.effect(attempt)
                return effect, Result(safe(seen.summary), as_stored(seen.after))
            effect = action.undo_effect(attempt, _result(step))
            return effect, Result(recorded(_UNDO_SEEN[effect]))
    except (ConnectorError, RefusedError) as error:
        return Effect.UNKNOWN, Result(
            recorded("The target could not be read: %(error)s", error=error)
        )


def _load(step: Step) -> tuple[Action, Attempt]:
    attempt = Attempt(
        target=registered_target(step),
        key=step.key.hex,
        intended_at=step.started_at or step.plan.created_at,
        approved=expected_snapshot(step),
        before=Snapshot(**step.before or {}),
    )
    return load_action(step.action, step.args), attempt


def _result(step: Step) -> Result:
    return Result(step.result, step.after)


@rows.together()
def _note(step: Step, event: str, text: str) -> None:
    trail.record(
        trail.Kind.ACTION,
        event,
        SYSTEM,
        recorded(
            "%(step)s: %(state)s. %(text)s",
            step=step,
            state=step.get_state_display().lower(),
            text=text,
        ),
        incident_id=step.plan.incident_id,
        subject=step,
        context={"action": step.action, "target": step.target_name, "args": step.args},
    )
    if step.state == Step.State.WAITING:
        queue.enqueue(stages.ANNOUNCE, step.plan.incident_id)
    else:
        stages.show_progress(step.plan.incident_id)
