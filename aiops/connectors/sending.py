"""HTTP for pages and cards, whose addresses are often secrets themselves."""

import logging
from functools import cache
from typing import Any, TypeVar

import httpx2
from django.utils.translation import gettext as _
from pydantic import BaseModel, ValidationError

from aiops.connectors import http_pool
from aiops.connectors.deadlines import deadline
from aiops.connectors.errors import ConnectorError
from aiops.connectors.http import read_body

Reply = TypeVar("Reply", bound=BaseModel)

TIMEOUT_SECONDS = 10
MAX_REPLY_BYTES = 1024 * 1024
_USUAL_PAUSE, _LONGEST_PAUSE = 5, 600

# Below this level they log whole addresses.
for _library in ("httpx2", "websockets"):
    logging.getLogger(_library).setLevel(logging.WARNING)


class RateLimitedError(ConnectorError):
    def __init__(self, response: httpx2.Response) -> None:
        headers = response.headers
        asked = headers.get("Retry-After") or headers.get("x-ogw-ratelimit-reset") or ""
        self.seconds = (
            min(max(int(asked), 1), _LONGEST_PAUSE) if asked.isdecimal() else _USUAL_PAUSE
        )
        super().__init__(
            _("%(host)s asks for a pause of %(seconds)s s.")
            % {"host": response.url.host, "seconds": self.seconds}
        )


class MessageGoneError(ConnectorError):
    """The card was deleted, or is too old to be edited."""


class ContentRefusedError(ConnectorError):
    """The chat will never take this message as it is, but may take a plainer one."""


def request(
    method: str, url: str, max_bytes: int = MAX_REPLY_BYTES, **options: Any
) -> httpx2.Response:
    try:
        with deadline(TIMEOUT_SECONDS), _client().stream(method, url, **options) as head:
            body = bytes(read_body(head.iter_raw(), max_bytes))
        response = httpx2.Response(
            head.status_code, headers=head.headers, content=body, request=head.request
        )
    # A SOCKS proxy in the environment needs a package, which the ImportError names.
    except (httpx2.HTTPError, httpx2.InvalidURL, ImportError) as error:
        raise ConnectorError(
            _("No answer: %(error)s (%(name)s).") % {"error": error, "name": type(error).__name__}
        ) from None
    if response.status_code == httpx2.codes.TOO_MANY_REQUESTS:
        raise RateLimitedError(response)
    return response


def send(method: str, url: str, **options: Any) -> httpx2.Response:
    response = request(method, url, **options)
    if not response.is_success:
        raise _refusal(response)
    return response


def read(response: httpx2.Response, schema: type[Reply]) -> Reply:
    try:
        return schema.model_validate_json(response.content)
    except ValidationError:
        raise _refusal(response) from None


def _refusal(response: httpx2.Response) -> ConnectorError:
    return ConnectorError(
        _("Unexpected answer from %(host)s: HTTP %(status_code)s.")
        % {"host": response.url.host, "status_code": response.status_code}
    )


@cache
def _client() -> httpx2.Client:
    return http_pool.new_client(headers={"Accept-Encoding": "identity"})
