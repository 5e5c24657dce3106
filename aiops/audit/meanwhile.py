"""Who did what while a page or a card was open, in sentences for its reader."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import Model, Q
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from aiops.audit import search
from aiops.audit.models import AuditEntry
from aiops.core import language

_MOST = 3
Kind = AuditEntry.Kind


def of_incident(incident_id: int, since: datetime | None = None) -> list[str]:
    """Its last change of state, and the last thing that a person decided."""
    entries = AuditEntry.objects.filter(incident_id=incident_id).order_by("-pk")
    if since:
        entries = entries.filter(at__gt=since)
    decided = (
        entries.filter(kind__in=[Kind.TRANSITION, Kind.RESPONSE, Kind.APPROVAL])
        .exclude(actor__in=language.BUILT_IN_ACTORS)
        .exclude(event__in=["commented", "tap_refused"])
    )
    return _told({decided.first(), entries.filter(kind=Kind.TRANSITION).first()})


def of_rows(rows: Iterable[Model], since: datetime | None) -> list[str]:
    about = Q(pk__in=[])
    for row in rows:
        about |= search.about(row._meta.label_lower, str(row.pk))
    if since:
        about &= Q(at__gt=since)
    return _told(AuditEntry.objects.filter(about).order_by("-pk")[:_MOST])


def deletion_of(model: type[Model], since: datetime | None = None, **lookup: object) -> str:
    """Who deleted the row with this `pk` or `name`. It says nothing of what the row held."""
    entries = AuditEntry.objects.filter(object_type=model._meta.label_lower, event="deleted")
    if since:
        entries = entries.filter(at__gt=since)
    if "pk" in lookup:
        entries = entries.filter(object_id=str(lookup["pk"]))
    else:
        entries = entries.filter(before__name=str(lookup.get("name")))
    if (entry := entries.order_by("-at").first()) is None:
        return ""
    return _("%(actor)s deleted this at %(time)s.") % _who_and_when(entry)


def _told(entries: Iterable[AuditEntry | None]) -> list[str]:
    return [
        _("%(actor)s, %(time)s: %(summary)s")
        % (_who_and_when(entry) | {"summary": Truncator(entry.summary).chars(200)})
        for entry in sorted(filter(None, entries), key=lambda entry: entry.pk)
    ]


def _who_and_when(entry: AuditEntry) -> dict[str, str]:
    time = f"{timezone.localtime(entry.at):%Y-%m-%d %H:%M %Z}"
    return {"actor": language.actor_name(entry.actor), "time": time}
