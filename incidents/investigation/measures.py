"""What the metrics in a piece of evidence measure, told from their names."""

from typing import NamedTuple

from aiops.connectors.promql import Expression
from aiops.core.errors import RefusedError
from incidents.evidence.models import Evidence
from incidents.investigation.ranker.metric_names import Kind, meaning

# A count of requests becomes one of errors by a label, which its name does not show.
_TRAFFIC = {"request", "requests", "response", "responses", "calls", "http", "grpc", "rpc", "probe"}


class Measure(NamedTuple):
    metric: str
    kind: Kind
    # The word that says so, as "memory". Empty if the name has none that is known.
    word: str


def measures_of(evidence: Evidence) -> list[Measure]:
    if evidence.probe not in ("promql", "promql_range"):
        return []
    try:
        selectors = Expression(evidence.query).selectors()
    except RefusedError:
        return []
    return [_measure(metric) for metric in sorted({each.metric for each in selectors})]


def _measure(metric: str) -> Measure:
    told = meaning(metric)
    if told.kind == Kind.OTHER and _TRAFFIC.intersection(told.subject.split("_")):
        return Measure(metric, Kind.ERRORS, "requests")
    return Measure(metric, told.kind, told.word)
