"""Which secret key this database belongs to, and the keys that sealed its audit log before."""

from dataclasses import asdict, dataclass

from cryptography.fernet import InvalidToken

from aiops.audit.models import Keyring
from aiops.core import secrets
from aiops.core.errors import RefusedError


class WrongKeyError(RefusedError):
    def __init__(self) -> None:
        super().__init__(
            "The secret key is not the one that this database belongs to. Give every process the "
            "same AIOPS_SECRET_KEY, and restart each after a rotation. If the key is lost, run "
            "`aiops rotate secret-key --lost`."
        )


@dataclass(frozen=True)
class RetiredKey:
    # The last link that it sealed. With the digest fixed, a leaked key can rewrite nothing.
    position: int
    digest: str
    # In hexadecimal; empty if it was lost.
    key: str


@dataclass(frozen=True)
class AuditKeys:
    current: bytes
    retired: list[RetiredKey]

    def at(self, position: int | None) -> bytes:
        """The key of a link, or for None, of an entry that has no link yet. Empty if lost."""
        for old in self.retired:
            if position is not None and position <= old.position:
                return bytes.fromhex(old.key)
        return self.current


def audit_keys() -> AuditKeys:
    """Raises if the database belongs to another secret key than this process has."""
    ring = Keyring.load()
    try:
        stored = secrets.field_of(ring, "encrypted").read(ring).get("retired", [])
    except InvalidToken:
        raise WrongKeyError from None
    return AuditKeys(secrets.derive_key("audit"), [RetiredKey(**old) for old in stored])


def bind(retired: list[RetiredKey]) -> None:
    """From now on the database belongs to this process's secret key."""
    ring = Keyring(pk=1)
    secrets.field_of(ring, "encrypted").write(ring, {"retired": list(map(asdict, retired))})
    ring.save()
