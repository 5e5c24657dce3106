"""Puts what an integration has found by examining a platform into a look's sight."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aiops.core.language import recorded
from incidents.catalog.resource import Resource
from incidents.evidence.probes.base import Signal
from incidents.investigation.look import wording
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.findings import Finding, Hit, gather
from incidents.investigation.look.question import Alarm, Examination, Reported
from incidents.investigation.look.replicas import Part, Replica
from incidents.investigation.look.sight import Complaint, Sight
from incidents.investigation.look.signs import Harm, Tier, knowledge

_MOST_CAUSES = 20
_MOST_EFFECTS = 30
# With no rule to say how long an alert waited, it is taken to be as long as the usual ones wait.
_LEAD_SECONDS = 1200


def findings_of(cause: Reported, now: float) -> list[Finding]:
    """The cause, and then its effects."""
    if cause.trace:
        # It says where the trouble begins, and whatever is found there may say why.
        return [replace(_finding(cause, now), signals=frozenset({Signal.TRACE}), trace=cause.trace)]
    broken = frozenset(str(it.resource) for it in (cause, *cause.effects))
    first = replace(_finding(cause, now), breaks=broken)
    return [first, *(_finding(it, now) for it in cause.effects[:_MOST_EFFECTS])]


def _finding(reported: Reported, now: float) -> Finding:
    replica = Replica(reported.resource, technologies={reported.runs} - {""})
    replica.family = [replica]
    signals = {Signal.LOG} if reported.logged else set()
    signals |= set() if reported.hearsay else {Signal.STATE}
    part = Part(replica, Clock(np.array([now - 1, now]), now, 1))
    words = {**reported.evidence, **reported.words}
    (found,) = gather(
        [Hit(reported.technology, reported.sign, part, frozenset(signals), None, words)]
    )
    if reported.sequel:
        clauses = {"first": found.sentence, "rest": reported.sequel}
        found = replace(found, sentence=recorded("%(first)s; %(rest)s", **clauses))
    return replace(
        found,
        since=reported.since,
        tier=reported.tier,
        replicas=frozenset({_key(reported.resource)}),
        hosts=reported.hosts,
        labels=dict(reported.labels),
        logged=reported.logged,
        figures={name: wording.shortened(text) for name, text in reported.evidence.items()},
        confirms="alone" if reported.sure else "never",
    )


def _key(resource: Resource) -> str:
    """Stands for all of its replicas."""
    return f"{resource.namespace}/{resource}/"


def is_trouble(cause: Reported) -> bool:
    """It is wrong with no alert to say so."""
    return cause.sure or cause.sign.harm == Harm.BREAKS


def overview(examination: Examination, now: float) -> Sight:
    """All but its causes."""
    risks = (it for it in examination.causes if not is_trouble(it))
    modes = frozenset(sign.failure_mode for sign in knowledge()[examination.technology].signs)
    return Sight(
        now,
        now,
        1,
        complaints=[],
        findings=[findings_of(it, now)[0] for it in risks],
        tried=dict.fromkeys(map(str, examination.read), modes),
        healthy={str(resource): text for resource, text in examination.healthy.items()},
        unread=[("", text) for text in examination.unread],
    )


def joined(sight: Sight, examination: Examination, alarms: Sequence[Alarm]) -> Sight:
    """With the causes in the alerts' namespaces, first those that break what alerts."""
    subjects = [examination.subject_of(alarm) for alarm in alarms]
    if not (examination.technology and (alarms or examination.partial)):
        return sight
    alerting = {_key(it) for it in subjects if it}
    namespaces = {it.namespace for it in (*subjects, *(it.resource for it in alarms)) if it}

    def is_alerting(it: Reported) -> bool:
        return _key(it.resource) in alerting

    found: dict[tuple[Resource, str, str], Finding] = {}
    near = [
        cause
        for cause in examination.causes
        if examination.partial
        or any(
            it.resource.namespace in namespaces or is_alerting(it) for it in (cause, *cause.effects)
        )
    ]
    near.sort(key=lambda cause: not any(map(is_alerting, (cause, *cause.effects))))
    for cause in near[:_MOST_CAUSES]:
        effects = tuple(sorted(cause.effects, key=lambda it: not is_alerting(it)))
        for finding in findings_of(replace(cause, effects=effects), sight.now):
            found.setdefault((finding.resource, finding.failure_mode, finding.sentence), finding)
    rest = overview(examination, sight.now)
    unwell = {it.component for it in (*sight.findings, *found.values())}
    broken = {it.component for it in found.values()}
    related = {str(it) for it in subjects if it}
    related |= set(rest.healthy) if examination.partial else set()
    related |= {name for call in examination.calls if related & set(call) for name in call}
    own_pace = examination.partial or any(it.rule for it in sight.complaints)
    return replace(
        sight,
        lead=max(sight.lead, 0 if own_pace else _LEAD_SECONDS),
        complaints=list(map(_about, sight.complaints, subjects)),
        findings=[*sight.findings, *found.values()],
        seen_calls=sight.seen_calls | examination.calls,
        serving=sight.serving - broken,
        tried=sight.tried | {k: v | sight.tried.get(k, frozenset()) for k, v in rest.tried.items()},
        healthy={k: v for k, v in rest.healthy.items() if k in related - unwell}
        | {k: v for k, v in sight.healthy.items() if k not in broken},
        # No target need be registered to read what has been examined.
        unread=[*(it for it in sight.unread if it[0] not in rest.tried), *rest.unread],
    )


def _about(complaint: Complaint, subject: Resource | None) -> Complaint:
    """An exporter that reports on others is not what its alert is about."""
    if subject is None:
        return complaint
    if str(subject) == str(complaint.resource):
        return replace(complaint, replicas=complaint.replicas | {_key(subject)})
    tier = Tier.MACHINE if subject.node else Tier.SERVICE
    keys, hosts = frozenset({_key(subject)}), frozenset({subject.node} - {""})
    return replace(complaint, resource=subject, replicas=keys, hosts=hosts, tier=tier)
