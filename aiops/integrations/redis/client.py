"""A Redis server, version 6.2 or later, or a Valkey server."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, Literal, Self

from django.utils.translation import gettext as _
from pydantic import Field, model_validator

from aiops.connectors.errors import ConnectorError, TooSlowError, UnreachableError
from aiops.connectors.http import Timeout
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject, Schema
from incidents.catalog.target_kinds import AbsolutePath

# By their first words. None reads a key, changes anything or blocks the server.
_READS = {
    *(("ping",), ("info",), ("role",), ("dbsize",), ("time",), ("client", "list")),
    *(("slowlog", "get"), ("slowlog", "len"), ("latency", "latest"), ("cluster", "info")),
    ("config", "get"),
}
_WRITES = {("config", "set", "maxmemory"), ("config", "set", "maxclients")}
_SECRET_SETTING = re.compile(r"pass|auth$")
_NUMBER = re.compile(r"-?\d{1,19}(\.\d+)?")
_RETRY_SECONDS = 0.1


class RedisConfig(Schema):
    host: str = Field("", pattern=r"^[A-Za-z0-9_.:-]*$")
    port: int = Field(6379, ge=1, le=65535)
    socket: AbsolutePath | None = Field(None, description="In place of a host; it has no TLS.")
    username: str = ""
    tls: Literal["verify", "unverified", "none"] = "verify"
    ca_file: str = Field("", description="By default, the system's authorities are trusted.")
    timeout: Timeout = timedelta(seconds=5)

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.host) == bool(self.socket):
            raise ValueError(_("give either a host or a socket"))
        return self


class RedisSecrets(Schema):
    password: str = ""


class FullError(UnreachableError):
    """The server is at `maxclients`, and turns away our connection like any other."""


class LoginError(UnreachableError):
    """The credentials or the TLS settings are wrong, which says nothing of the server's health."""


class ReplyError(ConnectorError):
    """The server answered with an error, so the command changed nothing."""


class Redis:
    def __init__(self, link: Any, writes: bool) -> None:
        self._link, self._writes = link, writes

    def call(self, *command: str | int) -> Any:
        words = tuple(str(word).lower() for word in command)
        reads = words[:1] in _READS or words[:2] in _READS
        if not reads and not (self._writes and words[:-1] in _WRITES):
            raise ReplyError(
                _("This connection may not send %(command)s.")
                % {"command": " ".join(words[:2]).upper()}
            )
        self._link.send_command(*command)
        reply = self._link.read_response()
        if words[:2] == ("config", "get"):
            settings = zip(reply[::2], reply[1::2], strict=True)
            return {name: value for name, value in settings if not _SECRET_SETTING.search(name)}
        return reply

    def info(self) -> JsonObject:
        return parse_info(self.call("INFO"))


def parse_info(text: str) -> JsonObject:
    """Numbers as numbers, and a value such as `keys=3,expires=0` as a dictionary."""
    lines = (line.partition(":") for line in text.splitlines() if not line.startswith("#"))
    return {name: _value(value) for name, colon, value in lines if colon}


def _value(text: str) -> Any:
    parts = [part.partition("=") for part in text.split(",")]
    if all(equals for _name, equals, _rest in parts):
        return {name: _scalar(value) for name, _equals, value in parts}
    return _scalar(text)


def _scalar(text: str) -> int | float | str:
    if not (number := _NUMBER.fullmatch(text)):
        return text
    return float(text) if number[1] else int(text)


@contextmanager
def connect(connection: Connection, *, wait_for_a_slot: bool = False) -> Iterator[Redis]:
    """A command is sent once. Each has the connection's time limit, as has the wait for a slot."""
    import redis

    seconds = RedisConfig.model_validate(connection.config).timeout.total_seconds()
    give_up_at = time.monotonic() + (seconds if wait_for_a_slot else 0)
    while True:
        try:
            link = _log_in(connection)
            break
        except FullError:
            if time.monotonic() >= give_up_at:
                raise
            time.sleep(_RETRY_SECONDS)
    try:
        yield Redis(link, writes=connection.access == Connection.Access.WRITE)
    except redis.TimeoutError:
        raise TooSlowError(
            _("%(connection)s did not answer in %(seconds)g s.")
            % {"connection": connection, "seconds": seconds}
        ) from None
    except redis.RedisError as error:
        kind = ReplyError if isinstance(error, redis.ResponseError) else ConnectorError
        raise kind(
            _("%(connection)s answered: %(error)s") % {"connection": connection, "error": error}
        ) from None
    finally:
        link.disconnect()


def _log_in(connection: Connection) -> Any:
    import redis

    link = _link(connection)
    try:
        link.connect()
        # A server that is full says so only in answer to the first command.
        link.send_command("PING")
        link.read_response()
    except (redis.BusyLoadingError, redis.ResponseError) as error:
        # One that loads its data, or has lost its primary, refuses PING and still answers INFO.
        if not isinstance(error, redis.exceptions.NoPermissionError):
            return link
        raise _refusal(LoginError, connection, link, error) from None
    except redis.AuthenticationError as error:
        raise _refusal(LoginError, connection, link, error) from None
    except (redis.RedisError, OSError) as error:
        kind = UnreachableError
        if "max number of clients" in str(error):
            kind = FullError
        elif re.search("SSL|handshake", f"{error} {error.__context__}"):
            kind = LoginError
        raise _refusal(kind, connection, link, error) from None
    return link


def _refusal(
    kind: type[UnreachableError], connection: Connection, link: Any, error: Exception
) -> UnreachableError:
    link.disconnect()
    message = _("Cannot connect to %(connection)s: %(error)s") % {
        "connection": connection,
        "error": error,
    }
    if "handshake" in f"{error} {error.__context__}":
        message += " " + _("If the server has no TLS, set tls to none.")
    return kind(message)


def _link(connection: Connection) -> Any:
    import redis

    config = RedisConfig.model_validate(connection.config)
    seconds = config.timeout.total_seconds()
    options: JsonObject = {
        "username": config.username or None,
        "password": RedisSecrets.model_validate(connection.secrets()).password or None,
        "socket_timeout": seconds,
        "socket_connect_timeout": seconds,
        "decode_responses": True,
        "encoding_errors": "replace",
        # With these two the library sends nothing of its own but AUTH.
        "protocol": 2,
        "driver_info": None,
    }
    if config.socket:
        # The library's annotations give it a host, which it does not need.
        return redis.UnixDomainSocketConnection(config.socket, **options)  # type: ignore[abstract]
    options |= {"host": config.host, "port": config.port}
    if config.tls == "none":
        return redis.Connection(**options)
    return redis.SSLConnection(
        ssl_cert_reqs="required" if config.tls == "verify" else "none",
        ssl_check_hostname=config.tls == "verify",
        ssl_ca_certs=config.ca_file or None,
        **options,
    )


def _test(connection: Connection) -> str:
    with connect(connection) as server:
        info = server.info()
    valkey = info.get("valkey_version")
    return _("%(server)s answers, and has %(count)s clients.") % {
        "server": f"Valkey {valkey}" if valkey else f"Redis {info.get('redis_version')}",
        "count": info.get("connected_clients"),
    }


KIND = ConnectionKind("redis", RedisConfig, RedisSecrets, _test, client=connect)
