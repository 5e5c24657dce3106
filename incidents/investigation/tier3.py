"""Tier 3: the ranker's suspects, and an agent that tests hypotheses about them."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from django.db import transaction

from aiops.core import clock
from aiops.core.language import recorded
from aiops.jobs import queue
from incidents import lifecycle
from incidents.alerts.confinement import reach_of
from incidents.evidence.observer import Observer
from incidents.evidence.probes.base import Scope
from incidents.investigation import runs
from incidents.investigation.briefing import brief
from incidents.investigation.conclusions import Conclusion, Passage
from incidents.investigation.conversation import END_WAITS, end_waits
from incidents.investigation.gateway import has_model
from incidents.investigation.investigator import Investigator, support
from incidents.investigation.models import AgentRun, Diagnosis, Hypothesis
from incidents.investigation.suspects import name_suspects, resource_named, verdict
from incidents.models import Incident

Status = Hypothesis.Status
# For a first suspect that stands out. Statistics alone never come near confirming a cause.
RANKER_CONFIDENCE = 0.5


def investigate(
    incident: Incident,
    observer: Observer,
    run: AgentRun | None,
    *,
    knowledge: list[Passage],
    earlier: list[Conclusion],
    threshold: float,
    with_agent: bool = True,
) -> Conclusion | None:
    """None if the agent waits for a person, or if the incident has moved on.

    `run` is the one that this investigation has begun already, if any.
    Only a confirmed cause has a confidence of `threshold` or more.
    """
    if run is None:
        problems = name_suspects(incident, observer.scope)
        if not (with_agent and has_model()):
            return _suspected(incident, observer.scope, problems)
        run = _start(incident, knowledge, earlier)
    # An answer can steer the agent, so from then on it reads only what its author may.
    if steered := run.questions.exclude(confined_to=None).last():
        observer = replace(observer, reach=reach_of(steered.confined_to, incident))
    with suppress(runs.RunOvertakenError):
        Investigator(run, replace(observer, asked_by=runs.AGENT.name), threshold).drive()
    end_waits(incident.pk)
    run.refresh_from_db()
    if run.active or not Incident.objects.filter(pk=incident.pk, version=incident.version).exists():
        return None
    return _concluded(run, incident, observer.scope, threshold)


@transaction.atomic
def _start(incident: Incident, knowledge: list[Passage], earlier: list[Conclusion]) -> AgentRun:
    lifecycle.lock_one(incident.pk)
    queue.hold_lease()
    run = AgentRun(incident=incident, incident_version=incident.version, created_at=clock.now())
    runs.begin(run, incident)
    brief(run, incident, knowledge, earlier)
    run.save()
    if incident.deadline_at:
        # In case its worker dies and the incident is taken over before another comes.
        queue.enqueue(END_WAITS, incident.pk, due_at=incident.deadline_at + timedelta(minutes=1))
    return run


def _suspected(incident: Incident, scope: Scope, notes: list[str]) -> Conclusion:
    suspects = list(incident.suspects.all())
    first = suspects[0] if suspects else None
    return Conclusion(
        source=Diagnosis.Source.RANKER,
        summary=verdict(suspects),
        confidence=RANKER_CONFIDENCE if first and first.stands_out else 0,
        resource=resource_named(first.component, incident, scope.resource)
        if first
        else scope.resource,
        reasons=[
            *(
                recorded("Suspect %(rank)s, %(suspect)s", rank=suspect.rank, suspect=suspect)
                for suspect in suspects
            ),
            *notes,
        ],
        labels=scope.labels,
    )


def _concluded(run: AgentRun, incident: Incident, scope: Scope, threshold: float) -> Conclusion:
    hypotheses = list(run.hypotheses.all())
    best = next((h for h in hypotheses if h.status in (Status.CONFIRMED, Status.BEST_EFFORT)), None)
    ruled_out = [
        recorded("Ruled out, %(component)s: %(verdict)s", component=h.component, verdict=h.verdict)
        for h in hypotheses
        if h.status == Status.REFUTED
    ]
    suspected = _suspected(incident, scope, [run.reason, *ruled_out])
    # A hypothesis that no check supports is a guess, and must not displace the statistics.
    if best is None or not best.confidence or run.outcome == AgentRun.Outcome.CANCELLED:
        summary = f"{suspected.summary} {run.reason}"
        return replace(suspected, summary=summary, reference=str(run), agent_run_id=run.pk)
    confirmed = best.status == Status.CONFIRMED
    titles = {passage["citation"]: passage["title"] for passage in run.briefing["knowledge"]}
    return Conclusion(
        source=Diagnosis.Source.AGENT,
        summary=best.description
        if confirmed
        else recorded("Best effort: %(description)s", description=best.description),
        confidence=best.confidence if confirmed else min(best.confidence, threshold - 0.01),
        resource=resource_named(best.component, incident, scope.resource),
        failure_mode=best.failure_mode,
        fault_domain=best.fault_domain,
        reasons=[
            *filter(None, [best.verdict]),
            *support(best).reasons,
            *(
                recorded(
                    "Drew on: %(title)s (%(citation)s)", title=titles[citation], citation=citation
                )
                for citation in best.citations
            ),
            *(ruled_out if confirmed else suspected.reasons),
        ],
        checks=list(best.checks.select_related("evidence").order_by("pk")),
        labels=scope.labels,
        reference=str(run),
        agent_run_id=run.pk,
    )
