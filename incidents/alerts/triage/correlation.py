"""Decides which incident each new alert joins. Pure.

An incident is found by its keys: the groups, services and machines of the alerts that it lately
took. So a batch costs the same however many alerts are stored, in it or anywhere.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils.translation import gettext_noop
from msgspec import Struct

from aiops.core.language import recorded
from incidents.alerts.models import TriageSettings
from incidents.alerts.subjects import Subject
from incidents.catalog.topology import Topology

# This many services that alert on one Kubernetes node put the node under suspicion.
CROWD = 5
_CALLS = gettext_noop("%(service)s calls %(other)s, which is alerting too.")
_IS_CALLED = gettext_noop("%(service)s is called by %(other)s, which is alerting too.")
_LONG_AGO = timedelta(days=1)


class Mark(NamedTuple):
    """The incident that took an alert with some key, and where that alert was."""

    incident_id: int
    cluster: str = ""
    namespace: str = ""
    service: str = ""


SeenKeys = dict[str, dict[Mark, datetime]]


class Newcomer(Struct, eq=False):
    """An alert that needs an incident. `correlate` fills in the last two fields."""

    at: datetime
    source_id: int
    environment: str
    name: str
    subject: Subject
    # As seen from its environment, cluster and namespace.
    topology: Topology
    cluster: str = ""
    namespace: str = ""
    group: str = ""
    on_node: bool = False
    # Its pod may come back under another name, and so with another fingerprint.
    of_pod: bool = False
    # An informational alert joins incidents, but does not tie other things to them.
    minor: bool = False
    # A muted alert stays with its open incident, and goes nowhere else.
    muted: bool = False
    earlier_incident_id: int | None = None
    # A person's report joins this one, however long it has been open or quiet.
    reported_on: int | None = None
    incident_id: int | None = None
    reason: str = ""

    def key(self, kind: str, name: object) -> str:
        return f"{kind}:{self.environment}:{name}"

    def node(self) -> str:
        """The Kubernetes node that a label names, or the only one that its service runs on."""
        service, machine, _ = self.subject
        if machine or not self.namespace:
            return machine if self.on_node else ""
        hosts = self.topology.hosts_of.get(service, ())
        return next(iter(hosts)) if len(hosts) == 1 else ""

    def pod_key(self) -> str:
        return self.key("pod", f"{self.subject.service}:{self.name}")


@dataclass(slots=True)
class Standing:
    """What correlation knows of an incident."""

    opened_at: datetime
    resolved_at: datetime | None = None
    # It is resolved, and its known-issue record takes its alerts.
    known_issue: bool = False
    # Not while a fix waits or is under way, or a person has it.
    can_be_absorbed: bool = True
    fix_waits: bool = False
    kept_apart: bool = False
    size: int = 0


@dataclass
class Outcome:
    """Incidents yet to be opened have negative ids."""

    # Each with the incident that it is a recurrence of.
    opened: dict[int, int | None] = field(default_factory=dict)
    relapsed: set[int] = field(default_factory=set)
    # Absorbed incident to (survivor, reason).
    merged: dict[int, tuple[int, str]] = field(default_factory=dict)
    with_news: set[int] = field(default_factory=set)
    seen_keys: dict[tuple[str, Mark], datetime] = field(default_factory=dict)


def keys_to_look_up(alerts: Iterable[Newcomer]) -> set[str]:
    keys: set[str] = set()
    services: dict[tuple[str, ...], Newcomer] = {}
    machines: dict[tuple[str, str], Newcomer] = {}
    for alert in alerts:
        service, machine, _ = alert.subject
        if service:
            services[service, alert.environment, alert.cluster, alert.namespace] = alert
        if machine:
            machines[machine, alert.environment] = alert
        elif node := alert.node():
            keys.add(alert.key("on", node))
        if alert.group:
            keys.add(alert.key("group", f"{alert.source_id}:{alert.group}"))
        if alert.of_pod:
            keys.add(alert.pod_key())
        keys.add(alert.key("storm", alert.source_id))
    for (machine, _), alert in machines.items():
        keys.update(alert.key(kind, machine) for kind in ("machine", "on", "failed"))
    for (service, *_place), alert in services.items():
        topology = alert.topology
        keys.update(alert.key("service", name) for name in (service, *topology.neighbours(service)))
        keys.update(alert.key("failed", host) for host in topology.hosts_of.get(service, ()))
    return keys


def services_on(alert: Newcomer, seen_keys: SeenKeys) -> set[str]:
    """Those that the catalogue or recent alerts place on the alert's machine."""
    machine = alert.subject.machine
    seen = {mark.service for mark in seen_keys.get(alert.key("on", machine), ())}
    return seen | {service for service, host in alert.topology.placements if host == machine}


@dataclass
class Correlator:
    settings: TriageSettings
    relapse_window: timedelta
    seen_keys: SeenKeys
    incidents: dict[int, Standing]
    # How many incidents have a key within the correlation window. Few batches need to ask.
    lately_opened: Callable[[str], int]
    outcome: Outcome = field(default_factory=Outcome)
    _opened_by: dict[int, int] = field(default_factory=lambda: defaultdict(int))

    def recognise_pods(self, alerts: list[Newcomer]) -> None:
        """Give an alert the resolved incident that it had in another pod of its workload."""
        for alert in alerts:
            if alert.of_pod and alert.earlier_incident_id is None:
                marks = self._marks(alert, alert.pod_key(), _LONG_AGO)
                last = max((mark.incident_id for mark in marks), default=None)
                if last and self.incidents[last].resolved_at:
                    alert.earlier_incident_id = last
                    alert.reason = recorded(
                        "It fired here for another pod of %(service)s.",
                        service=alert.subject.service,
                    )

    def correlate(self, alerts: list[Newcomer]) -> Outcome:
        # Relapses go first, so that what comes with them finds their incident open.
        strangers = [alert for alert in alerts if not self._returns(alert) and not alert.muted]
        for alert in sorted(strangers, key=lambda alert: not alert.subject.machine_down):
            incident_id, reason = next(self._matches(alert), None) or self._open(alert)
            self.outcome.with_news.add(incident_id)
            self._join(alert, incident_id, reason)

        outcome, survivor = self.outcome, self._survivor
        for alert in alerts:
            alert.incident_id = alert.incident_id and survivor(alert.incident_id)
        outcome.with_news = set(map(survivor, outcome.with_news))
        outcome.merged = {gone: (survivor(gone), why) for gone, (_, why) in outcome.merged.items()}
        if outcome.merged:
            outcome.seen_keys = {
                (key, mark._replace(incident_id=survivor(mark.incident_id))): at
                for (key, mark), at in outcome.seen_keys.items()
            }
        return outcome

    def _returns(self, alert: Newcomer) -> bool:
        """Same identity: it goes back to its incident, unless that ended too long ago."""
        if alert.earlier_incident_id is None:
            return False
        reason = alert.reason or recorded("It has fired in this incident before.")
        incident_id = self._survivor(alert.earlier_incident_id)
        incident = self.incidents[incident_id]
        if alert.muted or incident.known_issue:
            if incident.known_issue or not incident.resolved_at:
                alert.incident_id, alert.reason = incident_id, reason
            return True
        if incident.resolved_at:
            if alert.at - incident.resolved_at > self.relapse_window:
                return False
            incident.resolved_at, incident.opened_at = None, alert.at
            self.outcome.relapsed.add(incident_id)
        self._join(alert, incident_id, reason)
        return True

    def _matches(self, alert: Newcomer) -> Iterator[tuple[int, str]]:
        """In the order of the rules. The first one counts."""
        service, machine, _ = alert.subject
        if alert.reported_on and not self.incidents[alert.reported_on].resolved_at:
            yield alert.reported_on, recorded("It was reported on this incident's service.")
        if alert.group:
            for found in self._find(alert, "group", f"{alert.source_id}:{alert.group}"):
                yield found, recorded("Its sender put it in the same group.")
        for found in self._find(alert, "service", service):
            yield found, recorded("It is about the same service, %(service)s.", service=service)
        yield from self._failed_machines(alert)
        for found in self._find(alert, "machine", machine):
            yield found, recorded("It is on the same machine, %(machine)s.", machine=machine)
        if not service:
            for found in self._find(alert, "on", machine):
                yield (
                    found,
                    recorded(
                        "It is about %(machine)s, where this incident's alerts are.",
                        machine=machine,
                    ),
                )
        yield from self._neighbours(alert)

    def _neighbours(self, alert: Newcomer) -> Iterator[tuple[int, str]]:
        """Only those that alert themselves, so that a healthy hub joins nothing."""
        service, topology = alert.subject.service, alert.topology
        for reason, related in (_CALLS, topology.callees), (_IS_CALLED, topology.callers):
            for other in sorted(related.get(service, ())):
                for found in self._find(alert, "service", other):
                    yield found, recorded(reason, service=service, other=other)

    def _failed_machines(self, alert: Newcomer) -> Iterator[tuple[int, str]]:
        service, machine, _ = alert.subject
        for host in [machine] if machine else sorted(alert.topology.hosts_of.get(service, ())):
            for found in self._find(alert, "failed", host, self.settings.max_incident_age):
                yield found, recorded("It is on %(host)s, which has failed.", host=host)

    def _open(self, alert: Newcomer) -> tuple[int, str]:
        opened = self.lately_opened(alert.key("opened", alert.source_id))
        opened += self._opened_by[alert.source_id]
        storm = opened >= self.settings.storm_incidents
        reason = recorded("It opened the incident.")
        incident_id = None
        if storm:
            reason = recorded(
                "Its source is opening too many incidents, so the rest share this one."
            )
            incident_id = next(iter(self._find(alert, "storm", alert.source_id)), None)
        if incident_id is None:
            incident_id = -1 - len(self.outcome.opened)
            self.incidents[incident_id] = Standing(alert.at)
            self.outcome.opened[incident_id] = alert.earlier_incident_id
            self._opened_by[alert.source_id] += 1
        self._leave(alert, "storm" if storm else "opened", alert.source_id, Mark(incident_id))
        return incident_id, reason

    def _join(self, alert: Newcomer, incident_id: int, reason: str) -> None:
        alert.incident_id, alert.reason = incident_id, reason
        self.incidents[incident_id].size += 1
        service, machine, down = alert.subject
        if alert.group:
            self._leave(alert, "group", f"{alert.source_id}:{alert.group}", Mark(incident_id))
        if alert.of_pod:
            here = Mark(incident_id, alert.cluster, alert.namespace)
            self._leave(alert, "pod", f"{service}:{alert.name}", here)
        if service:
            self._leave(
                alert, "service", service, Mark(incident_id, alert.cluster, alert.namespace)
            )
        if alert.minor:
            return
        if where := machine or alert.node():
            kind = "on" if service else "machine"
            self._leave(alert, kind, where, Mark(incident_id, alert.cluster, "", service))
        if down:
            self._leave(alert, "failed", machine, Mark(incident_id, alert.cluster))
        for other, why in list(self._explained(alert)):
            self._merge(incident_id, other, why, down)

    def _explained(self, alert: Newcomer) -> Iterator[tuple[int, str]]:
        """Incidents that this alert shows to be the same as its own, though they came first."""
        service, machine, down = alert.subject
        age = self.settings.max_incident_age
        yield from self._failed_machines(alert)
        if down:
            why = recorded(
                "%(machine)s has failed, and both have alerts of what runs on it.", machine=machine
            )
            for kind in ("machine", "on"):
                yield from ((found, why) for found in self._find(alert, kind, machine, age))
            for placed in sorted(services_on(alert, self.seen_keys)):
                for found in self._find(alert, "service", placed, any_namespace=True):
                    yield found, why
        elif service and (node := alert.node()):
            window = self.settings.correlation_window
            marks = self._marks(alert, alert.key("on", node), window)
            if len({mark.service for mark in marks}) >= CROWD:
                why = recorded(
                    "%(crowd)s or more services alert on the node %(machine)s.",
                    crowd=CROWD,
                    machine=node,
                )
                yield from ((found, why) for found in self._find(alert, "on", node))
        # A callee explains its callers. Two callees of one caller do not explain each other.
        for caller in sorted(alert.topology.callers.get(service, ())):
            for found in self._find(alert, "service", caller):
                yield (
                    found,
                    recorded(
                        "%(caller)s calls %(service)s, and both are alerting.",
                        caller=caller,
                        service=service,
                    ),
                )

    def _merge(self, one: int, other: int, reason: str, machine_down: bool) -> None:
        pair = {self._survivor(one), self._survivor(other)}
        if len(pair) == 1 or any(self.incidents[pk].kept_apart for pk in pair):
            return
        # A merger is news, which withdraws a waiting fix. Only a failed machine is worth that.
        undisturbed = pair - self.outcome.with_news
        if not machine_down and any(self.incidents[pk].fix_waits for pk in undisturbed):
            return

        def claim(pk: int) -> tuple[object, ...]:
            # The older one survives, unless that means moving a storm.
            incident = self.incidents[pk]
            return incident.can_be_absorbed, pk < 0, -(incident.size // 1000), abs(pk)

        survivor, absorbed = sorted(pair, key=claim)
        if self.incidents[absorbed].can_be_absorbed:
            self.outcome.merged[absorbed] = survivor, reason
            self.incidents[survivor].size += self.incidents[absorbed].size
            self.outcome.with_news.add(survivor)

    def _survivor(self, incident_id: int) -> int:
        while incident_id in self.outcome.merged:
            incident_id = self.outcome.merged[incident_id][0]
        return incident_id

    def _find(
        self,
        alert: Newcomer,
        kind: str,
        name: object,
        window: timedelta | None = None,
        any_namespace: bool = False,
    ) -> list[int]:
        """The incidents with such a key that still take new alerts, the latest to do so first."""
        key = alert.key(kind, name)
        if key not in self.seen_keys:
            return []
        marks = self._marks(alert, key, window or self.settings.correlation_window, any_namespace)
        marks.sort(key=self.seen_keys[key].__getitem__, reverse=True)
        return [
            pk
            for pk in dict.fromkeys([self._survivor(mark.incident_id) for mark in marks])
            if not self.incidents[pk].resolved_at
            and alert.at - self.incidents[pk].opened_at <= self.settings.max_incident_age
        ]

    def _marks(
        self, alert: Newcomer, key: str, window: timedelta, any_namespace: bool = False
    ) -> list[Mark]:
        """A cluster or namespace that only one side names is no difference."""
        cluster, namespace = alert.cluster, "" if any_namespace else alert.namespace
        return [
            mark
            for mark, at in self.seen_keys.get(key, {}).items()
            if alert.at - at <= window
            and (not cluster or mark.cluster in ("", cluster))
            and (not namespace or mark.namespace in ("", namespace))
        ]

    def _leave(self, alert: Newcomer, kind: str, name: object, mark: Mark) -> None:
        key = alert.key(kind, name)
        self.seen_keys.setdefault(key, {})[mark] = self.outcome.seen_keys[key, mark] = alert.at
