"""A fresh look at a service, which needs no incident."""

import re
from difflib import get_close_matches

from django.utils.translation import gettext as _

from aiops.connectors.web_threads import take_place
from aiops.core.errors import NotFoundError
from aiops.core.roles import Actor
from incidents.catalog.environments import PRODUCTION, canonical
from incidents.catalog.models import Host, Service
from incidents.catalog.places import Place
from incidents.catalog.reach import Reach, reach_from
from incidents.catalog.resource import Resource
from incidents.catalog.topology import Catalogue
from incidents.investigation.diagnose import Report
from incidents.investigation.service_look import look_at_service


def look_now(actor: Actor, resource: Resource) -> Report:
    """Somebody who is confined reads their teams' services and machines, and no others."""
    reach, name = reach_without_incident(actor, resource.environment), str(resource)
    if name and reach and not reach.has_component(name, resource.place):
        raise _unknown(name, [])
    take_place()
    return look_at_service(resource, reach)


def reach_without_incident(actor: Actor, environment: str) -> Reach | None:
    if actor.team_ids is None:
        return None
    return reach_from(Catalogue(), actor.team_ids, environment, (), ())


def resource_named(actor: Actor, name: str, environment: str = "") -> Resource:
    """The service or host of that name. With no name, all of the environment."""
    environment = canonical(environment)
    if not name:
        return Resource(environment=environment)
    known = _known(actor, environment)
    if name not in known:
        raise _unknown(name, get_close_matches(name, known, cutoff=0.5))
    return known[name]


def resource_mentioned(actor: Actor, text: str, environment: str = "") -> Resource:
    """The first service or host that the text names, or else all of the environment."""
    environment = canonical(environment)
    known = {name.casefold(): it for name, it in _known(actor, environment).items()}
    # Chinese puts no space around a name, and a name may itself be Chinese.
    words = re.findall(r"[a-z0-9_](?:[a-z0-9_.-]*[a-z0-9_])?|[^\x00-\x7f]+", text.casefold())
    for word in words:
        within = [] if word.isascii() else [name for name in known if name in word]
        if found := known.get(max(within, key=len, default=word)):
            return found
    return Resource(environment=environment)


def _known(actor: Actor, environment: str) -> dict[str, Resource]:
    reach, wanted = reach_without_incident(actor, environment), Place(environment)
    places: dict[str, list[Place]] = {}
    for service in Service.objects.filter(retired_at=None):
        if service.place.fits(wanted) and (
            not reach or reach.has_service(service.name, service.place)
        ):
            places.setdefault(service.name, []).append(service.place)
    hosts = Host.objects.filter(retired_at=None).values_list("name", flat=True)
    return {
        name: Resource(host=name, environment=environment)
        for name in hosts
        if not reach or name in reach.hosts
    } | {name: _service(name, its, environment) for name, its in places.items()}


def _service(name: str, places: list[Place], environment: str) -> Resource:
    """Of namesakes, production's. A cluster or namespace in which they differ is left open."""
    if not environment and any(it.environment for it in places):
        # An entry with no environment is production's too.
        named = {it.environment or PRODUCTION for it in places}
        environment = PRODUCTION if PRODUCTION in named else min(named)
    here = [it for it in places if it.fits(Place(environment))]

    def shared(parts: set[str]) -> str:
        return parts.pop() if len(parts) == 1 else ""

    cluster, namespace = shared({it.cluster for it in here}), shared({it.namespace for it in here})
    return Resource(cluster, namespace, name, environment=environment)


def _unknown(name: str, close: list[str]) -> NotFoundError:
    text = _("You can see no service or host called %(name)s.") % {"name": name}
    hint = _("Did you mean %(names)s?") % {"names": ", ".join(close)}
    return NotFoundError(f"{text} {hint}" if close else text)
