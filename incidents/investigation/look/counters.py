"""What has begun to count: a counter of some trouble that stood still before. It needs no list.

A name is too little to blame anything by, so these only fill in a cause that is vague.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aiops.connectors.prometheus import Prometheus, Sample
from aiops.core.language import recorded
from aiops.core.units import roughly
from incidents.investigation.look import wording
from incidents.investigation.look.changes import own_labels
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.inventory import moment
from incidents.investigation.look.metrics import selector_for
from incidents.investigation.look.replicas import Replica

_MOST_SERIES = 100
# Fewer are a hiccup.
_LEAST = 3
_TROUBLE = (
    "(?i).*(fail|err(or)?s?_|exception|drop|reject|refus|denied|time_?d?_?out|abort|dead_?letter"
    "|discard|overflow|throttl|retr(y|ies)|panic|corrupt|invalid|exceeded).*"
)
_STATUSES = ("status", "code", "status_code", "http_status_code", "http_response_status_code")
_NO_COUNT = "(promhttp|net_conntrack)_.*|.*:.*|.*_seconds_total"
_COUNTER = f'__name__=~".+_(total|count)",__name__!~"{_NO_COUNT}"'


@dataclass(frozen=True)
class Counted:
    component: str
    sentence: str
    # The keys of the replicas that count it.
    replicas: frozenset[str] = frozenset()


def read_counters(source: Prometheus, replicas: Sequence[Replica], clock: Clock) -> list[Sample]:
    """Each with how much it has risen. Raises ConnectorError."""
    ours, now = selector_for(replicas), float(clock.times[-1])
    kinds = [f'__name__=~"{_TROUBLE}"', *(f'{label}=~"[45].."' for label in _STATUSES)]
    began = math.ceil(now - clock.onset + clock.lead)

    def read(kind: str, ago: int) -> str:
        # An operator drops the name, which is all that tells two counters of one target apart.
        selector = f"{{{_COUNTER},{kind},{ours}}}" + (f" offset {ago}s" if ago else "")
        return f'label_replace({selector}, "metric", "$1", "__name__", "(.+)")'

    def newly_rising(kind: str) -> str:
        last, then, earlier = (read(kind, ago) for ago in (0, began, began + 2 * int(clock.lead)))
        # Many a counter has no series until it first counts.
        risen = f"(({last} - {then}) or ({last} unless {then})) >= {_LEAST}"
        return f"({risen} unless ((({then} - {earlier}) or ({then} unless {earlier})) > 0))"

    # On a target that was not scraped then, every counter would be new.
    scraped = f"up{{{ours}}} offset {began}s == 1"
    found = f"({' or '.join(map(newly_rising, kinds))}) and on (job, instance) ({scraped})"
    return source.query(f"topk({_MOST_SERIES}, {found})", moment(now))


def counted(found: Sequence[Sample], replicas: Sequence[Replica]) -> Iterator[Counted]:
    """For each service, the one that has risen most."""
    by_target = {(it.job, it.instance): it for it in replicas}
    rises: dict[str, dict[str, dict[Replica, float]]] = defaultdict(lambda: defaultdict(dict))
    for sample in found:
        labels = sample.labels
        if replica := by_target.get((labels.get("job", ""), labels.get("instance", ""))):
            own = ", ".join(f"{name} {text}" for name, text in own_labels(labels, replica).items())
            counter = f"{labels['metric']} ({own})" if own else labels["metric"]
            rises[replica.name][counter][replica] = sample.value or 0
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
        yield Counted(component, sentence, frozenset(it.key for it in theirs))
