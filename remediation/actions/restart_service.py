from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from remediation.actions.base import Action, Attempt, Effect, Preview, Result, Risk, Snapshot
from remediation.actions.restart_process import RestartProcess
from remediation.actions.restart_workload import RestartWorkload

# How each kind of target is restarted.
_WAYS: dict[str, Action] = {
    Target.Kind.PROCESS: RestartProcess(),
    Target.Kind.WORKLOAD: RestartWorkload(),
}


class RestartService(Action):
    """Restarts a service, or starts it if it is down. A restart cannot be undone."""

    name = "restart_service"
    target_kinds = tuple(map(Target.Kind, _WAYS))
    base_risk = Risk.LOW

    def snapshot(self, target: Target) -> Snapshot:
        return _WAYS[target.kind].snapshot(target)

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        return _WAYS[target.kind].preview(target, snapshot)

    def apply(self, attempt: Attempt) -> Result:
        return _WAYS[attempt.target.kind].apply(attempt)

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        return _WAYS[attempt.target.kind].effect(attempt)

    def health_checks(self, target: Target) -> list[Check]:
        return _WAYS[target.kind].health_checks(target)
