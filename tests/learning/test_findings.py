"""Tier 2, drafts, backtests and the golden set, where the look has found something."""

import pytest

from aiops.core.roles import SYSTEM
from aiops.workflows.investigation import evaluation, responding
from learning.feedback import confirm_cause
from learning.models import CaseResult
from runbooks import review, versions
from runbooks.records import records
from runbooks.trials import try_checks
from tests.runbooks.helpers import awaiting_review, definition, full
from tests.support.library import install_shipped

CLEAN = [{"action": "clean_disk"}]


def taught(estate, incident, steps, check=None, summary="So it was.", **cause):
    person = estate.person
    if check:
        evidence = responding.run_probe(incident.pk, "disk_usage", {}, actor=person)
        responding.pin_check(incident.pk, evidence.pk, actor=person, op=">", value=check)
    fix = {"steps": steps, "verify": [full(50, op="<")] if steps == CLEAN else []}
    responding.diagnose(incident.pk, actor=person, summary=summary, **fix, **cause)
    assert estate.approve(estate.settled(incident)).last_event == "verify_passed"
    confirm_cause(incident.pk, actor=person)
    estate.days_later()
    return incident


def full_disk(estate, name="WritesFailing", service="cart"):
    estate.fill(service)
    return estate.alert(name, service)


def restarted_by_hand(estate, replicas):
    replicas.stop("app1")
    step = {"action": "restart_service", "target": "cart-app1"}
    return taught(estate, estate.alert("CartDown", "cart"), [step], summary="app1 has stopped.")


def targets_of(incident):
    return [step.target_name for step in incident.plans.get().steps.all()]


def test_a_past_incident_with_the_same_finding_lends_its_fix_whatever_the_alert(estate):
    past = taught(estate, full_disk(estate), CLEAN, summary="The export filled it.")

    incident = estate.approve(full_disk(estate, "CheckoutBudgetBurn", "search"))

    found = incident.diagnoses.latest()
    assert (incident.last_event, incident.tier) == ("verify_passed", 2)
    assert (found.reference, targets_of(incident)) == (f"incident #{past.pk}", ["search-logs"])
    assert found.summary == incident.looks.get().account["summary"]
    assert "Its cause was: The export filled it." in found.reasons[0]


def test_a_past_mechanism_that_is_not_found_today_is_not_confirmed_though_its_checks_hold(estate):
    taught(estate, full_disk(estate), CLEAN, check=60)
    estate.clog("cart")

    incident = estate.alert("WritesFailing", "cart")

    assert (incident.status, incident.diagnoses.latest().confirmed) == ("escalated", False)
    assert "does not find on cart today" in incident.matches.get(entry__proven=True).reason


def test_a_past_cause_is_not_confirmed_against_another_that_the_look_confirms(estate, replicas):
    estate.clog("cart")
    taught(estate, estate.alert("CartDown", "cart"), CLEAN, check=60, failure_mode="old logs")
    estate.clog("cart"), replicas.stop("app2")

    incident = estate.alert("CartDown", "cart", host="app2")

    assert (incident.diagnoses.latest().failure_mode, incident.tier) == ("process stopped", 1)
    assert not incident.plans.exists()
    assert "confirmed another cause" in incident.matches.get(entry__proven=True).reason


def test_a_recalled_fix_moves_to_the_replicas_that_are_unwell_today(estate, replicas):
    restarted_by_hand(estate, replicas)
    for unwell in (["app2"], ["app1", "app2"], ["app1"]):
        for host in unwell:
            replicas.stop(host)

        incident = estate.approve(estate.alert("CartDown", "cart"))

        assert (incident.tier, targets_of(incident)) == (2, [f"cart-{host}" for host in unwell])
        assert "app1 has stopped" not in incident.diagnoses.latest().summary
        confirm_cause(incident.pk, actor=estate.person)
        estate.days_later()


def test_a_cause_that_the_look_found_drafts_a_runbook_for_that_finding(estate, replicas):
    source = restarted_by_hand(estate, replicas)
    draft = awaiting_review().get()
    assert draft.body["detect"] == {"findings": ["process stopped"], "matchers": 'technology=""'}
    assert draft.body["action"] == [{"action": "restart_service"}]
    assert try_checks(draft.definition, source.pk, actor=estate.person).would_match
    review.approve(draft.pk, actor=estate.person)
    replicas.stop("app2")

    incident = estate.alert("InstanceMissing", "cart")

    assert (incident.tier, targets_of(incident)) == (1, ["cart-app2"])
    assert records()[draft.runbook.name].hits == 1


@pytest.mark.parametrize(
    ("detect", "percent"), [({"alerts": ["Other"]}, 90), ({"findings": ["disk full"]}, 100)]
)
def test_a_finding_goes_into_the_runbook_that_nearly_had_it(estate, detect, percent):
    versions.publish(definition(detect=detect, checks=[full(percent)]), actor=SYSTEM)
    taught(estate, full_disk(estate), CLEAN, check=90)

    draft = awaiting_review().get()

    assert str(draft) == "logs-full v2"
    assert draft.definition.detect.findings == ["disk full"]
    assert draft.definition.detect.alerts == detect.get("alerts", [])
    assert try_checks(draft.definition, draft.source_incident_id, actor=estate.person).would_match


def test_a_replay_meets_the_finding_with_its_runbook_long_after_the_cure(estate):
    install_shipped("disk-full")
    incident = estate.approve(full_disk(estate))
    confirm_cause(incident.pk, actor=estate.person)
    estate.days_later()
    result = CaseResult(pk=1, incident=incident)
    result.save = lambda: None

    evaluation.replay(result)

    assert (result.cause, result.fix) == ("right", "verified")
    assert result.reference == "runbook disk-full v1"
