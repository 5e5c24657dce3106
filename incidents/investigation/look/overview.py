"""What a look found healthy, and what it had no means to see."""

from collections.abc import Iterator, Sequence

from aiops.core.language import recorded
from incidents.investigation.look import wording
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.replicas import Part, Replica
from incidents.investigation.look.signs import Harm, Tier, knowledge

_TIERS_IN_ORDER = [
    Tier.BACKEND,
    Tier.SERVICE,
    Tier.PROXY,
    Tier.MACHINE,
    Tier.MONITORING,
    Tier.PROBER,
]


def _families(replicas: Sequence[Replica]) -> Iterator[list[Replica]]:
    return (it.family for it in replicas if it is it.family[0])


def healthy(
    replicas: Sequence[Replica], found: list[Finding], clock: Clock
) -> Iterator[tuple[str, str]]:
    unwell = {key for it in found if it.harm != Harm.CHANGE for key in it.replicas}
    complaining = {logged.by for it in found for logged in it.logged if logged.by != it.component}
    for family in sorted(_families(replicas), key=lambda it: _TIERS_IN_ORDER.index(it[0].tier)):
        if family[0].name in complaining:
            continue
        well = [it for it in family if it.key not in unwell and it.figures]
        if (
            not well
            or well[0].tier == Tier.PROBER
            or (well[0].tier == Tier.MACHINE and well != family)
        ):
            continue
        technology = well[0].technology or "application"
        words = {"it": wording.called(well)}
        template = knowledge()[technology].when_well or "{it}"
        yield well[0].name, wording.fill(template, Part(well[0], clock), words, technology)


def blind_spots(
    replicas: Sequence[Replica], near: set[str], found: list[Finding]
) -> Iterator[tuple[str, str]]:
    """The one step that would show most of each thing that matters here."""
    involved = near | {it.component for it in found if it.harm in (Harm.BREAKS, Harm.SLOWS)}
    for family in _families(replicas):
        first = family[0]
        if first.name not in involved or first.tier in (Tier.PROBER, Tier.MONITORING):
            continue
        kinds = {kind for it in family for kind in it.targets}
        step = first.technology and knowledge()[first.technology].to_see_more
        words = {"it": wording.called(family), "service": first.name}
        if step and not kinds - {"process", "exporter", "folder", "endpoint", "logs"}:
            yield first.name, recorded(step).format_map(words)
        elif first.tier != Tier.MACHINE and not kinds & {"process", "logs", "workload"}:
            step = recorded(
                "The process and the logs of %(service)s were not read. "
                "Register it as a process target, with its log_files.",
                service=first.name,
            )
            yield first.name, step
