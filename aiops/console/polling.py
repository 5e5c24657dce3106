"""Answers an open tab's poll with its last answer, for as long as nothing has been written."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from aiops.console.pages import View
from aiops.operations import change_counter

Respond = Callable[[HttpRequest], HttpResponse]

# For what changes with time alone, such as the end of a session or of a breaker's hour.
MOST_SECONDS = 90
_MOST_BYTES = 16 * 1024 * 1024
# With the address, all that a page depends on outside the database.
_ASKED_WITH = ("Cookie", "Accept-Language", "Host")


@dataclass(frozen=True)
class _Answer:
    version: Hashable
    made_at: float
    content: bytes
    headers: dict[str, str]


def polled(view: View) -> View:
    """For a page that polls itself, and that reads only the database."""

    @wraps(view)
    def marking(request: Any, **arguments: Any) -> HttpResponse:
        # Anybody can ask for the way to the login, under as many addresses as they like.
        request.is_polled = request.user.is_authenticated
        return view(request, **arguments)

    return marking


class UnchangedMiddleware:
    """It comes before the login is read. A logout or a change of role is a write like any other."""

    def __init__(self, get_response: Respond) -> None:
        self._get_response = get_response
        self._answers: OrderedDict[Hashable, _Answer] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.method != "GET" or request.headers.get("HX-Request") != "true":
            return self._get_response(request)
        key = request.get_full_path(), *map(request.headers.get, _ASKED_WITH)
        version, now = change_counter.version(), time.monotonic()
        last = self._answers.get(key)
        if last and last.version == version and now - last.made_at < MOST_SECONDS:
            return HttpResponse(last.content, headers=last.headers)
        response = self._get_response(request)
        # Any other cookie says that this answer did something, such as showing a message.
        did_nothing = response.cookies.keys() <= {settings.CSRF_COOKIE_NAME}
        if getattr(request, "is_polled", False) and response.status_code == 200 and did_nothing:
            self._keep(key, _Answer(version, now, response.content, dict(response.headers)))
        return response

    def _keep(self, key: Hashable, answer: _Answer) -> None:
        with self._lock:
            self._answers.pop(key, None)
            self._answers[key] = answer
            size = sum(len(it.content) for it in self._answers.values())
            while size > _MOST_BYTES:
                size -= len(self._answers.popitem(last=False)[1].content)
