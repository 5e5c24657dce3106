"""Tier 2: a proven past incident had these findings or symptoms, and its checks hold again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from django.db import transaction
from django.db.models import F, Max, QuerySet, TextField, Value
from django.db.models.functions import Coalesce, NullIf
from pydantic import BaseModel, Field

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from incidents.alerts.models import Alert
from incidents.catalog.environments import crosses
from incidents.evidence.checks import Check, run_check
from incidents.evidence.models import CheckResult, Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.probes.base import Scope
from incidents.evidence.replay import current_recording
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.confidence import Confidence, confidence
from incidents.investigation.gateway import ask_cheap
from incidents.investigation.looking import Looked
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Event, Status
from learning.models import Collection, CorpusEntry, Match
from learning.proof import proof_of
from learning.provenance import retired_source
from learning.rechecks import Recheck, Today, readings_in_words, recheck_of
from learning.retrieval.search import DEPTH, LEXICAL_GATE, Query, search
from learning.retrieval.terms import overlap
from learning.symptoms import alert_names
from remediation.models import ApprovalRequest
from runbooks.by_finding import is_known

MAX_ROUNDS = 3
MAX_SHOWN = 5
MAX_QUOTED = 300
WRONG_MATCH_WEIGHT = 0.5


@dataclass(frozen=True)
class Resemblance:
    entry: CorpusEntry
    similarity: float


class _SecondOpinion(BaseModel):
    confidence: float = Field(ge=0, le=1)


def lowered(similarity: float, wrong_matches: int) -> float:
    return similarity / (1 + WRONG_MATCH_WEIGHT * wrong_matches)


def resemblances(collection: Collection, query: Query) -> list[Resemblance]:
    hits = {hit.text_id: hit for hit in search(collection, query)}
    ranked = []
    for entry in _on_offer().filter(indexed__in=hits) if hits else ():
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
    return entries.select_related("diagnosis", "incident", "look")


def _earlier_causes(
    names: list[str], service: str, scope: Scope, query: Query
) -> Iterator[Resemblance]:
    """Each cause that these very alerts have had, since repeats of one can fill a search."""
    same = CorpusEntry.objects.filter(proven=True, alert_names=names, service=service)
    same = same.filter(environment__in=["", scope.environment]) if scope.environment else same
    if not same.exists():
        return
    words = Coalesce(NullIf("cause", Value("")), "diagnosis__summary", output_field=TextField())
    latest = same.exclude(indexed=None).values(words=words).annotate(last=Max("pk"))
    entries = _on_offer().filter(pk__in=latest.values("last")).annotate(terms=F("indexed__terms"))
    for entry in entries.order_by("-pk")[:DEPTH]:
        similarity = lowered(overlap(query.terms, entry.terms), entry.wrong_matches)
        if similarity >= LEXICAL_GATE:
            yield Resemblance(entry, similarity)


def _with_the_finding(looked: Looked) -> list[Resemblance]:
    """Whatever their alerts were called. Of each cause and fix, the latest."""
    if not looked.row.failure_mode:
        return []
    alike = _on_offer().filter(look__failure_mode=looked.row.failure_mode).exclude(indexed=None)
    latest = alike.values("proven", "environment", "cause", "proposal").annotate(last=Max("pk"))
    entries = _on_offer().filter(pk__in=latest.values("last")).order_by("-proven", "-pk")[:DEPTH]

    def order(entry: CorpusEntry) -> tuple[bool, bool]:
        elsewhere = not entry.look or entry.look.component != looked.row.component
        return not entry.proposal, elsewhere

    found = (Resemblance(it, lowered(1, it.wrong_matches)) for it in sorted(entries, key=order))
    return [each for each in found if each.similarity >= LEXICAL_GATE]


def similar_faults(
    incident: Incident,
    alerts: Sequence[Alert],
    query: Query,
    looked: Looked,
    settled: Conclusion | None,
) -> Iterator[Conclusion]:
    """Re-check the closest proven incidents, lazily. The others are only noted as similar.

    `settled` is the look's conclusion, where that is a mechanism which nobody disputes.
    """
    by_finding = _with_the_finding(looked)
    unproven = [found for found in by_finding if not found.entry.proven]
    for found in [*unproven, *resemblances(Collection.RESOLVED, query)][:MAX_SHOWN]:
        _note(incident, found, _unproven(found.entry.incident))

    scope, today = looked.scope, Today(looked, alert_names(incident, alerts), settled)
    tried: list[list[Check]] = []
    service = alerts[0].service if alerts else incident.service
    for found in chain(
        (found for found in by_finding if found.entry.proven),
        resemblances(Collection.PROVEN, query),
        _earlier_causes(today.alert_names, service, scope, query),
    ):
        if len(tried) == MAX_ROUNDS:
            return
        try:
            _require_usable(found.entry, scope)
            recheck = recheck_of(found.entry, today)
        except RefusedError as why:
            _note(incident, found, str(why))
            continue
        if recheck.checks not in tried:
            tried.append(recheck.checks)
            yield _recheck(incident, found, recheck, looked)


def _require_usable(entry: CorpusEntry, scope: Scope) -> None:
    if crosses(entry.environment, scope.environment):
        # Its checks and its fix may name that environment's series and targets.
        raise RefusedError(
            recorded("It happened in %(environment)s.", environment=entry.environment)
        )
    if not _still_proven(entry):
        raise RefusedError(_unproven(entry.incident))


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


def _recheck(
    incident: Incident, found: Resemblance, recheck: Recheck, looked: Looked
) -> Conclusion:
    old, scope, seen = recheck.old, recheck.scope, recheck.seen
    reference = f"incident #{found.entry.incident_id}"
    past_cause = found.entry.cause or recheck.old.summary
    observer = Observer(incident.pk, scope, reference)
    unread = [check for check in recheck.checks if not (seen and is_known(check, seen))]
    results = [*(seen.checks if seen else []), *(run_check(it, observer) for it in unread)]
    all_hold = all(result.outcome == Outcome.HOLDS for result in results)
    figure = _second_opinion(incident, past_cause, results) if all_hold else None
    computed = confidence(results, str(scope.resource), reviewed=True, model_figure=figure)
    if seen and all_hold and (figure is None or figure >= seen.confidence):
        computed = max(computed, Confidence(seen.confidence, seen.reasons), key=lambda it: it.value)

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
    then = recorded("Its cause was: %(cause)s", cause=past_cause[:MAX_QUOTED])
    reasons, proposal = [f"{alike} {then}", *computed.reasons], recheck.proposal
    if proposal and (retired := retired_source(found.entry)):
        proposal = None
        reasons.append(
            recorded("Its fix is that of %(version)s, which is retired.", version=retired)
        )
    return Conclusion(
        source=Diagnosis.Source.SIMILAR,
        summary=readings_in_words(recheck, results, looked),
        advice=seen.advice if seen else "",
        confidence=computed.value,
        resource=scope.resource,
        failure_mode=seen.failure_mode if seen else old.failure_mode,
        reasons=reasons,
        checks=results,
        labels=scope.labels,
        proposal=proposal,
        reference=reference,
        past_incident_id=found.entry.incident_id,
    )


def _second_opinion(
    incident: Incident, past_cause: str, results: list[CheckResult]
) -> float | None:
    opinion = ask_cheap(
        incident.pk,
        _SecondOpinion,
        "compare with a past incident",
        "Give your confidence, from 0 to 1, that today's incident has the past incident's cause.",
        {
            "past_cause": past_cause,
            "today": incident.title,
            "evidence_today": [result.evidence.summary for result in results],
        },
    )
    return opinion.confidence if opinion else None


def _note(incident: Incident, found: Resemblance, reason: str) -> Match:
    defaults = {"similarity": found.similarity, "reason": reason}
    return Match.objects.get_or_create(incident=incident, entry=found.entry, defaults=defaults)[0]
