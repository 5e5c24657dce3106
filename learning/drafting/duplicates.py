"""Finds the runbook that already says nearly what an incident teaches, and adds the rest to it."""

import json

from aiops.core.roles import SYSTEM
from incidents.alerts.matchers import parse_matchers
from incidents.evidence.checks import Check
from incidents.evidence.models import Outcome
from incidents.evidence.probes import PROBES
from incidents.investigation.finding_probe import FindingProbe
from learning.drafting.lessons import Lesson
from remediation.planning.proposals import every_step
from runbooks.matching import detects
from runbooks.models import RunbookVersion
from runbooks.schema import MAX_CHECKS, Definition, Detect
from runbooks.trials import Trial, best_trial, recording_for

# The share of what two runbooks measure that they must have in common.
NEAR = 0.5

Status = RunbookVersion.Status


def closest(lesson: Lesson) -> RunbookVersion | None:
    """Among those in use or in review, or one that says the same and that a person turned down."""
    ranked = []
    for version in RunbookVersion.objects.exclude(status=Status.REPLACED).select_related("runbook"):
        live = version.is_open or version.status == Status.ACTIVE
        if (not live and version.status_by == SYSTEM.name) or version.problem:
            continue
        if (overlap := _overlap(version.definition, lesson)) < NEAR:
            continue
        covers = merged(version.definition, lesson) is None
        if live or (covers and not _has_successor(version)):
            ranked.append(((covers, overlap, version.pk), version))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def merged(existing: Definition, lesson: Lesson) -> Definition | None:
    """`existing`, changed so that it would have met the incident. None if it would as it is."""
    new, trial = lesson.definition, _trial(existing, lesson)
    body = existing.compact()
    if not (known := _detects(trial, lesson)):
        for key in ("findings", "alerts"):
            if added := getattr(new.detect, key) or _alert_name(key, lesson):
                body["detect"][key] = list(dict.fromkeys([*getattr(existing.detect, key), *added]))
        trial = _trial(Definition.model_validate(body), lesson)
    same_fix = not new.action or new.action == existing.action
    if known and same_fix and trial.outcome == Outcome.HOLDS:
        return None
    tried = zip(existing.diagnose.checks, trial.checks, strict=True)
    # A check that nobody ran this time may still be what tells the fault from its look-alikes.
    kept = [check for check, result in tried if result.outcome != Outcome.FAILS]
    measured = set(map(_measure, kept))
    # The finding is in `detect`. As a check, it would stop the runbook from matching by alert.
    more = [it for it in new.diagnose.checks if it.probe != FindingProbe.name or not kept]
    checks = [*kept, *(check for check in more if _measure(check) not in measured)]
    body["diagnose"]["checks"] = [check.model_dump() for check in checks[:MAX_CHECKS]]
    if not same_fix:
        body["action"] = new.compact()["action"]
        body["verify"] = body.get("verify") or new.compact().get("verify")
    changed = Definition.model_validate(body)
    return None if changed == existing else changed


def _alert_name(key: str, lesson: Lesson) -> list[str]:
    """For a lesson that names neither alerts nor findings."""
    unnamed = key == "alerts" and not lesson.definition.detect.findings
    return [lesson.alert.name] if unnamed and lesson.alert else []


def _trial(definition: Definition, lesson: Lesson) -> Trial:
    read, alerts = recording_for(lesson.incident, lesson.cause).find, [lesson.alert]
    return best_trial(definition, lesson.incident, list(filter(None, alerts)), read, lesson.look)


def _detects(trial: Trial, lesson: Lesson) -> bool:
    """By the finding, or by an alert that leads it to the thing which was blamed."""
    elsewhere = lesson.look and str(trial.resource) != lesson.cause.component
    return bool(trial.finding or (trial.alert and not elsewhere))


def _overlap(existing: Definition, lesson: Lesson) -> float:
    """0 unless it is for this resource, blames the same thing and mends it the same way."""
    new, detect = lesson.definition, existing.detect
    labels = ({"alertname": lesson.alert.name} if lesson.alert else {}) | lesson.labels
    applies = parse_matchers(detect.matchers).matches(labels)
    # What holds for one resource must not be written into a runbook for all.
    as_wide = _is_for_all(new.detect, labels) or not _is_for_all(detect, labels)
    same_finding = bool({*detect.findings} & {*new.detect.findings})
    if _actions(existing) and _actions(new):
        alike = _actions(existing) == _actions(new)
    else:
        alike = same_finding or bool(lesson.alert and detects(detect, lesson.alert.name, labels))
    if not (applies and as_wide and alike and existing.diagnose.service == new.diagnose.service):
        return 0
    ours, theirs = (set(map(_measure, each.diagnose.checks)) for each in (existing, new))
    return max(len(ours & theirs) / len(ours | theirs), NEAR * same_finding)


def _is_for_all(detect: Detect, labels: dict[str, str]) -> bool:
    """Of its technology."""
    return parse_matchers(detect.matchers).matches({"technology": labels.get("technology", "")})


def _measure(check: Check) -> tuple[str, str, str]:
    """What a check reads, whatever figure it expects. For words, the words are part of it."""
    fields = PROBES[check.probe].model_fields
    args = {name: value for name, value in check.args.items() if value != fields[name].default}
    expected = "" if isinstance(check.value, int | float) and check.op != "==" else check.value
    return check.probe, check.compared_field, json.dumps([args, expected], sort_keys=True).lower()


def _actions(definition: Definition) -> list[tuple[str, object]]:
    steps = (step for step in every_step(definition.action) if step.action)
    return [(step.action, step.args.get("script") or step.args.get("operation")) for step in steps]


def _has_successor(version: RunbookVersion) -> bool:
    """A version that was retired for a later one was not turned down."""
    active = version.runbook.versions.filter(status=Status.ACTIVE)
    return version.status == Status.RETIRED and active.exists()
