"""An alert such as Watchdog always fires. When it expires, the monitoring has stopped."""

from datetime import datetime

from msgspec.structs import replace

from aiops.core.durations import format_duration
from aiops.core.language import recorded
from incidents.alerts.envelope import Envelope
from incidents.alerts.models import Alert, Source
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import NEVER
from incidents.alerts.triage.episodes import Arrival
from incidents.catalog.resource import Resource
from incidents.states import Severity

MISSING = "HeartbeatMissing"


def beat(source: Source, envelope: Envelope, at: datetime) -> list[Arrival]:
    if envelope.end_may_be_lease:
        # Whatever its clock says, Prometheus itself has just spoken.
        envelope = replace(envelope, firing=True, ends_at=None, end_may_be_lease=False)
    if not envelope.firing:
        # Alertmanager resolves it when Prometheus dies. That is no recovery: let it expire.
        return []
    found_again = Envelope(digest(MISSING, envelope.fingerprint), firing=False, name=MISSING)
    found_again.resource = Resource(environment=envelope.resource.environment)
    expires_at = at + source.heartbeat_timeout
    return [Arrival(source.pk, said, at, expires_at) for said in (envelope, found_again)]


def missing(heartbeat: Alert, source: Source) -> Envelope:
    description = recorded(
        "%(heartbeat)s has not come from %(source)s for %(heartbeat_timeout)s, so its alerts may "
        "not be arriving. If the sender is well, make it repeat this alert more often, or raise "
        "the heartbeat timeout.",
        heartbeat=heartbeat.name,
        source=source,
        heartbeat_timeout=format_duration(source.heartbeat_timeout),
    )
    return Envelope(
        fingerprint=digest(MISSING, heartbeat.fingerprint),
        firing=True,
        name=MISSING,
        severity=Severity.CRITICAL,
        lease_until=NEVER,
        labels=heartbeat.labels | {"alertname": MISSING, "severity": "critical"},
        annotations={"description": description},
        resource=Resource(environment=heartbeat.environment),
        group=MISSING,
        about_monitoring=True,
    )
