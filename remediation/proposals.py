"""A fix as its source proposes it, before targets are looked up and a plan is made."""

from datetime import timedelta

from pydantic import Field

from aiops.core.durations import Duration
from aiops.core.types import JsonObject, Schema
from incidents.evidence.checks import Check


class ProposedStep(Schema):
    action: str
    target: str = Field("", description="By default, the one that fits the blamed resource.")
    args: JsonObject = {}


class Proposal(Schema):
    steps: list[ProposedStep] = Field([], max_length=20)
    # With the target's own health, these are the "service healthy" gate.
    verify: list[Check] = []
    soak: Duration = timedelta(0)
    cooldown: Duration = timedelta(0)
    # The runbook's name, which is what the allow-list for unattended fixes holds.
    runbook: str = ""
    # The runbook was reviewed, and no failed verification has flagged it since.
    trusted: bool = False
