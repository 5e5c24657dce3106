"""A Redis server, version 6.2 or later, or a Valkey server."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any, Literal, Self

from django.utils.translation import gettext as _
from pydantic import Field, model_validator

from aiops.connectors import breaker, deadlines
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
# By connection, until this process ends.
_refused: set[tuple[str, tuple[str, ...]]] = set()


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
    def __init__(self, link: Any, seconds: float, connection: Connection) -> None:
        self._link, self._seconds = link, seconds
        self._name = f"{connection.name} {connection.config}"
        self._writes = connection.access == Connection.Access.WRITE

    def call(self, *command: str | int) -> Any:
        words = tuple(str(word).lower() for word in command)
        reads = words[:1] in _READS or words[:2] in _READS
        if not reads and not (self._writes and words[:-1] in _WRITES):
            raise ReplyError(
                _("This connection may not send %(command)s.")
                % {"command": " ".join(words[:2]).upper()}
            )
        with deadlines.deadline(self._seconds, self._link.descriptor()):
            self._link.send_command(*command)
            reply = self._link.read_response()
        if words[:2] == ("config", "get"):
            settings = zip(reply[::2], reply[1::2], strict=True)
            return {name: value for name, value in settings if not _SECRET_SETTING.search(name)}
        return reply

    def ask(self, *command: str) -> Any:
        """For what the account need not be allowed. None if it is refused."""
        import redis

        # The server counts each refusal among its errors, which signs and people watch.
        if (self._name, command) not in _refused:
            try:
                return self.call(*command)
            except redis.ResponseError:
                _refused.add((self._name, command))
        return None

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
    with breaker.calling(connection, seconds):
        link = _log_in_waiting(connection, seconds, seconds if wait_for_a_slot else 0)
        try:
            yield Redis(link, seconds, connection)
        except (redis.TimeoutError, TimeoutError):
            raise TooSlowError.after(connection, seconds) from None
        except redis.RedisError as error:
            kind = ReplyError if isinstance(error, redis.ResponseError) else ConnectorError
            raise kind.answered(connection, error) from None
        finally:
            link.disconnect()


def _log_in_waiting(connection: Connection, seconds: float, patience: float) -> Any:
    give_up_at = time.monotonic() + patience
    while True:
        try:
            return _log_in(connection, seconds)
        except FullError:
            if time.monotonic() >= give_up_at:
                raise
            time.sleep(_RETRY_SECONDS)


def _log_in(connection: Connection, seconds: float) -> Any:
    import redis

    link = _link(connection)
    try:
        with deadlines.deadline(seconds):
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
    refusal = kind.connecting(connection, error)
    if "handshake" in f"{error} {error.__context__}":
        return kind(f"{refusal} " + _("If the server has no TLS, set tls to none."))
    return refusal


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
        return _watched(redis.UnixDomainSocketConnection)(config.socket, **options)
    options |= {"host": config.host, "port": config.port}
    if config.tls == "none":
        return _watched(redis.Connection)(**options)
    return _watched(redis.SSLConnection)(
        ssl_cert_reqs="required" if config.tls == "verify" else "none",
        ssl_check_hostname=config.tls == "verify",
        ssl_ca_certs=config.ca_file or None,
        **options,
    )


@cache
def _watched(kind: Any) -> Any:
    """That kind of the library's connections, on a socket that is cut at the deadline."""
    import redis

    class Tcp(redis.Connection):
        def _connect(self) -> Any:
            link = deadlines.connect(self.host, self.port)
            link.settimeout(self.socket_timeout)
            return link

    # After the class that adds TLS, whose handshake keeps to the socket's time-out as a whole.
    bases = {redis.Connection: (Tcp,), redis.SSLConnection: (kind, Tcp)}.get(kind, (kind,))

    class Watched(*bases):  # type: ignore[misc]
        def _connect(self) -> Any:
            link = super()._connect()
            deadlines.watch(link.fileno())
            return link

        def descriptor(self) -> int | None:
            return self._sock and self._sock.fileno()

    return Watched


def _test(connection: Connection) -> str:
    with connect(connection) as server:
        info = server.info()
    valkey = info.get("valkey_version")
    return _("%(server)s answers, and has %(count)s clients.") % {
        "server": f"Valkey {valkey}" if valkey else f"Redis {info.get('redis_version')}",
        "count": info.get("connected_clients"),
    }


KIND = ConnectionKind("redis", RedisConfig, RedisSecrets, _test, client=connect)
