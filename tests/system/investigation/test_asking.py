"""Questions about a shop whose payments service has become slow, by each way in."""

import json
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import count
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from aiops.accounts.access import actor_for
from aiops.accounts.tokens import issue_token
from aiops.cli import main
from aiops.commands.asking import Ask
from aiops.connectors.models import Connection
from aiops.core.roles import SYSTEM, Role
from aiops.jobs.models import Job
from aiops.queries.looks import resource_mentioned, resource_named
from incidents.catalog.models import Dependency, Service, Target, Team
from incidents.investigation.conversation import FOLLOW_UP
from incidents.investigation.replies import REPLY
from incidents.models import Incident
from tests.support.alerts import fire, make_source, triage_settings
from tests.support.assistant import converse
from tests.support.console import ApiClient
from tests.support.investigation import CALLS, LATENCY, PAYMENTS_LATENCY
from tests.support.jobs import run_jobs
from tests.support.models import Http, data_of, refusal, serving
from tests.support.paged_incidents import settle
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
    labels = {"alertname": "HighLatency", "service": "checkout", "severity": "critical"}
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


def test_an_assistant_gets_the_look(shop, live_server):
    async def diagnose(client, call):
        return await call("diagnose", name="checkout"), await call("diagnose", name="payments")

    token = issue_token("mine", Role.VIEWER, actor=SYSTEM, user=member("shop"))
    found, refused = converse(live_server, token, diagnose)

    assert found["causes"][0]["component"] == "payments" and "810 ms" not in str(found)
    assert "no service or host called payments" in refused


def ask(*arguments):
    return CliRunner().invoke(main, ["ask", *arguments])


def citing_the_newest(data):
    return {"answer": "It waits for payments.\x1b[2J", "evidence": [data["evidence"][0]["id"]]}


READ_PAYMENTS = {"probes": [{"probe": "promql", "args": {"query": PAYMENTS_LATENCY}}]}


def test_with_no_model_a_terminal_gets_a_fresh_look(shop):
    for question in ("Why is Checkout slow?", "checkout为什么慢"):
        result = ask(question)
        assert "Looking at checkout" in result.stderr and "No model" in result.stderr
        assert "payments is slow: it takes 810 ms" in result.stdout
    assert "Nothing is wrong with catalog" in ask("And", "this?", "--service", "catalog").stdout
    assert json.loads(ask("What is wrong?", "--json").stdout)["look"]["causes"]
    assert "is empty" in ask(" ").stderr and "#7 does not exist" in ask("?", "--incident=7").stderr
    assert not Incident.objects.exists() and not Job.objects.filter(queue="notification").exists()


def test_a_model_answers_a_terminal_from_the_look_and_its_probes(shop, model):
    model.will({"answer": "I made it up.", "evidence": [999]}, READ_PAYMENTS, citing_the_newest)

    result = ask("why is checkout slow?")

    assert result.stdout.startswith("It waits for payments. [2J\n\nEvidence:\n   promql: ")
    assert "Running promql" in result.stderr
    assert data_of(model.requests[0])["look"]["causes"][0]["component"] == "payments"
    assert not Incident.objects.exists()

    model.will(refusal("No such key.", 401))
    result = ask("why is checkout slow?")
    assert "The agent has no answer" in result.stderr and "payments is slow" in result.stdout


def test_a_model_is_told_only_of_what_a_confined_asker_may_read(shop, model):
    host = Connection.objects.create(name="here", kind="local")
    for name in OWNERS:
        config = {"path": f"/srv/{name}"}
        Target.objects.create(
            name=f"{name}-data", kind="folder", service=name, connection=host, config=config
        )
    model.will({"answer": "Slow."}, {"answer": "Slow."})

    for actor in (SYSTEM, actor_for(member("shop", Role.RESPONDER))):
        Ask.parse({"text": "Why is web slow?"}).about_service(actor, lambda _: None)

    everything, own = map(data_of, model.requests)
    assert "checkout -> payments" in everything["calls"]
    assert "payments: payments-data (folder)" in everything["targets"]
    assert own["calls"] == ["web -> checkout"]
    assert sorted(it.partition(":")[0] for it in own["targets"]) == ["checkout", "web"]


def test_a_terminal_waits_for_the_answer_about_an_incident(shop, monkeypatch):
    incident = shop()
    working = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: run_jobs(FOLLOW_UP))
    monkeypatch.setattr("aiops.cli.ask.time", working)

    result = ask("Why?", "--incident", str(incident.pk))

    assert "Likely cause: payments is slow" in result.stdout and "Evidence:" in result.stdout
    assert Incident.objects.get().version == incident.version and not incident.looks.exists()


def test_a_thread_gets_the_look_or_the_evidence_of_its_incident(
    shop, listening, chat, room, request
):
    shop()
    settle()
    chat.say("Why?", "ann")
    run_jobs(FOLLOW_UP, REPLY)
    assert "fresh look" in chat.replies[-1] and "• finding: payments is slow" in chat.replies[-1]
    assert "catalog" not in chat.replies[-1]

    theirs = {"probes": [{"probe": "promql", "args": {"query": 'up{service="catalog"}'}}]}
    request.getfixturevalue("model").will(
        theirs, citing_the_newest, READ_PAYMENTS, citing_the_newest
    )
    chat.say("And catalog?", "ann")
    chat.say("And payments?", "ann")
    run_jobs(FOLLOW_UP, REPLY)
    assert "is not your teams'" in chat.replies[-2]
    assert "Evidence\n• promql: " in chat.replies[-1] and "not your" not in chat.replies[-1]


@pytest.mark.parametrize(
    ("entries", "asked", "meant"),
    [
        (["", "staging"], "", "production"),
        (["", "staging"], "staging", "staging"),
        (["development", "production"], "", "production"),
        (["staging"], "", "staging"),
        ([""], "", ""),
    ],
)
def test_of_namesakes_a_question_means_productions(db, entries, asked, meant):
    for environment in entries:
        Service.objects.create(name="cart", environment=environment)

    assert resource_named(SYSTEM, "cart", asked).environment == meant
    assert resource_mentioned(SYSTEM, "Why is cart slow?", asked).environment == meant
