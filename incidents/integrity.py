"""Compares each incident's state with what the audit log says that it should be."""

from collections.abc import Iterator

from django.db.models import Exists, F, OuterRef, Q, Subquery, TextField
from django.db.models.expressions import RawSQL
from django.utils.translation import gettext as _

from aiops.core.models import AuditEntry
from incidents.models import Incident


def state_problems() -> Iterator[str]:
    history = AuditEntry.objects.filter(
        Q(kind=AuditEntry.Kind.TRANSITION) | Q(event="incident_opened")
    )
    last_state = (
        history.filter(incident_id=OuterRef("pk"))
        .order_by("-pk")
        .values(state=RawSQL("after #>> '{}'", [], output_field=TextField()))[:1]
    )
    incidents = Incident.objects.annotate(audited=Subquery(last_state))
    for pk, status, audited in incidents.filter(
        Q(audited=None) | ~Q(audited=F("status"))
    ).values_list("pk", "status", "audited"):
        yield _("Incident #%(incident)s is %(status)s, but the audit log says %(audited)s.") % {
            "incident": pk,
            "status": status,
            "audited": audited or _("nothing of it"),
        }
    gone = history.filter(~Exists(Incident.objects.filter(pk=OuterRef("incident_id"))))
    for incident_id in gone.values_list("incident_id", flat=True).distinct():
        yield _("Incident #%(incident)s is in the audit log, but no longer exists.") % {
            "incident": incident_id
        }
