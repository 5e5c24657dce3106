"""Moves what is stored from one key to the next, all of it or none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cryptography.fernet import InvalidToken
from django.apps import apps
from django.conf import settings
from django.db import transaction

from aiops.audit import chain, keyring, receipts, trail
from aiops.audit.keyring import RetiredKey, WrongKeyError
from aiops.audit.models import Keyring
from aiops.audit.receipts import KEY_LOCK
from aiops.connectors import sealing
from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.roles import Actor, Role
from aiops.core.secrets import EncryptedField, derive_key
from aiops.core.types import JsonObject
from incidents.investigation.models import KeptSettings

# What `manage.py check --deploy` asks for.
SHORTEST_KEY = 50


@transaction.atomic
def rotate_secret_key(new_key: str, *, actor: Actor) -> int:
    """Return how many stored secrets were encrypted anew. Tokens are hashed without a key."""
    actor.require(Role.ADMIN)
    if len(new_key) < SHORTEST_KEY or new_key == settings.SECRET_KEY:
        raise RefusedError(f"The new key must be another, of {SHORTEST_KEY} characters or more.")
    lock_name(KEY_LOCK)
    chain.seal(whole_log=True)
    retired = [*keyring.audit_keys().retired, _retired(derive_key("audit"))]
    opened = _opened(plain=True, sealed=sealing.can_unseal())
    # These digests are keyed too. Without one, the next `aiops apply` stores the secrets again.
    Connection.objects.update(secrets_digest="")
    # Under another key, each of their hidden values would seem to have changed.
    KeptSettings.objects.all().delete()
    with secret_key(new_key):
        keyring.bind(retired)
        _store(opened)
        _note("secret_key_rotated", actor, recorded("The secret key was rotated"))
        chain.seal()
    return len(opened)


@transaction.atomic
def replace_lost_key(*, actor: Actor) -> None:
    """Bind the database to this process's key, and give up what only the lost one could read."""
    actor.require(Role.ADMIN)
    lock_name(KEY_LOCK)
    if belongs_to(settings.SECRET_KEY):
        raise RefusedError("The key is not lost: this is the one that the database belongs to.")
    keyring.bind([_retired(b"")])
    receipts.sign_anew()
    KeptSettings.objects.all().delete()
    summary = recorded("The secret key was lost, so edits to earlier entries cannot be detected")
    _note("secret_key_lost", actor, summary)
    chain.seal(whole_log=True)


@transaction.atomic
def rotate_write_key(new_public_key: str, *, actor: Actor) -> int:
    """Return how many write credentials were sealed anew. It takes the old private key."""
    actor.require(Role.ADMIN)
    keyring.audit_keys()
    opened = _opened(plain=False, sealed=True)
    try:
        with _sealing_to(new_public_key):
            sealing.public_key()
            _store(opened)
    except ConnectorError as error:
        raise RefusedError(f"The new {error}") from None
    _note("write_key_rotated", actor, recorded("The write key was rotated"))
    return len(opened)


def belongs_to(key: str) -> bool:
    with secret_key(key):
        try:
            keyring.audit_keys()
        except WrongKeyError:
            return False
    return True


@contextmanager
def secret_key(key: str) -> Iterator[None]:
    """For commands only: it changes the key of the whole process."""
    own, settings.SECRET_KEY = settings.SECRET_KEY, key
    try:
        yield
    finally:
        settings.SECRET_KEY = own


@contextmanager
def _sealing_to(public_key: str) -> Iterator[None]:
    own = {name: os.environ.get(name, "") for name in (sealing.PUBLIC_KEY, sealing.PRIVATE_KEY)}
    # A blank key would mean "none", and fall back to the secret key.
    os.environ.update({sealing.PUBLIC_KEY: public_key or "blank", sealing.PRIVATE_KEY: ""})
    try:
        yield
    finally:
        os.environ.update(own)


def _holders() -> list[tuple[Any, EncryptedField]]:
    """Every stored secret, but for the keyring, which is bound anew."""
    return [
        (row, field)
        for model in apps.get_models()
        for field in model._meta.fields
        if isinstance(field, EncryptedField) and model is not Keyring
        for row in model._base_manager.exclude(**{field.name: ""}).select_for_update()
    ]


def _opened(*, plain: bool, sealed: bool) -> list[tuple[Any, EncryptedField, JsonObject]]:
    """What is under the secret key, under the write key, or both."""
    opened = []
    for row, field in _holders():
        try:
            if sealed if field.is_sealed(row) else plain:
                opened.append((row, field, field.read(row)))
        except (ConnectorError, InvalidToken):
            key = sealing.PRIVATE_KEY if field.is_sealed(row) else "the secret key"
            raise RefusedError(
                f"Nothing was changed: the secrets of the {row._meta.verbose_name} {row} cannot "
                f"be read. Set {key} to the one that they were stored under, or enter them again."
            ) from None
    return opened


def _store(opened: list[tuple[Any, EncryptedField, JsonObject]]) -> None:
    for row, field, values in opened:
        field.write(row, values)
        row.save()


def _retired(key: bytes) -> RetiredKey:
    last = chain.head()
    return RetiredKey(last.position if last else 0, last.digest if last else "", key.hex())


def _note(event: str, actor: Actor, summary: str) -> None:
    trail.record(trail.Kind.CONFIGURATION, event, actor, summary)
