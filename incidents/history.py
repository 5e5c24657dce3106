from django.db.models import Q, QuerySet

from aiops.audit.models import AuditEntry
from aiops.core.compiled import compiled
from incidents.models import Incident


@compiled
def merged_into(incident_id: int) -> QuerySet[Incident, int]:
    return Incident.objects.filter(merged_into=incident_id).values_list("pk", flat=True)


def timeline_of(incident_id: int) -> QuerySet[AuditEntry]:
    """Its audit entries, and the comments on the incidents that were merged into it."""
    own = Q(incident_id=incident_id)
    if absorbed := merged_into(incident_id):
        return AuditEntry.objects.filter(own | Q(incident_id__in=absorbed, event="commented"))
    return AuditEntry.objects.filter(own)
