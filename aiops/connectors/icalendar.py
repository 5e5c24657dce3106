"""An iCalendar feed, such as a schedule of PagerDuty or Google Calendar. Its address is secret."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import islice
from typing import Annotated, Any

import icalendar
import recurring_ical_events
from django.utils.translation import gettext as _
from pydantic import BeforeValidator, HttpUrl

from aiops.connectors import sending
from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.types import Schema

_MOST_BYTES = 8 * 1024 * 1024
_MOST_EVENTS = 5000


class Config(Schema):
    """The address is all that it needs."""


class Secrets(Schema):
    url: Annotated[
        HttpUrl, BeforeValidator(lambda url: re.sub("^webcals?:", "https:", str(url).strip()))
    ]


@dataclass(frozen=True)
class Event:
    start: datetime
    end: datetime
    summary: str
    # The email addresses of those who have not declined.
    attendees: tuple[str, ...]


def fetch(connection: Connection, start: datetime, end: datetime, zone: tzinfo) -> list[Event]:
    url = str(Secrets.model_validate(connection.secrets()).url)
    body = sending.send("GET", url, max_bytes=_MOST_BYTES, follow_redirects=True).content
    if len(body) > _MOST_BYTES:
        raise ConnectorError(_("The calendar is larger than 8 MB."))
    return events_in(body, start, end, zone)


def events_in(body: bytes, start: datetime, end: datetime, zone: tzinfo) -> list[Event]:
    """Recurring events are spelt out. `zone` is that of whole days, and of times that name none."""
    try:
        calendar = icalendar.Calendar.from_ical(body)
        if calendar.name != "VCALENDAR":
            raise ValueError(calendar.name)
        # The library can then tell when a day begins.
        found = recurring_ical_events.of(calendar).between(
            start.astimezone(zone), end.astimezone(zone)
        )
        standing = (each for each in found if str(each.get("STATUS")).upper() != "CANCELLED")
        events = [_event(each, zone) for each in islice(standing, _MOST_EVENTS + 1)]
    # The libraries raise whatever a malformed file happens to cause, and quote its text.
    except Exception as error:  # noqa: BLE001
        raise ConnectorError(
            _("This is not an iCalendar file that can be read (%(name)s).")
            % {"name": type(error).__name__}
        ) from None
    if len(events) > _MOST_EVENTS:
        raise ConnectorError(_("The calendar has too many events."))
    return [event for event in events if event.start < event.end]


def _event(component: Any, zone: tzinfo) -> Event:
    coming = (it for it in component.attendees if it.params.get("PARTSTAT") != "DECLINED")
    return Event(
        _moment(component.start, zone),
        _moment(component.end, zone),
        str(component.get("SUMMARY", "")),
        tuple(attendee.lower().removeprefix("mailto:") for attendee in coming),
    )


def _moment(value: date, zone: tzinfo) -> datetime:
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


def _test(connection: Connection) -> str:
    now = clock.now()
    events = fetch(connection, now, now + timedelta(days=30), UTC)
    return _("Events in the next 30 days: %(count)s.") % {"count": len(events)}


KIND = ConnectionKind("icalendar", Config, Secrets, _test)
