"""The hours of the week to which a rotation is restricted, written as `mon-fri 18:00-09:00`."""

import re
from dataclasses import dataclass
from datetime import timedelta

from django.utils.translation import gettext as _

_DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_DAY = timedelta(days=1)
_HOURS = re.compile(r"(\d\d?):([0-5]\d) ?[-–] ?(\d\d?):([0-5]\d)$", re.ASCII)


@dataclass(frozen=True)
class Restriction:
    # The days on which it begins; Monday is 0.
    days: frozenset[int]
    # By the wall clock, from that day's midnight. `end` can be on the next day.
    start: timedelta
    end: timedelta


def parse_restriction(text: object) -> Restriction:
    """Days, hours or both. Hours that do not end after they begin end on the next day."""
    written = " ".join(str(text).lower().split())
    hours = _HOURS.search(written)
    days = written[: hours.start()].strip() if hours else written
    start = end = timedelta(0)
    if hours:
        start = timedelta(hours=int(hours[1]), minutes=int(hours[2]))
        end = timedelta(hours=int(hours[3]), minutes=int(hours[4]))
    chosen = _days(days) if days else frozenset(range(7))
    if not (written and chosen) or start >= _DAY or end > _DAY:
        raise ValueError(
            _("%(text)r is not a restriction; write it as mon-fri 18:00-09:00, or as sat,sun")
            % {"text": text}
        )
    return Restriction(chosen, start, end if end > start else end + _DAY)


def _days(text: str) -> frozenset[int]:
    """Empty if a day is not known."""
    days: set[int] = set()
    for part in text.split(","):
        ends = [_day(name.strip()) for name in re.split("[-–]", part)]
        if -1 in ends or len(ends) > 2:
            return frozenset()
        days |= {(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)}
    return frozenset(days)


def _day(name: str) -> int:
    return next((n for n, day in enumerate(_DAYS) if len(name) > 2 and day.startswith(name)), -1)
