"""What passes up and down the ladder of tiers."""

from dataclasses import dataclass, field

from aiops.core.types import JsonObject
from incidents.catalog.resource import Resource
from incidents.evidence.models import CheckResult
from incidents.investigation.models import Diagnosis


@dataclass(frozen=True)
class Finding:
    """One tier's answer, before the ladder decides whether it is enough."""

    source: Diagnosis.Source
    summary: str
    confidence: float
    resource: Resource = field(default_factory=Resource)
    failure_mode: str = ""
    reasons: list[str] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    proposal: JsonObject | None = None
    reference: str = ""


@dataclass(frozen=True)
class Passage:
    """Retrieved knowledge that tier 3 may cite."""

    citation: str
    title: str
    text: str
