"""Drives a run through its states: ask the model, run its probes in parallel, and again."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from datetime import datetime
from typing import Generic, TypeVar

from django.db import connection

from aiops.connectors.llm import ModelError
from aiops.core import clock
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from incidents.evidence.models import Evidence
from incidents.evidence.observer import Observer
from incidents.evidence.probes import PROBES
from incidents.investigation import runs
from incidents.investigation.briefing import for_the_model
from incidents.investigation.compression import excerpt, without_repeats
from incidents.investigation.gateway import Gateway
from incidents.investigation.models import AgentRun, InvestigationSettings
from incidents.investigation.protocol import Look
from incidents.investigation.runs import Outcome, State
from incidents.models import Incident

WORKERS = 4
NO_PROGRESS = "Your last reply added nothing. Do something new, or conclude."

AnyLook = TypeVar("AnyLook", bound=Look)


def observe_all(
    looks: Sequence[tuple[Observer, AnyLook]], until: datetime
) -> Generator[tuple[AnyLook, Evidence], None, None]:
    """Side by side, each as soon as it ends. Raises ModelError for those that are late."""
    pool = ThreadPoolExecutor(WORKERS, thread_name_prefix="probe")
    try:
        pending = {_start(pool, observer, look): look for observer, look in looks}
        while pending:
            done, _ = wait(pending, (until - clock.now()).total_seconds(), FIRST_COMPLETED)
            if not done:
                names = ", ".join(look.probe for look in pending.values())
                raise ModelError(recorded("Probes did not finish in time: %(names)s.", names=names))
            future = done.pop()
            yield pending.pop(future), future.result()
    finally:
        # A probe that is under way ends by its own time limit; it only reads.
        pool.shutdown(wait=False, cancel_futures=True)


def _start(pool: ThreadPoolExecutor, observer: Observer, look: Look) -> Future[Evidence]:
    def observe() -> Evidence:
        with closing(connection):
            return observer.observe(look.probe, look.args)

    if observer.recording is None:
        return pool.submit(observe)
    # A replay waits for nothing, and must stay in its caller's transaction.
    replayed: Future[Evidence] = Future()
    replayed.set_result(observer.observe(look.probe, look.args))
    return replayed


class Agent(ABC, Generic[AnyLook]):
    """Each step is stored before the next begins, so any worker can take a run up again.

    No model call and no probe runs inside a transaction.
    """

    look_type: type[AnyLook]

    def __init__(self, run: AgentRun, observer: Observer) -> None:
        self.run, self.observer = run, observer
        self.settings = InvestigationSettings.load()
        self.gateway = Gateway(
            run.incident_id, run.deadline_at, self.settings.max_tokens, spent=run.tokens
        )

    @abstractmethod
    def ask(self, data: JsonObject) -> JsonObject:
        """The model's reply for this round."""

    @abstractmethod
    def absorb(self, reply: JsonObject, incident: Incident) -> bool:
        """Store what the reply says, and its probes in `run.reply`. False if nothing was new."""

    @abstractmethod
    def finished(self) -> bool: ...

    @abstractmethod
    def respond(self) -> None:
        """Close the run. It may be unfinished, with the cause in `run.reason`."""

    def observer_for(self, look: AnyLook) -> Observer:
        return self.observer

    def saw(self, look: AnyLook, evidence: Evidence) -> None:
        """Called in the transaction that takes `look` off the probes still to run."""

    def fail(self, reason: str) -> None:
        self.run.tokens = self.gateway.spent
        runs.stop(self.run, Outcome.FAILED, recorded("The agent failed. %(reason)s", reason=reason))

    def drive(self) -> None:
        """Until the run ends or waits for a person. Raises RunOvertakenError."""
        steps = {
            State.THINKING: self._think,
            State.TOOL_CALLING: self._run_probes,
            State.RESPONDING: self._respond,
        }
        while step := steps.get(State(self.run.state)):
            step()

    def objection_to(self, look: AnyLook) -> str:
        if look.probe not in PROBES:
            return f"There is no probe {look.probe!r}."
        identity = self._identity(look)
        for evidence_id, asked in self.run.reply.get("asked", {}).items():
            if asked == identity:
                return f"That {look.probe} has been run already: use evidence {evidence_id}."
        return ""

    def _identity(self, look: AnyLook) -> list[object]:
        return [look.probe, look.args, look.select, str(self.observer_for(look).scope.resource)]

    def _think(self) -> None:
        run = self.run
        spent = "" if self.finished() else self._spent_budget()
        if spent or self.finished():
            with runs.changing(run):
                run.reason = spent
                runs.move(run, State.RESPONDING)
            return
        newest_first = sorted(run.excerpts, key=int, reverse=True)
        data = for_the_model(run) | {
            "evidence": without_repeats(run.excerpts[key] for key in newest_first),
            "problems_with_your_last_reply": run.objections,
            "rounds_left_after_this": self.settings.max_rounds - run.rounds - 1,
        }
        try:
            reply = self.ask(data)
        except ModelError as error:
            with runs.changing(run):
                self.fail(str(error))
            return
        with runs.changing(run) as incident:
            run.rounds, run.tokens = run.rounds + 1, self.gateway.spent
            warned, run.objections = NO_PROGRESS in run.objections, []
            if not self.absorb(reply, incident):
                if warned:
                    self.fail(" ".join([recorded("The model made no progress."), *run.objections]))
                    return
                run.objections.append(NO_PROGRESS)
            if run.state == State.THINKING and run.reply.get("probes") and not self.finished():
                runs.move(run, State.TOOL_CALLING)

    def _spent_budget(self) -> str:
        run = self.run
        if run.rounds >= self.settings.max_rounds:
            return recorded("Its %(rounds)s rounds are used up.", rounds=run.rounds)
        if run.tokens >= self.settings.max_tokens:
            return recorded("Its tokens are used up.")
        return (
            recorded("Its time is up.")
            if run.deadline_at and clock.now() >= run.deadline_at
            else ""
        )

    def _run_probes(self) -> None:
        run = self.run
        until = min(filter(None, [run.deadline_at, clock.now() + self.settings.probe_timeout]))
        looks = map(self.look_type.model_validate, [] if self.finished() else run.reply["probes"])
        try:
            with closing(observe_all([(self.observer_for(it), it) for it in looks], until)) as seen:
                for look, evidence in seen:
                    self._keep(look, evidence)
                    if self.finished():
                        break
        except ModelError as error:
            with runs.changing(run):
                self.fail(str(error))
            return
        with runs.changing(run):
            runs.move(run, State.THINKING)

    def _keep(self, look: AnyLook, evidence: Evidence) -> None:
        run, shown = self.run, excerpt(evidence, look.selection(), self.gateway)
        with runs.changing(run):
            run.excerpts[str(evidence.pk)], run.tokens = shown, self.gateway.spent
            run.reply["probes"].remove(look.model_dump())
            run.reply.setdefault("asked", {})[str(evidence.pk)] = self._identity(look)
            self.saw(look, evidence)

    def _respond(self) -> None:
        with runs.changing(self.run):
            self.respond()
            runs.move(self.run, State.IDLE)
