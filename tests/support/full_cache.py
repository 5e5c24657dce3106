"""The team shop's cart calls a real Redis, which is at its memory limit. Its alert says less."""

from datetime import timedelta

import pytest
import redis

from incidents.catalog.models import Dependency, Service, Target, Team
from tests.support.alerts import fire, triage_settings
from tests.support.jobs import run_jobs
from tests.support.probing import make_connection
from tests.support.servers import free_port, running, system_program

CAUSE = "is at its 4 MB memory limit"
RUNBOOK, DASHBOARD = "https://wiki.example.com/cart?a=1&b=2", "http://grafana.example.com/d/cart"
ANNOTATIONS = {
    "summary": "Over 10% of requests fail",
    "runbook_url": RUNBOOK,
    "dashboard_url": DASHBOARD,
}


class FullCache:
    def __init__(self, source, client):
        self.source, self.client = source, client

    def alert(self, *jobs, **annotations):
        """Its incident, after those kinds of job, or all."""
        said = {"severity": "critical", "annotations": ANNOTATIONS | annotations}
        incident = fire(self.source, alertname="HighErrorRate", service="cart", **said).incident
        run_jobs(*jobs)
        incident.refresh_from_db()
        return incident


@pytest.fixture
def full_cache(source, tmp_path):
    triage_settings(group_wait=timedelta(0))
    shop, data = (Team.objects.get_or_create(name=name)[0] for name in ("shop", "data"))
    Dependency.objects.create(
        caller=Service.objects.create(name="cart", team=shop),
        callee=Service.objects.create(name="sessions", team=data),
    )
    port, program = free_port(), system_program("redis-server", package="redis-server")
    argv = [program, "--bind", "127.0.0.1", "--port", port, "--save", "", "--maxmemory", "4mb"]
    with running(argv, tmp_path / "redis.log", port, cwd=tmp_path):
        client = redis.Redis("127.0.0.1", port, retry=None)
        client.config_set("maxmemory", 0)
        client.set("carts", "x" * 5_000_000)
        client.config_set("maxmemory", "4mb")
        address = {"host": "127.0.0.1", "port": port, "tls": "none"}
        Target.objects.create(
            name="sessions",
            kind="database",
            service="sessions",
            connection=make_connection("sessions", "redis", address),
        )
        yield FullCache(source, client)
