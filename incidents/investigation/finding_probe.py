"""Lets a runbook, a gate or a past incident ask one of the look's signs again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from django.utils.translation import gettext as _
from pydantic import AfterValidator, Field

from aiops.core.language import recorded
from incidents.catalog.reach import labels_of
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Probe, Reading, Scope, Signal, table
from incidents.investigation.look import run, telling
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.question import Alarm
from incidents.investigation.look.relations import RESTARTED
from incidents.investigation.look.signs import Harm, Tier, failure_modes, unit_of
from incidents.investigation.questions import question_for


def known_failure_mode(text: str) -> str:
    """As its sign spells it."""
    known = {mode.casefold(): mode for mode in failure_modes()}
    if text.casefold() not in known:
        raise ValueError(_("no sign has the failure mode %(mode)r") % {"mode": text})
    return known[text.casefold()]


FailureMode = Annotated[str, AfterValidator(known_failure_mode)]


class FindingProbe(Probe):
    """Whether one of the look's signs holds now, on the service or the host in question."""

    name = "finding"
    signal = Signal.STATE
    gives = {
        "holds": "Whether its state or its metrics show it. Log lines alone do not count.",
        "logged": "How many log lines show it.",
    }
    healthy = {"holds": (False,), "logged": (0,)}

    failure_mode: FailureMode = Field(description="A sign's, as memory limit reached.")

    def subjects(self, scope: Scope) -> list[Mapping[str, str]]:
        return [labels_of(scope.resource)]

    def run(self, scope: Scope) -> Reading:
        name, since = str(scope.resource), scope.not_before or scope.since
        alarm = Alarm("", scope.resource, since.timestamp())
        question = question_for(scope, [alarm])
        # Some faults show only in a caller's log. That proves no fix, so a gate does without.
        is_called = not scope.not_before and any(name == callee for _, callee in question.calls)
        for narrow in (True, False) if is_called else (True,):
            sight = run.look(replace(question, narrow=narrow))
            for it in sight.findings:
                same_part = all(scope.labels.get(k, v) == v for k, v in it.labels.items())
                if (it.component, it.failure_mode) == (name, self.failure_mode) and same_part:
                    return reading_of_finding(it, sight.now)
        if self.failure_mode not in sight.tried.get(name, ()):
            why = " ".join(text for about, text in sight.unread if about in (name, ""))
            return Reading(why, dict.fromkeys(self.gives), self.failure_mode, name)
        summary = recorded("%(name)s shows no sign of it.", name=name)
        return Reading(summary, {"holds": False, "logged": 0}, self.failure_mode, name)


def kind_of(finding: Finding) -> Signal:
    """The kind of evidence that shows it best. Log lines do only if nothing else does."""
    shown = (it for it in (Signal.STATE, *Signal) if it in finding.signals - {Signal.LOG})
    return next(shown, Signal.LOG)


def reading_of_finding(finding: Finding, now: float) -> Reading:
    """Its data also say what a model's check on it is worth, and which replicas have it."""
    reading, kind = _illustrated(finding, now), kind_of(finding)
    # What an endpoint answers is what the `http` and `certificate` probes read too.
    of_endpoint = any(it.get("endpoint") == finding.target for it in finding.targets)
    of_endpoint |= finding.tier == Tier.PROBER
    only_down = of_endpoint and finding.depth <= 1
    a_victim_has_it = only_down or finding.downstream or finding.failure_mode == RESTARTED
    worth = {
        "kind": (Signal.NETWORK if of_endpoint and kind == Signal.STATE else kind).value,
        "own_fault": not (a_victim_has_it or finding.harm == Harm.SYMPTOM),
        "at_fault": [{"target": name} for it in finding.targets for name in it.values()],
    }
    return replace(reading, data=reading.data | worth)


def _illustrated(finding: Finding, now: float) -> Reading:
    """With a chart of the figure that leads its sign, if Prometheus has one."""
    holds = bool(finding.signals - {Signal.LOG})
    reading = Reading(
        telling.sentence(finding, now),
        {"holds": holds, "logged": sum(it.count for it in finding.logged)},
        finding.failure_mode,
        finding.component,
        finding.target,
    )
    if finding.trace:
        return replace(reading, shape=Evidence.Shape.TRACE, data=finding.trace.data())
    if finding.curves:
        series = [{"label": it.label, "points": it.points} for it in finding.curves]
        query = "\n".join(it.query for it in finding.curves)
        unit = unit_of(finding.curves[0].label, finding.technology or "application")
        data = {"series": series, "unit": unit}
        return replace(reading, shape=Evidence.Shape.CHART, data=data, query=query)
    if finding.logged and not finding.figures:
        lines = [telling.logged_lines([it], now) for it in finding.logged]
        return replace(reading, shape=Evidence.Shape.LOG, data={"lines": lines})
    return replace(reading, data=table(list(finding.figures), [list(finding.figures.values())]))
