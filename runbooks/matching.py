"""Tier 1: an active runbook matches an alert, and its checks hold."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from django.utils.translation import gettext_noop

from aiops.core.configuration import configuration_read
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from incidents.alerts.matchers import parse_matchers
from incidents.alerts.models import Alert
from incidents.alerts.scope import scope_for
from incidents.evidence.binding import fill_text
from incidents.evidence.checks import run_check
from incidents.evidence.models import Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.probes.base import Scope
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.confidence import confidence
from incidents.investigation.look.signs import failure_modes
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from runbooks.models import RunbookVersion
from runbooks.schema import Definition, Detect
from runbooks.versions import active_versions
from runbooks.wording import in_site_language


def detects(detect: Detect, name: str, labels: dict[str, str]) -> bool:
    any_name = not (detect.alerts or detect.findings)
    named = any_name or name.casefold() in map(str.casefold, detect.alerts)
    return named and parse_matchers(detect.matchers).matches({"alertname": name} | labels)


def blamed_scope(definition: Definition, incident: Incident, alert: Alert | None) -> Scope:
    """Where the runbook's checks look."""
    scope = scope_for(incident, alert)
    if not definition.diagnose.service:
        return scope
    service = fill_text(definition.diagnose.service, scope)
    return replace(scope, resource=scope.resource.beside(service))


def matched_version(diagnosis: Diagnosis) -> RunbookVersion | None:
    match = getattr(diagnosis, "runbook_match", None)
    return match.version if match else None


def fix_version_id(diagnosis: Diagnosis) -> int | None:
    """The version whose fix it proposes."""
    link = getattr(diagnosis, "runbook_proposal", None)
    return link.version_id if link else None


@configuration_read
def by_precedence() -> list[RunbookVersion]:
    return sorted((v for v in active_versions() if not v.problem), key=_precedence)


def known_faults(
    incident: Incident, alerts: Sequence[Alert], *, explained: bool = False
) -> Iterator[Conclusion]:
    """Try each runbook that matches, lazily: the likeliest alert and the closest runbook first.

    `explained`: the look has confirmed a mechanism.
    """
    versions = [v for v in by_precedence() if not (explained and _yields_to_the_look(v))]
    for alert in alerts:
        rivals = [
            v for v in versions if detects(v.definition.detect, alert.name, alert.matched_labels())
        ]
        for place, version in enumerate(rivals):
            yield _try(version, alert, incident, _why_chosen(rivals, place, alert))


def _yields_to_the_look(version: RunbookVersion) -> bool:
    """A shipped one does, unless it mends a fault that no sign knows."""
    definition = version.definition
    is_known = definition.diagnose.failure_mode in failure_modes()
    return version.from_library and (is_known or not definition.action)


def _precedence(version: RunbookVersion) -> tuple[bool, bool, int, str]:
    definition = version.definition
    checks = len(definition.diagnose.checks)
    return version.from_library, not definition.detect.matchers, -checks, definition.name


def _why_chosen(rivals: list[RunbookVersion], place: int, alert: Alert) -> str:
    version = rivals[place]
    told = [recorded("Runbook %(version)s matches %(alert)s.", version=version, alert=alert.name)]
    if earlier := rivals[:place]:
        names = ", ".join(each.runbook.name for each in earlier)
        told.append(recorded("Tried before it, and not confirmed: %(names)s.", names=names))
    if later := rivals[place + 1 :]:
        # One for each part of the precedence.
        grounds = [
            gettext_noop("It goes before %(other)s, because it is the site's own."),
            gettext_noop("It goes before %(other)s, because it has label matchers."),
            gettext_noop("It goes before %(other)s, because it has more checks."),
            gettext_noop("It goes before %(other)s, because its name comes first."),
        ]
        for other in later[:3]:
            pairs = zip(grounds, _precedence(version), _precedence(other), strict=True)
            ground = next(ground for ground, ours, theirs in pairs if ours != theirs)
            told.append(recorded(ground, other=other.runbook.name))
    return " ".join(told)


def _try(version: RunbookVersion, alert: Alert, incident: Incident, why_chosen: str) -> Conclusion:
    scope, reference = blamed_scope(version.definition, incident, alert), version.reference
    try:
        definition = in_site_language(version.definition).bound(scope)
    except RefusedError as error:
        title, reasons = recorded(version.definition.title), [why_chosen, str(error)]
        return Conclusion(
            Diagnosis.Source.RUNBOOK,
            title,
            0,
            reasons=reasons,
            reference=reference,
            runbook_version_id=version.pk,
        )
    observer = Observer(incident.pk, scope, reference)
    results = [run_check(check, observer) for check in definition.diagnose.checks]
    computed = confidence(results, str(scope.resource), reviewed=True)
    proposal = definition.proposal(trusted=True, version=version.number)
    matches = all(result.outcome == Outcome.HOLDS for result in results)
    return Conclusion(
        source=Diagnosis.Source.RUNBOOK,
        summary=fill_text(definition.diagnose.cause, scope),
        confidence=computed.value,
        resource=scope.resource,
        failure_mode=definition.diagnose.failure_mode,
        reasons=[why_chosen, *computed.reasons, *filter(None, [version.runbook.flag_reason])],
        advice=fill_text(definition.escalate, scope) if matches else "",
        checks=results,
        labels=scope.labels,
        proposal=proposal.model_dump(mode="json") if proposal else None,
        reference=reference,
        runbook_version_id=version.pk,
        fix_version_id=version.pk,
    )
