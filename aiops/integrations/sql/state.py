"""What the look reads of a PostgreSQL or a MySQL server."""

import time
from collections import Counter
from functools import partial

from django.utils.translation import gettext_lazy

from aiops.connectors import sql
from aiops.connectors.models import Connection
from aiops.core.language import recorded
from incidents.catalog.models import Target
from incidents.coverage.declarations import Account, Grant
from incidents.investigation.look.question import Settings, State, StateReader

# Clients that give up quickly are seen waiting only now and then.
_SAMPLES, _PAUSE_SECONDS = 4, 0.15


def reader_for(kind: str, end_session: str) -> StateReader:
    """`end_session` is the statement that ends one, with {} for its id."""
    read = partial(read_database, end_session=end_session)
    return StateReader(
        "database", (kind,), read, identifies=True, direct=True, read_settings=read_settings
    )


def account_for(kind: str, reader: str, writer: str) -> Account:
    reads = Grant(gettext_lazy("see its sessions and locks"), reader)
    writes = Grant(gettext_lazy("end a statement or a session that blocks others"), writer)
    return Account(kind, reads, writes, test=read_sessions)


def read_sessions(connection: Connection) -> None:
    """An account that sees only its own is refused."""
    with sql.open_database(connection) as database:
        database.sessions()


def read_database(target: Target, end_session: str) -> State:
    state = State()
    with sql.open_database(target.connection) as database:
        try:
            state.add(**database.vitals())
            sessions = _sessions(database)
            _add_sessions(state, [it for it in sessions if not it.replicates], end_session)
            _add_appliers(state, sessions, end_session)
            if users := Counter(client.user for client in database.clients()):
                state.words["top_user"] = users.most_common(1)[0][0]
            replication = database.replication()
            state.settings = _settings(database)
        except sql.DeniedError as error:
            state.problems.append(str(error))
            return state
    state.add(is_replica=replication.is_replica, replicating=replication.running)
    state.add(replica_lag=replication.lag_seconds)
    state.words["replication_error"] = (replication.error or "").rstrip(".")
    return state


def read_settings(target: Target) -> list[Settings]:
    with sql.open_database(target.connection) as database:
        return _settings(database)


def _settings(database: sql.Database) -> list[Settings]:
    return [
        Settings.of_server(database.settings()),
        Settings("schema", recorded("The schema"), "\n".join(database.schema()), shown=True),
    ]


def _sessions(database: sql.Database) -> list[sql.Session]:
    for _ in range(_SAMPLES):
        sessions = database.sessions()
        clients = [it for it in sessions if not it.replicates]
        if any(it.waiting for it in sessions) or not any(it.seconds > 1 for it in clients):
            break
        time.sleep(_PAUSE_SECONDS)
    return sessions


def _add_appliers(state: State, sessions: list[sql.Session], end_session: str) -> None:
    waiting = [it for it in sessions if it.replicates and it.waiting]
    holder = next((it for it in sql.holders(sessions, waiting) if it.statement), None)
    state.add(replication_held=holder.seconds if holder else 0)
    if holder:
        state.words |= {"holder_id": str(holder.id), "holder_statement": holder.outline}
        state.words["end_holder"] = f"`{end_session.format(holder.id)}`"


def _add_sessions(state: State, sessions: list[sql.Session], end_session: str) -> None:
    """They are in order of age."""
    waiters = [it for it in sessions if it.waiting]
    state.add(lock_waiters=len(waiters), lock_wait=waiters[0].seconds if waiters else None)
    if blocker := next(iter(sql.holders(sessions, waiters)), None):
        state.add(blocker_idle=not blocker.statement, blocker_age=blocker.seconds)
        state.words |= {
            "blocker": str(blocker.id),
            "blocker_user": blocker.user,
            "blocker_statement": blocker.outline,
            "end_session": f"`{end_session.format(blocker.id)}`",
        }
    if waiters:
        state.words["waiting_statement"] = waiters[0].outline
        # MySQL's state names the kind of lock, unless it is a row's.
        if waiters[0].state.endswith(" lock"):
            state.words["waits_for"] = waiters[0].state
    if busy := next((it for it in sessions if it.statement), None):
        state.add(statement_age=busy.seconds)
        state.words["statement"] = busy.outline
    idler = next((it for it in sessions if not (it.statement or it.waiting)), None)
    state.add(idle_transaction_age=idler.seconds if idler else 0)
    if idler:
        state.words |= {"idler": str(idler.id), "idler_user": idler.user}
