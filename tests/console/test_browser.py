"""The responder's main path, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from aiops.core.roles import SYSTEM, Role
from incidents import actions
from incidents.evidence.models import Evidence
from incidents.states import Status
from tests.support.browser import log_in
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs
from tests.support.people import PASSWORD, make_user

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def phone(live_server, page):
    make_user("ada", Role.APPROVER)
    page.set_viewport_size({"width": 390, "height": 844})
    log_in(page, live_server.url, "ada", PASSWORD)
    return page


def test_a_fix_is_approved_from_a_phone_and_followed_live(phone, awaiting_approval, old_log):
    phone.get_by_role("link", name=awaiting_approval.title).click()
    approve = phone.get_by_role("button", name="Approve")
    expect(approve).to_be_in_viewport()
    expect(phone.get_by_text("cannot be undone").first).to_be_in_viewport()
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    phone.locator("#fact-owner summary").click()
    phone.get_by_role("textbox", name="Comment").fill("Half a thou")

    approve.click()
    expect(phone.locator("#lifecycle .box.strong")).to_contain_text("Remediating")
    run_jobs()

    expect(phone.locator("#plan")).to_contain_text("Command succeeded")
    expect(phone.get_by_role("textbox", name="Comment")).to_have_value("Half a thou")
    expect(phone.locator("#fact-owner")).to_have_attribute("open", "")
    assert not old_log.exists()


def test_a_responder_denies_probes_and_builds_a_plan(phone, live_server, awaiting_approval):
    phone.goto(live_server.url + awaiting_approval.get_absolute_url())
    dialog = phone.get_by_role("dialog")

    phone.get_by_role("link", name="Deny").click()
    dialog.get_by_label("Reason").fill("Only the orders logs")
    actions.comment(awaiting_approval.pk, "News while you type", actor=SYSTEM)
    expect(phone.locator("#comments")).to_contain_text("News while you type")
    dialog.get_by_role("button", name="Deny").click()
    expect(phone.locator(".duty")).to_contain_text("Only the orders logs")

    phone.get_by_role("link", name="Run a probe").click()
    dialog.get_by_label("Probe", exact=True).select_option("disk_usage")
    dialog.get_by_label("Target").select_option("orders-logs")
    dialog.get_by_role("button", name="Run a probe").click()
    dialog.get_by_role("link", name="Pin as a check").click()
    dialog.get_by_label("Reading").select_option("used_percent")
    dialog.get_by_label("Comparison").select_option(">")
    dialog.get_by_label("Value").fill("85")
    dialog.get_by_role("button", name="Pin as a check").click()
    expect(phone.locator("#evidence")).to_contain_text("pinned by ada")

    phone.get_by_role("link", name="Name the cause").click()
    dialog.get_by_label("What is the cause?").fill("Rotated logs pile up")
    dialog.get_by_label("Step 1").select_option("clean_disk")
    dialog.get_by_label("Pattern").fill("orders.*")
    dialog.get_by_role("button", name="Name the cause").click()
    expect(dialog).to_be_hidden()
    run_jobs()

    expect(phone.get_by_role("button", name="Approve")).to_be_visible()
    expect(phone.locator("#plan")).to_contain_text("pattern=orders.*")


def test_the_list_is_live_and_a_chart_outlasts_updates(phone, live_server):
    incident_in(title="Search is slow")
    phone.goto(f"{live_server.url}/incidents/")
    phone.get_by_role("searchbox").fill("cart")
    expect(phone.get_by_text("No incident matches")).to_be_visible()
    assert "q=cart" in phone.url

    incident = incident_in(Status.ESCALATED, title="Cart is down")
    at = incident.created_at
    series = [{"label": "errors", "points": [[at.timestamp() + n, n] for n in (-60, 0, 60)]}]
    chart = {"incident": incident, "at": at, "shape": "chart", "data": {"series": series}}
    Evidence.objects.create(summary="Errors rose", **chart)
    phone.get_by_role("link", name="Cart is down").click()
    phone.get_by_text("Errors rose").click()
    drawn = "Chart.getChart(document.querySelector('canvas'))?.data.datasets[0].label"
    expect(phone.locator("canvas")).to_have_attribute("width", re.compile(r"\d"))
    Evidence.objects.create(summary="Errors fell", **chart)

    expect(phone.get_by_text("Errors fell")).to_be_visible()
    expect(phone.locator("canvas")).to_be_visible()
    assert phone.evaluate(drawn) == "errors"


def test_a_page_that_can_no_longer_update_says_so(phone):
    phone.context.set_offline(True)
    expect(phone.get_by_text("AIOps is not answering")).to_be_visible()
    phone.get_by_role("link", name="Pause remediation").click()
    expect(phone.get_by_text("No answer came")).to_be_visible()

    phone.context.set_offline(False)
    expect(phone.get_by_text("AIOps is not answering")).to_be_hidden()
