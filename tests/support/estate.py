"""Services whose log folders really fill up, for tests that go through the whole pipeline."""

import os
from datetime import timedelta

import pytest

from aiops.connectors.models import Connection
from aiops.workflows.investigation import responding
from incidents.catalog.models import Target
from remediation import approvals
from tests.support.alerts import fire, resolve, triage_settings
from tests.support.fixes import skip_the_watch
from tests.support.jobs import run_jobs

QUOTA = 10_000


class Estate:
    def __init__(self, folder, source, timeline, approver):
        self.folder, self.source, self.timeline, self.person = folder, source, timeline, approver
        self.reader = Connection.objects.create(name="here", kind="local")
        self.writer = Connection.objects.create(name="here-write", kind="local", access="write")

    def logs_of(self, service):
        path = self.folder / service
        path.mkdir(exist_ok=True)
        config = {"path": str(path), "quota_bytes": QUOTA, "deletable": ["*.log.*"]}
        Target.objects.get_or_create(
            name=f"{service}-logs",
            kind="folder",
            service=service,
            connection=self.reader,
            write_connection=self.writer,
            config=config,
        )
        return path

    def fill(self, service, share=1):
        old_log = self.logs_of(service) / "app.log.1"
        old_log.write_bytes(b"x" * int(QUOTA * share))
        os.utime(old_log, (0, 0))
        return old_log

    def clog(self, service):
        """A fault that no sign knows: 70% is well for a disk, and too much for this service."""
        return self.fill(service, share=0.7)

    def alert(self, name, service, **more):
        """Fire it, run everything that follows, and return its incident."""
        incident = fire(self.source, alertname=name, service=service, **more).incident
        return self.settled(incident)

    def settled(self, incident):
        run_jobs()
        incident.refresh_from_db()
        return incident

    def approve(self, incident):
        """Approve the waiting plan; the sender then reports recovery, and the gates look again."""
        approvals.approve(approvals.pending_request(incident.pk).pk, actor=self.person)
        run_jobs()
        resolve(self.source, *incident.alerts.filter(status="firing"))
        self.timeline.run_for(minutes=1)
        return self.settled(incident)

    def solve_by_hand(self, name, service, **more):
        """A fault that nothing knows: a responder pins a check, names the cause and fixes it."""
        self.clog(service)
        incident, target = self.alert(name, service, **more), {"target": f"{service}-logs"}
        evidence = responding.run_probe(incident.pk, "disk_usage", target, actor=self.person)
        responding.pin_check(incident.pk, evidence.pk, actor=self.person, op=">", value=60)
        responding.diagnose(
            incident.pk,
            actor=self.person,
            summary=f"Old logs fill the disk of {service}.",
            failure_mode="disk full",
            steps=[{"action": "clean_disk"} | target],
            verify=[{"probe": "disk_usage", "args": target, "op": "<", "value": 50}],
        )
        return self.approve(self.settled(incident))

    def days_later(self):
        self.timeline.jump(days=2)
        run_jobs()


@pytest.fixture
def estate(source, timeline, approver, tmp_path):
    triage_settings(group_wait=timedelta(0))
    skip_the_watch()
    return Estate(tmp_path.resolve(), source, timeline, approver)
