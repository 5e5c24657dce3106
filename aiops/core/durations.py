"""Durations as Prometheus writes them: 30s, 5m, 1h30m, 7d. People may spell the unit: 2 hours.

The libraries that read these are lenient: they take a bare 30 for seconds, which we refuse.
"""

import re
from contextlib import suppress
from datetime import timedelta
from typing import Annotated

from django.utils import dateparse
from django.utils.translation import gettext as _
from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

# A longer one could overflow once it is added to a time.
MOST_DAYS = 36_500

_UNITS = {
    "w": timedelta(weeks=1),
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
    "ms": timedelta(milliseconds=1),
}
_PART = re.compile(r"(\d{1,6}(?:\.\d+)?) *(ms|[wdhms]) *")
# Each begins with the letter of its unit.
_SPELLED = re.compile(r"(?<![a-z])(week|day|hour|hr|minute|min|second|sec)s?(?![a-z])")


def parse_duration(value: object) -> timedelta:
    with suppress(OverflowError):
        if (duration := _read(value)).days <= MOST_DAYS:
            return duration
    raise ValueError(_("a duration is at most %(days)s days") % {"days": f"{MOST_DAYS:,}"})


def _read(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = _SPELLED.sub(lambda word: word[0][0], str(value).strip().lower())
    if text == "0":
        return timedelta(0)
    # JSON Schema shows a default as PT2H, and a client may send that back.
    if (
        re.fullmatch(r"p(t?\d{1,6}[dhms])+", text)
        and (iso := dateparse.parse_duration(text.upper())) is not None
    ):
        return iso
    if not text or _PART.sub("", text):
        raise ValueError(
            _("%(value)r is not a duration; write it with a unit, as 30s, 5m or 1h30m")
            % {"value": value}
        )
    return sum((float(count) * _UNITS[unit] for count, unit in _PART.findall(text)), timedelta(0))


def format_duration(duration: timedelta) -> str:
    parts = []
    for unit in ("d", "h", "m", "s", "ms"):
        count, duration = divmod(duration, _UNITS[unit])
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration, when_used="json"),
    WithJsonSchema({"type": "string", "examples": ["30s", "5m", "1h30m"]}),
]
