"""Faults in the real HotROD shop, found from the traces in a real Jaeger."""

import time
from datetime import timedelta

import httpx2
from playwright.sync_api import expect

from aiops.connectors.kinds import connection_kind
from aiops.connectors.models import Connection
from aiops.core.roles import Role
from incidents.alerts.models import Alert
from incidents.catalog.resource import Resource
from tests.support.alerts import member, send, triage_settings
from tests.support.browser import log_in
from tests.support.jobs import run_jobs
from tests.support.people import PASSWORD, make_user
from tests.support.probing import discovered, observe
from tests.support.webserver import web_server


def incident_since(since, source, alertname):
    triage_settings(group_wait=timedelta(0))
    send(source, member(starts_at=since, alertname=alertname, service="frontend"))
    run_jobs()
    return Alert.objects.get().incident


def traces(since, **args):
    return observe("traces", {"resource": Resource(service="frontend"), "since": since}, **args)


def test_a_good_shop_shows_its_calls_and_no_culprit_despite_its_retried_errors(hotrod):
    connection = Connection.objects.get()

    evidence = traces(hotrod.order(6))

    assert evidence.values["culprit"] == ""
    assert "traces of 6 services" in connection_kind("jaeger").test(connection)
    assert discovered().partial_calls == {
        *(("frontend", it) for it in ("customer", "driver", "route")),
        ("customer", "mysql"),
        ("driver", "redis"),
    }
    assert "no recent trace of fr&ont" in traces(evidence.at, service="fr&ont").error


def test_a_slow_database_two_calls_away_is_the_cause_and_its_trace_is_on_the_page(
    hotrod, source, live_server, page
):
    hotrod.start("customer", "-D2s")

    incident = incident_since(hotrod.order(6, at_once=6), source, "HighLatency")

    diagnosis = incident.diagnoses.latest()
    assert (diagnosis.component, diagnosis.failure_mode) == ("mysql", "slow operation")
    assert "to each slow request, in “SQL SELECT”, in 6 of 6 traces" in diagnosis.summary
    assert not incident.looks.latest("pk").confirmed
    assert incident.suspects.first().component == "mysql"

    make_user("ada", Role.RESPONDER)
    log_in(page, live_server.url, "ada", PASSWORD)
    page.goto(live_server.url + incident.get_absolute_url())
    expect(page.locator("#trace .culprit")).to_contain_text("mysql SQL SELECT Adds the time")
    link = page.get_by_role("link", name="Open the whole trace").get_attribute("href")
    trace_id = link.removeprefix(f"{hotrod.url}/trace/")
    assert httpx2.get(f"{hotrod.url}/api/traces/{trace_id}", trust_env=False).json()["data"]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_dead_service_is_named_although_it_sends_no_span_and_its_caller_answers_200(
    hotrod, source
):
    hotrod.stop("route")

    diagnosis = incident_since(hotrod.order(6), source, "HighErrorRate").diagnoses.latest()

    assert (diagnosis.component, diagnosis.failure_mode) == ("route", "failing operation")
    assert "from frontend to route" in diagnosis.summary
    assert "connection refused" in diagnosis.summary


def test_an_error_is_followed_down_to_the_service_that_first_returns_it(hotrod):
    since = hotrod.order(6, customer=999)
    hotrod.order(2, at_once=1)

    evidence = traces(since)

    assert (evidence.component, evidence.values["operation"]) == ("customer", "HTTP GET /customer")
    assert evidence.values["failing_share"] == 0.75


def test_delay_on_the_way_is_told_from_a_slow_service(hotrod):
    def slowly(request):
        time.sleep(2)
        headers = {"uber-trace-id": request.headers["uber-trace-id"]}
        url = f"http://127.0.0.1:{hotrod.ports['route']}{request.path}"
        reply = client.get(url, params=request.query, headers=headers)
        return reply.status_code, reply.content

    with httpx2.Client(trust_env=False) as client, web_server(slowly) as proxy:
        proxy.socket.listen(100)
        hotrod.start("frontend", f"--route-service-port={proxy.server_port}")
        evidence = traces(hotrod.order(10, at_once=5))

    assert evidence.component == "route"
    assert "between frontend and route" in evidence.summary
    assert evidence.values["added_seconds"] > 1
