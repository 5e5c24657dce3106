from datetime import UTC, datetime, timedelta

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from aiops.core import clock
from aiops.core.roles import Role
from incidents import stages
from incidents.alerts.models import Source
from incidents.catalog.models import Target
from incidents.facts import store
from incidents.investigation.models import Diagnosis
from incidents.states import Status
from remediation.actions.base import Risk
from remediation.approvals import pending_request
from remediation.execution.executor import execute
from remediation.models import FreezeWindow, Mode, PolicySettings
from remediation.policy.autonomy import Case, case_limits, decide
from runbooks.models import AllowedRunbook
from tests.support.fixes import (
    FIXING,
    TurnDial,
    allow_unattended,
    attach_alert,
    diagnosed,
    events,
    fresh,
    set_policy,
    turn,
)
from tests.support.jobs import run_jobs


def assert_asks(incident, dials, because):
    run_jobs(*FIXING)
    assert pending_request(incident.pk)
    assert because in str(incident.plans.get().decisions.get())
    assert dials.record == []


def assert_handed_over(incident, dials, because):
    run_jobs(*FIXING)
    assert events(incident) == ["autonomy_handoff"]
    assert because in fresh(incident).status_reason
    assert dials.record == []


@pytest.fixture
def cart(dials):
    allow_unattended()
    return dials.add("cart")


def test_a_fresh_install_changes_nothing_without_a_person(dials):
    dials.add("cart")
    incident = diagnosed(turn("cart"), diagnosis={"confidence": 1.0})
    assert_asks(incident, dials, "not on the allow-list")


def test_an_allow_listed_runbook_fixes_verifies_and_says_why(dials, cart):
    incident = diagnosed(turn("cart"))
    run_jobs(*FIXING)

    assert events(incident) == ["autonomy_auto", "execution_done", "verify_passed"]
    assert dials.record == ["turn cart 1"]
    decisions = incident.plans.get().decisions.all()
    assert [(each.stage, each.mode) for each in decisions] == [
        ("planning", "auto"),
        ("acting", "auto"),
    ]
    assert all("is reviewed and on the allow-list" in str(each) for each in decisions)


@pytest.mark.parametrize(
    ("step", "options", "because"),
    [
        (turn("cart"), {"trusted": False}, "is not reviewed"),
        (turn("cart"), {"runbook": "another"}, "not on the allow-list"),
        (turn("cart"), {"checked": []}, "No check of the diagnosis holds on cart"),
        (turn("cart"), {"diagnosis": {"confidence": 0.84}}, "is under the 0.85"),
        (turn("cart"), {"diagnosis": {"source": "agent"}}, "comes from a model"),
        (turn("cart"), {"diagnosis": {"source": "similar"}}, "comes from a past incident"),
        (turn("cart"), {"diagnosis": {"source": "person", "confidence": 0}}, "a responder"),
        (turn("cart", danger="high"), {}, "high risk never runs unattended"),
        (turn("cart", touches=11), {}, "limit for an unattended fix is 10"),
    ],
)
def test_any_doubt_asks_a_person(dials, cart, step, options, because):
    assert_asks(diagnosed(step, **options), dials, because)


def test_an_action_for_admins_only_never_runs_unattended(dials, cart, monkeypatch):
    monkeypatch.setattr(TurnDial, "required_role", lambda *_: Role.ADMIN)
    assert_asks(diagnosed(turn("cart")), dials, "needs the admin role")


def test_a_check_on_another_replica_does_not_vouch_for_this_one(dials):
    allow_unattended()
    dials.add("cart-1", service="cart", host="a")
    dials.add("cart-2", service="cart", host="b")
    assert_asks(diagnosed(turn("cart-2"), checked=["cart-1"]), dials, "holds on cart-2 itself")


def test_the_allow_list_can_be_held_to_some_targets(dials):
    dials.add("cart")
    allow_unattended(targets=["search"])
    assert_asks(diagnosed(turn("cart")), dials, "not on the allow-list for these targets")


def test_an_entry_for_any_target_takes_discovered_ones_only_if_it_says_so():
    found = Target(name="shop-cart", discovered=True)
    assert AllowedRunbook().covers(Target(name="cart"))
    assert not AllowedRunbook().covers(found)
    assert AllowedRunbook(include_discovered=True).covers(found)
    assert AllowedRunbook(targets=["shop-cart"]).covers(found)
    assert not AllowedRunbook(targets=["cart"], include_discovered=True).covers(found)


def test_an_alert_about_the_monitoring_is_never_acted_on_unattended(dials, cart):
    incident = diagnosed(turn("cart"))
    attach_alert(incident, "DatasourceNoData", about_monitoring=True)
    assert_asks(incident, dials, "about the monitoring itself")


def test_alerts_that_may_be_silenced_are_not_acted_on_unattended(dials, cart):
    incident = diagnosed(turn("cart"))
    attach_alert(incident, quiet="silences_unknown")
    assert_asks(incident, dials, "Its alerts were only read")


def test_facts_in_conflict_block_an_unattended_fix(dials, cart):
    incident = diagnosed(turn("cart"))
    seen = store.current(incident.pk)
    for name in ("cart", "search"):
        said = {store.Field.SERVICE: name}
        store.commit(seen, store.statements(seen, said, source=store.Source.PERSON, author=name))
    assert_asks(incident, dials, "is in conflict")


@pytest.mark.parametrize(
    ("steps", "options", "because"),
    [
        ([], {}, "No fix is proposed"),
        ([], {"diagnosis": {"proposal": None}}, "No fix is proposed"),
        ([], {"diagnosis": {"proposal": {"shell": "reboot"}}}, "not valid: shell"),
        ([turn("cart")], {"diagnosis": {"confirmed": False}}, "No cause is confirmed"),
        ([turn("cart", action="explode")], {}, "'explode' is not an action"),
        ([turn("cart", touches="many")], {}, "arguments of turn_dial are wrong: touches"),
        ([turn("nowhere")], {}, "No folder target is registered as 'nowhere'"),
        ([turn("${labels.dial}")], {}, "no value for ${labels.dial}"),
        ([turn("cart", touches=101)], {}, "the limit is 100"),
        ([turn("cart")], {"diagnosis": {"confidence": 0.7}}, "is under the 0.8"),
    ],
)
def test_what_cannot_be_planned_or_allowed_is_handed_over(dials, cart, steps, options, because):
    assert_handed_over(diagnosed(*steps, **options), dials, because)


def test_a_target_without_write_access_is_handed_over(dials):
    dials.add("cart", write_connection=None)
    assert_handed_over(diagnosed(turn("cart")), dials, "has no write connection")


def test_a_target_that_does_not_answer_is_handed_over(dials, cart):
    incident = diagnosed(turn("cart"))
    cart.unplug()
    assert_handed_over(incident, dials, "cart does not answer")


def test_a_staging_source_cannot_reach_a_production_target(dials, cart):
    staging = Source.objects.create(name="test-bed", kind="alertmanager", environment="staging")
    incident = diagnosed(turn("cart"))
    # Whatever its labels say.
    attach_alert(incident, source=staging, environment="production")
    assert_handed_over(incident, dials, "speaks for staging, and cart is in production")


def test_an_alert_labelled_staging_cannot_reach_a_production_target(dials, cart):
    incident = diagnosed(turn("cart"))
    attach_alert(incident, environment="staging")
    assert_handed_over(incident, dials, "cart is in production, and this is about staging")


def test_a_confined_source_cannot_reach_past_its_resources(dials, cart):
    source = Source.objects.create(name="t", kind="alertmanager", confined_to={"service": ["s*"]})
    incident = diagnosed(turn("cart"))
    attach_alert(incident, source=source, service="search")
    assert_handed_over(incident, dials, "cart is outside what t may report on")


def test_shadow_mode_records_what_it_would_have_done(dials, cart):
    set_policy(shadow_mode=True)
    incident = diagnosed(turn("cart"))
    assert_handed_over(incident, dials, "Shadow mode")
    plan = incident.plans.get()
    assert (plan.summary, plan.decisions.get().mode) == ("Turn cart to 1.", Mode.AUTO)


@pytest.mark.parametrize("allows_approved", [False, True])
def test_a_freeze_window_stops_a_fix(dials, cart, allows_approved):
    now = clock.now()
    FreezeWindow.objects.create(
        name="sale", starts_at=now, ends_at=now + timedelta(days=1), allows_approved=allows_approved
    )
    expect = assert_asks if allows_approved else assert_handed_over
    expect(diagnosed(turn("cart")), dials, "freeze window sale")


def test_a_weekly_freeze_keeps_to_the_local_clock_and_its_environment():
    friday_five_in_winter = datetime(2026, 1, 2, 16, tzinfo=UTC)
    window = FreezeWindow(
        starts_at=friday_five_in_winter,
        ends_at=friday_five_in_winter + timedelta(hours=1),
        repeat="weekly",
        time_zone="Europe/Berlin",
        environment="Production",
    )
    in_summer = datetime(2026, 7, 3, 15, 30, tzinfo=UTC)
    assert window.covers("production", in_summer)
    assert not window.covers("staging", in_summer)
    assert not window.covers("production", in_summer + timedelta(hours=1))
    assert not window.covers("production", friday_five_in_winter - timedelta(weeks=1))


@pytest.mark.parametrize(("own", "wait"), [("0", 5), ("1h", 60)])
def test_a_second_fix_within_the_cooldown_asks(dials, cart, timeline, own, wait):
    diagnosed(turn("cart", 1))
    run_jobs(*FIXING)
    timeline.jump(minutes=wait - 1)
    early = diagnosed(turn("cart", 2), cooldown=own)
    run_jobs(*FIXING)
    timeline.jump(minutes=2)
    diagnosed(turn("cart", 3), cooldown=own)
    run_jobs(*FIXING)

    assert "cooldown" in str(early.plans.get().decisions.get())
    assert dials.record == ["turn cart 1", "turn cart 3"]


def test_plans_allowed_at_once_cannot_together_pass_the_site_wide_rate(dials):
    allow_unattended()
    set_policy(max_actions_per_hour=2)
    incidents = [diagnosed(turn(dials.add(f"dial-{n}").target.name)) for n in range(3)]
    run_jobs(*FIXING)

    assert dials.record == ["turn dial-0 1", "turn dial-1 1"]
    assert fresh(incidents[2]).status == Status.ESCALATED
    assert "past its limit of 2" in incidents[2].status_reason


def test_the_steps_that_a_running_plan_has_left_count_towards_the_rate(dials, cart):
    set_policy(max_actions_per_hour=2)
    dials.add("search")
    first, second = diagnosed(turn("cart", 1), turn("cart", 2)), diagnosed(turn("search"))
    run_jobs(stages.PLAN)
    dials.at("after", "turn cart 1", lambda: execute(second.pk))
    execute(first.pk)
    assert dials.record == ["turn cart 1", "turn cart 2"]


@pytest.mark.parametrize(
    "record",
    [
        PolicySettings(low_auto_from=0.5),
        PolicySettings(low_auto_from=85),
        PolicySettings(low_approval_from=None),
        PolicySettings(high_auto_from=0.99, two_people_for_high_risk=True),
        PolicySettings(approval_timeout=timedelta(0)),
        FreezeWindow(name="f", starts_at="2026-01-02T00:00Z", ends_at="2026-01-01T00:00Z"),
    ],
)
def test_a_policy_that_makes_no_sense_is_refused(db, record):
    with pytest.raises(ValidationError):
        record.full_clean()


@pytest.mark.parametrize("targets", [["nowhere"], "cart"])
def test_the_allow_list_takes_only_a_list_of_registered_targets(db, targets):
    with pytest.raises(ValidationError, match="targets"):
        allow_unattended(targets=targets).full_clean()


cases = st.builds(
    Case,
    confidence=st.floats(0, 1) | st.sampled_from([0.95, float("nan")]),
    risk=st.sampled_from(Risk),
    source=st.just(Diagnosis.Source.RUNBOOK) | st.sampled_from(Diagnosis.Source),
    trusted=st.booleans(),
    allow_listed=st.booleans(),
    unchecked=st.sampled_from([(), ("cart",)]),
    about_monitoring=st.booleans(),
)


@given(cases)
def test_unattended_exactly_when_every_condition_is_met(case):
    mode, reasons = decide(case_limits(case, PolicySettings()))
    assert reasons
    assert (mode is Mode.AUTO) == (
        case.source == Diagnosis.Source.RUNBOOK
        and case.trusted
        and case.allow_listed
        and not (case.unchecked or case.about_monitoring)
        and case.confidence >= {"low": 0.85, "medium": 0.9, "high": 2}[case.risk]
    )
