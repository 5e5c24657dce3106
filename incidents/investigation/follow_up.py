"""Answers a responder's questions. It may read through probes, and changes nothing.

With no model, the answer is a fresh look.
"""

from collections.abc import Callable
from contextlib import suppress

from django.utils.translation import gettext_lazy

from aiops.core import clock
from aiops.core.language import labelled, recorded
from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from incidents.alerts.confinement import reach_of
from incidents.alerts.scope import leading_alerts, scope_for
from incidents.catalog.reach import Reach
from incidents.evidence.models import Evidence
from incidents.evidence.observer import Observer
from incidents.investigation import protocol, runs
from incidents.investigation.agent import Agent
from incidents.investigation.briefing import brief, offered_probes
from incidents.investigation.conclusions import Passage
from incidents.investigation.gateway import has_model
from incidents.investigation.look.explanation import Explanation, explain
from incidents.investigation.look.telling import Account, tell
from incidents.investigation.look.withholding import readable_explanation, readable_sight
from incidents.investigation.looking import LOOK, evidence_of, see
from incidents.investigation.models import AgentRun, Question
from incidents.investigation.protocol import Answer, Look
from incidents.investigation.replies import queue_replies
from incidents.investigation.runs import Outcome
from incidents.models import Incident

_MOST_EARLIER_QUESTIONS = 5
_MOST_SUSPECTS = 3
_MOST_FINDINGS = 8


class _Answerer(Agent[Look]):
    look_type = Look

    def __init__(self, question: Question, observer: Observer) -> None:
        super().__init__(question.run, observer)
        self.question = question

    def ask(self, data: JsonObject) -> JsonObject:
        answered = self.run.questions.exclude(answer="")
        if self.question.confined_to is not None:
            answered = answered.filter(confined_to=self.question.confined_to)
        earlier = answered.order_by("-id")[:_MOST_EARLIER_QUESTIONS]
        data = data | {
            "earlier_questions": [{"question": q.text, "answer": q.answer} for q in earlier],
            "question": self.question.text,
        }
        return self.gateway.ask(
            Answer,
            recorded("answer a question"),
            protocol.answering(offered_probes(self.run)),
            data,
        ).model_dump()

    def absorb(self, reply: JsonObject, incident: Incident) -> bool:
        run, answer = self.run, Answer.model_validate(reply)
        invented = [number for number in answer.evidence if str(number) not in run.excerpts]
        run.objections += [f"There is no evidence {number}." for number in invented]
        run.objections += filter(None, map(self.objection_to, answer.probes))
        run.reply["probes"] = [p.model_dump() for p in answer.probes if not self.objection_to(p)]
        if answer.answer.strip() and not invented and not run.reply["probes"]:
            run.reply |= {"answer": answer.answer.strip(), "evidence": answer.evidence}
        return bool(run.reply["probes"]) or self.finished()

    def finished(self) -> bool:
        return "answer" in self.run.reply

    def respond(self) -> None:
        if self.finished():
            self.question.evidence.set(self.run.reply["evidence"])
            summary = recorded("The agent answered: %(answer)s", answer=self.run.reply["answer"])
        else:
            summary = recorded("The agent has no answer. %(reason)s", reason=self.run.reason)
        runs.close(self.run, Outcome.ANSWERED if self.finished() else Outcome.FAILED, summary)
        _close(self.question, self.run.reply.get("answer", self.run.reason), runs.AGENT)

    def fail(self, reason: str) -> None:
        super().fail(reason)
        _close(self.question, self.run.reason, runs.AGENT)


def _close(question: Question, answer: str, by: Actor) -> None:
    question.answer, question.answered_by, question.closed_at = answer, by.name, clock.now()
    question.save()
    queue_replies(question.incident_id)


def _answer_with_a_look(question: Question, reach: Reach | None) -> None:
    """The incident keeps its own look, which may be all that was seen of a fault that is over."""
    incident = question.incident
    alerts = leading_alerts(incident)
    scope = scope_for(incident, alerts[0] if alerts else None)
    suspects = list(incident.suspects.values_list("component", flat=True)[:_MOST_SUSPECTS])
    found = explain(sight := see(incident, alerts, scope, question.asked_at, suspects))
    if reach:
        found = readable_explanation(found, reach.has_component)
        sight = readable_sight(sight, reach.has_component, scope.resource.place)
    answer = _in_words(tell(sight, found), found)
    findings = [*filter(None, [found.cause]), *found.effects, *found.others][:_MOST_FINDINGS]
    with runs.changing(question.run):
        if not Question.objects.filter(pk=question.pk, closed_at=None).exists():
            return
        now, shown = clock.now(), (it for it in findings if it.failure_mode)
        evidence = [evidence_of(incident.pk, now, it, sight.now) for it in shown]
        question.evidence.set(Evidence.objects.bulk_create(evidence))
        summary = recorded("A fresh look answered: %(answer)s", answer=answer)
        runs.note(question.run, "agent_answered", summary, LOOK)
        _close(question, answer, LOOK)


def _in_words(account: Account, found: Explanation) -> str:
    opening = recorded("No model is configured, so this is a fresh look.")
    cause = account.summary
    if found.cause:
        label = gettext_lazy("Cause") if found.confirmed else gettext_lazy("Likely cause")
        cause = labelled(label, cause)
    rest = {
        gettext_lazy("Advice"): account.advice,
        gettext_lazy("Found healthy"): ", ".join(it.component for it in account.healthy),
        gettext_lazy("Could not be read"): " ".join(it.text for it in account.unread[:3]),
    }
    return "\n".join([opening, cause, *(labelled(name, it) for name, it in rest.items() if it)])


def answer_follow_ups(incident_id: int, retrieve: Callable[[str], list[Passage]]) -> None:
    """Answer the open questions in order. `retrieve` finds knowledge for a text."""
    waiting = Question.objects.filter(incident=incident_id, from_agent=False, closed_at=None)
    while question := waiting.first():
        run: AgentRun = question.run
        reach = reach_of(question.confined_to, run.incident)
        with suppress(runs.RunOvertakenError):
            if not (run.active or has_model()):
                _answer_with_a_look(question, reach)
                continue
            if not run.active:
                knowledge = retrieve(question.text)
                with runs.changing(run) as incident:
                    if not waiting.filter(pk=question.pk).exists():
                        continue
                    runs.begin(run, incident)
                    brief(run, incident, knowledge, reach=reach)
            observer = Observer(incident_id, scope_for(run.incident), runs.AGENT.name, reach=reach)
            _Answerer(question, observer).drive()
