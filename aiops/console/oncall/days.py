"""Lays shifts out day by day, on the reader's clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from django.utils import dateformat, timezone
from django.utils.translation import gettext as _

from aiops.queries.oncall import Duty

_COLOURS = 6


@dataclass(frozen=True)
class Bar:
    duty: Duty
    # In per cent of its day, as text that no locale touches.
    left: str
    width: str
    colour: int
    # It does not come over from the day before.
    begins: bool


@dataclass(frozen=True)
class Day:
    date: date
    bars: list[Bar]
    # Where the present is, if it is in this day.
    now: str


def midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time())).astimezone(UTC)


def when(moment: datetime) -> str:
    # Translators: a date format of Django's, here for "Sat Jan 2, 08:00".
    return dateformat.format(timezone.localtime(moment), _("D M j, H:i"))


def lay_out(duties: Sequence[Duty], first: date, days: int, now: datetime) -> list[Day]:
    people = sorted({duty.users[0].pk for duty in duties if duty.users})
    return [_day(duties, first + timedelta(days=n), people, now) for n in range(days)]


def _day(duties: Sequence[Duty], day: date, people: list[int], now: datetime) -> Day:
    start, end = midnight(day), midnight(day + timedelta(days=1))

    def share(length: timedelta) -> str:
        return f"{length / (end - start):.2%}"

    bars = [
        Bar(
            duty,
            share(max(duty.starts_at, start) - start),
            share(min(duty.ends_at, end) - max(duty.starts_at, start)),
            people.index(duty.users[0].pk) % _COLOURS if duty.users else 0,
            duty.starts_at > start,
        )
        for duty in duties
        if duty.starts_at < end and duty.ends_at > start
    ]
    return Day(day, bars, share(now - start) if start <= now < end else "")
