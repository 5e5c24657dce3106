"""A score in the reader's language, for the console, a card and the command line."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from aiops.core.durations import format_duration
from learning.golden.scoring import CaseChange, Cause, Fix, Measure, Score
from learning.sections import Line, Section


@dataclass(frozen=True)
class ShownTarget:
    label: str
    # Empty where there is no case.
    value: str
    count: str
    goal: str
    met: bool | None
    was: str

    def as_line(self) -> Line:
        if not self.value:
            return Line(self.count, self.label)
        text = (
            _("%(value)s (%(count)s); meets the target, %(goal)s")
            if self.met
            else _("%(value)s (%(count)s); MISSES the target, %(goal)s")
        )
        return Line("; ".join(filter(None, [text % vars(self), self.was])), self.label)


def shown(target: Measure) -> ShownTarget:
    labels = {
        "right_cause": _("Right root cause"),
        "rounds": _("Rounds"),
        "seconds": _("Time to a cause"),
        "fixes_succeed": _("Fixes that succeed"),
        "wrong_actions": _("Wrong actions"),
    }
    counts = {"total": target.total, "cases": target.cases}
    if not target.cases:
        count = _("no case to judge by")
    elif target.name in ("rounds", "seconds"):
        count = ngettext("mean of %(cases)d case", "mean of %(cases)d cases", target.cases) % counts
    else:
        count = _("%(total)d of %(cases)d") % counts
    goal = _("above %(goal)s") if target.side == "above" else _("under %(goal)s")
    value, was = _figure(target, target.value), _figure(target, target.was)
    return ShownTarget(
        labels[target.name],
        value,
        count,
        goal % {"goal": _figure(target, target.goal)},
        target.met,
        _("was %(value)s") % {"value": was} if was and was != value else "",
    )


def verdict_of(score: Score) -> tuple[str, str]:
    """A word by which a page colours it, and the verdict."""
    if not score.cases:
        return "empty", _("No cases")
    if score.regressed:
        return "failed", _("Regression")
    if any(target.met is False for target in score.targets):
        return "failed", _("Target missed")
    return ("passed", _("Passed")) if score.passed else ("unknown", _("Incomplete"))


def target_section(score: Score) -> Section:
    return Section(_("Targets"), [shown(target).as_line() for target in score.targets])


def tier_section(score: Score) -> Section:
    names = {1: _("Runbook"), 2: _("Similar incident"), 3: _("Ranker and agent")}
    lines = [
        Line(f"{each.share:.0%} ({each.cases}/{score.cases})", names[each.tier])
        for each in score.tiers
        if each.share is not None
    ]
    if count := score.learnt_from_itself:
        text = ngettext(
            "%(count)d answer came from what was learnt from that very case, and shows little.",
            "%(count)d answers came from what was learnt from those very cases, and show little.",
            count,
        )
        lines.append(Line(text % {"count": count}))
    return Section(_("Tiers"), lines)


def change_section(score: Score) -> Section:
    worst_first = sorted(score.changes, key=lambda change: change.kind != "worse")
    lines = [_change(change) for change in worst_first]
    if score.new_cases or score.dropped_cases:
        counts = {"new": score.new_cases, "dropped": score.dropped_cases}
        lines.append(Line(_("New cases: %(new)d. No longer replayed: %(dropped)d.") % counts))
    return Section(_("Since the last run"), lines or [Line(_("No case has changed."))])


def _change(change: CaseChange) -> Line:
    kinds = {"worse": _("Worse"), "better": _("Better"), "other_tier": _("Another tier")}
    before, after = (
        _("%(cause)s, tier %(tier)s. %(fix)s.")
        % {"cause": Cause(cause).label, "fix": Fix(fix).label, "tier": tier or "–"}
        for cause, fix, tier in (change.before, change.after)
    )
    return Line(
        f"#{change.incident}: {before} → {after}",
        kinds[change.kind],
        state={"worse": "failed", "better": "passed"}.get(change.kind, "moved"),
    )


def _figure(target: Measure, value: float | None) -> str:
    if value is None:
        return ""
    if target.name == "seconds":
        return f"{value:.1f}s" if value < 60 else format_duration(timedelta(seconds=round(value)))
    return f"{value:.3g}" if target.name == "rounds" else f"{value * 100:.3g}%"
