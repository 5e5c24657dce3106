"""What kind of finding one is, and how two stand to each other."""

from collections.abc import Mapping
from typing import TypeVar

from incidents.evidence.probes.base import Signal
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.signs import Harm, Tier

T = TypeVar("T")

# The failure modes that the explanation itself has to tell from the rest.
NEW_ERROR, BAD_RELEASE, RESTARTED = "new error", "bad release", "restarted"
FAILING, SLOW, IDLE = "requests fail", "slow responses", "no traffic"
MISCONFIGURED, RECONFIGURED = "replica misconfigured", "configuration changed"
SURGE, ONE_FAILS, HANGS = "traffic surge", "one replica fails", "not responding"
MOUNTPOINT = "mountpoint"
OWN_STATE = {Signal.METRIC, Signal.STATE}


def reachable(start: T, edges: Mapping[T, set[T]]) -> set[T]:
    reached: set[T] = set()
    pending = [start]
    while pending:
        pending += (new := edges.get(pending.pop(), set()) - reached)
        reached |= new
    return reached - {start}


def on_another_disk(one: Finding, other: Finding) -> bool:
    """What fills one file system does not fill another, and cleaning it would mend nothing."""
    return len({it.labels.get(MOUNTPOINT, "") for it in (one, other)} - {""}) > 1


def is_hint(finding: Finding) -> bool:
    """It tells where to look, and no mechanism."""
    return finding.harm in (Harm.SYMPTOM, Harm.CHANGE) or finding.failure_mode == NEW_ERROR


def is_outside(finding: Finding) -> bool:
    """A probed address that is of no known service. It may be one that a failing service calls."""
    return finding.outside and finding.harm == Harm.BREAKS


def bears_out(effect: Finding, cause: Finding) -> bool:
    """A service meets the very fault that its machine shows, such as a full disk."""
    return (
        effect.failure_mode == cause.failure_mode
        and cause.tier == Tier.MACHINE != effect.tier
        and bool(cause.hosts & effect.hosts)
    )


def dies_of(ending: Finding, cause: Finding) -> bool:
    """A program's last words were of this fault in what it depends on."""
    # One that a signal killed has no exit code.
    gave_up = ending.failure_mode in ("start fails", "crash loop") or "exit_code" in ending.figures
    return (
        gave_up
        and cause.component != ending.component
        and any(it.by == ending.component for it in cause.logged)
    )


def follows_by_trace(one: Finding, other: Finding) -> bool | None:
    """Whether `other` follows from `one`, where traces gave either. None leaves it to the calls."""
    if one.component == other.component:
        if one.trace:
            return other.harm == Harm.SYMPTOM and not other.trace
        return one.harm not in (Harm.SYMPTOM, Harm.RISK) and one.failure_mode != RESTARTED
    # Had it come from another service's symptom, the traces would have led on to that one.
    return False if other.trace and one.harm == Harm.SYMPTOM and not one.trace else None


def may_bring_on(change: Finding, fault: Finding, lead: float) -> bool:
    """A client changed just before its server got a fault of a kind that clients cause."""
    if not fault.by_clients or change.component in (fault.component, *fault.cleared):
        return False
    if fault.holder not in ("", change.component) or change.since is None:
        return False
    if change.failure_mode not in (BAD_RELEASE, RECONFIGURED, SURGE):
        return False
    if change.failure_mode == SURGE and fault.by_clients != "load":
        return False
    return fault.since is None or change.since <= fault.since + lead / 3


def says_only_who_changed(change: Finding, fault: Finding, lead: float) -> bool:
    """The one witness against a service is a proxy that was reconfigured just before."""
    return (
        (change.failure_mode, change.tier) == (RECONFIGURED, Tier.PROXY)
        and fault.component != change.component
        and fault.signals == {Signal.LOG}
        and {it.by for it in fault.logged} == {change.component}
        and (change.since or 0) <= (fault.since or 0) + lead / 3
    )


def is_deeper(one: Finding, other: Finding, same_replica: bool) -> bool:
    """Of two findings in one service."""
    if other.harm == Harm.SYMPTOM:
        # A restart of its own is as often somebody's attempt at a fix.
        return one.harm != Harm.SYMPTOM and one.failure_mode != RESTARTED
    if not same_replica or is_hint(one):
        return False
    if other.failure_mode == NEW_ERROR:
        return one.harm == Harm.BREAKS
    return one.depth > other.depth and (
        one.harm == Harm.BREAKS or other.downstream or other.harm == Harm.SLOWS
    )
