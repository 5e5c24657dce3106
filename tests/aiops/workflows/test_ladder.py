import pytest

from aiops.core import clock
from aiops.core.errors import ConflictError, RefusedError
from aiops.workflows.investigation import responding
from aiops.workflows.investigation.thresholds import cheap_tier_threshold
from incidents import stages
from incidents.catalog.models import Change
from incidents.facts import store
from incidents.facts.corrections import correct, retract
from incidents.facts.rules import Field
from incidents.investigation.usage import model_calls
from incidents.models import Incident
from learning import knowledge
from learning.feedback import reject_cause
from remediation import approvals
from tests.support.alerts import fire
from tests.support.jobs import run_jobs
from tests.support.library import install_shipped


@pytest.fixture(autouse=True)
def library(db):
    install_shipped("disk-full", "service-down")


@pytest.fixture
def waiting(estate):
    estate.fill("cart")
    return estate.alert("DiskFull", "cart")


def at_impact(estate, impact):
    estate.fill("cart")
    incident = fire(estate.source, alertname="DiskFull", service="cart").incident
    Incident.objects.update(impact=impact)
    run_jobs(stages.INVESTIGATE)
    return estate.settled(incident)


def test_a_known_fault_is_diagnosed_fixed_and_verified_without_a_model(estate, waiting):
    old_log = estate.logs_of("cart") / "app.log.1"
    assert (waiting.status, old_log.exists()) == ("rca_ready", True)
    assert store.current(waiting.pk).state.facts[Field.FAILURE_MODE].value == "disk full"

    incident = estate.approve(waiting)

    assert (incident.last_event, incident.tier, model_calls(incident.pk)) == ("verify_passed", 1, 0)
    assert not old_log.exists()


def test_a_runbook_whose_check_fails_escalates_with_that_evidence(estate):
    estate.logs_of("cart")

    incident = estate.alert("DiskFull", "cart")

    assert incident.last_event == "rca_insufficient"
    assert incident.evidence.get(probe="disk_usage").checks.get().outcome == "fails"
    assert "runbook disk-full v1" in " ".join(incident.diagnoses.latest().reasons)
    assert not incident.plans.exists()


def test_a_check_that_cannot_be_run_is_no_pass(estate):
    incident = estate.alert("DiskFull", "unregistered")

    assert incident.status == "escalated"
    assert "No folder target is registered" in incident.evidence.get(probe="disk_usage").error


def test_with_no_past_incident_the_escalation_points_to_the_knowledge_base(estate):
    knowledge.add_document("mq.md", b"# Consumer lag\nRebalance the group.", actor=estate.person)

    incident = estate.alert("ConsumerLag", "invoicer")

    assert "Worth reading: Consumer lag (mq.md#1)" in incident.diagnoses.latest().reasons


def test_impact_raises_the_threshold():
    thresholds = [cheap_tier_threshold(impact) for impact in (0, 0.5, 0.7, 0.9)]

    assert thresholds == pytest.approx([0.8, 0.8, 0.85, 0.9])


@pytest.mark.parametrize(
    ("impact", "why"), [(0.88, "needs more evidence"), (0.95, "agent or a person")]
)
def test_when_much_is_at_stake_a_runbook_waits_for_a_person_to_adopt_it(estate, impact, why):
    incident = at_impact(estate, impact)
    assert (incident.status, incident.plans.count()) == ("escalated", 0)
    assert why in incident.status_reason

    responding.adopt_diagnosis(incident.pk, incident.diagnoses.latest().pk, actor=estate.person)

    assert estate.approve(estate.settled(incident)).last_event == "verify_passed"


@pytest.mark.parametrize(
    "object_to",
    [
        lambda pk, actor: reject_cause(pk, actor=actor),
        lambda pk, actor: correct(pk, Field.COMPONENT, "db", actor=actor),
        lambda pk, actor: correct(pk, Field.FAILURE_MODE, "quota too small", actor=actor),
        lambda pk, actor: retract(pk, Field.COMPONENT, actor=actor),
    ],
    ids=["reject", "other component", "other failure mode", "retract"],
)
def test_what_a_person_objects_to_voids_the_plan_and_is_not_found_again(estate, waiting, object_to):
    request = approvals.pending_request(waiting.pk)

    object_to(waiting.pk, estate.person)

    with pytest.raises(ConflictError):
        approvals.approve(request.pk, actor=estate.person)
    assert estate.settled(waiting).last_event == "rca_insufficient"
    assert "A person" in " ".join(waiting.diagnoses.latest().reasons)


def test_a_responders_own_plan_is_approved_and_verified_like_any_other(estate):
    incident = estate.solve_by_hand("WritesFailing", "cart")

    assert incident.last_event == "verify_passed"
    assert incident.plans.get().request.state == "approved"


def test_a_responders_plan_takes_only_catalogue_actions_with_their_own_parameters(estate):
    incident = estate.alert("WritesFailing", "cart")

    for step, message in [
        ({"action": "rm -rf"}, "is not an action"),
        ({"action": "clean_disk", "args": {"path": "/"}}, "args.path"),
    ]:
        with pytest.raises(RefusedError, match=message):
            responding.diagnose(incident.pk, actor=estate.person, summary="Full", steps=[step])


def test_a_change_just_before_the_fault_is_suspected_until_the_component_is_corrected(estate):
    Change.objects.create(service="cart", at=clock.now(), summary="Deployed cart 2.1", key="1")
    estate.fill("cart")
    incident = estate.alert("DiskFull", "cart")

    def suspected():
        fact = store.current(incident.pk).state.facts[Field.SUSPECTED_CHANGE]
        return fact.standing, fact.value

    assert suspected() == ("known", "Deployed cart 2.1")
    correct(incident.pk, Field.COMPONENT, "db", actor=estate.person)
    assert suspected() == ("stale", "Deployed cart 2.1")


def test_news_that_confirms_another_cause_opens_a_scope_for_the_second_fault(estate):
    estate.fill("cart")
    incident = estate.alert("DiskFull", "cart", host="web-1", group="host")
    estate.fill("search")
    estate.alert("DiskFull", "search", host="web-1", group="host", severity="critical")
    (estate.logs_of("cart") / "app.log.1").unlink()

    estate.timeline.run_for(minutes=6)

    scopes = store.current(incident.pk).state.scopes
    assert [(scope.kind, scope.facts[Field.COMPONENT].value) for scope in scopes] == [
        (None, "cart"),
        ("second_fault", "search"),
    ]
