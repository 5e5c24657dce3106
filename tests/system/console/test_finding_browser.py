"""Reporting, searching and following a number or a moved alert, in Chromium."""

import pytest
from playwright.sync_api import expect

from aiops.core.roles import SYSTEM, Role
from incidents.alerts.triage.regrouping import merge, split
from tests.support.alerts import fire
from tests.support.browser import log_in
from tests.support.people import PASSWORD, make_user

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_responder_finds_things(live_server, page, source):
    first = fire(source, alertname="Slow", service="cart").incident
    merge(fire(source, alertname="Bounces", service="mail").incident_id, first.pk, actor=SYSTEM)
    new = split(first.pk, [fire(source, alertname="Full", service="cart").pk], actor=SYSTEM)
    make_user("rene", Role.RESPONDER)
    log_in(page, live_server.url, "rene", PASSWORD)
    rows = page.locator("#incidents li.incident")

    page.goto(f"{live_server.url}/insights/")
    page.get_by_role("link", name="2 in this period").click()
    expect(page.locator("#narrowed")).to_contain_text("Incidents: 2.")
    expect(rows).to_have_count(2)
    page.get_by_role("searchbox").fill("bounces")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()
    expect(page.locator("#alerts")).to_contain_text(f"Moved Full to #{new.pk}.")

    page.goto(f"{live_server.url}/incidents/new/")
    page.get_by_label("What is wrong?").fill("Carts empty themselves")
    for service in ("crat", "cart"):
        page.get_by_label("Service").fill(service)
        page.get_by_role("button", name="Report an incident").click()
        if service == "crat":
            expect(page.get_by_text("Did you mean cart?")).to_be_visible()
    expect(page.locator("#alerts")).to_contain_text("Carts empty themselves")
    expect(page.locator("#alerts")).to_contain_text(f"Took Full from #{first.pk}.")
