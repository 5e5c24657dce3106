"""What the webhook needs to know about one kind of sender."""

import hmac
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from inspect import cleandoc
from typing import ClassVar
from urllib.parse import urlsplit

from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import redact, redact_json
from aiops.core.types import JsonObject
from incidents.alerts.envelope import Envelope
from incidents.alerts.senders.fields import FieldMapping
from incidents.alerts.senders.labels import LabelMapping
from incidents.alerts.senders.reading import MOST_CHARACTERS, MOST_LABELS, NEVER

LONGEST_NAME = 255


@dataclass(frozen=True, slots=True)
class Post:
    """One request, with the mappings of the source that it came to."""

    body: bytes
    received_at: datetime
    # Looked up by lower-case name.
    headers: Mapping[str, str] = field(default_factory=dict)
    label_mapping: LabelMapping = field(default_factory=LabelMapping)
    field_mapping: FieldMapping | None = None

    def envelope(
        self,
        fingerprint: str,
        firing: bool,
        name: str,
        labels: dict[str, str],
        *,
        severity: str | None = "",
        annotations: dict[str, str] | None = None,
        links: Mapping[str, str] | None = None,
        starts_at: datetime | None = None,
        ends_at: datetime | None = None,
        sent_at: datetime | None = None,
        about_monitoring: bool = False,
    ) -> Envelope:
        """Every adapter ends here, so limits, redaction and the label mapping hold for all.

        `severity` is the sender's word, for where the labels have none. With None it says none.
        """
        level = None if severity is None else self.label_mapping.severity_of(labels, severity)
        annotations = {key: text for key, text in (annotations or {}).items() if text}
        links = {
            title: address
            for title, address in (links or {}).items()
            if address and address[:8].lower().startswith(("http://", "https://"))
        }
        if max(len(labels), len(annotations), len(links)) > MOST_LABELS:
            raise RefusedError(
                _("An alert has over %(most_labels)s labels, annotations or links.")
                % {"most_labels": MOST_LABELS}
            )
        fields = [*labels.items(), *annotations.items(), *links.items()]
        text = "\n".join([name, *map("=".join, fields)])
        if len(text) - len(fields) > MOST_CHARACTERS:
            raise RefusedError(
                _("An alert has over %(most_characters)s characters of text.")
                % {"most_characters": f"{MOST_CHARACTERS:,}"}
            )
        # One search of all the text is much cheaper than one for each value.
        if redact(text) != text:
            name = redact(name)
            labels, annotations, links = map(_redacted, (labels, annotations, links))
        return Envelope(
            fingerprint=fingerprint,
            firing=firing,
            name=name[:LONGEST_NAME] or ("Unnamed alert" if firing else ""),
            severity=level,
            starts_at=None if starts_at is NEVER else starts_at,
            ends_at=None if firing or ends_at is NEVER else ends_at,
            sent_at=None if sent_at is NEVER else sent_at,
            labels=labels,
            annotations=annotations,
            links=links,
            resource=self.label_mapping.resource(labels),
            about_monitoring=about_monitoring,
        )


def _redacted(texts: Mapping[str, str]) -> dict[str, str]:
    # The label `secret` holds the name of a Kubernetes Secret.
    return {key: redact_json(text, "" if key == "secret" else key) for key, text in texts.items()}


@dataclass(frozen=True, slots=True)
class Parsed:
    envelopes: list[Envelope] = field(default_factory=list)
    # For the source's page: why the body was ignored, or what it left out.
    note: str = ""
    # An https address that an operator must open. It is shown, and never fetched.
    link: str = ""
    # The JSON to answer with, where the sender reads the answer.
    reply: JsonObject | None = None
    # Our own alert, that some of the body's were invalid.
    set_aside: Envelope | None = None

    @classmethod
    def of(cls, envelopes: list[Envelope]) -> "Parsed":
        return cls(envelopes, "" if envelopes else recorded("The body lists no alerts."))


class Sender(ABC):
    name: ClassVar[str]
    title: ClassVar[StrOrPromise]
    # Where in the sender to paste `configuration`, whose <URL>, <TOKEN> and so on are filled in.
    instructions: ClassVar[StrOrPromise]
    configuration: ClassVar[str]
    # What the sender itself appends to the address that it is given.
    path_suffix: ClassVar[str] = ""
    reply_status: ClassVar[int] = 202
    # It cannot send an Authorization header, so its sources must take `?token=`.
    needs_url_token: ClassVar[bool] = False
    # Its fingerprints cover all labels, so two environments cannot share one.
    identified_by_labels: ClassVar[bool] = False
    # It sends an alert again for as long as that fires, and never retries an outdated body.
    repeats: ClassVar[bool] = False
    # Where it puts its HMAC, if it signs.
    signature_header: ClassVar[str] = ""

    @abstractmethod
    def parse(self, post: Post) -> Parsed:
        """Raise a RefusedError that names the cause if the body is not this sender's."""

    def configuration_for(self, url: str, token: str) -> str:
        scheme, host, path, *_ = urlsplit(url)
        values = {"URL": url, "TOKEN": token, "SCHEME": scheme, "HOST": host, "PATH": path}
        return re.sub("<([A-Z]+)>", lambda found: values[found[1]], cleandoc(self.configuration))

    def token_in_body(self, body: bytes) -> str:
        return ""

    def signed_text(self, body: bytes, headers: Mapping[str, str]) -> bytes:
        return body

    def signature_holds(self, body: bytes, headers: Mapping[str, str], secret: str) -> bool:
        expected = hmac.digest(secret.encode(), self.signed_text(body, headers), "sha256").hex()
        given = headers.get(self.signature_header, "").lower()
        return hmac.compare_digest(expected.encode(), given.encode())


def present(**labels: str) -> dict[str, str]:
    return {name: value for name, value in labels.items() if value}


SENDERS_TEST = Parsed(note="The sender's own test arrived. It opens no alert.")
