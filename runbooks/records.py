"""How each runbook has done, and whether that is good enough to run unattended."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.db.models import Count, F, Max, Q, QuerySet
from django.utils.translation import gettext as _

from aiops.core import audit
from aiops.core.errors import ConflictError
from aiops.core.locks import lock_name
from aiops.core.roles import Actor, Role
from incidents.investigation.models import Diagnosis
from remediation import track_record
from remediation.actions.base import Risk
from remediation.models import AllowedRunbook, Execution, Plan, PolicySettings, Step
from remediation.track_record import clear_flag
from runbooks import versions
from runbooks.matching import runbook_named_in
from runbooks.models import Runbook

__all__ = ["Record", "allow_unattended", "clear_flag", "records", "runs_of", "suggestions"]

# Incidents that the active version has fixed since it last failed.
FIXES_FOR_A_SUGGESTION = 5

_VERIFIED = Q(execution__state=Execution.State.VERIFIED)
_FAILED = Q(execution__failed_gate__isnull=False) | Q(steps__state=Step.State.FAILED)


@dataclass(frozen=True)
class Record:
    name: str
    # Incidents whose cause it confirmed.
    hits: int = 0
    verified: int = 0
    # Fixes in which a step or a gate failed.
    failures: int = 0
    last_hit_at: datetime | None = None
    flag_reason: str = ""
    allow_listed: bool = False
    # Incidents that the active version has fixed since its last failure, and on which targets.
    streak: int = 0
    proven_targets: tuple[str, ...] = ()
    suggests_auto: bool = False


def records(names: Collection[str] | None = None) -> dict[str, Record]:
    """By name; of all runbooks by default. The number of queries does not depend on how many."""
    names = list(Runbook.objects.values_list("name", flat=True) if names is None else names)
    hits, last_hits = _hits()
    runs = Plan.objects.filter(runbook__in=names, execution__isnull=False)
    totals = {
        row["runbook"]: row
        for row in runs.values("runbook").annotate(
            verified=Count("pk", filter=_VERIFIED, distinct=True),
            failures=Count("pk", filter=_FAILED, distinct=True),
            last_failure=Max("pk", filter=_FAILED, default=0),
        )
    }
    streaks = _streaks({name: row["last_failure"] for name, row in totals.items()})
    flags, settings = track_record.flag_reasons(names), PolicySettings.load()
    allowed = set(AllowedRunbook.objects.values_list("name", flat=True))

    def record(name: str) -> Record:
        rows = streaks.get(name, [])
        streak = len({incident for incident, _target, _risk in rows})
        targets = tuple(sorted({target for _incident, target, _risk in rows} - {""}))
        possible = all(settings.thresholds(Risk(risk))[0] is not None for *_rest, risk in rows)
        open_to_it = possible and bool(targets) and name not in flags and name not in allowed
        return Record(
            name,
            hits=hits[name],
            verified=totals[name]["verified"] if name in totals else 0,
            failures=totals[name]["failures"] if name in totals else 0,
            last_hit_at=last_hits.get(name),
            flag_reason=flags.get(name, ""),
            allow_listed=name in allowed,
            streak=streak,
            proven_targets=targets,
            suggests_auto=open_to_it and streak >= FIXES_FOR_A_SUGGESTION,
        )

    return {name: record(name) for name in names}


def suggestions() -> list[Record]:
    return [record for record in records().values() if record.suggests_auto]


def runs_of(name: str) -> QuerySet[Execution]:
    """Its fixes, latest first. `plan.runbook_version` says which version ran."""
    runs = Execution.objects.filter(plan__runbook=name)
    return runs.select_related("plan__incident").order_by("-pk")


@transaction.atomic
def allow_unattended(name: str, *, actor: Actor) -> AllowedRunbook:
    """Accept the suggestion, for the targets on which the runbook has proved itself."""
    actor.require(Role.ADMIN)
    lock_name(versions.LOCK)
    record = records([name])[name]
    if not record.suggests_auto:
        raise ConflictError(_("The record of %s does not suggest running it unattended.") % name)
    entry = AllowedRunbook.objects.create(name=name, targets=list(record.proven_targets))
    audit.record_change(entry, actor, None, audit.snapshot(entry))
    return entry


def _hits() -> tuple[Counter[str], dict[str, datetime]]:
    found = Diagnosis.objects.filter(source=Diagnosis.Source.RUNBOOK, confirmed=True)
    by_version = found.values_list("reference").annotate(
        hits=Count("incident", distinct=True), last=Max("created_at")
    )
    hits: Counter[str] = Counter()
    last_hits = {}
    for reference, count, last in by_version.order_by(F("last")):
        hits[runbook_named_in(reference)] += count
        last_hits[runbook_named_in(reference)] = last
    return hits, last_hits


def _streaks(last_failures: dict[str, int]) -> dict[str, list[tuple[int, str, str]]]:
    """Incident, target and risk of each step that the active version took since its failure."""
    since = Q(pk__in=[])
    active = versions.active_versions().filter(runbook__name__in=last_failures)
    for name, number in active.values_list("runbook__name", "number"):
        since |= Q(runbook=name, runbook_version=number, pk__gt=last_failures[name])
    streaks: dict[str, list[tuple[int, str, str]]] = {}
    fixes = Plan.objects.filter(since, _VERIFIED)
    for name, incident, target, risk in fixes.values_list(
        "runbook", "incident", "steps__target_name", "risk"
    ):
        streaks.setdefault(name, []).append((incident, target, risk))
    return streaks
