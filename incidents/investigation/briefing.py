"""Everything that a model is shown about an incident."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace

from django.db.models import Q

from aiops.audit import trail
from aiops.audit.models import AuditEntry
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.redaction import redact, redact_json
from aiops.core.types import JsonObject
from incidents.alerts.confinement import Withheld
from incidents.alerts.scope import leading_alerts
from incidents.alerts.triage.ranking import reachable
from incidents.catalog.environments import crosses
from incidents.catalog.models import Target
from incidents.catalog.reach import Reach
from incidents.catalog.topology import load_topology
from incidents.context import IncidentContext
from incidents.evidence.models import CheckResult
from incidents.evidence.probes import PROBES
from incidents.investigation.compression import excerpt
from incidents.investigation.conclusions import Conclusion, Passage
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.signs import Harm
from incidents.investigation.looking import LOOK, sight_of
from incidents.investigation.models import AgentRun, Hypothesis, Look
from incidents.models import Incident

MOST_ALERTS = 5
MOST_INHERITED = 8
_MOST_FINDINGS = 10
# The parts of a briefing that are for code, and that the model is not shown.
_FINDINGS, _PROBES, _HEALTHY = _FOR_CODE = "findings", "probes", "healthy"
_MOST_TARGETS = 60
_MOST_NOTES = 12
_LONGEST_QUERY = 400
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
    look = incident.looks.order_by("pk").last()
    # Its sentences speak of every team's services.
    told = look if reach is None else None
    names |= {told.component} - {""} if told else set()
    topology = load_topology(*incident.resource.place)
    beneath = reachable(names, topology.callees) if reach is None else set()
    near = [call for call in topology.calls if not names.isdisjoint(call) or call[0] in beneath]
    edges = sorted(near, key=lambda call: (names.isdisjoint(call), call))[:_MOST_ROWS]
    alerts = leading_alerts(incident, MOST_ALERTS)
    instances = {alert.resource.instance for alert in alerts}
    targets = targets_of(incident.environment, names, edges, instances)
    history = AuditEntry.objects.filter(_HISTORY, incident_id=incident.pk).order_by("-id")
    refuted = Hypothesis.objects.filter(run__incident=incident, status=Hypothesis.Status.REFUTED)
    pinned = CheckResult.objects.filter(evidence__incident=incident).exclude(pinned_by="")
    withheld = Withheld.beyond(reach, incident)
    pinned = pinned.exclude(evidence__in=withheld.ids)
    query = next((s.evidence.query for s in suspects if s.evidence), "")
    briefing = {
        "incident": {
            "title": incident.title,
            "description": incident.description,
            "severity": incident.severity,
            "status": incident.status,
        },
        "alerts": [
            {
                "name": alert.name,
                "status": alert.status,
                "since": f"{alert.starts_at:%H:%M:%S}",
                "labels": alert.labels,
                "annotations": alert.annotations,
            }
            for alert in alerts
        ],
        "look": _account(told) if told else {},
        "suspects_by_statistics": [
            {"component": s.component, "score": s.score, "why": s.reason} for s in suspects
        ],
        "query_behind_first_suspect": query if len(query) <= _LONGEST_QUERY else "",
        "calls": [f"{caller} -> {callee}" for caller, callee in edges],
        "targets": by_component(targets),
        "changes": [f"{c.at:%H:%M:%S} {c.service}: {c.summary}" for c in context.changes],
        "tried_without_confirmation": [
            # The first reason says only why it was tried.
            {"cause": it.summary, "why": it.reasons[1:] or it.reasons}
            for it in earlier
        ],
        "ruled_out": [f"{h.component}: {h.description} ({h.verdict})" for h in refuted[:10]],
        "earlier_diagnoses": [
            {"cause": withheld.text(diagnosis.summary), "confirmed": diagnosis.confirmed}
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
    run.briefing[_PROBES] = working_probes(targets)
    run.briefing[_HEALTHY] = _wholly_healthy(look) if look else []
    run.excerpts = _inherited(run, incident, withheld, look)


def working_probes(targets: Sequence[Target]) -> list[str]:
    reading = Connection.objects.filter(access=Connection.Access.READ)
    connected = set(reading.values_list("kind", flat=True))
    return [name for name, it in PROBES.items() if it.can_work(targets, connected)]


def for_the_model(run: AgentRun) -> JsonObject:
    shown = {key: part for key, part in run.briefing.items() if key not in _FOR_CODE}
    return {"now": f"{clock.now():%Y-%m-%d %H:%M:%S} UTC"} | shown


def offered_probes(run: AgentRun) -> Collection[str]:
    return run.briefing.get(_PROBES, PROBES)


def found_healthy(run: AgentRun) -> list[str]:
    return run.briefing.get(_HEALTHY, [])


def earlier_conclusions(run: AgentRun) -> list[Conclusion]:
    """What tiers 1 and 2 had found, and not confirmed, when the run began."""
    return list(map(Conclusion.from_json, run.briefing.get(_FINDINGS, [])))


def _redacted(conclusion: Conclusion) -> Conclusion:
    return replace(
        conclusion, summary=redact(conclusion.summary), reasons=redact_json(conclusion.reasons)
    )


def targets_of(
    environment: str, names: set[str], edges: list[tuple[str, str]], instances: set[str]
) -> list[Target]:
    """Those of `names` first, and then their neighbours'."""
    every = names.union(*edges)
    serving = Q(service__in=every) | Q(host__in=every) | Q(node__in=every)
    # An exporter is of no service, and is known by the address that alerts.
    serving |= Q(service="", instance__in=instances - {""})
    found = Target.objects.filter(serving).select_related("connection")
    here = [target for target in found if not crosses(target.environment, environment)]
    return sorted(here, key=lambda target: target.component not in names)[:_MOST_TARGETS]


def by_component(targets: list[Target]) -> list[str]:
    listed = defaultdict(list)
    for target in targets:
        kind = target.connection.kind if target.kind == Target.Kind.DATABASE else target.kind
        where = f" on {target.host}" if target.host and target.host not in target.name else ""
        listed[target.component].append(f"{target.name} ({kind}{where})")
    return [f"{component}: {', '.join(its)}" for component, its in listed.items()]


def _account(look: Look) -> JsonObject:
    """What its findings, which are among the evidence, do not say."""

    def notes(key: str) -> list[str]:
        return [note["text"] for note in look.account[key][:_MOST_NOTES]]

    return {
        "likeliest": f"{look.component}: {look.failure_mode}" if look.component else "",
        "confirmed": look.confirmed,
        "long_before_the_incident": [it.sentence for it in explain(sight_of(look)).old[:4]],
        "found_healthy": notes("healthy"),
        "could_not_read": notes("unread"),
    }


def _wholly_healthy(look: Look) -> list[str]:
    """The look also lists the well replicas of a service that has an unwell one."""
    sight = sight_of(look)
    old = explain(sight).old
    unwell = {it.component for it in sight.findings if it.harm != Harm.CHANGE and it not in old}
    return sorted(sight.healthy.keys() - unwell)


def _inherited(
    run: AgentRun, incident: Incident, withheld: Withheld, look: Look | None
) -> JsonObject:
    evidence = withheld.evidence(incident.evidence.order_by("-id"))
    if run.incident_version is not None:
        # Only probes of this very investigation: what held before a relapse proves nothing now.
        evidence = evidence.filter(at__gte=incident.status_since, error="").exclude(probe="ranker")
    # The look stores its likeliest cause first.
    findings = evidence.filter(asked_by=LOOK.name, at=look.at) if look else evidence.none()
    findings = findings.order_by("id")[:_MOST_FINDINGS]
    others = evidence.exclude(asked_by=LOOK.name)[:MOST_INHERITED]
    return {str(each.pk): excerpt(each) for each in (*findings, *others)}
