"""Splits PromQL or MetricsQL into words, strings and brackets, each with its place in the text.

promql-parser refuses MetricsQL, and does not say where in the text a part was.
"""

import re
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError

# Taking a query apart recurses once for each operator or bracket.
_MAX_PARTS = 300

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"""
_TOKEN = re.compile(
    rf"""(?P<string>{_STRING})
    |(?P<number>\.?\d(?:[eE][-+]\d|[\w.])*)
    |(?P<name>(?:[^\W\d]|:|\\.)(?:[\w:.]|\\.)*)
    |(?P<sign>[=!<>]=|[=!]~|\S)""",
    re.VERBOSE | re.DOTALL,
)
_CLOSING = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Token:
    # "string", "number", "name", "sign", or the bracket that opens a group.
    kind: str
    text: str
    start: int
    # What a group holds.
    inner: list["Token"] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def word(self) -> str:
        """For comparing with keywords, which have no case."""
        return self.text.lower() if self.kind in ("name", "sign") else ""


def tokenize(query: str) -> tuple[str, list[Token]]:
    """The query without its comments, and its outermost tokens."""
    text = re.sub(rf"({_STRING})|#[^\n]*", lambda found: found[1] or "", query, flags=re.DOTALL)
    bare = re.sub(_STRING, "", text, flags=re.DOTALL)
    parts = re.findall(r"(?i)[-+*/%^(<>]|[=!]=|\b(?:and|or|unless|atan2|default|if|ifnot)\b", bare)
    if len(parts) > _MAX_PARTS:
        raise RefusedError(
            _("The query has over %(max_parts)s operators and brackets.")
            % {"max_parts": _MAX_PARTS}
        )
    tokens: list[Token] = []
    opened: list[tuple[re.Match[str], list[Token]]] = []
    for found in _TOKEN.finditer(text):
        if found[0] in _CLOSING:
            opened.append((found, tokens))
            tokens = []
        elif opened and found[0] == _CLOSING[opened[-1][0][0]]:
            (opening, tokens), inner = opened.pop(), tokens
            start = opening.start()
            tokens.append(Token(opening[0], text[start : found.end()], start, inner))
        elif found[0] in (*_CLOSING.values(), *"\"'`"):
            raise _unmatched(found[0])
        else:
            tokens.append(Token(found.lastgroup or "", found[0], found.start()))
    if opened:
        raise _unmatched(opened[-1][0][0])
    return text, tokens


def _unmatched(sign: str) -> RefusedError:
    return RefusedError(_("The query has an unmatched %(sign)s.") % {"sign": sign})
