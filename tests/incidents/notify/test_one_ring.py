"""One fault rings a person once, and a critical one until somebody answers."""

from datetime import timedelta

import pytest

from aiops.audit.models import AuditEntry
from aiops.core import clock
from incidents import actions
from incidents.alerts.ingest.reports import report_incident
from incidents.alerts.models import Silence
from incidents.alerts.silences import silence_incident
from incidents.facts import corrections
from incidents.facts.rules import Field
from incidents.states import Event
from remediation import approvals
from tests.support.alerts import resolve
from tests.support.paged_incidents import (
    PAGING,
    TRIAGED,
    alerting,
    awaiting_approval,
    change,
    move,
    open_incident,
    propose_cleaning,
    settle,
    team,
)
from tests.support.paging import make_channel, make_route


def rung(phones):
    return len(phones.rings("first")), len(phones.rings("second"))


def acknowledge(incident, actor):
    actions.acknowledge(incident.pk, actor=actor)
    settle()


def test_a_hand_over_updates_the_page_and_leaves_the_acknowledgement(
    source, phones, two_levels, wait, responder
):
    incident = alerting(source).incident
    acknowledge(incident, responder)
    wait(seconds=30)

    move(incident, Event.RCA_INSUFFICIENT, reason="No runbook matched.")
    wait(minutes=25)

    assert rung(phones) == (1, 0)
    assert "No runbook matched." in phones.news("first")[-1]
    incident.refresh_from_db()
    assert incident.acknowledged_by == responder.name


def test_a_hand_over_does_not_put_off_the_next_level(source, phones, two_levels, wait):
    incident = alerting(source).incident
    wait(minutes=9)

    move(incident, Event.RCA_INSUFFICIENT)
    wait(seconds=61)

    assert rung(phones) == (1, 1)


def test_channels_that_cannot_update_get_only_the_cause_and_a_phone_not_even_that(
    phones, spool, responder
):
    sms = make_channel("sms", "apprise", url=phones.url.replace("http:", "json:") + "/sms")
    pd = make_channel("pd", "pagerduty", address=f"{phones.url}/pd", routing_key="R0" * 16)
    make_route(team(), [sms, pd])
    incident = awaiting_approval()

    approvals.deny(approvals.pending_request(incident.pk).pk, actor=responder, reason="No.")
    change(incident)

    assert (incident.status, incident.acknowledged_by) == ("escalated", responder.name)
    assert len(phones.taken["sms"]) == 1
    sent = [it.json for it in phones.taken["pd"]]
    assert [it["event_action"] for it in sent] == ["trigger", "trigger", "acknowledge"]
    assert ["Old logs" in it["payload"]["summary"] for it in sent[:2]] == [False, True]


def test_a_request_that_goes_unseen_rings_and_at_its_time_out_the_next_level(
    phones, two_levels, spool, responder, timeline
):
    incident = open_incident(service="checkout")
    move(incident, *TRIAGED)
    acknowledge(incident, responder)

    propose_cleaning(incident)
    timeline.run_for(*PAGING, approvals.TIME_OUT, minutes=7)
    assert (rung(phones), incident.acknowledged_by) == ((1, 0), responder.name)
    timeline.run_for(*PAGING, approvals.TIME_OUT, minutes=1)
    assert phones.rings("first")[1].startswith("Approval needed: Delete 1 file")
    acknowledge(incident, responder)
    timeline.run_for(*PAGING, approvals.TIME_OUT, minutes=8)

    assert rung(phones) == (2, 1)
    assert phones.news("second") == ["Passed on: Nobody has answered the request for approval."]


def test_a_request_that_was_acknowledged_is_not_unseen(
    phones, two_levels, spool, responder, timeline
):
    acknowledge(awaiting_approval(), responder)

    timeline.run_for(*PAGING, approvals.TIME_OUT, minutes=14)

    assert rung(phones) == (1, 0)


def test_a_team_that_is_reached_later_answers_for_itself(phones, two_levels, wait, responder):
    make_route(
        team("search"), phones.channel("search"), phones.channel("boss"), phones.channel("top")
    )
    incident = open_incident()
    acknowledge(incident, responder)

    incident.affected_teams.add(team("search"))
    change(incident)
    assert incident.acknowledged_by == responder.name
    wait(minutes=11)
    acknowledge(incident, responder)
    wait(minutes=11)

    assert rung(phones) == (1, 0)
    assert [len(phones.rings(name)) for name in ("search", "boss", "top")] == [1, 1, 0]


def test_the_route_repeats_until_a_critical_alert_is_acknowledged(
    source, phones, two_levels, wait, responder
):
    incident = alerting(source).incident

    wait(minutes=41)
    assert rung(phones) == (3, 2)
    acknowledge(incident, responder)
    wait(minutes=21)

    assert rung(phones) == (3, 2)


def test_a_warning_is_not_repeated(source, phones, wait):
    phones.route_to(team(), "warning")
    alerting(source, severity="warning")

    wait(minutes=25)

    assert phones.rings("shop") == ["New incident"]
    assert AuditEntry.objects.filter(event="levels_exhausted").count() == 1


def test_a_repeat_leaves_pagerduty_to_its_own_policy_and_piles_up_nowhere(source, phones, wait):
    pd = make_channel("pd", "pagerduty", address=f"{phones.url}/pd", routing_key="R0" * 16)
    make_route(team(), [pd, phones.channel("first")], phones.channel("second"))
    phones.refusing["second"] = 503, {}
    alerting(source)

    wait(minutes=41)
    phones.refusing.clear()
    wait(minutes=3)

    assert (len(phones.taken["pd"]), len(phones.news("second"))) == (1, 1)
    assert len(phones.rings("first")) > 2


def test_recovery_stops_the_escalation_and_firing_again_resumes_it(
    source, phones, two_levels, wait
):
    alert = alerting(source)
    wait(minutes=8)
    resolve(source, alert)

    wait(minutes=4)
    assert rung(phones) == (1, 0)
    alerting(source)

    assert rung(phones) == (1, 1)


def test_a_warning_that_recovers_before_it_has_paged_rings_nobody(source, phones, wait):
    phones.route_to(team(), "warning")
    alert = alerting(source, severity="warning")
    resolve(source, alert)

    wait(seconds=30)
    move(alert.incident, Event.RCA_INSUFFICIENT)

    assert not phones.taken


def test_a_failed_fix_rings_although_the_alerts_have_recovered(source, phones, two_levels, wait):
    alert = alerting(source)
    wait(seconds=30)
    resolve(source, alert)

    move(alert.incident, Event.RCA_CONFIRMED, Event.AUTONOMY_AUTO, Event.EXECUTION_FAILED)

    assert rung(phones) == (2, 0)


def test_a_silence_on_every_alert_stops_the_route_until_it_ends(source, phones, two_levels, wait):
    def silence(name):
        ends_at = clock.now() + timedelta(minutes=25)
        Silence.objects.create(matchers=f"alertname={name}", starts_at=clock.now(), ends_at=ends_at)

    alerting(source)
    alerting(source, alertname="Slow")
    silence("Down")
    wait(minutes=11)
    assert rung(phones) == (1, 1)

    silence("Slow")
    wait(minutes=13)
    assert rung(phones) == (1, 1)
    wait(minutes=3)
    assert rung(phones) == (2, 1)


def test_a_silenced_incidents_request_times_out_without_a_ring(
    source, phones, two_levels, spool, wait, timeline, responder
):
    incident = alerting(source).incident
    wait(seconds=30)
    propose_cleaning(incident)

    silence_incident(incident.pk, actor=responder, duration=timedelta(hours=1), comment="")
    timeline.run_for(*PAGING, approvals.TIME_OUT, minutes=31)

    incident.refresh_from_db()
    assert (incident.last_event, rung(phones)) == ("autonomy_denied", (1, 0))


def test_a_report_is_stopped_only_by_its_own_silence(phones, two_levels, wait, responder):
    hour = timedelta(hours=1)
    Silence.objects.create(matchers="team=shop", starts_at=clock.now(), ends_at=clock.now() + hour)
    incident = report_incident("Down", actor=responder, severity="critical", team=team())
    settle()

    silence_incident(incident.pk, actor=responder, duration=hour, comment="")
    wait(minutes=11)

    assert rung(phones) == (1, 0)


class TestAMoreSevereAlertRings:
    @pytest.fixture(autouse=True)
    def route(self, phones):
        phones.route_to(team())

    def test_after_an_acknowledgement_during_triage(self, source, phones, responder):
        acknowledge(alerting(source, alertname="Slow", severity="warning").incident, responder)

        alerting(source)

        assert phones.rings("shop") == ["Got worse: It was warning and is now critical."]

    def test_after_a_person_lowered_the_severity(self, source, phones, wait, responder):
        incident = alerting(source, alertname="Slow", severity="warning").incident
        wait(seconds=30)
        corrections.correct(incident.pk, Field.SEVERITY, "info", actor=responder)
        acknowledge(incident, responder)

        alerting(source)
        change(incident)

        assert phones.rings("shop") == ["Got worse: A new critical alert is firing."]

    def test_after_the_first_critical_one_recovered_unless_it_is_that_one(
        self, source, phones, responder
    ):
        alerting(source, alertname="Slow", severity="warning")
        for _ in range(2):
            alert = alerting(source)
            acknowledge(alert.incident, responder)
            resolve(source, alert)
            settle()
        assert len(phones.rings("shop")) == 1

        alerting(source, alertname="DataLoss")

        assert phones.rings("shop")[1:] == ["Got worse: A new critical alert is firing."]
