"""An assistant reads through the official MCP client."""

import subprocess
import sys

import pytest

from aiops.accounts.tokens import issue_token
from aiops.core.roles import SYSTEM, Role
from incidents.catalog.models import Team
from tests.support.assistant import converse
from tests.support.incidents import incident_in
from tests.support.people import make_user


@pytest.mark.django_db(transaction=True)
def test_an_assistant_reads_what_its_token_may(live_server, awaiting_approval):
    ours = awaiting_approval.pk
    elsewhere = Team.objects.create(name="elsewhere")
    for _ in range(26):
        incident_in(team=elsewhere, title="Login fails with password=hunter2")
    outsider = make_user("outsider", Role.APPROVER, [elsewhere])

    async def read_everything(client, call):
        tools = (await client.list_tools()).tools
        assert len(tools) == 10 and all(tool.annotations.read_only_hint for tool in tools)
        first = await call("list_incidents")
        assert first["results"][0]["title"] == "Login fails with password=[redacted]"
        last = await call("list_incidents", cursor=first["next_cursor"])
        assert (last["results"][-1]["id"], last["next_cursor"]) == (ours, None)
        assert (await call("get_incident", incident=ours))["plan"]["steps"][0]["action"]
        assert (await call("needs_me"))["approvals"][0]["incident"]["id"] == ours
        assert (await call("list_alerts", incident=ours))["results"][0]["name"] == "DiskFull"
        assert (await call("get_timeline", incident=ours))["results"]
        seen = (await call("list_evidence", incident=ours))["results"][0]
        assert "data" not in seen
        assert "data" in await call("get_evidence", incident=ours, evidence=seen["id"])
        assert (await call("list_runbooks"))["results"]
        assert "name: disk-full" in await call("get_runbook", name="disk-full")

    async def be_kept_out(client, call):
        assert (await call("list_incidents", service="orders"))["results"] == []
        assert "No Incident matches" in await call("get_incident", incident=ours)
        assert "runbooks:read" in await call("list_runbooks")

    converse(live_server, issue_token("all", Role.VIEWER, actor=SYSTEM), read_everything)
    narrow = issue_token("few", Role.VIEWER, actor=SYSTEM, user=outsider, scopes=["incidents:read"])
    converse(live_server, narrow, be_kept_out, mode="legacy")


def test_the_web_process_starts_without_the_sdk():
    code = "import sys, aiops.wsgi, aiops.urls; print('mcp' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
