"""Finds the runbook that already says nearly what an incident teaches, and adds the rest to it."""

import json

from aiops.core.roles import SYSTEM
from incidents.evidence.checks import Check
from incidents.evidence.models import Outcome
from incidents.evidence.probes import PROBES
from learning.drafting_lessons import Lesson
from remediation.proposals import every_step
from runbooks.matching import detects
from runbooks.models import RunbookVersion
from runbooks.schema import MAX_CHECKS, Definition, Detect
from runbooks.trials import best_trial, recording_for

# The share of what two runbooks measure that they must have in common.
NEAR = 0.5

Status = RunbookVersion.Status


def closest(lesson: Lesson) -> RunbookVersion | None:
    """Among those in use or in review, or one that says the same and that a person turned down."""
    ranked = []
    for version in RunbookVersion.objects.exclude(status=Status.REPLACED).select_related("runbook"):
        live = version.is_open or version.status == Status.ACTIVE
        if (not live and version.reviewed_by == SYSTEM.name) or version.problem:
            continue
        if (overlap := _overlap(version.definition, lesson)) < NEAR:
            continue
        covers = merged(version.definition, lesson) is None
        if live or (covers and not _has_successor(version)):
            ranked.append(((covers, overlap, version.pk), version))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def merged(existing: Definition, lesson: Lesson) -> Definition | None:
    """`existing`, changed so that it would have met the incident. None if it would as it is."""
    new, recording = lesson.definition, recording_for(lesson.incident, lesson.cause)
    trial = best_trial(existing, lesson.incident, [lesson.alert], recording.find)
    known = detects(existing.detect, lesson.alert.name, lesson.alert.matched_labels())
    same_fix = not new.action or new.action == existing.action
    if known and same_fix and trial.outcome == Outcome.HOLDS:
        return None
    tried = zip(existing.diagnose.checks, trial.checks, strict=True)
    # A check that nobody ran this time may still be what tells the fault from its look-alikes.
    kept = [check for check, result in tried if result.outcome != Outcome.FAILS]
    measured = set(map(_measure, kept))
    checks = [*kept, *(check for check in new.diagnose.checks if _measure(check) not in measured)]
    body = existing.compact()
    body["diagnose"]["checks"] = [check.model_dump() for check in checks[:MAX_CHECKS]]
    if not known:
        body["detect"]["alerts"] = [*existing.detect.alerts, lesson.alert.name]
    if not same_fix:
        body["action"] = new.compact()["action"]
        body["verify"] = body.get("verify") or new.compact().get("verify")
    changed = Definition.model_validate(body)
    return None if changed == existing else changed


def _overlap(existing: Definition, lesson: Lesson) -> float:
    """0 unless it is for this resource, blames the same thing and mends it the same way."""
    new, alert, matchers = lesson.definition, lesson.alert, existing.detect.matchers
    applies = not matchers or detects(Detect(matchers=matchers), alert.name, alert.matched_labels())
    # What holds for one resource must not be written into a runbook for all.
    as_wide = bool(matchers) or not new.detect.matchers
    if _actions(existing) and _actions(new):
        alike = _actions(existing) == _actions(new)
    else:
        alike = detects(existing.detect, alert.name, alert.matched_labels())
    if not (applies and as_wide and alike and existing.diagnose.service == new.diagnose.service):
        return 0
    ours, theirs = (set(map(_measure, each.diagnose.checks)) for each in (existing, new))
    return len(ours & theirs) / len(ours | theirs)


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
