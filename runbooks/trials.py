"""Tries a runbook's checks on one incident. It plans nothing and moves nothing."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from django.db.models import QuerySet

from aiops.connectors.web_threads import take_place
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor, Role
from incidents.actions import require_access
from incidents.alerts.confinement import out_of_reach, reach_of
from incidents.alerts.models import Alert
from incidents.alerts.scope import leading_alerts, scope_for
from incidents.catalog.reach import Reach
from incidents.catalog.resource import Resource
from incidents.evidence.checks import Check, judge
from incidents.evidence.models import CheckResult, Evidence, Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Scope
from incidents.evidence.replay import Recording, never_recorded
from incidents.investigation.look.explanation import explain
from incidents.investigation.looking import Looked, sight_of
from incidents.investigation.models import Diagnosis, Look
from incidents.models import Incident
from incidents.states import Status
from remediation.models import Execution
from runbooks.by_finding import detects_finding
from runbooks.matching import blamed_scope, detects
from runbooks.per_replica import Targets, for_each_replica
from runbooks.schema import Definition

Reader = Callable[[str, dict[str, object], Scope], Evidence | None]


@dataclass(frozen=True)
class TriedCheck:
    check: Check
    outcome: Outcome
    explanation: str
    evidence: Evidence | None = None
    never_recorded: bool = False


@dataclass(frozen=True)
class Trial:
    incident: Incident
    # The alert that `detect` selects. With None, the checks were tried on the leading one.
    alert: Alert | None
    # What the runbook would blame.
    resource: Resource
    checks: list[TriedCheck] = field(default_factory=list)
    # The failure mode that `detect` selects among those that the look has confirmed.
    finding: str = ""

    @property
    def outcome(self) -> Outcome:
        """Of the checks together."""
        found = {tried.outcome for tried in self.checks}
        return next(o for o in (Outcome.FAILS, Outcome.UNKNOWN, Outcome.HOLDS) if o in found)

    @property
    def would_match(self) -> bool:
        return bool(self.alert or self.finding) and self.outcome == Outcome.HOLDS


def try_checks(
    definition: Definition,
    incident_id: int,
    *,
    actor: Actor,
    live: bool = False,
    on_reading: Callable[[], object] = lambda: None,
) -> Trial:
    """On what was recorded or, with `live`, by running the probes now, which leaves evidence."""
    require_access(incident_id, actor, Role.RESPONDER if live else Role.VIEWER)
    if live:
        take_place()
    incident = Incident.objects.get(pk=incident_id)
    reach = reach_of(actor.team_ids, incident)

    def observe(probe: str, args: dict[str, object], scope: Scope) -> Evidence:
        evidence = Observer(incident_id, scope, actor.name, reach=reach).observe(probe, args)
        on_reading()
        return evidence

    latest = incident.diagnoses.current()
    read = observe if live else within(reach, incident, recording_for(incident, latest)).find
    alerts = leading_alerts(incident)
    look = next(iter(looks_with_its_findings(definition, [incident.pk])), None)
    return best_trial(definition, incident, alerts, read, look)


def within(reach: Reach | None, incident: Incident, recording: Recording) -> Recording:
    """What is out of reach counts as never recorded."""
    withheld = out_of_reach(reach, incident, recording.readings)
    return replace(recording, readings=[it for it in recording.readings if it.pk not in withheld])


def recording_for(incident: Incident, cause: Diagnosis | None) -> Recording:
    return recordings_for([incident], [cause] if cause else [], PROBES)[incident.pk]


def recordings_for(
    incidents: Sequence[Incident], causes: Collection[Diagnosis], probes: Collection[str]
) -> dict[int, Recording]:
    """Of a resolved incident, what was read once its last fix had begun shows the cure."""
    decisive = CheckResult.objects.filter(diagnoses__in=causes)
    ends = {it.pk: it.resolved_at for it in incidents if it.status == Status.RESOLVED}
    fixes = Execution.objects.filter(plan__incident__in=ends).order_by("pk")
    ends |= dict(fixes.values_list("plan__incident", "created_at"))
    prefer = list(decisive.values_list("evidence", flat=True))
    return Recording.of_each({it.pk: ends.get(it.pk) for it in incidents}, prefer, probes)


def detected(definition: Definition, alerts: list[Alert]) -> list[Alert]:
    return [
        alert for alert in alerts if detects(definition.detect, alert.name, alert.matched_labels())
    ]


def looks_with_its_findings(definition: Definition, incident_ids: list[int]) -> QuerySet[Look]:
    """Of each incident, the latest that confirmed one of the runbook's failure modes."""
    modes = definition.detect.failure_modes
    looks = Look.objects.filter(incident__in=incident_ids, confirmed=True, failure_mode__in=modes)
    return looks.order_by("incident", "-pk").distinct("incident")


def best_trial(
    definition: Definition,
    incident: Incident,
    alerts: list[Alert],
    read: Reader,
    look: Look | None = None,
) -> Trial:
    """As the ladder goes: the first alert or finding on which the checks hold, or the likeliest."""
    first = None
    for trial in _trials(definition, incident, alerts, read, look):
        if trial.would_match:
            return trial
        first = first or trial
    scope = blamed_scope(definition, incident, None)
    return first or Trial(incident, None, scope.resource, _checks(definition, scope, read))


def _trials(
    definition: Definition, incident: Incident, alerts: list[Alert], read: Reader, look: Look | None
) -> Iterator[Trial]:
    if look:
        sight = sight_of(look)
        looked = Looked(look, sight, explain(sight), scope_for(incident, next(iter(alerts), None)))
        cause = looked.explanation.cause
        if cause and detects_finding(definition.detect, cause, looked.labels):
            blamed = replace(cause.resource, environment=looked.scope.resource.environment)
            scope = replace(looked.scope, resource=blamed, labels=looked.labels)
            checks = _checks(definition, scope, read, cause.targets)
            yield Trial(incident, None, blamed, checks, cause.failure_mode)
    for alert in detected(definition, alerts):
        scope = blamed_scope(definition, incident, alert)
        yield Trial(incident, alert, scope.resource, _checks(definition, scope, read))


def _checks(
    definition: Definition, scope: Scope, read: Reader, replicas: Sequence[Targets] = ()
) -> list[TriedCheck]:
    try:
        checks = definition.bound(scope).diagnose.checks
    except RefusedError as error:
        return [TriedCheck(c, Outcome.UNKNOWN, str(error)) for c in definition.diagnose.checks]
    aimed = for_each_replica(checks, replicas) if replicas else checks
    return [_tried(check, scope, read) for check in aimed]


def _tried(check: Check, scope: Scope, read: Reader) -> TriedCheck:
    try:
        evidence = read(check.probe, check.args, scope)
    except RefusedError as error:
        return TriedCheck(check, Outcome.UNKNOWN, str(error))
    if evidence is None:
        return TriedCheck(check, Outcome.UNKNOWN, never_recorded(), never_recorded=True)
    return TriedCheck(check, *judge(check, evidence), evidence)
