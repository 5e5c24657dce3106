"""Asks a source's server what fires there, so that a silenced alert is not taken for over."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from pydantic import ValidationError

from aiops.connectors.alertmanager import Alertmanager, LiveAlert, LiveSilence
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.alerts import forwarding
from incidents.alerts.envelope import Envelope
from incidents.alerts.ingest import inbox, reading
from incidents.alerts.ingest.draining import SET_ASIDE
from incidents.alerts.ingest.reading import PEER_LAG
from incidents.alerts.matchers import Matcher, MatcherError, Matchers, parse_matchers
from incidents.alerts.models import Alert, AlertStatus, Silence, Source
from incidents.alerts.senders import LabelMapping, Post
from incidents.alerts.senders.prometheus import LabelledAlert
from incidents.alerts.silences import end as end_silence
from incidents.alerts.triage import heartbeats
from incidents.alerts.triage.batch import Batch
from incidents.alerts.triage.episodes import FIRING, RESOLVED, UNCONFIRMED, Episode
from incidents.alerts.triage.identities import assign_environments
from incidents.alerts.triage.store import episode_of

READ_ALL = JobKind("alerts.read_back_all", Queue.TRIAGE, every=timedelta(minutes=1))
READ_FIRING = JobKind("alerts.read_firing", Queue.TRIAGE, every=timedelta(seconds=10))
# Keyed by source. It waits for the network, which the triage queue must not.
READ_ONE = JobKind("alerts.read_back", Queue.INVESTIGATION)
# An alert that has left Alertmanager has this long for its resolve to arrive.
RESOLVE_WAIT = timedelta(minutes=15)
_FAILED = "Reading alerts failed: "


def read_all() -> None:
    _enqueue(Q(reads_alerts=False, alertmanager__isnull=False))


def read_firing() -> None:
    _enqueue(Q(reads_alerts=True))


def _enqueue(which: Q) -> None:
    now, sources = clock.now(), Source.objects.filter(which, enabled=True)
    queue.enqueue_all(READ_ONE.job(pk, now) for pk in sources.values_list("pk", flat=True))


def read_back(source_id: int) -> None:
    """If the server does not answer, nothing changes and its connection shows why."""
    sources = Source.objects.select_related("alertmanager", "prometheus")
    if source := sources.filter(pk=source_id).first():
        with suppress(ConnectorError):
            read_now(source)


def read_now(source: Source) -> None:
    """Raises ConnectorError."""
    server = source.alertmanager or (source.prometheus if source.reads else None)
    if server is None:
        return
    asked_at, row = clock.now(), Connection.objects.filter(pk=server.pk)
    with guarded(read_only=True) as guard:
        try:
            if source.alertmanager:
                _read_alertmanager(source, Alertmanager(server), asked_at)
            else:
                reading.take_in(source, reading.read_prometheus(source, server))
        except ConnectorError as error:
            cause = redact(guard.scrub(str(error)))
            row.update(checked_at=asked_at, last_error=_FAILED + cause)
            raise ConnectorError(cause) from None
    # What else is wrong with a Prometheus, such as its discovery, stays on show.
    mended = row if source.alertmanager else row.filter(last_error__startswith=_FAILED)
    mended.update(checked_at=asked_at, last_error="")


def _read_alertmanager(source: Source, server: Alertmanager, asked_at: datetime) -> None:
    sent = Silence.objects.filter(forwarding=Silence.Forwarding.DONE, ends_at__gt=asked_at)
    ends = dict(sent.values_list("pk", "ends_at"))
    silences, alerts = server.silences(with_expired=True), server.alerts()
    _end_expired_silences(ends, silences)
    _copy_silences(source, [silence for silence in silences if not silence.expired])
    if source.reads:
        reading.take_in(source, reading.read_alertmanager(source, server, alerts, asked_at))

    mapping = LabelMapping.model_validate(source.label_mapping)
    # Of the two halves of a Prometheus pair, one that is not suppressed counts.
    alerts.sort(key=lambda alert: not _suppressed(alert))
    live = {mapping.fingerprint(alert.labels): alert for alert in alerts}
    with transaction.atomic():
        Batch().muting.inhibition.note_suppressed(source, _suppressed_ones(source, mapping, alerts))
    later = Alert.objects.filter(
        source=OuterRef("source"),
        fingerprint=OuterRef("fingerprint"),
        starts_at__gt=OuterRef("starts_at"),
    )
    # Its "firing" may have been taken for a late one, and the next comes hours later.
    resolved = Q(~Exists(later), status=RESOLVED, last_seen_at__lte=asked_at - PEER_LAG)
    unresolved = Q(status__in=[FIRING, *UNCONFIRMED])
    # A reading has revived what it should, and its later episodes may be another source's.
    ours = (
        Alert.objects.filter(unresolved, Q(source=source) | Q(read_by=source))
        if source.reads
        else source.alerts.filter(unresolved | resolved)
    )
    firing, revived = ours.filter(status=FIRING), ours.filter(fingerprint__in=live)
    doubted = ours.filter(refires_at__isnull=False).values_list("pk")
    ids = iter(firing.values_list("pk", flat=True).union(revived.values_list("pk"), doubted))
    while some := list(islice(ids, inbox.BATCH_ALERTS)):
        with transaction.atomic():
            batch = Batch()
            # What a webhook has said since the question is newer than the answer.
            stored = ours.filter(pk__in=some, last_seen_at__lte=asked_at)
            batch.commit(list(_compared(batch, stored, live)))


def _suppressed_ones(
    source: Source, mapping: LabelMapping, alerts: list[LiveAlert]
) -> Iterator[Envelope]:
    """With those that were silenced from their start, which no webhook has told of."""
    post = Post(b"", clock.now(), label_mapping=mapping)
    for alert in filter(_suppressed, alerts):
        with suppress(RefusedError, ValidationError):
            envelope = LabelledAlert.model_validate({"labels": alert.labels}).envelope(post, True)
            assign_environments(source, [envelope])
            yield envelope


def _compared(
    batch: Batch, alerts: Iterable[Alert], live: dict[str, LiveAlert]
) -> Iterator[Episode]:
    for alert in alerts:
        # A heartbeat must prove the webhook too, and our own alerts were never in Alertmanager.
        if batch.muting.is_heartbeat(alert) or alert.name in (heartbeats.MISSING, SET_ASIDE):
            continue
        episode, seen = episode_of(alert), live.get(alert.fingerprint)
        expires_at = episode.expires_at or batch.now
        lasts = batch.sources[alert.source_id].expire_after
        if alert.status == RESOLVED and not _outlives(seen, alert):
            episode.stay_resolved()
        elif seen is None:
            episode.expires_at = min(expires_at, batch.now + RESOLVE_WAIT)
            episode.changed = episode.expires_at < expires_at
        elif _suppressed(seen):
            if alert.status != AlertStatus.SILENCED:
                episode.end(AlertStatus.SILENCED, batch.now)
                episode.muted_by = ""
                episode.muted_reason = (
                    recorded("Silenced in Alertmanager.")
                    if seen.status.silenced_by
                    else recorded("Inhibited in Alertmanager.")
                )
        elif not alert.firing or expires_at - batch.now < max(lasts / 2, RESOLVE_WAIT):
            if not alert.firing:
                episode.fire()
            episode.expires_at, episode.changed = batch.now + lasts, True
        if episode.changed:
            yield episode


def _outlives(seen: LiveAlert | None, resolved: Alert) -> bool:
    """It is that episode, and not a new one whose webhook is still to come."""
    ended_at = resolved.ends_at or resolved.starts_at
    return seen is not None and seen.starts_at < ended_at and not _suppressed(seen)


def _suppressed(alert: LiveAlert) -> bool:
    return alert.status.state == "suppressed"


@transaction.atomic
def _end_expired_silences(ends: dict[int, datetime], silences: list[LiveSilence]) -> None:
    """`ends` has those that were made here, and were in Alertmanager before it was asked.

    One that is only missing stays, because an Alertmanager can lose its silences in a restart.
    """
    expired = {forwarding.origin_of(silence) for silence in silences if silence.expired}
    # An edit there expires the silence and makes another.
    expired -= {forwarding.origin_of(silence) for silence in silences if not silence.expired}
    for silence in Silence.objects.filter(
        pk__in=[pk for pk in ends if pk in expired]
    ).select_for_update():
        if silence.ends_at == ends[silence.pk]:
            end_silence(silence.pk, actor=Actor("Alertmanager", Role.RESPONDER))


@transaction.atomic
def _copy_silences(source: Source, silences: list[LiveSilence]) -> None:
    origins = {silence.id: forwarding.origin_of(silence) for silence in silences}
    ours = Silence.objects.exclude(forwarding="").in_bulk(filter(None, origins.values()))
    silences = [silence for silence in silences if origins[silence.id] not in ours]
    copies = Silence.objects.filter(source=source).exclude(external_id="")
    copies.exclude(external_id__in=[silence.id for silence in silences]).delete()
    # What a person has just changed here is newer than what Alertmanager says.
    changed = {
        copy.external_id
        for copy in copies.select_for_update()
        if copy.forwarding == Silence.Forwarding.PENDING
    }
    for silence in (each for each in silences if each.id not in changed):
        # One that cannot be read here still shows in the state of the alerts that it silences.
        with suppress(MatcherError):
            text = str(Matchers(Matcher.of(**each.model_dump()) for each in silence.matchers))
            parse_matchers(text)
            Silence.objects.update_or_create(
                source=source,
                external_id=silence.id,
                defaults={
                    "matchers": text.replace("\0", "\ufffd"),
                    "starts_at": silence.starts_at,
                    "ends_at": silence.ends_at,
                    "comment": redact(silence.comment),
                    "created_by": recorded(
                        "%(created_by)s in Alertmanager", created_by=redact(silence.created_by)
                    ),
                },
            )
