"""The EXECUTE stage: the only code that changes a target.

Each turn reads the intent log afresh and does the one thing that it calls for, so a worker that
takes over from a lost one needs no path of its own.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from django.db import connection
from django.db.models import QuerySet

from aiops.connectors.errors import ConnectorError
from aiops.core import clock, logs, rows
from aiops.core.compiled import compiled
from aiops.core.errors import RefusedError
from aiops.core.language import in_language, recorded
from aiops.core.locks import lock_name
from incidents import lifecycle
from incidents.models import Incident
from incidents.states import Event
from remediation.execution import intents, tasks
from remediation.execution.drift import unchanged_snapshot
from remediation.execution.executions import locked, settle, start_undoing, stopped
from remediation.execution.intents import BACK, FORWARD
from remediation.models import Decision, Execution, Pause, Step
from remediation.planning import flow
from remediation.planning.builder import sentence
from remediation.policy.decisions import JUDGED_BY, lapses, permits, record_decision
from remediation.policy.guards import SITE_LOCK

MAX_REPLANS = 2
# Each call that runs beside others holds a database connection.
MOST_CALLS_AT_ONCE = 4

State, Kind = Execution.State, Step.Kind
_ACTING = State.RUNNING, State.UNDOING
_RESERVE = """
INSERT INTO remediation_reservation (target_id, execution_id)
SELECT DISTINCT target_id, %s FROM remediation_step WHERE plan_id = %s AND target_id IS NOT NULL
    AND target_id NOT IN (SELECT target_id FROM remediation_reservation WHERE execution_id = %s)
"""


@dataclass
class _Run:
    """One job's look at an execution."""

    execution: Execution
    # All of them, as this turn read them.
    steps: list[Step] = field(default_factory=list)
    # The conditions that could not be judged just now.
    unanswered: set[int] = field(default_factory=set)
    # Nothing can be done until a due time comes or a person answers.
    waits: bool = False


@compiled
def _acting(incident_id: int) -> QuerySet[Execution]:
    acting = Execution.objects.filter(plan__incident=incident_id, state__in=_ACTING)
    return acting.select_related(*(f"plan__{it}" for it in JUDGED_BY)).order_by("pk")


@compiled
def _steps(plan_id: int) -> QuerySet[Step]:
    return Step.objects.filter(plan=plan_id)


def execute(incident_id: int) -> None:
    for execution in _acting(incident_id):
        run = _Run(execution)
        while True:
            run.steps = _steps(execution.plan_id)
            for step in run.steps:
                step.plan = run.execution.plan
            _turn(run)
            over = run.waits or run.execution.state not in _ACTING
            if over or not (fresh := [it for it in _acting(incident_id) if it == execution]):
                break
            run.execution = fresh[0]


def _turn(run: _Run) -> None:
    execution, steps = run.execution, run.steps
    for way in (FORWARD, BACK):
        if lost := _first(steps, way.intended):
            intents.recover(lost, way)
            return
    if unknown := _first(steps, FORWARD.unknown) or _first(steps, BACK.unknown):
        with locked(execution) as incident:
            settle(execution, incident, State.UNCERTAIN, unknown.undo_result or unknown.result)
        return
    fix, rollback = ([s for s in steps if s.rollback is part] for part in (False, True))
    if execution.state == State.RUNNING:
        _go_forward(run, fix)
    else:
        _go_back(run, fix, rollback)


def _go_forward(run: _Run, steps: list[Step]) -> None:
    execution = run.execution
    if failed := _first(steps, Step.State.FAILED):
        with locked(execution):
            reason = recorded("%(step)s failed: %(result)s", step=failed, result=failed.result)
            start_undoing(execution, reason)
    elif _is_unfinished(steps):
        _advance(run, steps)
    else:
        with locked(execution) as incident:
            if not stopped(execution, incident):
                _hand_to_gates(execution, incident, steps)


def _go_back(run: _Run, steps: list[Step], rollback: list[Step]) -> None:
    """First the undo, from the snapshots. Then the runbook's rollback, if anything had changed."""
    execution = run.execution
    done = [s for s in steps if s.state == Step.State.DONE and s.kind != Kind.CONDITION]
    undoable = [step for step in done if step.undo and not step.holds]
    if stuck := _first(steps, Step.State.UNDO_FAILED):
        reason = recorded("The undo stopped: %(result)s", result=stuck.undo_result)
        ending = State.HELD, reason
    elif undoable:
        with locked(execution) as incident:
            if _halted(execution, incident):
                return
            intents.intend(undoable[-1], BACK)
        intents.carry_out(undoable[-1], BACK)
        return
    elif not (rollback and flow.changed_something(steps)):
        undone = State.UNDONE if _first(steps, Step.State.UNDONE) else State.FAILED
        ending = State.HELD if done or not steps or flow.failed_midway(steps) else undone, ""
    elif failed := _first(rollback, Step.State.FAILED):
        ending = State.HELD, recorded("The rollback stopped: %(result)s", result=failed.result)
    elif _is_unfinished(rollback):
        _advance(run, rollback)
        return
    else:
        ending = State.ROLLED_BACK, ""
    with locked(execution) as incident:
        settle(execution, incident, *ending)


def _advance(run: _Run, steps: list[Step]) -> None:
    """Take the steps whose turn it is: those that make no call first, then the actions together."""
    execution = run.execution
    ready = [step for step in flow.ready(steps) if step.pk not in run.unanswered]
    if unneeded := [step for step in ready if not flow.is_needed(step, steps)]:
        with locked(execution):
            for step in unneeded:
                tasks.finish(step, Step.State.SKIPPED, "")
    elif _is_overdue(steps):
        with locked(execution):
            tasks.time_out(steps)
    elif ready:
        quiet = [step for step in ready if step.kind != Kind.ACTION]
        _take(run, quiet[:1] or ready[:MOST_CALLS_AT_ONCE], steps)
    else:
        with locked(execution) as incident:
            run.waits = True
            _halted(execution, incident)


def _take(run: _Run, batch: list[Step], steps: list[Step]) -> None:
    execution, step = run.execution, batch[0]
    first = not step.rollback and all(each.state == Step.State.PLANNED for each in steps)
    actions = [each for each in batch if each.kind == Kind.ACTION]
    try:
        # A plan whose last step is already doomed must not begin.
        for later in run.steps if first else []:
            if later.kind == Kind.ACTION and later not in actions:
                unchanged_snapshot(later)
        snapshots = [unchanged_snapshot(each) for each in actions]
    except (RefusedError, ConnectorError) as error:
        with locked(execution) as incident:
            if not stopped(execution, incident):
                _give_up(execution, incident, error, step, steps)
        return
    answer = tasks.read_condition(step) if step.kind == Kind.CONDITION else None
    with locked(execution) as incident:
        ask_guards = (first and not step.due_at) or bool(actions and _has_waited(steps))
        if _halted(execution, incident) or (ask_guards and not _admit(execution, incident, steps)):
            return
        if answer and not tasks.answer_condition(step, answer):
            run.unanswered.add(step.pk)
        if step.kind == Kind.HUMAN:
            tasks.ask_person(step)
        for action, before in zip(actions, snapshots, strict=True):
            intents.intend(action, FORWARD, before)
    _call(actions)


def _call(actions: list[Step]) -> None:
    def beside_others(step: Step) -> None:
        try:
            with in_language(), logs.about(incident=step.plan.incident_id):
                intents.carry_out(step, FORWARD)
        finally:
            connection.close()

    if len(actions) == 1:
        intents.carry_out(actions[0], FORWARD)
    elif actions:
        with ThreadPoolExecutor(len(actions), thread_name_prefix="step") as pool:
            list(pool.map(beside_others, actions))


def _has_waited(steps: list[Step]) -> bool:
    """Time has passed in the fix since the guards were asked. A rollback, as an undo, asks none."""
    return any(step.due_at and not step.rollback for step in steps)


def _halted(execution: Execution, incident: Incident) -> bool:
    """A take-over, a time-out or a pause ends the execution before its next call."""
    # The deadline's own job may be waiting behind this one, after an outage.
    lifecycle.time_out_if_late(incident)
    if stopped(execution, incident):
        return True
    lock_name(SITE_LOCK)
    if pause := Pause.objects.first():
        settle(execution, incident, State.STOPPED, str(pause))
    return pause is not None


def _admit(execution: Execution, incident: Incident, steps: list[Step]) -> bool:
    """Ask the policy and every guard once more, under the site's lock, and reserve the targets."""
    execution.plan.incident = incident
    decision = record_decision(execution.plan, Decision.Stage.ACTING)
    if not permits(decision, unattended=execution.unattended):
        state = State.STOPPED if flow.changed_something(steps) else State.NOT_STARTED
        settle(execution, incident, state, str(decision))
        return False
    rows.write(_RESERVE, [execution.pk, execution.plan_id, execution.pk])
    return True


def _give_up(
    execution: Execution, incident: Incident, error: Exception, step: Step, steps: list[Step]
) -> None:
    replans = incident.plans.filter(diagnosis=execution.plan.diagnosis_id).count() - 1
    if step.rollback:
        reason = recorded("The rollback stopped: %(result)s", result=str(error))
        settle(execution, incident, State.HELD, reason)
    elif flow.changed_something(steps) or _first(steps, Step.State.WAITING):
        start_undoing(execution, str(error))
    elif isinstance(error, ConnectorError):
        reason = recorded("The target could not be read: %(error)s", error=error)
        settle(execution, incident, State.NOT_STARTED, reason)
    elif lapsed := " ".join(lapses(execution.plan)):
        # A new plan would follow the old diagnosis, whatever has been corrected since.
        settle(execution, incident, State.NOT_STARTED, lapsed)
    elif replans < MAX_REPLANS:
        settle(execution, incident, State.OUTDATED, str(error))
    else:
        ending = recorded("It keeps changing, so no further plan is made.")
        settle(execution, incident, State.NOT_STARTED, f"{sentence(str(error))} {ending}")


def _hand_to_gates(execution: Execution, incident: Incident, steps: list[Step]) -> None:
    results = " ".join(sentence(step.result) for step in steps if step.result)
    if not flow.changed_something(steps):
        # Gates that then passed would credit the runbook with a fix that it never made.
        reason = recorded("The conditions left nothing to do.")
        settle(execution, incident, State.NOT_STARTED, f"{results} {reason}")
        return
    with rows.together():
        moved = lifecycle.move(
            incident, Event.EXECUTION_DONE, reason=results, version=execution.incident_version
        )
        execution.state, execution.incident_version = State.VERIFYING, moved.version
        execution.fixed_at = clock.now()
        rows.update(execution)


def _is_unfinished(steps: list[Step]) -> bool:
    return any(step.state in (Step.State.PLANNED, Step.State.WAITING) for step in steps)


def _is_overdue(steps: list[Step]) -> bool:
    due = [step.due_at for step in steps if step.state == Step.State.WAITING and step.due_at]
    return bool(due) and min(due) <= clock.now()


def _first(steps: Iterable[Step], state: Step.State) -> Step | None:
    return next((step for step in steps if step.state == state), None)
