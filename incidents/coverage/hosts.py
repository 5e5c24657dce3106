"""One login for a group of hosts, and the targets that are then found on them."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import re2
from django.db import transaction
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import in_language, recorded
from aiops.core.locks import lock_name
from aiops.core.redaction import redact
from aiops.core.registry import integrations
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.catalog.environments import PRODUCTION
from incidents.catalog.models import Host, Replica, Service, Target
from incidents.catalog.target_identity import overlap, registered_identity
from incidents.coverage.declarations import Found, HostAccess, Program
from incidents.coverage.models import HostSearch, Suggestion
from incidents.coverage.registering import check, free_name, new_connection, store
from incidents.investigation.look.joining import address_in, technology_of
from incidents.investigation.look.replicas import LOOPBACK
from incidents.investigation.look.signs import Tier, knowledge
from incidents.investigation.missing_calls import MissingCall, add_calls

# Where Linux begins to give out ports to clients.
_CLIENTS_PORTS = 32768
SEARCH = JobKind("search_host", Queue.INVESTIGATION)


def host_access() -> HostAccess:
    return next(it.host_access for it in integrations().values() if it.host_access)


@transaction.atomic
def connect_hosts(
    addresses: Mapping[str, str],
    identities: str,
    config: JsonObject,
    secrets: JsonObject,
    target_config: JsonObject,
    *,
    actor: Actor,
) -> None:
    """Each host, by its name, gets a connection of its own and a target, and is then searched."""
    actor.require(Role.ADMIN)
    lock_name("configuration")
    access = host_access()
    for name, address in addresses.items():
        if not (identity := access.identities(identities, address, config["port"])):
            raise RefusedError(_("No host key is given for %(host)s.") % {"host": address})
        own = config | {"host": address, access.identity: identity}
        connection = new_connection(free_name(Connection, name), access.connection, own, secrets)
        host = Host.known_as(name)
        known = Target.objects.filter(kind=Target.Kind.HOST, catalog_host=host or 0).first()
        target = known or Target(
            name=free_name(Target, name),
            kind=Target.Kind.HOST,
            host=name,
            environment=_environment_of(host),
        )
        if known and known.connection.kind != access.connection:
            raise RefusedError(
                _("%(host)s is already read through %(connection)s.")
                % {"host": name, "connection": known.connection}
            )
        if known:
            # Typing it again is how a login is mended.
            connection = known.connection
            connection.config |= own
            connection.set_secrets(secrets)
        store(connection, actor)
        target.connection, target.config = connection, target.config | target_config
        store(target, actor)
        _learn_address(target.catalog_host, address, actor)
        _ask_for_search(target)


def _environment_of(host: Host | None) -> str:
    places = Replica.objects.filter(host=host or 0, retired_at=None)
    named = set(places.values_list("environment", flat=True)) - {""}
    return named.pop() if len(named) == 1 else PRODUCTION


def _learn_address(host: Host | None, address: str, actor: Actor) -> None:
    """Logs and alerts may then name the host by it."""
    if host and not Host.known_as(address):
        before = trail.snapshot(host)
        host.aliases = [*host.aliases, address]
        host.save(update_fields=["aliases"])
        trail.record_change(host, actor, before, trail.snapshot(host))


@transaction.atomic
def search_again(*, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    if not (hosts := Target.objects.filter(kind=Target.Kind.HOST)):
        raise ConflictError(_("No host is connected yet."))
    for host in hosts:
        _ask_for_search(host)
    summary = recorded("Asked for a search of %(count)s hosts", count=len(hosts))
    trail.record(trail.Kind.CONFIGURATION, "hosts_searched", actor, summary)


def _ask_for_search(host: Target) -> None:
    HostSearch.objects.update_or_create(host=host, defaults={"finished_at": None, "problems": []})
    queue.enqueue(SEARCH, host.pk)


def search(target_id: int) -> None:
    """If the host cannot be reached, what was found before is kept."""
    if not (host := Target.objects.filter(pk=target_id).select_related("connection").first()):
        return
    with guarded(read_only=True) as guard, in_language():
        try:
            found, reached = host_access().search(host), True
        except ConnectorError as error:
            found, reached = Found(problems=[str(error)]), False
        problems = [redact(guard.scrub(text)) for text in found.problems]
    with transaction.atomic():
        lock_name("configuration")
        queue.hold_lease()
        if reached:
            _replace_suggestions(host, found.programs)
        HostSearch.objects.filter(host=host).update(finished_at=clock.now(), problems=problems)


def _replace_suggestions(host: Target, programs: Sequence[Program]) -> None:
    """One that is still found keeps its id, so a page that is open can still accept it."""
    replicas = Replica.objects.filter(host=host.catalog_host or 0, retired_at=None)
    here = list(replicas.select_related("service"))
    others = Target.objects.filter(catalog_host=host.catalog_host) | Target.objects.filter(
        connection=host.connection
    )
    registered = [registered_identity(it) for it in others.select_related("connection")]
    waiting = host.suggestions.filter(target=None)
    ids = {(it.program, it.kind): it.pk for it in waiting}
    kept = []
    for suggestion in (it for program in programs for it in _suggestions(host, program, here)):
        try:
            check(target := target_of(suggestion))
        except RefusedError:
            # Such as a unit whose name no target may have.
            continue
        # Its first path is by its id, which it does not have yet.
        its = [path for path in registered_identity(target) if not path.startswith("target/")]
        if not any(overlap(its, other) for other in registered):
            suggestion.pk = ids.pop((suggestion.program, suggestion.kind), None)
            suggestion.save()
            kept.append(suggestion.pk)
    waiting.exclude(pk__in=kept).delete()


def _suggestions(host: Target, program: Program, here: Sequence[Replica]) -> Iterator[Suggestion]:
    names = [*program.processes, program.name]
    exports = any("exporter" in name for name in names)
    technology = "" if exports else technology_of(names, machines=False)
    scraped = [it for it in here if (address_in(it.instance) or ("", 0))[1] in program.ports]
    # As `shop-app1`, `shop@2.service` or `workers:shop_00`.
    plain = re2.sub(r"(?:@.*|\.service|_\d+)$", "", program.name.rpartition(":")[2])
    plain = plain.removesuffix(f"-{host.host}")
    fitting = (
        {it.service.name for it in scraped}
        or {it.service.name for it in here if it.service.name == plain}
        or {it.service.name for it in here if it.service.technology == technology != ""}
    )
    service = fitting.pop() if len(fitting) == 1 else ""
    instance = scraped[0].instance if len(scraped) == 1 else ""
    if exports and not instance and len(program.ports) == 1:
        instance = f"{host.host}:{program.ports[0]}"
    watches = exports or (technology and knowledge()[technology].tier == Tier.MONITORING)
    calls = [] if watches else _calls(host, program)
    configs = {program.kind: dict(program.config)}
    if (integration := integrations().get(technology)) and integration.suggests:
        for kind, config in integration.suggests(program).items():
            configs[kind] = configs.get(kind, {}) | dict(config)
    for kind, config in configs.items():
        yield Suggestion(
            found_through=host,
            program=program.name,
            kind=kind,
            config=config,
            service="" if exports else service or plain,
            instance=instance if exports else "",
            technology=technology,
            ports=list(program.ports),
            calls=calls,
            recommended=bool(service or technology or program.ports),
        )


def _calls(host: Target, program: Program) -> list[str]:
    """Only to hosts that the catalogue knows. A client's own port is above the servers'."""
    peers = [(address, port) for address, port in program.peers if port < _CLIENTS_PORTS]
    known = {
        address: host.catalog_host if address in LOOPBACK else Host.known_as(address)
        for address in dict(peers)
    }
    return sorted(
        f"{there.name}:{port}"
        for there, port in {(known[address], port) for address, port in peers}
        if there and not (there == host.catalog_host and port in program.ports)
    )


def _add_calls(actor: Actor) -> None:
    rows = Suggestion.objects.exclude(target__catalog_service=None).select_related(
        "target__catalog_service", "target__catalog_host"
    )
    accepted = [(it, it.target.catalog_service, it.target.catalog_host) for it in rows if it.target]
    listening = {f"{host}:{port}": service for it, service, host in accepted for port in it.ports}
    pairs = {(service, listening.get(call)) for it, service, _host in accepted for call in it.calls}
    calls = (MissingCall(a, b) for a, b in pairs if a and b and a != b)
    add_calls(calls, actor=actor, shown_by="host")


def target_of(suggestion: Suggestion) -> Target:
    """Not stored. It has no write connection, so nothing can change it."""
    host = suggestion.found_through
    name = suggestion.program.removesuffix(".service").removesuffix(f"-{host.host}")
    return Target(
        name=free_name(Target, name, host.host),
        kind=suggestion.kind,
        connection=host.connection,
        config=suggestion.config,
        service=suggestion.service,
        host=host.host,
        instance=suggestion.instance,
        environment=host.environment,
    )


@transaction.atomic
def accept(ids: Collection[int], *, actor: Actor) -> list[Target]:
    actor.require(Role.ADMIN)
    lock_name("configuration")
    chosen = Suggestion.objects.filter(pk__in=ids).select_related("found_through__connection")
    if len(chosen) < len(set(ids)):
        raise ConflictError(_("Some of these are no longer found. Look at the list again."))
    made = []
    for suggestion in (it for it in chosen if not it.target_id):
        store(target := target_of(suggestion), actor)
        suggestion.target = target
        suggestion.save(update_fields=["target"])
        if (service := target.catalog_service) and suggestion.technology:
            learnt = {"technology": suggestion.technology}
            unknown = Service.objects.filter(pk=service.pk, technology="")
            unknown.update(discovered=service.discovered | learnt, **learnt)
        made.append(target)
    _add_calls(actor)
    return made
