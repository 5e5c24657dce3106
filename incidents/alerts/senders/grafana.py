from collections.abc import Mapping
from typing import Annotated

from django.utils.translation import gettext_lazy as _
from pydantic import Field, TypeAdapter

from incidents.alerts.senders import alertmanager
from incidents.alerts.senders.base import SENDERS_TEST, Parsed, Post, Sender
from incidents.alerts.senders.reading import Batch, Text, read


class Alert(alertmanager.Alert):
    dashboard: Text = Field("", alias="dashboardURL")
    panel: Text = Field("", alias="panelURL")
    silence: Text = Field("", alias="silenceURL")
    value_string: Text = ""

    def links(self) -> dict[str, str]:
        own = {"Dashboard": self.dashboard, "Panel": self.panel, "Silence": self.silence}
        return super().links() | own

    def is_test(self) -> bool:
        return self.labels.items() >= {("alertname", "TestAlert"), ("instance", "Grafana")}


class Notification(alertmanager.Group):
    alerts: Annotated[list[Alert], Batch]


_BODY = TypeAdapter(Notification)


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
        body = read(_BODY, post.body)
        alerts = [alert for alert in body.alerts if not alert.is_test()]
        if body.alerts and not alerts:
            return SENDERS_TEST
        for alert in alerts:
            alert.annotations.setdefault("value", alert.value_string)
        return body.parsed(alerts, post)
