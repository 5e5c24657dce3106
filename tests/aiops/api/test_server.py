"""The web process holds a bounded amount of what anybody may send it."""

import asyncio
import gc
import threading
import weakref

import pytest

from aiops.api import ingest, server


async def post(served, path="/login/", body=b"x"):
    scope = {"method": "POST", "raw_path": path.encode(), "query_string": b"", "headers": []}
    scope |= {"server": ("here", 1), "client": ("there", 1), "http_version": "1.1", "scheme": ""}
    sent = asyncio.Queue()

    async def receive():
        return {"type": "http.request", "body": body}

    await served(scope, receive, sent.put)
    return sent.get_nowait()["status"]


@pytest.fixture
def no_collections():
    gc.disable()
    yield
    gc.enable()


def test_the_bodies_of_answered_requests_do_not_pile_up(no_collections):
    held = weakref.WeakSet()

    def page(environ, start_response):
        held.add(environ["wsgi.input"])
        # As a request of Django's does.
        environ["itself"] = environ
        start_response("401 Unauthorized", [])
        return []

    async def scene():
        served, body = server.Server(page, 2**30), bytes(server.COLLECT_AFTER_BYTES // 2)
        for _ in range(10):
            await post(served, body=body)

    asyncio.run(scene())

    assert len(held) <= 2


def test_too_many_waiting_pages_are_turned_away_and_no_alert_with_them(monkeypatch):
    monkeypatch.setattr(server, "MOST_WAITING_PAGES", 2)
    monkeypatch.setattr(ingest, "receive", lambda requests: [(202, {})])
    released = threading.Event()

    def page(environ, start_response):
        released.wait(10)
        start_response("200 OK", [])
        return []

    async def scene():
        served = server.Server(page, 100)
        waiting = [asyncio.create_task(post(served)) for _ in range(2)]
        await asyncio.sleep(0)
        meanwhile = [await post(served), await post(served, f"{ingest.PREFIX}source")]
        released.set()
        return [*meanwhile, *await asyncio.gather(*waiting), await post(served)]

    assert asyncio.run(scene()) == [503, 202, 200, 200, 200]
