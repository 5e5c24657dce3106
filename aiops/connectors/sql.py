"""What PostgreSQL and MySQL have in common. All SQL is fixed; nobody supplies any."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, Protocol

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors import breaker
from aiops.connectors.errors import ConnectorError
from aiops.connectors.http import Timeout
from aiops.connectors.kinds import connection_kind
from aiops.connectors.models import Connection
from aiops.core.redaction import redact
from aiops.core.types import Schema

MAX_SESSIONS = 2000
# More is read than is shown, since half a secret would no longer be recognised.
READ_TEXT, SHOWN_TEXT = 4000, 500


class SqlConfig(Schema):
    host: str = Field(pattern=r"^[A-Za-z0-9_.:-]+$")
    port: int = Field(ge=1, le=65535)
    username: str = Field(min_length=1)
    tls: Literal["verify", "unverified", "none"] = "verify"
    ca_file: str = Field("", description="By default, the system's authorities are trusted.")
    timeout: Timeout = timedelta(seconds=5)


class SqlSecrets(Schema):
    password: str = ""


# A string may be cut off. In double quotes, MySQL has strings and PostgreSQL names: a word stays.
_STRING = re.compile(
    r"""(?P<name>"[A-Za-z_]\w*"|`[^`]*`|/\*.*?\*/)|'(?:[^'\\]|\\.|'')*'?|"(?:[^"\\]|\\.)*"?"""
)


@dataclass(frozen=True)
class Session:
    """One that runs a statement or holds a transaction open, or replication's own."""

    id: int
    # Tells the running statement from any other of this session; empty if none runs.
    statement: str
    user: str
    database: str
    state: str
    # The age of the statement or, if none runs, of the transaction.
    seconds: float
    text: str
    replicates: bool = False
    waiting: bool = False
    blocked_by: tuple[int, ...] = ()
    # The server names no holder, and `blocked_by` is the only session that can be it.
    holder_inferred: bool = False

    @property
    def outline(self) -> str:
        """The statement without its strings, which are the application's data."""
        return _STRING.sub(lambda found: found["name"] or "'?'", self.text)


@dataclass(frozen=True)
class Client:
    """A session of an application or a person, busy or not. Replication's own are none."""

    id: int
    # With the id, tells it from any other session, and its transaction from its next one.
    started: str
    user: str
    database: str
    address: str
    # None while it runs a statement.
    idle_seconds: float | None
    # None outside a transaction.
    transaction_seconds: float | None
    # The running statement or, where the server keeps it, the last one.
    text: str
    # The server shows it to be one of ours.
    ours: bool = False
    # Changes whenever the session does something, where the server shows that.
    activity: str = ""


@dataclass(frozen=True)
class Replication:
    is_replica: bool
    # These three are None on a server that is no replica.
    running: bool | None = None
    lag_seconds: float | None = None
    error: str | None = None


class Database(Protocol):
    def version(self) -> str: ...

    def server_id(self) -> str:
        """The same through every address and account, and another on a replica."""

    def sessions(self) -> list[Session]:
        """Oldest first. Raises if the account may not see those of other users."""

    def vitals(self) -> dict[str, float | None]:
        """Counts and limits, by the names that its signs have for them."""

    def settings(self) -> list[str]:
        """One a line, with the name first. It takes no lock."""

    def schema(self) -> list[str]:
        """Its objects and who may use them, one a line. Empty where reading them takes locks."""

    def replication(self) -> Replication: ...

    def cancel(self, session: int, statement: str) -> bool:
        """False, with nothing changed, if the session no longer runs that statement."""

    def clients(self) -> list[Client]:
        """Longest without a change of state first. Raises as `sessions` does."""

    def end(self, client: Client) -> bool:
        """False, with nothing changed, if it has ended or, where the server can tell, moved on."""


class DeniedError(ConnectorError):
    """The account lacks a privilege, so the statement changed nothing."""


@contextmanager
def open_database(connection: Connection) -> Iterator[Database]:
    kind = connection_kind(connection.kind)
    seconds = dict(kind.config.model_validate(connection.config))["timeout"].total_seconds()
    with breaker.calling(connection, seconds), kind.client(connection) as database:
        yield database


def shown_text(statement: str | None) -> str:
    return " ".join(redact(statement or "").split())[:SHOWN_TEXT]


def holders(sessions: list[Session], waiters: list[Session]) -> list[Session]:
    """The sessions at the head of the queues that `waiters` stand in, oldest first."""
    by_id = {session.id: session for session in sessions}
    ahead: set[int] = set()
    pending = [holder for waiter in waiters for holder in waiter.blocked_by]
    while pending:
        if (holder := pending.pop()) not in ahead and holder in by_id:
            ahead.add(holder)
            pending += by_id[holder].blocked_by
    return [session for session in sessions if session.id in ahead and not session.waiting]


def try_database(connection: Connection) -> str:
    with open_database(connection) as database:
        return _("%(database)s answers, and has %(count)s busy sessions.") % {
            "database": database.version(),
            "count": len(database.sessions()),
        }
