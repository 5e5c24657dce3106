"""The EXECUTE stage: the only code that changes a target.

Each turn reads the intent log afresh and does the one thing that it calls for, so a worker that
takes over from a lost one needs no path of its own.
"""

from collections.abc import Iterable

from aiops.connectors.errors import ConnectorError
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.locks import lock_name
from incidents import lifecycle
from incidents.models import Incident
from incidents.states import Event
from remediation import intents
from remediation.decisions import lapses, permits, record_decision, targets_of
from remediation.drift import unchanged_snapshot
from remediation.executions import locked, settle, start_undoing, stopped
from remediation.guards import SITE_LOCK
from remediation.intents import BACK, FORWARD
from remediation.models import Decision, Execution, Pause, Reservation, Step
from remediation.plans import sentence

MAX_REPLANS = 2

State = Execution.State


def execute(incident_id: int) -> None:
    acting = Execution.objects.filter(
        plan__incident=incident_id, state__in=[State.RUNNING, State.UNDOING]
    )
    while execution := acting.select_related("plan").order_by("pk").first():
        steps = list(execution.plan.steps.all())
        way = FORWARD if execution.state == State.RUNNING else BACK
        if lost := _first(steps, way.intended):
            intents.recover(lost, way)
        elif unknown := _first(steps, way.unknown):
            with locked(execution) as incident:
                seen = unknown.result if way is FORWARD else unknown.undo_result
                settle(execution, incident, State.UNCERTAIN, seen)
        elif way is FORWARD:
            _go_forward(execution, steps)
        else:
            _go_back(execution, steps)


def _go_forward(execution: Execution, steps: list[Step]) -> None:
    if failed := _first(steps, Step.State.FAILED):
        with locked(execution):
            start_undoing(execution, f"{failed} failed: {failed.result}")
    elif step := _first(steps, Step.State.PLANNED):
        _take_step(execution, step, later=steps[step.position :])
    else:
        with locked(execution) as incident:
            if not stopped(execution, incident):
                _hand_to_gates(execution, incident, steps)


def _take_step(execution: Execution, step: Step, later: list[Step]) -> None:
    first = step.position == 1
    try:
        # A plan whose last step is already doomed must not begin.
        for waiting in later if first else []:
            unchanged_snapshot(waiting)
        before = unchanged_snapshot(step)
    except (RefusedError, ConnectorError) as error:
        with locked(execution) as incident:
            if not stopped(execution, incident):
                _give_up(execution, incident, error, started=not first)
        return
    with locked(execution) as incident:
        if _halted(execution, incident) or (first and not _admit(execution, incident)):
            return
        intents.intend(step, FORWARD, before)
    intents.carry_out(step, FORWARD)


def _go_back(execution: Execution, steps: list[Step]) -> None:
    done = [step for step in steps if step.state == Step.State.DONE]
    undoable = [step for step in done if step.undo and not step.holds]
    with locked(execution) as incident:
        if stuck := _first(steps, Step.State.UNDO_FAILED):
            settle(execution, incident, State.HELD, f"The undo stopped: {stuck.undo_result}")
            return
        if not undoable:
            undone = State.UNDONE if _first(steps, Step.State.UNDONE) else State.FAILED
            settle(execution, incident, State.HELD if done or not steps else undone)
            return
        if _halted(execution, incident):
            return
        intents.intend(undoable[-1], BACK)
    intents.carry_out(undoable[-1], BACK)


def _halted(execution: Execution, incident: Incident) -> bool:
    """A take-over, a time-out or a pause ends the execution before its next call."""
    # The deadline's own job may be waiting behind this one, after an outage.
    lifecycle.enforce_deadline(incident.pk)
    incident.refresh_from_db()
    if stopped(execution, incident):
        return True
    lock_name(SITE_LOCK)
    if pause := Pause.objects.first():
        settle(execution, incident, State.STOPPED, str(pause))
    return pause is not None


def _admit(execution: Execution, incident: Incident) -> bool:
    """Ask the policy and every guard once more, under the site's lock, and reserve the targets."""
    decision = record_decision(execution.plan, Decision.Stage.ACTING)
    if not permits(decision, unattended=execution.unattended):
        settle(execution, incident, State.NOT_STARTED, str(decision))
        return False
    Reservation.objects.bulk_create(
        Reservation(target=target, execution=execution) for target in targets_of(execution.plan)
    )
    return True


def _give_up(execution: Execution, incident: Incident, error: Exception, started: bool) -> None:
    replans = incident.plans.filter(diagnosis=execution.plan.diagnosis_id).count() - 1
    if started:
        start_undoing(execution, str(error))
    elif isinstance(error, ConnectorError):
        settle(execution, incident, State.NOT_STARTED, f"The target could not be read: {error}")
    elif lapsed := " ".join(lapses(execution.plan)):
        # A new plan would follow the old diagnosis, whatever has been corrected since.
        settle(execution, incident, State.NOT_STARTED, lapsed)
    elif replans < MAX_REPLANS:
        settle(execution, incident, State.OUTDATED, str(error))
    else:
        reason = f"{sentence(str(error))} It keeps changing, so no further plan is made."
        settle(execution, incident, State.NOT_STARTED, reason)


def _hand_to_gates(execution: Execution, incident: Incident, steps: list[Step]) -> None:
    results = " ".join(sentence(step.result) for step in steps)
    moved = lifecycle.transition(
        incident.pk, Event.EXECUTION_DONE, reason=results, version=execution.incident_version
    )
    execution.state, execution.incident_version = State.VERIFYING, moved.version
    execution.fixed_at = clock.now()
    execution.save()


def _first(steps: Iterable[Step], state: Step.State) -> Step | None:
    return next((step for step in steps if step.state == state), None)
