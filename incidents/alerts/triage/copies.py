"""An alert that is both read from its server and pushed to a webhook is one alert."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import TypeAlias

from django.db.models import Q, QuerySet

from incidents.alerts.envelope import Envelope
from incidents.alerts.models import Alert, AlertStatus, Source

# (source's id, when they came, envelopes)
Received: TypeAlias = tuple[int, datetime, Sequence[Envelope]]


def twins_of(source: Source, sources: Mapping[int, Source]) -> list[int]:
    """The sources through which its alerts may come too, itself among them."""

    def may_be_twin(other: Source) -> bool:
        servers = {source.prometheus_id, other.prometheus_id} - {None}
        return len(servers) < 2 and source.reads_alerts != other.reads_alerts and other.enabled

    labelled = {
        pk for pk, it in sources.items() if not it.built_in and it.sender.identified_by_labels
    }
    if source.pk not in labelled:
        return []
    return [pk for pk in labelled if pk == source.pk or may_be_twin(sources[pk])]


def episodes_like(envelopes: Collection[Envelope], source_ids: Collection[int]) -> QuerySet[Alert]:
    fingerprints = {envelope.fingerprint for envelope in envelopes}
    return Alert.objects.filter(source__in=source_ids, fingerprint__in=fingerprints)


def join_read_copies(
    received: Sequence[Received], sources: Mapping[int, Source]
) -> tuple[list[Received], list[Alert]]:
    """Makes pushed envelopes speak of the episodes that were read, which it also returns.

    The two never agree on the start: Prometheus lists when the condition began to hold, and
    sends when the alert fired.
    """
    readers = {pk for pk, source in sources.items() if source.reads_alerts}
    read = _read_episodes(received, sources, readers) if readers else {}
    if not read:
        return list(received), []
    joined: list[Received] = []
    found = []
    for source_id, at, envelopes in received:
        source, by_source = sources[source_id], defaultdict(list)
        for envelope in envelopes:
            alike = read.get((source_id, envelope.fingerprint), [])
            episode = next((it for it in alike if _is_same(it, envelope)), None)
            if episode and (episode.source_id == source_id or source.covers(envelope.resource)):
                envelope.starts_at = episode.starts_at
                by_source[episode.source_id].append(envelope)
                found.append(episode)
            else:
                by_source[source_id].append(envelope)
        joined += [(pk, at, theirs) for pk, theirs in by_source.items()]
    return joined, found


def _read_episodes(
    received: Sequence[Received], sources: Mapping[int, Source], readers: set[int]
) -> dict[tuple[int, str], list[Alert]]:
    """By the pushing source and the fingerprint, the latest first."""
    pushed: dict[int, list[Envelope]] = defaultdict(list)
    for source_id, _, envelopes in received:
        pushed[source_id] += [envelope for envelope in envelopes if envelope.starts_at]
    found = defaultdict(list)
    for source_id, envelopes in pushed.items():
        twins = readers.intersection(twins_of(sources[source_id], sources))
        if not (twins and envelopes):
            continue
        earliest = min(envelope.starts_at for envelope in envelopes if envelope.starts_at)
        read = episodes_like(envelopes, {source_id, *twins}).filter(read_by__in=twins)
        read = read.filter(~Q(status=AlertStatus.RESOLVED) | Q(ends_at__gte=earliest))
        read = read.exclude(status=AlertStatus.SUPERSEDED).defer("labels", "annotations", "links")
        for episode in read.order_by("-starts_at"):
            found[source_id, episode.fingerprint].append(episode)
    return found


def _is_same(read: Alert, pushed: Envelope) -> bool:
    """Their times overlap."""
    if pushed.starts_at is None or read.environment != pushed.resource.environment:
        return False
    if pushed.ends_at and pushed.ends_at < read.starts_at:
        return False
    return read.firing or pushed.starts_at <= (read.ends_at or read.starts_at)
