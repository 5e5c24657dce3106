"""A memcached server, to which only `stats` is ever sent."""

from datetime import timedelta

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors import breaker, deadlines
from aiops.connectors.errors import ConnectorError, TooSlowError, UnreachableError
from aiops.connectors.http import Timeout
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.core.types import Schema

_MOST_LINES = 500


class MemcachedConfig(Schema):
    host: str = Field(pattern=r"^[A-Za-z0-9_.:-]+$")
    port: int = Field(11211, ge=1, le=65535)
    timeout: Timeout = timedelta(seconds=5)


def stats(connection: Connection) -> dict[str, str]:
    config = MemcachedConfig.model_validate(connection.config)
    # There are none, but asking is what refuses a probe a write connection.
    connection.secrets()
    with breaker.calling(connection, config.timeout.total_seconds()):
        return _ask(connection, config)


def _ask(connection: Connection, config: MemcachedConfig) -> dict[str, str]:
    seconds, found = config.timeout.total_seconds(), dict[str, str]()
    try:
        with (
            deadlines.deadline(seconds),
            deadlines.connect_watched(config.host, config.port) as link,
        ):
            link.sendall(b"stats\r\n")
            reply = link.makefile(encoding="ascii", errors="replace")
            while (line := reply.readline(500)).startswith("STAT ") and len(found) < _MOST_LINES:
                name, _space, value = line.removeprefix("STAT ").strip().partition(" ")
                found[name] = value
    except TimeoutError:
        raise TooSlowError.after(connection, seconds) from None
    except OSError as error:
        raise UnreachableError.connecting(connection, error) from None
    if "curr_connections" not in found:
        raise ConnectorError.answered(connection, line.strip())
    return found


def _test(connection: Connection) -> str:
    found = stats(connection)
    return _("%(server)s answers, and has %(count)s clients.") % {
        "server": f"memcached {found.get('version')}",
        "count": found["curr_connections"],
    }


KIND = ConnectionKind("memcached", MemcachedConfig, Schema, _test)
