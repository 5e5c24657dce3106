"""The words and codes that senders and trackers have for how bad something is."""

import re
from functools import lru_cache

from incidents.states import Severity

_WORDS = {
    word: severity
    for severity, words in {
        Severity.CRITICAL: "critical crit fatal emergency emerg disaster panic page paging pager "
        "error err high highest veryhigh major severe urgent blocker immediate "
        "alert outage down catastrophic pagerduty oncall 严重 紧急 致命 灾难 错误 重要 高 最高",
        Severity.WARNING: "warning warn medium moderate average minor normal ticket 警告 一般 中",
        Severity.INFO: "info informational information none notice debug low lowest verylow "
        "trivial planning notclassified 信息 提示 提醒 低 最低",
    }.items()
    for word in words.split()
}
_P = [Severity.CRITICAL] * 3 + [Severity.WARNING] + [Severity.INFO] * 2
_SEV = [Severity.CRITICAL] * 2 + [Severity.WARNING] + [Severity.INFO] * 3
_CODES = {
    f"{prefix}{number}": severity
    for prefix, scale in {"p": _P, "priority": _P, "s": _SEV, "sev": _SEV, "severity": _SEV}.items()
    for number, severity in enumerate(scale)
} | {"1": Severity.CRITICAL}
_CODE = re.compile(r"(?:priority|severity|sev|p|s)?\d$|^(?:priority|severity|sev|p|s)?\d")
_PUNCTUATION = re.compile(r"[\W_]+")
_NEGATIONS = {"no", "non", "not", "never", "dont", "sub", "pre"}
_LONGEST = 60


def read_severity(text: str) -> Severity | None:
    """Also "SEV-1", "1 - Critical" and "High (P2)", where the word outranks the code."""
    return _read(text) or _read_phrase(text) if len(text) <= _LONGEST else None


def _read_phrase(text: str) -> Severity | None:
    """As "page-oncall" or "high priority". A guess may ring a person, and never keeps one quiet."""
    words = _PUNCTUATION.split(text.lower())
    meant = {_read(word) for word in words if not word.isdigit()} - {None}
    is_critical = meant == {Severity.CRITICAL} and _NEGATIONS.isdisjoint(words)
    return Severity.CRITICAL if is_critical else None


@lru_cache(maxsize=1024)
def _read(text: str) -> Severity | None:
    plain = re.sub(r"(?<!\d)0(?=\d)", "", _PUNCTUATION.sub("", text).lower())
    if not (code := _CODE.search(plain)):
        return _WORDS.get(plain)
    word = plain[: code.start()] + plain[code.end() :]
    if word in _WORDS:
        return _WORDS[word]
    return None if code.start() or word[:1].isdigit() else _CODES.get(code[0])
