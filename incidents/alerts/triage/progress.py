"""What an incident's alerts do to its state: group wait, news, relapse and clearing."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef, QuerySet

from aiops.core import clock, rows
from aiops.core.compiled import compiled_first
from aiops.core.language import recorded
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.alerts.models import Alert, IncidentTriage, TriageSettings
from incidents.alerts.triage.describing import Site, describe
from incidents.alerts.triage.episodes import UNCONFIRMED
from incidents.facts.store import open_scope
from incidents.models import Incident, LifecycleSettings
from incidents.notify.known_issues import note_recurrence
from incidents.states import Event, Status

_INVESTIGATED = (Status.INVESTIGATING, Status.RCA_READY)
# The sweep makes an alert fire again within this of its time.
_REFIRE_LAG = timedelta(minutes=1)
# Whoever did this saw the alerts that were there.
_BY_A_PERSON = (Event.HUMAN_DIAGNOSED, Event.HUMAN_RETRIED)


@compiled_first
def _triage_of(incident_id: int) -> QuerySet[IncidentTriage]:
    return IncidentTriage.objects.filter(pk=incident_id)


@transaction.atomic
def advance(incident_id: int) -> None:
    """Take each step that is due, and ask to be called again when the next one is."""
    incident, site, now = lifecycle.lock_under_lease(incident_id), Site(), clock.now()
    triage = _triage_of(incident_id)
    if triage and triage.stale:
        describe(incident, site)
    if incident.status == Status.VERIFYING:
        # The gates are tried seldom while all is well, and this is news of the alerts.
        queue.enqueue(stages.VERIFY, incident_id)
    if incident.status == Status.DETECTED:
        lifecycle.move(incident, Event.PREPROCESS_START)

    if triage and triage.has_news and incident.status == Status.ESCALATED:
        last = triage.investigated_at or triage.opened_at
        look_at = max(now, last + site.settings.group_interval)
        queue.enqueue(stages.LOOK if look_at == now else stages.TRIAGE, incident_id, due_at=look_at)
        if look_at == now:
            _note_investigation(incident_id, now)

    rules = (_clearing, _investigating)
    steps = [step for rule in rules if (step := rule(incident, triage, site.settings))]
    if due := [(event, reason) for at, event, reason in steps if at <= now]:
        event, reason = due[0]
        with rows.together():
            lifecycle.move(incident, event, reason=reason)
            _note_investigation(incident_id, now)
    queue.enqueue_all(stages.TRIAGE.job(incident_id, at) for at, _, _ in steps if at > now)


@transaction.atomic
def end_group_wait(incident_id: int) -> None:
    advance(incident_id)
    if lifecycle.try_transition(incident_id, Event.PREPROCESS_DONE):
        _note_investigation(incident_id, clock.now())


def relapse(incident: Incident, reason: str) -> Incident:
    """Reopen a locked, resolved incident."""
    exhausted = incident.relapses >= LifecycleSettings.load().max_pullbacks
    event = Event.PULLBACK_EXHAUSTED if exhausted else Event.NEW_ALERT_MERGED
    incident = lifecycle.transition(incident.pk, event, reason=reason)
    open_scope(incident, reason)
    IncidentTriage.objects.filter(pk=incident.pk).update(
        opened_at=incident.status_since, flapping=False
    )
    _note_investigation(incident.pk, incident.status_since)
    if exhausted:
        note_recurrence(incident)
    return incident


def ready_to_clear(now: datetime) -> list[int]:
    """Incidents whose alerts ended at a time when they could not be closed."""
    unconfirmed = Alert.objects.filter(incident=OuterRef("pk"), status__in=UNCONFIRMED)
    quiet = IncidentTriage.objects.filter(
        ~Exists(unconfirmed),
        firing_count=0,
        incident__status__in=[Status.ESCALATED, *_INVESTIGATED],
        incident__needs_person=False,
        incident__status_since__gt=F("alerts_changed_at"),
        alerts_changed_at__lte=now - TriageSettings.load().settle_time,
    )
    return list(quiet.values_list("pk", flat=True))


Step = tuple[datetime, Event, str]


def _clearing(
    incident: Incident, triage: IncidentTriage | None, settings: TriageSettings
) -> Step | None:
    if triage is None or triage.firing_count or not triage.alert_count or incident.needs_person:
        return None
    if Event.ALERTS_CLEARED not in lifecycle.legal_events(incident):
        return None
    if incident.alerts.filter(status__in=UNCONFIRMED).exists():
        return None
    settle_time = settings.settle_time
    if triage.flapping:
        settle_time = max(settle_time, settings.flap_window)
    reason = recorded("Every alert was resolved by its sender, and none came back.")
    at = triage.alerts_changed_at + settle_time
    if in_doubt := incident.alerts.aggregate(until=Max("refires_at"))["until"]:
        at = max(at, in_doubt + _REFIRE_LAG)
    return at, Event.ALERTS_CLEARED, reason


def _investigating(
    incident: Incident, triage: IncidentTriage | None, settings: TriageSettings
) -> Step | None:
    if incident.status == Status.TRIAGING:
        since = min(incident.created_at, triage.opened_at) if triage else incident.created_at
        return since + settings.group_wait, Event.PREPROCESS_DONE, ""
    if triage and triage.has_news and incident.status in _INVESTIGATED:
        if incident.last_event in _BY_A_PERSON and incident.status_since > triage.alerts_changed_at:
            return None
        last = triage.investigated_at or triage.opened_at
        reason = recorded("Alerts have joined since the investigation began.")
        if incident.status == Status.RCA_READY:
            reason = recorded("%(reason)s Its waiting fix is withdrawn.", reason=reason)
        return last + settings.group_interval, Event.NEW_ALERT_MERGED, reason
    return None


def _note_investigation(incident_id: int, at: datetime) -> None:
    triage = IncidentTriage(pk=incident_id, has_news=False, investigated_at=at)
    rows.update(triage, ("has_news", "investigated_at"))
