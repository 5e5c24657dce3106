"""Tempo, as a local server that answers as its HTTP API's documentation says."""

import json
import re
from base64 import b64encode
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import connection_kind
from aiops.core import clock
from incidents.catalog.models import Change
from incidents.catalog.resource import Resource
from incidents.catalog.topology import load_topology
from incidents.investigation.service_look import look_at_service
from tests.support.alerts import fire, triage_settings
from tests.support.jobs import run_jobs
from tests.support.probing import discovered, make_connection, observe
from tests.support.traces import checkout
from tests.support.webserver import web_server

TRACEQL = re.compile(
    r'\{ resource\.service\.name = ("(?:[^"\\]|\\.)*")'
    r"( && status = error)?(?: && duration > (\d+)ms)? \}"
)


def attributes(values):
    return [{"key": key, "value": {"stringValue": text}} for key, text in values.items() if text]


def batch(span):
    found = {
        "spanId": b64encode(bytes.fromhex(span.id)).decode(),
        "name": span.operation,
        "kind": f"SPAN_KIND_{span.kind.upper()}",
        "startTimeUnixNano": str(round(span.start * 1e9)),
        "endTimeUnixNano": str(round((span.start + span.seconds) * 1e9)),
        "attributes": attributes({"peer.service": span.peer, "server.address": span.address}),
        "status": {"code": "STATUS_CODE_ERROR"} if span.failed else {},
    }
    if span.parent:
        found["parentSpanId"] = b64encode(bytes.fromhex(span.parent)).decode()
    if span.error:
        event = attributes({"exception.type": "DbError", "exception.message": span.error})
        found["events"] = [{"name": "exception", "attributes": event}]
    resource = {"attributes": attributes({"service.name": span.service, **span.resource})}
    return {"resource": resource, "scopeSpans": [{"spans": [found]}]}


@pytest.fixture
def tempo(db):
    traces = {}

    def search(query):
        service, failed, least = TRACEQL.fullmatch(query["q"]).groups()
        found = [
            # It drops an id's leading zeros.
            {"traceID": trace.id.lstrip("0")}
            for trace in traces.values()
            if any(
                it.service == json.loads(service)
                and int(query["start"]) <= it.start <= int(query["end"])
                and (it.failed or not failed)
                and it.seconds * 1000 > int(least or 0)
                for it in trace.spans
            )
        ]
        return ({"traces": found[: int(query["limit"])]} if found else {}) | {"metrics": {}}

    def answer(request):
        if request.headers["X-Scope-OrgID"] != "shop":
            return 401, "no org id"
        if request.path == "/api/search":
            return 200, search(request.query)
        if request.path == "/api/v2/search/tag/resource.service.name/values":
            names = {it.service for trace in traces.values() for it in trace.spans}
            return 200, {"tagValues": [{"type": "string", "value": it} for it in names]}
        trace = traces.get(request.path.removeprefix("/api/traces/").zfill(32))
        return (200, {"batches": list(map(batch, trace.spans))}) if trace else (404, "")

    def add(count, minutes_ago, **how):
        at = clock.now().timestamp() - 60 * minutes_ago
        traces.update({it.id: it for it in (checkout(at + n / 100, **how) for n in range(count))})

    with web_server(answer) as server:
        config = {"url": server.url, "headers": {"X-Scope-OrgID": "shop"}}
        config |= {"grafana_url": "https://grafana.example", "grafana_datasource": "t1"}
        server.connection = make_connection("tempo", "tempo", config)
        server.add, server.traces = add, traces
        add(10, 30)
        yield server


def of_web(**scope):
    return observe("traces", {"resource": Resource(service="web")} | scope)


def alerted(source):
    triage_settings(group_wait=timedelta(0))
    incident = fire(source, alertname="HighErrorRate", service="web").incident
    run_jobs()
    return incident


def test_the_page_shows_where_the_errors_begin_and_links_to_grafana(tempo, source, console):
    tempo.add(6, 1, error="<b>denied</b> password=hunter22")

    incident = alerted(source)

    diagnosis, page = incident.diagnoses.latest(), console.get(incident.get_absolute_url()).text
    assert (diagnosis.component, diagnosis.failure_mode) == ("db", "failing operation")
    assert "“SELECT” from cart to db, in 6 of 6 traces of web: “DbError: " in diagnosis.summary
    assert "First error" in page
    assert "hunter22" not in page
    assert "<b>denied" not in page
    data = incident.evidence.get(shape="trace").data
    link = urlsplit(data["url"])
    (pane,) = json.loads(parse_qs(link.query)["panes"][0]).values()
    assert (link.netloc, link.path, pane["datasource"]) == ("grafana.example", "/explore", "t1")
    assert pane["queries"][0]["query"] == data["trace_id"]


def test_a_change_where_the_traces_lead_is_told_as_the_cause(tempo, source):
    tempo.add(6, 1, queries=30)
    Change.objects.create(service="cart", at=clock.now() - timedelta(seconds=30), summary="v2")

    diagnosis = alerted(source).diagnoses.latest()

    assert (diagnosis.component, diagnosis.failure_mode) == ("cart", "bad release")
    assert "“SELECT” done 30 times for each request, against 1 before" in diagnosis.summary


def test_a_look_with_no_incident_reads_the_traces_of_the_named_service(tempo):
    web = Resource(service="web")
    tempo.add(6, 1)
    assert (look_at_service(web).causes, look_at_service(web).healthy) == ([], ["web"])

    tempo.add(12, 1, query=1)

    (cause,) = look_at_service(web).causes
    assert "“SELECT” from cart to db adds 980 ms" in cause.summary


def test_a_look_at_all_that_is_unwell_reads_the_traces_of_what_alerts(tempo, source):
    tempo.add(6, 1, error="deadlock")
    fire(source, alertname="HighErrorRate", service="web")

    (cause,) = look_at_service(Resource()).causes

    assert "deadlock" in cause.summary


def test_a_fault_that_began_long_before_its_alert_is_not_taken_for_normal(tempo):
    for minutes in (10, 4, 1):
        tempo.add(12, minutes, query=1)

    assert of_web().values["added_seconds"] == 0.98


def test_failures_too_rare_for_the_sample_are_searched_for(tempo):
    tempo.add(45, 1)
    tempo.add(6, 1, error="deadlock")

    evidence = of_web()

    assert (evidence.values["culprit"], evidence.values["failing_share"]) == ("db", 0)


def test_a_gate_reads_only_what_came_after_the_fix_and_silence_proves_nothing(tempo):
    tempo.add(6, 1.5, error="deadlock")
    fixed = clock.now() - timedelta(minutes=1)
    assert set(of_web(not_before=fixed).values.values()) == {None}

    tempo.add(6, 0.5)

    assert of_web(not_before=fixed).values["failing_share"] == 0


def test_another_environments_traces_are_left_out(tempo):
    tempo.add(6, 1, error="deadlock", **{"deployment.environment.name": "staging"})
    tempo.add(6, 1, **{"deployment.environment.name": "prod"})

    def culprit(environment):
        return of_web(resource=Resource(service="web", environment=environment)).values["culprit"]

    assert (culprit("production"), culprit("staging")) == ("", "db")


def test_a_name_stays_text_in_traceql(tempo):
    evidence = observe("traces", service='web" } || { true')

    assert "no recent trace" in evidence.error
    assert tempo.requests[-1].query["q"] == r'{ resource.service.name = "web\" } || { true" }'


def test_a_call_that_one_sample_lacks_is_kept(tempo):
    assert ("cart", "db") in discovered().calls
    tempo.traces.clear()
    tempo.add(3, 1, queries=0)

    discovered()

    assert load_topology().calls == {("web", "cart"), ("web", "stock"), ("cart", "db")}


def test_a_store_that_fails_is_said_to_and_stops_nothing(db, source):
    with web_server(lambda request: (200, ["something else"])) as server:
        connection = make_connection("tempo", "tempo", {"url": server.url})
        with pytest.raises(ConnectorError, match="does not answer as Tempo does"):
            connection_kind("tempo").test(connection)
        incident = alerted(source)

    unread = incident.looks.latest("pk").account["unread"]
    assert any("tempo could not be read" in it["text"] for it in unread)
