"""Incidents that become one, by hand or by their cause, and the page that is held for that."""

import pytest

from aiops.commands.bulk import run_on_each
from aiops.core.errors import ConflictError
from aiops.core.roles import SYSTEM, Role
from aiops.workflows.investigation import responding
from aiops.workflows.investigation.diagnoses import store_diagnosis
from aiops.workflows.investigation.merging import merge_by_cause, merge_by_hand
from aiops.workflows.paging import calls
from incidents import actions
from incidents.alerts.triage.regrouping import split
from incidents.catalog.resource import Resource
from incidents.facts import corrections
from incidents.facts.rules import Field
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.notify import status
from incidents.notify.models import Page
from incidents.states import Event
from remediation import approvals
from tests.support.alerts import fire, resolve
from tests.support.console import logged_in
from tests.support.jobs import race
from tests.support.paged_incidents import alerting, move, propose_cleaning, settle, team
from tests.support.paging import make_channel, make_route
from tests.support.people import make_user
from tests.support.triage import assert_counts_are_true

CAUSE = "redis/cache-1/out of memory"


def fresh(incident):
    return Incident.objects.get(pk=incident.pk)


def traced(incident, cause=CAUSE):
    """As the ladder does after the look, where it has no fix to offer."""
    if not merge_by_cause(incident.pk, cause):
        move(incident, Event.RCA_INSUFFICIENT)
    settle()


def guess(incident, confirmed=False):
    blamed = Resource(service=fresh(incident).service)
    said = Conclusion(Diagnosis.Source.RANKER, f"{blamed} is it.", 0.9 * confirmed, blamed)
    store_diagnosis(fresh(incident), said, confirmed=confirmed)
    move(
        incident,
        *[Event.RCA_CONFIRMED, Event.AUTONOMY_HANDOFF] * confirmed or [Event.RCA_INSUFFICIENT],
    )


@pytest.fixture
def pair(source, wait):
    """Two warnings that are being investigated, the older first."""
    alerts = [alerting(source, name, severity="warning") for name in ("cart", "checkout")]
    wait(seconds=30)
    return [fresh(alert.incident) for alert in alerts]


class TestTheHeldPage:
    def test_a_second_symptom_is_merged_without_ringing(self, source, phones, two_levels, wait):
        first, second = (alerting(source, name).incident for name in ("cart", "search"))
        wait(seconds=1)
        assert {fresh(first).status, fresh(second).status} == {"investigating"}
        assert not status.unreached(SYSTEM)

        # The later one's look may end first.
        traced(second)
        wait(seconds=2)
        traced(first)
        wait(minutes=9)

        assert phones.rings("first") == ["New incident"]
        survivor = Incident.objects.open().get()
        assert survivor.alerts.count() == 2
        assert "traced to the same cause" in fresh(first).status_reason
        assert_counts_are_true()
        wait(minutes=1)
        assert len(phones.rings("second")) == 1

    def test_another_fault_rings_as_soon_as_that_is_known(self, source, phones, two_levels, wait):
        first, second = (alerting(source, name).incident for name in ("cart", "search"))
        wait(seconds=1)

        traced(first)
        assert len(phones.rings("first")) == 1
        traced(second, "")

        assert len(phones.rings("first")) == 2

    def test_it_waits_ten_seconds_at_most(self, source, phones, two_levels, wait):
        for name in ("cart", "search"):
            alerting(source, name)

        wait(seconds=11)

        assert phones.rings("first") == ["New incident"] * 2

    @pytest.mark.parametrize(
        "earlier", [{"severity": "warning"}, {"env": "staging"}, {"team": "other"}, {"age": 11}]
    )
    def test_only_a_recent_page_as_grave_to_the_same_people_holds_it(
        self, source, phones, wait, responder, earlier
    ):
        phones.route_to(team(), "warning")
        phones.route_to(team("other"))
        minutes = earlier.get("age", 1)
        first = alerting(source, "cart", **{k: v for k, v in earlier.items() if k != "age"})
        wait(seconds=31)
        actions.acknowledge(first.incident_id, actor=responder)
        wait(minutes=minutes)
        before = len(phones.rings("shop"))

        alerting(source, "search")

        assert len(phones.rings("shop")) == before + 1

    @pytest.mark.django_db(transaction=True)
    def test_of_two_that_open_together_one_rings(self, source, phones):
        phones.route_to(None)
        ids = [fire(source, service=it, severity="critical").incident_id for it in ("a", "b")]

        assert race(*(lambda pk=pk: calls.announce(pk) for pk in ids)) == [None, None]

        assert Page.objects.count() == 1


class TestByCause:
    def test_the_one_with_a_waiting_fix_survives_and_keeps_it(self, pair, spool, wait, approver):
        older, newer = pair
        assert not merge_by_cause(newer.pk, CAUSE)
        propose_cleaning(newer)

        assert merge_by_cause(older.pk, CAUSE)
        wait(minutes=6)

        assert fresh(newer).title == "Down on checkout"
        approvals.approve(approvals.pending_request(newer.pk).pk, actor=approver)
        assert fresh(newer).status == "remediating"

    def test_two_that_people_hold_stay_apart_and_one_is_never_taken(self, source, pair, responder):
        third = alerting(source, "search").incident
        for incident in pair:
            actions.take_over(incident.pk, actor=responder)

        assert [merge_by_cause(it.pk, CAUSE) for it in (third, *pair)] == [False] * 3

        assert set(Incident.objects.open()) == set(pair)

    def test_a_split_another_environment_or_no_cause_is_not_merged(self, source, responder):
        kept, moved = (alerting(source, "cart", alertname=name) for name in ("Down", "Slow"))
        split(kept.incident_id, [moved.pk], actor=responder)
        alerting(source, "search", env="staging")
        alerting(source, "mail", env="production")

        for cause in ("", CAUSE):
            assert not any(merge_by_cause(it.pk, cause) for it in Incident.objects.all())

        assert Incident.objects.open().count() == 4

    def test_a_cause_does_not_outlive_its_incident(self, source, pair, wait):
        older, newer = pair
        merge_by_cause(older.pk, CAUSE)
        resolve(source, *older.alerts.all())
        wait(minutes=6)
        alerting(source, "cart", severity="warning")

        assert not merge_by_cause(newer.pk, CAUSE)
        assert Incident.objects.open().count() == 2

    def test_an_acknowledgement_holds_but_not_for_a_team_that_has_not_answered(
        self, source, phones, two_levels, wait, responder
    ):
        make_route(team("search"), phones.channel("search"), phones.channel("boss"))
        theirs = alerting(source, "search", team="search").incident
        ours = alerting(source, "cart").incident
        actions.acknowledge(ours.pk, actor=responder)
        wait(seconds=30)

        traced(theirs)
        traced(ours)
        wait(minutes=11)

        assert fresh(theirs).acknowledged_by == responder.name
        rings = [len(phones.rings(name)) for name in ("first", "second", "search", "boss")]
        assert rings == [1, 0, 1, 1]

    @pytest.mark.parametrize("has_rung", [True, False])
    def test_a_rise_rings_once(self, source, phones, wait, responder, has_rung):
        make_route(team(), phones.channel("first"), phones.channel("second"), severity="warning")
        mild = alerting(source, "cart", severity="warning").incident
        wait(seconds=30)
        traced(mild)
        actions.acknowledge(mild.pk, actor=responder)
        settle()

        send = alerting if has_rung else fire
        grave = send(source, service="search", severity="critical", team="shop").incident
        assert merge_by_cause(grave.pk, CAUSE)
        wait(minutes=11)

        assert fresh(mild).severity == "critical"
        assert (len(phones.rings("first")), len(phones.rings("second"))) == (2, 1)


class TestByHand:
    def test_a_waiting_fix_is_never_withdrawn(self, pair, spool, wait, responder):
        older, newer = pair
        propose_cleaning(newer)

        with pytest.raises(ConflictError, match=f"withdraw it. Merge #{older.pk} into #{newer.pk}"):
            merge_by_hand(newer.pk, older.pk, actor=responder)
        assert run_on_each("merge", [older.pk, newer.pk], responder) == {older.pk: None}
        wait(minutes=6)

        assert approvals.pending_request(newer.pk)

    def test_comments_and_a_raised_severity_go_along(self, source, pair, responder):
        older, newer = pair
        actions.comment(newer.pk, "The ledger team knows.", actor=responder)
        corrections.correct(newer.pk, Field.SEVERITY, "critical", actor=responder)

        merge_by_hand(newer.pk, older.pk, actor=responder)
        alerting(source, "cart", alertname="Slow", severity="warning")

        assert fresh(older).severity == "critical"
        page = logged_in(make_user("vi", Role.VIEWER)).get(older.get_absolute_url())
        assert "The ledger team knows." in page.content.decode()

    def test_a_severity_that_was_lowered_does_not_hide_the_others(self, pair, responder):
        older, newer = pair
        corrections.correct(older.pk, Field.SEVERITY, "info", actor=responder)

        assert merge_by_hand(newer.pk, older.pk, actor=responder).severity == "warning"

    @pytest.mark.parametrize("explained", [0, 1])
    def test_the_confirmed_cause_and_its_title_stay_together(self, pair, responder, explained):
        for number, incident in enumerate(pair):
            guess(incident, confirmed=number == explained)

        survivor = fresh(merge_by_hand(pair[1].pk, pair[0].pk, actor=responder))

        name = pair[explained].service
        assert (survivor.title, survivor.status) == (f"Down on {name}", "escalated")
        assert survivor.diagnoses.latest("pk").summary == f"{name} is it."

    def test_a_persons_cause_outranks_a_computed_one(self, pair, responder):
        guess(pair[0], confirmed=True)
        actions.take_over(pair[1].pk, actor=responder)
        responding.diagnose(pair[1].pk, actor=responder, summary="A bad flag.")

        survivor = fresh(merge_by_hand(pair[1].pk, pair[0].pk, actor=responder))

        assert survivor.diagnoses.latest("pk").summary == "A bad flag."
        assert survivor.held_by_id == responder.user_id

    def test_a_guess_is_made_again_for_all_the_alerts(self, pair, responder):
        for incident in pair:
            guess(incident)

        assert merge_by_hand(pair[1].pk, pair[0].pk, actor=responder).status == "investigating"

    def test_the_other_teams_alert_and_mail_go_on_as_the_survivors(
        self, source, phones, wait, responder
    ):
        pd = make_channel("pd", "pagerduty", address=f"{phones.url}/pd", routing_key="R0" * 16)
        sms = make_channel("sms", "apprise", url=phones.url.replace("http:", "json:") + "/sms")
        make_route(team(), [pd, sms, phones.channel("hook")])
        phones.route_to(team("platform"))
        survivor, absorbed = alerting(source, "db", team="platform"), alerting(source, "cart")

        merge_by_hand(absorbed.incident_id, survivor.incident_id, actor=responder)
        settle()
        assert [len(phones.taken[name]) for name in ("pd", "sms")] == [1, 1]
        assert phones.news("hook") == [
            "New incident",
            f"Closed: Merged into #{survivor.incident_id}.",
        ]
        actions.resolve(survivor.incident_id, actor=responder)
        settle()

        opened, closed = (sent.json for sent in phones.taken["pd"])
        assert (closed["event_action"], closed["dedup_key"]) == ("resolve", opened["dedup_key"])
        assert len(phones.taken["sms"]) == 2

    def test_a_page_that_had_not_arrived_is_sent_for_the_survivor(
        self, source, phones, wait, responder
    ):
        phones.route_to(team())
        phones.route_to(team("platform"))
        phones.refusing["shop"] = 503, {}
        survivor, absorbed = alerting(source, "db", team="platform"), alerting(source, "cart")

        merge_by_hand(absorbed.incident_id, survivor.incident_id, actor=responder)
        phones.refusing.clear()
        wait(minutes=1)

        assert phones.rings("shop") == ["New incident"]
