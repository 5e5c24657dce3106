"""How an execution begins and ends. All of it runs under the incident's lock."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from aiops.audit import trail
from aiops.core import clock, rows
from aiops.core.language import labelled, recorded
from aiops.core.roles import SYSTEM, Actor
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.models import Incident
from incidents.notify.announcing import page_next_level
from incidents.states import Event, Status
from remediation.models import Execution, Plan, Step, Strike
from remediation.planning.builder import sentence

State = Execution.State

_FAILURES = (State.FAILED, State.UNDONE, State.ROLLED_BACK, State.HELD, State.UNCERTAIN)


@rows.together()
def authorise(plan: Plan, incident: Incident, event: Event, actor: Actor) -> None:
    lifecycle.move(incident, event, actor=actor, reason=plan.summary, version=plan.incident_version)
    execution = Execution(
        plan=plan,
        state=State.RUNNING,
        incident_version=incident.version,
        unattended=event is Event.AUTONOMY_AUTO,
        created_at=incident.status_since,
    )
    rows.insert([execution])


@contextmanager
def locked(execution: Execution) -> Iterator[Incident]:
    """A transaction that a worker can enter only while its job still has the lease."""
    with transaction.atomic():
        yield lifecycle.lock_under_lease(execution.plan.incident_id)


def stopped(execution: Execution, incident: Incident) -> bool:
    """Read the stop flag, and settle the execution if it is set."""
    if incident.version == execution.incident_version:
        return False
    if Execution.objects.filter(pk=execution.pk, settled_at=None).exists():
        timed_out = incident.last_event == Event.TIMED_OUT
        reason = recorded("Time ran out.") if timed_out else recorded("A person took over.")
        settle(execution, incident, State.STOPPED, reason)
    return True


def start_undoing(execution: Execution, reason: str) -> None:
    _withdraw_tasks(execution)
    execution.state, execution.reason = State.UNDOING, sentence(reason)
    execution.save()
    queue.enqueue(stages.EXECUTE, execution.plan.incident_id)
    queue.enqueue(stages.ANNOUNCE, execution.plan.incident_id)


def settle(execution: Execution, incident: Incident, state: State, reason: str = "") -> None:
    """End the execution whatever state the incident is in, and move the incident if it is ours."""
    ours = incident.version == execution.incident_version
    with rows.together():
        _end(execution, state, reason)
        if ours:
            lifecycle.move(incident, _event(state, incident), reason=execution.reason)
        if execution.fixed_at and state is not State.VERIFIED:
            queue.enqueue(stages.LEARN, incident.pk)
        queue.enqueue(stages.ANNOUNCE, incident.pk)
    if state is State.UNCERTAIN and not ours:
        page_next_level(incident.pk, execution.reason)


def _end(execution: Execution, state: State, reason: str) -> None:
    now, plan, steps = clock.now(), execution.plan, []
    if state is State.VERIFIED:
        spare = "UPDATE remediation_step SET state = %s WHERE plan_id = %s AND rollback"
        rows.write(spare, [Step.State.SKIPPED.value, plan.pk])
    else:
        _withdraw_tasks(execution)
        steps = list(plan.steps.all())
    told = [execution.reason, sentence(reason), _left(steps)]
    if state is State.UNCERTAIN:
        told.append(recorded("Look at the target, then release it."))
    else:
        rows.write("DELETE FROM remediation_reservation WHERE execution_id = %s", [execution.pk])
    execution.state, execution.settled_at = state, now
    execution.reason = " ".join(filter(None, told))
    rows.update(execution)
    if state in _FAILURES or execution.failed_gate:
        components = {step.component for step in steps if step.started_at}
        rows.insert([Strike(component=name, at=now, execution=execution) for name in components])
    trail.record(
        trail.Kind.ACTION,
        f"execution_{state}",
        SYSTEM,
        str(execution),
        incident_id=plan.incident_id,
        subject=execution,
    )


def _withdraw_tasks(execution: Execution) -> None:
    waiting = execution.plan.steps.filter(state=Step.State.WAITING)
    waiting.update(state=Step.State.SKIPPED, result=recorded("The task was withdrawn."))


def _event(state: State, incident: Incident) -> Event:
    if state is State.VERIFIED:
        return Event.VERIFY_PASSED
    if state is State.OUTDATED:
        return Event.PLAN_OUTDATED
    return Event.VERIFY_FAILED if incident.status == Status.VERIFYING else Event.EXECUTION_FAILED


def _left(steps: list[Step]) -> str:
    """What the person who comes next will find."""
    if steps and not any(step.started_at or _was_asked(step) for step in steps):
        return recorded("Nothing was changed.")
    return " ".join(
        sentence(labelled(step, _standing(step))) for step in steps if _is_telling(step)
    )


def _was_asked(step: Step) -> bool:
    return step.kind == Step.Kind.HUMAN and step.due_at is not None


def _is_telling(step: Step) -> bool:
    spare = step.rollback and step.state == Step.State.PLANNED
    unused = spare or step.state == Step.State.SKIPPED
    return _was_asked(step) or (step.kind != Step.Kind.CONDITION and not unused)


def _standing(step: Step) -> str:
    if _was_asked(step) and step.state != Step.State.DONE:
        return recorded("not finished, but a person may have begun it")
    if step.state != Step.State.DONE or step.rollback or step.kind == Step.Kind.HUMAN:
        return step.get_state_display().lower()
    return (
        recorded("done, and still in place")
        if step.undo
        else recorded("done, and cannot be undone")
    )
