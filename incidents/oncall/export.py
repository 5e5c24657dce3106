"""Shifts as an iCalendar file."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import icalendar
from django.conf import settings
from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from aiops.core.secrets import hash_token
from incidents.oncall.models import Schedule
from incidents.oncall.resolver import spans_of
from incidents.oncall.shifts import shifts_of

_BEHIND, _AHEAD = timedelta(days=31), timedelta(days=92)


def as_icalendar(
    title: str, schedules: Iterable[Schedule], now: datetime, only: int | None = None
) -> bytes:
    """An event for each person and shift or, with `only`, for that user's."""
    calendar = icalendar.Calendar(version="2.0", prodid="-//AIOps//On call//EN")
    calendar.add("x-wr-calname", title)
    today = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    for schedule in schedules:
        past = shifts_of(schedule, today - _BEHIND, today)
        spans = spans_of([*past, *shifts_of(schedule, today, today + _AHEAD)])
        users = User.objects.in_bulk({span.user for span in spans})
        url = settings.PUBLIC_URL + schedule.get_absolute_url()
        for span in (each for each in spans if only in (None, each.user)):
            event, who = icalendar.Event(), {"user": users[span.user], "schedule": schedule}
            event.add("uid", hash_token(f"{url} {span.user} {span.start.timestamp()}")[:32])
            event.add("dtstamp", now.astimezone(UTC))
            event.add("dtstart", span.start.astimezone(UTC))
            event.add("dtend", span.end.astimezone(UTC))
            event.add("summary", _("On call: %(user)s (%(schedule)s)") % who)
            event.add("url", url)
            # Being on call does not make somebody busy.
            event.add("transp", "TRANSPARENT")
            calendar.add_component(event)
    return calendar.to_ical()
