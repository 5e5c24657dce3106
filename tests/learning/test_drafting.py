import pytest

from aiops.core.roles import SYSTEM
from aiops.workflows.investigation import responding
from incidents import actions
from incidents.catalog.models import Target
from incidents.catalog.resource import Resource
from incidents.evidence.probes.base import Scope
from incidents.investigation.usage import model_calls
from learning.drafting import from_incident
from learning.drafting.lessons import Generaliser
from learning.feedback import confirm_cause, reject_cause
from runbooks import review, versions
from runbooks.models import RunbookVersion
from tests.support.alerts import resolve
from tests.support.jobs import run_jobs
from tests.support.models import refusal
from tests.support.runbooks import awaiting_review, definition, full


def confirmed(estate, incident):
    confirm_cause(incident.pk, actor=estate.person)
    return estate.settled(incident)


def learnt(estate, name="WritesFailing", service="cart"):
    return confirmed(estate, estate.solve_by_hand(name, service))


def diagnosed(estate, pin=True, **fix):
    estate.clog("cart")
    incident = estate.alert("WritesFailing", "cart")
    evidence = responding.run_probe(incident.pk, "disk_usage", {}, actor=estate.person)
    if pin:
        responding.pin_check(incident.pk, evidence.pk, actor=estate.person, op=">", value=60)
    responding.diagnose(incident.pk, actor=estate.person, summary="It is full.", **fix)
    return estate.settled(incident)


def test_a_fault_solved_once_is_met_at_tier_1_on_another_service_once_reviewed(estate):
    source = learnt(estate)
    draft = awaiting_review().get()
    assert (draft.source_incident, draft.author) == (source, "approver")
    assert draft.body == {
        "name": "disk-full",
        "title": "WritesFailing: disk full",
        "detect": {"alerts": ["WritesFailing"]},
        "diagnose": {
            "cause": "Old logs fill the disk of ${service}.",
            "failure_mode": "disk full",
            "checks": [full(60)],
        },
        "action": [{"action": "clean_disk"}],
        "verify": [full(50, op="<")],
    }
    assert from_incident.draft_from_incident(source.pk) is None
    review.approve(draft.pk, actor=estate.person)
    estate.days_later()
    estate.clog("search")

    incident = confirmed(estate, estate.approve(estate.alert("WritesFailing", "search")))

    assert (incident.last_event, incident.tier, model_calls(incident.pk)) == ("verify_passed", 1, 0)
    assert RunbookVersion.objects.filter(origin="incident").count() == 1


CLEAN = {"steps": [{"action": "clean_disk"}], "verify": [full(50, op="<")]}


def unconfirmed(estate):
    estate.approve(diagnosed(estate, **CLEAN))


def rejected(estate):
    reject_cause(estate.approve(diagnosed(estate, **CLEAN)).pk, actor=estate.person)


def never_fixed(estate):
    confirmed(estate, diagnosed(estate, **CLEAN))


def closed_by_a_person(estate):
    actions.resolve(confirmed(estate, diagnosed(estate)).pk, actor=estate.person)


def cleared_by_itself(estate):
    incident = confirmed(estate, diagnosed(estate))
    resolve(estate.source, *incident.alerts.all())
    estate.days_later()


def failed_its_gates(estate):
    incident = estate.approve(diagnosed(estate, **CLEAN | {"verify": [full(60)]}))
    estate.days_later()
    actions.resolve(confirmed(estate, incident).pk, actor=estate.person)


def reopened(estate):
    incident = estate.approve(diagnosed(estate, **CLEAN))
    confirm_cause(incident.pk, actor=estate.person)
    actions.reopen(incident.pk, actor=estate.person)


def without_a_check(estate):
    confirmed(estate, estate.approve(diagnosed(estate, pin=False, **CLEAN)))


@pytest.mark.parametrize(
    "story",
    [
        unconfirmed,
        rejected,
        never_fixed,
        closed_by_a_person,
        cleared_by_itself,
        failed_its_gates,
        reopened,
        without_a_check,
    ],
)
def test_nothing_unverified_or_unconfirmed_becomes_a_draft(estate, story):
    story(estate)
    run_jobs()

    from_incident.draft_from_incident(estate.source.alerts.earliest("pk").incident_id)
    assert not RunbookVersion.objects.filter(origin="incident").exists()


def test_a_draft_is_withdrawn_while_its_cause_is_rejected(estate):
    incident = learnt(estate)
    reject_cause(incident.pk, actor=estate.person)
    run_jobs()
    assert not awaiting_review()

    confirmed(estate, incident)
    assert awaiting_review().count() == 1


def test_a_waiting_draft_is_withdrawn_when_the_fault_comes_back(estate):
    incident = learnt(estate)
    assert awaiting_review()

    assert estate.alert("WritesFailing", "cart") == incident
    assert not awaiting_review()


def test_a_near_duplicate_is_a_new_version_and_an_identical_one_is_nothing(estate):
    versions.publish(definition(checks=[full(55)], cooldown="1h"), actor=SYSTEM)
    learnt(estate, "CannotAppend")

    draft = awaiting_review().get()
    assert str(draft) == "logs-full v2"
    assert [line for line in review.diff(draft)[2:] if line[0] in "+-"] == ["+  - CannotAppend"]

    review.reject(draft.pk, actor=estate.person)
    estate.days_later()
    estate.clog("search")
    again = confirmed(estate, estate.approve(estate.alert("CannotAppend", "search")))
    assert again.last_event == "verify_passed"
    assert RunbookVersion.objects.count() == 2


def test_a_threshold_that_missed_the_incident_is_replaced(estate):
    versions.publish(definition(checks=[full(100)]), actor=SYSTEM)
    learnt(estate)

    assert awaiting_review().get().body["diagnose"]["checks"] == [full(60)]


def test_a_fix_on_a_named_target_is_kept_to_the_resource_that_alerted(estate):
    estate.logs_of("cart")
    Target.objects.update(service="storage")
    estate.logs_of = lambda service: estate.folder / service

    learnt(estate)

    draft = awaiting_review().get().definition
    assert (draft.detect.matchers, draft.action[0].target) == ('service="cart"', "cart-logs")


@pytest.mark.parametrize(
    ("query", "general", "tied"),
    [
        ('up{job="cart", env="prod"}', 'up{job="${service}", env="${labels.env}"}', False),
        ('up{service="payments"}', 'up{service="payments"}', False),
        ('up{pod=~"cart-.*"}', 'up{pod=~"cart-.*"}', True),
        ("cart_orders_total", "cart_orders_total", True),
    ],
)
def test_a_query_moves_with_the_alert_or_ties_the_draft_to_its_resource(query, general, tied):
    moving = Generaliser(Scope(Resource(service="cart"), None, None, {"env": "prod"}), moves=True)

    check = moving.check({"probe": "promql", "args": {"query": query}})

    assert (check["args"]["query"], moving.is_tied(check)) == (general, tied)


WORDING = {
    "title": "Old logs fill a disk",
    "cause": "Rotated logs have filled the disk of ${service}.",
    "check_names": ["The disk is over 60% full"],
    "escalate": "See why logs are kept.",
}


@pytest.mark.parametrize(
    ("reply", "title"),
    [
        (WORDING | {"action": [{"action": "restart_service"}], "checks": []}, WORDING["title"]),
        (WORDING | {"cause": "${exec}"}, "WritesFailing: disk full"),
        (refusal("No credit.", 402), "WritesFailing: disk full"),
    ],
)
def test_a_model_only_words_a_draft(estate, request, reply, title):
    incident = estate.solve_by_hand("WritesFailing", "cart")
    request.getfixturevalue("model").will(reply)
    confirmed(estate, incident)

    draft = awaiting_review().get().definition
    assert draft.title == title
    assert [step.action for step in draft.action] == ["clean_disk"]
    assert [(check.probe, check.value) for check in draft.diagnose.checks] == [("disk_usage", 60)]
