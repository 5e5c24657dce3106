"""A channel that takes a connection and never answers holds up only its own pages."""

import socket
import threading
from contextlib import suppress
from queue import SimpleQueue

import pytest
from django.db import connection
from kombu.exceptions import OperationalError

from aiops.connectors import sending
from aiops.connectors.models import Connection
from aiops.core.errors import RefusedError
from aiops.core.roles import SYSTEM
from aiops.jobs import scheduler, waiting
from aiops.jobs.queue import Queue
from aiops.jobs.runner import run_due
from incidents import lifecycle, stages
from incidents.notify import delivery
from incidents.notify.models import Page
from tests.support.jobs import run_jobs
from tests.support.paged_incidents import team
from tests.support.paging import SIGNING_SECRET, make_channel, make_route
from tests.support.webserver import web_server


class Silent:
    """Takes connections, and says nothing until it is closed."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.listener.settimeout(60)
        self.address, self.taken = f"127.0.0.1:{self.listener.getsockname()[1]}", []

    def await_callers(self, count):
        self.taken += [self.listener.accept()[0] for _ in range(count)]

    def close(self):
        for each in (self.listener, *self.taken):
            each.close()


@pytest.fixture
def silent():
    server = Silent()
    yield server
    server.close()
    for thread in threading.enumerate():
        if thread.name == "waiting job":
            thread.join()
    for shared in filter(None, waiting._idle.queue):
        shared.close()


def hung_channels(address, each):
    def through(kind, config, **secrets):
        made = Connection(name=kind, kind=kind, config={"url": f"http://{address}"} | config)
        made.set_secrets(secrets)
        made.save()
        return made

    url, mail = f"http://{address}", f"mailto://{address}?from=a@example.com&to=b@example.com"
    slack = through("slack", {}, bot_token="xoxb-1", app_token="xapp-1")
    feishu = through("feishu", {"app_id": "cli_1"}, app_secret="secret")
    account = {"account_sid": "AC" + "0" * 32, "from_number": "+15005550006"}
    twilio = through("twilio", account, auth_token="token")
    for n in range(each):
        yield make_channel(f"hook{n}", "webhook", url=url, signing_secret=SIGNING_SECRET)
        yield make_channel(f"mail{n}", "apprise", url=f"{mail}&rto=60&cto=60")
        yield make_channel(f"json{n}", "apprise", url=f"json://{address}/?rto=60")
        yield make_channel(f"pd{n}", "pagerduty", address=url, routing_key="R0" * 16)
        yield make_channel(f"slack{n}", "chat", slack, "C1")
        yield make_channel(f"feishu{n}", "chat", feishu, "oc_1")
        yield make_channel(f"sms{n}", "sms", twilio, "+4915112345678")
        yield make_channel(f"voice{n}", "voice", twilio, "+4915112345678")


def one_worker_thread():
    run_due(Queue.NOTIFICATION, detach=True)


def scheduler_without_a_broker():
    def refuse(_):
        raise OperationalError

    waker = scheduler.Waker(refuse)
    with suppress(OperationalError):
        waker.wake_due()
    scheduler.StandIn(Queue.NOTIFICATION, waker).poll()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("work", [one_worker_thread, scheduler_without_a_broker])
def test_hung_channels_of_every_kind_hold_no_worker_and_no_connection(silent, monkeypatch, work):
    monkeypatch.setattr(scheduler, "BROKER_SECONDS", -1)
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 60)
    hung, arrived = list(hung_channels(silent.address, each=4)), SimpleQueue()
    make_route(team("hung"), hung)
    for number in range(3):
        lifecycle.open_incident("Down", severity="critical", team=team("hung"), environment=number)
    work()
    silent.await_callers(len(hung))

    with web_server(lambda request: (arrived.put(request.body.decode()), (200, {}))[1]) as server:
        sound = make_channel("sound", "apprise", url=server.url.replace("http:", "json:"))
        hook = make_channel("hook", "webhook", url=server.url, signing_secret=SIGNING_SECRET)
        make_route(team(), [sound, hook])
        lifecycle.open_incident("Down", severity="critical", team=team())
        work()
        assert {"New incident" in arrived.get(timeout=30) for _ in range(2)} == {True}

    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
            "AND backend_type = 'client backend' AND query NOT LIKE '%core_job%'"
        )
        assert cursor.fetchone()[0] < len(hung) / 2


def test_mail_has_a_deadline_although_apprise_would_wait_longer(db, silent, monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.05)
    url = f"mailto://{silent.address}?from=a@example.com&to=b@example.com&rto=60&cto=60"

    with pytest.raises(RefusedError, match=r"No answer within 0\.1 s"):
        delivery.send_test(make_channel("mail", "apprise", url=url), actor=SYSTEM)


def test_one_time_out_passes_on_every_incident_behind_it(silent, phones, monkeypatch):
    url = f"http://{silent.address}"
    hung = make_channel("hung", "webhook", url=url, signing_secret=SIGNING_SECRET)
    make_route(team(), hung, phones.channel("second"))
    for _ in range(3):
        lifecycle.open_incident("Down", severity="critical", team=team())
    run_jobs(stages.ANNOUNCE)

    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.1)
    delivery.deliver_next(hung.pk)
    run_jobs(stages.ANNOUNCE)

    assert Page.objects.filter(message__channel__name="second").count() == 3
