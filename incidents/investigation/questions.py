"""Makes the look's question, in plain values and readers, from the catalogue."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from django.db.models import QuerySet

from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import LogSearch, connection_kind
from aiops.connectors.models import Connection, all_connections
from aiops.connectors.prometheus import Prometheus, default_prometheus
from aiops.core.compiled import compiled
from aiops.core.configuration import configuration_read
from aiops.core.registry import integrations
from incidents.alerts.models import Alert, TriageSettings
from incidents.alerts.senders.labels import LabelMapping
from incidents.alerts.subjects import SubjectReader
from incidents.catalog.environments import crosses
from incidents.catalog.models import Change, Target
from incidents.catalog.resource import Resource
from incidents.catalog.topology import load_topology
from incidents.evidence.log_stores import lines_with_all_trouble, log_connections, place_labels
from incidents.evidence.log_times import Log
from incidents.evidence.probes.base import Scope
from incidents.investigation.kept_settings import copies_of
from incidents.investigation.look.joining import address_in
from incidents.investigation.look.question import (
    Alarm,
    Deploy,
    Examination,
    Question,
    Source,
    State,
    state_readers,
)

_HISTORY = timedelta(hours=1)
_STORED_LINES = 2000


def alarms_of(alerts: Sequence[Alert], scope: Scope, title: str) -> list[Alarm]:
    """Those that fire or, if none does, all. An incident with no alert stands as one itself."""
    reader = SubjectReader(TriageSettings.load(), {})
    return [
        Alarm(
            alert.name,
            replace(alert.resource, service=reader.read(alert).service),
            min(alert.starts_at, alert.received_at).timestamp(),
            alert.labels,
        )
        for alert in [it for it in alerts if it.firing] or alerts
    ] or [Alarm(title, scope.resource, scope.since.timestamp())]


def question_for(
    scope: Scope, alarms: Sequence[Alarm], mapping: LabelMapping | None = None
) -> Question:
    """Call it inside a read-only guard, which then learns the secrets that the readers use."""
    here, mapping = scope.resource, mapping or LabelMapping()
    topology = load_topology(*here.place)

    def resource_of(labels: Mapping[str, str]) -> Resource:
        return replace(mapping.resource(labels), environment=here.environment)

    return Question(
        now=scope.now.timestamp(),
        alarms=alarms,
        resource_of=resource_of,
        prometheus=_prometheus(scope),
        within={"cluster": here.cluster} | scope.labels,
        includes=lambda labels: is_near(mapping.resource(labels), here),
        sources=list(sources_of(_targets(), here, topology.host_aliases)),
        copies_of=copies_of,
        log_stores=partial(_log_stores, log_connections(), scope),
        examiners=examiners_of(
            it for it in all_connections() if it.access == Connection.Access.READ
        ),
        calls=topology.calls,
        partial_calls=topology.partial_calls,
        guessed_calls=topology.guessed_calls,
        placements=topology.placements,
        host_aliases=topology.host_aliases,
        deploys=[
            Deploy(it.service, it.at.timestamp(), it.summary)
            for it in _changes(scope.since - _HISTORY, scope.now)
            if is_near(it.resource, here)
        ],
    )


@compiled
def _changes(start: datetime, end: datetime) -> QuerySet[Change]:
    changes = Change.objects.filter(at__gte=start, at__lte=end).exclude(service="")
    return changes.order_by("-at")[:200]


def examiners_of(connections: Iterable[Connection]) -> dict[str, Callable[[Question], Examination]]:
    """The connections need not be stored."""
    by_kind = {k: examine for it in integrations().values() for k, examine in it.examiners.items()}
    return {it.name: partial(by_kind[it.kind], it) for it in connections if it.kind in by_kind}


@configuration_read
def _targets() -> tuple[Target, ...]:
    return tuple(Target.objects.select_related("connection"))


def _prometheus(scope: Scope) -> Prometheus | None:
    with suppress(ConnectorError):
        return default_prometheus(scope.prometheus)
    return None


def is_near(other: Resource, here: Resource) -> bool:
    """In the alert's environment and cluster, and no namesake from another namespace."""

    def differs(part: str) -> bool:
        return len({getattr(other, part), getattr(here, part)} - {""}) > 1

    namesake = other.service == here.service and differs("namespace")
    return not (crosses(other.environment, here.environment) or differs("cluster") or namesake)


def sources_of(
    targets: Iterable[Target], here: Resource, aliases: Mapping[str, str]
) -> Iterator[Source]:
    """The targets need not be stored."""
    readers = state_readers()
    for target in targets:
        found, its = readers.get((target.kind, target.connection.kind)), target.resource
        if not found or not is_near(its, here):
            continue
        technology, reader = found
        yield Source(
            target.name,
            target.kind,
            replace(its, host=aliases.get(its.host, its.host)),
            partial(reader.read, target),
            technology if reader.identifies else "",
            _address_of(target.connection) if reader.direct else None,
        )


def _address_of(connection: Connection) -> tuple[str, int]:
    # With the kind's defaults, but not validated: a bad config must cost only its own reading.
    config = dict(connection_kind(connection.kind).config.model_construct(**connection.config))
    where = config.get("url") or f"{config.get('host') or ''}:{config.get('port') or 0}"
    return address_in(where) or ("", 0)


def _log_stores(stores: Sequence[Connection], scope: Scope, service: str) -> Iterator[Source]:
    def read(store: Connection) -> State:
        spans = (scope.since - _HISTORY, scope.since), (scope.since, scope.now)
        within = place_labels(scope, service)
        searches = (LogSearch(service, *span, _STORED_LINES, within) for span in spans)
        found = [line for search in searches for line in lines_with_all_trouble(store, search)]
        return State(logs=[Log.of_dated(found)] if found else [])

    for store in stores:
        yield Source(
            f"{store}/{service}", "logs", scope.resource.beside(service), partial(read, store)
        )
