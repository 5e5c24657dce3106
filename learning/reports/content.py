"""What a report stores. It holds no headings, so each reader gets them in their own language.

Versions are never rewritten, so a field that an earlier release lacked has a default.
"""

from collections.abc import Callable
from datetime import date, datetime
from hashlib import sha256
from typing import Annotated, Generic, TypeVar

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy
from pydantic import AfterValidator, BaseModel, Field

from aiops.core.redaction import redact
from incidents.investigation.notes import Notes

LONGEST_TEXT = 2000

Item = TypeVar("Item")


def _bounded(text: str) -> str:
    text = redact(text)
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 1]}…"


Text = Annotated[str, AfterValidator(_bounded)]


class SectionName(TextChoices):
    SUMMARY = "summary", gettext_lazy("Summary")
    IMPACT = "impact", gettext_lazy("Impact")
    TIMELINE = "timeline", gettext_lazy("Timeline")
    CAUSE = "cause", gettext_lazy("Root cause")
    RESPONSE = "response", gettext_lazy("What was done")
    OUTCOME = "outcome", gettext_lazy("Whether it held")
    LESSONS = "lessons", gettext_lazy("Lessons")
    ACTION_ITEMS = "action_items", gettext_lazy("Action items")


class Words(BaseModel):
    """What a person wrote in place of a section's prose."""

    text: str = Field(description="Markdown.")
    author: str
    at: datetime
    from_draft: bool = Field(description="The author began with a model's draft.")
    basis: str = Field(description="A digest of the cause and outcome that the author saw.")


class Some(BaseModel, Generic[Item]):
    items: list[Item]
    left_out: int = 0

    def keep(self, wanted: Callable[[Item], bool]) -> None:
        kept = list(filter(wanted, self.items))
        self.items, self.left_out = kept, self.left_out + len(self.items) - len(kept)


class Entry(BaseModel):
    at: datetime
    actor: Text
    text: Text
    event: str = ""


class AlertCount(BaseModel):
    name: Text
    service: Text
    count: int
    summary: Text = ""


class Cause(BaseModel):
    summary: Text
    advice: Text = ""
    component: Text
    failure_mode: Text
    source: str
    reference: Text
    confidence: float
    confirmed: bool
    reasons: list[Text]
    # What a person says of it; None if nobody has said, or their word has lapsed.
    accepted: bool | None
    judged_by: Text
    # A person has rejected the same cause before, or corrected a fact that it states.
    overruled: bool = False

    @property
    def stands(self) -> bool:
        """It names a cause, and no person has said otherwise."""
        if self.accepted is not None:
            return self.accepted
        return not self.overruled and (self.confirmed or self.confidence > 0)


class RejectedCause(BaseModel):
    summary: Text
    by: Text
    note: Text


class Curve(BaseModel):
    label: Text
    # Unix seconds, and a value or None.
    points: list[tuple[float, float | None]]


class EvidenceChart(BaseModel):
    """A copy, since retention empties evidence long before it removes a report."""

    evidence: int
    caption: Text
    unit: str
    threshold: float | None
    curves: list[Curve]


class CitedDocument(BaseModel):
    id: int
    name: Text


class CheckMade(BaseModel):
    name: Text
    outcome: str
    explanation: Text


class Reading(BaseModel):
    id: int
    at: datetime
    probe: str
    summary: Text
    query: Text
    checks: list[CheckMade]
    # Whether the cause rests on it.
    decisive: bool | None = None


class StepTaken(BaseModel):
    change: Text
    state: str
    result: Text
    # The site's own words for a script, which say more to a reader than its command and output.
    purpose: Text = ""
    warnings: list[Text] = []


class GateTried(BaseModel):
    gate: int
    verdict: str
    explanation: Text


class Fix(BaseModel):
    at: datetime
    summary: Text
    # Of its request for approval and of its execution; empty if it had none.
    approval: str
    decided_by: Text
    state: str
    unattended: bool
    reason: Text
    steps: list[StepTaken]
    gates: list[GateTried]
    started_at: datetime | None = None


class ActionItem(BaseModel):
    title: Text
    owner: Text
    due_on: date
    done: bool
    ticket_key: Text
    ticket_url: Text


class Knowledge(BaseModel):
    remembered: bool
    proven: bool
    retired: bool
    runbooks: list[Text]


class Content(BaseModel):
    title: Text
    status: str
    last_event: str
    status_reason: Text
    severity: str
    team: Text
    impact: float
    relapses: int
    opened_at: datetime
    resolved_at: datetime | None
    alert_count: int
    alerts: Some[AlertCount]
    cause: Cause | None
    notes: Notes = Notes()
    evidence: Some[Reading]
    fixes: Some[Fix]
    feedback: Some[Entry]
    follow_ups: list[ActionItem] = []
    knowledge: Knowledge
    # What mattered, and people's comments. What is left out is from the middle.
    timeline: Some[Entry]

    symptom: Text = ""
    environment: Text = ""
    services: Some[Text] = Some(items=[])
    # Those that call them, and did not alert themselves.
    callers: Some[Text] = Some(items=[])
    other_teams: list[Text] = []
    impact_reasons: list[Text] = []
    began_at: datetime | None = None
    # When the last alert was resolved, if all have been.
    recovered_at: datetime | None = None
    firing_count: int = 0
    merged_into: int | None = None
    previous: int | None = None
    # The incident that it came back as, after the relapse window.
    recurred_as: int | None = None
    rejected_causes: list[RejectedCause] = []
    cause_chart: EvidenceChart | None = None
    alert_chart: EvidenceChart | None = None
    documents: list[CitedDocument] = []
    # By the name of the section.
    written: dict[str, Words] = {}

    @property
    def standing_cause(self) -> Cause | None:
        return self.cause if self.cause and self.cause.stands else None

    @property
    def start(self) -> datetime:
        return self.began_at or self.opened_at

    @property
    def end(self) -> datetime | None:
        """The service recovers some time before the incident is closed."""
        if self.resolved_at is None or self.merged_into:
            return None
        return min(self.recovered_at or self.resolved_at, self.resolved_at)

    @property
    def basis(self) -> str:
        cause = self.standing_cause
        fixes = [fix.state for fix in self.fixes.items if fix.state]
        state = bool(self.resolved_at), self.relapses, self.recurred_as, fixes
        return sha256(repr([*state, cause and cause.summary]).encode()).hexdigest()[:16]
