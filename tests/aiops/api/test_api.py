from base64 import b64encode
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import transaction
from prometheus_client.parser import text_string_to_metric_families

from aiops.accounts.models import ApiToken
from aiops.api.changes import ChangeReport
from aiops.commands import INCIDENT_COMMANDS, SITE_COMMANDS
from aiops.commands.alerts import Report
from aiops.core import clock
from aiops.core.roles import Role
from aiops.queries.filters import AlertFilter, IncidentFilter
from incidents.catalog.models import Team
from incidents.states import Status
from tests.support.alerts import fire, make_source, member, resolve, send
from tests.support.console import ApiClient
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs
from tests.support.people import make_user

pytestmark = pytest.mark.django_db


def ids(response):
    return [row["id"] for row in response.json()["results"]]


@pytest.mark.parametrize("slash", ["", "/"])
def test_alerts_are_listed_as_episodes(api, source, slash):
    alert = fire(source, alertname="DiskFull", service="orders", namespace="shop")

    (row,) = api.get(f"/api/v1/alerts{slash}").json()["results"]

    assert row["incident"] == alert.incident_id
    assert (row["name"], row["status"], row["severity"]) == ("DiskFull", "firing", "warning")
    assert (row["service"], row["namespace"]) == ("orders", "shop")
    assert (row["fingerprint"], row["source"]) == (alert.fingerprint, source.name)
    assert row["starts_at"].startswith(f"{alert.starts_at:%Y-%m-%dT%H:%M:%S}")


def test_lists_filter_by_status_and_source(api, source):
    ours, theirs = fire(source, service="a"), fire(make_source("other"), service="b")
    resolve(source, ours)
    closed = incident_in(Status.RESOLVED)

    assert ids(api.get("/api/v1/alerts?status=firing")) == [theirs.pk]
    assert ids(api.get("/api/v1/alerts?source=alertmanager")) == [ours.pk]
    assert ids(api.get("/api/v1/incidents?source=other")) == [theirs.incident_id]
    assert ids(api.get("/api/v1/incidents?status=resolved")) == [closed.pk]
    assert ids(api.get("/api/v1/incidents?source=nobody")) == []


def test_following_next_gives_every_row_once_in_pages_of_at_most_1000(api, source):
    send(source, *(member(service="cart", pod=str(number)) for number in range(1100)))

    first = api.get("/api/v1/alerts?page_size=5000")
    second = api.get(first.json()["next"])

    assert len(ids(first)) == 1000
    assert len({*ids(first), *ids(second)}) == 1100
    assert second.json()["next"] is None


def test_a_confined_token_lists_only_what_its_teams_may_see(awaiting_approval, source):
    fire(source, service="billing")
    shop = ApiClient(user=make_user("sam", teams=Team.objects.filter(name="shop")))

    assert ids(shop.get("/api/v1/incidents")) == [awaiting_approval.pk]
    assert ids(shop.get("/api/v1/alerts")) == [awaiting_approval.alerts.get().pk]


def test_approving_runs_the_plan_that_the_incident_shows(api, awaiting_approval, old_log):
    shown = api.get(f"/api/v1/incidents/{awaiting_approval.pk}").json()
    assert (shown["tier"], shown["model_calls"], shown["team"]) == (1, 0, "shop")
    assert shown["candidates"][0]["name"] == shown["diagnosis"]["component"] == "orders"
    assert old_log.name in shown["plan"]["steps"][0]["items"][0]
    approve = f"/api/v1/approvals/{shown['approval']['id']}/approve"

    after = api.post(approve).json()
    again = api.post(approve)
    run_jobs()

    assert (after["status"], after["approval"]) == ("remediating", None)
    assert (again.status_code, again.json()["error"]["code"]) == (409, "conflict")
    assert not old_log.exists()


def test_denying_escalates_with_the_reason(api, awaiting_approval, old_log):
    request = awaiting_approval.plans.get().request

    after = api.post(f"/api/v1/approvals/{request.pk}/deny", {"reason": "Audit needs it"}).json()
    run_jobs()

    assert (after["status"], after["status_reason"]) == ("escalated", "Audit needs it")
    assert old_log.exists()


def test_a_report_opens_an_incident(api):
    response = api.post("/api/v1/incidents", {"title": "支付很慢", "severity": "critical"})

    assert response.status_code == 201
    assert (response.json()["origin"], response.json()["severity"]) == ("manual", "critical")
    assert "支付很慢" in response.json()["title"]


def test_a_reported_change_is_stored_once_and_shown_on_the_next_incident(api, console, source):
    deploy = {"summary": "Deployed v42", "service": "cart", "key": "build-7"}

    statuses = [api.post("/api/v1/changes", deploy).status_code for _ in range(2)]
    incident = fire(source, service="cart").incident

    assert statuses == [201, 200]
    assert "Deployed v42" in console.get(incident.get_absolute_url()).text


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("ID/reopen", {}, 409, "is escalated, so this cannot be done"),
        ("ID/comment", {}, 400, "text: Field required"),
        ("ID/comment", {"text": "a\0b"}, 400, "text"),
        ("ID/comment", {"text": "a", "txet": "b"}, 400, "txet"),
        ("ID/comment", "{not json", 400, "not JSON"),
        ("ID/comment", "[1]", 400, "dictionary"),
        pytest.param("ID/comment", "[" * 100_000, 400, "recursion", id="deep"),
        pytest.param("ID/comment", {"text": "x" * 2_000_000}, 413, "larger", id="large"),
        ("ID/run-probe", {"probe": "no\u200bsuch"}, 400, "not a probe"),
        ("ID/explode", {}, 404, "no such route"),
        ("999999/resolve", {}, 404, "No Incident"),
    ],
)
def test_every_refusal_has_one_shape_and_names_its_cause(api, path, body, status, cause):
    incident = incident_in(Status.ESCALATED)

    response = api.post(f"/api/v1/incidents/{path.replace('ID', str(incident.pk))}", body)

    assert response.status_code == status
    assert response.json()["error"].keys() == {"code", "message"}
    assert cause in response.json()["error"]["message"]


def test_a_bad_filter_is_named(api):
    response = api.get("/api/v1/incidents?status=asleep")

    assert response.status_code == 400
    assert response.json()["error"]["message"].startswith("status:")


def test_an_expired_token_is_refused(api):
    ApiToken.objects.update(expires_at=clock.now() - timedelta(hours=1))

    assert api.get("/api/v1/incidents").status_code == 401


def test_a_session_is_no_api_token(console):
    assert console.get("/api/v1/incidents").status_code == 401


def test_metrics_count_the_deliveries_that_wait(source):
    def pending():
        response = ApiClient(Role.VIEWER).get("/metrics", headers={"Accept": "text/plain"})
        families = {it.name: it for it in text_string_to_metric_families(response.text)}
        return families["aiops_inbox_pending"].samples[0].value

    send(source, member(), triage=False)
    assert pending() == 1
    run_jobs()
    assert pending() == 0


def test_the_schema_is_valid_and_free_of_warnings():
    written = StringIO()

    call_command("spectacular", "--validate", "--fail-on-warn", stdout=written)

    assert "/api/v1/approvals/{id}/approve" in written.getvalue()


def test_the_docs_say_what_each_operation_does(client):
    paths = client.get("/api/schema?format=json").json()["paths"]

    assert paths["/api/v1/audit/"]["get"]["summary"] == "Audit entries, newest first"
    assert [path for path in paths if not all(it["summary"] for it in paths[path].values())] == []


ODD_VALUES = [None, "a\0b", 2**63, {"\0": "\0"}, "9999-12-31", b64encode(b"p=x").decode()]
GOOD_VALUES = {"text": "x", "summary": "x", "title": "x", "owner": "x", "value": "x"}


def test_no_odd_value_in_any_field_or_filter_is_a_server_error(api, awaiting_approval):
    incident = awaiting_approval
    api.post(f"/api/v1/incidents/{incident.pk}/take-over")
    api.raise_request_exception = False
    good = GOOD_VALUES | {"probe": "disk_usage", "evidence": incident.evidence.first().pk}
    good |= {"service": "orders", "field": "component", "until": "2100-01-01"}
    commands = {f"incidents/{incident.pk}/{it.slug()}": it for it in INCIDENT_COMMANDS.values()}
    commands |= {f"remediation/{it.slug()}": it for it in SITE_COMMANDS.values()}
    commands |= {"incidents": Report, "changes": ChangeReport}
    failed = []

    for value in ODD_VALUES:
        for path, command in commands.items():
            body = {name: good[name] for name in command.model_fields if name in good}
            for field in command.model_fields:
                with transaction.atomic():
                    if api.post(f"/api/v1/{path}", body | {field: value}).status_code >= 500:
                        failed.append((path, field, value))
                    transaction.set_rollback(True)
        for path, filters in (("incidents", IncidentFilter), ("alerts", AlertFilter)):
            for name in [*filters.base_filters, "cursor", "page_size"]:
                if api.get(f"/api/v1/{path}", {name: str(value)}).status_code >= 500:
                    failed.append((path, name, value))

    assert failed == []
