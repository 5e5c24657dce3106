"""axe-core on every page of the console: light on a desktop, and dark on a phone."""

import html
import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import get_resolver, resolve, reverse
from playwright.sync_api import expect

from aiops.commands import INCIDENT_COMMANDS, SITE_COMMANDS
from aiops.commands.follow_ups import AddFollowUp
from aiops.commands.silences import MakeSilence
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.roles import SYSTEM, Role
from incidents import actions
from incidents.alerts.models import Silence
from incidents.catalog.models import Dependency, Service
from incidents.evidence.models import Evidence
from incidents.states import Status
from learning.digest.figures import count_up
from learning.golden.runs import open_run
from learning.knowledge import add_document
from learning.models import Digest
from learning.reports.versions import write_report
from tests.support.browser import log_in
from tests.support.console import add_agent_work, logged_in
from tests.support.incidents import incident_in
from tests.support.oncall import configure, rota
from tests.support.people import PASSWORD, make_user
from tests.support.runbook_pages import BRANCHING, draft

pytestmark = pytest.mark.django_db(transaction=True)

LONG = "checkout-api-eu-west-1-production-canary-" * 4
VIEWS = [("light", 1440, 900), ("dark", 390, 664)]
# They take only a POST, give a file or a part of a page, or lead on to another address.
NO_PAGES = {
    *("logout", "bulk", "alert_chart", "report_markdown", "report_html", "export_runbooks"),
    *("runbook_version_export", "editor_preview", "editor_trial", "editor_backtest", "editor_save"),
    *("export_schedule", "delete_schedule", "cancel_override", "own_channel", "paged"),
    "preview_silence",
    *("ask_for_look", "read_rules", "search_hosts"),
}
# The form of retiring with another label; one that needs a prober; a page that reloads itself.
RARE_FORMS = {"restore_runbook", "add_endpoint", "probe_run"}
FINDINGS = """async () => {
    const shown = document.querySelector("dialog[open]") ?? document.documentElement;
    const { violations } = await axe.run(shown, { resultTypes: ["violations"], preload: false });
    const grave = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    const found = grave.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    const overflows = shown.scrollWidth > shown.clientWidth;
    return overflows ? [...found, "The page is wider than the screen."] : found;
}"""


@pytest.fixture
def full_site(awaiting_approval):
    """Something on every part of every page, and names that are too long."""
    incident = awaiting_approval
    caller = Service.objects.create(name=LONG, technology="redis")
    Dependency.objects.create(caller=caller, callee=Service.objects.get(name="orders"))
    add_agent_work(incident, LONG)
    series = [{"label": LONG, "points": [[0, 1], [60, 2]]}]
    Evidence.objects.create(
        incident=incident,
        at=clock.now(),
        probe="alert_rule",
        summary=LONG,
        query=LONG,
        shape="chart",
        data={"series": series},
    )
    for status in (Status.INVESTIGATING, Status.ESCALATED, Status.RESOLVED):
        incident_in(status, title=LONG, status_reason=LONG, service=LONG)
    Connection.objects.create(name="logs", kind="loki", last_error=LONG)
    add_document("notes.md", f"# {LONG}\nSome notes".encode(), actor=SYSTEM)
    write_report(incident.pk)
    actions.comment(incident.pk, "So that the report has a second version", actor=SYSTEM)
    write_report(incident.pk)
    open_run("manual")
    make_user(LONG[:150])
    configure(schedules=[rota(LONG[:100], LONG[:150], began=timedelta(hours=-5))])
    now = clock.now()
    figures = count_up(now, now).model_dump(mode="json")
    Digest.objects.create(week="2030-W01", starts_at=now, ends_at=now, figures=figures)
    draft("branching", BRANCHING.replace("Tell the owners", LONG), source_incident_id=incident.pk)
    MakeSilence(matchers=f"service=~orders|{LONG}", comment=LONG).run(SYSTEM)
    AddFollowUp(title=LONG, owner=LONG[:150], due_on=now.date()).run(incident.pk, SYSTEM)
    return incident


def reachable(client, starts):
    """One address for each route, by following links as a reader would."""
    found, waiting = {}, list(starts)
    while waiting:
        url = waiting.pop(0)
        route = resolve(urlsplit(url).path)
        if route.namespace != "console" or route.url_name in found.keys() | NO_PAGES:
            continue
        response = client.get(url)
        assert response.status_code == 200, url
        found[route.url_name] = url
        waiting += map(html.unescape, re.findall(r'<a [^>]*href="(/[^"]*)"', response.text))
    return found


@pytest.mark.long
def test_no_page_has_a_serious_finding_or_is_wider_than_the_screen(live_server, page, full_site):
    incident = full_site.get_absolute_url()
    starts = [incident, "/", reverse("console:login"), f"/digests/{Digest.objects.get().pk}/"]
    starts += [f"/runbooks/branching/{part}" for part in ("v1/", "v1/edit/", "v1/backtest/")]
    starts += [f"{incident}report/diff/", "/runbooks/disk-full/v1/retire/"]
    starts += [f"/runbooks/disk-full/{part}/" for part in ("clear-flag", "allow-unattended")]
    starts += [f"{incident}pin-check/?evidence={full_site.evidence.first().pk}"]
    starts += [reverse(f"console:{name}", args=[full_site.pk]) for name in INCIDENT_COMMANDS]
    starts += [reverse(f"console:{name}") for name in SITE_COMMANDS]
    starts += [reverse("console:approve", args=[full_site.plans.get().request.pk])]
    starts += [f"/runbooks/branching/v1/{part}/" for part in ("approve", "reject")]
    starts += [f"{Silence.objects.get().get_absolute_url()}end/"]
    starts += [reverse("console:connection_tests")]
    pages = reachable(logged_in(make_user("root", Role.ADMIN)), starts)
    routes = get_resolver().namespace_dict["console"][1].reverse_dict
    unseen = {name for name in routes if isinstance(name, str)} - {*pages, *NO_PAGES, *RARE_FORMS}
    others = [f"{incident}all/{part}/" for part in ("alerts", "timeline")]
    others += [f"/incidents/{full_site.pk + number}/" for number in (2, 3)]
    log_in(page, live_server.url, "root", PASSWORD)
    page.add_init_script(Axe().axe_script)
    findings = {}

    def look(url):
        # It begins with the view that the last page ended with.
        views = VIEWS if page.viewport_size["width"] == VIEWS[0][1] else VIEWS[::-1]
        for theme, width, height in views:
            page.emulate_media(color_scheme=theme)
            page.set_viewport_size({"width": width, "height": height})
            findings[url, theme] = page.evaluate(FINDINGS)

    forms = [url for url in pages.values() if "command" in resolve(urlsplit(url).path).kwargs]
    whole = [url for url in pages.values() if url not in forms[1:]]
    for url in [*whole, *others, "/incidents/?q=nothing", "/no-such-page/"]:
        page.goto(live_server.url + url)
        if url == incident:
            page.locator("#metrics canvas").wait_for()
        page.evaluate("document.querySelectorAll('details:not(.menu)').forEach(d => d.open = true)")
        expect(
            page.locator("details[hx-get] > div:empty, .chart canvas:not([width])")
        ).to_have_count(0)
        look(url)
    # Commands share one page, and people meet them in a dialog.
    for url in forms:
        page.evaluate("url => htmx.ajax('GET', url, '#dialog')", url)
        assert page.locator("dialog[open] form").get_attribute("action") == urlsplit(url).path
        look(f"{url} in a dialog")

    assert {where: found for where, found in findings.items() if found} == {}
    assert unseen == set(), "Link to these pages from another, or add them to `starts`."
