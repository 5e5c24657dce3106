"""The catalogue's services."""

from django.db.models import Prefetch, QuerySet

from aiops.core.roles import Actor
from incidents.catalog.models import Replica, Service
from incidents.catalog.services import load_services


def visible_services(actor: Actor) -> QuerySet[Service]:
    services = Service.objects.filter(retired_at=None)
    if (team_ids := actor.team_ids) is not None:
        services = services.filter(team__in=team_ids)
    replicas = Replica.objects.filter(retired_at=None).select_related("host").order_by("pk")
    return services.select_related("team").prefetch_related(
        "hosts", "targets__catalog_host", Prefetch("replicas", replicas)
    )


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
