"""Questions about a shop whose payments service has become slow, by each way in."""

import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from aiops.connectors.models import Connection
from aiops.core.roles import Role
from incidents.catalog.models import Dependency, Service, Team
from incidents.models import Incident
from tests.support.alerts import fire, make_source, triage_settings
from tests.support.console import ApiClient
from tests.support.investigation import CALLS, LATENCY
from tests.support.models import Http, serving
from tests.support.people import make_user
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until

OWNERS = {"web": "shop", "checkout": "shop", "payments": "bank", "catalog": "books"}


def exporter(service, fault_at):
    """The first scrape brings half an hour of history."""
    usual, slow = LATENCY[service]
    times, latest, requests, seconds = count(fault_at - 1800, 3), 0, 0, 0

    def expose(_):
        nonlocal latest, requests, seconds
        text = ""
        while latest < time.time():
            latest, requests = next(times), requests + 30
            seconds += 30 * (slow if latest > fault_at else usual)
            for name, value in (("count", requests), ("sum", seconds)):
                text += (
                    f'http_request_duration_seconds_{name}{{status="200"}} {value} {latest}000\n'
                )
            # Prometheus adds its own from the first scrape on.
            text += f"up 1 {latest}000\n" if latest < fault_at + 50 else ""
        return Http(200, text.encode(), {"Content-Type": "text/plain; version=0.0.4"})

    return serving(expose)


@pytest.fixture(scope="module")
def metrics(tmp_path_factory):
    fault_at = int(time.time()) - 60
    with ExitStack() as stack:
        jobs = {}
        for name in LATENCY:
            address = stack.enter_context(exporter(name, fault_at)).removeprefix("http://")
            jobs[name] = [(address, {"service": name})]
        folder = tmp_path_factory.mktemp("asking")
        url = stack.enter_context(running_prometheus(folder, jobs, interval="1s"))
        wait_until(lambda: len(query(url, "http_request_duration_seconds_sum")) == 4, "scrapes")
        yield url, datetime.fromtimestamp(fault_at + 30, UTC)


@pytest.fixture
def shop(transactional_db, metrics):
    """Its value makes an incident on checkout."""
    url, began = metrics
    triage_settings(group_wait=timedelta(0))
    Connection.objects.create(name="metrics", kind="prometheus", config={"url": url})
    services = {
        name: Service.objects.create(name=name, team=Team.objects.get_or_create(name=team)[0])
        for name, team in OWNERS.items()
    }
    for caller, callee in CALLS:
        Dependency.objects.create(caller=services[caller], callee=services[callee])
    labels = {"alertname": "HighLatency", "service": "checkout"}
    return lambda: fire(make_source(), starts_at=began, **labels).incident


def member(team, role=Role.VIEWER):
    return make_user(f"of-{team}", role, [Team.objects.get(name=team)])


def looked(client, name=""):
    return client.get("/api/v1/services/diagnose", {"name": name})


def test_a_service_is_looked_at_with_no_incident(shop):
    viewer = ApiClient(Role.VIEWER)

    for name in ("checkout", ""):
        (cause,) = looked(viewer, name).json()["causes"]
        assert cause["summary"].startswith("payments is slow: it takes 810 ms")
    assert looked(viewer, "catalog").json()["causes"] == []
    assert "Did you mean checkout?" in looked(viewer, "chekout").text
    Service.objects.create(name="search")
    assert "Nothing reads search" in looked(viewer, "search").text
    assert not Incident.objects.exists()


def test_a_look_tells_a_confined_token_only_of_its_teams(shop):
    ours, bank, books = (ApiClient(user=member(team)) for team in ("shop", "bank", "books"))
    shop()

    for name in ("checkout", ""):
        seen = looked(ours, name)
        (cause,) = seen.json()["causes"]
        assert (cause["component"], cause["alerts"]) == ("payments", ["HighLatency"])
        assert "830 ms" in seen.text and "810 ms" not in seen.text and "catalog" not in seen.text
    assert looked(ours, "payments").status_code == 404
    assert "payments" not in looked(ours, "payment").text
    theirs = looked(bank).text
    assert "810 ms" in theirs and "checkout" not in theirs and "HighLatency" not in theirs
    assert looked(books).json() == {
        "causes": [],
        "also_noticed": [],
        "healthy": ["catalog"],
        "unread": [],
    }
