"""Moves a past incident's cause to today's resource, unless today's findings speak against it."""

from dataclasses import dataclass, replace

from pydantic import ValidationError

from aiops.core.errors import RefusedError
from aiops.core.language import labelled, recorded, recorded_failure_mode
from aiops.core.types import JsonObject
from incidents.catalog.resource import Resource
from incidents.evidence.checks import Check
from incidents.evidence.models import CheckResult, Outcome
from incidents.evidence.probes.base import Scope
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.finding_probe import FindingProbe
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.telling import sentence
from incidents.investigation.looking import Looked, finding_of
from incidents.investigation.models import Diagnosis
from learning.models import CorpusEntry
from learning.retargeting import retarget
from learning.symptoms import same_failure, same_symptom
from remediation.actions import catalogue
from remediation.planning.proposals import Proposal, every_step
from runbooks.per_replica import Targets, aimed, for_each_replica, for_no_replica, unaimed

_MOST_READINGS_TOLD = 3


@dataclass(frozen=True)
class Today:
    looked: Looked
    alert_names: list[str]
    # The look's conclusion, if it has confirmed a mechanism that no person disputes.
    settled: Conclusion | None


@dataclass(frozen=True)
class Recheck:
    old: Diagnosis
    scope: Scope
    checks: list[Check]
    proposal: JsonObject | None
    # Today's counterpart of what the look had found then.
    finding: Finding | None
    # Set where that is the cause which today's look has confirmed.
    seen: Conclusion | None


def recheck_of(entry: CorpusEntry, today: Today) -> Recheck:
    """Raises RefusedError, with the reason, if the entry cannot be today's cause."""
    if (old := entry.diagnosis) is None:
        raise _no_checks()
    then, looked = finding_of(entry.look) if entry.look else None, today.looked
    cause, blamed_it = looked.explanation.cause, bool(then and then.component == old.component)
    if today.settled and cause and then and blamed_it and _alike(then, cause):
        return _moved(entry, old, today.settled.resource, today, then, cause)
    if not same_symptom(today.alert_names, entry.alert_names):
        raise RefusedError(
            recorded("Its words are similar, but its alerts are about something else.")
        )
    blamed = _counterpart(old.resource, entry, looked.scope.resource)
    now = _found_again(then, entry, looked) if then else None
    if cause and today.settled:
        if then:
            the_same = now is cause
        else:
            worded_alike = old.failure_mode and same_failure(old.failure_mode, cause.failure_mode)
            the_same = bool(worded_alike) and str(blamed) == cause.component
        if not the_same:
            raise RefusedError(
                recorded(
                    "Today the look has confirmed another cause: “%(mode)s” on %(component)s.",
                    mode=recorded_failure_mode(cause.failure_mode),
                    component=cause.component,
                )
            )
        now = cause
    if now and now.component == str(blamed):
        blamed = replace(now.resource, environment=looked.scope.resource.environment)
    return _moved(entry, old, blamed, today, then, now)


def readings_in_words(recheck: Recheck, results: list[CheckResult], looked: Looked) -> str:
    """What was read today. The past incident's own words may be false of it."""
    if recheck.seen:
        return recheck.seen.summary
    if recheck.finding:
        return sentence(recheck.finding, looked.sight.now)
    told = []
    for result in (it for it in results if it.evidence.summary):
        evidence, name = result.evidence, result.definition.get("name", "")
        # Such a summary gives only a figure. The check's name says of what.
        bare = evidence.query and not evidence.target and evidence.probe != FindingProbe.name
        told.append(
            labelled(name or evidence.query, evidence.summary) if bare else evidence.summary
        )
    return recorded(
        "%(service)s shows the same signs as in an earlier incident. %(readings)s",
        service=str(recheck.scope.resource) or recorded("This incident"),
        readings=" ".join(list(dict.fromkeys(told))[:_MOST_READINGS_TOLD]),
    )


def _alike(then: Finding, now: Finding) -> bool:
    return (then.failure_mode, then.technology) == (now.failure_mode, now.technology)


def _counterpart(then: Resource, entry: CorpusEntry, alerting: Resource) -> Resource:
    if str(then) == str(entry.resource):
        return alerting
    if str(entry.resource) != str(alerting):
        # It was a dependency of another service, which says nothing about this one's.
        raise _no_checks()
    return then


def _found_again(then: Finding, entry: CorpusEntry, looked: Looked) -> Finding:
    name, found = str(_counterpart(then.resource, entry, looked.scope.resource)), looked.explanation
    for now in (*filter(None, [found.cause]), *found.effects, *found.others):
        if now.component == name and now.failure_mode == then.failure_mode:
            return now
    raise RefusedError(
        recorded(
            "Then the look found “%(mode)s”, which it does not find on %(component)s today.",
            mode=recorded_failure_mode(then.failure_mode),
            component=name,
        )
    )


def _moved(
    entry: CorpusEntry,
    old: Diagnosis,
    blamed: Resource,
    today: Today,
    then: Finding | None,
    now: Finding | None,
) -> Recheck:
    looked, on_it = today.looked, bool(now and now.component == str(blamed))
    seen = today.settled if on_it else None
    unwell: tuple[Targets, ...] = now.targets if now and on_it else ()
    # With no finding of then, its targets are taken for those of today's replicas.
    were_unwell = then.targets if then and on_it else unwell
    held = old.decisive_checks.filter(outcome=Outcome.HOLDS).order_by("pk")
    try:
        general = for_no_replica([Check(**each.definition) for each in held], were_unwell)
        checks = [Check(**retarget(it.model_dump(), old.resource, blamed)) for it in general]
    except ValidationError:
        raise _no_checks() from None
    if not checks and not (seen and then):
        raise _no_checks()
    proposal = _fix_of(entry, were_unwell)
    if proposal and then and now and not on_it and then.targets != now.targets:
        # It may name the replica of a dependency that was unwell then, and is well today.
        proposal = None
    if proposal:
        moved = retarget(proposal.model_dump(mode="json"), old.resource, blamed)
        proposal = aimed(Proposal.model_validate(moved), unwell)
    labels = looked.scope.labels | (now.labels if now and on_it else {})
    return Recheck(
        old,
        replace(looked.scope, resource=blamed, labels=labels),
        for_each_replica(checks, unwell),
        proposal.model_dump(mode="json") if proposal else None,
        now,
        seen,
    )


def _fix_of(entry: CorpusEntry, replicas: tuple[Targets, ...]) -> Proposal | None:
    if not entry.proposal:
        return None
    # Whatever it was then, coming from a past incident makes it no reviewed runbook.
    plain = {"runbook": "", "runbook_version": None, "trusted": False}
    try:
        proposal = Proposal.model_validate(entry.proposal | plain)
    except ValidationError:
        # The integration of one of its probes has been removed since.
        return None
    steps = every_step([*proposal.steps, *proposal.rollback])
    if any(step.action and step.action not in catalogue() for step in steps):
        return None
    return unaimed(proposal, replicas)


def _no_checks() -> RefusedError:
    return RefusedError(recorded("It has no checks that can be run on this resource."))
