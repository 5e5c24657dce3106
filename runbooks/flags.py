"""Flags a runbook whose fix has failed, or is needed again and again.

A flag is written in the transaction that shows the cause for it, and the policy reads it just
before acting. So no unattended run can come in between.
"""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Count, QuerySet

from aiops.audit import trail
from aiops.core import clock
from aiops.core.compiled import compiled, compiled_first
from aiops.core.durations import format_duration
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.roles import SYSTEM, Actor, Role
from remediation.models import Execution, Plan, PolicySettings, Step
from remediation.policy.guards import SITE_LOCK
from runbooks.models import AllowedRunbook, Runbook, RunbookFlag


def note_judged(execution: Execution) -> None:
    plan = execution.plan
    if plan.made_from is None:
        return
    runbook = plan.made_from.runbook
    if execution.failed_gate is not None:
        reason = recorded("Its fix failed verification in incident #%(id)d.", id=plan.incident_id)
        _flag(runbook, reason, plan.incident_id)
    else:
        _note_verified(runbook, plan)


@compiled_first
def _most_fixed(runbook_id: int, plan_id: int, since: datetime) -> QuerySet[Step, Any]:
    """Of the plan's components, and how many times."""
    acted = Step.objects.filter(started_at__isnull=False)
    same = acted.filter(
        plan__runbook_plan__version__runbook=runbook_id,
        plan__execution__state=Execution.State.VERIFIED,
        plan__execution__settled_at__gt=since,
        component__in=acted.filter(plan=plan_id).values("component"),
    )
    counts = same.values("component").annotate(times=Count("plan", distinct=True))
    return counts.order_by("-times", "component")


@compiled
def _cleared_at(runbook_id: int) -> QuerySet[RunbookFlag, Any]:
    """Of each of its flags. None for one that is raised."""
    return RunbookFlag.objects.filter(runbook=runbook_id).values_list("cleared_at", flat=True)


def _note_verified(runbook: Runbook, plan: Plan) -> None:
    """A fix that keeps being needed treats a symptom, and a person should look for the cause."""
    settings = PolicySettings.load()
    cleared = _cleared_at(runbook.pk)
    if not settings.repeat_fixes or None in cleared:
        return
    most = _most_fixed(runbook.pk, plan.pk, max([clock.now() - settings.repeat_window, *cleared]))
    if most and most["times"] >= settings.repeat_fixes:
        reason = recorded(
            "Its fix was needed %(times)d times on %(component)s within %(window)s, "
            "so it does not cure the cause.",
            window=format_duration(settings.repeat_window),
            **most,
        )
        _flag(runbook, reason, plan.incident_id)


def note_unreviewed(runbook: Runbook) -> None:
    """An upgrade has changed the fix of a shipped runbook, which may be allowed to run alone."""
    if AllowedRunbook.objects.filter(runbook=runbook).exists():
        reason = recorded("An upgrade changed its fix, and nobody here has reviewed the new one.")
        _flag(runbook, reason, None)


@transaction.atomic
def clear_flag(runbook: str, *, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    flags = RunbookFlag.objects.filter(runbook__name=runbook, cleared_at=None)
    if flags.update(cleared_at=clock.now(), cleared_by=actor.name):
        summary = recorded("Cleared the flag on the runbook %(name)s", name=runbook)
        trail.record(trail.Kind.CONFIGURATION, "runbook_unflagged", actor, summary)


def _flag(runbook: Runbook, reason: str, incident_id: int | None) -> None:
    lock_name(SITE_LOCK)
    flag = runbook.flags.create(reason=reason, at=clock.now(), incident_id=incident_id)
    trail.record(
        trail.Kind.CONFIGURATION,
        "runbook_flagged",
        SYSTEM,
        recorded("Flagged the runbook %(name)s: %(reason)s", name=runbook, reason=reason),
        incident_id=incident_id,
        subject=flag,
    )
