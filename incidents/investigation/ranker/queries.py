"""The PromQL that the ranker reads unless a site replaces it: the figures that have a meaning."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from incidents.investigation.look.metrics import metrics_in, spellings, written_out
from incidents.investigation.look.signs import Figure, knowledge

# A series belongs to the service that the first of these labels names.
SERVICE_LABELS = ("service", "service_name", "app", "job", "container")

# A site's query replaces a default by these names.
_METRIC_FOR = {"traffic": "request_rate", "latency": "latency", "waiting": "client_latency"}


class Query(NamedTuple):
    metric: str
    text: str
    # Empty where labels name the service.
    service: str = ""
    # As its figure declares. Where empty, the words of `metric` tell.
    means: str = ""
    unit: str = ""


def default_queries(metric_names: set[str], window: str, apart: Sequence[str]) -> Iterator[Query]:
    """Those whose metrics exist. Series that differ in a label of `apart` are not mixed."""
    for known in knowledge().values():
        for name, figure in known.figures.items():
            if figure.means:
                for text in spellings(figure, known, metric_names):
                    metric, query = _for_each_service(name, figure, text, window, apart)
                    yield Query(metric, query, means=figure.means, unit=figure.unit)


def _for_each_service(
    name: str, figure: Figure, text: str, window: str, apart: Sequence[str]
) -> tuple[str, str]:
    # Where the figure's own label names the service, the others describe the exporter.
    naming = [it for it in figure.by if it in SERVICE_LABELS] or SERVICE_LABELS[:-1]
    by = list(dict.fromkeys([*apart, "cluster", "namespace", *naming]))
    if figure.means != "errors":
        return _METRIC_FOR.get(figure.means, name), written_out(text, by, "", window)
    if figure.unit == "share":
        return "success_ratio", f"1 - {written_out(text, by, '', window)}"
    # Such as `up`, of which the best replica's would hide one that is down.
    each = written_out(text, [*by, "instance"], "", window)
    return text if metrics_in(text) == {text} else name, f"avg by ({', '.join(by)}) ({each})"
