"""Tier 1: an active runbook names the failure mode that the look has confirmed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from aiops.core.errors import RefusedError
from aiops.core.language import recorded, recorded_failure_mode
from incidents.alerts.matchers import parse_matchers
from incidents.evidence.binding import fill_text
from incidents.evidence.checks import Check, run_check
from incidents.evidence.models import CheckResult, Outcome
from incidents.evidence.observer import Observer
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.finding_probe import FindingProbe
from incidents.investigation.look.findings import Finding
from incidents.investigation.looking import Looked
from incidents.investigation.models import Diagnosis
from runbooks.matching import by_precedence
from runbooks.models import RunbookVersion
from runbooks.per_replica import aimed, for_each_replica
from runbooks.schema import Detect
from runbooks.wording import in_site_language


def matched_labels(finding: Finding, labels: Mapping[str, str]) -> dict[str, str]:
    return {**labels, "technology": finding.technology, "service": finding.resource.service}


def detects_finding(detect: Detect, finding: Finding, labels: Mapping[str, str]) -> bool:
    named = finding.failure_mode in detect.failure_modes
    return named and parse_matchers(detect.matchers).matches(matched_labels(finding, labels))


def fixes_for(looked: Looked) -> Iterator[Conclusion]:
    """The look's own conclusion, with what each runbook whose checks hold adds to it."""
    cause, seen = looked.explanation.cause, looked.conclusion()
    if not (cause and seen and looked.explanation.confirmed):
        return
    for version in by_precedence():
        if detects_finding(version.definition.detect, cause, seen.labels) and (
            conclusion := _try(version, looked, cause, seen)
        ):
            yield conclusion


def _try(
    version: RunbookVersion, looked: Looked, cause: Finding, seen: Conclusion
) -> Conclusion | None:
    scope = replace(looked.scope, resource=seen.resource, labels=seen.labels)
    try:
        definition = in_site_language(version.definition).bound(scope)
    except RefusedError:
        return None
    observer = Observer(looked.row.incident_id, scope, version.reference)
    checks = for_each_replica(definition.diagnose.checks, cause.targets)
    results: list[CheckResult] = [
        run_check(check, observer) for check in checks if not is_known(check, seen)
    ]
    if any(result.outcome != Outcome.HOLDS for result in results):
        return None
    proposal = definition.proposal(trusted=True, version=version.number)
    why = recorded(
        "Runbook %(version)s matches the finding “%(mode)s”.",
        version=version,
        mode=recorded_failure_mode(seen.failure_mode),
    )
    return replace(
        seen,
        source=Diagnosis.Source.RUNBOOK,
        advice=" ".join(filter(None, [seen.advice, fill_text(definition.escalate, scope)])),
        reasons=[why, *seen.reasons, *filter(None, [version.runbook.flag_reason])],
        checks=[*seen.checks, *results],
        proposal=aimed(proposal, cause.targets).model_dump(mode="json") if proposal else None,
        reference=version.reference,
        runbook_version_id=version.pk,
        fix_version_id=version.pk,
    )


def is_known(check: Check, seen: Conclusion) -> bool:
    """The look has this very reading."""
    asked = check.probe, check.args, check.compared_field, check.value
    same = asked == (FindingProbe.name, {"failure_mode": seen.failure_mode}, "holds", True)
    return same and any(result.evidence.values["holds"] for result in seen.checks)
