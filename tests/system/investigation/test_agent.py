"""The agent, through the ladder, on a real Prometheus. Only the model is a stand-in."""

import json
import threading
from datetime import timedelta
from itertools import count

import pytest
from django.db import connection

from aiops.core.roles import SYSTEM
from incidents import actions, stages
from incidents.catalog.models import Target
from incidents.investigation import conversation
from incidents.investigation.briefing import earlier_conclusions
from incidents.investigation.investigator import Investigator
from incidents.investigation.models import AgentRun, InvestigationSettings
from incidents.investigation.usage import usage
from learning.knowledge import add_document
from tests.support.investigation import (
    CONFIRMATION,
    GIVING_UP,
    IDEAS,
    IS_SLOW,
    IS_UNHEALTHY,
    OPENING,
    PAYMENTS_LATENCY,
    probe,
    verdict,
)
from tests.support.jobs import run_jobs
from tests.support.library import install_shipped
from tests.support.models import Http, Prose, data_of, refusal

pytestmark = pytest.mark.xdist_group("investigation")
JUST_IDEAS = {"hypotheses": IDEAS}
CHECKOUT_LATENCY = PAYMENTS_LATENCY.replace("payments", "checkout")


def tune(**values):
    InvestigationSettings.objects.update_or_create(pk=1, defaults=values)


def statuses(incident):
    return [hypothesis.status for hypothesis in incident.agent_runs.latest().hypotheses.all()]


def assert_escalated_with_suspects(incident, reason):
    diagnosis, run = incident.diagnoses.latest(), incident.agent_runs.latest()
    assert (incident.status, diagnosis.confirmed, run.active) == ("escalated", False, False)
    assert diagnosis.confidence < 0.8
    assert any(line.startswith("Suspect 1, payments: latency rose") for line in diagnosis.reasons)
    assert reason in run.reason
    assert run.reason in diagnosis.reasons


def claim(data, name, field, op, value):
    evidence = next(each["id"] for each in data["evidence"] if each["probe"] == name)
    return probe(name, field, op, value)["expect"] | {"hypothesis": 1, "evidence": evidence}


def test_a_typical_run_looks_claims_and_confirms_within_its_budget(slow_shop, model):
    add_document("latency.md", b"# HighLatency on web\nweb is slow when payments is.", actor=SYSTEM)
    look = {"hypothesis": 1, "probe": "find_metrics", "args": {"words": "duration"}}
    model.will(
        JUST_IDEAS | {"probes": [look, {"hypothesis": 1, "probe": "http"}]},
        {"probes": [IS_SLOW], "verdicts": [verdict("refuted", 3)]},
        {"verdicts": [verdict("insufficient_evidence", 2)]},
        lambda data: {
            "claims": [claim(data, "http", "body", "contains", "pool exhausted")],
            "verdicts": [verdict(knowledge=[data["knowledge"][0]["citation"]])],
        },
    )

    incident = slow_shop.investigate()

    diagnosis, run = incident.diagnoses.get(), incident.agent_runs.get()
    assert (incident.status, incident.tier, run.outcome) == ("rca_ready", 3, "confirmed")
    assert (diagnosis.component, diagnosis.failure_mode) == ("payments", "pool_exhausted")
    assert (diagnosis.confidence, diagnosis.decisive_checks.count()) == (0.898, 2)
    assert statuses(incident) == ["confirmed", "insufficient_evidence", "refuted"]
    assert "Drew on: HighLatency on web (latency.md" in " ".join(diagnosis.reasons)
    assert data_of(model.requests[0])["suspects_by_statistics"][0]["component"] == "payments"
    assert run.rounds == 4
    assert run.tokens == usage(incident.pk).tokens < 30_000


def test_probes_run_side_by_side_and_a_confirmation_does_not_wait_for_the_rest(slow_shop, model):
    both, release = threading.Barrier(2, timeout=30), threading.Event()
    Target.objects.update(config={"path": "/", "other_paths": ["/hang"]})

    def answer(path):
        # The look reads the endpoint too, before the model is asked.
        if model.requests:
            both.wait()
        if path == "/hang":
            release.wait(60)
        return Http(503)

    slow_shop.payments = answer
    hangs = probe("http", "ok", "==", False, 2, target="payments-health", path="/hang")
    model.will(JUST_IDEAS | CONFIRMATION | {"probes": [hangs, IS_SLOW, IS_UNHEALTHY]})

    incident = slow_shop.investigate()

    assert incident.status == "rca_ready"
    assert (len(model.requests), incident.evidence.filter(probe="http").count()) == (1, 1)
    let_probes_end(release)


def let_probes_end(release):
    release.set()
    for thread in threading.enumerate():
        if thread.name.startswith("probe"):
            thread.join()


@pytest.mark.parametrize(
    ("checks", "said"),
    [
        ([IS_SLOW], verdict()),
        ([IS_SLOW, IS_UNHEALTHY, probe("promql", "value", "<", 0, query="vector(1)")], verdict()),
        ([IS_SLOW, IS_UNHEALTHY], verdict(confidence=0.6)),
        ([IS_SLOW, IS_UNHEALTHY], verdict("investigating")),
        ([IS_SLOW, IS_UNHEALTHY], verdict(knowledge=["a book that it made up"])),
        ([IS_SLOW, probe("http", "status", ">=", 0)], verdict()),
        ([IS_UNHEALTHY, probe("promql", "value", ">", 0.5, query=CHECKOUT_LATENCY)], verdict()),
        ([IS_UNHEALTHY, probe("promql", "value", ">", 0.001, query=PAYMENTS_LATENCY)], verdict()),
    ],
    ids=[
        *("one kind", "one fails", "doubted", "no verdict", "invented", "cannot fail"),
        *("elsewhere", "held before"),
    ],
)
def test_what_falls_short_is_a_best_effort_and_escalates(slow_shop, model, checks, said):
    model.will(JUST_IDEAS | {"probes": checks}, {"verdicts": [said]}, GIVING_UP)

    incident = slow_shop.investigate()

    assert_escalated_with_suspects(incident, "confirmed no cause")
    assert statuses(incident)[0] == "best_effort"
    assert incident.diagnoses.get().summary.startswith("Best effort: payments")


@pytest.mark.parametrize("victim", ["web", "checkout"])
def test_a_service_that_only_suffers_is_not_confirmed(slow_shop, model, victim):
    Target.objects.update(service=victim)
    is_slow = probe("promql", "value", ">", 0.3, query=PAYMENTS_LATENCY.replace("payments", victim))
    ideas = [IDEAS[0] | {"component": victim}, *IDEAS[1:]]
    model.will({"hypotheses": ideas, "probes": [is_slow, IS_UNHEALTHY]}, CONFIRMATION, GIVING_UP)

    incident = slow_shop.investigate()

    assert_escalated_with_suspects(incident, "confirmed no cause")
    diagnosis = incident.diagnoses.get()
    assert (diagnosis.confidence, diagnosis.decisive_checks.count()) == (0.68, 2)
    objection = data_of(model.requests[2])["problems_with_your_last_reply"][0]
    assert f"{victim} suffers from payments" in objection


_numbers = count()
INVENTED = {"hypothesis": 1, "evidence": 10**9} | IS_SLOW["expect"]
FAILING = {
    "rate-limited": ([refusal("too many requests", 429)], "too many requests"),
    "prose": ([Prose("It is surely the database.")], "not one JSON object"),
    "broken JSON": ([Prose('{"hypotheses": [{"number": 1,')], "not one JSON object"),
    "one idea": ([{"hypotheses": IDEAS[:1]}], "at least 3 items"),
    "looping": ([OPENING], "made no progress"),
    "guessing": ([JUST_IDEAS, CONFIRMATION], "is not confirmed"),
    "citing nothing": (
        [JUST_IDEAS, CONFIRMATION | {"claims": [INVENTED]}],
        "no evidence 1000000000",
    ),
    "unknown probe": ([JUST_IDEAS, {"probes": [IS_SLOW | {"probe": "sh"}]}], "no probe 'sh'"),
    "failing midway": ([OPENING, refusal("Insufficient Balance", 402)], "Insufficient Balance"),
    "never done": (
        [
            JUST_IDEAS,
            lambda _: {"probes": [probe("promql", "value", ">", 0, query=f"{next(_numbers)} + 1")]},
        ],
        "7 rounds are used up",
    ),
}


@pytest.mark.parametrize("failure", FAILING)
def test_a_failing_model_ends_in_an_escalation(slow_shop, model, waits, failure):
    script, reason = FAILING[failure]
    model.will(*script)

    incident = slow_shop.investigate()

    assert_escalated_with_suspects(incident, reason)
    diagnosis = incident.diagnoses.get()
    assert (diagnosis.source, diagnosis.component) == ("look", "payments")


def test_a_model_that_is_down_ends_in_an_escalation(slow_shop, model, waits):
    model.will(lambda _: Http(200, iter([]), {"Content-Length": "100"}))

    assert_escalated_with_suspects(slow_shop.investigate(), "cannot be reached")


def test_a_model_that_is_short_of_context_ends_in_an_escalation(slow_shop, model):
    model.context_tokens = 1000

    assert_escalated_with_suspects(slow_shop.investigate(), "context is too short")


def test_the_token_budget_ends_a_run(slow_shop, model):
    tune(max_tokens=1000)

    assert_escalated_with_suspects(slow_shop.investigate(), "token budget is spent")
    assert model.requests == []


def test_the_time_budget_ends_a_run(slow_shop, model, timeline):
    model.will(lambda _: timeline.jump(minutes=6) or JUST_IDEAS)

    assert_escalated_with_suspects(slow_shop.investigate(), "time is up")


def test_a_probe_that_hangs_puts_the_run_in_error(slow_shop, model):
    release = threading.Event()
    slow_shop.payments = lambda _: release.wait(60) and Http(200)
    tune(probe_timeout=timedelta(seconds=1))
    model.will(JUST_IDEAS | {"probes": [IS_UNHEALTHY]})

    incident = slow_shop.investigate()

    assert_escalated_with_suspects(incident, "did not finish in time: http")
    assert incident.agent_runs.get().state == "error"
    let_probes_end(release)


@pytest.mark.parametrize("dies_in", ["saw", "respond"])
def test_a_run_resumes_where_its_worker_died(slow_shop, model, timeline, monkeypatch, dies_in):
    model.will(OPENING, CONFIRMATION)
    incident = slow_shop.alert()
    with monkeypatch.context() as patched:
        patched.setattr(Investigator, dies_in, lambda *_: signal_death())
        with pytest.raises(SystemExit):
            slow_shop.investigate(incident)
    assert incident.agent_runs.get().active

    timeline.jump(seconds=40)
    slow_shop.investigate(incident)

    assert (incident.status, len(model.requests)) == ("rca_ready", 2)
    assert incident.diagnoses.get().decisive_checks.count() == 2


def signal_death():
    raise SystemExit


def test_the_agent_waits_for_an_answer_and_uses_it(slow_shop, model, responder, timeline):
    model.will(
        JUST_IDEAS | {"question": "Is a load test running?"},
        CONFIRMATION | OPENING | {"hypotheses": []},
    )
    incident = slow_shop.investigate()
    question = conversation.waiting_question(incident.pk)
    assert (incident.status, question.run.state) == ("investigating", "waiting_user")

    timeline.jump(minutes=2)
    conversation.answer_question(incident.pk, question.pk, "No.", actor=responder)
    with pytest.raises(conversation.ConflictError, match="no longer waiting"):
        conversation.answer_question(incident.pk, question.pk, "Yes.", actor=responder)
    slow_shop.investigate(incident)

    assert incident.status == "rca_ready"
    assert data_of(model.requests[1])["you_asked"] == [{"question": question.text, "answer": "No."}]


def test_an_unanswered_question_does_not_hold_the_incident(slow_shop, model, timeline):
    model.will(JUST_IDEAS | {"question": "Anyone?"}, {"question": "Hello?"}, GIVING_UP)
    incident = slow_shop.investigate()

    timeline.run_for(conversation.END_WAITS, stages.INVESTIGATE, minutes=4)

    incident.refresh_from_db()
    assert_escalated_with_suspects(incident, "confirmed no cause")
    assert data_of(model.requests[1])["you_asked"][0]["answer"] == "Nobody answered."
    assert incident.questions.count() == 1


def test_a_resumed_run_still_has_what_the_cheaper_tiers_found(slow_shop, model, responder):
    install_shipped("service-down")
    incident = slow_shop.alert(alertname="ServiceDown")
    model.will(JUST_IDEAS | {"question": "Anyone?"}, GIVING_UP)
    slow_shop.investigate(incident)
    probed, question = incident.evidence.count(), conversation.waiting_question(incident.pk)
    (kept,) = earlier_conclusions(question.run)

    conversation.answer_question(incident.pk, question.pk, "No.", actor=responder)
    slow_shop.investigate(incident)

    assert "from runbook service-down v1" in " ".join(incident.diagnoses.get().reasons)
    assert (str(kept.resource), kept.checks[0].outcome) == ("web", "unknown")
    assert incident.evidence.count() == probed
    assert "findings" not in data_of(model.requests[-1])


def meanwhile(act, then):
    """A scripted reply, before which a person does something."""

    def reply(_):
        act()
        connection.close()
        return then

    return reply


def test_a_cancelled_run_escalates_whatever_the_model_then_says(slow_shop, model, responder):
    incident = slow_shop.alert()
    model.will(
        OPENING, meanwhile(lambda: conversation.cancel(incident.pk, actor=responder), CONFIRMATION)
    )

    assert_escalated_with_suspects(slow_shop.investigate(incident), "responder stopped the agent")
    with pytest.raises(conversation.ConflictError, match="not working"):
        conversation.cancel(incident.pk, actor=responder)


def test_a_take_over_stops_the_run(slow_shop, model, responder):
    incident = slow_shop.alert()
    model.will(meanwhile(lambda: actions.take_over(incident.pk, actor=responder), OPENING))

    slow_shop.investigate(incident)

    assert (incident.last_event, incident.diagnoses.count()) == ("human_took_over", 0)
    assert (incident.agent_runs.get().outcome, len(model.requests)) == ("cancelled", 1)


def test_a_second_run_inherits_what_was_ruled_out(slow_shop, model, responder):
    model.will(
        JUST_IDEAS | {"verdicts": [verdict("refuted", 2)]},
        GIVING_UP | {"verdicts": GIVING_UP["verdicts"][::2]},
        JUST_IDEAS | GIVING_UP,
    )
    incident = slow_shop.investigate()
    actions.comment(incident.pk, "The bank has an outage.", actor=responder)

    actions.retry(incident.pk, actor=responder)
    slow_shop.investigate(incident)

    shown = data_of(model.requests[-1])
    assert shown["ruled_out"][0].startswith("checkout:")
    assert "responder: The bank has an outage." in shown["history_newest_first"]


def test_long_output_is_summarised_by_the_cheap_model_and_kept_whole(slow_shop, model, cheap_model):
    slow_shop.payments = Http(503, b"lorem " * 600)
    cheap_model.will({"summary": "Nothing but lorem."})
    model.will(OPENING, GIVING_UP)

    incident = slow_shop.investigate()

    shown = next(each for each in data_of(model.requests[1])["evidence"] if each["probe"] == "http")
    assert shown["output_summarised"] == "Nothing but lorem."
    assert len(json.dumps(shown)) < 1000
    assert incident.evidence.get(probe="http").values["body"].count("lorem") == 600


def test_a_follow_up_is_answered_from_new_evidence_and_changes_nothing(slow_shop, model, responder):
    model.will(JUST_IDEAS | GIVING_UP)
    incident = slow_shop.investigate()
    model.will(
        refusal("no such model", 404),
        {"answer": "Yes.", "evidence": [10**9]},
        {"probes": [{"probe": "http", "args": {"target": "payments-health"}}]},
        lambda data: {"answer": "It answers 503.", "evidence": [data["evidence"][0]["id"]]},
    )

    for text in ("Why?", "Is payments up?"):
        conversation.ask_follow_up(incident.pk, text, actor=responder)
    run_jobs(conversation.FOLLOW_UP)

    failed, answered = incident.questions.all()
    assert "no such model" in failed.answer
    assert (answered.answer, answered.evidence.get().values["status"]) == ("It answers 503.", 503)
    assert (answered.run.state, answered.run) == (AgentRun.State.IDLE, failed.run)
    incident.refresh_from_db()
    assert (incident.status, incident.diagnoses.count()) == ("escalated", 1)
