"""The VERIFY stage: tries the gates until they pass or time runs out, and sits out the soak."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock, rows
from aiops.core.compiled import compiled
from aiops.core.durations import format_duration
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import labelled, recorded
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.actions import lock_for
from incidents.catalog.targets import targets_for
from incidents.evidence.checks import Check
from incidents.facts.store import facts_version
from incidents.models import Incident
from incidents.states import Event
from remediation.execution.executions import locked, settle, start_undoing, stopped
from remediation.models import Execution, Gate, GateResult, Plan, PolicySettings
from remediation.planning.builder import read_proposal, scope_of, soak_for, stored_checks
from remediation.planning.proposals import Proposal
from remediation.planning.replicas import on_each_replica
from remediation.policy.decisions import JUDGED_BY
from remediation.verification.gates import run_gates, service_checks
from remediation.verification.judgements import Judgement, Verdict

SHORTEST_WAIT, LONGEST_WAIT = timedelta(seconds=2), timedelta(seconds=30)
# A rule's range is waited out if it is no longer than this.
LONGEST_WINDOW = timedelta(hours=2)
# Leaves time for the last try, and for an undo after it.
_DEADLINE_MARGIN = timedelta(minutes=10)

State = Execution.State


class Conclusion(Enum):
    VERIFIED = auto()
    FAILED = auto()
    UNKNOWN = auto()
    WAIT = auto()


@dataclass(frozen=True)
class Watch:
    """The times that bound a verification."""

    fixed_at: datetime
    time_limit: timedelta
    soak: timedelta
    soak_until: datetime | None
    watch_until: datetime | None = None
    # The latest try at which no gate stood in the way.
    passed_at: datetime | None = None

    def conclude(self, last: Judgement, now: datetime) -> tuple[Conclusion, datetime | None]:
        """What follows from the last gate tried, and when the soak now ends."""
        if not last.blocks:
            until = self.soak_until or (now + self.soak if self.soak else None)
            over = all(now >= end for end in (until, self.watch_until) if end)
            return Conclusion.VERIFIED if over else Conclusion.WAIT, until
        late = last.final or now >= self._give_up_at(last)
        if last.verdict is Verdict.FAILED:
            over = late or self.soak_until is not None
            return Conclusion.FAILED if over else Conclusion.WAIT, self.soak_until
        # Time in which nothing could be seen is no soak, so the soak starts again.
        return Conclusion.UNKNOWN if late else Conclusion.WAIT, self.soak_until and now + self.soak

    def next_try(self, last: Judgement, now: datetime) -> datetime:
        """Soon at first, since most fixes show at once. News of an alert also brings a try."""
        wait = min(max((now - self.fixed_at) / 2, SHORTEST_WAIT), LONGEST_WAIT)
        if (last.awaits_news or not last.blocks) and not self.soak_until:
            # Outside a soak, a check that fails decides nothing before the time limit is over.
            wait = max(self.time_limit / 2, SHORTEST_WAIT)
        due = now + wait
        ends = [self.soak_until, self.watch_until, self.fixed_at + self.time_limit]
        return min([due, *(end for end in ends if end and end > now)])

    def _give_up_at(self, last: Judgement) -> datetime:
        ends = [self.fixed_at + self.time_limit + (self.soak if self.soak_until else timedelta(0))]
        if self.passed_at and self.watch_until:
            # A blip late in the watch has as long to pass as one right after the fix.
            ends.append(min(self.passed_at, self.watch_until) + self.time_limit)
        if last.window <= LONGEST_WINDOW:
            ends.append(self.fixed_at + last.window + self.time_limit / 2)
        return max(ends)


# Hears of a fix that was verified or failed a gate, in the transaction that decides so.
Judged = Callable[[Execution], None]


@compiled
def _verifying(incident_id: int) -> QuerySet[Execution]:
    waiting = Execution.objects.filter(plan__incident=incident_id, state=State.VERIFYING)
    judged_by = (f"plan__{it}" for it in JUDGED_BY)
    return waiting.select_related("plan__incident", *judged_by).order_by("pk")


@compiled
def _results(execution_id: int) -> QuerySet[GateResult]:
    return GateResult.objects.filter(execution=execution_id)


def verify(incident_id: int, on_judged: Judged) -> None:
    for execution in _verifying(incident_id):
        settings = PolicySettings.load()
        ours = execution.plan.incident.version == execution.incident_version
        judged = run_gates(execution, settings) if ours else {}
        with locked(execution) as incident:
            if not stopped(execution, incident):
                _store(execution, judged)
                _conclude(execution, incident, judged, settings, on_judged)


@transaction.atomic
def verify_manual_fix(
    incident_id: int, *, actor: Actor, note: str = "", checks: Sequence[Check] = ()
) -> Execution:
    """Put a person's own fix through the gates. `checks` add to those of the diagnosis."""
    incident = lock_for(incident_id, actor)
    if Execution.objects.filter(
        plan__incident=incident, state__in=[State.RUNNING, State.UNDOING]
    ).exists():
        raise ConflictError(_("A step is still running; try again when it has ended."))
    incident = lifecycle.transition(incident_id, Event.HUMAN_FIXED, actor=actor, reason=note)
    diagnosis = incident.diagnoses.current()
    proposed = read_proposal(diagnosis)
    # The checks that come with a guess may be about something else, so they prove nothing.
    proving = proposed.verify if diagnosis and diagnosis.confirmed else []
    proposal = Proposal(verify=[*proving, *checks], soak=proposed.soak)
    planned = incident.plans.filter(diagnosis=diagnosis, steps__isnull=False).last()
    if planned:
        known = [Check.model_validate(check) for check in planned.checks]
    else:
        resource = scope_of(incident, diagnosis).resource
        known = service_checks(resource)
        known += on_each_replica(proposed.verify, resource, targets_for(resource))
    health = stored_checks([*known, *checks])
    if not health and not incident.alerts.exclude(source__kind=Incident.Origin.MANUAL).exists():
        raise RefusedError(
            _("There is no alert rule, target or check to verify this by. Resolve it instead.")
        )
    plan = Plan.objects.create(
        incident=incident,
        diagnosis=diagnosis,
        created_at=incident.status_since,
        incident_version=incident.version,
        facts_version=facts_version(incident_id),
        proposal=proposal.model_dump(mode="json"),
        summary=redact(labelled(recorded("Fixed by %(name)s", name=actor.name), note.strip())),
        checks=health,
        soak=max(soak_for(diagnosis, proposal), planned.soak if planned else timedelta(0)),
    )
    return Execution.objects.create(
        plan=plan,
        state=State.VERIFYING,
        incident_version=incident.version,
        created_at=incident.status_since,
        fixed_at=incident.status_since,
    )


def _store(execution: Execution, judged: Mapping[Gate, Judgement]) -> None:
    stored, now = {result.gate: result for result in _results(execution.pk)}, clock.now()
    if gone := stored.keys() - judged.keys():
        execution.gates.filter(gate__in=gone).delete()
    link = GateResult.checks.through
    with rows.together():
        rows.write(
            f"DELETE FROM {link._meta.db_table} WHERE gateresult_id = ANY(%s::bigint[])",
            [[result.pk for result in stored.values()]],
        )
        for gate, judgement in judged.items():
            result = stored.get(gate) or GateResult(execution=execution, gate=gate)
            was = result.verdict
            result.at, result.verdict = now, judgement.verdict
            result.explanation = judgement.explanation
            if gate in stored:
                rows.update(result, ("at", "verdict", "explanation"))
            else:
                rows.insert([result])
            checks = dict.fromkeys(judgement.checks)
            rows.insert([link(gateresult=result, checkresult=check) for check in checks])
            if result.verdict != was:
                _note(execution, f"gate_{result.verdict}", str(result))


def _conclude(
    execution: Execution,
    incident: Incident,
    judged: Mapping[Gate, Judgement],
    settings: PolicySettings,
    on_judged: Judged,
) -> None:
    now, soak, (gate, last) = clock.now(), execution.plan.soak, list(judged.items())[-1]
    watch = Watch(
        execution.fixed_at or now,
        settings.gate_time_limit,
        soak,
        execution.soak_until,
        execution.watch_until,
        execution.passed_at,
    )
    conclusion, execution.soak_until = watch.conclude(last, now)
    if conclusion is Conclusion.VERIFIED and last.verdict is Verdict.WATCHING:
        # The watch ended between the look and now.
        conclusion = Conclusion.WAIT
    if not last.blocks:
        execution.passed_at = now
    if conclusion is Conclusion.VERIFIED:
        reason = (
            recorded("The gates passed and held for %(soak)s.", soak=format_duration(soak))
            if soak
            else recorded("The gates passed.")
        )
        if last.verdict is Verdict.DOUBTFUL:
            reason = f"{reason} {last.explanation}"
        settle(execution, incident, State.VERIFIED, reason)
        on_judged(execution)
    elif conclusion is Conclusion.UNKNOWN:
        reason = recorded(
            'The gate "%(gate)s" could not be judged. %(explanation)s',
            gate=gate.label,
            explanation=last.explanation,
        )
        settle(execution, incident, State.HELD, reason)
    elif conclusion is Conclusion.FAILED:
        execution.failed_gate = gate
        on_judged(execution)
        start_undoing(
            execution,
            recorded(
                'The gate "%(gate)s" failed. %(explanation)s',
                gate=gate.label,
                explanation=last.explanation,
            ),
        )
    else:
        soaks = execution.soak_until and not watch.soak_until
        watch = replace(watch, soak_until=execution.soak_until, passed_at=execution.passed_at)
        due = watch.next_try(last, now)
        with rows.together():
            rows.update(execution, ("soak_until", "watched_since", "watch_until", "passed_at"))
            if soaks:
                told = recorded("The gates must hold for %(soak)s", soak=format_duration(soak))
                _note(execution, "soak_started", told)
            queue.cancel(stages.VERIFY, incident.pk)
            queue.enqueue(stages.VERIFY, incident.pk, due_at=due)
        end = execution.holds_until or watch.fixed_at + watch.time_limit
        until = max(end, due) + _DEADLINE_MARGIN
        if incident.deadline_at and incident.deadline_at < until:
            lifecycle.extend_deadline(incident.pk, until)


def _note(execution: Execution, event: str, summary: str) -> None:
    incident_id = execution.plan.incident_id
    trail.record(
        trail.Kind.VERIFICATION, event, SYSTEM, summary, incident_id=incident_id, subject=execution
    )
    stages.show_progress(incident_id)
