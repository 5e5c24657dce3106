import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

GATHER_SECONDS = 0.005


class GroupCommit(Generic[T, R]):
    """Items of a key that arrive while some are worked on are worked on together, next.

    Nobody waits for company until there is a queue. Then the next group waits a moment for those
    who were just answered to come again, since a group costs as much as several items. A key has
    one thread at most. Use it from one event loop.
    """

    def __init__(self, work: Callable[[list[T]], list[R]], threads: Executor) -> None:
        self._work, self._threads = work, threads
        self._waiting: dict[str, list[tuple[T, asyncio.Future[R]]]] = {}
        # How many the next group waits for, and the sign that they have come.
        self._gathering: dict[str, tuple[int, asyncio.Future[None]]] = {}
        # The loop keeps only weak references to its tasks.
        self._serving: dict[str, asyncio.Task[None]] = {}

    def submit(self, key: str, item: T) -> asyncio.Future[R]:
        result: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(key, []).append((item, result))
        if key not in self._serving:
            self._serving[key] = asyncio.create_task(self._serve_waiting(key))
        elif key in self._gathering and len(self._waiting[key]) == self._gathering[key][0]:
            _settle(self._gathering[key][1])
        return result

    async def _serve_waiting(self, key: str) -> None:
        try:
            while group := self._waiting.pop(key, None):
                await self._serve(group)
                if (senders := len(group) + len(self._waiting.get(key, ()))) > 1:
                    await self._gather(key, senders)
        finally:
            del self._serving[key]

    async def _gather(self, key: str, senders: int) -> None:
        loop = asyncio.get_running_loop()
        over: asyncio.Future[None] = loop.create_future()
        self._gathering[key] = senders, over
        timer = loop.call_later(GATHER_SECONDS, _settle, over)
        try:
            await over
        finally:
            timer.cancel()
            del self._gathering[key]

    async def _serve(self, group: list[tuple[T, asyncio.Future[R]]]) -> None:
        loop, items = asyncio.get_running_loop(), [item for item, _ in group]
        try:
            results = await loop.run_in_executor(self._threads, self._work, items)
        except Exception as error:  # noqa: BLE001 (its submitter gets it)
            if len(group) > 1:
                # Each goes alone, so that only its cause gets the error.
                for member in group:
                    await self._serve([member])
            elif not group[0][1].done():
                group[0][1].set_exception(error)
        else:
            for (_, future), result in zip(group, results, strict=True):
                if not future.done():
                    future.set_result(result)


def _settle(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
