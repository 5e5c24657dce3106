"""The metric gates, on what a real Prometheus makes of an exporter that the test controls."""

import time

import pytest

from aiops.connectors.models import Connection
from incidents import stages
from incidents.alerts.models import Source
from remediation.models import Gate
from tests.support.fixes import (
    FIXING,
    allow_unattended,
    attach_alert,
    diagnosed,
    execution_of,
    fresh,
    turn,
)
from tests.support.jobs import run_jobs
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until
from tests.support.webserver import web_server

pytestmark = pytest.mark.xdist_group("gates")


class Metrics:
    def __init__(self):
        self.samples, self.url = {}, ""

    def show(self, service, sample):
        """Export `sample`, or nothing for None, and wait until Prometheus has scraped it."""
        self.samples[service] = sample
        asked = time.time()
        wait_until(lambda: query(self.url, f"timestamp(up) > {asked}"), "the next scrape")

    def text(self):
        return "".join(
            f'errors{{service="{service}"}} {sample}\n'
            for service, sample in list(self.samples.items())
            if sample is not None
        )


@pytest.fixture(scope="module")
def metrics(tmp_path_factory):
    exported = Metrics()
    with web_server(lambda _: (200, exported.text())) as server:
        jobs = {"shop": [server.address]}
        rules = [{"alert": "ManyErrors", "expr": "errors > 10"}]
        with running_prometheus(tmp_path_factory.mktemp("gates"), jobs, rules) as exported.url:
            yield exported


@pytest.fixture
def fix(dials, metrics, timeline, request):
    """Break a service, fix it, and return the execution once the gates' time is up."""
    service = request.node.name.replace("[", "-").rstrip("]")[-60:]

    def run(after, name="ManyErrors", before_the_fix=lambda: [50], sibling=None):
        allow_unattended()
        dials.add(service)
        prometheus = Connection.objects.create(
            name="prometheus", kind="prometheus", config={"url": metrics.url}
        )
        source = Source.objects.create(name="prom", kind="alertmanager", prometheus=prometheus)
        metrics.show(service, 2)
        incident = diagnosed(turn(service))
        labels = {"alertname": name, "service": service}
        # The sender says that all is well, and its payload names a rule that never fires.
        claims = {"status": "resolved", "links": {"generator": "/graph?g0.expr=errors+%3E+999"}}
        attach_alert(incident, name, source, labels=labels, **claims)
        if sibling:
            # Of the same name and resource, so that only one of the two is a leading alert.
            for part, sample in {"a": 2, "b": sibling}.items():
                metrics.show(service + part, sample)
                theirs = labels | {"service": service + part}
                attach_alert(incident, name, source, labels=theirs, fingerprint=part)
        for sample in before_the_fix():
            metrics.show(service, sample)
        run_jobs(stages.PLAN, stages.EXECUTE)
        metrics.show(service, metrics.samples[service] if after == "nothing new" else after)
        timeline.jump(minutes=10)
        run_jobs(*FIXING)
        return execution_of(fresh(incident))

    return run


def test_a_real_recovery_passes_all_five_gates(fix):
    execution = fix(after=3)
    assert [gate.verdict for gate in execution.gates.all()] == ["passed"] * 5
    assert execution.state == "verified"


@pytest.mark.parametrize(("after", "gate"), [(40, Gate.METRIC), (9, Gate.BASELINE)])
def test_a_metric_that_stays_bad_or_only_slips_under_its_threshold_is_undone(fix, after, gate):
    execution = fix(after)
    assert (execution.state, execution.failed_gate) == ("undone", gate)


def assert_unknown(execution):
    last = execution.gates.last()
    assert (execution.state, last.gate, last.verdict) == ("held", Gate.METRIC, "unknown")


def test_an_alert_that_does_not_lead_must_recover_too(fix):
    assert fix(after=2, sibling=40).failed_gate == Gate.METRIC


@pytest.mark.parametrize("after", [None, "NaN"])
def test_no_data_and_nan_are_never_a_pass(fix, after):
    assert_unknown(fix(after))


def test_a_healthy_sample_from_before_the_fix_is_never_a_pass(fix, metrics):
    def last_words():
        # Twice, since Prometheus marks a series stale when it first brings its own times.
        return (f"2 {int(time.time() * 1000)}" for _ in range(2))

    execution = fix("nothing new", before_the_fix=last_words)
    service = execution.plan.incident.service
    assert query(metrics.url, f'errors{{service="{service}"}} == 2')
    assert_unknown(execution)


def test_a_rule_that_has_gone_from_the_sources_prometheus_is_never_a_pass(fix):
    assert_unknown(fix(after=2, name="DeletedRule"))
