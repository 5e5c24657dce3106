from typing import Annotated, Literal

from django.utils.translation import gettext_lazy as _
from pydantic import TypeAdapter

from aiops.core.language import recorded
from incidents.alerts.envelope import Envelope
from incidents.alerts.senders.base import Parsed, Post, Sender
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.prometheus import LabelledAlert
from incidents.alerts.senders.reading import AnyCase, Batch, CamelBody, Text, read

LONGEST_GROUP = 400


class Alert(LabelledAlert):
    status: Annotated[Literal["firing", "resolved"], AnyCase]


class Group(CamelBody):
    receiver: Text = ""
    group_key: Text = ""
    truncated_alerts: int | None = 0

    def key(self) -> str:
        """A group key alone is not unique: two receivers can share one."""
        key = f"alertmanager:{self.receiver}:{self.group_key}" if self.group_key else ""
        return key if len(key) <= LONGEST_GROUP else f"{key[: LONGEST_GROUP - 32]}{digest(key)}"

    def parsed(self, envelopes: list[Envelope]) -> Parsed:
        if cut := self.truncated_alerts:
            return Parsed(
                envelopes,
                recorded("The sender left out %(cut)s alerts: raise its max_alerts.", cut=cut),
            )
        return Parsed.of(envelopes)


class Notification(Group):
    alerts: Annotated[list[Alert], Batch]


_BODY = TypeAdapter(Notification)


class Alertmanager(Sender):
    name = "alertmanager"
    identified_by_labels = True
    title = "Alertmanager"
    instructions = _(
        "Merge this into alertmanager.yml. If you have a Watchdog alert, its route repeats it "
        "often enough to serve as a heartbeat."
    )
    configuration = """
        route:
          receiver: aiops
          routes:
            - matchers: ['alertname="Watchdog"']
              group_interval: 1m
              repeat_interval: 1m
        receivers:
          - name: aiops
            webhook_configs:
              - url: <URL>
                send_resolved: true
                http_config:
                  authorization:
                    credentials: "<TOKEN>"
    """

    def parse(self, post: Post) -> Parsed:
        body = read(_BODY, post.body)
        group = body.key()
        return body.parsed([a.envelope(post, a.status == "firing", group) for a in body.alerts])
