"""Turns a check of "the service" into one for each replica that a fix is about."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from aiops.core.language import labelled
from incidents.catalog.models import Target
from incidents.catalog.resource import Resource
from incidents.catalog.targets import NoTargetError, find_target, targets_for
from incidents.evidence.binding import PLACEHOLDER
from incidents.evidence.checks import Check
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.targets import TargetProbe

_OF_A_REPLICA = ("host", "node", "instance")


def on_each_replica(
    checks: Sequence[Check], blamed: Resource, targets: Sequence[Target]
) -> list[Check]:
    """Unchanged unless several of `targets` are of the blamed service and of one kind."""
    own = {it.name: it for it in targets if it.service and it.service == blamed.service}.values()
    replicas = [it for it in own if sum(other.kind == it.kind for other in own) > 1]
    if not replicas:
        return list(checks)
    return [each for check in checks for it in replicas for each in _on(it, check, blamed)]


def _on(replica: Target, check: Check, blamed: Resource) -> list[Check]:
    probe = PROBES[check.probe]
    own = {part: name for part in _OF_A_REPLICA if (name := getattr(replica.resource, part))}

    def filled(argument: str, text: str) -> str:
        return PLACEHOLDER.sub(
            lambda found: (
                probe.quote(argument, own[found[1]], text[: found.start()])
                if found[1] in own
                else found[0]
            ),
            text,
        )

    args = {k: filled(k, v) if isinstance(v, str) else v for k, v in check.args.items()}
    if issubclass(probe, TargetProbe) and not args.get("target"):
        resource = replace(blamed, **dict.fromkeys(_OF_A_REPLICA, "") | own)
        fitting = targets_for(resource, probe.target_kinds)
        if replica.kind in probe.target_kinds:
            fitting = [replica]
        elif fitting:
            # Where nothing ties one of them to this replica, all are read.
            with suppress(NoTargetError):
                fitting = [find_target("", resource, probe.target_kinds)]
        return [_copy(check, it, args | {"target": it.name}) for it in fitting] or [check]
    return [check if args == check.args else _copy(check, replica, args)]


def _copy(check: Check, target: Target, args: dict[str, object]) -> Check:
    return check.model_copy(update={"name": labelled(target.name, str(check)), "args": args})
