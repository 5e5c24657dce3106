"""Pins the statements that a whole incident takes. `bench.sizing` plays the same two."""

import os
import re
import traceback
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from aiops.config.apply import apply_item
from aiops.core import clock, configuration
from aiops.core.roles import SYSTEM
from aiops.jobs.models import Job
from aiops.jobs.queue import Queue
from aiops.jobs.runner import run_due
from incidents import stages
from incidents.models import Incident
from incidents.states import Event, Status
from remediation import approvals
from runbooks.versions import install_library
from tests.support.alerts import member, send, triage_settings
from tests.support.webserver import web_server

# Not in a test's transaction, which would add savepoints and hide each BEGIN and COMMIT.
pytestmark = pytest.mark.django_db(transaction=True)

QUOTA = 10_000


class Site:
    def __init__(self, source, approver, timeline, folder, pager):
        self.source, self.approver, self.timeline, self.folder = source, approver, timeline, folder
        self.apply("connections", name="here", kind="local")
        self.apply("connections", name="here-write", kind="local", access="write")
        secrets = {"url": pager, "signing_secret": "sixteen-characters"}
        self.apply("channels", name="pager", kind="webhook", secrets=secrets)
        self.apply("routes", name="all", min_severity="warning", levels=[{"channels": ["pager"]}])
        triage_settings(group_wait=timedelta(0))
        install_library()
        self.statements = []

    @contextmanager
    def counted(self):
        with CaptureQueriesContext(connection) as captured:
            yield
        self.statements += [each["sql"][:100] for each in captured]

    def apply(self, section, **item):
        apply_item(section, item, actor=SYSTEM)

    def fill_disk(self, name):
        (folder := self.folder / name).mkdir()
        (folder / "app.log.1").write_bytes(b"x" * QUOTA)
        os.utime(folder / "app.log.1", (0, 0))
        config = {"path": str(folder), "quota_bytes": QUOTA, "deletable": ["*.log.*"]}
        ways = {"connection": "here", "write_connection": "here-write"}
        self.apply("targets", name=name, kind="folder", service=name, config=config, **ways)

    def work(self, seconds=5):
        """As the scheduler and the workers do it, until nothing is due within that time."""
        soon = timedelta(seconds=seconds)
        while job := Job.objects.filter(due_at__lte=clock.now() + soon).order_by("due_at").first():
            self.timeline.offset += max(job.due_at - clock.now(), timedelta(0))
            with self.counted():
                run_due(Queue(job.queue))
            assert not Job.objects.exclude(last_error="").values_list("last_error").first()

    def alert(self, status, seconds=5, **labels):
        with self.counted():
            send(self.source, member(status, **labels), triage=False)
        self.work(seconds)

    def escalate(self, service):
        self.alert("firing", alertname="Unheard", service=service, seconds=60)
        assert Incident.objects.get(service=service).status == Status.ESCALATED

    def fix(self, service):
        labels = {"alertname": "DiskFull", "service": service, "starts_at": clock.now()}
        self.alert("firing", **labels)
        incident = Incident.objects.get(service=service)
        request = approvals.pending_request(incident.pk)
        with self.counted():
            approvals.approve(request.pk, actor=self.approver)
        self.work(seconds=0)
        self.alert("resolved", seconds=300, **labels)
        assert Incident.objects.get(pk=incident.pk).last_event == Event.VERIFY_PASSED


@pytest.fixture
def site(source, approver, timeline, tmp_path, monkeypatch):
    monkeypatch.setattr(configuration, "TRUSTED_SECONDS", 3600)
    with web_server(lambda request: (200, {})) as pager:
        yield Site(source, approver, timeline, tmp_path, pager.url)


def test_an_escalated_incident_takes_few_statements(site):
    site.escalate("first")
    site.statements.clear()

    site.escalate("cart")

    assert len(site.statements) <= 100, "\n".join(site.statements)


def test_a_fixed_incident_takes_few_statements_and_shares_only_reads_of_configuration(site):
    shared = set()

    def note_shared(execute, sql, *rest):
        if any(frame.f_code.co_name == "remembering" for frame, _ in traceback.walk_stack(None)):
            shared.update(re.findall(r'(?:FROM|JOIN) "?(\w+)', sql))
        return execute(sql, *rest)

    for name in ("first", "cart"):
        site.fill_disk(name)
    with connection.execute_wrapper(note_shared):
        site.fix("first")
    site.statements.clear()

    site.fix("cart")

    assert len(site.statements) <= 355, "\n".join(site.statements)
    assert "catalog_target" in shared and shared <= configuration.tables()
    assert not Job.objects.filter(kind=stages.DEADLINE.name).exists()
