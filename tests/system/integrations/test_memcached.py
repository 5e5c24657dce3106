"""A real memcached, broken in each way that its `stats` show."""

import getpass
import socket
import threading
from contextlib import ExitStack, suppress
from datetime import timedelta
from itertools import count

import pytest

from incidents.catalog.models import Dependency, Service
from tests.support.alerts import fire, triage_settings
from tests.support.jobs import run_jobs
from tests.support.probing import make_connection, make_target
from tests.support.servers import free_port, running, system_program, wait_until


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start(db, tmp_path, stack):
    def started(*options):
        port, program = free_port(), system_program("memcached", package="memcached")
        argv = [program, "-l", "127.0.0.1", "-p", port, "-u", getpass.getuser(), "-t", 1, *options]
        stack.enter_context(running(argv, tmp_path / "log", port))
        connection = make_connection("memo", "memcached", {"host": "127.0.0.1", "port": port})
        make_target("memo", "database", connection, service="memo")
        return lambda: stack.enter_context(socket.create_connection(("127.0.0.1", port), 30))

    Dependency.objects.create(
        caller=Service.objects.create(name="cart"), callee=Service.objects.create(name="memo")
    )
    return started


def diagnosis(source):
    triage_settings(group_wait=timedelta(0))
    incident = fire(source, alertname="HighErrorRate", service="cart").incident
    run_jobs()
    return incident.diagnoses.latest()


def test_a_server_that_turns_us_away_too_is_out_of_connections(start, source):
    connect = start("-c", 40)

    def turned_away():
        with suppress(ConnectionError):
            (link := connect()).sendall(b"version\r\n")
            return b"VERSION" not in link.recv(100)

    wait_until(turned_away, "memcached to refuse a client", pause=0)

    found = diagnosis(source)
    assert (found.component, found.failure_mode) == ("memo", "connections exhausted"), found.summary


@pytest.mark.parametrize(
    ("options", "failure_mode"), [((), "keys evicted"), (("-M",), "memory limit reached")]
)
def test_a_full_server_evicts_or_refuses(start, stack, source, options, failure_mode):
    link, keys, done = start("-m", 2, *options)(), count(), threading.Event()

    def store():
        link.sendall(b"set %d 0 0 50000\r\n%s\r\n" % (next(keys), b"x" * 50000))
        link.recv(100)

    def go_on():
        while not done.wait(0.01):
            store()

    for _ in range(100):
        store()
    (client := threading.Thread(target=go_on)).start()
    stack.callback(client.join)
    stack.callback(done.set)

    found = diagnosis(source)
    assert (found.component, found.failure_mode) == ("memo", failure_mode), found.summary
    assert "limit of 2 MB" in found.summary
