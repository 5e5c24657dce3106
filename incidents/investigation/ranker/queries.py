"""The PromQL that the ranker reads unless a site replaces it."""

from typing import NamedTuple

# A series belongs to the service that the first of these labels names.
SERVICE_LABELS = ("service", "service_name", "app", "job", "container")

_BY_SERVICE = "by (cluster, namespace, service, service_name, app, job)"
# A container's other labels describe the exporter.
_BY_CONTAINER = "by (cluster, namespace, container)"
_REAL = '{container!="", container!="POD"}'
# Each server histogram, with the selector for requests that succeeded.
_SERVED = {
    "http_request_duration_seconds": '{status!~"5..", code!~"5..", status_code!~"5.."}',
    "http_server_request_duration_seconds": '{http_response_status_code!~"5.."}',
    "http_server_requests_seconds": '{status!~"5.."}',
}
_SENT = ("http_client_request_duration_seconds", "http_client_requests_seconds")


class Query(NamedTuple):
    metric: str
    text: str
    # Empty where labels name the service.
    service: str = ""


def _rate(counter: str) -> str:
    return f"sum {_BY_SERVICE} (rate({counter}[${{window}}]))"


def _mean(histogram: str) -> str:
    return f"{_rate(f'{histogram}_sum')} / {_rate(f'{histogram}_count')}"


DEFAULT_QUERIES = [
    *(Query("latency", _mean(histogram)) for histogram in _SERVED),
    *(Query("client_latency", _mean(histogram)) for histogram in _SENT),
    *(
        Query(
            "success_ratio", f"{_rate(f'{histogram}_count{good}')} / {_rate(f'{histogram}_count')}"
        )
        for histogram, good in _SERVED.items()
    ),
    *(Query("request_rate", _rate(f"{histogram}_count")) for histogram in _SERVED),
    Query("up", f"avg {_BY_SERVICE} (up)"),
    Query("cpu", _rate("process_cpu_seconds_total")),
    Query(
        "cpu", f"sum {_BY_CONTAINER} (rate(container_cpu_usage_seconds_total{_REAL}[${{window}}]))"
    ),
    Query("memory", f"max {_BY_SERVICE} (process_resident_memory_bytes)"),
    Query("memory", f"max {_BY_CONTAINER} (container_memory_working_set_bytes{_REAL})"),
    Query(
        "restarts",
        f"sum {_BY_CONTAINER} (increase(kube_pod_container_status_restarts_total[${{window}}]))",
    ),
]
