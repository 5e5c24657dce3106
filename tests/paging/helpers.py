from aiops.core import jobs
from aiops.pipeline.paging import REVIEW
from incidents import lifecycle, stages
from incidents.catalog.models import Team
from incidents.models import Incident
from incidents.notify.outbox import DELIVER
from incidents.states import Event
from tests.support.jobs import run_jobs

PAGING = (stages.ANNOUNCE, DELIVER, REVIEW)
TRIAGED = (Event.PREPROCESS_START, Event.PREPROCESS_DONE)


def team(name="shop"):
    return Team.objects.get_or_create(name=name)[0]


def settle():
    run_jobs(*PAGING)


def open_incident(title="Checkout is failing", **fields):
    incident = lifecycle.open_incident(title, **{"severity": "critical", "team": team()} | fields)
    settle()
    return incident


def move(incident, *events, **options):
    for event in events:
        lifecycle.transition(incident.pk, event, **options)
    settle()
    incident.refresh_from_db()


def change(incident, **fields):
    """As triage does when alerts arrive."""
    Incident.objects.filter(pk=incident.pk).update(**fields)
    jobs.enqueue(stages.ANNOUNCE, incident.pk)
    settle()
    incident.refresh_from_db()


def reasons(phones, name):
    return [line.partition(":")[0] for line in phones.news(name)]
