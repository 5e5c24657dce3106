"""A small shop whose payments service is slow, with its history in a real Prometheus."""

import random
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from aiops.connectors.models import Connection
from incidents import stages
from incidents.catalog.models import Dependency, Service, Target
from tests.support.alerts import fire, make_source, triage_settings
from tests.support.jobs import run_jobs
from tests.support.models import Http, serving
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until

CALLS = [("web", "checkout"), ("web", "catalog"), ("checkout", "payments")]
# Seconds a request: (usually, during the fault).
LATENCY = {
    "web": (0.05, 0.45),
    "checkout": (0.03, 0.83),
    "payments": (0.01, 0.81),
    "catalog": (0.01, 0.01),
}
PAYMENTS_LATENCY = (
    'sum(rate(http_request_duration_seconds_sum{service="payments"}[1m]))'
    ' / sum(rate(http_request_duration_seconds_count{service="payments"}[1m]))'
)


def _samples(fault_at):
    """Every 15 s from half an hour before the fault: the time, and the lines to expose for it."""
    noise, seconds = random.Random(0), dict.fromkeys(LATENCY, 0)
    for step, at in enumerate(count(fault_at - 1800, 15), start=1):
        lines = [f'jobs_waiting{{team_app="catalog"}} {900 if at > fault_at else 3}']
        for service, (usual, slow) in LATENCY.items():
            seconds[service] += 30 * (slow if at > fault_at else usual) * noise.uniform(0.9, 1.1)
            labels = f'{{service="{service}",status="200"}}'
            lines.append(f"http_request_duration_seconds_count{labels} {30 * step}")
            lines.append(f"http_request_duration_seconds_sum{labels} {seconds[service]}")
        yield at, "".join(f"{line} {at}000\n" for line in lines)


@pytest.fixture(scope="session")
def slow_shop_prometheus(tmp_path_factory):
    """Its URL, and when the alert began. The first scrape brings the whole history."""
    fault_at = int(time.time()) - 300
    samples, latest = _samples(fault_at), 0

    def expose(_):
        nonlocal latest
        text = ""
        while latest < time.time():
            latest, lines = next(samples)
            text += lines
        return Http(200, text.encode(), {"Content-Type": "text/plain; version=0.0.4"})

    with serving(expose) as exporter:
        jobs = {"shop": [exporter.removeprefix("http://")]}
        with running_prometheus(tmp_path_factory.mktemp("shop"), jobs, interval="3s") as url:
            wait_until(lambda: query(url, PAYMENTS_LATENCY), "the first scrape")
            yield url, datetime.fromtimestamp(fault_at + 150, UTC)


@dataclass
class SlowShop:
    alert_began: datetime
    # What the payments endpoint answers: an `Http`, or a function from the path to one.
    payments: object

    def alert(self, **labels):
        """The incident of an alert on web, ready to be investigated."""
        labels = {"alertname": "HighLatency", "service": "web"} | labels
        return fire(make_source(), starts_at=self.alert_began, **labels).incident

    def investigate(self, incident=None):
        incident = incident or self.alert()
        run_jobs(stages.INVESTIGATE)
        incident.refresh_from_db()
        return incident


@pytest.fixture
def slow_shop(transactional_db, slow_shop_prometheus):
    """Transactional, since the agent's probes run in threads with connections of their own."""
    prometheus_url, alert_began = slow_shop_prometheus
    triage_settings(group_wait=timedelta(0))
    Connection.objects.create(name="metrics", kind="prometheus", config={"url": prometheus_url})
    services = {name: Service.objects.create(name=name) for name in LATENCY}
    for caller, callee in CALLS:
        Dependency.objects.create(caller=services[caller], callee=services[callee])
    shop = SlowShop(alert_began, Http(503, b"pool exhausted"))

    def answer(request):
        return shop.payments(request.path) if callable(shop.payments) else shop.payments

    with serving(answer) as url:
        connection = Connection.objects.create(name="payments", kind="http", config={"url": url})
        Target.objects.create(
            name="payments-health", kind="endpoint", service="payments", connection=connection
        )
        yield shop


def idea(number, component, fault_domain, prior):
    return {
        "number": number,
        "description": f"{component} has a fault of the kind {fault_domain}",
        "component": component,
        "fault_domain": fault_domain,
        "failure_mode": "Pool exhausted",
        "evidence_needed": "its latency and its health",
        "prior": prior,
    }


def probe(name, field, op, value, hypothesis=1, **args):
    expect = {"means": f"{field} is abnormal", "field": field, "op": op, "value": value}
    return {"hypothesis": hypothesis, "probe": name, "args": args, "expect": expect}


def verdict(status="confirmed", hypothesis=1, **rest):
    return {
        "hypothesis": hypothesis,
        "status": status,
        "reason": "So it seems.",
        "confidence": 0.95,
    } | rest


IDEAS = [
    idea(1, "payments", "dependency", 0.6),
    idea(2, "checkout", "application", 0.3),
    idea(3, "web", "load", 0.1),
]
IS_SLOW = probe("promql", "value", ">", 0.5, query=PAYMENTS_LATENCY)
IS_UNHEALTHY = probe("http", "status", "==", 503)
OPENING = {"hypotheses": IDEAS, "probes": [IS_SLOW, IS_UNHEALTHY]}
CONFIRMATION = {"verdicts": [verdict()]}
GIVING_UP = {"verdicts": [verdict("insufficient_evidence", number) for number in (1, 2, 3)]}
