"""Making, extending and ending silences, and who may."""

from collections.abc import Callable
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock
from aiops.core.durations import format_duration
from aiops.core.errors import ConflictError, ForbiddenError, RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.roles import Actor, Role
from incidents import actions
from incidents.alerts import forwarding
from incidents.alerts.matchers import Matcher, Matchers, parse_matchers
from incidents.alerts.models import Alert, AlertStatus, Silence
from incidents.alerts.senders import LabelMapping
from incidents.catalog.models import Service, Team
from incidents.models import Incident
from incidents.notify import announcing
from incidents.states import Severity

MOST_SILENCED = 50
LONGEST = timedelta(days=30)
# Of a confined person's firing alerts, to find the other people's silences that cover them.
_MOST_COMPARED = 1000


@transaction.atomic
def make(matchers: str, duration: timedelta, comment: str, *, actor: Actor) -> Silence:
    actor.require(Role.RESPONDER)
    _check_length(duration)
    now = clock.now()
    silence = Silence(
        matchers=str(parse_matchers(matchers)),
        starts_at=now,
        ends_at=now + duration,
        comment=redact(comment),
        created_by=actor.name,
    )
    try:
        silence.clean()
    except ValidationError as error:
        raise RefusedError(" ".join(error.messages)) from None
    if not ownership(actor)(silence):
        raise ForbiddenError(
            _('Name one of your teams, as in team="shop", or one of their services.')
        )
    silence.save()
    summary = recorded(
        "Silenced %(matchers)s for %(duration)s. %(comment)s",
        matchers=silence.matchers,
        duration=format_duration(duration),
        comment=silence.comment,
    )
    _changed(silence, "silenced", actor, summary.strip())
    return silence


@transaction.atomic
def extend(silence_id: int, duration: timedelta, *, actor: Actor) -> Silence:
    silence = _lock_for(silence_id, actor)
    if silence.state == "ended":
        raise ConflictError(_("This silence has ended. Make a new one."))
    _check_length(duration)
    silence.ends_at += duration
    _check_length(silence.ends_at - max(clock.now(), silence.starts_at))
    silence.save(update_fields=["ends_at"])
    summary = recorded(
        "Extended the silence %(matchers)s by %(duration)s.",
        matchers=silence.matchers,
        duration=format_duration(duration),
    )
    _changed(silence, "silence_extended", actor, summary)
    return silence


@transaction.atomic
def end(silence_id: int, *, actor: Actor) -> Silence:
    silence = _lock_for(silence_id, actor)
    if silence.state != "ended":
        silence.ends_at = clock.now()
        silence.starts_at = min(silence.starts_at, silence.ends_at)
        silence.save(update_fields=["starts_at", "ends_at"])
        summary = recorded("Ended the silence %(matchers)s.", matchers=silence.matchers)
        _changed(silence, "silence_ended", actor, summary)
        announcing.review()
    return silence


def visible_to(actor: Actor) -> QuerySet[Silence]:
    """Somebody who is confined sees their teams' own, and those that cover their alerts."""
    silences = Silence.objects.select_related("source__alertmanager")
    if actor.team_ids is None:
        return silences
    theirs = Incident.objects.visible_to(actor).open()
    firing = list(
        Alert.objects.filter(incident__in=theirs, status=AlertStatus.FIRING)[:_MOST_COMPARED]
    )
    is_own, now = ownership(actor), clock.now()
    shown = [
        silence.pk
        for silence in Silence.objects.all()
        if is_own(silence) or (silence.ends_at > now and any(covers(silence, a) for a in firing))
    ]
    return silences.filter(pk__in=shown)


def covers(silence: Silence, alert: Alert) -> bool:
    labels = alert.labels if silence.external_id else alert.matched_labels()
    same_source = silence.source_id in (None, alert.source_id)
    return same_source and parse_matchers(silence.matchers).matches(labels)


def ownership(actor: Actor) -> Callable[[Silence], bool]:
    """Tells whether a silence stays within the actor's teams."""
    if (team_ids := actor.team_ids) is None:
        return lambda silence: True
    teams = Team.objects.filter(pk__in=team_ids).values_list("name", flat=True)
    # A matcher cannot tell their service from another team's of the same name.
    others = Service.objects.exclude(team__in=team_ids).values("name")
    services = Service.objects.filter(team__in=team_ids).exclude(name__in=others)
    own = {Matcher("team", "=", name) for name in teams}
    own |= {Matcher("service", "=", name) for name in services.values_list("name", flat=True)}
    silenced = Incident.objects.visible_to(actor).filter(pk__in=Silence.objects.values("incident"))
    incidents = set(silenced.values_list("pk", flat=True))
    return lambda silence: (
        silence.incident_id in incidents or not own.isdisjoint(parse_matchers(silence.matchers))
    )


def is_read_only(silence: Silence) -> bool:
    """It was made in an Alertmanager to which there is no write connection."""
    return bool(silence.external_id) and not forwarding.writers_for(silence.source)


@transaction.atomic
def silence_incident(
    incident_id: int, *, actor: Actor, duration: timedelta, comment: str
) -> list[Silence]:
    """For a time, the alerts that now fire in this incident neither reopen it nor open another."""
    actions.require_access(incident_id, actor)
    _check_length(duration)
    firing = Alert.objects.filter(incident=incident_id, status=AlertStatus.FIRING)
    alerts = list(firing.select_related("source")[: MOST_SILENCED + 1])
    if not alerts:
        raise RefusedError(_("None of the incident's alerts is firing."))
    if len(alerts) > MOST_SILENCED:
        raise RefusedError(
            _(
                "Over %(most_silenced)s alerts are firing. Make it a known issue, or make a "
                "silence with matchers."
            )
            % {"most_silenced": MOST_SILENCED}
        )
    now, silences = clock.now(), []
    for alert in alerts:
        silence = Silence(
            source=alert.source,
            incident_id=incident_id,
            matchers=str(_matchers_of(alert)),
            forwarded_matchers=str(_own_labels_of(alert)),
            starts_at=now,
            ends_at=now + duration,
            comment=redact(comment).strip()
            or recorded("From incident #%(incident_id)s", incident_id=incident_id),
            created_by=actor.name,
        )
        parse_matchers(silence.matchers)
        silences.append(silence)
    summary = recorded(
        "Silenced the firing alerts for %(duration)s. %(comment)s",
        duration=format_duration(duration),
        comment=comment,
    ).strip()
    trail.record(trail.Kind.RESPONSE, "silenced", actor, summary, incident_id=incident_id)
    for silence in Silence.objects.bulk_create(silences):
        forwarding.request(silence)
    return silences


def _check_length(duration: timedelta) -> None:
    if duration <= timedelta(0):
        raise RefusedError(_("Give a time such as 30m, 2h or 1d."))
    if duration > LONGEST:
        raise RefusedError(_("A silence lasts at most %(days)s days.") % {"days": LONGEST.days})


def _lock_for(silence_id: int, actor: Actor) -> Silence:
    actor.require(Role.RESPONDER)
    silence = Silence.objects.select_for_update().filter(pk=silence_id).first()
    if silence is None or not ownership(actor)(silence):
        raise ForbiddenError(_("This silence does not belong to your teams alone."))
    if is_read_only(silence):
        raise ConflictError(
            _("It was made in Alertmanager. Change it there, or add a write connection to it.")
        )
    return silence


def _changed(silence: Silence, event: str, actor: Actor, summary: str) -> None:
    trail.record(
        trail.Kind.RESPONSE, event, actor, summary, incident_id=silence.incident_id, subject=silence
    )
    forwarding.request(silence)


def _own_labels_of(alert: Alert) -> Matchers:
    replica = LabelMapping.model_validate(alert.source.label_mapping).replica
    return Matchers(Matcher(k, "=", v) for k, v in alert.labels.items() if k not in replica)


def _matchers_of(alert: Alert) -> Matchers:
    """The same alert from either half of a Prometheus pair, for as long as it gets no worse."""
    left_out = {"severity", *LabelMapping.model_validate(alert.source.label_mapping).replica}
    labels = {"alertname": alert.name} | alert.labels
    same = [Matcher(name, "=", value) for name, value in labels.items() if name not in left_out]
    graver = Severity.values[Severity(alert.severity).rank + 1 :]
    return Matchers([*same, *(Matcher("severity", "!=", severity) for severity in graver)])
