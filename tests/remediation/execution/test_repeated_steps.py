"""A step that works from the present, after another on the same target."""

import pytest

from remediation.actions import catalogue
from remediation.actions.base import Preview, Result
from remediation.approvals import approve
from tests.support.fixes import FIXING, Dial, TurnDial, awaiting_approval, execution_of, reads, turn
from tests.support.jobs import run_jobs


class Nudge(TurnDial):
    """As a site might write it, with no word on what it leaves."""

    name = "nudge"

    def preview(self, target, snapshot):
        now = snapshot.bound["value"]
        return Preview(f"Turn it from {now} to {now + self.to}.", "Turn it back.")

    def apply(self, attempt):
        value = attempt.before.bound["value"] + self.to
        Dial(attempt.target).call("turn", value)
        return Result("Turned.", {"value": value})


class ForeseenNudge(Nudge):
    name = "foreseen_nudge"

    def leaves(self, target, snapshot):
        return {"value": snapshot.bound["value"] + self.to}


@pytest.fixture
def cart(dials, monkeypatch):
    for action in (Nudge, ForeseenNudge):
        monkeypatch.setitem(catalogue(), action.name, action)
    return dials.add("cart")


def test_a_step_that_would_go_further_than_it_says_is_not_run(dials, cart, approver):
    incident, request = awaiting_approval(*[turn("cart", 2, "nudge")] * 2)
    approve(request.pk, actor=approver)
    run_jobs(*FIXING)

    assert dials.record == ["turn cart 2", "undo cart 0"]
    assert "other than what was approved: Turn it from 2 to 4" in execution_of(incident).reason


def test_a_step_is_described_from_each_state_that_the_branches_can_leave(cart, approver):
    def by(number):
        return turn("cart", number, "foreseen_nudge")

    branch = {"condition": reads("cart", 1), "then": [by(10)], "otherwise": [by(20)]}
    incident, request = awaiting_approval(
        by(1), branch, by(100), checked=[], verify=[reads("cart", 111)], rollback=[by(5)]
    )
    _, _, then, otherwise, last, rollback = (step.change for step in request.plan.steps.all())
    assert then.endswith("Turn it from 1 to 11.")
    assert otherwise.endswith("Turn it from 1 to 21.")
    assert "from 11 to 111" in last
    assert "from 21 to 121" in last
    assert rollback.endswith("Turn it from 0 to 5.")

    approve(request.pk, actor=approver)
    run_jobs(*FIXING)
    assert (execution_of(incident).state, cart.value) == ("verified", 111)
