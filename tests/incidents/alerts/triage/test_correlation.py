import csv
import random
from datetime import timedelta
from itertools import permutations

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from aiops.audit.models import AuditEntry
from aiops.core import clock
from incidents.alerts.ingest import draining
from incidents.alerts.models import Alert
from incidents.alerts.scope import leading_alerts, sample_alerts, scope_for
from incidents.catalog.models import Change, Host, Service, Team
from incidents.models import Incident
from incidents.notify.models import KnownIssue
from tests.support.alerts import fire, make_source, member, resolve, send, triage_settings
from tests.support.jobs import PAGING, run_jobs
from tests.support.paths import WIRE
from tests.support.triage import A_FIX, assert_counts_are_true, calls, context, current, move

with (WIRE / "alert_rules.csv").open() as file:
    RULES = list(csv.DictReader(file))


def alerts_of_a_dead_node(node, services):
    """400 alerts, with the labels that their rules give: a Deployment's name no node."""
    chance = random.Random(7)
    kinds = ("KubePod", "KubeContainer", "KubeDeployment", "KubeStatefulSet", "CPUThrottling")
    rules = [rule for rule in RULES if rule["alertname"].startswith(kinds)]
    own = [rule for rule in RULES if rule["source"] == "node-mixin"][:8]
    for number in range(400 - len(own)):
        rule, service = chance.choice(rules), chance.choice(services)
        values = {"pod": f"{service}-{number}", "namespace": "shop", "cluster": "prod"}
        values |= dict.fromkeys(["container", "deployment", "statefulset"], service)
        labels = {k: values[k] for k in rule["labels_in_annotations"].split() if k in values}
        labels |= {"node": node} if "pod" in labels else {"uid": str(number)}
        yield {"job": "kube-state-metrics", "instance": "10.0.0.9:8080"} | labels, rule
    for rule in own:
        yield {"job": "node-exporter", "instance": f"{node}:9100", "cluster": "prod"}, rule


@pytest.mark.parametrize("grouped", [True, False], ids=["sender groups", "no groups"])
@pytest.mark.parametrize("node_comes", ["first", "last"])
def test_dead_node_is_one_incident_that_blames_it_and_pages_each_team_once(
    source, wait, phones, node_comes, grouped
):
    # All of them come within it, however slow this machine is.
    triage_settings(group_wait=timedelta(minutes=8))
    teams = [Team.objects.create(name=name) for name in ("platform", "orders", "search", "mail")]
    Host.objects.create(name="node-7", team=teams[0])
    services = [f"service-{letter}" for letter in "abcdefghijkl"]
    for number, name in enumerate(services):
        Service.objects.create(name=name, team=teams[1 + number % 3])
    for team in teams:
        phones.route_to(team, severity="warning")
    groups = {}
    for labels, rule in alerts_of_a_dead_node("node-7", services):
        sent = member(alertname=rule["alertname"], severity=rule["severity"], **labels)
        groups.setdefault(rule["alertname"], []).append(sent)
    node = member(alertname="KubeNodeNotReady", node="node-7", job="kube-state-metrics")
    # The hardest order: those that name no node come before those that do.
    deliveries = sorted(groups.items(), key=lambda group: "node" in group[1][0]["labels"])
    deliveries.insert(0 if node_comes == "first" else len(groups), ("node", [node]))
    unrelated = fire(source, service="billing", node="node-2")

    for name, members in deliveries:
        send(source, *members, group=name if grouped else "")
        run_jobs(*PAGING)
    wait(minutes=9)
    run_jobs(*PAGING)

    incident = Incident.objects.open().exclude(pk=unrelated.incident_id).get()
    assert incident.alerts.count() == Alert.objects.count() - 1 >= 395
    assert context(incident).candidates[0].name == incident.node == "node-7"
    assert (incident.title, incident.team) == ("KubeNodeNotReady on node-7", teams[0])
    assert leading_alerts(incident, 1)[0].name == "KubeNodeNotReady"
    assert [phones.pages_to(team) for team in teams] == [1, 1, 1, 1]
    assert_counts_are_true()


def test_catalogue_places_services_on_a_failed_host(source):
    host = Host.objects.create(name="db-1", aliases=["10.0.0.5"])
    for name in ("orders", "ledger"):
        Service.objects.create(name=name).hosts.add(host)
    before = fire(source, service="orders")
    fire(source, alertname="InstanceDown", job="node", instance="10.0.0.5:9100")
    after = fire(source, service="ledger")

    assert Incident.objects.open().get() == current(before) == current(after)
    assert after.group_reason == "It is on db-1, which has failed."


def test_node_that_is_back_gathers_no_more_alerts(source):
    resolve(source, fire(source, alertname="KubeNodeNotReady", node="node-8"))
    assert "failed" not in fire(source, service="cart", node="node-8").group_reason


def test_two_faults_behind_one_healthy_gateway_stay_two(source):
    calls("gateway cart dns", "gateway search dns")
    assert fire(source, service="cart").incident != fire(source, service="search").incident


def test_two_services_on_one_healthy_machine_stay_two(source):
    one = fire(source, alertname="InstanceDown", job="cart", instance="127.0.0.1:8001")
    other = fire(source, alertname="InstanceDown", job="search", instance="127.0.0.1:8002")
    assert one.incident != other.incident


def test_same_disk_alert_on_two_hosts_a_week_apart_is_two(source, wait):
    disk = {"alertname": "NodeFilesystemAlmostOutOfSpace", "job": "node-exporter", "group": "disk"}
    first = fire(source, instance="db-1:9100", **disk)
    wait(days=7)
    second = fire(source, instance="db-2:9100", **disk)

    assert first.incident != second.incident
    assert second.incident.previous is None
    assert scope_for(second.incident).resource.named_parts().keys() == {"host", "instance"}


def test_fault_that_cycles_within_the_relapse_window_becomes_one_chronic_item(source, wait, phones):
    """It fires for 20 minutes in every 70. The paging tests have one that returns as new."""
    phones.route_to(None)
    told = []
    for _ in range(6):
        alert = fire(source, service="reports", severity="critical")
        run_jobs(*PAGING)
        wait(minutes=20)
        resolve(source, alert)
        wait(minutes=50)
        run_jobs(*PAGING)
        told.append((Incident.objects.count(), len(phones.news("fallback"))))

    issue = KnownIssue.objects.get()
    assert (issue.chronic, issue.occurrences, issue.incident) == (True, 6, alert.incident)
    assert told[4] == told[-1]
    assert not Incident.objects.open().exists()


@pytest.mark.parametrize("order", list(permutations(["web", "checkout", "payments"])), ids=" ".join)
def test_cascade_is_one_incident_that_blames_the_deepest_service(source, order):
    calls("web checkout payments ledger", "web search")
    for service in order:
        severity = "critical" if service == "web" else "warning"
        fire(source, service=service, severity=severity)

    incident = Incident.objects.open().get()
    first = context(incident).candidates[0]
    assert (first.name, incident.service, incident.severity) == ("payments", "payments", "critical")
    assert "Alerting services depend on it: checkout, web." in first.reasons
    assert_counts_are_true()


def test_incident_with_a_fix_under_way_is_not_merged_away(source, wait):
    calls("cart db", "search db")
    older, acting = fire(source, service="cart"), fire(source, service="search")
    wait(seconds=30)
    move(acting.incident, *A_FIX[:2])
    fire(source, service="db")

    assert current(older) == acting.incident
    assert current(acting).status == "remediating"


def test_each_alert_says_why_it_is_in_its_incident(source):
    calls("cart db")
    reasons = [
        fire(source, service="cart", node="n1", group="node").group_reason,
        fire(source, service="mail", node="n1", group="node").group_reason,
        fire(make_source("other"), service="cart", namespace="shop").group_reason,
        fire(source, service="db").group_reason,
        fire(source, service="db").group_reason,
    ]
    assert reasons == [
        "It opened the incident.",
        "Its sender put it in the same group.",
        "It is about the same service, cart.",
        "db is called by cart, which is alerting too.",
        "It has fired in this incident before.",
    ]


def test_namespaces_and_environments_are_kept_apart(source):
    staging = make_source("staging", environment="staging")
    fire(source, service="cart", namespace="shop")
    fire(source, service="cart", namespace="preview")
    fire(staging, service="cart", namespace="shop")
    assert Incident.objects.count() == 3


def test_window_slides_but_an_old_incident_takes_no_new_identities(source, wait):
    incidents = []
    for number in range(8):
        incidents.append(fire(source, service="cart", instance=f"cart-{number}").incident)
        wait(minutes=9)
    assert len(set(incidents[:7])) == 1
    assert incidents[7] != incidents[0]
    assert fire(source, service="cart", instance="cart-0").incident == incidents[0]

    wait(minutes=11)
    assert fire(source, service="cart", instance="cart-9").incident not in incidents


def test_recent_change_makes_a_service_the_first_candidate(source):
    at = clock.now() - timedelta(minutes=5)
    Change.objects.create(service="search", at=at, summary="Deployed 2.1", key="1")
    Change.objects.create(service="cart", at=at - timedelta(days=1), summary="Old", key="2")
    fire(source, service="cart", node="n1", group="node")
    found = context(fire(source, service="search", node="n1", group="node").incident)

    assert [candidate.name for candidate in found.candidates] == ["search", "cart"]
    assert [change.summary for change in found.changes] == ["Deployed 2.1"]


def test_impact_rises_with_severity_criticality_and_reach(source):
    Service.objects.create(name="payments", criticality="critical")
    Service.objects.create(name="ledger", criticality="critical")
    calls("web checkout ledger")
    impacts = [
        fire(source, service=service, severity=severity).incident.impact
        for service, severity in [
            ("wiki", "info"),
            ("mail", "critical"),
            ("payments", "critical"),
            ("ledger", "critical"),
        ]
    ]
    assert 0 < impacts[0] < impacts[1] < impacts[2] < impacts[3] <= 1


def test_catalogue_outranks_a_team_label(source):
    listed, labelled = (Team.objects.create(name=name) for name in ("Listed", "Labelled"))
    Service.objects.create(name="cart", team=listed)
    assert fire(source, service="cart", team="labelled").incident.team == listed
    assert fire(source, service="mail", team="labelled").incident.team == labelled


def test_source_that_opens_too_many_incidents_gets_one_for_the_rest(source):
    triage_settings(storm_incidents=3)
    for first in (0, 10):
        send(source, *(member(service=f"service-{n}") for n in range(first, first + 10)))
    assert Incident.objects.count() == 4


def test_storm_costs_the_same_queries_and_one_audit_entry_for_any_size_of_batch(source):
    fire(source, service="cart")
    now, costs = clock.now(), []
    for numbers in (range(5), range(5, 1500)):
        storm = [member(starts_at=now, service="cart", instance=f"host-{n}") for n in numbers]
        send(source, *storm, triage=False)
        entries = AuditEntry.objects.count()
        with CaptureQueriesContext(connection) as queries:
            draining.drain()
        costs.append((len(queries), AuditEntry.objects.count() - entries))

    assert costs[0] == costs[1]
    assert costs[0][1] == 1
    assert len(sample_alerts(Incident.objects.get().pk)) <= 101
