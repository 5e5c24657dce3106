"""Runs the ranker on an incident, and keeps its suspects with a chart for each."""

from dataclasses import replace

import numpy as np
from django.db import transaction

from aiops.audit import trail
from aiops.core import clock, rows
from aiops.core.language import recorded
from aiops.core.redaction import redact, redact_json
from aiops.core.roles import Actor
from incidents import lifecycle
from incidents.catalog.models import Host, Target
from incidents.catalog.resource import Resource
from incidents.context import IncidentContext
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Scope, Signal
from incidents.evidence.replay import current_recording
from incidents.investigation.models import Suspect
from incidents.investigation.ranker.case import Series
from incidents.investigation.ranker.live import LiveCase, live_case, read_logs, read_traces
from incidents.investigation.ranker.scoring import Ranked, rank
from incidents.models import Incident

RANKER = Actor("ranker")
MOST_SUSPECTS = 5
_MOST_LOGS = 8
# Below this, a score is made of hints alone.
LEAST_SCORE = 0.5


def name_suspects(incident: Incident, scope: Scope) -> list[str]:
    """Replace the incident's suspects. Returns what could not be read."""
    if recording := current_recording():
        _copy_suspects(recording.incident_id, incident)
        return []
    live = live_case(incident, scope)
    read_traces(live, scope)
    read_logs(live, [each.service for each in rank(live.case).services[:_MOST_LOGS]], scope)
    ranking = rank(live.case)
    measured = [each for each in ranking.services[:MOST_SUSPECTS] if each.score >= LEAST_SCORE]
    candidates = IncidentContext.model_validate(incident.context).candidates
    alerting = [Ranked(c.name, 0, " ".join(c.reasons), None) for c in candidates]
    # The ranker scores only services, so a machine that triage puts first stays first.
    machine_first = bool(candidates) and not candidates[0].resource.service
    leading = alerting[:1] if machine_first and not ranking.sure else []
    listed: dict[str, Ranked] = {}
    for each in (*leading, *measured, *alerting):
        listed.setdefault(each.service, each)
    with transaction.atomic():
        lifecycle.lock_one(incident.pk)
        suspects = [
            Suspect(
                incident=incident,
                rank=place,
                component=redact(each.service),
                score=round(each.score, 2),
                reason=redact(each.reason),
                stands_out=ranking.sure and place == 1,
                evidence=_chart(incident, live, each, [*listed, live.case.alert_service]),
            )
            for place, each in enumerate(list(listed.values())[:MOST_SUSPECTS], start=1)
        ]
        summary = " ".join([verdict(suspects), *live.problems])
        with rows.together():
            rows.write("DELETE FROM investigation_suspect WHERE incident_id = %s", [incident.pk])
            rows.insert(suspects)
            trail.record(
                trail.Kind.INVESTIGATION, "ranked", RANKER, summary, incident_id=incident.pk
            )
    return [redact(problem) for problem in live.problems]


def verdict(suspects: list[Suspect]) -> str:
    if suspects and suspects[0].stands_out:
        return recorded(
            "%(component)s stands out: %(reason)s.",
            component=suspects[0].component,
            reason=suspects[0].reason,
        )
    names = ", ".join(suspect.component for suspect in suspects)
    return recorded(
        "Not sure: nothing stands out. Suspects: %(names)s.", names=names or recorded("none")
    )


def _copy_suspects(recorded_id: int | None, incident: Incident) -> None:
    """The metrics behind a ranking are not recorded, so a replay gets the ranking itself."""
    if recorded_id != incident.pk:
        incident.suspects.all().delete()
        for suspect in Suspect.objects.filter(incident=recorded_id or 0):
            suspect.pk, suspect.incident = None, incident
            suspect.save()


def _chart(incident: Incident, live: LiveCase, of: Ranked, beside: list[str]) -> Evidence | None:
    """The metric that tells most against the suspect, with that of its callees and rivals."""
    case = live.case
    if of.series not in live.queries:
        return None
    callees = sorted(callee for caller, callee in case.calls if caller == of.service)
    services = dict.fromkeys([of.service, *beside, *callees])
    shown = [s for name in services if (s := Series(name, of.series.metric)) in live.queries]
    sampled = np.isfinite(case.values).any(axis=1)
    lines = [
        {
            "label": f"{series.service} {series.metric}",
            "points": [
                [at, value if np.isfinite(value) else None]
                for at, value in zip(
                    case.times[sampled].tolist(),
                    case.values[sampled, case.series.index(series)].tolist(),
                    strict=True,
                )
            ],
        }
        for series in shown[: MOST_SUSPECTS + 1]
    ]
    return Evidence.objects.create(
        incident=incident,
        at=clock.now(),
        probe=RANKER.name,
        signal=Signal.METRIC,
        component=redact(of.service),
        asked_by=RANKER.name,
        query=redact(live.queries[of.series]),
        summary=redact(f"{of.service}: {of.reason}"),
        shape=Evidence.Shape.CHART,
        data=redact_json({"series": lines}),
    )


def resource_named(component: str, incident: Incident, here: Resource) -> Resource:
    """What `component` is, in the incident's own cluster and namespace."""
    alerting = [c.resource for c in IncidentContext.model_validate(incident.context).candidates]
    if found := next((each for each in (here, *alerting) if str(each) == component), None):
        return replace(found, environment=here.environment)
    machine = Resource(here.cluster, environment=here.environment)
    if Target.objects.filter(service="", node=component).exists():
        return replace(machine, node=component)
    if any(
        rows.exists()
        for rows in (Host.objects.filter(name=component), Target.objects.filter(host=component))
    ):
        return replace(machine, host=component)
    return here.beside(component)
