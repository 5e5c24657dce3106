"""Which finding may follow from which, and how surely."""

import re
from collections import defaultdict
from enum import IntEnum
from functools import cache

from incidents.investigation.look.complaints import answers, as_symptom
from incidents.investigation.look.conditions import is_old
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.relations import (
    BAD_RELEASE,
    FAILING,
    IDLE,
    MISCONFIGURED,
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

_NOTICED_SECONDS = 1200
_OF_REQUESTS = re.compile(r"(?i)error|5xx|down|slow|latenc|time.?out|availab|probe|request|success")


class Tie(IntEnum):
    NONE = 0
    # No call is known; it merely began at the same time, further down.
    GUESSED = 1
    KNOWN = 2


class Case:
    """`found` has the findings, and then the alerts that none answers. Indexes are into it."""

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

    def depends(self, upper: Finding, lower: Finding) -> Tie:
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

    def as_client(self, change: Finding, fault: Finding) -> Tie:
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
        return self.as_client(one, other) if asked or other.holder == one.component else Tie.NONE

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
            return Tie.KNOWN if related else self.depends(other, one)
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
        return Tie.KNOWN if behind_probe else self.depends(other, one)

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

    def effects(self, index: int) -> set[int]:
        return reachable(index, self.follows_from)


def _as_starving(caller: Finding) -> Tie:
    """How surely this, in a caller, is why a service gets no traffic."""
    if caller.failure_mode == RECONFIGURED:
        return Tie.GUESSED
    return Tie.KNOWN if caller.harm == Harm.BREAKS else Tie.NONE
