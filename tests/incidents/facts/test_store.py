from functools import partial

import pytest

from aiops.core.bulk import Changes
from aiops.core.errors import ForbiddenError, RefusedError
from aiops.core.roles import Actor, Role
from incidents.catalog.models import Team
from incidents.facts import store
from incidents.facts.corrections import correct, retract
from incidents.facts.fold import Standing
from incidents.facts.rules import Field, Source
from incidents.states import Status
from tests.support.incidents import incident_in
from tests.support.jobs import race

pytestmark = pytest.mark.django_db


def triage(incident, severity="warning", owner=None):
    said = {"service": "cart", "severity": severity, "owner": owner, "owner_from_catalogue": True}
    store.report_triage(incident, **said, seen=store.current(incident.pk), into=(into := Changes()))
    into.save()


def test_every_stored_version_equals_its_replay(responder):
    incident = incident_in(Status.ESCALATED)
    triage(incident)
    correct(incident.pk, Field.COMPONENT, "db", actor=responder)
    correct(incident.pk, Field.FAILURE_MODE, "locks", actor=responder)
    store.open_scope(incident, "It came back")
    triage(incident, "critical")
    retract(incident.pk, Field.SERVICE, actor=responder)

    snapshots = list(incident.fact_snapshots.all())
    assert len(snapshots) == 6
    assert all(store.replay(snapshot) == snapshot.state for snapshot in snapshots)


def test_triage_neither_overwrites_a_correction_nor_voids_a_plan(responder):
    incident, payments = incident_in(Status.ESCALATED), Team.objects.create(name="Payments")
    triage(incident)
    correct(incident.pk, Field.OWNER, "payments", actor=responder)
    bound = store.facts_version(incident.pk)

    triage(incident, "critical", Team.objects.create(name="web"))

    incident.refresh_from_db()
    assert (incident.team, incident.severity) == (payments, "critical")
    assert store.facts_version(incident.pk) == bound


def test_two_people_who_differ_over_one_page_make_a_conflict_that_blocks(responder, approver):
    incident = incident_in(Status.ESCALATED)
    triage(incident)
    correct(incident.pk, Field.COMPONENT, "db", actor=responder, seen_version=1)
    latest = correct(incident.pk, Field.COMPONENT, "cache", actor=approver, seen_version=1)

    assert latest.state.facts[Field.COMPONENT].standing is Standing.CONFLICT
    assert store.blockers(store.current(incident.pk)) == [
        "The root-cause component is in conflict."
    ]

    correct(incident.pk, Field.COMPONENT, "db", actor=approver, seen_version=latest.version)
    assert store.blockers(store.current(incident.pk)) == []


def test_a_correction_sends_a_diagnosed_incident_back(responder):
    incident = incident_in(Status.RCA_READY)

    correct(incident.pk, Field.COMPONENT, "db", actor=responder)

    incident.refresh_from_db()
    assert incident.status == Status.INVESTIGATING


def test_bad_corrections_are_refused(responder):
    incident = incident_in()

    with pytest.raises(RefusedError, match="no team called 'nobody'"):
        correct(incident.pk, Field.OWNER, "nobody", actor=responder)
    with pytest.raises(ForbiddenError):
        correct(incident.pk, Field.COMPONENT, "db", actor=Actor("guest", Role.VIEWER))
    assert store.current(incident.pk).version == 0


@pytest.mark.django_db(transaction=True)
def test_commits_on_one_base_are_refolded_and_none_is_lost():
    base = store.current(incident_in().pk)
    batches = [
        store.statements(base, {field: "x"}, source=Source.PERSON)
        for field in (Field.SERVICE, Field.OWNER, Field.COMPONENT)
    ]

    race(*(partial(store.commit, base, events) for events in batches * 2))

    newest = store.current(base.incident_id)
    assert newest.version == 3
    assert sum(fact.value == "x" for fact in newest.state.facts.values()) == 3
