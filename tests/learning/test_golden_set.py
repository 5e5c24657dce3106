from click.testing import CliRunner

from aiops.cli import main
from aiops.core.roles import SYSTEM, Role
from aiops.jobs import queue
from aiops.workflows.investigation.evaluation import WEEKLY
from aiops.workflows.investigation.responding import correct_cause
from incidents.catalog.models import Team
from learning.feedback import confirm_cause
from learning.golden.scoring import score
from learning.models import CaseResult, Evaluation
from runbooks import versions
from runbooks.schema import Definition
from tests.support.console import ApiClient, logged_in
from tests.support.jobs import run_jobs
from tests.support.people import make_user
from tests.support.teaching import evaluate

GOOD = {
    "name": "full",
    "title": "The disk is full",
    "detect": {"alerts": ["WritesFailing"]},
    "diagnose": {
        "cause": "The disk is full.",
        "failure_mode": "disk full",
        "checks": [{"probe": "disk_usage", "op": ">", "value": 60}],
    },
    "action": [{"action": "clean_disk"}],
    "verify": [{"probe": "disk_usage", "op": "<", "value": 50}],
}
# Its check holds on anything.
BAD = GOOD | {
    "name": "hung",
    "diagnose": {
        "cause": "It hangs.",
        "failure_mode": "hung process",
        "checks": [{"probe": "disk_usage", "op": ">=", "value": 0}],
    },
    "action": [{"action": "restart_service"}],
}


def solved(estate, service):
    incident = estate.solve_by_hand("WritesFailing", service)
    confirm_cause(incident.pk, actor=estate.person)
    estate.days_later()
    return incident


def publish(runbook):
    versions.publish(Definition.model_validate(runbook), actor=SYSTEM)


def test_with_no_case_there_is_no_figure_and_no_pass(db):
    status, outcome = evaluate()

    assert (status, outcome["passed"]) == (3, False)
    assert [(t["value"], t["met"]) for t in outcome["targets"].values()] == [(None, None)] * 5
    refused = CliRunner().invoke(main, ["eval", "--incident", "7"])
    assert (refused.exit_code, "#7 is no case" in refused.stderr) == (1, True)


def test_a_fix_with_no_verified_plan_to_compare_is_not_said_to_be_untried(estate):
    publish(GOOD)
    estate.clog("cart")
    incident = estate.alert("WritesFailing", "cart")
    confirm_cause(incident.pk, actor=estate.person)
    closed = ApiClient(Role.ADMIN).post(f"/api/v1/incidents/{incident.pk}/resolve")
    assert closed.status_code == 200
    run_jobs()

    assert "A fix that was never verified." in CliRunner().invoke(main, ["eval"]).output


def test_a_case_is_not_solved_by_itself_but_by_another(estate):
    first = solved(estate, "cart")
    status, alone = evaluate()
    assert (status, alone["results"][0]["cause"]) == (1, "not_found")
    assert alone["targets"]["fixes_succeed"]["value"] is None

    estate.clog("search")
    second = estate.approve(estate.alert("WritesFailing", "search"))
    assert evaluate()[1]["cases"] == 1
    confirm_cause(second.pk, actor=estate.person)
    run_jobs()
    status, both = evaluate()

    assert status == 0
    assert [(r["reference"], r["fix"], r["learnt_from_itself"]) for r in both["results"]] == [
        (f"incident #{first.pk}", "verified", False),
        (f"incident #{second.pk}", "verified", True),
    ]
    assert [each["share"] for each in both["tiers"]] == [0, 1, 0]
    assert [(c["incident"], c["kind"]) for c in both["changes"]] == [(first.pk, "better")]
    assert both["new_cases"] == 1


def test_a_bad_runbook_fails_the_weekly_run_and_is_reported_once(estate, phones, console):
    incident = solved(estate, "cart")
    phones.route_to(None)
    publish(GOOD)
    assert evaluate()[0] == 0

    publish(BAD | {"detect": {"alerts": ["WritesFailing"], "matchers": 'service="cart"'}})
    queue.enqueue(WEEKLY)
    estate.timeline.run_for(hours=3)

    run = Evaluation.objects.get(kind="weekly")
    assert (run.score["passed"], run.score["regressed"]) == (False, True)
    (notice,) = (request.json for request in phones.taken["fallback"])
    assert not notice["page"]
    assert f"Worse: #{incident.pk}" in notice["incident"]["sections"]["Since the last run"]
    page = console.get(run.get_absolute_url()).text
    assert "runbook hung v1" in page and "Regression" in page
    assert "0 of 1" in console.get("/evaluations/").text
    status, outcome = evaluate()
    assert (status, outcome["regressed"]) == (1, False)
    wrong = outcome["targets"]["wrong_actions"]
    assert (wrong["total"], wrong["cases"], wrong["met"]) == (1, 1, False)

    outsider = make_user("olga", teams=[Team.objects.create(name="elsewhere")])
    api = ApiClient(user=outsider)
    assert api.get(f"/api/v1/evaluations/{run.pk}/cases").json()["results"] == []
    assert api.get(f"/api/v1/evaluations/{run.pk}").json()["score"]["changes"] == []
    assert "cart" not in logged_in(outsider).get(run.get_absolute_url()).text


def test_a_runbook_that_was_drafted_from_the_case_is_said_to_be(estate):
    incident, admin = solved(estate, "cart"), ApiClient(Role.ADMIN)
    admin.post(f"/api/v1/runbook-versions/{incident.runbook_drafts.get().pk}/approve")

    started = admin.post("/api/v1/evaluations")
    assert (started.status_code, admin.post("/api/v1/evaluations").status_code) == (202, 409)
    run_jobs()

    (case,) = admin.get(f"/api/v1/evaluations/{started.json()['id']}/cases").json()["results"]
    assert (case["tier"], case["cause"], case["learnt_from_itself"]) == (1, "right", True)


def test_a_runbook_fails_on_the_incident_whose_cause_a_person_corrected(estate):
    publish(GOOD)
    estate.clog("cart")
    incident = estate.approve(estate.alert("WritesFailing", "cart"))
    correct_cause(incident.pk, actor=estate.person, summary="A debug flag was left on.")

    status, outcome = evaluate()

    assert (status, outcome["results"][0]["cause"]) == (1, "wrong")


def test_a_target_is_not_met_at_its_very_goal_and_a_skipped_case_is_no_pass():
    def results(*causes):
        return [CaseResult(incident_id=n, cause=cause) for n, cause in enumerate(causes)]

    assert score(results(*["right"] * 5, "not_found")).passed
    assert not score(results(*["right"] * 4, "not_found")).passed
    assert not score(results("right", "skipped")).passed
