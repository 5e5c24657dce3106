"""The agent that tests hypotheses. The model proposes; checks and confidence decide."""

from dataclasses import replace
from datetime import datetime

from django.utils.text import slugify

from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.language import recorded, term
from aiops.core.types import JsonObject
from aiops.jobs import queue
from incidents import stages
from incidents.evidence.checks import Check, record_check
from incidents.evidence.models import Evidence
from incidents.evidence.models import Outcome as Result
from incidents.evidence.observer import Observer
from incidents.investigation import protocol, runs
from incidents.investigation.agent import Agent
from incidents.investigation.blame import Surroundings, why_not_singled_out
from incidents.investigation.briefing import offered_probes
from incidents.investigation.confidence import Confidence, confidence, is_about
from incidents.investigation.conversation import END_WAITS
from incidents.investigation.expectations import check_of, require_change
from incidents.investigation.models import AgentRun, Hypothesis
from incidents.investigation.protocol import Claim, Idea, Opening, Test, Turn, Verdict
from incidents.investigation.runs import Outcome, State
from incidents.investigation.suspects import resource_named
from incidents.investigation.witnesses import witnesses
from incidents.models import Incident

MOST_HYPOTHESES = 8
Status = Hypothesis.Status


def support(hypothesis: Hypothesis) -> Confidence:
    results = list(hypothesis.checks.select_related("evidence").order_by("pk"))
    component, figure = hypothesis.component, hypothesis.model_figure
    holding = [each for each in results if each.outcome == Result.HOLDS]
    if not holding:
        return confidence(results, component, reviewed=False, model_figure=figure)
    held = [it for it in holding if is_about(it, component)]
    around = Surroundings.of(hypothesis.run)
    # A model may write the name in another case.
    name = held[0].evidence.component if held else component
    return confidence(
        results,
        component,
        reviewed=False,
        model_figure=figure,
        only_symptoms=why_not_singled_out(name, held, around) if held else "",
        witnesses=witnesses(name, holding, around.topology),
    )


class Investigator(Agent[Test]):
    look_type = Test

    def __init__(self, run: AgentRun, observer: Observer, threshold: float) -> None:
        super().__init__(run, observer)
        self.threshold = threshold

    def ask(self, data: JsonObject) -> JsonObject:
        hypotheses = [_shown(hypothesis) for hypothesis in self.run.hypotheses.all()]
        asked = [
            {"question": question.text, "answer": question.answer or "Nobody answered."}
            for question in self.run.questions.all()
        ]
        data = data | {"hypotheses": hypotheses, "you_asked": asked}
        schema = Turn if hypotheses else Opening
        purpose = recorded("test hypotheses") if hypotheses else recorded("form hypotheses")
        may_ask = self._answer_due(self.run.incident) is not None
        instructions = protocol.investigating(offered_probes(self.run), may_ask=may_ask)
        return self.gateway.ask(schema, purpose, instructions, data).model_dump()

    def absorb(self, reply: JsonObject, incident: Incident) -> bool:
        run, turn = self.run, (Turn if self.run.rounds > 1 else Opening).model_validate(reply)
        run.reply |= {"probes": [], "to_confirm": []}
        taken = [
            self._take(part)
            for part in (*turn.hypotheses, *turn.claims, *turn.verdicts, *turn.probes)
        ]
        priors = dict(run.hypotheses.values_list("number", "prior"))
        run.reply["probes"].sort(key=lambda test: -priors[test["hypothesis"]])
        self._confirm_what_is_due()
        if turn.question and not run.reply["probes"] and not self.finished():
            return self._put_question(turn.question, incident) or any(taken)
        if turn.question:
            run.objections.append("Your question was not put: ask it in a reply with no probes.")
        return any(taken) or self.finished()

    def finished(self) -> bool:
        statuses = set(self.run.hypotheses.values_list("status", flat=True))
        all_settled = bool(statuses) and Status.INVESTIGATING not in statuses
        return Status.CONFIRMED in statuses or (all_settled and not self.run.reply.get("probes"))

    def observer_for(self, look: Test) -> Observer:
        scope, component = self.observer.scope, self._hypothesis(look.hypothesis).component
        resource = resource_named(component, self.run.incident, scope.resource)
        return replace(self.observer, scope=replace(scope, resource=resource))

    def saw(self, look: Test, evidence: Evidence) -> None:
        if look.expect:
            check = check_of(look.expect, look.probe, look.args)
            try:
                self._record(self._hypothesis(look.hypothesis), check, evidence)
            except RefusedError as refusal:
                self.run.objections.append(str(refusal))
        self._confirm_what_is_due()

    def respond(self) -> None:
        run = self.run
        if confirmed := run.hypotheses.filter(status=Status.CONFIRMED).first():
            runs.close(
                run,
                Outcome.CONFIRMED,
                recorded("The agent confirmed: %(description)s", description=confirmed.description),
            )
            return
        standing = run.hypotheses.exclude(status=Status.REFUTED)
        if best := standing.order_by("-confidence", "-prior").first():
            best.status = Status.BEST_EFFORT
            best.save()
        runs.close(
            run,
            Outcome.BEST_EFFORT,
            recorded("The agent confirmed no cause. %(reason)s", reason=run.reason).strip(),
        )

    def _take(self, part: object) -> bool:
        """Whether it was accepted and new. A refusal goes back to the model."""
        try:
            match part:
                case Idea():
                    return self._add(part)
                case Claim():
                    return self._claim(part)
                case Verdict():
                    return self._judge(part)
                case Test():
                    return self._plan(part)
        except RefusedError as refusal:
            self.run.objections.append(str(refusal))
        return False

    def _add(self, idea: Idea) -> bool:
        hypotheses = self.run.hypotheses
        if hypotheses.filter(number=idea.number).exists():
            raise RefusedError(f"Hypothesis {idea.number} exists. A verdict can reword it.")
        if hypotheses.count() >= MOST_HYPOTHESES:
            raise RefusedError(f"No more than {MOST_HYPOTHESES} hypotheses can be tested.")
        hypotheses.create(**idea.model_dump() | {"failure_mode": _label(idea.failure_mode)})
        summary = recorded(
            "Hypothesis %(number)s, %(component)s: %(description)s",
            number=idea.number,
            component=idea.component,
            description=idea.description,
        )
        runs.note(self.run, "hypothesis_formed", summary)
        return True

    def _claim(self, claim: Claim) -> bool:
        hypothesis = self._hypothesis(claim.hypothesis)
        if str(claim.evidence) not in self.run.excerpts:
            raise RefusedError(f"There is no evidence {claim.evidence}.")
        evidence = Evidence.objects.get(pk=claim.evidence)
        check = check_of(claim, evidence.probe, evidence.args)
        comparison = {f"definition__{key}": getattr(check, key) for key in ("field", "op", "value")}
        if hypothesis.checks.filter(evidence=evidence, **comparison).exists():
            return False
        self._record(hypothesis, check, evidence)
        return True

    def _judge(self, verdict: Verdict) -> bool:
        hypothesis = self._hypothesis(verdict.hypothesis)
        known = {passage["citation"] for passage in self.run.briefing["knowledge"]}
        if invented := set(verdict.knowledge) - known:
            raise RefusedError(f"There is no knowledge {min(invented)!r}.")
        was = hypothesis.status
        hypothesis.verdict, hypothesis.citations = verdict.reason, verdict.knowledge
        hypothesis.model_figure = verdict.confidence
        hypothesis.description = verdict.description or hypothesis.description
        hypothesis.failure_mode = _label(verdict.failure_mode) or hypothesis.failure_mode
        if verdict.status == Status.CONFIRMED:
            hypothesis.status = Status.INVESTIGATING
            self.run.reply["to_confirm"].append(hypothesis.number)
        else:
            hypothesis.status = verdict.status
        hypothesis.confidence = support(hypothesis).value
        hypothesis.save()
        if hypothesis.status != was:
            summary = recorded(
                "Hypothesis %(number)s, %(status)s: %(reason)s",
                number=hypothesis.number,
                status=term(Status(hypothesis.status)),
                reason=verdict.reason,
            )
            runs.note(self.run, "hypothesis_judged", summary)
        return hypothesis.status != was

    def _plan(self, test: Test) -> bool:
        self._hypothesis(test.hypothesis)
        if objection := self.objection_to(test):
            raise RefusedError(objection)
        try:
            if test.expect:
                check_of(test.expect, test.probe, test.args)
        except RefusedError as refusal:
            # What it reads is still worth having, and saves a round.
            self.run.objections.append(f"{refusal} The probe ran without the check.")
            test = test.model_copy(update={"expect": None})
        self.run.reply["probes"].append(test.model_dump())
        return True

    def _record(self, hypothesis: Hypothesis, check: Check, evidence: Evidence) -> None:
        require_change(check, evidence, self.observer.scope.since)
        hypothesis.checks.add(record_check(check, evidence))
        # A check on one component can clear or accuse it as the callee of another.
        for each in self.run.hypotheses.exclude(checks=None).exclude(status=Status.CONFIRMED):
            each.confidence = support(each).value
            each.save(update_fields=["confidence"])

    def _confirm_what_is_due(self) -> None:
        """The model's "confirmed" is weighed once all the probes for that hypothesis are in."""
        reply = self.run.reply
        awaited = {test["hypothesis"] for test in reply["probes"]}
        due = set(reply["to_confirm"]) - awaited
        reply["to_confirm"] = sorted(set(reply["to_confirm"]) & awaited)
        standing = self.run.hypotheses.filter(number__in=due, status=Status.INVESTIGATING)
        for hypothesis in standing.order_by("-confidence"):
            if hypothesis.confidence >= self.threshold:
                hypothesis.status = Status.CONFIRMED
                hypothesis.save()
                return
            self.run.objections.append(
                f"Hypothesis {hypothesis.number} is not confirmed: it has {hypothesis.confidence} "
                f"of the {self.threshold} needed. {' '.join(support(hypothesis).reasons)}"
                f"{_way_on(hypothesis)}"
            )

    def _answer_due(self, incident: Incident) -> datetime | None:
        """Until when a question would wait. None if it has been put, or there is no time."""
        now = clock.now()
        until = runs.within_deadline(self.run, incident, now + self.settings.answer_timeout)
        return None if until <= now or self.run.questions.exists() else until

    def _put_question(self, text: str, incident: Incident) -> bool:
        run, now = self.run, clock.now()
        if (until := self._answer_due(incident)) is None:
            run.objections.append("You cannot ask the responder any more.")
            return False
        run.questions.create(
            incident=incident, from_agent=True, asked_by=runs.AGENT.name, asked_at=now, text=text
        )
        runs.move(run, State.WAITING_USER)
        run.deadline_at = until
        runs.note(run, "agent_asked", recorded("The agent asks: %(text)s", text=text))
        queue.enqueue(END_WAITS, incident.pk, due_at=until)
        queue.enqueue(stages.ANNOUNCE, incident.pk)
        return True

    def _hypothesis(self, number: int) -> Hypothesis:
        if hypothesis := self.run.hypotheses.filter(number=number).first():
            return hypothesis
        raise RefusedError(f"There is no hypothesis {number}.")


def _label(failure_mode: str) -> str:
    """The planner reads the failure mode, so it is a label and never a sentence."""
    return "_".join(slugify(failure_mode.replace("_", " "), True).split("-")[:4])


def _way_on(hypothesis: Hypothesis) -> str:
    if hypothesis.checks.filter(outcome=Result.FAILS).exists():
        return (
            " A failed check stays with its hypothesis. If the evidence shows another mechanism, "
            "add that as a new hypothesis, with claims, in one reply."
        )
    return f" It takes two kinds of evidence about {hypothesis.component}; all logs are one kind."


def _shown(hypothesis: Hypothesis) -> JsonObject:
    return {
        "number": hypothesis.number,
        "component": hypothesis.component,
        "description": hypothesis.description,
        "status": hypothesis.status,
        "your_verdict": hypothesis.verdict,
        "computed_confidence": hypothesis.confidence,
        "checks": [
            # What a check on a log saw is the whole log, which the evidence shows already.
            f"evidence {c.evidence_id} {c.outcome}: {c.definition['name']}"
            + ("" if c.definition["op"] == "contains" else f" ({c.explanation[:200]})")
            for c in hypothesis.checks.order_by("pk")
        ],
    }
