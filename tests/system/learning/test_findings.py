"""What is learnt from findings on replicas under a real supervisor."""

from learning.feedback import confirm_cause
from runbooks import review
from runbooks.records import records
from runbooks.trials import try_checks
from tests.support.runbooks import awaiting_review
from tests.support.teaching import CLEAN, targets_of, taught


def restarted_by_hand(estate, replicas):
    replicas.stop("app1")
    step = {"action": "restart_service", "target": "cart-app1"}
    return taught(estate, estate.alert("CartDown", "cart"), [step], summary="app1 has stopped.")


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
