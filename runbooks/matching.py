"""Tier 1: an active runbook matches an alert, and its checks hold."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from incidents.alerts.matchers import parse_matchers
from incidents.alerts.models import Alert
from incidents.alerts.scope import scope_for
from incidents.catalog.resource import Resource
from incidents.evidence.binding import fill_text
from incidents.evidence.checks import run_check
from incidents.evidence.observer import Observer
from incidents.investigation.confidence import confidence
from incidents.investigation.findings import Finding
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from runbooks.models import RunbookVersion
from runbooks.schema import Detect


def detects(detect: Detect, name: str, labels: dict[str, str]) -> bool:
    named = not detect.alerts or name.casefold() in map(str.casefold, detect.alerts)
    return named and parse_matchers(detect.matchers).matches({"alertname": name} | labels)


def known_faults(incident: Incident, alerts: Sequence[Alert]) -> Iterator[Finding]:
    """Try each runbook that matches, lazily: the likeliest alert and the closest runbook first."""
    active = RunbookVersion.objects.filter(status="active").select_related("runbook")
    versions = sorted(active, key=_precedence)
    for alert in alerts:
        for version in versions:
            if detects(version.definition.detect, alert.name, alert.labels):
                yield _try(version, alert, incident)


def _precedence(version: RunbookVersion) -> tuple[bool, bool, int, str]:
    """The site's own first, then one with matchers, then one with more checks, then by name."""
    definition = version.definition
    checks = len(definition.diagnose.checks)
    return version.from_library, not definition.detect.matchers, -checks, definition.name


def _try(version: RunbookVersion, alert: Alert, incident: Incident) -> Finding:
    definition, scope = version.definition, scope_for(incident, alert)
    if definition.diagnose.service:
        service = fill_text(definition.diagnose.service, scope)
        blamed = Resource(scope.resource.cluster, scope.resource.namespace, service)
        scope = replace(scope, resource=blamed)
    observer = Observer(incident.pk, scope, f"runbook {version}")
    results = [run_check(check, observer) for check in definition.diagnose.checks]
    computed = confidence(results, str(scope.resource), reviewed=True)
    proposal = definition.proposal(trusted=not version.runbook.flag_reason)
    notes = [definition.escalate, version.runbook.flag_reason]
    return Finding(
        source=Diagnosis.Source.RUNBOOK,
        summary=fill_text(definition.diagnose.cause, scope),
        confidence=computed.value,
        resource=scope.resource,
        failure_mode=definition.diagnose.failure_mode,
        reasons=[
            f"Runbook {version} matches {alert.name}.",
            *computed.reasons,
            *filter(None, notes),
        ],
        checks=results,
        labels=scope.labels,
        proposal=proposal.model_dump(mode="json") if proposal else None,
        reference=f"runbook {version}",
    )
