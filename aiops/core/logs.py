"""Log lines, as text or as JSON. They are redacted, and name the incident that they are about."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from aiops.core.redaction import redact

_INCIDENT_PATH = re.compile(r"/incidents/(\d{1,18})(?:/|$)")
# Fields that a caller may pass in `extra`, or set for a block with `about`.
_FIELDS = ("incident", "job", "event", "actor")

_subject: ContextVar[dict[str, object] | None] = ContextVar("log subject", default=None)


@contextmanager
def about(**fields: object) -> Iterator[None]:
    """Whatever is logged inside the block carries these fields."""
    token = _subject.set(fields)
    try:
        yield
    finally:
        _subject.reset(token)


def incident_in_path(path: str) -> int | None:
    return int(found[1]) if (found := _INCIDENT_PATH.search(path)) else None


class TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        fields = "".join(f" {name}={value}" for name, value in _fields(record).items())
        # A line break in a sender's text must not pass for a line of ours.
        message = record.message.replace("\r", "").replace("\n", "\n    ")
        return f"{self.formatTime(record)} {record.levelname} {record.name}{fields}: {message}"

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        safe = {key: redact(item) if isinstance(item, str) else item for key, item in line.items()}
        return json.dumps(safe, ensure_ascii=False)


def _fields(record: logging.LogRecord) -> dict[str, object]:
    # Django logs a failed request after the middleware has returned, and attaches the request.
    path = getattr(getattr(record, "request", None), "path", "")
    known = {"incident": incident_in_path(path)} | (_subject.get() or {}) | vars(record)
    return {name: known[name] for name in _FIELDS if known.get(name) is not None}
