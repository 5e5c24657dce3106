"""The libraries, the rules that watch each, and the faults with their right answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from bench.instrumented.building import APPS, go, java, node, python

# By fault: the alert that is waited for, and a pattern for the right failure mode.
FAULTS = {
    "exceptions": ("HighErrorRate", "unhandled exceptions|requests fail|new error"),
    "slow": ("HighLatency", "slow responses"),
    "hang": ("LowThroughput", "workers exhausted|requests pile up"),
    "cpu": ("HighLatency", "CPU busy"),
    "loop": ("HighLatency", "event loop blocked"),
    "memory": ("HighMemory", "memory leak"),
    "files": ("ManyOpenFiles", "file descriptor leak"),
    "threads": ("ManyThreads", "thread leak"),
    "heap": ("HighHeapUsage", "heap exhausted|out of memory"),
    "deadlock": ("LowThroughput", "threads (deadlocked|blocked)"),
    "pool": ("HighErrorRate", "connection pool exhausted"),
    "name": ("ProbeFailed", "name does not resolve"),
    "stopped": ("ProbeFailed", "resolver down"),
    "frozen": ("ProbeFailed", "resolver down"),
}
# These take most of a core, so each is broken by itself.
HEAVY = {"heap", "cpu"}


@dataclass(frozen=True)
class Library:
    faults: str
    # By the alert's name. JOB stands for the matcher of the library's jobs.
    rules: dict[str, str]
    # A probe has none of these.
    runtime: Callable[[Path], list[str]] | None = None
    arguments: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    metrics_apart: bool = True


def _rate(metric: str, matcher: str = "") -> str:
    return f"sum by (job, instance) (rate({metric}{{JOB{matcher}}}[10s]))"


def _web(timer: str, status: str = "", errors: str = "", second: int = 1) -> dict[str, str]:
    requests = _rate(f"{timer}_count")
    errors = errors or _rate(f"{timer}_count", f',{status}=~"5.."')
    return {
        "HighErrorRate": f"{errors} / {requests} > 0.2",
        "HighLatency": f"{_rate(f'{timer}_sum')} / {requests} > {0.15 * second}",
        "LowThroughput": f"{requests} < 0.5",
    }


def _jvm(threads: str, area: str, limit: str) -> dict[str, str]:
    heap = f'sum by (job, instance) (jvm_memory_%s_bytes{{JOB,{area}="heap"}} > 0)'
    return {
        "ManyThreads": f"sum by (job, instance) ({threads}{{JOB}}) > 120",
        "HighHeapUsage": f"{heap % 'used'} / {heap % limit} > 0.8",
    }


PLAIN, STABLE = "http_request_duration_seconds", "http_server_request_duration_seconds"
MICROMETER = _jvm("jvm_threads_live_threads", "area", "max")
PROBED = {"ProbeFailed": "probe_success{JOB} == 0"}
LIBRARIES = {
    "django": Library(
        "exceptions slow",
        _web(
            "django_http_requests_latency_seconds_by_view_method",
            errors=_rate("django_http_responses_total_by_status_total", ',status=~"5.."'),
        ),
        python,
        [f"{APPS}/django_shop.py"],
        metrics_apart=False,
    ),
    "otel-python": Library(
        "exceptions slow hang",
        _web(STABLE, "http_response_status_code"),
        python,
        [f"{APPS}/otel_shop.py"],
        {"OTEL_SEMCONV_STABILITY_OPT_IN": "http"},
    ),
    "otel-python-old": Library(
        "exceptions slow",
        _web("http_server_duration_milliseconds", "http_status_code", second=1000),
        python,
        [f"{APPS}/otel_shop.py"],
    ),
    "prom-client": Library(
        "exceptions slow loop memory",
        _web(PLAIN, "status_code") | {"HighMemory": "process_resident_memory_bytes{JOB} > 130e6"},
        node,
        [f"{APPS}/shop.js"],
        metrics_apart=False,
    ),
    "go": Library(
        "exceptions slow hang threads files pool",
        _web(PLAIN, "code")
        | {
            "ManyThreads": "go_goroutines{JOB} > 500",
            "ManyOpenFiles": "process_open_fds{JOB} > 150",
        },
        go,
        metrics_apart=False,
    ),
    "otel-java": Library(
        "exceptions slow cpu threads heap deadlock pool",
        _web(STABLE, "http_response_status_code")
        | _jvm("jvm_thread_count", "jvm_memory_type", "limit"),
        java,
        ["OtelShop"],
    ),
    "micrometer-jetty": Library(
        "exceptions slow cpu hang threads heap deadlock",
        _web("jetty_server_requests_seconds", "status") | MICROMETER,
        java,
        ["MicrometerShop", "jetty"],
    ),
    "micrometer-tomcat": Library(
        "exceptions slow hang",
        _web("tomcat_global_request_seconds", errors=_rate("tomcat_global_error_total")),
        java,
        ["MicrometerShop", "tomcat"],
    ),
    "java-client": Library("pool", _web(PLAIN, "status"), java, ["ClientShop"]),
    "dns-probe": Library("name stopped frozen", PROBED),
    "http-probe": Library("name stopped", PROBED),
}


@dataclass(frozen=True)
class Case:
    library: str
    fault: str

    @property
    def name(self) -> str:
        return f"{self.library}/{self.fault}"

    @property
    def job(self) -> str:
        """Says nothing of the fault."""
        return f"shop{CASES.index(self)}"


CASES = [Case(name, fault) for name, it in LIBRARIES.items() for fault in it.faults.split()]


def rules(cases: list[Case]) -> list[dict[str, str]]:
    found = []
    for name in dict.fromkeys(it.library for it in cases):
        jobs = "|".join(it.job for it in cases if it.library == name)
        found += [
            {"alert": alert, "expr": query.replace("JOB", f'job=~"{jobs}"'), "for": "6s"}
            for alert, query in LIBRARIES[name].rules.items()
        ]
    return found
