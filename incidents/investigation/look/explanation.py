"""Which finding is the cause. A pure function of findings, topology and times."""

from dataclasses import dataclass, field, replace

from incidents.investigation.look.confirmation import Proof, own
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.links import Case, Tie
from incidents.investigation.look.relations import (
    BAD_RELEASE,
    NEW_ERROR,
    OWN_STATE,
    RECONFIGURED,
    RESTARTED,
    SLOW,
    is_hint,
)
from incidents.investigation.look.sight import Sight
from incidents.investigation.look.signs import Harm, Tier

_WEIGHT = {Harm.BREAKS: 6, Harm.SLOWS: 3, Harm.RISK: 3, Harm.CHANGE: 2, Harm.SYMPTOM: 0}
_WEIGHT_OF_MODE = {BAD_RELEASE: 5.5, NEW_ERROR: 2.5, RESTARTED: 0.5}
_FLAPPING_SECONDS = 300


@dataclass(frozen=True)
class Explanation:
    cause: Finding | None = None
    confirmed: bool = False
    # The kinds of evidence that point at the cause.
    signals: frozenset[str] = frozenset()
    # Another fault that is as closely tied to the alerts.
    second: Finding | None = None
    # What follows from the cause, and what else was found.
    effects: list[Finding] = field(default_factory=list)
    others: list[Finding] = field(default_factory=list)
    # Of `others`, those that were so long before.
    old: list[Finding] = field(default_factory=list)
    # More than a guess leads from an alert to the cause: a known call, or a measured symptom.
    traced: bool = False
    # A change in a client that may have brought the cause about, which is then not confirmed.
    suspect: Finding | None = None


def explain(sight: Sight) -> Explanation:
    return _Choice(Case(sight)).explanation()


class _Choice:
    def __init__(self, case: Case) -> None:
        self.case, self.sight, self.found = case, case.sight, case.found
        self.alerts, self.links, self.is_old = case.alerts, case.links, case.is_old

    def _reach(self) -> dict[int, Tie]:
        """How firmly each finding is tied to an alert."""
        alerting = {key for complaint in self.sight.complaints for key in complaint.replicas}
        ties = dict.fromkeys(self.alerts, Tie.KNOWN)
        unanswered = len(self.found) > len(self.sight.findings)
        for index, finding in enumerate(self.sight.findings):
            if finding.replicas & alerting and not self.is_old(index) and index not in ties:
                if finding.harm == Harm.SYMPTOM or (
                    finding.harm == Harm.BREAKS and finding.confirms != "never"
                ):
                    ties[index] = Tie.GUESSED
                elif finding.harm == Harm.RISK and finding.since and unanswered:
                    # Nothing tells what the alert is about, and this has begun with it.
                    ties[index] = Tie.GUESSED
        changed = True
        while changed:
            changed = False
            for (a, b), link in self.links.items():
                if (tie := min(link, ties.get(b, Tie.NONE))) > ties.get(a, Tie.NONE):
                    ties[a], changed = tie, True
        return ties

    def _coinciding(self) -> list[int]:
        """For an alert that nothing leads to: what broke or changed then, in it or a caller."""
        alerts = [self.found[i] for i in self.alerts]
        monitors = [
            index
            for index, it in enumerate(self.sight.findings)
            if (it.tier, it.harm) == (Tier.MONITORING, Harm.CHANGE) and not self.is_old(index)
        ]
        # Series that are missing are first of all the doing of what should have scraped them.
        if monitors and any("absent" in it.rule for it in self.sight.complaints):
            return monitors
        return [
            index
            for index, it in enumerate(self.sight.findings)
            if it.since is not None and not self.is_old(index)
            if (it.harm == Harm.BREAKS and not it.downstream)
            or it.failure_mode in (BAD_RELEASE, RECONFIGURED)
            if any(
                it.component == alert.component or self.case.depends(it, alert) for alert in alerts
            )
        ]

    def _earlier(self) -> list[int]:
        """Failing that, what broke below it minutes before: an alert that flaps begins anew."""
        alerts = [self.found[i] for i in self.alerts]
        return [
            index
            for index, it in enumerate(self.sight.findings)
            if it.since is not None and it.since > self.case.onset - _FLAPPING_SECONDS
            if (it.harm, it.confirms, it.tier) == (Harm.BREAKS, "alone", Tier.BACKEND)
            if it.signals & OWN_STATE and any(self.case.depends(alert, it) for alert in alerts)
        ]

    def _affinity(self, fault: Finding) -> int:
        """With no calls known: 1 if it looks like the alerting service's, -1 if like another's."""
        theirs = self.case.failing & fault.clients
        alerting = {str(it.resource) for it in self.sight.complaints}
        return 0 if not theirs else 1 if theirs & alerting else -1

    def _score(self, index: int, tie: Tie) -> float:
        finding, effects = self.found[index], [self.found[i] for i in self.case.effects(index)]
        symptoms = [it for it in (finding, *effects) if it.harm == Harm.SYMPTOM]
        score = _WEIGHT_OF_MODE.get(finding.failure_mode, _WEIGHT[finding.harm])
        if finding.harm == Harm.SLOWS and any(it.failure_mode == SLOW for it in symptoms):
            score += 2
        # Traces have followed the requests, where other symptoms only coincide with them.
        score += 2.5 * bool(finding.trace)
        logged = [it for it in own(finding, effects) if it.logged and it.failure_mode != NEW_ERROR]
        score += 2 * bool(logged)
        if not is_hint(finding):
            score += bool(finding.signals & OWN_STATE) + 0.3 * finding.depth
        if tie == Tie.GUESSED:
            score += 2 * self._affinity(finding)
        score += 0.7 * min(len({it.component for it in symptoms}), 3)
        score += 0.4 * any(it.component == finding.component for it in symptoms)
        score += 1 if index in self.alerts else -2.5 * (finding.tier == Tier.MACHINE)
        score -= 1.5 * (tie == Tie.GUESSED) + 2 * (
            finding.tier == Tier.PROBER and finding.depth == 1
        )
        if finding.since is not None and index not in self.alerts:
            score -= min(abs(finding.since - self.case.onset) / self.sight.lead, 1)
        return score

    def explanation(self) -> Explanation:
        ties, count = self._reach(), len(self.sight.findings)
        tied = [i for i in ties if i < count and not self.is_old(i)]
        if not tied:
            ties |= dict.fromkeys(tied := self._coinciding() or self._earlier(), Tie.GUESSED)
        # A hint displaces only a symptom, and a guess does not displace what the alert shows.
        explained = {
            b
            for (a, b), link in self.links.items()
            if (
                link == Tie.KNOWN
                or self.found[b].harm == Harm.SYMPTOM
                or not is_hint(self.found[a])
            )
            # Services that call each other explain each other, and neither is displaced.
            and (b, a) not in self.links
        }
        roots = [i for i in tied if i not in explained] or tied
        if any(i in self.alerts and not is_hint(self.found[i]) for i in roots):
            roots = [i for i in roots if ties[i] == Tie.KNOWN or not is_hint(self.found[i])]
        best = max(roots, key=lambda i: (self._score(i, ties[i]), -i), default=None)
        effects = self.case.effects(best) if best is not None else set()
        rest = [i for i in range(count) if i != best and i not in effects]
        rest.sort(key=lambda i: -_WEIGHT[self.found[i].harm])
        found = Explanation(
            effects=[self.found[i] for i in sorted(effects) if i < count],
            others=[self.found[i] for i in rest if not self.is_old(i)],
            old=[
                self.found[i] for i in rest if self.is_old(i) and self.found[i].harm != Harm.CHANGE
            ],
        )
        if best is None:
            return found
        cause = self.found[best]
        unmeasured = {self.found[i].component for i in effects} - self.sight.serving
        proof = Proof(cause, found.effects, best in self.alerts, bool(unmeasured), self.sight.lead)
        suspect = next((it for it in found.others if self.case.as_client(it, cause)), None)
        # A mere risk is seldom the whole truth about a thing that is also broken.
        doubted = cause.harm == Harm.RISK and any(
            it.harm == Harm.BREAKS and it.replicas & cause.replicas and not is_hint(it)
            for it in found.others
        )
        rivals = [
            i for i in roots if i in rest and ties[i] >= ties[best] and self._stands_alone(i, best)
        ]
        second = max(rivals, key=lambda i: self._score(i, ties[i]), default=None)
        return replace(
            found,
            second=None if second is None else self.found[second],
            cause=cause,
            confirmed=ties[best] == Tie.KNOWN and not (suspect or doubted) and proof.holds(),
            signals=proof.signals,
            # Of two faults that fit a guess, each may be another service's.
            traced=ties[best] == Tie.KNOWN
            or (second is None and any(i in self.alerts for i in effects if i < count)),
            suspect=suspect,
        )

    def _stands_alone(self, index: int, best: int) -> bool:
        one, cause = self.found[index], self.found[best]
        sure = one.confirms == "alone" and one.signals & OWN_STATE and one.since is not None
        apart = one.component != cause.component and one.failure_mode != cause.failure_mode
        return bool(sure and apart and one.harm == Harm.BREAKS)
