"""Finds when each line of a log was written."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from typing import Self

from aiops.core.registry import integrations
from incidents.evidence.log_templates import Line

_CLOCK = r"\d\d:\d\d:\d\d"
_ISO = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]{_CLOCK}(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d\b| UTC)?"
_EPOCH = re.compile(r'"(?:ts|time|timestamp)": ?(\d{10})(\.\d+|\d{3})?\b')
# Each as strptime reads it. The integrations add those of their own programs.
_COMMON = {
    rf"^[A-Z][a-z]{{2}} [ \d]\d {_CLOCK}": "%b %d %H:%M:%S",
    rf"\d\d/[A-Z][a-z]{{2}}/\d{{4}}:{_CLOCK} [+-]\d{{4}}": "%d/%b/%Y:%H:%M:%S %z",
}
# A line with no time is this close to the one that it belongs to, stack trace and all.
_LONGEST_ENTRY = 200


class Log:
    """Lines in the order of their writing. Each is dated only when its time is asked for."""

    def __init__(self, lines: list[str], written: datetime | None = None) -> None:
        self.lines, self._written = lines, written
        self._times: dict[int, float | None] = {}

    @classmethod
    def of_dated(cls, lines: Iterable[Line]) -> Self:
        entries = sorted(lines, key=lambda line: line[0] or 0)
        dated = [(at, line) for at, text in entries for line in text.split("\n")]
        log = cls([text for _, text in dated])
        log._times = dict(enumerate(at for at, _ in dated))
        return log

    def time_of(self, index: int) -> float | None:
        """A line with no time belongs to the one before, but the last ones to the last write."""
        if (own := self._own_time(index)) is not None:
            return own
        ending = range(index + 1, len(self.lines))
        if self._written and len(ending) < 30 and not any(map(self._own_time, ending)):
            return self._written.timestamp()
        earlier = range(index - 1, max(index - _LONGEST_ENTRY, -1), -1)
        return next(filter(None, map(self._own_time, earlier)), None)

    def index_at(self, at: float) -> int:
        """Of the first line since then."""
        return bisect_left(range(len(self.lines)), at, key=lambda i: self.time_of(i) or 0)

    def _own_time(self, index: int) -> float | None:
        if index not in self._times:
            self._times[index] = (
                time_in(self.lines[index], self._written) if self._written else None
            )
        return self._times[index]


def dated_lines(text: str, written: datetime) -> Iterator[Line]:
    """A line without a time, as in a stack trace, belongs to the line before it."""
    at = None
    for line in text.split("\n"):
        at = time_in(line, written) or at
        yield at, line


def time_in(line: str, written: datetime) -> float | None:
    """`written` is the file's last write, in its machine's zone: it supplies zone and year."""
    line = line[:300]
    with suppress(ValueError, OverflowError):
        if found := _EPOCH.search(line):
            return float(f"{found[1]}.{(found[2] or '0').lstrip('.')}")
        # A message may quote a time in another format, so the first in the line counts.
        if not (found := _formats()[0].search(line)):
            return None
        if found.lastgroup == "iso":
            text = found[0].replace("/", "-").replace(" UTC", "Z")
            time = datetime.fromisoformat(text[:19] + text[19:].replace(" ", ""))
        else:
            time = _parsed(found[0], _formats()[1][found.lastgroup or ""], written)
        return time.replace(tzinfo=time.tzinfo or written.tzinfo).timestamp()
    return None


def _parsed(text: str, form: str, written: datetime) -> datetime:
    if "%y" in form.lower():
        return datetime.strptime(text, form)  # noqa: DTZ007 - the caller gives it the file's zone
    time = datetime.strptime(f"{written:%Y%z} {text}", f"%Y%z {form}")
    return time.replace(year=time.year - 1) if time > written + timedelta(days=1) else time


@cache
def _formats() -> tuple[re.Pattern[str], dict[str, str]]:
    """One pattern with a named group for each format, and the formats by those names."""
    known = _COMMON | {k: v for it in integrations().values() for k, v in it.log_times.items()}
    groups = [f"(?P<f{n}>{pattern})" for n, pattern in enumerate(known)]
    forms = {f"f{n}": form for n, form in enumerate(known.values())}
    return re.compile("|".join([f"(?P<iso>{_ISO})", *groups])), forms
