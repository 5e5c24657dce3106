"""A server that speaks HTTP. Requests go below its URL and nowhere else."""

import base64
import json
import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

import httpx2
from django.utils.translation import gettext as _
from pydantic import AfterValidator, Field

from aiops.connectors import breaker, http_pool
from aiops.connectors.deadlines import deadline
from aiops.connectors.errors import (
    ConnectorError,
    RejectedError,
    TooLargeError,
    TooSlowError,
    UnreachableError,
)
from aiops.connectors.guard import Guard
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.connectors.trackers import Tracker
from aiops.core.durations import Duration
from aiops.core.types import JsonObject, Schema

MAX_REPLY_BYTES = 32 * 1024 * 1024
_LARGE_BYTES = 512 * 1024


def _base_url(text: str) -> str:
    # Before parsing, whose errors would quote part of a password.
    if set(text) & set("@?#"):
        raise ValueError(_("give the address without a query; credentials belong in the secrets"))
    url = urlsplit(text.strip())
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError(_("give an address that starts with http:// or https://"))
    return url.geturl().rstrip("/")


def _url_path(text: str) -> str:
    path = unquote(text.partition("?")[0])
    if text and (not text.startswith("/") or ".." in path or not text.isprintable()):
        raise ValueError(_("give a path that starts with / and has no '..'"))
    return text


def _certificates(text: str) -> str:
    try:
        tls_context(text)
    except ssl.SSLError:
        raise ValueError(_("give certificates in PEM form")) from None
    return text


BaseUrl = Annotated[str, AfterValidator(_base_url)]
UrlPath = Annotated[str, Field(max_length=2000), AfterValidator(_url_path)]
Timeout = Annotated[Duration, Field(gt=timedelta(0), le=timedelta(minutes=1))]
_Headers = dict[
    Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], Annotated[str, Field(pattern=r"^[ -~]*$")]
]


class HttpConfig(Schema):
    url: BaseUrl
    username: str = ""
    headers: _Headers = {}
    ca_certificate: Annotated[str, AfterValidator(_certificates)] = ""
    timeout: Timeout = timedelta(seconds=10)


class HttpSecrets(Schema):
    token: str = Field("", pattern=r"^\s*[!-~]*\s*$", description="Sent as a Bearer token.")
    password: str = ""
    headers: _Headers = {}


@dataclass(frozen=True)
class Reply:
    status: int
    text: str
    seconds: float
    # The body went on past the limit.
    cut: bool
    # Where a redirect leads.
    location: str = ""

    def json(self, parse: Callable[[str], Any] = json.loads) -> Any:
        if self.cut:
            raise TooLargeError(_("The answer is too large. Ask for less."))
        return parse_json(self.text, self.status, parse)


def parse_json(text: str, status: int, parse: Callable[[str], Any] = json.loads) -> Any:
    try:
        return parse(text)
    except (ValueError, TypeError):
        raise ConnectorError(
            _("Expected JSON, got HTTP %(status)s: %(text)s")
            % {"status": status, "text": text[:200]}
        ) from None


@contextmanager
def understood(name: str, product: str) -> Iterator[None]:
    """Around the reading of a JSON answer, which another kind of server gives in another form."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ConnectorError(
            _("%(name)s does not answer as %(product)s does (%(error)r). Check its address.")
            % {"name": name, "product": product, "error": error}
        ) from None


def read_body(
    chunks: Iterable[bytes], max_bytes: int, on_large: Callable[[], object] | None = None
) -> bytearray:
    """Stops just past `max_bytes`. Calls `on_large` once, before it reads on into a large one."""
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > max_bytes:
            break
        if on_large and len(body) > _LARGE_BYTES:
            on_large()
            on_large = None
    return body


@lru_cache(maxsize=32)
def tls_context(ca_certificate: str) -> ssl.SSLContext:
    return ssl.create_default_context(cadata=ca_certificate or None)


class HttpClient:
    """Reads its connection once, so that it can then be used from any thread."""

    def __init__(
        self,
        connection: Connection,
        schema: type[HttpConfig] = HttpConfig,
        *,
        keep_alive: bool = False,
    ) -> None:
        """`keep_alive` suits many readings. It would hide a server that takes no new clients."""
        self.name, self._connection, self._keep_alive = connection.name, connection, keep_alive
        self.config = schema.model_validate(connection.config)
        secrets = HttpSecrets.model_validate(connection.secrets())
        self.headers = {"Accept-Encoding": "identity"} | self.config.headers | secrets.headers
        login = f"{self.config.username}:{secrets.password}"
        if secrets.token:
            self.headers["Authorization"] = f"Bearer {secrets.token.strip()}"
        elif self.config.username:
            self.headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        self._guard = Guard()
        self._guard.note(secrets.model_dump() | {"login": secrets.password and login})
        self._guard.note(secrets.token.strip())

    def get_json(self, path: str, params: JsonObject | None = None) -> Any:
        return self.json_of(self.request("GET", path, params=params, whole=True))

    def json_of(self, reply: Reply) -> Any:
        if reply.status != 200:
            raise self._failure(reply)
        return reply.json()

    def request_ok(self, method: str, path: str, **content: Any) -> Reply:
        reply = self.request(method, path, **content)
        if not 200 <= reply.status < 300:
            raise self._failure(reply)
        return reply

    def _failure(self, reply: Reply) -> ConnectorError:
        kind = RejectedError if 300 <= reply.status < 500 else ConnectorError
        return kind(
            _("%(name)s answered HTTP %(status)s: %(text)s")
            % {"name": self.name, "status": reply.status, "text": reply.text[:300].strip()}
        )

    def request(
        self,
        method: str,
        path: str,
        *,
        headers: dict[str, str] | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
        whole: bool = False,
        on_large: Callable[[], object] | None = None,
        **content: Any,
    ) -> Reply:
        """`content` is httpx's `params`, `data` or `json`. A redirect is a reply like any other.

        A body over `max_bytes` is cut there or, if it is of use only `whole`, dropped.
        """
        url, limit = self.config.url + _url_path(path), self.config.timeout.total_seconds()
        verify = tls_context(self.config.ca_certificate)
        content["headers"] = self.headers | (headers or {})
        explaining = explained(self.name, self.config.url, limit, self._guard.scrub)
        with breaker.calling(self._connection, limit), explaining:
            client, started = http_pool.shared_client(verify, self._keep_alive), time.monotonic()
            with deadline(limit), client.stream(method, url, **content) as response:
                announced = response.headers.get("Content-Length", "")
                cut = whole and announced.isdecimal() and int(announced) > max_bytes
                body = bytearray() if cut else read_body(response.iter_bytes(), max_bytes, on_large)
        seconds, location = time.monotonic() - started, response.headers.get("Location", "")
        cut = cut or len(body) > max_bytes
        text = "" if cut and whole else self._guard.scrub(body.decode(errors="replace"))[:max_bytes]
        return Reply(response.status_code, text, seconds, cut, self._guard.scrub(location))


@contextmanager
def explained(
    name: str, url: object, limit: float, scrub: Callable[[str], str] = str
) -> Iterator[None]:
    """Turns the HTTP library's errors into ours."""
    try:
        yield
    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        raise UnreachableError(
            _("Cannot reach %(name)s at %(url)s: %(error)s")
            % {"name": name, "url": url, "error": error}
        ) from None
    except (httpx2.TimeoutException, TimeoutError):
        raise TooSlowError(
            _("%(name)s did not answer within %(limit)g s.") % {"name": name, "limit": limit}
        ) from None
    except httpx2.HTTPError as error:
        raise ConnectorError(
            _("%(name)s gave no complete answer: %(cause)s")
            % {"name": name, "cause": scrub(str(error))}
        ) from None


def _test(connection: Connection) -> str:
    status = HttpClient(connection).request("HEAD", "").status
    if status == 401:
        raise ConnectorError(
            _("%(connection)s refused the credentials (HTTP 401).") % {"connection": connection}
        )
    return _("It answers with HTTP %(status)s.") % {"status": status}


KIND = ConnectionKind("http", HttpConfig, HttpSecrets, _test)


def tracker_kind(
    name: str, config: type[HttpConfig], tracker: Callable[[Connection], Tracker]
) -> ConnectionKind:
    def test(connection: Connection) -> str:
        project = tracker(connection).name()
        return _("It answers, and knows the project %(name)s.") % {"name": project}

    return ConnectionKind(name, config, HttpSecrets, test, tracker=tracker)
