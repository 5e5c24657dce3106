from aiops.core import clock
from incidents.models import Incident
from incidents.states import Status


def incident_in(status=Status.DETECTED, **fields):
    """An incident that starts out in `status`, with no history and no jobs."""
    now = clock.now()
    fields = {"title": "Checkout is failing", "created_at": now, "status_since": now} | fields
    return Incident.objects.create(status=status, **fields)
