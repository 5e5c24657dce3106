"""The parts of the API that match the console's home, list, insights and knowledge pages."""

from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.test import Client

from aiops.accounts.models import ApiToken
from aiops.accounts.scopes import TokenScope
from aiops.api.authentication import scope_for
from aiops.audit import chain
from aiops.cli import main
from aiops.core import clock
from aiops.core.roles import SYSTEM, Role
from incidents.catalog.models import Team
from incidents.notify import known_issues
from incidents.states import Status
from tests.support.console import ApiClient
from tests.support.incidents import incident_in
from tests.support.people import make_user

pytestmark = pytest.mark.django_db


def token_add(*options):
    result = CliRunner().invoke(main, ["token", "add", "ci", "--role", "responder", *options])
    return Client(headers={"Authorization": f"Bearer {result.output.splitlines()[-1]}"})


def test_a_scope_narrows_a_token_to_its_part():
    holder = token_add("--scope", "changes:write", "--scope", "knowledge:write")
    change = {"summary": "Deployed", "service": "cart"}

    assert holder.post("/api/v1/changes", change, "application/json").status_code == 201
    assert holder.get("/api/v1/knowledge").status_code == 200
    refused = holder.get("/api/v1/incidents")
    assert (refused.status_code, "incidents:read" in refused.text) == (403, True)
    assert ApiToken.objects.get().last_used_at


def test_a_scope_adds_nothing_to_a_role():
    holder = token_add("--scope", "audit:read", "--scope", "incidents:read")
    url = f"/api/v1/incidents/{incident_in().pk}"

    assert holder.get(url).status_code == 200
    assert holder.post(f"{url}/acknowledge").status_code == 403
    assert holder.get("/api/v1/audit").status_code == 403


def test_every_operation_falls_under_a_scope(client):
    paths = client.get("/api/schema?format=json").json()["paths"]

    needed = {scope_for(method.upper(), path) for path in paths for method in paths[path]}
    assert needed == set(TokenScope.values)


def test_a_token_ends_when_it_expires_or_is_removed():
    holder = token_add("--expires-in", "30d", "--user", make_user("sam").username)
    assert holder.get("/api/v1/incidents").status_code == 200
    assert ApiToken.objects.get().expires_at > clock.now() + timedelta(days=29)

    ApiToken.objects.update(expires_at=clock.now() - timedelta(hours=1))
    assert holder.get("/api/v1/incidents").status_code == 401
    assert CliRunner().invoke(main, ["token", "remove", "ci"]).exit_code == 0
    assert not ApiToken.objects.exists()


def test_in_bulk_each_incident_succeeds_or_is_refused_by_itself():
    shop = Team.objects.create(name="shop")
    theirs = incident_in(Status.ESCALATED)
    ids = [theirs.pk, *(incident_in(s, team=shop).pk for s in (Status.ESCALATED, Status.RESOLVED))]
    api = ApiClient(user=make_user("sam", teams=[shop]))

    results = api.post("/api/v1/incidents/bulk", {"action": "resolve", "incidents": ids}).json()

    codes = [outcome["error"] and outcome["error"]["code"] for outcome in results["results"]]
    assert codes == ["not_found", None, "conflict"]
    theirs.refresh_from_db()
    assert theirs.status == Status.ESCALATED


def test_needs_me_insights_and_known_issues_tell_what_the_console_does(api, awaiting_approval):
    escalated, chronic = incident_in(Status.ESCALATED), incident_in(Status.ESCALATED)
    known_issues.declare(chronic.pk, actor=SYSTEM, owner="sam", until=clock.now() + timedelta(1))

    waiting = api.get("/api/v1/needs-me").json()
    figures = api.get("/api/v1/insights?days=7").json()

    assert [incident["id"] for incident in waiting["escalated"]] == [escalated.pk]
    assert "no paging route" in waiting["health"]["no_route"]
    assert (figures["incidents"], figures["runbook_hits"]) == (3, {"part": 1, "whole": 1})
    assert isinstance(figures["to_resolve"]["median"], float)
    assert api.get("/api/v1/insights?days=8").status_code == 400
    assert api.get("/api/v1/known-issues").json()["results"][0]["incident"] == chronic.pk
    approval = waiting["approvals"][0]["approval"]["id"]
    approver = ApiClient(user=make_user("ada", Role.APPROVER))
    assert approver.post(f"/api/v1/approvals/{approval}/approve").json()["status"] == "remediating"


def test_a_document_is_added_read_and_removed(api):
    added = api.post("/api/v1/knowledge", {"name": "disks.md", "text": "# 磁盘\n\nRotate logs."})
    url = f"/api/v1/knowledge/{added.json()['id']}"

    assert "Rotate logs." in api.get(url).json()["passages"][0]["text"]
    assert api.post("/api/v1/knowledge", {"name": "disks.pdf", "text": "x"}).status_code == 400
    assert api.delete(url).status_code == 204
    assert api.get("/api/v1/knowledge").json()["results"] == []


def test_probes_and_actions_are_described_with_their_arguments(api):
    tools = api.get("/api/v1/tools").json()

    assert "disk_usage" in [probe["name"] for probe in tools["probes"]]
    clean_disk = next(action for action in tools["actions"] if action["name"] == "clean_disk")
    assert "pattern" in clean_disk["args"]["properties"]


def test_the_audit_log_is_verified_against_an_earlier_head():
    api, url = ApiClient(), "/api/v1/audit/verify"
    chain.seal()

    assert api.post(url, {"head": api.post(url).json()["head"]}).json()["whole"]
    assert "tail was cut" in api.post(url, {"head": "99:" + "a" * 64}).json()["problems"][0]
    assert "not a head" in api.post(url, {"head": "yesterday"}).json()["error"]["message"]


def test_even_a_fault_of_ours_has_the_shape_of_an_error(api, monkeypatch):
    monkeypatch.setattr("aiops.api.overview.catalogue", None)
    api.raise_request_exception = False

    assert api.get("/api/v1/tools").json()["error"]["code"] == "internal"
