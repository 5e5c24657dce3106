from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError
from incidents.catalog.models import Target
from incidents.catalog.reach import labels_of
from incidents.catalog.targets import find_target, is_reached, targets_for
from incidents.evidence.probes.base import Probe, Reading, Scope, TargetName


class TargetProbe(Probe):
    """Reads one registered target, through its read connection."""

    target_kinds: ClassVar[tuple[str, ...]]
    # Of those, only the ones reached through these. A database may be PostgreSQL or Redis.
    connection_kinds: ClassVar[tuple[str, ...]] = ()
    # The key that a target's configuration must have, if there is one.
    needs_key: ClassVar[str] = ""

    target: TargetName = ""

    @classmethod
    def can_work(cls, targets: Sequence[Target], connected: Collection[str]) -> bool:
        return any(
            it.kind in cls.target_kinds and is_reached(it, cls.connection_kinds) and cls.suits(it)
            for it in targets
        )

    @classmethod
    def suits(cls, target: Target) -> bool:
        """Whether a target of the right kind is also set up for it."""
        return not cls.needs_key or bool(target.config.get(cls.needs_key))

    def run(self, scope: Scope) -> Reading:
        target = self.choose(scope)
        if self.needs_key and not self.suits(target):
            raise lacking(target, self.needs_key)
        reading = self.read(target, scope)
        return replace(reading, target=target.name, component=self.component(target))

    def subjects(self, scope: Scope) -> list[Mapping[str, str]]:
        return [labels_of(self.find(scope).resource)]

    def component(self, target: Target) -> str:
        return target.component

    def read(self, target: Target, scope: Scope) -> Reading:
        raise NotImplementedError

    def choose(self, scope: Scope) -> Target:
        """Unlike `find`, which replays use too, it may ask the targets' systems."""
        return self.find(scope)

    def find(self, scope: Scope) -> Target:
        """Where targets of several kinds fit the incident, the earlier kind is meant."""
        through = self.connection_kinds
        fitting = {
            target.kind for target in targets_for(scope.resource, self.target_kinds, through)
        }
        kinds = [kind for kind in self.target_kinds if kind in fitting and not self.target][:1]
        return find_target(self.target, scope.resource, kinds or self.target_kinds, through)


def lacking(target: Target, key: str) -> RefusedError:
    message = _("%(target)s has no %(key)s in its configuration.")
    return RefusedError(message % {"target": target, "key": key})
