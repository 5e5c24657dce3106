"""What the web process serves. A request gets a thread only once all of it has come.

Webhooks have threads of their own, so no page can keep an alert waiting.
"""

import asyncio
import gc
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http import HTTPStatus
from io import BytesIO
from typing import Any
from urllib.parse import unquote
from wsgiref.types import WSGIApplication, WSGIEnvironment
from wsgiref.util import FileWrapper

from aiops.api import ingest
from aiops.api.uploads import LONGEST_PAUSE_SECONDS, Receive, Upload, Uploads
from incidents.alerts.ingest import webhook
from incidents.alerts.ingest.group_commit import GroupCommit

PAGE_THREADS = 8
WEBHOOK_THREADS = 4
# Each keeps its body until its turn, even if its client has left.
MOST_WAITING_PAGES = 500
# A request's copies of its body are freed only as garbage, which Python collects by count.
COLLECT_AFTER_BYTES = 32 * 2**20

Scope = Mapping[str, Any]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Headers = Iterable[tuple[str, str]]

_CHUNK = 64 * 2**10


class Server:
    """An ASGI application around the WSGI one. No page takes a body over `largest_body`."""

    def __init__(self, pages: WSGIApplication, largest_body: int) -> None:
        self._pages, self._largest_body = pages, largest_body
        self._page_threads = ThreadPoolExecutor(PAGE_THREADS, "page")
        self._webhooks = GroupCommit(ingest.receive, ThreadPoolExecutor(WEBHOOK_THREADS, "webhook"))
        self._uploads = Uploads()
        self._waiting_pages = self._uncollected = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = unquote(scope["raw_path"].decode("latin-1"), "latin-1")
        given, upload = _headers(scope), Upload()
        length = given.get("content-length", "")
        is_webhook = scope["method"] == "POST" and path.startswith(ingest.PREFIX)
        most = webhook.LARGEST_BODY if is_webhook else self._largest_body
        body: bytes | None = b""
        try:
            # The console refuses by the stated length.
            if path.startswith("/api/") or not (length.isdecimal() and int(length) > most):
                body = await self._uploads.read(upload, receive, most)
            if body is None:
                # Not 408, after which Alertmanager would drop the alerts.
                await _turn_away(send, "The body did not arrive in time. Send it again.")
            elif is_webhook:
                query = scope["query_string"].decode("latin-1")
                request = ingest.request_of(path, query, given, body)
                answer = await self._webhooks.submit(request.source_name, request)
                await _respond(send, *ingest.encoded(*answer))
            elif self._waiting_pages >= MOST_WAITING_PAGES:
                await _turn_away(send, "Too many requests are waiting. Try again.")
            else:
                await self._serve_page(_environ(scope, path, given, body), send)
                self._uncollected += len(body)
                if self._uncollected >= COLLECT_AFTER_BYTES:
                    self._uncollected = 0
                    gc.collect()
        finally:
            self._uploads.release(upload)

    async def _serve_page(self, environ: WSGIEnvironment, send: Send) -> None:
        loop = asyncio.get_running_loop()
        self._waiting_pages += 1
        try:
            page = await loop.run_in_executor(self._page_threads, self._render, environ, send, loop)
        finally:
            self._waiting_pages -= 1
        if page is None:
            return
        status, headers, content = page
        if isinstance(content, bytes):
            await _respond(send, status, headers, content)
            return
        with closing(content), suppress(TimeoutError):
            for part in _stream(status, headers, content):
                await _send_in_time(send, part)

    def _render(
        self, environ: WSGIEnvironment, send: Send, loop: asyncio.AbstractEventLoop
    ) -> tuple[int, Headers, bytes | FileWrapper] | None:
        """What is left for the loop to send, at whatever pace the client reads."""
        started: list[Any] = []
        start_response: Any = lambda *given: started.extend(given)  # noqa: E731
        content: Any = self._pages(environ, start_response)
        status, headers = int(started[0][:3]), started[1]
        if isinstance(content, FileWrapper):
            return status, headers, content
        try:
            if not getattr(content, "streaming", False):
                return status, headers, b"".join(content)
            # An export reads on through this thread's connection to the database.
            with suppress(TimeoutError):
                for part in _stream(status, headers, content):
                    asyncio.run_coroutine_threadsafe(_send_in_time(send, part), loop).result()
            return None
        finally:
            if hasattr(content, "close"):
                content.close()


def _headers(scope: Scope) -> dict[str, str]:
    """By their names in lower case."""
    headers: dict[str, str] = {}
    for raw_name, value in scope["headers"]:
        name, text = raw_name.decode("latin-1").lower(), value.decode("latin-1")
        if name in headers:
            headers[name] += f"; {text}" if name == "cookie" else f",{text}"
        # Or X_Forwarded_For could pass for the header that the proxy sets.
        elif "_" not in name:
            headers[name] = text
    return headers


def _environ(scope: Scope, path: str, headers: Mapping[str, str], body: bytes) -> WSGIEnvironment:
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": path,
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0],
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.input": BytesIO(body),
        "wsgi.errors": sys.stderr,
        "wsgi.file_wrapper": FileWrapper,
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
    }
    for name, text in headers.items():
        key = name.upper().replace("-", "_")
        environ[key if key in ("CONTENT_LENGTH", "CONTENT_TYPE") else f"HTTP_{key}"] = text
    return environ


def _start(status: int, headers: Headers) -> dict[str, Any]:
    pairs = [(name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers]
    return {"type": "http.response.start", "status": status, "headers": pairs}


def _part(body: bytes, *, more: bool = True) -> dict[str, Any]:
    return {"type": "http.response.body", "body": body, "more_body": more}


def _stream(status: int, headers: Headers, content: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    yield _start(status, headers)
    gathered = bytearray()
    for piece in content:
        gathered += piece
        if len(gathered) >= _CHUNK:
            yield _part(bytes(gathered))
            gathered.clear()
    yield _part(bytes(gathered), more=False)


async def _respond(send: Send, status: int, headers: Headers, body: bytes) -> None:
    await send(_start(status, headers))
    await send(_part(body, more=False))


async def _turn_away(send: Send, cause: str) -> None:
    status, headers, reply = ingest.encoded(HTTPStatus.SERVICE_UNAVAILABLE, {"error": cause})
    await _respond(send, status, [*headers, ("Connection", "close")], reply)


async def _send_in_time(send: Send, message: dict[str, Any]) -> None:
    async with asyncio.timeout(LONGEST_PAUSE_SECONDS):
        await send(message)
