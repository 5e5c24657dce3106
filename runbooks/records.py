"""How each runbook has done, and whether that is good enough to run unattended."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, Max, Q, QuerySet
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core.compiled import compiled_first
from aiops.core.errors import ConflictError
from aiops.core.locks import lock_name
from aiops.core.roles import Actor, Role
from incidents.investigation.models import Diagnosis
from remediation.actions.base import Risk
from remediation.models import Execution, Plan, PolicySettings, Step
from runbooks import versions
from runbooks.models import AllowedRunbook, Runbook, RunbookFlag, RunbookPlan, RunbookProposal

# Incidents that the active version has fixed since it last failed.
FIXES_FOR_A_SUGGESTION = 5
# They are looked for among a runbook's latest plans, so that a long history costs nothing.
RECENT_PLANS = 100
# From a plan to the name of its runbook.
_NAME = "runbook_plan__version__runbook__name"


@dataclass(frozen=True)
class Standing:
    name: str
    flag_reason: str
    allow_listed: bool
    # Incidents that the active version has fixed since its last failure, and on which targets.
    streak: int
    proven_targets: tuple[str, ...]
    suggests_auto: bool


@dataclass(frozen=True)
class Record(Standing):
    # Incidents whose cause it confirmed.
    hits: int
    last_hit_at: datetime | None
    verified: int
    # Fixes in which a step or a gate failed.
    failures: int


class _StepRun(NamedTuple):
    plan: int
    version: int | None
    incident: int
    risk: str
    outcome: str
    failed_gate: int | None
    state: str | None
    target: str | None


def records(names: Collection[str] | None = None) -> dict[str, Record]:
    """By name; of all runbooks by default. The number of queries does not depend on how many."""
    names = list(
        Runbook.objects.written().values_list("name", flat=True) if names is None else names
    )
    (hits, last_hits), (verified, failures) = _hits(names), _outcomes(names)
    return {
        name: Record(
            **vars(standing),
            hits=hits[name],
            last_hit_at=last_hits.get(name),
            verified=verified[name],
            failures=failures[name],
        )
        for name, standing in _standings(names).items()
    }


def suggestions() -> list[Standing]:
    names = list(versions.active_versions().values_list("runbook__name", flat=True))
    return [standing for standing in _standings(names).values() if standing.suggests_auto]


@compiled_first
def _proposed_by(diagnosis_id: int) -> QuerySet[RunbookProposal]:
    return RunbookProposal.objects.filter(diagnosis=diagnosis_id).select_related("version__runbook")


def link_plan(plan: Plan) -> None:
    if link := _proposed_by(plan.diagnosis_id or 0):
        RunbookPlan.objects.create(plan=plan, version=link.version)


def runs_of(name: str) -> QuerySet[Execution]:
    """Its fixes, latest first. `plan.runbook_version` says which version ran."""
    runs = Execution.objects.filter(plan__runbook_plan__version__runbook__name=name)
    return runs.select_related("plan__incident", "plan__runbook_plan__version").order_by("-pk")


@transaction.atomic
def allow_unattended(name: str, *, actor: Actor) -> AllowedRunbook:
    """Accept the suggestion, for the targets on which the runbook has proved itself."""
    actor.require(Role.ADMIN)
    lock_name(versions.LOCK)
    standing = _standings([name])[name]
    if not standing.suggests_auto:
        raise ConflictError(_("The record of %s does not suggest running it unattended.") % name)
    runbook = Runbook.objects.get(name=name)
    entry = AllowedRunbook.objects.create(runbook=runbook, targets=list(standing.proven_targets))
    trail.record_change(entry, actor, None, trail.snapshot(entry))
    return entry


def _hits(names: list[str]) -> tuple[Counter[str], dict[str, datetime]]:
    found = Diagnosis.objects.filter(
        source=Diagnosis.Source.RUNBOOK,
        confirmed=True,
        runbook_match__version__runbook__name__in=names,
    )
    rows = found.values_list("runbook_match__version__runbook__name").annotate(
        hits=Count("incident", distinct=True), last=Max("created_at")
    )
    return Counter({name: hits for name, hits, _ in rows}), {name: last for name, _, last in rows}


def _outcomes(names: list[str]) -> tuple[Counter[str], Counter[str]]:
    with_a_failed_step = Step.objects.filter(state=Step.State.FAILED).values("plan")
    runs = Plan.objects.filter(**{f"{_NAME}__in": names}).values_list(_NAME)
    verified: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    for name, good, bad in runs.annotate(
        good=Count("pk", filter=Q(execution__state=Execution.State.VERIFIED)),
        bad=Count(
            "pk", filter=Q(execution__failed_gate__isnull=False) | Q(pk__in=with_a_failed_step)
        ),
    ):
        verified[name], failures[name] = good, bad
    return verified, failures


def _standings(names: list[str]) -> dict[str, Standing]:
    active = versions.active_versions().filter(runbook__name__in=names)
    numbers = dict(active.values_list("runbook__name", "number"))
    recent = _recent_steps(list(numbers))
    raised = RunbookFlag.objects.filter(cleared_at=None).order_by("pk")
    flags, settings = dict(raised.values_list("runbook__name", "reason")), PolicySettings.load()
    allowed = set(AllowedRunbook.objects.values_list("runbook__name", flat=True))

    def standing(name: str) -> Standing:
        steps = _streak(recent[name], numbers.get(name))
        streak = len({step.incident for step in steps})
        targets = tuple(sorted({step.target for step in steps if step.target}))
        risks = {Risk(step.risk) for step in steps}
        possible = all(settings.thresholds(risk)[0] is not None for risk in risks)
        open_to_it = possible and bool(targets) and name not in flags and name not in allowed
        suggests = open_to_it and streak >= FIXES_FOR_A_SUGGESTION
        return Standing(name, flags.get(name, ""), name in allowed, streak, targets, suggests)

    return {name: standing(name) for name in names}


def _recent_steps(names: list[str]) -> defaultdict[str, list[_StepRun]]:
    latest = [
        RunbookPlan.objects.filter(version__runbook__name=name)
        .order_by("-pk")
        .values_list("pk", flat=True)[:RECENT_PLANS]
        for name in names
    ]
    plans = Plan.objects.filter(pk__in=latest[0].union(*latest[1:], all=True) if latest else [])
    steps = defaultdict(list)
    for name, *step in plans.filter(execution__isnull=False).values_list(
        *(_NAME, "pk", "runbook_plan__version__number", "incident", "risk"),
        *("execution__state", "execution__failed_gate", "steps__state", "steps__target_name"),
    ):
        steps[name].append(_StepRun(*step))
    return steps


def _streak(steps: list[_StepRun], version: int | None) -> list[_StepRun]:
    """The steps of that version's verified fixes, since the runbook last failed."""
    failed = (it.plan for it in steps if it.failed_gate or it.state == Step.State.FAILED)
    since = max(failed, default=0)
    fixes = (it for it in steps if it.outcome == Execution.State.VERIFIED)
    return [it for it in fixes if it.version == version and it.plan > since]
