"""Conditions, parallel branches, tasks for a person and rollbacks, through the real stages."""

import threading
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiops.core import clock, logs
from aiops.core.errors import ConflictError, ForbiddenError
from aiops.core.roles import Actor, Role
from incidents import actions
from incidents.states import Status
from remediation import approvals
from remediation.actions.base import NotAppliedError
from remediation.execution import tasks
from remediation.models import FreezeWindow, Reservation, Step
from remediation.planning import flow
from remediation.planning.proposals import Proposal
from tests.support.fixes import (
    FIXING,
    ReadDial,
    allow_unattended,
    diagnosed,
    execution_of,
    fresh,
    reads,
    run_out_the_gates,
    turn,
)
from tests.support.jobs import run_jobs

TASK = {"human": "Drain ${service}", "timeout": "45m"}


@pytest.fixture
def abc(dials):
    return [dials.add(name) for name in "abc"]


@pytest.fixture
def ann(django_user_model):
    return Actor("ann", Role.RESPONDER, django_user_model.objects.create(username="ann").pk)


def planned(*steps, verify=("a", 1), **proposal):
    incident = diagnosed(turn("a"), checked="abc", verify=[reads(*verify)])
    diagnosis = incident.diagnoses.get()
    diagnosis.proposal |= {"steps": steps, **proposal}
    diagnosis.save()
    run_jobs(*FIXING)
    return incident


def running(*steps, **options):
    allow_unattended()
    return planned(*steps, **options)


def states(incident):
    return [step.state for step in incident.plans.last().steps.all()]


def either(target, value, then, otherwise=()):
    return {"condition": reads(target, value), "then": then, "otherwise": list(otherwise)}


def refuse():
    raise NotAppliedError("It is stuck.")


@pytest.mark.parametrize(("value", "turned"), [(1, "turn b 1"), (7, "turn c 1")])
def test_a_condition_is_read_when_its_turn_comes(dials, abc, value, turned):
    incident = running(turn("a"), either("a", value, [turn("b")], [turn("c")]))

    assert dials.record == ["turn a 1", turned]
    assert fresh(incident).status == Status.RESOLVED
    assert sorted(states(incident)) == ["done", "done", "done", "skipped"]


def test_the_approver_sees_every_branch_and_the_riskiest_counts(dials, abc):
    incident = planned(
        either("a", 0, [{"parallel": [turn("a"), TASK]}], [turn("b", danger="high")]),
        rollback=[turn("c", 9)],
    )

    plan = approvals.pending_request(incident.pk).plan
    assert [step.change for step in plan.steps.all()] == [
        "Check: read_dial target=a value == 0",
        "If step 1 holds: In parallel branch 1 of 2: Turn a to 1",
        "If step 1 holds: In parallel branch 2 of 2: A person has 45m to do this: Drain a",
        "If step 1 does not hold: Turn b to 1",
        "If the fix fails: Turn c to 9",
    ]
    assert plan.risk == "high"
    assert dials.record == []


@pytest.mark.parametrize(
    ("position", "change"),
    [
        (1, {"args": reads("a", 5)}),
        (3, {"args": {"to": 99}}),
        (3, {"if_holds": True}),
        (3, {"needs": []}),
        (4, {"rollback": False}),
    ],
)
def test_an_approval_covers_every_branch_and_the_order(abc, position, change):
    incident = planned(either("a", 0, [turn("a")], [turn("b")]), rollback=[turn("c")])
    request = approvals.pending_request(incident.pk)
    request.plan.steps.filter(position=position).update(**change)

    with pytest.raises(ConflictError, match="not the one"):
        approvals.approve(request.pk, actor=Actor("boss"))


def test_an_unknown_condition_chooses_no_branch(dials, abc, timeline):
    unreadable = dials.add("d")
    unreadable.unplug()
    incident = running(turn("a"), either("d", 0, [turn("b")], [turn("c")]))
    assert fresh(incident).status == Status.REMEDIATING

    timeline.jump(minutes=3)
    run_jobs(*FIXING)

    assert dials.record == ["turn a 1", "undo a 0"]
    assert "could not be judged" in fresh(incident).status_reason


def test_a_condition_that_is_unknown_at_first_is_tried_again(dials, abc, timeline):
    late = dials.add("d")
    late.unplug()
    incident = running(either("d", 0, [turn("a")]))
    late.value = 0
    timeline.jump(seconds=6)
    run_jobs(*FIXING)

    assert fresh(incident).status == Status.RESOLVED


def test_a_plan_that_did_nothing_is_no_fix(dials, abc):
    incident = running(either("a", 5, [turn("a")]), verify=("a", 0))

    assert fresh(incident).status == Status.ESCALATED
    assert "nothing to do" in incident.status_reason


@pytest.mark.django_db(transaction=True)
def test_parallel_actions_overlap_and_a_failure_in_one_undoes_the_other(dials, abc):
    together = threading.Barrier(2, timeout=20)

    def watch(moment, line):
        if moment == "before" and line.startswith("turn"):
            together.wait()
            if line == "turn b 1":
                refuse()

    dials.watch(watch)
    incident = running({"parallel": [turn("a"), turn("b")]}, turn("c"))

    assert dials.record == ["turn a 1", "undo a 0"]
    assert states(incident) == ["undone", "failed", "planned"]


@pytest.mark.django_db(transaction=True)
def test_the_log_names_the_incident_of_an_action_that_breaks_beside_another(
    dials, abc, caplog, monkeypatch
):
    def watch(moment, line):
        if (moment, line) == ("before", "turn b 1"):
            raise KeyError

    monkeypatch.setattr(caplog.handler, "formatter", logs.TextFormatter())
    dials.watch(watch)

    incident = running({"parallel": [turn("a"), turn("b")]})

    assert f"incident={incident.pk}: An action failed" in caplog.text


def test_parallel_steps_on_one_target_are_refused(dials, abc):
    incident = running({"parallel": [turn("a"), {"sequence": [turn("b"), turn("a", 2)]}]})

    assert "would both change a" in fresh(incident).status_reason
    assert dials.record == []


def test_a_task_holds_up_its_own_branch_until_a_named_person_has_done_it(dials, abc, ann, timeline):
    incident = running({"parallel": [{"sequence": [TASK, turn("a")]}, turn("b")]}, turn("c"))
    (task,) = tasks.waiting_tasks(incident.pk)
    # Longer than a plan may otherwise take.
    timeline.jump(minutes=40)
    run_jobs(*FIXING)
    assert dials.record == ["turn b 1"]
    assert Reservation.objects.count() == 3

    for nobody in (Actor("token ci"), Actor("vic", Role.VIEWER, ann.user_id)):
        with pytest.raises(ForbiddenError):
            tasks.complete_task(task.pk, actor=nobody)
    tasks.complete_task(task.pk, actor=ann, note="Drained.")
    with pytest.raises(ConflictError):
        tasks.complete_task(task.pk, actor=ann)
    run_jobs(*FIXING)

    assert dials.record == ["turn b 1", "turn a 1", "turn c 1"]
    assert fresh(incident).status == Status.RESOLVED
    assert Step.objects.get(pk=task.pk).result == "Done by ann. Drained."


@pytest.mark.parametrize("answered", [True, False])
def test_a_task_that_is_not_done_undoes_the_plan(dials, abc, ann, timeline, answered):
    incident = running(turn("a"), TASK, turn("b"))
    (task,) = tasks.waiting_tasks(incident.pk)
    if answered:
        tasks.complete_task(task.pk, actor=ann, done=False)
    else:
        timeline.jump(minutes=46)
        with pytest.raises(ConflictError, match="run out"):
            tasks.complete_task(task.pk, actor=ann)
    run_jobs(*FIXING)

    assert dials.record == ["turn a 1", "undo a 0"]
    assert ("ann could not" if answered else "within 45m") in fresh(incident).status_reason
    assert "a person may have begun it" in incident.status_reason


def test_taking_over_withdraws_a_task_and_frees_the_targets(dials, abc, ann):
    incident = running(TASK, turn("a"))
    (task,) = tasks.waiting_tasks(incident.pk)
    actions.take_over(incident.pk, actor=ann)

    with pytest.raises(ConflictError):
        tasks.complete_task(task.pk, actor=ann)
    run_jobs(*FIXING)
    assert (execution_of(incident).state, dials.record) == ("stopped", [])
    assert "Nothing was changed" not in execution_of(incident).reason
    assert not Reservation.objects.exists()


@pytest.mark.parametrize("meanwhile", ["freeze", "drift"])
def test_guards_and_drift_are_checked_again_after_a_wait(dials, abc, ann, meanwhile):
    incident = running(TASK, turn("a"))
    if meanwhile == "freeze":
        now = clock.now()
        FreezeWindow.objects.create(name="sale", starts_at=now, ends_at=now + timedelta(hours=1))
    else:
        abc[0].value = 5
    tasks.complete_task(tasks.waiting_tasks(incident.pk)[0].pk, actor=ann)
    run_jobs(*FIXING)

    assert dials.record == []
    assert ("sale" if meanwhile == "freeze" else "has changed") in fresh(incident).status_reason


def test_the_rollback_follows_the_undo_when_a_gate_fails(dials, abc, ann, timeline):
    incident = running(turn("a"), verify=("a", 7), rollback=[turn("a", 3), TASK, turn("b", 9)])
    run_out_the_gates(timeline)
    tasks.complete_task(tasks.waiting_tasks(incident.pk)[0].pk, actor=ann)
    run_jobs(*FIXING)

    assert dials.record == ["turn a 1", "undo a 0", "turn a 3", "turn b 9"]
    assert execution_of(incident).state == "rolled_back"
    assert fresh(incident).status == Status.ESCALATED


@pytest.mark.parametrize(
    ("stuck", "calls", "ending"),
    [
        (None, ["turn a 1", "turn b 1"], "verified"),
        ("turn a 1", [], "failed"),
        ("turn b 1", ["turn a 1", "turn c 9"], "rolled_back"),
    ],
)
def test_the_rollback_runs_only_after_a_change_and_a_failure(dials, abc, stuck, calls, ending):
    dials.at("before", stuck, refuse)
    incident = running(turn("a", undoable=False), turn("b"), rollback=[turn("c", 9)])

    assert (dials.record, execution_of(incident).state) == (calls, ending)


def test_a_rollback_leaves_alone_what_someone_else_has_changed(dials, abc, timeline):
    incident = running(turn("a"), verify=("a", 7), rollback=[turn("c", 9)])
    abc[2].value = 4
    run_out_the_gates(timeline)

    assert dials.record == ["turn a 1", "undo a 0"]
    assert "The rollback stopped: c has changed" in fresh(incident).status_reason


def test_a_rollback_sees_a_change_that_was_made_after_the_undo(dials, abc, ann, timeline):
    incident = running(turn("a"), verify=("a", 7), rollback=[TASK, turn("a", 3)])
    run_out_the_gates(timeline)
    abc[0].value = 4
    tasks.complete_task(tasks.waiting_tasks(incident.pk)[0].pk, actor=ann)
    run_jobs(*FIXING)

    assert dials.record == ["turn a 1", "undo a 0"]
    assert "value was 0 and is now 4" in fresh(incident).status_reason


def test_a_condition_of_the_rollback_needs_a_sample_from_after_the_undo(
    dials, abc, timeline, monkeypatch
):
    running(turn("a"), verify=("a", 7), rollback=[either("a", 0, [turn("b")])])
    undone, oldest, read = [], [], ReadDial.read
    dials.at("after", "undo a 0", lambda: undone.append(clock.now()))
    monkeypatch.setattr(ReadDial, "read", lambda *a: oldest.append(a[2].not_before) or read(*a))
    run_out_the_gates(timeline)

    assert oldest[-1] >= undone[0]


def _nested(inner):
    some, asked = st.lists(inner, min_size=1, max_size=3), st.booleans()
    return st.one_of(
        st.fixed_dictionaries({"sequence": some}),
        st.fixed_dictionaries({"parallel": some}),
        st.builds(
            lambda holds, then, otherwise: {
                "condition": {"probe": "tcp", "value": holds},
                "then": then,
                "otherwise": otherwise,
            },
            asked,
            some,
            st.lists(inner, max_size=2),
        ),
    )


def _rounds(step, start, taken):
    """Read the tree directly: note in which round each task begins, and return when all is over."""
    if step.human:
        taken[id(step)] = start
        return start + 1
    if step.parallel:
        return max(_rounds(branch, start, taken) for branch in step.parallel)
    chosen = step.sequence or (step.then if step.condition.value else step.otherwise)
    for each in chosen:
        start = _rounds(each, start, taken)
    return start


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.recursive(st.just({"human": "x"}), _nested, max_leaves=10))
def test_the_flat_list_runs_as_the_tree_reads(tree):
    proposal = Proposal(steps=[tree, {"human": "last"}])
    expected, taken, now = {}, {}, 0
    _rounds(proposal.steps[1], _rounds(proposal.steps[0], 0, expected), expected)
    laid = flow.lay_out(proposal)
    steps = [
        Step(position=n, needs=place.needs, condition=place.condition, if_holds=place.if_holds)
        for n, (_, place) in enumerate(laid, start=1)
    ]

    while ready := [(step, laid[step.position - 1][0]) for step in flow.ready(steps)]:
        instant = [
            pair for pair in ready if pair[1].condition or not flow.is_needed(pair[0], steps)
        ]
        for step, written in instant or ready:
            step.state = "done" if flow.is_needed(step, steps) else "skipped"
            if step.state == "done" and written.condition:
                step.after = {"holds": written.condition.value}
            elif step.state == "done":
                taken[id(written)] = now
        now += not instant

    assert taken == expected
