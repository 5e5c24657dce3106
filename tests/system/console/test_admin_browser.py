"""The auditor's main path and the API's docs, in Chromium, under the content security policy."""

import csv
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.db import connection
from pgtrigger import ignore
from playwright.sync_api import expect

from aiops.accounts.tokens import issue_token
from aiops.audit import chain
from aiops.core.roles import SYSTEM, Role
from incidents import actions
from tests.support.browser import log_in
from tests.support.people import PASSWORD, make_user
from tests.support.servers import wait_until

pytestmark = pytest.mark.django_db(transaction=True)


def serious_findings(page):
    results = Axe().run(page).response
    assert "color-contrast" in [rule["id"] for rule in results["passes"]]
    found = results["violations"]
    grave = [each for each in found if each["impact"] in ("serious", "critical")]
    return [(each["id"], node["html"][:200]) for each in grave for node in each["nodes"]]


def test_an_auditor_traces_a_change_exports_it_and_finds_tampering(
    page, live_server, awaiting_approval
):
    make_user("root", Role.ADMIN)
    actions.comment(awaiting_approval.pk, "=磁盘满了", actor=SYSTEM)
    log_in(page, live_server.url, "root", PASSWORD)

    page.goto(f"{live_server.url}/admin/remediation/policysettings/")
    assert serious_findings(page) == []
    page.get_by_label("Approval timeout").fill("2h")
    page.get_by_role("button", name="Save and continue editing").click()
    page.get_by_role("link", name="History").click()
    page.locator(".entries .when").click()
    expect(page.get_by_role("row", name=re.compile("approval_timeout"))).to_contain_text("2h")

    page.get_by_role("link", name="Search the audit log").click()
    page.get_by_role("searchbox").fill("磁盘")
    page.get_by_label("Kind").select_option("response")
    page.get_by_role("button", name="Search", exact=True).click()
    expect(page.locator(".entries li")).to_have_count(1)
    assert serious_findings(page) == []
    with page.expect_download() as download:
        page.get_by_role("button", name="Export as CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [row["summary"] for row in csv.DictReader(file)] == ["'=磁盘满了"]

    chain.seal()
    page.get_by_role("link", name="Verify the audit log").click()
    page.get_by_label("An earlier head").fill(page.locator("#head").inner_text())
    page.get_by_role("button", name="Verify").click()
    expect(page.get_by_text("is whole")).to_be_visible()
    with ignore("core.AuditEntry:append_only"), connection.cursor() as cursor:
        cursor.execute("UPDATE core_auditentry SET actor = 'sam' WHERE event = 'changed'")
    page.get_by_role("button", name="Verify").click()
    expect(page.get_by_role("alert")).to_contain_text("was edited or moved")

    page.goto(f"{live_server.url}/admin/incidents/incident/")
    assert serious_findings(page) == []
    page.goto(f"{live_server.url}/admin/catalog/team/add/")
    expect(page.get_by_role("searchbox", name="Members")).to_be_visible()
    assert serious_findings(page) == []
    page.goto(f"{live_server.url}/admin/connectors/connection/")
    page.locator("input.action-select").first.check()
    assert page.locator("#changelist-actions").bounding_box()["width"] > 800


def test_a_call_is_tried_from_the_docs(page, live_server, client):
    # Made here, the description cannot use up the time that the browser is given.
    client.get("/api/schema")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{live_server.url}/api/docs")

    page.get_by_role("button", name="Authorize").click()
    form = page.locator("form").filter(has_text="apiToken")
    form.locator("input").fill(issue_token("me", Role.VIEWER, actor=SYSTEM))
    form.get_by_role("button", name="Apply credentials").click()
    form.locator(".btn-done").click()
    # Of so long a list, only what is in view is drawn.
    wanted = page.get_by_text("/api/v1/needs-me")
    wait_until(lambda: wanted.count() or page.mouse.wheel(0, 400), "the call", pause=0.1)
    wanted.click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()

    expect(page.locator(".live-responses-table")).to_contain_text('"escalated_count": 0')
    assert [url for url in asked if not url.startswith((live_server.url, "data:"))] == []
