"""The webhook. `wrap` serves it without Django's request cycle, which would triple its cost."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import re_path
from django.views.decorators.csrf import csrf_exempt

from aiops.core import disk
from aiops.core.outages import UNREACHABLE, FreezeWatch
from aiops.core.types import JsonObject
from incidents.alerts.ingest import webhook

logger = logging.getLogger(__name__)

PREFIX = "/api/v1/ingest/"
_EXTRA_HEADERS: dict[int, list[tuple[str, str]]] = {
    # SNS and Google Cloud send their password only after this challenge.
    HTTPStatus.UNAUTHORIZED: [("WWW-Authenticate", 'Basic realm="AIOps"')],
    HTTPStatus.METHOD_NOT_ALLOWED: [("Allow", "POST")],
    HTTPStatus.SERVICE_UNAVAILABLE: [("Retry-After", "5")],
}
_UNAVAILABLE = "The database is unavailable. Try again."
_DATABASE = connection.settings_dict
_watch = FreezeWatch()

# The status, the headers and the body.
Reply = tuple[int, list[tuple[str, str]], bytes]


def wrap(application: WSGIApplication) -> WSGIApplication:
    def with_webhook(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not environ["PATH_INFO"].startswith(PREFIX):
            return _serve_page(application, environ, start_response)
        status, headers, body = _answer(environ, environ["wsgi.input"].read)
        start_response(f"{status} {HTTPStatus(status).phrase}", headers)
        return [body]

    return with_webhook


def _serve_page(
    application: WSGIApplication, environ: WSGIEnvironment, start_response: StartResponse
) -> Iterable[bytes]:
    """Pages must not wait for a frozen database either, or /healthz would find no thread."""
    if _watch.frozen and environ["PATH_INFO"] != "/healthz":
        headers = _EXTRA_HEADERS[HTTPStatus.SERVICE_UNAVAILABLE]
        start_response("503 Service Unavailable", [("Content-Type", "text/plain"), *headers])
        return [_UNAVAILABLE.encode()]
    with _watch.request():
        return application(environ, start_response)


@csrf_exempt
def ingest(request: HttpRequest) -> HttpResponse:
    """The same webhook, for a server that does not use `aiops.wsgi`."""
    status, headers, body = _answer(request.META, request.read)
    return HttpResponse(body, status=status, headers=dict(headers))


urlpatterns = [re_path(f"^{PREFIX[1:]}", ingest, name="ingest")]


def _answer(environ: Mapping[str, Any], read: Callable[[int], bytes]) -> Reply:
    if environ["REQUEST_METHOD"] != "POST":
        return encoded(HTTPStatus.METHOD_NOT_ALLOWED, {"error": "Send alerts with POST."})
    return encoded(*receive([_read_request(environ, read)])[0])


def encoded(status: int, reply: JsonObject) -> Reply:
    body = json.dumps(reply).encode()
    headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
    return int(status), headers + _EXTRA_HEADERS.get(status, []), body


def request_of(path: str, query: str, headers: Mapping[str, str], body: bytes) -> webhook.Request:
    name, slash, suffix = path.removeprefix(PREFIX).partition("/")
    suffix = f"{slash}{suffix}".replace("//", "/").rstrip("/")
    whole = body if len(body) <= webhook.LARGEST_BODY else None
    return webhook.Request(name, suffix, query, headers, whole)


def _read_request(environ: Mapping[str, Any], read: Callable[[int], bytes]) -> webhook.Request:
    headers = {
        key[5:].lower().replace("_", "-"): value
        for key, value in environ.items()
        if key.startswith("HTTP_")
    }
    headers["content-type"] = environ.get("CONTENT_TYPE", "")
    # A chunked body has no length.
    length = str(environ.get("CONTENT_LENGTH") or "")
    limit = webhook.LARGEST_BODY + 1
    body = read(min(int(length), limit) if length.isdecimal() else limit)
    return request_of(environ["PATH_INFO"], environ.get("QUERY_STRING", ""), headers, body)


def receive(requests: list[webhook.Request]) -> list[webhook.Answer]:
    """All are for one source."""
    if full := disk.why_full(_DATABASE):
        return [(HTTPStatus.SERVICE_UNAVAILABLE, {"error": full})] * len(requests)
    # A kept connection may date from before a restart of the database, and some senders never
    # retry. So a failure on one gets a second try on a new one.
    for _ in range(2 if connection.connection else 1):
        if _watch.frozen:
            break
        try:
            with _watch.request():
                return webhook.receive(requests)
        except UNREACHABLE as error:
            logger.warning("A webhook cannot reach the database: %s", error)
            connection.close()
            disk.write_failures.note(error)
    cause = disk.write_failures.why_full() or _UNAVAILABLE
    return [(HTTPStatus.SERVICE_UNAVAILABLE, {"error": cause})] * len(requests)
