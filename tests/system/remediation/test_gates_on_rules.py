"""The gates on rules of many shapes, in a real Prometheus and a real VictoriaMetrics."""

import time
from datetime import timedelta

import pytest

from aiops.connectors.models import Connection
from incidents.alerts.models import Source
from incidents.catalog.models import Dependency, Service
from remediation.models import Gate
from tests.support.fixes import (
    FIXING,
    allow_unattended,
    attach_alert,
    diagnosed,
    execution_of,
    run_out_the_gates,
    set_policy,
    turn,
)
from tests.support.jobs import run_jobs
from tests.support.prometheus import query, running_prometheus, running_victoria_metrics
from tests.support.servers import wait_until
from tests.support.webserver import web_server

pytestmark = pytest.mark.xdist_group("gates on rules")

RULES = [
    {"alert": "Deep", "expr": "depth > 10", "for": "1m"},
    {"alert": "Looping", "expr": 'max_over_time(waiting{reason="CrashLoopBackOff"}[1s]) >= 1'},
    {"alert": "Failing", "expr": "sum by (service) (failures_total) / on (service) calls > 0.1"},
    {"alert": "Peaked", "expr": "max_over_time(peak[40m]) > 10"},
    {"alert": "WebSlow", "expr": "rate(web_seconds[2m]) > 1", "for": "5m"},
    {"alert": "WebTrend", "expr": "deriv(web_seconds[6h]) > 1"},
    {"alert": "Unrelated", "expr": "other_level > 1", "for": "20m"},
]
METRICSQL = [{"alert": "Deep", "expr": "median_over_time(depth[1s]) > 10 if up"}]


class Exporter:
    def __init__(self):
        self.series, self.url, self.up = {}, "", True

    def page(self, request):
        text = "".join(f"{name} {value}\n" for name, value in self.series.copy().items())
        return 200 if self.up else 500, text

    def show(self, series):
        """Export just these, and wait until they are scraped."""
        self.series = series
        self.wait()

    def wait(self, seconds=0):
        asked = time.time() + seconds
        wait_until(lambda: query(self.url, f"timestamp(up) > {asked}"), "the next scrape")


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    exporter = Exporter()
    with web_server(exporter.page) as server:
        folder = tmp_path_factory.mktemp("rules")
        with running_prometheus(folder, {"shop": [server.address]}, RULES) as exporter.url:
            yield exporter


@pytest.fixture
def exporter(scraped):
    scraped.up = True
    return scraped


def fixed(dials, url, name, *label_sets, **fields):
    """An incident with those alerts, whose fix has just been made."""
    allow_unattended()
    dials.add("cart")
    connection = Connection.objects.create(name="prom", kind="prometheus", config={"url": url})
    source = Source.objects.create(name="prom", kind="alertmanager", prometheus=connection)
    incident = diagnosed(turn("cart"))
    for number, labels in enumerate(label_sets):
        attach_alert(incident, name, source, labels=labels, fingerprint=str(number), **fields)
    run_jobs(*FIXING)
    return incident


@pytest.mark.parametrize(("last", "ending"), [(1, "verified"), (50, "undone")])
def test_each_of_sixty_firing_alerts_is_judged(dials, exporter, timeline, last, ending):
    queues = [{"queue": f"{ending}{number}"} for number in range(60)]
    names = [f'depth{{queue="{each["queue"]}"}}' for each in queues]
    exporter.show(dict.fromkeys(names, 50))
    incident = fixed(dials, exporter.url, "Deep", *queues)
    exporter.show(dict.fromkeys(names, 1) | {names[-1]: last})
    timeline.jump(seconds=5)
    run_out_the_gates(timeline)

    execution = execution_of(incident)
    assert execution.state == ending
    assert ("1 of 60 alerts" in execution.reason) == (ending == "undone")


@pytest.mark.parametrize("ending", ["verified", "held", "undone"])
def test_a_crash_loops_series_may_go_away_while_its_exporter_is_up(
    dials, exporter, timeline, ending
):
    def looping(tail):
        return {f'waiting{{reason="CrashLoopBackOff",pod="{ending}-7c9f6d5b8-{tail}"}}': 1}

    exporter.show(looping("zk2lp"))
    labels = {"pod": f"{ending}-7c9f6d5b8-zk2lp", "reason": "CrashLoopBackOff"}
    incident = fixed(dials, exporter.url, "Looping", labels)
    exporter.up = ending != "held"
    exporter.show(looping("q2x4z") if ending == "undone" else {})
    exporter.wait(1)
    timeline.jump(minutes=10)
    run_jobs(*FIXING)
    assert execution_of(incident).state == ending


@pytest.mark.parametrize(("calls", "ending"), [(5, "verified"), (0, "held")])
def test_an_error_counter_that_a_restart_took_away_is_zero_if_there_is_traffic(
    dials, exporter, timeline, calls, ending
):
    ours = f'{{service="{ending}"}}'
    exporter.show({f"failures_total{ours}": 4, f"calls{ours}": 5})
    incident = fixed(dials, exporter.url, "Failing", {"service": ending})
    exporter.show({f"calls{ours}": calls})
    timeline.jump(minutes=10)
    run_jobs(*FIXING)
    assert execution_of(incident).state == ending


@pytest.mark.parametrize(("value", "state"), [(1, "verifying"), (50, "undone")])
def test_a_long_range_that_remembers_the_fault_does_not_undo_a_good_fix(
    dials, exporter, timeline, value, state
):
    series = f'peak{{case="{state}"}}'
    exporter.show({series: 50})
    set_policy(gate_time_limit=timedelta(seconds=2))
    incident = fixed(dials, exporter.url, "Peaked", {"case": state})
    exporter.show({series: value})
    exporter.wait(2)
    timeline.jump(seconds=1)
    run_jobs(*FIXING)

    execution = execution_of(incident)
    assert execution.state == state
    assert ("looks back 40m" in execution.gates.last().explanation) == (state == "verifying")


def test_the_watch_lasts_as_long_as_the_slowest_rule_of_a_neighbour(dials, exporter, timeline):
    web, cart = (Service.objects.create(name=name) for name in ("web", "cart"))
    Dependency.objects.create(caller=web, callee=cart)
    set_policy(longest_watch=timedelta(minutes=30))
    series = {'web_seconds{service="web"}': 0, 'other_level{service="far"}': 0}
    exporter.show(series | {'depth{queue="w"}': 50})
    incident = fixed(dials, exporter.url, "Deep", {"queue": "w"})
    exporter.show(series | {'depth{queue="w"}': 1})
    timeline.jump(seconds=5)
    run_jobs(*FIXING)

    execution = execution_of(incident)
    assert execution.gates.get(gate=Gate.IMPACT).verdict == "watching"
    assert execution.watch_until - execution.watched_since == timedelta(minutes=7)


@pytest.mark.parametrize(
    ("rules", "status", "verdict"), [([], "resolved", "skipped"), (METRICSQL, "firing", "passed")]
)
def test_a_fix_is_verified_on_victoria_metrics(dials, tmp_path, timeline, rules, status, verdict):
    exporter = Exporter()
    with (
        web_server(exporter.page) as server,
        running_victoria_metrics(tmp_path, {"shop": [server.address]}, rules) as exporter.url,
    ):
        exporter.show({"depth": 50})
        incident = fixed(dials, exporter.url, "Deep", {"job": "shop"}, status=status)
        assert (execution_of(incident).state == "verifying") == bool(rules)
        exporter.show({"depth": 1})
        exporter.wait(1)
        timeline.jump(seconds=5)
        run_jobs(*FIXING)

    execution = execution_of(incident)
    assert (execution.state, execution.gates.get(gate=Gate.METRIC).verdict) == ("verified", verdict)
