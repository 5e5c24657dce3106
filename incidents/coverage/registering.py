"""Stores the connections and targets that an admin has accepted, checked and audited."""

from django.core.exceptions import ValidationError
from django.utils.text import slugify

from aiops.audit import trail
from aiops.connectors.models import Connection
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.names import unused_name
from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from incidents.catalog import first_copies
from incidents.catalog.models import Target


def free_name(model: type[Connection | Target], *words: str) -> str:
    stem = slugify("-".join(words).replace(".", "-").replace(":", "-"))[:90] or "unnamed"
    return unused_name(stem, model.objects.all())


def new_connection(name: str, kind: str, config: JsonObject, secrets: JsonObject) -> Connection:
    """Checked, and not stored."""
    connection = Connection(name=name, kind=kind, config=config)
    connection.set_secrets(secrets)
    check(connection)
    return connection


def check(row: Connection | Target) -> None:
    try:
        row.full_clean()
    except ValidationError as error:
        raise RefusedError(" ".join(error.messages)) from None


def store(row: Connection | Target, actor: Actor) -> None:
    stored = type(row).objects.filter(pk=row.pk or 0).first()
    check(row)
    row.save()
    if isinstance(row, Target):
        first_copies.request()
    after = trail.snapshot(row)
    if isinstance(row, Connection) and row.encrypted_secrets:
        after["secrets"] = recorded("new, not shown")
    trail.record_change(row, actor, trail.snapshot(stored) if stored else None, after)
