"""Tries connections, on request and periodically, and keeps the result on each."""

from dataclasses import dataclass

from aiops.connectors import sealing
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.kinds import connection_kind
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.redaction import redact


@dataclass(frozen=True)
class Health:
    # None if this process cannot try it.
    ok: bool | None
    message: str


def try_connection(connection: Connection) -> Health:
    sealed = connection.access == Connection.Access.WRITE and connection.encrypted_secrets
    if sealed and not sealing.can_unseal():
        return Health(None, "Its credentials are sealed; only the remediation worker can try it.")
    with guarded(read_only=False) as guard:
        try:
            ok, message = True, connection_kind(connection.kind).test(connection)
        except ConnectorError as error:
            ok, message = False, str(error)
        except Exception as error:  # noqa: BLE001 - whatever a client raises is the finding
            ok, message = False, repr(error)
    message = redact(guard.scrub(message))[:2000]
    connection.checked_at, connection.last_error = clock.now(), "" if ok else message
    Connection.objects.filter(pk=connection.pk).update(
        checked_at=connection.checked_at, last_error=connection.last_error
    )
    return Health(ok, message)
