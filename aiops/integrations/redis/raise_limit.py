import math
from typing import Literal

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors.errors import UnreachableError
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.integrations.redis.client import ReplyError, connect
from aiops.integrations.redis.probes import used_memory
from aiops.integrations.redis.targets import RedisLimits
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from incidents.evidence.probes.targets import lacking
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

# Saving forks the server, which then needs memory beyond its limit.
_SAFE_SHARE_OF_MACHINE = 0.6


class RaiseRedisLimit(Action):
    """Raises maxmemory or maxclients of Redis or Valkey, at most to the target's ceiling."""

    name = "raise_redis_limit"
    target_kinds = (Target.Kind.DATABASE,)
    connection_kinds = ("redis",)
    base_risk = Risk.MEDIUM

    limit: Literal["maxmemory", "maxclients"] = "maxmemory"
    factor: float = Field(
        1.5, ge=1.1, le=4, description="Times the limit or, if that is more, what is in use."
    )

    @classmethod
    def suits(cls, target: Target) -> bool:
        return any(map(target.config.get, RedisLimits.model_fields))

    def snapshot(self, target: Target) -> Snapshot:
        key = f"{self.limit}_ceiling"
        if not (ceiling := getattr(RedisLimits.model_validate(target.config), key)):
            raise lacking(target, key)
        with connect(target.connection, wait_for_a_slot=True) as server:
            info = server.info()
        if not (old := info.get(self.limit)):
            raise RefusedError(
                _("%(target)s shows no %(limit)s to raise.")
                % {"target": target, "limit": self.limit}
            )
        # Our own connection is not among those that need room.
        used = used_memory(info) if self.limit == "maxmemory" else info["connected_clients"] - 1
        if ceiling <= (needed := max(old, used)):
            raise RefusedError(
                _("%(target)s is at %(now)s, and its %(key)s of %(ceiling)s leaves no room.")
                % {
                    "target": target,
                    "now": self._shown(needed),
                    "key": key,
                    "ceiling": self._shown(ceiling),
                }
            )
        new = min(math.ceil(needed * self.factor), int(ceiling))
        return Snapshot(
            {self.limit: old}, {"to": new, "used": used, "machine": info.get("total_system_memory")}
        )

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        old, seen = self._shown(snapshot.bound[self.limit]), snapshot.detail
        warnings = [recorded("It lasts until the server restarts: its file is not changed.")]
        machine = seen["machine"] if self.limit == "maxmemory" else None
        if machine and seen["to"] > _SAFE_SHARE_OF_MACHINE * machine:
            warnings.append(
                recorded("Its machine has only %(size)s of memory.", size=filesizeformat(machine))
            )
        return Preview(
            recorded(
                "Raise %(limit)s of %(target)s from %(old)s to %(new)s; it uses %(used)s.",
                limit=self.limit,
                target=target,
                old=old,
                new=self._shown(seen["to"]),
                used=self._shown(seen["used"]),
            ),
            undo=recorded("Set %(limit)s back to %(old)s.", limit=self.limit, old=old),
            warnings=warnings,
        )

    def apply(self, attempt: Attempt) -> Result:
        old, new = attempt.before.bound[self.limit], attempt.approved.detail["to"]
        if new <= old:
            raise NotAppliedError(self._result(old).summary)
        return self._set(attempt.target, old, new)

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        old, new = attempt.before.bound[self.limit], attempt.approved.detail["to"]
        if (now := self._read(attempt.target)) == new:
            return Effect.APPLIED, self._result(now)
        effect = Effect.NOT_APPLIED if now == old else Effect.UNKNOWN
        return effect, Result(self._result(now).summary)

    def undo(self, attempt: Attempt, result: Result) -> Result:
        return self._set(attempt.target, result.after[self.limit], attempt.before.bound[self.limit])

    def undo_effect(self, attempt: Attempt, result: Result) -> Effect:
        effects = {
            attempt.before.bound[self.limit]: Effect.APPLIED,
            result.after[self.limit]: Effect.NOT_APPLIED,
        }
        return effects.get(self._read(attempt.target), Effect.UNKNOWN)

    def health_checks(self, target: Target) -> list[Check]:
        name = recorded("%(target)s is below its %(limit)s", target=target, limit=self.limit)
        field = "out_of_memory" if self.limit == "maxmemory" else "out_of_clients"
        return [Check.on(target, "redis_info", name, False, field=field)]

    def _read(self, target: Target) -> int:
        with connect(target.connection, wait_for_a_slot=True) as server:
            return server.info()[self.limit]

    def _set(self, target: Target, old: int, new: int) -> Result:
        with (
            NotAppliedError.instead_of(UnreachableError, ReplyError, RefusedError),
            connect(target.writer(), wait_for_a_slot=True) as server,
        ):
            if (now := server.info()[self.limit]) != old:
                raise NotAppliedError(
                    _("Someone else has changed it since, from %(status)r to %(now)r.")
                    % {"status": old, "now": now}
                )
            server.call("CONFIG", "SET", self.limit, new)
        return self._result(new)

    def _result(self, value: int) -> Result:
        summary = recorded("%(limit)s is %(value)s.", limit=self.limit, value=self._shown(value))
        return Result(summary, {self.limit: value})

    def _shown(self, value: int) -> str:
        return filesizeformat(value) if self.limit == "maxmemory" else str(value)
