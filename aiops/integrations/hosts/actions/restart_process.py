"""What `restart_service` does to a service on a host."""

from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.hosts.actions.changing import change_host
from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.onhost import services
from aiops.integrations.hosts.targets import ProcessConfig
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from remediation.actions.base import Action, Attempt, Effect, Preview, Result, Snapshot

# How supervisor, systemd and Docker call what was stopped on purpose, or never started.
_STOPPED = ("stopped", "inactive", "created", "paused")


class RestartProcess(Action):
    target_kinds = (Target.Kind.PROCESS,)

    def snapshot(self, target: Target) -> Snapshot:
        service = _service(target)
        status = on_host(target.connection, services.status, service)
        named = f"{service['manager']} service {service['name']}"
        return Snapshot({"service": named} | _condition(status), status)

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        status = snapshot.detail
        service = _service(target)
        named = recorded(
            "%(manager)s service %(name)s", manager=service["manager"], name=service["name"]
        )
        if target.host:
            named = recorded("%(service)s on %(host)s", service=named, host=target.host)
        return Preview(
            recorded(
                "Restart the %(service)s, which is %(state)s.", service=named, state=status["state"]
            ),
            warnings=[recorded("Requests that it is serving will be cut off.")]
            if status["running"]
            else [],
            after_crash=not status["running"] and status["state"] not in _STOPPED,
        )

    def apply(self, attempt: Attempt) -> Result:
        # Supervisor takes one call to stop it and another to start it.
        seconds = 2 * services.RESTART_SECONDS + 30
        target = attempt.target
        return _restarted(change_host(target, services.restart, _service(target), seconds=seconds))

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        before = attempt.before.detail
        now = on_host(attempt.target.connection, services.status, _service(attempt.target))
        if now["run"] not in ("", before["run"]):
            return Effect.APPLIED, _restarted(now)
        if all(now[key] == before[key] for key in ("state", "run", "started")):
            return Effect.NOT_APPLIED, Result(
                recorded("It was not restarted, and is still %(state)s.", state=now["state"])
            )
        return Effect.UNKNOWN, Result(
            recorded(
                "It was %(state)s and is now %(now)s.",
                state=before["state"],
                now=now["state"],
            )
        )

    def health_checks(self, target: Target) -> list[Check]:
        args = {"target": target.name}
        return [
            Check(
                name=recorded("%(target)s is running", target=target),
                probe="process_status",
                args=args,
                value=True,
            )
        ]


def _service(target: Target) -> JsonObject:
    return ProcessConfig.model_validate(target.config).model_dump()


def _condition(status: JsonObject) -> JsonObject:
    """Someone else's start or restart is drift; the attempts of a crash loop are not."""
    return {"running": status["running"], "start": status["run"] if status["running"] else ""}


def _restarted(status: JsonObject) -> Result:
    summary = recorded(
        "Restarted; it is %(state)s, as process %(pid)s.", state=status["state"], pid=status["pid"]
    )
    return Result(summary, _condition(status))
