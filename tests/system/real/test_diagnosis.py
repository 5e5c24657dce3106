"""The look on real programs and their real exporters. bench/real plays many more faults."""

import re
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from uuid import uuid4

import pika
import psycopg
import pytest
import yaml

from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from bench.real.estate import Estate
from bench.real.faults import FAULTS
from bench.real.registry import prometheus_alone
from bench.real.run import check_found
from incidents import stages
from incidents.alerts.senders.labels import LabelMapping
from incidents.catalog.models import Target
from incidents.catalog.resource import Resource
from incidents.investigation.look import metrics, run
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.question import Alarm, Question
from incidents.investigation.look.signs import knowledge
from incidents.investigation.look.telling import tell
from incidents.investigation.questions import sources_of
from incidents.models import Incident
from runbooks.versions import install_library
from tests.support.alerts import make_source, member, send, triage_settings
from tests.support.console import ApiClient
from tests.support.jobs import run_jobs
from tests.support.looks import blamed
from tests.support.servers import system_program, wait_until
from tests.support.sites import aiops, apply

pytestmark = [
    pytest.mark.xdist_group("estate"),
    # Its successor sends heartbeats from a thread, and so cannot miss them.
    pytest.mark.filterwarnings("ignore:BlockingConnection is deprecated"),
]

PARTS = ["nginx", "shop", "gateway", "stock", "mailer", "hosts"]
PARTS += ["sessions", "orders-db", "payments", "mysql", "memcached", "events"]
# What the estate's programs have no occasion to expose, or expose only in other versions.
ABSENT = {
    "redis": """oom_errors readonly_errors misconf_errors noreplicas_errors auth_errors
        noperm_errors wrongtype_errors busy_errors noscript_errors cluster_ok refusals""",
    "postgresql": "is_replica replica_lag slot_active slot_holds started_at",
    "mysql": "is_replica replicating replica_lag databases",
    "nginx": "latency",
    "haproxy": "",
    "rabbitmq": "cut_off",
    "http": "dns_replies",
    "prometheus": "remote_lag remote_failures discovery_failures",
}


@pytest.fixture(scope="module")
def real():
    system_program("prometheus-redis-exporter", package="prometheus-redis-exporter")
    with Estate(PARTS) as estate:
        yield estate


def diagnose(estate, fault, configuration):
    """Breaks it, hands over the alerts that Prometheus raises, and returns the first incident."""
    apply(yaml.safe_dump({key: it for key, it in configuration.items() if key != "sources"}))
    source = make_source(prometheus=Connection.objects.get(name="prometheus"))
    install_library()
    triage_settings(group_wait=timedelta(0))
    # An alert that a busy machine has set off would pass for an old one, and hide the fault's own.
    wait_until(lambda: not estate.complaints(), "a well estate")
    since = datetime.now(UTC)
    fault.break_(estate)
    try:
        wait_until(lambda: estate.alerts(since), "an alert")
        # Two more scrapes, as a real group wait gives.
        time.sleep(4)
        alerts = estate.alerts(since)
        send(source, *(member(starts_at=since, **alert["labels"]) for alert in alerts))
        run_jobs(stages.TRIAGE, stages.INVESTIGATE, stages.PLAN)
    finally:
        fault.mend(estate)
        estate.wait_until_well()
    return Incident.objects.filter(merged_into=None).order_by("pk")


def score(fault, incidents):
    fields = ("component", "failure_mode", "summary", "confirmed")
    said = [it.diagnoses.order_by("pk").values(*fields).last() for it in incidents]
    return fault.score(*said), said


@pytest.mark.parametrize(
    ("name", "actions"),
    [
        ("postgres-idle-transaction", ["end_session"]),
        ("nginx-broken-configuration", []),
        ("app-crashed", ["restart_service"]),
        ("mariadb-read-only", []),
    ],
)
def test_with_targets_the_cause_is_confirmed_and_only_a_fix_that_answers_it_is_offered(
    db, real, name, actions
):
    incidents = diagnose(real, FAULTS[name], real.registry.configuration())

    scored, said = score(FAULTS[name], incidents)
    assert scored.confirmed and not scored.wrongly_confirmed, said
    steps = incidents.exclude(plans=None).values_list("plans__steps__action", flat=True)
    assert sorted(set(steps)) == actions, [it.status_reason for it in incidents]


def test_with_prometheus_alone_a_generic_alert_leads_to_the_database(db, real):
    fault = FAULTS["redis-maxmemory"]

    scored, said = score(fault, diagnose(real, fault, prometheus_alone(real)))

    assert scored.mechanism and not scored.wrongly_confirmed, said


def test_connect_finds_every_service_with_its_technology_and_the_proxys_calls(db, real):
    printed = aiops("connect", real.prometheus_url)

    rows = ApiClient().get("/api/v1/services").json()["results"]
    check_found(real, {row["name"]: (row["technology"], row["hosts"]) for row in rows})
    assert {row["name"] for row in rows} <= real.jobs.keys() - {"node", "process", "blackbox"}
    assert "gateway → stock\n" in printed


def test_the_figures_are_those_that_the_real_exporters_give(db, real):
    connection = Connection(name="p", kind="prometheus", config={"url": real.prometheus_url})
    now = datetime.now(UTC)
    names = set(Prometheus(connection).metric_names("", now - timedelta(hours=1), now))

    for technology, absent in ABSENT.items():
        known = knowledge()[technology]
        queried = {name: figure for name, figure in known.figures.items() if figure.query}
        missing = {
            name for name, it in queried.items() if not any(metrics.spellings(it, known, names))
        }
        assert missing <= set(absent.split()), technology


@pytest.fixture
def during(real):
    """Undoes a fault after a failed test too, since the next one has the same estate."""
    wait_until(lambda: real.query("min(count_over_time(up[1m])) > 5"), "a past to compare with")
    with ExitStack() as stack:
        yield stack.enter_context


def explained(estate, name, *jobs, **more):
    """One look at a rule's alerts. It reads only `jobs`, as others still show earlier faults."""

    def raised():
        # Their labels are final while they are still pending.
        alerts = estate.alerts(states=("pending", "firing"))
        named = (it for it in alerts if it["labels"]["alertname"] == name)
        return [it for it in named if it["labels"]["job"] in jobs]

    resource_of, alarms = LabelMapping().resource, []
    for alert in wait_until(raised, name, seconds=30):
        since = datetime.fromisoformat(alert["activeAt"]).timestamp()
        alarms.append(Alarm(name, resource_of(alert["labels"]), since, alert["labels"]))
    connection = Connection(name="p", kind="prometheus", config={"url": estate.prometheus_url})
    more["includes"] = lambda labels: labels["job"] in jobs
    sight = run.look(Question(time.time(), alarms, resource_of, Prometheus(connection), **more))
    found = explain(sight)
    return blamed(found) or (), tell(sight, found).summary


def value_of(estate, expression):
    return float(estate.query(expression)[0]["value"][1])


def broker(estate, heartbeat=0):
    return pika.BlockingConnection(pika.URLParameters(f"{estate.amqp_url}?heartbeat={heartbeat}"))


def test_a_figure_that_the_sites_own_rule_calls_too_high_need_not_reach_ours(real, during):
    clients = 'redis_connected_clients{instance="cache1:9121"}'
    limit = value_of(real, clients) + 10
    during(real.alerting_on("CacheCrowded", f"{clients} > {limit}", "Many clients"))
    during(real.connections("cache1", 6379, 20))

    cause, summary = explained(real, "CacheCrowded", "sessions")

    assert cause[:2] == ("sessions", "connections nearly exhausted"), summary


def test_an_alert_that_no_sign_knows_is_told_how_its_metric_moved_and_what_else_leapt(real, during):
    channels = 'redis_pubsub_channels{instance="cache1:9121"}'
    wait_until(lambda: value_of(real, f"count_over_time({channels}[2m])") > 25, "some history")
    during(real.alerting_on("ManyChannels", f"{channels} > 20", "Many channels"))
    subscriber = during(real.redis().pubsub())
    subscriber.psubscribe(*(f"{number}.*" for number in range(900)))
    subscriber.subscribe(*map(str, range(30)))

    _, summary = explained(real, "ManyChannels", "sessions")

    assert re.search("redis_pubsub_channels of .* went from 0 to 30", summary), summary
    assert re.search("redis_pubsub_patterns of .* went from 0 to 900", summary), summary


def test_the_first_flush_of_a_redis_is_named(real, during):
    keys = 'redis_db_keys{db="db0",instance="cache1:9121"}'
    during(real.alerting_on("SessionsGone", f"{keys} < max_over_time({keys}[1m]) / 2", "Few keys"))
    during(real.redis()).flushall()

    cause, summary = explained(real, "SessionsGone", "sessions")

    assert cause[:2] == ("sessions", "keys lost"), summary
    assert "FLUSHALL" in summary


def test_a_scrape_timeout_in_the_wrong_unit_is_no_fault_of_the_target(real, during):
    job, reload = "job_name: orders-db\n", partial(real.reload, "prometheus")
    during(real.edited("mon1/prometheus.yml", job, f"{job}  scrape_timeout: 1ms\n", reload))
    cut_short = 'up{job="orders-db"} == 0 and scrape_duration_seconds < 0.25'
    wait_until(lambda: real.query(cut_short), "the new timeout")

    cause, summary = explained(real, "TargetDown", "orders-db")

    assert cause == ("orders-db", "scrape timeout too short", False), summary


def test_a_prober_that_insists_on_ipv6_is_blamed_and_not_what_it_probes(real, during):
    ipv4, ipv6 = "ip4\n", "ip6\n      ip_protocol_fallback: false\n"
    reload = partial(real.reload, "blackbox-exporter-mon1")
    during(real.edited("mon1/blackbox.yml", ipv4, ipv6, reload))
    wait_until(lambda: real.query("probe_ip_protocol == 0"), "the new module")

    cause, summary = explained(real, "ProbeFailed", "blackbox", "nginx")

    assert cause == ("blackbox", "probe misconfigured", False), summary


def test_a_backlog_is_put_down_to_the_consumer_that_missed_its_heartbeats(real, during):
    channel = during(broker(real)).channel()
    channel.queue_declare("invoices", durable=True)
    blocked = broker(real, heartbeat=1)
    blocked.channel().basic_consume("invoices", lambda *_: None)
    wait_until(lambda: "missed heartbeats" in real.log("rabbitmq").read_text(), "the broker")
    # The broker says so once, before any message waits.
    time.sleep(1)
    for _ in range(30):
        channel.basic_publish("", "invoices", b"")
    [told] = [it for it in real.registry.configuration()["targets"] if it["name"] == "rabbitmq"]
    local = {"connection": Connection(name="local", kind="local"), "write_connection": None}
    sources = list(sources_of([Target(**told | local)], Resource(), {}))

    cause, summary = explained(real, "QueueBacklog", "events", sources=sources)

    channel.queue_delete("invoices")
    assert cause == ("events", "heartbeats missed", False), summary


def test_a_prometheus_with_too_many_series_leads_to_the_target_that_exposes_them(real, during):
    limit = 1.15 * value_of(real, "prometheus_tsdb_head_series")
    during(real.alerting_on("HeadLarge", f"prometheus_tsdb_head_series > {limit}", "Many series"))
    channel = during(broker(real)).channel()
    for number in range(120):
        channel.queue_declare(f"replies-{number}", exclusive=True)
    wait_until(lambda: real.query('rabbitmq_queue_messages{queue="replies-119"}'), "a scrape")

    cause, summary = explained(real, "HeadLarge", "prometheus", "events")

    assert cause == ("events", "too many series", False), summary


def test_a_renamed_table_is_seen_in_the_exporters_count_of_statements(real, during):
    execute = during(real.mariadb()).cursor().execute
    counted = 'mysql_global_status_commands_total{command="rename_table"} > 0'
    failing = 'sum by (instance) (rate(flask_http_request_total{job="stock",status="500"}[8s])) > 0'
    calls = frozenset({("stock", "mysql")})
    execute("RENAME TABLE items TO items_old")
    try:
        wait_until(lambda: real.query(counted) and len(real.query(failing)) == 2, "the scrapes")
        cause, summary = explained(real, "HighErrorRate", "stock", "mysql", calls=calls)
    finally:
        execute("RENAME TABLE items_old TO items")

    assert cause == ("mysql", "schema or rights changed", False), summary
    assert "rename_table" in summary


def _misuse_redis(real):
    for _ in range(5):
        with real.redis() as redis:
            redis.set(uuid4().hex, 1, px=200)
    with real.redis() as redis:
        redis.mset({f"kept:{uuid4().hex}": bytes(500) for _ in range(40)})


def _misuse_postgresql(real):
    for statement in (
        "CREATE UNLOGGED TABLE IF NOT EXISTS scratch (n int)",
        "INSERT INTO scratch SELECT generate_series(1, 2000)",
        "UPDATE scratch SET n = 1",
        "DELETE FROM scratch",
        "TRUNCATE scratch",
        "SELECT pg_terminate_backend(pg_backend_pid())",
    ):
        with real.postgres() as session, suppress(psycopg.errors.AdminShutdown):
            session.execute(statement)


def _force_a_checkpoint(real):
    with real.postgres() as session:
        session.execute("CHECKPOINT")


def _misuse_mysql(real):
    with real.mariadb() as session:
        for statement in (
            "CREATE TEMPORARY TABLE t AS SELECT seq AS n FROM seq_1_to_500",
            "UPDATE t SET n = n + 1",
            "DELETE FROM t WHERE n > 5",
            "SELECT count(*) FROM t JOIN items ON on_hand + 0 = n + 0",
        ):
            session.cursor().execute(statement)


def _misuse_rabbitmq(real):
    with broker(real) as connection:
        for _ in range(5):
            channel = connection.channel()
            name = channel.queue_declare("", arguments={"x-expires": 15_000}).method.queue
            channel.basic_get(name)


@pytest.mark.parametrize(
    ("job", "misuse", "modes"),
    [
        ("sessions", _misuse_redis, "keys never expire, keys expire early, connection churn"),
        (
            "orders-db",
            _misuse_postgresql,
            "mass insert, mass update, mass delete, sessions killed, connection churn",
        ),
        ("orders-db", _force_a_checkpoint, "checkpoints too frequent"),
        ("mysql", _misuse_mysql, "mass update, mass delete, joins without an index"),
        ("events", _misuse_rabbitmq, "connection churn, channel churn, queue leak, consumer polls"),
    ],
)
def test_a_client_that_misuses_its_server_shows_in_the_metrics(real, during, job, misuse, modes):
    connection = Connection(name="p", kind="prometheus", config={"url": real.prometheus_url})
    alarm = Alarm("Reported", Resource(service=job), time.time(), {"job": job})
    missing = set(modes.split(", "))

    def all_are_found():
        for _ in range(10):
            misuse(real)
            time.sleep(0.1)
        asked = Question(time.time(), [alarm], LabelMapping().resource, Prometheus(connection))
        sight = run.look(replace(asked, includes=lambda labels: labels["job"] == job))
        missing.difference_update(it.failure_mode for it in sight.findings)
        return not missing

    wait_until(all_are_found, missing, seconds=90)


def test_a_metrics_help_text_is_read_from_prometheus(real):
    connection = Connection(name="p", kind="prometheus", config={"url": real.prometheus_url})

    assert "open file descriptors" in Prometheus(connection).help_of("process_open_fds")
    assert Prometheus(connection).help_of("no_such_metric") == ""
