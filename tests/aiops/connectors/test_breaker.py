import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta

import pytest

from aiops.connectors import breaker, health, prometheus, prometheus_replies
from aiops.connectors.errors import TooLargeError, TooSlowError
from aiops.connectors.http import HttpClient
from aiops.connectors.prometheus import Prometheus
from aiops.core import clock
from aiops.jobs import queue, spare_threads
from aiops.jobs.models import Job
from tests.support.probing import make_connection
from tests.support.webserver import web_server

pytestmark = pytest.mark.django_db

NOT_ASKED = "not asked again"


def success(kind, result):
    return 200, {"status": "success", "data": {"resultType": kind, "result": result}}


@contextmanager
def prometheus_that_hangs(on=b""):
    """On queries that have that in them, until `server.recover` is set."""

    def answer(request):
        if on in request.body:
            server.recover.wait()
        return success("vector", [])

    with web_server(answer) as server:
        server.recover, server.handle_error = threading.Event(), lambda *_: None
        try:
            yield server
        finally:
            server.recover.set()


def connected(server, name="metrics", timeout="300ms"):
    return make_connection(name, "prometheus", {"url": server.url, "timeout": timeout})


def asked(server, query):
    return sum(query.encode() in request.body for request in server.requests)


def test_a_hung_server_is_not_asked_again_until_it_has_recovered_and_others_are():
    with prometheus_that_hangs() as hung, prometheus_that_hangs(on=b"never") as well:
        source = Prometheus(connected(hung))
        with pytest.raises(TooSlowError, match="did not answer"):
            source.query("first")

        with pytest.raises(TooSlowError, match=f"did not answer.*{NOT_ASKED}"):
            source.query("second")
        assert asked(hung, "second") == 0
        assert Prometheus(connected(well, "other", "10s")).query("up") == []

        hung.recover.set()
        while not asked(hung, "third"):
            with suppress(TooSlowError):
                source.query("third")


def test_one_heavy_query_does_not_shut_out_the_others(monkeypatch):
    monkeypatch.setattr(breaker, "TEST_SECONDS", 10)
    with prometheus_that_hangs(on=b"heavy") as server:
        source = Prometheus(connected(server, timeout="1s"))
        with pytest.raises(TooSlowError):
            source.query("heavy")

        assert source.query("light") == []


def test_calls_that_pile_up_shut_out_more_before_any_has_timed_out(monkeypatch):
    monkeypatch.setattr(breaker, "PILE_SECONDS", 0)
    monkeypatch.setattr(breaker, "TEST_SECONDS", 0.05)
    with prometheus_that_hangs() as server, ExitStack() as pile:
        connection = connected(server, timeout="1m")
        for _ in range(breaker.PILE):
            pile.enter_context(breaker.calling(connection, 60))

        with pytest.raises(TooSlowError, match=NOT_ASKED):
            Prometheus(connection).query("up")


def test_a_person_s_test_and_an_action_always_go_through():
    with prometheus_that_hangs() as server:
        reader = connected(server, timeout="100ms")
        writer = make_connection("hook", "http", reader.config, access="write")
        for _ in range(2):
            assert NOT_ASKED not in health.try_connection(reader).message
            with pytest.raises(TooSlowError):
                HttpClient(writer).request("POST", "", content="undo")

        assert asked(server, "undo") == 2


def test_a_spare_thread_takes_the_next_job_while_one_waits_and_then_ends(monkeypatch):
    monkeypatch.setattr(spare_threads, "STALLED_SECONDS", 0)
    ran = threading.Event()
    spare = spare_threads.SpareThreads(lambda: bool(ran.set()))
    assert spare.top_up() == []

    with queue.running(Job(pk=1)), spare_threads.waiting("a"), spare_threads.waiting("b"):
        [thread] = spare.top_up()
        ran.wait()

    thread.join()
    assert spare.top_up() == []


def test_a_call_to_a_system_that_keeps_another_waiting_counts_as_stalled_at_once(monkeypatch):
    monkeypatch.setattr(spare_threads, "STALLED_SECONDS", 60)
    monkeypatch.setattr(spare_threads, "_calls", {"old": (1, "hung", time.monotonic() - 61)})

    with queue.running(Job(pk=2)), spare_threads.waiting("well"):
        assert spare_threads.stalled_jobs() == 1
    with queue.running(Job(pk=2)), spare_threads.waiting("hung"):
        assert spare_threads.stalled_jobs() == 2


@pytest.mark.parametrize("length", [{}, {"Content-Length": None}])
def test_a_huge_reply_is_refused_unparsed_and_the_reader_is_told_why(length, monkeypatch):
    monkeypatch.setattr(prometheus_replies, "parse", None)
    with web_server(lambda _: (200, b" " * 29_000_000, length)) as server:
        server.handle_error = lambda *_: None
        with pytest.raises(TooLargeError, match=r"over 8 MB.*sum by"):
            Prometheus(connected(server, timeout="30s")).query("up")


def test_a_range_that_is_too_large_is_read_at_a_coarser_step():
    def answer(request):
        if b"step=30&" in request.body + b"&":
            return 200, b"", {"Content-Length": 29_000_000}
        return success("matrix", [{"metric": {"job": "a"}, "values": [[1, "2"], [181, "NaN"]]}])

    end = clock.now()
    with web_server(answer) as server:
        source = Prometheus(connected(server, timeout="30s"))
        [series] = source.query_range("up", end - timedelta(hours=1), end)

    assert series.points == [(1, 2), (181, None)]
    assert asked(server, "step=180") == 1


def test_a_server_that_stops_at_the_limit_without_a_word_is_not_believed(monkeypatch):
    monkeypatch.setattr(prometheus, "MAX_SAMPLES", 2)
    rows = [{"metric": {"n": str(n)}, "value": [1, "1"]} for n in range(3)]
    with web_server(lambda _: success("vector", rows)) as server:
        with pytest.raises(TooLargeError, match="over 2 series"):
            Prometheus(connected(server, timeout="30s")).query("up")

        assert asked(server, "limit=3") == 1
