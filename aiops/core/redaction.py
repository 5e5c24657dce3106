"""Takes secrets out of text on its way to a log, a page, a model or the audit trail."""

from typing import Any

import re2

MASK = "[redacted]"

_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|pwd|secret|token|credentials?|authorization|cookie|密码|密钥|口令"
    r"|(?:api|access|private|secret|routing|signing|encrypt)[_-]?key)"
)
_SECRET_KEY = re2.compile(rf"(?i){_SECRET_NAME}$")
# Each pattern keeps its first group and masks the rest. RE2, since the text is untrusted.
_PATTERNS = [
    re2.compile(pattern)
    for pattern in (
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)",
        r"(?i)(authorization\\?[\"']?\s*[:=]\s*\\?[\"']?\w+ )[\w.~+/=-]+",
        r"(?i)(\bbearer\s+)[\w.~+/=-]{12,}",
        rf"(?i)({_SECRET_NAME}[\"']?\s*[:=：]\s*\")[^\"\n]+",
        rf"(?i)({_SECRET_NAME}[\"']?\s*[:=：]\s*')[^'\n]+",
        rf"(?i)({_SECRET_NAME}\\?[\"']?\s*[:=：]\s*(?:\\\")?)[^\s\"'&,;\\]+",
        rf"(?i)(--[\w-]*{_SECRET_NAME}\s+)[^\s-]\S*",
        r"(?i)(identified by ')[^'\n]+",
        r"()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
        r"()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"()\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|xapp-)[\w-]{16,}",
    )
]
_URL_PASSWORD = re2.compile(r"(://[^\s/:@]*:)[^\s/]+@")
_ANY = re2.compile("|".join(f"(?:{p.pattern})" for p in [*_PATTERNS, _URL_PASSWORD]))


def redact(text: str) -> str:
    """Also replaces what PostgreSQL cannot store: NUL and unpaired surrogates."""
    text = text.replace("\0", "\ufffd").encode(errors="replace").decode()
    if not _ANY.search(text):
        return text
    text = _URL_PASSWORD.sub(lambda found: f"{found[1]}{MASK}@", text)
    for pattern in _PATTERNS:
        text = pattern.sub(lambda found: found[1] + MASK, text)
    return text


def redact_json(value: Any) -> Any:
    match value:
        case str():
            return redact(value)
        case dict():
            return {
                redact(str(key)): MASK if _is_secret(key, item) else redact_json(item)
                for key, item in value.items()
            }
        case list() | tuple():
            return [redact_json(item) for item in value]
    return value


def _is_secret(key: object, value: object) -> bool:
    return bool(value and isinstance(value, str) and _SECRET_KEY.search(redact(str(key))))
