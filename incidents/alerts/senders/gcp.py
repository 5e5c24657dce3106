from typing import Annotated, Any, Literal

from django.utils.translation import gettext_lazy as _

from incidents.alerts.senders.base import SENDERS_TEST, Parsed, Post, Sender, present
from incidents.alerts.senders.fields import follow, text_at, texts_at
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import (
    AnyCase,
    Body,
    Required,
    Text,
    Texts,
    Time,
    environment_field,
)

_USUAL_NAMES = {
    "cluster_name": "cluster",
    "namespace_name": "namespace",
    "node_name": "node",
    "pod_name": "pod",
    "container_name": "container",
    "instance_name": "host",
}


class Labelled(Body):
    labels: Texts = {}


class Incident(Body):
    state: Annotated[Literal["open", "closed"], AnyCase]
    policy_name: Required
    condition_name: Text = ""
    severity: Text = ""
    started_at: Time = None
    ended_at: Time = None
    summary: Text = ""
    url: Text = ""
    resource: Labelled | None = None
    metric: Labelled | None = None
    policy_user_labels: Texts = {}
    metadata: Any = None
    documentation: Any = None

    def series(self) -> dict[str, str]:
        """A policy that groups by metadata has only that to tell its series apart."""
        own = {
            _USUAL_NAMES.get(name, name): value
            for part in filter(None, (self.metric, self.resource))
            for name, value in part.labels.items()
        }
        if own.keys() - {"project_id"}:
            return own
        for part in ("user_labels", "system_labels"):
            own = texts_at(self.metadata, part) | own
        return own


class Notification(Body):
    version: Text = ""
    incident: Incident


class Gcp(Sender):
    name = "gcp"
    title = _("Google Cloud Monitoring")
    instructions = _(
        "Add a webhook notification channel, and have each policy notify on incident closure."
    )
    configuration = """
        Endpoint URL: <URL>
        Use HTTP Basic Auth: on
        Auth Username: aiops
        Auth Password: <TOKEN>
    """

    def parse(self, post: Post) -> Parsed:
        body = Notification.from_json(post.body)
        if body.version == "test":
            return SENDERS_TEST
        incident, series = body.incident, body.incident.series()
        labels = series | present(severity=incident.severity) | incident.policy_user_labels
        labels = environment_field(follow(incident.metadata, "user_labels")) | labels
        # Not `incident_id`, which changes with each episode.
        identity = incident.policy_name, incident.condition_name
        envelope = post.envelope(
            digest(*identity, post.label_mapping.fingerprint(series)),
            incident.state == "open",
            incident.policy_name,
            labels,
            annotations={
                "summary": incident.summary,
                "description": text_at(incident.documentation, "content"),
            },
            links={"Source": incident.url},
            starts_at=incident.started_at,
            ends_at=incident.ended_at,
        )
        return Parsed([envelope])
