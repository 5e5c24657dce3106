"""What somebody takes on with a shift. It is sent to them as the shift starts."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Case, F, Q, When
from django.utils import timezone
from django.utils.translation import gettext as _

from aiops.accounts.access import actor_for
from aiops.connectors.cards import Card
from aiops.core import clock
from aiops.core.language import site_time
from aiops.core.roles import Actor
from aiops.jobs.queue import JobKind, Queue
from incidents.alerts import silences
from incidents.alerts.models import Silence
from incidents.followups.models import FollowUp
from incidents.models import Incident
from incidents.notify.models import Channel, KnownIssue
from incidents.notify.transports import BY_PHONE
from incidents.oncall.models import Schedule
from incidents.oncall.resolver import spans_of
from incidents.oncall.shifts import shifts_of
from incidents.states import Severity, Status
from learning import notices
from learning.models import Notice
from learning.models.digests import TAKES_NOTICES
from learning.sections import Line, Section

SEND = JobKind("handover.send", Queue.NOTIFICATION, every=timedelta(minutes=1))
# Of each kind.
MOST = 100
DUE_WITHIN = timedelta(days=7)
# After an outage, a shift that began up to this long ago still gets its hand-over.
_LATEST = timedelta(hours=1)


@dataclass(frozen=True)
class Handover:
    # The gravest first. The others come in the order in which they are due.
    open: list[Incident]
    open_count: int
    snoozed: list[Incident]
    silences: list[Silence]
    follow_ups: list[FollowUp]
    known_issues: list[KnownIssue]


def handover_for(actor: Actor) -> Handover:
    now, visible = clock.now(), Incident.objects.visible_to(actor)
    states = [status for status in Status if status != Status.RESOLVED]
    incidents = visible.filter(status__in=states).select_related("team", "assignee", "held_by")
    awake = incidents.exclude(snoozed_until__gt=now)
    gravity = Case(*(When(severity=severity, then=-severity.rank) for severity in Severity))
    due = FollowUp.objects.open_for(actor).filter(due_on__lte=timezone.localdate(now + DUE_WITHIN))
    waking = KnownIssue.objects.active().filter(incident__in=visible, until__lte=now + DUE_WITHIN)
    return Handover(
        open=list(awake.defer("context").order_by(gravity, "-pk")[:MOST]),
        open_count=awake.count(),
        snoozed=list(incidents.filter(snoozed_until__gt=now).order_by("snoozed_until")[:MOST]),
        silences=list(
            silences.visible_to(actor).filter(ends_at__gt=now).order_by("ends_at")[:MOST]
        ),
        follow_ups=list(due[:MOST]),
        known_issues=list(waking.select_related("incident").order_by("until")[:MOST]),
    )


def send_due() -> None:
    now = clock.now()
    for schedule in Schedule.objects.all():
        shifts = shifts_of(schedule, now - _LATEST, now + _LATEST)
        for span in spans_of(shifts):
            # One that starts with the window had begun before it.
            if now - _LATEST < span.start <= now < span.end:
                _send(schedule, span.user, span.start)


@transaction.atomic
def _send(schedule: Schedule, user_id: int, start: datetime) -> None:
    """Once, to the first of their channels that can show a text, or else to their phone."""
    subject = f"hand-over to {user_id} at {int(start.timestamp())}"
    own = Channel.objects.in_service().filter(TAKES_NOTICES | Q(kind__in=BY_PHONE), user=user_id)
    intrusion = Case(
        *(When(kind=kind, then=rank) for rank, kind in enumerate(BY_PHONE)), default=-1
    )
    by_preference = own.order_by(
        intrusion, F("failing_since").desc(nulls_first=True), F("after").asc(nulls_first=True), "pk"
    )
    if (channel := by_preference.first()) and not Notice.objects.filter(subject=subject).exists():
        handover = handover_for(actor_for(User.objects.get(pk=user_id)))
        notices.post(subject, [channel], lambda: _card(schedule, handover))


def _card(schedule: Schedule, handover: Handover) -> Card:
    def until(thing: object, moment: datetime | None) -> Line:
        told = {"what": str(thing)[:200], "until": site_time(moment) if moment else "?"}
        return Line(_("%(what)s, until %(until)s") % told)

    due = [
        *(Line(f"{it.title} ({it.owner or '?'})", str(it.due_on)) for it in handover.follow_ups),
        *(until(issue, issue.until) for issue in handover.known_issues),
    ]
    sections = [
        Section(
            _("Open incidents"),
            [Line(str(it)[:200], it.get_severity_display()) for it in handover.open],
        ),
        Section(_("Snoozed"), [until(it, it.snoozed_until) for it in handover.snoozed]),
        Section(_("Silences"), [until(it, it.ends_at) for it in handover.silences]),
        Section(_("Due"), due),
    ]
    counts = {
        "open": handover.open_count,
        "snoozed": len(handover.snoozed),
        "silenced": len(handover.silences),
        "due": len(due),
    }
    return notices.card_of(
        _("Your shift in %(schedule)s has started") % {"schedule": schedule},
        "/on-call/hand-over/",
        _("Open: %(open)s. Snoozed: %(snoozed)s. Silences: %(silenced)s. Due: %(due)s.") % counts,
        sections,
        Severity.INFO,
    )
