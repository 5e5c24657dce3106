"""Tokens are stored as hashes; credentials that must be used again are encrypted."""

import base64
import hashlib
import json
import secrets

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from aiops.core.types import JsonObject


def new_token() -> str:
    """32 characters, which is also the length that PagerDuty clients demand of a routing key."""
    return secrets.token_hex(16)


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def derive_key(purpose: str) -> bytes:
    return salted_hmac("aiops", purpose, algorithm="sha256").digest()


def encrypt(values: JsonObject) -> str:
    return _cipher().encrypt(json.dumps(values).encode()).decode() if values else ""


def decrypt(stored: str) -> JsonObject:
    return json.loads(_cipher().decrypt(stored)) if stored else {}


def decrypt_or_empty(stored: str) -> JsonObject:
    """Those saved under another secret key count as missing, and have to be entered again."""
    try:
        return decrypt(stored)
    except InvalidToken:
        return {}


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(derive_key("credentials")))
