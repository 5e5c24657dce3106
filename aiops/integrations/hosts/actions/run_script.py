import shlex
from collections.abc import Sequence

from django.utils.translation import gettext as _
from pydantic import Field, StrictInt

from aiops.connectors.errors import ConnectorError
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.roles import Role
from aiops.core.types import JsonObject
from aiops.integrations.hosts.calls import change_host, on_host
from aiops.integrations.hosts.onhost.common import run_program
from incidents.catalog.models import Target
from incidents.evidence.binding import placeholders
from remediation.actions.base import (
    Action,
    Attempt,
    NotAppliedError,
    Preview,
    Result,
    Risk,
    Snapshot,
)
from remediation.scripts.gate import ROLE_FOR_DANGER
from remediation.scripts.models import HOST_KINDS, Command

_OUTPUT_BYTES = 2000
_STATUS_SECONDS = 20


class RunScript(Action):
    """Runs a script that an admin has registered for the target."""

    name = "run_script"
    target_kinds = HOST_KINDS
    base_risk = Risk.MEDIUM

    script: str = Field(max_length=100, description="The registered script's name.")
    parameters: dict[str, StrictInt | str] = Field({}, max_length=20)

    @classmethod
    def suits(cls, target: Target) -> bool:
        return target.commands.exists()

    def lacks(self, targets: Sequence[Target]) -> str:
        if any(placeholders(self.script)):
            return ""
        command = Command.objects.filter(name=self.script).first()
        if command is None:
            return _("No script is registered as %r.") % self.script
        try:
            if not set(targets) & set(command.targets.all()):
                self._command(targets[0])
            if not any(placeholders(self.parameters)):
                command.filled(self.parameters)
        except RefusedError as error:
            return str(error)
        return ""

    def risk(self, target: Target) -> Risk:
        return Risk(self._command(target).danger)

    def required_role(self, target: Target) -> Role:
        return ROLE_FOR_DANGER[self.risk(target)]

    def snapshot(self, target: Target) -> Snapshot:
        command = self._command(target)
        # Bound, so that editing the script after its approval is drift.
        bound: JsonObject = {"danger": command.danger} | command.filled(self.parameters)
        detail = {"seconds": command.timeout_seconds, "description": command.description}
        return Snapshot(bound | _status(target, bound), detail)

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        bound, status = snapshot.bound, _status_name(snapshot.bound)
        items = [
            snapshot.detail["description"],
            status and recorded("Now: %(status)s", status=bound[status]),
        ]
        return Preview(
            recorded("Run on %(target)s: %(argv)s", target=target, argv=shlex.join(bound["argv"])),
            undo=recorded("Run %(undo_argv)s", undo_argv=shlex.join(bound["undo_argv"]))
            if "undo_argv" in bound
            else "",
            items=[item for item in items if item],
        )

    def apply(self, attempt: Attempt) -> Result:
        return _run(attempt, "argv")

    def undo(self, attempt: Attempt, result: Result) -> Result:
        if "undo_argv" not in attempt.approved.bound:
            return super().undo(attempt, result)
        with NotAppliedError.instead_of(ConnectorError):
            now = _status(attempt.target, attempt.approved.bound)
        status = _status_name(attempt.approved.bound)
        if status in result.after and now != result.after:
            raise NotAppliedError(
                _("Someone else has changed it since, from %(status)r to %(now)r.")
                % {"status": result.after[status], "now": now[status]}
            )
        return _run(attempt, "undo_argv")

    def _command(self, target: Target) -> Command:
        if command := target.commands.filter(name=self.script).first():
            return command
        names = ", ".join(target.commands.values_list("name", flat=True)) or "none"
        raise RefusedError(
            _("%(target)s has no script %(script)r. It has: %(names)s.")
            % {"target": target, "script": self.script, "names": names}
        )


def _run(attempt: Attempt, which: str) -> Result:
    bound, seconds = attempt.approved.bound, attempt.approved.detail["seconds"]
    argv = bound[which]
    ran = change_host(
        attempt.target, run_program, argv, seconds, _OUTPUT_BYTES, seconds=seconds + 10
    )
    return Result(
        recorded(
            "Ran %(argv)s. %(output)s", argv=shlex.join(argv), output=_output(argv, ran)
        ).strip(),
        _status(attempt.target, bound),
    )


def _status(target: Target, bound: JsonObject) -> JsonObject:
    if not (argv := bound.get("status_argv")):
        return {}
    ran = on_host(target.connection, run_program, argv, _STATUS_SECONDS, _OUTPUT_BYTES)
    return {_status_name(bound): _output(argv, ran)}


def _status_name(bound: JsonObject) -> str:
    """Named for its command, since two scripts on one target may watch different settings."""
    return shlex.join(bound.get("status_argv", []))


def _output(argv: list[str], ran: JsonObject) -> str:
    output = redact(ran["output"]).strip()
    if ran["code"]:
        raise ConnectorError(
            (
                _("%(argv)s ended with status %(code)s. %(output)s")
                % {"argv": argv[0], "code": ran["code"], "output": output}
            ).strip()
        )
    return output
