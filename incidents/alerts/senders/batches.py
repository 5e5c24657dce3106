"""Reads a body's alerts one by one, and sets aside those that are invalid."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from aiops.core.errors import RefusedError, describe
from aiops.core.language import recorded
from aiops.core.redaction import redact
from incidents.alerts.envelope import DEFAULT_LEASE, Envelope
from incidents.alerts.senders import repeats
from incidents.alerts.senders.base import Parsed, Post
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import BATCH, one_or_many, validate
from incidents.states import Severity

INVALID = "InvalidAlertSetAside"
_CAUSES_SHOWN = 3

M = TypeVar("M", bound=BaseModel)


def read_each(
    post: Post,
    given: Any,
    shape: type[M],
    envelope: Callable[[M], Envelope | None],
    under: tuple[str, ...] = (),
    *,
    remember: bool = False,
) -> Parsed:
    """Refuses a body of which nothing can be taken. An item may be a refusal already.

    `remember` is for a shape whose envelope depends only on the item and the label mapping.
    """

    def read_anew(item: Any) -> Envelope | None:
        return envelope(shape.model_validate(item))

    read: repeats.Read = read_anew
    if remember:
        read = repeats.remembering(read, shape, post.label_mapping.as_text)
    items, envelopes, invalid = validate(BATCH, one_or_many(given)), [], []
    causes: list[str] = []
    for index, item in enumerate(items):
        try:
            if isinstance(item, RefusedError):
                raise item
            if made := read(item):
                envelopes.append(made)
        except (ValidationError, RefusedError) as error:
            invalid.append(item)
            if len(causes) < _CAUSES_SHOWN:
                causes.append(_cause(error, (*under, index)))
    if not invalid:
        return Parsed.of(envelopes)
    if not envelopes:
        raise RefusedError(causes[0])
    note = recorded(
        "Set aside as invalid: %(count)s of %(total)s alerts. %(causes)s",
        count=len(invalid),
        total=len(items),
        causes=redact("; ".join(causes))[:800],
    )
    return Parsed(envelopes, note, set_aside=_warning(post, invalid, note))


def _cause(error: ValidationError | RefusedError, place: tuple[str | int, ...]) -> str:
    if isinstance(error, ValidationError):
        return describe(error, under=place)
    return f"{'.'.join(map(str, place))}: {error}"


def _warning(post: Post, invalid: list[Any], note: str) -> Envelope:
    """The sender is told that all went well, so a person must hear of it from us."""
    is_critical = any(_severity(post, item) == Severity.CRITICAL for item in invalid)
    severity = Severity.CRITICAL if is_critical else Severity.WARNING
    return Envelope(
        fingerprint=digest(INVALID, severity),
        firing=True,
        name=INVALID,
        severity=severity,
        lease_until=post.received_at + DEFAULT_LEASE,
        annotations={"description": note},
        about_monitoring=True,
    )


def _severity(post: Post, item: Any) -> Severity | None:
    if not isinstance(item, dict):
        return None
    fields = item | item["labels"] if isinstance(item.get("labels"), dict) else item
    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    return post.label_mapping.severity_of(texts)
