"""Alertmanager's label matchers, as in `{severity="critical", service=~"cart|checkout"}`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import re2

from aiops.core.errors import RefusedError

LONGEST_TEXT = 20_000

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_NAME = re.compile(rf"""{_QUOTED}|[^\s{{}}!=~,\\"'`]+""", re.DOTALL)
_OPERATOR = re.compile(r"\s*(=~|!~|!=|=)[ \t]*")
# As in Alertmanager's classic syntax, a value without quotes runs to the next comma.
_VALUE = re.compile(rf'{_QUOTED}|[^,"\n]*', re.DOTALL)
_SEPARATOR = re.compile(r"\s*,\s*|[^\S\n]*\n\s*|\Z")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", '"': '"', "\\": "\\"}

_RE2_OPTIONS = re2.Options()
_RE2_OPTIONS.log_errors = False


class MatcherError(RefusedError, ValueError):
    """Also a ValueError, so that it can be raised inside a pydantic validator."""


@dataclass(frozen=True, slots=True)
class Matcher:
    name: str
    operator: str
    value: str
    _pattern: Any = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_pattern", self._compile() if "~" in self.operator else None)

    def _compile(self) -> Any:
        try:
            return re2.compile(self.value, _RE2_OPTIONS)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace")
            raise MatcherError(f"The pattern for {self.name} is not valid RE2: {cause}") from None

    def matches(self, labels: Mapping[str, str]) -> bool:
        """A missing label is an empty one, and a pattern must match the whole value."""
        value = labels.get(self.name, "")
        equal = bool(self._pattern.fullmatch(value)) if self._pattern else value == self.value
        return equal != self.operator.startswith("!")

    def __str__(self) -> str:
        bare = _NAME.fullmatch(self.name) and not self.name.startswith('"')
        return f"{self.name if bare else _quote(self.name)}{self.operator}{_quote(self.value)}"


class Matchers(tuple[Matcher, ...]):
    """All must match. With none, every alert does."""

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(matcher.matches(labels) for matcher in self)

    def __str__(self) -> str:
        return f"{{{', '.join(map(str, self))}}}"


@lru_cache(maxsize=4096)
def parse_matchers(text: str) -> Matchers:
    """Commas and line breaks both mean "and"."""
    if len(text) > LONGEST_TEXT:
        raise MatcherError(f"Matchers can be at most {LONGEST_TEXT:,} characters long.")
    text = text.strip()
    if text.startswith("{") != text.endswith("}"):
        raise MatcherError("Braces must come as a pair; quote a value that ends in one.")
    text = text.removeprefix("{").removesuffix("}").strip()
    matchers, position = [], 0
    while position < len(text):
        name = _expect(_NAME, text, position, "a label name")
        operator = _expect(_OPERATOR, text, name.end(), "one of =, !=, =~ and !~")
        value = _expect(_VALUE, text, operator.end(), "a value")
        if text.startswith('"', value.start()) and not value[0]:
            raise MatcherError(f"The value for {name[0]} has no closing quote.")
        if value[0].startswith(("=", "~", "!", "'", "`")):
            raise MatcherError(f"Put the value for {name[0]} in double quotes, after one operator.")
        if not value[0].startswith('"') and re.search(r"\s\w++(=|!=|!~)", value[0]):
            raise MatcherError(f"Expected a comma, or quotes around {value[0][:30]!r}.")
        position = _expect(_SEPARATOR, text, value.end(), "a comma").end()
        matchers.append(Matcher(_unquote(name[0]), operator[1], _unquote(value[0].rstrip())))
    return Matchers(matchers)


def _expect(pattern: re.Pattern[str], text: str, position: int, what: str) -> re.Match[str]:
    if found := pattern.match(text, position):
        return found
    rest = text[position : position + 30]
    place = f"at {rest!r}" if rest else f"after {text[-30:]!r}"
    raise MatcherError(f"Expected {what} {place}.")


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _unquote(text: str) -> str:
    """An unknown escape such as `\\d` stays as it is, which is what its writer meant."""
    return _ESCAPE.sub(lambda e: _ESCAPED.get(e[1], e[0]), text[1:-1] if text[:1] == '"' else text)
