from django.db.models import Q, QuerySet

from aiops.audit.models import AuditEntry
from incidents.models import Incident


def timeline_of(incident_id: int) -> QuerySet[AuditEntry]:
    """Its audit entries, and the comments on the incidents that were merged into it."""
    own = Q(incident_id=incident_id)
    if absorbed := [*Incident.objects.filter(merged_into=incident_id).values_list("pk", flat=True)]:
        return AuditEntry.objects.filter(own | Q(incident_id__in=absorbed, event="commented"))
    return AuditEntry.objects.filter(own)
