from aiops.jobs import queue
from aiops.workflows.investigation.diagnoses import store_diagnosis
from aiops.workflows.paging.calls import REVIEW
from incidents import lifecycle, stages
from incidents.alerts.ingest import inbox
from incidents.catalog.models import Team
from incidents.catalog.resource import Resource
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.notify.outbox import DELIVER
from incidents.states import Event
from tests.support.alerts import fire
from tests.support.jobs import run_jobs

PAGING = (stages.ANNOUNCE, DELIVER, REVIEW)
TRIAGE = (inbox.DRAIN, stages.TRIAGE, stages.END_GROUP_WAIT)
TRIAGED = (Event.PREPROCESS_START, Event.PREPROCESS_DONE)


def team(name="shop"):
    return Team.objects.get_or_create(name=name)[0]


def settle():
    run_jobs(*PAGING)


def open_incident(title="Checkout is failing", **fields):
    incident = lifecycle.open_incident(title, **{"severity": "critical", "team": team()} | fields)
    settle()
    return incident


def alerting(source, service="checkout", **labels):
    """A real alert, by default a critical one of the team shop, with its first page sent."""
    labels = {"alertname": "Down", "severity": "critical", "team": "shop"} | labels
    team(labels["team"])
    alert = fire(source, service=service, **labels)
    settle()
    return alert


def move(incident, *events, **options):
    for event in events:
        lifecycle.transition(incident.pk, event, **options)
    settle()
    incident.refresh_from_db()


def change(incident, **fields):
    """As triage does when alerts arrive."""
    Incident.objects.filter(pk=incident.pk).update(**fields)
    queue.enqueue(stages.ANNOUNCE, incident.pk)
    settle()
    incident.refresh_from_db()


def reasons(phones, name):
    return [line.partition(":")[0] for line in phones.news(name)]


def propose_cleaning(incident, summary="Old logs have filled the spool."):
    """Confirm a cause, so that remediation plans a fix for the `spool` and asks for approval."""
    proposal = {"steps": [{"action": "clean_disk", "target": "spool"}]}
    blamed, reasons = Resource(service="checkout"), ["The spool is 99% full."]
    finding = Conclusion(
        Diagnosis.Source.RUNBOOK, summary, 0.9, blamed, "disk full", reasons, proposal=proposal
    )
    store_diagnosis(incident, finding, confirmed=True)
    lifecycle.transition(incident.pk, Event.RCA_CONFIRMED)
    run_jobs(stages.PLAN)
    move(incident)


def awaiting_approval(**fields):
    incident = open_incident(service="checkout", **fields)
    move(incident, *TRIAGED)
    propose_cleaning(incident)
    assert incident.status == "rca_ready", incident.status_reason
    return incident
