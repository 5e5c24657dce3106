"""Alerts are read from a real Prometheus and a real Alertmanager, which nobody has changed."""

import re

import pytest
from playwright.sync_api import expect

from aiops.core.roles import Role
from aiops.jobs import queue
from incidents import stages
from incidents.alerts import sweeping
from incidents.alerts.ingest import inbox, readback
from incidents.alerts.models import Alert, Source
from incidents.models import Incident
from incidents.notify import outbox
from tests.support.alerts import make_source, send, triage_settings
from tests.support.browser import log_in
from tests.support.exporters import full
from tests.support.jobs import run_jobs
from tests.support.people import PASSWORD, make_user
from tests.support.sites import aiops
from tests.support.watched import naming
from tests.support.webserver import web_server

pytestmark = pytest.mark.xdist_group("watched")

PAGING = inbox.DRAIN, stages.TRIAGE, stages.ANNOUNCE, outbox.DELIVER


@pytest.fixture
def rings(db, phones):
    phones.route_to(None)
    return lambda: len(phones.rings("fallback"))


@pytest.fixture
def apart(watched):
    """The address of the Prometheus, if the Alertmanager that it names cannot be read."""
    with web_server(lambda _: (401, "no")) as locked, naming(watched.url, locked.url) as server:
        yield server.url


def read():
    queue.enqueue(readback.READ_FIRING)
    run_jobs(readback.READ_FIRING, readback.READ_ONE, *PAGING)


def stored():
    late = Alert.objects.filter(name="LateReports").order_by("pk")
    return [(it.labels["report"], it.status, it.quiet) for it in late]


def push(source, held, status="firing"):
    """As the Alertmanager's webhook would: its labels and its start."""
    send(source, *({"status": status} | {k: it[k] for k in ("labels", "startsAt")} for it in held))
    run_jobs(*PAGING)


def test_what_was_firing_pages_nobody_what_begins_later_does_and_both_resolve(watched, rings):
    watched.make_late("sales")
    assert "1 alert was already firing" in aiops("connect", watched.lone)
    read()
    assert (Incident.objects.count(), rings()) == (1, 0)
    assert Alert.objects.get(name="LateReports").summary == "sales is late"

    watched.make_late("sales", "tax")
    read()
    read()
    assert stored() == [("sales", "firing", "already_firing"), ("tax", "firing", "")]
    assert rings() == 1

    watched.make_late()
    read()
    assert [status for _, status, _ in stored()] == ["resolved"] * 2
    watched.make_late("sales")
    read()
    assert stored()[2:] == [("sales", "firing", "")]
    assert Incident.objects.count() == 1


@pytest.mark.parametrize("own_source", [True, False])
def test_a_new_alert_pages_though_silences_are_unknown_and_its_pushed_copy_is_the_same_alert(
    watched, apart, rings, own_source, root
):
    printed = aiops("connect", apart)
    source = Source.objects.get() if own_source else make_source()
    if own_source:
        source.token = re.search('credentials: "(.*)"', printed)[1]
    watched.make_late("sales")
    read()
    assert (stored(), rings()) == ([("sales", "firing", "silences_unknown")], 1)
    assert root.get("/").context["next_step"].title == "Connect Alertmanager"

    push(source, held := watched.held())
    read()
    assert (stored(), rings()) == ([("sales", "firing", "")], 1)

    # A server that lags behind the webhook does not bring it back.
    push(source, held, "resolved")
    read()
    assert stored() == [("sales", "resolved", "")]


def test_an_alert_that_has_paged_goes_on_when_alertmanager_is_connected(watched, apart, rings):
    aiops("connect", apart)
    watched.make_late("sales")
    read()

    aiops("connect", watched.alertmanager)
    read()

    assert (stored(), rings()) == ([("sales", "firing", "")], 1)


def test_an_alert_that_was_pushed_first_is_not_doubled_and_ends_without_a_resolve(watched, rings):
    source = make_source()
    watched.make_late("sales")
    push(source, watched.held())

    aiops("connect", watched.url)
    read()
    assert (stored(), rings()) == ([("sales", "firing", "")], 1)

    watched.make_late()
    read()
    assert stored() == [("sales", "resolved", "")]


def test_the_same_labels_in_another_environment_are_another_alert(watched, rings):
    watched.make_late("sales")
    aiops("connect", watched.url)

    push(make_source(environment="staging"), watched.held())

    late = Alert.objects.filter(name="LateReports")
    assert sorted(it.environment for it in late) == ["production", "staging"]


@pytest.mark.parametrize("order", ["together", "prometheus first", "alertmanager first"])
def test_alertmanager_is_read_once_in_whatever_order_it_is_connected(watched, rings, order):
    watched.make_late("sales")
    urls = [watched.url, watched.alertmanager][:: -1 if order == "alertmanager first" else 1]
    for arguments in [[urls[0], "--alertmanager", urls[1]]] if order == "together" else zip(urls):
        printed = aiops("connect", *arguments)
    read()

    source = Source.objects.get()
    assert source.prometheus and source.alertmanager
    assert f"Alerts and silences are read from {watched.alertmanager}" in printed
    assert (stored(), rings()) == ([("sales", "firing", "already_firing")], 0)


def test_an_alertmanager_that_is_read_already_takes_over_from_its_prometheus(watched, apart, rings):
    watched.make_late("sales")
    aiops("connect", apart)
    aiops("connect", watched.lone, "--alertmanager", watched.alertmanager)

    aiops("connect", apart, "--alertmanager", watched.alertmanager)
    read()

    assert [status for _, status, _ in stored()] == ["superseded", "firing"]
    assert (Source.objects.filter(reads_alerts=True).count(), rings()) == (1, 0)


def test_alertmanagers_silences_and_routes_count_from_the_first_moment(watched, rings):
    with watched.silenced("sales"), watched.silenced("tax"):
        watched.make_late("sales")
        aiops("connect", watched.url)
        assert not Incident.objects.exists()
        watched.make_late("sales", "tax", "draft")
        read()
        assert (stored(), rings()) == ([("draft", "firing", "routed_to_nobody")], 0)
        watched.make_late("sales")
    read()
    assert (stored()[1:], rings()) == ([("sales", "firing", "")], 1)

    with watched.silenced("sales"):
        read()
        assert stored()[1][1] == "silenced"
        watched.make_late()
        read()
    assert [status for _, status, _ in stored()] == ["resolved"] * 2


def test_when_the_server_cannot_be_read_nothing_resolves_and_its_heartbeat_pages(
    watched, rings, timeline
):
    watched.make_late("sales")
    aiops("connect", watched.lone)
    server = Source.objects.get().prometheus
    server.config["url"] += "/moved"
    server.save()

    timeline.jump(minutes=11)
    read()
    sweeping.sweep()
    run_jobs(*PAGING)

    server.refresh_from_db()
    assert server.last_error.startswith("Reading alerts failed")
    assert stored() == [("sales", "firing", "already_firing")]
    assert Alert.objects.filter(name="HeartbeatMissing", status="firing").exists()
    assert rings() == 1


def test_in_a_browser_from_an_empty_installation_to_a_diagnosed_fault(watched, live_server, page):
    triage_settings(group_wait="0")
    log_in(page, live_server.url, make_user("root", Role.ADMIN).username, PASSWORD)

    page.get_by_label("The address of your Prometheus").fill(f"ada:s3cret@{watched.redis_target}")
    page.locator("#connect").get_by_role("button", name="Connect").click()
    expect(page.get_by_role("alert")).to_contain_text("Prometheus that scrapes it")
    assert "s3cret" not in page.content()
    page.get_by_label("Address").fill(watched.url)
    page.get_by_role("button", name="Connect").click()
    expect(page.get_by_role("row", name="sessions")).to_have_text("sessions rediskv3")
    expect(page.locator("#alerts")).to_contain_text("Alerts and silences are read")

    with full(watched.redis):
        watched.wait_for("RedisFull")
        read()
        run_jobs(stages.TRIAGE, stages.INVESTIGATE, stages.PLAN)
    page.get_by_role("main").get_by_role("link", name="What needs me").click()
    expect(page.locator("#connect")).to_have_count(0)
    page.get_by_role("link", name="RedisFull").first.click()

    expect(page.locator(".summary")).to_contain_text("maxmemory")
    cause = Incident.objects.get().diagnoses.latest("pk")
    assert (cause.component, cause.failure_mode) == ("sessions", "memory limit reached")
