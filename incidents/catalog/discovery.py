"""Keeps the catalogue up to date with what connections show, beside what people declared."""

import logging
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db import transaction

from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.models import Connection
from aiops.core import clock, jobs
from aiops.core.jobs import JobKind, Queue
from aiops.core.locks import lock_name
from aiops.core.redaction import redact
from aiops.core.registry import integrations
from incidents.catalog.models import Change, Dependency, Host, Placement, Service, Team
from incidents.catalog.surveys import Survey, survey_service_graph

logger = logging.getLogger(__name__)

DISCOVER_ALL = JobKind("discover_all", Queue.INVESTIGATION, every=timedelta(minutes=2))
DISCOVER = JobKind("discover", Queue.INVESTIGATION)
_FAILED = "Discovery failed: "


def enqueue_all() -> None:
    now = clock.now()
    readers = Connection.objects.filter(kind__in=_surveyors(), access=Connection.Access.READ)
    jobs.enqueue_all(DISCOVER.job(connection.pk, now) for connection in readers)


def discover(connection_id: int) -> None:
    """If the connection fails, what it showed before is kept: an outage is when that is needed."""
    row = Connection.objects.filter(pk=connection_id)
    if (connection := row.first()) is None:
        return
    with guarded(read_only=True) as guard:
        try:
            survey = _survey(connection)
        except ConnectorError as error:
            cause = redact(guard.scrub(str(error)))
            logger.warning("Discovery through %s failed: %s", connection, cause)
            row.update(last_error=_FAILED + cause, checked_at=clock.now())
            return
    row.filter(last_error__startswith=_FAILED).update(last_error="")
    if survey:
        _store(connection, survey)


def _surveyors() -> dict[str, list[Callable[[Connection], Survey | None]]]:
    """By kind of connection."""
    found: dict[str, list[Any]] = {"prometheus": [survey_service_graph]}
    for integration in integrations().values():
        for kind, surveyor in integration.surveys.items():
            found.setdefault(kind, []).append(surveyor)
    return found


def _survey(connection: Connection) -> Survey | None:
    parts = [part for look in _surveyors().get(connection.kind, []) if (part := look(connection))]
    for part in parts[1:]:
        parts[0].add(part)
    return parts[0] if parts else None


@transaction.atomic
def _store(connection: Connection, survey: Survey) -> None:
    lock_name("discovery")
    jobs.hold_lease()
    services, hosts = _ensure(Service, survey.services), _ensure(Host, survey.hosts)
    teams = {team.name.casefold(): team for team in Team.objects.all()}
    for name, service in services.items():
        if service.team_id is None and (team := teams.get(survey.services[name].casefold())):
            Service.objects.filter(pk=service.pk, team=None).update(team=team)
    _move_addresses(survey.hosts)
    calls = {(services[caller].pk, services[callee].pk) for caller, callee in survey.calls}
    _replace(Dependency, connection, ("caller_id", "callee_id"), calls)
    placements = {(services[service].pk, hosts[host].pk) for service, host in survey.placements}
    _replace(Placement, connection, ("service_id", "host_id"), placements)
    Change.objects.bulk_create(survey.changes, ignore_conflicts=True, batch_size=1000)


def _ensure(model: Any, names: dict[str, Any]) -> dict[str, Any]:
    known = model.objects.in_bulk(names, field_name="name")
    new = [model(name=name) for name in sorted(names.keys() - known.keys())]
    model.objects.bulk_create(new, ignore_conflicts=True)
    return known | model.objects.in_bulk([each.name for each in new], field_name="name")


def _move_addresses(found: dict[str, list[str]]) -> None:
    """A new node often gets the address of one that is gone."""
    taken = {address for addresses in found.values() for address in addresses}
    for name, stored in Host.objects.values_list("name", "addresses") if found else []:
        addresses = found.get(name, [address for address in stored if address not in taken])
        if addresses != stored:
            Host.objects.filter(name=name).update(addresses=addresses)


def _replace(
    model: Any, connection: Connection, ends: tuple[str, str], edges: set[tuple[int, int]]
) -> None:
    """Touches only the edges that this connection found."""
    ours = model.objects.filter(found_by=connection)
    stored = {(start, end): pk for pk, start, end in ours.values_list("pk", *ends)}
    ours.filter(pk__in=[stored[edge] for edge in stored.keys() - edges]).delete()
    model.objects.bulk_create(
        model(found_by=connection, **dict(zip(ends, edge, strict=True)))
        for edge in edges - stored.keys()
    )
