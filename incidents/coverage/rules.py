"""Reads the site's alerting rules, and works out what the alerts of each would be about."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache

import re2
from django.db import transaction

from aiops.connectors import quoting
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.models import Connection
from aiops.connectors.prometheus import AlertingRule, Prometheus
from aiops.connectors.prometheus_setup import read_setup
from aiops.connectors.promql import Expression, Selector
from aiops.connectors.promql_labels import Labels, result_labels
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.redaction import redact
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.alerts.models import AlertRule, Source
from incidents.alerts.senders.labels import LabelMapping
from incidents.catalog.places import closest
from incidents.catalog.resource import Resource
from incidents.catalog.services import load_services
from incidents.investigation.look.signs import knowledge

logger = logging.getLogger(__name__)

READ_ALL = JobKind("read_all_rules", Queue.INVESTIGATION, every=timedelta(minutes=30))
READ = JobKind("read_rules", Queue.INVESTIGATION)
Subject = AlertRule.Subject
_MOST_SERIES = 50
_PLAIN_LABEL = r"[A-Za-z_]\w*"


@dataclass(frozen=True)
class Verdict:
    subject: Subject
    technology: str = ""
    # Set if all the series that it reads are of this one service.
    service: Resource | None = None
    absent_metrics: list[str] = field(default_factory=list)


def judge(
    rule: AlertingRule,
    series_of: Callable[[Selector], Sequence[Labels]],
    resource_of: Callable[[Labels], Resource],
) -> Verdict:
    """`series_of` gives a series of each thing that has a selector's metric."""
    read: dict[str, Sequence[Labels]] = {}

    def noting(selector: Selector) -> Sequence[Labels]:
        return read.setdefault(_metric_of(selector), series_of(selector))

    try:
        alerts, selectors = result_labels(rule.query, noting), Expression(rule.query).selectors()
    except RefusedError:
        return Verdict(Subject.UNKNOWN)
    technology = technology_reading([it.metric for it in selectors])
    absent = sorted(metric for metric, series in read.items() if not series)
    if not alerts:
        return Verdict(Subject.NEVER_FIRES, technology, absent_metrics=absent)
    if not (selectors or read):
        return Verdict(Subject.HEARTBEAT)
    exposing = [resource_of(labels) for series in read.values() for labels in series]
    services = {it.beside(it.service) for it in exposing}
    only = next(iter(services)) if len(services) == 1 and exposing[0].service else None
    if all(resource_of({**labels, **rule.labels}).subject for labels in alerts):
        return Verdict(Subject.BY_LABELS, technology, only, absent)
    return Verdict(Subject.BY_METRIC if only else Subject.NONE, technology, only, absent)


def technology_reading(metrics: Sequence[str]) -> str:
    """The integration whose signs read the first of these metrics, or others of its exporter."""
    for metric in _unguarded(metrics):
        if technology := _prefixes().get(metric.partition("_")[0]):
            return technology
        for name, known in knowledge().items():
            if any(re2.fullmatch(it, metric) for each in known.families.values() for it in each):
                return name
    return ""


def _unguarded(metrics: Sequence[str]) -> Sequence[str]:
    """Beside another metric, `up` only guards the query."""
    return [it for it in metrics if it != "up"] or metrics


@cache
def _prefixes() -> dict[str, str]:
    """By the first word of a metric's name. What marks a technology outranks what it only reads."""
    read = {
        metric: name
        for name, known in knowledge().items()
        for figure in known.figures.values()
        for query in figure.query
        for selectors in [Expression(re2.sub(r"\$\w+", "", query)).selectors()]
        for metric in _unguarded([it.metric for it in selectors])
    }
    marks = {it: name for name, known in knowledge().items() for it in known.recognised_by.metrics}
    pairs = [*read.items(), *marks.items()]
    return {metric.partition("_")[0]: name for metric, name in pairs if metric}


def _metric_of(selector: Selector) -> str:
    """With its job alone: other labels, such as a status of 500, may come only with the fault."""
    if not selector.metric:
        return selector.text
    job = selector.pinned.get("job")
    return selector.metric + (f"{{job={quoting.string(job)}}}" if job else "")


def enqueue_all() -> None:
    readers = Connection.objects.filter(kind="prometheus", access=Connection.Access.READ)
    queue.enqueue_all(READ.job(it.pk, clock.now()) for it in readers)


def enqueue_if_unread(connection_id: int) -> None:
    """For a connection that came from a file or the admin, and would wait half an hour."""
    unread = Connection.objects.filter(pk=connection_id, kind="prometheus")
    if unread.exclude(pk__in=AlertRule.objects.values("connection")).exists():
        queue.enqueue(READ, connection_id)


def read_rules(connection_id: int) -> None:
    """If the server fails, what was read before is kept."""
    if not (connection := Connection.objects.filter(pk=connection_id).first()):
        return
    with guarded(read_only=True) as guard:
        try:
            verdicts = _verdicts(connection)
        except ConnectorError as error:
            cause = redact(guard.scrub(str(error)))
            logger.warning("The rules of %s could not be read: %s", connection, cause)
            return
    known, now = (
        load_services({it.service.service for _, it in verdicts if it.service}),
        clock.now(),
    )
    rows = []
    for rule, verdict in verdicts:
        its = verdict.service
        found = closest(known.by_name[its.service], its.place) if its else []
        service = found[0] if len(found) == 1 else None
        unplaced = verdict.subject == Subject.BY_METRIC and not service
        rows.append(
            AlertRule(
                connection=connection,
                name=rule.name,
                query=redact(rule.query),
                subject=Subject.NONE if unplaced else verdict.subject,
                service=service,
                technology=verdict.technology,
                absent_metrics=verdict.absent_metrics,
                read_at=now,
            )
        )
    with transaction.atomic():
        queue.hold_lease()
        AlertRule.objects.filter(connection=connection).delete()
        AlertRule.objects.bulk_create(rows, batch_size=1000)


def _verdicts(connection: Connection) -> list[tuple[AlertingRule, Verdict]]:
    """One query for each metric, which reads what the rule itself reads at each evaluation."""
    server, now = Prometheus(connection), clock.now()
    if not (rules := server.alerting_rules()):
        return []
    source = Source.objects.filter(prometheus=connection).order_by("pk").first()
    mapping = LabelMapping.model_validate(source.label_mapping if source else {})
    external = read_setup(connection).external_labels
    names = set(server.metric_names("", now - timedelta(days=1), now))
    naming = *mapping.service, *mapping.workload, *mapping.namespace, *mapping.cluster, "pod"
    by = ", ".join(sorted({it for it in naming if re2.fullmatch(_PLAIN_LABEL, it)}))

    @cache
    def samples(metric: str) -> list[Labels]:
        # An exporter that is down just now still has its metrics.
        for series in metric, f"last_over_time({metric}[1d])":
            if found := server.query(f"topk({_MOST_SERIES}, topk by ({by}) (1, {series}))", now):
                return [{k: v for k, v in it.labels.items() if k != "__name__"} for it in found]
        return []

    def series_of(selector: Selector) -> list[Labels]:
        if not re2.fullmatch(r"[A-Za-z_:][\w:]*", selector.metric):
            # It may match every series that the server has.
            return [{}]
        return samples(_metric_of(selector)) if selector.metric in names else []

    def resource_of(labels: Labels) -> Resource:
        return mapping.resource({**external, **labels})

    return [(rule, judge(rule, series_of, resource_of)) for rule in rules]
