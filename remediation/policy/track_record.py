"""Flags a runbook whose fix has failed, or is needed again and again.

A flag is written in the transaction that shows the cause for it, and the policy reads it just
before acting. So no unattended run can come in between.
"""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Count, Max

from aiops.audit import trail
from aiops.core import clock
from aiops.core.durations import format_duration
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.roles import SYSTEM, Actor, Role
from remediation.models import AllowedRunbook, Execution, PolicySettings, RunbookFlag, Step
from remediation.policy.guards import SITE_LOCK


def flag_reasons(runbooks: Iterable[str]) -> dict[str, str]:
    """By name, for those that are flagged."""
    flags = RunbookFlag.objects.filter(runbook__in=runbooks, cleared_at=None).order_by("pk")
    return dict(flags.values_list("runbook", "reason"))


def note_failed_gate(execution: Execution) -> None:
    incident_id = execution.plan.incident_id
    _flag(execution, recorded("Its fix failed verification in incident #%(id)d.", id=incident_id))


def note_verified(execution: Execution) -> None:
    """A fix that keeps being needed treats a symptom, and a person should look for the cause."""
    plan, settings = execution.plan, PolicySettings.load()
    if not (plan.runbook and settings.repeat_fixes) or flag_reasons([plan.runbook]):
        return
    since = clock.now() - settings.repeat_window
    cleared = RunbookFlag.objects.filter(runbook=plan.runbook).aggregate(at=Max("cleared_at"))
    acted = Step.objects.filter(started_at__isnull=False)
    same = acted.filter(
        plan__runbook=plan.runbook,
        plan__execution__state=Execution.State.VERIFIED,
        plan__execution__settled_at__gt=max(since, cleared["at"] or since),
        component__in=acted.filter(plan=plan).values("component"),
    )
    counts: Any = same.values("component").annotate(times=Count("plan", distinct=True))
    most = counts.order_by("-times", "component").first()
    if most and most["times"] >= settings.repeat_fixes:
        reason = recorded(
            "Its fix was needed %(times)d times on %(component)s within %(window)s, "
            "so it does not cure the cause.",
            window=format_duration(settings.repeat_window),
            **most,
        )
        _flag(execution, reason)


def note_unreviewed(runbook: str) -> None:
    """An upgrade has changed the fix of a shipped runbook, which may be allowed to run alone."""
    if AllowedRunbook.objects.filter(name=runbook).exists():
        reason = recorded("An upgrade changed its fix, and nobody here has reviewed the new one.")
        _raise_flag(runbook, reason, None)


@transaction.atomic
def clear_flag(runbook: str, *, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    flags = RunbookFlag.objects.filter(runbook=runbook, cleared_at=None)
    if flags.update(cleared_at=clock.now(), cleared_by=actor.name):
        summary = recorded("Cleared the flag on the runbook %(name)s", name=runbook)
        trail.record(trail.Kind.CONFIGURATION, "runbook_unflagged", actor, summary)


def _flag(execution: Execution, reason: str) -> None:
    if execution.plan.runbook:
        _raise_flag(execution.plan.runbook, reason, execution.plan.incident_id)


def _raise_flag(runbook: str, reason: str, incident_id: int | None) -> None:
    lock_name(SITE_LOCK)
    flag = RunbookFlag.objects.create(
        runbook=runbook, reason=reason, at=clock.now(), incident_id=incident_id
    )
    trail.record(
        trail.Kind.CONFIGURATION,
        "runbook_flagged",
        SYSTEM,
        recorded("Flagged the runbook %(name)s: %(reason)s", name=runbook, reason=reason),
        incident_id=incident_id,
        subject=flag,
    )
