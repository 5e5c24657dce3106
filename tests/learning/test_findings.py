"""Tier 2, drafts, backtests and the golden set, where the look has found something."""

import pytest

from aiops.core.roles import SYSTEM
from aiops.workflows.investigation import evaluation
from learning.feedback import confirm_cause
from learning.models import CaseResult
from runbooks import versions
from runbooks.trials import try_checks
from tests.support.library import install_shipped
from tests.support.runbooks import awaiting_review, definition, full
from tests.support.teaching import CLEAN, targets_of, taught


def full_disk(estate, name="WritesFailing", service="cart"):
    estate.fill(service)
    return estate.alert(name, service)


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
