"""The look on series that are backfilled into a real Prometheus.

The files in expositions/ are what the real libraries and exporters gave, less the lines that no
sign reads: django-prometheus, OpenTelemetry's Flask instrumentation with its old and its stable
conventions, prom-client, Go's client, OpenTelemetry for Java, Micrometer's binders in Jetty and in
Tomcat, the node exporter, and the blackbox exporter before dnsmasq and with a resolver that is
down. Their faults have the values that `bench.instrumented` shows.
The other figures of a JVM are those of a real one, broken in that way. Their names, and those of
Spring Boot, jmx_exporter, Resilience4j and memcached, are from their source or published output.
"""

import re

import pytest

from aiops.connectors.prometheus import Prometheus
from incidents.evidence.log_times import Log
from incidents.investigation.look.metrics import spellings
from incidents.investigation.look.question import Deploy
from incidents.investigation.look.signs import knowledge
from tests.support.looks import process
from tests.system.real.backfill import NOW, ONSET, backfilled, exposed, host, looked, target

pytestmark = pytest.mark.xdist_group("backfilled")


def probe(before, after):
    return {series: (value, exposed(after)[series]) for series, value in exposed(before).items()}


def web(name, **changes):
    return target(name, **{"ok": ('(_count|_total){.*"(200|ok)"', 10, 10)} | changes)


def heap(used, limit, **collectors):
    """As the Prometheus client for Java has it. Sizes are in MiB, and `collectors` are busy so."""
    return {
        'jvm_memory_used_bytes{area="heap"}': (6 * 2**20, used * 2**20),
        'jvm_memory_max_bytes{area="heap"}': (limit * 2**20, limit * 2**20),
    } | {
        f'jvm_gc_collection_seconds_sum{{gc="{name.replace("_", " ")}"}}': (0, share)
        for name, share in collectors.items()
    }


DATA_DISK = 'node_filesystem_size_bytes{device="/dev/vdb",fstype="ext4",mountpoint="/srv"}'
FAILS = ('(_count|_total){.*"500"', 0, 5)
REQUESTS, FEWER = "HighErrorRate", "LowThroughput"
NONE_END = ('_count{.*"200"', 3, 0)
JETTY_FULL = {
    "ok": NONE_END,
    "busy": ("threads_busy", 2, 29),
    "jobs": ("threads_jobs", 0, 68),
    "open": ("dispatches_open", 0, 27),
}
SPRING = 'http_server_requests_seconds_count{status="200",uri="/price"}'
JMX = 'tomcat_%s{port="8080",protocol="http-nio"}'
# By job: its series, its alert, and the failure mode that must be named.
CASES = {
    "django": (web("django", a=FAILS, b=("by_type", 0, 5)), REQUESTS, "unhandled exceptions"),
    "django-slow": (web("django", a=('method_sum.*"ok"', 0.2, 9)), "Slow", "slow responses"),
    "otel": (web("otel", a=FAILS), REQUESTS, "requests fail"),
    "otel-old": (web("otel-old", a=FAILS), REQUESTS, "requests fail"),
    "otel-slow": (web("otel", a=('_sum{.*"200"', 0.2, 9)), "Slow", "slow responses"),
    "otel-old-slow": (web("otel-old", a=('_sum{.*"200"', 200, 9000)), "Slow", "slow responses"),
    "nodejs": (target("nodejs", a=("lag_p99", 0.01, 0.43)), "Slow", "event loop blocked"),
    "go": (target("go", a=("goroutines", 10, 9000)), "ManyGoroutines", "thread leak"),
    "dns-nx": (probe("dns-ok", "dns-nx"), "ProbeFailed", "name does not resolve"),
    "dns-down": (probe("dns-ok", "dns-down"), "ProbeFailed", "resolver down"),
    "cpu": (host(idle=('mode="idle"', 0.9, 0.02)), "HostHighCpuLoad", "CPU saturated"),
    "steal": (host(a=('mode="steal"', 0, 0.3)), "HostCpuSteal", "CPU stolen"),
    "memory": (host(a=("MemAvailable", 4e9, 5e7)), "HostOutOfMemory", "memory exhausted"),
    "oom": (host(a=("oom_kill", 0, 0.02)), "HostOomKillDetected", "out of memory"),
    "clock": (host(clock=("node_time_seconds", 0, 90)), "HostClockSkew", "clock skew"),
    "offset": (host(a=("timex_offset", 0, 0.3)), "HostClockSkew", "clock skew"),
    "loss": (host(a=("OutSegs", 99, 99), b=("Retrans", 0, 20)), "PacketLoss", "packet loss"),
    "errors": (host(a=("receive_errs", 0, 9)), "HostNetworkErrors", "network errors"),
    "unmounted": (host() | {DATA_DISK: (1e9, None)}, "FilesystemGone", "disk not mounted"),
    "g1": (heap(60.6, 64, G1_Young=0.24, G1_Old=0.4), "Slow", "heap exhausted"),
    "parallel": (heap(100, 114, PS_MarkSweep=1), "Slow", "heap exhausted"),
    "zgc": (heap(64, 64, ZGC_Cycles=0.66, ZGC_Pauses=0), "Slow", "heap exhausted"),
    "deadlock": ({"jvm_threads_deadlocked_threads": (0, 2)}, "Slow", "threads deadlocked"),
    "hikari": ({"hikaricp_pending_threads": (0, 3)}, "Slow", "connection pool exhausted"),
    "agent": (
        {"db_client_connections_pending_requests": (0, 3)},
        "Slow",
        "connection pool exhausted",
    ),
    "micrometer": ({"process_cpu_time_ns_total": (5e7, 9e8)}, "HighCpu", "CPU busy"),
    "threads": (
        target("otel-java", a=('"blocked"', 0, 0), b=('"waiting"', 1, 373)),
        "ManyThreads",
        "thread leak",
    ),
    "otel-hang": (web("otel", ok=NONE_END, a=("active", 0, 88)), FEWER, "requests pile up"),
    "otel-idle": (web("otel", ok=NONE_END), FEWER, "no traffic"),
    "nodejs-idle": (web("nodejs", ok=NONE_END), FEWER, "no traffic"),
    # Its own gauge sorts after that of the handler of /metrics.
    "go-hang": (
        {
            re.sub("^http_requests", "shop_requests", series): values
            for series, values in web("go", ok=NONE_END, a=("^http.*flight", 0, 86)).items()
        },
        FEWER,
        "requests pile up",
    ),
    "otel-locked": (
        web("otel-java", ok=NONE_END, a=('"blocked"', None, 27)),
        FEWER,
        "threads blocked",
    ),
    "jetty": (web("jetty", a=FAILS), REQUESTS, "requests fail"),
    "jetty-full": (web("jetty", **JETTY_FULL), FEWER, "workers exhausted"),
    "jetty-locked": (web("jetty", **JETTY_FULL, a=("blocked", 0, 27)), FEWER, "threads blocked"),
    "jetty-cpu": (web("jetty", a=("cpu_usage", 0.005, 0.31)), "HighCpu", "CPU busy"),
    "tomcat": (
        target("tomcat", a=("_count", 3, 3), b=("error", 0, 3)),
        REQUESTS,
        "requests fail",
    ),
    "connectors": (
        target("tomcat", a=("_count", 3, 0), b=("busy", 0, 30))
        | {'tomcat_threads_config_max_threads{name="ajp"}': (200, 200)}
        | {'tomcat_threads_busy_threads{name="ajp"}': (0, 0)},
        FEWER,
        "workers exhausted",
    ),
    "spring": ({SPRING: (3, 3), SPRING.replace("200", "500"): (0, 2)}, REQUESTS, "requests fail"),
    **{
        f"spring-{it}": (
            {SPRING: (3, 0), f"http_server_requests_active_seconds_{it}": (1, 80)},
            FEWER,
            "requests pile up",
        )
        for it in ("active_count", "count", "gcount")
    },
    **{
        f"jmx-{name}": (
            {JMX % "requestcount_total": (3, 3), JMX % "threadpool_maxthreads": (200, 200)}
            | {JMX % name: values},
            alert,
            failure_mode,
        )
        for name, values, alert, failure_mode in [
            ("errorcount_total", (0, 3), REQUESTS, "requests fail"),
            ("processingtime_total", (30, 2400), "Slow", "slow responses"),
            ("threadpool_currentthreadsbusy", (1, 200), "Slow", "workers exhausted"),
        ]
    },
    "jmx-locked": ({'jvm_threads_state{state="BLOCKED"}': (0, 27)}, "Slow", "threads blocked"),
    **{
        f"breaker-{it}": (
            {f'resilience4j_circuitbreaker_state{{name="pay",state="{it}"}}': (0, 1)},
            REQUESTS,
            "circuit breaker open",
        )
        for it in ("open", "forced_open")
    },
    "frozen": (
        {"mysql_up": (1, 0), "scrape_duration_seconds": (0.02, 1.5)},
        "MysqlDown",
        "not responding",
    ),
    "content": (
        {"probe_success": (1, 0), "probe_http_status_code": (200, 200)}
        | {"probe_failed_due_to_regex": (0, 1)},
        "ProbeFailed",
        "wrong content",
    ),
    "memcached": (
        {"memcached_up": (1, 1), "memcached_item_no_memory_total": (0, 9)},
        "CacheMemory",
        "memory limit reached",
    ),
}
WELL = {
    "jetty-well": web("jetty", a=("threads_jobs", 0, 2), b=("blocked", 0, 3)),
    "in-step": target("otel", a=("active", 1, 0)),
    "contended": web("jetty", a=("blocked", 12, 20)),
    "zgc-well": heap(6, 64, ZGC_Cycles=0.42, ZGC_Pauses=0),
    "virtual": {f"tomcat_threads_{it}_threads": (-1, -1) for it in ("busy", "config_max")},
}
POSTGRES = {
    "pg_up": (1, 1),
    "pg_settings_max_connections": (40, 40),
    "pg_settings_superuser_reserved_connections": (3, 3),
    'pg_stat_database_numbackends{datname="orders"}': (3, 37),
}
QUICK = ('_sum{.*"200"', 0.2, 0.2)
OTHERS = {
    "leak": web("otel", a=FAILS, b=QUICK) | {"process_open_fds": (12, 46)},
    "innocent": web("otel", a=FAILS, b=QUICK) | {"process_open_fds": (12, 12)},
    "hasty": web("otel", a=FAILS, b=QUICK),
    "patient": web("otel", a=FAILS, b=QUICK, c=('_sum{.*"500"', 0, 10)),
    "db": POSTGRES,
    "silent": web("jetty", a=("used", 0, None), b=("used.*Old", 4.6e7, None)) | {"up": (1, 0)},
    "roomy": web("jetty", a=("used", 6e6, None)) | {"up": (1, 0)},
    "mailer": web("otel", a=FAILS)
    | {
        'mails_rejected_total{reason="no_address"}': (0, 9),
        'mails_rejected_total{reason="spam"}': (20, 20),
        "mails_sent_total": (0, 30),
    },
    "reconnected": {"jobs_failed_total": (0, 9), "scrape_samples_scraped": (8, 900)},
    "grumbler": {"jobs_failed_total": (4, 9)},
    "prom": {"prometheus_build_info": (1, 1), "prometheus_config_last_reload_successful": (1, 0)},
    "outside": {"probe_success": (1, 0), "probe_http_status_code": (200, 503)},
    "resolves": probe("name-ok", "name-ok"),
    **dict.fromkeys(["www", "api", "mail"], probe("name-ok", "name-unresolved")),
}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    jobs = {job: it[0] for job, it in CASES.items()} | WELL | OTHERS
    with backfilled(tmp_path_factory.mktemp("backfilled"), jobs) as server:
        yield server


@pytest.mark.parametrize("job", CASES)
def test_the_signs_read_the_series_that_the_real_thing_exposes(prometheus, job):
    _, alert, failure_mode = CASES[job]

    found, summary = looked(prometheus, job, alert)

    assert found.cause and found.cause.failure_mode == failure_mode, (summary, found.others)


@pytest.mark.parametrize("job", WELL)
def test_no_sign_holds_on_a_jvm_that_is_well(prometheus, job):
    found, summary = looked(prometheus, job, "Slow")

    assert (found.cause, found.others) == (None, []), summary


@pytest.mark.parametrize(("job", "component"), [("leak", "leak"), ("innocent", "db")])
def test_a_release_is_blamed_for_a_full_database_only_if_its_sockets_grew(
    prometheus, job, component
):
    known = {"calls": frozenset({(job, "db")}), "deploys": [Deploy(job, ONSET - 20, "1.5")]}

    found, summary = looked(prometheus, job, REQUESTS, "db", **known)

    assert (found.cause.component, found.confirmed) == (component, True), summary
    assert "out of connections" in summary


def test_a_databases_tables_are_not_counted_among_the_sockets_that_leaked(prometheus):
    known = {
        "calls": frozenset({("leak", "db")}),
        "sources": [process("db", "db1", open_files=300)],
    }

    _, summary = looked(prometheus, "leak", REQUESTS, "db", **known)

    assert "leak opens connections and does not close them" in summary


@pytest.mark.parametrize(
    ("job", "failure_mode"), [("hasty", "timeout too short"), ("patient", "not responding")]
)
def test_calls_that_time_out_at_once_are_the_callers_fault(prometheus, job, failure_mode):
    line = "ReadTimeout: HTTPConnectionPool(host='pay1', port=8090): Read timed out."
    source = process(job, f"{job}1")
    source.read().logs[:] = [Log.of_dated((at, line) for at in range(ONSET, NOW, 5))]

    found, summary = looked(prometheus, job, REQUESTS, sources=[source])

    assert found.cause.failure_mode == failure_mode, summary


@pytest.mark.parametrize(
    ("job", "error", "failure_mode"),
    [
        ("silent", "context deadline exceeded", "heap exhausted"),
        ("silent", "connection refused", "service down"),
        ("roomy", "context deadline exceeded", "not responding"),
    ],
)
def test_a_jvm_that_hangs_is_judged_by_its_last_heap(
    prometheus, monkeypatch, job, error, failure_mode
):
    # Backfilling leaves no error of a scrape.
    monkeypatch.setattr(Prometheus, "scrape_errors", lambda *_: {f"{job}1:80": error})

    found, summary = looked(prometheus, job, "TargetDown")

    assert (found.cause.failure_mode, found.confirmed) == (failure_mode, False), summary


def test_calls_that_have_not_ended_are_no_measure_of_how_long_calls_take():
    known = knowledge()["application"]
    names = {"http_client_requests_active_seconds_sum", "http_client_requests_seconds_sum"}

    (query,) = spellings(known.figures["client_latency"], known, names)

    assert "active" not in query


def test_a_failing_service_is_led_to_an_outside_address_that_fails_its_probe(prometheus):
    found, summary = looked(prometheus, "otel", REQUESTS, "outside")

    assert (found.cause.failure_mode, found.confirmed) == ("endpoint unavailable", False), summary


@pytest.mark.parametrize(
    ("beside", "failure_mode"),
    [
        (["api", "mail"], "resolver down"),
        (["api"], "name does not resolve"),
        (["api", "mail", "resolves"], "name does not resolve"),
    ],
)
def test_the_prober_is_blamed_only_if_none_of_several_names_resolves(
    prometheus, beside, failure_mode
):
    found, summary = looked(prometheus, "www", "ProbeFailed", *beside)

    assert found.cause.failure_mode == failure_mode, summary


@pytest.mark.parametrize(
    ("fails", "failure_mode"), [(0, "configuration not reloaded"), (1, "configuration is broken")]
)
def test_a_reload_is_called_for_only_once_the_file_passes_its_test(prometheus, fails, failure_mode):
    source = process("prom", "prom1", config_fails=fails)

    found, summary = looked(prometheus, "prom", "ConfigurationReloadFailure", sources=[source])

    assert (found.cause.failure_mode, found.confirmed) == (failure_mode, True), summary


def test_a_counter_of_trouble_that_begins_to_rise_fills_in_a_vague_cause(prometheus):
    found, summary = looked(prometheus, "mailer", REQUESTS)

    assert (found.cause.failure_mode, found.confirmed) == ("requests fail", False)
    assert "mails_rejected_total (reason no_address) of mailer has risen by 1," in summary
    assert "spam" not in summary and "mails_sent" not in summary


@pytest.mark.parametrize(
    ("job", "alert"), [("grumbler", "Slow"), ("reconnected", "Slow"), ("memcached", "CacheMemory")]
)
def test_no_counter_is_named_that_always_rose_or_beside_a_known_cause(prometheus, job, alert):
    assert "has risen" not in looked(prometheus, job, alert)[1]
