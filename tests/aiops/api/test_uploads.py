"""Bodies that stall give way to others, and take a bounded amount of memory."""

import asyncio

import pytest

from aiops.api import uploads
from aiops.api.uploads import SMALL, Upload, Uploads


async def begin(reader, *chunks, then=None, most=10 * SMALL):
    """A client that sends the chunks, and `then` ends, breaks off or stalls."""
    messages = asyncio.Queue()
    for chunk in chunks:
        messages.put_nowait({"type": "http.request", "body": chunk, "more_body": True})
    if then:
        messages.put_nowait({"type": then})
    task = asyncio.create_task(reader.read(upload := Upload(), messages.get, most))
    task.upload = upload
    await asyncio.sleep(0)
    return task


@pytest.mark.parametrize(
    ("then", "most", "body"),
    [("http.request", 9, b"abc"), ("http.disconnect", 9, None), (None, 9, None), (None, 1, b"ab")],
)
def test_a_body_is_whole_or_too_long_or_none(monkeypatch, then, most, body):
    monkeypatch.setattr(uploads, "LONGEST_PAUSE_SECONDS", 0)

    async def scene():
        return await (await begin(Uploads(), b"ab", b"c", then=then, most=most))

    assert asyncio.run(scene()) == body


def test_the_oldest_of_too_many_gives_way(monkeypatch):
    monkeypatch.setattr(uploads, "MOST_UNFINISHED", 2)

    async def scene():
        reader = Uploads()
        oldest, other = await begin(reader), await begin(reader)
        assert await (await begin(reader, b"good", then="http.request")) == b"good"
        assert await oldest is None and not other.done()

    asyncio.run(scene())


def test_stalled_bytes_give_way_and_a_small_body_always_finds_room(monkeypatch):
    monkeypatch.setattr(uploads, "MOST_BYTES", 3 * SMALL)
    large = b"x" * 3 * SMALL

    async def scene():
        reader = Uploads()
        empty, stalled = await begin(reader), await begin(reader, large)
        waiting = await begin(reader, large, then="http.request")
        assert await waiting == large and await stalled is None and not empty.done()

        assert await (await begin(reader, large, then="http.request")) is None
        assert await (await begin(reader, b"good", then="http.request")) == b"good"
        reader.release(waiting.upload)
        assert await (await begin(reader, large, then="http.request")) == large

    asyncio.run(scene())
