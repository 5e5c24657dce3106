from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.integrations.hosts import config_test
from aiops.integrations.hosts.actions.restart_process import (
    RestartProcess,
    condition,
    process_snapshot,
    service_title,
)
from aiops.integrations.hosts.calls import change_host
from aiops.integrations.hosts.onhost import services
from aiops.integrations.hosts.probes import service_of
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from incidents.evidence.probes.targets import lacking
from remediation.actions.base import Action, Attempt, Preview, Result, Risk, Snapshot


class ReloadConfig(Action):
    """Tests a service's configuration and, if it passes, has it reloaded. It cannot be undone."""

    name = "reload_config"
    target_kinds = (Target.Kind.PROCESS,)
    base_risk = Risk.LOW

    @classmethod
    def suits(cls, target: Target) -> bool:
        can_reload = target.config.get("manager") == "systemd" or target.config.get("reload_signal")
        return bool(can_reload) and config_test.has_test(target)

    def snapshot(self, target: Target) -> Snapshot:
        service = service_of(target)
        # No signal is guessed: one that a program does not handle ends it.
        if service["manager"] != "systemd" and not service["reload_signal"]:
            raise lacking(target, "reload_signal")
        config_test.require_pass(target)
        snapshot = process_snapshot(target)
        if not snapshot.detail["pid"]:
            raise RefusedError(
                _("%(target)s is %(state)s, so it cannot reload. Restart it instead.")
                % {"target": target, "state": snapshot.detail["state"]}
            )
        return snapshot

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        return Preview(
            recorded(
                "Reload the %(service)s, whose configuration passes its test.",
                service=service_title(target),
            ),
            warnings=[recorded("Every edit since its last reload takes effect.")],
        )

    def apply(self, attempt: Attempt) -> Result:
        target, seconds = attempt.target, services.RESTART_SECONDS + 30
        config_test.require_pass_now(target)
        status = change_host(target, services.reload, service_of(target), seconds=seconds)
        summary = recorded("Told it to reload; it is %(state)s.", state=status["state"])
        return Result(summary, condition(status))

    def health_checks(self, target: Target) -> list[Check]:
        return [*RestartProcess().health_checks(target), config_test.passes_check(target)]
