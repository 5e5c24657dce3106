"""Gives a service to an alert whose rule has summed away the labels that name one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from incidents.alerts.envelope import Envelope
from incidents.alerts.models import AlertRule, Source
from incidents.catalog.models import Service


def assign_rule_subjects(source: Source, envelopes: Sequence[Envelope]) -> None:
    """It is the service whose series the rule reads, if all rules of that name read only that."""
    nameless = [it for it in envelopes if not it.resource.subject]
    if not (nameless and source.prometheus_id):
        return
    rules = AlertRule.objects.filter(
        connection=source.prometheus_id, name__in={it.name for it in nameless}
    ).exclude(subject=AlertRule.Subject.NEVER_FIRES)
    services: dict[str, set[Service | None]] = defaultdict(set)
    for rule in rules.select_related("service"):
        services[rule.name].add(rule.service)
    for envelope in nameless:
        found, its = services[envelope.name], envelope.resource
        if len(found) == 1 and (service := next(iter(found))) and service.place.fits(its.place):
            named = replace(
                its,
                service=service.name,
                cluster=its.cluster or service.cluster,
                namespace=its.namespace or service.namespace,
            )
            if source.covers(named):
                envelope.resource = named
