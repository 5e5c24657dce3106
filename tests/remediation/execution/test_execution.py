from functools import partial

import pytest

from aiops.audit.models import AuditEntry
from aiops.connectors.errors import ConnectorError, TooSlowError
from aiops.core.errors import ConflictError, ForbiddenError
from incidents import actions, stages
from incidents.states import Status
from remediation.actions.base import NotAppliedError, Result
from remediation.approvals import approve, pending_request
from remediation.execution.executor import execute
from remediation.models import Reservation
from remediation.policy import controls
from tests.support.fixes import (
    FIXING,
    TurnDial,
    allow_unattended,
    awaiting_approval,
    diagnosed,
    events,
    execution_of,
    fresh,
    reads,
    run_out_the_gates,
    set_policy,
    turn,
)
from tests.support.jobs import race, run_jobs

THREE = [turn("a"), turn("b"), turn("c")]


@pytest.fixture
def abc(dials):
    allow_unattended()
    return [dials.add(name) for name in "abc"]


def raising(error):
    def interfere():
        raise error

    return interfere


def test_a_failed_step_undoes_the_earlier_ones_in_reverse(dials, abc):
    dials.at("before", "turn c 1", raising(NotAppliedError("It is jammed")))
    incident = diagnosed(*THREE)
    run_jobs(*FIXING)

    assert dials.record == ["turn a 1", "turn b 1", "undo b 0", "undo a 0"]
    assert events(incident) == ["autonomy_auto", "execution_failed"]
    assert "It is jammed" in fresh(incident).status_reason
    assert execution_of(incident).state == "undone"
    assert not Reservation.objects.exists()


def test_steps_that_hold_or_have_no_undo_stay_and_are_said_to(dials, abc, timeline):
    steps = [turn("a"), turn("b", action="pin_dial"), turn("c", undoable=False)]
    incident = diagnosed(*steps, verify=[reads("a", 7)])
    run_out_the_gates(timeline)

    assert dials.record[3:] == ["undo a 0"]
    assert [step.undo_note for step in incident.plans.get().steps.all()] == [
        "Turn it back to 0",
        "It stays in place if the fix fails.",
        "This cannot be undone.",
    ]
    assert execution_of(incident).state == "held"
    assert "on b): done, and still in place" in fresh(incident).status_reason
    assert "on c): done, and cannot be undone" in incident.status_reason


def test_an_undo_never_overwrites_someone_elses_change(dials, abc, timeline):
    incident = diagnosed(*THREE, verify=[reads("a", 7)])
    run_jobs(*FIXING)
    abc[1].value = 42
    run_out_the_gates(timeline)

    assert [dial.value for dial in abc] == [1, 42, 0]
    assert "Someone else has turned it since" in fresh(incident).status_reason
    assert incident.needs_person


def test_several_steps_on_one_target_are_not_each_others_drift(dials, abc, timeline):
    diagnosed(turn("a", 1), turn("a", 2), verify=[reads("a", 7)])
    run_out_the_gates(timeline)
    assert dials.record == ["turn a 1", "turn a 2", "undo a 1", "undo a 0"]


def test_drift_in_the_middle_of_a_plan_undoes_it(dials, abc):
    dials.at("after", "turn b 1", partial(setattr, abc[0], "value", 42))
    incident = diagnosed(turn("a", 1), turn("b", 1), turn("a", 2))
    run_jobs(*FIXING)

    assert dials.record == ["turn a 1", "turn b 1", "undo b 0"]
    assert "value was 1 and is now 42" in fresh(incident).status_reason


def test_a_target_that_changes_after_approval_is_planned_and_approved_again(dials, approver):
    dials.add("a")
    last = dials.add("b")
    incident, request = awaiting_approval(turn("a"), turn("b"))
    last.value = 5
    approve(request.pk, actor=approver)
    run_jobs(*FIXING)

    assert events(incident) == ["autonomy_approval", "plan_outdated"]
    assert dials.record == []
    again = pending_request(incident.pk)
    assert again.plan.steps.last().undo == "Turn it back to 5"
    approve(again.pk, actor=approver)
    run_jobs(*FIXING)
    assert fresh(incident).status == Status.RESOLVED


def test_an_unattended_fix_whose_target_changed_asks_and_is_not_replanned_for_ever(
    dials, abc, approver
):
    incident = diagnosed(turn("a"))
    run_jobs(stages.PLAN)
    for value in (5, 6, 7):
        abc[0].value = value
        run_jobs(*FIXING)
        if request := pending_request(incident.pk):
            approve(request.pk, actor=approver)

    assert events(incident).count("plan_outdated") == 2
    assert "It keeps changing" in fresh(incident).status_reason
    assert dials.record == []


def test_a_target_registered_anew_after_approval_is_drift(dials, approver):
    target = dials.add("a").target
    incident, request = awaiting_approval(turn("a"))
    approve(request.pk, actor=approver)
    target.host = "elsewhere"
    target.save()
    run_jobs(*FIXING)

    assert events(incident)[-1] == "plan_outdated"
    assert dials.record == []


@pytest.mark.parametrize(
    ("moment", "provable", "state", "record"),
    [
        ("after", True, "verified", ["turn a 1", "turn b 1"]),
        ("before", True, "undone", ["turn a 1", "undo a 0"]),
        ("after", False, "uncertain", ["turn a 1", "turn b 1"]),
    ],
)
def test_a_call_that_breaks_off_is_judged_by_the_target(
    dials, abc, moment, provable, state, record
):
    dials.at(moment, "turn b 1", raising(ConnectorError("Timed out.")))
    incident = diagnosed(turn("a"), turn("b", provable=provable))
    run_jobs(*FIXING)
    assert (execution_of(incident).state, dials.record) == (state, record)


def test_a_call_that_timed_out_may_still_arrive(dials, abc):
    dials.at("before", "turn b 1", raising(TooSlowError("No answer in time.")))
    incident = diagnosed(turn("a"), turn("b"))
    run_jobs(*FIXING)
    assert (execution_of(incident).state, dials.record) == ("uncertain", ["turn a 1"])


def test_a_broken_action_settles_and_shows_no_secret(dials, abc, caplog):
    dials.writer.set_secrets({"key": "s3same-open"})
    dials.writer.save()
    dials.at("before", "turn a 1", raising(KeyError("rejected s3same-open")))
    incident = diagnosed(turn("a"))
    run_jobs(*FIXING)

    assert "rejected [redacted]" in fresh(incident).status_reason
    assert "s3same" not in str(list(AuditEntry.objects.values())) + caplog.text


def test_a_result_that_cannot_be_stored_is_read_from_the_target(dials, abc, monkeypatch):
    def apply(action, attempt):
        abc[0].call("turn", action.to)
        return Result("Turned.", {"value": float("nan")})

    monkeypatch.setattr(TurnDial, "apply", apply)
    incident = diagnosed(turn("a"))
    run_jobs(*FIXING)
    assert (execution_of(incident).state, dials.record) == ("verified", ["turn a 1"])


def test_an_unknown_outcome_keeps_the_target_until_a_person_releases_it(
    dials, abc, responder, approver
):
    dials.at("after", "turn a 1", raising(ConnectorError("Timed out.")))
    first = diagnosed(turn("a", provable=False))
    run_jobs(*FIXING)
    actions.resolve(first.pk, actor=responder)
    second = diagnosed(turn("a", 2))
    run_jobs(*FIXING)
    assert f"a is reserved by incident #{first.pk}" in fresh(second).status_reason

    with pytest.raises(ForbiddenError):
        controls.release_target("a", actor=responder)
    controls.release_target("a", actor=approver)
    assert awaiting_approval(turn("a", 2))[1]
    assert "target_released" in events(first, AuditEntry.Kind.ACTION)


def test_a_target_is_reserved_through_the_soak(dials, abc, approver, timeline):
    set_policy(cooldown="0")
    first = diagnosed(turn("a"), soak="5m")
    run_jobs(*FIXING)
    timeline.jump(minutes=4)
    second = diagnosed(turn("a", 2))
    run_jobs(*FIXING)
    with pytest.raises(ConflictError, match="is working on a"):
        controls.release_target("a", actor=approver)
    timeline.run_for(*FIXING, minutes=2)

    assert (fresh(first).status, fresh(second).status) == (Status.RESOLVED, Status.ESCALATED)
    assert dials.record == ["turn a 1"]
    assert not Reservation.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_of_two_incidents_that_want_one_target_one_gets_it(dials):
    allow_unattended()
    set_policy(cooldown="0")
    for name in (f"dial-{n}" for n in range(4)):
        dials.add(name)
        # Turning it to where it stands leaves no drift, so only the reservation parts them.
        rivals = [diagnosed(turn(name, 0)) for _ in range(2)]
        run_jobs(stages.PLAN)
        assert race(*(partial(execute, rival.pk) for rival in rivals)) == [None, None]

        assert dials.record.count(f"turn {name} 0") == 1
        loser, winner = sorted(map(fresh, rivals), key=lambda rival: rival.status)
        assert (loser.status, winner.status) == (Status.ESCALATED, Status.VERIFYING)
        assert f"reserved by incident #{winner.pk}" in loser.status_reason


@pytest.mark.parametrize("stop", [actions.take_over, actions.resolve])
def test_a_take_over_in_mid_step_records_that_step_and_starts_no_other(dials, abc, responder, stop):
    incident = diagnosed(*THREE)
    dials.at("before", "turn b 1", partial(stop, incident.pk, actor=responder))
    run_jobs(*FIXING)

    assert dials.record == ["turn a 1", "turn b 1"]
    assert [step.state for step in incident.plans.get().steps.all()] == ["done", "done", "planned"]
    assert execution_of(incident).state == "stopped"
    assert "execution_failed" not in events(incident)
    assert not Reservation.objects.exists()


def test_a_take_over_stops_an_undo_too(dials, abc, responder, timeline):
    incident = diagnosed(*THREE, verify=[reads("a", 7)])
    dials.at("after", "undo c 0", partial(actions.take_over, incident.pk, actor=responder))
    run_out_the_gates(timeline)

    assert dials.record[3:] == ["undo c 0"]
    assert "on b): done, and still in place" in execution_of(incident).reason


def test_a_worker_that_comes_after_the_deadline_does_not_act(dials, abc, timeline):
    incident = diagnosed(*THREE)
    run_jobs(stages.PLAN)
    timeline.jump(minutes=21)
    run_jobs(stages.EXECUTE)

    assert events(incident)[-1] == "timed_out"
    assert (execution_of(incident).state, dials.record) == ("stopped", [])


def test_a_pause_stops_a_running_plan_and_only_an_approver_lifts_it(
    dials, abc, responder, approver
):
    incident = diagnosed(*THREE)
    dials.at("after", "turn a 1", partial(controls.pause, actor=responder, reason="Looks wrong"))
    run_jobs(*FIXING)
    assert dials.record == ["turn a 1"]
    assert "paused by responder: Looks wrong" in fresh(incident).status_reason

    with pytest.raises(ForbiddenError):
        controls.resume(actor=responder)
    controls.resume(actor=approver)
    switched = AuditEntry.objects.filter(kind="configuration").order_by("pk")
    assert [(entry.event, entry.actor) for entry in switched] == [
        ("paused", "responder"),
        ("resumed", "approver"),
    ]


@pytest.mark.parametrize("closed_by", ["time", "a person"])
def test_three_failures_in_an_hour_open_the_breaker(dials, abc, approver, timeline, closed_by):
    set_policy(cooldown="0")
    dials.at("before", "turn a 1", raising(NotAppliedError("It is jammed")))
    for _ in range(3):
        assert controls.open_breakers() == []
        diagnosed(turn("a"))
        timeline.run_for(*FIXING, minutes=10)

    refused, other = diagnosed(turn("a", 2)), diagnosed(turn("b"))
    run_jobs(*FIXING)
    assert "The breaker of a is open" in fresh(refused).status_reason
    assert fresh(other).status == Status.RESOLVED

    if closed_by == "time":
        timeline.jump(minutes=31)
    else:
        controls.reset_breaker("a", actor=approver)
        assert AuditEntry.objects.get(event="breaker_reset").actor == "approver"
    diagnosed(turn("a", 3))
    run_jobs(*FIXING)
    assert dials.record == ["turn b 1", "turn a 3"]
