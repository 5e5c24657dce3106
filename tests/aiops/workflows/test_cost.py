"""Pins the statements that a whole incident takes. `bench.sizing` plays the same two."""

import os
from datetime import timedelta

import pytest

from aiops.config.apply import apply_item
from aiops.core import clock
from aiops.core.roles import SYSTEM
from aiops.jobs.models import Job
from aiops.jobs.queue import Queue
from aiops.jobs.runner import run_next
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

    def apply(self, section, **item):
        apply_item(section, item, actor=SYSTEM)

    def fill_disk(self, name):
        (folder := self.folder / name).mkdir()
        (folder / "app.log.1").write_bytes(b"x" * QUOTA)
        os.utime(folder / "app.log.1", (0, 0))
        config = {"path": str(folder), "quota_bytes": QUOTA, "deletable": ["*.log.*"]}
        ways = {"connection": "here", "write_connection": "here-write"}
        self.apply("targets", name=name, kind="folder", service=name, config=config, **ways)

    def work(self):
        """As the scheduler and the workers do it."""
        while due := Job.objects.filter(due_at__lte=clock.now()).order_by("due_at").first():
            while run_next(Queue(due.queue)):
                pass

    def alert(self, status, **labels):
        send(self.source, member(status, **labels), triage=False)
        self.work()

    def escalate(self, service):
        self.alert("firing", alertname="Unheard", service=service)
        assert Incident.objects.get(service=service).status == Status.ESCALATED

    def fix(self, service):
        labels = {"alertname": "DiskFull", "service": service, "starts_at": clock.now()}
        self.alert("firing", **labels)
        incident = Incident.objects.get(service=service)
        approvals.approve(approvals.pending_request(incident.pk).pk, actor=self.approver)
        self.work()
        self.alert("resolved", **labels)
        tries = Job.objects.filter(kind=stages.VERIFY.name, key=incident.pk).order_by("due_at")
        while due := tries.first():
            self.timeline.offset += max(due.due_at - clock.now(), timedelta(0))
            self.work()
        assert Incident.objects.get(pk=incident.pk).last_event == Event.VERIFY_PASSED


@pytest.fixture
def site(source, approver, timeline, tmp_path):
    with web_server(lambda request: (200, {})) as pager:
        yield Site(source, approver, timeline, tmp_path, pager.url)
