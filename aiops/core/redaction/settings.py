"""The lines of a configuration without comments and secrets."""

import re

from aiops.core.redaction import MASK, redact

# Stands for a value that may be anything.
WITHHELD = "…"

_COMMENTS = ("#", ";", "//")
# A line of a certificate or a key.
_ENCODED = re.compile(r"[A-Za-z0-9+/]{40,}={0,2}|[A-Za-z0-9+/]+={1,2}")
# In a log, `key` names much else. In a configuration it is a secret, however short, or a path.
_SECRET_SETTING = re.compile(
    r"""(?i)((?:key|salt|psk|auth|secret|token|passw(?:or)?d|(?<![a-z])pin)s?["']?(?: ?[:=] ?| ))"""
    r"""(?![:= ]*["']?/(?-i:[a-z]+)/).+"""
)
_TOKEN = re.compile(rf"{re.escape(MASK)}|\w+://[^\s\"',;]*|[^\s\"',;(){{}}\[\]<>=]+")
# Gaps with nothing but punctuation between them.
_UNREADABLE = re.compile(rf"{WITHHELD}(?:[^\w{WITHHELD}]*{WITHHELD}){{2,}}[^\w\s]*")
_NAME = re.compile(r"[A-Za-z_][\w.-]{0,60}:?")
_ADDRESS = r"(?:\d{1,3}(?:\.\d{1,3}){3}(?::\d{1,5})?|[a-z][a-z0-9.-]{0,60}:\d{2,5})"
# Not one with a long run of letters and digits, as a webhook's has.
_PATH = r"(?!\S*(?=[a-z0-9]{10})[a-z]*\d)(?:/[a-z0-9_.-]{1,20})+/?"
_URL = re.compile(r"([a-z][a-z0-9+]*://)(?:.*@)?([a-z0-9.-]+(?::\d{1,5})?)(/?$|/)")
# Too plain to be a secret: a short or a round number, a switch, an address, a path, an option.
_PLAIN = re.compile(
    r"-?(?:\d{1,5}(?:\.\d{1,3})?|\d{1,4}0{3,8})(?i:[kmgt]i?b?|[mu]?s|min|[hd%])?"
    r"|(?i:true|false|on|off|yes|no|none|null|unlimited|down|backup|all|allow|deny|debug|info|ip[46])"
    rf"|{_ADDRESS}|{_PATH}|-[A-Za-z]|--[a-z][a-z-]{{1,40}}"
    rf"|[:/-]|{re.escape(MASK)}"
)


def statements(text: str) -> list[str]:
    """Its lines but for the comments, with their secrets."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    return [line for line in lines if line and not line.startswith(_COMMENTS)]


def redacted_lines(text: str) -> list[str]:
    lines = (_SECRET_SETTING.sub(rf"\1{MASK}", line) for line in statements(redact(text)))
    return [line for line in lines if not _ENCODED.fullmatch(line)]


def plain_lines(text: str) -> list[str]:
    """For a text that no admin has chosen to show: only its names, and its plainest values."""
    lines = (_TOKEN.sub(_if_plain, line) for line in redacted_lines(text))
    return [_UNREADABLE.sub(WITHHELD, line) for line in lines]


def _if_plain(found: re.Match[str]) -> str:
    token, line = found[0], found.string
    if url := _URL.match(token):
        return url[1] + url[2] + (f"/{WITHHELD}" if url.end() < len(token) else "")
    after = line[found.end() : found.end() + 4].lstrip("\"' ")
    first = found.start() <= 2 and not line[: found.start()].strip("\"'<{[- ")
    if first and after[:1] in ("", *",;)]<#"):
        # With no value after it, it may be a value itself.
        return token if token.startswith("-") and _PLAIN.fullmatch(token) else WITHHELD
    is_name = (first or after.startswith(":")) and _NAME.fullmatch(token)
    return token if is_name or _PLAIN.fullmatch(token) else WITHHELD
