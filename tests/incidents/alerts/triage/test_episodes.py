from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from aiops.core import clock
from incidents.alerts.envelope import Envelope
from incidents.alerts.ingest import draining, inbox
from incidents.alerts.models import Alert
from incidents.alerts.sweeping import sweep
from incidents.alerts.triage import episodes
from incidents.models import Incident
from tests.support.alerts import fire, make_source, member, post, repeat, resolve, send
from tests.support.jobs import race, run_jobs
from tests.support.payloads import sample
from tests.support.triage import assert_counts_are_true, current

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)

# (which alert, which of its episodes, whether it is firing)
statement = st.tuples(st.integers(0, 2), st.integers(0, 2), st.booleans())
deliveries = st.lists(st.lists(statement, min_size=1, max_size=3), min_size=1, max_size=6)


def body(delivery):
    return [
        member(
            "firing" if firing else "resolved",
            starts_at=NOON + timedelta(hours=episode),
            ends_at=None if firing else NOON + timedelta(hours=episode, minutes=5),
            service="cart",
            instance=f"cart-{alert}",
        )
        for alert, episode, firing in delivery
    ]


def expected(said):
    """Worked out from the set of statements, in which there is no order."""
    said = {one for delivery in said for one in delivery}

    def status(alert, episode):
        if (alert, episode, False) in said:
            return "resolved"
        later = any(other == alert and e > episode for other, e, _ in said)
        return "superseded" if later else "firing"

    return {(f"cart-{a}", NOON + timedelta(hours=e), status(a, e)) for a, e, _ in said}


def assert_ends_as_expected(said):
    stored = list(Alert.objects.values_list("instance", "starts_at", "status"))
    assert sorted(stored) == sorted(expected(said))
    assert not Alert.objects.filter(status="firing", incident=None).exists()
    assert Incident.objects.count() <= 1
    assert_counts_are_true()


@pytest.mark.django_db
@settings(max_examples=25)
@given(said=deliveries, data=st.data())
def test_any_order_repetition_and_batching_ends_in_the_same_episodes(said, data):
    repeats = data.draw(st.lists(st.sampled_from(said), max_size=3))
    with transaction.atomic():
        source = make_source()
        for delivery in data.draw(st.permutations(said + repeats)):
            send(source, *body(delivery), triage=False)
            if data.draw(st.booleans()):
                draining.drain()
        draining.drain()
        assert_ends_as_expected(said)
        transaction.set_rollback(True)


@pytest.mark.django_db(transaction=True)
def test_concurrent_senders_and_consumers_end_in_the_same_episodes(source):
    said = [[(a, e, f)] for a in range(3) for e in range(3) for f in (True, False) if f or a != e]

    def deliver(share):
        for delivery in share:
            send(source, *body(delivery), triage=False)
            draining.drain()

    shares = [said[0::2], said[1::2], said[::-2], said[-2::-2]]
    assert race(*(partial(deliver, share) for share in shares)) == [None] * 4
    run_jobs(inbox.DRAIN)

    assert_ends_as_expected(said)


def statuses(*said):
    """Of a sender that gives no start: each statement is (firing, minute when it was made)."""
    known = {}
    for number, (firing, minute) in enumerate(said):
        sent_at = None if minute is None else NOON + timedelta(minutes=minute)
        at = NOON + timedelta(hours=1, seconds=number)
        arrival = episodes.Arrival(1, Envelope("f", firing, sent_at=sent_at), at, at)
        episodes.fold(known, [arrival], timedelta(0))
    return [episode.status for episode in known[1, "f"]]


def test_without_start_times_the_senders_clock_orders_statements():
    assert statuses((True, 0), (True, 1), (False, 2)) == ["resolved"]
    assert statuses((True, 0), (False, 2), (True, 1)) == ["resolved"]
    assert statuses((False, 2), (True, 0)) == ["resolved"]
    assert statuses((True, 0), (False, 1), (True, 2), (False, 1)) == ["resolved", "firing"]
    assert statuses((True, 0), (True, 2), (False, 1)) == ["firing"]
    assert statuses((True, 0), (True, 2), (False, 1), (False, 3)) == ["resolved"]


def test_resolve_from_a_wrong_clock_does_not_hide_later_alerts():
    assert statuses((True, 0), (False, 10**6), (True, 2)) == ["resolved", "firing"]


def test_without_any_times_the_order_of_receipt_counts():
    assert statuses((False, None)) == []
    assert statuses((True, None), (False, None), (True, None)) == ["resolved", "firing"]


def test_alert_that_is_no_longer_sent_expires_and_that_is_no_recovery(source, wait):
    alert = fire(source, service="cart")
    wait(hours=23)
    repeat(source, alert)
    wait(hours=23)
    alert.refresh_from_db()
    assert alert.status == "firing"

    wait(hours=2)
    wait(hours=1)
    alert.refresh_from_db()
    assert alert.status == "expired"
    assert current(alert).status != "resolved"

    repeat(source, alert)
    assert (alert.status, Alert.objects.count()) == ("firing", 1)
    assert_counts_are_true()


def test_late_resolve_of_an_expired_alert_clears_the_incident(source, wait):
    alert = fire(source, service="cart")
    wait(hours=25)
    resolve(source, alert)
    wait(minutes=6)

    assert current(alert).last_event == "alerts_cleared"


def test_either_half_of_a_prometheus_pair_keeps_the_alert_alive(db, wait):
    source, started = make_source("prometheus", "prometheus"), clock.now()

    def push(replica, start):
        sent = member(starts_at=start, service="cart", prometheus_replica=replica)
        sent["endsAt"] = (clock.now() + timedelta(minutes=4)).isoformat()
        assert post(source, [sent], "/api/v2/alerts").status_code == 202
        wait(minutes=3)

    push("a", started)
    push("b", started + timedelta(seconds=7))
    push("a", started)
    push("a", started)
    assert Alert.objects.filter(status="firing").count() == 1
    assert Incident.objects.count() == 1

    wait(minutes=2)
    assert Alert.objects.latest("starts_at").status == "expired"


def test_alert_that_its_sender_still_sends_long_after_the_resolve_fires_again(source, wait):
    alert = fire(source, service="cart")
    resolve(source, alert)
    wait(seconds=30)
    repeat(source, alert)
    assert alert.status == "resolved"

    wait(minutes=10)
    repeat(source, alert)
    assert (alert.status, current(alert).status) == ("firing", "investigating")
    assert_counts_are_true()


def test_repeat_waiting_in_the_inbox_has_come_in_time(source, timeline):
    alert = fire(source, service="cart")
    send(source, member(starts_at=alert.starts_at, **alert.labels), triage=False)
    timeline.jump(hours=25)
    sweep()

    assert Alert.objects.get().status == "firing"


def test_one_post_from_a_wrong_clock_does_not_hide_later_alerts(source):
    send(source, member("resolved", starts_at=clock.now() + timedelta(days=900), service="cart"))
    alert = fire(source, service="cart")
    assert alert.firing
    assert alert.incident


def test_alert_that_alertmanager_falsely_resolved_fires_again_when_it_is_sent(source, wait):
    alert = fire(source, service="cart")
    resolve(source, alert)
    wait(minutes=1)
    repeat(source, alert)
    wait(minutes=10)

    assert alert.status == "firing"
    assert current(alert).status != "resolved"


def test_retry_of_a_sender_that_sends_once_does_not_undo_the_resolve(db, wait):
    source = make_source("azure", "azure")
    for name in ("firing", "resolved", "firing"):
        post(source, sample(f"azure/{name}.json"))
        wait(minutes=5)
    assert Alert.objects.get().status == "resolved"
