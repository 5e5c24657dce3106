"""What passes up and down the ladder of tiers."""

from dataclasses import asdict, dataclass, field, replace
from typing import Self

from aiops.core.types import JsonObject
from incidents.catalog.resource import Resource
from incidents.evidence.models import CheckResult
from incidents.investigation.models import Diagnosis


@dataclass(frozen=True)
class Conclusion:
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
    # Where it came from: in words, for the sentences that cite it, and as keys.
    reference: str = ""
    runbook_version_id: int | None = None
    # The runbook version that `proposal` is the fix of.
    fix_version_id: int | None = None
    past_incident_id: int | None = None
    agent_run_id: int | None = None
    author_user_id: int | None = None
    # One of the agent's fixed words, as "resources".
    fault_domain: str = ""
    # What a person should do about it.
    advice: str = ""

    def as_json(self) -> JsonObject:
        return asdict(replace(self, checks=[])) | {"checks": [each.pk for each in self.checks]}

    @classmethod
    def from_json(cls, stored: JsonObject) -> Self:
        checks = CheckResult.objects.filter(pk__in=stored["checks"]).select_related("evidence")
        revived: JsonObject = {
            "source": Diagnosis.Source(stored["source"]),
            "resource": Resource(**stored["resource"]),
            "checks": list(checks.order_by("pk")),
        }
        return cls(**stored | revived)


@dataclass(frozen=True)
class Passage:
    """Retrieved knowledge that tier 3 may cite."""

    citation: str
    title: str
    text: str
