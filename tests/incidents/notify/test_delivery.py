import hmac
import sys
import threading
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from aiops.audit.models import AuditEntry
from aiops.connectors import sending
from aiops.connectors.errors import ConnectorError
from aiops.core.roles import SYSTEM
from aiops.jobs import queue, runner
from aiops.jobs.models import Job
from incidents import actions, lifecycle, stages
from incidents.notify import heartbeat, status
from incidents.notify.models import Channel, Page
from incidents.notify.outbox import DELIVER
from incidents.states import Event
from tests.support.jobs import race, run_jobs
from tests.support.paged_incidents import (
    PAGING,
    TRIAGED,
    awaiting_approval,
    move,
    open_incident,
    reasons,
    settle,
    team,
)
from tests.support.paging import SIGNING_SECRET, make_channel, make_route
from tests.support.servers import free_port
from tests.support.webserver import web_server

DOWN = 503, {}
ROUTING_KEY = "R0" * 16


@pytest.fixture
def mailbox(db):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    inbox = Inbox()
    server = Controller(inbox, "127.0.0.1", free_port(), ready_timeout=30)
    server.start()
    url = f"mailto://127.0.0.1:{server.port}?from=aiops@example.com&to=oncall@example.com"
    make_route(team(), make_channel("mail", "apprise", url=url))
    yield inbox
    server.stop()


def test_email_gets_a_cause_that_is_found_after_its_page(mailbox, spool):
    awaiting_approval()

    assert ["Old logs" in it.get_body(["plain"]).get_content() for it in mailbox] == [False, True]


def test_email_gets_the_page_and_the_end_but_no_step_between(mailbox, responder):
    incident = open_incident("磁盘 <b>full</b>\r\nBcc: other@example.com")
    move(incident, *TRIAGED, Event.RCA_INSUFFICIENT)
    actions.acknowledge(incident.pk, actor=responder)
    move(incident, Event.ALERTS_CLEARED)

    title = f"#{incident.pk} 磁盘 <b>full</b> Bcc: other@example.com"
    assert [mail["Subject"] for mail in mailbox] == [f"[critical] {title}", f"[resolved] {title}"]
    assert mailbox[0]["Bcc"] is None
    assert f"/incidents/{incident.pk}/" in mailbox[0].get_body(["plain"]).get_content()


def test_alert_text_mentions_nobody_through_apprise(phones):
    url = phones.url.replace("http:", "json:") + "/room"
    make_route(team(), make_channel("room", "apprise", url=url))

    open_incident("@everyone <!channel> [safe](https://example.com)")

    title = phones.taken["room"][0].json["title"]
    assert "everyone" in title
    assert not any(markup in title for markup in ("@everyone", "<!channel>", "]("))


def test_a_failure_in_apprise_is_shown_with_its_cause(phones):
    phones.refusing["room"] = DOWN
    url = phones.url.replace("http:", "json:") + "/room/hidden-token"
    make_route(team(), make_channel("room", "apprise", url=url))

    open_incident()

    error = status.failing_channels().get().last_error
    assert "503" in error
    assert "hidden-token" not in error


def test_a_redirect_that_would_drop_the_page_is_a_failure_in_apprise(phones):
    phones.refusing["room"] = 302, {}, {"Location": f"{phones.url}/login"}
    url = phones.url.replace("http:", "json:") + "/room"
    make_route(team(), make_channel("room", "apprise", url=url))

    open_incident()

    assert "302" in status.failing_channels().get().last_error
    assert not phones.taken


def test_an_endless_answer_is_not_read_to_its_end():
    start = "." * 2 * sending.MAX_REPLY_BYTES
    with web_server(lambda _: (200, start, {"Content-Length": 10**12})) as server:
        assert sending.request("POST", server.url).is_success


def test_the_time_limit_is_for_the_whole_answer(phones, monkeypatch):
    sending.send("POST", f"{phones.url}/shop")
    # The client is made by now, and keeps its limit for each read.
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", -1)

    with pytest.raises(ConnectorError, match="timed out"):
        sending.send("POST", f"{phones.url}/shop")


def test_a_proxy_that_cannot_be_used_shows_as_a_failing_channel(phones, monkeypatch):
    phones.route_to(team())
    monkeypatch.setenv("all_proxy", phones.url.replace("http:", "socks5:"))
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setattr(sending, "_client", sending._client.__wrapped__)

    open_incident()

    assert "socksio" in status.failing_channels().get().last_error


def test_pagerduty_follows_an_incident_under_one_dedup_key(phones, responder):
    address = f"{phones.url}/pd"
    make_route(team(), make_channel("pd", "pagerduty", address=address, routing_key=ROUTING_KEY))
    incident = open_incident("故障" * 2000, service="checkout")
    move(incident, *TRIAGED)
    actions.acknowledge(incident.pk, actor=responder)
    settle()
    move(incident, Event.RCA_INSUFFICIENT)
    move(incident, Event.HUMAN_RETRIED, Event.TIMED_OUT)
    move(incident, Event.HUMAN_RESOLVED)
    open_incident("Another")

    *events, other = (request.json for request in phones.taken["pd"])
    assert {request.path for request in phones.taken["pd"]} == {"/pd/v2/enqueue"}
    # The resolve in the middle is what lets the time-out ring an acknowledged alert.
    assert [event["event_action"] for event in events] == [
        *("trigger", "acknowledge"),
        *("resolve", "trigger", "resolve"),
    ]
    assert len({(event["routing_key"], event["dedup_key"]) for event in events}) == 1
    assert other["dedup_key"] != events[0]["dedup_key"]
    payload = events[0]["payload"]
    assert (payload["severity"], payload["source"]) == ("critical", "checkout")
    assert len(payload["summary"]) <= 1024


def test_a_webhook_is_signed_and_holds_no_secret_from_the_alert(phones):
    phones.route_to(team())

    open_incident(description="cannot reach postgres://shop:hunter2@db/orders")

    (request,) = phones.taken["shop"]
    signed = f"{request.headers['X-AIOps-Timestamp']}.".encode() + request.body
    expected = hmac.digest(SIGNING_SECRET.encode(), signed, "sha256").hex()
    assert request.headers["X-AIOps-Signature"] == f"sha256={expected}"
    assert b"db/orders" in request.body
    assert b"hunter2" not in request.body


def test_a_channel_that_is_down_is_shown_retried_and_then_delivers_once(phones, timeline):
    make_route(team(), [phones.channel("flaky"), phones.channel("sound")], phones.channel("boss"))
    phones.refusing["flaky"] = DOWN
    incident = open_incident()

    timeline.run_for(*PAGING, minutes=3)
    assert phones.pages_to("sound") == 1
    assert "HTTP 503" in status.failing_channels().get(name="flaky").last_error
    assert sorted(page.state for page in status.pages_of(incident.pk)) == ["failing", "sent"]
    assert not status.unreached(SYSTEM)

    del phones.refusing["flaky"]
    timeline.run_for(*PAGING, minutes=3)
    assert (phones.pages_to("flaky"), phones.news("boss")) == (1, [])
    assert not status.failing_channels()
    assert len({sent.json["id"] for sent in phones.refused + phones.taken["flaky"]}) == 1
    assert AuditEntry.objects.filter(event="page_failed").count() == 1


def test_a_level_that_is_down_is_passed_at_once_and_then_the_fallback_is_tried(phones):
    make_route(team(), phones.channel("first"), phones.channel("second"))
    phones.route_to(None)
    phones.refusing = {"first": DOWN, "second": DOWN}

    open_incident()

    assert reasons(phones, "fallback") == ["Passed on"]
    assert not status.unreached(SYSTEM)


def test_with_every_channel_down_it_is_loud_until_one_is_back(phones, timeline):
    phones.route_to(team())
    phones.refusing["shop"] = DOWN
    open_incident()

    timeline.run_for(*PAGING, minutes=15)
    assert "Every channel" in status.unreached(SYSTEM).get().unreached

    phones.refusing.clear()
    timeline.run_for(*PAGING, minutes=3)
    assert phones.pages_to("shop") == 1
    assert not status.unreached(SYSTEM)


def test_nobody_is_woken_for_what_ended_while_the_channel_was_down(phones, timeline):
    phones.route_to(team())
    phones.refusing["shop"] = DOWN
    incident = open_incident()

    move(incident, *TRIAGED, Event.ALERTS_CLEARED)
    phones.refusing.clear()
    timeline.run_for(*PAGING, minutes=5)

    assert not phones.taken
    assert [page.state for page in status.pages_of(incident.pk)] == ["withdrawn"]

    move(incident, Event.NEW_ALERT_MERGED)
    assert phones.pages_to("shop") == 1
    assert AuditEntry.objects.filter(event="nobody_paged").count() == 1


def test_a_rate_limit_pauses_the_whole_channel_and_is_no_failure(phones, timeline):
    phones.route_to(team())
    phones.refusing["shop"] = 429, {}, {"Retry-After": "40"}
    open_incident()
    phones.refusing.clear()
    open_incident("Another")

    assert not phones.taken
    assert not status.failing_channels()
    timeline.run_for(*PAGING, seconds=41)
    assert phones.pages_to("shop") == 2


def test_a_page_survives_a_worker_that_dies_after_claiming_it(phones, timeline):
    phones.route_to(team())
    lifecycle.open_incident("Down", severity="critical", team=team())
    run_jobs(stages.ANNOUNCE)

    assert queue.claim(DELIVER.queue, [DELIVER.name])
    timeline.jump(minutes=1)
    settle()

    assert phones.pages_to("shop") == 1


@pytest.mark.django_db(transaction=True)
def test_a_channel_that_hangs_holds_up_neither_other_channels_nor_the_incident(phones):
    entered, release = threading.Event(), threading.Event()

    def hang(_):
        entered.set()
        release.wait(60)
        return 200, {}

    def second_worker():
        entered.wait(60)
        move(incident, Event.TIMED_OUT)
        seen = reasons(phones, "sound")
        release.set()
        return seen

    with web_server(hang) as server:
        slow = make_channel("a-slow", "webhook", url=server.url, signing_secret=SIGNING_SECRET)
        make_route(team(), [slow, phones.channel("sound")])
        incident = lifecycle.open_incident("Down", severity="critical", team=team())
        assert race(settle, second_worker) == [None, ["New incident", "Needs a person"]]

    assert not Page.objects.waiting()


class TestHeartbeat:
    @pytest.fixture(autouse=True)
    def watcher(self, phones):
        phones.route_to(team())
        make_channel("watcher", "heartbeat", url=f"{phones.url}/watcher")

    def beat(self):
        queue.enqueue(heartbeat.BEAT)
        run_jobs(heartbeat.BEAT)
        return Channel.objects.get(name="watcher").last_error

    def test_it_is_sent_every_minute(self, phones, timeline):
        self.beat()
        timeline.run_for(heartbeat.BEAT, minutes=3, seconds=30)

        assert len(phones.taken["watcher"]) == 4

    def test_it_stops_while_a_queue_is_not_worked(self, phones, timeline):
        queue.enqueue(stages.EXECUTE, 1)
        timeline.jump(minutes=6)

        assert self.beat() == "Withheld: the remediation queue is not being worked."
        assert not phones.taken["watcher"]

    def test_it_stops_while_triage_keeps_failing(self, phones):
        queue.enqueue(stages.TRIAGE, 1)
        Job.objects.update(attempts=9)

        assert "keeps failing" in self.beat()

    def test_it_stops_while_nobody_can_be_paged(self, phones):
        phones.refusing["shop"] = DOWN
        open_incident()

        assert "nobody could be paged" in self.beat()
        assert not phones.taken["watcher"]

    def test_the_scheduler_does_not_send_it_for_a_dead_worker(self, phones):
        queue.enqueue(heartbeat.BEAT)

        assert not runner.run_due(heartbeat.BEAT.queue, urgent_only=True)
