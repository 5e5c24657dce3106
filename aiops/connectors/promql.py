"""Takes a query apart: which series it reads, over what time, and what an alert's rule compares.

It cuts the text as it was written and never prints a syntax tree, so Prometheus 3's quoted names
and VictoriaMetrics' MetricsQL come back unchanged. Whether a query is valid is the server's to say.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import Any

from django.utils.translation import gettext as _

from aiops.connectors import quoting
from aiops.connectors.promql_tokens import Token, tokenize
from aiops.core.errors import RefusedError

MAX_LENGTH = 4000

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
# From the loosest to the tightest. The first two are MetricsQL's.
_PRECEDENCE: list[Collection[str]] = [
    ["default"],
    ["if", "ifnot"],
    ["or"],
    ["and", "unless"],
    COMPARISONS,
    ["+", "-"],
    ["*", "/", "%", "atan2"],
]
_OPERATORS = {word for level in _PRECEDENCE for word in level} | {"^", "offset", "@", "bool"}
_LABEL_LISTS = {"by", "without", "on", "ignoring", "group_left", "group_right"}
_KEYWORDS = _OPERATORS | _LABEL_LISTS | {"inf", "nan", "keep_metric_names", "limit", "prefix"}
_COUNTING = {
    *("sum", "min", "max", "avg", "count", "rate", "irate", "increase", "round", "ceil", "floor"),
    *(f"{name}_over_time" for name in ("sum", "min", "max", "avg", "count", "last", "present")),
}
_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000}
# A longer offset compares with another day or week, and is no memory of the last minutes.
_LONGEST_RECENT_OFFSET = 3600
_LONGEST_SPAN = 100 * _SECONDS["y"]

Tokens = Sequence[Token]


@dataclass(frozen=True)
class Selector:
    text: str
    # The labels that it pins with `=`.
    pinned: dict[str, str]
    metric: str = ""


@dataclass(frozen=True)
class Measure:
    """What a rule watches: an expression that has a value whether or not the rule fires."""

    text: str
    threshold: float | None = None
    # How it is compared. Empty if the rule fires on any value, and "absent" if on none.
    comparison: str = ""

    @property
    def quiet_at_zero(self) -> bool:
        if self.threshold is None:
            return self.comparison in ("", ">", ">=")
        return not COMPARISONS[self.comparison](0, self.threshold)


@dataclass(frozen=True)
class Tally:
    """A query that counts one selector's series, and so would be 0 without them."""

    selector: Selector
    # What it is a share of.
    divisors: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Place:
    """Where a selector stands in the query."""

    name: Token | None
    braces: Token | None
    # It has an offset, or a time of its own.
    shifted: bool


class Expression:
    def __init__(self, text: str) -> None:
        """Raises RefusedError for a bracket or a string that is not closed."""
        self._text, self._tokens = tokenize(text)

    def selectors(self) -> list[Selector]:
        """Those that read the present: one with an offset is old on purpose."""
        found = (self._selector(place) for place in _places(self._tokens) if not place.shifted)
        return list({selector.text: selector for selector in found}.values())

    def pinned(self) -> list[Mapping[str, str]]:
        """The labels that each selector pins, whatever time it reads."""
        return [self._selector(place).pinned for place in _places(self._tokens)]

    def measures(self) -> list[Measure]:
        """One for each alternative of the rule."""
        return self._measures(self._tokens)

    def tally(self) -> Tally | None:
        """None for any other kind of query, as a difference or a quantile."""
        tokens: Tokens = self._tokens
        divisors = []
        while True:
            left, word, right = split_binary(tokens := unwrapped(tokens))
            groups = [
                token
                for before, token in pairwise(tokens)
                if token.kind == "(" and before.word not in ("by", "without")
            ]
            if word in ("*", "/", "and", "or", "unless", ">", ">="):
                divisors += [self._written(right)] if word == "/" and not _constant(right) else []
                tokens = left if _constant(left) is None or word != "*" else right
            elif word or not tokens:
                return None
            elif tokens[0].word in _COUNTING and groups:
                tokens = groups[0].inner
            elif tokens[0].kind == "{" or _names_a_metric(tokens, 0):
                return Tally(self._selector(next(_places(tokens))), tuple(divisors))
            else:
                return None

    def window(self) -> timedelta:
        """For how long a sample counts in the query's value."""
        return timedelta(seconds=min(_window(self._tokens), _LONGEST_SPAN))

    def over_at_most(self, span: timedelta) -> str:
        """The query with its longer ranges cut to `span`."""
        most = max(1, int(span.total_seconds()))
        return self._edited(
            [
                (start, end, f"{most}s")
                for start, end, seconds in _spans(self._tokens, nested=True)
                if seconds > most
            ]
        )

    def within(self, labels: Mapping[str, str]) -> str:
        """The query, blind to series that have another value for one of `labels`.

        A series without the label is still read, and a selector that names it is left alone.
        """
        if labels and any(token.word == "with" for token in self._tokens):
            raise RefusedError(
                _("A query with templates cannot be confined to %(labels)s.")
                % {"labels": ", ".join(labels)}
            )
        edits = []
        for place in _places(self._tokens):
            alternatives = cut(place.braces.inner, "or") if place.braces else [[]]
            for filters in alternatives:
                named = {name for name, _operator, _value in _matchers(filters)}
                added = ",".join(
                    f"{quoting.label(name)}=~{quoting.string(quoting.regex(value) + '|')}"
                    for name, value in labels.items()
                    if name not in named
                )
                if added and filters:
                    comma = "" if filters[-1].text == "," else ","
                    edits.append((filters[-1].end, filters[-1].end, comma + added))
                elif added and place.braces:
                    edits.append((place.braces.start + 1, place.braces.start + 1, added))
                elif added and place.name:
                    edits.append((place.name.end, place.name.end, f"{{{added}}}"))
        return self._edited(edits)

    def _measures(self, tokens: Tokens) -> list[Measure]:
        tokens = unwrapped(tokens)
        left, word, right = split_binary(tokens)
        if word == "or":
            return self._measures(left) + self._measures(right)
        if word in ("and", "unless", "default", "if", "ifnot"):
            return self._measures(left)
        if word in COMPARISONS and tokens[len(left) + 1].word != "bool":
            if _constant(left) is not None:
                left, word, right = right, _MIRRORED.get(word, word), left
            return [Measure(inner.text, _constant(right), word) for inner in self._measures(left)]
        if len(tokens) == 2 and tokens[0].word in ("absent", "absent_over_time"):
            inner = tokens[1].inner
            inner = inner[:-1] if inner and inner[-1].kind == "[" else inner
            return [Measure(each.text, None, "absent") for each in self._measures(inner)]
        return [Measure(self._with_zero(tokens))]

    def _with_zero(self, tokens: Tokens) -> str:
        """A share of one metric is 0, not unknown, when there is traffic and no error series."""
        text, (left, word, right) = self._written(tokens), split_binary(tokens)
        if word == "*":
            left, word, right = split_binary(unwrapped(left if _constant(left) is None else right))
        if word != "/":
            return text
        above, below = (
            {self._selector(at).metric for at in _places(side)} for side in (left, right)
        )
        if len(above) != 1 or above != below:
            return text
        return f"({text}) or 0 * (({self._written(right)}) > 0)"

    def _selector(self, place: _Place) -> Selector:
        filters = place.braces.inner if place.braces else []
        found = _matchers(filters) if len(cut(filters, "or")) == 1 else []
        pinned = {name: value for name, compared, value in found if compared == "="}
        text = self._written([token for token in (place.name, place.braces) if token])
        return Selector(text, pinned, place.name.text if place.name else pinned.get("__name__", ""))

    def _written(self, tokens: Tokens) -> str:
        return self._text[tokens[0].start : tokens[-1].end] if tokens else ""

    def _edited(self, edits: list[tuple[int, int, str]]) -> str:
        text = self._text
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[end:]
        return text


def _places(tokens: Tokens) -> Iterator[_Place]:
    for at, token in enumerate(tokens):
        before = tokens[at - 1] if at else None
        if token.kind == "(" and not (before and before.word in _LABEL_LISTS):
            yield from _places(token.inner)
        elif token.kind == "{" or _names_a_metric(tokens, at):
            if token.kind == "{" and at and _names_a_metric(tokens, at - 1):
                continue
            name, rest = (None, tokens[at:]) if token.kind == "{" else (token, tokens[at + 1 :])
            braces = rest[0] if rest and rest[0].kind == "{" else None
            after = next((each for each in rest if each.kind not in ("{", "[")), None)
            yield _Place(name, braces, shifted=bool(after and after.word in ("offset", "@")))


def _names_a_metric(tokens: Tokens, at: int) -> bool:
    if tokens[at].kind != "name" or tokens[at].word in _KEYWORDS:
        return False
    following = tokens[at + 1 : at + 2]
    return not any(each.kind == "(" or each.word in ("by", "without") for each in following)


def _matchers(filters: Tokens) -> list[tuple[str, str, str]]:
    """Label, operator and value. A string that stands alone is the metric's name."""
    found = []
    for part in cut(filters, ","):
        if len(part) == 3:
            found.append((unquoted(part[0]), part[1].text, unquoted(part[2])))
        elif len(part) == 1 and part[0].kind == "string":
            found.append(("__name__", "=", unquoted(part[0])))
    return found


def unquoted(token: Token) -> str:
    if token.kind != "string":
        return token.text
    # Go's escapes are Python's too. Any other is the server's to refuse.
    if token.text[0] != "`" and not re.search(
        r"\\[^abfnrtvxuU0-7\\'\"]", token.text.replace("\\\\", "")
    ):
        with suppress(SyntaxError, ValueError):
            return ast.literal_eval(token.text)
    return token.text[1:-1]


def cut(tokens: Tokens, separator: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.word == separator and parts[-1] and parts[-1][-1].text != ",":
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def unwrapped(tokens: Tokens) -> Tokens:
    while len(tokens) == 1 and tokens[0].kind == "(":
        tokens = tokens[0].inner
    return tokens


def split_binary(tokens: Tokens) -> tuple[Tokens, str, Tokens]:
    """The operator that is applied last, if there is one, and its operands without modifiers."""
    for level in _PRECEDENCE:
        for at in range(len(tokens) - 2, 0, -1):
            # After another operator, a minus is a sign.
            if tokens[at].word in level and tokens[at - 1].word not in _OPERATORS:
                right = tokens[at + 1 :]
                while len(right) > 1 and right[0].word in _LABEL_LISTS | {"bool"}:
                    listed = right[0].word != "bool" and right[1].kind == "(" and len(right) > 2
                    right = right[2 if listed else 1 :]
                return tokens[:at], tokens[at].word, right
    return tokens, "", []


def _constant(tokens: Tokens) -> float | None:
    left, word, right = split_binary(tokens := unwrapped(tokens))
    if word in _ARITHMETIC:
        one, other = _constant(left), _constant(right)
        if one is None or other is None or (word == "/" and not other):
            return None
        return _ARITHMETIC[word](one, other)
    with suppress(ValueError):
        number = float("".join(token.text for token in tokens))
        return number if math.isfinite(number) else None
    return None


def _spans(tokens: Tokens, *, nested: bool) -> Iterator[tuple[int, int, float]]:
    """The start, end and seconds of each range, and of each offset into the recent past."""
    for at, token in enumerate(tokens):
        if token.kind == "[":
            written = token.text[1:-1].partition(":")[0]
            yield token.start + 1, token.start + 1 + len(written), _seconds(written)
        elif token.kind == "number" and at and tokens[at - 1].word == "offset":
            if (seconds := _seconds(token.text)) <= _LONGEST_RECENT_OFFSET:
                yield token.start, token.end, seconds
        elif token.kind == "(" and nested:
            yield from _spans(token.inner, nested=True)


def _window(tokens: Tokens) -> float:
    own = max((seconds for _start, _end, seconds in _spans(tokens, nested=False)), default=0)
    inner = max((_window(token.inner) for token in tokens if token.kind == "("), default=0)
    subquery = any(token.kind == "[" and ":" in token.text for token in tokens)
    return own + inner if subquery else max(own, inner)


def _seconds(duration: str) -> float:
    parts = re.findall(r"(\d+(?:\.\d+)?)(ms|[smhdwy]|)", duration.lower())
    return sum(float(count) * _SECONDS[unit] for count, unit in parts)
