"""What `restart_service` does to a service on a host."""

from aiops.connectors.errors import ConnectorError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.hosts import config_test
from aiops.integrations.hosts.calls import StartRefusedError, change_host
from aiops.integrations.hosts.onhost import services
from aiops.integrations.hosts.probes import service_of, status_of, status_sentence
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
    Snapshot,
)


class StillDownError(NotAppliedError):
    """It was down, and its start was refused."""


# How supervisor, systemd and Docker call what was stopped on purpose, or never started.
_STOPPED = ("stopped", "inactive", "created", "paused")


class RestartProcess(Action):
    target_kinds = (Target.Kind.PROCESS,)

    def snapshot(self, target: Target) -> Snapshot:
        if config_test.has_test(target):
            config_test.require_pass(target)
        return process_snapshot(target)

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        status = snapshot.detail
        return Preview(
            recorded(
                "Restart the %(service)s, which is %(state)s.",
                service=service_title(target),
                state=status["state"],
            ),
            warnings=[recorded("Requests that it is serving will be cut off.")]
            if status["running"]
            else [],
            after_crash=has_crashed(status),
        )

    def apply(self, attempt: Attempt) -> Result:
        return restart(attempt.target, attempt.before.detail)

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        before = attempt.before.detail
        now = status_of(attempt.target)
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
        name = recorded("%(target)s is running", target=target)
        return [Check.on(target, "process_status", name)]


def process_snapshot(target: Target) -> Snapshot:
    service, status = service_of(target), status_of(target)
    named = f"{service['manager']} service {service['name']}"
    return Snapshot({"service": named} | condition(status), status)


def restart(target: Target, before: JsonObject) -> Result:
    """`before` is its status."""
    if config_test.has_test(target):
        config_test.require_pass_now(target)
    # Supervisor takes one call to stop it and another to start it.
    seconds = 2 * services.RESTART_SECONDS + 30
    try:
        return _restarted(
            change_host(target, services.restart, service_of(target), seconds=seconds)
        )
    except StartRefusedError as error:
        raise _failure(target, before, str(error)) from None


def _failure(target: Target, before: JsonObject, refusal: str) -> Exception:
    message = recorded("It did not start: %(refusal)s", refusal=refusal)
    try:
        now = status_of(target)
    except ConnectorError:
        return FailedError(message, {"running": False})
    message = f"{message.rstrip('.')}. {status_sentence(target, now)}"
    if condition(now) == condition(before):
        return NotAppliedError(message) if now["running"] else StillDownError(message)
    return FailedError(message, condition(now))


def service_title(target: Target) -> str:
    service = service_of(target)
    named = recorded(
        "%(manager)s service %(name)s", manager=service["manager"], name=service["name"]
    )
    if target.host:
        named = recorded("%(service)s on %(host)s", service=named, host=target.host)
    return named


def has_crashed(status: JsonObject) -> bool:
    return not status["running"] and status["state"] not in _STOPPED


def condition(status: JsonObject) -> JsonObject:
    """Someone else's start or restart is drift; the attempts of a crash loop are not."""
    return {"running": status["running"], "start": status["run"] if status["running"] else ""}


def _restarted(status: JsonObject) -> Result:
    summary = recorded(
        "Restarted; it is %(state)s, as process %(pid)s.", state=status["state"], pid=status["pid"]
    )
    return Result(summary, condition(status))
