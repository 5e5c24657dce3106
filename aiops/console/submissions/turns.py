"""Makes a request wait for another that is at work on the same thing, in whichever process."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus

from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from aiops.core.outages import UNREACHABLE

LONG_SECONDS, SHORT_SECONDS, _RETRY_SECONDS = 60.0, 3.0, 0.05
# The webhook shares the threads, so only one request of a process may wait long.
_long_wait = threading.Lock()


@contextmanager
def turn(name: str) -> Iterator[bool]:
    """Whether the turn came. It lasts through the view's transactions, and ends with a crash."""
    if not (_call("pg_try_advisory_lock", name) or _wait_for(name)):
        yield False
        return
    try:
        yield True
    finally:
        with suppress(*UNREACHABLE):
            _call("pg_advisory_unlock", name)


def still_working(request: HttpRequest) -> HttpResponse:
    return render(request, "console/still_working.html", status=HTTPStatus.ACCEPTED)


def _wait_for(name: str) -> bool:
    patient = _long_wait.acquire(blocking=False)
    deadline = time.monotonic() + (LONG_SECONDS if patient else SHORT_SECONDS)
    try:
        while time.monotonic() < deadline:
            time.sleep(_RETRY_SECONDS)
            if _call("pg_try_advisory_lock", name):
                return True
        return False
    finally:
        if patient:
            _long_wait.release()


def _call(function: str, name: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(hashtextextended(%s, 0))", [f"form {name}"])
        return bool(cursor.fetchone()[0])
