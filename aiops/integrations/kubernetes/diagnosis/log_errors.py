"""What a container's log complains of, by the signs of all the integrations."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import re2

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis.addresses import without_values
from aiops.integrations.kubernetes.diagnosis.snapshot import LogKey, Snapshot, Workload
from incidents.catalog.resource import Resource
from incidents.evidence.log_templates import templates_of
from incidents.evidence.log_times import time_in
from incidents.investigation.look.lines import EXCEPTION, address_named, is_error, plain, quoted
from incidents.investigation.look.log_signs import LogSign, captured, client_in, sign_in
from incidents.investigation.look.question import Logged
from incidents.investigation.look.replicas import Replica
from incidents.investigation.look.signs import knowledge

# An error of a running container counts while it goes on.
_CURRENT_SECONDS, _RECENT_SECONDS = 120, 900


@dataclass(frozen=True)
class LogError:
    # None if no sign knows it.
    known: LogSign | None
    line: str
    logged: Logged

    @property
    def address(self) -> tuple[str, int] | None:
        return address_named(self.line)

    @property
    def words(self) -> dict[str, str]:
        return captured(self.known, self.line) if self.known else {}

    @property
    def server_technology(self) -> str:
        if self.known and not knowledge()[self.known.technology].everywhere:
            return self.known.technology
        return client_in(self.line, self.address)


def technology_of(workload: Workload) -> str:
    """By the image of its first container. An exporter or an operator only has the name."""
    image = workload.template["spec"]["containers"][0]["image"].rpartition("/")[2]
    program = re.split("[:@]", image)[0]
    if re.search("exporter|operator|client|proxy$|-ui$", program):
        return ""
    ports = {
        it["containerPort"] for it in workload.template["spec"]["containers"][0].get("ports", [])
    }
    signs = {name: known.recognised_by for name, known in knowledge().items()}
    named = (name for name, it in signs.items() if it.programs and re2.search(it.programs, program))
    return next(named, next((name for name, it in signs.items() if ports & {*it.ports}), ""))


def _errors_in(
    key: LogKey, workload: Workload, snapshot: Snapshot, *, every_line: bool = False
) -> list[LogError]:
    """One for each kind of line. Those of the deepest signs come first, and then the latest."""
    lines = snapshot.logs.get(key, [])
    if not lines:
        return []
    kinds: dict[str, list[int]] = {}
    for index, template in enumerate(templates_of([line for _, line in lines])):
        if not template.lstrip().startswith(("at ", "File ", "... ")):
            kinds.setdefault(template, []).append(index)
    writer = Replica(
        Resource(service=workload.ref.name), technologies={technology_of(workload)} - {""}
    )
    found = []
    for indexes in sorted(kinds.values(), key=lambda it: -it[-1]):
        if every_line or is_error(lines[indexes[-1]][1]):
            line = plain(lines[indexes[-1]][1].strip())
            if (known := sign_in(line, writer)) or is_error(line):
                first, last = (time_of(key, it, snapshot) for it in (indexes[0], indexes[-1]))
                shown = quoted(without_values(line, workload))
                logged = Logged(workload.ref.name, len(indexes), first, last, shown)
                found.append(LogError(known, line, logged))
    return sorted(found, key=_telling, reverse=True)


def _telling(error: LogError) -> tuple[int, ...]:
    depth = error.known.sign.depth if error.known else 0
    says_whom = bool(error.address), bool(error.server_technology)
    return depth, *says_whom, bool(EXCEPTION.search(error.line)), len(error.logged.line.split()) > 2


def time_of(key: LogKey, index: int, snapshot: Snapshot) -> float:
    """The kubelet's stamp or, without one, what the line or one before it says."""
    written = datetime.fromtimestamp(snapshot.now, UTC)
    earlier = reversed(snapshot.logs[key][max(index - 200, 0) : index + 1])
    times = (at or time_in(line, written) for at, line in earlier)
    return min(next(filter(None, times), snapshot.now), snapshot.now)


def current_errors(key: LogKey, workload: Workload, snapshot: Snapshot) -> list[LogError]:
    """Of a container that runs. What it logged while its dependencies started is over."""
    if not snapshot.logs.get(key):
        return []
    end = time_of(key, len(snapshot.logs[key]) - 1, snapshot)
    start = max(end - _CURRENT_SECONDS, snapshot.now - _RECENT_SECONDS)
    return [it for it in _errors_in(key, workload, snapshot) if it.logged.last >= start]


def last_words(
    key: LogKey, status: JsonObject, workload: Workload, snapshot: Snapshot
) -> list[LogError]:
    """The run that ended says why. While no new one has begun, its log is the current one too."""
    state, before = status.get("state", {}), key._replace(previous=True)
    keys = [key] if "terminated" in state else [before] if "running" in state else [before, key]
    found = (_errors_in(it, workload, snapshot, every_line=True) for it in keys)
    return next(filter(None, found), [])
