"""What has begun to count: a counter of some trouble that stood still before. It needs no list.

A name is too little to blame anything by, so these only fill in a cause that is vague.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from aiops.connectors.prometheus import Prometheus, Sample
from aiops.core.language import recorded
from aiops.core.units import roughly
from incidents.investigation.look import wording
from incidents.investigation.look.changes import series_name
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.inventory import any_of, moment
from incidents.investigation.look.metrics import selector_for
from incidents.investigation.look.replicas import Replica

_MOST_SERIES = 100
_SAMPLES = "scrape_samples_scraped"
# Fewer are a hiccup.
_LEAST = 3
_TROUBLE = (
    "(?i).*(fail|err(or)?s?_|exception|drop|reject|refus|denied|time_?d?_?out|abort|dead_?letter"
    "|discard|overflow|throttl|retr(y|ies)|panic|corrupt|invalid|exceeded).*(total|count)"
)
_NO_COUNTER = "(promhttp|net_conntrack)_.*|.*:.*|.*_seconds_total"
# These tell their trouble by a label.
_OF_REQUESTS = ".*(request|response|http).*_(total|count)"
_STATUSES = ("status", "code", "status_code", "http_status_code", "http_response_status_code")


@dataclass(frozen=True)
class Counted:
    component: str
    sentence: str
    # The keys of the replicas that count it.
    replicas: frozenset[str] = frozenset()
    # Set if it tells how this has moved, whatever its name says.
    metric: str = ""
    # It stands out by itself. Any other `metric` is one that an alert watches.
    leapt: bool = False
    # It counts the requests that were answered with a 5xx.
    of_failures: bool = False


def read_counters(
    source: Prometheus, names: Collection[str], replicas: Sequence[Replica], clock: Clock
) -> list[Sample]:
    """Each with how much it has risen. `names` are all metrics'. Raises ConnectorError."""
    kinds = [(_TROUBLE, ""), *((_OF_REQUESTS, f',{label}=~"[45].."') for label in _STATUSES)]
    jobs, now = any_of(it.job for it in replicas), float(clock.times[-1])
    began = math.ceil(now - clock.onset + clock.lead)
    # On a target that was not scraped then, every counter would be new.
    scraped = f"up{{{selector_for(replicas)}}} offset {began}s == 1"
    # And so it would on an exporter that could not reach its server.
    scraped += f" unless on (job, instance) ({_SAMPLES} > 5 * {_SAMPLES} offset {began}s)"
    found = []
    # One at a time, as VictoriaMetrics takes no query of over 16 KB.
    for pattern, more in kinds:
        if any(re.fullmatch(pattern, it) and not re.fullmatch(_NO_COUNTER, it) for it in names):
            selector = f'{{__name__=~"{pattern}",__name__!~"{_NO_COUNTER}",job=~{jobs}{more}}}'
            before = _rise(selector, began + 2 * int(clock.lead), began)
            new = f"({_rise(selector, began, 0)} >= {_LEAST} unless {before} > 0)"
            query = f"topk({_MOST_SERIES}, {new} and on (job, instance) ({scraped}))"
            found += source.query(query, moment(now))
    return found


def _rise(selector: str, start: int, end: int) -> str:
    """Between so many seconds ago and so many."""

    def read(ago: int) -> str:
        # An operator drops the name, which is all that tells two counters of one target apart.
        then = f"{selector} offset {ago}s" if ago else selector
        return f'label_replace({then}, "metric", "$1", "__name__", "(.+)")'

    # Many a counter has no series until it first counts.
    return f"(({read(end)} - {read(start)}) or {read(end)})"


def counted(found: Sequence[Sample], replicas: Sequence[Replica]) -> Iterator[Counted]:
    """For each service, the one that has risen most."""
    by_target = {(it.job, it.instance): it for it in replicas}
    rises: dict[str, dict[str, dict[Replica, float]]] = defaultdict(lambda: defaultdict(dict))
    failures = set()
    for sample in found:
        labels = sample.labels
        if replica := by_target.get((labels.get("job", ""), labels.get("instance", ""))):
            counter = series_name(labels["metric"], labels, replica)
            rises[replica.name][counter][replica] = sample.value or 0
            if any(labels.get(it, "").startswith("5") for it in _STATUSES):
                failures.add(counter)
    for component, counters in rises.items():
        # Of equals, the shortest name has the fewest labels.
        counter = min(counters, key=lambda it: (-sum(counters[it].values()), len(it), it))
        theirs = sorted(counters[counter], key=lambda it: it.key)
        sentence = recorded(
            "%(counter)s of %(service)s has risen by %(count)s, and stood still before.",
            counter=wording.shortened(counter),
            service=wording.called(theirs),
            count=roughly(round(sum(counters[counter].values()))),
        )
        keys = frozenset(it.key for it in theirs)
        yield Counted(component, sentence, keys, of_failures=counter in failures)
