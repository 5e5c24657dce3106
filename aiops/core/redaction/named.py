"""Secrets that follow their name: `DB_PASS=...`, `"apiKey": "..."`, `--token ...`, `密码为 ...`."""

import re
from collections.abc import Iterator
from typing import Any

import re2

from aiops.core.redaction.values import LOOKED_AT, is_made_up, is_prose, is_random, is_secret

_SURE = (
    r"pass(?:word|wd|phrase|code)|pwd|secret|token|credentials?|authorization|cookie"
    r"|passwort|(?:bind|root)pw|connect\.sid"
    r"|[_.-](?:pass|pw)|(?:db|pg|ssh|require|store|key)pass|masterauth|_auth"
    r"|(?:api|app|access|account|private|secret|signing|encrypt(?:ion)?|master|license|auth|client"
    r"|shared|subscription|integration)[_. -]?key|(?:j|asp\.net_)sessionid|phpsessid"
    r"|密码|密钥|秘钥|私钥|口令|令牌|凭证|密碼|金鑰"
)
# These name other things as well, so their value must look generated.
_UNSURE = r"key|pass|auth|sig|signature|session(?:[_-]?id)?|salt|psk|hmac|jwt"
_UNSURE += r"|creds|community|(?:token|secret|password|api[_-]?key)(?:s|(?:_[a-z0-9]+){1,3})"
_SUFFIX = (
    r"(?:[_.-]?(?:base|value|hash|data|string|b64|old|new|confirm\w*|prod\w*|staging|dev|\d)"
    r"|_(?:ro|rw|readonly|admin|root|db|primary|replica))*"
)
_NAME = rf"(?:{_SURE}|{_UNSURE}){_SUFFIX}(?: provided| given)?"
_QUOTE = r"""(?:\\*["'])?"""
_SEPARATOR = (
    rf"(?P<pair>{_QUOTE}[\s,]+{_QUOTE}value{_QUOTE}[ \t]*[:=])"
    rf"|{_QUOTE}\]?[ \t]*(?:(?P<equals>=>|:=|=|%3D)|(?P<colon>(?:[为是][ \t]*)?[:：]|[为是]))"
    r"""|(?P<listed>\\*["'],)|(?P<tag>>)|(?P<verb> (?:is|to) )|(?P<space>[ \t(])"""
)
NAMED = re2.compile(rf"(?i)(?P<name>{_NAME})(?:{_SEPARATOR})[ \t]*")
_KEY = re2.compile(rf"(?i){_NAME}$")
_SURE_KEY = re2.compile(rf"(?i)(?:{_SURE}){_SUFFIX}(?: provided| given)?$")

_WORD = re.compile(r"[\w.-]*", re.ASCII)
_OPENING = re.compile(r"""(?:\*\*[ ]|[|>]-?\n[ ]+|\[(?!redacted\]))?(?:[bru]?(\\{0,7}["'`“]))?""")
_SCHEME = re.compile(
    r"(?i:basic|bearer|token|bot|negotiate|ntlm|api-?key|key|splunk|geniekey|ssws|oauth) +"
    # One of the server's own.
    r"|[A-Z][A-Za-z-]{1,20} (?=\[redacted\]|[\w.+/=:-]{16})"
)
# A comma, a semicolon or an ampersand ends a value only if another field follows.
_BARE = re.compile(
    r"""(?:[^\s"'\\&,;，。；、（）]|[&,;](?![\w.-]{1,40}[=:]|[\s"'\\]|$)|["'](?=\w))*"""
)
_COOKIES = re.compile(r"""[\w.-]{1,80}=[^\s"';]*(?:; ?[\w.-]{1,80}=[^\s"';]*)*""")
_ELEMENT = re.compile(r"(?:<!\[CDATA\[(.{1,1000}?)\]\]>|([^<\n]++))</")
_NO_SECRET = re.compile(
    r"(?i)(?:(?:proxy|cgi|wsgi|grpc|first|second)_pass|(?:existing|pull|tls)[_-]?secret"
    r"|(?:public|cache|partition|primary|foreign|idempotency|group|dedup|incident|sort|shard|object"
    r"|row|lock|alert|host|s3)[_.-]?key|pubkey|bypass|oldpwd|--(?:no|ask|skip|without)-[\w-]+"
    r"|(?:token|secret|password|key)\w*_(?:u?id|name|file|path|ref|version|type|sha\d*))$"
)
# After a host, a file or an image that is called so: vault-token:8200, /etc/passwd:12, a/token:v1.2
_PORT_OR_LINE = re.compile(r"\d{1,5}(?:[:/].*)?")
_IMAGE_TAG = re.compile(r"latest|v?\d+(?:\.\d+)+[\w-]*")
_KUBERNETES_SECRET = re.compile(
    r"[a-z][a-z0-9-]*/[a-z][a-z0-9.-]*"
    r"|[a-z][a-z0-9.-]*-(?:creds|credentials|password|tls|certs?|auth|config|secrets?|keys)"
)
_SETTINGS = ("requirepass", "masterauth", "bindpw", "rootpw")
_CLOSING = {"“": "”"}

Span = tuple[int, int]


def names_secret(key: str, value: str) -> bool:
    """Whether a field of a mapping holds one."""
    return bool(_KEY.search(key) and _holds(key, value, sure=_is_sure(key)))


def spans(text: str) -> Iterator[Span]:
    done = 0
    for found in NAMED.finditer(text):
        if found.start() >= done and (span := _value_after(found, text)):
            done = span[1]
            yield span


def _is_sure(name: str) -> bool:
    """A name may begin as an unsure one and end as a sure one: SECRET_ACCESS_KEY."""
    return bool(_SURE_KEY.search(name))


def _holds(name: str, value: str, *, sure: bool) -> bool:
    name = name[-LOOKED_AT:].lower()
    if _NO_SECRET.search(name):
        return False
    if name == "secret" and _KUBERNETES_SECRET.fullmatch(value[:LOOKED_AT]):
        return False
    if name.endswith(("token", "pass")) and value.isdigit() and len(value) < 4:
        return False
    if name == "key":
        # Most of these are a cache's or a table's.
        return len(value) >= 20 and value.isalnum() and is_random(value)
    if name == "pass":
        return is_made_up(value)
    return is_secret(value) if sure else is_random(value)


def _value_after(found: Any, text: str) -> Span | None:
    before = text[max(0, found.start() - 60) : found.start()]
    prefix = _matched(_WORD.match(before[::-1]))[::-1]
    name, ahead = (prefix + found["name"]).lower(), before.removesuffix(prefix)
    # The group that is named last is the separator's.
    separator, sure = found.lastgroup, _is_sure(name)
    if separator == "tag":
        inner = _ELEMENT.match(text, found.end()) if "<" in before else None
        if inner and (group := inner.lastindex) and _holds(name, inner[group], sure=sure):
            return inner.span(group)
        return None
    in_prose = separator == "listed" and not (name.startswith("-") or ahead.endswith(('("', "('")))
    if in_prose or (name == "token" and before.lower().endswith("unexpected ")):
        return None

    opening = _OPENING.match(text, found.end())
    assert opening
    start, quote = opening.end(), opening[1]
    if name.endswith("cookie") and (cookies := _COOKIES.match(text, start)):
        return cookies.span()
    if name.endswith("authorization") and (scheme := _SCHEME.match(text, start)):
        start, separator = scheme.end(), "equals"
    # Only the start is looked at, or a long run of names would take quadratic time.
    onwards = text[start : start + LOOKED_AT]
    value = onwards[: _end(onwards, 0, quote)]
    if separator == "colon" and quote in (None, "`") and is_prose(value, onwards):
        return None
    if found[0].endswith(":") and not quote and _is_an_address(ahead, name, value):
        return None
    if value.startswith(("=", "--")) or not _holds(name, value, sure=sure):
        return None
    if separator in ("space", "verb") and not _holds_unmarked(name, value, quote, separator):
        return None
    return start, _end(text, start, quote)


def _is_an_address(ahead: str, name: str, value: str) -> bool:
    if ahead.endswith("/") and _IMAGE_TAG.fullmatch(value):
        return True
    is_host = name.endswith(("-token", "-secret", "-auth", "-credentials"))
    return (is_host or ahead.endswith("/etc/")) and bool(_PORT_OR_LINE.fullmatch(value))


def _holds_unmarked(name: str, value: str, quote: str | None, separator: str) -> bool:
    """With only a space after it, a name is mostly a word of a sentence."""
    if name.startswith("-") or name in _SETTINGS:
        return separator == "space"
    if name.endswith(("password", "passwd", "passphrase", "密码", "口令")):
        return quote not in (None, "`") or is_made_up(value)
    # As Kubernetes and vaults say: secret "db" not found.
    return name not in ("secret", "key", "auth", "pass") and is_random(value)


def _end(text: str, start: int, quote: str | None) -> int:
    if not quote:
        return start + len(_matched(_BARE.match(text, start)).rstrip(")]}.|`"))
    closing = re.escape(_CLOSING.get(quote, quote))
    inside = re.compile(rf"(?:(?!{closing})(?:\\.|[^\n])|''(?=\w))*")
    return start + len(_matched(inside.match(text, start)))


def _matched(found: re.Match[str] | None) -> str:
    return found[0] if found else ""
