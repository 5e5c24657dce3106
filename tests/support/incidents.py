from aiops.core import clock
from incidents.models import Incident
from incidents.states import Status


def incident_in(status=Status.DETECTED, **fields):
    """An incident that starts out in `status`, with no history and no jobs."""
    now = clock.now()
    fields = {"title": "Checkout is failing", "created_at": now, "status_since": now} | fields
    return Incident.objects.create(status=status, **fields)


def cause_of(incident):
    found = incident.diagnoses.latest()
    return found.component, found.failure_mode, found.confirmed


def steps_of(incident):
    return list(incident.plans.get().steps.values_list("action", "target_name"))
