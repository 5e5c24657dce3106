from dataclasses import asdict

from aiops.connectors.sql import Session, holders, open_database
from aiops.core.language import clauses, recorded
from aiops.core.types import JsonObject
from aiops.integrations.sql.targets import DATABASE
from incidents.catalog.models import Target
from incidents.evidence.probes.base import Reading, Scope, Signal, Value, reading_of, table
from incidents.evidence.probes.targets import TargetProbe

_SHOWN = 50
_LONG_SECONDS = 10


class DatabaseProbe(TargetProbe):
    signal = Signal.STATE
    target_kinds = (Target.Kind.DATABASE,)
    connection_kinds = DATABASE.connections


class DatabaseActivity(DatabaseProbe):
    """The statements that a PostgreSQL or MySQL server is running, oldest first."""

    name = "database_activity"
    gives = {
        "longest_seconds": "How long the oldest statement has run; 0 if none runs.",
        "running": "How many statements run.",
        "idle_in_transaction": "How many sessions hold a transaction open and run nothing.",
        "longest_statement": "The text of the oldest statement.",
    }

    def read(self, target: Target, scope: Scope) -> Reading:
        with open_database(target.connection) as database:
            clients = [session for session in database.sessions() if not session.replicates]
        running = [session for session in clients if session.statement]
        seconds, text = (running[0].seconds, running[0].outline) if running else (0, "")
        return Reading(
            recorded(
                "%(count)s statements are running, the oldest for %(seconds).0f s: %(text)s",
                count=len(running),
                seconds=seconds,
                text=text,
            )
            if running
            else recorded("0 statements are running."),
            {
                "longest_seconds": seconds,
                "running": len(running),
                "idle_in_transaction": len(clients) - len(running),
                "longest_statement": text,
            },
            recorded("sessions of %(target)s", target=target),
            data=_table(clients) | _at_fault([it for it in clients if it.seconds >= _LONG_SECONDS]),
        )


class DatabaseLocks(DatabaseProbe):
    """Which sessions of a PostgreSQL or MySQL server wait for a lock, and who holds them up."""

    name = "database_locks"
    gives = {
        "waiting": "How many sessions wait for a lock.",
        "longest_wait_seconds": "The age of the oldest statement that waits; 0 if none does.",
        "blockers": "How many sessions are known to be at the head of a queue.",
        "idle_blockers": "How many of those hold a transaction open and run nothing.",
        "replication_waits": "Whether the replica's applier waits for a lock.",
        "statements_blocking_replication": "How many running statements it waits behind.",
    }

    def read(self, target: Target, scope: Scope) -> Reading:
        with open_database(target.connection) as database:
            sessions = database.sessions()
        waiting = [session for session in sessions if session.waiting]
        appliers = [session for session in waiting if session.replicates]
        heads = holders(sessions, waiting)
        summary = recorded("%(count)s sessions wait for a lock", count=len(waiting))
        summary += recorded(", replication among them") if appliers else ""
        ahead = (
            recorded(
                "session %(session)s is ahead: %(text)s", session=heads[0].id, text=heads[0].outline
            )
            if heads
            else ""
        )
        return Reading(
            clauses(summary, ahead),
            {
                "waiting": len(waiting),
                "longest_wait_seconds": waiting[0].seconds if waiting else 0,
                "blockers": len(heads),
                "idle_blockers": sum(not session.statement for session in heads),
                "replication_waits": bool(appliers),
                "statements_blocking_replication": sum(
                    bool(session.statement) for session in holders(sessions, appliers)
                ),
            },
            recorded("lock waits of %(target)s", target=target),
            data=_table(heads + waiting) | _at_fault(heads),
        )


class DatabaseReplication(DatabaseProbe):
    """Whether a PostgreSQL or MySQL replica follows its source, and how far it is behind."""

    name = "database_replication"
    gives = {
        "lag_seconds": "How far it is behind; no data if it is no replica or is cut off.",
        "running": "Whether it both receives and applies changes.",
        "is_replica": "Whether it is a replica at all.",
        "error": "Why replication stopped.",
    }

    def read(self, target: Target, scope: Scope) -> Reading:
        with open_database(target.connection) as database:
            state = database.replication()
        if not state.is_replica:
            summary = recorded("%(target)s is not a replica.", target=target)
        elif not state.running:
            summary = recorded("Replication has stopped. %(error)s", error=state.error).strip()
        elif state.lag_seconds is None:
            summary = recorded("Replication runs, and its lag is not known yet.")
        else:
            summary = recorded(
                "Replication runs, %(lag_seconds).0f s behind.", lag_seconds=state.lag_seconds
            )
        return reading_of(
            summary, asdict(state), recorded("replication of %(target)s", target=target)
        )


def _table(sessions: list[Session]) -> JsonObject:
    columns = ["session", "user", "database", "seconds", "state", "waits for", "statement"]
    rows: list[list[Value]] = [
        [s.id, s.user, s.database, round(s.seconds, 1), s.state, _waits_for(s), s.outline]
        for s in sessions[:_SHOWN]
    ]
    return table(columns, rows) | {"left_out": len(sessions[_SHOWN:])}


def _at_fault(sessions: list[Session]) -> JsonObject:
    told = ({"session": it.id, "idle": not it.statement, "seconds": it.seconds} for it in sessions)
    return {"at_fault": list(told)[:_SHOWN]}


def _waits_for(session: Session) -> str:
    return ", ".join(map(str, session.blocked_by)) + (
        " (inferred)" if session.holder_inferred else ""
    )
