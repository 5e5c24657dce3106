"""From one address to a read connection, a catalogue, and alerts that are read."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.db import transaction
from django.db.models import QuerySet
from django.utils.text import slugify
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.connectors.alertmanager import Alertmanager
from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from aiops.connectors.prometheus_setup import LOOPBACK, named_alertmanagers, read_setup
from aiops.connectors.recognition import TENANT_HEADER, Address, Server, alertmanager_at
from aiops.core import clock
from aiops.core.locks import lock_name
from aiops.core.names import unused_name
from aiops.core.roles import Actor, Role
from incidents.alerts.ingest import readback
from incidents.alerts.ingest.reading import give_way
from incidents.alerts.ingest.sources import add_source
from incidents.alerts.models import Source
from incidents.alerts.models.validation import validate
from incidents.catalog.discovery import discover_now


@dataclass
class Connected:
    connection: Connection
    # The source whose alerts are read.
    source: Source
    # The token of its webhook, if the source is new.
    token: str = ""
    # Whether an Alertmanager that is not read may silence its alerts, and where that may be.
    silences_unknown: bool = False
    suggested: list[str] = field(default_factory=list)
    # What failed after the server had answered. It is tried again by itself.
    problems: list[str] = field(default_factory=list)


def connect(
    server: Server, alertmanager: Server | None, environment: str, *, actor: Actor
) -> Connected:
    """Safe to run again. Raises ConnectorError, and then nothing is stored."""
    actor.require(Role.ADMIN)
    if server.connection.kind == "alertmanager":
        done = _connect_alertmanager(server, environment, actor)
    else:
        done = _connect_prometheus(server, alertmanager, environment, actor)
        done.problems += _discover(done.connection)
    try:
        readback.read_now(done.source)
    except ConnectorError as error:
        done.problems.append(_("Reading alerts failed: %(error)s") % {"error": error})
    return done


def connect_platform(found: Connection, *, actor: Actor) -> tuple[Connection, list[str]]:
    """Stores a connection that has answered, and discovers through it. Gives what then failed."""
    actor.require(Role.ADMIN)
    # A cloud names a context by a path that ends in the cluster's name.
    name = slugify(re.sub(r"[.:@]", "-", found.name.rpartition("/")[2]))[:80] or found.kind
    connection = keep_connection(found, name, actor)
    return connection, _discover(connection)


def stored_like(found: Connection) -> Connection | None:
    """The read connection of that address and tenant."""
    return next((it for it in _readers(found.kind) if _identity(it) == _identity(found)), None)


def _discover(connection: Connection) -> list[str]:
    try:
        discover_now(connection)
    except ConnectorError as error:
        return [_("Discovery failed: %(error)s") % {"error": error}]
    return []


@transaction.atomic
def keep_connection(found: Connection, name: str, actor: Actor) -> Connection:
    """The stored one of that address and tenant, with the credentials that have just worked."""
    lock_name("connect")
    if (connection := stored_like(found)) is None:
        connection, before = found, None
        connection.name = unused_name(name, Connection.objects.all())
    else:
        before = trail.snapshot(connection)
        headers = connection.config.get("headers", {}) | found.config.get("headers", {})
        given = found.config | {"url": connection.config["url"]}
        connection.config = connection.config | given | ({"headers": headers} if headers else {})
    changes_secrets = bool(
        before and found.secrets() and not connection.has_secrets(found.secrets())
    )
    if changes_secrets:
        connection.set_secrets(found.secrets())
    connection.checked_at, connection.last_error = clock.now(), ""
    validate(connection)
    connection.save()
    if changes_secrets or before != trail.snapshot(connection):
        context = {"secrets": "replaced"} if changes_secrets else None
        trail.record_change(connection, actor, before, trail.snapshot(connection), context)
    return connection


def _connect_prometheus(
    server: Server, given: Server | None, environment: str, actor: Actor
) -> Connected:
    named = named_alertmanagers(server.connection)
    may_have_one = bool(named) or read_setup(server.connection).may_have_alertmanager
    with transaction.atomic():
        connection = keep_connection(server.connection, server.family, actor)
        manager = (
            keep_connection(given.connection, given.family, actor) if given else _accepted(named)
        )
        reading = Source.objects.filter(reads_alerts=True).order_by("pk")
        # An Alertmanager is read once, however many servers send to it.
        source = (manager and reading.filter(alertmanager=manager).first()) or None
        if source and (own := reading.filter(prometheus=connection).exclude(pk=source.pk).first()):
            _stop_reading(own, actor)
        source = source or reading.filter(prometheus=connection).first()
        if source is None and may_have_one and not manager:
            source = _only(reading.filter(prometheus=None))
        done = _with_source(connection, source, environment, actor)
        _change(
            done.source,
            actor,
            prometheus=done.source.prometheus or connection,
            alertmanager=(given and manager) or done.source.alertmanager or manager,
        )
    if not done.source.alertmanager and (beside := _alertmanager_beside(connection, named)):
        with transaction.atomic():
            manager = keep_connection(beside.connection, beside.family, actor)
            _change(done.source, actor, alertmanager=manager)
    if may_have_one and not done.source.alertmanager:
        done.silences_unknown, done.suggested = True, named
    return done


def _alertmanager_beside(prometheus: Connection, named: Iterable[str]) -> Server | None:
    """One on the very host that the admin gave. No other host is asked, and no login is sent."""
    host, ca = _place(prometheus.config["url"])[0], prometheus.config.get("ca_certificate", "")
    for url in (it for it in named if _place(it)[0] == host):
        with suppress(ConnectorError):
            found = alertmanager_at(Address(url, ca_certificate=ca))
            if found and _gets_alerts_of(found.connection, prometheus):
                return found
    return None


def _gets_alerts_of(manager: Connection, prometheus: Connection) -> bool:
    """Behind a tunnel or a proxy, another server may have that port."""
    firing = {it.name for it in Prometheus(prometheus).alerts() if it.firing}
    held = {it.labels.get("alertname") for it in Alertmanager(manager).alerts()}
    return not firing or bool(firing & held)


def _connect_alertmanager(server: Server, environment: str, actor: Actor) -> Connected:
    reading = Source.objects.filter(reads_alerts=True).order_by("pk")
    unsure = reading.filter(alertmanager=None).select_related("prometheus")
    senders = _senders_to(server, unsure)
    with transaction.atomic():
        connection = keep_connection(server.connection, server.family, actor)
        source = reading.filter(alertmanager=connection).first()
        if source is None:
            # It may go by another name there.
            source = next((it for it in senders if senders[it] or len(senders) == 1), None)
        for other in (it for it in senders if senders[it] and it != source):
            _stop_reading(other, actor)
        done = _with_source(connection, source, environment, actor)
        _change(done.source, actor, alertmanager=connection)
    return done


def _senders_to(manager: Server, sources: Iterable[Source]) -> dict[Source, bool]:
    """Those whose Prometheus may send to it, each with whether it names this very address."""
    found = {}
    for source in sources:
        try:
            if source.prometheus and read_setup(source.prometheus).may_have_alertmanager:
                named = named_alertmanagers(source.prometheus)
                found[source] = _place(manager.url) in map(_place, named)
        except ConnectorError:
            found[source] = False
    return found


def _with_source(
    connection: Connection, source: Source | None, environment: str, actor: Actor
) -> Connected:
    if source:
        _change(source, actor, environment=environment or source.environment)
        return Connected(connection, source)
    # A source that already sends from there says what its alerts mean.
    earlier = Source.objects.filter(**{connection.kind: connection}).order_by("pk").first()
    if earlier is None:
        likely = Source.fed_by(connection) or Source()
        earlier = Source(environment=likely.environment, label_mapping=likely.label_mapping)
    source = Source(
        name=unused_name(f"{connection.name[:80]}-alerts", Source.with_built_in.all()),
        kind="alertmanager",
        reads_alerts=True,
        environment=environment or earlier.environment,
        label_mapping=earlier.label_mapping,
        confined_to=earlier.confined_to,
        prometheus=earlier.prometheus,
        alertmanager=earlier.alertmanager,
    )
    setattr(source, connection.kind, connection)
    return Connected(connection, source, add_source(source, actor=actor))


def _change(source: Source, actor: Actor, **values: object) -> None:
    before = trail.snapshot(source)
    for name, value in values.items():
        setattr(source, name, value)
    if before != (after := trail.snapshot(source)):
        validate(source)
        source.save()
        trail.record_change(source, actor, before, after)


def _stop_reading(source: Source, actor: Actor) -> None:
    _change(source, actor, reads_alerts=False)
    give_way(source)


def _accepted(named: Iterable[str]) -> Connection | None:
    """The connection that an admin has already given for one of these addresses."""
    places = set(map(_place, named))
    return next((it for it in _readers("alertmanager") if _identity(it)[0] in places), None)


def _readers(kind: str) -> QuerySet[Connection]:
    return Connection.objects.filter(kind=kind, access=Connection.Access.READ).order_by("pk")


def _only(sources: QuerySet[Source]) -> Source | None:
    return sources[0] if len(sources) == 1 else None


def _identity(connection: Connection) -> tuple[object, str]:
    headers = {name.lower(): it for name, it in connection.config.get("headers", {}).items()}
    return _place(connection.config.get("url", "")), headers.get(TENANT_HEADER.lower(), "")


def _place(text: str) -> tuple[object, ...]:
    url = urlsplit(text)
    host = "localhost" if url.hostname in LOOPBACK else url.hostname
    return host, url.port or {"http": 80, "https": 443}.get(url.scheme), url.path.rstrip("/")
