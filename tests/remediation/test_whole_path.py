"""From the webhook to the end, through triage, a runbook and paging."""

from datetime import timedelta

import pytest

from aiops.core.roles import SYSTEM
from aiops.workflows.investigation import responding
from incidents import actions
from incidents.states import Status
from remediation.approvals import approve, pending_request
from runbooks.schema import Definition
from runbooks.versions import publish
from tests.support.alerts import fire, resolve, triage_settings
from tests.support.fixes import RUNBOOK, allow_unattended, events, fresh, reads, set_policy, turn
from tests.support.jobs import run_jobs


@pytest.fixture
def alert(dials, source):
    triage_settings(group_wait=timedelta(0))
    diagnose = {"cause": "It is too low.", "checks": [reads("${service}", 0)]}
    runbook = {
        "name": RUNBOOK,
        "title": "A dial is too low",
        "detect": {"alerts": ["TooLow"]},
        "diagnose": diagnose | {"failure_mode": "too low"},
        "action": [turn("${service}")],
        "verify": [reads("queue", 0)],
    }
    publish(Definition.model_validate(runbook), actor=SYSTEM)
    dials.add("cart")
    dials.queue = dials.add("queue")
    return fire(source, alertname="TooLow", service="cart")


def test_an_approved_fix_takes_exactly_six_transitions(dials, source, alert, approver, timeline):
    run_jobs()
    approve(pending_request(alert.incident_id).pk, actor=approver)
    run_jobs()
    resolve(source, alert)
    timeline.run_for(seconds=5)

    assert events(alert.incident) == [
        "preprocess_start",
        "preprocess_done",
        "rca_confirmed",
        "autonomy_approval",
        "execution_done",
        "verify_passed",
    ]
    assert dials.record == ["turn cart 1"]


def test_a_runbook_whose_fix_failed_a_gate_loses_its_autonomy(dials, source, alert, timeline):
    allow_unattended()
    set_policy(gate_time_limit=timedelta(seconds=3))
    dials.queue.value = 9
    timeline.run_for(seconds=10)
    assert dials.record == ["turn cart 1", "undo cart 0"]

    dials.add("search")
    second = fire(source, alertname="TooLow", service="search", group="other")
    run_jobs()
    assert "was flagged" in str(pending_request(second.incident_id).plan.decisions.get())


def test_a_responders_own_plan_meets_the_same_approval_and_gates(
    dials, source, alert, responder, approver, timeline
):
    allow_unattended()
    incident = actions.take_over(alert.incident_id, actor=responder)
    plan = {"steps": [turn("cart", 5)], "verify": [reads("cart", 5)]}
    responding.diagnose(incident.pk, actor=responder, summary="Far too low", **plan)
    run_jobs()
    assert dials.record == []
    approve(pending_request(incident.pk).pk, actor=approver)
    run_jobs()
    resolve(source, alert)
    timeline.run_for(seconds=5)

    assert (fresh(incident).status, dials.record) == (Status.RESOLVED, ["turn cart 5"])
