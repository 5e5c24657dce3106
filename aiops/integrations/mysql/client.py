"""A MariaDB server, or MySQL 8.0.22 or later."""

import re
import ssl
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pymysql
from django.utils.translation import gettext as _
from pydantic import Field
from pymysql.cursors import DictCursor

from aiops.connectors import deadlines, sql
from aiops.connectors.errors import ConnectorError, TooSlowError, UnreachableError
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject

_NO_SUCH_SESSION_OR_QUERY = {1094, 1957}
_DENIED = {1044, 1095, 1142, 1227}

# Reading innodb_trx needs PROCESS, so an account that sees only its own sessions gets an error.
_SESSIONS = """
SELECT p.id AS id, {statement} AS statement, p.user AS user, p.db AS db, p.state AS state,
    IF(p.info IS NULL, TIMESTAMPDIFF(SECOND, t.trx_started, NOW()), {seconds}) AS seconds,
    LEFT(p.info, {text}) AS text, p.user = 'system user' AS replicates,
    p.command IN ('Query', 'Execute') AND p.info IS NOT NULL AS runs,
    t.trx_state = 'LOCK WAIT' OR p.state RLIKE '^Waiting for .* lock' AS waiting
FROM information_schema.processlist p
LEFT JOIN information_schema.innodb_trx t ON t.trx_mysql_thread_id = p.id
WHERE p.id <> CONNECTION_ID() AND (p.info IS NOT NULL OR t.trx_id IS NOT NULL
    OR p.state RLIKE '^Waiting for .* lock')
ORDER BY seconds DESC, p.id LIMIT {limit}
"""
# It keeps no time at which a session began; the client's port tells it from a later one.
_CLIENTS = f"""
SELECT p.id AS id, CONCAT_WS(' ', p.host, t.trx_started) AS started, p.user AS user, p.db AS db,
    p.host AS address, IF(p.command = 'Sleep', p.time, NULL) AS idle,
    COALESCE(TIMESTAMPDIFF(SECOND, t.trx_started, NOW()), IF(p.command = 'Sleep', NULL, p.time))
        AS transaction,
    LEFT(p.info, {sql.READ_TEXT}) AS text
FROM information_schema.processlist p
LEFT JOIN information_schema.innodb_trx t ON t.trx_mysql_thread_id = p.id
WHERE p.id <> CONNECTION_ID() AND p.command IN ('Sleep', 'Query', 'Execute')
    AND p.user NOT IN ('system user', 'event_scheduler', 'unauthenticated user')
ORDER BY p.time DESC, p.id LIMIT {sql.MAX_SESSIONS}
"""
# Beside an aggregate, MariaDB gives 0 for a true-or-false variable.
_VITALS = """
SELECT (SELECT COUNT(*) - 1 FROM information_schema.processlist) AS connections,
    @@global.max_connections AS max_connections, @@global.read_only AS read_only
"""
# These variables are no settings, and move by themselves.
_MOVING = re.compile(r"gtid_(.*_(pos|state)|executed|purged|owned)|timestamp|wsrep_start_position")


@dataclass(frozen=True)
class _Dialect:
    statement: str
    seconds: str
    lock_waits: str
    replicas: str


_MARIADB = _Dialect(
    statement="p.query_id",
    seconds="p.time_ms / 1000",
    # Transactions that have only read all have the id 0, so one is named only if it is alone.
    lock_waits="""
        SELECT DISTINCT waiter.trx_mysql_thread_id AS waiter, holder.trx_mysql_thread_id AS holder
        FROM information_schema.innodb_lock_waits w
        JOIN information_schema.innodb_trx waiter ON waiter.trx_id = w.requesting_trx_id
            AND waiter.trx_state = 'LOCK WAIT'
        JOIN information_schema.innodb_trx holder ON holder.trx_id = w.blocking_trx_id
            AND holder.trx_rows_locked > 0
        WHERE holder.trx_id <> 0 OR holder.trx_state <> 'LOCK WAIT' AND 1 = (
            SELECT COUNT(*) FROM information_schema.innodb_trx
            WHERE trx_id = 0 AND trx_rows_locked > 0 AND trx_state <> 'LOCK WAIT')
        LIMIT 20000""",
    replicas="SHOW ALL SLAVES STATUS",
)
_MYSQL = _Dialect(
    statement="""(
        SELECT MIN(s.event_id) FROM performance_schema.threads h
        JOIN performance_schema.events_statements_current s USING (thread_id)
        WHERE h.processlist_id = p.id AND s.end_event_id IS NULL)""",
    seconds="p.time",
    lock_waits="""
        SELECT DISTINCT waiter.processlist_id AS waiter, holder.processlist_id AS holder
        FROM performance_schema.data_lock_waits w
        JOIN performance_schema.threads waiter ON waiter.thread_id = w.requesting_thread_id
        JOIN performance_schema.threads holder ON holder.thread_id = w.blocking_thread_id
        LIMIT 20000""",
    replicas="SHOW REPLICA STATUS",
)


class MysqlConfig(sql.SqlConfig):
    port: int = Field(3306, ge=1, le=65535)


class Mysql(sql.Database):
    def __init__(self, cursor: DictCursor, seconds: float) -> None:
        self._cursor, self._seconds = cursor, seconds
        self._version = self._rows("SELECT VERSION() AS version")[0]["version"]
        self._dialect = _MARIADB if "MariaDB" in self._version else _MYSQL

    def version(self) -> str:
        return _("Version %(version)s") % {"version": self._version}

    def server_id(self) -> str:
        query = "SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id, @@datadir) AS id"
        return str(self._rows(query)[0]["id"])

    def sessions(self) -> list[sql.Session]:
        rows = self._rows(
            _SESSIONS.format(
                statement=self._dialect.statement,
                seconds=self._dialect.seconds,
                text=sql.READ_TEXT,
                limit=sql.MAX_SESSIONS,
            )
        )
        holders = defaultdict(list)
        for wait in self._rows(self._dialect.lock_waits):
            holders[wait["waiter"]].append(wait["holder"])
        return _infer_holders([_session(row, holders[row["id"]]) for row in rows])

    def vitals(self) -> dict[str, float | None]:
        [found] = self._rows(_VITALS)
        # MariaDB 12 gives a word for it.
        return found | {"read_only": str(found["read_only"]) not in ("0", "OFF")}

    def settings(self) -> list[str]:
        variables = (it.values() for it in self._rows("SHOW GLOBAL VARIABLES"))
        return [f"{name} = {value}" for name, value in variables if not _MOVING.fullmatch(name)]

    def schema(self) -> list[str]:
        return []

    def replication(self) -> sql.Replication:
        """Of several channels, the worst."""
        channels = [
            {
                name.replace("Slave", "Replica").replace("Master", "Source"): row[name]
                for name in row
            }
            for row in self._rows(self._dialect.replicas)
        ]
        if not channels:
            return sql.Replication(False)
        lags = [channel["Seconds_Behind_Source"] for channel in channels]
        threads = [(channel, thread) for channel in channels for thread in ("IO", "SQL")]
        return sql.Replication(
            is_replica=True,
            running=all(channel[f"Replica_{name}_Running"] == "Yes" for channel, name in threads),
            lag_seconds=None if None in lags else float(max(lags)),
            error=sql.shown_text(" ".join(c[f"Last_{name}_Error"] for c, name in threads)),
        )

    def cancel(self, session: int, statement: str) -> bool:
        if not any((s.id, s.statement) == (session, statement) for s in self.sessions()):
            return False
        if self._dialect is _MARIADB:
            return self._kill("QUERY ID", int(statement))
        return self._kill("QUERY", session)

    def clients(self) -> list[sql.Client]:
        return [
            sql.Client(
                id=row["id"],
                started=row["started"],
                user=row["user"],
                database=row["db"] or "",
                address=row["address"],
                idle_seconds=None if row["idle"] is None else float(row["idle"]),
                transaction_seconds=None
                if row["transaction"] is None
                else float(row["transaction"]),
                text=sql.shown_text(row["text"]),
            )
            for row in self._rows(_CLIENTS)
        ]

    def end(self, client: sql.Client) -> bool:
        # KILL takes no condition, so the last look comes right before it.
        self._execute(
            "SELECT 1 FROM information_schema.processlist WHERE id = %s AND host = %s"
            " AND (%s IS NULL OR command = 'Sleep' AND time >= %s)",
            [client.id, client.address, client.idle_seconds, client.idle_seconds],
        )
        return bool(self._cursor.fetchall()) and self._kill("CONNECTION", client.id)

    def _kill(self, what: str, number: int) -> bool:
        try:
            self._execute(f"KILL {what} %s", [number])
        except pymysql.Error as error:
            if error.args[0] in _NO_SUCH_SESSION_OR_QUERY:
                return False
            if error.args[0] in _DENIED:
                raise sql.DeniedError(error.args[-1]) from None
            raise
        return True

    def _execute(self, query: str, params: list[Any] | None = None) -> None:
        # The library has no public way to its socket, and none once that is lost.
        link = getattr(self._cursor.connection, "_sock", None)
        with deadlines.deadline(self._seconds, link and link.fileno()):
            self._cursor.execute(query, params)

    def _rows(self, query: str) -> list[JsonObject]:
        self._execute(query)
        return list(self._cursor.fetchall())


def _session(row: JsonObject, holders: list[int]) -> sql.Session:
    return sql.Session(
        id=row["id"],
        statement=str(row["statement"] or "") if row["runs"] else "",
        user=row["user"],
        database=row["db"] or "",
        state=row["state"] or "",
        seconds=float(row["seconds"] or 0),
        text=sql.shown_text(row["text"]),
        replicates=bool(row["replicates"]),
        waiting=bool(row["waiting"]),
        blocked_by=tuple(holders),
    )


def _infer_holders(sessions: list[sql.Session]) -> list[sql.Session]:
    """The holder of a table or metadata lock is not named. It began before the wait did."""
    working = [session for session in sessions if not (session.waiting or session.replicates)]

    def with_holder(waiter: sql.Session) -> sql.Session:
        # They are in order of age, and both ages may be rounded.
        older = [session.id for session in working[:2] if session.seconds >= waiter.seconds - 1]
        if len(older) != 1:
            return waiter
        return replace(waiter, blocked_by=tuple(older), holder_inferred=True)

    return [with_holder(s) if s.waiting and not s.blocked_by else s for s in sessions]


def _tls(config: MysqlConfig) -> dict[str, Any]:
    if config.tls == "none":
        return {"ssl_disabled": True}
    context = ssl.create_default_context(cafile=config.ca_file or None)
    if config.tls == "unverified":
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return {"ssl": context}


@contextmanager
def connect(connection: Connection) -> Iterator[Mysql]:
    config = MysqlConfig.model_validate(connection.config)
    secrets = sql.SqlSecrets.model_validate(connection.secrets())
    seconds = config.timeout.total_seconds()
    try:
        link = pymysql.connect(
            host=config.host,
            port=config.port,
            user=config.username,
            password=secrets.password.encode(),
            defer_connect=True,
            init_command="SET SESSION TRANSACTION READ ONLY",
            autocommit=True,
            **_tls(config),
        )
        with deadlines.deadline(seconds):
            link.connect(deadlines.connect_watched(config.host, config.port))
    except (pymysql.Error, OSError) as error:
        raise UnreachableError.connecting(connection, error.args[-1]) from None
    try:
        with closing(link):
            yield Mysql(link.cursor(DictCursor), seconds)
    except TimeoutError:
        raise TooSlowError.after(connection, seconds) from None
    except pymysql.Error as error:
        kind = sql.DeniedError if error.args[0] in _DENIED else ConnectorError
        raise kind.answered(connection, error.args[-1]) from None


KIND = ConnectionKind("mysql", MysqlConfig, sql.SqlSecrets, sql.try_database, client=connect)
