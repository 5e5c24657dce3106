"""What Prometheus scrapes, which technology each target is, and which of it a look reads."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise

import numpy as np
import re2

from aiops.connectors import quoting
from aiops.connectors.errors import ConnectorError
from aiops.connectors.prometheus import Prometheus, Sample, Series
from incidents.catalog.resource import Resource
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.question import Question
from incidents.investigation.look.readings import Readings
from incidents.investigation.look.replicas import Part, Replica
from incidents.investigation.look.signs import Tier, knowledge

MOST_SERVICES = 60
MOST_REPLICAS = 20
_MOST_RULES = 5
_POINTS = 150
_LONGEST_HISTORY = 6 * 3600
_USUAL_INTERVAL = 15
# By then every target has been scraped twice, and has its rates.
_FIRST_SCRAPES = 3
# An exporter that has died is still known by what it gave before.
_REMEMBERED = "1h"


@dataclass
class Inventory:
    replicas: list[Replica] = field(default_factory=list)
    down: set[Replica] = field(default_factory=set)
    metric_names: set[str] = field(default_factory=set)
    # The query of each alert's rule, by the alert's name.
    rules: dict[str, str] = field(default_factory=dict)
    # Seconds between scrapes, by job.
    intervals: dict[str, float] = field(default_factory=dict)
    # By job, its interval some minutes ago and now.
    paces: dict[str, tuple[float, float]] = field(default_factory=dict)
    # How far the leading rule looks back, and how long it waits before it fires.
    window: float = 0
    pending: float = 0


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def any_of(values: Iterable[str]) -> str:
    """What follows `=~` in a selector."""
    return quoting.string("|".join(map(quoting.regex, sorted(set(values)))))


def take_inventory(source: Prometheus, question: Question, readings: Readings) -> Inventory:
    """Raises ConnectorError."""
    now = moment(question.now)
    up, seen = (readings.query(source.query, query, now) for query in ("up", marks_query()))
    names = readings.query(source.metric_names, "", now - timedelta(hours=1), now)
    alerts = list(dict.fromkeys(alarm.name for alarm in question.alarms if alarm.labels))
    rules = {name: readings.query(source.alerting_rules, name) for name in alerts[:_MOST_RULES]}

    inventory = Inventory()
    targets = [sample for sample in up.result() if question.includes(sample.labels)]
    exposed = Exposed(seen.result())
    for sample in {_target_of(it): it for it in targets}.values():
        replica = exposed.replica(sample, question.resource_of(sample.labels))
        replica.aliases = {replica.name}
        host = question.host_aliases.get(replica.resource.host, replica.resource.host)
        service = "" if replica.technology and replica.tier == Tier.MACHINE else replica.name
        replica.resource = replace(replica.resource, host=host, service=service)
        inventory.replicas.append(replica)
        if not sample.value:
            inventory.down.add(replica)
    inventory.metric_names = set(names.result())
    for name, reading in reversed(rules.items()):
        try:
            found = reading.result()
        except ConnectorError:
            # An alert's rule only sharpens what its name says.
            continue
        inventory.rules[name] = " ".join(rule.query for rule in found)
        for rule in found:
            inventory.pending = rule.pending.total_seconds()
            inventory.window = (rule.delay - rule.pending - 2 * rule.interval).total_seconds()
    return inventory


def marks_query() -> str:
    """For each scrape target, those of its metrics that tell a technology or an exporter."""
    marks = [m for it in knowledge().values() for m in (*it.recognised_by.metrics, *it.exporter)]
    marked = f"{{__name__=~{quoting.string('|'.join(marks))}}}"
    return f"group by (__name__, job, instance) (last_over_time({marked}[{_REMEMBERED}]))"


class Exposed:
    """The answer to `marks_query`, by which the look and discovery recognise a scrape target."""

    def __init__(self, marks: Iterable[Sample]) -> None:
        self._by_target: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._by_job: dict[str, set[str]] = defaultdict(set)
        for sample in marks:
            self._by_target[_target_of(sample)].add(sample.labels["__name__"])
            self._by_job[sample.labels.get("job", "")].add(sample.labels["__name__"])

    def replica(self, up: Sample, resource: Resource) -> Replica:
        job, instance = _target_of(up)
        # One that has been down for long is taken to be what the rest of its job is.
        metrics = self._by_target.get((job, instance), () if up.value else self._by_job[job])
        technologies, exported = _recognise(frozenset(metrics))
        exported |= "exporter" in job and not technologies
        return Replica(resource, job, instance, set(technologies), exported)


def _target_of(sample: Sample) -> tuple[str, str]:
    return sample.labels.get("job", ""), sample.labels.get("instance", "")


@lru_cache(maxsize=1024)
def _recognise(metrics: frozenset[str]) -> tuple[frozenset[str], bool]:
    """The technologies, and whether an exporter stands in for them."""

    def exposes(patterns: Sequence[str]) -> bool:
        return any(re2.fullmatch(pattern, name) for pattern in patterns for name in metrics)

    found = (name for name, it in knowledge().items() if exposes(it.recognised_by.metrics))
    return frozenset(found), any(exposes(it.exporter) for it in knowledge().values())


def services_to_read(question: Question, inventory: Inventory) -> tuple[list[str], int]:
    """Names of services and machines, the nearest first, and how many of them are near."""
    scraped = inventory.replicas
    alerting = [str(alarm.resource) for alarm in question.alarms]
    for alarm in question.alarms:
        where = alarm.labels.get("job"), alarm.labels.get("instance")
        alerting += [it.name for it in scraped if (it.job, it.instance) == where]
    near = list(dict.fromkeys(filter(None, alerting)))
    own = set(near)
    if not question.narrow:
        calls = question.calls | question.guessed_calls
        for service in near:
            near += sorted({b for a, b in calls if a == service} - set(near))
        near += sorted(a for a, b in calls if b in own)
        near += question.suspects
    placed = {*question.placements, *((it.name, it.host) for it in scraped)}
    placed |= {(str(it.resource), it.resource.host) for it in question.sources}
    near += sorted(service for service, host in placed if host in own)
    so_far = set(near)
    near += sorted(host for service, host in placed if service in so_far)
    near = list(dict.fromkeys(filter(None, near)))
    # A service whose job has another name is found only among the rest.
    registered = own & {it.resource.service for it in question.sources}
    if question.narrow and registered <= {it.name for it in scraped}:
        return near, len(near)
    namespaces = {alarm.resource.namespace for alarm in question.alarms}
    rest = sorted(
        scraped,
        key=lambda it: (
            it not in inventory.down,
            it.resource.namespace not in namespaces,
            -it.tier,
        ),
    )
    names = [*(it.name for it in rest), *(str(it.resource) for it in question.sources)]
    return list(dict.fromkeys([*near, *filter(None, names)])), len(near)


def replicas_of(names: Sequence[str], question: Question, inventory: Inventory) -> list[Replica]:
    """Of a service with many, those that alert or are down come first."""
    alerting = {alarm.labels.get("instance") for alarm in question.alarms}
    chosen: dict[str, list[Replica]] = {name: [] for name in names}
    order = sorted(
        inventory.replicas, key=lambda it: (it.instance not in alerting, it not in inventory.down)
    )
    for replica in order:
        if replica.name in chosen:
            chosen[replica.name].append(replica)
    kept = [it for family in chosen.values() for it in family[:MOST_REPLICAS]]
    return sorted(kept, key=lambda it: it.key)


def learn_pace(
    source: Prometheus, question: Question, inventory: Inventory, replicas: Sequence[Replica]
) -> None:
    samples = {replica.job: replica.instance for replica in replicas}
    selector = f"up{{job=~{any_of(samples)},instance=~{any_of(samples.values())}}}"
    for series in source.scrape_times(selector, moment(question.now)) if samples else []:
        if gaps := [b[0] - a[0] for a, b in pairwise(series.points)]:
            job = series.labels.get("job", "")
            inventory.intervals[job] = statistics.median(gaps)
            # One long gap is a restart of Prometheus.
            inventory.paces[job] = statistics.median(gaps[:3]), min(gaps[-2:])


def pending_since(source: Prometheus, question: Question, inventory: Inventory) -> float:
    """When the first alert's condition began to hold, which is earlier than it fired."""
    first = min(question.alarms, key=lambda alarm: alarm.since)
    reach = max(inventory.pending * 1.5, 120)
    step = max(reach / 100, 1)
    query = f"count(ALERTS{{alertname={quoting.string(first.name)}}})"
    end = min(first.since, question.now)
    found: list[Series] = source.query_range(query, moment(end - reach), moment(end), step)
    began = end
    for at, _ in reversed(found[0].points if found else []):
        if at < began - 1.5 * step:
            break
        began = at
    # An older alert of the same name, on something else, may fill the whole time.
    return max(began, end - max(inventory.pending + 2 * step, 0) - 60 * (not inventory.rules))


def clock_for(question: Question, inventory: Inventory, onset: float) -> Clock:
    interval = statistics.median(inventory.intervals.values() or [_USUAL_INTERVAL])
    lead = max(30, 12 * interval, min(1.5 * inventory.window, 900))
    before = max(_POINTS * interval, 4 * lead, 300)
    span = min(question.now - onset + before, _LONGEST_HISTORY)
    step = max(round(interval), round(span / _POINTS), 1)
    end = round(question.now, 3)
    return Clock(end - step * np.arange(span // step, -1, -1), onset, lead)


def within_history(clock: Clock, replicas: Sequence[Replica]) -> Clock:
    """What has been so since a young Prometheus first scraped did not begin with the incident."""
    scraped = [np.isfinite(Part(it, clock).values("scraped")) for it in replicas]
    first = min((clock.times[it.argmax()] for it in scraped if it.any()), default=clock.onset)
    history, settling = float(clock.onset - first), _FIRST_SCRAPES * clock.step
    if history < settling:
        return clock
    return replace(clock, lead=min(clock.lead, max(history - settling, 0.7 * history)))
