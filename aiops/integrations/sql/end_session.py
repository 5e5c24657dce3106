from collections import Counter
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Literal

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors.errors import UnreachableError
from aiops.connectors.sql import Client, Database, DeniedError, open_database
from aiops.core import clock
from aiops.core.durations import Duration, format_duration
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.sql.kill_query import SessionAction, holder_was_inferred
from aiops.integrations.sql.targets import DatabaseConfig
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from remediation.actions.base import Attempt, Effect, NotAppliedError, Preview, Result, Snapshot

# A busy database always has short waits.
_HARMLESS_WAIT_SECONDS = 10


class EndSession(SessionAction):
    """Ends sessions of PostgreSQL or MySQL that are idle or block others. It cannot be undone."""

    name = "end_session"

    which: Literal["idle_in_transaction", "blocking", "idle"] = "idle_in_transaction"
    older_than: Duration = Field(
        timedelta(seconds=30),
        ge=timedelta(seconds=1),
        description="How long it has been idle or, if it blocks, in its transaction.",
    )
    user: str = Field("", max_length=200, description="Only sessions of this user.")
    session: int | None = Field(None, ge=1, description="Only this session.")
    at_most: int = Field(100, ge=1, le=1000, description="The oldest are chosen.")

    def snapshot(self, target: Target) -> Snapshot:
        with open_database(target.connection) as database:
            waits = _Waits(database)
            fitting = self._fitting(database, waits)
        chosen = _unprotected(fitting, target)
        if fitting and not chosen:
            raise RefusedError(
                _("The sessions that fit are of %(users)s: protected users, or AIOps itself.")
                % {"users": ", ".join(sorted({client.user for client in fitting}))}
            )
        if not chosen:
            raise RefusedError(
                _("No session on %(target)s has been %(which)s for %(age)s.")
                % {
                    "target": target,
                    "which": self._which(),
                    "age": format_duration(self.older_than),
                }
            )
        chosen, more = chosen[: self.at_most], len(chosen[self.at_most :])
        now = clock.now()
        return Snapshot(
            {"sessions": [_key(client) for client in chosen]},
            {
                "sessions": [
                    asdict(client)
                    | {"since": self._since(client, now), "behind": waits.behind[client.id]}
                    for client in chosen
                ],
                "more": more,
                "inferred": self.which == "blocking"
                and any(c.id in waits.inferred for c in chosen),
            },
        )

    def drift(self, approved: Snapshot, present: Snapshot) -> list[str]:
        """Sessions come and go. Those that were not approved are left alone in any case."""
        if any(key in present.bound["sessions"] for key in approved.bound["sessions"]):
            return []
        return [recorded("the approved sessions have ended or moved on")]

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        sessions = snapshot.detail["sessions"]
        warnings = [recorded("Their clients lose the connection, and must open a new one.")]
        if working := sum(each["transaction_seconds"] is not None for each in sessions):
            warnings.append(recorded("What their transactions have written is rolled back."))
        if snapshot.detail["inferred"]:
            warnings.append(holder_was_inferred())
        if more := snapshot.detail["more"]:
            warnings.append(
                recorded("%(count)s more sessions fit, and are left alone.", count=more)
            )
        return Preview(
            recorded(
                "End %(count)s sessions on %(target)s that have been %(which)s for over %(age)s.",
                count=len(sessions),
                target=target,
                which=self._which(),
                age=format_duration(self.older_than),
            ),
            items=[_described(each) for each in sessions],
            warnings=warnings,
            # A session outside a transaction loses no work, so those count once for each user.
            blast_radius=working
            + len({each["user"] for each in sessions if each["transaction_seconds"] is None}),
        )

    def apply(self, attempt: Attempt) -> Result:
        approved, ended, denied = attempt.approved.bound["sessions"], [], ""
        try:
            with open_database(attempt.target.writer()) as database:
                fitting = _unprotected(self._fitting(database, _Waits(database)), attempt.target)
                for client in (client for client in fitting if _key(client) in approved):
                    try:
                        ended += [client.id] if database.end(client) else []
                    except DeniedError as error:
                        denied = str(error)
        except (UnreachableError, DeniedError, RefusedError) as error:
            denied = str(error)
        if not ended:
            raise NotAppliedError(
                denied or _("The sessions had already ended or moved on. None was ended.")
            )
        summary = recorded(
            "Ended %(count)s of the %(approved)s approved sessions: %(ids)s.",
            count=len(ended),
            approved=len(approved),
            ids=", ".join(map(str, ended)),
        )
        return Result(f"{summary} {denied}".strip())

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        with open_database(attempt.target.connection) as database:
            present = [_key(client) for client in database.clients()]
        if left := sum(key in present for key in attempt.approved.bound["sessions"]):
            return Effect.UNKNOWN, Result(
                recorded("%(count)s of the sessions are still there.", count=left)
            )
        return Effect.APPLIED, Result(recorded("The sessions are gone."))

    def health_checks(self, target: Target) -> list[Check]:
        if self.which == "idle":
            return super().health_checks(target)
        name = recorded("No session of %(target)s waits long for a lock", target=target)
        limit, field = _HARMLESS_WAIT_SECONDS, "longest_wait_seconds"
        return [Check.on(target, "database_locks", name, limit, field=field, op="<")]

    def _fitting(self, database: Database, waits: "_Waits") -> list[Client]:
        def is_wanted(client: Client) -> bool:
            if self.which == "blocking":
                return client.id in waits.behind and client.id not in waits.waiting
            in_transaction = client.transaction_seconds is not None
            return client.idle_seconds is not None and in_transaction == (self.which != "idle")

        fitting = [
            client
            for client in database.clients()
            if is_wanted(client)
            and self._age(client) >= self.older_than.total_seconds()
            and self.user in ("", client.user)
            and self.session in (None, client.id)
        ]
        return sorted(fitting, key=self._age, reverse=True)

    def _age(self, client: Client) -> float:
        idle = client.idle_seconds or 0
        return max(idle, client.transaction_seconds or 0) if self.which == "blocking" else idle

    def _since(self, client: Client, now: datetime) -> str:
        return (now - timedelta(seconds=self._age(client))).isoformat(" ", "seconds")

    def _which(self) -> str:
        return {
            "idle_in_transaction": recorded("idle in a transaction"),
            "blocking": recorded("holding a lock that others wait for"),
            "idle": recorded("idle outside a transaction"),
        }[self.which]


class _Waits:
    """Who waits for whom, by session id."""

    def __init__(self, database: Database) -> None:
        waiters = [session for session in database.sessions() if session.waiting]
        self.waiting = {waiter.id for waiter in waiters}
        self.behind = Counter(holder for waiter in waiters for holder in set(waiter.blocked_by))
        self.inferred = {w.blocked_by[0] for w in waiters if w.holder_inferred}


def _unprotected(clients: list[Client], target: Target) -> list[Client]:
    accounts = [each for each in (target.connection, target.write_connection) if each]
    protected = {
        *DatabaseConfig.model_validate(target.config).protected_users,
        *(account.config["username"] for account in accounts),
    }
    return [client for client in clients if not client.ours and client.user not in protected]


def _key(client: Client) -> list[int | str]:
    return [client.id, client.started]


def _described(session: JsonObject) -> str:
    return recorded(
        "Session %(id)s of %(user)s from %(address)s, since %(since)s; it holds up %(behind)s "
        "sessions. %(text)s",
        **session,
    ).strip()
