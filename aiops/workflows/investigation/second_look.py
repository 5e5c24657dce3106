"""Looks again at an incident that is already with a person."""

from datetime import timedelta

from django.db import transaction

from aiops.core import clock
from aiops.core.bulk import Reading, Rows, Values
from aiops.jobs import queue
from aiops.workflows.investigation.diagnoses import store_diagnosis
from aiops.workflows.investigation.merging import merge_by_cause
from aiops.workflows.investigation.thresholds import Thresholds
from incidents import lifecycle, stages
from incidents.alerts.scope import leading_alerts
from incidents.facts import store
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.looking import look_at
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Status
from learning.feedback import rejected_diagnoses
from learning.symptoms import MAX_ALERTS
from runbooks.by_finding import fixes_for

# Some signs need a few more scrapes than the alert did.
SECOND_LOOK = timedelta(seconds=45)
_ESCALATED = Rows.where(Incident, f"id = %(incident)s AND status = '{Status.ESCALATED}'")
_LAST_ACCOUNT = Values(
    "SELECT account FROM investigation_look WHERE incident_id = %(incident)s "
    "ORDER BY id + 0 DESC LIMIT 1"
)


def ask_for_second_look(incident_id: int) -> None:
    queue.enqueue(stages.LOOK, incident_id, due_at=clock.now() + SECOND_LOOK)


def look_again(incident_id: int) -> None:
    reading = Reading([_ESCALATED, _LAST_ACCOUNT], incident=incident_id)
    if not (incident := next(iter(reading.rows(_ESCALATED)), None)):
        return
    alerts = leading_alerts(incident, 2 * MAX_ALERTS)
    # Once all is well again, a look would only wipe out what was seen of the fault.
    if not any(alert.firing for alert in alerts):
        return
    last = next((it["account"] for it in reading.values(_LAST_ACCOUNT)), None)
    looked = look_at(incident, alerts, last_account=last)
    if conclusion := next(fixes_for(looked), None) or looked.conclusion():
        _update_diagnosis(incident, conclusion)
    merge_by_cause(incident_id, looked.cause_key)
    if conclusion or looked.row.account != last:
        queue.enqueue(stages.ANNOUNCE, incident_id)


@transaction.atomic
def _update_diagnosis(incident: Incident, conclusion: Conclusion) -> None:
    """It stays the person's turn: a fix that comes with the cause waits for them to adopt it."""
    locked = lifecycle.lock_under_lease(incident.pk)
    facts = store.current(incident.pk).state
    thresholds = Thresholds(locked.impact, facts, rejected_diagnoses(locked))
    if locked.version != incident.version or thresholds.contradiction(conclusion):
        return
    confirmed = not thresholds.objection(conclusion)
    latest = locked.diagnoses.current()
    if latest is None or _is_better(conclusion, confirmed, latest):
        store_diagnosis(locked, conclusion, confirmed=confirmed)


def _is_better(conclusion: Conclusion, confirmed: bool, latest: Diagnosis) -> bool:
    if latest.source == Diagnosis.Source.PERSON or latest.plans.exists():
        return False
    same = (latest.component, latest.failure_mode) == (
        str(conclusion.resource),
        conclusion.failure_mode,
    )
    if same or latest.confirmed:
        return confirmed and not (same and latest.confirmed)
    return conclusion.confidence >= latest.confidence
