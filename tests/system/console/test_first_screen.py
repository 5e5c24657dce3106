"""What a responder reads of a look: on the page, through the API and in the report."""

from contextlib import closing

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from aiops.core.roles import Role
from incidents.catalog.models import Dependency, Team
from incidents.models import Incident
from learning.reports.versions import write_report
from tests.support.browser import log_in
from tests.support.console import ApiClient, logged_in
from tests.support.full_cache import CAUSE, DASHBOARD, RUNBOOK
from tests.support.people import PASSWORD, make_user
from tests.support.runbook_pages import draft
from tests.support.servers import wait_until

BY_FINDING = """
name: cache-full
title: The cache is full
detect: {findings: [memory limit reached]}
diagnose:
  cause: It is full.
  failure_mode: memory limit reached
  checks:
    - {probe: finding, args: {failure_mode: memory limit reached}, value: true}
"""


def first_screen(client, incident):
    page = client.get(incident.get_absolute_url()).text
    return page[page.index('class="summary"') : page.index('id="live-sections"')]


def add_notes(incident, **lists):
    look = incident.looks.latest("pk")
    for name, notes in lists.items():
        look.account[name] += [{"component": about, "text": text} for about, text in notes]
    look.save()


def as_if_the_agent_still_worked(incident):
    incident.diagnoses.all().delete()
    Incident.objects.filter(pk=incident.pk).update(status="investigating", status_reason="")


def test_the_api_and_the_report_keep_cause_advice_and_notes_apart(full_cache, api):
    incident = full_cache.alert()
    add_notes(incident, also_noticed=[("cart", "cart restarted.")])
    write_report(incident.pk)

    read = api.get(f"/api/v1/incidents/{incident.pk}").json()
    report = api.get(f"/api/v1/incidents/{incident.pk}/report/markdown").text

    cause = read["diagnosis"]
    assert (cause["component"], cause["failure_mode"]) == ("sessions", "memory limit reached")
    assert cause["confirmed"]
    assert CAUSE in cause["summary"]
    assert "redis-cli" in cause["advice"]
    assert "redis-cli" not in cause["summary"]
    assert {"component": "cart", "text": "cart restarted."} in read["also_noticed"]
    assert any("Prometheus" in note["text"] for note in read["unread"])
    assert read["links"] == {"Runbook": RUNBOOK, "Dashboard": DASHBOARD}
    assert all(text in report for text in (CAUSE, "redis-cli", "Also noticed", "cart restarted."))


def test_the_look_is_shown_before_the_investigation_ends_but_not_as_confirmed(
    full_cache, api, console
):
    incident = full_cache.alert()
    as_if_the_agent_still_worked(incident)

    cause = api.get(f"/api/v1/incidents/{incident.pk}").json()["diagnosis"]
    screen = first_screen(console, incident)

    assert (cause["id"], cause["component"], cause["confirmed"]) == (0, "sessions", False)
    assert all(text in screen for text in (CAUSE, "Likely, not confirmed", "redis-cli"))


def test_a_rejected_cause_no_longer_leads_and_gives_no_advice(full_cache, api, console):
    incident = full_cache.alert()

    assert api.post(f"/api/v1/incidents/{incident.pk}/reject-cause").status_code == 200

    screen = first_screen(console, incident)
    assert "Rejected" in screen
    assert '<p class="lead">Over 10% of requests fail' in screen
    assert "redis-cli" not in screen


def test_with_no_cause_the_alert_leads_and_what_was_read_is_listed(full_cache, console):
    full_cache.client.flushall()

    screen = first_screen(console, full_cache.alert())

    assert '<p class="lead">Over 10% of requests fail' in screen
    assert all(text in screen for text in ("No cause found", "Found healthy", "Could not be read"))


def test_a_confined_responder_reads_no_other_teams_notes_or_cause(full_cache):
    incident = full_cache.alert()
    theirs = [("payroll", "Private note.")]
    add_notes(incident, effects=theirs, also_noticed=theirs, healthy=theirs, unread=theirs)
    add_notes(incident, healthy=[("cart", "Our note.")])
    write_report(incident.pk)
    sam = make_user("sam", teams=[Team.objects.get(name="shop")])
    api, console, path = ApiClient(user=sam), logged_in(sam), f"/api/v1/incidents/{incident.pk}"

    def all_that_sam_reads():
        paths = [path, f"{path}/report", f"{path}/timeline", f"{path}/evidence"]
        paths += ["/api/v1/incidents", "/api/v1/needs-me"]
        pages = ["/", incident.get_absolute_url(), f"{incident.get_absolute_url()}report/"]
        answers = [*map(api.get, paths), *map(console.get, pages)]
        assert {answer.status_code for answer in answers} == {200}
        return " ".join(answer.text for answer in answers)

    read = all_that_sam_reads()
    assert CAUSE in read
    assert "Our note." in read
    assert "Private note." not in read

    anyone = ApiClient()
    summary = anyone.get(f"{path}/report").json()["sections"][0]["text"]
    assert anyone.post(f"{path}/edit-report", {"text": f"Sorry. {summary}"}).status_code == 200
    Dependency.objects.all().delete()
    read = all_that_sam_reads()
    assert "Sorry." in read
    assert "Withheld" in read
    assert CAUSE not in read
    assert "redis-cli" not in read


def test_a_runbook_is_tried_and_backtested_on_findings(full_cache, api, console):
    incident = full_cache.alert()
    url = f"/api/v1/runbook-versions/{draft('cache-full', BY_FINDING).pk}"

    trial = api.post(f"{url}/try-checks", {"incident": incident.pk}).json()

    assert (trial["would_match"], trial["finding"]) == (True, "memory limit reached")
    assert [case["trial"] for case in api.get(f"{url}/backtest").json()["cases"]] == [trial]
    assert "The look finds: memory limit reached" in console.get("/runbooks/").text
    assert "The look finds" in console.get("/runbooks/cache-full/v1/").text
    incident.looks.update(confirmed=False)
    assert not api.post(f"{url}/try-checks", {"incident": incident.pk}).json()["would_match"]


@pytest.mark.django_db(transaction=True)
def test_a_phone_shows_the_cause_and_a_command_to_copy_without_scrolling(
    full_cache, live_server, page
):
    incident = full_cache.alert()
    add_notes(incident, healthy=[("cart", f"Part {number} is well.") for number in range(5)])
    make_user("ada", Role.APPROVER)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_viewport_size({"width": 390, "height": 664})
    log_in(page, live_server.url, "ada", PASSWORD)
    page.goto(live_server.url + incident.get_absolute_url())

    expect(page.locator(".broken .lead")).to_have_text(incident.diagnoses.get().summary)
    expect(page.locator(".broken .badge")).to_have_text("Confirmed")
    expect(page.get_by_role("link", name="Runbook (wiki.example.com)")).to_have_attribute(
        "href", RUNBOOK
    )
    expect(page.get_by_role("link", name="Dashboard")).to_have_attribute("href", DASHBOARD)
    command, tab_bar = page.locator(".command").first, page.locator(".sidebar").bounding_box()
    assert command.bounding_box()["y"] + command.bounding_box()["height"] < tab_bar["y"]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    command.get_by_role("button", name="Copy the command").click()
    expect(page.locator("#toast")).to_have_text("Copied.")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("redis-cli")
    assert f"`{copied}`" in incident.diagnoses.get().advice

    expect(page.get_by_text("Part 4 is well.")).to_be_hidden()
    page.locator("#notes-healthy summary").click()
    expect(page.get_by_text("Part 4 is well.")).to_be_visible()

    page.goto(live_server.url + reverse("console:new_runbook"))
    for mode in ("memory limit reached", "disk full", "disk full"):
        page.get_by_label("Add a failure mode").select_option(mode)
    expect(page.get_by_label("Findings")).to_have_value("memory limit reached\ndisk full")
    expect(page.locator(".flow .badge.bad").first).to_have_text("memory limit reached")


def test_a_subscriber_that_does_not_read_is_told_from_too_much_data(full_cache):
    client = full_cache.client
    client.delete("carts")
    client.config_set("client-output-buffer-limit", "pubsub 0 0 0")
    with closing(client.pubsub()) as subscriber:
        subscriber.subscribe("prices")
        wait_until(lambda: client.publish("prices", "{}"), "the subscriber")
        for _ in range(300):
            client.publish("prices", bytes(100_000))
        wait_until(lambda: client.info()["mem_clients_normal"] > 10**7, "its buffer to be counted")

        cause = full_cache.alert().diagnoses.current()

    assert (cause.failure_mode, cause.confirmed) == ("client buffers fill memory", True)
