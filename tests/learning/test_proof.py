"""Each way in which an incident could come to look proven without being so."""

import pytest
from click.testing import CliRunner

from aiops.cli import main
from aiops.core.errors import ConflictError
from aiops.core.roles import Role
from aiops.workflows.investigation import responding
from aiops.workflows.investigation.responding import correct_cause
from incidents import actions, stages
from incidents.alerts.triage.regrouping import merge
from incidents.facts.corrections import correct, retract
from incidents.facts.rules import Field
from incidents.models import Incident
from learning.feedback import confirm_cause, reject_cause
from learning.models import CorpusEntry
from learning.proof import proof_of, verdict_on
from remediation import approvals
from remediation.verification import verifier
from tests.support.alerts import fire, resolve
from tests.support.console import ApiClient
from tests.support.jobs import run_jobs

FIX = [{"action": "clean_disk"}]


def again(estate):
    estate.clog("cart")
    return estate.alert("WritesFailing", "cart")


def confirmed(estate, incident=None, **fix):
    """All that a proof needs, but for a verified fix."""
    incident, person = incident or again(estate), estate.person
    evidence = responding.run_probe(incident.pk, "disk_usage", {}, actor=person)
    responding.pin_check(incident.pk, evidence.pk, actor=person, op=">", value=60)
    responding.diagnose(incident.pk, actor=person, summary="Full", failure_mode="full", **fix)
    confirm_cause(incident.pk, actor=person)
    return estate.settled(incident)


def proven(estate):
    incident = estate.solve_by_hand("WritesFailing", "cart")
    confirm_cause(incident.pk, actor=estate.person)
    assert proof_of(estate.settled(incident))
    return incident


def close(estate, incident):
    resolve(estate.source, *incident.alerts.filter(status="firing"))
    actions.resolve(incident.pk, actor=estate.person, conclusion="Done.")
    return incident


def alerts_cleared(estate):
    incident = confirmed(estate)
    resolve(estate.source, *incident.alerts.all())
    estate.timeline.run_for(minutes=20)
    assert estate.settled(incident).last_event == "alerts_cleared"
    return incident


def resolved_by_hand(estate):
    return close(estate, confirmed(estate))


def merged(estate):
    incident, other = confirmed(estate), estate.alert("QueueLong", "mailer")
    merge(incident.pk, other.pk, actor=estate.person)
    close(estate, other)
    return incident


def imported(estate):
    estate.clog("cart")
    row = b"id,title,status,service,created_at\n7,WritesFailing,closed,cart,2024-01-31T10:00:00Z\n"
    (estate.folder / "old.csv").write_bytes(row)
    CliRunner().invoke(main, ["import", str(estate.folder / "old.csv")], catch_exceptions=False)
    return confirmed(estate, Incident.objects.get(origin="import"))


def gate_failed(estate):
    never = {"probe": "disk_usage", "op": "<", "value": 0}
    incident = confirmed(estate, steps=FIX, verify=[never])
    approvals.approve(approvals.pending_request(incident.pk).pk, actor=estate.person)
    run_jobs()
    estate.timeline.jump(minutes=15)
    assert estate.settled(incident).last_event == "verify_failed"
    return close(estate, incident)


def relapsed_and_cleared(estate):
    incident = proven(estate)
    estate.alert("WritesFailing", "cart")
    assert estate.settled(incident).relapses == 1
    return close(estate, incident)


def reopened_and_verified_anew(estate):
    incident = proven(estate)
    actions.reopen(incident.pk, actor=estate.person)
    verifier.verify_manual_fix(incident.pk, actor=estate.person)
    estate.timeline.run_for(minutes=1)
    assert estate.settled(incident).last_event == "verify_passed"
    return incident


@pytest.mark.parametrize(
    "way_in",
    [
        alerts_cleared,
        resolved_by_hand,
        merged,
        imported,
        gate_failed,
        relapsed_and_cleared,
        reopened_and_verified_anew,
    ],
)
def test_it_confirms_no_match(estate, way_in):
    past = way_in(estate)
    estate.days_later()

    incident = again(estate)

    assert proof_of(estate.settled(past)) is None
    assert incident != past
    assert (incident.status, incident.plans.count()) == ("escalated", 0)
    assert not incident.matches.exclude(outcome="similar").exists()


@pytest.mark.parametrize(
    "take_back",
    [
        lambda pk, actor: reject_cause(pk, actor=actor),
        lambda pk, actor: correct_cause(pk, actor=actor, summary="The quota is too small."),
        lambda pk, actor: correct(pk, Field.COMPONENT, "db", actor=actor),
        lambda pk, actor: retract(pk, Field.FAILURE_MODE, actor=actor),
    ],
    ids=["rejected", "corrected", "fact corrected", "fact retracted"],
)
def test_a_confirmation_that_is_taken_back_counts_at_once_and_after_indexing(estate, take_back):
    past = proven(estate)
    estate.days_later()
    estate.clog("search")

    take_back(past.pk, estate.person)
    before_indexing = fire(estate.source, alertname="WritesFailing", service="search").incident
    run_jobs(stages.INVESTIGATE)
    run_jobs()

    assert estate.settled(before_indexing).status == again(estate).status == "escalated"
    assert not before_indexing.matches.exclude(outcome="similar").exists()


def test_a_lapsed_confirmation_can_be_given_again_unless_a_fact_contradicts_it(estate, api):
    incident = reopened_and_verified_anew(estate)
    assert "confirm-cause" in api.get(f"/api/v1/incidents/{incident.pk}").json()["actions"]
    confirm_cause(incident.pk, actor=estate.person)
    assert proof_of(incident).proposal is None

    correct(incident.pk, Field.COMPONENT, "db", actor=estate.person)

    with pytest.raises(ConflictError, match="corrected a fact"):
        confirm_cause(incident.pk, actor=estate.person)


def test_correcting_a_match_voids_its_plan_and_lowers_it_until_it_is_retired(estate, api, console):
    past = proven(estate)
    estate.days_later()
    incident = again(estate)
    matched, request = incident.diagnoses.latest(), approvals.pending_request(incident.pk)

    def wrong_matches():
        return CorpusEntry.objects.filter(incident=past).latest("version").wrong_matches

    form = {"diagnosis": matched.pk, "summary": "The database logs too much.", "component": "db"}
    assert console.post(f"/incidents/{incident.pk}/correct-cause/", form).status_code == 302

    right = estate.settled(incident).diagnoses.latest()
    assert (incident.status, incident.held_by.username) == ("escalated", "ada")
    assert (right.component, verdict_on(right), verdict_on(matched)) == ("db", True, False)
    assert wrong_matches() == 1
    assert api.post(f"/api/v1/approvals/{request.pk}/approve").status_code == 409
    stale = api.post(f"/api/v1/incidents/{incident.pk}/correct-cause", form)
    assert stale.status_code == 409

    retire = f"/api/v1/incidents/{past.pk}/retire-entry"
    assert [ApiClient(Role.ADMIN).post(retire).status_code for _ in range(2)] == [200, 409]
    assert estate.settled(past).reports.last().content["knowledge"]["retired"]


def test_confirming_a_match_that_was_rejected_by_mistake_restores_it(estate):
    past = proven(estate)
    estate.days_later()
    incident = estate.approve(again(estate))

    reject_cause(incident.pk, actor=estate.person)
    confirm_cause(incident.pk, actor=estate.person)

    assert set(past.corpus_entries.values_list("wrong_matches", flat=True)) == {0}
    assert incident.matches.get(entry__proven=True).outcome == "confirmed"
