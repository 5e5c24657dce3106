from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import AliasChoices, Field, model_validator

from incidents.alerts.envelope import Envelope
from incidents.alerts.senders.base import Parsed, Post, Sender, present
from incidents.alerts.senders.batches import read_each
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import (
    ANY_JSON,
    AnyCase,
    Body,
    Text,
    Texts,
    Time,
    environment_field,
    read,
)
from incidents.catalog.resource import RESOURCE_PARTS


class Alert(Body):
    name: Text = ""
    id: Text = Field("", validation_alias=AliasChoices("id", "fingerprint"))
    status: Annotated[Literal["firing", "resolved"], AnyCase] = "firing"
    severity: Text = ""
    starts_at: Time = None
    ends_at: Time = None
    summary: Text = ""
    description: Text = ""
    labels: Texts = {}
    annotations: Texts = {}
    links: Texts = {}

    @model_validator(mode="before")
    @classmethod
    def _resource_parts_are_labels(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("labels") or {}, dict):
            return given
        parts = {part: given[part] for part in RESOURCE_PARTS if given.get(part)}
        parts |= environment_field(given)
        return given | {"labels": (given.get("labels") or {}) | parts}

    @model_validator(mode="after")
    def _can_be_told_apart(self) -> Self:
        if not self.name and not (self.id and self.status == "resolved"):
            raise ValueError(
                _("name is required; for another format, give the source a field mapping")
            )
        return self

    def envelope(self, post: Post) -> Envelope:
        mapping, firing = post.label_mapping, self.status == "firing"
        identity = [self.id] if self.id else [self.name, mapping.fingerprint(self.labels)]
        labels = self.labels | present(severity=self.severity)
        return post.envelope(
            digest(*identity),
            firing,
            self.name,
            labels,
            severity=self.severity if firing or self.severity else None,
            annotations=self.annotations
            | present(summary=self.summary, description=self.description),
            links=self.links,
            starts_at=self.starts_at,
            ends_at=self.ends_at,
        )


class Generic(Sender):
    name = "generic"
    title = gettext_lazy("Any JSON")
    instructions = gettext_lazy(
        "Post alerts in this format, or any other JSON once a field mapping is set."
    )
    configuration = """
        curl <URL> \\
          -H 'Authorization: Bearer <TOKEN>' \\
          -H 'Content-Type: application/json' \\
          -d '{"name": "BackupFailed", "status": "firing", "severity": "critical",
               "service": "ledger", "summary": "The nightly backup did not finish"}'
    """

    def parse(self, post: Post) -> Parsed:
        body, misses = read(ANY_JSON, post.body), ""
        if mapping := post.field_mapping:
            body, misses = mapping.apply(body), mapping.misses(body)
        elif isinstance(body, dict) and "alerts" in body:
            body = body["alerts"]
        parsed = read_each(post, body, Alert, lambda alert: alert.envelope(post))
        return replace(parsed, note=f"{parsed.note} {misses}".strip())
