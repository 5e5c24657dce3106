"""One time limit for the whole of an outside call, from looking up the name to the last byte.

A library's own time-out is for each read, so a server that trickles outlasts it.
"""

import asyncio
import os
import socket
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from ipaddress import ip_address
from typing import Any, TypeVar

from aiops.connectors.web_threads import take_place

T = TypeVar("T")


@dataclass
class _Deadline:
    at: float
    watches: ExitStack = field(default_factory=ExitStack)
    is_watched: bool = False
    has_cut: bool = False


_current: ContextVar[_Deadline | None] = ContextVar("deadline", default=None)


@contextmanager
def deadline(seconds: float, descriptor: int | None = None) -> Iterator[None]:
    """Raises TimeoutError if a watched socket had to be cut. `descriptor` is one that is open."""
    take_place()
    limit = _Deadline(time.monotonic() + seconds)
    token = _current.set(limit)
    try:
        with limit.watches:
            if descriptor is not None:
                watch(descriptor)
            yield
    except Exception:
        # The library's own time-out can come before the timer's thread has had its turn.
        limit.has_cut |= limit.is_watched and time.monotonic() >= limit.at
        if not limit.has_cut:
            raise
    finally:
        _current.reset(token)
    # To its library, a cut looks like the server's leaving, or even like the end of the answer.
    if limit.has_cut:
        raise TimeoutError("timed out")


def remaining(otherwise: float | None = None) -> float | None:
    """Seconds, or `otherwise` outside a deadline. Raises TimeoutError when there are none."""
    if (limit := _current.get()) is None:
        return otherwise
    if (left := limit.at - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return left


def watch(descriptor: int) -> None:
    """Shut the socket down at the deadline, which wakes whoever waits on it."""
    limit = _current.get()
    assert limit
    limit.is_watched = True
    # A copy, since the library may close its own, whose number then goes to another socket.
    twin = limit.watches.enter_context(socket.socket(fileno=os.dup(descriptor)))

    def cut() -> None:
        limit.has_cut = True
        with suppress(OSError):
            twin.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(limit.at - time.monotonic(), cut)
    timer.daemon = True
    timer.start()
    limit.watches.callback(timer.join)
    limit.watches.callback(timer.cancel)


def aside(function: Callable[[], T]) -> Future[T]:
    """For what takes no time limit and cannot be cut. Its thread can be left behind."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:  # noqa: BLE001 - it is raised again for whoever waits
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def addresses(host: str, port: int | None) -> list[str]:
    with suppress(ValueError):
        return [str(ip_address(host))]
    lookup = aside(partial(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM))
    try:
        return list(dict.fromkeys(str(found[4][0]) for found in lookup.result(remaining())))
    except TimeoutError:
        raise TimeoutError("the name lookup timed out") from None
    except UnicodeError as error:
        raise socket.gaierror(socket.EAI_NONAME, str(error)) from None


def connect(host: str, port: int) -> socket.socket:
    """The addresses of a name share the time, so that a dead one leaves some to the next."""
    *first, last = found = addresses(host, port)
    for place, address in enumerate(first):
        left = remaining()
        with suppress(OSError):
            link = socket.create_connection((address, port), left and left / (len(found) - place))
            break
    else:
        link = socket.create_connection((last, port), remaining())
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link


def connect_watched(host: str, port: int) -> socket.socket:
    """For a library that is handed a socket."""
    link = connect(host, port)
    link.settimeout(None)
    watch(link.fileno())
    return link


class _Loop(asyncio.SelectorEventLoop):
    async def getaddrinfo(self, host: Any, port: Any, **options: Any) -> Any:
        # The usual loop does not close until the lookup has ended.
        return await asyncio.wrap_future(aside(partial(socket.getaddrinfo, host, port, **options)))


def run_within(seconds: float, call: Coroutine[Any, Any, T]) -> T:
    """The same for an asynchronous client."""
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(asyncio.wait_for(call, seconds))
