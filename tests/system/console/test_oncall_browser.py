"""From an empty rota to an acknowledged page, in Chromium."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from aiops.core import clock
from aiops.core.roles import Role
from tests.support.browser import log_in
from tests.support.oncall import configure, make_people
from tests.support.paged_incidents import alerting
from tests.support.people import PASSWORD, make_user

pytestmark = pytest.mark.django_db(transaction=True)

PHONE = {"width": 390, "height": 664}


def test_a_rota_is_set_up_and_whoever_takes_an_override_gets_the_page(
    live_server, page, phones, source, settings
):
    settings.PUBLIC_URL, push_server = live_server.url, phones.url.removeprefix("http://")
    make_people(phones, "ada", "bo")
    make_user("root", Role.ADMIN)
    make_user("cy")
    configure(settings={"paging": {"personal_hosts": push_server}})

    log_in(page, live_server.url, "root", PASSWORD)
    page.get_by_role("link", name="On call").click()
    page.get_by_role("link", name="New schedule").click()
    page.get_by_label("Name", exact=True).fill("primary")
    page.get_by_label("Time zone", exact=True).select_option("Europe/Berlin")
    page.get_by_label("People").fill("ada, bob")
    page.get_by_label("First hand-over").fill(f"{clock.now() - timedelta(days=2):%F}T09:00")
    page.get_by_label("Shift length").fill("4d")
    page.get_by_role("button", name="Save the schedule").click()
    expect(page.get_by_role("alert")).to_contain_text("no user called 'bob'")
    page.get_by_label("People").fill("ada, bo")
    page.get_by_role("button", name="Save the schedule").click()
    expect(page.locator(".now-next strong")).to_have_text(["ada", "bo"])
    page.get_by_role("link", name="Edit").click()
    page.get_by_text("Add a rotation").click()
    page.get_by_label("People").last.fill("root")
    page.get_by_label("First hand-over").last.fill(f"{clock.now() + timedelta(days=4):%F}T00:00")
    page.get_by_label("Only during").last.fill("sat,sun 18:00-06:00")
    page.get_by_role("button", name="Save the schedule").click()
    expect(page.locator("#now")).to_contain_text("root has no channel.")
    page.goto(f"{live_server.url}/admin/notify/route/add/")
    page.locator("#id_name").fill("fallback")
    page.get_by_label("primary").first.check()
    page.locator("button[name=_save]").click()
    page.wait_for_url("**/route/")
    page.goto(f"{live_server.url}/on-call/")

    page.context.clear_cookies()
    page.set_viewport_size(PHONE)
    log_in(page, live_server.url, "cy", PASSWORD)
    page.get_by_role("navigation").get_by_role("link", name="On call").click()
    page.get_by_role("link", name="Add a channel").click()
    page.get_by_label("Address").fill(f"json://{push_server}/cy")
    page.get_by_role("button", name="Add a channel").click()
    page.get_by_role("button", name="Test").click()
    expect(page.locator(".banner.good")).to_have_text("cy-json took the test page.")
    page.get_by_role("navigation").get_by_role("link", name="On call").click()
    page.get_by_role("link", name="primary").click()
    page.get_by_role("link", name="Swap shifts").click()
    page.get_by_label("This shift").select_option(index=1)
    page.get_by_label("For this one").select_option(
        label=page.locator("#id_other option", has_text="ada").nth(1).inner_text()
    )
    page.get_by_role("button", name="Swap shifts").click()
    expect(page.locator("#overrides li")).to_have_count(2)
    page.get_by_role("link", name="Take it").first.click()
    page.get_by_role("button", name="Override").click()
    expect(page.locator(".now-next strong").first).to_have_text("cy")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    incident = alerting(source).incident
    assert set(phones.taken) == {"cy"}
    link = re.match(r"\S+", phones.taken["cy"][-1].json["message"])[0]
    acknowledge = page.get_by_role("button", name="Acknowledge")
    page.goto(link)
    expect(acknowledge).to_be_in_viewport(ratio=1)
    # A push app opens links in a browser of its own, where nobody is logged in.
    page.context.clear_cookies()
    page.goto(link)
    expect(acknowledge).to_be_in_viewport(ratio=1)
    incident.refresh_from_db()
    assert incident.acknowledged_at is None
    acknowledge.click()
    expect(page.locator(".banner.good")).to_have_text("Acknowledged by cy")
