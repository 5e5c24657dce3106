"""Puts untrusted text into PromQL and LogQL, where it stays text."""

import json
import re

from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError

# Comments and whole strings. What is left over can only be a string that is still open.
_CLOSED = re.compile(
    r"""(?:[^"'`#]|#[^\n]*\n|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)*+""", re.DOTALL
)
_REGEX_OPERATOR = re.compile(r"[=!|]~\s*(?:#[^\n]*\n\s*)*$")


def string(text: str) -> str:
    """A string literal, with its quotes."""
    return json.dumps(text, ensure_ascii=False)


def label(name: str) -> str:
    """A label's name, in quotes only where it needs them: older servers take none."""
    return name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) else string(name)


def regex(text: str) -> str:
    """A regular expression that matches exactly `text`. It still needs `string`."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def in_query(text: str, before: str) -> str:
    """`text` as it must be written to follow `before`, the start of a query."""
    closed = _CLOSED.match(before)
    assert closed
    outside, opened = closed[0], before[closed.end() :]
    if not opened or opened[0] == "#":
        if not re.fullmatch(r"[A-Za-z0-9_:.]+", text):
            raise RefusedError(
                _("%(text)r can stand in a query only between quotes.") % {"text": text}
            )
        return text
    if _REGEX_OPERATOR.search(outside):
        text = regex(text)
    if opened[0] == "`":
        if "`" in text:
            raise RefusedError(
                _("%(text)r cannot stand between backticks; use double quotes.") % {"text": text}
            )
        return text
    if (len(opened) - len(opened.rstrip("\\"))) % 2:
        raise RefusedError(_("A placeholder cannot follow a backslash."))
    escaped = string(text)[1:-1]
    return escaped if opened[0] == '"' else escaped.replace('\\"', '"').replace("'", "\\'")
