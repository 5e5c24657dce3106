"""Bad neighbours, wrong clocks and false resolves cost no alert, and mergers no waiting fix."""

from datetime import timedelta

import pytest

from aiops.audit.models import AuditEntry
from aiops.core import clock
from incidents.alerts.models import Alert
from incidents.catalog.models import Host, Service
from incidents.models import Incident
from incidents.states import Event
from tests.support.alerts import fire, make_source, post, repeat, resolve
from tests.support.payloads import EXPECTED, sample
from tests.support.triage import assert_counts_are_true, calls, current, move

MINUTE = timedelta(minutes=1)
LABELS = {"alertname": "Good", "service": "cart", "severity": "critical"}
GOOD = {"status": "firing", "labels": LABELS}
BAD = GOOD | {"startsAt": "yesterday"}


def nightingale_event():
    bodies = [sample(name) for name in EXPECTED if name.startswith("nightingale/")]
    return next(it for it in bodies if isinstance(it, dict) and not it["is_recovered"])


@pytest.mark.parametrize(
    ("kind", "mapping", "body", "cause", "severity"),
    [
        ("alertmanager", {}, {"alerts": [BAD, GOOD]}, "alerts.0.startsAt", "critical"),
        ("grafana", {}, {"alerts": [GOOD, None]}, "alerts.1", "warning"),
        ("prometheus", {}, [GOOD, GOOD | {"annotations": {"a": "x" * 10**6}}], "1: An", "critical"),
        ("generic", {}, [{"name": "Good"}, {"severity": "P1"}], "name is required", "critical"),
        ("generic", {"name": "title"}, [{}, {"title": "Good"}], "no name at", "warning"),
        ("nightingale", {}, [nightingale_event(), {"hash": "x"}], "1.rule_name", "warning"),
    ],
)
def test_an_invalid_alert_is_set_aside_alone_and_a_person_hears_of_it(
    wait, kind, mapping, body, cause, severity
):
    source = make_source(kind=kind, field_mapping=mapping)
    response = post(source, body)
    wait(seconds=1)

    assert response.status_code == source.sender.reply_status
    assert b'"accepted": 1' in response.content.replace(b'":1', b'": 1')
    warning = Alert.objects.get(name="InvalidAlertSetAside")
    assert Alert.objects.exclude(pk=warning.pk).get().incident and warning.incident
    assert warning.severity == severity and cause in warning.summary
    assert cause in source.deliveries.get(outcome="refused").note


def test_a_body_with_no_valid_alert_is_refused(source):
    assert post(source, {"alerts": [BAD, BAD]}).status_code == 400


@pytest.fixture
def push(wait):
    source = make_source(kind="prometheus")

    def push(start, end, then=60, labels=LABELS):
        post(source, [{"labels": labels, "startsAt": str(start), "endsAt": str(end)}])
        wait(seconds=then)
        return Alert.objects.get(name=labels["alertname"]).status

    return push


@pytest.mark.parametrize("slow", [4.1, 10, 8 * 60])
def test_an_alert_from_a_slow_clock_fires_at_its_first_renewal_and_resolves(push, slow):
    def its_time():
        return clock.now() - slow * MINUTE

    start = its_time()
    push(start, its_time() + 4 * MINUTE)
    for _ in range(7):
        lease = its_time() + 4 * MINUTE
        assert push(start, lease, then=5) == "firing"
        # The other half of a pair.
        assert push(start, lease, then=53) == "firing"
    assert Incident.objects.open().count() == 1

    end = its_time()
    assert [push(start, end) for _ in range(3)] == ["resolved"] * 3
    assert_counts_are_true()


def test_a_repeated_resolve_and_a_twins_later_one_fire_nothing(push):
    start = clock.now()
    assert push(start, start + 4 * MINUTE) == "firing"
    end = clock.now()
    assert push(start, end) == "resolved"
    twins = clock.now()
    assert [push(start, each) for each in (twins, end, twins)] == ["resolved"] * 3


def test_a_heartbeat_from_a_slow_clock_is_one(push):
    start = clock.now() - 60 * MINUTE
    assert push(start, start + 4 * MINUTE, labels={"alertname": "Watchdog"}) == "firing"


@pytest.fixture
def doubted(source, wait):
    alert = fire(source, service="cart")
    resolve(source, alert)
    wait(seconds=30)
    repeat(source, alert)
    assert alert.status == "resolved"
    return alert


def test_a_firing_just_after_a_false_resolve_counts_unless_it_is_taken_back(doubted, wait):
    wait(minutes=5)
    assert current(doubted).status != "resolved"
    wait(minutes=1)
    assert Alert.objects.get().status == "firing"
    wait(minutes=30)
    assert (current(doubted).resolved_at, current(doubted).relapses) == (None, 0)
    assert_counts_are_true()


def test_a_peers_outdated_firing_is_taken_back_by_its_resolve(doubted, source, wait):
    wait(minutes=5)
    resolve(source, doubted)
    wait(minutes=3)
    assert Alert.objects.get().status == "resolved"
    assert current(doubted).last_event == "alerts_cleared"


def test_a_new_episode_fires_at_once_and_the_doubted_one_never(doubted, source, wait):
    assert fire(source, service="cart").status == "firing"
    wait(minutes=7)
    statuses = Alert.objects.order_by("starts_at").values_list("status", flat=True)
    assert list(statuses) == ["resolved", "firing"]


def with_waiting_fix(source, wait, **labels):
    alert = fire(source, **labels)
    wait(seconds=31)
    move(current(alert), Event.RCA_CONFIRMED)
    return alert


def test_triage_merges_no_incident_whose_fix_waits(source, wait):
    calls("cart db", "search db")
    waiting = with_waiting_fix(source, wait, service="search")
    other = fire(source, service="cart")
    assert current(fire(source, service="db")) == current(other)
    wait(minutes=6)
    assert current(waiting).status == "rca_ready"


def test_a_failed_machine_withdraws_a_waiting_fix_and_says_so_first(source, wait):
    older = fire(source, service="search", node="node-7")
    waiting = with_waiting_fix(source, wait, service="cart", node="node-7")
    fire(source, alertname="KubeNodeNotReady", node="node-7")

    assert current(older).pk == waiting.incident_id
    assert current(waiting).status == "rca_ready"
    told = AuditEntry.objects.filter(event="incident_absorbed", incident_id=waiting.incident_id)
    assert "waiting fix will be withdrawn" in told.get().summary
    wait(minutes=6)
    assert current(waiting).status == "investigating"


@pytest.mark.parametrize(("nodes", "incidents"), [(["node-7"], 1), (["node-7", "node-8"], 6)])
def test_alerts_with_no_node_label_gather_on_the_only_node_of_their_services(
    source, nodes, incidents
):
    hosts = [Host.objects.create(name=name) for name in nodes]
    for name in "abcdef":
        Service.objects.create(name=name).hosts.set(hosts)
    for name in "abcdef":
        fire(source, alertname="KubeDeploymentReplicasMismatch", namespace="shop", deployment=name)
    assert Incident.objects.open().count() == incidents
