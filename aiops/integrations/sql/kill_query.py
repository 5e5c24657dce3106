from dataclasses import asdict
from datetime import timedelta
from typing import Literal

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors.errors import UnreachableError
from aiops.connectors.sql import DeniedError, Session, holders, open_database
from aiops.core.durations import Duration, format_duration
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.integrations.sql.targets import DATABASE, DatabaseConfig
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from remediation.actions.base import (
    Action,
    Attempt,
    Effect,
    NotAppliedError,
    Preview,
    Result,
    Risk,
    Snapshot,
)


class SessionAction(Action):
    target_kinds = (Target.Kind.DATABASE,)
    connection_kinds = DATABASE.connections
    base_risk = Risk.MEDIUM

    def health_checks(self, target: Target) -> list[Check]:
        name = recorded("%(target)s answers", target=target)
        return [Check.on(target, "database_activity", name, 0, op=">=")]


def holder_was_inferred() -> str:
    return recorded(
        "The server does not name the lock's holder; this is the only session old enough."
    )


class KillQuery(SessionAction):
    """Cancels one statement in PostgreSQL or MySQL: the oldest that fits. It cannot be undone."""

    name = "kill_query"

    older_than: Duration = Field(timedelta(seconds=30), ge=timedelta(seconds=1))
    blocking: Literal["replication", "anything"] | None = Field(
        None, description="Only a statement that holds this up with a lock."
    )
    session: int | None = Field(None, ge=1, description="Only the statement of this session.")
    user: str = Field("", max_length=200, description="Only a statement of this user.")
    contains: str = Field("", max_length=200, description="Only one with this text, in any case.")

    def snapshot(self, target: Target) -> Snapshot:
        with open_database(target.connection) as database:
            sessions = database.sessions()
        waiting = [
            session
            for session in sessions
            if session.waiting and (session.replicates or self.blocking != "replication")
        ]
        fitting = list(
            filter(self._fits, holders(sessions, waiting) if self.blocking else sessions)
        )
        protected = DatabaseConfig.model_validate(target.config).protected_users
        chosen = next((session for session in fitting if session.user not in protected), None)
        if chosen is None and fitting:
            raise RefusedError(
                _("The statement is %(user)s's, who is a protected user.")
                % {"user": fitting[0].user}
            )
        if chosen is None:
            age = format_duration(self.older_than)
            raise RefusedError(
                _("No statement on %(target)s fits and has run for %(age)s.")
                % {"target": target, "age": age}
            )
        behind = [session for session in sessions if chosen.id in session.blocked_by]
        return Snapshot(
            {"session": chosen.id, "statement": chosen.statement},
            asdict(chosen)
            | {"behind": len(behind), "inferred": any(s.holder_inferred for s in behind)},
        )

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        seen = snapshot.detail
        warnings = [recorded("Its client gets an error, and what it has written is rolled back.")]
        if seen["inferred"]:
            warnings.append(holder_was_inferred())
        if target.connection.kind == "mysql":
            warnings.append(
                recorded("If it is part of a longer transaction, that keeps its locks.")
            )
        return Preview(
            recorded(
                "Cancel the statement of %(user)s in session %(id)s on %(target)s, which has run "
                "for %(seconds).0f s and holds up %(behind)s sessions.",
                target=target,
                **seen,
            ),
            items=[seen["text"]],
            warnings=warnings,
        )

    def apply(self, attempt: Attempt) -> Result:
        seen = attempt.approved.bound
        with (
            NotAppliedError.instead_of(UnreachableError, DeniedError),
            open_database(attempt.target.writer()) as database,
        ):
            cancelled = database.cancel(seen["session"], seen["statement"])
        if not cancelled:
            raise NotAppliedError(_("The statement had already ended. Nothing was cancelled."))
        return Result(
            recorded("Cancelled the statement in session %(session)s.", session=seen["session"])
        )

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        seen = attempt.approved.bound
        with open_database(attempt.target.connection) as database:
            running = {(session.id, session.statement) for session in database.sessions()}
        if (seen["session"], seen["statement"]) in running:
            return Effect.UNKNOWN, Result(
                recorded("The statement still runs, or is being rolled back.")
            )
        return Effect.APPLIED, Result(recorded("The statement no longer runs."))

    def _fits(self, session: Session) -> bool:
        return (
            bool(session.statement)
            and not session.replicates
            and session.seconds >= self.older_than.total_seconds()
            and self.session in (None, session.id)
            and self.user in ("", session.user)
            and self.contains.casefold() in session.text.casefold()
        )
