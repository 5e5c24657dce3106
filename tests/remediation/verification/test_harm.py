"""The watch for harm, a fix on several replicas, and a fault that only a person has seen."""

from datetime import timedelta

import pytest

from aiops.core import clock
from aiops.jobs import queue
from incidents import actions, stages
from incidents.alerts.ingest.reports import report_incident
from incidents.evidence.checks import Check
from incidents.states import Status
from learning.reports.gathering import gather
from remediation.models import Gate
from remediation.verification.verifier import verify_manual_fix
from tests.support.fixes import (
    FIXING,
    allow_unattended,
    attach_alert,
    diagnosed,
    execution_of,
    fresh,
    reads,
    run_out_the_gates,
    set_policy,
    turn,
)
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs
from tests.support.probing import make_connection, make_target
from tests.support.webserver import web_server


@pytest.fixture
def cart(dials):
    allow_unattended()
    set_policy(longest_watch=timedelta(minutes=30))
    return dials.add("cart")


def after(timeline, **span):
    timeline.jump(**span)
    run_jobs(*FIXING)


def last_gate(incident):
    return execution_of(incident).gates.last()


def test_a_fix_is_watched_for_five_minutes_where_no_rule_is_known(cart, timeline):
    incident = diagnosed(turn("cart"))
    run_jobs(*FIXING)
    after(timeline, minutes=4)
    assert (fresh(incident).status, last_gate(incident).verdict) == (Status.VERIFYING, "watching")
    after(timeline, minutes=1)
    assert (fresh(incident).status, last_gate(incident).verdict) == (Status.RESOLVED, "passed")


def test_harm_that_shows_late_undoes_the_fix(cart, timeline):
    incident = diagnosed(turn("cart"))
    run_jobs(*FIXING)
    after(timeline, minutes=4)
    attach_alert(incident, "Slow")
    after(timeline, minutes=10)
    assert (execution_of(incident).failed_gate, cart.value) == (Gate.IMPACT, 0)


def test_a_blip_during_the_watch_does_not_undo_a_good_fix(cart, timeline):
    incident = diagnosed(turn("cart"))
    run_jobs(*FIXING)
    for value in (2, 1):
        cart.value = value
        after(timeline, minutes=3)
    assert execution_of(incident).state == "verified"


def test_an_alert_that_comes_back_during_the_watch_fails_the_fix(cart, timeline):
    incident = diagnosed(turn("cart"))
    attach_alert(incident, status="resolved")
    run_jobs(*FIXING)
    attach_alert(incident, status="resolved", ends_at=clock.now())
    # As intake does for each incident whose alerts have changed.
    queue.enqueue(stages.TRIAGE, incident.pk)
    run_jobs(stages.TRIAGE, *FIXING)
    assert "came back after the fix" in fresh(incident).status_reason
    assert cart.value == 0


@pytest.mark.parametrize(("service", "status"), [("cart", "resolved"), ("search", "firing")])
def test_no_report_says_no_harm_when_other_incidents_opened(cart, timeline, service, status):
    incident = diagnosed(turn("cart"))
    run_jobs(*FIXING)
    other = incident_in(service=service)
    attach_alert(other, "Slow", status=status)
    after(timeline, minutes=5)

    harm = gather(fresh(incident)).fixes.items[0].gates[-1]
    assert (incident.status, harm.gate, harm.verdict) == (Status.RESOLVED, Gate.IMPACT, "doubtful")
    assert f"#{other.pk}" in harm.explanation
    assert f"#{other.pk}" in incident.status_reason


@pytest.mark.parametrize(("second", "ending"), [(1, "verified"), (2, "undone")])
def test_a_check_without_a_target_is_made_on_each_replica(dials, timeline, second, ending):
    allow_unattended()
    for host in "ab":
        dials.add(f"cart-{host}", service="cart", host=host)
    incident = diagnosed(
        turn("cart-a"),
        turn("cart-b", second),
        verify=[{"probe": "read_dial", "value": 1}],
        diagnosis={"service": "cart"},
    )
    run_out_the_gates(timeline)

    execution = execution_of(incident)
    read = execution.gates.get(gate=Gate.HEALTH).checks.values_list("evidence__target", flat=True)
    assert (execution.state, sorted(read)) == (ending, ["cart-a", "cart-b"])


@pytest.mark.parametrize(
    ("reported", "later", "given", "verdict"),
    [
        (500, 200, False, "verified"),
        (500, 500, False, "failed"),
        # Its health page never showed the fault, so it cannot show the recovery.
        (200, 200, False, "unknown"),
        (200, 200, True, "verified"),
    ],
)
def test_a_reported_fault_is_verified_only_by_what_showed_it(
    dials, responder, timeline, reported, later, given, verdict
):
    status = [reported]
    dials.add("queue")
    with web_server(lambda _: (status[0], "")) as server:
        make_target("site", "endpoint", make_connection("site", "http", {"url": server.url}))
        incident = report_incident("Checkout fails", actor=responder, service="cart")
        run_jobs(stages.READ_HEALTH)
        actions.take_over(incident.pk, actor=responder)
        status[0] = later
        checks = [Check.model_validate(reads("queue", 0))] if given else []
        verify_manual_fix(incident.pk, actor=responder, checks=checks)
        run_out_the_gates(timeline)

    verified = fresh(incident).status == Status.RESOLVED
    assert ("verified" if verified else last_gate(incident).verdict) == verdict
