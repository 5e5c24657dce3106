from typing import Annotated, Any, Literal

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import MASK, redact_json
from incidents.alerts.envelope import Envelope
from incidents.alerts.senders.base import Parsed, Post, Sender, present
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import (
    AnyCase,
    Body,
    Many,
    Required,
    Text,
    Time,
    as_text,
    environment_field,
)

KEY_LENGTH = 32


class Payload(Body):
    summary: Required
    source: Text = ""
    severity: Text = ""
    timestamp: Time = None
    component: Text = ""
    group: Text = ""
    kind: Text = Field("", alias="class")
    custom_details: Any = None


class Link(Body):
    href: Text = ""
    text: Text = ""


class Credential(Body):
    routing_key: Text = ""


class Event(Body):
    event_action: Annotated[Literal["trigger", "acknowledge", "resolve"], AnyCase]
    dedup_key: Annotated[Text, Field(max_length=255)] = ""


class Trigger(Body):
    payload: Payload
    links: Many[Link] = []
    client_url: Text = ""


class PagerDuty(Sender):
    name = "pagerduty"
    title = gettext_lazy("Any client of PagerDuty's Events API v2")
    path_suffix = "/v2/enqueue"
    instructions = gettext_lazy(
        "In the tool that sends to PagerDuty, replace the address and the key."
    )
    configuration = """
        Events API address: <URL>/v2/enqueue
        Routing (integration) key: <TOKEN>
    """

    def token_in_body(self, body: bytes) -> str:
        try:
            return Credential.from_json(body).routing_key
        except RefusedError:
            return ""

    def parse(self, post: Post) -> Parsed:
        event = Event.from_json(post.body)
        if event.event_action != "trigger" and not event.dedup_key:
            raise RefusedError(
                _("dedup_key: it is needed to %(event_action)s an alert.")
                % {"event_action": event.event_action}
            )
        # Made from the body, so that a retry is the same alert.
        key = event.dedup_key or digest(post.body.hex())
        reply = {"status": "success", "message": "Event processed", "dedup_key": key}
        if event.event_action == "acknowledge":
            return Parsed(note=recorded("An acknowledgement changes no alert."), reply=reply)
        if event.event_action == "resolve":
            return Parsed([post.envelope(digest(key), False, "", {}, severity=None)], reply=reply)
        body, token = post.body, self.token_in_body(post.body)
        if len(token) == KEY_LENGTH:
            # Some clients repeat their settings among the details.
            body = body.replace(token.encode(), MASK.encode())
        return Parsed([_triggered(Trigger.from_json(body), digest(key), post)], reply=reply)


def _triggered(trigger: Trigger, fingerprint: str, post: Post) -> Envelope:
    payload = trigger.payload
    labels = present(
        service=payload.component,
        instance=payload.source,
        severity=payload.severity,
        group=payload.group,
        **{"class": payload.kind},
    )
    labels |= environment_field(payload.custom_details)
    return post.envelope(
        fingerprint,
        True,
        payload.summary,
        labels,
        annotations={
            "summary": payload.summary,
            "details": as_text(redact_json(payload.custom_details)),
        },
        links={"Source": trigger.client_url}
        | {link.text or f"Link {n}": link.href for n, link in enumerate(trigger.links, 1)},
        sent_at=payload.timestamp,
    )
