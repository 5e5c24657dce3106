"""Takes each service's team from a label of its scrape targets."""

from collections import defaultdict

from django.db import transaction

from aiops.audit import trail
from aiops.connectors.guard import guarded
from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from aiops.core.roles import Actor, Role
from incidents.catalog import discovery
from incidents.catalog.models import DiscoverySettings, Service

_NO_OWNERS = {"__name__", "instance", "pod"}


def scrape_labels() -> dict[str, list[str]]:
    """Each with its values. Raises ConnectorError."""
    values = defaultdict(set)
    with guarded(read_only=True):
        for connection in Connection.objects.filter(kind="prometheus", access="read"):
            for target in Prometheus(connection).query("up"):
                for name in target.labels.keys() - _NO_OWNERS:
                    values[name].add(target.labels[name])
    return {name: sorted(values[name]) for name in sorted(values)}


@transaction.atomic
def set_owner_label(label: str, *, actor: Actor) -> None:
    """Owners that an earlier label gave are forgotten. Those that a person set stay."""
    actor.require(Role.ADMIN)
    settings = DiscoverySettings.load()
    before, settings.owner_label = trail.snapshot(settings), label
    if before["owner_label"] != label:
        settings.save()
        trail.record_change(settings, actor, before, trail.snapshot(settings))
        scraped = Service.objects.filter(found_by__kind="prometheus").exclude(team=None)
        learnt = [it.pk for it in scraped if not it.declares("team_id")]
        Service.objects.filter(pk__in=learnt).update(team=None)
    discovery.enqueue_all()
