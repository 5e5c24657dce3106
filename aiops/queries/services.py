"""The catalogue's services."""

from difflib import get_close_matches

from django.db.models import Prefetch, QuerySet
from django.utils.translation import gettext as _

from aiops.core.roles import Actor
from aiops.queries.filters import OPEN_STATES
from incidents.alerts.models import Alert
from incidents.catalog.models import Replica, Service
from incidents.catalog.services import load_services
from incidents.models import Incident


def visible_services(actor: Actor) -> QuerySet[Service]:
    services = Service.objects.filter(retired_at=None)
    if (team_ids := actor.team_ids) is not None:
        services = services.filter(team__in=team_ids)
    replicas = Replica.objects.filter(retired_at=None).select_related("host").order_by("pk")
    return services.select_related("team").prefetch_related(
        "hosts", "targets__catalog_host", Prefetch("replicas", replicas)
    )


def reportable_services(actor: Actor) -> list[str]:
    """Those of the catalogue, and those that an open incident is about."""
    catalogued = visible_services(actor).prefetch_related(None).values_list("name", flat=True)
    incidents = Incident.objects.visible_to(actor).filter(status__in=OPEN_STATES)
    return sorted({*catalogued, *incidents.values_list("service", flat=True)} - {""})


def service_spelt(name: str, actor: Actor) -> str:
    """As the catalogue or the alerts spell it, if they know it."""
    if not name or Service.objects.filter(retired_at=None, name=name).exists():
        return name
    known = {each.casefold(): each for each in reportable_services(actor)}
    return name if name in known.values() else known.get(name.casefold(), name)


def doubt_about(name: str, actor: Actor) -> str:
    """Why a person should type it again. A site that knows no service yet takes any."""
    services = Service.objects.filter(retired_at=None)
    known = {each.casefold(): each for each in reportable_services(actor)}
    if not name or name.casefold() in known or not (known or services.exists()):
        return ""
    if services.filter(name=name).exists() or Alert.objects.filter(service=name).exists():
        return ""
    told = _("No service is called %r. Choose a known one, or leave it empty.") % name
    if close := get_close_matches(name.casefold(), known):
        told += " " + _("Did you mean %s?") % ", ".join(known[each] for each in close)
    return told


def with_inherited(page: list[Service]) -> list[Service]:
    """A row shows what holds for it, also where that was declared of a less exact namesake."""
    known = load_services({service.name for service in page})
    for service in page:
        name, place = service.name, service.place
        service.technology = known.technology(name, place)
        service.team_id = known.team_id(name, place)
        service.criticality = known.criticality(name, place)
    return page


def host_names(service: Service) -> list[str]:
    """Those that were declared, and those of its replicas and its targets."""
    hosts = [
        *service.hosts.all(),
        *(replica.host for replica in service.replicas.all()),
        *(target.catalog_host for target in service.targets.all()),
    ]
    return sorted({host.name for host in hosts if host})
