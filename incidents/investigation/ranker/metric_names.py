"""What a metric measures, told from the words of its name."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache


class Kind(StrEnum):
    LATENCY = "latency"
    # The time that a service waits for its own calls.
    WAITING = "waiting"
    ERRORS = "errors"
    # A service's own resources. Unlike latency and errors, it does not travel up to callers.
    SATURATION = "saturation"
    OTHER = "other"


@dataclass(frozen=True)
class Meaning:
    kind: Kind
    # 1 if a rise is harmful, -1 if a fall is, 0 if either may be.
    direction: int
    # The name without its percentile: series that share it are views of one thing.
    subject: str
    # For `latency_from_X`, the caller that measured it.
    seen_by: str


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+xx|\d+")
_STATISTIC = re.compile(r"[pq]|\d+|avg|average|mean|median|max")
# The first that matches any word of the name.
_VOCABULARY = [
    (re.compile(words), kind, direction)
    for words, kind, direction in (
        (r"cpu|mem|memory|rss|heap|gc|throttl\w*|oom\w*|restarts?|crash\w*", Kind.SATURATION, 1),
        (r"err|errors?|fail\w*|faults?|5xx|exceptions?|timeouts?|drop\w*|loss", Kind.ERRORS, 1),
        (r"success\w*|succ|sr|availability|up|ready|healthy", Kind.ERRORS, -1),
        (r"disk\w*|fs|io|iowait|queue\w*|lag|pool|threads?|sockets?|fds?", Kind.SATURATION, 1),
        (r"lat|latency|latencies|duration|delay|slow\w*|m?rt|rtt|elapsed|time", Kind.LATENCY, 1),
    )
]
_OUTGOING = {"client", "outgoing", "outbound", "egress", "upstream"}
_ROOM_LEFT = {"free", "available", "avail", "idle"}


@lru_cache(maxsize=4096)
def meaning(metric: str) -> Meaning:
    name, _, seen_by = metric.partition("_from_")
    words = [word.lower() for word in _WORD.findall(name)]
    kind, direction = next(
        ((kind, way) for known, kind, way in _VOCABULARY if any(map(known.fullmatch, words))),
        (Kind.OTHER, 0),
    )
    if kind == Kind.LATENCY and _OUTGOING.intersection(words):
        kind = Kind.WAITING
    if kind == Kind.SATURATION and _ROOM_LEFT.intersection(words):
        direction = -1
    subject = "_".join(word for word in words if not _STATISTIC.fullmatch(word))
    return Meaning(kind, direction, subject, seen_by)
