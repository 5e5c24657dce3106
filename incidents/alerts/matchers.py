"""Alertmanager's label matchers, as in `{severity="critical", service=~"cart|checkout"}`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import re2
from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError

LONGEST_TEXT = 20_000
# Under this and a label's name is the sender's own value, where we show another in its place.
SENT_AS = "\0"

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_NAME = re.compile(rf"""{_QUOTED}|[^\s{{}}!=~,\\"'`]+""", re.DOTALL)
_OPERATOR = re.compile(r"\s*(=~|!~|!=|=)[ \t]*")
# As in Alertmanager's classic syntax, a value without quotes runs to the next comma.
_VALUE = re.compile(rf'{_QUOTED}|[^,"\n]*', re.DOTALL)
_SEPARATOR = re.compile(r"\s*,\s*|[^\S\n]*\n\s*|\Z")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", '"': '"', "\\": "\\"}
_OPERATORS = {(True, False): "=", (False, False): "!=", (True, True): "=~", (False, True): "!~"}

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

    @classmethod
    def of(cls, name: str, value: str, *, is_equal: bool, is_regex: bool) -> "Matcher":
        return cls(name, _OPERATORS[is_equal, is_regex], value)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_pattern", self._compile() if "~" in self.operator else None)

    def _compile(self) -> Any:
        try:
            return re2.compile(self.value, _RE2_OPTIONS)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace")
            raise MatcherError(
                _("The pattern for %(name)s is not valid RE2: %(cause)s")
                % {"name": self.name, "cause": cause}
            ) from None

    def matches(self, labels: Mapping[str, str]) -> bool:
        """A missing label is an empty one, and a pattern must match the whole value."""
        equal = self.fits(labels.get(self.name, ""))
        if not equal and (sent := labels.get(SENT_AS + self.name)):
            equal = self.fits(sent)
        return equal != self.operator.startswith("!")

    def fits(self, value: str) -> bool:
        return bool(self._pattern.fullmatch(value)) if self._pattern else value == self.value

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
        raise MatcherError(
            _("Matchers can be at most %(longest_text)s characters long.")
            % {"longest_text": f"{LONGEST_TEXT:,}"}
        )
    text = text.strip()
    if text.startswith("{") != text.endswith("}"):
        raise MatcherError(_("Braces must come as a pair; quote a value that ends in one."))
    text = text.removeprefix("{").removesuffix("}").strip()
    matchers, position = [], 0
    while position < len(text):
        name = _expect(_NAME, text, position, _("a label name"))
        operator = _expect(_OPERATOR, text, name.end(), _("one of =, !=, =~ and !~"))
        value = _expect(_VALUE, text, operator.end(), _("a value"))
        if text.startswith('"', value.start()) and not value[0]:
            raise MatcherError(
                _("The value for %(name)s has no closing quote.") % {"name": name[0]}
            )
        if value[0].startswith(("=", "~", "!", "'", "`")):
            raise MatcherError(
                _("Put the value for %(name)s in double quotes, after one operator.")
                % {"name": name[0]}
            )
        if not value[0].startswith('"') and re.search(r"\s\w++(=|!=|!~)", value[0]):
            raise MatcherError(
                _("Expected a comma, or quotes around %(value)r.") % {"value": value[0][:30]}
            )
        position = _expect(_SEPARATOR, text, value.end(), _("a comma")).end()
        matchers.append(Matcher(_unquote(name[0]), operator[1], _unquote(value[0].rstrip())))
    return Matchers(matchers)


def join_matchers(given: Any) -> Any:
    """In a file, a list of matchers means "and", as in Alertmanager. So do labels with values."""
    if isinstance(given, dict):
        if not all(type(value) in (str, int) for value in given.values()):
            raise MatcherError(_("Put the matchers in quotes: YAML reads braces as its own signs."))
        given = [str(Matcher(str(name), "=", str(value))) for name, value in given.items()]
    if not isinstance(given, list):
        return given
    given = [_from_object(each) for each in given]
    if not all(isinstance(each, str) for each in given):
        raise MatcherError(_("Put the matchers in quotes: YAML reads braces as its own signs."))
    return ", ".join(str(matcher) for each in given for matcher in parse_matchers(each))


def _from_object(given: Any) -> Any:
    """A matcher as Alertmanager's API writes it. Anything else comes back as it is."""
    if not isinstance(given, dict):
        return given
    match {"isRegex": False, "isEqual": True} | given:
        case {
            "name": str(name),
            "value": str(value),
            "isRegex": bool(is_regex),
            "isEqual": bool(is_equal),
            **others,
        } if not others:
            return str(Matcher.of(name, value, is_equal=is_equal, is_regex=is_regex))
    return given


def _expect(pattern: re.Pattern[str], text: str, position: int, what: str) -> re.Match[str]:
    if found := pattern.match(text, position):
        return found
    rest = text[position : position + 30]
    place = (
        _("at %(rest)r") % {"rest": rest} if rest else _("after %(text)r") % {"text": text[-30:]}
    )
    raise MatcherError(_("Expected %(what)s %(place)s.") % {"what": what, "place": place})


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _unquote(text: str) -> str:
    """An unknown escape such as `\\d` stays as it is, which is what its writer meant."""
    return _ESCAPE.sub(lambda e: _ESCAPED.get(e[1], e[0]), text[1:-1] if text[:1] == '"' else text)
