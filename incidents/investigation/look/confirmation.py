"""Whether a cause is proven. Confirming a symptom, or the wrong thing, is worse than doubting."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from incidents.evidence.probes.base import Signal
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.relations import (
    BAD_RELEASE,
    HANGS,
    MISCONFIGURED,
    NEW_ERROR,
    OWN_STATE,
    SLOW,
    bears_out,
    is_hint,
)
from incidents.investigation.look.signs import Harm, Tier

# What a mistake in a program's own code raises.
_BUG = re.compile(
    r"\b(?:(?:Key|Type|Attribute|Name|Index|ZeroDivision|UnboundLocal|Reference|NoMethod)Error"
    r"|(?:NullPointer|ClassCast|\w*IndexOutOfBounds)Exception)\b|panic: runtime error"
)


@dataclass(frozen=True)
class Proof:
    cause: Finding
    effects: Sequence[Finding]
    # An alert is about the cause itself.
    alerted: bool
    # An alert that it explains is on a service whose requests are not known to go well.
    unmeasured: bool
    lead: float

    @property
    def signals(self) -> frozenset[str]:
        return frozenset(signal for it in own(self.cause, self.effects) for signal in it.signals)

    def holds(self) -> bool:
        cause = self.cause
        if cause.confirms == "never" or cause.harm == Harm.SYMPTOM:
            return False
        if cause.breaks:
            # An examination has followed it through the objects to what it breaks.
            return True
        if cause.failure_mode == HANGS:
            # Whatever holds it up is the cause, and that was not seen.
            return False
        if cause.harm == Harm.CHANGE:
            return cause.failure_mode == BAD_RELEASE and self._release_did_it()
        if len(self.signals) < 2 and not (cause.signals & OWN_STATE and cause.confirms == "alone"):
            return False
        if self.alerted:
            return True
        if cause.of_one_client and all(it.by == cause.component for it in cause.logged):
            # The client that it refuses may be anybody.
            return False
        return Signal.LOG in self.signals or self._fits_the_symptoms()

    def _release_did_it(self) -> bool:
        """A harmless deploy can come at any time, so the thing itself has to complain."""
        cause = self.cause
        elsewhere = [it for it in self.effects if it.component != cause.component]
        if any(it.holder == cause.component for it in elsewhere):
            return True
        # A password or a table can change on the server's side, unseen, during a deploy.
        refused = any(it.by_clients and it.harm == Harm.BREAKS for it in elsewhere)
        if refused and not any(it.failure_mode == MISCONFIGURED for it in self.effects):
            return False
        # One that came after the complaint was somebody's attempt at a fix.
        earliest = (cause.since or 0) - self.lead / 3
        return any(
            it.signals - {Signal.CHANGE} and (it.since is None or it.since >= earliest)
            for it in own(cause, self.effects)
        )

    def _fits_the_symptoms(self) -> bool:
        """No log bears it out."""
        cause, effects = self.cause, self.effects
        errors = (
            it for effect in effects if effect.failure_mode == NEW_ERROR for it in effect.logged
        )
        if any(_BUG.search(it.line) for it in errors):
            return False
        if cause.tier == Tier.MACHINE:
            # A machine has disks and programs that the service never uses, and old faults.
            return cause.harm == Harm.BREAKS and not all(map(is_hint, effects))
        if cause.harm != Harm.BREAKS:
            return any(it.failure_mode == SLOW for it in effects)
        return bool(effects) or self.unmeasured


def own(cause: Finding, effects: Sequence[Finding]) -> list[Finding]:
    """The cause, and those of its effects that are seen in the same thing."""
    return [cause] + [
        it
        for it in effects
        if it.harm != Harm.SYMPTOM and (it.replicas & cause.replicas or bears_out(it, cause))
    ]
