"""The look on real programs and their real exporters. bench/real plays many more faults."""

import time
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from bench.real.estate import Estate
from bench.real.faults import FAULTS
from bench.real.registry import prometheus_alone
from bench.real.run import check_found
from incidents import stages
from incidents.investigation.look import metrics
from incidents.investigation.look.signs import knowledge
from incidents.models import Incident
from runbooks.versions import install_library
from tests.support.alerts import make_source, member, send, triage_settings
from tests.support.console import ApiClient
from tests.support.jobs import run_jobs
from tests.support.servers import system_program, wait_until
from tests.support.sites import aiops, apply

pytestmark = pytest.mark.xdist_group("estate")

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
    "prometheus": "remote_lag",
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
