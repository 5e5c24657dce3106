"""What a runbook would have made of past incidents, from their recorded evidence alone."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import chain, islice

from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet, prefetch_related_objects
from django.db.models.functions import Lower
from django.utils.translation import gettext_lazy as _

from aiops.core.configuration import read_once
from incidents.alerts.confinement import reach_of
from incidents.alerts.models import Alert
from incidents.alerts.scope import leading_alerts_of_each
from incidents.catalog.topology import Catalogue
from incidents.evidence.models import Outcome
from incidents.investigation.models import Diagnosis, Look
from incidents.models import Incident
from remediation.models import Step
from remediation.planning.proposals import every_step
from runbooks.schema import Definition
from runbooks.trials import (
    Trial,
    best_trial,
    detected,
    looks_with_its_findings,
    recordings_for,
    within,
)

# The latest incidents, among which those with the runbook's alert names are looked for.
MOST_SEARCHED = 2000
# Of those, the latest are held against its matchers, and the latest that pass are replayed.
MOST_EXAMINED = 150
MOST_REPLAYED = 50

ConfirmedCauses = Callable[[list[Incident]], dict[int, Diagnosis]]


class Verdict(models.TextChoices):
    DISAGREES = "disagrees", _("Matches, but disagrees with the confirmed cause")
    MISSED = "missed", _("Has this cause, but a check does not hold")
    AGREES = "agrees", _("Matches, and agrees with the confirmed cause")
    UNCONFIRMED = "unconfirmed", _("Matches; nobody confirmed a cause")
    NOT_RECORDED = "not_recorded", _("Evidence was never recorded")
    RULED_OUT = "ruled_out", _("Does not match")


@dataclass(frozen=True)
class Case:
    trial: Trial
    # The one that a person confirmed.
    cause: Diagnosis | None
    verdict: Verdict

    @property
    def incident(self) -> Incident:
        return self.trial.incident


@dataclass(frozen=True)
class Backtest:
    # One for each incident that had the runbook's alerts or findings, latest first.
    cases: list[Case]
    # Older incidents were left out.
    truncated: bool

    @property
    def counts(self) -> dict[Verdict, int]:
        return {verdict: sum(case.verdict is verdict for case in self.cases) for verdict in Verdict}

    @property
    def matched(self) -> int:
        return sum(case.trial.would_match for case in self.cases)


@read_once()
def backtest(
    definition: Definition,
    incidents: QuerySet[Incident],
    confirmed_causes: ConfirmedCauses,
    team_ids: frozenset[int] | None = None,
) -> Backtest:
    recent = list(incidents.order_by("-pk").values_list("pk", flat=True)[: MOST_SEARCHED + 1])
    candidates = _with_its_alerts(definition, recent[:MOST_SEARCHED])
    alerts: dict[Incident, list[Alert]] = {}
    looks: dict[int, Look] = {}
    examined = 0
    while examined < min(len(candidates), MOST_EXAMINED) and len(alerts) < MOST_REPLAYED:
        batch = candidates[examined : examined + MOST_REPLAYED]
        leading = leading_alerts_of_each(batch)
        found = looks_with_its_findings(definition, [it.pk for it in batch])
        looks |= {look.incident_id: look for look in found}
        alerts |= {
            it: leading[it.pk]
            for it in batch
            if it.pk in looks or detected(definition, leading[it.pk])
        }
        examined += len(batch)
    replayed = dict(islice(alerts.items(), MOST_REPLAYED))
    truncated = len(recent) > MOST_SEARCHED or examined < len(candidates) or replayed != alerts
    causes = confirmed_causes(list(replayed))
    return Backtest(_replay(definition, replayed, looks, causes, team_ids), truncated)


def _replay(
    definition: Definition,
    alerts: dict[Incident, list[Alert]],
    looks: dict[int, Look],
    causes: dict[int, Diagnosis],
    team_ids: frozenset[int] | None,
) -> list[Case]:
    prefetch_related_objects(list(chain(*alerts.values())), "source__prometheus")
    probes = {check.probe for check in definition.diagnose.checks}
    recordings = recordings_for(list(alerts), causes.values(), probes)
    cures, cases, catalogue = _cures(causes.values()), [], Catalogue()
    for incident, its_alerts in alerts.items():
        readable = within(
            reach_of(team_ids, incident, catalogue), incident, recordings[incident.pk]
        )
        trial = best_trial(definition, incident, its_alerts, readable.find, looks.get(incident.pk))
        cause = causes.get(incident.pk)
        cases.append(Case(trial, cause, _verdict(definition, trial, cause, cures[incident.pk])))
    return cases


def _cures(causes: Collection[Diagnosis]) -> defaultdict[int, set[str]]:
    """By incident, the actions of the verified fixes of its cause."""
    steps = Step.objects.filter(
        plan__diagnosis__in=causes, plan__execution__state="verified", started_at__isnull=False
    )
    cures = defaultdict(set)
    for incident, action in steps.values_list("plan__incident", "action"):
        cures[incident].add(action)
    return cures


def _with_its_alerts(definition: Definition, ids: list[int]) -> list[Incident]:
    alerts = Alert.objects.filter(incident=OuterRef("pk"))
    if names := [name.lower() for name in definition.detect.alerts]:
        alerts = alerts.alias(lowered=Lower("name")).filter(lowered__in=names)
    elif definition.detect.findings:
        alerts = alerts.none()
    looked = Q(pk__in=looks_with_its_findings(definition, ids).values("incident"))
    found = Incident.objects.filter(Exists(alerts) | looked, pk__in=ids).order_by("-pk")
    return list(found[: MOST_EXAMINED + 1])


def _verdict(
    definition: Definition, trial: Trial, cause: Diagnosis | None, cure: set[str]
) -> Verdict:
    if trial.outcome == Outcome.HOLDS:
        if cause is None:
            return Verdict.UNCONFIRMED
        return Verdict.AGREES if _same_cause(definition, trial, cause, cure) else Verdict.DISAGREES
    if trial.outcome == Outcome.UNKNOWN and any(tried.never_recorded for tried in trial.checks):
        return Verdict.NOT_RECORDED
    missed = cause and _same_component(trial, cause) and _same_words(definition, cause)
    return Verdict.MISSED if missed else Verdict.RULED_OUT


def _same_cause(definition: Definition, trial: Trial, cause: Diagnosis, cure: set[str]) -> bool:
    """People word one fault in many ways, so the same verified cure also makes it the same."""
    if not _same_component(trial, cause):
        return False
    if _same_words(definition, cause):
        return True
    if cure:
        return cure <= {step.action for step in every_step(definition.action)}
    return not cause.failure_mode


def _same_component(trial: Trial, cause: Diagnosis) -> bool:
    return str(trial.resource).casefold() == cause.component.casefold()


def _same_words(definition: Definition, cause: Diagnosis) -> bool:
    ours = definition.diagnose.failure_mode, *definition.detect.findings
    return _words(cause.failure_mode) in map(_words, ours)


def _words(failure_mode: str) -> set[str]:
    """A disk that is nearly full has the fault of one that is full, only earlier."""
    return set(failure_mode.casefold().split()) - {"nearly"}
