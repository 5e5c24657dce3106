"""Runs the look on an incident, and keeps what it saw as evidence."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from traceback import format_exc

from django.db.models import QuerySet
from pydantic import TypeAdapter

from aiops.audit import trail
from aiops.connectors.guard import guarded
from aiops.core import clock, rows
from aiops.core.compiled import BY_ID, compiled_first
from aiops.core.language import in_language, recorded, recorded_failure_mode
from aiops.core.redaction import redact_json
from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from incidents.alerts.models import Alert
from incidents.alerts.scope import scope_for
from incidents.alerts.senders.labels import LabelMapping
from incidents.catalog.resource import Resource
from incidents.evidence.checks import Check, record_check
from incidents.evidence.models import CheckResult, Evidence
from incidents.evidence.probes.base import Scope, Signal
from incidents.evidence.replay import current_recording
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.confidence import of_signals
from incidents.investigation.finding_probe import FindingProbe, kind_of, reading_of_finding
from incidents.investigation.look import run
from incidents.investigation.look.explanation import Explanation, explain
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.relations import is_hint
from incidents.investigation.look.sight import Sight
from incidents.investigation.look.signs import Harm
from incidents.investigation.look.telling import tell
from incidents.investigation.models import Diagnosis, Look
from incidents.investigation.questions import alarms_of, question_for
from incidents.models import Incident

logger = logging.getLogger(__name__)

LOOK = Actor("look")
# Of a cause that is not confirmed: one that names a mechanism, and one that only points somewhere.
LIKELY, HINTED = 0.6, 0.3
_MOST_EVIDENCE = 20
_SIGHT, _RESOURCE = TypeAdapter(Sight), TypeAdapter(Resource)


@dataclass(frozen=True)
class Looked:
    row: Look
    sight: Sight
    explanation: Explanation
    scope: Scope
    # The row's, if they are at hand.
    checks: Sequence[CheckResult] = ()

    @property
    def cause_key(self) -> str:
        """Equal for incidents of one cause. Anyone may have written a log line, so none has one."""
        cause, effects = self.explanation.cause, self.explanation.effects
        if not (cause and self.explanation.traced):
            return ""
        if not any(it.signals - {Signal.LOG} for it in (cause, *effects)):
            return ""
        where = cause.resource.cluster, cause.resource.namespace, cause.component
        return "/".join([*where, cause.failure_mode, *sorted(cause.labels.values())])

    @property
    def settles_it(self) -> bool:
        """It has confirmed a mechanism, and not only that something is down."""
        cause = self.explanation.cause
        return bool(cause and self.explanation.confirmed and cause.depth > 1)

    @property
    def is_only_a_symptom(self) -> bool:
        cause = self.explanation.cause
        return bool(cause and cause.harm == Harm.SYMPTOM and not cause.trace)

    def conclusion(self) -> Conclusion | None:
        found = self.explanation
        if (cause := found.cause) is None:
            return None
        computed = of_signals(found.signals, cause.component)
        doubted = HINTED if is_hint(cause) and not cause.trace else LIKELY
        return Conclusion(
            source=Diagnosis.Source.LOOK,
            summary=self.row.account["summary"],
            advice=self.row.account["advice"],
            confidence=computed.value if found.confirmed else doubted,
            resource=replace(cause.resource, environment=self.scope.resource.environment),
            failure_mode=cause.failure_mode,
            reasons=computed.reasons if found.confirmed else [],
            checks=list(self.checks or self.row.checks.select_related("evidence")),
            labels=self.labels,
            reference=recorded("the look"),
        )

    @property
    def labels(self) -> dict[str, str]:
        """The alert's and, above them, those of the part that is at fault."""
        cause = self.explanation.cause
        return self.scope.labels | (cause.labels if cause else {})


def look_at(
    incident: Incident,
    alerts: Sequence[Alert],
    suspects: Sequence[str] = (),
    last_account: JsonObject | None = None,
) -> Looked:
    """One that finds no cause, and only repeats the `last_account`, adds no evidence."""
    scope = scope_for(incident, alerts[0] if alerts else None)
    if recording := current_recording():
        # The metrics and logs behind them are not recorded, so a replay gets the findings.
        named = Diagnosis.objects.filter(incident=recording.incident_id or 0).current()
        earlier = look_behind(named) if named else None
        now = scope.now.timestamp()
        return _keep(incident, sight_of(earlier) if earlier else Sight(now, now, 1, [], []), scope)
    sight = see(incident, alerts, scope, incident.status_since, suspects)
    return _keep(incident, sight, scope, last_account)


def see(
    incident: Incident,
    alerts: Sequence[Alert],
    scope: Scope,
    not_before: datetime,
    suspects: Sequence[str] = (),
) -> Sight:
    """Stores nothing. It shares no reading from before `not_before` or the latest alert."""
    with guarded(read_only=True) as guard, in_language():
        mapping = LabelMapping.model_validate(alerts[0].source.label_mapping if alerts else {})
        question = question_for(scope, alarms_of(alerts, scope, incident.title), mapping)
        news = max((it.received_at for it in alerts), default=scope.now)
        fresh_after = max(news, not_before).timestamp()
        try:
            sight = run.look(replace(question, suspects=suspects, fresh_after=fresh_after))
        except Exception as error:  # noqa: BLE001 - one bad sign must not end the investigation
            logger.error(
                "The look failed: %s", guard.scrub(format_exc()), extra={"incident": incident.pk}
            )
            why = recorded("The look failed: %(error)r", error=error)
            sight = Sight(question.now, question.now, 1, [], [], unread=[("", why)])
    plain = guard.scrub(_SIGHT.dump_python(sight, mode="json"))
    return _SIGHT.validate_python(redact_json(plain))


def last_look(incident: Incident, alerts: Sequence[Alert]) -> Looked | None:
    if (row := incident.looks.order_by("pk").last()) is None:
        return None
    sight = sight_of(row)
    return Looked(row, sight, explain(sight), scope_for(incident, alerts[0] if alerts else None))


def look_behind(diagnosis: Diagnosis) -> Look | None:
    """The latest when that cause was named. A later one may have seen the cure."""
    return _latest_by(diagnosis.incident_id, diagnosis.created_at)


@compiled_first
def _latest_by(incident_id: int, at: datetime) -> QuerySet[Look]:
    return Look.objects.filter(incident=incident_id, at__lte=at).order_by(BY_ID.desc())


def sight_of(row: Look) -> Sight:
    """Stored ones outlive releases, so a new field of a `Sight` or its parts needs a default."""
    return _SIGHT.validate_python(row.sight)


def sight_of_cause(row: Look) -> Sight:
    """With only the findings that may be its cause. To read all takes ten times as long."""
    alike = [it for it in row.sight["findings"] if it["failure_mode"] == row.failure_mode]
    alike = [it for it in alike if str(_RESOURCE.validate_python(it["resource"])) == row.component]
    return _SIGHT.validate_python(row.sight | {"findings": alike})


def finding_of(row: Look, of_cause: Sight | None = None) -> Finding | None:
    """The one that it took for the cause then, however its sight would be explained now."""
    alike = (of_cause or sight_of_cause(row)).findings
    # Of several parts of one thing, such as file systems, the summary tells of one.
    told = (it for it in alike if it.sentence.rstrip(".") in row.account["summary"])
    return next(told, next(iter(alike), None))


def _keep(
    incident: Incident, sight: Sight, scope: Scope, last_account: JsonObject | None = None
) -> Looked:
    found = explain(sight)
    account, cause = tell(sight, found), found.cause
    bare = replace(sight, findings=[replace(it, curves=()) for it in sight.findings], tried={})
    row = Look(
        incident=incident,
        at=clock.now(),
        component=cause.component if cause else "",
        failure_mode=cause.failure_mode if cause else "",
        confirmed=found.confirmed,
        account=asdict(account),
        sight=_SIGHT.dump_python(bare, mode="json"),
    )
    if cause is None and row.account == last_account:
        rows.insert([row])
        return Looked(row, sight, found, scope)
    kept = [*filter(None, [cause]), *found.effects, *found.others][:_MOST_EVIDENCE]
    evidence = [evidence_of(incident.pk, row.at, finding, sight.now) for finding in kept]
    with rows.together():
        rows.insert([row])
        rows.insert(evidence)
        if sight.findings or sight.healthy:
            kind = trail.Kind.INVESTIGATION
            trail.record(kind, "looked", LOOK, account.summary, incident_id=incident.pk)
        checks = [record_check(_check_of(evidence[0], cause), evidence[0])] if cause else []
        rows.insert([Look.checks.through(look=row, checkresult=check) for check in checks])
    return Looked(row, sight, found, scope, checks)


def evidence_of(incident_id: int, at: datetime, finding: Finding, now: float) -> Evidence:
    reading = reading_of_finding(finding, now)
    return Evidence(
        incident_id=incident_id,
        at=at,
        probe=FindingProbe.name,
        args={"failure_mode": finding.failure_mode},
        signal=kind_of(finding),
        asked_by=LOOK.name,
        **asdict(reading),
    )


def _check_of(evidence: Evidence, finding: Finding) -> Check:
    name = recorded_failure_mode(finding.failure_mode)
    asked = {"name": name, "probe": evidence.probe, "args": evidence.args}
    if evidence.values["holds"]:
        return Check.model_validate(asked | {"value": True})
    return Check.model_validate(asked | {"field": "logged", "op": ">", "value": 0})
