"""Answers a responder's questions. It may read through probes, and changes nothing."""

from collections.abc import Callable
from contextlib import suppress

from aiops.core import clock
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from incidents.alerts.confinement import reach_of
from incidents.alerts.scope import scope_for
from incidents.evidence.observer import Observer
from incidents.investigation import protocol, runs
from incidents.investigation.agent import Agent
from incidents.investigation.briefing import brief, offered_probes
from incidents.investigation.conclusions import Passage
from incidents.investigation.models import AgentRun, Question
from incidents.investigation.protocol import Answer, Look
from incidents.investigation.runs import Outcome
from incidents.models import Incident

_MOST_EARLIER_QUESTIONS = 5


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
            runs.close(
                self.run,
                Outcome.ANSWERED,
                recorded("The agent answered: %(answer)s", answer=self.run.reply["answer"]),
            )
        else:
            runs.close(
                self.run,
                Outcome.FAILED,
                recorded("The agent has no answer. %(reason)s", reason=self.run.reason),
            )
        self.close_question(self.run.reply.get("answer", self.run.reason))

    def fail(self, reason: str) -> None:
        super().fail(reason)
        self.close_question(self.run.reason)

    def close_question(self, answer: str) -> None:
        question = self.question
        question.answer, question.answered_by = answer, runs.AGENT.name
        question.closed_at = clock.now()
        question.save()


def answer_follow_ups(incident_id: int, retrieve: Callable[[str], list[Passage]]) -> None:
    """Answer the open questions in order. `retrieve` finds knowledge for a text."""
    waiting = Question.objects.filter(incident=incident_id, from_agent=False, closed_at=None)
    while question := waiting.first():
        run: AgentRun = question.run
        reach = reach_of(question.confined_to, run.incident)
        with suppress(runs.RunOvertakenError):
            if not run.active:
                knowledge = retrieve(question.text)
                with runs.changing(run) as incident:
                    if not waiting.filter(pk=question.pk).exists():
                        continue
                    runs.begin(run, incident)
                    brief(run, incident, knowledge, reach=reach)
            observer = Observer(incident_id, scope_for(run.incident), runs.AGENT.name, reach=reach)
            _Answerer(question, observer).drive()
