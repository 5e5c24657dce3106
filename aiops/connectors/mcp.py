"""An MCP server over streamable HTTP. Only the tools that an admin has listed are called."""

import json
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, TypeVar

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors import breaker
from aiops.connectors.deadlines import run_within
from aiops.connectors.errors import ConnectorError, TooSlowError
from aiops.connectors.http import HttpClient, HttpConfig, HttpSecrets, tls_context
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject

if TYPE_CHECKING:
    import httpx2
    from mcp import Client
    from mcp.types import CallToolResult, Tool

MAX_REPLY_BYTES = 1024 * 1024
_MOST_PAGES = 20

T = TypeVar("T")


class McpConfig(HttpConfig):
    tools: list[str] = Field(
        min_length=1, description="Those that may be called. All must only read."
    )


class McpServer:
    def __init__(self, connection: Connection) -> None:
        self._name, self._http = connection.name, HttpClient(connection, McpConfig)
        self._connection = connection
        self.allowed = McpConfig.model_validate(connection.config).tools

    def tools(self) -> list[JsonObject]:
        """The allowed ones that it offers and that do not write."""
        offered = self._run(_offered)
        names = set(self.allowed) - _writing(offered)
        return [
            {"name": tool.name, "description": tool.description, "arguments": tool.input_schema}
            for tool in offered
            if tool.name in names
        ]

    def check(self) -> None:
        _require_reading(self._run(_offered), set(self.allowed))

    def call(self, tool: str, arguments: JsonObject) -> tuple[str, JsonObject]:
        """The tool's text, and its structured result if it has one."""
        if tool not in self.allowed:
            raise ConnectorError(
                _("%(name)s allows %(allowed)s, not %(tool)r.")
                % {"name": self._name, "allowed": ", ".join(self.allowed), "tool": tool}
            )

        async def checked_call(client: "Client") -> "CallToolResult":
            # Each time, as a new version of the server may have changed what a tool does.
            _require_reading(await _offered(client), {tool})
            return await client.call_tool(tool, arguments)

        result = self._run(checked_call)
        text = "\n".join(part.text for part in result.content if part.type == "text")
        if result.is_error:
            raise ConnectorError(_("%(tool)s failed: %(text)s") % {"tool": tool, "text": text})
        structured = result.structured_content
        return text or json.dumps(structured), structured if isinstance(structured, dict) else {}

    def _run(self, ask: Callable[["Client"], Awaitable[T]]) -> T:
        import httpx2
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client

        config = self._http.config
        seconds = config.timeout.total_seconds()

        async def session() -> T:
            async with (
                httpx2.AsyncClient(
                    headers=self._http.headers,
                    transport=_bounded_transport(config.ca_certificate),
                    timeout=None,
                    trust_env=False,
                ) as http,
                Client(
                    streamable_http_client(
                        config.url, http_client=http, max_sse_event_size=MAX_REPLY_BYTES
                    )
                ) as client,
            ):
                return await ask(client)

        with breaker.calling(self._connection, seconds):
            return self._within(seconds, session())

    def _within(self, seconds: float, session: Coroutine[Any, Any, T]) -> T:
        try:
            return run_within(seconds, session)
        except TimeoutError:
            raise TooSlowError(
                _("%(name)s did not answer within %(seconds)g s.")
                % {"name": self._name, "seconds": seconds}
            ) from None
        except Exception as error:  # noqa: BLE001 - the client's task groups wrap whatever failed
            raise ConnectorError(
                _("%(name)s failed: %(error)s") % {"name": self._name, "error": _first_cause(error)}
            ) from None


async def _offered(client: "Client") -> list["Tool"]:
    found, cursor = [], None
    for _page in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        found += page.tools
        if not (cursor := page.next_cursor):
            break
    return found


def _writing(offered: list["Tool"]) -> set[str]:
    """By their own annotations. Where a server marks those that read, the others write."""
    hints = {tool.name: tool.annotations for tool in offered if tool.annotations}
    if reading := {name for name, hint in hints.items() if hint.read_only_hint}:
        return {tool.name for tool in offered} - reading
    return {
        name
        for name, hint in hints.items()
        if hint.read_only_hint is False or hint.destructive_hint is not None
    }


def _require_reading(offered: list["Tool"], names: set[str]) -> None:
    if missing := names - {tool.name for tool in offered}:
        raise ConnectorError(
            _("It answers, but has no tool %(missing)s.") % {"missing": ", ".join(sorted(missing))}
        )
    if writing := names & _writing(offered):
        raise ConnectorError(
            _("It does not mark %(tools)s as read-only, and a probe may only read.")
            % {"tools": ", ".join(sorted(writing))}
        )


def _bounded_transport(ca_certificate: str) -> "httpx2.AsyncHTTPTransport":
    """The MCP client limits an event, but would read any other reply whole."""
    import httpx2

    class Bounded(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
            reply, body = await super().handle_async_request(request), bytearray()
            if reply.headers.get("Content-Type", "").lower().startswith("text/event-stream"):
                return reply
            async with aclosing(reply):
                async for part in reply.aiter_bytes():
                    body += part
                    if len(body) > MAX_REPLY_BYTES:
                        raise ConnectorError(_("The answer is too large. Ask for less."))
            # It is unpacked by now.
            reply.headers.pop("Content-Encoding", None)
            return httpx2.Response(reply.status_code, headers=reply.headers, content=bytes(body))

    return Bounded(verify=tls_context(ca_certificate), trust_env=False)


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _test(connection: Connection) -> str:
    McpServer(connection).check()
    return _("It answers, and has every listed tool.")


KIND = ConnectionKind("mcp", McpConfig, HttpSecrets, _test)
