"""A service is known by its name, environment, cluster and namespace."""

from importlib import import_module

import pytest
import yaml
from django.apps import apps
from django.urls import reverse

from aiops.core.roles import Role
from incidents.catalog.models import Host, Replica, Service, Target, Team
from incidents.catalog.places import ANYWHERE, Place
from incidents.catalog.sightings import store_survey
from incidents.catalog.surveys import FoundReplica, FoundService, ServiceName, Survey
from incidents.catalog.topology import load_topology
from tests.support.alerts import fire
from tests.support.console import ApiClient
from tests.support.people import make_user
from tests.support.probing import make_connection
from tests.support.sites import aiops, apply

pytestmark = pytest.mark.django_db

SITE = """
teams: [{name: shop}, {name: lab}, {name: trials}]
hosts: [{name: kv1}, {name: kv2, aliases: [10.0.0.2]}]
services:
  - {name: cart, team: shop, criticality: critical, depends_on: [db, cache]}
  - {name: cart, namespace: lab, team: lab}
  - {name: cart, environment: STG, team: trials, depends_on: [db]}
  - {name: db, environment: prod, hosts: [kv1]}
  - {name: db, environment: staging, hosts: [kv2]}
  - name: cache
    technology: Redis
    replicas: [{host: kv1, instance: "kv1:9121", job: redis}, {host: kv2}]
  - {name: report, depends_on: [{name: cart, namespace: lab}]}
"""


def listed(client=None):
    rows = (client or ApiClient()).get("/api/v1/services").json()["results"]
    return {(row["name"], row["namespace"] or row["environment"]): row for row in rows}


def test_the_most_exact_service_decides_the_team_and_the_calls(source):
    apply(SITE)

    for labels, team in ({}, "shop"), ({"namespace": "lab"}, "lab"), ({"env": "stage"}, "trials"):
        cluster = f"of-{team}"
        assert fire(source, service="cart", cluster=cluster, **labels).incident.team.name == team
    assert load_topology("production", "", "shop").callees["cart"] == {"db", "cache"}
    assert "cart" not in load_topology("production", "", "lab").callees
    assert load_topology("staging").callees["cart"] == {"db"}
    assert load_topology("staging").hosts_of["db"] == {"kv2"}


def test_a_call_of_one_environment_joins_no_alerts_in_another(source):
    apply(SITE)

    def joined(env):
        return len({fire(source, service=s, env=env).incident_id for s in ("cart", "cache")}) == 1

    assert joined("prod")
    assert not joined("staging")


def test_an_export_builds_the_same_catalogue_anew():
    apply(SITE)
    exported = aiops("export")
    assert "~" not in apply(exported)

    Service.objects.all().delete()
    apply(exported)
    assert aiops("export") == exported


def test_the_api_lists_technology_and_hosts_and_keeps_to_a_teams_services():
    apply(SITE)
    cache = listed()["cache", ""]
    assert (cache["technology"], cache["hosts"]) == ("redis", ["kv1", "kv2"])
    assert cache["replicas"][0]["instance"] == "kv1:9121"

    confined = make_user("bo", Role.VIEWER, teams=[Team.objects.get(name="lab")])
    assert list(listed(ApiClient(Role.VIEWER, confined))) == [("cart", "lab")]


def test_a_target_is_tied_to_its_service_and_host_and_makes_unknown_ones():
    apply(f"""{SITE}
connections: [{{name: here, kind: local}}]
targets:
  - {{name: a, kind: host, connection: here, service: db, environment: stg, host: 10.0.0.2}}
  - {{name: b, kind: host, connection: here, service: mail, host: mx1}}
""")
    a, b = Target.objects.all()
    assert (str(a.catalog_service), a.catalog_host.name) == ("db (staging)", "kv2")
    assert listed()["mail", ""]["hosts"] == ["mx1"]

    apply("services: [{name: mail, team: shop}]")
    mail = Service.objects.get(name="mail")
    assert (mail, mail.origin) == (b.catalog_service, "declared")
    mail.name = "post"
    mail.save()
    assert Target.objects.get(name="b").service == "post"


@pytest.fixture
def sees(db):
    connection = make_connection("cluster", "kubernetes", {"url": "http://127.0.0.1:9"})

    def store(*found):
        """Each is a name, a namespace, a team, a technology and a host."""
        survey = Survey()
        for name, namespace, team, technology, host in found:
            service = ServiceName(name, Place(namespace=namespace))
            survey.services[service] = FoundService(team, technology)
            survey.replicas.add(FoundReplica(service, host))
        store_survey(connection, survey)

    Team.objects.bulk_create([Team(name="shop"), Team(name="lab")])
    return store


TWINS = ("api", "shop", "shop", "nginx", "n1"), ("api", "lab", "lab", "", "n2")


def test_a_discovered_host_gives_way_to_one_that_is_later_declared_with_its_name_as_an_alias(sees):
    api = "api", "shop", "shop", "", "10.0.0.7"
    sees(api)
    Host.objects.create(name="vm", aliases=["10.0.0.7"])

    sees(api)

    assert listed()["api", "shop"]["hosts"] == ["vm"]
    assert [it.name for it in Host.objects.filter(retired_at=None)] == ["vm"]


def test_namesakes_of_two_namespaces_are_discovered_as_two_services(sees, source):
    sees(*TWINS)
    sees(*TWINS)

    assert {key: row["hosts"] for key, row in listed().items()} == {
        ("api", "shop"): ["n1"],
        ("api", "lab"): ["n2"],
    }
    assert fire(source, service="api", namespace="lab").incident.team.name == "lab"
    assert load_topology("production", "", "lab").hosts_of["api"] == {"n2"}
    assert "services" not in yaml.safe_load(aiops("export"))


def test_a_declared_service_is_neither_doubled_nor_overwritten(sees):
    apply("services: [{name: api, technology: haproxy, team: shop}]")
    sees(*TWINS)

    service = Service.objects.get()
    assert (service.place, service.technology, service.team.name) == (ANYWHERE, "haproxy", "shop")
    assert load_topology("production", "", "lab").hosts_of["api"] == {"n2"}


def test_a_value_follows_discovery_until_a_person_declares_it(sees):
    for team in ("shop", "lab"):
        sees(("kv", "shop", team, "redis", "n1"))
        assert Service.objects.get().team.name == team

    apply("services: [{name: kv, team: lab}]")
    sees(("kv", "shop", "shop", "valkey", "n1"))

    service = Service.objects.get()
    assert (service.team.name, service.technology) == ("lab", "valkey")


def test_what_is_declared_later_outranks_what_more_exact_rows_discovered(sees):
    sees(*TWINS)
    apply("services: [{name: api, team: shop, criticality: high}]")
    row = listed()["api", "lab"]
    assert (row["team"], row["criticality"]) == ("shop", "high")


def test_what_is_long_gone_is_retired_and_can_come_back(sees, timeline):
    apply("services: [{name: kept}]")
    sees(*TWINS, ("kept", "shop", "", "", "n1"))
    sees(TWINS[0])
    assert len(listed()) == 3

    timeline.jump(days=8)
    sees(TWINS[0])
    assert set(listed()) == {("api", "shop"), ("kept", "")}
    assert Host.objects.get(name="n2").retired_at
    assert (Service.objects.count(), Replica.objects.count()) == (3, 3)

    sees(*TWINS)
    assert listed()["api", "lab"]["hosts"] == ["n2"]


def test_the_upgrade_marks_as_discovered_only_what_nobody_wrote(sees):
    apply("services: [{name: written}]")
    sees(("written", "", "", "", "n1"), ("found", "", "shop", "", "n1"))
    Service.objects.update(origin="declared", discovered={})

    import_module("incidents.catalog.migrations.0005_origins_and_keys").mark_discovered(apps, None)

    origins = dict(Service.objects.values_list("name", "origin"))
    assert origins == {"written": "declared", "found": "discovered"}


def test_the_admin_edits_a_discovered_service_which_then_is_declared(sees, root):
    sees(TWINS[0])
    page = reverse("admin:catalog_service_change", args=[Service.objects.get().pk])
    assert "n1" in root.get(page).text
    form = {"name": "api", "namespace": "shop", "technology": "Envoy", "criticality": "high"}
    rows = {f"{of}-{n}_FORMS": 0 for of in ("replicas", "calls") for n in ("TOTAL", "INITIAL")}

    assert root.post(page, form | rows).status_code == 302
    sees(TWINS[0])

    service = Service.objects.get()
    assert (service.origin, service.technology) == ("declared", "envoy")
