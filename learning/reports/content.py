"""What a report stores. It holds no headings, so each reader gets them in their own language."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, BaseModel

from aiops.core.redaction import redact
from incidents.investigation.notes import Notes

LONGEST_TEXT = 2000

Item = TypeVar("Item")


def _bounded(text: str) -> str:
    text = redact(text)
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 1]}…"


Text = Annotated[str, AfterValidator(_bounded)]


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


class AlertCount(BaseModel):
    name: Text
    service: Text
    count: int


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


class StepTaken(BaseModel):
    change: Text
    state: str
    result: Text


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
    # What is left out is from the middle.
    timeline: Some[Entry]
