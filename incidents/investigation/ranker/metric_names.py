"""What a metric measures: as its integration declares, or else by the words of its name."""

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
    # The one that tells its kind, if any does.
    word: str


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+(?:xx|XX)|\d+|[\u3400-\u9fff]+")
_STATISTIC = re.compile(r"[pq]|\d+|avg|average|mean|median|max")
_SEEN_BY = re.compile(r"_from_", re.IGNORECASE)
_OWN = r"cpu\w*|mem|memusage|memory\w*|rss|heap|gc|throttl\w*|oom\w*|restarts?|crash\w*|.*内存.*"
_FAILING = r"errs?|error\w*|fail\w*|faults?|5xx|exceptions?|timeouts?|drop\w*|loss|.*(错误|失败).*"
_WORKING = r"success\w*|succ|sr|availability|up|ready|healthy|.*(成功|可用)率.*"
_FILLING = r"disk\w*|fs|io|iowait|queue\w*|lag|pool|threads?|sockets?|fds?|.*(磁盘|队列|积压).*"
_SLOW = (
    r"lat|latenc\w*|duration|delay|slow\w*|m?rt|rtt|elapsed|(response)?time|.*(延迟|耗时|时间).*"
)
# The first that matches any word of the name.
_VOCABULARY = [
    (re.compile(_OWN), Kind.SATURATION, 1),
    (re.compile(_FAILING), Kind.ERRORS, 1),
    (re.compile(_WORKING), Kind.ERRORS, -1),
    (re.compile(_FILLING), Kind.SATURATION, 1),
    (re.compile(_SLOW), Kind.LATENCY, 1),
]
_OUTGOING = {"client", "outgoing", "outbound", "egress", "upstream"}
_ROOM_LEFT = re.compile(r"free|available|avail|idle|.*(可用|剩余|空闲).*")


@lru_cache(maxsize=4096)
def meaning(metric: str, means: str = "") -> Meaning:
    """`means` is what an integration declares, which outranks the words."""
    name, seen_by, *_ = [*_SEEN_BY.split(metric, maxsplit=1), ""]
    words = [word.lower() for word in _WORD.findall(name)]
    kind, direction, telling = next(
        ((kind, way, w) for known, kind, way in _VOCABULARY for w in words if known.fullmatch(w)),
        (Kind.OTHER, 0, ""),
    )
    if words[:1] == ["p"] and all(map(_STATISTIC.fullmatch, words)):
        # A bare percentile, as p99.
        kind, direction = Kind.LATENCY, 1
    if kind == Kind.LATENCY and _OUTGOING.intersection(words):
        kind = Kind.WAITING
    if means and (declared := Kind.OTHER if means == "traffic" else Kind(means)) != kind:
        kind, direction = declared, int(declared != Kind.OTHER)
    if kind == Kind.SATURATION and any(map(_ROOM_LEFT.fullmatch, words)):
        direction = -1
    subject = "_".join(word for word in words if not _STATISTIC.fullmatch(word))
    return Meaning(kind, direction, subject, seen_by, telling)
