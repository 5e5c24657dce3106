"""The one shape that every sender's alerts are turned into."""

from datetime import datetime, timedelta

from msgspec import Struct, field

from incidents.alerts.matchers import SENT_AS
from incidents.catalog.resource import Resource
from incidents.states import Severity

EVENT_ID = "event_id"
# As Alertmanager's `resolve_timeout`, for an alert whose lease is not known.
DEFAULT_LEASE = timedelta(minutes=5)
_SEVERITIES = frozenset(Severity.values)


class Envelope(Struct, omit_defaults=True):
    """Empty text and None mean "the body does not say": a resolve keeps what is stored."""

    # Stable across the episodes of one alert, and unique within its source.
    fingerprint: str
    firing: bool
    name: str = ""
    severity: Severity | None = None
    starts_at: datetime | None = None
    # When a resolved alert ended.
    ends_at: datetime | None = None
    # When the sender made this statement, for senders that give that in place of a start.
    sent_at: datetime | None = None
    # A firing alert is over at this time unless it is sent again (Prometheus's `endsAt`).
    lease_until: datetime | None = None
    # `ends_at` is past, but from a slow clock a lease looks the same.
    end_may_be_lease: bool = False
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    # Title to http(s) address. They are shown to people and never fetched.
    links: dict[str, str] = field(default_factory=dict)
    resource: Resource = field(default_factory=Resource)
    # The sender's own grouping, if that is by a resource, as `alertmanager:{receiver}:{groupKey}`.
    group: str = ""
    # The alert speaks of the monitoring itself (no data, failed query): never remediate on it.
    about_monitoring: bool = False
    # The sender numbers each episode (the annotation EVENT_ID), and several can be open at once.
    is_event: bool = False

    def matched_labels(self) -> dict[str, str]:
        """What matchers see: the labels, with the values that pages show and routes go by."""
        resource, labels = self.resource, self.labels
        shown = {
            "severity": self.severity or "",
            "service": resource.service,
            "host": resource.host,
        }
        seen = {"alertname": self.name, "environment": resource.environment} | labels
        for name, value in shown.items():
            sent = labels.get(name, "")
            seen[name] = value or sent
            # "warning" must not select what a site's own words have made critical.
            is_ours = name == "severity" and sent in _SEVERITIES
            seen[SENT_AS + name] = "" if is_ours else sent
        return seen
