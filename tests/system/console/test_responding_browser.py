"""Silencing, snoozing and following up on a phone, in Chromium."""

import pytest
from playwright.sync_api import expect

from incidents import stages
from incidents.followups import tickets
from tests.support import trackers
from tests.support.browser import log_in
from tests.support.jobs import run_jobs
from tests.support.oncall import configure, make_people, route
from tests.support.paged_incidents import alerting, settle
from tests.support.people import PASSWORD
from tests.support.webserver import web_server

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_responder_puts_things_off_and_hands_them_over(live_server, page, phones, source):

    make_people(phones, "ada", "bo")
    configure(routes=[route("fallback", {"users": ["ada"]})])
    incident = alerting(source).incident
    for service in ("cart", "search"):
        alerting(source, service)
    page.set_viewport_size({"width": 390, "height": 844})
    log_in(page, live_server.url, "ada", PASSWORD)
    dialog = page.get_by_role("dialog")

    page.goto(f"{live_server.url}/silences/new/")
    page.get_by_label("Matchers").fill("service=cart")
    expect(page.get_by_text("It matches 1 firing alert.")).to_be_visible()
    page.get_by_label("Why").fill("Upgrading the cart")
    page.get_by_role("button", name="Silence", exact=True).click()
    page.get_by_role("link", name="Extend").click()
    dialog.get_by_role("button", name="Extend").click()
    expect(page.get_by_text("Done: Extend")).to_be_visible()

    page.goto(live_server.url + incident.get_absolute_url())
    page.locator("#more summary").click()
    page.get_by_role("link", name="Snooze").click()
    dialog.get_by_role("button", name="Snooze").click()
    expect(page.get_by_text("Snooze ends").first).to_be_visible()
    page.locator("#more summary").click()
    page.get_by_role("link", name="Page somebody").click()
    dialog.get_by_label("Person").select_option("bo")
    dialog.get_by_label("Note").fill("Is this your deploy?")
    dialog.get_by_role("button", name="Page somebody").click()
    expect(dialog).to_be_hidden()
    settle()
    assert "Is this your deploy?" in phones.rings("bo")[0]

    gitlab = trackers.GitLab()
    with web_server(gitlab.answer) as server:
        gitlab.url = server.url
        configure(connections=[gitlab.connection()])
        page.get_by_role("link", name="Add a follow-up").click()
        dialog.get_by_label("What is to be done?").fill("Cap the pool")
        dialog.get_by_role("button", name="Add a follow-up").click()
        page.get_by_role("button", name="Ticket in gitlab").dblclick()
        expect(page.get_by_text("The ticket is being made.")).to_be_visible()
        run_jobs(tickets.MAKE, stages.REPORT)
    expect(page.get_by_role("link", name="acme/shop#1")).to_be_visible()
    page.goto(live_server.url + incident.get_absolute_url() + "report/")
    page.goto(live_server.url + "/insights/")
    page.locator("#rules").scroll_into_view_if_needed()

    page.goto(f"{live_server.url}/on-call/hand-over/")
    expect(page.get_by_role("link", name="Cap the pool")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.get_by_role("button", name="End now").click()
    expect(page.get_by_text("Nothing is silenced")).to_be_visible()
