from itertools import pairwise

import pytest
from django.db.models import Count, Q

from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.alerts import sweeping
from incidents.alerts.ingest import inbox
from incidents.alerts.models import IncidentTriage
from incidents.catalog.models import Dependency, Service
from incidents.context import IncidentContext
from incidents.models import Incident
from incidents.states import Event

A_FIX = [Event.RCA_CONFIRMED, Event.AUTONOMY_AUTO, Event.EXECUTION_DONE, Event.VERIFY_PASSED]


def calls(*chains):
    """Each chain is "caller callee callee-of-that ..."."""
    for chain in chains:
        services = [Service.objects.get_or_create(name=name)[0] for name in chain.split()]
        for caller, callee in pairwise(services):
            Dependency.objects.get_or_create(caller=caller, callee=callee)


def current(alert):
    """The alert's incident as it is now."""
    return Incident.objects.get(alerts=alert)


def context(incident):
    return IncidentContext.model_validate(Incident.objects.get(pk=incident.pk).context)


def move(incident, *events):
    for event in events:
        lifecycle.transition(incident.pk, event)


def assert_counts_are_true():
    counted = IncidentTriage.objects.annotate(
        alerts=Count("incident__alerts"),
        firing=Count("incident__alerts", filter=Q(incident__alerts__status="firing")),
    )
    for triage in counted:
        assert (triage.alert_count, triage.firing_count) == (triage.alerts, triage.firing)


@pytest.fixture
def wait(db, timeline):
    """Let time pass for triage alone: the clock jumps, and then the sweep runs."""

    def wait(**span):
        timeline.run_for(inbox.DRAIN, stages.TRIAGE, **span)
        queue.enqueue(sweeping.SWEEP)
        timeline.run_for(sweeping.SWEEP, inbox.DRAIN, stages.TRIAGE, seconds=1)

    return wait
