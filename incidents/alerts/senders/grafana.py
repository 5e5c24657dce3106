from collections.abc import Mapping

from django.utils.translation import gettext_lazy as _
from pydantic import Field

from incidents.alerts.envelope import Envelope
from incidents.alerts.senders import alertmanager
from incidents.alerts.senders.base import SENDERS_TEST, Parsed, Post, Sender
from incidents.alerts.senders.reading import Text


class Alert(alertmanager.Alert):
    dashboard: Text = Field("", alias="dashboardURL")
    panel: Text = Field("", alias="panelURL")
    silence: Text = Field("", alias="silenceURL")
    value_string: Text = ""

    def links(self) -> dict[str, str]:
        own = {"Dashboard": self.dashboard, "Panel": self.panel, "Silence": self.silence}
        return super().links() | own

    def read(self, post: Post) -> Envelope | None:
        """None for the alert of the test button."""
        if self.labels.items() >= {("alertname", "TestAlert"), ("instance", "Grafana")}:
            return None
        self.annotations.setdefault("value", self.value_string)
        return super().read(post)


class Grafana(Sender):
    name = "grafana"
    identified_by_labels = True
    repeats = True
    title = "Grafana Alerting"
    signature_header = "x-grafana-alerting-signature"
    instructions = _(
        "Add a contact point with the Webhook integration, and keep its default body. To have it "
        "sign, give it and this source the same secret, and fill in the last two settings."
    )
    configuration = """
        URL: <URL>
        Authorization Header - Scheme: Bearer
        Authorization Header - Credentials: <TOKEN>
        HMAC Signature - Header: X-Grafana-Alerting-Signature
        HMAC Signature - Timestamp Header: X-Grafana-Alerting-Timestamp
    """

    def signed_text(self, body: bytes, headers: Mapping[str, str]) -> bytes:
        timestamp = headers.get("x-grafana-alerting-timestamp")
        return f"{timestamp}:".encode() + body if timestamp else body

    def parse(self, post: Post) -> Parsed:
        body = alertmanager.Notification.from_json(post.body)
        parsed = body.parsed(post, Alert)
        return SENDERS_TEST if body.alerts and not parsed.envelopes else parsed
