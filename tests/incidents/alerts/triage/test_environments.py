"""Nothing crosses an environment, whichever label names it."""

from dataclasses import replace
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.roles import SYSTEM
from incidents import stages
from incidents.alerts.ingest import inbox
from incidents.alerts.ingest.reports import report_incident
from incidents.alerts.models import Alert, InhibitRule, Source
from incidents.alerts.scope import scope_for
from incidents.alerts.triage import regrouping
from incidents.catalog.changes import record_change
from incidents.catalog.environments import environment_of
from incidents.catalog.resource import Resource
from incidents.catalog.targets import find_target
from incidents.evidence.observer import Observer
from incidents.evidence.probes.base import Scope
from incidents.models import Incident
from incidents.states import Event
from learning.feedback import confirm_cause
from runbooks.versions import install_library
from tests.support.alerts import fire, make_source, post, resolve
from tests.support.jobs import run_jobs
from tests.support.probing import make_connection, make_target
from tests.support.triage import context, move


@pytest.mark.parametrize(
    ("labels", "environment"),
    [
        ({"env": "PRD"}, "production"),
        ({"Environment": " Stage "}, "staging"),
        ({"deployment.environment": "stg"}, "staging"),
        ({"deployment_environment_name": "prod_eu"}, "production-eu"),
        ({"label_tags_datadoghq_com_env": "dev"}, "development"),
        ({"stage": "pre-prod"}, "preproduction"),
        ({"env": "blue"}, "blue"),
        ({"environment_name": "staging"}, "staging"),
        ({"appEnv": "stg"}, "staging"),
        ({"aws_tag_Environment": "QA"}, "qa"),
        ({"tier": "staging"}, "staging"),
        ({"stage": "staging2"}, "staging2"),
        ({"环境": "生产环境"}, "production"),
        ({"env": "prod", "upstream_env": "staging"}, "production"),
        ({"tier": "pro", "profile": "cpu", "python_env": "venv", "backstage": "dev"}, ""),
        ({"staging": "true"}, "staging"),
        ({"env": "prod", "environment": "staging"}, "staging"),
        ({"env": "staging", "exported_env": "prod"}, "production"),
        ({"stage": "compaction", "dev": "sda", "envoy": "1"}, ""),
        ({"env": "none", "environment": "<no value>"}, ""),
    ],
)
def test_the_usual_labels_and_spellings_are_read(labels, environment):
    assert environment_of(labels) == environment


def deliver(source, body, suffix=""):
    assert post(source, body, suffix).status_code == 202
    run_jobs(inbox.DRAIN, stages.TRIAGE)


def states():
    return dict(Alert.objects.values_list("environment", "status"))


def test_one_source_keeps_its_environments_apart_and_their_spellings_together(source):
    staging = fire(source, group="g", service="cart", env="stg")
    unlabelled = fire(source, group="g", service="cart")
    labelled = fire(source, group="g", service="cart", environment="Prod")

    assert staging.incident != unlabelled.incident == labelled.incident
    assert staging.incident.title == "HighErrorRate on cart (staging)"
    with pytest.raises(RefusedError, match="environments never merge"):
        regrouping.merge(labelled.incident_id, staging.incident_id, actor=SYSTEM)


@pytest.mark.parametrize("scope", ["env:{}", "*"])
def test_a_datadog_monitor_is_an_alert_in_each_environment(db, scope):
    source = make_source("dog", "datadog")
    for transition, env in ("Triggered", "staging"), ("Triggered", "prod"), ("Recovered", "stg"):
        event = {"alert_id": "41", "alert_transition": transition, "title": "Errors are up"}
        tags = {"tags": f"env:{env},service:orders"}
        deliver(source, event | tags | {"alert_scope": scope.format(env.replace("stg", "staging"))})

    assert states() == {"staging": "resolved", "production": "firing"}
    assert Incident.objects.count() == 2


def test_a_resolve_that_is_only_an_id_ends_production_last(db):
    source = make_source("any", "generic")
    deliver(source, [{"id": "7", "name": "Slow", "env": env} for env in ("prod", "staging")])

    deliver(source, {"id": "7", "status": "resolved"})
    assert states() == {"staging": "resolved", "production": "firing"}
    deliver(source, {"id": "7", "status": "resolved"})
    assert states() == {"staging": "resolved", "production": "resolved"}


def test_the_details_of_a_pagerduty_event_name_the_environment(db):
    payload = {"summary": "Slow", "source": "web-1", "severity": "error"}
    payload["custom_details"] = {"Environment": "Staging", "took": 3}
    body = {"event_action": "trigger", "dedup_key": "k", "payload": payload}
    deliver(make_source("events", "pagerduty"), body, "/v2/enqueue")
    assert states() == {"staging": "firing"}


def test_staging_inhibits_only_staging(source):
    InhibitRule.objects.create(
        name="down", source_matchers='alertname="Down"', target_matchers='alertname="Slow"'
    )
    fire(source, alertname="Down", service="db", env="staging")

    assert fire(source, alertname="Slow", service="cart", env="stage").muted_by
    assert not fire(source, alertname="Slow", service="cart", env="prod").muted_by


def test_a_relapse_does_not_reopen_another_environments_incident(source):
    first = fire(source, service="cart")
    move(first.incident, Event.HUMAN_TOOK_OVER, Event.HUMAN_RESOLVED)
    resolve(source, first)
    Source.objects.update(environment="staging")

    again = fire(source, service="cart")

    assert again.incident != first.incident
    assert again.incident.previous is None


def test_a_source_can_say_which_label_counts_or_that_none_does(db):
    own = make_source("own", label_mapping={"environment": "tier"})
    deaf = make_source("deaf", label_mapping={"environment": []})
    assert fire(own, tier="STG", env="prod").environment == "staging"
    assert fire(deaf, env="staging").environment == "production"


def test_targets_are_found_only_in_the_alerts_environment_even_by_name(source):
    web = make_connection("web", "http", {"url": "http://127.0.0.1:9"})
    make_target("live", "endpoint", web, service="cart", environment="Prod")
    scope = scope_for(fire(source, service="cart", env="staging").incident)
    # As a runbook does that blames another service.
    blamed = replace(scope, resource=Resource(service="cart")).resource

    for name in ("", "live"):
        with pytest.raises(RefusedError, match="live is in Prod, and this is about staging"):
            find_target(name, blamed, ["endpoint"])
    trial = make_target("trial", "endpoint", web, service="cart", environment="stg")
    assert find_target("", blamed, ["endpoint"]) == trial


@pytest.mark.parametrize("place", [{"namespace": "staging"}, {"cluster": "eu-dev"}])
def test_a_place_outside_production_reaches_only_targets_that_name_it(source, place):
    web = make_connection("web", "http", {"url": "http://127.0.0.1:9"})
    live = make_target("live", "endpoint", web, service="cart")
    resource = scope_for(fire(source, service="cart", **place).incident).resource

    for name in ("", "live"):
        with pytest.raises(RefusedError, match=f"this is about {''.join(place.values())}"):
            find_target(name, resource, ["endpoint"])
    trial = make_target("trial", "endpoint", web, service="cart", **place)
    assert find_target("", resource, ["endpoint"]) == trial
    assert find_target("live", Resource(namespace="dev-portal"), ["endpoint"]) == live


def test_another_environments_deploy_is_no_suspect(source):
    for environment in ("stg", "prod", ""):
        record_change(
            f"To {environment}", Resource(service="cart", environment=environment), actor=SYSTEM
        )

    incident = fire(source, service="cart").incident

    assert {change.summary for change in context(incident).changes} == {"To prod", "To"}
    seen = Observer(None, scope_for(incident), "test").observe("recent_changes", {})
    assert seen.values["count"] == 2


def test_a_report_joins_the_incident_of_its_environment(source):
    staging, live = (fire(source, service="cart", env=env).incident for env in ("stg", "prod"))
    assert report_incident("Slow", service="cart", actor=SYSTEM) == live
    assert report_incident("Slow", service="cart", environment="stage", actor=SYSTEM) == staging


@pytest.mark.parametrize(
    ("alert", "series", "admitted"),
    [
        ({}, {"env": "prod"}, True),
        ({}, {"env": "staging"}, False),
        ({}, {"env": "blue"}, True),
        ({"env": "prod"}, {"env": "blue"}, False),
        ({"env": "prod"}, {}, True),
    ],
)
def test_a_probe_reads_no_series_of_another_environment(db, alert, series, admitted):
    scope = Scope(Resource(environment="production"), clock.now(), clock.now(), alert)
    assert scope.admits(series) is admitted


def test_a_staging_alert_gets_no_fix_on_the_production_target(estate):
    install_library()
    old_log = estate.fill("cart")

    staging = estate.alert("DiskFull", "cart", env="staging")
    live = estate.alert("DiskFull", "cart", env="prod")

    assert (staging.plans.count(), live.plans.count()) == (0, 1)
    assert "cart-logs is in production" in staging.evidence.filter(probe="disk_usage")[0].error
    assert old_log.exists()


def test_another_environments_incident_confirms_no_cause(estate):
    past = estate.solve_by_hand("SpoolFull", "cart")
    confirm_cause(past.pk, actor=estate.person)
    estate.days_later()
    estate.clog("cart")

    again = estate.alert("SpoolFull", "cart", env="staging")

    assert again.matches.get().reason == "It happened in production."
    assert not again.plans.exists()


def test_the_upgrade_gives_stored_alerts_and_incidents_their_environments(source):
    alerts = [
        fire(source, service="cart", Env="stg"),
        fire(make_source("lab", environment="Dev"), service="cart"),
        fire(source, service="cart", stage="build"),
    ]
    Alert.objects.update(environment="production")
    Incident.objects.update(environment="")

    migration = import_module("incidents.alerts.migrations.0002_environments")
    migration.fill_in(apps, connection.schema_editor())

    stored = [Alert.objects.get(pk=alert.pk) for alert in alerts]
    expected = ["staging", "development", "production"]
    assert [a.environment for a in stored] == [a.incident.environment for a in stored] == expected
