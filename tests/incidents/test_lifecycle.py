from datetime import timedelta
from functools import partial

import pytest
from django.db import connection

from aiops.accounts.access import actor_for
from aiops.audit.models import AuditEntry
from aiops.core import clock
from aiops.core.errors import ForbiddenError
from aiops.jobs.models import Job
from incidents import actions, lifecycle, stages
from incidents.catalog.models import Team
from incidents.lifecycle import IllegalTransitionError, transition, try_transition
from incidents.models import Incident
from incidents.states import Event, Status
from tests.support.incidents import incident_in
from tests.support.jobs import race
from tests.support.people import make_user

pytestmark = pytest.mark.django_db

TABLE = """
detected | preprocess_start | triaging
triaging | preprocess_done | investigating
investigating | rca_confirmed | rca_ready
investigating | rca_insufficient | escalated
investigating rca_ready resolved | new_alert_merged | investigating
rca_ready | autonomy_auto autonomy_approval | remediating
rca_ready | autonomy_denied autonomy_handoff | escalated
remediating | execution_done | verifying
remediating | execution_failed | escalated
verifying | verify_passed | resolved
verifying | verify_failed | escalated
resolved | pullback_exhausted | escalated
escalated | human_resolved | resolved
detected triaging investigating | timed_out human_took_over | escalated
rca_ready remediating verifying | timed_out human_took_over | escalated
triaging investigating rca_ready escalated | alerts_cleared merged_away | resolved
rca_ready | rca_rejected | investigating
remediating | plan_outdated | rca_ready
escalated | human_retried | investigating
escalated | human_diagnosed | rca_ready
escalated | human_fixed | verifying
resolved | human_reopened | escalated
"""
LEGAL = {
    (state, event): target.strip()
    for states, events, target in (row.split("|") for row in TABLE.strip().splitlines())
    for state in states.split()
    for event in events.split()
}


def transitions_of(incident):
    entries = AuditEntry.objects.filter(incident_id=incident.pk, kind="transition").order_by("pk")
    return list(entries.values_list("before", "event", "after"))


@pytest.mark.parametrize("state", Status.values)
def test_every_pair_of_state_and_event_does_what_the_table_says(state):
    for event in Event:
        incident = incident_in(state)
        if target := LEGAL.get((state, event)):
            transition(incident.pk, event)
            assert transitions_of(incident) == [(state, event, target)]
        else:
            with pytest.raises(IllegalTransitionError):
                transition(incident.pk, event)
            assert try_transition(incident.pk, event) is None
            assert transitions_of(incident) == []
            assert not Job.objects.filter(key=incident.pk).exists()
        incident.refresh_from_db()
        assert incident.status == (target or state)


def test_the_status_cannot_be_assigned():
    with pytest.raises(AttributeError):
        incident_in().status = Status.RESOLVED


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("state", "rivals"),
    [
        (Status.RCA_READY, [Event.AUTONOMY_APPROVAL, Event.AUTONOMY_DENIED]),
        (Status.VERIFYING, [Event.VERIFY_PASSED, Event.TIMED_OUT]),
        (Status.INVESTIGATING, [Event.RCA_CONFIRMED] * 4),
    ],
)
def test_of_competing_events_exactly_one_wins_and_the_audit_agrees(state, rivals):
    for _ in range(8):
        incident = incident_in(state)

        results = race(*(partial(transition, incident.pk, event) for event in rivals))

        (winner,) = [result for result in results if isinstance(result, Incident)]
        assert sum(isinstance(r, IllegalTransitionError) for r in results) == len(rivals) - 1
        incident.refresh_from_db()
        assert transitions_of(incident) == [(state, winner.last_event, incident.status)]


def test_state_audit_and_next_job_commit_together_or_not_at_all(monkeypatch):
    incident = incident_in(Status.INVESTIGATING)
    monkeypatch.setattr("aiops.jobs.queue.enqueue_all", lambda _: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        transition(incident.pk, Event.RCA_CONFIRMED)

    incident.refresh_from_db()
    assert (incident.status, transitions_of(incident)) == (Status.INVESTIGATING, [])


def test_work_from_before_a_round_trip_cannot_move_the_incident():
    incident = incident_in(Status.INVESTIGATING)
    transition(incident.pk, Event.NEW_ALERT_MERGED)

    assert try_transition(incident.pk, Event.RCA_CONFIRMED, version=incident.version) is None


def test_news_never_extends_the_deadline(timeline):
    incident = lifecycle.open_incident("Slow checkout")
    transition(incident.pk, Event.PREPROCESS_START)
    transition(incident.pk, Event.PREPROCESS_DONE)
    for _ in range(2):
        timeline.run_for(stages.DEADLINE, minutes=7)
        transition(incident.pk, Event.RCA_CONFIRMED)
        transition(incident.pk, Event.NEW_ALERT_MERGED)

    timeline.run_for(stages.DEADLINE, minutes=2)

    assert transitions_of(incident)[-1] == ("investigating", "timed_out", "escalated")


def test_an_extended_deadline_holds_until_its_new_time(timeline):
    incident = lifecycle.open_incident("Slow checkout")
    lifecycle.extend_deadline(incident.pk, clock.now() + timedelta(hours=1))

    timeline.run_for(stages.DEADLINE, minutes=59)
    assert transitions_of(incident) == []
    timeline.run_for(stages.DEADLINE, minutes=2)
    assert transitions_of(incident) == [("detected", "timed_out", "escalated")]


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ("open", "detected"),
        ("mitigated", "remediating"),
        ("Closed", "resolved"),
        ("suppressed", "escalated"),
        ("wontfix", "detected"),
    ],
)
def test_legacy_states_are_read_as_todays(stored, read):
    incident = incident_in()
    with connection.cursor() as cursor:
        cursor.execute("UPDATE incidents_incident SET status = %s", [stored])

    assert Incident.objects.get(pk=incident.pk).status == read


def test_resolving_a_working_incident_takes_it_over_first(responder):
    incident = incident_in(Status.REMEDIATING)

    actions.resolve(incident.pk, actor=responder, conclusion="Fixed by hand")

    assert [event for _, event, _ in transitions_of(incident)] == [
        "human_took_over",
        "human_resolved",
    ]


def test_a_confined_responder_acts_only_where_the_team_is_affected():
    ours, theirs = Team.objects.create(name="ours"), Team.objects.create(name="theirs")
    actor = actor_for(make_user("confined", teams=[ours]))
    incident = incident_in(team=theirs)

    with pytest.raises(ForbiddenError):
        actions.take_over(incident.pk, actor=actor)
    incident.affected_teams.add(ours)
    assert actions.take_over(incident.pk, actor=actor).held_by_id == actor.user_id
