"""Follows outside calendars. If one cannot be read, what it last said stays in force."""

import re
from collections import defaultdict
from datetime import timedelta
from zoneinfo import ZoneInfo

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from aiops.connectors import icalendar
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.core import clock
from aiops.core.redaction import redact
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.oncall.models import FeedShift, Schedule

READ_ALL = JobKind("oncall.read_feeds", Queue.NOTIFICATION, every=timedelta(minutes=5))
# Not among the pages, which must not wait for a slow calendar.
READ = JobKind("oncall.read_feed", Queue.INVESTIGATION)

_BEHIND, _AHEAD = timedelta(days=7), timedelta(days=92)
# What parts the names in a title such as "On Call - Ada Lovelace - Primary" or "[L1] ada, bo".
_BETWEEN_NAMES = re.compile(r"\s[-–—]\s|[:：,，;/|&+()\[\]<>]|\band\b|\bon[- ]?call\b")


def read_all() -> None:
    followed = Schedule.objects.exclude(feed=None).values_list("pk", flat=True)
    queue.enqueue_all(READ.job(pk, clock.now()) for pk in followed)


def read(schedule_id: int) -> None:
    schedule, now = Schedule.objects.filter(pk=schedule_id).first(), clock.now()
    if schedule is None or schedule.feed is None:
        return
    still_followed = Schedule.objects.filter(pk=schedule_id, feed=schedule.feed)
    with guarded(read_only=True) as guard:
        try:
            zone = ZoneInfo(schedule.time_zone)
            events = icalendar.fetch(schedule.feed, now - _BEHIND, now + _AHEAD, zone)
        except ConnectorError as error:
            problem = _("Its feed cannot be read, so what it last said is used. %(error)s")
            still_followed.update(feed_problem=problem % {"error": guard.scrub(str(error))})
            return
    directory = _directory()
    named = [(event, _users_of(event, directory)) for event in events]
    unknown = sorted({it.summary[:60] for it, users in named if not users and it.end > now})
    problem = _("No user is known for these events of its feed: %(events)s")
    problem = redact(problem % {"events": "; ".join(unknown[:5])}) if unknown else ""
    with transaction.atomic():
        if still_followed.update(feed_read_at=now, feed_problem=problem.replace("\0", "")):
            schedule.feed_shifts.all().delete()
            FeedShift.objects.bulk_create(
                FeedShift(schedule=schedule, user_id=user, starts_at=it.start, ends_at=it.end)
                for it, users in named
                for user in users
            )


def forget(schedule: Schedule) -> None:
    schedule.feed_shifts.all().delete()
    Schedule.objects.filter(pk=schedule.pk).update(feed_read_at=None, feed_problem="")


def _directory() -> dict[str, int]:
    """User ids by user name, email address and full name. A name that two share is left out."""
    bearers = defaultdict(set)
    # Somebody who has left keeps a name only if nobody else has it.
    for user in User.objects.order_by("-is_active"):
        for name in filter(None, (user.username, user.email, user.get_full_name())):
            if user.is_active or name.casefold() not in bearers:
                bearers[name.casefold()].add(user.pk)
    return {name: ids.pop() for name, ids in bearers.items() if len(ids) == 1}


def _users_of(event: icalendar.Event, directory: dict[str, int]) -> set[int]:
    """The title comes before the guests, among whom Google lists whoever made the event."""
    parts = _BETWEEN_NAMES.split(event.summary.casefold())
    titled = [part.strip().removeprefix("@") for part in parts]
    in_title, invited = (
        {directory[name] for name in names if name in directory}
        for names in (titled, event.attendees)
    )
    return in_title & invited or in_title or invited
