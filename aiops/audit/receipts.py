"""Audit entries that say what retention removed.

The sealer chains whatever is in the table, so an entry alone proves nothing about who wrote it.
A receipt is also signed, which takes the secret key.
"""

import hmac
import json
from collections.abc import Iterator
from typing import Any

from django.db.models import OuterRef, Subquery

from aiops.audit import trail
from aiops.audit.keyring import AuditKeys, audit_keys
from aiops.audit.models import AuditEntry, AuditSeal
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.roles import SYSTEM

AUDIT_REMOVED, INCIDENTS_REMOVED = "audit_entries_removed", "incidents_removed"
EVENTS = [AUDIT_REMOVED, INCIDENTS_REMOVED]
# Held by whoever uses the audit key, so that a rotation comes wholly before or after.
KEY_LOCK = "audit.seal"


def issue(event: str, summary: str, removed: list[Any]) -> None:
    """Call it in the transaction that removes."""
    lock_name(KEY_LOCK)
    # Redaction masks a field that is called "signature", as it is in 0.1.0's receipts.
    context = {"removed": removed, "seal": _signature(audit_keys().current, event, removed)}
    trail.record(trail.Kind.CONFIGURATION, event, SYSTEM, summary, context=context)


def genuine(event: str, keys: AuditKeys) -> Iterator[tuple[int | None, list[Any]]]:
    """Each one's place in the chain, if it has one yet, and its items. Forgeries are left out."""
    for position, items, signature in _claimed(event):
        if (key := keys.at(position)) and signature == _signature(key, event, items):
            yield position, items


def sign_anew() -> None:
    """After the key was lost, there is nothing to do but believe them."""
    for event in EVENTS:
        for _, items, _ in list(_claimed(event)):
            issue(event, recorded("A record of retention was signed anew"), items)


def _claimed(event: str) -> Iterator[tuple[int | None, list[Any], str]]:
    position = Subquery(AuditSeal.objects.filter(entry_id=OuterRef("pk")).values("position"))
    entries = AuditEntry.objects.filter(incident_id=None, event=event).annotate(position=position)
    for context, sealed_at in entries.values_list("context", "position"):
        match context:
            case {"removed": list(items), "seal": str(signature)}:
                yield sealed_at, items, signature
            case {"removed": list(items), "signature": str(signature)}:
                yield sealed_at, items, signature


def _signature(key: bytes, event: str, items: list[Any]) -> str:
    return hmac.new(key, json.dumps(["receipt", event, items]).encode(), "sha256").hexdigest()
