from functools import partial

import pytest
from django.contrib.auth.models import User

from aiops.accounts.access import actor_for
from aiops.accounts.models import Profile
from aiops.audit.models import AuditEntry
from aiops.core.errors import ConflictError, ForbiddenError
from aiops.core.roles import Actor, Role
from incidents import actions, lifecycle, stages
from incidents.catalog.models import Service, Team
from incidents.facts.corrections import correct
from incidents.facts.rules import Field
from incidents.states import Event, Status
from remediation import approvals
from remediation.approvals import approve, deny, pending_request
from remediation.policy import controls
from tests.support.fixes import (
    FIXING,
    TurnDial,
    awaiting_approval,
    events,
    fresh,
    set_policy,
    turn,
)
from tests.support.jobs import race, run_jobs
from tests.support.people import make_user

APPROVAL = AuditEntry.Kind.APPROVAL


@pytest.fixture
def cart(dials):
    return dials.add("cart")


def test_an_approved_fix_runs_once_and_a_second_tap_changes_nothing(dials, cart, approver):
    incident, request = awaiting_approval(turn("cart"))
    approve(request.pk, actor=approver)
    for again in (approve, deny):
        with pytest.raises(ConflictError, match=r"approved \(approver\)"):
            again(request.pk, actor=approver)
    run_jobs(*FIXING)

    assert events(incident) == ["autonomy_approval", "execution_done", "verify_passed"]
    assert dials.record == ["turn cart 1"]


def test_only_the_execution_opens_the_write_credentials(cart, approver, monkeypatch):
    opened = []
    monkeypatch.setattr(type(cart.target.connection), "secrets", lambda own: opened.append(own))
    _, request = awaiting_approval(turn("cart"))
    approve(request.pk, actor=approver)
    assert opened == []
    run_jobs(*FIXING)
    assert opened == [cart.target.write_connection]


def test_a_denial_escalates_with_its_reason(dials, cart, responder):
    incident, request = awaiting_approval(turn("cart"))
    deny(request.pk, actor=responder, reason="Not during the sale")
    run_jobs(*FIXING)

    assert events(incident) == ["autonomy_denied"]
    assert fresh(incident).status_reason == "Not during the sale"
    assert dials.record == []


def test_approving_needs_the_role_that_the_action_asks_for(cart, responder, approver, monkeypatch):
    monkeypatch.setattr(TurnDial, "required_role", lambda *_: Role.ADMIN)
    _, request = awaiting_approval(turn("cart"))
    for actor in (responder, approver):
        with pytest.raises(ForbiddenError):
            approve(request.pk, actor=actor)
    assert approve(request.pk, actor=actor_for(make_user("root", Role.ADMIN))).state == "approved"


def test_a_confined_approver_has_no_say_over_another_teams_service(cart):
    ours, theirs = Team.objects.create(name="web"), Team.objects.create(name="shop")
    Service.objects.create(name="cart", team=theirs)
    incident, request = awaiting_approval(turn("cart"))
    actor = actor_for(make_user("wen", Role.APPROVER, [ours]))
    with pytest.raises(ForbiddenError, match="another team's"):
        approve(request.pk, actor=actor)
    incident.affected_teams.add(ours)
    with pytest.raises(ForbiddenError, match="cart belongs to shop"):
        approve(request.pk, actor=actor)


def test_high_risk_can_need_two_different_people(dials, cart, approver):
    set_policy(two_people_for_high_risk=True)
    _, request = awaiting_approval(turn("cart", danger="high"))

    assert approve(request.pk, actor=approver).state == "pending"
    with pytest.raises(ConflictError, match="second person"):
        approve(request.pk, actor=Actor("their token", Role.APPROVER, approver.user_id))
    with pytest.raises(ForbiddenError, match="belongs to nobody"):
        approve(request.pk, actor=Actor("token ci", Role.APPROVER))
    run_jobs(*FIXING)
    assert dials.record == []

    second = actor_for(make_user("li", Role.APPROVER))
    assert approve(request.pk, actor=second).decided_by == "approver and li"
    run_jobs(*FIXING)
    assert dials.record == ["turn cart 1"]


def test_silence_pages_the_next_level_and_then_denies(dials, cart, timeline, monkeypatch):
    paged = []
    monkeypatch.setattr(approvals, "page_next_level", lambda *page: paged.append(page))
    incident, _ = awaiting_approval(turn("cart"))

    timeline.run_for(*FIXING, minutes=14)
    assert paged == []
    timeline.run_for(*FIXING, minutes=15)
    assert len(paged) == 1
    assert pending_request(incident.pk)
    timeline.run_for(*FIXING, minutes=5)

    assert events(incident) == ["autonomy_denied"]
    assert events(incident, APPROVAL)[1:] == ["approval_overdue", "approval_expired"]
    assert dials.record == []


def test_a_request_expires_even_if_no_job_has_run(cart, approver, timeline):
    _, request = awaiting_approval(turn("cart"))
    timeline.jump(minutes=31)
    with pytest.raises(ConflictError, match="expired"):
        approve(request.pk, actor=approver)


def test_an_old_request_cannot_approve_the_next_plan(dials, cart, approver):
    incident, old = awaiting_approval(turn("cart"))
    lifecycle.transition(incident.pk, Event.NEW_ALERT_MERGED)
    assert pending_request(incident.pk) is None
    lifecycle.transition(incident.pk, Event.RCA_CONFIRMED)
    with pytest.raises(ConflictError, match="withdrawn"):
        approve(old.pk, actor=approver)
    run_jobs(*FIXING)

    old.refresh_from_db()
    assert old.state == "void"
    assert pending_request(incident.pk) not in (None, old)
    assert dials.record == []


def test_an_approval_binds_the_plan(cart, approver):
    _, request = awaiting_approval(turn("cart"))
    request.plan.steps.update(args={"to": 99})
    with pytest.raises(ConflictError, match="not the one that approval was asked for"):
        approve(request.pk, actor=approver)


@pytest.mark.parametrize(
    ("meanwhile", "because"),
    [
        (lambda i, a: correct(i.pk, Field.SERVICE, "search", actor=a), "A fact was corrected"),
        (lambda i, a: Profile.objects.update(role=Role.VIEWER), "may no longer approve"),
        (lambda i, a: User.objects.update(is_active=False), "may no longer approve"),
        (lambda i, a: i.plans.get().steps.update(args={"to": 99}), "not the one"),
        (lambda i, a: controls.pause(actor=a), "paused by approver"),
        (lambda i, a: set_policy(low_approval_from=None, low_auto_from=None), "left to a person"),
        (lambda i, a: set_policy(shadow_mode=True), "Shadow mode"),
    ],
)
def test_everything_is_asked_again_just_before_acting(dials, cart, approver, meanwhile, because):
    incident, request = awaiting_approval(turn("cart"))
    approve(request.pk, actor=approver)
    meanwhile(incident, approver)
    run_jobs(*FIXING)

    assert fresh(incident).status == Status.ESCALATED
    assert because in incident.status_reason
    assert "Nothing was changed" in incident.status_reason
    assert dials.record == []


def test_a_corrected_fact_is_not_forgotten_when_the_target_has_drifted_too(cart, approver):
    incident, request = awaiting_approval(turn("cart"))
    approve(request.pk, actor=approver)
    correct(incident.pk, Field.SERVICE, "search", actor=approver)
    cart.value = 5
    run_jobs(*FIXING)
    assert events(incident) == ["autonomy_approval", "execution_failed"]


def test_a_request_outlasts_a_pause(dials, cart, approver):
    _, request = awaiting_approval(turn("cart"))
    controls.pause(actor=approver, reason="Migration")
    with pytest.raises(ConflictError, match="Migration"):
        approve(request.pk, actor=approver)
    controls.resume(actor=approver)
    approve(request.pk, actor=approver)
    run_jobs(*FIXING)
    assert dials.record == ["turn cart 1"]


@pytest.mark.django_db(transaction=True)
def test_of_approval_denial_time_out_and_take_over_exactly_one_wins(dials, approver, timeline):
    for round_ in range(8):
        name = dials.add(f"dial-{round_}").target.name
        incident, request = awaiting_approval(turn(name))
        timeline.jump(minutes=15)
        run_jobs(approvals.TIME_OUT)
        request.refresh_from_db()
        # The request runs out while the others are answering it.
        timeline.jump(seconds=(request.expires_at - approvals.clock.now()).total_seconds())
        timeline.jump(seconds=-0.01 * round_**2)
        calls = [
            partial(approve, request.pk, actor=approver),
            partial(approve, request.pk, actor=approver),
            partial(deny, request.pk, actor=approver),
            partial(approvals.time_out, incident.pk),
        ]
        if round_ % 2:
            calls.append(partial(actions.take_over, incident.pk, actor=approver))
        results = race(*calls)
        run_jobs(stages.PLAN, stages.EXECUTE, stages.VERIFY)

        assert all(isinstance(r, ConflictError) for r in results if isinstance(r, Exception))
        request.refresh_from_db()
        assert events(incident, APPROVAL)[2:] == [f"approval_{request.state}"]
        winner = {"approved": "autonomy_approval", "void": "human_took_over"}
        assert events(incident)[0] == winner.get(request.state, "autonomy_denied")
        ran = request.state == "approved" and "human_took_over" not in events(incident)
        assert dials.record.count(f"turn {name} 1") == ran
