"""Merges and splits incidents."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import F
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import recorded
from aiops.core.roles import SYSTEM, Actor
from aiops.jobs import queue
from incidents import actions, lifecycle, stages
from incidents.alerts.models import Alert, AlertStatus, CorrelationKey, IncidentTriage
from incidents.alerts.triage import correlation_keys, keywords, moves
from incidents.alerts.triage.describing import Site, describe
from incidents.alerts.triage.store import lock_triage
from incidents.catalog.environments import crosses
from incidents.models import Incident
from incidents.notify.merging import hand_over
from incidents.states import Event, Status

_ACTING = (Status.REMEDIATING, Status.VERIFYING)


@transaction.atomic
def merge(incident_id: int, into_id: int, *, actor: Actor) -> Incident:
    """Move all alerts of one open incident to another, and return that."""
    if incident_id == into_id:
        raise RefusedError(_("An incident cannot be merged into itself."))
    for pk in (incident_id, into_id):
        actions.require_access(pk, actor)
    lock_triage()
    locked = {incident.pk: incident for incident in lifecycle.lock(incident_id, into_id)}
    absorbed, survivor = locked[incident_id], locked[into_id]
    for incident in (absorbed, survivor):
        if incident.status == Status.RESOLVED:
            raise ConflictError(
                _("Incident #%(incident)s is resolved; only open ones can merge.")
                % {"incident": incident.pk}
            )
    if crosses(absorbed.environment, survivor.environment):
        raise RefusedError(
            _("#%(one)s is in %(its)s and #%(other)s in %(others)s, and environments never merge.")
            % {
                "one": absorbed.pk,
                "its": absorbed.environment,
                "other": survivor.pk,
                "others": survivor.environment,
            }
        )
    if absorbed.status in _ACTING:
        raise ConflictError(
            _("A fix of #%(incident_id)s is under way. Take it over first.")
            % {"incident_id": incident_id}
        )
    if absorbed.status == Status.RCA_READY:
        raise ConflictError(
            _(
                "A fix of #%(incident_id)s is waiting, and merging would withdraw it. Merge "
                "#%(into_id)s into #%(incident_id)s instead, or deny the fix first."
            )
            % {"incident_id": incident_id, "into_id": into_id}
        )
    reason = recorded("%(actor)s merged them.", actor=actor.name)
    absorb(survivor, absorbed, reason, actor, is_news=False)
    describe(survivor, Site())
    return survivor


def absorb(
    survivor: Incident,
    absorbed: Incident,
    reason: str,
    actor: Actor = SYSTEM,
    *,
    is_news: bool = True,
) -> None:
    """Call it under the triage lock and the locks of both.

    News makes the survivor investigate again, which withdraws a fix that waits.
    """
    now = clock.now()
    hand_over(absorbed, survivor)
    if is_news and survivor.status == Status.RCA_READY:
        reason = recorded(
            "%(reason)s The waiting fix will be withdrawn, and the cause looked for again.",
            reason=reason,
        )
    if absorbed.status == Status.DETECTED:
        lifecycle.transition(absorbed.pk, Event.PREPROCESS_START)
    if absorbed.needs_person:
        # What a failed fix may have left behind is now the survivor's.
        Incident.objects.filter(pk=survivor.pk).update(needs_person=True)
    if absorbed.held_by_id and survivor.status == Status.ESCALATED:
        Incident.objects.filter(pk=survivor.pk, held_by=None).update(held_by=absorbed.held_by_id)
    survivor.refresh_from_db()
    Incident.objects.filter(pk=absorbed.pk).update(merged_into=survivor, context={})
    absorbed.absorbed.update(merged_into=survivor)
    lifecycle.transition(
        absorbed.pk,
        Event.MERGED_AWAY,
        actor=actor,
        reason=recorded("It is now #%(survivor)s. %(reason)s", survivor=survivor.pk, reason=reason),
    )
    moved, _created = IncidentTriage.objects.get_or_create(
        incident=absorbed, defaults={"opened_at": now, "alerts_changed_at": now}
    )
    absorbed.alerts.update(
        incident=survivor,
        group_reason=recorded(
            "Merged from #%(absorbed)s: %(reason)s", absorbed=absorbed.pk, reason=reason
        ),
    )
    correlation_keys.move(absorbed.pk, survivor.pk)
    keywords.add({survivor.pk: keywords.of_incident(absorbed)})
    _shift(absorbed, survivor, moved.alert_count, moved.firing_count, is_news)
    trail.record(
        trail.Kind.INTAKE,
        moves.ABSORBED,
        actor,
        recorded(
            "Took the alerts of #%(absorbed)s. %(reason)s", absorbed=absorbed.pk, reason=reason
        ),
        incident_id=survivor.pk,
        context={"other": absorbed.pk},
    )


@transaction.atomic
def split(incident_id: int, alert_ids: Collection[int], *, actor: Actor) -> Incident:
    """Move some alerts to an incident of their own, and return that."""
    actions.require_access(incident_id, actor)
    lock_triage()
    incident = lifecycle.lock_one(incident_id)
    if incident.status == Status.RESOLVED:
        raise ConflictError(
            _("Incident #%(incident_id)s is resolved; only an open one can be split.")
            % {"incident_id": incident_id}
        )
    chosen = list(incident.alerts.filter(pk__in=alert_ids))
    if not chosen or len(chosen) != len(set(alert_ids)):
        raise RefusedError(
            _("Choose one or more alerts of incident #%(incident_id)s.")
            % {"incident_id": incident_id}
        )
    # Later episodes follow the latest one, so an alert moves with all its episodes.
    identities = {(alert.source_id, alert.fingerprint) for alert in chosen}
    episodes = Alert.objects.filter(
        incident=incident,
        source__in={source for source, _fingerprint in identities},
        fingerprint__in={fingerprint for _source, fingerprint in identities},
    )
    moving = [alert for alert in episodes if (alert.source_id, alert.fingerprint) in identities]
    if len(moving) == incident.triage.alert_count:
        raise RefusedError(_("Leave at least one alert in the incident."))

    reason = recorded(
        "%(actor)s split it from #%(incident_id)s.", actor=actor.name, incident_id=incident_id
    )
    new = lifecycle.open_incident(
        str(chosen[0]), actor=actor, reason=reason, environment=chosen[0].environment
    )
    Alert.objects.filter(pk__in=[a.pk for a in moving]).update(incident=new, group_reason=reason)
    _shift(incident, new, len(moving), sum(a.status == AlertStatus.FIRING for a in moving))
    IncidentTriage.objects.filter(pk__in=[incident.pk, new.pk]).update(kept_apart=True)
    moves.record(incident_id, new.pk, (alert.name for alert in moving), actor, split=True)
    keywords.add({new.pk: keywords.of_alerts(moving)})

    site = Site()
    for part in (incident, new):
        describe(part, site)
    gone = set(new.context["services"]) - set(incident.context["services"])
    keys = [f"service:{new.environment}:{service}" for service in gone]
    CorrelationKey.objects.filter(incident_id=incident_id, key__in=keys).update(incident_id=new.pk)
    if new.team_id is None:
        # So that a team which can see the one can see the other.
        new.affected_teams.add(*filter(None, [incident.team]))
    return new


def _shift(
    giver: Incident, taker: Incident, alerts: int, firing: int, is_news: bool = True
) -> None:
    now = clock.now()
    IncidentTriage.objects.get_or_create(
        incident=taker, defaults={"opened_at": now, "alerts_changed_at": now}
    )
    for incident, sign in ((giver, -1), (taker, 1)):
        IncidentTriage.objects.filter(pk=incident.pk).update(
            alert_count=F("alert_count") + sign * alerts,
            firing_count=F("firing_count") + sign * firing,
            alerts_changed_at=now,
            has_news=is_news or F("has_news"),
        )
        queue.enqueue(stages.TRIAGE, incident.pk)
