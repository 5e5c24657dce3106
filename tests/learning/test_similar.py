import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from aiops.core.roles import SYSTEM
from aiops.workflows.investigation import responding
from incidents import actions
from incidents.catalog.resource import Resource
from incidents.investigation.usage import model_calls
from learning.corpus import retire_entry
from learning.feedback import confirm_cause, reject_cause
from learning.models import CorpusEntry
from learning.retargeting import retarget
from learning.retrieval import search
from learning.similar import MAX_ROUNDS
from remediation import approvals
from runbooks import review, versions
from tests.support.alerts import resolve
from tests.support.runbooks import definition, full


def proven(estate, name="WritesFailing", service="cart", **more):
    incident = estate.solve_by_hand(name, service, **more)
    confirm_cause(incident.pk, actor=estate.person)
    estate.days_later()
    return incident.corpus_entries.get(proven=True)


def again(estate, name="WritesFailing", service="cart", **more):
    estate.clog(service)
    return estate.alert(name, service, **more)


def wrong_matches(entry):
    return CorpusEntry.objects.get(pk=entry.pk).wrong_matches


@pytest.mark.parametrize("name", ["WritesFailing", "日志写入失败"])
def test_a_fault_that_was_solved_once_is_met_at_tier_2_on_todays_resource(estate, name):
    proven(estate, name)
    untouched = estate.clog("cart")

    incident = estate.approve(again(estate, name, "search"))

    assert (incident.last_event, incident.tier, model_calls(incident.pk)) == ("verify_passed", 2, 0)
    found = incident.diagnoses.latest()
    assert found.summary.startswith(
        f"search shows the same signs as in an earlier incident. {estate.folder}/search is 70% full"
    )
    assert "Its cause was: Old logs fill the disk of cart." in found.reasons[0]
    assert incident.plans.get().steps.get().target_name == "search-logs"
    assert untouched.exists()


@pytest.mark.parametrize("handed_on", [False, True])
def test_the_fix_of_a_retired_runbook_is_not_offered_again(estate, client, handed_on):
    verify = [full(50, op="<")]
    versions.publish(definition(checks=[full(60)], verify=verify), actor=SYSTEM)
    confirm_cause(estate.approve(again(estate)).pk, actor=estate.person)
    estate.days_later()
    elsewhere = definition(checks=[full(60)], verify=verify, detect={"alerts": ["Other"]})
    version = versions.publish(elsewhere, actor=SYSTEM)
    if handed_on:
        recalled = estate.approve(again(estate))
        assert (recalled.tier, recalled.last_event) == (2, "verify_passed")
        confirm_cause(recalled.pk, actor=estate.person)
        estate.days_later()
        client.force_login(User.objects.create_superuser("root"))
        assert client.get(reverse("console:incident", args=[recalled.pk])).status_code == 200
    review.retire(version.pk, actor=estate.person)

    incident = again(estate)

    assert (incident.status, incident.tier, incident.plans.count()) == ("escalated", 2, 0)
    assert "logs-full v1, which is retired" in " ".join(incident.diagnoses.latest().reasons)


def test_high_cpu_does_not_inherit_the_fix_for_high_memory_though_its_checks_hold(estate):
    words = {"annotations": {"summary": "Usage has been over the threshold for five minutes"}}
    proven(estate, "HighMemoryUsage", **words)

    incident = again(estate, "HighCPUUsage", **words)

    assert incident.status == "escalated"
    assert "about something else" in incident.matches.get(entry__proven=True).reason


def test_a_match_whose_check_fails_is_lowered_until_it_is_no_longer_tried(estate):
    entry = proven(estate)

    for _ in range(7):
        incident = estate.alert("WritesFailing", "cart")
        assert incident.status == "escalated"
        resolve(estate.source, *incident.alerts.all())
        actions.resolve(incident.pk, actor=estate.person)
        estate.days_later()

    # A similarity of 1 falls under the gate of 0.3 after five.
    assert wrong_matches(entry) == 5


def test_a_match_that_a_person_rejects_is_lowered_once(estate):
    entry = proven(estate)
    incident = again(estate)

    reject_cause(incident.pk, actor=estate.person)

    assert (estate.settled(incident).status, wrong_matches(entry)) == ("escalated", 1)


def test_at_most_three_past_incidents_are_rechecked(estate):
    for number in range(MAX_ROUNDS + 1):
        check = proven(estate, service=f"svc{number}").diagnosis.decisive_checks.get()
        # Each differs, so none is skipped as a repeat, and none holds again.
        check.definition |= {"value": 200 + number}
        check.save()

    incident = again(estate)

    assert incident.matches.filter(outcome="wrong").count() == MAX_ROUNDS


def test_a_rare_cause_is_found_behind_the_repeats_of_a_common_one(estate, monkeypatch):
    rare = proven(estate)
    # Out of the way, so that the next one is solved by hand too.
    CorpusEntry.objects.update(wrong_matches=9)
    common = proven(estate).diagnosis
    CorpusEntry.objects.update(wrong_matches=0)
    CorpusEntry.objects.filter(diagnosis=common).update(cause="Something else.")
    common.decisive_checks.update(definition={"probe": "disk_usage", "op": ">", "value": 200})
    monkeypatch.setattr(search, "DEPTH", 1)

    incident = again(estate)

    assert incident.diagnoses.latest().reference == f"incident #{rare.incident_id}"
    assert incident.matches.filter(outcome="wrong").count() == 1


def verified_but_not_confirmed(estate):
    estate.solve_by_hand("WritesFailing", "cart")


def confirmed_but_not_verified(estate):
    incident = again(estate)
    evidence = responding.run_probe(incident.pk, "disk_usage", {}, actor=estate.person)
    responding.pin_check(incident.pk, evidence.pk, actor=estate.person, op=">", value=60)
    responding.diagnose(
        incident.pk, actor=estate.person, summary="Full", steps=[{"action": "clean_disk"}]
    )
    estate.settled(incident)
    approvals.deny(approvals.pending_request(incident.pk).pk, actor=estate.person)
    confirm_cause(incident.pk, actor=estate.person)
    resolve(estate.source, *incident.alerts.all())
    actions.resolve(incident.pk, actor=estate.person)


def confirmed_and_then_rejected(estate):
    reject_cause(proven(estate).incident_id, actor=estate.person)


def reopened(estate):
    incident_id = proven(estate).incident_id
    actions.reopen(incident_id, actor=estate.person)
    actions.resolve(incident_id, actor=estate.person)


def retired(estate):
    retire_entry(proven(estate), actor=SYSTEM)


@pytest.mark.parametrize(
    "past",
    [
        verified_but_not_confirmed,
        confirmed_but_not_verified,
        confirmed_and_then_rejected,
        reopened,
        retired,
    ],
)
def test_what_is_not_proven_never_confirms_a_match(estate, past):
    past(estate)
    estate.days_later()

    incident = again(estate)

    assert incident.status == "escalated"
    shown = list(incident.matches.values_list("outcome", flat=True))
    assert shown == ([] if past is retired else ["similar"])


def test_porting_replaces_whole_names_and_leaves_placeholders_alone():
    query = 'up{job="db"} + db_errors{pool="db-2",x="${labels.db}"}'

    assert retarget({"query": query, "target": "db"}, Resource(service="db"), Resource()) == {
        "query": 'up{job="${service}"} + db_errors{pool="db-2",x="${labels.db}"}'
    }


@pytest.mark.parametrize(("figure", "confidence"), [(1.0, 0.88), (0.3, 0.3)])
def test_a_cheap_model_can_lower_a_match_and_never_raise_it(estate, request, figure, confidence):
    proven(estate)
    request.getfixturevalue("cheap_model").will({"confidence": figure})

    incident = again(estate)

    assert model_calls(incident.pk) == 1
    if confidence >= 0.8:
        assert incident.diagnoses.latest().confidence == confidence
    else:
        assert incident.status == "escalated"
        assert "own figure is lower (0.30)" in " ".join(incident.diagnoses.latest().reasons)
