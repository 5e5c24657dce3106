"""What one line of a log says, whatever its format, and whom it names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from aiops.core.redaction import redact, redact_json
from incidents.evidence.log_templates import is_trouble
from incidents.investigation.look import wording
from incidents.investigation.look.joining import Address

_LONGEST = 2000
_HOST = r"[\d_.-]*[A-Za-z][\w.-]*|\d+\.\d+\.\d+\.\d+"
_NO_SOURCE_FILE = "".join(
    rf"(?<!\.{it})" for it in ("py", "go", "java", "kt", "js", "ts", "rb", "php", "rs", "cs", "c")
)
_ADDRESSES = [
    re.compile(pattern)
    for pattern in (
        rf'upstream: "\w+://({_HOST}):(\d+)',
        rf"""host=['"]?({_HOST})['"]?,? port=['"]?(\d+)""",
        rf'server at "({_HOST})"(?: \([^)]*\))?, port (\d+)',
        # Before any other address in the line, such as the client's own.
        rf"(?:\d->|dial tcp |ECONNREFUSED |ETIMEDOUT |[Cc]onnect(?:ing|ion)? to )({_HOST}):(\d+)",
        rf"""\(['"]({_HOST})['"], (\d+)\)""",
        rf"(?<![\w.:/-])(?<!client: )(?:\w+://(?:[^@/\s]*@)?|/)?({_HOST}){_NO_SOURCE_FILE}:(\d{{2,5}})\b(?!:\d)",
        rf"""(?:server on|host name|resolve|https?://)\s*['"]?({_HOST})()""",
    )
]
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.,+Z-]+")
# What a line begins with before it says anything: its time, process and level.
_PREAMBLE = re.compile(
    r"^(?:[\s\[\]|#*:,+-]|\.(?!\.?/)|(?<=\w)/|\d+(?::[MSC]\b)?"
    r"|(?<=\d)[TZ]|\b(?:UTC|[A-Z][a-z]{2}(?=[ /]+\d))\b"
    r"|(?<=\[)[A-Za-z]+\])+"
)
_FRAMES = re.compile(r"\n[ \t].*|Traceback \(most.*|During handling of.*|The above exception.*")
# `timeout=30` and `errors=0` tell of no trouble.
_FIGURE = re.compile(r"(?i)(?:time_?out(?:_?m?s)?=[\d.]+|(?:errors?|failed|failures)[=:] ?0\b)")
EXCEPTION = re.compile(r"\b[\w.]*(?:Error|Exception|Timeout)\b[:(]|\b(?:panic|FATAL|fatal)\b")
# Often logged as a mere warning, by a program that goes on and tries again.
_UNABLE = re.compile(r"(?i)\b(?:could ?n[o']t|can(?:not|'t)|unable to|errno)\b")
_NO_NEWS = re.compile(r"Traceback \(most|During handling of|The above exception")
# Of a line of logfmt. They often come last, where a long line would be cut.
_TELLING_FIELDS = re.compile(r'(?:^| )(?:msg|err|error)="(.*?)"(?= \w+=|$)')
_ERROR_FIELDS = ("err", "error", "exception")


def plain(line: str) -> str:
    """As the signs know it: out of JSON or logfmt's quotes, and with no stack frames."""
    if line.startswith("{"):
        with suppress(ValueError, RecursionError):
            # A secret is known by the name of its field, which is about to be dropped.
            fields = _texts(redact_json(json.loads(line)))
            line = " ".join(_FRAMES.sub("", " ".join(fields)).split())
    if len(line) > _LONGEST:
        # A stack trace on one line has its exception at either end. Only whole words are kept.
        head, tail = line[: _LONGEST // 2], redact(line[-2 * _LONGEST :])[-_LONGEST // 2 :]
        line = f"{head} … {tail.partition(' ')[2]}"
    return line.replace('\\"', '"')


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key in _ERROR_FIELDS and inner:
                yield f"{key}:"
            yield from _texts(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner)


def without_figures(line: str) -> str:
    return _FIGURE.sub("", line)


def is_error(line: str) -> bool:
    troubled = is_trouble(without_figures(line)) or EXCEPTION.search(line) or _UNABLE.search(line)
    return bool(troubled) and not _NO_NEWS.search(line)


def address_named(line: str) -> Address | None:
    line = _ISO_TIME.sub("", line)
    found = next(filter(None, (pattern.search(line) for pattern in _ADDRESSES)), None)
    return (found[1], int(found[2] or 0)) if found else None


def quoted(line: str) -> str:
    line = redact(line)
    if len(line) > wording.LONGEST_WORDS and (told := _TELLING_FIELDS.findall(line)):
        line = ": ".join(told)
    return wording.shortened(_PREAMBLE.sub("", line) or line)
