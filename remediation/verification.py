"""The VERIFY stage: tries the gates until they pass or time runs out, and sits out the soak."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.core import audit, clock, jobs
from aiops.core.durations import format_duration
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import labelled, recorded
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor
from incidents import lifecycle, stages
from incidents.actions import lock_for
from incidents.catalog.targets import targets_for
from incidents.evidence.checks import Check
from incidents.facts.store import facts_version
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Event
from remediation import track_record
from remediation.actions.restart_service import RestartService
from remediation.executions import locked, settle, start_undoing, stopped
from remediation.gates import Judgement, Verdict, run_gates
from remediation.models import Execution, Gate, GateResult, Plan, PolicySettings
from remediation.plans import read_proposal, scope_of, soak_for, stored_checks
from remediation.proposals import Proposal

SHORTEST_WAIT, LONGEST_WAIT = timedelta(seconds=2), timedelta(seconds=30)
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

    def conclude(self, verdict: Verdict, now: datetime) -> tuple[Conclusion, datetime | None]:
        """What follows from the verdict of the last gate tried, and when the soak now ends."""
        if verdict is Verdict.PASSED:
            until = self.soak_until or now + self.soak
            return Conclusion.VERIFIED if now >= until else Conclusion.WAIT, until
        limit = self.time_limit + self.soak if self.soak_until else self.time_limit
        late = now >= self.fixed_at + limit
        if verdict is Verdict.FAILED:
            over = late or self.soak_until is not None
            return Conclusion.FAILED if over else Conclusion.WAIT, self.soak_until
        # Time in which nothing could be seen is no soak, so the soak starts again.
        return Conclusion.UNKNOWN if late else Conclusion.WAIT, self.soak_until and now + self.soak

    def next_try(self, now: datetime) -> datetime:
        """Soon at first, since most fixes show at once."""
        due = now + min(max((now - self.fixed_at) / 5, SHORTEST_WAIT), LONGEST_WAIT)
        end = self.soak_until or self.fixed_at + self.time_limit
        return min(due, end) if end > now else due


def verify(incident_id: int) -> None:
    waiting = Execution.objects.filter(plan__incident=incident_id, state=State.VERIFYING)
    for execution in waiting.select_related("plan__incident").order_by("pk"):
        settings = PolicySettings.load()
        ours = execution.plan.incident.version == execution.incident_version
        judged = run_gates(execution, settings) if ours else {}
        with locked(execution) as incident:
            if not stopped(execution, incident):
                _store(execution, judged)
                _conclude(execution, incident, judged, settings)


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
    diagnosis = incident.diagnoses.order_by("pk").last()
    proposed = read_proposal(diagnosis)
    proposal = Proposal(verify=[*proposed.verify, *checks], soak=proposed.soak)
    health = stored_checks([*_known_checks(incident, diagnosis), *proposal.verify])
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
        soak=soak_for(incident, diagnosis, proposal),
    )
    return Execution.objects.create(
        plan=plan,
        state=State.VERIFYING,
        incident_version=incident.version,
        created_at=incident.status_since,
        fixed_at=incident.status_since,
    )


def _known_checks(incident: Incident, diagnosis: Diagnosis | None) -> list[Check]:
    """Those of the plan for this cause or, without one, that the service's targets are up."""
    if planned := incident.plans.filter(diagnosis=diagnosis, steps__isnull=False).last():
        return [Check.model_validate(check) for check in planned.checks]
    resource = scope_of(incident, diagnosis).resource
    targets = targets_for(resource, RestartService.target_kinds) if resource.service else []
    return [check for target in targets for check in RestartService().health_checks(target)]


def _store(execution: Execution, judged: Mapping[Gate, Judgement]) -> None:
    before = dict(execution.gates.values_list("gate", "verdict"))
    execution.gates.exclude(gate__in=judged).delete()
    for gate, judgement in judged.items():
        result, _ = GateResult.objects.update_or_create(
            execution=execution,
            gate=gate,
            defaults={
                "at": clock.now(),
                "verdict": judgement.verdict,
                "explanation": judgement.explanation,
            },
        )
        result.checks.set(judgement.checks)
        if before.get(gate) != judgement.verdict:
            _note(execution, f"gate_{judgement.verdict}", str(result))


def _conclude(
    execution: Execution,
    incident: Incident,
    judged: Mapping[Gate, Judgement],
    settings: PolicySettings,
) -> None:
    now, soak, (gate, last) = clock.now(), execution.plan.soak, list(judged.items())[-1]
    watch = Watch(execution.fixed_at or now, settings.gate_time_limit, soak, execution.soak_until)
    conclusion, execution.soak_until = watch.conclude(last.verdict, now)
    if conclusion is Conclusion.VERIFIED:
        reason = (
            recorded("The gates passed and held for %(soak)s.", soak=format_duration(soak))
            if soak
            else recorded("The gates passed.")
        )
        settle(execution, incident, State.VERIFIED, reason)
        track_record.note_verified(execution)
    elif conclusion is Conclusion.UNKNOWN:
        reason = recorded(
            'The gate "%(gate)s" could not be judged. %(explanation)s',
            gate=gate.label,
            explanation=last.explanation,
        )
        settle(execution, incident, State.HELD, reason)
    elif conclusion is Conclusion.FAILED:
        execution.failed_gate = gate
        track_record.note_failed_gate(execution)
        start_undoing(
            execution,
            recorded(
                'The gate "%(gate)s" failed. %(explanation)s',
                gate=gate.label,
                explanation=last.explanation,
            ),
        )
    else:
        execution.save(update_fields=["soak_until"])
        if execution.soak_until and not watch.soak_until:
            _note(
                execution,
                "soak_started",
                recorded("The gates must hold for %(soak)s", soak=format_duration(soak)),
            )
        due = replace(watch, soak_until=execution.soak_until).next_try(now)
        jobs.enqueue(stages.VERIFY, incident.pk, due_at=due)
        end = execution.soak_until or watch.fixed_at + watch.time_limit
        lifecycle.extend_deadline(incident.pk, max(end, due) + _DEADLINE_MARGIN)


def _note(execution: Execution, event: str, summary: str) -> None:
    incident_id = execution.plan.incident_id
    audit.record(
        audit.Kind.VERIFICATION, event, SYSTEM, summary, incident_id=incident_id, subject=execution
    )
    jobs.enqueue(stages.ANNOUNCE, incident_id)
