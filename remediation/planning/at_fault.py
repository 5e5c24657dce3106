"""The sessions, servers, pods and replicas that evidence singles out, as typed values."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from aiops.connectors.promql import Expression
from aiops.core.errors import RefusedError
from aiops.core.types import JsonObject
from incidents.catalog.models import Target
from incidents.evidence.models import Evidence

# The arguments by which an action names one part of its target.
PARTS = ("session", "backend", "server", "pod")
_MOST = 8
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,79}")


def at_fault(evidence: Sequence[Evidence], targets: Collection[Target]) -> list[JsonObject]:
    """Each is of one of `targets`, and has only numbers, truth values and single names."""
    names = {target.name for target in targets}
    found = (part for each in evidence for part in _parts(each, targets))
    plain = (
        part for part in found if part["target"] in names and all(map(_is_typed, part.items()))
    )
    parts = list({repr(part): part for part in plain}.values())
    # A sign may show on both ends of a link. The checks that read one machine tell them apart.
    read = {it.host for it in targets if it.name in {each.target for each in evidence}} - {""}
    there = {it.name for it in targets if it.host in read}
    if any(part["target"] in there for part in parts):
        parts = [part for part in parts if part["target"] in there or part.keys() != {"target"}]
    return parts[:_MOST]


def _parts(evidence: Evidence, targets: Collection[Target]) -> Iterator[JsonObject]:
    yield from ({"target": evidence.target} | it for it in evidence.data.get("at_fault", []))
    if evidence.probe in ("promql", "promql_range"):
        with suppress(RefusedError):
            for labels in Expression(evidence.query).pinned():
                instance = labels.get("instance", "")
                meant = {instance, instance.rpartition(":")[0], labels.get("host", "")} - {""}
                yield from ({"target": it.name} for it in targets if {it.instance, it.host} & meant)


def _is_typed(item: tuple[str, object]) -> bool:
    key, value = item
    if isinstance(value, str):
        return key == "target" or (key in PARTS and bool(_NAME.fullmatch(value)))
    return isinstance(value, int | float)
