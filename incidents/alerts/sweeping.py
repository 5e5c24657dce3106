"""What time alone does to alerts: they expire, are unmuted, or outlive their incident."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet

from aiops.core import clock
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents import stages
from incidents.alerts.ingest import inbox
from incidents.alerts.models import Alert, AlertStatus, CorrelationKey, IncidentTriage, Silence
from incidents.alerts.triage import heartbeats, progress
from incidents.alerts.triage.batch import Batch
from incidents.alerts.triage.episodes import FIRING, Episode
from incidents.alerts.triage.muting import PASSING
from incidents.alerts.triage.store import episode_of
from incidents.models import Incident
from incidents.notify.models import KnownIssue
from incidents.states import Event, Status

SWEEP = JobKind("alerts.sweep", Queue.TRIAGE, urgent=True, every=timedelta(seconds=15))
TIDY = JobKind("alerts.tidy", Queue.TRIAGE, every=timedelta(hours=1))
KEYS_KEPT_FOR = timedelta(days=1)
KEPT_SILENCES = timedelta(days=30)


def sweep() -> None:
    """Each step takes a bounded bite in a transaction of its own, and says if more is left."""
    more = False
    for step in (_expire, _refire, _unmute, _end_reports, _look_after_orphans):
        with transaction.atomic():
            more |= step(Batch())
    now = clock.now()
    queue.enqueue_all(stages.TRIAGE.job(pk, now) for pk in progress.ready_to_clear(now))
    if more:
        queue.enqueue(SWEEP)
    if inbox.oldest_waiting():
        # A further lane's job gives way to a busy process, which may not reach its partition.
        queue.enqueue(inbox.DRAIN)


def tidy() -> None:
    now = clock.now()
    CorrelationKey.objects.filter(at__lt=now - KEYS_KEPT_FOR).delete()
    Silence.objects.filter(ends_at__lt=now - KEPT_SILENCES).delete()


def _bite(alerts: QuerySet[Alert]) -> list[Alert]:
    return list(alerts.filter(status=FIRING)[: inbox.BATCH_ALERTS])


def _expire(batch: Batch) -> bool:
    # A repeat that waits in the inbox has come in time.
    cutoff = min(batch.now, inbox.oldest_waiting() or batch.now)
    expired = _bite(Alert.objects.filter(expires_at__lte=cutoff).order_by("expires_at"))
    episodes = list(map(episode_of, expired))
    for episode in episodes:
        if not (episode.muted_by.startswith(PASSING) and _prolong(episode, batch)):
            episode.end(AlertStatus.EXPIRED, episode.expires_at)
    batch.commit(episodes)
    batch.take_in(
        (alert.source_id, batch.now, [heartbeats.missing(alert, source)])
        for alert in expired
        if (source := batch.sources[alert.source_id]).enabled and batch.muting.is_heartbeat(alert)
    )
    return len(expired) == inbox.BATCH_ALERTS


def _refire(batch: Batch) -> bool:
    """The firing that followed a resolve was no peer's outdated copy, as nothing took it back."""
    cutoff = min(batch.now, inbox.oldest_waiting() or batch.now)
    due = Alert.objects.filter(refires_at__lte=cutoff)[: inbox.BATCH_ALERTS]
    episodes = list(map(episode_of, due))
    for episode in episodes:
        episode.fire()
        episode.last_seen_at = batch.now
        episode.expires_at = batch.now + batch.sources[episode.source_id].expire_after
    batch.commit(episodes)
    return len(episodes) == inbox.BATCH_ALERTS


def _prolong(episode: Episode, batch: Batch) -> bool:
    """An alert that is sent only once has its full time from when somebody can hear of it."""
    source = batch.sources[episode.source_id]
    if not source.repeats:
        episode.expires_at, episode.changed = batch.now + source.expire_after, True
    return not source.repeats


def _unmute(batch: Batch) -> bool:
    muted = Alert.objects.filter(status=FIRING).exclude(muted_by="")
    lifted = batch.muting.lifted(set(muted.values_list("muted_by", flat=True).distinct()))
    episodes = list(map(episode_of, _bite(muted.filter(muted_by__in=lifted))))
    for episode in episodes:
        _prolong(episode, batch)
        episode.fire()
    batch.commit(episodes)
    return len(episodes) == inbox.BATCH_ALERTS


def _look_after_orphans(batch: Batch) -> bool:
    """No firing, unmuted alert stays with an incident that is over."""
    ended = (
        IncidentTriage.objects.filter(firing_count__gt=0, incident__status=Status.RESOLVED)
        .filter(incident__resolved_at__lte=batch.now - batch.site.settings.resolve_grace)
        .exclude(incident__in=KnownIssue.objects.active().values("incident"))
    )
    episodes: list[Episode] = []
    for triage in ended.select_related("incident"):
        # Some senders never resolve. A person who closes it a second time has the last word,
        # until the sender speaks again.
        insisted = triage.incident.relapses and triage.incident.last_event == Event.HUMAN_RESOLVED
        for alert in _bite(Alert.objects.filter(incident=triage.pk, muted_by="")):
            episodes.append(episode := episode_of(alert))
            if insisted and alert.last_seen_at < triage.opened_at:
                episode.end(AlertStatus.EXPIRED, triage.incident.resolved_at)
            else:
                episode.fire()
        if len(episodes) >= inbox.BATCH_ALERTS:
            break
    batch.commit(episodes)
    return len(episodes) >= inbox.BATCH_ALERTS


def _end_reports(batch: Batch) -> bool:
    """Nothing but the end of its incident resolves a person's report."""
    manual = [pk for pk, source in batch.sources.items() if source.kind == Incident.Origin.MANUAL]
    over = _bite(Alert.objects.filter(source__in=manual, incident__status=Status.RESOLVED))
    episodes = list(map(episode_of, over))
    for episode in episodes:
        episode.end(AlertStatus.RESOLVED, batch.now)
    batch.commit(episodes)
    return len(over) == inbox.BATCH_ALERTS
