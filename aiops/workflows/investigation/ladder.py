"""The ladder: the look and the runbooks, then a similar incident, then the ranker and the agent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from django.db import transaction

from aiops.core.bulk import Reading, Rows, Values
from aiops.core.language import recorded
from aiops.jobs import queue
from aiops.workflows.investigation.diagnoses import TIER_OF, store_diagnosis
from aiops.workflows.investigation.merging import merge_by_cause
from aiops.workflows.investigation.second_look import ask_for_second_look
from aiops.workflows.investigation.thresholds import CONFIRM_THRESHOLD, Thresholds
from incidents import lifecycle, stages
from incidents.alerts.scope import leading_alerts, scope_for
from incidents.evidence.observer import Observer
from incidents.evidence.replay import current_recording
from incidents.facts import store
from incidents.investigation import tier3
from incidents.investigation.briefing import earlier_conclusions
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.looking import Looked, last_look, look_at
from incidents.investigation.models import AgentRun, Diagnosis
from incidents.investigation.suspects import name_suspects
from incidents.models import Incident
from incidents.states import Event, Status
from learning import knowledge
from learning.feedback import rejected_diagnoses
from learning.retrieval.search import Query
from learning.similar import similar_faults
from learning.symptoms import MAX_ALERTS, symptom_text
from remediation.planning import model_proposal
from runbooks.by_finding import fixes_for
from runbooks.matching import known_faults

_INCIDENT = Rows.where(Incident, "id = ANY(%(incidents)s)")
_OUTLINE = Values("""
    SELECT (SELECT min(id + 0) FROM investigation_agentrun
            WHERE incident_id = incident.id AND incident_version = incident.version) AS run,
        EXISTS (SELECT FROM investigation_diagnosis diagnosis JOIN learning_feedback
                ON diagnosis_id = diagnosis.id WHERE incident_id = incident.id) AS judged
    FROM incidents_incident incident WHERE id = ANY(%(incidents)s)
""")


class _Ladder:
    def __init__(self, incident: Incident, reading: Reading) -> None:
        self.incident, (outline,) = incident, reading.values(_OUTLINE)
        self.alerts = leading_alerts(incident, 2 * MAX_ALERTS)
        self.facts = store.current_in(reading, incident.pk)
        rejected = rejected_diagnoses(incident) if outline["judged"] else []
        self.thresholds = Thresholds(incident.impact, self.facts.state, rejected)
        self.agent_run = AgentRun.objects.get(pk=outline["run"]) if outline["run"] else None

    def run(self) -> None:
        # A run that waited for an answer, or lost its worker, has the cheap tiers behind it.
        run = self.agent_run
        earlier = earlier_conclusions(run) if run else []
        self.looked = (run and last_look(self.incident, self.alerts)) or self._look()
        if (
            not run
            and not current_recording()
            and merge_by_cause(self.incident.pk, self.looked.cause_key)
        ):
            return
        for conclusion in () if run else self._cheap_conclusions():
            objection = self.thresholds.objection(conclusion)
            if not objection:
                self._conclude(conclusion, objection)
                return
            earlier.append(replace(conclusion, reasons=[*conclusion.reasons, objection]))
        if not run and self.looked.row.component and not current_recording():
            # The agent may take minutes, and the cards can say meanwhile what the look saw.
            stages.show_progress(self.incident.pk)
        if deep := self._deep_conclusion(earlier):
            self._conclude_deep(deep, earlier)

    @cached_property
    def _query(self) -> Query:
        return Query.of(symptom_text(self.incident, self.alerts))

    def _look(self) -> Looked:
        named = [*filter(None, [self.thresholds.named_component])]
        looked = look_at(self.incident, self.alerts, named)
        if looked.sight.left_out and not looked.explanation.confirmed:
            # The estate is too large for one look, so the ranker says where else to look.
            name_suspects(self.incident, looked.scope)
            suspects = list(self.incident.suspects.values_list("component", flat=True))
            if set(suspects) - looked.sight.tried.keys():
                return look_at(self.incident, self.alerts, [*named, *suspects])
        return looked

    def _cheap_conclusions(self) -> Iterator[Conclusion]:
        looked = self.looked
        seen = looked.conclusion() if looked.explanation.confirmed else None
        settled = seen if looked.settles_it else None
        # A fix for a victim of the cause, or for another fault of the same thing, is no answer.
        by_alert = known_faults(self.incident, self.alerts, explained=bool(settled))
        yield from (each for each in by_alert if self._may_answer(each, settled))
        yield from fixes_for(looked)
        if settled and self.thresholds.contradiction(settled):
            settled = None
        for each in similar_faults(self.incident, self.alerts, self._query, looked, settled):
            # To a cause that is known, a past incident can add only its fix.
            if self._may_answer(each, settled) and (each.proposal or not settled):
                yield each
        if seen:
            yield seen

    def _may_answer(self, conclusion: Conclusion, settled: Conclusion | None) -> bool:
        if settled is None:
            return True
        return str(conclusion.resource) == (
            self.thresholds.named_component or str(settled.resource)
        )

    def _deep_conclusion(self, earlier: list[Conclusion]) -> Conclusion | None:
        scope = scope_for(self.incident, self.alerts[0] if self.alerts else None)
        if (named := self.thresholds.named_component) and named != str(scope.resource):
            scope = replace(scope, resource=scope.resource.beside(named))
        passages = knowledge.cite(self.incident.pk, self._query)
        seen = self.looked.conclusion() if self.looked.explanation.confirmed else None
        conclusion = tier3.investigate(
            self.incident,
            Observer(self.incident.pk, scope, "investigation"),
            self.agent_run,
            knowledge=passages,
            earlier=earlier,
            threshold=CONFIRM_THRESHOLD,
            # If too much is at stake to act on what the look confirmed, a person decides.
            with_agent=seen is None or bool(self.thresholds.contradiction(seen)),
        )
        if conclusion is None or conclusion.confidence >= CONFIRM_THRESHOLD:
            return conclusion
        reading = [
            recorded(
                "Worth reading: %(title)s (%(citation)s)",
                title=passage.title,
                citation=passage.citation,
            )
            for passage in passages
        ]
        return replace(conclusion, reasons=[*conclusion.reasons, *reading])

    def _conclude_deep(self, conclusion: Conclusion, earlier: Sequence[Conclusion]) -> None:
        held_back = [each for each in earlier if self.thresholds.lacks_only_certainty(each)]
        if not (objection := self.thresholds.objection(conclusion)):
            agreeing = (each for each in held_back if each.resource == conclusion.resource)
            self._conclude(_with_fix(conclusion, next(agreeing, None)), "", tier=3)
        elif held_back:
            best = held_back[0]
            doubted = replace(best, reasons=[*best.reasons, conclusion.summary])
            self._conclude(doubted, self.thresholds.objection(best), tier=3)
        else:
            conclusion = self._likeliest(conclusion)
            tried = [
                recorded(
                    "Not confirmed, from %(reference)s: %(reasons)s",
                    reference=e.reference,
                    reasons=" ".join(e.reasons[1:]),
                )
                for e in earlier
            ]
            self._conclude(
                replace(conclusion, reasons=[*conclusion.reasons, *tried]), objection, tier=3
            )

    def _likeliest(self, deep: Conclusion) -> Conclusion:
        """What the look saw is shown first, unless tier 3 has more to go on."""
        seen = self.looked.conclusion()
        if seen is None:
            if deep.confidence or not self.looked.sight.healthy:
                return deep
            return replace(deep, summary=self.looked.row.account["summary"])
        if self.thresholds.contradiction(seen) or deep.confidence >= CONFIRM_THRESHOLD:
            return deep
        # Statistics outrank only a symptom, and only to say that it comes from elsewhere.
        elsewhere = self.looked.is_only_a_symptom and str(deep.resource) != str(seen.resource)
        if deep.confidence > seen.confidence and (
            elsewhere or deep.source == Diagnosis.Source.AGENT
        ):
            return deep
        return replace(seen, reasons=[*seen.reasons, *deep.reasons])

    @transaction.atomic
    def _conclude(self, conclusion: Conclusion, objection: str, tier: int | None = None) -> None:
        incident = lifecycle.lock_under_lease(self.incident.pk)
        if incident.version != self.incident.version:
            return
        facts = store.current(incident.pk)
        if facts.plan_version != self.facts.plan_version:
            # A person corrected a fact meanwhile, and the conclusion has not been held against it.
            queue.enqueue(stages.INVESTIGATE, incident.pk)
            return
        diagnosis = store_diagnosis(incident, conclusion, confirmed=not objection, facts=facts)
        incident.tier = tier or TIER_OF[conclusion.source]
        if objection and self.looked.sight.tried and not self.looked.explanation.confirmed:
            ask_for_second_look(incident.pk)
        lifecycle.move(
            incident,
            Event.RCA_INSUFFICIENT if objection else Event.RCA_CONFIRMED,
            reason=f"{objection} {conclusion.summary}".strip(),
            diagnosis=diagnosis.pk,
            tier=incident.tier,
            confidence=conclusion.confidence,
        )


def _with_fix(conclusion: Conclusion, agreeing: Conclusion | None) -> Conclusion:
    """The planner's fix or, failing that, the fix of a cheaper tier that blames the same thing."""
    if proposal := model_proposal.propose(conclusion):
        return replace(conclusion, proposal=proposal.model_dump(mode="json"))
    if agreeing and agreeing.proposal:
        return replace(
            conclusion,
            proposal=agreeing.proposal | {"trusted": False},
            fix_version_id=agreeing.runbook_version_id,
            labels=agreeing.labels,
        )
    return conclusion


def investigate(incident_id: int) -> None:
    reading = Reading([_INCIDENT, _OUTLINE, store.LATEST_SNAPSHOTS], incidents=[incident_id])
    incident = next(iter(reading.rows(_INCIDENT)), None)
    if incident and incident.status == Status.INVESTIGATING:
        _Ladder(incident, reading).run()
