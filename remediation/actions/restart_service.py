from typing import cast

from django.utils.functional import classproperty

from aiops.core.registry import integrations
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from remediation.actions.base import Action, Attempt, Effect, Preview, Result, Risk, Snapshot


def _ways() -> dict[str, Action]:
    """How each kind of target is restarted."""
    ways = (way for integration in integrations().values() for way in integration.restarts)
    return {kind: way() for way in ways for kind in way.target_kinds}


class RestartService(Action):
    """Restarts a service, or starts it if it is down. A restart cannot be undone."""

    name = "restart_service"
    target_kinds = cast(tuple[str, ...], classproperty(lambda _: tuple(_ways())))
    base_risk = Risk.LOW

    def snapshot(self, target: Target) -> Snapshot:
        return _ways()[target.kind].snapshot(target)

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        return _ways()[target.kind].preview(target, snapshot)

    def apply(self, attempt: Attempt) -> Result:
        return _ways()[attempt.target.kind].apply(attempt)

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        return _ways()[attempt.target.kind].effect(attempt)

    def health_checks(self, target: Target) -> list[Check]:
        return _ways()[target.kind].health_checks(target)
