"""What triage hands to the investigation, to pages and to the console."""

from datetime import datetime

from pydantic import BaseModel

from incidents.catalog.resource import Resource

# From this many alerts on, an incident is not worked on anew for each one.
LARGE_INCIDENT = 500


class Candidate(BaseModel):
    """A service or machine that may be the root cause."""

    name: str
    resource: Resource
    score: float
    reasons: list[str]


class RecentChange(BaseModel):
    id: int
    at: datetime
    service: str
    summary: str


class IncidentContext(BaseModel):
    alert_count: int = 0
    firing_count: int = 0
    services: list[str] = []
    # Likeliest first.
    candidates: list[Candidate] = []
    impact_reasons: list[str] = []
    flapping: bool = False
    # (caller, callee) among the alerting services and their neighbours.
    calls: list[tuple[str, str]] = []
    changes: list[RecentChange] = []


def roughly(count: int) -> int:
    """To two digits, so that a large incident's cards need no update for each alert."""
    return round(count, 2 - len(str(count)))
