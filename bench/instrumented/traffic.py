"""Visitors who keep coming, however long the earlier ones wait."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

PER_SECOND = 3
PATIENCE = 3
LONGEST_RUN = 1800


async def _visit(port: int) -> None:
    with suppress(OSError):
        async with asyncio.timeout(PATIENCE):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with closing(writer):
                writer.write(b"GET /price HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
                await reader.read()


async def _keep_visiting(ports: list[int], over: threading.Event) -> None:
    async with asyncio.TaskGroup() as visits:
        for port in ports * PER_SECOND * LONGEST_RUN:
            if over.is_set():
                return
            visits.create_task(_visit(port))
            await asyncio.sleep(1 / PER_SECOND / len(ports))


@contextmanager
def visitors(ports: list[int]) -> Iterator[None]:
    over = threading.Event()
    thread = threading.Thread(target=lambda: asyncio.run(_keep_visiting(ports, over)))
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
