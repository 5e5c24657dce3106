"""The team shop's incident is on cart, which calls pricing, which calls stock. Not on payroll."""

import json
from datetime import timedelta

import pytest

from aiops.accounts.access import actor_for
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.errors import ForbiddenError
from aiops.core.roles import Role
from aiops.workflows.investigation import responding
from incidents.alerts.confinement import Withheld, reach_of
from incidents.alerts.ingest.reports import report_incident
from incidents.alerts.scope import scope_for
from incidents.catalog.models import Dependency, Host, Service, Target, Team
from incidents.evidence.models import Evidence
from incidents.evidence.observer import Observer
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Probe
from incidents.investigation import conversation
from learning.reports.versions import write_report
from runbooks.schema import Definition
from runbooks.trials import try_checks
from tests.support.alerts import fire, triage_settings
from tests.support.console import ApiClient, logged_in
from tests.support.jobs import run_jobs
from tests.support.people import make_user

pytestmark = pytest.mark.django_db


def line_of(service):
    return f"ERROR private line of {service}"


def logs_of(service):
    return {"target": f"{service}-host"}


@pytest.fixture
def shop(db):
    return Team.objects.create(name="shop")


@pytest.fixture
def sam(shop):
    return make_user("sam", teams=[shop])


@pytest.fixture
def incident(shop, source, tmp_path):
    others, here = (
        Team.objects.create(name="others"),
        Connection.objects.create(name="here", kind="local"),
    )
    Connection.objects.create(name="loki", kind="loki", config={"url": "http://loki.invalid"})
    teams = {"cart": shop, "search": shop, "pricing": others, "stock": None, "payroll": others}
    services = {}
    for name, team in (teams | {"frontend": others, "legacy": None}).items():
        services[name] = Service.objects.create(name=name, team=team)
        services[name].hosts.add(Host.objects.create(name=f"{name}-1", aliases=[f"{name}.lan"]))
        log = tmp_path.resolve() / f"{name}.log"
        log.write_text(f"{clock.now():%Y-%m-%dT%H:%M:%SZ} {line_of(name)}\n")
        Target.objects.create(
            name=f"{name}-host",
            kind="host",
            service=name,
            host=f"{name}-1",
            connection=here,
            config={"log_files": [str(log)]},
        )
    for caller, callee in (("frontend", "cart"), ("cart", "pricing"), ("pricing", "stock")):
        Dependency.objects.create(caller=services[caller], callee=services[callee])
    triage_settings(group_wait=timedelta(0))
    incident = fire(source, alertname="Slow", service="cart").incident
    run_jobs()
    incident.refresh_from_db()
    return incident


def test_a_probe_reads_the_teams_services_and_the_incidents_dependencies(incident, sam):
    api, path = ApiClient(Role.RESPONDER, user=sam), f"/api/v1/incidents/{incident.pk}/run-probe"

    for service in ("cart", "search", "pricing", "stock"):
        assert (
            line_of(service)
            in api.post(path, {"probe": "file_logs", "args": logs_of(service)}).text
        )
    before = Evidence.objects.count()
    for service in ("payroll", "frontend", "legacy"):
        refused = api.post(path, {"probe": "file_logs", "args": logs_of(service)})
        assert (refused.status_code, service in refused.text) == (403, True)
    assert Evidence.objects.count() == before


def test_a_query_must_say_whose_data_it_reads(incident, sam):
    """Only the guard is asked: nothing is sent."""
    reach = reach_of(actor_for(sam).team_ids, incident)
    observer = Observer(incident.pk, scope_for(incident), "sam", reach=reach)

    def refused(probe, **args):
        try:
            observer.require_reach(probe, args)
        except ForbiddenError:
            return True
        return False

    assert not refused("promql", query='rate(a{service="${service}"}[5m]) / b{job="stock"}')
    assert not refused("promql_range", query='node_load1{instance="pricing.lan:9100"}')
    assert not refused("loki_logs")
    assert not refused("loki_logs", query='{service_name="stock"} |= "https://x"')
    assert not refused("recent_changes", component="pricing")
    assert not refused("alert_rule")
    assert not refused("finding", failure_mode="memory limit reached")
    assert not refused("find_metrics", words="redis")
    for query in (
        "up",
        'up{service="payroll"}',
        'up{service=~"cart|payroll"}',
        'up{service!="cart"}',
        'up{service="cart"} or up',
        'up{service="cart"} or up offset 1s',
        'up{service="cart" or service="payroll"}',
        'up{service="payroll", node="cart-1"}',
        'label_replace(up, "service", "cart", "", "")',
        'node_load1{instance="payroll.lan:9100"}',
        'ALERTS{alertname="Slow"}',
    ):
        assert refused("promql", query=query), query
    assert refused("loki_logs", service="payroll")
    assert refused("loki_logs", service="cart", query='{service_name=~".+"}')
    assert refused("loki_logs", query='{job=~".+"} |= `{service_name="cart"}`')
    assert refused("recent_changes", component="payroll")
    assert refused("alert_rule", alert="PayrollLate")
    with pytest.raises(ForbiddenError, match="An MCP tool always could"):
        observer.require_reach("mcp_tool", {"tool": "search"})


def test_every_probe_but_tools_and_traces_says_whose_data_it_reads():
    silent = {name for name, probe in PROBES.items() if probe.subjects is Probe.subjects}

    assert silent == {"mcp_tool", "mcp_tools", "traces"}


def test_a_namesake_of_another_team_is_not_theirs(incident, shop, sam):
    for namespace, team in (("shop", shop), ("hr", Team.objects.get(name="others"))):
        Service.objects.create(name="redis", namespace=namespace, team=team)
    reach = reach_of(actor_for(sam).team_ids, incident)

    assert reach.admits({"service": "redis", "namespace": "shop"})
    assert not reach.admits({"service": "redis", "namespace": "hr"})
    assert not reach.admits({"service": "redis"})


def test_reporting_a_service_by_hand_does_not_open_it(incident, sam):
    actor = actor_for(sam)
    reported = report_incident("Curious", actor=actor, service="legacy")

    with pytest.raises(ForbiddenError, match="legacy"):
        responding.run_probe(reported.pk, "file_logs", logs_of("legacy"), actor=actor)


def test_nothing_that_a_confined_reader_opens_repeats_another_teams_log(incident, sam, responder):
    seen = {}
    for service in ("stock", "payroll"):
        seen[service] = responding.run_probe(
            incident.pk, "file_logs", logs_of(service), actor=responder
        )
        for value in ("private", "absent"):
            check = {"field": "text", "op": "contains", "value": value}
            responding.pin_check(incident.pk, seen[service].pk, actor=responder, **check)
    responding.diagnose(incident.pk, actor=responder, summary="It is slow.")
    write_report(incident.pk)
    parts = ["", "/evidence", "/timeline", "/exchanges", "/report", "/report/markdown"]
    pages = ["", "all/evidence/", "all/timeline/", "report/"]

    def everything(user):
        api, console = ApiClient(user=user), logged_in(user)
        replies = [api.get(f"/api/v1/incidents/{incident.pk}{part}") for part in parts]
        replies += [console.get(f"/incidents/{incident.pk}/{page}") for page in pages]
        assert {reply.status_code for reply in replies} == {200}
        for row in seen.values():
            replies.append(api.get(f"/api/v1/incidents/{incident.pk}/evidence/{row.pk}"))
            replies.append(console.get(f"/incidents/{incident.pk}/evidence/{row.pk}/"))
        return "".join(reply.text for reply in replies)

    assert line_of("payroll") in everything(make_user("free"))
    shown = everything(sam)
    assert line_of("stock") in shown
    assert line_of("payroll") not in shown
    pin = {"evidence": seen["payroll"].pk, "field": "text", "value": "x"}
    assert (
        ApiClient(user=sam).post(f"/api/v1/incidents/{incident.pk}/pin-check", pin).status_code
        == 400
    )


def test_a_finding_is_withheld_by_its_component_and_its_target(incident, sam):
    def stored(component, target=""):
        about = {"component": component, "target": target}
        return Evidence.objects.create(
            incident=incident, at=clock.now(), probe="finding", **about
        ).pk

    shown = {stored("stock"), stored("stock-1"), stored("10.9.9.9:5432", "cart-host")}
    hidden = {stored("payroll"), stored("payroll-1"), stored("cart", "payroll-host"), stored("")}

    assert Withheld.of(actor_for(sam), incident).ids & (shown | hidden) == hidden


@pytest.mark.parametrize("live", [False, True])
def test_trying_a_runbook_is_no_way_around(incident, sam, responder, live):
    responding.run_probe(incident.pk, "file_logs", logs_of("payroll"), actor=responder)
    check = {"probe": "file_logs", "args": logs_of("payroll"), "field": "text", "value": "x"}
    runbook = Definition.model_validate(
        {"name": "peek", "title": "Peek", "detect": {"alerts": ["Slow"]}}
        | {
            "diagnose": {"cause": "Slow.", "failure_mode": "slow", "checks": [check]},
            "escalate": "Look.",
        }
    )

    def told(actor):
        return try_checks(runbook, incident.pk, actor=actor, live=live).checks[0].explanation

    assert line_of("payroll") in told(responder)
    assert line_of("payroll") not in told(actor_for(sam))


def test_a_plan_cannot_preview_another_teams_target(incident, sam):
    steps = [{"sequence": [{"action": "clean_disk", "target": "payroll-host"}]}]

    with pytest.raises(ForbiddenError, match="payroll"):
        responding.diagnose(incident.pk, actor=actor_for(sam), summary="Full.", steps=steps)


@pytest.mark.django_db(transaction=True)
def test_the_agent_knows_and_reads_no_more_than_the_person_who_asks(
    incident, sam, responder, model
):
    def ask(actor):
        model.requests.clear()
        model.will(
            {"probes": [{"probe": "file_logs", "args": logs_of(s)} for s in ("stock", "payroll")]},
            lambda data: {"answer": json.dumps([e.get("output") for e in data["evidence"]])[:900]},
        )
        conversation.ask_follow_up(incident.pk, "What do the logs say?", actor=actor)
        run_jobs(conversation.FOLLOW_UP)
        return json.dumps(model.requests)

    assert line_of("payroll") in ask(responder)
    sent = ask(actor_for(sam))

    assert line_of("stock") in sent
    assert line_of("payroll") not in sent
    api, path = ApiClient(user=sam), f"/api/v1/incidents/{incident.pk}"
    assert line_of("stock") in api.get(path).json()["questions"][1]["answer"]
    for part in ("", "/timeline", "/exchanges", "/evidence"):
        assert line_of("payroll") not in api.get(path + part).text
