import json
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from aiops.accounts.access import actor_for
from aiops.core import clock
from aiops.core.roles import SYSTEM
from aiops.queries import figures as module
from aiops.queries.figures import Share, figures
from incidents import lifecycle
from incidents.catalog.models import Team
from incidents.investigation.models import Exchange
from incidents.states import Event, Status
from remediation.models import Execution
from tests.support.alerts import member, send
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs
from tests.support.people import make_user

pytestmark = pytest.mark.django_db


def test_each_figure_comes_with_its_count(console, source):
    send(source, *(member(service="cart", pod=str(number)) for number in range(10)))
    start = clock.now() - timedelta(hours=1)
    for minutes, tier in ((2, 1), (4, 1), (30, 3)):
        end = start + timedelta(minutes=minutes)
        incident_in(Status.RESOLVED, created_at=start, resolved_at=end, tier=tier)
    incident_in(created_at=start, acknowledged_at=start + timedelta(seconds=50))
    incident_in(Status.RESOLVED, created_at=start - timedelta(days=40), tier=1)

    page = console.get("/insights/")

    found = page.context["figures"]
    assert (found.to_resolve.median, found.to_resolve.incidents) == (timedelta(minutes=4), 3)
    assert found.to_acknowledge.incidents == 0, "nobody was paged"
    assert (found.runbook_hits, found.noise_removed) == (Share(2, 3), Share(9, 10))
    assert (found.incidents, found.by_status[Status.RESOLVED]) == (5, 3)
    tiers = json.loads(page.context["tier_chart"])["series"]
    assert [sum(tier["values"]) for tier in tiers] == [2, 0, 1]
    assert "2 of 3 investigated" in page.text
    assert console.get("/insights/?days=90").context["figures"].runbook_hits == Share(3, 4)


def test_the_time_in_a_state_is_the_median_over_incidents_that_have_left_it(timeline):
    for hours in (1, 2, 9):
        incident = lifecycle.open_incident("Cart is down")
        for event in (Event.TIMED_OUT, Event.HUMAN_RETRIED, Event.TIMED_OUT, Event.HUMAN_RESOLVED):
            lifecycle.transition(incident.pk, event)
            timeline.jump(hours=hours)
    lifecycle.transition(lifecycle.open_incident("Still escalated").pk, Event.TIMED_OUT)

    time_in = figures(SYSTEM, 7).time_in

    escalated = time_in[Status.ESCALATED]
    assert (escalated.median // timedelta(hours=1), escalated.incidents) == (4, 3)
    assert time_in[Status.VERIFYING].median is None


def test_a_day_is_the_reader_s_day():
    zone = ZoneInfo("Asia/Shanghai")
    midnight = datetime.combine(clock.now().astimezone(zone).date(), time.min, zone)
    for seconds in (-1, 0, 0):
        incident_in(created_at=midnight + timedelta(seconds=seconds))

    with timezone.override(zone):
        yesterday, today = figures(SYSTEM, 7).by_day[-2:]

    assert (yesterday.incidents, today.incidents, today.day) == (1, 2, midnight.date())


def test_of_many_incidents_all_are_counted_and_a_sample_is_timed(console, monkeypatch):
    monkeypatch.setattr(module, "MOST_TIMED", 3)
    for _ in range(5):
        incident_in(Status.RESOLVED, resolved_at=clock.now())

    page = console.get("/insights/")

    assert (page.context["figures"].incidents, page.context["figures"].to_resolve.incidents) == (
        5,
        3,
    )
    assert "random sample" in page.text


def test_fixes_and_cost_count_only_for_who_may_see_the_incident(console, awaiting_approval):
    console.post(f"/approvals/{awaiting_approval.plans.get().request.pk}/approve/")
    run_jobs()
    Execution.objects.update(state="verified")
    Exchange.objects.create(
        incident=awaiting_approval,
        at=clock.now(),
        request=[],
        input_tokens=7,
        output_tokens=2,
        cost=3,
    )
    insider = actor_for(make_user("in", teams=[awaiting_approval.team]))
    outsider = actor_for(make_user("out", teams=[Team.objects.create(name="other")]))
    reached = Team.objects.create(name="reached")
    awaiting_approval.affected_teams.add(reached, awaiting_approval.team)
    neighbour = actor_for(make_user("near", teams=[reached]))

    def seen(actor):
        found = figures(actor, 7)
        return found.incidents, found.fixes_verified, found.model_tokens, found.model_cost

    assert seen(SYSTEM) == seen(insider) == seen(neighbour) == (1, Share(1, 1), 9, 3)
    assert seen(outsider) == (0, Share(0, 0), 0, 0)
