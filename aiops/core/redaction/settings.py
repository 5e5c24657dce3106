"""The lines of a configuration without comments and secrets."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from aiops.core.redaction import MASK, in_settings, secret_spans, storable
from aiops.core.redaction.named import Span

# Stands for a value that may be anything.
WITHHELD = "…"

_COMMENTS = ("#", ";", "//")
_LONG_COMMENT = re.compile(r"(?ms)<!--.*?(?:-->|\Z)|^[ \t]*/\*[\s*].*?(?:\*/|\Z)")
_BEFORE_A_COMMENT = re.compile(r"""((?:[^"']|"[^"]*"|'[^']*')*?) (?:#|//) """)
# Each option has a line, but only with its command is it known to take a password.
_BEFORE_AN_OPTION = re.compile(r"\\\n|\n(?=--?[A-Za-z])")
_TOKEN = re.compile(rf"{re.escape(MASK)}|\w+://[^\s\"',;]*|[^\s\"',;(){{}}\[\]<>=]+")
# Gaps with nothing but punctuation between them.
_UNREADABLE = re.compile(rf"{WITHHELD}(?:[^\w{WITHHELD}]*{WITHHELD}){{2,}}[^\w\s]*")
_NAME = re.compile(r"(?:-D)?[A-Za-z_][\w.-]{0,60}:?")
_LONGEST_PLAIN = 200
_ADDRESS = r"(?:\d{1,3}(?:\.\d{1,3}){3}(?::\d{1,5})?|[a-z][a-z0-9.-]{0,60}:\d{2,5})"
# Not one with a long run of letters and digits, as a webhook's has.
_PATH = r"(?!\S*(?=[a-z0-9]{10})[a-z]*\d)(?:/[a-z0-9_.-]{1,20})+/?"
_URL = re.compile(r"([a-z][a-z0-9+]*://)(?:.*@)?([a-z0-9.-]+(?::\d{1,5})?)(/?$|/)")
# Too plain to be a secret: a short or a round number, a switch, an address, a path, an option.
_PLAIN = re.compile(
    r"-?(?:\d{1,5}(?:\.\d{1,3})?|\d{1,4}0{3,8})(?i:[kmgt]i?b?|[mu]?s|min|[hd%])?"
    r"|(?i:true|false|on|off|yes|no|none|null|unlimited|down|backup|all|allow|deny|debug|info|ip[46])"
    rf"|{_ADDRESS}|{_PATH}|-[A-Za-z]|--[a-z][a-z-]{{1,40}}"
    r"|-X(?:mx|ms|ss)\d{1,6}[kKmMgG]"
    rf"|[:/-]|{re.escape(MASK)}"
)


class Statement(NamedTuple):
    """A line, or the lines over which a secret runs."""

    written: str
    shown: str


def statements(text: str, known: Iterable[str], *, plain: bool = False) -> list[Statement]:
    """`known` are secrets. `plain` shows only names and the plainest values."""
    secrets = [re.compile(r"\s+".join(map(re.escape, it.split()))) for it in known if it.strip()]
    text = "\n".join(_lines(storable(text)))
    # All are looked for in the same text: masking one may remove the name that tells another.
    spans = [
        *secret_spans(_BEFORE_AN_OPTION.sub(lambda it: " " * len(it[0]), text)),
        *in_settings.spans(text),
        *(in_settings.long_values(text) if plain else ()),
        *(found.span() for secret in secrets for found in secret.finditer(text)),
    ]
    found = _masked(text, spans)
    return [it._replace(shown=_plainest(it.shown)) if plain else it for it in found]


def is_plain(value: str) -> bool:
    return len(value) <= _LONGEST_PLAIN and bool(_PLAIN.fullmatch(value))


def _lines(text: str) -> Iterator[str]:
    for line in _LONG_COMMENT.sub("", text).splitlines():
        words = " ".join(line.split())
        if words and not words.startswith(_COMMENTS):
            setting = _BEFORE_A_COMMENT.match(words)
            yield " " * (len(line) - len(line.lstrip())) + (setting[1] if setting else words)


def _masked(text: str, spans: list[Span]) -> Iterator[Statement]:
    written, shown, done = [""], [""], 0
    for start, end in [*sorted(spans), (len(text), len(text))]:
        if start >= done:
            first, *others = text[done:start].split("\n")
            written[-1:] = [written[-1] + first, *others]
            shown[-1:] = [shown[-1] + first, *others]
            shown[-1] += MASK if end > start else ""
        written[-1] += text[max(start, done) : end]
        done = max(done, end)
    for line, masked in zip(written, shown, strict=True):
        if line:
            yield Statement(" ".join(line.split()), masked.strip())


def _plainest(line: str) -> str:
    return _UNREADABLE.sub(WITHHELD, _TOKEN.sub(_if_plain, line))


def _if_plain(found: re.Match[str]) -> str:
    token, line = found[0], found.string
    if url := _URL.match(token):
        return url[1] + url[2] + (f"/{WITHHELD}" if url.end() < len(token) else "")
    if len(token) > _LONGEST_PLAIN:
        return WITHHELD
    after = line[found.end() : found.end() + 4].lstrip("\"' ")
    first = found.start() <= 2 and not line[: found.start()].strip("\"'<{[- ")
    if first and after[:1] in ("", *",;)]<#"):
        # With no value after it, it may be a value itself.
        return token if token.startswith("-") and _PLAIN.fullmatch(token) else WITHHELD
    # In a list or in quotes, a first word may as well begin a sentence.
    if first and line[: found.start()].strip("<{") and after[:1] not in (":", "="):
        first = token.endswith(":")
    is_name = (first or after.startswith(":")) and _NAME.fullmatch(token)
    return token if is_name or _PLAIN.fullmatch(token) else WITHHELD
