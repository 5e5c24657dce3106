import re

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.core.errors import RefusedError
from incidents.alerts.senders.base import SENDERS_TEST, Parsed, Post, Sender, present
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import Body, Required, Text, Time

_PREFIX = re.compile(r"(?:\[[^\]]*+\]\s*+)*+")
_FIRING = ("triggered", "warn", "no data", "renotify")
_USUAL_NAMES = {
    "kube_namespace": "namespace",
    "kube_cluster_name": "cluster",
    "kube_node": "node",
    "pod_name": "pod",
}


class Event(Body):
    alert_id: Required
    alert_transition: Required
    alert_scope: Text = ""
    alert_priority: Text = ""
    title: Required
    body: Text = ""
    date: Time = None
    hostname: Text = ""
    tags: Text = ""
    link: Text = ""

    def labels(self) -> dict[str, str]:
        tags = [tag.strip().partition(":") for tag in f"{self.tags},{self.alert_scope}".split(",")]
        return present(host=self.hostname, priority=self.alert_priority) | {
            _USUAL_NAMES.get(name, name): value or "true"
            for name, _, value in tags
            if name not in ("", "*")
        }


class Datadog(Sender):
    name = "datadog"
    title = "Datadog"
    instructions = gettext_lazy(
        "In the Webhooks integration, add a webhook named aiops. Then mention @webhook-aiops in "
        "each monitor's message."
    )
    configuration = """
        URL: <URL>
        Custom Headers: {"Authorization": "Bearer <TOKEN>"}
        Payload:
        {
          "id": "$ID",
          "alert_id": "$ALERT_ID",
          "alert_cycle_key": "$ALERT_CYCLE_KEY",
          "alert_transition": "$ALERT_TRANSITION",
          "alert_type": "$ALERT_TYPE",
          "alert_priority": "$ALERT_PRIORITY",
          "alert_scope": "$ALERT_SCOPE",
          "title": "$EVENT_TITLE",
          "body": "$EVENT_MSG",
          "date": "$DATE",
          "hostname": "$HOSTNAME",
          "tags": "$TAGS",
          "link": "$LINK"
        }
    """

    def parse(self, post: Post) -> Parsed:
        event = Event.from_json(post.body)
        name = _PREFIX.sub("", event.title, count=1)
        if "[TEST]" in event.title.removesuffix(name):
            return SENDERS_TEST
        transition = event.alert_transition.lower().removeprefix("re-")
        if transition not in _FIRING and not transition.endswith("recovered"):
            raise RefusedError(
                _("alert_transition: expected Triggered, Warn, No Data, Renotify or Recovered.")
            )
        envelope = post.envelope(
            digest(event.alert_id, *sorted(tag.strip() for tag in event.alert_scope.split(","))),
            transition in _FIRING,
            name or event.title,
            event.labels(),
            severity=event.alert_priority,
            annotations={"description": event.body.strip().strip("%").strip()},
            links={"Source": event.link},
            sent_at=event.date,
            ends_at=event.date,
            about_monitoring=transition == "no data",
        )
        return Parsed([envelope])
