"""Gives each alert its environment, and keeps one sender's id in two environments two alerts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from django.db import connection

from incidents.alerts.envelope import Envelope
from incidents.alerts.models import Source
from incidents.alerts.triage.store import as_json
from incidents.catalog.environments import PRODUCTION, canonical
from incidents.catalog.resource import RESOURCE_PARTS, Resource

# The first environment to use an id keeps it as the fingerprint, and the others append `@name`.
_IN_USE = """
SELECT wanted, alert.* FROM json_array_elements_text(%s::json) AS wanted, LATERAL (
    SELECT DISTINCT ON (fingerprint) environment, fingerprint, status = 'firing' FROM alerts_alert
    WHERE source_id = %s
        AND fingerprint >= wanted COLLATE "C" AND fingerprint < wanted || 'A' COLLATE "C"
        AND split_part(fingerprint, '@', 1) = wanted COLLATE "C"
    ORDER BY fingerprint DESC, starts_at DESC) alert
"""
_parts = attrgetter(*RESOURCE_PARTS)


@dataclass(slots=True)
class _Use:
    fingerprint: str
    firing: bool


# By the sender's id, then by environment.
Uses = dict[str, dict[str, _Use]]


def assign_environments(source: Source, envelopes: Sequence[Envelope]) -> None:
    """Call it once for all that a batch has from the source, in the order of arrival."""
    default = canonical(source.environment)
    shared_ids = not source.built_in and not source.sender.identified_by_labels
    uses = _read_uses(source, envelopes) if shared_ids else {}
    for envelope in envelopes:
        environment = envelope.resource.environment
        if shared_ids:
            known = uses[envelope.fingerprint]
            if not environment and not envelope.firing:
                environment = _resolved_in(known, default)
            environment = environment or default
            if environment not in known:
                suffix = f"@{environment}" if known else ""
                known[environment] = _Use(envelope.fingerprint + suffix, envelope.firing)
            known[environment].firing = envelope.firing
            envelope.fingerprint = known[environment].fingerprint
        if not envelope.resource.environment:
            envelope.resource = _within(envelope.resource, environment or default)


def _within(resource: Resource, environment: str) -> Resource:
    """`dataclasses.replace` takes three times as long."""
    return Resource(*[*_parts(resource), environment])


def _read_uses(source: Source, envelopes: Sequence[Envelope]) -> Uses:
    uses: Uses = defaultdict(dict)
    with connection.cursor() as cursor:
        cursor.execute(_IN_USE, [as_json({e.fingerprint for e in envelopes}), source.pk])
        for wanted, environment, fingerprint, firing in cursor.fetchall():
            uses[wanted][environment] = _Use(fingerprint, firing)
    return uses


def _resolved_in(known: dict[str, _Use], default: str) -> str:
    """A resolve may be no more than an id. If several fire under it, production's ends last."""
    return min(
        known,
        key=lambda name: (not known[name].firing, name == PRODUCTION, name != default, name),
        default="",
    )
