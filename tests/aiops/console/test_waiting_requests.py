"""What waits for an outside system is a job or, where it cannot be one, has few web threads."""

from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from aiops.connectors import health, web_threads
from aiops.core import clock
from aiops.core.roles import Role
from aiops.jobs import queue
from aiops.workflows import live_trials
from aiops.workflows.investigation import probe_runs
from incidents import stages
from incidents.evidence.models import Evidence, ProbeRun
from runbooks.models import LiveTrial
from tests.support.console import ApiClient
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs
from tests.support.people import make_user
from tests.support.probing import make_connection
from tests.support.webserver import web_server

pytestmark = pytest.mark.django_db

ONE = {"status": "success", "data": {"resultType": "scalar", "result": [1, "1"]}}
NO_HISTORY = {"status": "success", "data": {"resultType": "matrix", "result": []}}
PROBE = {"probe": "promql", "arg-query": "1"}


@pytest.fixture
def prometheus():
    with web_server(lambda asked: (200, NO_HISTORY if "range" in asked.path else ONE)) as server:
        server.connection = make_connection("metrics", "prometheus", {"url": server.url})
        yield server


def test_a_probe_from_the_console_is_a_job_whose_progress_is_shown(console, prometheus):
    incident = incident_in()

    progress = console.post(f"{incident.get_absolute_url()}run-probe/", PROBE).url

    assert "waiting for a worker" in console.get(progress).text
    assert prometheus.requests == []
    run_jobs(probe_runs.RUN)
    evidence = console.get(progress, follow=True).context["item"]
    assert (evidence.probe, evidence.asked_by) == ("promql", "ada")
    assert prometheus.requests
    assert ProbeRun.objects.get().args == {}


def test_a_person_s_probe_goes_before_the_investigations_that_wait(console, prometheus):
    incident = incident_in()
    queue.enqueue(stages.INVESTIGATE, incident.pk, due_at=clock.now() - timedelta(minutes=5))

    console.post(f"{incident.get_absolute_url()}run-probe/", PROBE)

    kinds = [stages.INVESTIGATE.name, probe_runs.RUN.name]
    assert queue.claim(queue.Queue.INVESTIGATION, kinds).kind == probe_runs.RUN.name


def test_a_probe_is_not_run_for_somebody_who_has_lost_access_meanwhile(console, prometheus):
    console.post(f"{incident_in().get_absolute_url()}run-probe/", PROBE)
    User.objects.update(is_active=False)

    run_jobs(probe_runs.RUN)

    assert "no longer active" in ProbeRun.objects.get().problem
    assert prometheus.requests == []


DRAFT = """
name: one-is-one
title: One is one
detect: {alerts: [Other]}
diagnose:
  cause: It is one.
  failure_mode: one
  checks: [{name: It is one, probe: promql, args: {query: "1"}, value: 1}]
"""


def start_trial(console):
    asked = {"yaml": DRAFT, "tried": incident_in().pk, "live": "on"}
    return console.post(reverse("console:editor_trial"), asked).json()


def follow(client, started):
    return client.post(reverse("console:editor_trial"), {"running": started["running"]})


def test_the_editors_live_trial_is_a_job_whose_progress_is_shown(console, prometheus):
    started = start_trial(console)

    assert "waiting for a worker" in follow(console, started).json()["html"]
    assert prometheus.requests == []
    run_jobs(live_trials.RUN)
    ended = follow(console, started).json()
    assert "running" not in ended and "Holds" in ended["html"] and "It is one" in ended["html"]
    assert "It detects none" in ended["html"]
    assert LiveTrial.objects.values_list("body", "readings").get() == ({}, 1)


def test_a_live_trial_is_shown_only_to_whoever_asked_for_it(console, prometheus):
    started = start_trial(console)
    run_jobs(live_trials.RUN)

    console.force_login(make_user("bo", Role.ADMIN))

    assert follow(console, started).status_code == 404


def test_a_live_trial_is_not_run_for_somebody_who_has_lost_access_meanwhile(console, prometheus):
    started = start_trial(console)
    User.objects.update(is_active=False)

    run_jobs(live_trials.RUN)

    User.objects.update(is_active=True)
    assert "no longer active" in LiveTrial.objects.get(pk=started["running"]).problem
    assert prometheus.requests == []


def test_a_live_trial_whose_worker_died_ends_and_forgets_its_text(console, prometheus):
    started = start_trial(console)
    LiveTrial.objects.update(readings=0)

    run_jobs(live_trials.RUN)

    assert "did not finish" in follow(console, started).json()["error"]
    assert LiveTrial.objects.get().body == {}


def test_connections_are_tested_by_a_worker(root, prometheus):
    asked = {"action": "test_selected", "_selected_action": [prometheus.connection.pk]}

    progress = root.post("/admin/connectors/connection/", asked).url

    waiting = root.get(progress)
    assert ("Being tested" in waiting.text, waiting["Refresh"]) == (True, "1")
    assert prometheus.requests == []
    run_jobs(health.CHECK_READ)
    done = root.get(progress)
    assert "It answers queries" in done.text
    assert "Refresh" not in done


def test_calls_beyond_their_share_of_the_web_threads_are_refused_at_once(prometheus):
    api, path = ApiClient(Role.ADMIN), f"/api/v1/incidents/{incident_in().pk}"
    probe = {"probe": "promql", "args": {"query": "1"}}
    with ExitStack() as others:
        for _ in range(web_threads.MOST_READINGS):
            others.enter_context(web_threads.READINGS)

        for reply in api.post(f"{path}/run-probe", probe), api.get("/api/v1/services/diagnose"):
            assert (reply.status_code, reply["Retry-After"]) == (503, "5")
            assert reply.json()["error"]["code"] == "busy"
        assert api.get(path).status_code == 200
        assert (prometheus.requests, Evidence.objects.count()) == ([], 0)

    # Each gives its place back.
    for _ in range(web_threads.MOST_READINGS + 1):
        assert api.post(f"{path}/run-probe", probe).json()["probe"] == "promql"
