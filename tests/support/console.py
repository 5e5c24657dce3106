"""Clients for the console and the API, and an incident with something on every part of its page."""

import os
import time
from datetime import timedelta

import pytest
from django.test import Client

from aiops.accounts.tokens import issue_token
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.roles import SYSTEM, Role
from aiops.core.secrets import new_token
from incidents import actions
from incidents.catalog.models import Service, Target, Team
from incidents.evidence.models import CheckResult, Evidence
from incidents.investigation.models import AgentRun, Exchange, Hypothesis, Question
from tests.support.alerts import fire, triage_settings
from tests.support.jobs import run_jobs
from tests.support.library import install_shipped
from tests.support.people import make_user


def logged_in(user):
    client = Client()
    client.force_login(user)
    return client


class ApiClient(Client):
    def __init__(self, role=Role.ADMIN, user=None, scopes=()):
        token = issue_token(new_token(), role, actor=SYSTEM, user=user, scopes=scopes)
        super().__init__(headers={"Authorization": f"Bearer {token}"})

    def post(self, path, data=None, **options):
        return super().post(path, data or {}, content_type="application/json", **options)

    def put(self, path, data=None, **options):
        return super().put(path, data or {}, content_type="application/json", **options)


@pytest.fixture
def api(db):
    return ApiClient(Role.APPROVER)


@pytest.fixture
def console(db):
    return logged_in(make_user("ada", Role.APPROVER))


@pytest.fixture
def root(db):
    return logged_in(make_user("root", Role.ADMIN))


@pytest.fixture
def old_log(tmp_path):
    """It fills nine tenths of its folder's quota."""
    path = tmp_path.resolve() / "orders.log.1"
    path.write_bytes(b"x" * 900_000)
    os.utime(path, (time.time() - 86400,) * 2)
    return path


@pytest.fixture
def awaiting_approval(source, old_log):
    """The team shop's incident, which the library's runbook proposes to fix by deleting a log."""
    install_shipped("disk-full")
    triage_settings(group_wait=timedelta(0))
    Service.objects.create(name="orders", team=Team.objects.create(name="shop"))
    Target.objects.create(
        name="orders-logs",
        kind=Target.Kind.FOLDER,
        service="orders",
        connection=Connection.objects.create(name="here", kind="local"),
        write_connection=Connection.objects.create(name="here-write", kind="local", access="write"),
        config={"path": str(old_log.parent), "quota_bytes": 1_000_000, "deletable": ["*.log.*"]},
    )
    incident = fire(source, alertname="DiskFull", service="orders").incident
    run_jobs()
    incident.refresh_from_db()
    assert incident.status == "rca_ready", incident.status_reason
    return incident


def add_agent_work(incident, text, rows=1):
    now = clock.now()
    run, _ = AgentRun.objects.get_or_create(
        incident=incident,
        incident_version=incident.version,
        defaults={"created_at": now, "state": "waiting_user"},
    )
    for number in range(run.hypotheses.count(), run.hypotheses.count() + rows):
        evidence = Evidence.objects.create(
            incident=incident,
            at=now,
            probe="logs",
            summary=text,
            query=text,
            data={"lines": [text]},
        )
        check = CheckResult.objects.create(
            evidence=evidence, definition={"name": text}, outcome="holds", explanation=text
        )
        hypothesis = Hypothesis.objects.create(
            run=run, number=number, description=text, verdict=text, prior=0.5
        )
        hypothesis.checks.add(check)
        Question.objects.create(
            incident=incident, run=run, from_agent=True, asked_at=now, text=text
        ).evidence.add(evidence)
        Exchange.objects.create(
            incident=incident, at=now, request=[text], input_tokens=1, output_tokens=1
        )
        actions.comment(incident.pk, text, actor=SYSTEM)
