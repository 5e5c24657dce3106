"""What a look gives, and an explanation takes."""

from dataclasses import dataclass, field

from incidents.catalog.resource import Resource
from incidents.investigation.look.counters import Counted
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.signs import Tier


@dataclass(frozen=True)
class Complaint:
    """An alert, with what the look has learnt of it."""

    name: str
    resource: Resource
    labels: dict[str, str] = field(default_factory=dict)
    # The keys of the replicas that it is about.
    replicas: frozenset[str] = frozenset()
    hosts: frozenset[str] = frozenset()
    tier: Tier = Tier.SERVICE
    rule: str = ""
    # Set if it is no alert, and stands for a finding that no alert is about.
    failure_mode: str = ""


@dataclass(frozen=True)
class Sight:
    """All that one look saw."""

    now: float
    onset: float
    lead: float
    complaints: list[Complaint]
    findings: list[Finding]
    # (caller, callee): those that the catalogue has, and those that logs or metrics showed.
    calls: frozenset[tuple[str, str]] = frozenset()
    seen_calls: frozenset[tuple[str, str]] = frozenset()
    # The services whose requests are measured, and show no symptom.
    serving: frozenset[str] = frozenset()
    # By component, the failure modes whose figures could be read.
    tried: dict[str, frozenset[str]] = field(default_factory=dict)
    # A sentence for each component in which no sign holds, and for what could not be read.
    healthy: dict[str, str] = field(default_factory=dict)
    unread: list[tuple[str, str]] = field(default_factory=list)
    # Services that did not fit into the budget.
    left_out: list[str] = field(default_factory=list)
    counted: list[Counted] = field(default_factory=list)
