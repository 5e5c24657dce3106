from collections.abc import Sequence
from dataclasses import replace

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.roles import Role
from aiops.core.types import JsonObject
from aiops.integrations.hosts.actions.restart_process import (
    RestartProcess,
    StillDownError,
    has_crashed,
    restart,
    service_title,
)
from aiops.integrations.hosts.actions.run_script import RunScript
from aiops.integrations.hosts.calls import change_host
from aiops.integrations.hosts.onhost.releases import switch
from aiops.integrations.hosts.probes import status_of
from aiops.integrations.hosts.releases import changed_at, link_and_folder, releases_of
from aiops.integrations.hosts.targets import ProcessConfig
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from remediation.actions.base import (
    Action,
    Attempt,
    Effect,
    FailedError,
    NotAppliedError,
    Preview,
    Result,
    Risk,
    Snapshot,
)


class RollbackRelease(Action):
    """Takes a service on a host back to its previous release, and restarts it."""

    name = "rollback_release"
    target_kinds = (Target.Kind.PROCESS,)
    base_risk = Risk.MEDIUM
    # Undoing it would put the bad release back.
    on_failure = "hold"

    to: str = Field("", max_length=255, description="A release, in place of the previous one.")
    shared_link: bool = Field(
        False, description="Another replica's step may have moved the link to that release already."
    )

    @classmethod
    def suits(cls, target: Target) -> bool:
        return any(map(target.config.get, ("release_link", "rollback_script")))

    def risk(self, target: Target) -> Risk:
        script = _script(target)
        return Risk.HIGH if script and script.risk(target) == Risk.HIGH else self.base_risk

    def required_role(self, target: Target) -> Role:
        return Role.ADMIN if self.risk(target) == Risk.HIGH else Role.APPROVER

    def snapshot(self, target: Target) -> Snapshot:
        if script := _script(target):
            if self.to:
                raise RefusedError(
                    _("%(target)s goes back by a script, which chooses the release itself.")
                    % {"target": target}
                )
            return script.snapshot(target)
        found = releases_of(target)
        others = [
            name for name in found["releases"] if name != found["current"] or self.shared_link
        ]
        if (to := self.to or found["previous"]) not in others:
            raise RefusedError(
                _(
                    "%(target)s is at %(current)s, and has no such release to go back to. "
                    "It has: %(others)s."
                )
                % {
                    "target": target,
                    "current": found["current"],
                    "others": ", ".join(others[-10:]) or "-",
                }
            )
        # The process is not bound: that of a bad release often crashes again and again.
        return Snapshot(
            {"release": found["current"], "to": to}, found | {"status": status_of(target)}
        )

    def following(self, earlier: Sequence[Snapshot], snapshot: Snapshot) -> JsonObject:
        # Two targets may reach one link by different paths and connections, but its time is one.
        shared = "to" in snapshot.bound and any(
            (it.bound, it.detail.get("changed_at"))
            == (snapshot.bound, snapshot.detail["changed_at"])
            for it in earlier
        )
        return {"to": snapshot.bound["to"], "shared_link": True} if shared else {}

    def drift(self, approved: Snapshot, present: Snapshot) -> list[str]:
        moved = self.shared_link and present.bound.get("release") == approved.bound.get("to", "")
        return [] if moved else super().drift(approved, present)

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        if script := _script(target):
            return script.preview(target, snapshot)
        link, current = link_and_folder(target)[0], snapshot.bound["release"]
        warnings = [recorded("What the newer release did to a database is not taken back.")]
        if snapshot.detail["status"]["running"]:
            warnings.append(recorded("Requests that it is serving will be cut off."))
        if not snapshot.detail["newest"]:
            warnings.append(
                recorded("A later release exists: it may have been rolled back already.")
            )
        return Preview(
            recorded(
                "Point %(link)s at %(to)s, and restart the %(service)s. It has been at %(current)s "
                "since %(time)s.",
                link=link,
                to=snapshot.bound["to"],
                service=service_title(target),
                current=current,
                time=changed_at(snapshot.detail).isoformat(" ", "seconds"),
            ),
            undo=recorded("Point the link at %(current)s again, and restart.", current=current),
            warnings=warnings,
            after_crash=has_crashed(snapshot.detail["status"]),
        )

    def apply(self, attempt: Attempt) -> Result:
        if script := _script(attempt.target):
            return script.apply(attempt)
        seen = attempt.approved.bound
        return _move(attempt, self._start(attempt), seen["to"])

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        if script := _script(attempt.target):
            return script.effect(attempt)
        seen, now = attempt.approved.bound, releases_of(attempt.target)["current"]
        restarted, told = RestartProcess().effect(
            replace(attempt, before=Snapshot({}, attempt.before.detail["status"]))
        )
        effect = {
            (seen["to"], Effect.APPLIED): Effect.APPLIED,
            (self._start(attempt), Effect.NOT_APPLIED): Effect.NOT_APPLIED,
        }.get((now, restarted), Effect.UNKNOWN)
        return effect, _at(now, told.summary, told.after)

    def undo(self, attempt: Attempt, result: Result) -> Result:
        if script := _script(attempt.target):
            return script.undo(attempt, result)
        seen = attempt.approved.bound
        # The undo of a replica that shares the link may have moved it back already.
        back = releases_of(attempt.target)["current"] == seen["release"]
        return _move(attempt, seen["release" if back else "to"], seen["release"])

    def _start(self, attempt: Attempt) -> str:
        return str((attempt.before if self.shared_link else attempt.approved).bound["release"])

    def health_checks(self, target: Target) -> list[Check]:
        return RestartProcess().health_checks(target)


def _script(target: Target) -> RunScript | None:
    name = ProcessConfig.model_validate(target.config).rollback_script
    return RunScript(script=name) if name else None


def _move(attempt: Attempt, old: str, new: str) -> Result:
    target, place = attempt.target, link_and_folder(attempt.target)
    # Also where the two are one, since it fails if the link leads elsewhere by now.
    change_host(target, switch, *place, old, new, seconds=30)
    try:
        result = restart(target, attempt.before.detail["status"])
    except (FailedError, StillDownError) as error:
        # The link stays: the manager may try again, and must not then start the bad release.
        failed = _at(new, str(error), error.after if isinstance(error, FailedError) else {})
        raise FailedError(failed.summary, failed.after) from None
    except NotAppliedError as error:
        # No start was tried, so the link must not say otherwise.
        try:
            change_host(target, switch, *place, new, old, seconds=30)
        except NotAppliedError as stuck:
            raise FailedError(f"{error} {stuck}", {"release": new}) from None
        raise NotAppliedError(_at(old, str(error), {}).summary) from None
    return _at(new, result.summary, result.after)


def _at(release: str, summary: str, after: JsonObject) -> Result:
    where = recorded("The link leads to %(release)s.", release=release)
    return Result(f"{where} {summary}", after | {"release": release})
