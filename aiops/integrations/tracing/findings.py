"""What the traces of the alerting services show, for the look."""

import time
from datetime import UTC, datetime
from itertools import takewhile

from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.connectors.traces import TraceStore
from aiops.core import units
from aiops.core.language import clauses, recorded
from aiops.core.redaction import redact
from incidents.catalog.resource import Resource
from incidents.evidence.probes.base import Scope
from incidents.evidence.traces.comparison import Comparison, Culprit
from incidents.evidence.traces.sampling import open_store, read_and_compare
from incidents.evidence.traces.waterfall import waterfall
from incidents.investigation.look.question import Alarm, Examination, Question, Reported
from incidents.investigation.look.readings import READ_SECONDS
from incidents.investigation.look.signs import reported_sign

TECHNOLOGY = "tracing"
_MOST_SERVICES = 3
# The look does not wait long, so after this a slow store is asked about no further service.
_SECONDS = READ_SECONDS / 3


def examine(connection: Connection, question: Question) -> Examination:
    store, now = open_store(connection), datetime.fromtimestamp(question.now, UTC)
    causes: dict[tuple[str, str], Reported] = {}
    calls, healthy, unread = set[tuple[str, str]](), {}, []
    enough_at = time.monotonic() + _SECONDS
    for alarm in takewhile(lambda _: time.monotonic() < enough_at, _asked_about(question)):
        here = alarm.resource
        scope = Scope(here, now, datetime.fromtimestamp(alarm.since, UTC), dict(alarm.labels))
        try:
            found = read_and_compare(store, here.service, scope)
        except ConnectorError as error:
            unread.append(
                recorded("%(name)s could not be read: %(why)s", name=connection, why=error)
            )
            continue
        calls |= found.calls
        for culprit in found.culprits:
            hosts = {host for service, host in question.placements if service == culprit.service}
            cause = reported(culprit, here, store, frozenset(hosts))
            causes.setdefault((culprit.service, culprit.fault), cause)
        if found.slow is None and not found.culprits:
            unread.append(clauses(nothing_found(found), ""))
        elif not (found.culprits or found.failed or found.slow):
            healthy[here.beside(here.service)] = nothing_found(found)
    return Examination(
        TECHNOLOGY,
        list(causes.values()),
        frozenset(calls),
        healthy=healthy,
        unread=unread,
        partial=True,
    )


def _asked_about(question: Question) -> list[Alarm]:
    """An alarm for each of the first services or, with none, for the one that a person named."""
    here = question.resource_of({})
    named = [Alarm("", here.beside(it), question.now) for it in question.suspects[:1]]
    by_service: dict[str, Alarm] = {}
    for alarm in question.alarms or named:
        by_service.setdefault(alarm.resource.service, alarm)
    return [it for service, it in by_service.items() if service][:_MOST_SERVICES]


def reported(
    culprit: Culprit, here: Resource, store: TraceStore, hosts: frozenset[str] = frozenset()
) -> Reported:
    node, service = culprit.node, culprit.request.span.service
    counts = {"count": culprit.count, "total": culprit.total, "service": service}
    words = {
        "operation": redact(node.span.operation),
        "caller": node.span.service,
        "callee": node.callee,
        "address": "" if node.callee else node.span.address,
        "error": redact(node.span.error),
        "added": units.duration(culprit.added_seconds),
        "times": units.roughly(culprit.times),
        "usual_times": units.roughly(culprit.usual_times),
        "traces": recorded("%(count)s of %(total)s traces of %(service)s", **counts)
        if culprit.total
        else recorded("%(count)s traces of %(service)s", **counts),
    }
    return Reported(
        here.beside(culprit.service),
        TECHNOLOGY,
        reported_sign(TECHNOLOGY, culprit.fault),
        words,
        sure=False,
        hosts=hosts,
        trace=waterfall(culprit, store.link(node.trace_id)),
    )


def nothing_found(found: Comparison) -> str:
    values = {"service": found.service, "total": found.total, "normal": found.normal}
    if found.slow is None:
        return recorded(
            "%(service)s has too few traces to compare: %(normal)s from before, %(total)s since",
            **values,
        )
    return recorded(
        "Of %(total)s traces of %(service)s, %(failed)s fail and %(slow)s are slow, and no "
        "operation is worse than before",
        failed=found.failed,
        slow=found.slow,
        **values,
    )
