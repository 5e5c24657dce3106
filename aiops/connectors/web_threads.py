"""Requests that wait for an outside system never take all the threads that serve pages."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass, field

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.core.errors import RefusedError

Respond = Callable[[HttpRequest], HttpResponse]

MOST_READINGS, MOST_LOGINS = 4, 2
READINGS = threading.BoundedSemaphore(MOST_READINGS)
# Apart, so that a hung Prometheus locks nobody out.
LOGINS = threading.BoundedSemaphore(MOST_LOGINS)


class BusyError(RefusedError, ConnectorError):
    http_status = 503


@dataclass
class _Request:
    until_it_ends: ExitStack
    has_a_place: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)


_request: ContextVar[_Request | None] = ContextVar("web request", default=None)


def middleware(get_response: Respond) -> Respond:
    def respond(request: HttpRequest) -> HttpResponse:
        with ExitStack() as held:
            held.callback(_request.reset, _request.set(this := _Request(held)))
            try:
                response = get_response(request)
            finally:
                # A reading that the request left behind must not take one that nobody gives back.
                with this.lock:
                    this.has_a_place = True
        if response.status_code == BusyError.http_status:
            response.headers.setdefault("Retry-After", "5")
        return response

    return respond


def take_place(places: threading.BoundedSemaphore = READINGS) -> None:
    """Before an outside call. A request keeps its place until it ends; a job needs none."""
    if (request := _request.get()) is None:
        return
    with request.lock:
        if request.has_a_place:
            return
        # To wait for one would hold a thread too.
        if not places.acquire(blocking=False):
            raise BusyError(
                _("Too many requests are waiting for outside systems. Try again in a moment.")
            )
        request.has_a_place = True
        request.until_it_ends.callback(places.release)
