"""Tier 2: a proven past incident looks like this one, and its decisive checks hold again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from django.db import transaction
from django.db.models import F, Max, QuerySet
from pydantic import BaseModel, Field, ValidationError

from aiops.core.language import recorded
from aiops.core.types import JsonObject
from incidents.alerts.models import Alert
from incidents.alerts.scope import scope_for
from incidents.catalog.environments import crosses
from incidents.evidence.binding import fill_text
from incidents.evidence.checks import Check, run_check
from incidents.evidence.models import CheckResult, Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.probes.base import Scope
from incidents.evidence.replay import current_recording
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.confidence import confidence
from incidents.investigation.gateway import ask_cheap
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Event, Status
from learning.models import Collection, CorpusEntry, Match
from learning.porting import port
from learning.proof import proof_of
from learning.provenance import retired_source
from learning.retrieval.search import DEPTH, LEXICAL_GATE, Query, search
from learning.retrieval.terms import overlap
from learning.symptoms import alert_names, same_symptom
from remediation.models import ApprovalRequest

MAX_ROUNDS = 3
MAX_SHOWN = 5
MAX_QUOTED = 300
WRONG_MATCH_WEIGHT = 0.5


@dataclass(frozen=True)
class Resemblance:
    entry: CorpusEntry
    similarity: float


@dataclass(frozen=True)
class _Recheck:
    """An old diagnosis, moved to today's resource."""

    old: Diagnosis
    summary: str
    scope: Scope
    checks: list[Check]
    proposal: JsonObject | None


class _SecondOpinion(BaseModel):
    confidence: float = Field(ge=0, le=1)


def lowered(similarity: float, wrong_matches: int) -> float:
    return similarity / (1 + WRONG_MATCH_WEIGHT * wrong_matches)


def reference_to(entry: CorpusEntry) -> str:
    return f"incident #{entry.incident_id}"


def resemblances(collection: Collection, query: Query) -> list[Resemblance]:
    hits = {hit.text_id: hit for hit in search(collection, query)}
    ranked = []
    for entry in _on_offer().filter(indexed__in=hits):
        hit = hits[entry.indexed_id or 0]
        similarity = lowered(hit.similarity, entry.wrong_matches)
        if similarity >= hit.gate:
            ranked.append((lowered(hit.fused, entry.wrong_matches), Resemblance(entry, similarity)))
    return [found for _, found in sorted(ranked, key=lambda pair: (-pair[0], -pair[1].entry.pk))]


def _on_offer() -> QuerySet[CorpusEntry]:
    # One that has been reopened since has no fix to recommend.
    entries = CorpusEntry.objects.filter(incident__status=Status.RESOLVED)
    if replayed := current_recording():
        entries = entries.exclude(incident=replayed.incident_id)
    return entries.select_related("diagnosis", "incident")


def _earlier_causes(
    names: list[str], service: str, scope: Scope, query: Query
) -> Iterator[Resemblance]:
    """Each cause that these very alerts have had, since repeats of one can fill a search."""
    same = CorpusEntry.objects.filter(proven=True, alert_names=names, service=service)
    same = same.filter(environment__in=["", scope.environment]) if scope.environment else same
    latest = same.exclude(indexed=None).values("diagnosis__summary").annotate(last=Max("pk"))
    entries = _on_offer().filter(pk__in=latest.values("last")).annotate(terms=F("indexed__terms"))
    for entry in entries.order_by("-pk")[:DEPTH]:
        similarity = lowered(overlap(query.terms, entry.terms), entry.wrong_matches)
        if similarity >= LEXICAL_GATE:
            yield Resemblance(entry, similarity)


def similar_faults(
    incident: Incident, alerts: Sequence[Alert], query: Query
) -> Iterator[Conclusion]:
    """Re-check the closest proven incidents, lazily. The others are only noted as similar."""
    for found in resemblances(Collection.RESOLVED, query)[:MAX_SHOWN]:
        _note(incident, found, _unproven(found.entry.incident))

    scope, names = scope_for(incident, alerts[0] if alerts else None), alert_names(incident, alerts)
    tried: list[list[Check]] = []
    service = alerts[0].service if alerts else incident.service
    for found in chain(
        resemblances(Collection.PROVEN, query), _earlier_causes(names, service, scope, query)
    ):
        if len(tried) == MAX_ROUNDS:
            return
        recheck = _moved(found.entry, scope)
        if crosses(found.entry.environment, scope.environment):
            # Its checks and its fix may name that environment's series and targets.
            why = recorded("It happened in %(environment)s.", environment=found.entry.environment)
            _note(incident, found, why)
        elif not _still_proven(found.entry):
            _note(incident, found, _unproven(found.entry.incident))
        elif not same_symptom(names, found.entry.alert_names):
            why = recorded("Its words are similar, but its alerts are about something else.")
            _note(incident, found, why)
        elif recheck is None:
            _note(incident, found, recorded("It has no checks that can be run on this resource."))
        elif recheck.checks not in tried:
            tried.append(recheck.checks)
            yield _recheck(incident, found, recheck)


@transaction.atomic
def rule_out(matches: Sequence[Match], reason: str) -> None:
    """Lower the entries, once for each incident that they were wrong about."""
    if current_recording():
        # A replay is rolled back, but would hold the entries' locks until then.
        return
    for match in matches:
        standing = Match.objects.filter(pk=match.pk).exclude(outcome=Match.Outcome.WRONG)
        if standing.update(outcome=Match.Outcome.WRONG, reason=reason):
            versions = CorpusEntry.objects.filter(incident=match.entry.incident_id)
            versions.update(wrong_matches=F("wrong_matches") + 1)


@transaction.atomic
def reinstate(matches: Sequence[Match], reason: str) -> None:
    """Take back `rule_out`."""
    for match in matches:
        ruled_out = Match.objects.filter(pk=match.pk, outcome=Match.Outcome.WRONG)
        if ruled_out.update(outcome=Match.Outcome.CONFIRMED, reason=reason):
            versions = CorpusEntry.objects.filter(incident=match.entry.incident_id)
            versions.filter(wrong_matches__gt=0).update(wrong_matches=F("wrong_matches") - 1)


def _still_proven(entry: CorpusEntry) -> bool:
    """The index is a job behind, and a confirmation may just have been taken back."""
    proof = proof_of(entry.incident)
    return bool(proof and (proof.diagnosis, proof.proposal) == (entry.diagnosis, entry.proposal))


def _unproven(past: Incident) -> str:
    """With what people said of it, which is the best lead that it has to give."""
    said = [recorded("Its fix was not verified, or nobody confirmed its cause.")]
    denials = ApprovalRequest.objects.filter(plan__incident=past, state="denied").exclude(reason="")
    if denial := denials.order_by("pk").last():
        said.append(recorded("A fix was denied: %(reason)s", reason=denial.reason[:MAX_QUOTED]))
    if past.last_event == Event.HUMAN_RESOLVED and past.status_reason:
        said.append(recorded("The conclusion was: %(text)s", text=past.status_reason[:MAX_QUOTED]))
    return " ".join(said)


def _moved(entry: CorpusEntry, scope: Scope) -> _Recheck | None:
    if (old := entry.diagnosis) is None:
        return None
    blamed_itself = str(old.resource) == str(entry.resource)
    if not blamed_itself and str(entry.resource) != str(scope.resource):
        # It blamed a dependency of another service, which says nothing about this one's.
        return None
    blamed = scope.resource if blamed_itself else old.resource
    definitions = old.decisive_checks.filter(outcome=Outcome.HOLDS).order_by("pk")
    try:
        checks = [Check(**port(each.definition, old.resource, blamed)) for each in definitions]
    except ValidationError:
        return None
    proposal = port(entry.proposal, old.resource, blamed)
    # Whatever it was then, coming from a past incident makes it no reviewed runbook.
    proposal = proposal and proposal | {"runbook": "", "runbook_version": None, "trusted": False}
    scope = replace(scope, resource=blamed)
    summary = fill_text(port(old.summary, old.resource, blamed), scope)
    return _Recheck(old, summary, scope, checks, proposal) if checks else None


def _recheck(incident: Incident, found: Resemblance, recheck: _Recheck) -> Conclusion:
    old, scope, reference = recheck.old, recheck.scope, reference_to(found.entry)
    observer = Observer(incident.pk, scope, reference)
    results = [run_check(check, observer) for check in recheck.checks]
    all_hold = all(result.outcome == Outcome.HOLDS for result in results)
    figure = _second_opinion(incident, old, results) if all_hold else None
    computed = confidence(results, str(scope.resource), reviewed=True, model_figure=figure)

    match = _note(incident, found, recorded("Its checks could not all be evaluated."))
    if failed := [result for result in results if result.outcome == Outcome.FAILS]:
        why = recorded("Its check does not hold today: %(check)s", check=failed[0].explanation)
        rule_out([match], why)
    elif all_hold:
        standing = Match.objects.filter(pk=match.pk, outcome=Match.Outcome.SIMILAR)
        standing.update(
            outcome=Match.Outcome.CONFIRMED, reason=recorded("All its checks hold today.")
        )
    alike = recorded("It resembles %(past)s (%(score).2f).", past=reference, score=found.similarity)
    reasons, proposal = [alike, *computed.reasons], recheck.proposal
    if proposal and (retired := retired_source(found.entry)):
        proposal = None
        reasons.append(
            recorded("Its fix is that of %(version)s, which is retired.", version=retired)
        )
    return Conclusion(
        source=Diagnosis.Source.SIMILAR,
        summary=recheck.summary,
        confidence=computed.value,
        resource=scope.resource,
        failure_mode=old.failure_mode,
        reasons=reasons,
        checks=results,
        labels=scope.labels,
        proposal=proposal,
        reference=reference,
    )


def _second_opinion(incident: Incident, old: Diagnosis, results: list[CheckResult]) -> float | None:
    opinion = ask_cheap(
        incident.pk,
        _SecondOpinion,
        "compare with a past incident",
        "Give your confidence, from 0 to 1, that today's incident has the past incident's cause.",
        {
            "past_cause": old.summary,
            "today": incident.title,
            "evidence_today": [result.evidence.summary for result in results],
        },
    )
    return opinion.confidence if opinion else None


def _note(incident: Incident, found: Resemblance, reason: str) -> Match:
    defaults = {"similarity": found.similarity, "reason": reason}
    return Match.objects.get_or_create(incident=incident, entry=found.entry, defaults=defaults)[0]
