from typing import ClassVar

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.haproxy import onhost
from aiops.integrations.haproxy.servers import Name, full_name, matching, servers_of
from aiops.integrations.haproxy.targets import HaproxyConfig
from aiops.integrations.hosts.calls import change_host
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


class SetServerState(Action):
    target_kinds = ("haproxy",)
    # In HAProxy's words: ready, drain or maint.
    state: ClassVar[str]

    server: Name = Field(min_length=1, description="Its name, or its address and port.")
    backend: Name = Field("", description="Needed if several backends have the server.")

    def snapshot(self, target: Target) -> Snapshot:
        """One that is in the state already is not refused: an earlier step may change that."""
        every = servers_of(target)
        server, *more = found = matching(every, self.backend, self.server)
        if more:
            raise RefusedError(
                _("Several servers fit: %(names)s. Name one, and its backend.")
                % {"names": ", ".join(map(full_name, found))}
            )
        others = onhost.others_serving(every, server)
        if self.state != "ready" and not others:
            raise RefusedError(
                _("No other server of %(backend)s is healthy, so %(name)s is not drained.") % server
            )
        if self.state == "drain" and server["state"] == "maint":
            raise RefusedError(
                _("%(backend)s/%(name)s is in maintenance, and takes no traffic.") % server
            )
        return Snapshot({full_name(server): server["state"]}, server | {"others": others})

    def apply(self, attempt: Attempt) -> Result:
        server = attempt.before.detail
        if server["state"] == self.state:
            raise NotAppliedError(
                _("%(backend)s/%(name)s is in the state %(state)s already.") % server
            )
        return _set(attempt, server["state"], self.state)

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        server, now = attempt.before.detail, _state_now(attempt)
        if now == server["state"]:
            return Effect.NOT_APPLIED, Result(_result(server, now).summary)
        return Effect.APPLIED if now == self.state else Effect.UNKNOWN, _result(server, now)

    def undo(self, attempt: Attempt, result: Result) -> Result:
        return _set(attempt, self.state, attempt.before.detail["state"])

    def undo_effect(self, attempt: Attempt, result: Result) -> Effect:
        effects = {attempt.before.detail["state"]: Effect.APPLIED, self.state: Effect.NOT_APPLIED}
        return effects.get(_state_now(attempt), Effect.UNKNOWN)

    def check(self, target: Target, name: str, field: str, value: int) -> Check:
        args = {"target": target.name, "backend": self.backend, "server": self.server}
        return Check(name=name, probe="haproxy_stats", args=args, field=field, value=value)


class DrainServer(SetServerState):
    """Has HAProxy send a server no new traffic. The last healthy one is never drained."""

    name = "drain_server"
    base_risk = Risk.MEDIUM
    state = "drain"

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        server = snapshot.detail
        warnings = [recorded("A reload or a restart of HAProxy may put it back.")]
        if len(server["others"]) == 1:
            warnings.append(recorded("Only one server is left to take all the traffic."))
        return Preview(
            recorded(
                "Drain %(server)s (%(address)s) on %(target)s. It is %(status)s, and may finish "
                "its %(sessions)s sessions. New traffic goes to %(others)s.",
                server=full_name(server),
                target=target,
                **server | {"others": ", ".join(server["others"])},
            ),
            undo=_undo_text(server),
            warnings=warnings,
        )

    def health_checks(self, target: Target) -> list[Check]:
        name = recorded("The backend of %(server)s has a healthy server", server=self.server)
        return [self.check(target, name, "backends_down", 0)]


class RestoreServer(SetServerState):
    """Has HAProxy send traffic again to a server that is drained or in maintenance."""

    name = "restore_server"
    base_risk = Risk.LOW
    state = "ready"

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        server = snapshot.detail
        warnings = []
        if server["state"] == "maint":
            warnings.append(recorded("It is in maintenance: someone may be working on it."))
        if server["status"].startswith("DOWN"):
            warnings.append(recorded("It gets no traffic until it passes its health checks."))
        return Preview(
            recorded(
                "Send traffic to %(server)s (%(address)s) on %(target)s again. It is %(status)s.",
                server=full_name(server),
                target=target,
                **server,
            ),
            undo=_undo_text(server),
            warnings=warnings,
        )

    def health_checks(self, target: Target) -> list[Check]:
        name = recorded("%(server)s takes traffic", server=self.server)
        return [self.check(target, name, "servers_serving", 1)]


def _set(attempt: Attempt, old: str, new: str) -> Result:
    config, server = HaproxyConfig.model_validate(attempt.target.config), attempt.before.detail
    where = config.admin_socket or config.socket, server["backend"], server["name"]
    change_host(attempt.target, onhost.set_state, *where, old, new, seconds=30)
    return _result(server, new)


def _state_now(attempt: Attempt) -> str:
    server = attempt.before.detail
    return matching(servers_of(attempt.target), server["backend"], server["name"])[0]["state"]


def _result(server: JsonObject, state: str) -> Result:
    name = full_name(server)
    summary = recorded("%(server)s is in the state %(state)s.", server=name, state=state)
    return Result(summary, {name: state})


def _undo_text(server: JsonObject) -> str:
    return recorded("Put %(server)s back in the state that it had.", server=full_name(server))
