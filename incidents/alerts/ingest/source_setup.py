"""What an admin needs while connecting a sender: a preview, a test alert and a signing secret."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _
from pydantic import BaseModel, ValidationError

from aiops.audit import trail
from aiops.core import clock
from aiops.core.errors import RefusedError, describe
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role
from aiops.core.secrets import new_token
from incidents.alerts.ingest import inbox
from incidents.alerts.models import Source
from incidents.alerts.senders import FieldMapping, LabelMapping, Parsed, Post
from incidents.alerts.senders.reading import ANY_JSON, read
from incidents.states import Severity

TEST_ALERT_LASTS = timedelta(minutes=5)


def preview(source: Source, body: str, *, label_mapping: str, field_mapping: str) -> Parsed:
    """What `body` would give under mappings that are still being typed. Nothing is stored."""
    post = Post(
        body.encode(),
        clock.now(),
        label_mapping=_mapping(LabelMapping, label_mapping, _("Label mapping")) or LabelMapping(),
        field_mapping=_mapping(FieldMapping, field_mapping, _("Field mapping")),
    )
    return source.sender.parse(post)


def _mapping(shape: type[BaseModel], text: str, title: str) -> Any:
    try:
        values = read(ANY_JSON, text.strip() or "{}")
        return shape.model_validate(values) if values else None
    except RefusedError as error:
        raise RefusedError(f"{title}: {error}") from None
    except ValidationError as error:
        raise RefusedError(f"{title}: {describe(error)}") from None


@transaction.atomic
def send_test_alert(source: Source, *, actor: Actor) -> None:
    """It takes the way of a real alert from the inbox on, so it also tries the paging routes."""
    actor.require(Role.ADMIN)
    now, name = clock.now(), f"Test alert from {source}"
    envelope = Post(b"", now).envelope(
        new_token(),
        True,
        name,
        {"alertname": name},
        severity=Severity.WARNING,
        annotations={
            "summary": recorded(
                "%(actor)s pressed the test button. Nothing is wrong.", actor=actor.name
            )
        },
        starts_at=now,
        about_monitoring=True,
    )
    envelope.lease_until = now + TEST_ALERT_LASTS
    inbox.append(
        source.pk,
        [envelope],
        now,
        note=recorded("A test alert, sent by %(actor)s.", actor=actor.name),
    )
    summary = recorded("Sent a test alert to the source %(source)s", source=source)
    trail.record(trail.Kind.CONFIGURATION, "test_alert_sent", actor, summary, subject=source)


@transaction.atomic
def set_signing_secret(source: Source, secret: str, *, actor: Actor) -> None:
    """An empty secret ends the checking of signatures."""
    actor.require(Role.ADMIN)
    source.set_secrets({"signing_secret": secret} if secret else {})
    source.save(update_fields=["encrypted_secrets"])
    summary = (
        recorded("Set the signing secret of the source %(source)s", source=source)
        if secret
        else recorded("Removed the signing secret of the source %(source)s", source=source)
    )
    trail.record(trail.Kind.CONFIGURATION, "secret_changed", actor, summary, subject=source)
