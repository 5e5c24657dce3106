"""Reads a time however it is spelt, and never guesses between two readings."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Literal

from dateutil import parser, tz

DateOrder = Literal["dmy", "mdy", "ymd"]

_EPOCH = re.compile(r"(\d{9,10})(?:\.\d+|\d{3})?")
# A spreadsheet's date without its format. It counts from 1900 or from 1904.
_SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")
_YEAR_FIRST = re.compile(r"\d{4}")
_ORDERS = {"dmy": (True, False), "mdy": (False, False), "ymd": (False, True)}
_CHINESE = str.maketrans({"年": "-", "月": "-", "日": " "})
# A part that the text lacks is taken from the default, so two defaults give it away.
_DEFAULTS = [datetime(year, n, n, tzinfo=UTC).replace(tzinfo=None) for n, year in [(1, 4), (3, 8)]]


@dataclass(frozen=True)
class TimeReader:
    # For times that name no zone.
    zone: tzinfo = UTC
    order: DateOrder | None = None

    def read(self, text: str) -> datetime:
        if epoch := _EPOCH.fullmatch(text):
            return datetime.fromtimestamp(int(epoch[1]), UTC)
        if _SERIAL.fullmatch(text):
            raise ValueError(f"{text!r} is a spreadsheet's day number; format the column as a date")
        orders = ["ymd"] if _YEAR_FIRST.match(text) else [self.order] if self.order else _ORDERS
        try:
            readings = [
                {self._parse(text, order, default) for default in _DEFAULTS} for order in orders
            ]
        except (ValueError, OverflowError, ArithmeticError):
            raise ValueError(
                f"{text[:60]!r} is not a time like 2026-03-10 08:15:00+01:00"
            ) from None
        if any(len(times) > 1 for times in readings):
            raise ValueError(f"{text[:60]!r} lacks the year, the month or the day")
        time, *others = set.union(*readings)
        if others:
            raise ValueError(f"{text!r} can be read as several dates; say which with --date-order")
        return time

    def _parse(self, text: str, order: str, default: datetime) -> datetime:
        day_first, year_first = _ORDERS[order]
        # dateutil reads GMT+8 as POSIX does, as 8 hours behind; people mean ahead.
        text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text[:100].translate(_CHINESE))
        time = parser.parse(
            text, default=default, dayfirst=day_first, yearfirst=year_first, tzinfos=_zone
        )
        return time.replace(tzinfo=time.tzinfo or self.zone).astimezone(UTC)


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return tz.tzoffset(name, offset)
    if name:
        raise ValueError("An abbreviation such as CST stands for several zones.")
    return None
