"""Every cause in what a look saw, where no incident says which trouble is meant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from incidents.catalog.resource import Resource
from incidents.investigation.look.examinations import findings_of
from incidents.investigation.look.explanation import Explanation, explain
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.question import Reported
from incidents.investigation.look.sight import Complaint, Sight
from incidents.investigation.look.signs import Harm, Tier


@dataclass(frozen=True)
class Explained:
    """One complaint, with the sight as it is from there."""

    sight: Sight
    explanation: Explanation

    @property
    def complaint(self) -> Complaint:
        return self.sight.complaints[0]

    @property
    def resource(self) -> Resource:
        return (self.explanation.cause or self.complaint).resource

    @property
    def findings(self) -> list[Finding]:
        return [*filter(None, [self.explanation.cause]), *self.explanation.effects]


def identity(finding: Finding) -> tuple[object, ...]:
    """The same in every look that sees it."""
    labels = tuple(sorted(finding.labels.items()))
    return finding.resource.place, finding.component, finding.failure_mode, labels


def explain_all(sights: Sequence[Sight]) -> list[list[Explained]]:
    """For each cause, the complaints that it accounts for, the best explained first."""
    found = [
        _explained(sight, complaint, sight.onset)
        for sight in sights
        for complaint in sight.complaints
    ]
    told = {identity(finding) for it in found for finding in it.findings}
    for sight in sights:
        for finding in _troubles(sight):
            if identity(finding) not in told:
                found.append(_explained(sight, complaint_of(finding), finding.since or sight.now))
                told |= set(map(identity, found[-1].findings))

    groups: dict[object, list[Explained]] = {}
    for it in sorted(found, key=lambda it: (not it.explanation.confirmed, -len(it.findings))):
        cause = it.explanation.cause
        key = identity(cause) if cause else (it.resource.place, str(it.resource))
        # What one complaint took for its cause may follow from another's.
        deeper = (
            known
            for known, group in groups.items()
            if key in {identity(finding) for other in group for finding in other.findings}
        )
        groups.setdefault(next(deeper, key), []).append(it)
    return list(groups.values())


def explain_reported(cause: Reported, now: float) -> Explained:
    """An examination has told it from the other causes already, so it is explained alone."""
    found = findings_of(cause, now)
    sight = Sight(now, cause.since or now, 1, [complaint_of(found[0])], found)
    return Explained(sight, replace(explain(sight), cause=found[0]))


def _explained(sight: Sight, complaint: Complaint, onset: float) -> Explained:
    alone = replace(sight, complaints=[complaint], onset=onset)
    return Explained(alone, replace(explain(alone), second=None))


def _troubles(sight: Sight) -> Iterator[Finding]:
    """The findings that are wrong with no alert to say so, symptoms first."""
    for finding in sorted(sight.findings, key=lambda it: (it.harm != Harm.SYMPTOM, it.depth)):
        busy_machine = finding.tier == Tier.MACHINE and finding.harm == Harm.SLOWS
        doubtful = finding.harm in (Harm.RISK, Harm.SLOWS) and finding.confirms != "alone"
        if not (finding.harm == Harm.CHANGE or busy_machine or doubtful):
            yield finding


def complaint_of(finding: Finding) -> Complaint:
    return Complaint(
        finding.failure_mode,
        finding.resource,
        finding.labels,
        finding.replicas,
        finding.hosts,
        finding.tier,
        failure_mode=finding.failure_mode,
    )
