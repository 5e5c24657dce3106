"""Stores what a survey found. It overwrites and doubles nothing that a person declared."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q

from aiops.audit import trail
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.locks import lock_name
from aiops.core.roles import SYSTEM
from aiops.jobs import queue
from incidents.catalog.discovered_targets import replace_targets
from incidents.catalog.models import (
    Change,
    Dependency,
    Host,
    Origin,
    ProbedAddress,
    Replica,
    Service,
    Team,
)
from incidents.catalog.places import Place, closest
from incidents.catalog.surveys import ServiceName, Shown, Survey

# A discovered service or host that no connection has shown for this long is retired.
LONG_GONE = timedelta(days=7)
_REPLICA = ("service_id", "host_id", "instance", "job", *Place._fields)


@transaction.atomic
def store_survey(connection: Connection, survey: Survey) -> None:
    lock_name("discovery")
    queue.hold_lease()
    now = clock.now()
    services, hosts = _services(survey), _hosts(survey)
    _make_teams(survey.teams)
    _learn_values(services, survey)
    for model, rows in ((Service, services), (Host, hosts)):
        seen = model.objects.filter(pk__in=[row.pk for row in rows.values()])
        seen.update(found_by=connection, last_seen_at=now, retired_at=None)
        _retire(model, connection, now)
    _move_addresses({hosts[name].name: found for name, found in survey.hosts.items() if found})
    calls = {
        (services[caller].pk, services[callee].pk): survey.shown.get((caller, callee), Shown())
        for caller, callee in survey.calls
        if services[caller] != services[callee]
    }
    _replace_calls(connection, calls, now, survey.sampled)
    replicas = {
        (services[service].pk, hosts[host].pk if host else None, instance, job, *service.place)
        for service, host, instance, job in survey.replicas
    }
    _replace_replicas(connection, _undeclared(replicas), now)
    replace_targets(connection, survey.targets, services, hosts)
    _replace_probed(connection, {(url, services.get(it)) for url, it in survey.probed.items()})
    Change.objects.bulk_create(survey.changes, ignore_conflicts=True, batch_size=1000)


def _services(survey: Survey) -> dict[ServiceName, Service]:
    times_found = Counter(service.name for service in survey.services)
    known = defaultdict(list)
    for row in Service.objects.filter(name__in=times_found):
        known[row.name].append(row)
    rows = {}
    for service in sorted(survey.services):
        name, place = service
        found = _known_as(known[name], place, alone=times_found[name] == 1)
        rows[service] = found or _new_service(service, survey.services[service].technology)
    Service.objects.bulk_create([row for row in rows.values() if not row.pk], batch_size=1000)
    return rows


def _new_service(service: ServiceName, technology: str) -> Service:
    learnt = {"technology": technology} if technology else {}
    values = service.place._asdict() | learnt
    return Service(name=service.name, origin=Origin.DISCOVERED, discovered=learnt, **values)


def _known_as(namesakes: list[Service], place: Place, *, alone: bool) -> Service | None:
    if same := [row for row in namesakes if row.place == place]:
        return same[0]
    if len(found := closest(namesakes, place)) != 1:
        return None
    row = found[0]
    if row.origin == Origin.DECLARED:
        return row if alone or row.place.covers(place) else None
    if not alone:
        return None
    # Another way of knowing it said less of where it is.
    exact = Place(*(ours or theirs for ours, theirs in zip(row.place, place, strict=True)))
    if exact != row.place and all(other.place != exact for other in namesakes):
        Service.objects.filter(pk=row.pk).update(**exact._asdict())
    return row


def _hosts(survey: Survey) -> dict[str, Host]:
    names = {*survey.hosts, *(replica.host for replica in survey.replicas)} - {""}
    hosts = list(Host.objects.exclude(aliases=[], addresses=[]))
    # A survey that gives addresses itself knows better whose they are now.
    aliased = {it: host for host in hosts for it in host.addresses if not survey.hosts.get(it)}
    aliased |= {alias: host for host in hosts for alias in host.aliases}
    known = {name: aliased[name] for name in names & aliased.keys()}
    for name, host in Host.objects.in_bulk(names, field_name="name").items():
        if host.origin == Origin.DISCOVERED and name in known and name in known[name].aliases:
            # A person has since said whose name it is.
            Host.objects.filter(pk=host.pk, retired_at=None).update(retired_at=clock.now())
        else:
            known[name] = host
    new = [Host(name=name, origin=Origin.DISCOVERED) for name in sorted(names - known.keys())]
    Host.objects.bulk_create(new, ignore_conflicts=True)
    return known | Host.objects.in_bulk([each.name for each in new], field_name="name")


def _make_teams(names: set[str]) -> None:
    known = {name.casefold() for name in Team.objects.values_list("name", flat=True)}
    for folded, name in {it.casefold(): it for it in sorted(names)}.items():
        if folded not in known:
            team = Team.objects.create(name=name)
            trail.record_change(team, SYSTEM, None, trail.snapshot(team))


def _learn_values(rows: dict[ServiceName, Service], survey: Survey) -> None:
    teams = {team.name.casefold(): team.pk for team in Team.objects.all()}
    said: dict[tuple[Service, str], set[Any]] = defaultdict(set)
    for service, found in survey.services.items():
        said[rows[service], "team_id"].add(teams.get(found.team.casefold()))
        said[rows[service], "technology"].add(found.technology or None)
    for (row, column), values in said.items():
        # Namesakes under one declared service may disagree, and then their labels decide.
        if len(values) == 1 and None in values:
            continue
        value = values.pop() if len(values) == 1 else (None if column == "team_id" else "")
        if not row.declares(column) and getattr(row, column) != value:
            row.discovered = row.discovered | {column: value}
            unchanged = Service.objects.filter(pk=row.pk, **{column: getattr(row, column)})
            unchanged.update(discovered=row.discovered, **{column: value})


def _retire(model: type[Service | Host], connection: Connection, now: datetime) -> None:
    """Only a connection that answers, or one that is deleted, can say that a thing is gone."""
    gone = model.objects.filter(
        Q(found_by=connection) | Q(found_by=None),
        origin=Origin.DISCOVERED,
        last_seen_at__lt=now - LONG_GONE,
        retired_at=None,
        targets=None,
    )
    gone.update(retired_at=now)


def _move_addresses(found: dict[str, list[str]]) -> None:
    """A new node often gets the address of one that is gone."""
    taken = {address for addresses in found.values() for address in addresses}
    for name, stored in Host.objects.values_list("name", "addresses") if found else []:
        addresses = found.get(name, [address for address in stored if address not in taken])
        if addresses != stored:
            Host.objects.filter(name=name).update(addresses=addresses)


def _replace_calls(
    connection: Connection, calls: dict[tuple[int, int], Shown], now: datetime, sampled: bool
) -> None:
    """Touches only those that this connection found."""
    ours = Dependency.objects.filter(found_by=connection)
    rows = ours.values_list("pk", "caller", "callee", "shown_by", "guessed")
    stored = {(start, end): (pk, Shown(by, guessed)) for pk, start, end, by, guessed in rows}
    same = {call: pk for call, (pk, shown) in stored.items() if calls.get(call) == shown}
    ours.filter(pk__in=same.values()).update(last_seen_at=now)
    # A metric that shows no call at all more likely has a dead collector than an estate at rest.
    speaking = {"", *(shown.by for shown in calls.values() if not shown.guessed)}
    outdated = [
        pk
        for call, (pk, shown) in stored.items()
        if call not in same and (call in calls or (shown.by in speaking and not sampled))
    ]
    ours.filter(Q(pk__in=outdated) | Q(last_seen_at__lt=now - LONG_GONE)).delete()
    Dependency.objects.bulk_create(
        Dependency(
            found_by=connection,
            caller_id=call[0],
            callee_id=call[1],
            shown_by=shown.by,
            guessed=shown.guessed,
            last_seen_at=now,
        )
        for call, shown in calls.items()
        if call not in same
    )


def _replace_probed(connection: Connection, found: set[tuple[str, Service | None]]) -> None:
    ours = ProbedAddress.objects.filter(found_by=connection)
    if {(it.url, it.service) for it in ours.select_related("service")} != found:
        ours.delete()
        rows = (ProbedAddress(found_by=connection, url=url, service=it) for url, it in found)
        ProbedAddress.objects.bulk_create(rows, batch_size=1000)


def _undeclared(replicas: set[tuple[Any, ...]]) -> set[tuple[Any, ...]]:
    """A declared one is known by its instance or, if it has none, by its host."""
    rows = Replica.objects.filter(found_by=None).values_list("service", "host", "instance")
    declared = {(service, instance or host) for service, host, instance in rows}
    return {it for it in replicas if not (it[2] and {(it[0], it[1]), (it[0], it[2])} & declared)}


def _replace_replicas(connection: Connection, found: set[tuple[Any, ...]], now: datetime) -> None:
    ours = Replica.objects.filter(found_by=connection)
    stored = {row[1:]: row[0] for row in ours.values_list("pk", *_REPLICA)}
    still_there = [stored[replica] for replica in found & stored.keys()]
    ours.filter(pk__in=still_there).update(last_seen_at=now, retired_at=None)
    ours.filter(retired_at=None).exclude(pk__in=still_there).update(retired_at=now)
    Replica.objects.bulk_create(
        Replica(found_by=connection, last_seen_at=now, **dict(zip(_REPLICA, replica, strict=True)))
        for replica in found - stored.keys()
    )
