"""What a Prometheus shows of the estate, under the names that its alerts and people use."""

from dataclasses import replace

from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from aiops.connectors.prometheus_setup import read_setup
from aiops.core import clock
from incidents.alerts.models import Source
from incidents.alerts.senders import LabelMapping
from incidents.catalog.environments import canonical
from incidents.catalog.models import DiscoverySettings, Origin, Replica, Service, Target
from incidents.catalog.resource import Resource
from incidents.catalog.surveys import Survey
from incidents.investigation.look.question import Labels
from incidents.investigation.scraped import survey_scraped


def survey_prometheus(connection: Connection) -> Survey | None:
    source = Source.fed_by(connection)
    mapping = LabelMapping.model_validate(source.label_mapping if source else {})
    environment = canonical(source.environment) if source and _has_environments() else ""
    external, declared = read_setup(connection).external_labels, _declared_names()
    placed = Replica.objects.filter(found_by=None).exclude(instance="").exclude(host=None)
    hosts = {
        row[:2]: row[2] for row in placed.values_list("service__name", "instance", "host__name")
    }

    def resource_of(labels: Labels) -> Resource:
        its = mapping.resource({**external, **labels})
        named = (declared.get((job, its.instance)) for job in (labels.get("job", ""), ""))
        service = next(filter(None, named), its.service)
        host = hosts.get((service, its.instance), its.host)
        return replace(its, service=service, host=host, environment=its.environment or environment)

    now, owner_label = clock.now().timestamp(), DiscoverySettings.load().owner_label
    survey = survey_scraped(Prometheus(connection), resource_of, now, owner_label)
    # A server that has only just started shows nothing, and that retires nothing.
    return survey if survey.services or survey.hosts else None


def _has_environments() -> bool:
    """To name the only one would hide its services from alerts that call it otherwise."""
    declared = Service.objects.filter(origin=Origin.DECLARED).exclude(environment="")
    named = [rows.values_list("environment", flat=True) for rows in (Source.objects, declared)]
    return len({canonical(name) for names in named for name in names}) > 1


def _declared_names() -> dict[tuple[str, str], str]:
    """By job, if known, and instance: the service that a person has said it is."""
    targets = Target.objects.exclude(instance="").exclude(service="")
    replicas = Replica.objects.filter(found_by=None).exclude(instance="")
    names: dict[tuple[str, str], set[str]] = {}
    for job, instance, service in (
        *(("", *row) for row in targets.values_list("instance", "service")),
        *replicas.values_list("job", "instance", "service__name"),
    ):
        names.setdefault((job, instance), set()).add(service)
    return {key: found.pop() for key, found in names.items() if len(found) == 1}
