"""Compares each incident's state with what the audit log says that it should be."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.expressions import RawSQL
from django.utils.translation import gettext as _

from aiops.audit import chain, receipts
from aiops.audit.keyring import audit_keys
from aiops.audit.models import AuditEntry
from aiops.core.errors import RefusedError
from incidents.models import Incident

MOST_PROBLEMS = 100


def verify(head: str = "") -> list[str]:
    """What is wrong with the log, if anything. `head` is an earlier `chain.head()`."""
    head = head.strip().removeprefix("\ufeff").lower()
    if head and not re.fullmatch("[0-9]+:[0-9a-f]{64}", head):
        raise RefusedError(_("That is not a head, which is a number, a colon and 64 hex digits."))
    found = (problem for part in (chain.problems(head), state_problems()) for problem in part)
    return list(islice(found, MOST_PROBLEMS))


_HISTORY = AuditEntry.objects.filter(
    Q(kind=AuditEntry.Kind.TRANSITION) | Q(event="incident_opened")
)


def with_audited_state(incidents: QuerySet[Any]) -> QuerySet[Any]:
    """Annotates each with `audited`."""
    last_state = (
        _HISTORY.filter(incident_id=OuterRef("pk"))
        .order_by("-pk")
        .values(state=RawSQL("after #>> '{}'", [], output_field=TextField()))[:1]
    )
    return incidents.annotate(audited=Subquery(last_state))


def removed_incidents() -> set[int]:
    """Those that retention has removed."""
    genuine = receipts.genuine(receipts.INCIDENTS_REMOVED, audit_keys())
    return {incident_id for _position, incident_ids in genuine for incident_id in incident_ids}


def state_problems() -> Iterator[str]:
    incidents = with_audited_state(Incident.objects.all())
    for pk, status, audited in incidents.filter(
        Q(audited=None) | ~Q(audited=F("status"))
    ).values_list("pk", "status", "audited"):
        yield _("Incident #%(incident)s is %(status)s, but the audit log says %(audited)s.") % {
            "incident": pk,
            "status": status,
            "audited": audited or _("nothing of it"),
        }
    gone = _HISTORY.filter(~Exists(Incident.objects.filter(pk=OuterRef("incident_id"))))
    gone_ids = set(filter(None, gone.values_list("incident_id", flat=True).distinct()))
    for incident_id in sorted(gone_ids - removed_incidents()):
        yield _("Incident #%(incident)s is in the audit log, but no longer exists.") % {
            "incident": incident_id
        }
