"""The responder's main path, in Chromium."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from aiops.core.roles import SYSTEM, Role
from incidents import actions
from incidents.evidence.models import Evidence
from incidents.models import Incident
from incidents.states import Status
from tests.support.browser import log_in
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs
from tests.support.people import PASSWORD, make_user

pytestmark = pytest.mark.django_db(transaction=True)

# What a browser's own bars leave of a common phone's screen.
PHONE_HEIGHT = 664


@pytest.fixture
def phone(live_server, page):
    make_user("ada", Role.APPROVER)
    page.set_viewport_size({"width": 390, "height": PHONE_HEIGHT})
    log_in(page, live_server.url, "ada", PASSWORD)
    return page


def test_a_fix_is_approved_from_a_phone_and_followed_live(phone, awaiting_approval, old_log):
    phone.reload()
    phone.get_by_role("link", name=awaiting_approval.title, exact=True).click()
    approve = phone.get_by_role("button", name="Approve")
    expect(phone.locator(".answers h2")).to_have_text(["What is broken", "What to do"])
    expect(phone.locator(".duty")).to_contain_text("cannot be undone")
    duty, tab_bar = (phone.locator(it).bounding_box() for it in (".duty > .row", ".sidebar"))
    assert duty["y"] + duty["height"] <= tab_bar["y"] < PHONE_HEIGHT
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
    expect(dialog).to_contain_text("waiting for a worker")
    run_jobs()
    dialog.get_by_role("link", name="Pin as a check").click()
    dialog.get_by_label("Reading").select_option("used_percent")
    dialog.get_by_label("Comparison").select_option(">")
    dialog.get_by_label("Value").fill("85")
    dialog.get_by_role("button", name="Pin as a check").click()
    expect(phone.locator("#evidence")).to_contain_text("pinned by ada")

    phone.get_by_text("More", exact=True).click()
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
    Evidence.objects.create(summary="Errors fell", probe="promql", **chart)

    expect(phone.get_by_text("Errors fell")).to_be_visible()
    expect(phone.locator("canvas")).to_be_visible()
    assert phone.evaluate(drawn) == "errors"

    # Our listener comes after the page's own, and so sees what that has drawn.
    phone.evaluate("""() => {
        matchMedia("(prefers-color-scheme: dark)").onchange = () => {
            const canvas = document.querySelector("canvas");
            const { ticks } = Chart.getChart(canvas).options.scales.y;
            document.body.dataset.legible = ticks.color === getComputedStyle(canvas).color;
        };
    }""")
    phone.emulate_media(color_scheme="dark")
    expect(phone.locator("body")).to_have_attribute("data-legible", "true")


def test_a_page_that_can_no_longer_update_says_so(phone):
    phone.context.set_offline(True)
    expect(phone.get_by_text("AIOps is not answering")).to_be_visible()
    phone.get_by_role("link", name="Pause remediation").click()
    expect(phone.get_by_text("No answer came")).to_be_visible()

    phone.context.set_offline(False)
    expect(phone.get_by_text("AIOps is not answering")).to_be_hidden()


def test_incidents_are_acknowledged_merged_and_resolved_from_the_keyboard(phone, live_server):
    first, second, third = (incident_in(Status.ESCALATED, title=name) for name in "ABC")
    phone.set_viewport_size({"width": 1440, "height": 900})
    phone.goto(f"{live_server.url}/incidents/")
    rows = phone.locator(".incident")

    def press(keys):
        phone.wait_for_load_state()
        for key in keys:
            phone.keyboard.press(key)

    press("ja")
    expect(rows.first).to_contain_text("ada is on it")
    press("jjxjx")
    incident_in(title="News while you choose")
    expect(rows).to_have_count(4)
    expect(phone.locator("#picked")).to_have_text("2 selected")
    phone.once("dialog", lambda question: question.dismiss())
    press("r")
    phone.once("dialog", lambda question: question.accept())
    press("m")
    expect(rows).to_have_count(3)
    phone.once("dialog", lambda question: question.accept())
    press("jjr")
    expect(rows).to_have_count(2)
    press(["j", "j", "Enter"])

    expect(phone.get_by_role("heading", level=1)).to_have_text(first.title)
    assert Incident.objects.get(pk=second.pk).merged_into == first
    assert Incident.objects.get(pk=third.pk).last_event == "human_resolved"


def test_times_are_in_the_zone_that_the_profile_names(phone, live_server):
    incident = incident_in(created_at=datetime(2026, 3, 1, 20, 30, tzinfo=UTC))

    phone.get_by_role("button", name="Menu").click()
    phone.get_by_role("link", name="Your profile").click()
    phone.get_by_label("Time zone").select_option("Asia/Kathmandu")
    phone.get_by_role("button", name="Save").click()
    expect(phone.get_by_text("in Asia/Kathmandu")).to_be_visible()
    phone.goto(live_server.url + incident.get_absolute_url())

    expect(phone.locator("header time")).to_have_attribute("title", re.compile("Mar 2.*02:15"))
