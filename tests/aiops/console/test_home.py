"""The home page, the set-up guide and the profile."""

from datetime import UTC, datetime

import pytest

from aiops.accounts.models import Preferences
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.roles import SYSTEM
from incidents import actions
from incidents.alerts.ingest.source_setup import send_test_alert
from incidents.notify.models import Channel, Route
from incidents.states import Status
from tests.support.alerts import fire, make_source
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs

pytestmark = pytest.mark.django_db


def test_the_guide_leads_on_only_when_a_step_has_really_happened(root):
    def next_step():
        step = root.get("/").context["next_step"]
        assert step is None or root.get(step.url).status_code == 200
        return step and step.title

    assert next_step() == "Connect Prometheus"
    Connection.objects.create(name="metrics", kind="prometheus")
    assert next_step() == "Connect Prometheus"
    Connection.objects.update(checked_at=clock.now())
    assert next_step() == "Add an alert source"
    source = make_source()
    send_test_alert(source, actor=SYSTEM)
    run_jobs()
    assert source.alerts.exists()
    assert next_step() == "Receive the first real alert"
    fire(source)
    assert next_step() == "Add a channel for pages"
    Channel.objects.create(name="pager", kind="webhook")
    assert next_step() == "Say who is paged"
    Route.objects.create(name="everything")
    assert next_step() == "Get the first page"
    Channel.objects.update(last_sent_at=clock.now())
    assert next_step() is None

    further = [step for step in root.get("/setup/").context["steps"] if not step.done]
    assert [root.get(step.url).status_code for step in further] == [200, 200]


def test_a_failing_connection_shows_and_an_admin_is_led_to_it(root, console):
    broken = Connection.objects.create(name="metrics", kind="loki", last_error="Connection refused")
    link = f"/admin/connectors/connection/{broken.pk}/change/"

    for_admin, for_others = root.get("/").text, console.get("/").text

    assert "Connection refused" in for_admin and link in for_admin
    assert "Connection refused" in for_others and link not in for_others


def test_the_gravest_escalation_that_nobody_has_comes_first(console):
    unheard = incident_in(Status.ESCALATED, severity="critical")
    heard = incident_in(Status.ESCALATED, severity="critical")
    minor = incident_in(Status.ESCALATED, severity="warning")
    actions.acknowledge(heard.pk, actor=SYSTEM)

    assert console.get("/").context["needs"].escalated == [unheard, heard, minor]


def test_times_and_language_follow_the_profile(console):
    url = incident_in(created_at=datetime(2026, 3, 1, 20, 30, tzinfo=UTC)).get_absolute_url()

    assert console.post("/profile/", {"time_zone": "Mars/Olympus"}).status_code == 400
    assert not Preferences.objects.exists()
    console.post("/profile/", {"time_zone": "Asia/Shanghai", "language": "zh-hans"})

    html = console.get(url).text
    assert "2026-03-02 04:30:00 CST" in html
    assert '<html lang="zh-hans" data-zone="Asia/Shanghai">' in html
    console.post("/profile/", {"time_zone": "", "language": ""})
    assert "2026-03-01 20:30:00 UTC" in console.get(url).text
