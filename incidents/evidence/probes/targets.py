from dataclasses import replace
from typing import ClassVar

from incidents.catalog.models import Target
from incidents.catalog.targets import find_target
from incidents.evidence.probes.base import Probe, Reading, Scope, TargetName


class TargetProbe(Probe):
    """Reads one registered target, through its read connection."""

    target_kinds: ClassVar[tuple[Target.Kind, ...]]

    target: TargetName = ""

    def run(self, scope: Scope) -> Reading:
        target = find_target(self.target, scope.resource, self.target_kinds)
        reading = self.read(target, scope)
        return replace(reading, target=target.name, component=target.component)

    def read(self, target: Target, scope: Scope) -> Reading:
        raise NotImplementedError
