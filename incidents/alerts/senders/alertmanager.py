from dataclasses import replace
from typing import Annotated, Literal

from django.utils.translation import gettext_lazy as _

from aiops.core.language import recorded
from incidents.alerts.envelope import Envelope
from incidents.alerts.senders.base import Parsed, Post, Sender
from incidents.alerts.senders.batches import read_each
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.prometheus import LabelledAlert
from incidents.alerts.senders.reading import AnyCase, Batch, CamelBody, Text, Texts
from incidents.catalog.resource import Resource

LONGEST_GROUP = 400


class Alert(LabelledAlert):
    status: Annotated[Literal["firing", "resolved"], AnyCase]

    def read(self, post: Post) -> Envelope | None:
        return self.envelope(post, self.status == "firing")


class Notification(CamelBody):
    alerts: Batch
    receiver: Text = ""
    group_key: Text = ""
    group_labels: Texts = {}
    truncated_alerts: int | None = 0

    def key(self) -> str:
        """A group key alone is not unique: two receivers can share one."""
        key = f"alertmanager:{self.receiver}:{self.group_key}" if self.group_key else ""
        return key if len(key) <= LONGEST_GROUP else f"{key[: LONGEST_GROUP - 32]}{digest(key)}"

    def parsed(self, post: Post, shape: type[Alert] = Alert) -> Parsed:
        parsed = read_each(
            post, self.alerts, shape, lambda alert: alert.read(post), ("alerts",), remember=True
        )
        key, grouped_by = self.key(), post.label_mapping.resource(self.group_labels)
        for envelope in parsed.envelopes:
            if _is_about(envelope.resource, grouped_by):
                envelope.group = key
        if (cut := self.truncated_alerts) and not parsed.set_aside:
            note = recorded("The sender left out %(cut)s alerts: raise its max_alerts.", cut=cut)
            return replace(parsed, note=note)
        return parsed


def _is_about(alert: Resource, group: Resource) -> bool:
    """A name, a namespace or an exporter that alerts share says nothing of a common cause."""
    if group.service and group.service == alert.service:
        return True
    if group.node or not group.instance:
        return bool(group.host) and group.host == alert.host
    return group.instance == alert.instance


class Alertmanager(Sender):
    name = "alertmanager"
    identified_by_labels = True
    repeats = True
    title = "Alertmanager"
    instructions = _(
        "Merge this into alertmanager.yml. If you have a Watchdog alert, its route repeats it "
        "often enough to serve as a heartbeat."
    )
    configuration = """
        route:
          receiver: aiops
          group_by: [alertname, cluster, namespace, service, job]
          group_wait: 10s
          group_interval: 30s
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
        return Notification.from_json(post.body).parsed(post)
