"""Which finding is the cause. A pure function of findings, topology and times."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache

from incidents.investigation.look.complaints import answers, as_symptom
from incidents.investigation.look.conditions import is_old
from incidents.investigation.look.confirmation import Proof, own
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.relations import (
    BAD_RELEASE,
    FAILING,
    IDLE,
    MISCONFIGURED,
    NEW_ERROR,
    OWN_STATE,
    RECONFIGURED,
    RESTARTED,
    SLOW,
    bears_out,
    dies_of,
    follows_by_trace,
    is_deeper,
    is_hint,
    is_outside,
    may_bring_on,
    on_another_disk,
    reachable,
    says_only_who_changed,
)
from incidents.investigation.look.sight import Sight
from incidents.investigation.look.signs import Harm, Tier

_WEIGHT = {Harm.BREAKS: 6, Harm.SLOWS: 3, Harm.RISK: 3, Harm.CHANGE: 2, Harm.SYMPTOM: 0}
_WEIGHT_OF_MODE = {BAD_RELEASE: 5.5, NEW_ERROR: 2.5, RESTARTED: 0.5}
_NOTICED_SECONDS = 1200
_FLAPPING_SECONDS = 300
_OF_REQUESTS = re.compile(r"(?i)error|5xx|down|slow|latenc|time.?out|availab|probe|request|success")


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


class Tie(IntEnum):
    NONE = 0
    # No call is known; it merely began at the same time, further down.
    GUESSED = 1
    KNOWN = 2


def explain(sight: Sight) -> Explanation:
    return _Case(sight).explanation()


class _Case:
    def __init__(self, sight: Sight) -> None:
        self.sight, self.found = sight, list(sight.findings)
        self.callees: dict[str, set[str]] = defaultdict(set)
        for caller, callee in sight.calls | sight.seen_calls:
            self.callees[caller].add(callee)
        self.declared = {caller for caller, _ in sight.calls}
        self.called = {callee for _, callee in sight.calls}
        self.below = cache(lambda service: reachable(service, self.callees))
        # The findings that alerts are about. An alert with none stands as a symptom.
        self.alerts: set[int] = set()
        for complaint in sight.complaints:
            about = [i for i, it in enumerate(sight.findings) if answers(it, complaint)]
            if not about:
                about = [len(self.found)]
                self.found.append(as_symptom(complaint))
            self.alerts.update(about)
        self.onset = self._onset()
        self.failing = {it.component for it in self.found if it.harm == Harm.SYMPTOM}
        self.changed = {
            it.component
            for index, it in enumerate(sight.findings)
            if it.harm == Harm.CHANGE and it.failure_mode != RESTARTED and not self.is_old(index)
        }
        self.changed_services = self.changed & {
            it.component for it in sight.findings if it.tier == Tier.SERVICE
        }
        self.requests_fail = any(it.failure_mode == FAILING for it in sight.findings)
        self.links = {
            (a, b): tie
            for a, one in enumerate(sight.findings)
            if not self.is_old(a)
            for b, other in enumerate(self.found)
            if a != b and not on_another_disk(one, other) and not self._came_before(b, one)
            if (tie := self._leads_to(one, other))
        }
        self.follows_from: dict[int, set[int]] = defaultdict(set)
        for a, b in self.links:
            self.follows_from[a].add(b)

    def _onset(self) -> float:
        """The symptom may have begun well before its alert did."""
        symptoms = [self.found[i] for i in self.alerts if self.found[i].harm == Harm.SYMPTOM]
        # With no rule behind it, as from a person, an alert's time is when somebody noticed.
        unanswered = self.found[len(self.sight.findings) :]
        ruled = {it.name for it in self.sight.complaints if it.rule}
        noticed = {key for it in unanswered if it.sentence not in ruled for key in it.replicas}
        symptoms += [
            it
            for it in self.sight.findings
            if it.harm == Harm.SYMPTOM and it.replicas & noticed
            if (it.since or 0) > self.sight.onset - _NOTICED_SECONDS
        ]
        return min([self.sight.onset, *(it.since for it in symptoms if it.since is not None)])

    def is_old(self, index: int) -> bool:
        old = is_old(self.found[index].since, self.onset, self.sight.lead)
        return old and (index not in self.alerts or self.found[index].harm == Harm.CHANGE)

    def _came_before(self, index: int, cause: Finding) -> bool:
        """What was so long before is no effect of something new, and no evidence for it."""
        return cause.since is not None and self.is_old(index)

    def _depends(self, upper: Finding, lower: Finding) -> Tie:
        if lower.component in self.below(upper.component):
            return Tie.KNOWN
        if lower.tier == Tier.MACHINE and lower.hosts & upper.hosts - {""}:
            return Tie.KNOWN
        if upper.component in self.declared or upper.component in self.below(lower.component):
            return Tie.NONE
        # The catalogue knows both, and who calls the lower one.
        if {upper.component, lower.component} <= self.called:
            return Tie.NONE
        # An alert on one service that says nothing of its requests gives no ground for a guess.
        if upper.component and not (upper.failure_mode or _OF_REQUESTS.search(upper.sentence)):
            return Tie.NONE
        if Tier.MONITORING in (upper.tier, lower.tier) or upper.component == lower.component:
            return Tie.NONE
        # One service may well call another, but a like symptom is too little to go by.
        peers = upper.tier == lower.tier == Tier.SERVICE and lower.harm == Harm.BREAKS
        further_down = (
            upper.tier < lower.tier < Tier.MACHINE or upper.tier == Tier.PROBER != lower.tier
        )
        return Tie.GUESSED if peers or further_down else Tie.NONE

    def _as_client(self, change: Finding, fault: Finding) -> Tie:
        """How surely a changed service is a client that could have brought on this fault."""
        if not may_bring_on(change, fault, self.sight.lead) or fault.component in self.changed:
            return Tie.NONE
        if fault.component in self.callees[change.component]:
            return Tie.KNOWN
        unknown = change.component not in self.declared and change.tier == Tier.SERVICE
        # What could not be confirmed anyway is better told with the one service that changed.
        alone = fault.confirms == "never" and self.changed_services == {change.component}
        return Tie.GUESSED if unknown and (change.component in self.failing or alone) else Tie.NONE

    def _brings_on(self, one: Finding, other: Finding) -> Tie:
        """From a client to its server."""
        if one.failure_mode == MISCONFIGURED and other.by_clients == "statements":
            return Tie.KNOWN if other.component in self.callees[one.component] else Tie.NONE
        if says_only_who_changed(one, other, self.sight.lead):
            return Tie.NONE if other.component in self.changed else Tie.KNOWN
        # Anybody can fill a server, so that takes proof of who did.
        asked = other.by_clients == "statements" and one.failure_mode == BAD_RELEASE
        return self._as_client(one, other) if asked or other.holder == one.component else Tie.NONE

    def _holds_up_a_consumer(self, fault: Finding, backlog: Finding) -> bool:
        """A worker, which serves no requests, keeps logging this fault in something else."""
        workers = {it.by for it in fault.logged} - self.sight.serving - self.failing
        return (
            (backlog.upstream and backlog.harm == Harm.RISK and fault.harm == Harm.BREAKS)
            and not (is_hint(fault) or fault.component == backlog.component)
            and any(backlog.component in self.callees[it] for it in workers)
        )

    def _leads_to(self, one: Finding, other: Finding) -> Tie:
        if other.component in one.breaks and (
            is_hint(other) or (other.downstream and not other.breaks)
        ):
            return Tie.KNOWN
        if one.breaks and other.breaks:
            # The examination that gave both has found that neither follows from the other.
            return Tie.NONE
        guess = Tie.GUESSED if self._holds_up_a_consumer(one, other) else Tie.NONE
        return self._explains(one, other) or guess

    def _explains(self, one: Finding, other: Finding) -> Tie:
        if (one.trace or other.trace) and (follows := follows_by_trace(one, other)) is not None:
            return Tie.KNOWN if follows else Tie.NONE
        if tie := Tie.KNOWN if dies_of(other, one) else self._brings_on(one, other):
            return tie
        same_service = one.component == other.component and one.tier == other.tier
        same_replica = bool(one.replicas & other.replicas)
        behind_probe = one.component == other.component and other.tier == Tier.PROBER != one.tier
        calls_it = other.upstream and other.component in self.callees[one.component]
        in_front = other.tier == Tier.PROXY != one.tier and BAD_RELEASE in other.explained_by
        reaches = same_replica or calls_it or in_front or other.harm == Harm.SYMPTOM
        if one.failure_mode == BAD_RELEASE and not reaches:
            return Tie.NONE
        if one.failure_mode in other.explained_by or bears_out(other, one):
            peers = bool(one.technology) and one.technology == other.technology
            watched = other.tier == Tier.MONITORING and one.tier != Tier.MACHINE
            related = same_service or peers or behind_probe or calls_it
            related |= watched or one.tier == Tier.MONITORING
            return Tie.KNOWN if related else self._depends(other, one)
        if other.failure_mode == IDLE and other.component in self.below(one.component):
            return _as_starving(one)
        if not self._can_follow(other, one):
            return Tie.NONE
        if is_outside(one) and other.tier == Tier.SERVICE and self.requests_fail:
            return Tie.GUESSED if other.harm == Harm.SYMPTOM else Tie.NONE
        if same_service:
            return Tie.KNOWN if is_deeper(one, other, same_replica) else Tie.NONE
        mere_hint = is_hint(one) and one.harm != Harm.SYMPTOM
        if other.harm != Harm.SYMPTOM and (mere_hint or not other.downstream):
            return Tie.NONE
        return Tie.KNOWN if behind_probe else self._depends(other, one)

    def _can_follow(self, effect: Finding, cause: Finding) -> bool:
        if effect.harm in (Harm.RISK, Harm.CHANGE) or cause.harm == Harm.RISK:
            return False
        # A busy machine is the cause of slowness at most.
        if cause.tier == Tier.MACHINE and cause.harm == Harm.SLOWS:
            return effect.failure_mode == SLOW
        if is_outside(effect) and is_hint(cause) and self.requests_fail:
            return False
        # A mere hint below a service does not take its traffic away.
        if effect.failure_mode == IDLE and is_hint(cause) and cause.component != effect.component:
            return False
        # Traffic comes from above, so its absence is no cause of anything there.
        return cause.failure_mode != IDLE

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
            if any(it.component == alert.component or self._depends(it, alert) for alert in alerts)
        ]

    def _earlier(self) -> list[int]:
        """Failing that, what broke below it minutes before: an alert that flaps begins anew."""
        alerts = [self.found[i] for i in self.alerts]
        return [
            index
            for index, it in enumerate(self.sight.findings)
            if it.since is not None and it.since > self.onset - _FLAPPING_SECONDS
            if (it.harm, it.confirms, it.tier) == (Harm.BREAKS, "alone", Tier.BACKEND)
            if it.signals & OWN_STATE and any(self._depends(alert, it) for alert in alerts)
        ]

    def _effects(self, index: int) -> set[int]:
        return reachable(index, self.follows_from)

    def _affinity(self, fault: Finding) -> int:
        """With no calls known: 1 if it looks like the alerting service's, -1 if like another's."""
        theirs = self.failing & fault.clients
        alerting = {str(it.resource) for it in self.sight.complaints}
        return 0 if not theirs else 1 if theirs & alerting else -1

    def _score(self, index: int, tie: Tie) -> float:
        finding, effects = self.found[index], [self.found[i] for i in self._effects(index)]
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
            score -= min(abs(finding.since - self.onset) / self.sight.lead, 1)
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
        effects = self._effects(best) if best is not None else set()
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
        suspect = next((it for it in found.others if self._as_client(it, cause)), None)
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


def _as_starving(caller: Finding) -> Tie:
    """How surely this, in a caller, is why a service gets no traffic."""
    if caller.failure_mode == RECONFIGURED:
        return Tie.GUESSED
    return Tie.KNOWN if caller.harm == Harm.BREAKS else Tie.NONE
