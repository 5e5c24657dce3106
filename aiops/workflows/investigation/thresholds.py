"""When a conclusion is good enough to act on."""

from collections.abc import Sequence
from dataclasses import dataclass

from aiops.core.language import recorded
from aiops.workflows.investigation.diagnoses import TIER_OF
from incidents.facts.fold import Standing, State
from incidents.facts.rules import Field
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.models import Diagnosis

CONFIRM_THRESHOLD = 0.8
# Between these two impacts the threshold of tiers 1 and 2 rises by RAISE.
HIGH_IMPACT = 0.5
EXTREME_IMPACT = 0.9
RAISE = 0.1


def cheap_tier_threshold(impact: float) -> float:
    return CONFIRM_THRESHOLD + RAISE * max(0, impact - HIGH_IMPACT) / (EXTREME_IMPACT - HIGH_IMPACT)


@dataclass(frozen=True)
class Thresholds:
    impact: float
    facts: State
    rejected: Sequence[Diagnosis]

    @property
    def named_component(self) -> str:
        """The one that a person blames, if any."""
        fact = self.facts.facts[Field.COMPONENT]
        return fact.value if fact.by_person else ""

    def objection(self, conclusion: Conclusion) -> str:
        """Why `conclusion` cannot be confirmed; empty if it can."""
        sure = conclusion.confidence >= CONFIRM_THRESHOLD
        return (self.contradiction(conclusion) if sure else "") or self._doubt(conclusion)

    def lacks_only_certainty(self, conclusion: Conclusion) -> bool:
        """It would have been confirmed, had less been at stake."""
        return conclusion.confidence >= CONFIRM_THRESHOLD and not self.contradiction(conclusion)

    def contradiction(self, conclusion: Conclusion) -> str:
        cause = str(conclusion.resource), conclusion.failure_mode
        if any((old.component, old.failure_mode) == cause for old in self.rejected):
            return recorded("A person rejected this cause.")
        for field, value in zip((Field.COMPONENT, Field.FAILURE_MODE), cause, strict=True):
            fact, label = self.facts.facts[field], field.label.lower()
            stated = fact.by_person and fact.standing is Standing.KNOWN
            if stated and fact.value.casefold() != value.casefold():
                return recorded(
                    "A person said that the %(label)s is %(fact)s.", label=label, fact=fact.value
                )
            if not stated and value in fact.withdrawn:
                return recorded(
                    "A person withdrew %(value)s as the %(label)s.", value=value, label=label
                )
        return ""

    def _doubt(self, conclusion: Conclusion) -> str:
        if conclusion.confidence < CONFIRM_THRESHOLD:
            return recorded("The evidence is not enough to act on.")
        if TIER_OF[conclusion.source] == 3:
            return ""
        if self.impact >= EXTREME_IMPACT:
            return recorded(
                "So much is at stake that the agent or a person must confirm the cause."
            )
        if conclusion.confidence < cheap_tier_threshold(self.impact):
            return recorded("So much is at stake that the cause needs more evidence.")
        return ""
