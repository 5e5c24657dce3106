"""The headings of the built-in probes' tables.

They are stored in English, because models select columns by name, and translated as they are shown.
"""

from django.utils.translation import pgettext

# Their context in the catalogue.
COLUMN = "column"
COLUMNS = (
    *("arguments", "author", "bytes", "container", "cpu", "database", "description", "exit code"),
    *("file", "images", "kind", "largest entries", "last seen", "memory", "message", "metric"),
    *("name", "node", "object", "pid", "pod", "process", "ready", "reason", "restarts"),
    *("revision", "seconds", "session", "size", "state", "statement", "status", "summary"),
    *("time", "tool", "type", "user", "waits for", "address"),
)


def column_name(column: str) -> str:
    return pgettext(COLUMN, column)
