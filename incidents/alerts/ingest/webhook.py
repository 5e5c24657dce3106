"""Takes a sender's requests: authenticate, parse, append to the inbox."""

import base64
import hmac
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple, TypeGuard
from urllib.parse import parse_qs

from django.db.models.expressions import RawSQL

from aiops.core import clock
from aiops.core.bulk import Reading, Rows
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.secrets import hash_token
from aiops.core.types import JsonObject
from incidents.alerts.ingest import inbox
from incidents.alerts.ingest.rate_limits import Allowance
from incidents.alerts.models import Delivery, Source, TriageSettings
from incidents.alerts.senders import FieldMapping, LabelMapping, Parsed, Post

LARGEST_BODY = 16 * 1024 * 1024
# How long the size of the inbox is taken as known.
RECOUNT_SECONDS = 1
_SETTINGS = Rows(
    TriageSettings, "SELECT id, inbox_limit, source_rate_limit FROM alerts_triagesettings"
)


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


class _Limits(NamedTuple):
    read_at: float
    inbox_full: bool
    rate: int


class _Door:
    """A source as it was lately read, ready to take requests without a query."""

    def __init__(self, source: Source, version: int, last: "_Door | None") -> None:
        self.source, self.version = source, version
        self.labels = LabelMapping.model_validate(source.label_mapping)
        self.fields = FieldMapping(**source.field_mapping) if source.field_mapping else None
        self.signing_secret = source.secrets().get("signing_secret", "")
        last = last if last and last.source == source else None
        self.allowance: Allowance = last.allowance if last else Allowance()
        self._limits: _Limits | None = last._limits if last else None

    def limits(self) -> _Limits:
        now = time.monotonic()
        if self._limits is None or now - self._limits.read_at >= RECOUNT_SECONDS:
            reading = Reading([_SETTINGS, inbox.ALERTS_WAITING])
            (settings,) = reading.rows(_SETTINGS) or [TriageSettings()]
            full = reading.values(inbox.ALERTS_WAITING)[0]["total"] >= settings.inbox_limit
            self._limits = _Limits(now, full, settings.source_rate_limit)
        return self._limits

    def read(self, request: Request, now: datetime) -> Parsed | _RefusalError:
        try:
            return self._parse(request, now)
        except _RefusalError as refusal:
            # A copy, without the frames that hold the unpacked body, of which a group has many.
            return _RefusalError(refusal.status, str(refusal))

    def _parse(self, request: Request, now: datetime) -> Parsed:
        sender = self.source.sender
        body = _unpacked(request)
        self._authenticate(request, body)
        if request.suffix not in ("", sender.path_suffix):
            cause = (
                f"Post to {self.source.webhook_path}{sender.path_suffix}, with nothing after it."
            )
            raise _RefusalError(HTTPStatus.NOT_FOUND, cause)
        if not self.source.enabled:
            raise _RefusalError(HTTPStatus.FORBIDDEN, "This source is switched off.")
        limits = self.limits()
        if limits.inbox_full:
            raise _RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "The inbox is full. Try again.")
        if self.allowance.is_used_up(limits.rate, time.monotonic()):
            cause = recorded(
                "This source has sent over %(most)s alerts a minute. Try again.",
                most=f"{limits.rate:,}",
            )
            raise _RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, cause)
        try:
            return sender.parse(Post(body, now, request.headers, self.labels, self.fields))
        except RefusedError as error:
            raise _RefusalError(HTTPStatus.BAD_REQUEST, redact(str(error))) from None

    def append(self, results: list[Parsed | _RefusalError], now: datetime) -> bool:
        """False if the source has changed since it was read."""
        taken = [result for result in results if _has_alerts(result)]
        return not taken or inbox.append_all(self.source.pk, taken, now, self.version)

    def answers(self, results: list[Parsed | _RefusalError], now: datetime) -> list[Answer]:
        refusals = [result for result in results if isinstance(result, _RefusalError)]
        # No more are kept, and the source's good posts wait while they are written.
        for refusal in refusals[-inbox.KEPT_DELIVERIES :]:
            inbox.log(self.source.pk, Delivery.Outcome.REFUSED, now, str(refusal))
        return [self._answer(result, now) for result in results]

    def _answer(self, result: Parsed | _RefusalError, now: datetime) -> Answer:
        if isinstance(result, _RefusalError):
            return result.status, {"error": str(result)}
        self.allowance.spend(len(result.envelopes) or 1)
        if not result.envelopes:
            inbox.log(self.source.pk, Delivery.Outcome.IGNORED, now, result.note, result.link)
        if result.set_aside:
            inbox.log(self.source.pk, Delivery.Outcome.REFUSED, now, result.note)
        reply: JsonObject = {"accepted": len(result.envelopes)}
        if result.note:
            reply["note"] = result.note
        return self.source.sender.reply_status, reply if result.reply is None else result.reply

    def _authenticate(self, request: Request, body: bytes) -> None:
        sender = self.source.sender
        if sender.signature_header and self.source.encrypted_secrets and not self.signing_secret:
            cause = (
                "The signing secret was stored under another secret key. "
                "Restart AIOps after a rotation, or enter the secret again."
            )
            raise _RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, cause)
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


def receive(requests: list[Request]) -> list[Answer]:
    """A 2xx means that the alerts are committed. All are for one source, and share the commit."""
    now, name = clock.now(), requests[0].source_name
    if door := _doors.get(name):
        # Only success is taken from the copy, and the append checks that the copy still holds.
        results = [door.read(request, now) for request in requests]
        if all(map(_has_alerts, results)) and door.append(results, now):
            return door.answers(results, now)

    while door := _read_door(name):
        results = [door.read(request, now) for request in requests]
        if door.append(results, now):
            return door.answers(results, now)
    unknown = HTTPStatus.NOT_FOUND, {"error": "No source has this name. Check the address."}
    return [unknown] * len(requests)


def _has_alerts(result: Parsed | _RefusalError) -> TypeGuard[Parsed]:
    return isinstance(result, Parsed) and bool(result.envelopes)


def _read_door(name: str) -> _Door | None:
    sources = Source.objects.annotate(version=RawSQL(inbox.SOURCE_VERSION, []))
    source = sources.filter(name=name).first() if name.isprintable() else None
    if source is None:
        return None
    _doors[name] = door = _Door(source, source.version, _doors.get(name))
    return door


def _unpacked(request: Request) -> bytes:
    body, encoding = request.body, request.headers.get("content-encoding", "").strip().lower()
    if body is not None and encoding in ("gzip", "x-gzip", "deflate"):
        try:
            # It reads the header of either form.
            body = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(body, LARGEST_BODY + 1)
        except zlib.error:
            cause = recorded("The body is not packed as its Content-Encoding says.")
            raise _RefusalError(HTTPStatus.BAD_REQUEST, cause) from None
    elif encoding in ("br", "zstd", "snappy", "compress"):
        cause = recorded("Send the body plain, or packed with gzip or deflate.")
        raise _RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, cause)
    if body is None or len(body) > LARGEST_BODY:
        cause = recorded(
            "The body is over %(size)s MB. Send fewer alerts at a time.", size=LARGEST_BODY >> 20
        )
        raise _RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, cause)
    return body


def _token_in_header(authorization: str) -> str:
    scheme, _, value = authorization.strip().partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).decode().partition(":")[2].strip()
    return value.strip() if scheme.lower() == "bearer" else ""
