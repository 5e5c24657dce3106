from typing import Annotated

from django.utils.translation import gettext_lazy as _
from pydantic import Field

from incidents.alerts.envelope import DEFAULT_LEASE, Envelope
from incidents.alerts.senders.base import Parsed, Post, Sender
from incidents.alerts.senders.batches import read_each
from incidents.alerts.senders.reading import BATCH, CamelBody, Texts, Time, read

_ABOUT_MONITORING = {"DatasourceNoData", "DatasourceError"}


class LabelledAlert(CamelBody):
    """The part of an alert that Prometheus, Alertmanager and Grafana have in common."""

    labels: Annotated[Texts, Field(min_length=1)]
    annotations: Texts = Field(default_factory=dict)
    starts_at: Time = None
    ends_at: Time = None
    generator_url: str | None = Field(None, alias="generatorURL")

    def links(self) -> dict[str, str]:
        return {
            "Source": self.generator_url or "",
            "Runbook": self.annotations.get("runbook_url", ""),
            "Dashboard": self.annotations.get("dashboard_url", ""),
        }

    def envelope(self, post: Post, firing: bool) -> Envelope:
        name = self.labels.get("alertname", "")
        return post.envelope(
            post.label_mapping.fingerprint(self.labels),
            firing,
            name,
            self.labels,
            annotations=self.annotations,
            links=self.links(),
            starts_at=self.starts_at,
            ends_at=self.ends_at,
            about_monitoring=name in _ABOUT_MONITORING,
        )


class Prometheus(Sender):
    name = "prometheus"
    identified_by_labels = True
    repeats = True
    title = _("Prometheus, without an Alertmanager")
    path_suffix = "/api/v2/alerts"
    instructions = _("Add this to prometheus.yml.")
    configuration = """
        alerting:
          alertmanagers:
            - scheme: <SCHEME>
              path_prefix: <PATH>
              static_configs:
                - targets: ["<HOST>"]
              authorization:
                credentials: "<TOKEN>"
    """

    def parse(self, post: Post) -> Parsed:
        alerts = read(BATCH, post.body)
        return read_each(post, alerts, LabelledAlert, lambda alert: _leased(alert, post))


def _leased(alert: LabelledAlert, post: Post) -> Envelope:
    """There is no status: an alert is firing for as long as its end lies ahead."""
    end = alert.ends_at or post.received_at + DEFAULT_LEASE
    envelope = alert.envelope(post, firing=end > post.received_at)
    if envelope.firing:
        envelope.lease_until = end
    else:
        envelope.end_may_be_lease = envelope.starts_at is not None
    return envelope
