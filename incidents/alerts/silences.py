from datetime import timedelta

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock
from aiops.core.durations import format_duration
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.roles import Actor
from incidents import actions
from incidents.alerts.matchers import Matcher, Matchers, parse_matchers
from incidents.alerts.models import Alert, AlertStatus, Silence
from incidents.alerts.senders import LabelMapping
from incidents.states import Severity

MOST_SILENCED = 50
LONGEST = timedelta(days=30)


@transaction.atomic
def silence_incident(
    incident_id: int, *, actor: Actor, duration: timedelta, comment: str
) -> list[Silence]:
    """For a time, the alerts that now fire in this incident neither reopen it nor open another."""
    actions.require_access(incident_id, actor)
    if not timedelta(0) < duration <= LONGEST:
        raise RefusedError(_("A silence lasts at most %(days)s days.") % {"days": LONGEST.days})
    firing = Alert.objects.filter(incident=incident_id, status=AlertStatus.FIRING)
    alerts = list(firing.select_related("source")[: MOST_SILENCED + 1])
    if not alerts:
        raise RefusedError(_("None of the incident's alerts is firing."))
    if len(alerts) > MOST_SILENCED:
        raise RefusedError(
            _(
                "Over %(most_silenced)s alerts are firing. Make it a known issue, or ask an admin "
                "for a silence with matchers."
            )
            % {"most_silenced": MOST_SILENCED}
        )
    now, silences = clock.now(), []
    for alert in alerts:
        silence = Silence(
            source_id=alert.source_id,
            matchers=str(_matchers_of(alert)),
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
    return Silence.objects.bulk_create(silences)


def _matchers_of(alert: Alert) -> Matchers:
    """The same alert from either half of a Prometheus pair, for as long as it gets no worse."""
    left_out = {"severity", *LabelMapping.model_validate(alert.source.label_mapping).replica}
    labels = {"alertname": alert.name} | alert.labels
    same = [Matcher(name, "=", value) for name, value in labels.items() if name not in left_out]
    graver = Severity.values[Severity(alert.severity).rank + 1 :]
    return Matchers([*same, *(Matcher("severity", "!=", severity) for severity in graver)])
