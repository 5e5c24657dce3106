"""Raises an alert, and so pages, before the embedded database's disk is full."""

from datetime import timedelta

from django.db import connection

from aiops.core import clock, disk
from aiops.core.language import recorded
from aiops.jobs.queue import JobKind, Queue
from incidents.alerts.envelope import Envelope
from incidents.alerts.ingest import inbox
from incidents.alerts.ingest.sources import built_in_source
from incidents.alerts.models import Alert
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import NEVER
from incidents.models import Incident
from incidents.states import Severity

WATCH = JobKind("disk.watch", Queue.TRIAGE, urgent=True, every=timedelta(seconds=10))
NAME = "AIOpsDiskAlmostFull"
# It ends only with this much more room, since logs and the database grow and shrink in steps.
_MARGIN = 1.2


def watch() -> None:
    if not (room := disk.room_for(connection.settings_dict)):
        return
    fingerprint = digest(NAME)
    fires = Alert.objects.filter(
        source__built_in=True, fingerprint=fingerprint, status=Alert.Status.FIRING
    ).exists()
    if fires == (low := room.free < room.low_at * (_MARGIN if fires else 1)):
        return
    description = recorded(
        "The disk that holds %(folder)s has %(free)s MB free. Below %(least)s MB, AIOps takes no "
        "more alerts. Free some space, or enlarge the disk.",
        folder=room.folder.parent,
        free=room.free // disk.MB,
        least=disk.FULL_BYTES // disk.MB,
    )
    envelope = Envelope(
        fingerprint=fingerprint,
        firing=low,
        name=NAME,
        severity=Severity.CRITICAL,
        lease_until=NEVER,
        labels={"alertname": NAME, "inspection": NAME},
        annotations={"description": description},
        about_monitoring=True,
    )
    inbox.append(built_in_source(Incident.Origin.INSPECTION).pk, [envelope], clock.now())
