"""The addresses that a site's prober watches, which an admin may let AIOps ask itself."""

from collections import defaultdict
from urllib.parse import urlsplit

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.http import HttpClient
from aiops.connectors.models import Connection
from aiops.core.errors import RefusedError
from aiops.core.locks import lock_name
from aiops.core.redaction import redact
from aiops.core.roles import Actor, Role
from incidents.catalog.environments import PRODUCTION
from incidents.catalog.models import Host, ProbedAddress, Replica, Service, Target
from incidents.coverage.models import Suggestion
from incidents.coverage.registering import free_name, new_connection, store
from incidents.investigation.look.joining import address_in


def probed_urls() -> dict[int, list[str]]:
    """By service: the one that the probe's labels name, or that listens at the address."""
    found = defaultdict(list)
    probes = list(ProbedAddress.objects.order_by("url"))
    places = _services_by_place() if probes else {}
    for probe in probes:
        name, port = address_in(probe.url) or ("", 0)
        there = places.get((name, port)) or places.get((name, 0), set())
        if service := probe.service_id or (next(iter(there)) if len(there) == 1 else None):
            found[service].append(probe.url)
    return found


def _services_by_place() -> dict[tuple[str, int], set[int]]:
    """By each name of a host, and a port. Port 0 has all that run there."""
    names = {it.pk: [it.name, *it.aliases, *it.addresses] for it in Host.objects.all()}
    replicas = Replica.objects.filter(retired_at=None).values_list("service", "host", "instance")
    accepted = Suggestion.objects.exclude(target__catalog_service=None)
    rows = [
        *((service, host, [(address_in(it) or ("", 0))[1]]) for service, host, it in replicas),
        *accepted.values_list("target__catalog_service", "target__catalog_host", "ports"),
    ]
    places = defaultdict(set)
    for service, host, ports in rows:
        for name in names.get(host, []):
            for port in 0, *ports:
                places[name, port].add(service)
    return places


def add_endpoint(service: Service, url: str, ca_certificate: str, *, actor: Actor) -> str:
    """Says what answered. One whose certificate is not trusted would be blamed for every fault."""
    actor.require(Role.ADMIN)
    if url not in probed_urls().get(service.pk, []):
        text = _("No probe of %(service)s asks %(url)s.")
        raise RefusedError(text % {"service": service, "url": url})
    parts = urlsplit(url)
    config = {"url": f"{parts.scheme}://{parts.netloc}", "ca_certificate": ca_certificate}
    connection = new_connection(free_name(Connection, service.name, "http"), "http", config, {})
    with guarded(read_only=True) as guard:
        try:
            status = HttpClient(connection).request("GET", parts.path, max_bytes=4096).status
        except ConnectorError as error:
            raise RefusedError(redact(guard.scrub(str(error)))) from None
    host = Host.known_as(parts.hostname or "")
    with transaction.atomic():
        lock_name("configuration")
        store(connection, actor)
        target = Target(
            name=free_name(Target, service.name, "endpoint"),
            kind=Target.Kind.ENDPOINT,
            connection=connection,
            config={"path": parts.path},
            service=service.name,
            host=host.name if host else "",
            **service.place._asdict() | {"environment": service.environment or PRODUCTION},
        )
        store(target, actor)
    return _("%(url)s answers HTTP %(status)s.") % {"url": url, "status": status}
