"""A PostgreSQL server, version 14 or later."""

import math
import os
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import psycopg
from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors import deadlines, sql
from aiops.connectors.errors import ConnectorError, TooSlowError, UnreachableError
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.core.language import recorded

_SSL_MODES = {"verify": "verify-full", "unverified": "require", "none": "disable"}
_NO_FILE = f"{os.devnull}/none"
# Otherwise libpq takes these from PG* variables and the home folder, meant for our own database.
_NOT_INHERITED: dict[str, Any] = {
    "passfile": _NO_FILE,
    "sslcertmode": "disable",
    "target_session_attrs": "any",
}
_STATEMENT = "extract(epoch FROM query_start)::text"
_SESSIONS = f"""
SELECT pid,
    coalesce(CASE WHEN state = 'active' THEN {_STATEMENT} END, ''),
    coalesce(usename, ''), coalesce(datname, ''), concat_ws(': ', state, wait_event),
    coalesce(extract(epoch FROM clock_timestamp()
        - CASE WHEN state = 'active' THEN query_start ELSE xact_start END), 0)::float AS seconds,
    left(query, {sql.READ_TEXT}), backend_type = 'startup',
    coalesce(wait_event_type = 'Lock', false),
    CASE WHEN wait_event_type = 'Lock' THEN pg_blocking_pids(pid) ELSE ARRAY[]::int[] END
FROM pg_stat_activity
WHERE pid <> pg_backend_pid()
    AND (backend_type = 'client backend' AND state <> 'idle' OR backend_type = 'startup')
ORDER BY seconds DESC LIMIT {sql.MAX_SESSIONS}
"""
# The time of the last replayed commit grows old on an idle primary too, which is no lag.
_REPLICATION = """
SELECT pg_is_in_recovery(),
    EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming'),
    CASE WHEN pg_is_in_recovery() THEN pg_is_wal_replay_paused() END,
    CASE WHEN pg_last_wal_receive_lsn() <= pg_last_wal_replay_lsn() THEN 0
        ELSE extract(epoch FROM clock_timestamp() - pg_last_xact_replay_timestamp()) END
"""
# Our own session is read-only by its own setting, so only a database's own can be seen.
_VITALS = """
SELECT (SELECT sum(numbackends) - 1 FROM pg_stat_database) AS connections,
    current_setting('max_connections')::int AS max_connections,
    current_setting('superuser_reserved_connections')::int
        + coalesce(current_setting('reserved_connections', true), '0')::int AS reserved_connections,
    (SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep') AS waiting_for_standby,
    (SELECT extract(epoch FROM now() - min(prepared)) FROM pg_prepared_xacts) AS prepared_age,
    (SELECT max(age(datfrozenxid)) FROM pg_database) AS transaction_id_age,
    (SELECT 1 FROM pg_db_role_setting WHERE setrole = 0
        AND array_to_string(setconfig, ' ') ~ 'default_transaction_read_only=(on|true)'
        LIMIT 1) AS read_only,
    fullest.used AS role_connections, fullest.allowed AS role_limit
FROM (SELECT) AS one LEFT JOIN (
    SELECT count(pid) AS used, rolconnlimit AS allowed
    FROM pg_roles LEFT JOIN pg_stat_activity ON usesysid = oid
    WHERE rolconnlimit > 0 AND rolname <> current_user
    GROUP BY rolname, rolconnlimit ORDER BY count(pid) - rolconnlimit DESC LIMIT 1
) AS fullest ON true
"""
# A client's are those of our own session. One with a dot is an application's, and may be a secret.
_SETTINGS = """
SELECT name || ' = ' || current_setting(name) FROM pg_settings WHERE source <> 'client'
UNION ALL
SELECT concat_ws(' ', regexp_replace(setting, '=', ' = '), 'for ' || rolname, 'in ' || datname)
FROM pg_db_role_setting CROSS JOIN unnest(setconfig) setting
LEFT JOIN pg_roles ON pg_roles.oid = setrole LEFT JOIN pg_database d ON d.oid = setdatabase
WHERE setting !~ '^[^=]*[.]'
UNION ALL
SELECT concat_ws(' ', rolname, CASE WHEN rolcanlogin THEN 'LOGIN' ELSE 'NOLOGIN' END,
    'CONNECTION LIMIT ' || nullif(rolconnlimit, -1), 'VALID UNTIL ' || rolvaliduntil)
FROM pg_roles
UNION ALL
SELECT concat_ws(' ', datname, 'ALLOW_CONNECTIONS ' || datallowconn,
    'CONNECTION LIMIT ' || nullif(datconnlimit, -1))
FROM pg_database
ORDER BY 1 LIMIT 3000
"""
# Names only: the functions that give a definition wait for their table's lock.
_SCHEMA = """
WITH tables AS (
    SELECT oid, relname, relacl, relowner, relrowsecurity FROM pg_class
    WHERE relkind IN ('r', 'p', 'v', 'm') AND relpersistence <> 't' AND NOT relispartition
        AND oid >= 16384 ORDER BY oid LIMIT 300
)
SELECT relname || CASE WHEN relrowsecurity THEN ' (table with row security)' ELSE ' (table)' END
FROM tables
UNION ALL
SELECT concat(relname, '.', attname, ' (column, ', format_type(atttypid, atttypmod),
    CASE WHEN attnotnull THEN ' NOT NULL' END, ')')
FROM tables JOIN pg_attribute ON attrelid = oid WHERE attnum > 0 AND NOT attisdropped
UNION ALL
SELECT concat(i.relname, ' (', CASE WHEN NOT indisvalid THEN 'invalid ' END,
    CASE WHEN indisunique THEN 'unique ' END, 'index on ', t.relname, ')')
FROM tables t JOIN pg_index ON indrelid = t.oid JOIN pg_class i ON i.oid = indexrelid
UNION ALL
SELECT concat(conname, ' (constraint on ', relname, ')')
FROM tables t JOIN pg_constraint ON conrelid = t.oid WHERE contype IN ('c', 'f', 'x')
UNION ALL
SELECT concat(tgname, ' (trigger on ', relname, ')')
FROM tables t JOIN pg_trigger ON tgrelid = t.oid WHERE NOT tgisinternal AND tgenabled <> 'D'
UNION ALL
SELECT concat('GRANT ', privilege_type, ' ON ', relname, ' TO ', coalesce(rolname, 'PUBLIC'))
FROM tables CROSS JOIN aclexplode(coalesce(relacl, acldefault('r', relowner)))
LEFT JOIN pg_roles ON pg_roles.oid = grantee
WHERE privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
"""
_CANCEL = f"""
SELECT pg_cancel_backend(pid) FROM pg_stat_activity
WHERE pid = %s AND state = 'active' AND {_STATEMENT} = %s
"""
_STARTED = "concat_ws(' ', backend_start AT TIME ZONE 'UTC', xact_start AT TIME ZONE 'UTC')"
# A transaction that keeps running statements is the same one; an idle one must have stayed idle.
_ACTIVITY = "CASE WHEN state LIKE 'idle%%' THEN extract(epoch FROM state_change)::text ELSE '' END"
_CLIENTS = f"""
SELECT pid, {_STARTED}, coalesce(usename, ''), coalesce(datname, ''),
    coalesce(host(client_addr), 'local'),
    CASE WHEN state LIKE 'idle%%'
        THEN extract(epoch FROM clock_timestamp() - state_change)::float END,
    -- A transaction that has failed has no start any more.
    CASE WHEN state <> 'idle'
        THEN extract(epoch FROM clock_timestamp() - coalesce(xact_start, state_change))::float END,
    left(query, {sql.READ_TEXT}), application_name ~ '^aiops( [0-9]+)?$', {_ACTIVITY}
FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'
ORDER BY state_change, pid LIMIT %s
"""
_END = f"""
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE pid = %s AND {_STARTED} = %s AND {_ACTIVITY} = %s
"""


class PostgresConfig(sql.SqlConfig):
    port: int = Field(5432, ge=1, le=65535)
    database: str = Field("postgres", min_length=1)


class Postgres(sql.Database):
    def __init__(self, link: psycopg.Connection[Any], seconds: float) -> None:
        self._link, self._seconds = link, seconds

    def _execute(self, query: str, params: list[Any] | None = None) -> psycopg.Cursor[Any]:
        # A second later than the server's own limit, which also stops the statement.
        with deadlines.deadline(self._seconds + 1, self._link.fileno()):
            return self._link.execute(query, params)

    def version(self) -> str:
        return f"PostgreSQL {self._link.info.parameter_status('server_version')}"

    def server_id(self) -> str:
        # A replica shares the system identifier, but did not start in the same microsecond.
        [(started,)] = self._execute("SELECT extract(epoch FROM pg_postmaster_start_time())")
        return str(started)

    def sessions(self) -> list[sql.Session]:
        self._require_sight()
        found = (sql.Session(*row) for row in self._execute(_SESSIONS))
        return [
            replace(it, text=sql.shown_text(it.text), blocked_by=(*it.blocked_by,)) for it in found
        ]

    def vitals(self) -> dict[str, float | None]:
        found = self._execute(_VITALS)
        names = [column.name for column in found.description or []]
        return dict(zip(names, found.fetchone() or (), strict=True))

    def settings(self) -> list[str]:
        return [line for (line,) in self._execute(_SETTINGS)]

    def schema(self) -> list[str]:
        return sorted(line for (line,) in self._execute(_SCHEMA))

    def replication(self) -> sql.Replication:
        self._require_sight()
        [(is_replica, streaming, paused, lag)] = self._execute(_REPLICATION)
        if not is_replica:
            return sql.Replication(False)
        error = (
            recorded("Replay is paused.")
            if paused
            else ""
            if streaming
            else recorded("It is not streaming.")
        )
        return sql.Replication(
            True, not error, float(lag) if streaming and lag is not None else None, error
        )

    def cancel(self, session: int, statement: str) -> bool:
        self._require_sight()
        return self._execute(_CANCEL, [session, statement]).fetchone() == (True,)

    def clients(self) -> list[sql.Client]:
        self._require_sight()
        found = (sql.Client(*row) for row in self._execute(_CLIENTS, [sql.MAX_SESSIONS]))
        return [replace(client, text=sql.shown_text(client.text)) for client in found]

    def end(self, client: sql.Client) -> bool:
        try:
            ended = self._execute(_END, [client.id, client.started, client.activity])
        except psycopg.errors.InsufficientPrivilege as error:
            raise sql.DeniedError(" ".join(str(error).split())) from None
        return ended.fetchone() == (True,)

    def _require_sight(self) -> None:
        """Without this role the views hide other users' sessions, and all would look well."""
        [(allowed,)] = self._execute("SELECT pg_has_role('pg_read_all_stats', 'usage')")
        if not allowed:
            raise sql.DeniedError(
                _("Grant pg_read_all_stats to %(user)s.") % {"user": self._link.info.user}
            )


@contextmanager
def connect(connection: Connection) -> Iterator[Postgres]:
    config = PostgresConfig.model_validate(connection.config)
    secrets = sql.SqlSecrets.model_validate(connection.secrets())
    milliseconds = math.ceil(config.timeout.total_seconds() * 1000)
    # The libpq in psycopg's wheel does not know where this system keeps them.
    authorities = config.ca_file or ssl.get_default_verify_paths().cafile or "system"
    try:
        with deadlines.deadline(milliseconds / 1000):
            found = deadlines.addresses(config.host, config.port)
        link = psycopg.connect(
            host=",".join([config.host] * len(found)),
            hostaddr=",".join(found),
            port=config.port,
            dbname=config.database,
            user=config.username,
            password=secrets.password,
            sslmode=_SSL_MODES[config.tls],
            sslrootcert=authorities if config.tls == "verify" else _NO_FILE,
            connect_timeout=math.ceil(milliseconds / 1000 / len(found)),
            tcp_user_timeout=2 * milliseconds,
            keepalives_idle=math.ceil(milliseconds / 1000),
            application_name="aiops",
            options=f"-c statement_timeout={milliseconds} -c default_transaction_read_only=on",
            # From a database in SQL_ASCII, text would otherwise come as bytes.
            client_encoding="utf8",
            autocommit=True,
            **_NOT_INHERITED,
        )
    except (psycopg.Error, OSError) as error:
        raise UnreachableError.connecting(connection, error) from None
    try:
        with closing(link):
            yield Postgres(link, milliseconds / 1000)
    except psycopg.errors.InsufficientPrivilege as error:
        raise sql.DeniedError(
            _("%(connection)s refused: %(error)s") % {"connection": connection, "error": error}
        ) from None
    except (psycopg.errors.QueryCanceled, TimeoutError):
        raise TooSlowError.after(connection, milliseconds / 1000) from None
    except psycopg.Error as error:
        raise ConnectorError(
            _("%(connection)s failed: %(error)s") % {"connection": connection, "error": error}
        ) from None


KIND = ConnectionKind(
    "postgresql", PostgresConfig, sql.SqlSecrets, sql.try_database, client=connect
)
