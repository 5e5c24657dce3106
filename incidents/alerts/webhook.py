"""Takes one request of a sender: authenticate, parse, append to the inbox."""

import base64
import hmac
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from urllib.parse import parse_qs

from django.db.models.expressions import RawSQL

from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.redaction import redact
from aiops.core.secrets import hash_token
from aiops.core.types import JsonObject
from incidents.alerts import inbox
from incidents.alerts.models import Delivery, Source, TriageSettings
from incidents.alerts.senders import FieldMapping, LabelMapping, Parsed, Post

LARGEST_BODY = 16 * 1024 * 1024
# How long the size of the inbox is taken as known.
RECOUNT_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Request:
    source_name: str
    # What follows the name in the path, without a trailing slash.
    suffix: str
    query: str
    # Looked up by lower-case name.
    headers: Mapping[str, str]
    # None if it is larger than LARGEST_BODY.
    body: bytes | None


Answer = tuple[int, JsonObject]


class _RefusalError(Exception):
    def __init__(self, status: HTTPStatus, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class _Door:
    """A source as it was lately read, ready to take requests without a query."""

    def __init__(self, source: Source, version: int) -> None:
        self.source, self.version, self.read_at = source, version, time.monotonic()
        self.labels = LabelMapping.model_validate(source.label_mapping)
        self.fields = FieldMapping(**source.field_mapping) if source.field_mapping else None
        self.signing_secret = source.secrets().get("signing_secret", "")
        self.inbox_full = inbox.alerts_waiting() >= TriageSettings.load().inbox_limit

    def parse(self, request: Request, now: datetime) -> Parsed:
        sender = self.source.sender
        if request.body is None:
            cause = f"The body is over {LARGEST_BODY >> 20} MB. Send fewer alerts at a time."
            raise _RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, cause)
        self._authenticate(request, request.body)
        if request.suffix not in ("", sender.path_suffix):
            cause = (
                f"Post to {self.source.webhook_path}{sender.path_suffix}, with nothing after it."
            )
            raise _RefusalError(HTTPStatus.NOT_FOUND, cause)
        if not self.source.enabled:
            raise _RefusalError(HTTPStatus.FORBIDDEN, "This source is switched off.")
        if self.inbox_full:
            raise _RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "The inbox is full. Try again.")
        try:
            return sender.parse(Post(request.body, now, request.headers, self.labels, self.fields))
        except RefusedError as error:
            raise _RefusalError(HTTPStatus.BAD_REQUEST, redact(str(error))) from None

    def append(self, parsed: Parsed, now: datetime) -> bool:
        return inbox.append(self.source.pk, parsed.envelopes, now, parsed.note, self.version)

    def accepted(self, parsed: Parsed) -> Answer:
        reply: JsonObject = {"accepted": len(parsed.envelopes)}
        if parsed.note:
            reply["note"] = parsed.note
        return self.source.sender.reply_status, reply if parsed.reply is None else parsed.reply

    def _authenticate(self, request: Request, body: bytes) -> None:
        sender = self.source.sender
        if self.signing_secret and sender.signature_header:
            if sender.signature_holds(body, request.headers, self.signing_secret):
                return
            cause = f"The signature in {sender.signature_header} is missing or wrong."
            raise _RefusalError(HTTPStatus.UNAUTHORIZED, cause)
        if self._is_token(_token_in_header(request.headers.get("authorization", ""))):
            return
        in_url = parse_qs(request.query).get("token", [""])[0]
        if self.source.takes_url_token and self._is_token(in_url):
            return
        if self._is_token(sender.token_in_body(body)):
            return
        cause = "The token is missing or wrong. Send it as a Bearer token or a Basic password."
        if in_url and not self.source.takes_url_token:
            cause = "This source does not allow its token in the URL. Send it as a Bearer token."
        raise _RefusalError(HTTPStatus.UNAUTHORIZED, cause)

    def _is_token(self, given: str) -> bool:
        return given.isascii() and hmac.compare_digest(hash_token(given), self.source.token_digest)


_doors: dict[str, _Door] = {}


def receive(request: Request) -> Answer:
    """A 2xx means that the alerts are committed."""
    now = clock.now()
    door = _doors.get(request.source_name)
    if door and time.monotonic() - door.read_at < RECOUNT_SECONDS:
        # Only success is taken from the copy, and the append checks that the copy still holds.
        with suppress(_RefusalError):
            parsed = door.parse(request, now)
            if parsed.envelopes and door.append(parsed, now):
                return door.accepted(parsed)

    while door := _read_door(request.source_name):
        try:
            parsed = door.parse(request, now)
        except _RefusalError as refusal:
            inbox.log(door.source.pk, Delivery.Outcome.REFUSED, now, str(refusal))
            return refusal.status, {"error": str(refusal)}
        if not parsed.envelopes:
            inbox.log(door.source.pk, Delivery.Outcome.IGNORED, now, parsed.note, parsed.link)
            return door.accepted(parsed)
        if door.append(parsed, now):
            return door.accepted(parsed)
    return HTTPStatus.NOT_FOUND, {"error": "No source has this name. Check the address."}


def _read_door(name: str) -> _Door | None:
    sources = Source.objects.annotate(version=RawSQL(inbox.SOURCE_VERSION, []))
    source = sources.filter(name=name).first() if name.isprintable() else None
    if source is None:
        return None
    _doors[name] = door = _Door(source, source.version)
    return door


def _token_in_header(authorization: str) -> str:
    scheme, _, value = authorization.strip().partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).decode().partition(":")[2].strip()
    return value.strip() if scheme.lower() == "bearer" else ""
