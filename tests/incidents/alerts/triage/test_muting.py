from datetime import UTC, datetime, timedelta

import pytest
from django.core.exceptions import ValidationError

from aiops.core import clock
from incidents.alerts.ingest import draining
from incidents.alerts.models import (
    Alert,
    InhibitRule,
    Inspection,
    MaintenanceWindow,
    Silence,
    Source,
    TriageSettings,
)
from incidents.alerts.triage import heartbeats
from incidents.models import Incident
from tests.support.alerts import fire, make_source, member, post, repeat, resolve, send
from tests.support.jobs import PAGING, run_jobs
from tests.support.triage import assert_counts_are_true, current

HOUR = timedelta(hours=1)


def silence(matchers):
    return Silence.objects.create(matchers=matchers, ends_at=clock.now() + HOUR, comment="Upgrade")


def test_silenced_alert_is_stored_with_its_reason_and_opens_an_incident_afterwards(source, wait):
    silence('service=~"cart|search", severity!=critical')
    muted = fire(source, service="cart")
    assert (muted.status, muted.incident) == ("firing", None)
    assert "Upgrade" in muted.muted_reason
    assert fire(source, service="search", severity="critical").incident

    wait(minutes=59)
    assert not Incident.objects.filter(alerts=muted).exists()
    wait(minutes=2)
    assert current(muted).service == "cart"
    assert_counts_are_true()


@pytest.mark.parametrize("change", ["delete", "narrow"])
def test_removing_or_editing_a_silence_unmutes(source, wait, change):
    silence("service=cart")
    muted = fire(source, service="cart")
    if change == "delete":
        Silence.objects.all().delete()
    else:
        Silence.objects.update(matchers="service=cart, zone=b")
    wait(seconds=15)

    assert current(muted)


def test_silence_does_not_make_a_firing_incident_look_recovered(source, wait):
    alert = fire(source, service="cart")
    silence("service=cart")
    fire(source, service="cart")
    wait(minutes=30)

    assert current(alert).status != "resolved"


def test_alert_that_gets_worse_than_its_silence_opens_an_incident(db):
    source = make_source("script", "generic")
    silence("severity=warning")
    for severity, incidents in [("warning", 0), ("critical", 1)]:
        post(source, {"name": "QueueBacklog", "severity": severity})
        draining.drain()
        assert Incident.objects.filter(severity=severity).count() == incidents


def test_silence_copied_from_alertmanager_mutes_no_more_than_it_does_there(source):
    silence("service=cart")
    assert fire(source, job="cart").incident is None
    Silence.objects.update(source=source, external_id="1")

    assert fire(source, service="cart").incident is None
    assert fire(source, job="cart", zone="b").incident


def test_alert_that_ends_while_muted_opens_nothing(source, wait):
    silence("service=cart")
    resolve(source, fire(source, service="cart"))
    wait(hours=2)
    assert not Incident.objects.exists()


def test_maintenance_window_mutes_while_it_is_open(source, wait):
    now = clock.now()
    MaintenanceWindow.objects.create(
        name="nightly", schedule=f"{now.minute} {now.hour} * * *", duration=HOUR, matchers="team=db"
    )
    muted = fire(source, service="orders", team="db")
    assert (muted.incident, muted.muted_reason) == (None, "In the maintenance window nightly.")

    wait(minutes=61)
    assert current(muted)
    wait(hours=23)
    assert fire(source, service="ledger", team="db").incident is None


@pytest.mark.parametrize(
    ("utc", "is_open"),
    [
        ("2026-01-10 21:59", False),
        ("2026-01-10 22:00", True),
        ("2026-01-11 00:59", True),
        ("2026-01-11 01:00", False),
        ("2026-01-11 22:30", False),
        ("2026-07-11 21:00", True),
        ("2026-07-12 00:00", False),
    ],
)
def test_window_follows_its_time_zone_through_midnight_and_summer_time(utc, is_open):
    window = MaintenanceWindow(
        schedule="0 23 * * sat", time_zone="Europe/Berlin", duration=3 * HOUR
    )
    assert window.is_open(datetime.fromisoformat(utc).replace(tzinfo=UTC)) is is_open


def inhibit(source_side="severity=critical", target_side="severity=warning", equal=("zone",)):
    InhibitRule.objects.create(
        name="r", source_matchers=source_side, target_matchers=target_side, equal=list(equal)
    )


def test_inhibited_alert_is_muted_for_as_long_as_any_inhibitor_fires(source, wait):
    early = fire(source, alertname="ZoneDown", severity="critical", zone="a")
    inhibit()
    late = fire(source, alertname="LinkDown", severity="critical", zone="a")
    muted = fire(source, service="cart", zone="a")
    assert muted.muted_reason.startswith("Inhibited by")
    assert fire(source, service="search", zone="b").incident

    resolve(source, late)
    wait(seconds=15)
    assert not Incident.objects.filter(alerts=muted).exists()
    resolve(source, early)
    wait(seconds=15)
    assert current(muted)


def test_alert_that_eases_stops_inhibiting(db, wait):
    source = make_source("checks", "generic")
    inhibit()
    link = {"name": "LinkLoss", "severity": "critical", "labels": {"zone": "a"}}
    post(source, [link, {"name": "Slow", "service": "cart", "labels": {"zone": "a"}}])
    wait(seconds=15)
    assert Alert.objects.get(name="Slow").muted_reason.startswith("Inhibited by LinkLoss")

    post(source, link | {"severity": "warning"})
    wait(seconds=15)
    assert Alert.objects.get(name="Slow").incident


def test_late_word_of_an_earlier_episode_does_not_end_an_inhibition(source):
    inhibit()
    inhibitor = fire(source, alertname="ZoneDown", severity="critical", zone="a")
    send(source, member("resolved", starts_at=inhibitor.starts_at - HOUR, **inhibitor.labels))

    assert fire(source, service="cart", zone="a").incident is None


def test_label_missing_on_both_sides_counts_as_equal_also_within_one_delivery(source):
    inhibit()
    send(source, member(service="cart"), member(service="db", severity="critical"))
    assert [a.service for a in Alert.objects.filter(incident=None)] == ["cart"]


def test_alerts_that_match_both_sides_mute_neither_themselves_nor_each_other(source):
    inhibit("severity=critical", "service=~.+", equal=[])
    both = [fire(source, service=name, severity="critical") for name in ("cart", "search")]
    assert all(alert.incident for alert in both)

    fire(source, alertname="ZoneDown", severity="critical")
    assert fire(source, service="mail", severity="critical").incident is None


def test_confined_source_opens_and_inhibits_nothing_outside_its_resources(source, wait):
    inhibit()
    confined = make_source("shop", confined_to={"namespace": ["shop", "shop-*"]})
    assert fire(confined, service="cart", namespace="shop-eu").incident
    outside = fire(confined, service="ledger", namespace="bank", severity="critical")
    assert (outside.incident, fire(confined, service="vault").incident) == (None, None)
    assert "confined" in outside.muted_reason
    assert fire(source, service="mail").incident

    Source.objects.update(confined_to={})
    wait(seconds=15)
    assert current(outside)


def test_watchdog_opens_nothing_and_its_absence_pages(source, wait, phones):
    phones.route_to(None)
    watchdog = fire(source, alertname="Watchdog", severity="none")
    for _ in range(3):
        wait(minutes=8)
        repeat(source, watchdog)
    assert not Incident.objects.exists()

    # As Alertmanager does when Prometheus dies.
    resolve(source, watchdog)
    wait(minutes=11)
    run_jobs(*PAGING)
    incident = Incident.objects.get()
    assert (incident.title, incident.severity) == (heartbeats.MISSING, "critical")
    assert phones.pages_to("fallback") == 1

    fire(source, alertname="Watchdog", severity="none")
    wait(minutes=6)
    assert Incident.objects.get().last_event == "alerts_cleared"


def test_one_clusters_watchdog_does_not_stand_in_for_anothers(source, wait):
    alive = fire(source, alertname="Watchdog", cluster="eu")
    fire(source, alertname="Watchdog", cluster="us")
    wait(minutes=6)
    repeat(source, alive)
    wait(minutes=6)

    assert Alert.objects.get(name=heartbeats.MISSING).labels["cluster"] == "us"


@pytest.mark.parametrize(
    ("record", "field", "cause"),
    [
        (Silence(matchers='a=~".*"'), "matchers", "nearly everything"),
        (Silence(matchers="a=~("), "matchers", "RE2"),
        (MaintenanceWindow(schedule="nightly"), "schedule", "cron"),
        (MaintenanceWindow(schedule="0 2 * * *", time_zone="../x"), "time_zone", "Europe/Berlin"),
        (InhibitRule(equal="zone"), "equal", "list"),
        (
            Inspection(schedule="* * * * *", definition={"probe": "x", "value": 1}),
            "definition",
            "probe",
        ),
        (Source(confined_to={"team": "a"}), "confined_to", "namespace"),
        (TriageSettings(group_wait=-HOUR), "group_wait", "between"),
    ],
)
def test_bad_configuration_names_its_field_and_cause(db, record, field, cause):
    with pytest.raises(ValidationError) as refusal:
        record.full_clean()
    assert cause in refusal.value.message_dict[field][0]
