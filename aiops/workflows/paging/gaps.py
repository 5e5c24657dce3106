"""Tells somebody who can mend it, beforehand, where a page would find nobody."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils.translation import gettext as _

from aiops.connectors.cards import Card
from aiops.core import clock
from aiops.core.language import site, site_time
from aiops.core.roles import Role
from aiops.jobs.queue import JobKind, Queue
from incidents.notify import coverage
from incidents.notify.coverage import Flag
from incidents.notify.models import Channel, Route
from incidents.oncall.models import Member, Schedule
from incidents.states import Severity
from learning import notices
from learning.models import DigestSettings, Notice
from learning.models.digests import TAKES_NOTICES
from learning.sections import Line, Section

WARN = JobKind("oncall.warn", Queue.INVESTIGATION, every=timedelta(hours=1))
# Each trouble is told once a week, and once more when it is this near.
_SOON = timedelta(days=1)
# In one notice. The rest go into the next.
_MOST = 50


def warn() -> None:
    """Only by day: a page falls to the next level anyway, so this is worth nobody's sleep."""
    now, settings = clock.now(), DigestSettings.load()
    for schedule in Schedule.objects.filter(levels__isnull=False).distinct():
        if _is_day(now.astimezone(ZoneInfo(schedule.time_zone)), settings):
            members = Member.objects.filter(rotation__schedule=schedule).values("user")
            followed = schedule.feed_shifts.values("user")
            people = User.objects.filter(Q(pk__in=members) | Q(pk__in=followed))
            flags = partial(coverage.schedule_flags, schedule, now)
            _tell(f"schedule {schedule.pk}", flags, people, now)
    if _is_day(now.astimezone(ZoneInfo(site.time_zone)), settings):
        flags_of_routes = partial(coverage.route_flags, Route.objects.all())
        _tell("routes", flags_of_routes, User.objects.none(), now)


def _is_day(local: datetime, settings: DigestSettings) -> bool:
    night = (settings.night_ends - settings.night_starts) % 24
    return (local.hour - settings.night_starts) % 24 >= night


@transaction.atomic
def _tell(
    what: str, flags: Callable[[], Iterable[Flag]], people: QuerySet[User], now: datetime
) -> None:
    """A notice's subject lists the troubles that were new in it."""
    heading = f"on-call warning {now:%G-W%V} {what}:"
    if not (troubles := {_key(flag, now) for flag in flags()}):
        return
    told = Notice.objects.filter(subject__startswith=heading).values_list("subject", flat=True)
    if new := troubles.difference(*(subject.removeprefix(heading).split() for subject in told)):
        subject = " ".join([heading, *sorted(new)[:_MOST]])
        notices.post(subject, _channels(people), lambda: _card(flags()))


def _key(flag: Flag, now: datetime) -> str:
    return flag.about + ("-soon" if (flag.starts_at or now) < now + _SOON else "")


def _channels(people: QuerySet[User]) -> list[Channel]:
    """The admins' or else those of the people, who can override, or else the digest's."""
    admins = User.objects.filter(Q(is_superuser=True) | Q(profile__role=Role.ADMIN))
    working = Channel.objects.in_service().filter(TAKES_NOTICES, failing_since=None)
    firsts = working.order_by("user_id", F("after").asc(nulls_first=True), "pk").distinct("user_id")
    return (
        list(firsts.filter(user__in=admins))
        or list(firsts.filter(user__in=people))
        or notices.digest_channels()
    )


def _card(flags: Iterable[Flag]) -> Card:
    lines = [
        Line(f"{it.text} ({site_time(it.starts_at)})" if it.starts_at else it.text, it.where)
        for it in flags
    ]
    return notices.card_of(
        _("A page could find nobody"),
        "/on-call/",
        _("Add an override, or mend the rotation or the channel."),
        [Section(_("On call"), lines)],
        Severity.INFO,
    )
