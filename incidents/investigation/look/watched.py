"""How the metric that an alert's rule watches has moved. It needs no list.

It fills in a cause that is vague, where the site alerts on something that no sign reads.
"""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from aiops.connectors.prometheus import Prometheus
from aiops.core.language import recorded
from aiops.core.units import roughly
from incidents.investigation.look import metrics, wording
from incidents.investigation.look.changes import own_labels
from incidents.investigation.look.conditions import FUNCTIONS, Clock
from incidents.investigation.look.counters import Counted
from incidents.investigation.look.question import Alarm
from incidents.investigation.look.replicas import Replica

_MOST_METRICS, _MOST_SERIES = 3, 50
# Of the larger of the two values.
_LEAST_MOVE = 0.3
# The signs of requests and of scrapes say these better.
_COMMON = re.compile(r"up|probe_success|.*_bucket|.*(request|response).*_(total|count|sum)")


def read_watched(
    source: Prometheus, alarm: Alarm, rule: str, replicas: Sequence[Replica], clock: Clock
) -> list[Counted]:
    """The series of the alerting `replicas` that has moved most, if any. Raises ConnectorError."""
    names = sorted(it for it in metrics.metrics_in(rule) if not _COMMON.fullmatch(it))
    moves = [
        move
        for name in (names[:_MOST_METRICS] if replicas else ())
        for move in _moves(source, name, alarm, rule, replicas, clock)
    ]
    return [max(moves, key=lambda move: move[0])[1]] if moves else []


def _moves(
    source: Prometheus,
    name: str,
    alarm: Alarm,
    rule: str,
    replicas: Sequence[Replica],
    clock: Clock,
) -> Iterator[tuple[tuple[float, float], Counted]]:
    query = f"{name}{{{metrics.selector_for(replicas)}}}"
    if counts := bool(re.search(rf"(rate|increase)\s*\(\s*{re.escape(name)}\b", rule)):
        query = f"rate({query}[{math.ceil(4 * clock.step)}s])"
    by_target = {(it.job, it.instance): it for it in replicas}
    for series in metrics.read_range(source, f"topk({_MOST_SERIES}, {query})", clock):
        labels, values = series.labels, metrics.on_grid(series, clock)
        replica = by_target.get((labels.get("job", ""), labels.get("instance", "")))
        old, new = FUNCTIONS["typical"](values, clock)[-1], values[-1]
        fits = all(alarm.labels.get(label, text) == text for label, text in labels.items())
        if not (replica and fits and np.isfinite([old, new]).all() and old != new):
            continue
        if (share := abs(new - old) / max(abs(old), abs(new))) >= _LEAST_MOVE:
            own = ", ".join(map(" ".join, own_labels(labels, replica).items()))
            unit = "per_second" if counts else name.rpartition("_")[2]
            was, now = (_shown(it, unit) for it in (old, new))
            sentence = recorded(
                "%(metric)s of %(service)s, which the alert watches, went from %(old)s to %(new)s.",
                metric=wording.shortened(f"{name} ({own})" if own else name),
                service=wording.called([replica]),
                old=was,
                new=now,
            )
            counted = Counted(replica.name, sentence, frozenset([replica.key]), metric=name)
            yield (round(share, 1), abs(new - old)), counted


def _shown(value: float, unit: str) -> str:
    known = unit in ("per_second", "bytes", "seconds")
    return wording.with_unit(value, unit, 0) if known else roughly(value)
