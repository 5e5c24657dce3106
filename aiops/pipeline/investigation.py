"""The ladder: a runbook, then a similar incident, then the ranker and the agent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from django.db import transaction

from aiops.core import jobs
from aiops.core.jobs import JobKind
from aiops.core.language import recorded
from aiops.pipeline.diagnoses import TIER_OF, store_diagnosis
from aiops.pipeline.registry import Handler
from aiops.pipeline.standards import CONFIRM_THRESHOLD, Standard
from incidents import lifecycle, stages
from incidents.alerts.scope import leading_alerts, scope_for
from incidents.evidence.observer import Observer
from incidents.facts import store
from incidents.investigation import tier3
from incidents.investigation.briefing import earlier_findings
from incidents.investigation.findings import Finding
from incidents.models import Incident
from incidents.states import Event, Status
from learning import knowledge
from learning.feedback import rejected_diagnoses
from learning.retrieval.search import Query
from learning.similar import similar_faults
from learning.symptoms import MAX_ALERTS, symptom_text
from remediation import planner
from runbooks.matching import known_faults


class _Ladder:
    def __init__(self, incident: Incident) -> None:
        self.incident = incident
        self.alerts = leading_alerts(incident, 2 * MAX_ALERTS)
        self.facts = store.current(incident.pk)
        self.standard = Standard(incident.impact, self.facts.state, rejected_diagnoses(incident))

    def climb(self) -> None:
        # A run that waited for an answer, or lost its worker, has the cheap tiers behind it.
        run = self.incident.agent_runs.filter(incident_version=self.incident.version).first()
        earlier = earlier_findings(run) if run else []
        for finding in () if run else self._cheap_findings():
            objection = self.standard.objection(finding)
            if not objection:
                self._conclude(finding, objection)
                return
            earlier.append(replace(finding, reasons=[*finding.reasons, objection]))
        if deep := self._deep_finding(earlier):
            self._conclude_deep(deep, earlier)

    @cached_property
    def _query(self) -> Query:
        return Query.of(symptom_text(self.incident, self.alerts))

    def _cheap_findings(self) -> Iterator[Finding]:
        yield from known_faults(self.incident, self.alerts)
        yield from similar_faults(self.incident, self.alerts, self._query)

    def _deep_finding(self, earlier: list[Finding]) -> Finding | None:
        scope = scope_for(self.incident, self.alerts[0] if self.alerts else None)
        if (named := self.standard.named_component) and named != str(scope.resource):
            scope = replace(scope, resource=scope.resource.beside(named))
        passages = knowledge.passages(self._query)
        finding = tier3.investigate(
            self.incident,
            Observer(self.incident.pk, scope, "investigation"),
            knowledge=passages,
            earlier=earlier,
            threshold=CONFIRM_THRESHOLD,
        )
        if finding is None or finding.confidence >= CONFIRM_THRESHOLD:
            return finding
        reading = [
            recorded(
                "Worth reading: %(title)s (%(citation)s)",
                title=passage.title,
                citation=passage.citation,
            )
            for passage in passages
        ]
        return replace(finding, reasons=[*finding.reasons, *reading])

    def _conclude_deep(self, finding: Finding, earlier: Sequence[Finding]) -> None:
        held_back = [each for each in earlier if self.standard.lacks_only_certainty(each)]
        if not (objection := self.standard.objection(finding)):
            agreeing = (each for each in held_back if each.resource == finding.resource)
            self._conclude(_with_fix(finding, next(agreeing, None)), "", tier=3)
        elif held_back:
            best = held_back[0]
            doubted = replace(best, reasons=[*best.reasons, finding.summary])
            self._conclude(doubted, self.standard.objection(best), tier=3)
        else:
            tried = [
                recorded(
                    "Not confirmed, from %(reference)s: %(reasons)s",
                    reference=e.reference,
                    reasons=" ".join(e.reasons[1:]),
                )
                for e in earlier
            ]
            self._conclude(replace(finding, reasons=[*finding.reasons, *tried]), objection, tier=3)

    @transaction.atomic
    def _conclude(self, finding: Finding, objection: str, tier: int | None = None) -> None:
        incident = lifecycle.lock_one(self.incident.pk)
        if incident.version != self.incident.version:
            return
        if store.facts_version(incident.pk) != self.facts.plan_version:
            # A person corrected a fact meanwhile, and the finding has not been held against it.
            jobs.enqueue(stages.INVESTIGATE, incident.pk)
            return
        diagnosis = store_diagnosis(incident, finding, confirmed=not objection)
        incident.tier = tier or TIER_OF[finding.source]
        incident.save(update_fields=["tier"])
        lifecycle.transition(
            incident.pk,
            Event.RCA_INSUFFICIENT if objection else Event.RCA_CONFIRMED,
            reason=f"{objection} {finding.summary}".strip(),
            diagnosis=diagnosis.pk,
            tier=incident.tier,
            confidence=finding.confidence,
        )


def _with_fix(finding: Finding, agreeing: Finding | None) -> Finding:
    """The planner's fix or, failing that, the fix of a cheaper tier that blames the same thing."""
    if proposal := planner.propose(finding):
        return replace(finding, proposal=proposal.model_dump(mode="json"))
    if agreeing and agreeing.proposal:
        untrusted = agreeing.proposal | {"trusted": False}
        return replace(finding, proposal=untrusted, labels=agreeing.labels)
    return finding


def investigate(incident_id: int) -> None:
    incident = Incident.objects.get(pk=incident_id)
    if incident.status == Status.INVESTIGATING:
        _Ladder(incident).climb()


HANDLERS: dict[JobKind, Handler] = {stages.INVESTIGATE: lambda key: investigate(int(key))}
