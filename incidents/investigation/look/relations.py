"""What kind of finding one is, and how two stand to each other."""

from incidents.investigation.look.findings import Finding
from incidents.investigation.look.signs import Harm, Tier

# The failure modes that the explanation itself has to tell from the rest.
NEW_ERROR, BAD_RELEASE, RESTARTED = "new error", "bad release", "restarted"
FAILING, SLOW, IDLE = "requests fail", "slow responses", "no traffic"
MOUNTPOINT = "mountpoint"


def on_another_disk(one: Finding, other: Finding) -> bool:
    """What fills one file system does not fill another, and cleaning it would mend nothing."""
    return len({it.labels.get(MOUNTPOINT, "") for it in (one, other)} - {""}) > 1


def is_hint(finding: Finding) -> bool:
    """It tells where to look, and no mechanism."""
    return finding.harm in (Harm.SYMPTOM, Harm.CHANGE) or finding.failure_mode == NEW_ERROR


def is_outside(finding: Finding) -> bool:
    """A probed address that is of no known service. It may be one that a failing service calls."""
    return (
        finding.tier == Tier.PROBER and finding.harm == Harm.BREAKS and not finding.resource.service
    )


def bears_out(effect: Finding, cause: Finding) -> bool:
    """A service meets the very fault that its machine shows, such as a full disk."""
    return (
        effect.failure_mode == cause.failure_mode
        and cause.tier == Tier.MACHINE != effect.tier
        and bool(cause.hosts & effect.hosts)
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
