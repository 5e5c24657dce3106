"""Root-cause candidates and the impact score, from alerts and the catalogue alone. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from aiops.core.language import recorded, term
from incidents.alerts.models import Alert
from incidents.alerts.subjects import Subject
from incidents.catalog.models import Service
from incidents.catalog.resource import Resource
from incidents.catalog.topology import Topology
from incidents.context import Candidate, RecentChange
from incidents.states import Severity

MOST_CANDIDATES = 10
_SEVERITY = {Severity.INFO: 0.1, Severity.WARNING: 0.5, Severity.CRITICAL: 1.0}
_CRITICALITY = {"low": 0.0, "normal": 1 / 3, "high": 2 / 3, "critical": 1.0}
# With this many services, breadth and dependants count in full.
_MANY = 10

Observed = tuple[Alert, Subject]


def reachable(starts: Iterable[str], edges: Mapping[str, set[str]]) -> set[str]:
    """Without the starts themselves."""
    frontier, found = set(starts), set(starts)
    while frontier:
        frontier = {end for start in frontier for end in edges.get(start, ())} - found
        found |= frontier
    return found - set(starts)


def rank_candidates(
    observed: Sequence[Observed], topology: Topology, changes: Sequence[RecentChange]
) -> list[Candidate]:
    by_subject: dict[str, list[Observed]] = defaultdict(list)
    for alert, subject in observed:
        if subject.name:
            by_subject[subject.name].append((alert, subject))
    services = {subject.service for _, subject in observed if subject.service}
    running_on = defaultdict(set)
    for service, machine in [*topology.placements, *(subject[:2] for _, subject in observed)]:
        if service in services:
            running_on[machine].add(service)
    starts = {name: min(a.starts_at for a, _ in seen) for name, seen in by_subject.items()}
    first = _clearly_first(starts)
    changed = {change.service: change for change in reversed(changes)}

    candidates = []
    for name, seen in by_subject.items():
        alert, subject = min(seen, key=lambda pair: (not pair[0].firing, pair[0].symptom))
        points = [
            (
                0.25 + 0.1 * _SEVERITY[Severity(alert.severity)],
                recorded("%(alert)s fired on it.", alert=alert.name),
            )
        ]
        if subject.service:
            points += _service_points(name, services, topology)
        else:
            points += _machine_points(subject, running_on[name])
        if name == first:
            points.append((0.05, recorded("It was the first to alert.")))
        if name in changed:
            points.append(
                (
                    0.2,
                    recorded(
                        "It was changed shortly before: %(summary)s", summary=changed[name].summary
                    ),
                )
            )
        if all(other.about_monitoring for other, _ in seen):
            points.append((-0.2, recorded("Its alerts speak only of the monitoring.")))
        score = round(min(1.0, max(0.0, sum(weight for weight, _ in points))), 3)
        reasons = [reason for _, reason in points]
        candidates.append(
            Candidate(name=name, resource=_resource(alert, subject), score=score, reasons=reasons)
        )
    candidates.sort(
        key=lambda candidate: (-candidate.score, starts[candidate.name], candidate.name)
    )
    return candidates[:MOST_CANDIDATES]


def impact(
    severity: Severity, services: set[str], criticality: Mapping[str, str], topology: Topology
) -> tuple[float, list[str]]:
    """From 0 to 1: severity 0.3, the most critical service 0.3, breadth 0.25, dependants 0.15."""
    levels = {service: criticality.get(service, "normal") for service in sorted(services)}
    chief = max(levels, key=lambda service: _CRITICALITY[levels[service]], default=None)
    dependants = reachable(services, topology.callers)
    score = (
        0.3 * _SEVERITY[severity]
        + 0.3 * _CRITICALITY[levels[chief] if chief else "normal"]
        + 0.25 * min(1, max(0, len(services) - 1) / (_MANY - 1))
        + 0.15 * min(1, len(dependants) / _MANY)
    )
    reasons = [recorded("Its gravest alert is %(severity)s.", severity=term(severity))]
    if chief:
        reasons.append(
            recorded(
                "The criticality of %(chief)s is %(level)s.",
                chief=chief,
                level=term(Service.Criticality(levels[chief])),
            )
        )
    if len(services) > 1:
        reasons.append(recorded("%(count)s services are alerting.", count=len(services)))
    if dependants:
        reasons.append(
            recorded(
                "It may reach those that depend on it: %(dependants)s.",
                dependants=_listed(dependants),
            )
        )
    return round(score, 3), reasons


def _service_points(name: str, alerting: set[str], topology: Topology) -> list[tuple[float, str]]:
    points = []
    above = reachable([name], topology.callers) & alerting
    if above:
        share = len(above) / (len(alerting) - 1)
        points.append(
            (
                0.1 + 0.2 * share,
                recorded("Alerting services depend on it: %(above)s.", above=_listed(above)),
            )
        )
    if below := (topology.callees.get(name, set()) & alerting) - above - {name}:
        points.append(
            (-0.2, recorded("It calls %(below)s, which may be the cause.", below=_listed(below)))
        )
    return points


def _machine_points(subject: Subject, services: set[str]) -> list[tuple[float, str]]:
    points = [(0.55, recorded("The machine has failed."))] if subject.machine_down else []
    if services:
        points.append(
            (
                0.15,
                recorded("Alerting services run on it: %(services)s.", services=_listed(services)),
            )
        )
    return points


def _clearly_first(starts: Mapping[str, datetime]) -> str | None:
    order = sorted(starts, key=starts.__getitem__)
    return order[0] if len(order) > 1 and starts[order[0]] < starts[order[1]] else None


def _resource(alert: Alert, subject: Subject) -> Resource:
    if subject.service:
        return replace(alert.resource, service=subject.service)
    # The namespace on a machine's alert is its exporter's.
    return replace(alert.resource, service="", namespace="")


def _listed(names: set[str], most: int = 5) -> str:
    rest = recorded(" and %(count)s more", count=len(names) - most) if len(names) > most else ""
    return ", ".join(sorted(names)[:most]) + rest
