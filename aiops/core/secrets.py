"""Tokens are stored as hashes; credentials that must be used again are encrypted."""

import base64
import hashlib
import json
import secrets
from typing import Any, cast

from cryptography.fernet import Fernet
from django.db import models
from django.utils.crypto import salted_hmac

from aiops.core.types import JsonObject


def new_token() -> str:
    """32 characters, which is also the length that PagerDuty clients demand of a routing key."""
    return secrets.token_hex(16)


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def derive_key(purpose: str) -> bytes:
    return salted_hmac("aiops", purpose, algorithm="sha256").digest()


class EncryptedField(models.TextField):
    """Keys and values under the secret key. Key rotation finds every field of this type.

    The attribute is the ciphertext, so a row loads, and can be logged, without being opened.
    """

    def __init__(self, *, blank: bool = True, editable: bool = False) -> None:
        super().__init__(blank=blank, editable=editable)

    def deconstruct(self) -> Any:
        # To a migration it is the text that it stores.
        name, _path, args, options = super().deconstruct()
        return name, "django.db.models.TextField", args, options

    def is_sealed(self, row: Any) -> bool:
        """Whether it is under the write key instead."""
        return False

    def read(self, row: Any) -> JsonObject:
        """Raises `InvalidToken` if it was stored under another secret key."""
        stored = getattr(row, self.attname)
        return json.loads(_cipher().decrypt(stored)) if stored else {}

    def write(self, row: Any, values: JsonObject) -> None:
        stored = _cipher().encrypt(json.dumps(values).encode()).decode() if values else ""
        setattr(row, self.attname, stored)


def field_of(row: models.Model, name: str = "encrypted_secrets") -> EncryptedField:
    return cast(EncryptedField, row._meta.get_field(name))


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(derive_key("credentials")))
