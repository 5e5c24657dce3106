"""Tier 1: an active runbook names the failure mode that the look has confirmed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from incidents.alerts.matchers import parse_matchers
from incidents.evidence.binding import fill_text
from incidents.evidence.checks import Check, run_check
from incidents.evidence.models import CheckResult, Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.probes import PROBES
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.finding_probe import FindingProbe
from incidents.investigation.look.findings import Finding
from incidents.investigation.looking import Looked
from incidents.investigation.models import Diagnosis
from remediation.actions import catalogue
from remediation.proposals import MAX_STEPS, FlowStep, Proposal
from runbooks.matching import by_precedence, reference_to
from runbooks.models import RunbookVersion
from runbooks.schema import Detect
from runbooks.wording import in_site_language

Targets = Mapping[str, str]


def detects_finding(detect: Detect, finding: Finding, labels: Mapping[str, str]) -> bool:
    about = {"technology": finding.technology, "service": finding.resource.service}
    matchers = parse_matchers(detect.matchers)
    return finding.failure_mode in detect.findings and matchers.matches({**labels, **about})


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
    reference = reference_to(version)
    observer = Observer(looked.row.incident_id, scope, reference)
    checks = for_each_replica(definition.diagnose.checks, cause.targets)
    results: list[CheckResult] = [
        run_check(check, observer) for check in checks if not _is_known(check, seen)
    ]
    if any(result.outcome != Outcome.HOLDS for result in results):
        return None
    proposal = definition.proposal(trusted=True, version=version.number)
    why = recorded(
        "Runbook %(version)s matches the finding “%(mode)s”.",
        version=version,
        mode=seen.failure_mode,
    )
    return replace(
        seen,
        source=Diagnosis.Source.RUNBOOK,
        advice=" ".join(filter(None, [seen.advice, fill_text(definition.escalate, scope)])),
        reasons=[why, *seen.reasons, *filter(None, [version.runbook.flag_reason])],
        checks=[*seen.checks, *results],
        proposal=_aimed(proposal, cause.targets).model_dump(mode="json") if proposal else None,
        reference=reference,
    )


def _is_known(check: Check, seen: Conclusion) -> bool:
    """The look has this very reading."""
    asked = check.probe, check.args, check.compared_field, check.value
    same = asked == (FindingProbe.name, {"failure_mode": seen.failure_mode}, "holds", True)
    return same and any(result.evidence.values["holds"] for result in seen.checks)


def _aimed(proposal: Proposal, replicas: Sequence[Targets]) -> Proposal:
    """Its steps are done to each unwell replica in turn, and to no other."""

    def for_each(steps: list[FlowStep]) -> list[FlowStep]:
        versions = {repr(aimed): aimed for it in replicas if (aimed := _steps_on(steps, it))}
        every = [step for aimed in versions.values() for step in aimed]
        return every if 0 < len(every) <= MAX_STEPS else steps

    changed = {"steps": for_each(proposal.steps), "rollback": for_each(proposal.rollback)}
    return proposal.model_copy(
        update=changed | {"verify": for_each_replica(proposal.verify, replicas)}
    )


def _steps_on(steps: list[FlowStep], targets: Targets) -> list[FlowStep]:
    def aimed(step: FlowStep) -> FlowStep:
        inner = ("sequence", "parallel", "then", "otherwise")
        changed: dict[str, Any] = {key: _steps_on(getattr(step, key), targets) for key in inner}
        if step.action and not step.target:
            changed["target"] = _fitting(catalogue()[step.action].target_kinds, targets)
        if step.condition:
            changed["condition"] = _check_on(step.condition, targets)
        return step.model_copy(update=changed)

    return [aimed(step) for step in steps]


def for_each_replica(checks: Sequence[Check], replicas: Sequence[Targets]) -> list[Check]:
    aimed = (_check_on(check, targets) for check in checks for targets in replicas or [{}])
    return list({repr(check): check for check in aimed}.values())


def _check_on(check: Check, targets: Targets) -> Check:
    name = _fitting(getattr(PROBES[check.probe], "target_kinds", ()), targets)
    return check.model_copy(update={"args": {"target": name} | check.args}) if name else check


def _fitting(kinds: Sequence[str], targets: Targets) -> str:
    return next((targets[kind] for kind in kinds if kind in targets), "")
