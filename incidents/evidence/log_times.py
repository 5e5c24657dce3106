"""Finds when each line of a log file was written."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from incidents.evidence.log_templates import Line

_CLOCK = r"\d\d:\d\d:\d\d"
_ISO = re.compile(rf"\d{{4}}([-/])\d\d\1\d\d[T ]{_CLOCK}(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d\b| UTC)?")
_ACCESS_LOG = re.compile(rf"\d\d/[A-Z][a-z]{{2}}/\d{{4}}:{_CLOCK} [+-]\d{{4}}")
_SYSLOG = re.compile(rf"^[A-Z][a-z]{{2}} [ \d]\d {_CLOCK}")
_EPOCH = re.compile(r'"(?:ts|time|timestamp)": ?(\d{10})(\.\d+|\d{3})?\b')


def dated_lines(text: str, written: datetime) -> Iterator[Line]:
    """`written` is the file's last write, in its machine's zone: it supplies zone and year.

    A line without a time, as in a stack trace, belongs to the line before it.
    """
    at = None
    for line in text.split("\n"):
        with suppress(ValueError, OverflowError):
            at = _time_in(line[:300], written) or at
        yield at, line


def _time_in(line: str, written: datetime) -> float | None:
    if found := _EPOCH.search(line):
        return float(f"{found[1]}.{(found[2] or '0').lstrip('.')}")
    if found := _SYSLOG.search(line):
        time = datetime.strptime(f"{written:%Y%z} {found[0]}", "%Y%z %b %d %H:%M:%S")
        ahead = time > written + timedelta(days=1)
        return (time.replace(year=time.year - 1) if ahead else time).timestamp()
    if found := _ACCESS_LOG.search(line):
        return datetime.strptime(found[0], "%d/%b/%Y:%H:%M:%S %z").timestamp()
    if found := _ISO.search(line):
        text = found[0].replace("/", "-").replace(" UTC", "Z")
        time = datetime.fromisoformat(text[:19] + text[19:].replace(" ", ""))
        return time.replace(tzinfo=time.tzinfo or written.tzinfo).timestamp()
    return None
