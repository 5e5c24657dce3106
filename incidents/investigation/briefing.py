"""Everything that a model is shown about an incident."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from django.db.models import Q

from aiops.audit import trail
from aiops.audit.models import AuditEntry
from aiops.core import clock
from aiops.core.redaction import redact, redact_json
from aiops.core.types import JsonObject
from incidents.alerts.confinement import Withheld, out_of_reach
from incidents.alerts.scope import leading_alerts
from incidents.catalog.environments import crosses
from incidents.catalog.models import Target
from incidents.catalog.reach import Reach
from incidents.catalog.topology import load_topology
from incidents.context import IncidentContext
from incidents.evidence.models import CheckResult
from incidents.investigation.compression import excerpt
from incidents.investigation.conclusions import Conclusion, Passage
from incidents.investigation.models import AgentRun, Hypothesis
from incidents.models import Incident

MOST_ALERTS = 5
MOST_INHERITED = 8
# The part of a briefing that is for the ladder, and that the model is not shown.
_FINDINGS = "findings"
_MOST_ROWS = 30
_MOST_HISTORY = 10
_LONGEST_PASSAGE = 1000
# What happened to the incident, without the bookkeeping.
_HISTORY = Q(kind__in=[trail.Kind.RESPONSE, trail.Kind.ACTION, trail.Kind.VERIFICATION]) | Q(
    event__in=["fact_corrected", "rca_rejected"]
)


def brief(
    run: AgentRun,
    incident: Incident,
    knowledge: Sequence[Passage],
    earlier: Sequence[Conclusion] = (),
    reach: Reach | None = None,
) -> None:
    """Fill in what stays the same from round to round."""
    context = IncidentContext.model_validate(incident.context)
    suspects = list(incident.suspects.select_related("evidence"))
    names = {str(incident.resource), *context.services, *(s.component for s in suspects)} - {""}
    calls = load_topology(*incident.resource.place).calls
    edges = sorted(call for call in calls if not names.isdisjoint(call))[:_MOST_ROWS]
    names.update(*edges)
    serving = Target.objects.filter(Q(service__in=names) | Q(host__in=names) | Q(node__in=names))
    targets = [
        target for target in serving if not crosses(target.environment, incident.environment)
    ]
    history = AuditEntry.objects.filter(_HISTORY, incident_id=incident.pk).order_by("-id")
    refuted = Hypothesis.objects.filter(run__incident=incident, status=Hypothesis.Status.REFUTED)
    pinned = CheckResult.objects.filter(evidence__incident=incident).exclude(pinned_by="")
    withheld = Withheld(frozenset(out_of_reach(reach, incident, incident.evidence.defer("data"))))
    pinned = pinned.exclude(evidence__in=withheld.ids)
    briefing = {
        "incident": {
            "title": incident.title,
            "description": incident.description,
            "severity": incident.severity,
            "status": incident.status,
            "now": f"{clock.now():%Y-%m-%d %H:%M:%S} UTC",
        },
        "alerts": [
            {
                "name": alert.name,
                "status": alert.status,
                "since": f"{alert.starts_at:%H:%M:%S}",
                "labels": alert.labels,
                "annotations": alert.annotations,
            }
            for alert in leading_alerts(incident, MOST_ALERTS)
        ],
        "suspects_by_statistics": [
            {"component": s.component, "score": s.score, "why": s.reason} for s in suspects
        ],
        "query_behind_first_suspect": next((s.evidence.query for s in suspects if s.evidence), ""),
        "calls": [f"{caller} -> {callee}" for caller, callee in edges],
        "targets": [f"{t.name} ({t.kind}) of {t.resource}" for t in targets[:_MOST_ROWS]],
        "changes": [f"{c.at:%H:%M:%S} {c.service}: {c.summary}" for c in context.changes],
        "tried_without_confirmation": [
            {"cause": conclusion.summary, "why": conclusion.reasons} for conclusion in earlier
        ],
        "ruled_out": [f"{h.component}: {h.description} ({h.verdict})" for h in refuted[:10]],
        "earlier_diagnoses": [
            {"cause": diagnosis.summary, "confirmed": diagnosis.confirmed}
            for diagnosis in incident.diagnoses.order_by("-id")[:2]
        ],
        "checks_pinned_by_people": [str(result) for result in pinned.order_by("-id")[:5]],
        "history_newest_first": [f"{e.actor}: {e.summary}" for e in history[:_MOST_HISTORY]],
        "knowledge": [asdict(passage) for passage in knowledge],
    }
    run.briefing = redact_json(briefing)
    for passage in run.briefing["knowledge"]:
        passage["text"] = passage["text"][:_LONGEST_PASSAGE]
    run.briefing[_FINDINGS] = [_redacted(conclusion).as_json() for conclusion in earlier]
    run.excerpts = _inherited(run, incident, withheld)


def for_the_model(run: AgentRun) -> JsonObject:
    return {key: part for key, part in run.briefing.items() if key != _FINDINGS}


def earlier_conclusions(run: AgentRun) -> list[Conclusion]:
    """What tiers 1 and 2 had found, and not confirmed, when the run began."""
    return list(map(Conclusion.from_json, run.briefing.get(_FINDINGS, [])))


def _redacted(conclusion: Conclusion) -> Conclusion:
    return replace(
        conclusion, summary=redact(conclusion.summary), reasons=redact_json(conclusion.reasons)
    )


def _inherited(run: AgentRun, incident: Incident, withheld: Withheld) -> JsonObject:
    evidence = withheld.evidence(incident.evidence.order_by("-id"))
    if run.incident_version is not None:
        # Only probes of this very investigation: what held before a relapse proves nothing now.
        evidence = evidence.filter(at__gte=incident.status_since, error="").exclude(probe="ranker")
    return {str(each.pk): excerpt(each) for each in evidence[:MOST_INHERITED]}
