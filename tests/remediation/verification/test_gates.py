from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.audit.models import AuditEntry
from aiops.core.errors import ConflictError, ForbiddenError, RefusedError
from aiops.core.roles import Actor, Role
from aiops.jobs.models import Job
from incidents import actions, lifecycle, stages
from incidents.alerts.ingest.sources import built_in_source
from incidents.alerts.models import Inspection, Source
from incidents.catalog.models import Dependency, Service
from incidents.models import Incident
from incidents.states import Event, Status
from remediation.approvals import deny, pending_request
from remediation.models import Gate
from remediation.verification.judgements import Judgement, Verdict
from remediation.verification.outcomes import latest_outcome
from remediation.verification.verifier import Conclusion, Watch, verify_manual_fix
from tests.support.fixes import (
    FIXING,
    RUNBOOK,
    allow_unattended,
    attach_alert,
    awaiting_approval,
    diagnosed,
    events,
    execution_of,
    fresh,
    reads,
    run_out_the_gates,
    turn,
)
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs


@pytest.fixture
def cart(dials):
    allow_unattended()
    return dials.add("cart")


def verdicts(incident):
    return [gate.verdict for gate in execution_of(incident).gates.all()]


def test_a_gate_is_tried_again_until_it_passes(dials, cart, timeline):
    queue = dials.add("queue")
    incident = diagnosed(turn("cart"), verify=[reads("queue", 1)])
    timeline.run_for(*FIXING, seconds=10)
    assert (fresh(incident).status, verdicts(incident)) == (Status.VERIFYING, ["passed", "failed"])
    queue.value = 1
    timeline.run_for(*FIXING, minutes=1)

    assert verdicts(incident) == ["passed", "passed", "skipped", "skipped", "passed"]
    assert events(incident, AuditEntry.Kind.VERIFICATION).count("gate_failed") == 1
    outcome = latest_outcome(incident.pk)
    assert (outcome.verified, outcome.failed_gate) == (True, False)


def test_a_wrong_fix_is_undone_before_the_incident_escalates(dials, cart, timeline):
    incident = diagnosed(turn("cart"), verify=[reads("cart", 7)])
    seen = []
    dials.at("after", "undo cart 0", lambda: seen.append(fresh(incident).status))
    run_out_the_gates(timeline)

    assert seen == [Status.VERIFYING]
    assert events(incident) == ["autonomy_auto", "execution_done", "verify_failed"]
    assert '"Service healthy" failed' in fresh(incident).status_reason
    outcome = latest_outcome(incident.pk)
    assert (outcome.verified, outcome.failed_gate) == (False, True)
    assert outcome.proposal.runbook == RUNBOOK
    assert Job.objects.filter(kind=stages.LEARN.name, key=incident.pk).exists()


def test_an_unknown_gate_holds_the_change_and_escalates(dials, cart, timeline):
    dials.add("queue").unplug()
    incident = diagnosed(turn("cart"), verify=[reads("cart", 1), reads("queue", 1)])
    run_out_the_gates(timeline)

    assert dials.record == ["turn cart 1"]
    assert (execution_of(incident).state, fresh(incident).needs_person) == ("held", True)
    assert "queue does not answer" in incident.status_reason
    assert not latest_outcome(incident.pk).failed_gate


@pytest.mark.parametrize(
    ("status", "verify", "ending"),
    [
        ("resolved", [reads("cart", 1)], "verified"),
        ("resolved", [], "held"),
        ("firing", [reads("cart", 1)], "held"),
        ("expired", [reads("cart", 1)], "held"),
    ],
)
def test_a_senders_resolved_alone_is_no_proof(cart, timeline, status, verify, ending):
    incident = diagnosed(turn("cart"), verify=verify)
    attach_alert(incident, status=status)
    timeline.jump(seconds=1)
    run_out_the_gates(timeline)
    assert execution_of(incident).state == ending


@pytest.mark.parametrize(
    ("service", "environment", "harms"),
    [
        ("cart", "production", True),
        ("web", "production", True),
        ("web", "staging", False),
        ("search", "production", False),
    ],
)
def test_a_new_alert_on_a_neighbour_is_harm(dials, cart, timeline, service, environment, harms):
    web, callee = (Service.objects.create(name=name) for name in ("web", "cart"))
    Dependency.objects.create(caller=web, callee=callee)
    source = Source.objects.create(name="other", kind="alertmanager", environment=environment)
    elsewhere, incident = incident_in(), diagnosed(turn("cart"))
    attach_alert(elsewhere, "FiringBefore", service="web")
    where = incident if service == "cart" else elsewhere
    dials.at("after", "turn cart 1", lambda: attach_alert(where, "Slow", source, service=service))
    run_out_the_gates(timeline)

    assert execution_of(incident).failed_gate == (Gate.IMPACT if harms else None)
    assert cart.value == (0 if harms else 1)


def test_a_persons_report_during_the_soak_does_not_undo_a_good_fix(cart, responder, timeline):
    incident = diagnosed(turn("cart"), soak="1m")
    run_jobs(*FIXING)
    attach_alert(incident, "The cart was slow", built_in_source(Incident.Origin.MANUAL))
    timeline.jump(minutes=2)
    run_jobs(*FIXING)
    assert (fresh(incident).status, cart.value) == (Status.RESOLVED, 1)


@pytest.mark.parametrize(("healthy_at", "failed_gate"), [(1, None), (7, Gate.METRIC)])
def test_an_inspections_own_check_is_its_rule(cart, timeline, healthy_at, failed_gate):
    Inspection.objects.create(name="level", definition=reads("cart", healthy_at))
    incident = diagnosed(turn("cart"), verify=[])
    source = built_in_source(Incident.Origin.INSPECTION)
    attach_alert(incident, "level", source, labels={"inspection": "level"})
    run_out_the_gates(timeline)

    execution = execution_of(incident)
    assert execution.failed_gate == failed_gate
    assert execution.state == ("undone" if failed_gate else "verified")


def test_a_soak_longer_than_the_deadline_is_sat_out(cart, timeline):
    incident = diagnosed(turn("cart"), soak="1h")
    run_jobs(*FIXING)
    timeline.jump(minutes=59)
    run_jobs(*FIXING)
    assert fresh(incident).status == Status.VERIFYING
    timeline.run_for(*FIXING, minutes=2)
    assert fresh(incident).status_reason == "The gates passed and held for 1h."


@pytest.mark.parametrize(
    ("failure_mode", "soaks"),
    [
        ("process crashed", True),
        ("crash loop", True),
        ("memory leak", True),
        ("file descriptor leak", True),
        ("thread leak", True),
        ("killed for lack of memory", True),
        ("OOMKilled", True),
        ("chat room slow", False),
    ],
)
def test_crashes_and_leaks_soak_whatever_their_alert_is_called(cart, failure_mode, soaks):
    incident = diagnosed(turn("cart"), diagnosis={"failure_mode": failure_mode})
    attach_alert(incident, "ManyErrors" if soaks else "CrashReportsSlow", status="resolved")
    run_jobs(*FIXING)
    assert fresh(incident).status == (Status.VERIFYING if soaks else Status.RESOLVED)


def test_a_relapse_between_two_looks_fails_the_soak_at_once(cart, timeline):
    incident = diagnosed(turn("cart"), soak="5m")
    attach_alert(incident, status="resolved")
    timeline.run_for(*FIXING, seconds=1)
    attach_alert(incident, status="resolved")
    timeline.run_for(*FIXING, seconds=5)

    assert "TooLow on cart fired during the soak" in fresh(incident).status_reason
    assert cart.value == 0


def test_a_take_over_ends_the_soak_and_frees_the_target_for_the_next_plan(cart, responder):
    incident = diagnosed(turn("cart"), soak="5m")
    run_jobs(*FIXING)
    actions.take_over(incident.pk, actor=responder)
    lifecycle.transition(incident.pk, Event.HUMAN_DIAGNOSED, actor=responder)
    run_jobs(*FIXING)

    assert (execution_of(incident).state, cart.value) == ("stopped", 1)
    assert pending_request(incident.pk)


@pytest.mark.parametrize(("value", "event"), [(1, "verify_passed"), (2, "verify_failed")])
def test_a_fix_by_hand_goes_through_the_same_gates(dials, responder, timeline, value, event):
    cart = dials.add("cart")
    incident, request = awaiting_approval(turn("cart"))
    deny(request.pk, actor=responder)
    cart.value = value
    verify_manual_fix(incident.pk, actor=responder, note="Turned it by hand")
    run_out_the_gates(timeline)

    assert events(incident) == ["autonomy_denied", "human_fixed", event]
    assert (dials.record, cart.value) == ([], value)
    assert latest_outcome(incident.pk).proposal.runbook == ""


def test_a_fix_by_hand_needs_a_responder_an_escalation_and_something_to_measure(responder):
    escalated = incident_in(Status.ESCALATED)
    with pytest.raises(ForbiddenError):
        verify_manual_fix(escalated.pk, actor=Actor("guest", Role.VIEWER))
    with pytest.raises(ConflictError):
        verify_manual_fix(incident_in(Status.INVESTIGATING).pk, actor=responder)
    with pytest.raises(RefusedError, match="Resolve it instead"):
        verify_manual_fix(escalated.pk, actor=responder)
    assert fresh(escalated).status == Status.ESCALATED


@given(
    st.lists(st.sampled_from([Verdict.PASSED] * 4 + [Verdict.FAILED, Verdict.UNKNOWN]), min_size=1),
    st.integers(1, 600),
    st.integers(0, 600),
    st.integers(0, 600),
)
def test_a_watch_always_ends_and_verifies_only_after_an_unbroken_soak(pattern, limit, soak, span):
    start = now = clean_since = datetime(2030, 1, 1, tzinfo=UTC)
    limit, soak, span = (timedelta(seconds=each) for each in (limit, soak, span))
    watch = Watch(start, limit, soak, None)
    for turn_ in range(10_000):
        verdict = pattern[turn_ % len(pattern)]
        if verdict is Verdict.PASSED:
            watch = replace(watch, watch_until=watch.watch_until or now + span, passed_at=now)
        else:
            clean_since = now
        conclusion, until = watch.conclude(Judgement(verdict, ""), now)
        if conclusion is not Conclusion.WAIT:
            break
        watch = replace(watch, soak_until=until)
        now = watch.next_try(Judgement(verdict, ""), now)

    assert now - start <= 2 * limit + 2 * soak + span + timedelta(minutes=2)
    if conclusion is Conclusion.VERIFIED:
        assert verdict is Verdict.PASSED
        assert now - clean_since >= soak
        assert now - start >= span
