"""Takes in the alerts that fire on a source's server, so that nobody has to send them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from pydantic import ValidationError

from aiops.audit import trail
from aiops.connectors import prometheus_setup
from aiops.connectors.alertmanager import Alertmanager, LiveAlert
from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.roles import SYSTEM
from incidents.alerts.envelope import Envelope
from incidents.alerts.ingest import inbox
from incidents.alerts.models import Alert, Source
from incidents.alerts.senders import LabelMapping, Post
from incidents.alerts.senders.prometheus import LabelledAlert
from incidents.alerts.triage import copies
from incidents.alerts.triage.batch import Batch
from incidents.alerts.triage.episodes import FIRING, RESOLVED, SUPERSEDED, UNCONFIRMED
from incidents.alerts.triage.identities import assign_environments
from incidents.alerts.triage.store import episode_of

# One member of an Alertmanager cluster may hold an alert for this long after another resolved it.
PEER_LAG = timedelta(minutes=5)
# A server that has restarted has forgotten its alerts, until the rules have run and been sent.
_RECOVERS_WITHIN = timedelta(minutes=3)
# An episode whose text is the same is written again this often.
_RENEW_EVERY = timedelta(minutes=1)

Quiet = Alert.Quiet


@dataclass
class Reading:
    """One answer of a server."""

    asked_at: datetime
    # Asks when the server started. Raises ConnectorError.
    started_at: Callable[[], datetime | None]
    # By fingerprint: those that somebody is to hear of, each with why it pages nobody, if so.
    firing: dict[str, tuple[Envelope, str]] = field(default_factory=dict)
    # With those that are silenced or pending.
    present: set[str] = field(default_factory=set)


def read_prometheus(source: Source, connection: Connection) -> Reading:
    """Raises ConnectorError."""
    reading = Reading(clock.now(), lambda: prometheus_setup.started_at(connection))
    if alerts := Prometheus(connection).alerts():
        setup, post = prometheus_setup.read_setup(connection), _post(source)
        quiet = Quiet.SILENCES_UNKNOWN if setup.may_have_alertmanager else ""
        for alert in alerts:
            if labels := setup.as_sent(alert.labels):
                said = {"labels": labels, "annotations": alert.annotations}
                _add(reading, post, said | {"startsAt": alert.active_at}, alert.firing, quiet)
    return reading


def read_alertmanager(
    source: Source, server: Alertmanager, alerts: Sequence[LiveAlert], asked_at: datetime
) -> Reading:
    """Raises ConnectorError."""
    reading, post = Reading(asked_at, lambda: server.status().uptime), _post(source)
    mute = server.status().receivers_of_nobody() if alerts else set()
    for alert in alerts:
        unheard = alert.receivers and all(it.name in mute for it in alert.receivers)
        said = alert.model_dump(include={"labels", "annotations"})
        said |= {"startsAt": alert.starts_at, "generatorURL": alert.generator_url}
        # One that is still unprocessed may yet turn out to be silenced.
        active = alert.status.state == "active"
        _add(reading, post, said, active, Quiet.ROUTED_TO_NOBODY if unheard else "")
    return reading


def _post(source: Source) -> Post:
    return Post(b"", clock.now(), label_mapping=LabelMapping.model_validate(source.label_mapping))


def _add(reading: Reading, post: Post, said: dict[str, object], firing: bool, quiet: str) -> None:
    # One that no webhook would take must not keep the others out.
    with suppress(RefusedError, ValidationError):
        times = {key: it.isoformat() for key, it in said.items() if isinstance(it, datetime)}
        envelope = LabelledAlert.model_validate(said | times).envelope(post, True)
        reading.present.add(envelope.fingerprint)
        if firing:
            reading.firing.setdefault(envelope.fingerprint, (envelope, quiet))


def take_in(source: Source, reading: Reading) -> None:
    """Raises ConnectorError."""
    firing = list(reading.firing.values())
    assign_environments(source, [envelope for envelope, _ in firing])
    for start in range(0, len(firing), inbox.BATCH_ALERTS):
        with transaction.atomic():
            _store(Batch(), source, firing[start : start + inbox.BATCH_ALERTS], reading.asked_at)
    if Source.objects.filter(pk=source.pk, read_since=None).update(read_since=reading.asked_at):
        # They were read from Prometheus before its Alertmanager was connected.
        Alert.objects.filter(read_by=source, quiet=Quiet.SILENCES_UNKNOWN).update(quiet="")
    gone = _gone(source, reading)
    for start in range(0, len(gone), inbox.BATCH_ALERTS):
        with transaction.atomic():
            batch, some = Batch(), gone[start : start + inbox.BATCH_ALERTS]
            ended = _unresolved(source, reading).filter(pk__in=some)
            # A heartbeat that is gone has to expire, for that is what pages.
            episodes = [episode_of(it) for it in ended if not batch.muting.is_heartbeat(it)]
            for episode in episodes:
                episode.end(RESOLVED, reading.asked_at)
                episode.last_seen_at = batch.now
            batch.commit(episodes)


@transaction.atomic
def give_way(source: Source) -> None:
    """Another source reads the same alerts, so what this one has read is superseded."""
    batch = Batch()
    ours = Alert.objects.filter(read_by=source, status__in=[FIRING, *UNCONFIRMED])
    episodes = list(map(episode_of, ours.filter(source=source)))
    for episode in episodes:
        episode.end(SUPERSEDED, batch.now)
    batch.commit(episodes)
    ours.update(read_by=None)


def _store(
    batch: Batch, source: Source, firing: Sequence[tuple[Envelope, str]], asked_at: datetime
) -> None:
    is_first = batch.sources[source.pk].read_since is None
    alike = copies.episodes_like([it for it, _ in firing], copies.twins_of(source, batch.sources))
    newest = alike.exclude(status=SUPERSEDED).order_by("fingerprint", "environment", "-starts_at")
    latest = {
        (it.fingerprint, it.environment): it for it in newest.distinct("fingerprint", "environment")
    }
    received: list[copies.Received] = []
    quiet: dict[str, str] = {}
    for envelope, why in firing:
        stored = latest.get((envelope.fingerprint, envelope.resource.environment))
        if stored and stored.last_seen_at > asked_at:
            # What a webhook has said since the question is newer than the answer.
            continue
        if stored is None or _has_ended_before(stored, envelope):
            quiet[envelope.fingerprint] = Quiet.ALREADY_FIRING if is_first else why
        elif _needs_no_word(stored, envelope, batch.now):
            continue
        else:
            envelope.starts_at = stored.starts_at
        # With its earlier episodes, so that a relapse is known as one.
        received.append((stored.source_id if stored else source.pk, batch.now, [envelope]))
    batch.take_in(received, read=True)
    now_firing = alike.filter(status=FIRING)
    now_firing.filter(
        read_by=None, environment__in={it.resource.environment for it, _ in firing}
    ).update(read_by=source)
    for reason in set(quiet.values()) - {""}:
        theirs = [fingerprint for fingerprint, its in quiet.items() if its == reason]
        _keep_quiet(now_firing.filter(read_by=source, fingerprint__in=theirs), Quiet(reason))


def _has_ended_before(stored: Alert, read: Envelope) -> bool:
    return stored.status == RESOLVED and (read.starts_at or stored.starts_at) > stored.starts_at


def _needs_no_word(stored: Alert, read: Envelope, now: datetime) -> bool:
    if stored.status == RESOLVED:
        return now - stored.last_seen_at < PEER_LAG
    fresh = now - stored.last_seen_at < _RENEW_EVERY < (stored.expires_at or now) - now
    return stored.firing and fresh and read.annotations in ({}, stored.annotations)


def _keep_quiet(alerts: QuerySet[Alert], why: Quiet) -> None:
    alerts.update(quiet=why)
    summary = recorded("An alert pages nobody. %(why)s", why=why.label)
    unheard = alerts.filter(quiet__in=Alert.PAGES_NOBODY).exclude(incident=None)
    for pk in unheard.values_list("incident", flat=True).distinct():
        trail.record(trail.Kind.NOTIFICATION, "kept_quiet", SYSTEM, summary, incident_id=pk)


def _unresolved(source: Source, reading: Reading) -> QuerySet[Alert]:
    ours = Alert.objects.filter(read_by=source, status__in=[FIRING, *UNCONFIRMED])
    return ours.filter(last_seen_at__lte=reading.asked_at)


def _gone(source: Source, reading: Reading) -> list[int]:
    rows = _unresolved(source, reading).values_list("pk", "fingerprint", "received_at")
    gone = {pk: at for pk, fingerprint, at in rows if fingerprint not in reading.present}
    started = reading.started_at() if gone else None
    if started and reading.asked_at - started < _RECOVERS_WITHIN:
        return [pk for pk, received_at in gone.items() if received_at > started]
    return list(gone)
