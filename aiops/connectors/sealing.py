"""Write credentials are sealed to a public key, so that storing one does not allow reading it."""

import base64
import json
import os

from django.utils.translation import gettext as _
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox

from aiops import environment
from aiops.connectors.errors import ConnectorError
from aiops.core.secrets import derive_key
from aiops.core.types import JsonObject

PUBLIC_KEY, PRIVATE_KEY = environment.WRITE_PUBLIC_KEY, "AIOPS_WRITE_PRIVATE_KEY"


def new_key_pair() -> dict[str, str]:
    key = PrivateKey.generate()
    return {PUBLIC_KEY: bytes(key.public_key).hex(), PRIVATE_KEY: bytes(key).hex()}


def has_own_pair() -> bool:
    """False while the pair is derived from the secret key."""
    return bool(os.environ.get(PRIVATE_KEY) or environment.write_public_key())


def can_unseal() -> bool:
    return bool(os.environ.get(PRIVATE_KEY)) or not environment.write_public_key()


def public_key() -> PublicKey:
    if can_unseal():
        return _private_key().public_key
    return PublicKey(_key_in(PUBLIC_KEY, environment.write_public_key()))


def seal(values: JsonObject) -> str:
    return base64.b64encode(SealedBox(public_key()).encrypt(json.dumps(values).encode())).decode()


def unseal(stored: str) -> JsonObject:
    if not can_unseal():
        raise ConnectorError(
            _("Only a process that has %(private_key)s can use write credentials.")
            % {"private_key": PRIVATE_KEY}
        )
    try:
        return json.loads(SealedBox(_private_key()).decrypt(base64.b64decode(stored)))
    except CryptoError:
        raise ConnectorError(
            _("These write credentials were sealed to another key. Enter them again.")
        ) from None


def _private_key() -> PrivateKey:
    if given := os.environ.get(PRIVATE_KEY):
        return PrivateKey(_key_in(PRIVATE_KEY, given))
    return PrivateKey(derive_key("write credentials"))


def _key_in(variable: str, value: str) -> bytes:
    text = value.strip().lower()
    if len(text) != 2 * PublicKey.SIZE or text.strip("0123456789abcdef"):
        raise ConnectorError(
            _("%(variable)s is not a key; `aiops write-key` makes a pair.") % {"variable": variable}
        )
    return bytes.fromhex(text)
